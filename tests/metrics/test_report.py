"""A model's report: its intervals, its words and its warnings."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

from skcpm.exceptions import CPMWarning
from skcpm.metrics import compare_predictions, cpm_report, epistemic_error


def words(report):
    return " ".join(f"{report} {report.details()}".split())


def variance_by_deleting(statistic, clusters):
    values = np.array([statistic(clusters != c) for c in np.unique(clusters)])
    return (len(values) - 1) / len(values) * np.square(values - values.mean()).sum()


def epsilon_of(study, q, **options):
    def statistic(rows):
        ids = {name: values[rows] for name, values in study.ids.items()}
        return epistemic_error(
            study.target[rows], q[rows], **ids, labels=range(5), **options
        )

    return statistic


def half_width(report, measure="epsilon"):
    low, high = report.interval(measure)
    return (high - low) / 2


def n_with_a_repeat(study, clusters):
    return len(np.unique(clusters[study.data.duplicated(["rater", "item"])]))


@pytest.fixture
def blind(study):
    return (
        pd.DataFrame(study.proba)
        .groupby(study.data["item"])
        .transform("mean")
        .to_numpy()
    )


@pytest.mark.parametrize("average", ["cell", "rater"])
@pytest.mark.parametrize("group_size", [1, 2])
def test_the_interval_is_that_of_deleting_each_cluster(
    study, blind, average, group_size
):
    clusters = study.data["item"].to_numpy() // group_size
    groups = clusters if group_size > 1 else None
    report = cpm_report(
        study.target, blind, **study.ids, groups=groups, average=average
    )
    variance = variance_by_deleting(epsilon_of(study, blind, average=average), clusters)
    t = stats.t.ppf(0.975, n_with_a_repeat(study, clusters) - 1)
    assert half_width(report) == approx(t * variance**0.5)


@pytest.mark.parametrize("agreement", ["within_rater", "between_raters"])
def test_new_raters_add_the_variance_of_deleting_each(study, blind, agreement):
    rater, item = (ids.to_numpy() for ids in study.ids.values())
    statistic = epsilon_of(study, blind, agreement=agreement)
    by_item, by_rater, by_cell = (
        variance_by_deleting(statistic, c) for c in (item, rater, 100 * rater + item)
    )
    error = max(by_item + by_rater - by_cell, by_item, by_rater) ** 0.5
    report = cpm_report(
        study.target, blind, **study.ids, cluster="both", agreement=agreement
    )
    assert (
        0.99 * stats.t.ppf(0.975, 79)
        < half_width(report) / error
        < 1.001 * stats.t.ppf(0.975, 11)
    )


def test_a_lower_level_gives_a_narrower_interval(study):
    wide, narrow = (
        cpm_report(study.target, study.proba, **study.ids, confidence_level=level)
        for level in (0.95, 0.5)
    )
    assert half_width(narrow) / half_width(wide) == approx(0.674 / 1.96, abs=0.01)
    assert "50% interval" in str(narrow)
    with pytest.raises(ValueError, match="such as 0.95"):
        cpm_report(study.target, study.proba, **study.ids, confidence_level=95)


def test_predicting_the_class_shares_explains_nothing():
    y = [[0, 0], [0, 0], [1, 1], [0, 1]] * 10
    assert cpm_report(y, [3 / 8] * 40).explained == approx(0)


def test_only_a_rater_blind_model_gets_the_three_way_split(study, blind):
    report = cpm_report(study.target, blind, **study.ids)
    assert report.rater_differences == approx(report.true_cp - report.between_rater_cp)
    assert "differences between raters" in words(report)
    assert cpm_report(study.target, study.proba, **study.ids).epsilon_shared is None


def test_the_ceiling_ignores_ordinal_weights(study):
    plain, weighted = (
        cpm_report(study.target, study.proba, **study.ids, weights=w)
        for w in (None, "linear")
    )
    assert weighted.true_cp > plain.true_cp
    assert weighted.accuracy_ceiling == approx(plain.accuracy_ceiling)


@pytest.mark.parametrize(
    ("power", "verdict"), [(3, "is overconfident"), (0.3, "is underc")]
)
def test_the_report_speaks_plainly(study, power, verdict):
    q = study.proba**power
    text = words(
        cpm_report(study.target, q / q.sum(axis=1, keepdims=True), **study.ids)
    )
    for phrase in (
        "gives the same answer",
        "better model could remove",
        "intervals hold",
        verdict,
    ):
        assert phrase in text
    assert text.isascii()


def test_the_report_says_whose_distribution_it_is():
    y = [[0, 0], [1, 1], [0, 1], [None, None]] * 12
    text = words(cpm_report(y, [0.5] * 48))
    assert "describes the population" in text
    assert "12 rows with no rating" in text


def test_few_items_are_warned_of_and_one_gives_no_interval():
    with pytest.warns(CPMWarning, match="only 12 items"):
        report = cpm_report([[0, 0], [1, 1], [0, 1]] * 4, [0.5] * 12)
    assert report.warnings[0] in words(report)
    with pytest.warns(CPMWarning, match="only 1 item, so there are none"):
        report = cpm_report([[0, 0, 1, 0]], [0.5])
    assert report.epsilon_interval is None
    assert "no interval" in words(report)


def test_atypical_repeated_cells_are_flagged():
    y = [[0, 0], [1, 1], [0, 1]] * 20 + [[0, None]] * 180 + [[1, None]] * 20
    with pytest.warns(CPMWarning, match='unlike the rest.*cells="all"') as caught:
        cpm_report(y, [0.5] * 60 + [0.3] * 200, cells="all", stopping="planned")
    assert len(caught) <= 2


def test_a_model_scored_on_its_training_rows_is_flagged():
    y = np.array([[0, 0], [1, 1], [0, 1]] * 30)
    with pytest.warns(CPMWarning, match="below 0 by more than chance.*trained_on"):
        cpm_report(y, y.mean(axis=1))


def test_trial_positions_passed_as_items_are_flagged():
    # Each session shows the stimuli in a new order, the same for all; raters never err.
    shown = np.random.default_rng(0).integers(3, size=(2, 100))
    rater, session, position = np.indices((4, 2, 100)).reshape(3, -1)
    q = np.full((800, 3), 1 / 3)
    with pytest.raises(ValueError, match="trial position"):
        cpm_report(shown[session, position], q, raters=rater, items=position)


def test_raters_without_items_are_flagged():
    with pytest.warns(CPMWarning, match="intervals are too narrow: pass items"):
        cpm_report([[0, 0], [1, 1], [0, 1]] * 12, [0.5] * 36, raters=[1, 2] * 18)


@pytest.mark.parametrize("y", [[[0, 0], [1, 1]] * 20, [[0, 0]] * 40])
def test_perfect_agreement_and_one_class_have_defined_values(y):
    with pytest.warns(CPMWarning, match="Every pair of ratings agrees"):
        report = cpm_report(
            y, [0.0] * 40, labels=[0, 1], raters=[0] * 40, items=range(40)
        )
    assert (report.true_cp, report.accuracy_ceiling) == (1, (1, 1))
    assert report.between_rater_cp is None
    assert "nan" not in words(report).lower()


def test_differences_between_models_are_paired(study, blind):
    comparison = compare_predictions(
        study.target, {"a": blind, "b": study.proba}, **study.ids
    )
    item = study.data["item"].to_numpy()

    def difference(rows):
        return epsilon_of(study, blind)(rows) - epsilon_of(study, study.proba)(rows)

    half = stats.t.ppf(0.975, 79) * variance_by_deleting(difference, item) ** 0.5
    value = difference(item >= 0)
    assert comparison.best == "b"
    expected = [value, value - half, value + half]
    assert comparison.differences().loc["a"].tolist() == approx(expected)
    assert comparison.differences(reference="a").loc["b", "high"] == approx(
        half - value
    )
    alone = cpm_report(study.target, blind, **study.ids)
    assert comparison.to_frame().loc["a", "epsilon_low"] == approx(
        alone.epsilon_interval[0]
    )
    assert "Every other model is behind" in words(comparison)


def test_models_compare_without_repeats_and_with_samples():
    y = [0, 1] * 20
    models = {"coin": [0.5] * 40, "judge": [[2, 1]] * 40, "twin": [0.5] * 40}
    comparison = compare_predictions(y, models, sampled=["judge"])
    assert comparison.to_frame()["brier"].to_dict() == approx(
        {"judge": 1 / 3, "coin": 0.5, "twin": 0.5}
    )
    assert "epsilon" not in comparison.to_frame()
    with pytest.raises(ValueError, match="Model 'judge'.*list the model in sampled"):
        compare_predictions(y, models)
    with pytest.raises(ValueError, match="two or more"):
        compare_predictions(y, {"coin": models["coin"]})


def test_one_models_frame_does_not_reorder_anothers_array():
    named = pd.DataFrame({"yes": [0.8] * 40, "no": 0.2})
    models = {"array": [[0.2, 0.8]] * 40, "frame": named}
    comparison = compare_predictions(["yes", "yes", "yes", "no"] * 10, models)
    assert comparison.to_frame()["accuracy"].tolist() == [0.75, 0.75]
    assert "True-CP" not in comparison.methods()


def test_a_blind_model_that_saw_the_ratings_is_flagged(study):
    one_hot = pd.DataFrame(np.eye(5)[study.target])
    shares = one_hot.groupby(study.data["item"]).transform("mean").to_numpy()
    with pytest.warns(CPMWarning, match="Epsilon_shared is below 0"):
        cpm_report(study.target, shares, **study.ids)


def test_the_between_rater_ceiling_says_whom_it_binds(study, blind):
    within = cpm_report(study.target, blind, **study.ids)
    between = cpm_report(study.target, blind, **study.ids, agreement="between_raters")
    assert "best possible rater-blind model" in words(between)
    assert between.within_rater_cp == within.true_cp
    assert between.epsilon == approx(within.epsilon_shared)


def test_a_weighted_report_calls_its_measures_weighted(study, blind):
    text = words(cpm_report(study.target, blind, **study.ids, weights="quadratic"))
    assert "weighted Brier score" in text
    assert "temperature" not in text
