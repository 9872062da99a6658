"""A wide table of many raters or items, most of whom are absent from each row."""

import re

import pandas as pd

from skcpm._data.spelling import as_value
from skcpm._io.layouts.roles import Roles, fields_in_names
from skcpm._io.structures import Folded
from skcpm._io.table import Table
from skcpm._messages import refusal


def unfold_sparse(
    table: Table, roles: Roles, pattern: re.Pattern[str], is_named: bool
) -> None:
    """Make a long table, which has no field for a rating that was not given."""
    rows: list[dict] = [{} for _ in range(len(table.frame))]
    folded = [j for j in roles.rating if table.is_folded(j)]
    for j in folded:
        for row, held in zip(rows, table.frame[j], strict=True):
            row.update(held if isinstance(held, Folded) else ())
    usual = {as_value(value) for row in rows[:2000] for value in row.values()}
    for j in (j for j in roles.rating if j not in folded):
        if not is_named and not usual & {*map(as_value, table.text(j).names)}:
            cause = f"Column {table.names[j]!r} may not hold ratings."
            fix = "Leave it out with {ignore}, or choose the columns with {rating}."
            raise refusal(cause, fix, ignore=table.named([*roles.ignore, j]))
        for row, value in zip(rows, table.text(j).values(), strict=True):
            row.update({table.names[j]: value} if value else ())
    names = list({name: None for row in rows for name in row})
    pairs = zip(names, table.without_parent(names), strict=True)
    fitting = {name: short for name, short in pairs if pattern.fullmatch(short)}
    fields = fields_in_names(table, list(fitting.values()), pattern).to_numpy()
    place = {name: k for k, name in enumerate(fitting)}
    keys = [[name for name in row if name in place] or [None] for row in rows]
    values = [list(map(row.get, own)) for row, own in zip(rows, keys, strict=True)]
    table.aside.update(roles.rating)
    roles.rating = table.add(pd.DataFrame({"rating": [None] * len(rows)}))
    table.repeat(list(map(len, keys)), {roles.rating[0]: values})
    if not place:
        raise refusal("No column fits", "{pattern}.")
    # A row with no rating is left out later, so any ids will do for it.
    ids = fields[[place.get(name, 0) for own in keys for name in own]]
    added = table.add(pd.DataFrame(ids, columns=list(pattern.groupindex), dtype=object))
    for role, position in zip(pattern.groupindex, added, strict=True):
        setattr(roles, role, [position])
