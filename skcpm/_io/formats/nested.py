"""Turn JSON into rows, and nested fields into columns with dotted names."""

import json
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from functools import cache
from itertools import accumulate, chain
from typing import Any, TypeAlias

import pandas as pd

from skcpm._data.spelling import name_key
from skcpm._io.structures import Folded, as_structure, as_written
from skcpm._io.table import Table, check_signs, check_size, fits
from skcpm._messages import refusal

JSON_START = re.compile(rb"""\s*((//|```).*\s*)?(\[\s*[\[{\]]|\{\s*["'}])""")
_NOT_SPACE = re.compile(r"[^\s\ufeff]")
#: The names that need a column of their own, or None if every name does.
Fold: TypeAlias = Collection[str] | None


def read_json(data: bytes, wanted: Collection[str], fold: Fold) -> pd.DataFrame:
    """Return a row for each record of JSON or JSON Lines, or for each key of a mapping."""
    check_signs(data, b",[{", "JSON values")
    documents = list(_documents(data.decode()))
    if len(documents) == 1 and isinstance(top := documents[0], dict):
        keys = {*map(name_key, top)}
        if not any(name_key(name).partition(".")[0] in keys for name in wanted):
            return _frame([{"key": k} | r for k in top for r in _records(top[k])], fold)
        shapes = {(type(v), type(v) in (list, dict) and len(v)) for v in top.values()}
        is_columns = len(shapes) == 1 and shapes.pop()[1]  # As pandas writes a frame.
        if is_columns and keys & {*map(name_key, wanted)}:
            return pd.DataFrame(top, dtype=object).reset_index(drop=True)
    return _frame(
        [record for document in documents for record in _records(document)], fold
    )


def _documents(text: str) -> Iterator[Any]:
    decoder = json.JSONDecoder(object_pairs_hook=_unique_keys, parse_float=as_written)
    end = 0
    while start := _NOT_SPACE.search(text, end):
        try:
            document, end = decoder.raw_decode(text, start.start())
        except ValueError as error:
            fix = "Correct it or, if it is not JSON, give its separator with {sep}."
            raise refusal(f"It cannot be read as JSON: {error}.", fix) from None
        yield document


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(record := dict(pairs)) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise refusal(f"an object has the key {key!r} twice, so a value would be lost")
    return record


def _records(value: Any) -> list[dict[str, Any]]:
    """Return an object, or a list of them. Anything else is a record's only field."""
    if isinstance(value, list) and all(isinstance(part, dict) for part in value):
        return value
    return [value if isinstance(value, dict) else {"value": value}]


def _frame(records: list[dict], fold: Fold, prefix: str = "") -> pd.DataFrame:
    """Return a column for each key. If that would be mostly empty, rare keys share one."""
    uses = Counter(chain.from_iterable(records))
    rare = {key for key, count in uses.items() if 4 * count < len(records)}
    if fold is None or len(rare) < 50 or len(rare) * len(records) < 20_000:
        check_size(len(records) * len(uses), "fields")
        return pd.DataFrame(records, dtype=object).add_prefix(prefix)
    named = {part for name in fold for part in name_key(name).split(".")}
    rare = {key for key in rare if name_key(str(key)) not in named}
    frame = pd.DataFrame(
        records, columns=[k for k in uses if k not in rare], dtype=object
    )
    patterns = [name for name in fold if "*" in name]
    # Rare keys are sorted by the pattern that names them, and stand under that.
    column_of = cache(
        lambda name: next((p for p in patterns if fits(name, p)), prefix + "*")
    )
    columns: dict[str, list] = defaultdict(lambda: [None] * len(records))
    for row, record in enumerate(records):
        for name, value in _flat(
            {k: v for k, v in record.items() if k in rare}, prefix
        ):
            column = columns[column_of(name)]
            column[row] = column[row] or Folded()
            column[row][name] = value
    return pd.concat([frame.add_prefix(prefix), pd.DataFrame(columns)], axis=1)


def _flat(record: dict, prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        elif value is not None:
            yield sys.intern(f"{prefix}{key}"), value


def unnest(table: Table, wanted: Collection[str], fold: Fold) -> None:
    """Give each key of a mapping a column. Open lists, and text, on a `wanted` path."""
    paths = [name_key(name).split(".") for name in wanted if name not in table.names]
    parents = {p for path in paths for p in accumulate(path[:-1], "{}.{}".format)}
    depth, repeated = Counter[int](), ""
    for j, name in enumerate(table.names):  # Which grows as we go.
        held = table.frame[j]
        if table.is_folded(j):
            continue
        if any(fits(name_key(name), parent) for parent in parents):
            held = list(map(as_structure, held))
            if any(isinstance(v, list) and dict in map(type, v) for v in held):
                repeated = _give_rows(table, j, held, repeated)
                held = list(map(as_structure, table.frame[j]))
        elif held.dtype != object or dict not in set(map(type, held)):
            continue
        else:
            held = [v if isinstance(v, dict) else None for v in held]
        if added := _add_parts(table, j, held, fold):
            check_size(depth[j] + 1, "levels of nesting")
            depth.update(dict.fromkeys(added, depth[j] + 1))


def spread(table: Table, position: int) -> list[int]:
    """Return a column for each value in a column's lists or mappings, or else itself."""
    if position not in table.aside:
        if not any(
            len(as_structure(v) or ()) > 1 for v in table.frame[position].iloc[:50]
        ):
            return [position]
        _add_parts(table, position, list(map(as_structure, table.frame[position])))
    return table.columns(f"{table.names[position]}.*", "")


def _add_parts(
    table: Table, position: int, held: Collection[Any], fold: Fold = None
) -> list[int]:
    """Add a column for each key of the mappings, or each place in the lists, `held`."""
    keyed: list[Any] = [dict(enumerate(v)) if isinstance(v, list) else v for v in held]
    parts = _frame(
        [record or {} for record in keyed], fold, f"{table.names[position]}."
    )
    if not parts.shape[1]:
        return []
    added = table.add(parts)
    table.aside.add(position)
    if dict not in set(map(type, held)):
        table.by_place.update(added)
    return added


def _give_rows(table: Table, position: int, held: list[Any], repeated: str) -> str:
    """Give each element of a list a row. Return the deepest list that has added rows."""
    name = table.names[position]
    lists = [v if isinstance(v, list) and v else [v or None] for v in held]
    adds_rows = max(map(len, lists)) > 1
    if adds_rows and repeated and not name.startswith(f"{repeated}."):
        cause = f"{repeated!r} and {name!r} are separate lists, which cannot be paired."
        raise refusal(cause, "Name fields of only one of them.")
    table.repeat(list(map(len, lists)), {position: lists})
    return name if adds_rows else repeated
