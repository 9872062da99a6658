"""Read the labels, the ids and the distinct feature rows of a data set."""

from typing import Any

import numpy as np
import pandas as pd

from skcpm._checks import listed, warn
from skcpm._data.ids import Ids, as_vector, factorize, id_positions
from skcpm._data.table import (
    Column,
    as_table,
    column_position,
    drop_columns,
    row_codes,
    take_column,
)

ID_PARAMETERS = ("rater_column", "item_column", "group_column", "order_column")


def read_table(X: Any) -> Any:
    """Return `X` in a form that can be indexed, and refuse one with no columns."""
    X = X.detach().cpu().numpy() if hasattr(X, "detach") else as_table(X)
    if len(X.shape) < 2:
        raise ValueError(
            f"X must have a row for each rating and at least two axes; got shape "
            f"{tuple(X.shape)}. Reshape your data with X.reshape(-1, 1) for one feature."
        )
    return X


def class_codes(labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Return each label's position in `classes`."""
    found = factorize(labels)
    codes = found.positions_in(pd.Index(classes))
    if codes.min(initial=0) < 0:
        raise ValueError(
            f"y holds {listed(np.unique(labels[codes < 0]))}, but the classes are "
            f"{listed(classes)}. List every class in the first call of partial_fit, or "
            f"fit afresh."
        )
    return codes


def rater_codes(
    raters: Ids | None, known: np.ndarray | None, n_rows: int
) -> np.ndarray:
    """Return each row's position among the `known` raters, or -1 for a new one."""
    if known is None:
        return np.zeros(n_rows, np.intp)
    if raters is None:
        warn(
            "This model was fitted with raters= but got none now, so it predicts for the "
            "average rater. Pass raters=, or make them a column of X and set rater_column."
        )
        return np.full(n_rows, -1)
    codes = raters.positions_in(pd.Index(known, tupleize_cols=False))
    if codes.max() < 0 and {*map(str, known)} & {*map(str, raters.names)}:
        warn(
            f"The raters {listed(raters.names, 3)} are taken as new, since the fitted "
            f"ones, {listed(known, 3)}, have another type. Convert them to that type."
        )
    return codes


def distinct_rows(table: Any) -> tuple[Any, np.ndarray]:
    """Return the distinct rows of `table`, and each row's position among them."""
    codes = row_codes(table)
    return table[np.unique(codes, return_index=True)[1]], codes


def read_order(X: Any, column: Column | None, order: Any) -> np.ndarray:
    """Return the positions of the rows, from the earliest rating to the latest."""
    if column is not None:
        order = take_column(X, column_position(X, column, "order_column"))
    if order is None:
        return np.arange(X.shape[0])
    when = pd.Series(as_vector(order, "order")).infer_objects()
    ranked = isinstance(when.dtype, pd.CategoricalDtype) and when.cat.ordered
    if len(when) != X.shape[0] or when.isna().any():
        raise ValueError(
            "order must hold a value, and not a missing one, for each rating."
        )
    if not ranked and when.dtype.kind not in "biufmM":
        raise ValueError(
            f"order holds {listed(when.unique(), 4)}, whose sequence is unknown. Give "
            f"numbers, datetimes or an ordered categorical."
        )
    return when.argsort(kind="stable").to_numpy()


def first_ratings(
    cells: np.ndarray, order: np.ndarray, *, items_known: bool
) -> np.ndarray:
    """Return the positions of each cell's first rating, with the rows in `order`."""
    first = np.sort(order[np.unique(cells[order], return_index=True)[1]])
    if not items_known and len(first) < len(cells):
        warn(
            f'repeats="first" was given no items, so it took a rater\'s equal rows of X '
            f"for repeats, and left out {len(cells) - len(first)} of {len(cells)} rows. "
            f'Set item_column or pass items=, or use repeats="all".'
        )
    return first


def feature_columns(model: Any, X: Any) -> Any:
    """Return `X` without the id columns that `model` names."""
    columns = {name: getattr(model, name) for name in ID_PARAMETERS}
    return drop_columns(X, set(id_positions(X, **columns).values()))
