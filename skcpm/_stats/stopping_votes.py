"""The answers that a stopping rule saw: each rater's on an item, or a cell's retests."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from skcpm._data.first import rank_within
from skcpm._data.ids import cell_codes, factorize
from skcpm._data.ratings import Ratings
from skcpm._stats.stopping_paths import BySize, hashes

# Beyond this many answers a unit, a rule biases agreement by less than 0.005.
MOST_ANSWERS = 30
_MOST_STATES = 5000  # A rule is fitted to about so many distinct sets of answers.
_MOST_UNITS = 20_000  # The raters' effects are tested on about so many.
_CLEAR = 3  # Standard errors.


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
        return (
            cls._of(ratings, np.arange(len(ratings.code)))
            if _vary(ratings.size)
            else None
        )

    @classmethod
    def of_items(cls, ratings: Ratings) -> "Votes | None":
        """Return each rater's first answer, unless all items have equally many raters."""
        if not ratings.raters or not _vary(np.bincount(ratings.items.codes)):
            return None
        first = np.arange(len(ratings.code))
        if ratings.repeated.any():
            if ratings.times is not None:  # Counts do not say which was the first.
                return None
            first = first[rank_within(ratings.entry_cell, ratings.order) == 0]
        return cls._of(ratings, first, are_raters=True)

    @classmethod
    def _of(
        cls, ratings: Ratings, entries: np.ndarray, *, are_raters: bool = False
    ) -> "Votes | None":
        if ratings.times is not None:
            if (ratings.times % 1).any():
                return None
            # Longer units are left alone, so it does not matter how long they are.
            times = np.minimum(ratings.times[entries], MOST_ANSWERS + 1)
            entries = entries.repeat(times.astype(np.intp))
        cell = ratings.entry_cell[entries]
        unit = ratings.items.codes[cell] if are_raters else cell
        return cls(ratings, entries, unit, are_raters)

    @cached_property
    def size(self) -> np.ndarray:
        """The number of answers of each unit."""
        return np.bincount(self.unit)

    @cached_property
    def value(self) -> np.ndarray:
        """Each answer as a number: on an ordered scale, its position."""
        code, ranks = self.ratings.code[self.entries], self.ratings.ranks
        is_ranked = ranks is not None and self.ratings.axis is None
        return (ranks[code] if is_ranked else code).astype(np.float64)  # type: ignore[index]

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
            part = (1 if ratings.votes is None else ratings.votes) / ratings.size[
                ratings.entry_cell
            ]
        return sparse.csr_array((part, (entry, answer)), (len(ratings.code), n))

    def are_explained_by_raters(self) -> bool:
        """Tell whether the answers go with their number only through who gave them.

        If a careless rater did half of the items, those have more ratings and more
        disputes. But any two raters agree as often there as elsewhere.
        """
        rater, column = self.rater, self.ratings.column
        if rater is None and column is None:
            return False
        who = factorize(column[self.entries] if rater is None else rater)  # type: ignore[index]
        chosen = self.size <= MOST_ANSWERS
        chosen &= np.arange(len(chosen)) % (1 + len(chosen) // _MOST_UNITS) == 0
        rows = self.by_size(chosen, who.codes)
        one, other = (
            np.concatenate(
                [r[:, np.triu_indices(k, 1)[side]].ravel() for k, r in rows.items()]
            )
            for side in (0, 1)
        )
        alike = self.ratings.scale.alike(self.value[one], self.value[other])
        pair = cell_codes(*(who._replace(codes=who.codes[a]) for a in (one, other)))
        tests = [self._association(one, alike, pair)]
        each = np.flatnonzero(chosen[self.unit])
        value = self.value[each]
        if self.ratings.axis is None:
            commonest = np.argsort(np.bincount(value.astype(np.intp)))[-10:]
            value = value == commonest[:, None]
        tests += [
            self._association(each, v, who.codes[each]) for v in np.atleast_2d(value)
        ]
        overall, within_raters = np.max(tests, axis=0)
        return bool(overall > _CLEAR and within_raters < min(_CLEAR, 0.7 * overall))

    def _association(
        self, answers: np.ndarray, values: np.ndarray, stratum: np.ndarray
    ) -> list[float]:
        """Return the z of `values` against the unit's size: overall, and within strata."""
        unit = self.unit[answers]
        overall = [v - v.mean() for v in (values, self.size[unit])]
        # A stratum's mean is shrunk, so that one of a crowd's few answers explains little.
        n = np.bincount(stratum) + 3
        within = [v - (np.bincount(stratum, v) / n)[stratum] for v in overall]
        scores = (np.bincount(unit, a * b) for a, b in (overall, within))
        return [abs(s.sum()) / max(np.sqrt(s @ s), 1e-9) for s in scores]


def _vary(sizes: np.ndarray) -> bool:
    return bool(sizes.min() < min(sizes.max(), MOST_ANSWERS))
