"""Ids of raters, items and groups: read them, check them and number them."""

import re
from collections.abc import Collection, Hashable
from decimal import Decimal
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from skcpm._checks import listed, warn
from skcpm._data.table import (
    Column,
    TableLike,
    Vector,
    as_pandas,
    as_vector,
    check_same_index,
    column_position,
    count_rows,
    from_tensors,
    holds_tensors,
    take_column,
)

ID_ARRAYS = ("raters", "items", "groups")
_KEEP_IDS_WHOLE = (
    "Keep ids as integers or text. In a Pipeline, pass the id columns through, call "
    'set_output(transform="pandas"), give the ColumnTransformer '
    "verbose_feature_names_out=False, and refer to them by name. In "
    "BaggingClassifier, keep max_features=1.0."
)


class Ids(NamedTuple):
    """Ids as numbers from 0: ``names[codes]`` are the ids, and `names` is sorted."""

    codes: np.ndarray
    names: pd.Index

    def values(self) -> np.ndarray:
        """Return each row's id."""
        return self.names.to_numpy()[self.codes]

    def take(self, rows: np.ndarray | slice) -> "Ids":
        """Return the ids of some rows, renumbered from 0."""
        codes, used = factorize(self.codes[rows])
        return Ids(codes, self.names[used])

    def positions_in(self, known: pd.Index) -> np.ndarray:
        """Return the position of each row's id in `known`, or -1 for a new one."""
        return known.get_indexer(self.names)[self.codes]


def factorize(values: Vector | pd.Series) -> Ids:
    """Number the distinct values of a vector in sorted order; missing ones get -1."""
    if isinstance(values, np.ndarray) and values.dtype.kind in "iu" and len(values):
        low, high = int(values.min()), int(values.max())
        if high - low <= 4 * len(values) and high < 2**63:
            return _factorize_range(values.astype(np.intp, copy=False), low)
    codes, uniques = pd.factorize(values)
    if uniques.dtype == object and holds_tensors(uniques.tolist()):
        # Tensors hash by identity, so equal ones were numbered apart.
        codes, uniques = pd.factorize(np.fromiter(map(from_tensors, values), object))
    names = pd.Index(np.asarray(uniques), tupleize_cols=False).infer_objects()
    try:
        order = names.argsort()
    except TypeError:  # Numbers beside text.
        order = names.map(repr).argsort()
    rank = np.append(np.argsort(order), -1)
    return Ids(rank[codes], names[order])


def _factorize_range(values: np.ndarray, low: int) -> Ids:
    """Number integers that lie close together, several times faster than by hashing."""
    offsets = values - low if low else values
    present = np.bincount(offsets) > 0
    codes = offsets if present.all() else (np.cumsum(present) - 1)[offsets]
    return Ids(codes, pd.Index(np.flatnonzero(present) + low))


def encode_ids(values: TableLike, name: str, n_rows: int | None = None) -> Ids:
    """Check and number ids. In a 2-D `values`, the columns together form the id."""
    if len(getattr(values, "shape", ())) == 2 and values.shape[1] > 1:
        parts = [
            encode_ids(part, name, n_rows) for _, part in as_pandas(values).items()
        ]
        keys = pd.MultiIndex([p.names for p in parts], [p.codes for p in parts])
        codes, names = keys.factorize(sort=True)
        return Ids(codes, names.to_flat_index())
    ids = factorize(as_vector(values, name))
    if n_rows is not None and len(ids.codes) != n_rows:
        raise ValueError(
            f"{name} has {len(ids.codes)} values for {n_rows} rows; give one per row."
        )
    if ids.codes.min(initial=0) < 0:
        raise ValueError(
            f"{name} is missing in row {ids.codes.argmin()}. Every rating needs its id: "
            f"fill it in, or drop the row."
        )
    if ids.names.dtype.kind == "f":
        return Ids(ids.codes, _whole_numbers(ids.names.to_numpy(), name))
    if ids.names.dtype == object and ids.names.inferred_type.startswith("mixed"):
        _refuse_two_types(ids.names, name)
    return ids


def _refuse_two_types(names: pd.Index, name: str) -> None:
    """Refuse an id that occurs both as text and as another type, such as 7 and "7"."""
    others = {
        id_spelling(other): other for other in names if not isinstance(other, str)
    }
    for text in names:
        if isinstance(text, str) and id_spelling(text) in others:
            raise ValueError(
                f"{name} holds both {others[id_spelling(text)]!r} and {text!r}, which would "
                f"count as two ids. If they are one, convert the ids to one type (when "
                f"reading a file, pass dtype=str); if not, rename one of them."
            )


def id_spelling(value: object) -> str | Decimal:
    """Return a key that 7, 7.0, "7" and "007" share, and that rounds no long id."""
    text = str(value)
    return Decimal(text) if re.fullmatch(r" *-?[0-9]+(\.[0-9]*)? *", text) else text


