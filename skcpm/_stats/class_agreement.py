"""Each class against the rest: its share μ, and its kappa, Var(p) / μ(1 − μ).

Pairs of ratings give these two moments of p without bias, whatever its distribution.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from skcpm._data.first_pairs import FirstPairs
from skcpm._stats.accuracy_ceiling import ceiling_pairs
from skcpm._stats.agreement import first_pair_means
from skcpm._stats.cells import CellTable, Statistic
from skcpm._stats.rare_items import FEW_EVENTS
from skcpm._stats.votes import cell_shares

# Takes the classes' shares and kappas, and gives each class's part of a score.
OfMoments: TypeAlias = Callable[[np.ndarray, np.ndarray], np.ndarray]
_STEP = 1e-6  # Of the numerical derivatives, as a share of the room that there is.


class ClassAgreement:
    """The moments of the `classes` that were chosen, from a table's paired cells.

    `said` has each paired cell's share of each class. `disputed` has the part of that
    which the paired rating contradicts, so that its mean is that of p(1 − p).
    """

    def __init__(self, table: CellTable) -> None:
        ratings, self.table = table.ratings, table
        self.weight = ceiling_pairs(table).weight
        self.mass = table.balanced(self.weight) / table.balanced(self.weight).sum()
        shares = cell_shares(ratings).tocoo()
        paired = self.weight[shares.row] > 0
        where = shares.row[paired], shares.col[paired]
        self.said = sparse.coo_array((shares.data[paired], where), shares.shape)
        disputed = self.said.data * (1 - self.others(*where, self.said.data))
        self.disputed = sparse.coo_array((disputed, where), shares.shape)
        found = ratings.first_of_item if table.is_between else ratings.first_of_cell
        if found is not None:
            self.disputed = self._of_first_pairs(found)
        self.share = self.said.T @ self.mass
        self.both = self.share - self.disputed.T @ self.mass  # The mean of p².
        self._overall = shares.T @ table.weight / table.weight.sum()
        self.classes = np.flatnonzero(self._overall)

    @cached_property
    def item_votes(self) -> np.ndarray:
        """The weight of each item's raters, by the class that they chose."""
        ratings, item = self.table.ratings, self.table.ratings.items.codes
        mass = (self.table.pair_weight / ratings.size)[ratings.entry_cell]
        return ratings.class_totals(item[ratings.entry_cell], item.max() + 1, mass)

    def others(
        self, cell: np.ndarray, code: Any, own: np.ndarray, is_said: Any = True
    ) -> np.ndarray:
        """Return the share of `code` in the ratings that one of `cell`'s is paired with.

        `own` is the cell's share of that class, and `is_said` whether the one rating has it.
        """
        ratings = self.table.ratings
        if not self.table.is_between:
            size = ratings.size[cell]
            return (own * size - is_said) / np.maximum(size - 1, 1)
        weight, item = self.table.pair_weight, ratings.items.codes
        others = self.item_votes[item[cell], code] - weight[cell] * own
        rest = np.bincount(item, weight)[item[cell]] - weight[cell]
        return others / np.maximum(rest, 1e-300)

    def _of_first_pairs(self, found: FirstPairs) -> sparse.coo_array:
        """Return `disputed` for the first two ratings, which no stopping rule has biased."""
        ratings, plain = self.table.ratings, self.disputed
        pairs, cell = found.pairs.tocoo(), ratings.entry_cell
        first, second = ratings.code[pairs.row], ratings.code[pairs.col]
        row = cell[pairs.row]
        differs = pairs.data * (first != second)
        total = np.maximum(np.bincount(row, differs, ratings.n_cells), 1e-300)
        disagreement = first_pair_means(found, first != second, cell)[0]
        half = differs * (disagreement / total)[row] / 2
        stays = np.bincount(cell, found.is_known)[plain.row] == 0
        where = np.r_[row, row, plain.row], np.r_[first, second, plain.col]
        return sparse.coo_array(
            (np.r_[half, half, plain.data * stays], where), plain.shape
        )

    def _moments(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the classes' shares and kappas, and whether the pairs show the kappa."""
        share, both = self.share[self.classes], self.both[self.classes]
        is_known = (share > 0) & (share < 1 - 1e-12)
        share = np.where(is_known, share, self._overall[self.classes])
        return share, (both - share**2) / (share * (1 - share)), is_known

    def value(self, score: OfMoments) -> float | None:
        """Return the mean of a `score` over the classes that the pairs show, if any."""
        share, kappa, is_known = self._moments()
        return float(score(share, kappa)[is_known].mean()) if is_known.any() else None

    def possible_value(self, score: OfMoments) -> float | None:
        """Return the same with no kappa below 0, and only if the pairs show every class."""
        share, kappa, is_known = self._moments()
        return float(score(share, kappa.clip(0, 1)).mean()) if is_known.all() else None

    def bound(self, score: OfMoments, outer: np.ufunc) -> Statistic:
        """Return the mean of a bound over the classes, with its replicates.

        The bound is replaced by its tangent, at a kappa far enough from 0 and 1 for the
        slope to be stable. Every bound curves inwards, so a tangent only loosens it.
        Where the pairs show no kappa, `outer` picks the looser of the two extremes.
        """
        share, kappa, is_known = self._moments()
        n_pairs = self.n_paired
        least = np.minimum(1 / np.sqrt(n_pairs) + 1 / (n_pairs * share), 0.5)
        at = np.clip(kappa, least, 1 - np.minimum(1 / (n_pairs * share), 0.5) / 2)
        step = _STEP * share * (1 - share)
        by_share = (score(share + step, at) - score(share - step, at)) / (2 * step)
        by_kappa = (score(share, at + _STEP) - score(share, at - _STEP)) / (2 * _STEP)
        tangent = score(share, at) + by_kappa * (kappa - at)
        unknown = outer(*(score(share, np.full_like(share, end)) for end in (0, 1)))
        value = np.where(is_known, tangent, unknown).mean()
        by_share, by_kappa = (d * is_known / len(share) for d in (by_share, by_kappa))
        by_both = by_kappa / (share * (1 - share))
        by_share -= by_both * (2 * share + kappa * (1 - 2 * share))
        change = self._linear(by_share, by_both)
        shifts = self._shifts(by_both / n_pairs)
        return Statistic(value + change - change[0], self.weight, shifts=shifts)

    @cached_property
    def n_paired(self) -> int:
        """The number of cells that have a pair or, between raters, of items."""
        weight = self.weight
        if self.table.is_between:
            weight = np.bincount(self.table.ratings.items.codes, weight)
        return int(np.count_nonzero(weight))

    def _linear(self, by_share: np.ndarray, by_both: np.ndarray) -> np.ndarray:
        """Return the replicates of a weighted sum of the classes' two moments."""
        table, slopes = self.table, np.zeros((2, len(self.share)))
        slopes[:, self.classes] = by_share + by_both, -by_both
        alone, pairs = self.said @ slopes[0], self.disputed @ slopes[1]
        if table.is_between:  # A rater who is left out takes both sides of their pairs.
            item, weight = table.ratings.items.codes, self.mass
            total = np.bincount(item, weight)
            mean = np.bincount(item, weight * pairs) / np.where(total > 0, total, 1)
            pairs = 2 * pairs - mean[item]
        return table.mean(alone + pairs, self.weight)

    def _shifts(self, of_one_item: np.ndarray) -> tuple[float, float]:
        """Return the effect of one more item of each kind that is too rare to show it."""
        agree, differ = self._n_events
        sign = float(np.sign(of_one_item.sum()))
        more = np.linalg.norm(of_one_item[agree < FEW_EVENTS])
        less = np.linalg.norm(of_one_item[differ < FEW_EVENTS]) / 2
        return sign * float(more), -sign * float(less)

    @cached_property
    def _n_events(self) -> tuple[np.ndarray, np.ndarray]:
        """How many items would agree on each class, and dispute it, with one pair each."""
        both, share = self.both[self.classes], self.share[self.classes]
        return self.n_paired * both, 2 * self.n_paired * (share - both)
