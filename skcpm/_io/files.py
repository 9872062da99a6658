"""Read files, folders, patterns and frames as one table."""

import glob
import gzip
import io
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import charset_normalizer
import pandas as pd

from skcpm._checks import listed, warn
from skcpm._data.table import as_pandas, is_frame
from skcpm._export import PathLike
from skcpm._io.formats import binary, labelled, nested
from skcpm._io.formats.delimited import split_text
from skcpm._io.formats.header import grid_tables, typed_table
from skcpm._io.formats.stack import Part, stack
from skcpm._io.table import LIMITS, Format, Table, as_list, check_signs, check_size
from skcpm._messages import Either, Option, message_of, refusal, replace_options

Source: TypeAlias = PathLike | Sequence[PathLike] | pd.DataFrame
_DATA: tuple[str, ...] = (
    "csv",
    "tsv",
    "txt",
    "json",
    "jsonl",
    "ndjson",
    "xlsx",
    "parquet",
    "gz",
)
_DATA += ("sav", "zsav", "dta")
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old .xls workbook, or one with a password",
    b"\x93NUMPY": "a NumPy array, which has no ids",
}
# Take the first of these encodings that decodes the whole file. By default the detector
# also judges whether the result reads like prose, which a table of ratings does not: it
# then takes a short UTF-8 file with "€" or "−" for Windows-1252.
_DECODING: dict[str, Any] = {"cp_isolation": ["utf_8", "utf_16", "utf_32", "cp1252"]}
_DECODING |= {"steps": 1, "chunk_size": 1, "threshold": 1e9}
_DECODING |= {"preemptive_behaviour": False}


def source_name(source: Source) -> str:
    """Name a source without its folder, which a shared report should not show."""
    if is_frame(source):
        return "The frame"
    names = [Path(path).name or os.fspath(path) for path in as_list(source)]
    return ", ".join(names[:3]) + (", ..." if len(names) > 3 else "")


@contextmanager
def about(source: Source, role: str | None = None) -> Iterator[None]:
    """Name the source in any error, and its `role` as `for_table` does."""
    name = f"{source_name(source)}: "
    try:
        try:
            yield
        except RecursionError:
            check_size(float("inf"), "levels of nesting")
    except ValueError as error:
        text = for_table(message_of(error), role)
        raise ValueError(text if text.startswith(name) else name + text) from None


def for_table(message: str, role: str | None) -> str:
    """Mark the options in `message` as those of a second file, such as "items".

    Of answers that lie in the ratings' own file ("own predictions"), only `missing` is.
    """
    own, _, table = (role or "").rpartition(" ")

    def mark(option: Option | Either) -> Option | Either:
        if isinstance(option, Either) or (own and option.name != "missing"):
            return option
        return replace(option, table=table or option.table)

    return replace_options(message, mark)


def find_files(source: Source) -> tuple[list[Path], list[Path]]:
    """Return the files that `source` names, and what else its folders hold."""
    files, others = dict[Path, Path](), []
    for path in map(Path, map(os.path.expanduser, as_list(source))):
        found = [path]
        if path.is_dir():  # Spreadsheet programs mark an open file with one named ~$...
            held = sorted(p for p in path.iterdir() if p.name[0] not in ".~")
            found = [p for p in held if p.suffix[1:].lower() in _DATA and p.is_file()]
            others += sorted({*held} - {*found})
        elif not path.exists() and (matches := glob.glob(str(path), recursive=True)):
            found = sorted(filter(Path.is_file, map(Path, matches)))
        files |= {file.resolve(): file for file in found}
    return list(files.values()), others


def read_table(
    source: Source, wanted: list[str], format: Format, fold: nested.Fold = None
) -> Table:
    """Read any source. The `wanted` names help to find a header and nested fields.

    Given further names in `fold`, the many rare keys of sparse mappings may share a column.
    """
    fold = None if fold is None else [*fold, *wanted]
    paths, others = find_files([] if is_frame(source) else source)
    if is_frame(source):
        parts = [Part("", "", typed_table(as_pandas(source), format))]
    else:
        parts = _read_files(paths, wanted, format, fold)
    table = stack(parts, wanted)
    if others:
        table.warnings.append(f"Did not read {listed(p.name for p in others)} in it.")
    nested.unnest(table, wanted, fold)
    for doubt in table.warnings:
        warn(doubt)
    return table


