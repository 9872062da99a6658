"""Agreement by the time between two repeats, which shows memory and drift."""

from collections.abc import Callable, Iterator
from itertools import combinations_with_replacement, pairwise
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from skcpm._stats.cells import CellTable, Statistic
from skcpm._stats.jackknife import POSITIVE, UNIT, Estimate

_MOST_BINS = 5
# A rating is paired with this many that follow it, so that work grows with the
# number of ratings and not with its square.
MOST_PARTNERS = 20
# The edges of the bins come from about this many pairs, evenly spaced.
_PAIRS_FOR_EDGES = 10**6

# Takes when each pair's first and second rating was given, and marks the wanted pairs.
Selector: TypeAlias = Callable[[np.ndarray, np.ndarray], np.ndarray]


class _Tally(NamedTuple):
    """Each cell's number of selected pairs and of those that agree, and their lags."""

    n_pairs: np.ndarray
    n_agreeing: np.ndarray
    lags: tuple[float, float]

    @property
    def agreement(self) -> np.ndarray:
        return self.n_agreeing / np.maximum(self.n_pairs, 1)


class Lags:
    """The pairs of ratings within each cell, with when they were given."""

    def __init__(self, table: CellTable) -> None:
        self.table, self.by_lag, ratings = table, [], table.ratings
        if ratings.order is None or not table.within.weight.any():
            return
        if ratings.first_of_cell is not None:  # The answers decided which pairs exist.
            return
        used = np.flatnonzero(table.within.weight[ratings.entry_cell])
        cell, when, code = (
            a[used] for a in (ratings.entry_cell, ratings.order, ratings.code)
        )
        by_time = np.lexsort((code, when, cell))
        self.cell, self.code = cell[by_time], code[by_time]
        self.when = when[by_time].astype(np.float64)
        self.n_partners = int(ratings.size[cell].max()) - 1
        for low, high in pairwise([-np.inf, *self._upper_edges()[:-1], np.inf]):
            self.by_lag.append(self._tally(_lag_between(low, high)))

    def _pairs(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the positions of pairs one step at a time, to bound the memory."""
        for step in range(1, min(self.n_partners, MOST_PARTNERS) + 1):
            first = np.flatnonzero(self.cell[:-step] == self.cell[step:])
            yield first, first + step

    def _upper_edges(self) -> np.ndarray:
        """Return each lag or, if there are many, those that end each fifth of the pairs."""
        stride = 1 + sum(len(first) for first, _ in self._pairs()) // _PAIRS_FOR_EDGES
        when = self.when
        lags = np.concatenate(
            [when[b[::stride]] - when[a[::stride]] for a, b in self._pairs()]
        )
        if len(edges := np.unique(lags)) <= _MOST_BINS:
            return edges
        shares = np.arange(1, _MOST_BINS + 1) / _MOST_BINS
        return np.unique(np.quantile(lags, shares, method="inverted_cdf"))

    def _tally(self, select: Selector) -> _Tally:
        n_cells = self.table.ratings.n_cells
        n_pairs, n_agreeing, low, high = np.zeros(n_cells), np.zeros(n_cells), np.inf, 0
        for first, second in self._pairs():
            wanted = select(self.when[first], self.when[second])
            a, b = first[wanted], second[wanted]
            n_pairs += np.bincount(self.cell[a], minlength=n_cells)
            alike = self.table.scale.alike(self.code[a], self.code[b])
            n_agreeing += np.bincount(self.cell[a], alike, n_cells)
            lag = self.when[b] - self.when[a]
            low, high = lag.min(initial=low), lag.max(initial=high)
        return _Tally(n_pairs, n_agreeing, (low, high))

    def _row(self, tally: _Tally) -> tuple[float | None, ...]:
        weight = self.table.eligible * (tally.n_pairs > 0)
        mean = Statistic(self.table.mean(tally.agreement, weight), weight, UNIT)
        if self.table.has("slider"):
            noise = self.table.scale.unit * (1 - mean.replicates)
            mean = Statistic(noise, weight, POSITIVE, skewed=True)
        return int(tally.n_pairs.sum()), *self.table.estimate(mean)

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return agreement by lag and, where occasions are few, by pair of them."""
        if not self.by_lag:
            return {}
        measure = "noise" if self.table.has("slider") else "agreement"
        columns = ["n_pairs", measure, "low", "high"]
        rows = [(*tally.lags, *self._row(tally)) for tally in self.by_lag]
        tables = {
            "lags": pd.DataFrame(
                rows, columns=["shortest_lag", "longest_lag", *columns]
            )
        }
        if 2 < len(times := np.unique(self.when)) <= _MOST_BINS:
            pairs = combinations_with_replacement(times, 2)
            tallies = ((pair, self._tally(_given_at(*pair))) for pair in pairs)
            rows = [(*pair, *self._row(t)) for pair, t in tallies if t.n_pairs.any()]
            tables["occasions"] = pd.DataFrame(
                rows, columns=["first", "second", *columns]
            )
        return tables

    def excess_at_shortest(self, level: float) -> Estimate | None:
        """Return how much more the closest pairs agree than their own cell's others.

        The comparison is within cells, since easy cells may have been repeated soonest.
        """
        if len(self.by_lag) < 2:
            return None
        near, *others = self.by_lag
        n_pairs = np.sum([tally.n_pairs for tally in others], axis=0)
        n_agreeing = np.sum([tally.n_agreeing for tally in others], axis=0)
        weight = self.table.eligible * (near.n_pairs > 0) * (n_pairs > 0)
        excess = near.agreement - n_agreeing / np.maximum(n_pairs, 1)
        statistic = Statistic(self.table.mean(excess, weight), weight)
        return self.table.estimate(statistic, level) if weight.any() else None

    def shift(self, level: float) -> Estimate | None:
        """Return how much higher the later of two continuous ratings is, in steps."""
        if not self.by_lag:
            return None
        n_pairs, total = np.zeros((2, n_cells := self.table.ratings.n_cells))
        for first, second in self._pairs():
            is_later = self.when[second] > self.when[first]
            rise = self.code[second] - self.code[first]
            n_pairs += np.bincount(self.cell[first], is_later, n_cells)
            total += np.bincount(self.cell[first], is_later * rise, n_cells)
        if not (weight := self.table.eligible * (n_pairs > 0)).any():
            return None
        mean = self.table.mean(total / np.maximum(n_pairs, 1), weight)
        return self.table.estimate(Statistic(mean, weight), level)


def _lag_between(low: float, high: float) -> Selector:
    return lambda first, second: (second - first > low) & (second - first <= high)


def _given_at(start: float, end: float) -> Selector:
    return lambda first, second: (first == start) & (second == end)
