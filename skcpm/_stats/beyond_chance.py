"""Agreement beyond chance: kappa, and Krippendorff's alpha."""

from dataclasses import replace
from numbers import Real

import numpy as np

from skcpm._data.first import is_first
from skcpm._data.ratings import Ratings
from skcpm._stats.cells import CellTable, Statistic, Task, Term
from skcpm._stats.means import chance_agreement
from skcpm._stats.variance import ratio


def chance(table: CellTable) -> Statistic:
    """Return how often any two ratings agree. A judge is set against the paired ones."""
    weight = table.ratings.weight * table.ratings.planned_size
    if table.task is Task.JUDGING:
        weight = table.people.weight
    return Statistic(chance_agreement(table, weight), weight)


def kappa(table: CellTable, term: Term, correction: float = 1) -> Statistic:
    """Return 1 − disagreement / its level by chance; NaN if all ratings are alike."""
    by_chance = (1 - chance_agreement(table, term.weight)) * correction
    return Statistic(1 - ratio(1 - table.mean(*term), by_chance), term.weight)


def alpha(table: CellTable) -> Statistic:
    """Return Krippendorff's alpha, of a table that `at_level` gave."""
    term = _pairable(table)
    ratings, paired = table.ratings, term.weight > 0
    n = ratings.planned_size[paired].sum()
    if ratings.first_of_item is not None:
        n = ratings.first_of_item.n_planned * len(
            np.unique(ratings.items.codes[paired])
        )
    # By chance, alpha draws two ratings without replacement.
    return kappa(table, term, n / (n - 1))


def gwet_ac1(table: CellTable) -> Statistic:
    """Return Gwet's AC1, or AC2 under weights: between raters, if any share an item."""
    ratings, n_classes = table.ratings, len(table.ratings.labels)
    term = table.people if table.has("shared_items") else table.within
    by_item = ratings.weight / ratings.planned_raters  # Unpaired items count too.
    spread = 1 - chance_agreement(table.unweighted(), by_item)
    credit = ratings.blur(np.eye(n_classes)).sum()
    by_chance = credit * spread / (n_classes * (n_classes - 1) or np.nan)
    return Statistic(1 - ratio(1 - table.mean(*term), 1 - by_chance), term.weight)


def at_level(level: str, table: CellTable) -> CellTable | None:
    """Return each cell's first ratings, with the distances of a level of measurement."""
    ratings = table.ratings
    if level != "nominal" and (ratings.ranks is None or len(ratings.labels) < 2):
        return None
    if ratings.raters and ratings.repeated.any():
        if ratings.times is not None:  # Counts do not say which rating was the first.
            return None
        first = is_first(ratings.entry_cell, ratings.order)
        ratings = replace(ratings, first_of_cell=None).take_entries(first)
    nominal = replace(table, ratings=replace(ratings, similarity=None))
    weight = _pairable(nominal).weight
    if not weight.any():
        return None
    if level == "nominal":
        return nominal
    score = _scores(level, ratings, weight)
    similarity = 1 - (np.subtract.outer(score, score) / np.ptp(score)) ** 2
    return replace(table, ratings=replace(ratings, similarity=similarity))


def _pairable(table: CellTable) -> Term:
    """Alpha counts each rating once, where kappa counts each item once."""
    values, weight = table.between if table.ratings.raters else table.within
    return Term(values, weight * table.ratings.planned_size)


def _scores(level: str, ratings: Ratings, weight: np.ndarray) -> np.ndarray:
    """Return each label's mid-rank among the ratings, or its number."""
    ranks, labels = ratings.ranks, ratings.labels
    assert ranks is not None
    if level == "interval":
        numeric = all(isinstance(label, Real) for label in labels)
        return np.array(labels, dtype=float) if numeric else ranks
    mass = (weight / ratings.size)[ratings.entry_cell]
    counts = ratings.class_totals(np.zeros_like(ratings.code), 1, mass)[0]
    on_scale = np.bincount(ranks, counts)
    return (np.cumsum(on_scale) - on_scale / 2)[ranks]
