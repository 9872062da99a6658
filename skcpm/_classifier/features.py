"""Turn the feature columns of `X` into a network's inputs."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array

from skcpm._checks import listed, warn
from skcpm._data.ids import factorize
from skcpm._data.table import as_pandas, holds_levels, is_frame

_N_KNOTS = 33
# Beside its rank, a value is a smaller input. It then needs a larger weight, which the
# penalty grants only where the spacing of the values matters.
_VALUE_SIZE = 0.75


class Features:
    """Number the levels of text columns, then scale and expand a batch at a time.

    The data stays compact, and sparse if it was: only a batch is ever made wide.

    Attributes
    ----------
    levels : dict of int to ndarray
        The values of each text or category column, by position.
    source : ndarray of shape (n_direct,), or None
        The column that each direct input comes from; None if `X` passes unchanged.
    level, mean, scale : ndarray of shape (n_direct,)
        The level that a direct input indicates (or -1), and its standardisation.
    ranks : dict of int to ndarray of shape (2, n_knots)
        For each column that is also an input by rank, some values and their
        standardised ranks.
    """

    def __init__(self, X: Any) -> None:
        columns = _columns(X) if _is_mixed(X) else []
        self.levels = {
            j: factorize(column.to_numpy()).names.to_numpy()
            for j, column in enumerate(columns)
            if holds_levels(column, declared=is_frame(X))
        }
        self.source: np.ndarray | None = None
        self.ranks: dict[int, np.ndarray] = {}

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

    def fit_inputs(self, table: Any, *, scale: bool, ranks: bool) -> None:
        """Choose the inputs from the distinct rows of :meth:`to_numbers`."""
        self.n_inputs = table.shape[1]
        if table.ndim > 2 or not table.shape[1]:
            return
        direct: list[tuple[float, ...]] = []
        for j, values in enumerate(_dense_columns(table)):
            if j in self.levels:
                direct += _indicators(j, values, len(self.levels[j]))
            elif _is_constant(values):
                direct.append((j, -1, values[0], max(abs(values[0]), 1.0)))
            elif scale and ranks:
                direct.append((j, -1, values.mean(), values.std() / _VALUE_SIZE))
                self.ranks[j] = _rank_map(values)
            else:
                direct.append((j, -1, values.mean(), values.std()))
        source, self.level, mean, spread = np.array(direct).T
        self.mean = mean if scale else np.zeros_like(mean)
        self.scale = spread if scale else np.ones_like(spread)
        self.source = source.astype(np.intp)
        self.n_inputs = len(direct) + len(self.ranks)

    def to_inputs(self, table: Any) -> np.ndarray:
        """Return the network's inputs for some rows of :meth:`to_numbers`."""
        table = table.toarray() if sparse.issparse(table) else table
        if self.source is None:
            return table
        direct = table[:, self.source].astype(np.float64, copy=False)
        if self.levels:
            direct = np.where(self.level < 0, direct, direct == self.level)
        ranks = (np.interp(table[:, j], *knots) for j, knots in self.ranks.items())
        return np.column_stack([(direct - self.mean) / self.scale, *ranks])


def _indicators(j: int, codes: np.ndarray, n_levels: int) -> list[tuple[float, ...]]:
    """Scale each level as a fair coin is, so that a rare one gets no extra weight."""
    counts = np.bincount(codes.astype(np.intp) + 1, minlength=max(n_levels, 1) + 1)[1:]
    return [(j, level, count / len(codes), 0.5) for level, count in enumerate(counts)]


def _is_constant(values: np.ndarray) -> bool:
    """Tell whether `values` differ by no more than rounding errors."""
    return bool(np.ptp(values) <= 1e-14 * np.abs(values).max())


def _rank_map(values: np.ndarray) -> np.ndarray:
    """Return some of `values`, and their standardised ranks.

    Tied values share their mean rank. So a feature that is mostly 0 becomes nearly
    "absent or present", and a skewed one becomes even, which is how a tree sees them.
    """
    values = np.sort(values)
    knots = np.unique(
        values[np.linspace(0, len(values) - 1, _N_KNOTS).round().astype(int)]
    )
    ranks = values.searchsorted(knots, "left") + values.searchsorted(knots, "right")
    mapped = np.interp(values, knots, ranks)
    return np.array([knots, (ranks - mapped.mean()) / mapped.std()])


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


def _codes(column: pd.Series, known: np.ndarray) -> np.ndarray:
    """Return each value's position in `known`, or -1 for a new or missing one."""
    codes = pd.Index(known).get_indexer(column.to_numpy())
    if column.notna().any() and codes.max() < 0:
        warn(
            f"Feature {column.name!r} holds none of the levels that it was fitted on, "
            f"{listed(known, 3)}, so it is ignored. Check its type and its spelling."
        )
    return codes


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
