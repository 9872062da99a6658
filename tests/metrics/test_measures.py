"""The point estimates, against values worked by hand or by enumeration."""

from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.metrics import brier_score_loss

from skcpm import metrics
from skcpm.exceptions import CPMWarning
from skcpm.metrics import epistemic_error, true_collision_probability

Y = [[1, 1], [1, 2], [2, None]]
Q = [[0.5, 0.5], [0.9, 0.1], [0.7, 0.3]]


def every_outcome(p, k):
    """List each way of drawing k ratings from p, with its probability."""
    draws = np.array(list(product(range(len(p)), repeat=k)))
    return draws, np.array(p)[draws].prod(axis=1)


def test_the_example_worked_by_hand():
    assert true_collision_probability(Y) == 0.5
    assert metrics.cross_collision_probability(Y, Q) == approx(1.3 / 3)
    assert metrics.predictive_collision_probability(Q) == approx(1.9 / 3)
    assert metrics.collision_gap(Y, Q) == approx(-0.2)
    assert metrics.machine_accuracy(Y, Q) == approx(0.5)
    assert metrics.machine_confidence(Y, Q) == approx(0.7)
    assert epistemic_error(Y, Q) == approx(0.8 / 3)
    assert epistemic_error(Y, Q, cells="repeated") == approx(0.16)


def test_the_matched_estimate_is_not_clipped_and_warns_of_the_gap():
    with pytest.warns(CPMWarning, match="gap of 0.200 .* off by 0.400"):
        assert epistemic_error(Y, Q, method="matched") == approx(-0.4 / 3)


def test_the_matched_estimate_is_quiet_when_the_gap_is_closed():
    assert epistemic_error(Y, [0.5] * 3, method="matched") == approx(0)


@pytest.mark.parametrize("k", [2, 3, 4])
def test_epsilon_is_exactly_unbiased(k):
    p, q = np.array([0.6, 0.3, 0.1]), np.array([0.2, 0.5, 0.3])
    y, chance = every_outcome(p, k)
    estimate = epistemic_error(y, np.tile(q, (len(y), 1)), sample_weight=chance)
    assert estimate == approx(np.square(p - q).sum())


def test_linear_weights_measure_the_distance_between_cumulative_distributions():
    p, q = np.array([0.4, 0.3, 0.2, 0.1]), np.array([0.1, 0.2, 0.2, 0.5])
    y, chance = every_outcome(p, 2)
    q_rows = np.tile(q, (len(y), 1))
    linear = epistemic_error(y, q_rows, sample_weight=chance, weights="linear")
    assert linear == approx(2 / 3 * np.square(np.cumsum(p - q)).sum())
    quadratic = epistemic_error(y, q_rows, sample_weight=chance, weights="quadratic")
    assert quadratic == approx(2 / 9 * ((p - q) @ np.arange(4)) ** 2)


def test_text_labels_are_weighted_in_the_order_given():
    y, scale = [["low", "mid"], ["low", "high"]], ["low", "mid", "high"]
    assert true_collision_probability(y, weights="linear", labels=scale) == 0.25
    with pytest.raises(ValueError, match="order of the scale.*labels"):
        true_collision_probability(y, weights="linear")


def test_weights_refuse_a_scale_with_an_unused_point():
    with pytest.raises(ValueError, match="every point of the scale"):
        true_collision_probability([[1, 2], [4, 5]], weights="linear")


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (1 - np.eye(3), "similarities"),
        (np.eye(2), "each of the 3 labels"),
        ([[1, 1, 0], [1, 1, 1], [0, 1, 1]], "semi-definite"),
        ("cubic", "'linear', 'quadratic'"),
    ],
)
def test_weights_that_make_no_squared_error_are_refused(weights, message):
    with pytest.raises(ValueError, match=message):
        true_collision_probability([[0, 1], [2, 2]], weights=weights)


@pytest.mark.parametrize("weights", [None, "linear"])
def test_a_perfect_judge_is_not_charged_for_being_sampled(weights):
    draws, chance = every_outcome([0.5, 0.3, 0.2], 2 + 3)
    counts = np.eye(3)[draws[:, 2:]].sum(axis=1)
    options = {"sample_weight": chance, "weights": weights}
    assert epistemic_error(draws[:, :2], y_pred_counts=counts, **options) == approx(0)
    assert epistemic_error(draws[:, :2], counts / 3, **options) > 0.1


def test_one_sample_a_row_is_refused():
    with pytest.raises(ValueError, match="Row 1 .* at least twice"):
        epistemic_error(Y, y_pred_counts=[[1, 1], [0, 1], [2, 0]])


def test_trained_on_is_unbiased_for_a_model_that_memorises():
    p = np.array([0.7, 0.3])
    y, chance = every_outcome(p, 2)
    q = np.eye(2)[y[:, 0]]
    truth = chance @ np.square(q - p).sum(axis=1)
    seen = np.tile([True, False], (4, 1))
    assert epistemic_error(y, q, sample_weight=chance, trained_on=seen) == approx(truth)
    retest = {"y_retest": y[:, 1], "trained_on": seen[:, 0], "sample_weight": chance}
    assert epistemic_error(y[:, 0], q, **retest) == approx(truth)
    assert epistemic_error(y, q, sample_weight=chance) == approx(0)
    with pytest.raises(ValueError, match="never saw"):
        epistemic_error(y, q, trained_on=np.ones((4, 2), bool))
    with pytest.raises(ValueError, match="boolean mask"):
        epistemic_error(y, q, trained_on=[0, 2])


