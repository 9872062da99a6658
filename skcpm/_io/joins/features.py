"""Read the columns that a model may learn from."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from skcpm._checks import listed
from skcpm._data.spelling import as_number
from skcpm._data.table import row_codes
from skcpm._io.classes import if_few
from skcpm._io.formats.nested import spread
from skcpm._io.ids import id_text
from skcpm._io.joins.match import Match
from skcpm._io.structures import as_structure, leaves
from skcpm._io.table import Table, combine
from skcpm._io.values import parse_numbers, read_numbers, refuse_fields
from skcpm._messages import refusal

_ID_NAME = re.compile(r"(?i:(^|[\W_])id|^index)$|[a-z]I[dD]$")
_CHOOSE = "Choose the columns with {features}."


class FeatureRows(NamedTuple):
    """Rows of features, each held once; `rows` is the one for each row of ratings."""

    values: pd.DataFrame
    rows: np.ndarray
    keys: pd.DataFrame | None = None  # The ids of each row, if unrated ones were read.

    def take(self, rows: np.ndarray | slice) -> pd.DataFrame:
        """Return the features of some rows of ratings."""
        return self.values.iloc[self.rows[rows]].reset_index(drop=True)

    def beside(self, other: "FeatureRows") -> "FeatureRows":
        """Return the columns of both; where they share a name, that of `other`."""
        kept = self.values.drop(columns=other.values.columns, errors="ignore")
        parts = FeatureRows(kept, self.rows), other
        # By value: a column of the ratings' own file has a row for every rating.
        rows = combine(*(row_codes(part.values)[part.rows] for part in parts))
        first = np.unique(rows, return_index=True)[1]
        return FeatureRows(pd.concat([p.take(first) for p in parts], axis=1), rows)


def read_features(match: Match, names: list[str], answers: list[str]) -> FeatureRows:
    """Return the named columns, or else the numeric ones."""
    table = match.table
    named = table.columns(names, "features", match.key_columns)
    for name in table.named(named):
        _refuse_ratings(name, answers)
    named = [part for j in named for part in _spread_numbers(table, j)]
    candidates = named or table.others(match.key_columns)
    columns = {j: _read_feature(table, j, bool(named)) for j in candidates}
    if unused := table.named(j for j in columns if columns[j] is None):
        remark = f"Not used, since they hold text or lists: {listed(unused)}."
        table.note(remark, "To use one, name it in {features}.")
    kept = {table.names[j]: v for j, v in columns.items() if v is not None}
    for name in kept:
        table.find(name)  # Refuses two columns of one name.
        _refuse_ratings(name, answers)
    if not kept:
        raise refusal("It has no numeric column.", _CHOOSE)
    if ids := [n for n, values in kept.items() if not named and _is_id(n, values)]:
        cause, rest = (
            f"The features {listed(ids)} look like ids or row numbers.",
            kept.keys() - ids,
        )
        raise refusal(
            cause, _CHOOSE, features=if_few([n for n in kept if n in rest]) or None
        )
    values = match.one_row_per_key(pd.DataFrame(kept))
    if gaps := [name for name, column in values.items() if column.hasnans]:
        table.note(f"Features with missing values: {listed(gaps)}.")
    keys = None if match.ids is None else match.one_row_per_key(match.ids)
    return FeatureRows(values, match.found, keys)


def _refuse_ratings(name: str, answers: list[str]) -> None:
    if name in answers:
        raise refusal(f"{name!r} holds ratings: a model must not be given it.", _CHOOSE)


def _spread_numbers(table: Table, position: int) -> list[int]:
    """Give each number of an embedding a column. Leave lists of words as they are."""
    held = [as_structure(value) for value in table.frame[position].iloc[:5]]
    is_vector = all(as_number(text) is not None for _, text in leaves(held))
    return spread(table, position) if is_vector else [position]


def _is_id(name: str, values: np.ndarray) -> bool:
    counts_rows = len(values) >= 20 and (np.diff(values) == 1).all()
    return bool(counts_rows or _ID_NAME.search(name))


def _read_feature(table: Table, position: int, is_named: bool) -> np.ndarray | None:
    numbers, is_text = parse_numbers(table, position)
    n_numbers = np.count_nonzero(~np.isnan(numbers))
    if is_text.sum() > n_numbers or not (is_named or n_numbers):
        codes, texts = table.text(position)
        return np.array([*map(id_text, texts)], object)[codes] if is_named else None
    if is_text.any():  # One slip must not turn a column of numbers into categories.
        read_numbers(table, [position])  # Which refuses it.
    bad = np.isinf(numbers) if n_numbers else np.isnan(numbers)  # Some may be missing.
    rule = "a feature needs finite numbers. Correct it, or name the others with {features}."
    refuse_fields(table, [position], numbers, bad, rule)
    return numbers
