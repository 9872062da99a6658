"""Read xlsx workbooks and Parquet files."""

import io
import re
import warnings
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from skcpm._checks import import_extra, listed
from skcpm._data.spelling import name_key
from skcpm._io.formats.header import HEAD, Grid, count_wanted, grid_tables
from skcpm._io.table import Format, as_list, check_size, fits
from skcpm._messages import Option, Refusal, advise, refusal

_MERGED = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)""")


@contextmanager
def unless_damaged(kind: str) -> Iterator[None]:
    """Report any failure of a library to parse a file, which has many forms, as one."""
    try:
        yield
    except (Refusal, MemoryError):
        raise
    except Exception as error:
        cause = f"It is not a readable {kind} ({error})."
        fix = "Save it again, or unpack it if it is an archive."
        raise refusal(cause, fix) from error


def read_parquet(data: bytes) -> pd.DataFrame:
    """Return a Parquet file with its own types."""
    parquet = import_extra("pyarrow.parquet", extra="files", purpose="Reading Parquet")
    with unless_damaged("Parquet file"):
        layout = parquet.read_metadata(io.BytesIO(data))
        groups = map(layout.row_group, range(layout.num_row_groups))
        chunks = [g.column(j) for g in groups for j in range(layout.num_columns)]
        check_size(sum(chunk.num_values for chunk in chunks), "fields")
        check_size(sum(chunk.total_uncompressed_size for chunk in chunks), "bytes")
        # Text is read as categories, so that a value which recurs is stored once. Those
        # that were stored as categories are left alone, and so keep their order.
        schema = layout.schema.to_arrow_schema()
        names = [f.name for f in schema if str(f.type) in ("string", "large_string")]
        table = parquet.ParquetFile(io.BytesIO(data), read_dictionary=names).read()
        # Beside a null, long integer ids would otherwise be rounded to floats.
        return table.to_pandas(integer_object_nulls=True, maps_as_pydicts="strict")


def read_sheets(data: bytes, wanted: Collection[str], format: Format) -> list[Any]:
    """Return each table in the chosen sheets, after the title of its sheet."""
    openpyxl = import_extra("openpyxl", extra="files", purpose="Reading xlsx")
    with unless_damaged("xlsx workbook"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # Of styles, never values.
        archive = zipfile.ZipFile(io.BytesIO(data))
        check_size(sum(part.file_size for part in archive.infolist()), "bytes")
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        if not (pages := {page.title: page for page in book.worksheets}):
            raise refusal("It is a workbook with no sheet of fields. Save it again.")
        named = [t for name in as_list(format.sheet) for t in _named(pages, name)]
        chosen, alike = (named, []) if named else _likeliest(pages, wanted)
        grids = {title: Grid(_merged_fields(pages[title], archive)) for title in chosen}
    found = [(t, part) for t in grids for part in grid_tables(grids[t], wanted, format)]
    if len(pages) > len(grids):
        found[0][1].notes.insert(0, f"Read sheet {listed(grids)} of {listed(pages)}.")
    if alike:
        doubt = (
            f"The sheets {listed(alike)} lack some of the columns, and were not read."
        )
        found[0][1].warnings.append(advise(doubt, "Choose sheets with {sheet}."))
    return found


def _fields(page: Any, n_rows: int | None = None) -> pd.DataFrame:
    page.reset_dimensions()  # Some programs state too small a range, which cuts rows off.
    rows, width = {}, 0
    for number, row in enumerate(page.iter_rows(values_only=True), 1):
        if row.count(None) < len(row):
            rows[number], width = row, max(width, len(row))
            check_size(len(rows) * width, "fields")
        if len(rows) == n_rows:
            break
    texts = [list(map(_cell_text, row)) for row in rows.values()]
    padded = [row + [""] * (width - len(row)) for row in texts]
    return pd.DataFrame(padded, pd.Index(rows, dtype=int), dtype=object)


def _cell_text(value: object) -> str:
    # Excel escapes a carriage return so. Other such text, as in slide_x1024_y2048, is meant.
    return "" if value is None else str(value).replace("_x000D_", "\r")


def _merged_fields(page: Any, archive: zipfile.ZipFile) -> pd.DataFrame:
    """Return the fields of a sheet, with a merged cell's value in all that it spans."""
    from openpyxl.utils import range_boundaries

    frame = _fields(page)
    fields, numbers = frame.to_numpy(copy=True), frame.index.to_numpy()
    is_title = (fields != "").sum(axis=1) == 1
    # openpyxl lists merged cells only if it loads a whole workbook at once.
    for span in _MERGED.findall(archive.read(page._worksheet_path)):
        left, top, right, bottom = range_boundaries(span.decode())
        first, stop = np.searchsorted(numbers, [top, bottom + 1])
        if (
            top in numbers[first:stop]
            and left <= fields.shape[1]
            and not is_title[first]
        ):
            fields[first:stop, left - 1 : right] = fields[first, left - 1]
    return pd.DataFrame(fields, frame.index, dtype=object)


def _named(titles: Collection[str], name: str) -> list[str]:
    found = [t for t in titles if name_key(t) == name_key(name) or fits(t, name)]
    if not found:
        cause = f"{name!r} is not among its sheets, {listed(titles, 20)}."
        raise refusal(cause, "Name one of them with {sheet}.")
    return [name] if name in titles else found


def _likeliest(pages: dict[str, Any], wanted: Collection[str]) -> tuple[list, list]:
    """Return the sheets with the most `wanted` names, and others that may hold ratings."""
    heads = {title: _fields(page, HEAD).to_numpy() for title, page in pages.items()}
    found = {t: max(count_wanted(heads[t], wanted), default=-1) for t in heads}
    best = [title for title in found if found[title] == max(found.values())]
    if len(best) > 1 and found[best[0]] >= 0 and "sheet" not in wanted:
        cause = f"Any of the sheets {listed(best)} could be the one to read."
        fix = "Choose with {sheet}, or read them all as one table with {}."
        raise refusal(cause, fix, Option("sheet", best), sheet=best[0])
    least = 1 if "sheet" in wanted else 2  # A sheet of features has one: the item.
    return best, [t for t in found if t not in best and found[t] >= least]
