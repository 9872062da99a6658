"""Bounds on the best AUC, F1 and log loss that narrow as the votes on an item grow.

The shares of the other votes are a model, so the best model does at least as well. The
shares of all the votes have seen the answers, so no model does better on average.
"""

from functools import cached_property

import numpy as np

from skcpm._stats.cells import Statistic
from skcpm._stats.class_agreement import ClassAgreement
from skcpm._stats.macro_scores import macro_auc, macro_f1

_MOST_NUMBERS = 1_000_000  # Of ratings times classes, beyond which these take too long.


class VoteBounds:
    """The scores of the vote shares. An entry is one paired cell's ratings of one class."""

    def __init__(self, pairs: ClassAgreement) -> None:
        self._pairs, self._table = pairs, pairs.table
        self._cell, self._code = pairs.said.row, pairs.said.col
        self._mass = pairs.mass[self._cell] * pairs.said.data

    @cached_property
    def _n_votes(self) -> np.ndarray:
        table = self._table
        size = table.rater_pairs.n_raters if table.is_between else table.ratings.size
        return size[self._cell]

    @property
    def apply(self) -> bool:
        """Whether they are valid, quick, and tell more than the pairs alone."""
        pairs, ratings = self._pairs, self._table.ratings
        return bool(
            not (ratings.first_of_cell or ratings.first_of_item)
            and pairs.share[pairs.classes].all()
            and len(self._cell) * len(pairs.share) <= _MOST_NUMBERS
            and self._n_votes.max() > 2
        )

    @cached_property
    def _shares(self) -> tuple[np.ndarray, np.ndarray]:
        """Each entry's class shares among the other votes, and among all of them."""
        pairs, cell = self._pairs, self._cell
        every = pairs.said.tocsr()[cell].toarray()
        classes = np.arange(every.shape[1])
        others = pairs.others(
            cell[:, None], classes, every, self._code[:, None] == classes
        )
        if self._table.is_between:
            every = pairs.item_votes[self._table.ratings.items.codes[cell]]
            every = every / every.sum(axis=1, keepdims=True)
        return others.round(9), every.round(9)  # Rounding errors must not break ties.

    def roc_auc(self) -> tuple[Statistic, Statistic]:
        """Return a lower bound and an upper bound."""

        def area(shares: np.ndarray) -> Statistic:
            found = macro_auc(self._code, self._mass, lambda code: shares[:, code])
            return self._statistic(*found, self._of_one_item)

        return area(self._shares[0]), area(self._shares[1])

    def f1(self) -> tuple[Statistic, None]:
        """Return a lower bound. The plurality need not give the best F1, so no upper one."""
        found = macro_f1(self._code, self._mass, self._shares[0].argmax(axis=1))
        return self._statistic(*found, self._of_one_item), None

    def log_loss(self) -> tuple[Statistic, Statistic]:
        """Return a lower bound and an upper bound."""
        entry, n_votes = (np.arange(len(self._code)), self._code), self._n_votes
        others, every = (shares[entry] for shares in self._shares)
        # One more vote, divided as the class shares are, keeps the loss finite.
        smoothed = (others * (n_votes - 1) + self._pairs.share[self._code]) / n_votes
        shift = np.log(self._pairs.n_paired) / self._pairs.n_paired / 2
        lower, upper = (-np.log(np.maximum(p, 1e-9)) for p in (every, smoothed))
        return self._statistic(0, lower, shift), self._statistic(0, upper, shift)

    @property
    def _of_one_item(self) -> float:
        """About how far one unexpected item in each class would move a macro mean."""
        share = self._pairs.share[self._pairs.classes]
        n_items = self._pairs.n_paired * np.minimum(share, 1 - share)
        return float(np.linalg.norm(0.5 / n_items) / len(share))

    def _statistic(self, value: float, terms: np.ndarray, shift: float) -> Statistic:
        """The `shift` allows for a kind of item too rare to be in the sample."""
        pairs, n_cells = self._pairs, self._table.ratings.n_cells
        by_cell = np.bincount(self._cell, terms * pairs.said.data, n_cells)
        replicates = value + self._table.mean(by_cell, pairs.weight)
        return Statistic(replicates, pairs.weight, shifts=(-shift, shift))
