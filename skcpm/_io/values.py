"""Read a column as numbers, with a decimal point or a decimal comma."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from skcpm._data.spelling import NO_NUMBER, NUMBER, as_number, clean, plain_digits
from skcpm._io.table import Table
from skcpm._messages import refusal

_COMMA = re.compile(r"[+-]?([0-9][0-9. ']*)?,[0-9,]+(\.[0-9]+)?([eE][+-]?[0-9]+)?")
_THOUSANDS = r"[+-]?[1-9][0-9]{{0,2}}([{} '][0-9]{{3}})+([{}][0-9]+)?"
_GROUPED = {signs[0]: re.compile(_THOUSANDS.format(*signs)) for signs in (",.", ".,")}
_WORDS = {"true": 1.0, "false": 0.0, "inf": np.inf, "infinity": np.inf}
_WORDS |= {"+inf": np.inf, "-inf": -np.inf, "-infinity": -np.inf}


def with_decimal_point(table: Table, *positions: int) -> list[str]:
    """Return the distinct fields of some columns, with any number spelt as Python does."""
    names = table.text(*positions).names.tolist()
    texts = list(map(plain_digits, names))
    decimal = table.format.decimal or _find_decimal(table, texts, positions)
    grouping = "." if decimal == "," else ","

    def respell(text: str, original: str) -> str:
        if _GROUPED[grouping].fullmatch(text):
            text = re.sub(f"[{grouping} ']", "", text)
        text = text.replace(decimal, ".")
        return text if NUMBER.fullmatch(text) else original

    return list(map(respell, texts, names))


def _find_decimal(table: Table, texts: list[str], positions: Sequence[int]) -> str:
    unsure = [text for text in texts if "," in text and _COMMA.fullmatch(text)]
    if not all(map(_GROUPED[","].fullmatch, unsure)):
        return ","
    if any(text.count(",") > 1 or "." in text for text in unsure):
        return "."
    # With semicolons, 1.234 can be a thousand and more, unless 7 is written 7.000.
    if not unsure and table.format.sep == ";" and any(map(str.isdigit, texts)):
        points = [text for text in texts if "." in text and NUMBER.fullmatch(text)]
        unsure = points if all(map(_GROUPED["."].fullmatch, points)) else []
    if unsure:
        mask = table.text(*positions).codes == texts.index(unsure[0])
        found = f"{unsure[0]!r} in {table.place(mask, *positions)}"
        cause = f"{found} may have a decimal sign or a thousands separator."
        raise refusal(cause, "Give the decimal sign: {decimal=','} or {decimal='.'}.")
    return "."


def parse_numbers(table: Table, position: int) -> tuple[np.ndarray, np.ndarray]:
    """Return a column as floats, NaN where missing, and a mask of the fields that are text."""
    values, no_text = table.frame[position], np.zeros(len(table.frame), bool)
    if values.dtype.kind in "biuf":
        return values.to_numpy(float, na_value=np.nan), no_text
    if code_of := (table.value_codes or {}).get(table.names[position]):
        return values.astype(object).map(code_of).to_numpy(float), no_text
    european = table.format.decimal == "," or table.format.sep == ";"
    if values.dtype == object and not european:  # As from JSON.
        fields = values.tolist()
        # Python reads the age band "18_24" as a number.
        if not any(isinstance(field, str) and "_" in field for field in fields):
            with suppress(ValueError, TypeError, OverflowError):
                return np.array(fields, float).reshape(len(values)), no_text
    if values.dtype.kind == "U" and not european:
        with suppress(ValueError):  # Where Arrow can convert, it is many times faster.
            values = values.mask(values.isin(["", "NA"])).astype("float64[pyarrow]")
            return values.to_numpy(float, na_value=np.nan), no_text
    texts = [text.lower() for text in with_decimal_point(table, position)]
    read = [float(t) if NUMBER.fullmatch(t) else _WORDS.get(t) for t in texts]
    numbers, codes = np.array(read, float), table.text(position).codes
    is_text = np.isnan(numbers) & [bool(t) and t not in NO_NUMBER for t in texts]
    return numbers[codes], is_text[codes]


def read_numbers(
    table: Table, positions: Sequence[int], missing: Collection[object] | None = None
) -> np.ndarray:
    """Return some columns as floats, NaN where empty or `missing`, and refuse any text."""
    absent = list(map(clean, missing or ()))
    codes = [number for number in map(as_number, absent) if number is not None]
    matrix = np.empty((len(table.frame), len(positions)))
    for k, j in enumerate(positions):
        matrix[:, k], is_text = parse_numbers(table, j)
        texts = table.text(j).values() if is_text.any() else matrix[:, k]
        if words := [word for word in pd.unique(texts[is_text]) if word not in absent]:
            bad = np.isin(texts, words[:8])
            cause = f"{words[0]!r} in {table.place(bad, j)} is not a number."
            fix = "" if missing is None else " If it means no answer, pass {missing}."
            skip, absent = table.how_to_skip(bad), absent + words[:8]
            raise refusal(cause, "Correct it, or {}." + fix, skip, missing=absent)
    matrix[np.isin(matrix, codes)] = np.nan
    return matrix


def refuse_fields(
    table: Table, positions: list[int], values: np.ndarray, bad: np.ndarray, rule: str
) -> None:
    """Stop at the first `bad` one of `values`. `rule` is a template, as in `refusal`."""
    if bad.any():
        value = values.flat[bad.argmax()]
        found = "no value" if np.isnan(value) else f"{value:g}"
        raise refusal(f"There is {found} in {table.place(bad, *positions)}, but", rule)
