"""`--continuous`, from the file to the result."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import skcpm as package

# Each rater answers 3 below and then 3 above their own mean, so the noise is 18.
ITEMS = pd.DataFrame({"item": range(50), "x": np.linspace(0, 1, 50).round(3)})
RATINGS = pd.DataFrame(
    [
        (rater, item, day, 20.1 + 40 * x + offset + slip)
        for rater, offset in (("ann", 0), ("bo", 20))
        for item, x in enumerate(ITEMS["x"])
        for day, slip in ((1, -3), (2, 3))
        if item % 5
    ],
    columns=["rater", "item", "day", "rating"],
)
PREDICTED = ITEMS.assign(y_pred=30.1 + 40 * ITEMS["x"])  # 10 off for each rater.


@pytest.fixture
def run(skcpm, monkeypatch):
    quick = partial(package.CPMRegressor, max_epochs=100, n_members=1)
    monkeypatch.setitem(vars(package), "CPMRegressor", quick)

    def run(line, r=RATINGS, i=ITEMS, **csv):
        return skcpm(line, r=r.to_csv(index=False, **csv), i=i.to_csv(index=False))

    return run


def test_a_slider_taken_for_classes_is_sent_here_first(run):
    advice = run("reliability r.csv").err
    assert 0 < advice.index("--continuous") < advice.index("--bins")


def test_reliability_gives_the_noise_in_any_layout(run):
    wide = RATINGS.pivot_table("rating", ["rater", "item"], "day").add_prefix("t")
    wide.iloc[0, 0] = -99
    for report in (
        run("reliability r.csv --continuous --json", sep=";", decimal=","),
        run(
            "reliability r.csv --continuous --json --rating t* --missing -99",
            wide.reset_index(),
        ),
    ):
        assert report.json()["noise"] == pytest.approx(18)
        assert "classes" not in report.out


def test_score_finds_the_column_of_predictions(run):
    own_file = RATINGS.merge(PREDICTED)
    unnamed = PREDICTED[["item", "y_pred"]].rename(columns={"y_pred": "mine"})
    for report in (
        run("score r.csv i.csv --continuous --json", i=PREDICTED),
        run("score r.csv i.csv --continuous --json", i=unnamed),
        run("score r.csv --continuous --json --predicted y_pred", own_file),
    ):
        assert report.json()["epsilon"] == pytest.approx(100 + 9 - 18)


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("score r.csv i.csv --continuous --predicted x --measures log_loss", "classes"),
        ("score r.csv --continuous", "with --predicted"),
        ("score r.csv i.csv --continuous --proba x", "--predicted and --continuous"),
        (
            "reliability r.csv --continuous --bins 0 50 100",
            "only one of --labels, --bins",
        ),
        ("reliability r.csv --continuous --weights linear", "--weights is for classes"),
        ("reliability r.csv --continuous --rating rater --no-rater", "is not a number"),
    ],
)
def test_flags_that_do_not_fit_are_refused(run, line, advice):
    outcome = run(line)
    assert outcome.status
    assert advice in outcome.err


def test_evaluate_saves_predictions_that_score_alike(run):
    line = "evaluate r.csv --item-features i.csv --folds 2 --jobs 1 --continuous --json"
    report = run(f"{line} --save-predictions p.csv").json()
    assert report["r2"] > 0.8
    again = run("score r.csv p.csv --continuous --json").json()
    assert again["epsilon"] == pytest.approx(report["epsilon"])


def test_predict_writes_a_number_for_each_unrated_item(run):
    run("predict r.csv --item-features i.csv --out p.csv --continuous --per-rater")
    written = pd.read_csv("p.csv").merge(ITEMS)
    truth = 20.1 + 40 * written["x"] + 20 * (written["rater"] == "bo")
    assert len(written) == 20
    assert (written["prediction"] - truth).abs().mean() < 5