def new_raters(raters: Ids, known: pd.Index, kind: str = "rater") -> pd.Index:
    """Return the raters (or items) who are not `known`, and warn of any who only look new."""

    def key(name: object) -> Hashable:
        return id_spelling(str(name).strip().casefold())

    new = raters.names[known.get_indexer(raters.names) < 0]
    lookalikes = {key(name): name for name in known} if len(new) else {}
    if suspects := [name for name in new if key(name) in lookalikes]:
        warn(
            f"The {kind}s {listed(suspects, 3)} are taken as new, since the fitted ones, "
            f"{listed((lookalikes[key(name)] for name in suspects), 3)}, have another type, "
            f"case or spacing. If they are the same, write their ids as in fit."
        )
    return new


def rater_positions(raters: Ids, fitted: Collection[Hashable]) -> np.ndarray:
    """Return each row's position among the `fitted` raters, or -1 for a new one."""
    known = pd.Index(fitted, tupleize_cols=False)
    new_raters(raters, known)
    return raters.positions_in(known)


def _whole_numbers(names: np.ndarray, name: str) -> pd.Index:
    fractional = names[(names != np.round(names)) | np.isinf(names)]
    if fractional.size:
        raise ValueError(
            f"{name} holds {fractional[0]}, which is not a whole number: has a scaler "
            f"touched it? {_KEEP_IDS_WHOLE}"
        )
    # Above this size, neighbouring integers are rounded to the same float.
    if np.abs(names).max(initial=0) >= 2.0 ** (np.finfo(names.dtype).nmant + 1):
        raise ValueError(
            f"{name} holds ids too long for {names.dtype}, so different ids may have "
            f"been rounded to one. {_KEEP_IDS_WHOLE}"
        )
    return pd.Index(names.astype(np.int64))


def find_ids(
    X: TableLike, kind: str, column: Column | None, values: ArrayLike | None = None
) -> Ids | None:
    """Read the ids of a `kind` ("rater", "item", "group") from `X` or from metadata."""
    if column is None:
        if values is None:
            return None
        check_same_index(X=X, **{f"{kind}s": values})
        return encode_ids(values, f"{kind}s", count_rows(X))
    name = f"{kind}_column"
    ids = encode_ids(
        take_column(X, column_position(X, column, name)), f"{name}={column!r}"
    )
    if not isinstance(column, str) and list(ids.names) == [0, 1]:
        warn(
            f"{name}={column} points at a column of 0s and 1s. If a ColumnTransformer "
            f"came first, that may be a one-hot column: refer to id columns by name."
        )
    other = find_ids(X, kind, None, values)
    if other and (pd.factorize(ids.codes)[0] != pd.factorize(other.codes)[0]).any():
        raise ValueError(f"{name}={column!r} and {kind}s= disagree; give only one.")
    return ids


def id_positions(X: TableLike, **columns: Column | None) -> dict[str, int]:
    """Map each given ``*_column`` parameter to its position in `X`."""
    given = {k: column_position(X, c, k) for k, c in columns.items() if c is not None}
    rater = given.get("rater_column")
    if rater is not None and rater == given.get("item_column"):
        raise ValueError("rater_column and item_column must be different columns of X.")
    return given


def cell_codes(raters: Ids | None, items: Ids) -> np.ndarray:
    """Number the (rater, item) pairs that occur. With no raters, a cell is an item."""
    if raters is None:
        return items.codes
    keys = np.multiply(items.codes, len(raters.names), dtype=np.int64)
    keys += raters.codes
    n_keys, row_bits = len(items.names) * len(raters.names), len(keys).bit_length()
    if n_keys <= 4 * len(keys) or n_keys.bit_length() + row_bits > 63:
        return factorize(keys).codes
    # A sparse design. Sorting the keys with each row's number packed below them is
    # several times faster than argsort or hashing.
    keys <<= row_bits
    keys |= np.arange(len(keys))
    keys.sort()
    rows = keys & (2**row_bits - 1)
    keys >>= row_bits
    is_new = np.r_[False, keys[1:] != keys[:-1]]
    keys[rows] = np.cumsum(is_new, dtype=np.min_scalar_type(len(keys)))
    return keys


def group_of_each_item(items: Ids, groups: Ids) -> np.ndarray:
    """Return each item's group, and refuse an item that lies in two."""
    group = np.empty(len(items.names), np.intp)
    group[items.codes] = groups.codes
    astray = np.flatnonzero(group[items.codes] != groups.codes)
    if astray.size:
        raise ValueError(
            f"Item {items.names.tolist()[items.codes[astray[0]]]!r} lies in more than "
            f"one group, but a group must hold whole items. If item ids restart in "
            f"each group, combine the group and the item into one item id."
        )
    return group
