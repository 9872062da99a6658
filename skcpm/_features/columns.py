"""Decide which feature columns are numbers and which are categories, and read them."""

from collections.abc import Iterable, Mapping
from typing import TypeAlias

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_numeric_dtype
from scipy import sparse
from sklearn.utils import check_array

from skcpm._checks import listed, warn
from skcpm._data.ids import factorize
from skcpm._data.table import TableLike, as_pandas, as_vector, is_frame

Matrix: TypeAlias = np.ndarray | sparse.csr_array


def find_levels(X: TableLike) -> dict[int, pd.Index]:
    """Return the sorted values of each categorical column, by its position."""
    return {
        j: factorize(as_vector(column, "A feature")).names
        for j, column in enumerate(mixed_columns(X))
        if _is_categorical(column, typed=is_frame(X))
    }


def to_numbers(X: TableLike, levels: Mapping[int, pd.Index]) -> Matrix:
    """Return `X` as floats, with codes in place of `levels`. Missing numbers stay NaN."""
    if levels or _is_mixed(X):
        columns, X = _columns(X), np.empty(X.shape)
        for j, column in enumerate(columns):
            known = levels.get(j)
            X[:, j] = _numbers(column) if known is None else _level_codes(column, known)
    return check_array(
        X,
        accept_sparse="csr",
        dtype=[np.float64, np.float32],
        ensure_all_finite="allow-nan",
        allow_nd=True,
        ensure_min_features=0,
        input_name="X",
    )


def _level_codes(column: pd.Series, known: pd.Index) -> np.ndarray:
    """Return each value's position in `known`, or -1 for a new or missing one."""
    values, known = factorize(as_vector(column, "A feature")), pd.Index(known)
    if column.dtype.kind == "f" and is_numeric_dtype(known):
        # An array holds the level True as 1.0, and may round the level 0.1 to float32.
        rounded = pd.Index(known.to_numpy(values.names.dtype))
        known = rounded if rounded.is_unique else known
    places = known.get_indexer(values.names)
    if places.max(initial=-1) < 0:
        problem = (
            f"Feature {column.name!r} holds none of the levels that it was fitted on, "
            f"{listed(known, 3)}"
        )
        if _spellings(values.names) & _spellings(known):
            raise ValueError(
                f"{problem}, but some that differ from them only in type, case or "
                f"spacing. Write them as in training."
            )
        if len(places) > 1:  # A single unknown value is just a new category.
            warn(f"{problem}, so it is ignored. Check its type and its spelling.")
    return np.append(places, -1)[values.codes]


def mixed_columns(X: TableLike) -> list[pd.Series]:
    """Return the columns of `X`, or none if its type says that all are numbers."""
    return _columns(X) if _is_mixed(X) else []


def _columns(X: TableLike) -> list[pd.Series]:
    return [column for _, column in as_pandas(dense(X)).items()]


def dense(X: TableLike) -> np.ndarray:
    """Return a sparse matrix as an array, and anything else as it is."""
    return X.toarray() if sparse.issparse(X) else X


def side_by_side(blocks: Iterable[Matrix], *, keep_sparse: bool) -> Matrix:
    """Join dense and sparse blocks of columns into one matrix."""
    if keep_sparse:
        return sparse.hstack([sparse.csr_array(block) for block in blocks], "csr")
    return np.hstack([dense(block) for block in blocks])


def _is_mixed(X: TableLike) -> bool:
    """Tell whether the columns of `X` may differ in type."""
    return is_frame(X) or (X.ndim == 2 and X.dtype.kind in "OU")


def _is_categorical(column: pd.Series, *, typed: bool) -> bool:
    """Only in a frame, whose columns are `typed`, is the string "1" not a number."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return True
    if is_numeric_dtype(column) or infer_dtype(column) != "string":
        return False
    strings = pd.Series(column.dropna().unique(), dtype=object)
    numbers = pd.to_numeric(strings, errors="coerce")
    if typed and numbers.notna().all() and (numbers % 1).any():
        raise ValueError(
            f"Feature {column.name!r} holds numbers as text, each of which would become a "
            f"category. Convert it to numbers, or to a categorical."
        )
    return typed or numbers.isna().all()


def _spellings(values: pd.Index) -> set[str]:
    return {str(value).strip().casefold().removesuffix(".0") for value in values}


def _numbers(column: pd.Series) -> np.ndarray:
    name = column.name
    if column.dtype.kind in "mMc":
        raise ValueError(
            f"Feature {name!r} has type {column.dtype}. If {name!r} holds times, convert "
            f"them to numbers, such as days since the first; otherwise drop it."
        )
    try:
        return column.to_numpy(np.float64, na_value=np.nan)
    except ValueError as error:
        raise ValueError(
            f"Feature {name!r} should hold only numbers, or only text ({error})."
        ) from error
