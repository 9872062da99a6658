"""A table whose columns are handed out by name, and whose rows messages can cite."""

import re
import sys
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from fnmatch import fnmatchcase
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from skcpm._checks import check_option, listed, warn
from skcpm._data.ids import Ids, cell_codes
from skcpm._data.spelling import clean, name_key
from skcpm._io.structures import Folded, as_structure, as_text, leaves, unwrap
from skcpm._messages import Option, advise, refusal

LIMITS = {"bytes": 512 * 2**20, "fields": 100_000_000}
LIMITS |= {"JSON values": 20_000_000, "levels of nesting": 32}
_FEW = 30
_QUOTED = re.compile(rb'"(?:[^"\\]++|\\.)*+"', re.DOTALL)
_NOT_PLAIN = r"[^ -~]|^[ \[{(]| $"  # What may need cleaning, or be a structure.


def check_size(size: float, unit: str) -> None:
    """Refuse what is too large to hold in memory."""
    if size > LIMITS[unit]:
        fix = "Keep only the part that you need, or pass arrays to skcpm.metrics."
        raise refusal(f"It exceeds the limit of {LIMITS[unit]:,} {unit}.", fix)


def check_signs(data: bytes, signs: bytes, unit: str) -> None:
    """Refuse text with too many separators outside quotes, before it takes any memory."""
    if len(data) > LIMITS[unit] and sum(map(data.count, signs)) > LIMITS[unit]:
        check_size(sum(map(_QUOTED.sub(b"", data).count, signs)), unit)


@dataclass(frozen=True)
class Format:
    """How a file is written; `read_ratings` describes the fields."""

    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | Sequence[str] | None = None
    header_row: int | Sequence[int] | None = None
    skip_rows: Collection[int] | None = None
    number_columns: bool = False

    def __post_init__(self) -> None:
        check_option("decimal", self.decimal, [None, ".", ","])
        if self.sep is not None and (len(self.sep) != 1 or self.sep in '"\r\n\0'):
            raise refusal(f"{self.sep!r} is no separator.", "Give {sep} one character.")
        for name in ("header_row", "skip_rows"):
            rows = getattr(self, name)
            if not all(isinstance(row, Integral) for row in as_list(rows)):
                raise refusal("", "{} takes row numbers, not {}.", Option(name), rows)


