"""Turn a table of values into columns of text, each estimate with its interval."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

import pandas as pd

from skcpm._analysis.results import StoredTable
from skcpm._stats.measures import MEASURES

ENDS = ("", "_low", "_high")  # Of the columns of an estimate and its interval.
# Columns that name a row. Their values are the user's own, even where they are numbers.
_LABELS = {"rater", "item", "class", "subgroup", "model", "reference", "judge"}
_LABELS |= {"first_choice", "commonest_rating", "question", "answer", "rating"}
_TITLES = {name: row.title for name, row in MEASURES.items() if row.title}
_TITLES |= {"eece": "EECE", "by": "Subgroups", "joint": "Joint interval"}
_TITLES |= {"best": "Best possible (about)"}


class TextColumn(NamedTuple):
    """One column, ready to print. Unless it holds numbers, its values are users' text."""

    title: str
    values: list[str]
    holds_numbers: bool


def title_of(name: str) -> str:
    """Return the name of a measure or a column as a paper would print it."""
    if name.startswith("best_") and name[len("best_") :] in _TITLES:
        return f"Best {_TITLES[name[len('best_') :]]}"
    words = name.removeprefix("n_").replace("_", " ")
    return _TITLES.get(name, words[:1].upper() + words[1:])


def in_sentence(name: str) -> str:
    """Return `title_of` a table, to go in the middle of a sentence."""
    title = title_of(name)
    return title if title.startswith("Krippendorff") else title.lower()


def one_line(text: object) -> str:
    """Return `text` with a space for each line break or other unprintable character."""
    return "".join(c if c.isprintable() else " " for c in str(text))


def text_columns(table: StoredTable, digits: int | None = None) -> list[TextColumn]:
    """Format `table`, with ``x``, ``x_low`` and ``x_high`` as one column, "0.2 [0.1, 0.3]"."""
    columns = []
    for name, ends in _with_ends(list(table)):
        values = table[name] if name in table else [None] * len(table[ends[0]])
        if ends:
            rows = zip(values, *(table[end] for end in ends), strict=True)
            texts, numeric = [_estimate(row, digits) for row in rows], True
        elif name in _LABELS or any(isinstance(v, str | bool | tuple) for v in values):
            texts, numeric = [_label(name, value) for value in values], False
        else:
            texts, numeric = [_number(name, value, digits) for value in values], True
        columns.append(TextColumn(title_of(name), texts, numeric))
    return columns


def split_columns(
    columns: list[TextColumn], fits: Callable[[list[TextColumn]], bool]
) -> list[list[TextColumn]]:
    """Split a table into parts that fit a page's width. Each repeats the rows' names."""
    names = list(takewhile(lambda c: not c.holds_numbers, columns)) or columns[:1]
    parts = [list(names)]
    for column in columns[len(names) :]:
        if len(parts[-1]) > len(names) and not fits([*parts[-1], column]):
            parts.append(list(names))
        parts[-1].append(column)
    return parts


def _with_ends(names: list[str]) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Yield each column that is not the end of an interval, with the names of its ends."""
    ends = {}
    for before, low in zip(["interval", *names], names, strict=False):
        high = low.removesuffix("low") + "high"
        if low.endswith("low") and high in names:
            # A bare `low` belongs to the column before it.
            ends[low.removesuffix("low").rstrip("_") or before] = low, high
    taken = {end for pair in ends.values() for end in pair}
    for name in dict.fromkeys([*names, *ends]):
        if name not in taken:
            yield name, ends.get(name, ())


def _label(column: str, value: object) -> str:
    if isinstance(value, tuple):
        value = " / ".join(map(str, value))
    if pd.isna(value):
        return ""
    return title_of(str(value)) if column in ("measure", "score") else one_line(value)


def _number(column: str, value: float | None, digits: int | None) -> str:
    is_count = column.startswith("n_") or column.endswith("_lag")
    if isinstance(value, int) or (is_count and value is not None and value % 1 == 0):
        return str(int(value))
    return _estimate([value], digits)


def _estimate(stored: Sequence[float | str | None], digits: int | None) -> str:
    """Format a value and its ends with three decimals, or more if they would all read 0."""
    numbers = [math.nan if x is None else float(x) for x in stored]
    size = max((abs(x) for x in numbers if math.isfinite(x)), default=0)
    if digits is None:
        digits = 1 if size >= 10 else 3
        if 1e-9 < size < 0.005:
            digits = 1 - math.floor(math.log10(size))
    value, *ends = (f"{x:z.{digits}f}".replace("inf", "∞") for x in numbers)
    interval = f" [{ends[0]}, {ends[1]}]" if ends and "nan" not in ends else ""
    return (value.replace("nan", "") + interval).strip().replace("-", "−")
