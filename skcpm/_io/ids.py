"""Read a column as ids or as times, and keep the rows that the user asked for."""

import re
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from skcpm._checks import listed
from skcpm._data.ids import Ids
from skcpm._data.order import as_times, ordered_categories
from skcpm._data.spelling import NO_NUMBER, SHEET_ERROR, clean, loose_key, plain_digits
from skcpm._io.table import Table, as_list, narrow
from skcpm._io.values import parse_numbers
from skcpm._messages import refusal

_WHOLE = re.compile(r"(-?[0-9]+)[.,]0+")
# As R writes 1e+05. Without the sign it could be a hexadecimal id.
_EXPONENT = re.compile(r"[0-9](\.[0-9]+)?[eE]\+(0?[0-9]|10)")
_ROUNDED = re.compile(r"[0-9]([.,][0-9]{1,14})?[eE]\+(1[1-9]|[2-9][0-9])")
_MIDNIGHT = re.compile(r"(\d{4}-\d\d-\d\d)[ T]00:00:00(\.0+)?")  # A typed date.
SAME_OR_NOT = "Pass {match_ids='loose'} if they are one, or {match_ids='exact'} if not."


def id_text(text: str) -> str:
    """Spell an id so that 3.0 is 3, while 007, 1.1 and 1.10 stay as they are."""
    digits = plain_digits(text)
    if date := _MIDNIGHT.fullmatch(text):
        return date[1]
    if _EXPONENT.fullmatch(digits) and Decimal(digits) % 1 == 0:
        return str(int(Decimal(digits)))
    if whole := _WHOLE.fullmatch(digits):
        return whole[1]
    return digits if digits.isdigit() else text


def loose_id(text: str) -> str:
    """Give one key to ids that differ by case, spacing or leading zeros."""
    return re.sub(r"^0+(?=[0-9]+$)", "", loose_key(text))


def typed_ids(codes: np.ndarray, names: pd.Index) -> Ids:
    """Return the ids ``names[codes]``, as integers if that changes the spelling of none."""
    whole = names.str.fullmatch("(?:0|-?[1-9][0-9]{0,17})").all()
    return Ids(codes, names.astype(np.int64) if whole else names)


def read_ids(table: Table, position: int, match_ids: str | None) -> Ids:
    """Return a column of ids, in which a name may recur and need not be sorted."""
    codes, names = table.text(position)
    refuse_empty(table, position, (names == "")[codes])
    if names.str.contains(r"[^ -~]|[.,:]0+$|\+").any():
        for lost in filter(_ROUNDED.fullmatch, names):
            place = table.place((names == lost)[codes], position)
            cause = f"The id {lost!r} in {place} was rounded, so ids may have merged."
            raise refusal(cause, "Export the column as text.")
        names = names.map(id_text)
    if (
        table.names[position] in ("_annotator_id", "_session_id")
        and match_ids != "exact"
    ):
        names = _without_data_set(table, names)
    ids = typed_ids(codes, names.map(loose_id) if match_ids == "loose" else names)
    if match_ids is None and ids.names.dtype != np.int64:
        _doubt_ids(table, position, ids.names)
    return ids


def _without_data_set(table: Table, names: pd.Index) -> pd.Index:
    """Prodigy calls a person "DATASET-NAME", and an unnamed session by its time."""
    own = names.str.replace(r"^(?![\d_-]+$).*-", "", regex=True)
    if own.is_unique:
        return names
    found = listed(sorted(names[own.duplicated(False)], key=lambda name: name[::-1]))
    remark = f"Took the ids that end in one name for one person: {found};"
    table.note(remark, "{match_ids='exact'} keeps them apart.")
    return own


