"""Input with two readings is refused. The fix offered is right, and ``allow=`` goes on."""

import ast
import re

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.model_selection import cross_val_score

from skcpm.exceptions import CPMWarning, SplitError
from skcpm.metrics import (
    continuous_report,
    cpm_report,
    epistemic_error,
    machine_accuracy,
    make_cpm_scorer,
    reliability_report,
    true_collision_probability,
)
from skcpm.model_selection import ItemKFold, cross_val_report

RNG = np.random.default_rng(0)
P = RNG.dirichlet([0.5] * 3, 300)
Y = (RNG.random((300, 2, 1)) > P.cumsum(axis=1)[:, None, :-1]).sum(axis=2)
TRUTH = RNG.normal(50, 10, 300)
SLIDER = TRUTH[:, None] + RNG.normal(0, 5, (300, 2))
CODED = np.where(np.arange(600).reshape(300, 2) % 100, SLIDER, -99)
ITEM, RATER = np.divmod(np.arange(600), 2)
COPIES = {"items": np.tile(ITEM, 2), "raters": np.tile(RATER, 2)}
OFFSETS = TRUTH[:, None] + [-20, 20] + RNG.normal(0, 5, (300, 2))
# Each rater met the items in another order in the second session.
BY_TRIAL = np.c_[TRUTH[ITEM], TRUTH[::-1][ITEM]] + RNG.normal(0, 5, (600, 2))

DOUBTFUL = {
    "swapped_columns": (machine_accuracy, (Y, P[:, [1, 2, 0]]), {}),
    "counts_as_repeats": (true_collision_probability, ([[3, 0], [1, 2]] * 9,), {}),
    "pooled_rows": (true_collision_probability, (Y,), {"items": ITEM[:300]}),
    "stray_repeats": (true_collision_probability, (np.tile(Y.ravel(), 2),), COPIES),
    "predictions_vary": (
        epistemic_error,
        (Y.ravel(), P[::-1].repeat(2, 0)[np.r_[1:600, 0]]),
        {"items": ITEM},
    ),
    "slider_as_classes": (reliability_report, (SLIDER.round(),), {}),
    "stray_values": (continuous_report, (CODED,), {}),
    "copied_repeats": (continuous_report, (SLIDER[:, [0, 0]],), {}),
    "wrong_scale": (continuous_report, (SLIDER, TRUTH / 100), {}),
    "noise_above_variance": (continuous_report, (OFFSETS, TRUTH), {}),
    "items_are_positions": (
        continuous_report,
        (BY_TRIAL,),
        {"items": ITEM, "raters": RATER},
    ),
}


@pytest.mark.filterwarnings("ignore::skcpm.exceptions.CPMWarning")
@pytest.mark.parametrize("code", DOUBTFUL)
def test_a_doubt_is_refused_until_it_is_allowed(code):
    function, arguments, options = DOUBTFUL[code]
    with pytest.raises(ValueError, match=rf"pass allow=\['{code}'\]"):
        function(*arguments, **options)
    found = function(*arguments, **options, allow=[code])
    assert isinstance(found, float) or code in [f.code for f in found.findings]


def test_an_unknown_doubt_is_refused():
    with pytest.raises(ValueError, match="Each of allow must be one of"):
        reliability_report(Y, allow="everything")


def test_the_labels_offered_for_swapped_columns_restore_epsilon():
    with pytest.raises(ValueError, match="another order") as caught:
        epistemic_error(Y, P[:, [1, 2, 0]])
    labels = ast.literal_eval(re.search(r"labels=(\[.*?\])", str(caught.value))[1])
    assert epistemic_error(Y, P[:, [1, 2, 0]], labels=labels) == approx(
        epistemic_error(Y, P)
    )


def test_sorted_columns_beside_the_labels_of_a_scale_are_refused():
    scale = ["low", "mid", "high"]
    with pytest.raises(ValueError, match=r"in the order \[1, 2, 0\]"):
        cpm_report(np.array(scale)[Y], P[:, [2, 0, 1]], labels=scale, weights="linear")


def test_columns_whose_classes_are_stated_only_draw_a_warning():
    with pytest.warns(CPMWarning, match="another order"):
        assert epistemic_error(Y, P[:, ::-1], labels=[0, 1, 2]) > 0.3


def test_swapped_columns_are_seen_in_a_large_study():
    with pytest.raises(ValueError, match="another order"):
        epistemic_error(np.tile(Y, (50, 1)), np.tile(P[:, ::-1], (50, 1)))


def test_one_far_value_in_a_long_tail_is_no_code():
    y = SLIDER.copy()
    y[0] = 163.2, 171.5
    with pytest.warns(CPMWarning, match="except for 163.2, 171.5"):
        continuous_report(y)


def test_copies_that_no_other_rater_shows_up_draw_a_warning():
    with pytest.warns(CPMWarning, match="no noise at all"):
        epistemic_error(Y[:, [0, 0]], P)


def test_a_scorer_stops_the_run_on_copied_rows():
    X, y = (
        pd.DataFrame({"item": COPIES["items"], "rater": COPIES["raters"]}),
        np.tile(Y.ravel(), 2),
    )
    with pytest.raises(SplitError, match="none differs.*between_raters"):
        cross_val_score(
            DummyClassifier(), X, y, cv=ItemKFold(2), scoring=make_cpm_scorer("true_cp")
        )
    scorer = make_cpm_scorer("true_cp", agreement="between_raters")
    found = cross_val_score(DummyClassifier(), X, y, cv=ItemKFold(2), scoring=scorer)
    assert found.mean() == approx(np.mean(Y[:, 0] == Y[:, 1]))


def test_cross_validation_refuses_a_code_before_it_fits():
    unfit = DummyRegressor(strategy="no such")
    with pytest.raises(ValueError, match="except for -99"):
        cross_val_report(unfit, pd.DataFrame({"item": ITEM, "x": 0}), CODED.ravel())
