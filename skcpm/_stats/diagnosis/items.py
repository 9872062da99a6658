"""Each item's ε, shrunk so that the worst items are not merely the unluckiest.

The true distribution is taken to scatter round the recalibrated prediction as a Dirichlet
does. With raters it does so twice: the item moves for all of them, then each cell by itself.
"""

from typing import Any

import numpy as np
import pandas as pd

from skcpm._stats.diagnosis.calibration import Recalibration
from skcpm._stats.diagnosis.residuals import Residuals
from skcpm._stats.means import epsilon_of

# Limits on the share of the variance of a rating that is scatter. The lower one keeps the
# items in order where the estimate is 0.
_LEAST, _MOST = 1e-4, 0.99


def item_table(recalibration: Recalibration, index: pd.Index | None) -> pd.DataFrame:
    """Return a row per item, worst first. Items with no id are named by the `index` of y."""
    residuals = recalibration.residuals
    table, ratings, model = residuals.table, residuals.ratings, residuals.model
    items = _Items(residuals)
    columns: dict[str, Any] = {
        "item": _names(residuals, index),
        "n_ratings": np.bincount(items.of_cell, residuals.n_votes).astype(int),
    }
    if table.with_noise or items.has_pairs:
        name = "epsilon" if table.with_noise else "epsilon_lower"
        columns[name] = items.mean(_shrunk_epsilon(recalibration, items))
    columns["brier"] = items.mean(epsilon_of(np.ones(1), model.cross, model.pred))
    labels = pd.Index(ratings.labels, tupleize_cols=False)
    proba = items.mean(residuals.by_cell(residuals.proba))
    columns["first_choice"] = labels[_first_highest(proba)]
    columns["commonest_rating"] = labels[_first_highest(items.shares)]
    frame = pd.DataFrame(columns)[items.weight > 0]
    return frame.take(np.argsort(-frame.iloc[:, 2].to_numpy(), kind="stable"))


def _first_highest(values: np.ndarray) -> np.ndarray:
    """Return the argmax over classes, with ties that rounding error cannot break."""
    return (values >= values.max(axis=0) - 1e-12).argmax(axis=0)


def _names(residuals: Residuals, index: pd.Index | None) -> Any:
    ratings = residuals.ratings
    if ratings.row_items is not None:
        return ratings.items.names
    rows = np.arange(ratings.n_input_rows)[ratings.kept]
    return rows if index is None else index.to_flat_index()[rows]


class _Items:
    """Means over the cells of each item."""

    def __init__(self, residuals: Residuals) -> None:
        self.of_cell, weight = residuals.ratings.items.codes, residuals.cell_weight
        self.weight = np.bincount(self.of_cell, weight)
        self.part = weight / np.where(self.weight > 0, self.weight, 1)[self.of_cell]
        # One over the effective number of raters.
        self.overlap = np.bincount(self.of_cell, self.part**2).clip(1e-12, 1)
        self.is_paired = (self.overlap < 1 - 1e-9) & (self.weight > 0)
        self.has_pairs = self.is_paired.any()
        self._are_cells = np.array_equal(self.of_cell, np.arange(len(self.weight)))
        self.shares = self.mean(residuals.by_cell(residuals.shares))

    def mean(self, values: np.ndarray) -> np.ndarray:
        if self._are_cells:
            return values
        if values.ndim > 1:
            return np.array([self.mean(row) for row in values])
        return np.bincount(self.of_cell, self.part * values)


def _shrunk_epsilon(recalibration: Recalibration, items: _Items) -> np.ndarray:
    """Return the posterior mean of each cell's ε."""
    residuals = recalibration.residuals
    table, inner, weight = residuals.table, residuals.inner, residuals.cell_weight
    centre = residuals.by_cell(recalibration.recalibrated())
    shares = residuals.by_cell(residuals.shares)
    square = inner(centre, centre)
    excess = square - 2 * inner(shares, centre)
    diversity = max(1 - np.average(square, weights=weight), 1e-12)
    mean, variance, shared = centre, np.zeros(1), 0.0
    if items.has_pairs:
        common = items.shares - items.mean(centre)
        error = inner(shares, shares) + excess
        shared, noise = _split_variance(items, error, inner(common, common))
        scatter = np.clip(shared / diversity, _LEAST, _MOST)
        shared = scatter * diversity
        trust = (shared / (shared + noise * items.overlap))[items.of_cell]
        for row, shift in zip(mean, common, strict=True):
            row += trust * shift[items.of_cell]
        variance = _variance(inner(mean, mean), scatter, trust)
    if table.with_noise and not table.is_between:
        epsilon = table.mean(*table.true)[0] + np.average(excess, weights=weight)
        scatter = np.clip((epsilon - shared) / (diversity - shared), _LEAST, _MOST)
        trust = residuals.n_votes / (residuals.n_votes + 1 / scatter - 1)
        for row, own in zip(mean, shares, strict=True):
            row += trust * (own - row)
        variance = variance * (1 - trust) ** 2
        variance += _variance(inner(mean, mean), scatter, trust)
    cross = inner(mean, residuals.by_cell(residuals.proba))
    true = inner(mean, mean) + variance
    return np.maximum(epsilon_of(true, cross, residuals.model.pred), 0)


def _split_variance(
    items: _Items, square: np.ndarray, common: np.ndarray
) -> tuple[float, float]:
    """Split the cells' squared error into what an item's raters share, and the rest.

    `common` is the square of each item's mean error.
    """
    pairs, paired = common - items.mean(items.part * square), items.is_paired
    of_item = pairs[paired] / (1 - items.overlap[paired])
    shared = np.average(of_item, weights=items.weight[paired])
    total = np.average(items.mean(square)[paired], weights=items.weight[paired])
    return shared, max(total - shared, 0)


def _variance(square: np.ndarray, scatter: float, trust: np.ndarray) -> np.ndarray:
    """Return (1 − |m|²)/(k + a + 1), where `scatter` is 1/(a + 1) and `trust` k/(k + a)."""
    return np.maximum(1 - square, 0) * scatter * (1 - trust) / (1 - scatter * trust)
