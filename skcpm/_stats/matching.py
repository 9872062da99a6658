"""The temperature that closes a model's gap, and the offsets that match its class shares."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.optimize import brentq

# The search runs over u = log2(T), this many doublings to either side of its start.
_REACH = 30
# A gap smaller than this is rounding error, and its sign means nothing.
NOISE = 1e-13
# No temperature can soften an exact 0, as a tree gives, so it counts as this much.
_ZERO = 1e-12
_MOST_STEPS = 50


def logits_of(proba: np.ndarray) -> np.ndarray:
    """Return the logarithm of probabilities, with a finite value for 0."""
    zero = np.min(proba, axis=1, keepdims=True, where=proba > 0, initial=_ZERO)
    return np.log(np.maximum(proba, zero))


def spread_of(logits: np.ndarray) -> float:
    """Return a typical distance below the top score: the scale of the search."""
    below = logits.max(axis=1, keepdims=True) - logits
    below = below[(below > 0) & np.isfinite(below)]
    return float(np.median(below)) if below.size else 1.0


def gap_curve(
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
    direction = -1 if at_start > NOISE else 1
    for step in (direction, -direction):
        last, last_gap = start, at_start
        for u in pd.unique(np.clip(start + step * np.arange(1, _REACH + 1), low, high)):
            if abs(value := gap(u)) <= NOISE:
                continue
            if step * last_gap <= NOISE < step * value and last_gap * value < 0:
                return float(2 ** brentq(gap, last, u, xtol=1e-10))
            last, last_gap = u, value
    if gap(start - 0.5) < -NOISE and gap(start + 0.5) > NOISE:
        return float(2**start)  # The start is the root itself.
    return None


def match_with_intercept(
    logits: np.ndarray, codes: np.ndarray, weights: np.ndarray
) -> tuple[float | None, "ShareMatcher"]:
    """Return the temperature that closes the gap once the shares match, and their matcher."""
    matcher = ShareMatcher(logits, codes, weights)
    # Scores that are all shifted one way say nothing of the scale of the search.
    centre = np.median(np.where(np.isfinite(logits), logits, 0), axis=0)
    start = np.log2(spread_of(logits - centre))

    def gap(u: float) -> float:
        value = gap_curve(logits + matcher.intercept(2.0**u), codes, weights)(u)
        return (
            value if abs(value) > 1e-9 else 0
        )  # The shares match no closer than that.

    return find_root(gap, start, start - 6, start + 12), matcher


class ShareMatcher:
    """Finds what to add to each class's logit, for its mean probability to be its share."""

    def __init__(
        self, logits: np.ndarray, codes: np.ndarray, weights: np.ndarray
    ) -> None:
        # No offset helps a rating whose class has the score -inf.
        rows = np.isfinite(logits[np.arange(len(codes)), codes])
        self._n_classes = logits.shape[1]
        self._classes = np.flatnonzero(np.isfinite(logits[rows]).any(axis=0))
        self._scores = np.ascontiguousarray(logits[rows][:, self._classes].T)
        self._weights = weights[rows] / weights[rows].sum()
        shares = np.bincount(codes[rows], self._weights, self._n_classes)[self._classes]
        # A class that nobody chose keeps half a rating, and so a finite offset.
        shares[shares == 0] = 0.5 / max(rows.sum(), 1)
        self._shares = shares / shares.sum()

    def intercept(self, temperature: float) -> np.ndarray:
        """Return the offsets, which are added before dividing by `temperature`."""
        intercept = np.zeros(self._n_classes)
        if len(self._classes):
            offsets = self._solve(self._scores / temperature)
            intercept[self._classes] = temperature * (offsets - offsets.mean())
        return intercept

    def _solve(self, scores: np.ndarray) -> np.ndarray:
        """Minimise the log loss over the offsets, by Newton's method with halved steps."""
        shares, weights = self._shares, self._weights

        def evaluate(offsets: np.ndarray) -> tuple[float, np.ndarray]:
            shifted = scores + offsets[:, None]
            top = shifted.max(axis=0)
            odds = np.exp(shifted - top)
            total = odds.sum(axis=0)
            return (top + np.log(total)) @ weights - shares @ offsets, odds / total

        offsets = np.log(shares) - np.where(np.isfinite(scores), scores, 0) @ weights
        loss, proba = evaluate(offsets)
        for _ in range(_MOST_STEPS):
            predicted = proba @ weights
            if np.abs(predicted - shares).max() < 1e-10:
                break
            curvature = np.diag(predicted + 1e-9) - (proba * weights) @ proba.T
            step = np.linalg.solve(curvature, shares - predicted)
            for _ in range(_MOST_STEPS):
                new_loss, proba = evaluate(offsets + step)
                if new_loss <= loss + 1e-12:
                    break
                step /= 2
            offsets, loss = offsets + step, new_loss
        return offsets
