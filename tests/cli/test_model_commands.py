"""`evaluate` and `predict`: text, missing values, and the predictions that they write."""

import io
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest

import skcpm as package

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
# Ann follows x and Bo opposes it. The last ten items are unrated.
ITEMS = pd.DataFrame({"item": [f"-i{k}" for k in range(50)], "x": np.arange(50) % 2})
RATINGS = pd.DataFrame(
    [
        (rater, item, day, ["no", "yes"][(x + opposes + (k % 10 == day)) % 2])
        for opposes, rater in enumerate(["@ann", "bo"])
        for k, (item, x) in enumerate(ITEMS.to_numpy()[:40])
        for day in (1, 2)
    ],
    columns=["rater", "item", "day", "rating"],
)
EVALUATE = "evaluate r.csv --item-features i.csv --folds 2 --jobs 1 --json "
PREDICT = "predict r.csv --item-features i.csv --out p.csv "


@pytest.fixture
def run(skcpm, monkeypatch):
    quick = partial(package.CPMClassifier, max_epochs=60, n_members=1)
    monkeypatch.setitem(vars(package), "CPMClassifier", quick)

    def run(line, r=RATINGS, i=ITEMS):
        return skcpm(line, r=r.to_csv(index=False), i=i.to_csv(index=False))

    return run


def test_the_learning_curve_ends_at_the_plain_report(run):
    plain = run(EVALUATE + "--where rater=bo").json()
    report = run(EVALUATE + "--where rater=bo --learning-curve").json()
    curve = pd.DataFrame(report["tables"]["curve"]).query("axis == 'items'")
    assert curve["n_ratings"].tolist() == [10, 20, 40]
    assert curve["brier"].iloc[-1] == pytest.approx(plain["brier"])


def test_predict_gives_the_average_rater_by_default(run):
    outcome = run(PREDICT)
    assert (outcome.status, outcome.err) == (0, "")
    assert "Wrote 10 predictions for the average rater" in outcome.out
    table = pd.read_csv("p.csv")
    assert list(table) == ["item", "p_no", "p_yes"]
    assert table["item"].tolist() == [f"'-i{k}" for k in range(40, 50)]
    assert table["p_yes"].to_numpy() == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("keyed_by_rater", [False, True])
def test_predict_gives_each_rater_their_own(run, keyed_by_rater):
    raters = pd.DataFrame({"rater": ["bo", "@ann"]})
    items = ITEMS.merge(raters, how="cross") if keyed_by_rater else ITEMS
    assert run(PREDICT + "--per-rater --out p.parquet", i=items).status == 0
    table = pd.read_parquet("p.parquet").merge(ITEMS)
    assert len(table) == 20
    expected = (table["x"] == 1) == (table["rater"] == "@ann")
    assert ((table["p_yes"] > 0.5) == expected).all()


def test_predict_has_a_column_for_every_declared_class(run):
    halves = RATINGS.assign(rating=np.where(RATINGS["rating"] == "no", 0.5, 1.5))
    assert run(PREDICT + "--labels 1.5 1 0.5 --where rater=bo", r=halves).status == 0
    table = pd.read_csv("p.csv")
    assert list(table)[1:] == ["p_1.5", "p_1", "p_0.5"]
    assert ((table["p_1.5"] > 0.5) == (ITEMS["x"][40:].to_numpy() == 0)).all()
    assert (table["p_1"] == 0).all()


WIDE = RATINGS.pivot(index=["rater", "item"], columns="day", values="rating")
DATED = RATINGS.assign(day="2024-01-0" + RATINGS["day"].astype(str), z=np.arange(160))


@pytest.mark.parametrize(
    ("ratings", "reading", "more", "name", "n_rows"),
    [
        (RATINGS, "", "", "p.csv", 80),
        (RATINGS, "--agreement between_raters", "", "p.xlsx", 40),
        (WIDE.add_prefix("t").reset_index(), "--rating t1 t2", "", "p.parquet", 80),
        (RATINGS.rename(columns={"rater": "who"}), "--rater who", "", "p.csv", 80),
        (DATED, "--order day", "--features x z", "p.csv", 160),
    ],
)
def test_score_repeats_the_report_from_saved_predictions(
    run, ratings, reading, more, name, n_rows
):
    first = run(
        f"{EVALUATE} {reading} {more} --save-predictions {name}", ratings
    ).json()
    again = run(f"score r.csv {name} --json {reading}", ratings).json()
    for measure in ("epsilon", "brier", "epsilon_interval"):
        assert again[measure] == pytest.approx(first[measure], abs=1e-9)
    read = {"csv": pd.read_csv, "xlsx": pd.read_excel, "parquet": pd.read_parquet}
    assert len(read[name[2:]](name)) == n_rows


