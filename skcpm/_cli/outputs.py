"""Check the files that a command will write, and write its tables."""

from argparse import Namespace
from pathlib import Path

import pandas as pd

from skcpm._checks import import_extra, listed
from skcpm._cli.arguments import OUTPUTS
from skcpm._export import (
    check_replaceable,
    csv_bytes,
    parquet_bytes,
    write_whole,
    xlsx_bytes,
)
from skcpm._io.files import find_files
from skcpm._io.table import as_list

# The endings that a table may have, and the package of the "files" extra that each needs.
_TABLES = {".csv": None, ".xlsx": "openpyxl", ".parquet": "pyarrow"}
_REPORTS = {".tex": None, ".md": None, ".csv": None, ".xlsx": "openpyxl"}
_MOST_XLSX_ROWS = 2**20 - 1


def check_outputs(args: Namespace) -> None:
    """Find out before the work, not after it, that a file cannot or must not be written."""
    outputs = {n: path for n in OUTPUTS if (path := getattr(args, n, None))}
    # Every other path is an input, so that a new command is guarded from the start.
    given = (
        v
        for n, values in vars(args).items()
        if n not in outputs
        for v in as_list(values)
    )
    inputs = find_files([value for value in given if isinstance(value, Path)])[0]
    if len({path.resolve() for path in outputs.values()}) < len(outputs):
        raise ValueError("Two outputs name the same file. Give each its own.")
    for name, path in outputs.items():
        flag = f"--{name.replace('_', '-')}"
        if path.is_dir() or not path.parent.is_dir():
            raise ValueError(
                f"{flag} needs a file in a folder that exists; got {path}."
            )
        if name == "html":
            import_extra("matplotlib", extra="plot", purpose=flag)
        else:
            _check_ending(path, flag, _REPORTS if name == "table" else _TABLES)
        if path.is_file() and any(i.exists() and path.samefile(i) for i in inputs):
            raise ValueError(
                f"{flag} would overwrite {path}, which the command reads. Follow {flag} "
                f"with another name: that of the file to write."
            )
        check_replaceable(path, overwrite=args.force)


def _check_ending(path: Path, flag: str, endings: dict) -> None:
    if path.suffix.lower() not in endings:
        raise ValueError(f"{flag} must end in one of {listed(endings)}; got {path}.")
    if package := endings[path.suffix.lower()]:
        import_extra(package, extra="files", purpose=f"{flag} {path.name}")


def check_fits(path: Path, n_rows: int) -> None:
    """Refuse a table that is too long for the format of `path`."""
    if path.suffix.lower() == ".xlsx" and n_rows > _MOST_XLSX_ROWS:
        raise ValueError(
            f"{path} would have {n_rows:,} rows, more than a sheet holds. Use .csv or .parquet."
        )


def write_table(table: pd.DataFrame, path: Path, *, overwrite: bool) -> None:
    """Write `table` in the format that the ending of `path` names."""
    if path.suffix.lower() == ".parquet":
        content = parquet_bytes(table)
    elif path.suffix.lower() == ".xlsx":
        content = xlsx_bytes({"predictions": table})
    else:
        content = csv_bytes(table)
    write_whole(path, content, overwrite=overwrite)
