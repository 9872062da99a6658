"""Read each row's subgroup, and split the ratings by it."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skcpm._data.ids import Ids, factorize
from skcpm._data.ratings import Ratings
from skcpm._data.table import TableLike, as_pandas, as_vector
from skcpm._messages import Either, Message, Option

MISSING = "(missing)"
_MOST_SUBGROUPS = 1000


class Subgroup(NamedTuple):
    """The ratings of one subgroup."""

    number: int
    name: Any
    ratings: Ratings
    cells: np.ndarray  # For each of its cells, the cell of all rows that it lies in.


def read_subgroups(by: TableLike, ratings: Ratings) -> Ids:
    """Number the subgroups of the rows in use. Several columns are crossed."""
    if isinstance(by, str):
        raise TypeError(
            f"by must hold each row's subgroup, not a name: pass the column itself, as "
            f"in by=frame[{by!r}]."
        )
    is_table = len(getattr(by, "shape", ())) == 2
    columns = [c for _, c in as_pandas(by).items()] if is_table else [by]
    first, *others = (_read_column(column, ratings) for column in columns)
    for other in others:
        codes, used = factorize(first.codes * len(other.names) + other.codes)
        pairs = zip(*np.divmod(used.to_numpy(), len(other.names)), strict=True)
        names = [f"{first.names[a]} / {other.names[b]}" for a, b in pairs]
        first = Ids(codes, pd.Index(names))
    if len(first.names) > _MOST_SUBGROUPS:
        raise ValueError(
            Message(
                "{} has {:,} different values, and at most {:,} subgroups can be "
                "compared. Merge them, or cut numbers into a few ranges{}.",
                Option("by"),
                len(first.names),
                _MOST_SUBGROUPS,
                Either(" with pandas.qcut"),
            )
        )
    return first


def _read_column(column: TableLike, ratings: Ratings) -> Ids:
    """Number the values in sorted order, or in that of their categories; missing last."""
    values = as_vector(column, "by")
    if len(values) != ratings.n_input_rows:
        raise ValueError(
            f"by has {len(values)} values for {ratings.n_input_rows} rows of y; give "
            f"one per row. For a property of items or raters, look it up for each row."
        )
    if isinstance(values, pd.Categorical):
        codes, names = values.codes.astype(np.intp), values.categories
    else:
        codes, names = factorize(values)
    if names.dtype.kind == "f" and all(name.is_integer() for name in names):
        names = names.map(int)  # A missing value turns whole numbers into floats.
    with_missing = pd.Index([*names, MISSING], dtype=object, tupleize_cols=False)
    return Ids(codes % len(with_missing), with_missing).take(ratings.kept)


def split_ratings(ratings: Ratings, by: Ids) -> list[Subgroup]:
    """Return the ratings of each subgroup, as if only its rows had been given."""
    members = zip(by.names, _members(by.codes[ratings.row]), strict=True)
    return [
        Subgroup(number, name, *ratings.take(entries))
        for number, (name, entries) in enumerate(members)
    ]


def _members(codes: np.ndarray) -> list[np.ndarray]:
    return np.split(
        np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1]
    )
