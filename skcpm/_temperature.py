"""Find the temperature at which Cross-CP equals Pred-CP."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.utils import check_scalar

from skcpm._checks import listed, warn
from skcpm._data.ids import encode_ids, rater_positions
from skcpm._data.labels import align_columns, column_names
from skcpm._data.ratings import Ratings, read_arrays
from skcpm._data.table import from_tensors
from skcpm._stats.matching import (
    NOISE,
    find_root,
    gap_curve,
    match_with_intercept,
    spread_of,
)

# Points per doubling at which the pooled gap is tabulated for the raters' searches.
_GRID = 16


@dataclass(frozen=True, eq=False)
class CPMTemperature:
    """The temperatures that :func:`fit_cpm_temperature` found.

    Attributes
    ----------
    temperature_ : float
        The pooled temperature, which unseen raters get. Above 1 softens.
    temperatures_ : dict
        Each rater's own temperature; empty if no raters were given.
    intercept_ : ndarray of shape (n_classes,) or None
        With ``intercept=True``, what is added to each logit before it is divided.
    """

    temperature_: float
    temperatures_: dict[Any, float]
    intercept_: np.ndarray | None = None

    def predict_proba(
        self, logits: ArrayLike, raters: ArrayLike | None = None
    ) -> np.ndarray:
        """Turn the same model's `logits` into probabilities, column for column.

        `raters` says whose rating each row predicts. Without it, the pooled temperature
        is used.
        """
        logits = _check_logits(logits)
        if self.intercept_ is not None:
            logits = logits + self.intercept_
        if raters is None:
            return softmax(logits / self.temperature_, axis=1)
        ids = encode_ids(raters, "raters", len(logits))
        choices = np.array([*self.temperatures_.values(), self.temperature_])
        own = choices[rater_positions(ids, [*self.temperatures_])]
        return softmax(logits / own[:, None], axis=1)


def fit_cpm_temperature(
    logits: ArrayLike,
    y: ArrayLike,
    raters: ArrayLike | None = None,
    *,
    items: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    shrinkage: float = 100,
    intercept: bool = False,
) -> CPMTemperature:
    """Match the confidence of stored logits to how often they are right.

    Parameters
    ----------
    logits : array-like of shape (n_samples, n_classes) or (n_samples,)
        Scores on any scale, for rows that the model was not trained on. A 1-D array
        is the log-odds of the second class. A score of ``-inf`` stays probability 0.
    y : array-like of shape (n_samples,)
        The ratings. None need be repeated.
    raters : array-like of shape (n_samples,), default=None
        Who gave each rating. With it, each rater gets a temperature too.
    items : array-like of shape (n_samples,), default=None
        What was rated. With it each cell counts once, as it does in the metrics.
    labels : array-like of shape (n_classes,), default=None
        The rating that each column stands for. By default, the sorted ratings.
    sample_weight : array-like of shape (n_samples,), default=None
        Each cell's importance.
    shrinkage : float, default=100
        A rater with n rows solves ``n * own gap + shrinkage * pooled gap = 0``.
        0 gives the CPM paper's part C, which is noisy with few rows a rater.
    intercept : bool, default=False
        Also fit an offset for each class, so that at the pooled temperature the predicted
        shares of the classes match the observed ones. It can change the first choice.

    Returns
    -------
    CPMTemperature
        With ``temperature_``, ``temperatures_`` and ``predict_proba(logits, raters)``.

    Warns
    -----
    CPMWarning
        If no finite temperature closes the gap. A model that is never wrong then
        keeps T = 1; one no better than chance gets a T that leaves it nearly uniform;
        and a rater with no root gets the pooled temperature.

    Examples
    --------
    Nine in ten of these ratings are right, and the logits claim odds of 81 to 1:

    >>> import numpy as np
    >>> from skcpm import fit_cpm_temperature
    >>> logits = np.log([[1, 81]] * 10)
    >>> round(fit_cpm_temperature(logits, [1] * 9 + [0]).temperature_, 3)
    2.0
    """
    layout = {"raters": raters, "items": items, "labels": labels}
    logits, ratings = read_logits(logits, y, **layout, sample_weight=sample_weight)
    return match_temperatures(logits[ratings.kept], ratings, shrinkage, intercept)


def read_logits(
    logits: ArrayLike, y: ArrayLike, **layout: Any
) -> tuple[np.ndarray, Ratings]:
    """Check stored logits against the ratings that they predict."""
    if np.ndim(y) != 1:
        raise ValueError("y must be 1-D: give each rating its own row of logits.")
    ratings = read_arrays(y, columns=column_names(logits), **layout)
    logits = _check_logits(align_columns(logits, ratings.labels))
    ratings.check_shape(logits, "logits")
    if logits.min() >= 0 and np.allclose(logits.sum(axis=1), 1):
        raise ValueError(
            "Each row of logits sums to 1. If they are probabilities, pass their log. If "
            "they are scores, subtract 1 from all of them, which changes no result."
        )
    return logits, ratings


def equal_cell_weights(ratings: Ratings) -> np.ndarray:
    """Return the weights of the rows under which each cell counts once."""
    return (ratings.weight / ratings.size)[ratings.cell]


def check_shrinkage(shrinkage: float) -> None:
    """Check that `shrinkage` is a finite number of rows."""
    if not (isinstance(shrinkage, Real) and 0 <= shrinkage < np.inf):
        raise ValueError(f"shrinkage must be finite, from 0 up; got {shrinkage!r}.")


def match_temperatures(
    logits: np.ndarray, ratings: Ratings, shrinkage: float, intercept: bool
) -> CPMTemperature:
    """Solve for the pooled temperature and each rater's; `logits` has a row a rating."""
    check_shrinkage(shrinkage)
    weights = equal_cell_weights(ratings)
    check_scalar(intercept, "intercept", (bool, np.bool_))
    offsets = None
    if intercept:
        root, matcher = match_with_intercept(logits, ratings.code, weights)
        if (logits == logits[0]).all():  # The offsets alone then close the gap.
            root = 1.0
        pooled = root or _fall_back(
            logits + matcher.intercept(1), ratings.code, weights
        )
        offsets = matcher.intercept(pooled)
        logits = logits + offsets
    else:
        pooled = solve_temperature(logits, ratings.code, weights)
    if ratings.raters is None:
        return CPMTemperature(pooled, {}, offsets)
    raters, start = ratings.raters.codes[ratings.cell], np.log2(pooled)
    pooled_gap = _tabulated(gap_curve(logits, ratings.code, weights))

    def solve(rows: np.ndarray) -> float | None:
        own = gap_curve(logits[rows], ratings.code[rows], weights[rows])
        share = shrinkage / (shrinkage + len(rows))
        if len(rows) == len(logits) or not share:
            return find_root(own, start)
        return find_root(lambda u: (1 - share) * own(u) + share * pooled_gap(u), start)

    rows_of = pd.Series(raters).groupby(raters).indices
    found = {name: solve(rows_of[k]) for k, name in enumerate(ratings.raters.names)}
    if unsolved := [name for name, root in found.items() if root is None]:
        warn(
            f"No temperature closes the gap of {len(unsolved)} raters "
            f"({listed(unsolved)}), so they get the pooled one. A larger shrinkage "
            f"helps raters with few rows."
        )
    own = {name: root or pooled for name, root in found.items()}
    return CPMTemperature(pooled, own, offsets)


