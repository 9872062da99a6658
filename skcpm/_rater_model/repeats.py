"""A rater who sees an item again tends to repeat their own view of it.

Neither kind of model has a term for that, so each would take two answers by one rater for
two independent votes. A cell's distribution is therefore taken as Dirichlet around the
model's, which makes its ratings correlated.
"""

from dataclasses import replace

import numpy as np

from skcpm._rater_model.base import StateModel, blocks
from skcpm._rater_model.tally import Tally

_MOST_CORRELATION = 0.95  # Even where all repeats agree, another answer stays possible.


def repeat_correlation(model: StateModel, tally: Tally) -> float:
    """Return how much more often repeats agree than `model` expects, from 0 to 1.

    Two standard errors are taken off, so that it is 0 unless the ratings show otherwise.
    """
    is_repeated = tally.cell_size >= 2
    if not is_repeated.any():
        return 0.0
    repeats = tally.take(is_repeated)
    pairs = repeats.cell_size * (repeats.cell_size - 1)
    agreed = np.bincount(repeats.cell, repeats.count * (repeats.count - 1) / pairs)
    first = np.flatnonzero(np.diff(repeats.cell, prepend=-1))
    answers = model.answers()
    by_state = np.einsum("rcs,rcs->rs", answers, answers)
    expected = np.empty(len(first))
    for rows in blocks(len(first)):
        rater, item = repeats.rater[first[rows]], repeats.item[first[rows]]
        expected[rows] = (by_state[rater] * model.posterior[item]).sum(axis=1)
    excess = np.sum(agreed - expected) - 2 * np.linalg.norm(agreed - expected)
    if excess <= 0:
        return 0.0
    return min(float(excess / np.sum(1 - expected)), _MOST_CORRELATION)


def discounted(tally: Tally, correlation: float) -> Tally:
    """Count each cell as the number of independent ratings that it is worth."""
    design_effect = 1 + correlation * (tally.cell_size - 1).clip(min=0)
    return replace(tally, count=tally.count / design_effect)


def with_own_answers(
    proba: np.ndarray,
    rater: np.ndarray,
    item: np.ndarray,
    tally: Tally,
    correlation: float,
) -> np.ndarray:
    """Move each row's prediction towards what its rater has already said of its item."""
    known = np.flatnonzero((rater >= 0) & (item >= 0))
    own = np.zeros_like(proba)
    for answer in range(tally.n_classes if known.size else 0):
        column = rater[known] * tally.n_classes + answer
        own[known, answer] = tally.matrix[item[known], column]
    weights = (1 - correlation) * proba + correlation * own
    return weights / weights.sum(axis=1, keepdims=True)
