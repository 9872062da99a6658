"""A model's predictions beside the shares of the votes that they are scored on."""

from functools import cached_property

import numpy as np

from skcpm._stats.cells import CellTable


class Residuals:
    """Predictions and vote shares, each of shape (n_classes, n_points).

    A point is a cell or, if the rows of a cell have different predictions, a row.
    """

    def __init__(self, table: CellTable) -> None:
        assert table.model is not None
        self.table, self.model, self.ratings = table, table.model, table.ratings
        ratings, proba = self.ratings, self.model.proba
        self.by_row = self.model.n_draws is not None or self.model.varies_within_cells
        if self.by_row:
            self.cell, point = ratings.cell, np.arange(len(proba))[ratings.row]
        else:
            self.cell, point = np.arange(ratings.n_cells), ratings.entry_cell
            proba = proba.take(ratings.example, axis=0)
        counts = ratings.class_totals(point, len(proba), ratings.unseen).T
        votes = np.ones(len(counts)) @ counts
        self.proba = np.ascontiguousarray(proba.T)
        self.shares = np.divide(counts, np.maximum(votes, 1), order="C")
        self.n_votes = np.bincount(self.cell, votes)  # Of each cell.
        self._part_of_cell = votes / np.maximum(self.n_votes, 1)[self.cell]

    @cached_property
    def cell_weight(self) -> np.ndarray:
        """Each cell's weight in the report's means."""
        return self.table.balanced(self.table.weight)

    @cached_property
    def weight(self) -> np.ndarray:
        """Each point's weight, scaled so that the average item has 1."""
        n_items = np.count_nonzero(
            np.bincount(self.ratings.items.codes, self.cell_weight)
        )
        scale = n_items / self.cell_weight.sum()
        return scale * self.cell_weight[self.cell] * self._part_of_cell

    def by_cell(self, values: np.ndarray) -> np.ndarray:
        """Average the points of each cell, along the last axis."""
        if not self.by_row:
            return values
        if values.ndim > 1:
            return np.array([self.by_cell(row) for row in values])
        return np.bincount(self.cell, values * self._part_of_cell)

    def blur(self, columns: np.ndarray) -> np.ndarray:
        """Multiply by the similarity matrix."""
        return self.ratings.blur(columns.T).T

    def inner(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Return the inner product of each pair of columns, with credit for near misses."""
        return np.einsum("cn,cn->n", first, self.blur(second))
