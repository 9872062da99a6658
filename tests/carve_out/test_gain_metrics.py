import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from skcpm._stats.gain import bin_gain
from skcpm.exceptions import CPMWarning
from skcpm.metrics import accuracy_gain, epistemic_correlation
from skcpm.metrics import expected_epistemic_calibration_error as eece


@pytest.mark.parametrize("names", [[0, 1, 2], [5, 1, 30], ["b", "None", "a"]])
@pytest.mark.parametrize("form", [list, np.array, pd.Series, pd.Categorical])
def test_gain_is_right_after_minus_right_before(names, form):
    y, before, after = (
        form([names[j] for j in codes])
        for codes in ([0] * 4, [1, 0, 0, 1], [0, 1, 0, 2])
    )
    assert accuracy_gain(y, before, after).tolist() == [1, -1, 0, 0]


@pytest.mark.parametrize(
    ("predicted", "message"),
    [
        (["0", "1"], "labels of one kind"),
        ([0.2, 0.9], "not predict_proba"),
        ([[0.2, 0.8], [0.9, 0.1]], "one value per row"),
        ([0, None], "missing in row 1"),
        ([0], "inconsistent numbers"),
    ],
)
def test_predictions_that_could_never_match_are_refused(predicted, message):
    with pytest.raises(ValueError, match=message):
        accuracy_gain([0, 1], [0, 1], predicted)


@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
def test_correlations_agree_with_scipy_on_any_scale(scale):
    rng = np.random.default_rng(0)
    gain = rng.integers(-1, 2, 200)
    u = np.exp(gain + rng.normal(size=200)).round(1)
    assert epistemic_correlation(gain, u * scale) == pytest.approx(
        stats.pearsonr(gain, u)[0]
    )
    by_rank = epistemic_correlation(gain, u * scale, method="spearman")
    assert by_rank == pytest.approx(stats.spearmanr(gain, u)[0])


@pytest.mark.parametrize(
    ("gain", "uncertainty", "cause"),
    [
        ([0, 1], [0.3, 0.1 + 0.2], "the uncertainty is the same"),
        ([0, 0], [0.1, 0.2], "the gain is the same"),
    ],
)
def test_a_constant_has_no_correlation_and_says_so(gain, uncertainty, cause):
    with pytest.warns(CPMWarning, match=cause):
        assert np.isnan(epistemic_correlation(gain, uncertainty))


def test_eece_weights_bins_by_size():
    gain, uncertainty = [0, 0, 1, -1], [0.0, 0.1, 0.2, 1.0]
    uniform = 0.75 * abs(0.1 - 1 / 3) + 0.25 * 2
    assert eece(gain, uncertainty, n_bins=2, strategy="uniform") == pytest.approx(
        uniform
    )
    assert eece(gain, uncertainty, n_bins=2) == pytest.approx(0.5 * 0.05 + 0.5 * 0.6)


@pytest.mark.parametrize("strategy", ["quantile", "uniform"])
def test_predicting_the_mean_gain_everywhere_has_no_eece(strategy):
    assert eece([0, 0, 0, 1], [0.25] * 4, strategy=strategy) == 0


def test_a_value_on_an_edge_goes_to_the_upper_bin():
    bins = bin_gain(np.zeros(11), 0.7 * np.arange(11) / 10, 10, "uniform")
    assert bins.of_row.tolist() == [*range(10), 9]


@pytest.mark.parametrize("tied", [0.0, 1.0])
def test_a_large_tie_does_not_swallow_the_other_values(tied):
    uncertainty = np.array([tied] * 97 + [0.5] * 3)
    assert sorted(bin_gain(np.zeros(100), uncertainty, 10, "quantile").size) == [3, 97]


@given(
    values=st.lists(st.integers(0, 12), min_size=1, max_size=60),
    n_bins=st.integers(1, 15),
    strategy=st.sampled_from(["quantile", "uniform"]),
)
def test_every_row_is_in_one_bin_and_ties_share_it(values, n_bins, strategy):
    uncertainty = np.array(values) / 10
    gain = np.arange(len(values)) % 3 - 1.0
    bins = bin_gain(gain, uncertainty, n_bins, strategy)
    assert bins.size.sum() == len(values)
    assert len(bins.size) <= n_bins
    assert len(set(zip(values, bins.of_row, strict=True))) == len(set(values))
    assert (np.diff(bins.uncertainty) > 0).all()
    options = {"n_bins": n_bins, "strategy": strategy}
    backwards = eece(gain[::-1], uncertainty[::-1], **options)
    assert eece(gain, uncertainty, **options) == pytest.approx(backwards)


@pytest.mark.parametrize("metric", [eece, epistemic_correlation])
@pytest.mark.parametrize(
    ("gain", "uncertainty", "message"),
    [
        ([0, 1], [0.1, np.nan], "uncertainty must hold finite numbers, but row 1"),
        ([0, 1], [0.1], "got 2 and 1"),
        ([], [], "got 0 and 0"),
        ([0.4, 1.6], [0, 1], "swapped"),
    ],
)
def test_bad_input_is_refused(metric, gain, uncertainty, message):
    with pytest.raises(ValueError, match=message):
        metric(gain, uncertainty)
