"""Agreement without a model, against other packages and the published figures."""

import krippendorff
import numpy as np
import pandas as pd
import pytest
from pytest import approx
from statsmodels.stats.inter_rater import aggregate_raters, cohens_kappa, fleiss_kappa

from skcpm.exceptions import CPMWarning
from skcpm.metrics import plan_retests, reliability_report, true_collision_probability


@pytest.fixture
def table():
    """60 items by 4 ratings, on a scale of 0 to 4."""
    rng = np.random.default_rng(0)
    return np.clip(
        rng.integers(5, size=(60, 1)) + rng.integers(-1, 2, size=(60, 4)), 0, 4
    )


def as_raters(table):
    item, rater = np.indices(table.shape).reshape(2, -1)
    return {"y": table.ravel(), "items": item, "raters": rater}


def test_kappa_is_fleiss_kappa(table):
    expected = approx(fleiss_kappa(aggregate_raters(table)[0]))
    assert reliability_report(table).kappa == expected
    between = reliability_report(**as_raters(table))
    assert between.between_rater_kappa == expected
    assert between.true_cp is None
    assert "no rater rated an item twice" in " ".join(between.details().split())


@pytest.mark.parametrize(
    ("weights", "level"), [(None, "nominal"), ("quadratic", "interval")]
)
def test_kappa_is_krippendorffs_alpha_but_for_its_finite_sample_term(
    table, weights, level
):
    report = reliability_report(**as_raters(table), weights=weights)
    kappa = (
        report.weighted_between_rater_kappa if weights else report.between_rater_kappa
    )
    alpha = krippendorff.alpha(table.T, level_of_measurement=level)
    assert 1 - (1 - kappa) * (1 - 1 / table.size) == approx(alpha)


@pytest.mark.parametrize("weights", ["linear", "quadratic"])
def test_weighted_kappa_is_cohens_where_both_sessions_have_the_same_shares(
    table, weights
):
    pairs = np.vstack([table[:, :2], table[:, 1::-1]])
    expected = cohens_kappa(pd.crosstab(*pairs.T).to_numpy(), wt=weights)
    report = reliability_report(pairs, weights=weights)
    assert report.weighted_kappa == approx(expected.kappa)
    low, high = report.interval("weighted_kappa")
    assert high - low == approx(expected.kappa_upp - expected.kappa_low, rel=0.05)


def test_one_class_has_no_kappa():
    with pytest.warns(CPMWarning) as caught:
        report = reliability_report([["a", "a"]] * 40)
    assert (report.true_cp, report.kappa) == (1, None)
    assert any("kappa is not defined" in str(w.message) for w in caught)


def three_sessions(rows):
    item, session = np.indices(np.shape(rows)).reshape(2, -1)
    return {"y": np.ravel(rows), "items": item, "raters": 0 * item, "order": session}


def test_agreement_that_fades_with_lag_is_tabulated_and_flagged():
    with pytest.warns(CPMWarning, match="closest repeats is 0.375 lower"):
        report = reliability_report(
            **three_sessions([[0, 0, 1], [0, 1, 1], [1, 0, 0], [1, 1, 1]] * 10)
        )
    assert report.tables["lags"]["agreement"].tolist() == [0.625, 0.25]
    assert report.tables["lags"]["n_pairs"].tolist() == [80, 40]
    assert report.tables["occasions"]["agreement"].tolist() == [0.5, 0.25, 0.75]


def test_order_may_be_dates_but_not_unordered_text(table):
    study = three_sessions(table[:, :3])
    session = study.pop("order")
    dates = pd.to_datetime(["2024-01-01", "2024-01-08", "2024-01-15"])[session]
    assert reliability_report(**study, order=dates).tables["lags"][
        "longest_lag"
    ].tolist() == [7, 14]
    with pytest.raises(ValueError, match="sequence is unknown"):
        reliability_report(**study, order=np.array(["pre", "mid", "post"])[session])


def test_shrinking_brings_raters_closer_to_their_true_reliability():
    rng = np.random.default_rng(0)
    truth = rng.normal(0.7, 0.08, 200)
    rater, item = np.indices((200, 30)).reshape(2, -1)
    first = rng.integers(2, size=6000)
    second = np.where(rng.random(6000) < truth[rater], first, 1 - first)
    raters = reliability_report(
        first, y_retest=second, raters=rater, items=item
    ).tables["raters"]
    assert (raters["shrunk"] - truth).std() < 0.8 * (raters["true_cp"] - truth).std()
    assert 0.9 <= ((raters["low"] < truth) & (truth < raters["high"])).mean() <= 0.99


def test_a_plan_follows_the_textbook_formula():
    plan = plan_retests(
        true_cp=0.8, width=0.02, item_correlation=0.25, retests_per_item=[1, 5]
    )
    independent = 0.16 * (2 * 1.95996 / 0.02) ** 2
    assert plan["n_items"].tolist() == approx([independent, independent * 2 / 5], abs=4)
    assert (plan["width"] <= 0.02).all()


