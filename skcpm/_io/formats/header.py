"""Find the header in a grid of text, and make a table of the rows below it."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skcpm._data.spelling import as_number, clean, name_key
from skcpm._io.table import Format, Table, as_list
from skcpm._messages import Option, refusal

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


def typed_table(frame: pd.DataFrame, format: Format) -> Table:
    """Return a frame as a table, with its index if that has a name."""
    named = [n for n in frame.index.names if n is not None and n not in frame.columns]
    frame = frame.reset_index(named) if named else frame
    columns = frame.columns if frame.columns.nlevels > 1 else zip(frame.columns)
    frame = frame.set_axis(range(frame.shape[1]), axis=1).set_axis(
        range(1, len(frame) + 1)
    )
    return _table(
        [list(map(clean, name)) for name in columns], frame.dropna(how="all"), format
    )


def _table(levels: list[list[str]], frame: pd.DataFrame, format: Format) -> Table:
    """Name each column by its parts in the rows of the header."""
    parts = [list(dict.fromkeys(filter(None, own))) for own in levels]
    names = header_names([" ".join(own) for own in parts])
    joined = {name: own for name, own in zip(names, parts, strict=True) if own[1:]}
    return Table(names, frame, format, levels=joined)


def _levels(rows: np.ndarray) -> list[list[str]]:
    """Return each column's names. An upper one holds for the unnamed columns to its right."""
    levels = [list(map(clean, column)) for column in rows.T]
    uses = Counter(own[-1] for own in levels)
    recurring = [j for j, own in enumerate(levels) if own[-1] and uses[own[-1]] > 1]
    # A column past the last of several like blocks, as for remarks, belongs to none.
    for left, own in pairwise(levels[: recurring[-1] + 1] if recurring else levels):
        if own[-1] and left[-1] and len({*left}) > 1:
            n_empty = next(k for k, name in enumerate(own) if name)
            own[:n_empty] = left[:n_empty]
    return levels


def grid_tables(grid: Grid, wanted: Collection[str], format: Format) -> list[Table]:
    """Return a table for each header: files that were joined end to end have several."""
    whole = Table([], grid.frame, format := replace(format, sep=grid.sep or None))
    whole.keep(_filled(grid.frame))
    if not len(frame := whole.frame):
        return [whole]
    rows, tables = _header_rows(whole, wanted), []
    top = min(rows, default=0)
    again = top + _headers_again(frame.iloc[top:], wanted) if rows else []
    for start, stop in zip([top, *again], [*again, None], strict=True):
        own = [row - top + start for row in rows if row - top + start < len(frame)]
        header = frame.iloc[own].to_numpy(object)
        body = frame.iloc[max(own, default=-1) + 1 : stop]
        levels = _levels(header) if rows else [[str(j + 1)] for j in frame]
        table = _table(levels, body, format)
        table.header_is_guessed = format.header_row is None
        if grid.sep and np.ptp(grid.widths) and any(count_wanted(header, wanted)):
            _check_widths(table, grid.widths[frame.index[own] - 1].max(), grid.widths)
        width = len(table.names)  # Drop the padding, which no name or value reaches.
        while not (any(header[:, width - 1]) or _filled(body[[width - 1]]).any()):
            width -= 1
        table.names, table.frame = table.names[:width], body.iloc[:, :width]
        tables.append(table)
    if len(again):
        found = whole.some_rows(np.array(again))
        whole.note(f"The header comes again in {found}; columns were matched by name.")
    tables[0].notes += whole.notes
    tables[0].warnings += filter(None, [grid.doubt])
    return tables


def _filled(frame: pd.DataFrame) -> np.ndarray:
    """Mark the rows that hold anything."""
    filled = np.zeros(len(frame), bool)
    for _, column in frame.items():
        filled |= ~column.isin(["", " ", "\t", "\xa0", "\ufeff"]).to_numpy(bool)
        if filled.all():
            break
    return filled