def refuse_empty(table: Table, position: int, empty: np.ndarray) -> None:
    """Stop at rows that lack an id, and name a column that sets them apart, if one does."""
    if not empty.any():
        return
    cause = f"Column {table.names[position]!r} is empty in {table.some_rows(empty)}."
    for j in table.with_few_values([position, *table.sources]):
        kind = table.text(j).values()
        # Instructions and pauses have a stimulus too, but few different ones.
        n_ids = pd.Series(table.key([position]))[~empty].groupby(kind[~empty]).nunique()
        kept = list(n_ids.index[4 * n_ids > n_ids.max()])
        if 0 < len(kept) <= 3 and empty.sum() > 1 and not {*kept} & {"", *kind[empty]}:
            fix = "If those rows rate no item, keep those that do with {where}."
            raise refusal(cause, fix, where={table.names[j]: kept})
    fix = "Every row needs its id: fill it in, or {}."
    raise refusal(cause, fix, table.how_to_skip(empty))


def _doubt_ids(table: Table, position: int, names: pd.Index) -> None:
    has, lower = f"Column {table.names[position]!r} has the id", names.str.lower()
    # Quick tests leave few ids for the slow one.
    suspects = names[:0] if lower.equals(names) else names[lower.duplicated(False)]
    suspects = names if names.str.contains(r"[^ -~]|^0|\.$|  ").any() else suspects
    if alike := look_alikes(suspects, loose_id):
        raise refusal(f"{has}s {listed(alike)}.", SAME_OR_NOT)
    for name in names[lower.isin(NO_NUMBER) | names.str.match(SHEET_ERROR.pattern)][:1]:
        fix = "If it means unknown, remove its rows; if not, pass {match_ids='exact'}."
        raise refusal(f"{has} {name!r}.", fix)


def look_alikes(texts: Iterable[str], key: Callable[[str], object]) -> list[str]:
    """Return the first two different `texts` that share a key, if there are any."""
    first: dict[object, str] = {}
    for text in texts:
        if (other := first.setdefault(key(text), text)) != text:
            return sorted([other, text])
    return []


def read_times(table: Table, position: int) -> Ids:
    """Return a column of sessions, trials or dates as numbers; dates count days."""
    when, is_mixed = table.frame[position], False
    if not (ordered_categories(when) or when.dtype.kind in "mM"):
        numbers, is_text = parse_numbers(table, position)
        when, is_number = pd.Series(numbers), np.isfinite(numbers)
        if is_text.any():
            when, is_mixed = pd.Series(table.text(position).values()), is_number.any()
        when = when.where(is_text | is_number)
    refuse_empty(table, position, when.isna().to_numpy())
    if (times := as_times(when, strict=bool(is_mixed))) is None:
        found = f"column {table.names[position]!r} ({listed(when.unique(), 4)})"
        fix = "Write them all as numbers or as dates like 2024-12-31, or leave out {order}."
        raise refusal(f"The values of {found} have no sure place in an order.", fix)
    whole = np.abs(times).max() < 2**53 and (times == times.round()).all()
    codes, times = pd.factorize(times.astype(np.int64) if whole else times)
    return Ids(narrow(codes, len(times)), pd.Index(times))


def select_rows(table: Table, where: Mapping[str, Any]) -> None:
    """Keep the rows in which each column of `where` has one of its values."""
    keep, terms = np.ones(len(table.frame), bool), []
    for name, wanted in where.items():
        position, values = table.column(name, "where"), [*map(clean, as_list(wanted))]
        keep &= _has_value(table, position, list(map(id_text, values)))
        terms.append(f"{table.names[position]} is {' or '.join(values)}")
    rule = " and ".join(terms)
    if not keep.any():
        raise refusal(f"There is no row in which {rule}.")
    if where:
        table.note(f"Kept the {keep.sum():,} of {len(keep):,} rows in which {rule}.")
        table.keep(keep)


def _has_value(table: Table, position: int, wanted: list[str]) -> np.ndarray:
    column, name = table.text(position), table.names[position]
    texts, hits = column.names.map(id_text), set()
    for value in wanted:
        alike = sorted({*texts[texts.map(loose_id) == loose_id(value)]})
        if not alike:
            cause = f"There is no {value!r} in column {name!r}, only {listed(texts)}."
            raise refusal(cause, "Give one of these in {where}.")
        if alike[1:] and not {*alike} <= {*wanted}:
            fix = "To keep them all, name each in {where}."
            table.warn(f"Column {name!r} has {listed(alike)}.", fix)
        hits |= {value} if alike[1:] else {*alike}
    return texts.isin(hits)[column.codes]
