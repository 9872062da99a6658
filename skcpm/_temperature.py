"""Find the temperature at which Cross-CP equals Pred-CP."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.optimize import brentq
from scipy.special import softmax

from skcpm._checks import listed, warn
from skcpm._data.ids import encode_ids, rater_positions
from skcpm._data.labels import align_columns, column_names
from skcpm._data.ratings import Ratings, read_arrays
from skcpm._data.table import from_tensors

# The search runs over u = log2(T), this many doublings to either side of its start.
_REACH = 30
# A gap smaller than this is rounding error, and its sign means nothing.
_NOISE = 1e-13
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
    """

    temperature_: float
    temperatures_: dict[Any, float]

    def predict_proba(
        self, logits: ArrayLike, raters: ArrayLike | None = None
    ) -> np.ndarray:
        """Turn the same model's `logits` into probabilities, column for column.

        `raters` says whose rating each row predicts. Without it, the pooled temperature
        is used.
        """
        logits = _check_logits(logits)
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
    return match_temperatures(logits[ratings.kept], ratings, shrinkage)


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
    logits: np.ndarray, ratings: Ratings, shrinkage: float
) -> CPMTemperature:
    """Solve for the pooled temperature and each rater's; `logits` has a row a rating."""
    check_shrinkage(shrinkage)
    weights = equal_cell_weights(ratings)
    pooled = solve_temperature(logits, ratings.code, weights)
    if ratings.raters is None:
        return CPMTemperature(pooled, {})
    raters, start = ratings.raters.codes[ratings.cell], np.log2(pooled)
    pooled_gap = _tabulated(_gap_curve(logits, ratings.code, weights))

    def solve(rows: np.ndarray) -> float | None:
        own = _gap_curve(logits[rows], ratings.code[rows], weights[rows])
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
    return CPMTemperature(pooled, {k: root or pooled for k, root in found.items()})


def solve_temperature(
    logits: np.ndarray, codes: np.ndarray, weights: np.ndarray | None = None
) -> float:
    """Return the temperature that closes the gap, or warn and fall back."""
    gap, start = _gap_curve(logits, codes, weights), np.log2(_spread(logits))
    if root := find_root(gap, start):
        return root
    if gap(start) >= -_NOISE:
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


def _spread(logits: np.ndarray) -> float:
    """Return a typical distance below the top score: the scale of the search."""
    below = logits.max(axis=1, keepdims=True) - logits
    below = below[(below > 0) & np.isfinite(below)]
    return float(np.median(below)) if below.size else 1.0


def _gap_curve(
    logits: np.ndarray, codes: np.ndarray, weights: np.ndarray | None
) -> Callable[[float], float]:
    """Return the mean gap as a function of log2(T)."""
    # Put ratings on the last axis: numpy sums long rows much faster than short ones.
    scores = np.array(logits.T, dtype=np.float64, order="C")
    scores -= scores.max(axis=0)
    observed = scores[codes, np.arange(len(codes))]

    def gap(u: float) -> float:
        odds = np.exp(scores * 2.0**-u)
        total = odds.sum(axis=0)
        pred = np.einsum("cn,cn->n", odds, odds) / total**2
        cross = np.exp(observed * 2.0**-u) / total
        return float(np.average(cross - pred, weights=weights))

    return gap


def find_root(
    gap: Callable[[float], float],
    start: float,
    low: float = -np.inf,
    high: float = np.inf,
) -> float | None:
    """Return the temperature T at which ``gap(log2(T))`` is 0, or None.

    `start`, `low` and `high` are values of log2(T). The gap rises through its root. It
    also tends to 0 at both ends, so only a change of sign counts.
    """
    at_start = gap(start)
    direction = -1 if at_start > _NOISE else 1
    for step in (direction, -direction):
        last, last_gap = start, at_start
        for u in pd.unique(np.clip(start + step * np.arange(1, _REACH + 1), low, high)):
            if abs(value := gap(u)) <= _NOISE:
                continue
            if step * last_gap <= _NOISE < step * value and last_gap * value < 0:
                return float(2 ** brentq(gap, last, u, xtol=1e-10))
            last, last_gap = u, value
    if gap(start - 0.5) < -_NOISE and gap(start + 0.5) > _NOISE:
        return float(2**start)  # The start is the root itself.
    return None


def _tabulated(curve: Callable[[float], float]) -> Callable[[float], float]:
    """Interpolate `curve` by cubics, so that thousands of raters can share its cost."""
    at = cache(lambda k: curve(k / _GRID))

    def interpolate(u: float) -> float:
        k, t = divmod(u * _GRID, 1)
        inner = (t + 1) * (t - 2) * ((t - 1) * at(k) - t * at(k + 1)) / 2
        return inner + t * (t - 1) * ((t + 1) * at(k + 2) - (t - 2) * at(k - 1)) / 6

    return interpolate
