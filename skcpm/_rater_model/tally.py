"""Ratings counted by item, rater and class, which is all that a model of raters reads."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse


@dataclass(frozen=True, eq=False)
class Tally:
    """An entry for each item, rater and answer that occur together, sorted in that order."""

    item: np.ndarray
    rater: np.ndarray
    answer: np.ndarray
    count: np.ndarray
    n_items: int
    n_raters: int
    n_classes: int

    @classmethod
    def of(
        cls, item: np.ndarray, rater: np.ndarray, answer: np.ndarray, weight: np.ndarray
    ) -> Self:
        """Add up the weights of equal rows, whose ids and answers are numbered from 0."""
        shape = int(item.max()) + 1, int(rater.max()) + 1, int(answer.max()) + 1
        keys, entry = np.unique(
            np.ravel_multi_index((item, rater, answer), shape), return_inverse=True
        )
        item, rater, answer = np.unravel_index(keys, shape)
        return cls(item, rater, answer, np.bincount(entry, weight), *shape)

    def take(self, entries: np.ndarray) -> Self:
        """Keep the entries of a mask. Items, raters and classes keep their numbers."""
        names = "item", "rater", "answer", "count"
        return replace(self, **{name: getattr(self, name)[entries] for name in names})

    @cached_property
    def cell(self) -> np.ndarray:
        """The number of each entry's cell, which is one rater and one item."""
        keys = self.item * self.n_raters + self.rater
        return np.cumsum(np.diff(keys, prepend=keys[0]) > 0)

    @cached_property
    def cell_size(self) -> np.ndarray:
        """The number of ratings in each entry's cell."""
        return np.bincount(self.cell, self.count)[self.cell]

    @cached_property
    def column(self) -> np.ndarray:
        """Each entry's column in `matrix`."""
        return self.rater * self.n_classes + self.answer

    @cached_property
    def matrix(self) -> sparse.csr_array:
        """The counts, with a row for each item, and a column for each rater and class."""
        shape = self.n_items, self.n_raters * self.n_classes
        return sparse.csr_array((self.count, (self.item, self.column)), shape)

    @cached_property
    def item_sum(self) -> sparse.csr_array:
        """The matrix that sums a value of each entry over the ratings of each item."""
        entries = np.arange(len(self.item))
        shape = self.n_items, len(entries)
        return sparse.csr_array((self.count, (self.item, entries)), shape)

    @cached_property
    def per_item(self) -> np.ndarray:
        """The number of ratings of each item."""
        return np.bincount(self.item, self.count, self.n_items)

    @cached_property
    def per_rater(self) -> np.ndarray:
        """The number of ratings by each rater."""
        return np.bincount(self.rater, self.count, self.n_raters)

    @cached_property
    def class_shares(self) -> np.ndarray:
        """The share of each class, with half a rating added so that none is 0."""
        counts = np.bincount(self.answer, self.count, self.n_classes) + 0.5
        return counts / counts.sum()

    @cached_property
    def is_shared(self) -> np.ndarray:
        """Whether each entry's item has another rater too."""
        first = np.diff(self.cell, prepend=-1) > 0
        return np.bincount(self.item[first])[self.item] > 1

    def expected_answers(self, posterior: np.ndarray) -> np.ndarray:
        """Share the ratings out among the items' states: (n_raters, n_classes, n_states)."""
        return (self.matrix.T @ posterior).reshape(self.n_raters, self.n_classes, -1)
