"""Find the header in a grid of text, and make a table of the rows below it."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skcpm._data.spelling import clean, name_key
from skcpm._io.table import Format, Table, as_list
from skcpm._messages import advise, refusal

HEAD = 200  # How many rows are searched for the separator and the header.


class Grid(NamedTuple):
    """The fields of a text file or a sheet, padded with "", indexed by row from 1."""

    frame: pd.DataFrame
    sep: str = ""
    widths: Any = None  # Of the rows of a text file, before they were padded.
    doubt: str = ""


def header_names(header: Collection[object]) -> list[str]:
    """Return the names in a header, with one made up for each column that has none."""
    return [clean(name) or f"Unnamed: {j}" for j, name in enumerate(header)]


def count_wanted(rows: np.ndarray, wanted: Collection[str]) -> list[int]:
    """Count the `wanted` names in each row."""
    keys = set(map(name_key, wanted))
    named = {text: key for text in set(rows.flat) if (key := name_key(text)) in keys}
    return [len({named[text] for text in row if text in named}) for row in rows]


def grid_tables(grid: Grid, wanted: Collection[str], format: Format) -> list[Table]:
    """Return a table for each header: files that were joined end to end have several."""
    whole = Table([], grid.frame, format := replace(format, sep=grid.sep or None))
    whole.keep(_filled(grid.frame))
    if not len(frame := whole.frame):
        return [whole]
    top, tables = _find_header(whole, wanted), []
    again = top + _headers_again(frame.iloc[top:], wanted)
    is_ragged = grid.sep and np.ptp(grid.widths)
    for start, stop in zip([top, *again], [*again, None], strict=True):
        header = frame.iloc[start : start + 1].to_numpy(object)
        table = Table(header_names(header[0]), frame.iloc[start + 1 : stop], format)
        if is_ragged and (count_wanted(header, wanted)[0] or not wanted):
            _check_widths(table, grid.widths[frame.index[start] - 1], grid.widths)
        width = len(table.names)  # Drop the padding, which no name or value reaches.
        while not header[0, width - 1] and not _filled(table.frame[[width - 1]]).any():
            width -= 1
        table.names, table.frame = table.names[:width], table.frame.iloc[:, :width]
        tables.append(table)
    if len(again):
        rows = whole.some_rows(again)
        whole.note(f"The header comes again in {rows}; columns were matched by name.")
    tables[0].notes += whole.notes
    tables[0].warnings += filter(None, [*whole.warnings, grid.doubt])
    return tables


def _filled(frame: pd.DataFrame) -> np.ndarray:
    """Mark the rows that hold anything."""
    filled = np.zeros(len(frame), bool)
    for _, column in frame.items():
        filled |= ~column.isin(["", " ", "\t", "\xa0", "\ufeff"]).to_numpy(bool)
        if filled.all():
            break
    return filled


def _find_header(table: Table, wanted: Collection[str]) -> int:
    """Take the first row with the most wanted names; failing that, the first full one."""
    n_rows = max(10, min(HEAD, 200_000 // table.frame.shape[1]))
    head, given = table.frame.iloc[:n_rows].to_numpy(object), table.format.header_row
    filled = (head[:, 1:] != "").sum(axis=1) + 1  # An index column may have no name.
    found, full = count_wanted(head, wanted), filled >= 0.75 * np.median(filled)
    top = max(range(len(head)), key=lambda i: (found[i], full[i]))
    if given is not None:
        if given not in table.frame.index:
            raise refusal(f"Row {given!r} is empty.", "Count {header_row} from 1.")
        top = table.frame.index.get_loc(given)
    start, row = " ".join(filter(None, head[0]))[:60], table.row(top)
    remark = f"The header is row {row}; what lies above it ({start!r}) was not read."
    if given is None and (filled[:top] >= filled[top]).sum() > 2:
        fix = "If that is data too, give the header's row with {header_row}."
        table.warnings.append(advise(remark, fix))
    elif top:
        table.note(remark)
    return top


def _headers_again(frame: pd.DataFrame, wanted: Collection[str]) -> np.ndarray:
    """Return the positions of later rows that are headers, like the first row."""
    header = [text for text in frame.iloc[:1].to_numpy(object)[0] if text]
    keys = set(map(name_key, header))
    needed = keys.intersection(map(name_key, wanted))
    name = next((text for text in header if name_key(text) in needed), header[0])
    spellings = [name, name.lower(), name.title(), name.upper()]
    spellings += [f"\ufeff{name}", f'\ufeff"{name}"']
    hits = (column.isin(spellings) for _, column in frame.iloc[:, :100].items())
    found = np.unique(np.concatenate(list(map(np.flatnonzero, hits))))[1:]
    if not 0 < len(found) <= len(frame) / 2:  # With more, the name is a class as well.
        return found[:0]
    rows = frame.iloc[found].to_numpy(object)
    theirs = [{name_key(clean(t).strip('"')) for t in row if t} for row in rows]
    least = min(len(keys), 2) if needed else len(keys)
    return found[[k >= needed and len(k & keys) >= least for k in theirs]]


def _check_widths(table: Table, width: int, widths: np.ndarray) -> None:
    """Catch a separator too many or too few, which shifts fields into other columns."""
    read = ~table.frame.index.isin(as_list(table.format.skip_rows))
    widths, sep = widths[table.rows - 1], table.format.sep
    if (spilt := _filled(table.frame.iloc[:, width:]) & read).any():
        comma = ", as a number with a decimal comma does" if sep == "," else ""
        named = "if each row starts with a row name, add a name for it to the header"
        raise refusal(
            f"Row {table.row(spilt.argmax())} has {widths[spilt.argmax()]} fields, but "
            f"the header has {width}. Put quotes round any field that holds {sep!r}{comma}.",
            "Or, {}.",
            named if spilt.all() and len(spilt) > 1 else table.how_to_skip(spilt),
        )
    if (short := (widths <= max(table.others(), default=0)) & read).any():
        rows = table.some_rows(short)
        table.note(f"There are fewer fields in {rows}; the last count as empty.")
