import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pytest import approx

from skcpm.metrics import soft_labels

ANIMALS = np.array(["cat", "dog", "fox"])
TRUTH = {f"i{i:02}": ANIMALS[i % 3] for i in range(45)}


def crowd():
    """Ann and Bo are right but for one slip each, and Cy always says cat."""
    wide = pd.DataFrame({"ann": TRUTH, "bo": TRUTH, "cy": "cat"}).rename_axis("item")
    wide.loc["i00", "ann"], wide.loc["i01", "bo"] = "dog", "fox"
    return wide.reset_index().melt("item", var_name="rater", value_name="rating")


def run(skcpm, table, flags=""):
    outcome = skcpm(f"label r.csv --out out.csv {flags}", r=table.to_csv(index=False))
    assert (outcome.status, outcome.err) == (0, "")
    return pd.read_csv("out.csv"), outcome.out


def test_it_writes_the_disputed_items_first_and_names_the_poor_rater(skcpm):
    table, out = run(skcpm, ratings := crowd())
    assert list(table)[:4] == ["item", "consensus", "certainty", "n_ratings"]
    assert set(table["item"][:2]) == {"i00", "i01"}
    assert table["certainty"].is_monotonic_increasing
    assert (table["consensus"] == table["item"].map(TRUTH))[2:].all()
    assert (table["n_ratings"] == 3).all()
    soft = soft_labels(
        ratings["rating"], items=ratings["item"], raters=ratings["rater"]
    )
    assert_allclose(
        table[["p_cat", "p_dog", "p_fox"]], soft.loc[table["item"]], atol=1e-6
    )
    assert "Wrote 45 labels to out.csv" in out
    assert "Least accurate: cy" in out


@pytest.mark.parametrize(("layout", "rows"), [("raters", "item"), ("items", "rater")])
def test_wide_layouts_give_the_same_labels(skcpm, layout, rows):
    expected = run(skcpm, crowd())[0].set_index("item")
    wide = crowd().pivot(index=rows, columns=layout[:-1], values="rating").reset_index()
    table, _ = run(skcpm, wide, f"--layout {layout} --force")
    pd.testing.assert_frame_equal(table.set_index("item"), expected, check_like=True)


@pytest.mark.parametrize("layout", ["long", "counts", "lists"])
def test_votes_with_no_raters_have_the_certainty_of_a_uniform_prior(skcpm, layout):
    # Uniform p makes every count equally common. Then P(p > 1/2) is 15/16 after three
    # votes of three, and 11/16 after two.
    yes = np.arange(400) % 4
    votes = [["yes"] * n + ["no"] * (3 - n) for n in yes]
    ids = {"item": range(400)}
    tables = {
        "long": pd.DataFrame(ids | {"rating": votes}).explode("rating"),
        "counts": pd.DataFrame(ids | {"no": 3 - yes, "yes": yes}),
        "lists": pd.DataFrame(ids | {"rating": list(map(str, votes))}),
    }
    classes = "--rating no yes" if layout == "counts" else ""
    table, out = run(skcpm, tables[layout], f"--layout {layout} {classes}")
    first = table.set_index("item").loc[range(4)]
    assert first["consensus"].tolist() == ["no", "no", "yes", "yes"]
    assert first["certainty"].tolist() == approx(
        np.array([15, 11, 11, 15]) / 16, abs=0.03
    )
    assert "every vote counts alike" in out


def test_items_with_no_ids_are_named_by_their_row(skcpm):
    counts = pd.DataFrame({"no": [5, 0, 2, 5], "yes": [0, 5, 3, 0]})
    table, _ = run(skcpm, counts, "--layout counts --rating no yes")
    assert table.iloc[0][["row", "consensus"]].tolist() == [
        4,
        "yes",
    ]  # The header is row 1.


def test_an_item_of_two_columns_keeps_both(skcpm):
    ratings = crowd().assign(
        book=lambda t: t["item"].str[:2], page=lambda t: t["item"].str[2]
    )
    table, _ = run(skcpm, ratings.drop(columns="item"), "--item book page")
    names = table["book"] + table["page"].astype(str)
    assert (table["consensus"] == names.map(TRUTH))[2:].all()


def test_a_scale_may_have_half_points_or_words(skcpm):
    points = {"dog": 1, "cat": 1.5, "fox": 2}
    numbers = crowd().assign(rating=lambda t: t["rating"].map(points))
    by_number, _ = run(skcpm, numbers, "--kind graded")
    by_word, _ = run(skcpm, crowd(), "--kind graded --labels dog cat fox --force")
    assert by_word["consensus"].map(points).tolist() == by_number["consensus"].tolist()
    assert_allclose(by_word["certainty"], by_number["certainty"])


def test_each_question_has_its_own_scale_and_model(skcpm):
    alone = run(skcpm, animal := crowd())[0].set_index("item")
    parts = {
        "animal": animal,
        "furry": animal.assign(rating="yes"),
        "once": animal[animal["rater"] == "ann"],
    }
    ratings = pd.concat(parts, names=["topic"]).reset_index(level=0)
    table, out = run(skcpm, ratings, "--question topic --force")
    own = table[table["topic"] == "animal"].set_index("item")
    assert_allclose(own["certainty"], alone.loc[own.index, "certainty"])
    assert table[table["topic"] == "furry"]["consensus"].tolist() == ["yes"] * 45
    assert "Left out, since every item has one rating: 'once'" in out