def _header_rows(table: Table, wanted: Collection[str]) -> list[int]:
    """Return the positions of the header's rows, as given or else as found."""
    given = as_list(table.format.header_row)
    if given == [0]:
        return []
    for row in (row for row in given if row not in table.frame.index):
        raise refusal(f"Row {row!r} is empty.", "Count {header_row} from 1.")
    n_rows = max(10, min(HEAD, 200_000 // table.frame.shape[1]))
    head = table.frame.iloc[:n_rows].to_numpy(object)
    rows = sorted(map(table.frame.index.get_loc, {*given})) or [
        _find_header(table, head, wanted)
    ]
    if rows[0]:
        start = " ".join(filter(None, head[0]))[:60]
        remark = f"what lies above it ({start!r}) was not read."
        table.note(f"The header is row {table.row(rows[0])}; {remark}")
    return rows


def _find_header(table: Table, head: np.ndarray, wanted: Collection[str]) -> int:
    """Take the first row with the most wanted names; failing that, the first full one."""
    filled = (head[:, 1:] != "").sum(axis=1) + 1  # An index column may have no name.
    found, full = count_wanted(head, wanted), filled >= 0.75 * np.median(filled)
    top = max(range(len(head)), key=lambda i: (found[i], full[i]))
    below = {*head[top + 1 :].flat} - {""}
    if any(len(row) > 1 and row <= below for row in ({*r} - {""} for r in head[:top])):
        cause = f"Row {table.row(top)} seems to be the header, but data lie above it."
        fix = (
            "If they are not needed, pass {header_row}; for no header, {header_row=0}."
        )
        raise refusal(cause, fix, header_row=int(table.rows[top]))
    if table.format.skip_rows is None and not table.format.number_columns:
        _refuse_two_rows(table, head[:, (head[top + 1 :] != "").any(axis=0)], top)
    return top


def _refuse_two_rows(table: Table, head: np.ndarray, top: int) -> None:
    """Stop if the header names each column only together with the row above or below it."""

    def names_each(rows: np.ndarray) -> bool:
        names = [" ".join(own).strip() for own in _levels(rows)]
        return all(names[1:]) and len({*names}) == len(names)

    for upper in () if names_each(head[[top]]) else (top - 1, top):
        if not 0 <= upper < len(head) - 2 or not names_each(head[upper : upper + 2]):
            continue
        lower, below = head[upper + 1], head[upper + 2 :]
        words = {text for text in lower[1:] if text and as_number(clean(text)) is None}
        are_new = (
            len(words) > 1
            and not words & {*below.flat}
            and not {*lower[1:]} - words - {""}
        )
        has_no_id = lower[0] in ("", head[upper, 0]) and all(below[:, 0])
        if upper < top or are_new or has_no_id:
            rows = table.rows[upper : upper + 2].tolist()
            raise refusal(
                f"Rows {rows[0]} and {rows[1]} seem to name the columns together.",
                "If so, pass {header_row}; if not, {}.",
                Option("header_row", int(table.rows[top])),
                header_row=rows,
            )


def _headers_again(frame: pd.DataFrame, wanted: Collection[str]) -> np.ndarray:
    """Return the positions of later rows that are headers, like the first row."""
    first = frame.iloc[:1].to_numpy(object)[0]
    header = [text for text in first if text]
    keys = set(map(name_key, header))
    needed = keys.intersection(map(name_key, wanted))
    spellings = [own for n in header for own in (n, n.lower(), n.title(), n.upper())]
    spellings += [f"\ufeff{header[0]}", f'\ufeff"{header[0]}"']
    # In whatever order its columns come, one of the first two will have a known name.
    hits = (frame[j].isin(spellings) for j in np.flatnonzero(first)[:2])
    found = np.unique(np.concatenate(list(map(np.flatnonzero, hits))))[1:]
    if not 0 < len(found) <= len(frame) / 2:  # With more, the name is a class as well.
        return found[:0]
    rows = frame.iloc[found].to_numpy(object)
    theirs = [{name_key(clean(t).strip('"')) for t in row if t} for row in rows]
    least = min(len(keys), 2) if needed else len(keys)
    found = found[[k >= needed and len(k & keys) >= least for k in theirs]]
    others = frame.iloc[:HEAD].drop(frame.index[[0, *found]], errors="ignore")
    # In a table with no header, later rows may well equal the first.
    is_data = not needed and {*header} <= {*others.to_numpy(object).flat}
    return found[:0] if is_data else found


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
