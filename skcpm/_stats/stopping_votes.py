"""The answers that a stopping rule saw: each rater's on an item, or a cell's retests."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from skcpm._data.first import is_first
from skcpm._data.ids import factorize
from skcpm._data.ratings import Ratings
from skcpm._stats.stopping_paths import BySize, hashes

# Beyond this many answers a unit, a rule biases agreement by less than 0.002.
MOST_ANSWERS = 30
_MOST_STATES = 5000  # A rule is fitted to about so many distinct sets of answers.


@dataclass(frozen=True, eq=False)
class Votes:
    """The entries of `ratings` that count as answers, and the unit of each."""

    ratings: Ratings
    entries: np.ndarray  # An entry of several votes is listed once for each.
    unit: np.ndarray
    are_raters: bool  # Whether a unit is an item, with an answer for each of its cells.

    @classmethod
    def of_cells(cls, ratings: Ratings) -> "Votes | None":
        """Return the ratings of each cell, unless all cells have equally many."""
        return cls._of(ratings) if _vary(ratings.size) and _are_whole(ratings) else None

    @classmethod
    def of_items(cls, ratings: Ratings) -> "Votes | None":
        """Return each rater's first answer, unless all items have equally many raters."""
        if not ratings.raters or not _vary(np.bincount(ratings.items.codes)):
            return None
        if ratings.times is not None and (ratings.size != 1).any():
            return None  # Counts do not say which was the first.
        return cls._of(ratings, are_raters=True) if _are_whole(ratings) else None

    @classmethod
    def _of(cls, ratings: Ratings, *, are_raters: bool = False) -> "Votes":
        entries = np.arange(len(ratings.code))
        if ratings.times is not None:
            # Longer units are left alone, so it does not matter how long they are.
            times = np.minimum(ratings.times, MOST_ANSWERS + 1)
            entries = entries.repeat(times.astype(np.intp))
        elif are_raters and ratings.repeated.any():
            entries = entries[is_first(ratings.entry_cell, ratings.order)]
        cell = ratings.entry_cell[entries]
        unit = ratings.items.codes[cell] if are_raters else cell
        return cls(ratings, entries, unit, are_raters)

    def within(self, ratings: Ratings) -> "Votes":
        """Return the same kind of answers, of `ratings` that may have been corrected."""
        if ratings is self.ratings:
            return self
        return self._of(ratings, are_raters=self.are_raters)

    @cached_property
    def size(self) -> np.ndarray:
        """The number of answers of each unit."""
        return np.bincount(self.unit)

    @cached_property
    def value(self) -> np.ndarray:
        """Each answer as a number: on an ordered scale, its position."""
        code, ranks = self.ratings.code[self.entries], self.ratings.ranks
        if ranks is None or self.ratings.axis:
            return code.astype(np.float64)
        return ranks[code].astype(np.float64)

    @property
    def rater(self) -> np.ndarray | None:
        """Who gave each answer, if that is known."""
        raters = self.ratings.raters
        return raters and raters.codes[self.ratings.entry_cell[self.entries]]

    def by_size(self, chosen: np.ndarray, key: np.ndarray | None = None) -> BySize:
        """Return a row of answers' positions for each `chosen` unit, by value or `key`."""
        key = self.value if key is None else key
        answers = np.flatnonzero(chosen[self.unit])
        unit = self.unit[answers]
        answers = answers[np.lexsort((key[answers], unit))]
        size = self.size[self.unit[answers]]
        return {int(k): answers[size == k].reshape(-1, k) for k in np.unique(size)}

    def distinct(self, most: int) -> tuple[BySize, BySize]:
        """Return the distinct sets of up to `most` answers, and how many units have each."""
        key = np.zeros(len(self.size), np.uint64)
        np.add.at(key, self.unit, hashes(self.value))
        units = np.flatnonzero(self.size <= most)
        state = factorize(key[units]).codes
        count = np.bincount(state)
        if len(count) > _MOST_STATES:  # A sample that the order of rows has no say in.
            count = np.diff(np.r_[0, count.cumsum()] * _MOST_STATES // len(state))
        example, n_units = np.empty_like(count), np.zeros(len(key))
        example[state] = units
        n_units[example] = count
        rows = self.by_size(n_units > 0)
        return (
            {k: self.value[answers] for k, answers in rows.items()},
            {k: n_units[self.unit[answers[:, 0]]] for k, answers in rows.items()},
        )

    def spread_over_entries(self) -> sparse.csr_array:
        """Return each entry's part in each answer. A rater's retests share their vote."""
        ratings, n = self.ratings, len(self.entries)
        answer, entry, part = np.arange(n), self.entries, np.ones(n)
        if self.are_raters and ratings.repeated.any():
            of_cell = np.empty(ratings.n_cells, np.intp)
            of_cell[ratings.entry_cell[self.entries]] = answer
            answer, entry = of_cell[ratings.entry_cell], np.arange(len(ratings.code))
            votes = 1 if ratings.votes is None else ratings.votes
            part = votes / ratings.size[ratings.entry_cell]
        return sparse.csr_array((part, (entry, answer)), (len(ratings.code), n))


def _vary(sizes: np.ndarray) -> bool:
    return bool(sizes.min() < min(sizes.max(), MOST_ANSWERS))


def _are_whole(ratings: Ratings) -> bool:
    return ratings.times is None or not (ratings.times % 1).any()
