"""Write files whole or not at all, over nothing that would be lost, with text kept as text.

An output holds a checksum of its own bytes, taken while the checksum was all zeros. So a
file proves by itself that skcpm wrote it and that nobody has changed it. CSV has no room
for one.
"""

import csv
import errno
import hashlib
import io
import os
import re
import shutil
import uuid
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from skcpm._checks import import_extra
from skcpm._messages import refusal

PathLike: TypeAlias = str | os.PathLike[str]

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_MARK, _N_DIGITS = "skcpm-sha256:", 64
_BLANK = _MARK + "0" * _N_DIGITS
_COMMENTS = {".html": "<!-- {} -->\n", ".md": "\n<!-- {} -->\n", ".tex": "% {}\n"}
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")


def write_whole(path: PathLike, content: bytes, *, overwrite: bool) -> None:
    """Replace `path` by `content` in one step, or leave it as it was."""
    target = Path(path).expanduser()
    check_replaceable(target, content, overwrite=overwrite)
    if target.exists() and not target.is_file():  # Such as /dev/stdout.
        target.write_bytes(content)
        return
    target = target.resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        draft.touch(0o600 if target.exists() else 0o666)  # The old one may be private.
        draft.write_bytes(content)
        if target.exists():
            _copy_permissions(target, draft)
        draft.replace(target)
    except OSError as error:  # Name the user's file, not the draft.
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error
    finally:
        if draft.exists():
            draft.unlink()


def check_replaceable(path: Path, content: bytes = b"", *, overwrite: bool) -> None:
    """Refuse to write `content` where something could be lost, unless told to."""
    # A rename would replace a read-only file all the same.
    if path.exists() and not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
        raise PermissionError(errno.EACCES, "The file is read-only", os.fspath(path))
    if overwrite or not path.is_file():
        return
    old = path.read_bytes()
    if old in (b"", content) or (_MARK.encode() in old and _sealed(old) == old):
        return
    if path.suffix.lower() == ".csv":
        reason = "A CSV file cannot show that skcpm wrote it and that it is unedited."
    else:
        reason = "It was edited, or this version of skcpm did not write it."
    cause = f"This would overwrite {path}. {reason}"
    raise refusal(cause, "Name another file, or pass {overwrite=True}.")


def _sealed(content: bytes) -> bytes:
    """Fill in the checksum. It follows the last mark, since users' text may hold one."""
    before, mark, rest = content.rpartition(_MARK.encode())
    after = rest[_N_DIGITS:]
    digest = hashlib.sha256(before + _BLANK.encode() + after).hexdigest()
    return before + mark + digest.encode() + after


def text_bytes(text: str, ending: str) -> bytes:
    """Return a JSON object, a page, Markdown or LaTeX, with its checksum at the end."""
    if ending == ".json":
        fields = text.rstrip().removesuffix("}").rstrip()
        text = f'{fields},\n "checksum": "{_BLANK}"\n}}\n'
    else:
        text += _COMMENTS[ending].format(_BLANK)
    return _sealed(text.encode(errors="replace"))


def parquet_bytes(table: pd.DataFrame) -> bytes:
    """Return a Parquet file, with its checksum among its metadata."""
    arrow = import_extra("pyarrow", extra="files", purpose="Writing Parquet")
    parquet = import_extra("pyarrow.parquet", extra="files", purpose="Writing Parquet")
    columns, buffer = arrow.Table.from_pandas(table, preserve_index=False), io.BytesIO()
    metadata = columns.schema.metadata | {b"checksum": _BLANK.encode()}
    parquet.write_table(columns.replace_schema_metadata(metadata), buffer)
    return _sealed(buffer.getvalue())


def _copy_permissions(old: Path, new: Path) -> None:
    status = old.stat()
    # Windows has no owners of this kind, and only root may give a file to another user.
    with suppress(AttributeError, OSError):
        os.chown(new, -1, status.st_gid)
        os.chown(new, status.st_uid, -1)
    shutil.copymode(old, new)


def undefuse(text: str) -> str:
    """Remove the apostrophe that `csv_bytes` puts before text that starts like a formula."""
    defused = text.startswith("'") and text[1:].lstrip(" ").startswith(_FORMULA_STARTS)
    return text[1:] if defused else text


def csv_bytes(table: pd.DataFrame) -> bytes:
    """Return a CSV file in which no text can be taken for a formula."""

    def defuse(value: Any) -> Any:
        risky = isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS)
        return f"'{value}" if risky else value

    text = table.map(defuse).to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC)
    return text.encode("utf-8-sig")  # Excel needs the mark to read UTF-8.


def xlsx_bytes(tables: dict[str, pd.DataFrame]) -> bytes:
    """Return a workbook with a sheet per table, whose text cells are typed as text."""
    openpyxl = import_extra("openpyxl", extra="files", purpose="Writing xlsx")
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, table in tables.items():
        sheet = book.create_sheet(name)
        for i, row in enumerate([table.columns, *table.itertuples(index=False)], 1):
            for j, value in enumerate(row, 1):
                _set_cell(sheet.cell(i, j), value)
    book.save(buffer := io.BytesIO())
    with zipfile.ZipFile(buffer, "a") as archive:
        archive.comment = _BLANK.encode()
    return _sealed(buffer.getvalue())


def _set_cell(cell: Any, value: Any) -> None:
    # Excel keeps 15 digits, and has no infinity.
    if isinstance(value, int | float) and abs(value) >= 10**15:
        value = str(value)
    if isinstance(value, str):
        cell.value = _NOT_IN_XML.sub(lambda match: f"_x{ord(match[0]):04X}_", value)
        cell.data_type, cell.number_format = "s", "@"
    elif not pd.isna(value):
        cell.value = value
