"""The variance of ratings on a slider, which is the error of predicting their mean."""

import numpy as np

from skcpm._stats.cells import CellTable, Statistic


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """Divide, with NaN wherever `bottom` is not above 0 by more than rounding."""
    return top / np.where(bottom > 1e-12, bottom, np.nan)


def total_variance(table: CellTable, noise: np.ndarray | None) -> np.ndarray:
    """Return the variance of the ratings, with its replicates."""
    if table.is_between:
        return _variance_over_raters(table)
    return _variance_over_cells(table, noise)


def between_rater_noise(table: CellTable) -> Statistic:
    """Return the MSE of the best model that ignores the rater."""
    weight = table.between.weight * (table.weight > 0)
    return Statistic(1 - table.mean(table.between.values, weight), weight)


def between_rater_ceiling(table: CellTable) -> Statistic:
    """Return the R² of the best model that ignores the rater."""
    noise, weight, *_ = between_rater_noise(table)
    return Statistic(1 - ratio(noise, _variance_over_raters(table)), weight)


def _variance_over_cells(table: CellTable, noise: np.ndarray | None) -> np.ndarray:
    """Return the variance of the cells' means, and the noise that averaging removed."""
    ratings, share = table.ratings, table.balanced(table.weight)
    means, removed = ratings.cell_means(ratings.code), 1 - 1 / ratings.size
    bessel = 1 - np.square(share / share.sum()).sum()
    spread = ratio(table.mean(means**2) - table.mean(means) ** 2, np.array(bessel))
    if ratings.first_of_cell is not None:
        return spread + table.mean(ratings.cell_means(ratings.code**2) - means**2)
    if noise is None:
        return spread + table.mean((1 - table.within.values) * removed)
    return spread + noise * table.mean(removed)


def _variance_over_raters(table: CellTable) -> np.ndarray:
    """Return half the mean squared difference of ratings that share no item or rater.

    Less the noise between raters, it is the mean covariance of two raters. The variance
    of the items' means would miss the offsets of raters who rate every item.
    """
    ratings, weight = table.ratings, table.balanced(table.weight)
    assert ratings.raters is not None
    cell, cells = ratings.entry_cell, np.arange(ratings.n_cells)
    mass, (agreement, others) = (weight / ratings.size)[cell], np.zeros((2, len(cells)))
    # All cells, less those of the item and of the rater, which both hold the cell itself.
    units = 0 * cells, ratings.items.codes, ratings.raters.codes, cells
    for unit, sign in zip(units, (1, -1, -1, 1), strict=True):
        agreement += sign * ratings.cell_means(
            table.scale.agreement_within(unit[cell], mass)
        )
        others += sign * np.bincount(unit, weight)[unit]
    others = others * (others > 1e-12 * weight.sum())
    distance = 1 - np.nan_to_num(ratio(agreement, others))
    once = table.mean(distance, table.weight * others)
    # A cell is on both sides of its pairs, which doubles each replicate's deviation.
    return 2 * once - table.jackknife.without_replicates(once)
