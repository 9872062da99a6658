"""Keep the first ratings of each item, which no earlier answer can have caused."""

from numbers import Integral

import numpy as np

from skcpm._data.forms import Entries
from skcpm._data.ids import Ids
from skcpm._messages import Message, Option


def rank_within(unit: np.ndarray, order: np.ndarray | None = None) -> np.ndarray:
    """Number the entries of each unit from 0: by `order`, and then as they are listed."""
    by_time = np.lexsort((unit,) if order is None else (order, unit))
    size = np.bincount(unit)
    rank = np.empty_like(by_time)
    rank[by_time] = np.arange(len(unit)) - (np.cumsum(size) - size)[unit[by_time]]
    return rank


def is_first(unit: np.ndarray, order: np.ndarray | None = None) -> np.ndarray:
    """Mark the entries that `rank_within` numbers 0. With no `order`, that needs no sort."""
    if order is not None:
        return rank_within(unit, order) == 0
    position, first = np.arange(len(unit)), np.full(unit.max() + 1, len(unit))
    np.minimum.at(first, unit, position)
    return first[unit] == position


def early_entries(
    entries: Entries, items: Ids | None, order: np.ndarray | None, n: int
) -> tuple[np.ndarray, int]:
    """Mark each item's first `n` entries, and count the items that seem out of order."""
    option = Option("first_ratings")
    if not isinstance(n, Integral) or isinstance(n, bool) or n < 1:
        rule = "{} is how many ratings of each item to keep, such as 2; got {!r}."
        raise ValueError(Message(rule, option, n))
    if entries.times is not None:
        rule = "Counts do not say which came first. For {}, give one rating a row."
        raise ValueError(Message(rule, option))
    item = entries.row if items is None else items.codes[entries.row]
    early = rank_within(item, order) < n
    return early, _count_out_of_order(item, entries.code, early, n)


def _count_out_of_order(
    item: np.ndarray, code: np.ndarray, early: np.ndarray, n: int
) -> int:
    """Count the items that got more ratings although their first `n` seem to agree.

    That shows a wrong order only if ratings were plainly added just where some differed.
    """
    size = np.bincount(item)
    stopped, extended = size == n, size > n
    if n < 2 or min(stopped.sum(), extended.sum()) < 10:
        return 0
    first = np.zeros(len(size), code.dtype)
    first[item[early]] = code[early]
    differs = code != first[item]
    split, split_early = (np.bincount(item, d) > 0 for d in (differs, differs & early))
    if split[stopped].mean() > 0.05 or split[extended].mean() < 0.95:
        return 0
    suspect = split & extended & ~split_early
    return int(suspect.sum()) if suspect.sum() > 0.05 * extended.sum() else 0
