"""Wider intervals where the items that matter most are too few to show the variance.

If raters nearly always agree, a sample may hold no disagreement at all, and its
jackknife variance is then near 0. So each measure is computed again as if one more
item had been of the rare kind, and the end of its interval on that side moves out.
For a proportion with no events this gives the rule of three, 3/n.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TypeVar

import numpy as np

from skcpm._data.first_pairs import FirstPairs
from skcpm._data.ratings import Ratings
from skcpm._stats.cells import CellTable, Statistic

K = TypeVar("K")
# The usual rule for a normal interval of a proportion: it needs ten events.
FEW_EVENTS = 10


def allow_for_rare_items(
    table: CellTable, measure: Callable[[CellTable], dict[K, Statistic]]
) -> dict[K, Statistic]:
    """Return ``measure(table)``, with how far one more rare item would shift each."""
    found = measure(table)
    for ratings in _with_one_more_rare_item(table):
        model = table.model and table.model.against(ratings)
        changed = measure(replace(table, ratings=ratings, model=model, cluster=None))
        for name in found.keys() & changed.keys():
            shift = changed[name].replicates[0] - found[name].replicates[0]
            found[name] = found[name]._replace(shifts=(*found[name].shifts, shift))
    return found


def _with_one_more_rare_item(table: CellTable) -> Iterator[Ratings]:
    """Yield the ratings with a typical item changed, for each kind of item that is rare.

    The kinds are a pair of ratings that disagree, and a pair that both differ from the
    expected class: the model's first choice or, with no model, the commonest class.
    """
    ratings, item = table.ratings, table.ratings.items.codes
    if len(ratings.labels) < 2:
        return
    as_expected = table.model.accuracy if table.model else _of_commonest_class(ratings)
    within, weight = table.within
    kinds = [(weight, within < 1 - 1e-9, (1 - as_expected) * ratings.size > 1.5)]
    if ratings.raters:
        disagrees = table.rater_pairs.with_others < 1 - 1e-9
        surprises = np.bincount(item, as_expected < 1)[item] > 1
        if table.between.weight.any() and not table.has_retests:
            kinds = []  # Nothing rests on stray duplicates.
        kinds.append((table.between.weight, disagrees, surprises))
    for weight, *events in kinds:
        is_paired = (np.bincount(item, weight) > 0) & (
            np.bincount(item, ratings.size) > 1
        )
        for share_moved, event in zip((0.5, 1), events, strict=True):
            has_event = np.bincount(item, weight * event) > 0
            if has_event.sum() < min(FEW_EVENTS, is_paired.sum() / 2):
                typical = _typical_item(table, is_paired & ~has_event, as_expected)
                yield _move_votes(table, typical, share_moved)


def _class_counts(ratings: Ratings) -> np.ndarray:
    return np.bincount(ratings.code, ratings.times, len(ratings.labels))


def _of_commonest_class(ratings: Ratings) -> np.ndarray:
    return ratings.cell_means(ratings.code == _class_counts(ratings).argmax())


def _typical_item(table: CellTable, among: np.ndarray, as_expected: np.ndarray) -> int:
    """Return the median item by its properties, so that the order of rows has no say."""
    item, candidates = table.ratings.items.codes, np.flatnonzero(among)
    confidence = table.model.confidence if table.model else as_expected
    keys = [
        (np.bincount(item, values) / np.bincount(item))[candidates].round(9)
        for values in (table.eligible, table.ratings.size, confidence, as_expected)
    ]
    by_rank = np.lexsort([np.bincount(item)[candidates], *keys])
    return int(candidates[by_rank[len(candidates) // 2]])


def _move_votes(table: CellTable, item: int, share: float) -> Ratings:
    """Give a `share` of the item's votes, spread over its cells, to the next class."""
    ratings = table.ratings
    row = np.arange(len(ratings.cell))[ratings.row]
    own = np.flatnonzero(ratings.items.codes[ratings.entry_cell] == item)
    own = own[np.argsort(ratings.entry_cell[own], kind="stable")]
    times = np.ones(len(row)) if ratings.times is None else ratings.times.copy()
    usual = np.bincount(ratings.code[own], times[own]).argmax()
    moved = np.diff(np.floor(share * np.cumsum(np.r_[0, times[own]])))
    times[own] -= moved
    if table.model:
        likely = table.model.proba[row[own]].mean(axis=0)
    else:  # The most similar class and, of several, the commonest.
        counts = _class_counts(ratings)
        likely = ratings.blur(np.eye(len(counts))[usual]) + 1e-6 * counts / counts.sum()
    likely[usual] = -1
    entries = np.r_[np.arange(len(row)), own]
    return replace(
        ratings,
        row=np.r_[row, row[own]],
        code=np.r_[ratings.code, np.full(len(own), likely.argmax())],
        times=np.r_[times, moved],
        order=None,
        column=None,
        first_of_cell=_unknown_for(ratings.first_of_cell, entries, own),
        first_of_item=_unknown_for(ratings.first_of_item, entries, own),
        unseen=None if ratings.unseen is None else ratings.unseen[entries],
    )


def _unknown_for(
    found: FirstPairs | None, entries: np.ndarray, changed: np.ndarray
) -> FirstPairs | None:
    """Return the chances of `entries`. The `changed` ones count alike, as with no rule."""
    if found is None:
        return None
    found = found.take(entries)
    return found._replace(is_known=found.is_known & ~np.isin(entries, changed))
