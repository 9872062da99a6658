"""What each way to recalibrate gains, on items that it was not fitted on."""

import warnings
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning

from skcpm._stats.cells import Statistic
from skcpm._stats.diagnosis.residuals import Residuals
from skcpm._stats.matching import (
    find_root,
    gap_curve,
    logits_of,
    match_with_intercept,
    spread_of,
)

_N_FOLDS = 5
_ENOUGH_TO_FIT = 5000  # Ratings; a remedy has few parameters.
# A simpler remedy is preferred if it gains this share of what could be had.
NEARLY_ALL = 0.75


class _Votes(NamedTuple):
    """Ratings to fit on, with the predictions for them."""

    proba: np.ndarray
    codes: np.ndarray
    weights: np.ndarray


# Fits on the votes, and returns the further probabilities recalibrated.
_Remedy: TypeAlias = Callable[[_Votes, np.ndarray], np.ndarray]


def _temperature(votes: _Votes, proba: np.ndarray) -> np.ndarray:
    logits = logits_of(votes.proba)
    gap = gap_curve(logits, votes.codes, votes.weights)
    root = find_root(gap, np.log2(spread_of(logits)))
    return softmax(logits_of(proba) / root, axis=1) if root else proba


def _intercept(votes: _Votes, proba: np.ndarray) -> np.ndarray:
    logits = logits_of(votes.proba)
    root, matcher = match_with_intercept(logits, votes.codes, votes.weights)
    root = root or 1
    return softmax((logits_of(proba) + matcher.intercept(root)) / root, axis=1)


def _logistic(votes: _Votes, proba: np.ndarray) -> np.ndarray:
    from sklearn.linear_model import (
        LogisticRegression,  # Late, since it is slow to load.
    )

    if np.ptp(votes.codes) == 0:
        return proba
    with warnings.catch_warnings():  # The held-out gain tells whether the fit will do.
        warnings.simplefilter("ignore", ConvergenceWarning)
        model = LogisticRegression().fit(logits_of(votes.proba), *votes[1:])
    mended = np.zeros_like(proba)
    mended[:, model.classes_] = model.predict_proba(logits_of(proba))
    return mended


def _isotonic(votes: _Votes, proba: np.ndarray) -> np.ndarray:
    from sklearn.isotonic import IsotonicRegression

    mended = np.empty_like(proba)
    for c in range(proba.shape[1]):
        curve = IsotonicRegression(y_min=1e-12, out_of_bounds="clip")
        curve.fit(votes.proba[:, c], votes.codes == c, votes.weights)
        mended[:, c] = curve.predict(proba[:, c])
    return mended / mended.sum(axis=1, keepdims=True)


_REMEDIES: dict[str, _Remedy] = {
    "temperature": _temperature,
    "intercept": _intercept,
    "logistic": _logistic,
    "isotonic": _isotonic,
}


def remedy_table(residuals: Residuals, removable: float) -> pd.DataFrame:
    """Try the remedies, simplest first, until one gains nearly all that is `removable`."""
    ratings, table = residuals.ratings, residuals.table
    cluster = (ratings.groups or ratings.items).codes[residuals.cell]
    rank = np.cumsum(
        np.bincount(cluster, residuals.weight) > 0
    )  # Among those that count.
    fold = rank[cluster] % _N_FOLDS
    folds = [(_votes(residuals, fold != k), fold == k) for k in np.unique(fold)]
    before, rows = _error(residuals, residuals.proba), []
    for name, remedy in _REMEDIES.items():
        mended = np.empty_like(residuals.proba)
        for votes, tested in folds:
            mended[:, tested] = remedy(votes, residuals.proba[:, tested].T).T
        saved = table.mean(before - _error(residuals, mended))
        gain = table.estimate(Statistic(saved, table.weight))
        rows.append((name, *gain))
        if gain.is_positive() and gain.value >= NEARLY_ALL * removable:
            break
    return pd.DataFrame(rows, columns=["remedy", "gain", "gain_low", "gain_high"])


def _votes(residuals: Residuals, among: np.ndarray) -> _Votes:
    mass = residuals.shares * (residuals.weight * among)
    codes, points = np.nonzero(mass)
    if len(codes) > _ENOUGH_TO_FIT:
        some = np.random.default_rng(0).choice(
            len(codes), _ENOUGH_TO_FIT, replace=False
        )
        codes, points = codes[some], points[some]
    weights = mass[codes, points]
    return _Votes(residuals.proba[:, points].T, codes, weights / weights.mean())


def _error(residuals: Residuals, proba: np.ndarray) -> np.ndarray:
    """Return each cell's Brier score, less a part that no prediction changes."""
    return residuals.by_cell(residuals.inner(proba - 2 * residuals.shares, proba))
