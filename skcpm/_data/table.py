"""Rows and columns of `X`, whether it is a frame, an array, a tensor or a list."""

import pickle
import re
import sys
from collections.abc import Collection
from itertools import combinations
from numbers import Integral
from typing import Any, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pandas.api.extensions import ExtensionArray
from scipy import sparse

from skcpm._checks import listed, warn
from skcpm._messages import Message, Option, Refusal

Column: TypeAlias = str | int
# A frame of any library, an array, a sparse matrix, a tensor or a list of rows.
TableLike: TypeAlias = Any
Vector: TypeAlias = np.ndarray | ExtensionArray

_STORED_INDEX = re.compile(r"__index_level_[0-9]+__")


def from_tensors(values: Any) -> Any:
    """Convert a tensor, or the tensors in a list, to numpy; return anything else as is."""
    if not holds_tensors(values):
        return values
    if isinstance(values, list | tuple):
        return (tuple if isinstance(values, tuple) else list)(map(from_tensors, values))
    if str(values.dtype) == "torch.bfloat16":  # numpy has no such type.
        values = values.float()
    return values.numpy(force=True)[()]  # Indexing turns a 0-d array into a scalar.


def holds_tensors(values: object) -> bool:
    """Tell whether `values` is a tensor, or a list of them or of rows of them."""
    torch = sys.modules.get("torch")  # If torch was never imported, there is no tensor.
    if torch and isinstance(values, list | tuple) and values:
        found = any(issubclass(kind, torch.Tensor) for kind in set(map(type, values)))
        return found or holds_tensors(values[0])
    return torch is not None and isinstance(values, torch.Tensor)


def _to_narwhals(data: Any) -> Any:
    """Wrap a frame or column of a library other than pandas; return the rest as is."""
    if isinstance(data, np.ndarray | list | tuple | pd.DataFrame | pd.Series):
        return data
    if (arrow := sys.modules.get("pyarrow")) and isinstance(data, arrow.Array):
        data = arrow.chunked_array([data])
    data = nw.from_native(data, pass_through=True, allow_series=True)
    if isinstance(data, nw.LazyFrame):
        raise TypeError(
            "A lazy frame has no rows to read yet. Call its collect() method first "
            "(compute() in Dask)."
        )
    return data


def _to_pandas_array(column: nw.Series) -> Vector:
    """Convert a column, keeping its categories, their order and its nullable integers.

    ``to_pandas`` would turn integers with nulls into floats, which rounds long ids, and
    for polars it needs pyarrow.
    """
    dtype = column.dtype
    if dtype == nw.Categorical and column.implementation.is_pyarrow():
        return column.to_native().to_pandas().array
    if isinstance(dtype, nw.Enum):
        return pd.Categorical(column.to_list(), dtype.categories, ordered=True)
    if dtype == nw.Categorical:
        return pd.Categorical(column.to_list())
    if (dtype.is_integer() or dtype == nw.Boolean) and column.null_count():
        values = pd.array(
            column.fill_null(False if dtype == nw.Boolean else 0).to_numpy()
        )
        values[column.is_null().to_numpy()] = pd.NA
        return values
    return column.to_numpy()


def is_frame(X: TableLike) -> bool:
    """Tell whether `X` has named columns."""
    return isinstance(_to_narwhals(X), pd.DataFrame | nw.DataFrame)


def frame_columns(X: TableLike) -> list[Any]:
    """Return the column names of a frame, or an empty list for any other `X`."""
    return list(_to_narwhals(X).columns) if is_frame(X) else []


def as_table(X: TableLike) -> TableLike:
    """Return `X` as a pandas or polars frame, a CSR matrix or an array.

    These are the containers that scikit-learn's estimators take. No value is changed.
    """
    X = from_tensors(X)
    if sparse.issparse(X):
        return X.tocsr()
    frame = _to_narwhals(X)
    if isinstance(frame, nw.DataFrame):
        if index := listed(filter(_STORED_INDEX.fullmatch, map(str, frame.columns))):
            warn(
                f"X has the row numbers that pandas stored, in {index}. As a feature "
                f"they give away the ratings of sorted data, so drop that column."
            )
        return X if frame.implementation.is_polars() else as_pandas(X)
    if hasattr(X, "shape"):
        return X
    # In one typed array, long ids beside floats would be rounded, and numbers
    # beside text would become text.
    return np.asarray(X, dtype=object if isinstance(X, list | tuple) else None)


def as_pandas(X: TableLike) -> pd.DataFrame:
    """Return a dense table as a pandas frame whose columns keep their own types."""
    X = _to_narwhals(X)
    if isinstance(X, nw.DataFrame):
        return pd.DataFrame({name: _to_pandas_array(X[name]) for name in X.columns})
    return X if is_frame(X) else pd.DataFrame(as_table(X)).infer_objects()


def as_vector(values: ArrayLike, name: str) -> Vector:
    """Return `values` as a 1-D numpy or pandas array, with no value changed."""
    data = _to_narwhals(from_tensors(values))
    if isinstance(data, nw.Series):
        return _to_pandas_array(data)
    if is_frame(data) and data.shape[1] == 1:
        data = as_pandas(data).iloc[:, 0]
    if isinstance(data, pd.Series | pd.Index):
        return data.to_numpy() if isinstance(data.dtype, np.dtype) else data.array
    if isinstance(data, ExtensionArray):
        return data
    if isinstance(data, list | tuple):
        # numpy would turn [1, "a", nan] into text, and tuples (keys) into a table.
        keys = all(isinstance(value, tuple) for value in data)
        data = np.fromiter(data, object) if keys else np.array(data, dtype=object)
    data = np.asarray(data)
    if data.ndim != 1 and data.shape[1:] != (1,):
        raise ValueError(f"{name} must have one value per row; got shape {data.shape}.")
    return data.reshape(-1)


