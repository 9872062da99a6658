"""Split delimited text into a grid, with nothing interpreted."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from importlib.util import find_spec
from itertools import islice

import numpy as np
import pandas as pd

from skcpm._data.spelling import name_key
from skcpm._io.formats.header import HEAD, Grid
from skcpm._io.table import check_size
from skcpm._messages import refusal

# Text as written: Arrow holds it in a fraction of the time and memory that Python does.
_AS_WRITTEN: dict = {"dtype": "utf8[pyarrow]" if find_spec("pyarrow") else object}
_AS_WRITTEN |= {"na_filter": False, "skip_blank_lines": False}


def split_text(data: bytes, wanted: Collection[str], sep: str | None) -> Grid:
    """Return the fields of UTF-8 text. The `wanted` names help to find its separator."""
    if b"\0" in data:  # pandas would end a field there, and lose the rest.
        fix = "If it is UTF-16 with no byte-order mark, pass {encoding='utf-16-le'}."
        raise refusal("It holds NUL characters, so it may be damaged.", fix)
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    sep = sep or _find_separator(data[: 2**18].decode(errors="ignore"), wanted)
    if not sep.isascii():  # pandas splits on one byte.
        data, sep = data.replace(sep.encode(), b"\x1f"), "\x1f"
    marks = data.translate(None, bytes({*range(256)} - {*f'{sep}\n"'.encode()}))
    if not data.endswith(b"\n"):
        marks += b"\n"
    is_end = np.frombuffer(marks.replace(b'"', b""), np.uint8) == ord("\n")
    widths = np.diff(np.flatnonzero(is_end).astype(np.int32), prepend=np.int32(-1))
    spans = b'"' in marks.replace(b'""', b"")  # Some quote runs past a separator.
    # TSV is mostly written with no quoting at all.
    literal = spans and sep == "\t" and _has_even_tabs(data)
    if sep == " " or (spans and not literal):
        widths = _count_fields(data, sep)
    columns = range(widths.max(initial=1))
    check_size(len(widths) * len(columns), "fields")
    quoting = csv.QUOTE_NONE if literal else csv.QUOTE_MINIMAL
    style = _AS_WRITTEN | {"sep": sep, "quoting": quoting, "names": columns}
    try:
        frame = pd.read_csv(io.BytesIO(data), skipinitialspace=b" " in data, **style)
    except pd.errors.ParserError:
        cause = f"A quote in row {len(widths)} is never closed."
        raise refusal(cause, "Close or remove it.") from None
    frame.index += 1
    runs_on = spans and len(frame) < is_end.sum()
    grid = Grid(frame, sep, widths)
    return grid._replace(doubt=_doubt_quotes(data, grid)) if runs_on else grid


def _has_even_tabs(data: bytes) -> bool:
    return len({line.count(b"\t") for line in io.BytesIO(data) if line.strip()}) == 1


def _count_fields(data: bytes, sep: str, *, strict: bool = False) -> np.ndarray:
    """Count the fields of each row, which pandas does not tell."""
    file = io.TextIOWrapper(io.BytesIO(data), "utf-8")
    rows = csv.reader(file, delimiter=sep, skipinitialspace=True, strict=strict)
    usual = csv.field_size_limit(len(data) + 1)
    try:
        return np.fromiter(map(len, rows), np.int32)
    finally:
        csv.field_size_limit(usual)


def _find_separator(text: str, wanted: Collection[str]) -> str:
    """Prefer the separator that shows the wanted names, then the most regular one."""
    if declared := re.match(r'"?sep=([^\w\s"]|\t)', text):  # Excel's own convention.
        return declared[1]
    keys = set(map(name_key, wanted))

    def merit(sep: str) -> tuple[bool, int, float]:
        rows: list[list[str]] = []
        reader = csv.reader(io.StringIO(text), delimiter=sep, skipinitialspace=True)
        with suppress(csv.Error):  # A very long field: the rows before it will do.
            rows.extend(filter(any, islice(reader, HEAD)))
        if not (widths := Counter(len(row) for row in rows if len(row) > 1)):
            return False, 0, 0.0
        found = len(keys.intersection(map(name_key, set().union(*rows))))
        # Prose has spaces too, so they separate only where nothing else does.
        usual = sep != " " and widths.total() > len(rows) / 2
        return usual, found, max(widths.values()) / len(rows)

    # A comma comes after the other signs, since it may be a decimal one.
    best = max((sep for sep in "\t;|, " if sep in text), key=merit, default=",")
    return best if any(merit(best)) else ","


def _doubt_quotes(data: bytes, grid: Grid) -> str:
    """Catch a stray quote, which makes one field of all the rows up to the next one."""
    per_row, lost = max(int(np.median(grid.widths)) - 1, 1), {}
    for _, column in grid.frame.items():
        for row, text in column[column.str.contains("\n", regex=False)].items():
            counts = [line.count(grid.sep) for line in text.rstrip().split("\n")]
            whole = len(counts) > 3 and min(counts[1:-1]) == per_row
            if whole or 0 < sum(counts) == per_row * (len(counts) - 1):
                lost[row] = len(counts) - 1
    if not lost:
        return ""
    doubt = f"A quote in row {min(lost)} runs on over lines that look like rows; "
    doubt += f"{sum(lost.values()):,} may be lost so. If they are, close or remove it."
    try:
        _count_fields(data, grid.sep, strict=True)
    except csv.Error:
        raise refusal(doubt) from None
    return doubt
