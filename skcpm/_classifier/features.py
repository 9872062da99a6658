"""Turn the feature columns of `X` into a network's inputs."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_numeric_dtype
from scipy import sparse
from sklearn.utils import check_array

from skcpm._data.ids import factorize
from skcpm._data.table import as_pandas, is_frame

_N_PIECES = 3
_PIECE_SIZE = (
    0.5  # A smaller input needs a larger weight, so a bend costs more penalty.
)


class Features:
    """Number the levels of text columns, then scale and expand a batch at a time.

    The data stays compact, and sparse if it was: only a batch is ever made wide.

    Attributes
    ----------
    levels : dict of int to ndarray
        The values of each text or category column, by position.
    source : ndarray of shape (n_inputs,), or None
        The column that each input comes from; None if `X` passes through unchanged.
    level, low, high, mean, scale : ndarray of shape (n_inputs,)
        The level that an input indicates (or -1), the range to which it is clipped,
        and its standardisation.
    """

    def __init__(self, X: Any) -> None:
        columns = _columns(X) if _is_mixed(X) else []
        self.levels = {
            j: factorize(column.to_numpy()).names.to_numpy()
            for j, column in enumerate(columns)
            if _is_text(column, declared=is_frame(X))
        }
        self.source: np.ndarray | None = None

    def to_numbers(self, X: Any) -> Any:
        """Return `X` as a float array or CSR matrix, with codes in place of text."""
        if _is_mixed(X):
            table = np.empty(X.shape)
            for j, column in enumerate(_columns(X)):
                known = self.levels.get(j)
                table[:, j] = (
                    _numbers(column) if known is None else _codes(column, known)
                )
            X = table
        return check_array(
            X,
            accept_sparse="csr",
            dtype=[np.float64, np.float32],
            allow_nd=True,
            ensure_min_features=0,
            input_name="X",
            estimator="CPMClassifier",
        )

    def fit_inputs(self, table: Any, *, scale: bool, pieces: bool) -> None:
        """Choose the inputs from the distinct rows of :meth:`to_numbers`."""
        self.shape = table.shape[1:]
        if table.ndim > 2 or not table.shape[1]:
            return
        inputs = [
            (j, *entry)
            for j, values in enumerate(_dense_columns(table))
            for entry in self._inputs_of(j, values, scale, pieces)
        ]
        source, self.level, self.low, self.high, self.mean, self.scale = np.array(
            inputs
        ).T
        self.source = source.astype(np.intp)

    def _inputs_of(
        self, j: int, values: np.ndarray, scale: bool, pieces: bool
    ) -> Iterator[tuple[float, ...]]:
        """Yield (level, low, high, mean, scale) for each input from column `j`."""
        if j in self.levels:
            shares = np.bincount(values.astype(np.intp) + 1)[1:] / len(values)
            for level in range(max(len(shares), 1)):
                # Scaled as a fair coin is, so that a rare level gets no extra weight.
                centre = shares[level] if len(shares) else 0.0
                yield level, -np.inf, np.inf, *((centre, 0.5) if scale else (0.0, 1.0))
            return
        yield -1, -np.inf, np.inf, *(_moments(values) if scale else (0.0, 1.0))
        if scale and pieces and len(distinct := np.unique(values)) > 2:
            knots = np.quantile(distinct, np.linspace(0, 1, _N_PIECES + 1))
            for low, high in pairwise(knots):
                mean, spread = _moments(values.clip(low, high))
                yield -1, low, high, mean, spread / _PIECE_SIZE

    @property
    def n_inputs(self) -> int:
        """The size of the inputs' second axis."""
        return self.shape[0] if self.source is None else len(self.source)

    def to_inputs(self, table: Any) -> np.ndarray:
        """Return the network's inputs for some rows of :meth:`to_numbers`."""
        table = table.toarray() if sparse.issparse(table) else table
        if self.source is None:
            return table
        wide = table[:, self.source].clip(self.low, self.high)
        if self.levels:
            wide = np.where(self.level < 0, wide, wide == self.level)
        return (wide - self.mean) / self.scale


def _moments(values: np.ndarray) -> tuple[float, float]:
    mean, spread = values.mean(), values.std()
    # A spread of a few rounding errors is a constant column's.
    return mean, spread if spread > 1e-14 * abs(mean) else max(abs(mean), 1.0)


def _dense_columns(table: Any) -> Iterator[np.ndarray]:
    table = table.tocsc() if sparse.issparse(table) else table
    for start in range(0, table.shape[1], 16):
        block = table[:, start : start + 16]
        for values in (block.toarray() if sparse.issparse(block) else block).T:
            yield values.astype(np.float64)


def _is_mixed(X: Any) -> bool:
    """Tell whether the columns of `X` may differ in type."""
    return is_frame(X) or (
        isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind in "OU"
    )


def _columns(X: Any) -> list[pd.Series]:
    return [column for _, column in as_pandas(X).items()]


def _is_text(column: pd.Series, *, declared: bool) -> bool:
    """Tell whether a column holds levels. Only a frame can declare "1" to be text."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return True
    if is_numeric_dtype(column) or infer_dtype(column) != "string":
        return False
    return declared or pd.to_numeric(column.dropna(), errors="coerce").isna().all()


def _codes(column: pd.Series, known: np.ndarray) -> np.ndarray:
    """Return each value's position in `known`, or -1 for a new or missing one."""
    return pd.Index(known).get_indexer(column.to_numpy())


def _numbers(column: pd.Series) -> np.ndarray:
    if column.dtype.kind in "mMc":
        raise ValueError(
            f"Feature {column.name!r} has type {column.dtype}. Turn it into real numbers, "
            f"or drop it."
        )
    try:
        values = column.to_numpy(np.float64, na_value=np.nan)
    except ValueError as error:
        raise ValueError(
            f"Feature {column.name!r} should hold only numbers, or only text ({error})."
        ) from error
    if np.isnan(values).any():
        raise ValueError(
            f"Feature {column.name!r} is missing (NaN) in row {np.isnan(values).argmax()}. "
            f"Fill it in, for instance with sklearn.impute.SimpleImputer, or drop it."
        )
    return values
