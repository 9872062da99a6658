"""How often ratings agree with one another, cell by cell. No model is involved."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from skcpm._data.first_pairs import FirstPairs
from skcpm._data.ratings import Ratings


class BetweenRaters(NamedTuple):
    """Agreement between the raters of an item, with one value a cell."""

    n_raters: np.ndarray  # Of the cell's item.
    with_others: np.ndarray  # How often the cell agrees with the item's other cells.
    # Jackknife pseudo-values. Their mean over an item is its agreement between pairs
    # of raters, and their mean without one cell is the agreement between the rest.
    pseudo: np.ndarray
    paired: np.ndarray  # The part of the cell's weight that has a partner.


def within_cells(ratings: Ratings) -> tuple[np.ndarray, np.ndarray]:
    """Return each cell's agreement with itself, and the part of it that is paired."""
    plain = ratings.scale.within_cells(), ratings.repeated
    if ratings.first_of_cell is None:
        return plain
    return _of_first_pairs(ratings, ratings.first_of_cell, *plain)


def first_pair_means(
    found: FirstPairs, values: np.ndarray, unit: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Average a value for each of ``found.pairs``, by the `unit` of the first entry.

    Also return the part of each unit that is paired. A pair that agrees must have the
    value 0, since some such pairs may never have been completed.
    """
    pairs, paired = found.pairs.tocoo(), np.bincount(unit, found.paired)
    total = np.bincount(unit[pairs.row], pairs.data * values, len(paired))
    first = np.bincount(unit, found.first)
    return total / np.maximum(paired, 1e-300), paired / np.maximum(first, 1e-300)


def second_votes(
    ratings: Ratings, found: FirstPairs, own: sparse.coo_array, plain: sparse.coo_array
) -> sparse.coo_array:
    """Return the mean of the cells' vectors `own` over who came second if each was first."""
    cell, pairs, n = ratings.entry_cell, found.pairs.tocoo(), ratings.n_cells
    share = (
        pairs.data
        / np.maximum(np.bincount(cell, found.paired), 1e-300)[cell[pairs.row]]
    )
    second = sparse.csr_array((share, (cell[pairs.row], cell[pairs.col])), (n, n))
    is_known = found.knows(cell)[:, None]
    known = (second @ own).multiply(is_known)
    return sparse.coo_array(known + plain.multiply(~is_known))


def first_pair_answers(ratings: Ratings, found: FirstPairs) -> tuple[np.ndarray, ...]:
    """Return the first answer of each of ``found.pairs``, the second, and their distance."""
    pairs, similarity = found.pairs.tocoo(), ratings.similarity
    a, b = ratings.code[pairs.row], ratings.code[pairs.col]
    alike = ratings.scale.alike(a, b) if similarity is None else similarity[a, b]
    return a, b, 1 - alike


def _of_first_pairs(
    ratings: Ratings, found: FirstPairs, agreement: np.ndarray, paired: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Put the agreement of the first two ratings in place of that of any two."""
    distance = first_pair_answers(ratings, found)[2]
    disagreement, part = first_pair_means(found, distance, ratings.entry_cell)
    is_known = found.knows(ratings.entry_cell)
    agreement = np.where(is_known, 1 - disagreement, agreement)
    return agreement, np.where(is_known, part, paired)


def between_raters(
    ratings: Ratings, within: np.ndarray, weight: np.ndarray
) -> BetweenRaters:
    """Pair the cells of each item; a pair weighs the product of its two `weight`s."""
    item, size, cell = ratings.items.codes, ratings.size, ratings.entry_cell
    with_itself = (within * (size - 1) + 1) / size
    if ratings.first_of_cell is not None:
        with_itself = ratings.cell_means(
            ratings.scale.agreement_within(cell, 1 / size[cell])
        )
    votes = ratings.scale.agreement_within(item[cell], (weight / size)[cell])
    pairs = RaterPairing(item, weight).agreement(ratings.cell_means(votes), with_itself)
    found = ratings.first_of_item
    if found is None:
        return pairs
    with_others, paired = _of_first_pairs(
        ratings, found, pairs.with_others, pairs.paired
    )
    paired = paired * (weight > 0)
    mass = np.maximum(np.bincount(item, weight * paired), 1e-300)
    of_item = (np.bincount(item, weight * paired * with_others) / mass)[item]
    # A cell is on both sides of its pairs, unless leaving it out would leave none.
    pseudo = 2 * with_others - of_item if found.n_planned > 2 else of_item
    n_raters = np.where(paired > 0, found.n_planned, weight > 0)
    return BetweenRaters(n_raters, with_others, pseudo, paired)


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
        return BetweenRaters(self._n_raters, with_others, pseudo, self._n_raters > 1)


def equal_strata(weight: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """Scale `weight` to add up to 1 within each stratum that has any."""
    total = np.bincount(strata, weight)
    return weight / np.where(total > 0, total, 1)[strata]
