"""Bounds on the best accuracy, from True-CP and from the plurality of several votes.

The plurality of the other votes is a model, so the best model does at least as well. The
plurality of all the votes has seen the answers, so no model does better on average.
"""

from collections.abc import Callable, Mapping

import numpy as np
from scipy import sparse

from skcpm._stats.cells import CellTable, Statistic, Term
from skcpm._stats.jackknife import Estimate

_BLOCK = 2**20  # Numbers in memory at a time.


def bounds_from_agreement(true_cp: float, n_classes: int) -> tuple[float, float]:
    """Return the least and the most that the best accuracy can be."""
    chance = 1 / n_classes
    lower = min(max(float(true_cp), chance), 1.0)
    return lower, chance + ((1 - chance) * (lower - chance)) ** 0.5


def ceiling_pairs(table: CellTable) -> Term:
    """Return the agreement that sets the ceiling. With no model, each item counts once."""
    return table.people if table.has("reliability between") else table.true


def plurality_bound(table: CellTable, *, upper: bool) -> Statistic | None:
    """Return the accuracy of the plurality of all the votes, or else of the other votes."""
    n_votes = table.rater_pairs.n_raters if table.is_between else table.ratings.size
    if n_votes.max() < 3:  # With two votes, True-CP says all that they can.
        return None
    if table.ratings.first_of_cell or table.ratings.first_of_item:
        return None  # A stopping rule makes pluralities.
    accuracy = _between_raters if table.is_between else _within_cells
    weight = ceiling_pairs(table).weight
    return Statistic(table.mean(accuracy(table, upper), weight), weight)


def is_below_guessing(found: Mapping[str, Estimate], n_classes: int) -> bool:
    """Tell whether ratings agree clearly less than draws from any one distribution can."""
    high = found["_plain_true_cp"].high
    return high is not None and high < 1 / n_classes - 1e-12


def ceiling(found: Mapping[str, Estimate], n_classes: int) -> tuple[Estimate, Estimate]:
    """Carry True-CP's interval over to both bounds, and narrow them by the plurality's."""
    ends = [
        (None, None) if end is None else bounds_from_agreement(end, n_classes)
        for end in found["_plain_true_cp"]
    ]
    lower, upper = (Estimate._make(bound) for bound in zip(*ends, strict=True))
    if "_plurality_lower" in found:
        # Estimated bounds can cross by chance, and then they meet.
        upper = _each(max, lower, _each(min, upper, found["_plurality_upper"]))
        lower = _each(min, upper, _each(max, lower, found["_plurality_lower"]))
    return lower, upper


def _each(pick: Callable[..., float], one: Estimate, other: Estimate) -> Estimate:
    pairs = zip(one, other, strict=True)
    return Estimate._make(a if a is None or b is None else pick(a, b) for a, b in pairs)


def _within_cells(table: CellTable, with_own_vote: bool) -> np.ndarray:
    repeated, counts = table.ratings.repeated_counts()
    most = counts.max(axis=1, keepdims=True)
    accuracy = np.zeros(table.ratings.n_cells)
    accuracy[repeated] = most[:, 0] / table.ratings.size[repeated]
    if not with_own_vote:
        # Only a vote for a sole leader is ever predicted, and without that vote the
        # leader ties with the classes that were one behind.
        is_sole = (counts == most).sum(axis=1) == 1
        accuracy[repeated] *= is_sole / (1 + (counts == most - 1).sum(axis=1))
    return accuracy


def _between_raters(table: CellTable, with_own_vote: bool) -> np.ndarray:
    """Here a rater has one vote, which is divided among their ratings of the item."""
    ratings, weight = table.ratings, table.pair_weight
    item, cell = ratings.items.codes, ratings.entry_cell
    weight = weight / weight.max()
    votes = ratings.class_totals(
        item[cell], item.max() + 1, (weight / ratings.size)[cell]
    )
    if with_own_vote:
        return ratings.cell_means(votes.argmax(axis=1)[item[cell]] == ratings.code)
    times = 1 if ratings.times is None else ratings.times
    shape = ratings.n_cells, len(ratings.labels)
    shares = sparse.csc_array(
        (times / ratings.size[cell], (ratings.code, cell)), shape[::-1]
    )
    lower, step = np.empty(ratings.n_cells), max(_BLOCK // shape[1], 1)
    for start in range(0, ratings.n_cells, step):
        block = slice(start, start + step)
        own = shares[:, block].toarray(order="C")
        others = votes.T[:, item[block]] - weight[block] * own
        is_top = others > others.max(axis=0) - 1e-9
        lower[block] = (own * is_top).sum(axis=0) / is_top.sum(axis=0)
    return lower
