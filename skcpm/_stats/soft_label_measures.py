"""The other measures that papers on soft labels report, as terms per cell."""

from functools import cached_property

import numpy as np
from scipy.special import rel_entr

from skcpm._data.ids import factorize
from skcpm._stats.cells import CellTable, Term
from skcpm._stats.macro_scores import macro_auc, macro_f1

LEAST_PROBABILITY = np.finfo(np.float64).eps  # Where scikit-learn's log_loss clips.
POOLED = ("majority_accuracy", "total_variation", "jensen_shannon")


class SoftLabelTerms:
    """The terms of a table's model. Those of `POOLED` pool the raters of an item."""

    def __init__(self, table: CellTable) -> None:
        assert table.model is not None
        self.table, self.model, self.ratings = table, table.model, table.ratings
        self.item = self.ratings.items.codes

    @cached_property
    def _row(self) -> np.ndarray:
        return np.arange(len(self.model.proba))[self.ratings.row]

    @cached_property
    def of_rating(self) -> np.ndarray:
        """The probability that the model gave each entry's class."""
        return self.model.proba[self._row, self.ratings.code]

    @property
    def log_loss(self) -> Term:
        loss = -np.log(np.maximum(self.of_rating, LEAST_PROBABILITY))
        return Term(
            self.ratings.cell_means(loss, self.ratings.unseen), self.table.weight
        )

    @cached_property
    def _part_of_cell(self) -> np.ndarray:
        """Each entry's share of its cell's scored ratings."""
        ratings, cell = self.ratings, self.ratings.entry_cell
        times = np.ones(len(cell)) if ratings.votes is None else ratings.votes
        times = times if ratings.unseen is None else times * ratings.unseen
        return times / np.maximum(np.bincount(cell, times), 1e-300)[cell]

    @cached_property
    def mass(self) -> np.ndarray:
        """Each entry's share of all the scored ratings."""
        weight = self.table.balanced(self.table.weight)
        return self._part_of_cell * (weight / weight.sum())[self.ratings.entry_cell]

    def of_class(self, code: int) -> np.ndarray:
        """Return the probability that the model gave one class, for each entry."""
        return self.model.proba[self._row, code]

    def _linearised(self, value: float, influence: np.ndarray) -> Term:
        """Return terms whose mean is `value`, and varies as it would between samples."""
        by_cell = np.bincount(self.ratings.entry_cell, influence * self._part_of_cell)
        return Term(value + by_cell, self.table.weight)

    @property
    def roc_auc(self) -> Term:
        """The mean AUC of the classes that were chosen, each against the rest."""
        proba, row = self.model.proba, self._row
        alike = np.empty(self.item.max() + 1, np.intp)
        alike[self.item] = self.ratings.example
        alike = alike[self.item[self.ratings.cell]]
        if np.array_equal(
            proba[alike], proba
        ):  # Then one row an item is enough to sort.
            row = alike[row]
        entry, keys = factorize(row * proba.shape[1] + self.ratings.code)
        row, code = np.divmod(keys.to_numpy(), proba.shape[1])
        mass = np.bincount(entry, self.mass)
        area, influence = macro_auc(code, mass, lambda positive: proba[row, positive])
        return self._linearised(area, influence[entry])

    @property
    def f1(self) -> Term:
        """The mean F1 of the model's first choice, over the classes that were chosen."""
        choice = self.model.proba.argmax(axis=1)[self._row]
        return self._linearised(*macro_f1(self.ratings.code, self.mass, choice))

    @cached_property
    def pooled(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each item's vote shares and mean prediction, with each rater once."""
        ratings, cell = self.ratings, self.ratings.entry_cell
        mass = self._part_of_cell * self.table.weight[cell]
        item, n_classes = self.item[cell], len(ratings.labels)
        total = np.bincount(item, mass)
        mass /= np.where(total > 0, total, 1)[item]
        votes = np.bincount(
            item * n_classes + ratings.code, mass, len(total) * n_classes
        )
        proba = [
            np.bincount(item, mass * column[self._row]) for column in self.model.proba.T
        ]
        return votes.reshape(-1, n_classes), np.column_stack(proba)

    def _by_item(self, values: np.ndarray) -> Term:
        """Count each item once, however many raters it has."""
        weight = self.table.weight
        n_cells = np.maximum(np.bincount(self.item, weight > 0), 1)
        if self.ratings.first_of_item is not None:  # The weights already do so.
            return Term(values[self.item], weight)
        return Term(values[self.item], weight / n_cells[self.item])

    @property
    def majority_accuracy(self) -> Term:
        votes, proba = self.pooled
        is_top = votes > votes.max(axis=1, keepdims=True) - 1e-9
        hit = is_top[np.arange(len(votes)), proba.argmax(axis=1)]
        return self._by_item(hit / is_top.sum(axis=1))

    @property
    def total_variation(self) -> Term:
        return self._by_item(np.abs(np.subtract(*self.pooled)).sum(axis=1) / 2)

    @property
    def jensen_shannon(self) -> Term:
        # scipy's jensenshannon gives NaN where rounding takes the divergence below 0.
        votes, proba = self.pooled
        middle = (votes + proba) / 2
        divergence = (rel_entr(votes, middle) + rel_entr(proba, middle)).sum(axis=1) / 2
        return self._by_item(np.sqrt(np.maximum(divergence, 0)))
