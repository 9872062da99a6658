"""Dawid and Skene's model: a true class for each item, a confusion matrix for each rater.

A rater's matrix has a Dirichlet prior, centred on the crowd's matrix made more or less
accurate to suit that rater. The matrices are integrated out by collapsed variational
inference: a rating is judged by what its rater did on the *other* items. Plain EM lets a
rater with five ratings vouch for themselves, and ends up sure of every item.

Matrices are indexed [answer, true class].
"""

import numpy as np

from skcpm._rater_model.base import StateModel, to_posterior
from skcpm._rater_model.tally import Tally

# How many ratings the prior is worth, for each true class and for a rater's accuracy.
# Fitting it to the study did worse: ambiguous items drive it towards 0.
_PRIOR_RATINGS = 10.0
# Left free, the classes drift to whatever clusters fit best, such as easy and hard items,
# and no longer mean what their names say. So these shares come from the plain votes.
_ANCHOR_OF_CROWD = 0.5  # Of the crowd's matrix, and of the classes' frequencies.
_ANCHOR_OF_ITEMS = 0.05  # Of the classes that raters are judged against.
_TOLERANCE = 1e-3  # The share of items that change class in a step.


class ConfusionModel(StateModel):
    """The states are the classes."""

    most_steps = 15

    def __init__(self, tally: Tally) -> None:
        votes = tally.item_sum @ np.eye(tally.n_classes)[tally.answer]
        self.posterior = _normalised(votes + 0.1 * tally.class_shares, axis=1)
        is_top = votes == votes.max(axis=1, keepdims=True)
        self.plurality = _normalised(is_top, axis=1)
        self.counts = tally.expected_answers(self.posterior)
        self.crowd_by_votes = _normalised(self._pooled_counts(tally), axis=0)

    def update(self, tally: Tally) -> bool:
        classes = _blend(self.posterior, self.plurality, _ANCHOR_OF_ITEMS)
        self._learn_raters(tally, classes)
        likelihood = self._likelihood(tally, classes.take(tally.item, axis=0))
        before = self.posterior
        self.posterior = to_posterior(tally.item_sum @ np.log(likelihood), self.prior)
        return np.abs(self.posterior - before).sum() / (2 * len(before)) < _TOLERANCE

    def answers(self) -> np.ndarray:
        hits = np.trace(self.counts, axis1=1, axis2=2)
        skill = self._skill(hits, self.counts.sum(axis=(1, 2)))
        boost = np.where(np.eye(len(self.crowd)), skill[:, None, None], 1)
        expected = _normalised(self.crowd * boost, axis=1)
        return _normalised(self.counts + _PRIOR_RATINGS * expected, axis=1)

    def state_classes(self) -> np.ndarray:
        return np.eye(len(self.prior))

    def _learn_raters(self, tally: Tally, classes: np.ndarray) -> None:
        self.counts = tally.expected_answers(classes)
        self.prior = _blend(classes.mean(axis=0), tally.class_shares, _ANCHOR_OF_CROWD)
        pooled = self._pooled_counts(tally)
        self.accuracy = np.trace(pooled) / (pooled.sum() + 1)  # Never quite 1.
        crowd = _normalised(pooled, axis=0)
        self.crowd = _blend(crowd, self.crowd_by_votes, _ANCHOR_OF_CROWD)

    def _pooled_counts(self, tally: Tally) -> np.ndarray:
        """Add up the raters' counts, so that no busy rater speaks for the whole crowd."""
        n = tally.n_classes
        weight = 1 / (1 + tally.per_rater / (_PRIOR_RATINGS * n))
        return np.tensordot(weight, self.counts, 1) + np.eye(n) + 1 / n

    def _skill(self, hits: np.ndarray, n_ratings: np.ndarray) -> np.ndarray:
        """Return the odds of a right answer, as a multiple of the crowd's."""
        if len(self.crowd) == 2:  # To lean towards one class is to miss the other.
            return np.ones(len(hits))
        right = hits / self.accuracy + _PRIOR_RATINGS
        return right / ((n_ratings - hits) / (1 - self.accuracy) + _PRIOR_RATINGS)

    def _likelihood(self, tally: Tally, classes: np.ndarray) -> np.ndarray:
        """Return the chance of each entry's answer under each class, from other items alone.

        This is `answers`, with the entry's own cell taken out of the counts.
        """
        given = np.arange(len(classes)), tally.answer
        own_hits = np.bincount(tally.cell, tally.count * classes[given])[tally.cell]
        hits = np.trace(self.counts, axis1=1, axis2=2)[tally.rater] - own_hits
        skill = self._skill(hits, tally.per_rater[tally.rater] - tally.cell_size)
        same = (_PRIOR_RATINGS * self.crowd).take(tally.answer, axis=0)
        same[given] *= skill
        same /= 1 + np.outer(skill - 1, self.crowd.diagonal())
        # Rounding may leave a difference just below 0.
        others = self.counts.reshape(-1, tally.n_classes).take(tally.column, axis=0)
        same += (others - classes * tally.count[:, None]).clip(min=0)
        total = (self.counts.sum(axis=1) + _PRIOR_RATINGS).take(tally.rater, axis=0)
        return same / (total - classes * tally.cell_size[:, None])


def _normalised(counts: np.ndarray, axis: int) -> np.ndarray:
    return counts / counts.sum(axis=axis, keepdims=True)


def _blend(fitted: np.ndarray, anchor: np.ndarray, share: float) -> np.ndarray:
    return (1 - share) * fitted + share * anchor