def test_a_study_run_to_plan_has_the_wanted_width():
    rng = np.random.default_rng(0)

    def run(n_items, n_raters):
        item, rater = np.indices((n_items, n_raters)).reshape(2, -1)
        p = rng.beta(0.5, 0.5, n_items)[item, None]
        return {"y": rng.random((len(item), 2)) < p, "items": item, "raters": rater}

    n_items = plan_retests(**run(500, 6), width=0.04, retests_per_item=10)[
        "n_items"
    ].item()
    low, high = reliability_report(**run(n_items, 10)).interval("true_cp")
    assert high - low == approx(0.04, rel=0.1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"width": 0.1}, "either pilot"),
        ({"width": 5, "true_cp": 0.5}, "whole width"),
        ({"width": 0.1, "true_cp": 1}, "agreement that you expect"),
        ({"width": 0.1, "y": [[0, 0], [1, 1]]}, "no variance"),
    ],
)
def test_an_impossible_plan_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        plan_retests(**options)


@pytest.mark.parametrize(
    ("name", "task", "within", "between"),
    [
        ("feed_faces", None, 0.5387, 0.393),
        ("vot_categorisation", None, 0.8348, 0.8623),
        ("hwu_consistency", "anaphora", 0.805, 0.7535),
        ("hwu_consistency", "entailment", 0.7788, 0.677),
        ("hwu_consistency", "offensive", 0.7438, 0.6642),
        ("hwu_consistency", "sentiment", 0.7262, 0.6142),
    ],
)
# The ambiguous sounds of vot_categorisation were played to more listeners, by design.
@pytest.mark.filterwarnings("ignore:Items with more ratings agree less")
def test_real_studies_give_their_known_figures(real_data, name, task, within, between):
    rows = pd.read_csv(real_data / name / "ratings.csv")
    rows = rows if task is None else rows[rows["task"] == task]
    study = {"y": rows["rating"], "raters": rows["rater"], "items": rows["item"]}
    assert true_collision_probability(**study) == approx(within, abs=5.1e-5)
    found = true_collision_probability(**study, agreement="between_raters")
    assert found == approx(between, abs=5.1e-5)


@pytest.mark.parametrize("raters", [None, [0, 1] * 2000])
def test_kappa_takes_chance_from_the_ratings_that_are_paired(raters):
    rng = np.random.default_rng(0)
    y = 1.0 * (rng.random((2000, 2)) < np.repeat([0.9, 0.43], [300, 1700])[:, None])
    y[300:, 1] = np.nan
    report = reliability_report(y.ravel(), items=np.arange(4000) // 2, raters=raters)
    kappa = report.between_rater_kappa if raters else report.kappa
    assert kappa == approx(fleiss_kappa(aggregate_raters(y[:300])[0]))


def test_gwets_ac1_is_high_where_kappa_is_not():
    """Gwet's (2008) example: two raters of 125 subjects, nearly all of one class."""
    y = np.repeat([[1, 1], [1, 0], [0, 1]], [118, 5, 2], axis=0).ravel()
    report = reliability_report(y, items=np.arange(250) // 2, raters=np.arange(250) % 2)
    assert report.gwet_ac1 == pytest.approx(0.9408, abs=5e-5)
    assert report.between_rater_kappa == pytest.approx(-0.0288, abs=5e-5)
    low, high = report.interval("gwet_ac1")
    # His standard error is 0.023. Disagreements are rare, which widens the lower end.
    assert high == pytest.approx(0.9408 + 1.979 * 0.023, abs=0.001)
    assert low < 0.9408 - 1.979 * 0.023


def test_weights_bring_the_ordinal_alpha_in_place_of_the_nominal(table):
    report = reliability_report(**as_raters(table), weights="linear")
    expected = krippendorff.alpha(table.T, level_of_measurement="ordinal")
    assert report.ordinal_alpha == approx(expected)
    assert "alpha, ordinal" in str(report)
    assert "nominal" not in str(report)
    assert "alpha, nominal" in str(reliability_report(**as_raters(table)))


def test_weights_that_follow_no_order_keep_the_nominal_alpha(table):
    weights = [[1, 0, 0.8], [0, 1, 0], [0.8, 0, 1]]
    report = reliability_report(**as_raters(table % 3), weights=weights)
    assert report.ordinal_alpha is None
    assert "alpha, nominal" in str(report)


def test_a_clean_panel_is_said_to_be_one(table):
    assert "Every rater's kappa" in reliability_report(**as_raters(table))._verdict()
    table = np.tile(table, (5, 1))
    table[:, 0] = np.random.default_rng(0).permutation(table[:, 0])
    report = reliability_report(**as_raters(table))
    assert "Every rater's kappa" not in report._verdict()
    assert "Flagged 1 rater" in str(report)
    with pytest.warns(CPMWarning, match="items"):  # Too few to flag anyone.
        report = reliability_report(**as_raters(table[:9]))
    assert "Every rater's kappa" not in report._verdict()


def test_no_interval_of_a_kappa_goes_below_minus_one():
    with pytest.warns(CPMWarning, match="items"):
        report = reliability_report([[0, 1], [1, 0], [0, 0], [1, 1]])
    assert report.interval("kappa") == report.interval("alpha") == (-1, 1)