def test_questions_in_words_and_in_numbers_share_a_parquet_file(skcpm):
    wide = crowd().assign(
        size=lambda table: table["rating"].map({"cat": 1, "dog": 2, "fox": 3})
    )
    text = wide.rename(columns={"rating": "animal"}).to_csv(index=False)
    assert skcpm("label r.csv --layout questions --out o.parquet", r=text).status == 0
    table = pd.read_parquet("o.parquet").set_index(["question", "item"])["consensus"]
    assert table[[("animal", "i04"), ("size", "i04")]].tolist() == ["dog", "2"]


def test_several_answers_in_a_field_are_settled_one_by_one(skcpm):
    lists = crowd().assign(
        rating=lambda table: table["rating"].map(lambda a: str([str(a)]))
    )
    table, _ = run(skcpm, lists, "--layout multilabel")
    own = table[table["item"] == "i04"].set_index("question")["consensus"]
    assert own["dog"] != own["cat"] == own["fox"]


@pytest.mark.parametrize(
    ("flags", "rows", "message"),
    [
        ("--kind graded", 135, "--kind graded needs the order .* --labels"),
        ("--kind graded --no-rater", 135, "name them with --rater"),
        ("--weights linear", 135, "leave it out"),
        ("", 45, "nothing to settle"),
    ],
)
def test_what_cannot_be_done_is_refused(skcpm, tmp_path, flags, rows, message):
    text = crowd()[:rows].to_csv(index=False)
    outcome = skcpm(f"label r.csv --out out.csv {flags}", r=text)
    assert outcome.status == 1
    assert pd.Series(outcome.err).str.contains(message).all()
    assert not (tmp_path / "out.csv").exists()


def test_a_slider_needs_bins(skcpm):
    slider = crowd().assign(rating=np.linspace(0, 1, 135)).to_csv(index=False)
    assert "--bins" in skcpm("label r.csv --out out.csv --continuous", r=slider).err
    assert skcpm("label r.csv --out out.csv --bins 3 --bin-range 0 1").status == 0


@pytest.mark.parametrize("target", ["r.csv --force", "notes.csv"])
def test_it_replaces_no_data(skcpm, tmp_path, target):
    files = {"r": crowd().to_csv(index=False), "notes": "item,note\ni00,blurred\n"}
    assert skcpm(f"label r.csv --out {target}", **files).status == 1
    assert {name: (tmp_path / f"{name}.csv").read_text() for name in files} == files


def test_votes_that_say_nothing_keep_their_commonest_rating(skcpm):
    # Every item has the same distribution, so "no" would lead on each in the end.
    yes = np.random.default_rng(0).binomial(3, 0.3, 2000)
    counts = pd.DataFrame({"item": range(2000), "no": 3 - yes, "yes": yes})
    table, out = run(skcpm, counts, "--layout counts --rating no yes")
    table = table.sort_values("item")
    assert ((table["consensus"] == "yes") == (yes > 1)).all()
    assert table["certainty"][yes > 1].max() < 0.3
    assert "not shown to agree better than chance" in out


def test_it_warns_of_raters_who_toss_coins(skcpm):
    coins = crowd().assign(rating=np.random.default_rng(0).integers(2, size=135))
    assert "not shown to agree better than chance" in run(skcpm, coins)[1]
    assert "chance" not in run(skcpm, crowd().query("rater != 'cy'"), "--force")[1]


@pytest.mark.parametrize("layout", ["raters", "lists"])
def test_a_certainty_that_the_ratings_rule_out_is_left_empty(skcpm, layout):
    coins = np.arange(400)[:, None] >> np.arange(3) & 1  # Each outcome equally often.
    tables = {
        "raters": pd.DataFrame(coins, columns=[*"abc"]),
        # Votes that never all agree are not independent.
        "lists": pd.DataFrame({"rating": [f"[0, 1, {c}]" for c in coins[:, 0]]}),
    }
    table, out = run(
        skcpm, tables[layout].assign(item=range(400)), f"--layout {layout}"
    )
    assert table["certainty"].isna().all()
    assert table["consensus"].notna().all()
    assert "left empty" in out


def test_it_counts_the_labels_that_overturn_the_vote(skcpm):
    # Two raters are always right, and three guess.
    truth, guesses = (
        np.arange(400) % 2,
        np.random.default_rng(0).integers(2, size=(400, 3)),
    )
    ratings = pd.DataFrame(np.c_[truth, truth, guesses], columns=[*"abxyz"])
    table, out = run(skcpm, ratings.assign(item=range(400)), "--layout raters")
    assert (table["consensus"] == table["item"] % 2).all()
    n_outvoted = (guesses != truth[:, None]).all(axis=1).sum()
    assert f"For {n_outvoted} items, weighing the raters gives another label" in out
