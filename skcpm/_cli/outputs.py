"""Check the files that a command will write, and write its tables."""

import warnings
from argparse import Namespace
from pathlib import Path

import pandas as pd

from skcpm._checks import import_extra, listed
from skcpm._export import check_writable, csv_bytes, write_whole, xlsx_bytes
from skcpm._io.files import find_files, read_table
from skcpm._io.table import Format, as_list

_OUTPUTS = ("html", "out", "save_predictions")
# The endings that a table may have, and the package of the "files" extra that each needs.
_TABLES = {".csv": None, ".xlsx": "openpyxl", ".parquet": "pyarrow"}
_MOST_XLSX_ROWS = 2**20 - 1


def check_outputs(args: Namespace) -> None:
    """Find out before the work, not after it, that a file cannot or must not be written."""
    outputs = {n: path for n in _OUTPUTS if (path := getattr(args, n, None))}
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
            _check_ending(path, flag)
        if path.is_file() and path.stat().st_size:
            is_input = any(i.exists() and path.samefile(i) for i in inputs)
            is_like = _is_page(path) if name == "html" else _is_predictions(path, args)
            if is_input or not is_like:
                raise ValueError(
                    f"{flag} would overwrite the data in {path}. Follow {flag} with "
                    f"another name: that of the file to write."
                )
        check_writable(path)


def _is_page(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(14).lower()
    return path.suffix.lower() in (".html", ".htm") or start == b"<!doctype html"


def _is_predictions(path: Path, args: Namespace) -> bool:
    """Tell whether a file holds what `write_table` is given: ids, then predictions."""
    try:
        with warnings.catch_warnings(action="ignore"):
            table = read_table(path, [], Format())
        named = [*(args.item or ()), args.rater, args.order, "item", "rater", "order"]
        named += ["item_id", "rater_id"]
        ids = {table.find(name) for name in named if name}
    except ValueError:
        return False
    others = [name for j, name in enumerate(table.names) if j not in ids]
    are_classes = len(others) > 1 and all(name.startswith("p_") for name in others)
    return are_classes or others == ["prediction"]


def _check_ending(path: Path, flag: str) -> None:
    if path.suffix.lower() not in _TABLES:
        raise ValueError(f"{flag} must end in one of {listed(_TABLES)}; got {path}.")
    if package := _TABLES[path.suffix.lower()]:
        import_extra(package, extra="files", purpose=f"{flag} {path.name}")


def check_fits(path: Path, n_rows: int) -> None:
    """Refuse a table that is too long for the format of `path`."""
    if path.suffix.lower() == ".xlsx" and n_rows > _MOST_XLSX_ROWS:
        raise ValueError(
            f"{path} would have {n_rows:,} rows, more than a sheet holds. Use .csv or .parquet."
        )


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Write `table` in the format that the ending of `path` names."""
    if path.suffix.lower() == ".parquet":
        write_whole(path, table.to_parquet(index=False))
    elif path.suffix.lower() == ".xlsx":
        write_whole(path, xlsx_bytes({"predictions": table}))
    else:
        write_whole(path, csv_bytes(table))