def _read_files(
    paths: list[Path], wanted: list[str], format: Format, fold: nested.Fold
) -> list[Part]:
    if not paths:
        fix = 'For files in its subfolders, give a pattern such as "data/*/*.csv".'
        raise refusal(f"It holds no file that ends in .{', .'.join(_DATA)}.", fix)
    check_size(sum(path.stat().st_size for path in paths), "bytes")
    root = os.path.commonpath([os.path.abspath(path.parent) for path in paths])
    parts, first_with, n_bytes = list[Part](), dict[int, str](), 0
    for path in paths:
        name = Path(os.path.relpath(path, root)).as_posix()
        with about(path):
            data = _read_bytes(path, n_bytes)
            first = first_with.setdefault(hash(data), name) if paths[1:] else name
            # Two raters with a file each may have given the very same answers.
            if first == name or "file" in wanted:
                parts += [Part(name, *t) for t in _parse(data, wanted, format, fold)]
            else:
                parts[-1].table.warnings.append(f"Left out {name}, a copy of {first}.")
        n_bytes += len(data)
    return parts


def _read_bytes(path: Path, n_before: int) -> bytes:
    most = LIMITS["bytes"] - n_before + 1
    with path.open("rb") as file:
        data = file.read(path.stat().st_size or most)  # A pipe has no size.
    if data.startswith(b"\x1f\x8b"):
        with binary.unless_damaged("gzip file"), gzip.open(io.BytesIO(data)) as packed:
            data = packed.read(most)
    check_size(n_before + len(data), "bytes")
    for start, kind in _OTHER_FORMATS.items():
        if data.startswith(start):
            raise refusal(f"It is {kind}. Save it as CSV, TSV, JSON, xlsx or Parquet.")
    return data


def _parse(
    data: bytes, wanted: list[str], format: Format, fold: nested.Fold
) -> list[tuple[str, Table]]:
    """Return the tables in a file, each after the name of its sheet."""
    if data.startswith(b"PK\x03\x04"):
        return binary.read_sheets(data, wanted, format)
    if format.sheet is not None:
        raise refusal("It is not an xlsx workbook:", "leave out {sheet}.")
    if data.startswith(b"PAR1\x15"):
        return [("", typed_table(binary.read_parquet(data), format))]
    if labelled.START.match(data):
        return [("", labelled.read_labelled(data, format))]
    check_signs(data, b",;\t|\n", "fields")  # Decoding can take four times the memory.
    data, encoding = _as_utf8(data, format.encoding)
    if format.sep is None and nested.JSON_START.match(data):
        tables = [typed_table(nested.read_json(data, wanted, fold), format)]
    else:
        tables = grid_tables(split_text(data, wanted, format.sep), wanted, format)
    if encoding == "cp1252" and not format.encoding:
        tables[0].note("Read as Windows-1252;", "if that is wrong, pass {encoding}.")
    return [("", table) for table in tables]


def _as_utf8(data: bytes, encoding: str | None) -> tuple[bytes, str]:
    if encoding is not None:
        try:
            return data.decode(encoding).removeprefix("\ufeff").encode(), encoding
        except (LookupError, UnicodeError) as error:
            fix = "{encoding} cannot read it: {}."
            raise refusal("", fix, error, encoding=encoding) from None
    if (match := charset_normalizer.from_bytes(data, **_DECODING).best()) is None:
        cause = "It is no known format, nor text in UTF-8, UTF-16 or Windows-1252."
        raise refusal(cause, "Name any other encoding, as in {encoding='shift_jis'}.")
    is_utf8 = match.encoding == "utf_8" and not match.bom
    return data if is_utf8 else str(match).encode(), match.encoding
