"""The means of a `CellTable` that the measures' formulas are made of."""

from functools import cached_property

import numpy as np

from skcpm._stats.cells import CellTable, Statistic, Term
from skcpm._stats.predictions import ModelTerms
from skcpm._stats.variance import total_variance

# Below this gap the matched estimate is within 0.02 of the unbiased one.
NEGLIGIBLE_GAP = 0.01


def epsilon_of(true: np.ndarray, cross: np.ndarray, pred: np.ndarray) -> np.ndarray:
    """Return ε from True-CP, Cross-CP and Pred-CP, of cells or of their means."""
    return true - 2 * cross + pred


def chance_agreement(table: CellTable, weight: np.ndarray) -> np.ndarray:
    """Return the agreement of two draws from the class shares, with its replicates."""
    ratings, jackknife = table.ratings, table.jackknife
    weight = table.balanced(weight)
    cell, by = ratings.entry_cell, jackknife.by
    subgroup = np.zeros_like(cell) if by is None else by.codes[cell]
    mass = (weight / ratings.size)[cell]
    totals = ratings.class_totals(subgroup, jackknife.n_subgroups, mass)
    shares = totals / np.maximum(totals.sum(axis=1, keepdims=True), 1e-300)
    with_a_draw = ratings.blur(shares)[subgroup, ratings.code]
    once = table.mean(ratings.cell_means(with_a_draw), weight)
    # The shares appear twice in the product, which doubles each replicate's deviation.
    return 2 * once - jackknife.without_replicates(once)


class Means:
    """Means of a table's terms, each with its replicates, computed once and on demand."""

    def __init__(self, table: CellTable) -> None:
        self.table = table

    @property
    def model(self) -> ModelTerms:
        assert self.table.model is not None
        return self.table.model

    @cached_property
    def plain(self) -> CellTable:
        """The table with no credit for near misses."""
        return self.table.unweighted()

    def of(self, term: Term) -> Statistic:
        """Return the mean of a term that has weights of its own."""
        return Statistic(self.table.mean(*term), term.weight)

    @cached_property
    def true_cp(self) -> np.ndarray:
        return self.table.mean(*self.table.true)

    @cached_property
    def cross_cp(self) -> np.ndarray:
        return self.table.mean(self.model.cross)

    @cached_property
    def pred_cp(self) -> np.ndarray:
        return self.table.mean(self.model.pred)

    @cached_property
    def error(self) -> np.ndarray:
        """The Brier score or the MSE: what ε would be if the ratings had no noise."""
        return epsilon_of(np.ones(1), self.cross_cp, self.pred_cp)

    @cached_property
    def baseline_error(self) -> np.ndarray:
        """The error of always predicting the class shares, or the mean."""
        table = self.table
        if table.has("classes"):
            return 1 - chance_agreement(table, table.weight)
        return total_variance(table, self.noise if table.with_noise else None)

    @cached_property
    def noise(self) -> np.ndarray:
        table = self.table
        if not table.control_variates:
            return 1 - self.true_cp
        control = self.control_coefficients() @ [self.model.cross, self.model.pred]
        excess = table.mean(control, table.true.weight) - table.mean(control)
        return 1 - self.true_cp + excess

    @property
    def signal(self) -> np.ndarray:
        """The ε of the baseline."""
        return self.baseline_error - self.noise

    @cached_property
    def epsilon(self) -> np.ndarray:
        return self.error - self.noise

    def epsilon_over(self, weight: np.ndarray) -> np.ndarray:
        """Return ε with the model's terms averaged by `weight`."""
        if weight is self.table.weight:
            return epsilon_of(self.true_cp, self.cross_cp, self.pred_cp)
        error = epsilon_of(np.ones(1), self.model.cross, self.model.pred)
        return self.table.mean(error, weight) - (1 - self.true_cp)

    @cached_property
    def epsilon_shared(self) -> np.ndarray | None:
        """The ε against the agreement between raters, where that binds the model."""
        table = self.table
        if table.is_between:
            return self.epsilon if table.with_noise else self.epsilon_over(table.weight)
        if table.ratings.raters is None or self.model.varies_within_items:
            return None
        weight = table.weight * (table.between.weight > 0)
        if not weight.any():
            return None
        between = table.mean(table.between.values, weight)
        return epsilon_of(between, self.cross_cp, self.pred_cp)

    @property
    def rater_differences(self) -> np.ndarray | None:
        shared = self.epsilon_shared
        return None if shared is None else self.epsilon - shared

    def control_coefficients(self) -> np.ndarray:
        """Return the mix of Cross-CP and Pred-CP that best predicts the error in ε.

        Every cell has both terms, so their mean over the repeated cells, against that
        over all cells, shows how far the repeated cells are untypical by chance.
        """
        true = self.table.true
        paired, every = (w / w.sum() for w in (true.weight, self.table.weight))

        def influence(values: np.ndarray, share: np.ndarray) -> np.ndarray:
            return share * (values - share @ values)

        controls = np.array([self.model.cross, self.model.pred])
        overall = [influence(z, every) for z in controls]
        error = epsilon_of(influence(true.values, paired), *overall)
        excess = np.array([influence(z, paired) for z in controls]) - overall
        # A small ridge, since a constant Pred-CP would make the system singular.
        gram = excess @ excess.T + 1e-9 * (paired @ paired) * np.eye(2)
        return np.linalg.solve(gram, excess @ error)
