"""Two raters' table of counts: one's classes down the side, the other's along the top."""

import numpy as np
import pandas as pd

from skcpm._checks import listed
from skcpm._data.spelling import as_value, loose_key
from skcpm._io.columns import read_whole_numbers
from skcpm._io.ids import refuse_empty
from skcpm._io.layouts.roles import Roles
from skcpm._io.table import Table, check_size
from skcpm._io.values import parse_numbers
from skcpm._messages import refusal

TOTALS = {"total", "totals", "grand total", "sum", "all"}


def unfold_crosstab(table: Table, roles: Roles) -> None:
    """Make a long table, in which each count is so many items that both raters rated."""
    if roles.rater or roles.group or roles.order or roles.item[1:]:
        fix = (
            "A cross table takes no {rater}, {group} or {order}, and one {item} column."
        )
        raise refusal("", fix)
    side, top = table.text(roles.item[0]).values(), np.array(table.named(roles.rating))
    spelling = {loose_key(name): name for name in side}
    top = np.array([spelling.get(loose_key(name), name) for name in top], object)
    n_shared = len({*map(as_value, side)} & {*map(as_value, top)})
    has_words = any(parse_numbers(table, j)[1].all() for j in roles.rating)
    if has_words or 2 * n_shared < min(len(side), len(top)):
        cause = f"The rows, {listed(side)}, are not the classes of {listed(top)}."
        fix = (
            "Name the first rater's column with {item}, and the second's with {rating}."
        )
        raise refusal(cause, fix)
    counts = read_whole_numbers(table, roles.rating)
    is_row, is_column = (
        _are_classes(table, counts, side),
        _are_classes(table, counts.T, top),
    )
    counts, side, top = counts[is_row][:, is_column], side[is_row], top[is_column]
    table.keep(is_row)
    refuse_empty(table, roles.item[0], side == "")
    if not counts.any():
        raise refusal("Every count is 0.")
    check_size(6 * counts.sum(), "fields")
    row, column = np.divmod(np.arange(counts.size).repeat(counts.ravel()), len(top))
    long = {
        "rater": np.resize(["rows", "columns"], 2 * len(row)),
        "item": np.arange(1, len(row) + 1).repeat(2),
        "rating": np.column_stack([side[row], top[column]]).ravel(),
    }
    table.repeat(2 * np.bincount(row, minlength=len(table.frame)), {})
    table.aside.update(table.frame)
    table.records = None
    roles.rater, roles.item, roles.rating = ([j] for j in table.add(pd.DataFrame(long)))
    table.note(f"Read {len(row):,} items, each rated by 'rows' and by 'columns'.")


def _are_classes(table: Table, counts: np.ndarray, names: np.ndarray) -> np.ndarray:
    """Mark the rows of `counts`, all but one that is the sum of the others."""
    is_sum = (2 * counts == counts.sum(axis=0)).all(axis=1) & (len(names) > 2)
    if not is_sum.any() or not counts.any():
        return np.ones(len(names), bool)
    name = str(names[np.flatnonzero(is_sum)[-1]])
    if name and loose_key(name) not in TOTALS and counts.any(axis=1).sum() > 2:
        cause = f"{name!r} is the sum of the others, so it may be no class."
        raise refusal(cause, "If it is none, remove it or call it 'Total'.")
    is_total = is_sum & [loose_key(name) in ("", *TOTALS) for name in names]
    if is_total.any():
        table.note(f"Left out {listed(names[is_total])}, the sum of the others.")
    return ~is_total
