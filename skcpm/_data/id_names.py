"""Which column of a frame or a file holds the raters or the items, judged by its name."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from skcpm._checks import listed
from skcpm._data.ids import Ids, find_ids
from skcpm._data.spelling import name_key
from skcpm._data.table import (
    Column,
    TableLike,
    column_position,
    frame_columns,
    take_column,
)
from skcpm._messages import Option, refusal

NAMED_KINDS = ("rater", "item")


def usual_names(kind: str) -> list[str]:
    """Return the names by which the ids of a `kind`, "rater" or "item", are found."""
    return [kind, f"{kind}_id"]


def find_id_name(names: Sequence[Any], kind: str, option: str) -> int | None:
    """Return the position of the name that stands for `kind`; `option` overrides it."""
    keys = set(map(name_key, usual_names(kind)))
    found = [
        j for j, name in enumerate(names) if isinstance(name, str) and name == kind
    ]
    if not found:
        found = [j for j, name in enumerate(names) if _key(name) in keys]
    if len(found) > 1:
        cause = (
            f"The columns {listed(names[j] for j in found)} could each be the {kind}."
        )
        fix = "Give each a name of its own, and choose with {}."
        if len({names[j] for j in found}) == len(found):
            fix = "Choose one with {}."
        raise refusal(cause, fix, Option(option, None))
    return found[0] if found else None


def _key(name: Any) -> str | None:
    if not isinstance(name, str):
        return None
    # A ColumnTransformer puts these before the columns that it leaves as they are.
    return name_key(name.removeprefix("remainder__").removeprefix("passthrough__"))


def resolve_columns(
    X: TableLike,
    columns: Mapping[str, Column | None],
    arrays: Mapping[str, Any] | None = None,
) -> dict[str, Column | None]:
    """Return the ``*_column`` parameters, with the rater and the item found by name.

    None asks for that, and False, which turns it off, comes back as None. Beside one of
    the `arrays` of ids, a column is taken only if it holds the same ids, and so is no
    feature.
    """
    found = {key: None if c is False else c for key, c in columns.items()}
    names = frame_columns(X)
    for kind in NAMED_KINDS if names else ():
        key = f"{kind}_column"
        if columns.get(key, False) is not None:
            continue
        taken = {column_position(X, c, k) for k, c in found.items() if c is not None}
        free = [name for j, name in enumerate(names) if j not in taken]
        given = find_ids(X, kind, None, (arrays or {}).get(f"{kind}s"))
        if given is not None:
            free = [name for name in free if _repeats(X, name, kind, given)]
            free = free[:1]
        position = find_id_name(free, kind, key)
        found[key] = None if position is None else free[position]
    return found


def columns_to_read(
    X: TableLike, columns: Mapping[str, Column | None], arrays: Mapping[str, Any]
) -> dict[str, Column | None]:
    """Do `resolve_columns` for a caller with no features, to whom an array is enough."""
    given = [f"{name[:-1]}_column" for name, ids in arrays.items() if ids is not None]
    wanted = {k: False if c is None and k in given else c for k, c in columns.items()}
    return resolve_columns(X, wanted)


def _repeats(X: TableLike, name: Any, kind: str, given: Ids) -> bool:
    """Tell whether the column `name` is called as ids are, and groups rows as `given`."""
    if find_id_name([name], kind, kind) is None:
        return False
    values = take_column(X, frame_columns(X).index(name))
    return bool((pd.factorize(values)[0] == pd.factorize(given.codes)[0]).all())


def without_search(columns: Mapping[str, Column | None]) -> dict[str, Any]:
    """Return resolved `columns` as parameters for which no more is found by name."""
    keys = [f"{kind}_column" for kind in NAMED_KINDS]
    return {k: False if c is None and k in keys else c for k, c in columns.items()}
