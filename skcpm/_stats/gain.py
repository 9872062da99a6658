"""Set an uncertainty against the gain in accuracy: its correlation, and its bins."""

from numbers import Integral
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.stats import rankdata
from sklearn.utils import check_scalar

from skcpm._checks import check_option
from skcpm._data.table import as_vector, check_same_index


def why_undefined(gain: np.ndarray) -> str:
    """Say which input of an undefined correlation is constant."""
    if np.ptp(gain) > 0:
        return "the uncertainty is the same in every row."
    return "the gain is the same in every row. Lower keep, or carve larger balls."


def correlate(gain: np.ndarray, uncertainty: np.ndarray, method: str) -> float:
    """Return the correlation, or NaN if an input varies by no more than rounding."""
    pair = np.array([gain, uncertainty])
    spread = np.ptp(pair, axis=1, keepdims=True)
    if (spread[:, 0] <= 8 * np.finfo(float).eps * np.abs(pair).max(axis=1)).any():
        return float("nan")
    scaled = rankdata(pair, axis=1) if method == "spearman" else pair / spread
    return float(np.corrcoef(scaled)[0, 1])


def check_gain(
    gain: ArrayLike, uncertainty: ArrayLike
) -> tuple[np.ndarray, np.ndarray]:
    """Return both as finite vectors of one length."""
    check_same_index(gain=gain, uncertainty=uncertainty)
    gain, uncertainty = _finite(gain, "gain"), _finite(uncertainty, "uncertainty")
    if len(gain) != len(uncertainty) or not len(gain):
        raise ValueError(
            f"gain and uncertainty need one value each per test row; got {len(gain)} "
            f"and {len(uncertainty)}."
        )
    if np.abs(gain).max() > 1:
        row = np.abs(gain).argmax()
        raise ValueError(
            f"A gain in accuracy lies between -1 and 1, but row {row} has {gain[row]}. "
            f"Are gain and uncertainty swapped?"
        )
    return gain, uncertainty


def _finite(given: ArrayLike, name: str) -> np.ndarray:
    values = pd.to_numeric(pd.Series(as_vector(given, name)), errors="coerce")
    values = values.to_numpy(np.float64, na_value=np.nan)
    if not np.isfinite(values).all():
        row = np.isfinite(values).argmin()
        raise ValueError(f"{name} must hold finite numbers, but row {row} does not.")
    return values


class Bins(NamedTuple):
    """The bins that hold a row, in rising order, and the bin of each row."""

    uncertainty: np.ndarray
    gain: np.ndarray
    size: np.ndarray
    of_row: np.ndarray


def check_bins(n_bins: int, strategy: str) -> None:
    """Refuse settings that describe no bins."""
    check_scalar(n_bins, "n_bins", Integral, min_val=1)
    check_option("strategy", strategy, ("quantile", "uniform"))


def bin_gain(
    gain: np.ndarray, uncertainty: np.ndarray, n_bins: int, strategy: str
) -> Bins:
    """Average the gain and the uncertainty within bins of uncertainty."""
    check_bins(n_bins, strategy)
    if strategy == "quantile":
        # Tied values get their mean rank, so a large tie tends to get its own bin.
        position = (rankdata(uncertainty) - 0.5) / len(uncertainty)
    else:
        position = (uncertainty - uncertainty.min()) / (np.ptp(uncertainty) or 1)
    # Rounding keeps a value on an edge, such as 0.3 * 10, from slipping below it.
    index = np.minimum(np.floor(np.round(position * n_bins, 9)), n_bins - 1)
    _, of_row, size = np.unique(index, return_inverse=True, return_counts=True)
    means = [np.bincount(of_row, values) / size for values in (uncertainty, gain)]
    return Bins(means[0], means[1], size, of_row)
