"""Put the tables of several files, sheets or headers below one another, by column name."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from skcpm._checks import listed
from skcpm._data.spelling import name_key
from skcpm._io.table import Table, as_list, check_size
from skcpm._messages import refusal


class Part(NamedTuple):
    """A table, and the file and sheet that it came from, or ""."""

    file: str
    sheet: str
    table: Table


def stack(parts: list[Part], wanted: Collection[str]) -> Table:
    """Return one table, with the columns "file" and "sheet" if they vary or are `wanted`."""
    files, sheets, tables = zip(*parts, strict=True)
    if not any(table.names for table in tables):
        raise refusal("It is empty.")
    table = _concatenate(tables) if tables[1:] else tables[0]
    short = [re.sub(r"(\.[A-Za-z]\w*)?(\.gz)?$", "", file, count=1) for file in files]
    short = short if len({*short}) == len({*files}) else list(files)
    for name, values in (("file", short), ("sheet", sheets)):
        own = f"source {name}" if table.has(name) else name
        if len({*values}) > 1 or (values[0] and own in wanted):
            column = pd.Categorical(values).repeat([len(t.frame) for t in tables])
            table.sources += table.add(pd.DataFrame({own: column}))
    table.aside.update(table.sources)
    if tables[1:]:
        _gather_remarks(table, parts, wanted)
    if table.format.number_columns:
        count, names = Counter(table.names), _counted(table.names)
        table.names = [f"{n} #{k}" if count[n] > 1 else n for n, k in names]
    _skip_rows(table)
    return table


def _counted(names: Iterable[str]) -> Iterator[tuple[str, int]]:
    """Pair each name with the number of times that it has occurred so far."""
    seen = Counter[str]()
    for name in names:
        seen[name] += 1
        yield name, seen[name]


def _concatenate(tables: tuple[Table, ...]) -> Table:
    # Case and spacing are ignored, unless they tell the columns of one table apart.
    loose = all(len({*map(name_key, t.names)}) == len({*t.names}) for t in tables)
    position, names, frames = dict[tuple[str, int], int](), dict[int, str](), []
    for table in filter(lambda table: table.names, tables):
        keys = _counted(name_key(n.strip('"')) if loose else n for n in table.names)
        own = [position.setdefault(key, len(position)) for key in keys]
        names = dict(zip(own, table.names, strict=True)) | names
        frames.append(table.frame.set_axis(own, axis=1))
    check_size(sum(map(len, frames)) * len(names), "fields")
    if len({frozenset(frame.dtypes.items()) for frame in frames}) > 1:
        frames = [frame.astype(object) for frame in frames]  # Floats would round ids.
    seps = [table.format.sep for table in tables]
    format = replace(tables[0].format, sep=";" if ";" in seps else seps[0])
    whole = Table([names[j] for j in sorted(names)], pd.concat(frames), format)
    whole.header_is_guessed = tables[0].header_is_guessed
    whole.levels = {k: v for table in tables for k, v in (table.levels or {}).items()}
    if all(table.value_codes == tables[0].value_codes for table in tables):
        whole.value_codes = tables[0].value_codes
    return whole


def _gather_remarks(whole: Table, parts: list[Part], wanted: Collection[str]) -> None:
    """Give each remark once, after the sources that it is about."""
    notes, doubts = defaultdict[str, dict](dict), defaultdict[str, dict](dict)
    used = [name for name in wanted if any(part.table.has(name) for part in parts)]
    for file, sheet, table in parts:
        absent = [f"There is no column {n!r}." for n in used if not table.has(n)]
        source = {f"{file} {sheet}".strip(): None}
        for note in ["Joined by column name.", *table.notes]:
            notes[note] |= source
        for doubt in table.warnings + (absent if len(table.frame) else ["No rows."]):
            doubts[doubt] |= source
    whole.notes = [f"{listed(sources)}: " + note for note, sources in notes.items()]
    whole.warnings = [f"{listed(names)}: " + doubt for doubt, names in doubts.items()]


def _skip_rows(table: Table) -> None:
    if asked := as_list(table.format.skip_rows):
        if absent := np.setdiff1d(asked, table.rows).tolist():
            cause = f"Row {absent[0]} is not a row of data."
            raise refusal(cause, "Leave it out of {skip_rows}.")
        skipped = np.isin(table.rows, asked)
        table.note(f"Left out {table.some_rows(skipped)}, as asked.")
        table.keep(~skipped)
    if not len(table.frame):
        raise refusal(f"It has no rows below its header, {listed(table.names)}.")