def check_same_index(**arguments: object) -> None:
    """Refuse two pandas `arguments` that have the same index labels in a different order."""
    indexes = [
        (name, value.index)
        for name, value in arguments.items()
        if isinstance(value, pd.Series | pd.DataFrame)
    ]
    for (first, a), (second, b) in combinations(indexes, 2):
        comparable = len(a) == len(b) and a.nlevels == b.nlevels
        if comparable and not a.equals(b) and a.isin(b).all() and b.isin(a).all():
            # Either may be right: predictions for shuffled rows often get a fresh index.
            raise Refusal(
                f"{first} and {second} have the same index in a different order, but "
                f"rows are paired by position. If the index says which rows belong "
                f"together, pass {second}.loc[{first}.index]; if the positions do, pass "
                f"{second}.set_axis({first}.index)."
            )


def count_rows(X: TableLike) -> int:
    """Return the number of rows; a sparse matrix has no length."""
    X = _to_narwhals(X)
    return X.shape[0] if hasattr(X, "shape") else len(X)


def take_rows(X: TableLike, rows: np.ndarray) -> TableLike:
    """Return the `rows` (positions) of `X`. A list stays a list, and a frame a frame."""
    if X is None:
        return None
    if isinstance(X, list | tuple):
        return [X[row] for row in rows]
    X = as_table(X)
    return X.iloc[rows] if hasattr(X, "iloc") else X[rows]


def column_position(X: TableLike, column: Column, name: str) -> int:
    """Find the `column`, a name or a position, that the parameter `name` holds."""
    shape = (X if is_frame(X) or sparse.issparse(X) else as_table(X)).shape
    names, given = frame_columns(X), Option(name, column)
    if len(shape) != 2:
        problem = (
            f"needs a 2-D X, but X has shape {shape}. Pass the ids as an array instead."
        )
    elif isinstance(column, Integral) and not isinstance(column, bool):
        if -shape[1] <= int(column) < shape[1]:
            return int(column) % shape[1]
        problem = f"is out of range: X has only {shape[1]} columns."
    elif not isinstance(column, str):
        raise TypeError(
            f"{name} must be one column's name or position; got {column!r}."
        )
    elif names.count(column) == 1:
        return names.index(column)
    elif column in names:
        problem = f"is ambiguous: X has several columns called {column!r}. Rename all but one."
    elif not is_frame(X):
        problem = (
            "is a name, but X has no column names. In a Pipeline, call "
            'set_output(transform="pandas"). With an array, or inside BaggingClassifier, '
            "which converts X to one, give the column's position."
        )
    else:
        problem = f"is not a column of X, which has {listed(names)}."
        if any(str(other).endswith(f"__{column}") for other in names):
            problem += " Give the ColumnTransformer verbose_feature_names_out=False."
    raise ValueError(Message("{} {}", given, problem))


def take_column(X: TableLike, position: int) -> Vector | pd.Series:
    """Return one column of `X`, 1-D and in its own type."""
    if isinstance(frame := _to_narwhals(X), nw.DataFrame):
        return _to_pandas_array(frame[:, position])
    X = as_table(X)
    if sparse.issparse(X):
        return X[:, [position]].toarray().ravel()
    return X.iloc[:, position] if is_frame(X) else X[:, position]


def drop_columns(X: TableLike, positions: Collection[int]) -> TableLike:
    """Return `X` without some columns; a frame stays a frame."""
    if not positions:
        return X
    X = as_table(X)
    kept = [j for j in range(X.shape[1]) if j not in positions]
    if is_frame(X) and not kept:  # A polars frame without columns would lose its rows.
        X = as_pandas(X)
    return X.iloc[:, kept] if isinstance(X, pd.DataFrame) else X[:, kept]


def vary_one_column(X: TableLike, position: int, rows: np.ndarray) -> TableLike:
    """Return copies of the first row of `X`, with the values of `rows` in one column."""
    copies, source = take_rows(as_table(X), rows * 0), take_rows(as_table(X), rows)
    if isinstance(copies, pd.DataFrame):
        copies = copies.reset_index(drop=True)
        copies.isetitem(position, source.iloc[:, position].array)
        return copies
    if is_frame(copies):
        return copies.with_columns(source[:, position])
    copies = copies.tolil() if sparse.issparse(copies) else copies
    copies[:, [position]] = source[:, [position]]
    return as_table(copies)


def row_codes(X: TableLike) -> np.ndarray:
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
        codes = np.zeros(len(frame), np.intp)
        for _, column in frame.items():  # One at a time, so as not to copy the frame.
            codes = pd.factorize(codes * (len(frame) + 1) + _value_codes(column))[0]
        return codes
    else:
        return _dense_row_codes(np.asarray(X))
    return pd.factorize(np.array(keys, dtype=object))[0]


def _value_codes(column: pd.Series) -> np.ndarray:
    try:
        return pd.factorize(column)[0]
    except TypeError:  # Lists, arrays and dicts have no hash.
        return pd.factorize(column.map(pickle.dumps))[0]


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
