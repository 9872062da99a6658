"""How often ratings agree with one another, cell by cell. No model is involved."""

from typing import NamedTuple

import numpy as np

from skcpm._data.ratings import Ratings


class BetweenRaters(NamedTuple):
    """Agreement between the raters of an item, with one value a cell."""

    n_raters: np.ndarray  # Of the cell's item.
    with_others: np.ndarray  # How often the cell agrees with the item's other cells.
    # Jackknife pseudo-values. Their mean over an item is its agreement between pairs
    # of raters, and their mean without one cell is the agreement between the rest.
    pseudo: np.ndarray


def between_raters(
    ratings: Ratings, within: np.ndarray, weight: np.ndarray
) -> BetweenRaters:
    """Pair the cells of each item; a pair weighs the product of its two `weight`s."""
    item, size, cell = ratings.items.codes, ratings.size, ratings.entry_cell
    with_itself = (within * (size - 1) + 1) / size
    votes = ratings.scale.agreement_within(item[cell], (weight / size)[cell])
    return RaterPairing(item, weight).agreement(ratings.cell_means(votes), with_itself)


class RaterPairing:
    """The pairs of cells within each item, for any measure of their agreement."""

    def __init__(self, item: np.ndarray, weight: np.ndarray) -> None:
        self._item, self._weight = item, weight
        item_weight = np.bincount(item, weight)
        item_size = np.bincount(item, weight > 0)
        self._n_raters = item_size[item] * (weight > 0)
        self._others = np.where(self._n_raters > 1, item_weight[item] - weight, 1)
        self._pair_weight = np.bincount(item, weight * self._others)
        self._pair_weight[self._pair_weight == 0] = 1
        # Leaving out one of two raters leaves no pair, so both take their item's value.
        stretch = 2 * (item_size > 2) * (item_size - 1) / np.maximum(item_size - 2, 1)
        stretch *= item_weight / self._pair_weight
        self._leverage = stretch[item] * self._others

    def agreement(self, with_all: np.ndarray, with_itself: np.ndarray) -> BetweenRaters:
        """Take a cell's pair with itself out of its weighted sum over its item's cells."""
        total = (with_all - self._weight * with_itself) * (self._n_raters > 1)
        of_item = np.bincount(self._item, self._weight * total) / self._pair_weight
        with_others, of_item = total / self._others, of_item[self._item]
        pseudo = of_item + self._leverage * (with_others - of_item)
        return BetweenRaters(self._n_raters, with_others, pseudo)


def equal_strata(weight: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """Scale `weight` to add up to 1 within each stratum that has any."""
    total = np.bincount(strata, weight)
    return weight / np.where(total > 0, total, 1)[strata]
