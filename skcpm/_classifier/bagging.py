"""Give each member a validation fold, and fit the temperature on those folds."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from skcpm._classifier.batches import Examples
from skcpm._classifier.prediction import Predictor, assemble
from skcpm._stats.matching import find_root

MIN_UNITS = 20  # With fewer items or groups, all of them are needed for training.
_MOST_HELD_BACK = 1 / 3  # Of the units, from a supervised preprocessor.
_LOWEST, _HIGHEST = 0.25, 20.0
_MOST_RATINGS = 50_000  # Enough to estimate a mean gap to about 0.001.


def assign_folds(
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


def held_back_folds(units: np.ndarray, n_members: int, fraction: float) -> np.ndarray:
    """Return folds that leave most units to a supervised preprocessor.

    All members share it, so it must see no unit that any of them leaves out. It is fitted
    before there is a seed, and so these folds depend on the units alone.
    """
    if n_members > 1:
        fraction = min(fraction, _MOST_HELD_BACK / n_members)
    return assign_folds(units, n_members, fraction, np.random.default_rng(0))


class Validation(NamedTuple):
    """The ensemble's temperature, and the members' Brier score with it."""

    temperature: float
    brier: float
    parts: np.ndarray  # Each unit's part of that score.
    shares: np.ndarray  # Its share of the weight.

    def gain_over(self, earlier: "Validation", errors: float) -> float:
        """Return how far the Brier score has fallen, plus so many standard `errors`."""
        gain = earlier.brier - self.brier
        deviations = earlier.parts - self.parts - gain * self.shares
        return gain + errors * float(np.sqrt(np.square(deviations).sum()))


def validate(
    predictor: Predictor, examples: Examples, weights: np.ndarray, units: np.ndarray
) -> Validation:
    """Score each left-out rating by the member that leaves it out."""
    out = np.flatnonzero(examples.folds >= 0)
    if len(out) > _MOST_RATINGS:
        out = np.random.default_rng(0).choice(out, _MOST_RATINGS, replace=False)
    member, y, weights = examples.folds[out], examples.y[out], weights[out]
    each = np.arange(len(out))
    parts = predictor.logits(examples.table, examples.rows[out], examples.raters[out])
    # Put ratings on the last axis: numpy sums long rows much faster than short ones.
    logits = np.ascontiguousarray(assemble(parts).transpose(0, 2, 1))
    n_ratings = max(examples.weights[out].sum(), 1)
    temperature = matching_temperature(logits, member, y, weights, n_ratings)
    q = softmax(logits[member, :, each] / temperature, axis=1)
    errors = 1 - 2 * q[each, y] + np.square(q).sum(axis=1)
    shares = weights / weights.sum()
    losses, sizes = (np.bincount(units[out], v) for v in (shares * errors, shares))
    return Validation(temperature, float(losses.sum()), losses, sizes)


def matching_temperature(
    logits: np.ndarray,
    member: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    n_ratings: float,
) -> float:
    """Return the temperature at which the members' mean has no gap on new items.

    `logits` has shape (n_members, n_classes, len(y)). Only one `member` leaves out each
    rating, so the ensemble's gap cannot be measured directly. Averaging the members
    keeps Cross-CP, and lowers Pred-CP by their variance.
    """
    each, shifted = np.arange(len(y)), logits - logits.max(axis=1, keepdims=True)

    @cache
    def gap(log2_temperature: float) -> float:
        members = shifted / 2**log2_temperature
        np.exp(members, out=members)
        members /= members.sum(axis=1, keepdims=True)
        q = members[member, :, each].T
        members -= members.mean(axis=0)
        variance = np.einsum("mcr,mcr->r", members, members) / len(members)
        pred_cp = np.square(q).sum(axis=0) - variance
        # Add half a pseudo-error, so that a perfect validation score does not drive
        # the temperature to 0.
        pseudo_error = 0.5 / n_ratings * q.max(axis=0)
        return np.average(q[y, each] - pred_cp - pseudo_error, weights=weights)

    root = find_root(gap, 0.0, *np.log2([_LOWEST, _HIGHEST]))
    return root or (_HIGHEST if gap(0.0) < 0 else _LOWEST)
