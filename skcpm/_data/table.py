"""Rows and columns of `X`, be it a pandas or polars frame, an array or a list."""

from collections.abc import Collection
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_numeric_dtype
from scipy import sparse

from skcpm._checks import listed

Column: TypeAlias = str | int


def is_frame(X: Any) -> bool:
    """Tell whether `X` has named columns."""
    return hasattr(X, "columns")


def as_table(X: Any) -> Any:
    """Return `X` in a form that can be indexed, with no value changed."""
    if sparse.issparse(X):
        return X.tocsr()
    if hasattr(X, "shape"):
        return X
    # In one typed array, long ids beside floats would be rounded, and numbers
    # beside text would become text.
    return np.asarray(X, dtype=object if isinstance(X, list | tuple) else None)


def as_pandas(X: Any) -> pd.DataFrame:
    """Return a dense table as a pandas frame whose columns keep their own types."""
    if isinstance(X, pd.DataFrame):
        return X
    if is_frame(X):
        return pd.DataFrame({name: X[name].to_numpy() for name in X.columns})
    return pd.DataFrame(as_table(X)).infer_objects()


def count_rows(X: Any) -> int:
    """Return the number of rows; a sparse matrix has no length."""
    return X.shape[0] if hasattr(X, "shape") else len(X)


def take_rows(X: Any, rows: np.ndarray) -> Any:
    """Return the `rows` (positions) of `X` in the same kind of container."""
    if X is None:
        return None
    if isinstance(X, list | tuple):
        return [X[row] for row in rows]
    return X.iloc[rows] if hasattr(X, "iloc") else as_table(X)[rows]


def column_position(X: Any, column: Column, name: str) -> int:
    """Find the `column`, a name or a position, that the parameter `name` holds."""
    shape = as_table(X).shape
    if len(shape) != 2:
        raise ValueError(
            f"{name}={column!r} needs a 2-D X, but X has shape {tuple(shape)}. "
            f"Pass the ids as an array instead."
        )
    if isinstance(column, Integral) and not isinstance(column, bool):
        if not -shape[1] <= int(column) < shape[1]:
            raise ValueError(f"{name}={column}, but X has only {shape[1]} columns.")
        return int(column) % shape[1]
    if not isinstance(column, str):
        raise TypeError(
            f"{name} must be one column's name or position; got {column!r}."
        )
    if not is_frame(X):
        raise ValueError(
            f"{name}={column!r} is a name, but X has no column names. Pass a frame or "
            f'a position. In a Pipeline, call set_output(transform="pandas").'
        )
    names = list(X.columns)
    if names.count(column) > 1:
        raise ValueError(
            f"X has several columns called {column!r}; rename all but one."
        )
    if column not in names:
        prefixed = any(str(other).endswith(f"__{column}") for other in names)
        hint = " Give the ColumnTransformer verbose_feature_names_out=False."
        raise ValueError(
            f"{name}={column!r} is not a column of X, which has {listed(names)}."
            + (hint if prefixed else "")
        )
    return names.index(column)


def take_column(X: Any, position: int) -> Any:
    """Return one column of `X`, 1-D and in its own type."""
    X = as_table(X)
    if isinstance(X, pd.DataFrame):
        return X.iloc[:, position]
    if sparse.issparse(X):
        return X[:, [position]].toarray().ravel()
    return X[:, position]


def drop_columns(X: Any, positions: Collection[int]) -> Any:
    """Return `X` without some columns; a frame stays a frame."""
    if not positions:
        return X
    X = as_table(X)
    kept = [j for j in range(X.shape[1]) if j not in positions]
    return X.iloc[:, kept] if isinstance(X, pd.DataFrame) else X[:, kept]


def holds_levels(column: pd.Series, *, declared: bool) -> bool:
    """Tell whether a column holds levels. Only a frame can declare "1" to be text."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return True
    if is_numeric_dtype(column) or infer_dtype(column) != "string":
        return False
    numbers = pd.to_numeric(
        pd.Series(column.dropna().unique(), dtype=object), errors="coerce"
    )
    if declared and numbers.notna().all() and (numbers % 1).any():
        raise ValueError(
            f"Feature {column.name!r} holds numbers as text, each of which would become a "
            f"category. Convert it to numbers, or to a categorical."
        )
    return declared or numbers.isna().all()


def row_codes(X: Any) -> np.ndarray:
    """Number the distinct rows of `X` as they appear. NaN equals NaN, and -0.0 is 0."""
    X = as_table(X)
    if sparse.issparse(X):
        X = X.astype(np.float64, copy=True)
        X.sum_duplicates()
        X.eliminate_zeros()
        data = _canonical(X.data)
        spans = map(slice, X.indptr[:-1], X.indptr[1:])
        keys = [X.indices[span].tobytes() + data[span].tobytes() for span in spans]
    elif is_frame(X) or np.asarray(X).dtype.kind not in "biuf":
        frame = as_pandas(X if is_frame(X) else np.reshape(X, (len(X), -1)))
        columns = [pd.factorize(column)[0] for _, column in frame.items()]
        return row_codes(np.transpose(columns).reshape(len(frame), len(columns)))
    else:
        return _dense_row_codes(np.asarray(X))
    return pd.factorize(np.array(keys, dtype=object))[0]


def _dense_row_codes(X: np.ndarray) -> np.ndarray:
    seen: dict[bytes, int] = {}  # Holds the distinct rows only, however long X is.
    blocks = (_canonical(X[start : start + 4096]) for start in range(0, len(X), 4096))
    codes = (seen.setdefault(row.tobytes(), len(seen)) for b in blocks for row in b)
    return np.fromiter(codes, np.intp, len(X))


def _canonical(values: np.ndarray) -> np.ndarray:
    """Give equal numbers equal bytes."""
    if values.dtype.kind != "f":
        return values
    return np.where(np.isnan(values), np.nan, values + 0.0)