@dataclass
class Table:
    """Named columns, and the remarks made while reading them."""

    names: list[str]
    frame: pd.DataFrame  # Has a column for each position, and is indexed by row number.
    format: Format
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    aside: set[int] = field(default_factory=set)  # Columns to read only if named.
    by_place: set[int] = field(default_factory=set)  # Named for a place in a list.
    sources: list[int] = field(default_factory=list)  # The added "file" and "sheet".
    header_is_guessed: bool = False
    levels: dict[str, list[str]] | None = None  # The parts of names from several rows.
    value_codes: dict[str, dict[str, float]] | None = None  # By column, then by label.
    records: np.ndarray | None = None  # Each row's place among those of one list.
    _texts: dict[tuple[int, ...], Ids] = field(default_factory=dict, init=False)

    @property
    def rows(self) -> np.ndarray:
        return self.frame.index.to_numpy()

    def note(self, remark: str, fix: str = "", *values: Any, **options: Any) -> None:
        """Say how the table was read. The arguments are those of `advise`."""
        self.notes.append(advise(remark, fix, *values, **options))

    def warn(self, doubt: str, fix: str = "", *values: Any, **options: Any) -> None:
        """Make a remark that the user must not miss."""
        self.warnings.append(advise(doubt, fix, *values, **options))
        warn(self.warnings[-1])

    def part(self, rows: np.ndarray) -> "Table":
        """Return some `rows`, with no remarks, as a table that can gain columns of its own."""
        own = {
            name: copy(getattr(self, name)) for name in ("names", "aside", "by_place")
        }
        own["records"] = None if self.records is None else self.records[rows]
        return replace(self, frame=self.frame.iloc[rows], notes=[], warnings=[], **own)

    def keep(self, mask: np.ndarray) -> None:
        """Drop the other rows."""
        if not mask.all():
            self.frame, self._texts = self.frame[mask], {}
            self.records = None if self.records is None else self.records[mask]

    def set(self, position: int, values: pd.Series) -> None:
        """Give a column other values."""
        self.frame, self._texts = self.frame.copy(deep=False), {}
        self.frame[position] = values

    def repeat(self, times: Any, columns: dict[int, list[list[Any]]]) -> None:
        """Repeat each row so many `times`, and spread the lists in `columns` over them."""
        check_size(sum(times) * len(self.names), "fields")
        self.frame = self.frame.take(np.repeat(np.arange(len(times)), times)).copy()
        self._texts, starts = {}, np.diff(self.rows, prepend=-1) != 0
        for j in self.sources:  # Two files may each have one row.
            starts |= np.diff(self.key([j]), prepend=-1) != 0
        place = np.arange(len(starts))
        self.records = place - np.maximum.accumulate(place * starts) + 1
        for position, lists in columns.items():
            values = [value for values in lists for value in values]
            self.frame[position] = pd.Series(values, self.frame.index, object)

    def add(self, columns: pd.DataFrame) -> list[int]:
        """Append some named `columns`, and return their positions."""
        added = [len(self.names) + k for k in range(columns.shape[1])]
        self.names += map(clean, columns)
        columns = columns.set_axis(added, axis=1).set_axis(self.frame.index)
        self.frame = pd.concat([self.frame, columns], axis=1)
        return added

    def has(self, name: str) -> bool:
        """Tell whether any column is called `name`, however it is spelt."""
        return name_key(name) in map(name_key, self.names)

    def find(self, name: str) -> int | None:
        """Return the position of the column `name`, spelt exactly or else loosely."""
        name, key = clean(name), name_key(name)
        found = [j for j, other in enumerate(self.names) if other == name]
        found = found or [j for j, n in enumerate(self.names) if name_key(n) == key]
        if len(found) > 1:
            cause = f"Columns {listed(j + 1 for j in found)} are all called {name!r}."
            raise refusal(cause, "Give each a name of its own.")
        return found[0] if found else None

    def column(self, name: str, option: str) -> int:
        """Return the position of the column that `option` names."""
        if (position := self.find(name)) is not None:
            return position
        names: dict[str, None] = {}  # With the dotted names of what the fields hold.
        for j, own in enumerate(self.names[:1000]):
            held = leaves([as_structure(value) for value in self.frame[j].iloc[:10]])
            names |= dict.fromkeys([own + path for path, _ in held] or [own])
        close = get_close_matches(clean(name), names, n=1, cutoff=0.75)
        hint = f" (did you mean {close[0]!r}?)" if close else ""
        cause = f"There is no column {name!r}{hint}. It has {listed(names, 40)}."
        fix = "Name it with {}"
        if len(names) < 2:
            fix += ", or the separator with {sep}"
        if option == "rating":
            fix += ", or choose another {layout}, as for a column per rater or question"
        fix += ". If that is not the header, give its row with {header_row}, or 0 for none."
        raise refusal(cause, fix, Option(option, None))

    def columns(self, names: Any, option: str, taken: Sequence[int] = ()) -> list[int]:
        """Return the positions of `names`. A name with * matches all it can, bar `taken`."""
        positions = []
        for name in map(clean, as_list(names)):
            free = self.others(taken) if "*" in name else []
            matched = [j for j in free if fits(self.names[j], name)]
            if name in self.names and not self.is_folded(self.names.index(name)):
                matched, free = [], []
            if not (free and option == "ignore"):  # Which may find nothing to ignore.
                matched = matched or [self.column(name, option)]
            positions += matched
        if len(set(positions)) < len(positions):
            twice = next(self.names[j] for j in positions if positions.count(j) > 1)
            raise refusal("", "{} names {} twice.", Option(option, None), repr(twice))
        return positions

    def named(self, positions: Iterable[int]) -> list[str]:
        """Return the names of some columns."""
        return [self.names[j] for j in positions]

    def is_folded(self, position: int) -> bool:
        """Tell whether a column stands for many, each of which is mostly empty."""
        return "*" in self.names[position] and Folded in map(type, self.frame[position])

    def own_names(self, positions: Sequence[int]) -> list[str]:
        """Return the names of some columns, less that of a mapping which held them all."""
        return self.without_parent(self.named(positions))

    def without_parent(self, names: list[str]) -> list[str]:
        parents = (f"{self.names[j]}." for j in sorted(self.aside, reverse=True))
        shared = next((p for p in parents if all(n.startswith(p) for n in names)), "")
        return [name.removeprefix(shared) for name in names]

    def others(self, taken: Collection[int] = ()) -> list[int]:
        """Return the columns not `taken`, less the row numbers that pandas and R add."""
        taken, unnamed = {*taken, *self.aside}, ("Unnamed: ", "__index_level_")
        named = (j for j, name in enumerate(self.names) if not name.startswith(unnamed))
        return [j for j in named if j not in taken]

    def with_few_values(self, taken: Collection[int]) -> list[int]:
        """Return the other columns that could be lists of tasks or sessions."""
        others = [*self.others(taken), *(j for j in self.sources if j not in taken)]
        few = (j for j in others if self.key([j], slice(999)).max() <= _FEW)
        return [j for j in few if 2 <= len(self.text(j).names) <= _FEW]

    def key(self, positions: list[int], rows: Any = slice(None)) -> np.ndarray:
        """Number the distinct `rows` of some columns."""
        return combine(*(self._codes(j, rows) for j in positions))

    def _codes(self, position: int, rows: Any) -> np.ndarray:
        if (position,) in self._texts or (isinstance(rows, slice) and not rows.stop):
            return self.text(position).codes[rows]
        return _factorize(self.frame[position].iloc[rows])[0] + 1

    def text(self, *positions: int) -> Ids:
        """Return some columns, row after row, as numbered text. An empty field is ""."""
        if positions not in self._texts:
            parts = [_distinct_text(self.frame[j]) for j in positions]
            self._texts[positions] = _side_by_side(parts) if parts[1:] else parts[0]
        return self._texts[positions]

    def row(self, position: int | np.integer) -> str:
        """Return the number of a row, and its sheet and file if there are several."""
        sources = (self.frame[j].iloc[position] for j in reversed(self.sources))
        number = str(self.frame.index[position])
        if self.records is not None and self.records.max() > 1:
            number += f" (record {self.records[position]})"
        return " of ".join([number, *filter(None, sources)])

    def place(self, mask: np.ndarray, *positions: int) -> str:
        """Say where the first true field of `mask`, laid out as by `text`, lies."""
        row, column = divmod(int(np.argmax(mask)), len(positions))
        return f"row {self.row(row)}, column {self.names[positions[column]]!r}"

    def some_rows(self, which: np.ndarray) -> str:
        """Count and name the rows of a mask, or at some positions."""
        rows = np.flatnonzero(which) if which.dtype == bool else which
        first = ", ".join(map(self.row, rows[:8])) + (", ..." if len(rows) > 8 else "")
        return f"row {first}" if len(rows) == 1 else f"{len(rows):,} rows ({first})"

    def how_to_skip(self, mask: Any) -> str:
        """Word how to leave out just these rows. Other files may share their numbers."""
        rows = np.unique(self.rows[mask]).tolist()
        if len(rows) > 8 or not mask[np.isin(self.rows, rows)].all():
            return "remove such rows from the file"
        rows = sorted([*as_list(self.format.skip_rows), *rows])
        return advise("", "leave such rows out with {skip_rows}", skip_rows=rows)