def test_repeats_that_nothing_tells_apart_are_averaged_with_a_warning(run):
    report = run(EVALUATE + "--features x z --save-predictions p.csv", DATED).json()
    assert "mean prediction of the repeats" in " ".join(report["warnings"])
    assert len(pd.read_csv("p.csv")) == 80


def test_text_and_gaps_are_read_and_reported(run):
    words = np.take(["sad", "glad"], ITEMS["x"])
    items = ITEMS.assign(
        text=[f"post {k} makes me {word}" for k, word in enumerate(words)],
        size=np.where(np.arange(50) % 7, 1.0, np.nan),
    )
    report = run(EVALUATE + "--features text size --where rater=bo", i=items).json()
    notes = " ".join(report["notes"])
    assert "read 'text' as free text" in notes
    assert "missing values: 'size'" in notes
    assert "categories" not in notes
    assert report["accuracy"] > 0.8


def test_a_pretrained_model_knows_words_that_training_never_had(run):
    hub = pytest.importorskip("huggingface_hub")
    pytest.importorskip("sentence_transformers")
    try:
        hub.hf_hub_download(MINILM, "model.safetensors")
    except Exception as error:  # No network, in any of its forms.
        pytest.skip(f"{MINILM} is neither cached nor reachable: {error}")
    fruit = (
        "apple pear plum cherry mango peach lemon melon grape banana apricot lime fig"
    )
    tools = "hammer wrench drill saw chisel pliers screwdriver axe shovel clamp spanner"
    names = [*fruit.split(), *tools.split()]
    items = pd.DataFrame({"item": names, "word": names})
    kinds = items.assign(rating=["fruit"] * 13 + ["tool"] * 11)[["item", "rating"]]
    line = f"{PREDICT} --features word --text-model {MINILM}"
    outcome = run(line, kinds[2:-2], items)
    assert (outcome.status, outcome.err) == (0, "")
    assert f"Embedded with {MINILM}: word" in outcome.out
    assert (pd.read_csv("p.csv")["p_fruit"] > 0.5).tolist() == [
        True,
        True,
        False,
        False,
    ]
    outcome = run(line.replace(MINILM, "./absent/model --force"), kinds[2:-2], items)
    assert "Cannot load --text-model './absent/model'" in outcome.err


@pytest.mark.parametrize("line", [EVALUATE, PREDICT])
def test_progress_is_shown_on_a_terminal(run, monkeypatch, line):
    terminal = io.StringIO()
    monkeypatch.setattr(terminal, "isatty", lambda: True)
    monkeypatch.setattr(sys, "stderr", terminal)
    assert run(line).status == 0
    assert "0%|" in terminal.getvalue()


@pytest.mark.parametrize(
    ("line", "items", "message"),
    [
        (PREDICT, ITEMS[:40], "none is left to predict"),
        (PREDICT + "--out i.csv", ITEMS, "--out would overwrite"),
        (PREDICT + "--out p.json", ITEMS, "must end in one of '.csv'"),
        (PREDICT + "--per-rater --no-rater", ITEMS, "--per-rater needs to know"),
        (PREDICT + "--text-model m", ITEMS, "needs a column of text"),
        (PREDICT, ITEMS.assign(x=[0] * 49 + [np.inf]), "inf in row 51"),
        (EVALUATE + "--save-predictions r.csv", ITEMS, "would overwrite"),
        (EVALUATE + "--features x", ITEMS.assign(x=np.nan), "no value in row 2"),
    ],
)
def test_bad_input_gets_a_message(run, line, items, message):
    outcome = run(line, i=items)
    assert (outcome.status, outcome.out) == (1, "")
    assert message in outcome.err


def test_without_the_extra_it_is_named(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    assert (
        '".[text]"'
        in run(
            PREDICT + "--features w --text-model m", i=ITEMS.assign(w=ITEMS["item"])
        ).err
    )


# Each item is rated once by Ann and Bo. Cy is called in where they differ.
ONCE = pd.DataFrame(
    [
        (rater, item, ["no", "yes"][x if rater != "bo" or k % 4 else 1 - x])
        for k, (item, x) in enumerate(ITEMS.to_numpy()[:40])
        for rater in ["ann", "bo", "cy"][: 2 if k % 4 else 3]
    ],
    columns=["rater", "item", "rating"],
).assign(p_no=0.5, p_yes=0.5)


@pytest.mark.parametrize(
    "line", ["reliability r.csv --json ", "score r.csv --json ", EVALUATE]
)
def test_a_study_with_a_tie_breaker_and_no_retests(run, line):
    assert run(line, ONCE).json()["between_rater_cp"] == pytest.approx(30 / 40)
    report = run(line + "--first-ratings 2", ONCE).json()
    assert report["design"]["n_ratings"] == 80
    assert report["between_rater_cp"] == pytest.approx(30 / 40)
