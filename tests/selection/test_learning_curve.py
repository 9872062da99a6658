import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from matplotlib.figure import Figure
from pytest import approx
from scipy import stats
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

from skcpm import cross_val_report
from skcpm.datasets import make_ratings
from skcpm.metrics import load_report
from skcpm.model_selection import rating_learning_curve
from skcpm.plot import RatingLearningCurveDisplay, save_html

IDS = {"rater_column": "rater", "item_column": "item"}
# 100 items x 4 raters x 2 ratings. Four in five items are rated 1, by everyone.
X = pd.MultiIndex.from_product([range(100), range(4), range(2)]).to_frame(
    index=False, name=["item", "rater", "repeat"]
)
Y = (X["item"] % 5 > 0).to_numpy(int)
STUDY = make_ratings(n_raters=6, n_items=60, retest_fraction=0.8, random_state=0)
MODEL = LogisticRegression(C=0.1)
# Nobody disagrees in these made-up ratings, and the model is not calibrated.
pytestmark = pytest.mark.filterwarnings("ignore::skcpm.exceptions.CPMWarning")


class Counts(ClassifierMixin, BaseEstimator):
    """Is right with a probability that grows with the number of distinct `units`."""

    fits = None  # A test may put a list here, to see the rows of every fit.

    def __init__(self, units=("item",), most=80):
        self.units, self.most = units, most

    def fit(self, X, y):
        self.classes_ = np.array([0, 1])
        self.right_ = len(X[list(self.units)].drop_duplicates()) / self.most
        if self.fits is not None:
            self.fits.append(X)
        return self

    def predict_proba(self, X):
        one = np.where(X["item"] % 5 > 0, self.right_, 1 - self.right_)
        return np.column_stack([1 - one, one])


def curve(model, X=X, y=Y, **options):
    fixed = IDS | {"pass_ids": True, "random_state": 0}
    return rating_learning_curve(model, X, y, **fixed | options)


@pytest.fixture(scope="module")
def report():
    return curve(MODEL, STUDY.data, STUDY.target, pass_ids="auto", random_state=0)


def test_a_model_that_learns_from_items_alone_has_the_curve_worked_by_hand():
    report = curve(Counts())
    # With half of the items it is right with probability 1/2: a Brier score of 2 * 0.5².
    assert report.curve.loc["items", "brier"].tolist() == approx([1.125, 0.5, 0])
    assert report.curve.loc["items", "n_ratings"].tolist() == [160, 320, 640]
    assert report.curve.loc["raters", "brier"].tolist() == approx([0, 0, 0])
    # A quarter of two ratings is still one, so that step is not fitted twice.
    assert report.curve.loc["repeats", "n_ratings"].to_dict() == {0.5: 320, 1: 640}
    assert report.payoff["estimate"].to_dict() == approx(
        {"items": 0.5 / 320 * 1000, "raters": 0, "repeats": 0}
    )
    assert report.best_axis == "items"
    assert "More items pay most" in str(report)
    assert "collect more items." in str(report)


def test_axes_that_pay_alike_have_no_winner():
    report = curve(Counts(("item", "rater"), 320))
    assert report.best_axis is None
    assert "cannot tell whether more" in " ".join(str(report).split())
    assert (
        curve(Counts(("item", "rater"), 320), axes=["raters", "repeats"]).best_axis
        == "raters"
    )
    report = curve(Counts(("rater",), 8), axes=["items", "repeats"])
    assert report.best_axis is None
    assert "do not show that more ratings would help" in " ".join(str(report).split())


def test_each_axis_thins_its_own_unit_and_smaller_shares_lie_in_larger_ones(
    monkeypatch,
):
    monkeypatch.setattr(Counts, "fits", [])
    curve(Counts(), cv=[(np.arange(640), np.arange(640, 800))])

    def shape(rows):
        cells = rows.groupby(["item", "rater"]).size()
        return rows["item"].nunique(), {*cells.groupby("item").size()}, {*cells}

    assert [shape(rows) for rows in Counts.fits] == [
        (80, {4}, {2}),
        (40, {4}, {2}),
        (20, {4}, {2}),
        (80, {2}, {2}),
        (80, {1}, {2}),
        (80, {4}, {1}),
    ]
    for larger, smaller in ((1, 2), (3, 4)):
        assert {*Counts.fits[smaller].index} < {*Counts.fits[larger].index}
    assert max(rows.index.max() for rows in Counts.fits) < 640


