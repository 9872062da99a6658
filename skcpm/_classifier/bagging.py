"""Leave items out of each member, and match collision probabilities on them."""

import numpy as np
from scipy.special import softmax

from skcpm._classifier.batches import Ratings
from skcpm._classifier.prediction import Predictor, assemble
from skcpm._temperature import find_temperature

MIN_UNITS = 20  # With fewer items or groups, leaving some out costs more than it tells.
_LOWEST, _HIGHEST = 0.25, 20.0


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
    """Return the temperature at which Cross-CP = Pred-CP on the left-out ratings."""
    out = np.flatnonzero(ratings.folds >= 0)
    member, y, weights = ratings.folds[out], ratings.y[out], weights[out]
    parts = predictor.logits(ratings.table, ratings.rows[out], ratings.raters[out])
    logits = assemble((at, z[member[at], np.arange(len(at))]) for at, z in parts)
    temperature = find_temperature(logits, y, weights)
    if temperature is not None:
        return float(np.clip(temperature, _LOWEST, _HIGHEST))
    # There is no root if the members are never wrong, or no better than chance.
    q = softmax(logits, axis=1)
    gap = weights @ (q[np.arange(len(y)), y] - np.square(q).sum(axis=1))
    return _HIGHEST if gap < 0 else 1.0