def test_averages_count_cells_or_raters_once():
    y, ids = [[0, 0], [1, 1], [0, 0], [0, 1], [1, None]], {"raters": list("aaabc")}
    assert true_collision_probability(y, **ids) == 0.75
    assert true_collision_probability(y, **ids, average="rater") == 0.5
    each = epistemic_error(y, [0.5] * 5, **ids, average=None)
    assert each.to_dict() == approx({"a": 0.5, "b": -0.5, "c": np.nan}, nan_ok=True)
    with pytest.warns(CPMWarning, match="1 of 3 raters have no repeated cell"):
        assert epistemic_error(y, [0.5] * 5, **ids, average="rater") == approx(0)
    with pytest.raises(ValueError, match="pass raters"):
        true_collision_probability(y, average="rater")


def test_between_rater_agreement_counts_each_pair_of_raters_once():
    rng = np.random.default_rng(0)
    rater, item, y = rng.integers([5, 8, 3], size=(70, 3)).T
    shares = pd.crosstab([item, rater], y, normalize="index")
    by_item = [
        np.mean([a @ b for a, b in combinations(cells.to_numpy(), 2)])
        for _, cells in shares.groupby(level=0)
        if len(cells) > 1
    ]
    found = true_collision_probability(
        y, raters=rater, items=item, agreement="between_raters"
    )
    assert found == approx(np.mean(by_item))


def test_shared_epsilon_is_unbiased_where_items_have_unequal_numbers_of_raters():
    # A clear item with two raters, and every outcome of a toss-up with three.
    tossups, _ = every_outcome([0.5, 0.5], 3)
    y = [*tossups.ravel(), *[0] * 16]
    items = [*np.repeat(range(8), 3), *np.repeat(range(8, 16), 2)]
    raters, truth = [0, 1, 2] * 8 + [0, 1] * 8, [0.5] * 24 + [0.0] * 16
    ids = {"items": items, "raters": raters, "agreement": "between_raters"}
    assert epistemic_error(y, truth, **ids) == approx(0)


def test_a_cells_weight_acts_like_copies_of_it():
    copies = epistemic_error([Y[0], *Y], [Q[0], *Q])
    assert epistemic_error(Y, Q, sample_weight=[2, 1, 1]) == approx(copies)
    assert epistemic_error(Y, Q, sample_weight=[1, 1, 0]) == approx(0.16)


@pytest.mark.parametrize("weight", [[1, 2, 1], [0, 1, 1]])
def test_weights_that_vary_within_a_cell_are_refused(weight):
    with pytest.raises(ValueError, match="varies within the cell.*from_counts"):
        true_collision_probability([0, 1, 0], items=[1, 1, 2], sample_weight=weight)


def test_the_terms_add_up_to_scikit_learns_brier_score():
    rng = np.random.default_rng(0)
    y, q = rng.integers(2, size=50), rng.random(50)
    cross = metrics.cross_collision_probability(y, q)
    pred = metrics.predictive_collision_probability(q)
    assert 1 - 2 * cross + pred == approx(2 * brier_score_loss(y, q))


def test_a_personalised_model_without_raters_is_refused(study):
    with pytest.raises(ValueError, match="vary within an item.*pass raters"):
        epistemic_error(study.target, study.proba, items=study.ids["items"])
    with pytest.warns(CPMWarning, match="differ between the raters"):
        epistemic_error(
            study.target, study.proba, **study.ids, agreement="between_raters"
        )


def test_predictions_that_vary_within_a_cell_are_warned_of():
    with pytest.warns(CPMWarning, match="between the repeats of a cell"):
        epistemic_error([0, 1], [0.2, 0.8], items=[1, 1], raters=[1, 1])


def test_control_variates_lower_the_error_and_add_no_bias():
    rng = np.random.default_rng(0)
    errors = []
    for _ in range(200):
        p = rng.beta(0.2, 0.2, 800)
        y = (rng.random((800, 2)) < p[:, None]).astype(float)
        y[100:, 1] = np.nan
        errors.append(
            [epistemic_error(y, p, control_variates=c) for c in (False, True)]
        )
    plain, controlled = np.transpose(errors)
    assert controlled.std() < 0.85 * plain.std()
    assert abs(controlled.mean()) < 3 * controlled.std() / np.sqrt(200)


def test_control_variates_change_nothing_where_all_cells_are_repeated():
    assert epistemic_error(Y[:2], Q[:2], control_variates=True) == approx(0.16)


def test_the_ceiling_bounds_are_reached():
    # One class at 0.8 and the rest equal meets the upper bound; two at 0.5, the lower.
    assert metrics.accuracy_ceiling(0.8**2 + 2 * 0.1**2, 3)[1] == approx(0.8)
    assert metrics.accuracy_ceiling(0.5, 3)[0] == 0.5
    with pytest.warns(CPMWarning, match="uses 1/4"):
        assert metrics.accuracy_ceiling(0.2, 4) == (0.25, 0.25)
    with pytest.raises(ValueError, match="from 0 to 1"):
        metrics.accuracy_ceiling(54, 4)


def test_a_personalised_sampled_model_is_refused_but_sampling_noise_is_not(study):
    rng, items = np.random.default_rng(0), study.ids["items"]
    blind = pd.DataFrame(study.proba).groupby(items).transform("mean").to_numpy()
    assert (
        epistemic_error(
            study.target, y_pred_counts=rng.multinomial(5, blind), items=items
        )
        < 0.05
    )
    with pytest.raises(ValueError, match="pass raters"):
        epistemic_error(
            study.target, y_pred_counts=rng.multinomial(5, study.proba), items=items
        )
