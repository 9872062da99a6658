"""Each class against the rest: its share μ, and its kappa, Var(p) / μ(1 − μ).

Pairs of ratings give these two moments of p without bias, whatever its distribution.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from skcpm._stats.accuracy_ceiling import ceiling_pairs
from skcpm._stats.cells import CellTable, Statistic
from skcpm._stats.rare_items import FEW_EVENTS
from skcpm._stats.votes import cell_counts

# Takes the classes' shares and kappas, and gives each class's part of a score.
OfMoments: TypeAlias = Callable[[np.ndarray, np.ndarray], np.ndarray]
_STEP = 1e-6  # Of the numerical derivatives, as a share of the room that there is.


class ClassAgreement:
    """The moments of the `classes` that were chosen, from a table's paired cells.

    An entry here is one paired cell's ratings of one class.
    """

    def __init__(self, table: CellTable) -> None:
        ratings, self.table = table.ratings, table
        self.weight = ceiling_pairs(table).weight
        paired = np.flatnonzero(self.weight)
        counts = cell_counts(ratings)[paired].tocoo()
        self.cell, self.code = paired[counts.row], counts.col
        size = ratings.size[self.cell]
        self.own = counts.data / size
        # How often the ratings that an entry is paired with have its class.
        if table.is_between:
            self.others = self.of_other_raters(self.cell, self.code, self.own)
        else:
            self.others = (counts.data - 1) / (size - 1)
        mass = table.balanced(self.weight)[self.cell] * self.own
        mass /= mass.sum()
        self.share = self._by_class(mass)
        self.both = self._by_class(mass * self.others)
        scored = table.weight[ratings.entry_cell] / ratings.size[ratings.entry_cell]
        self._overall = ratings.class_totals(np.zeros_like(ratings.code), 1, scored)[0]
        self._overall /= self._overall.sum()
        self.classes = np.flatnonzero(self._overall)

    def _by_class(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.code, values, len(self.table.ratings.labels))

    def of_other_raters(
        self, cell: np.ndarray, code: np.ndarray, own: np.ndarray
    ) -> np.ndarray:
        """Return the share of `code` among the other raters of each `cell`'s item."""
        ratings, weight = self.table.ratings, self.table.pair_weight
        item, mass = ratings.items.codes, (weight / ratings.size)[ratings.entry_cell]
        votes = ratings.class_totals(item[ratings.entry_cell], item.max() + 1, mass)
        others = votes[item[cell], code] - weight[cell] * own
        return others / (np.bincount(item, weight)[item[cell]] - weight[cell])

    def _moments(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the classes' shares and kappas, and whether the pairs show the kappa."""
        share, both = self.share[self.classes], self.both[self.classes]
        is_known = (share > 0) & (share < 1 - 1e-12)
        share = np.where(is_known, share, self._overall[self.classes])
        return share, (both - share**2) / (share * (1 - share)), is_known

    def value(self, score: OfMoments) -> float | None:
        """Return the mean of a `score` over the classes, if the pairs show them all."""
        share, kappa, is_known = self._moments()
        return float(score(share, kappa)[is_known].mean()) if is_known.any() else None

    def bound(self, score: OfMoments, *, rises: bool) -> Statistic:
        """Return the mean of a bound over the classes, with its replicates.

        The bound is replaced by its tangent, at a kappa far enough from 0 and 1 for the
        slope to be stable. Every bound curves inwards, so a tangent only loosens it.
        `rises` says whether the bound is loosened by a higher kappa or by a lower one.
        """
        share, kappa, is_known = self._moments()
        n_pairs = self._n_clusters()
        least = np.minimum(1 / np.sqrt(n_pairs) + 1 / (n_pairs * share), 0.5)
        at = np.clip(kappa, least, 1 - np.minimum(1 / (n_pairs * share), 0.5) / 2)
        step = _STEP * share * (1 - share)
        by_share = (score(share + step, at) - score(share - step, at)) / (2 * step)
        by_kappa = (score(share, at + _STEP) - score(share, at - _STEP)) / (2 * _STEP)
        tangent = score(share, at) + by_kappa * (kappa - at)
        unknown = score(share, np.full_like(share, 1 - _STEP if rises else 0))
        value = np.where(is_known, tangent, unknown).mean()
        by_share, by_kappa = (d * is_known / len(share) for d in (by_share, by_kappa))
        by_both = by_kappa / (share * (1 - share))
        by_share -= by_both * (2 * share + kappa * (1 - 2 * share))
        change = self._linear(by_share, by_both)
        shifts = self._shifts(by_both / n_pairs)
        return Statistic(value + change - change[0], self.weight, shifts=shifts)

    def _n_clusters(self) -> int:
        return int(self.table.jackknife.n_clusters(self.weight)[0][0])

    def _linear(self, by_share: np.ndarray, by_both: np.ndarray) -> np.ndarray:
        """Return the replicates of a weighted sum of the classes' two moments."""
        table, n_cells = self.table, self.table.ratings.n_cells
        slopes = np.zeros((2, len(self.share)))
        slopes[:, self.classes] = by_share, by_both
        alone = np.bincount(self.cell, slopes[0, self.code] * self.own, n_cells)
        pairs = slopes[1, self.code] * self.own * self.others
        pairs = np.bincount(self.cell, pairs, n_cells)
        if table.is_between:  # A rater who is left out takes both sides of their pairs.
            item = table.ratings.items.codes
            weight = table.balanced(self.weight)
            total = np.bincount(item, weight)
            mean = np.bincount(item, weight * pairs) / np.where(total > 0, total, 1)
            pairs = 2 * pairs - mean[item]
        return table.mean(alone + pairs, self.weight)

    def _shifts(self, of_one_item: np.ndarray) -> tuple[float, float]:
        """Return the effect of one more item of each kind that is too rare to show it."""
        first = np.ones(len(self.cell))
        if self.table.is_between:
            first = first / self.table.rater_pairs.n_raters[self.cell]
        agree = self._by_class(first * (self.others > 1e-9))[self.classes]
        differ = self._by_class(first * (self.others < 1 - 1e-9))[self.classes]
        sign = float(np.sign(of_one_item.sum()))
        more = np.linalg.norm(of_one_item[agree < FEW_EVENTS])
        less = np.linalg.norm(of_one_item[differ < FEW_EVENTS]) / 2
        return sign * float(more), -sign * float(less)