def as_list(values: Any) -> list[Any]:
    """Let one value stand for a list of one, and None for an empty list."""
    if isinstance(values, Iterable) and not isinstance(values, str | bytes):
        return list(values)
    return [] if values is None else [values]


def fits(name: str, pattern: str) -> bool:
    """Tell whether `name` fits a `pattern` in which * stands for any text."""
    return fnmatchcase(name.casefold(), pattern.casefold().replace("[", "[[]"))


def narrow(codes: np.ndarray, count: int) -> np.ndarray:
    """Store numbers from -1 to `count` in as few bytes as will hold them."""
    return codes.astype(np.min_scalar_type(-count - 1), copy=False)


def combine(key: np.ndarray, *columns: np.ndarray) -> np.ndarray:
    """Number the distinct rows of some columns of numbers from 0."""
    for codes in columns:
        pair = (Ids(c, pd.RangeIndex(int(c.max()) + 1)) for c in (codes, key))
        key = narrow(cell_codes(*pair), len(key))
    return key


def _factorize(values: pd.Series) -> tuple[np.ndarray, pd.Index]:
    # Lists and dicts cannot be hashed, and False would be taken for 0.
    with suppress(TypeError, NotImplementedError):
        if not pd.api.types.infer_dtype(values).startswith(("mixed", "bytes")):
            return pd.factorize(values)
    return pd.factorize(pd.Series([clean(as_text(v)) for v in values], dtype=object))


def _distinct_text(values: pd.Series) -> Ids:
    codes, distinct = _factorize(values)
    codes = narrow(codes, len(distinct))
    if arrow := sys.modules.get("pyarrow"):  # numpy cannot use what it keeps.
        arrow.default_memory_pool().release_unused()
    is_text = distinct.inferred_type == "string" and codes.min() >= 0
    if is_text and not distinct.str.contains(_NOT_PLAIN).any():
        return Ids(codes, distinct.astype(str))
    # A float32 stays one in an array, and so prints as 0.7.
    texts = [clean(as_text(value)) for value in np.asarray(distinct)]
    texts = unwrap(texts + [""] * int(codes.min() < 0))
    merged, names = pd.factorize(np.array(texts, dtype=object))
    return Ids(narrow(merged, len(names))[codes], pd.Index(names, dtype=object))


def _side_by_side(parts: list[Ids]) -> Ids:
    names = pd.Index(np.concatenate([p.names for p in parts]), dtype=object).unique()
    codes = [narrow(names.get_indexer(p.names), len(names))[p.codes] for p in parts]
    return Ids(np.column_stack(codes).ravel(), names)
