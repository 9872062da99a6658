"""What ``cells="auto"`` and ``cluster="auto"`` choose, and what the report then says."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin

from skcpm.exceptions import CPMWarning
from skcpm.metrics import (
    compare_predictions,
    continuous_report,
    cpm_report,
    epistemic_error,
    judge_report,
    make_cpm_scorer,
    reliability_report,
)


def words(report):
    return " ".join(str(report).split())


class Column(ClassifierMixin, BaseEstimator):
    """A fitted classifier that reads its probability from the column "p"."""

    classes_ = np.array([0, 1])

    def predict_proba(self, X):
        return np.c_[1 - X["p"], X["p"]]


@pytest.fixture(scope="module")
def hard():
    """Only the items near a coin toss were rated again."""
    rng = np.random.default_rng(0)
    p = rng.random(3000)
    y = (rng.random((3000, 2)) < p[:, None]).astype(float)
    y[abs(p - 0.5) > 0.2, 1] = np.nan
    return y, p


@pytest.fixture(scope="module")
def steady():
    """Only the steadiest of four raters was retested."""
    rng = np.random.default_rng(0)
    rater, item = np.repeat([0, 0, 1, 2, 3], 1000), np.tile(range(1000), 5)
    right = np.where(rater == 0, 0.98, 0.8)
    p = np.where(item % 2, right, 1 - right)
    return pd.DataFrame({"rater": rater, "item": item, "p": p}), 1 * (
        rng.random(5000) < p
    )


def test_epsilon_is_about_the_hard_items_if_only_they_were_repeated(hard):
    y, p = hard
    report, n = cpm_report(y, p), np.isfinite(y[:, 1]).sum()
    assert report.epsilon_all < -0.1
    assert abs(report.epsilon) < 0.03
    assert report.brier == approx(report.noise + report.epsilon)
    assert f"only about the {n:,} items that were repeated" in words(report)
    with pytest.warns(CPMWarning, match="about them alone"):
        assert epistemic_error(y, p) == approx(report.epsilon)
    assert epistemic_error(y, p, cells="repeated") == approx(report.epsilon)


def test_a_sliders_ceiling_is_about_the_repeated_items_if_they_are_the_extreme_ones():
    rng = np.random.default_rng(0)
    truth = rng.normal(size=2000)
    y = truth[:, None] + rng.normal(size=(2000, 2)) * abs(truth)[:, None]
    y[abs(truth) < 1, 1] = np.nan
    report = continuous_report(y, stopping="planned")
    assert report.r2_ceiling == approx(0.5, abs=0.08)  # Noise and signal are equal.
    assert "only about the" in words(report)


def test_repeats_at_random_leave_all_cells_in(study):
    report = cpm_report(study.target, study.proba, **study.ids)
    assert report.settings["cells"] == "all"
    assert "only about" not in words(report)


def test_a_comparison_decides_once_and_ranks_on_all_cells(hard):
    y, p = hard
    # "middle" is perfect on the repeated cells, and wrong elsewhere.
    middle = np.where(abs(p - 0.5) > 0.2, 0.5, p)
    models = {
        "coin": 0 * p + 0.5,
        "middle": middle,
        "sharp": np.clip(2 * p - 0.5, 0, 1),
    }
    found = compare_predictions(y, models)
    with pytest.warns(CPMWarning, match="unlike the rest|below 0"):
        on_all = compare_predictions(y, models, cells="all")
    assert list(found.to_frame().index) == ["sharp", "middle", "coin"]
    pd.testing.assert_frame_equal(found.differences(), on_all.differences())
    for name, q in models.items():
        own = epistemic_error(y, q, cells="repeated")
        assert found.to_frame().loc[name, "epsilon"] == approx(own)


def test_one_retested_rater_is_seen_without_the_model(steady):
    X, y = steady
    report = cpm_report(y, X["p"], raters=X["rater"], items=X["item"])
    assert abs(report.epsilon) < 0.01
    scorer = make_cpm_scorer("neg_epsilon")
    with pytest.warns(CPMWarning, match="who rated them"):
        assert scorer(Column(), X, y) == approx(-report.epsilon)
    with pytest.warns(CPMWarning, match="who rated them"):
        coin = scorer(Column(), X.assign(p=0.5), y)
    assert coin == approx(-2 * 0.48**2, abs=0.02)


def test_a_scorer_does_not_choose_cells_by_the_model(hard):
    y, p = hard
    item, turn = np.nonzero(np.isfinite(y))
    X, scorer = (
        pd.DataFrame({"item": item, "p": p[item]}),
        make_cpm_scorer("neg_epsilon"),
    )
    with pytest.warns(CPMWarning, match="their order holds"):
        found = scorer(Column(), X, y[item, turn].astype(int))
    assert found == approx(-epistemic_error(y, p, cells="all"))


def panel(n_raters, per_item, n_items=60):
    rng = np.random.default_rng(1)
    item = np.repeat(np.arange(n_items), per_item)
    rater = rng.random((n_items, n_raters)).argsort(axis=1)[:, :per_item].ravel()
    z = rng.normal(size=n_items)[item]
    y = z + 1.5 * rng.normal(size=n_raters)[rater] + rng.normal(size=len(z))
    return pd.DataFrame({"item": item, "rater": rater, "y": y, "z": z})


def ids_of(rows):
    return {"items": rows["item"], "raters": rows["rater"]}


@pytest.mark.filterwarnings("ignore:The noise has heavy tails")
@pytest.mark.parametrize("per_item", [2, 4])
def test_the_interval_is_that_of_deleting_items_raters_and_cells(per_item):
    rows = panel(12, per_item, n_items=200)
    item, y = rows["item"].to_numpy(), rows["y"].to_numpy()
    error = (y - rows["z"].to_numpy()) ** 2

    def epsilon(kept):
        kept = kept & (np.bincount(item, kept)[item] > 1)
        n, total, squares = (
            np.bincount(item, kept * y**k)[item][kept] for k in range(3)
        )
        return np.mean(error[kept] - (squares - total**2 / n) / (n - 1))

    def variance(clusters):
        values = [epsilon(np.asarray(clusters != c)) for c in np.unique(clusters)]
        return np.var(values) * (len(values) - 1)

    by_item, by_rater, by_cell = map(variance, (item, rows["rater"], rows.index))
    assert by_rater > by_cell
    total = by_item + by_rater - by_cell
    df = np.clip(total**2 / (by_item**2 / 199 + by_rater**2 / 11), 11, 199)
    report = continuous_report(y, rows["z"], **ids_of(rows))
    half = stats.t.ppf(0.975, df) * total**0.5
    assert report.epsilon_interval == approx(report.epsilon + np.array([-half, half]))
    assert "new items and new raters" in words(report)


@pytest.mark.filterwarnings("ignore::skcpm.exceptions.CPMWarning")
def test_nine_raters_and_judges_speak_of_the_panel_alone():
    for n_raters, make in ((9, reliability_report), (12, judge_report)):
        rows = panel(n_raters, 4)
        answers = [{"judge": rows["z"] > 0}] if make is judge_report else []
        found, by_item = (
            make(rows["y"] > 0, *answers, **ids_of(rows), **options)
            for options in ({}, {"cluster": "item"})
        )
        assert found == by_item


def test_with_retests_only_the_measures_between_raters_allow_for_new_ones():
    rows = panel(12, 4, n_items=300).loc[np.repeat(range(1200), 2)].reset_index()
    y = np.random.default_rng(0).random(2400) < expit(2 * rows["y"])
    found = reliability_report(y, **ids_of(rows))
    by_item = reliability_report(y, **ids_of(rows), cluster="item")
    assert found.interval("kappa") == by_item.interval("kappa")
    for name in ("between_rater_kappa", "alpha"):
        assert np.ptp(found.interval(name)) > 1.5 * np.ptp(by_item.interval(name))
