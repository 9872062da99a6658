"""Read SPSS and Stata files, with their value labels and missing codes."""

import io
import re
import warnings
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from skcpm._checks import import_extra
from skcpm._data.spelling import as_number, clean
from skcpm._io.formats.binary import unless_damaged
from skcpm._io.formats.header import typed_table
from skcpm._io.table import Format, Table, check_size

# Before Stata 13, a file starts with its version, its byte order and a 1.
START = re.compile(rb"\$FL[23]|<stata_dta>|[h-s][\x01\x02]\x01")


def read_labelled(data: bytes, format: Format) -> Table:
    """Return the file, in which a column whose values all have labels holds those."""
    kind = "SPSS" if data.startswith(b"$") else "Stata"
    library = import_extra("pyreadstat", extra="files", purpose=f"Reading {kind}")
    parse = delayed(library.read_sav if kind == "SPSS" else library.read_dta)

    def read(**options: bool) -> tuple[pd.DataFrame, Any]:
        # In a worker, since a damaged file can crash the library and its whole process.
        task = parse(io.BytesIO(data), encoding=format.encoding, **options)
        try:
            return Parallel(n_jobs=2, backend="loky")([task])[0]
        except BrokenExecutor:
            raise OSError("it is damaged") from None

    with unless_damaged(f"{kind} file"), warnings.catch_warnings(action="ignore"):
        about = read(metadataonly=True, user_missing=True)[1]
        check_size((about.number_rows or 0) * about.number_columns, "fields")
        frame = read()[0]  # With missing codes as NaN.
    codes = {}
    for name, labels in about.variable_value_labels.items():
        if name in frame:
            values = _scale(frame[name], labels, about.missing_ranges.get(name, []))
            if values:
                points = pd.Index(list(values.values())).get_indexer(frame[name])
                # Across a gap, as before 99 for "Don't know", there is no sure order.
                is_even = len({*np.diff(list(values.values()))}) <= 1
                frame[name] = pd.Categorical.from_codes(points, list(values), is_even)
                codes[clean(name)] = values
    table = typed_table(frame, format)
    table.value_codes = codes
    return table


def _scale(column: pd.Series, labels: dict, missing: list[dict]) -> dict[str, float]:
    """Return the code of each label, lowest first, or nothing unless all values have one."""
    codes = sorted(code for code in labels if not isinstance(code, str))
    codes = [c for c in codes if not any(m["lo"] <= c <= m["hi"] for m in missing)]
    used = set(column.dropna())
    if len({*np.diff(codes)}) > 1:  # Leave out unused codes that lie apart.
        codes = [c for c in codes if c in used or c - 1 in codes or c + 1 in codes]
        codes = [c for c in codes if min(abs(c - u) for u in used or [c]) < len(codes)]
    found = {clean(labels[code]): code for code in codes}
    return (
        found
        if used <= {*codes} and len(found) == len(codes) and "" not in found
        else {}
    )


def use_codes(table: Table, positions: list[int], labels: Sequence | None) -> None:
    """Put the codes back if the user's classes are numbers, or the columns' labels differ."""
    by_name = table.value_codes = dict(table.value_codes or {})
    codes = [by_name.get(name) for name in table.named(positions)]
    are_numbers = labels and all(as_number(clean(c)) is not None for c in labels)
    if are_numbers and all(
        own and {*map(clean, labels or ())} & {*own} for own in codes
    ):
        are_numbers = False  # The value labels are numbers themselves.
    if are_numbers or any(own != codes[0] for own in codes):
        for j, own in zip(positions, codes, strict=True):
            if own:
                table.set(j, table.frame[j].astype(object).map(own))
                by_name.pop(table.names[j], None)