def test_groups_are_thinned_whole(monkeypatch):
    monkeypatch.setattr(Counts, "fits", [])
    curve(Counts(), X.assign(group=X["item"] // 5), group_column="group", axes="items")
    assert {size for rows in Counts.fits for size in rows["group"].value_counts()} == {
        40
    }


def test_luck_that_a_whole_fold_shares_widens_the_interval():
    class Lucky(Counts):
        def fit(self, X, y):
            self.classes_, first = np.array([0, 1]), min({*range(100)} - {*X["item"]})
            self.right_ = 1 if len(X) == 640 else 1 - np.sqrt((first / 20 + 1) / 20)
            return self

    tests = np.arange(800).reshape(5, -1)
    cv = [(np.setdiff1d(tests, test), test) for test in tests]
    row = curve(Lucky(), cv=cv, axes="repeats").curve.loc[("repeats", 0.5)]
    by_fold = [0.1, 0.2, 0.3, 0.4, 0.5]
    expected = stats.t.interval(0.95, 4, 0.3, stats.sem(by_fold))
    assert [row["excess_low"], row["excess_high"]] == approx(expected)


@pytest.mark.parametrize(
    ("at_half", "phrase", "advised"),
    [
        # By fold, an excess of 0.1 to 0.5: t = 4.2. Less 0.07, t = 3.3, which on four
        # degrees of freedom passes alone (2.8) but not as one of three axes (4.0).
        (-0.07, "More items pay most", True),
        (-0.15, "did worse with fewer items at some step", False),
    ],
)
def test_the_verdict_reads_the_whole_curve(at_half, phrase, advised):
    class Lucky(Counts):
        def fit(self, X, y):
            self.classes_, self.n_items_ = np.array([0, 1]), X["item"].nunique()
            return self

        def predict_proba(self, X):
            by_fold = (X["item"].min() / 20 + 1) / 10
            excess = {80: 0, 40: by_fold + at_half, 20: 1}[self.n_items_]
            self.right_ = 1 - np.sqrt((0.1 + excess) / 2)
            return super().predict_proba(X)

    tests = np.arange(800).reshape(5, -1)
    report = curve(Lucky(), cv=[(np.setdiff1d(tests, test), test) for test in tests])
    text = " ".join(str(report).split())
    assert report.payoff.loc["items", "low"] < 0
    assert phrase in text
    assert ("collect more items" in text) == advised


def test_it_is_also_the_report_of_the_model_trained_on_everything(report):
    plain = cross_val_report(MODEL, STUDY.data, STUDY.target, **IDS)
    assert report.epsilon_interval == approx(plain.epsilon_interval)
    assert report.curve.xs(1.0, level="fraction")["brier"].tolist() == approx(
        [plain.brier] * 3
    )


@pytest.mark.parametrize(
    "options",
    [
        {"average": "rater"},
        {"first_ratings": 3},
        {"cells": "repeated"},
        {"weights": "linear"},
    ],
)
def test_the_curve_averages_as_the_report_does(options):
    y = np.where(np.arange(len(STUDY.target)) % 7, STUDY.target, np.nan)
    report = curve(MODEL, STUDY.data, y, pass_ids="auto", axes="items", **options)
    assert report.curve.loc[("items", 1.0), "brier"] == approx(report.brier)


def test_a_seed_gives_the_same_curve_in_parallel_and_with_progress(report, capsys):
    options = {"pass_ids": "auto", "random_state": 0, "n_jobs": 2, "verbose": True}
    with parallel_config("threading"):
        again = curve(MODEL, STUDY.data, STUDY.target, **options)
    pd.testing.assert_frame_equal(again.curve, report.curve)
    assert "/30" in capsys.readouterr().err


def test_a_study_with_no_retests_has_two_axes():
    first = (X["repeat"] == 0).to_numpy()
    report = curve(Counts(), X[first], Y[first], average="rater")
    assert report.payoff["estimate"].to_dict() == approx(
        {"items": 0.5 / 0.16, "raters": 0}
    )
    assert any("leaves out repeats" in note for note in report.notes)


def test_without_rater_ids_an_items_ratings_are_repeats():
    report = curve(Counts(), rater_column=False)
    assert report.curve.loc["repeats", "n_ratings"].tolist() == [160, 320, 640]
    assert any("leaves out raters of each item" in note for note in report.notes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fractions": [1]}, "one of them below 1"),
        ({"fractions": [25, 50]}, "shares of the data"),
        ({"fractions": 0.5}, "must list"),
        ({"axes": ["item"]}, "'items', 'raters', 'repeats'"),
        ({"fractions": [0.99]}, "smaller fractions"),
        ({"fractions": [0.001]}, "only one class.*larger fractions"),
    ],
)
def test_bad_arguments_name_the_fix(options, message):
    with pytest.raises(ValueError, match=message):
        curve(Counts(), **options)


def test_a_frozen_model_is_refused():
    with pytest.raises(ValueError, match="FrozenEstimator"):
        curve(FrozenEstimator(DummyClassifier().fit(X, Y)))


def test_the_report_is_saved_and_drawn(report, tmp_path):
    report.save(tmp_path / "report.json")
    loaded = load_report(tmp_path / "report.json")
    assert (loaded, str(loaded)) == (report, str(report))
    report.save(tmp_path / "curve.csv", table="curve")
    saved = pd.read_csv(tmp_path / "curve.csv", index_col=["axis", "fraction"])
    pd.testing.assert_frame_equal(saved, report.curve)
    display = RatingLearningCurveDisplay.from_report(loaded, ax=Figure().gca())
    drawn = display.errorbars_["raters"][0].get_xydata().astype(float)
    assert drawn == approx(
        report.curve.loc["raters", ["n_ratings", "brier"]].to_numpy()
    )
    save_html(report, tmp_path / "report.html")
    assert "fewer training ratings" in (tmp_path / "report.html").read_text("utf-8")


def test_the_words_follow_the_ids_and_the_folds():
    text = " ".join(str(curve(Counts(), groups=X["item"] // 2, cv=3)).split())
    assert "spent on groups of items" in text
    assert "rest on only 3 folds" in text
    text = " ".join(str(curve(Counts(), rater_column=False)).split())
    assert "spent on ratings of each item" in text
    assert "rest on only" not in text


def test_the_json_holds_null_for_a_measure_that_does_not_apply(report):
    assert '"personalisation_gain": null' in report.to_json()
