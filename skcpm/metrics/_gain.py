"""Metrics of how well an uncertainty predicts the accuracy gained from more data."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import check_consistent_length
from sklearn.utils.multiclass import unique_labels

from skcpm._checks import check_option, warn
from skcpm._data.table import as_vector, check_same_index
from skcpm._stats.gain import bin_gain, check_gain, correlate, why_undefined


def accuracy_gain(
    y: ArrayLike, pred_train: ArrayLike, pred_aug: ArrayLike
) -> np.ndarray:
    """Tell, for each test row, whether more data turned a wrong answer right.

    Parameters
    ----------
    y : array-like of shape (n_samples,)
        The true labels.
    pred_train, pred_aug : array-like of shape (n_samples,)
        The labels that a model predicts after fitting on ``train`` and on ``aug``.

    Returns
    -------
    ndarray of shape (n_samples,)
        1 where only the second is right, -1 where only the first is, else 0. The
        mean is the difference in accuracy.

    Notes
    -----
    This definition is skcpm's. One row's gain is mostly noise: judge averages.

    Examples
    --------
    >>> from skcpm.metrics import accuracy_gain
    >>> accuracy_gain(["a", "a", "b"], ["b", "a", "b"], ["a", "a", "a"])
    array([ 1.,  0., -1.])
    """
    given = {"y": y, "pred_train": pred_train, "pred_aug": pred_aug}
    check_same_index(**given)
    y, before, after = (_as_labels(values, name) for name, values in given.items())
    check_consistent_length(y, before, after)
    try:
        unique_labels(y, before, after)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"y, pred_train and pred_aug must hold labels of one kind, as from predict "
            f"and not predict_proba. {error}"
        ) from None
    return (after == y).astype(np.float64) - (before == y)


def _as_labels(values: ArrayLike, name: str) -> np.ndarray:
    labels = pd.Series(np.asarray(as_vector(values, name)))
    if labels.hasnans:
        raise ValueError(f"{name} is missing in row {labels.isna().argmax()}; drop it.")
    return labels.infer_objects().to_numpy()


def epistemic_correlation(
    gain: ArrayLike, uncertainty: ArrayLike, *, method: str = "pearson"
) -> float:
    """Measure whether the most uncertain rows are those that gain from more data.

    Parameters
    ----------
    gain : array-like of shape (n_samples,)
        From :func:`accuracy_gain`.
    uncertainty : array-like of shape (n_samples,)
        What the model fitted on ``train`` reported, on any scale.
    method : {"pearson", "spearman"}, default="pearson"
        Spearman's compares ranks, so only the order of the uncertainties counts.

    Returns
    -------
    float
        Between -1 and 1; higher is better. NaN, with a warning, if either input is
        constant.

    Notes
    -----
    This definition is skcpm's. A row's gain is so noisy that even a perfect
    uncertainty stays far below 1.

    Examples
    --------
    >>> from skcpm.metrics import epistemic_correlation
    >>> round(epistemic_correlation([0, 0, 1, 1], [0.0, 0.1, 0.1, 0.2]), 4)
    0.7071
    """
    check_option("method", method, ("pearson", "spearman"))
    gain, uncertainty = check_gain(gain, uncertainty)
    if np.isnan(value := correlate(gain, uncertainty, method)):
        warn(f"The correlation is undefined (NaN): {why_undefined(gain)}")
    return value


def expected_epistemic_calibration_error(
    gain: ArrayLike,
    uncertainty: ArrayLike,
    *,
    n_bins: int = 10,
    strategy: str = "quantile",
) -> float:
    """Measure how far an uncertainty is from the gain that it stands for (EECE).

    Parameters
    ----------
    gain, uncertainty : array-like of shape (n_samples,)
        Each row's gain, from :func:`accuracy_gain`, and its predicted gain.
    n_bins : int, default=10
        Number of bins of uncertainty.
    strategy : {"quantile", "uniform"}, default="quantile"
        Bins of equal size, or of equal width between the least and the greatest
        uncertainty. Tied values share a bin, and one on an edge goes to the upper bin.

    Returns
    -------
    float
        The size-weighted mean over bins of ``abs(mean uncertainty - mean gain)``. Lower is
        better.

    Notes
    -----
    This definition is skcpm's; other work uses the name for another quantity.
    Predicting the mean gain everywhere scores 0, so report it beside
    :func:`epistemic_correlation`. Noise alone adds up to about
    ``0.8 * std(gain) * sqrt(n_bins / n_samples)``.

    Examples
    --------
    >>> from skcpm.metrics import expected_epistemic_calibration_error
    >>> gain, uncertainty = [0, 0, 1, 0], [0.0, 0.5, 0.75, 0.75]
    >>> expected_epistemic_calibration_error(gain, uncertainty, n_bins=2)
    0.25
    """
    bins = bin_gain(*check_gain(gain, uncertainty), n_bins, strategy)
    return float(np.average(np.abs(bins.uncertainty - bins.gain), weights=bins.size))