def solve_temperature(
    logits: np.ndarray, codes: np.ndarray, weights: np.ndarray | None = None
) -> float:
    """Return the temperature that closes the gap, or warn and fall back."""
    root = find_root(gap_curve(logits, codes, weights), np.log2(spread_of(logits)))
    return root or _fall_back(logits, codes, weights)


def _fall_back(
    logits: np.ndarray, codes: np.ndarray, weights: np.ndarray | None
) -> float:
    start = np.log2(spread_of(logits))
    if gap_curve(logits, codes, weights)(start) >= -NOISE:
        warn(
            "No temperature closes the gap: the model's first choice is never wrong on "
            "these rows, or its scores are all equal. It keeps T = 1. Check that it "
            "was not trained on them, or calibrate on more rows."
        )
        return 1.0
    fallback = 1000 * 2**start
    warn(
        f"No finite temperature closes the gap: the model is no better than chance on "
        f"these rows. It gets T = {fallback:.3g}, which makes it nearly uniform. Check "
        f"that the columns are in the order of the labels."
    )
    return fallback


def _check_logits(logits: ArrayLike) -> np.ndarray:
    logits = np.asarray(from_tensors(logits), dtype=np.float64)
    if logits.ndim == 1:
        logits = np.column_stack([np.minimum(-logits, 0), np.minimum(logits, 0)])
    if logits.ndim != 2:
        raise ValueError(f"logits must have a row per rating; got {logits.shape}.")
    if (bad := np.flatnonzero(~np.isfinite(logits.max(axis=1)))).size:
        raise ValueError(
            f"Row {bad[0]} of logits is {logits[bad[0]]}. Each row needs a finite "
            f"score, and none that is NaN or +inf."
        )
    return logits


def _tabulated(curve: Callable[[float], float]) -> Callable[[float], float]:
    """Interpolate `curve` by cubics, so that thousands of raters can share its cost."""
    at = cache(lambda k: curve(k / _GRID))

    def interpolate(u: float) -> float:
        k, t = divmod(u * _GRID, 1)
        inner = (t + 1) * (t - 2) * ((t - 1) * at(k) - t * at(k + 1)) / 2
        return inner + t * (t - 1) * ((t + 1) * at(k + 2) - (t - 2) * at(k - 1)) / 6

    return interpolate
