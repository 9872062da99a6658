"""Leave items out of each member, and match collision probabilities on them."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
from scipy.optimize import brentq
from scipy.special import softmax

from skcpm._classifier.batches import Ratings
from skcpm._classifier.prediction import Predictor, assemble

MIN_UNITS = 20  # With fewer items or groups, leaving some out costs more than it tells.
_LOWEST, _HIGHEST = 0.25, 20.0
_MOST_RATINGS = 50_000  # These fix a mean gap to about 0.001.


def deal_folds(
    units: np.ndarray, n_members: int, fraction: float, rng: np.random.Generator
) -> np.ndarray:
    """Return the member that leaves out each rating's unit, or -1 for none."""
    _, units = np.unique(units, return_inverse=True)
    n_units = units.max() + 1
    if n_units < MIN_UNITS or not fraction:
        return np.full(len(units), -1)
    n_left_out = max(round(fraction * n_members * n_units), 1)
    n_left_out = min(n_left_out, n_units - (n_members == 1))
    place = rng.permutation(n_units)
    return np.where(place < n_left_out, place % n_members, -1)[units]


def matching_temperature(
    predictor: Predictor, ratings: Ratings, weights: np.ndarray
) -> float:
    """Return the temperature at which the members' mean has no gap on new items.

    A rating is new to one member only, which gives a single member's gap. Averaging
    the members leaves Cross-CP as it is, and lowers Pred-CP by their variance.
    """
    out = np.flatnonzero(ratings.folds >= 0)
    if len(out) > _MOST_RATINGS:
        out = np.random.default_rng(0).choice(out, _MOST_RATINGS, replace=False)
    member, y, weights = ratings.folds[out], ratings.y[out], weights[out]
    parts = predictor.logits(ratings.table, ratings.rows[out], ratings.raters[out])
    # Ratings last: numpy sums long rows much faster than short ones.
    logits = np.ascontiguousarray(assemble(parts).transpose(0, 2, 1))
    each = np.arange(len(out))

    def gap(log_temperature: float) -> float:
        members = softmax(logits / np.exp(log_temperature), axis=1)
        q = members[member, :, each].T
        pred_cp = np.square(q).sum(axis=0) - members.var(axis=0).sum(axis=0)
        # Half of an imagined error, so that members who made none are not certain.
        doubt = 0.5 / len(out) * q.max(axis=0)
        return np.average(q[y, each] - pred_cp - doubt, weights=weights)

    return float(np.exp(_first_root(gap)))


def _first_root(gap: Callable[[float], float]) -> float:
    """Walk from T = 1 towards no gap, and return the log T there or at the limit."""
    direction = -np.sign(gap(0.0))  # Overconfidence needs heat.
    steps = np.linspace(0, np.log(_HIGHEST if direction > 0 else _LOWEST), 6)
    for near, far in pairwise(steps):
        if direction * gap(far) >= 0:
            return brentq(gap, near, far, xtol=1e-9)
    return steps[-1]
