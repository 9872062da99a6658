"""Turn the feature columns of `X` into a network's inputs."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from scipy import sparse

from skcpm._data.table import TableLike
from skcpm._features.columns import Matrix, dense, side_by_side
from skcpm._features.reader import DistinctRows, FeatureReader
from skcpm._features.text import svd_basis
from skcpm._stored import upgrade_features

_N_KNOTS = 33
# A number enters twice, by rank and by value. The value is scaled down, so that it needs
# a larger weight, which the penalty allows only where the spacing of the values matters.
_VALUE_SIZE = 0.75
_MOST_SPARSE_INPUTS = 1000  # With more sparse columns, the hidden layers get their SVD.


class Features:
    """Encode the distinct feature rows as a table, and expand it a batch at a time.

    The table's columns are the numbers and the codes of categories, a flag for each
    number that can be missing, and the SVD of each wide block (text, or many sparse
    columns). For the default network the wide blocks follow as they are, and feed its
    linear term. The table is sparse if they are there, or if `X` was sparse.

    Attributes
    ----------
    n_inputs, n_sparse : int
        The widths of :meth:`to_inputs` and :meth:`to_sparse`.
    source : ndarray of shape (n_direct,), or None
        The column that each direct input comes from; None if `X` passes unchanged.
    level, mean, scale : ndarray of shape (n_direct,)
        The level that a direct input indicates (or -1), and its standardisation.
    ranks : dict of int to ndarray of shape (2, n_knots)
        For each column that is also an input by rank, some values and their
        standardised ranks.
    """

    reader: FeatureReader
    n_inputs: int
    n_sparse = 0
    source: np.ndarray | None = None
    ranks: dict[int, np.ndarray]
    _wide: "_WideColumns | None" = None
    _fill: np.ndarray | None = None  # What replaces a missing value, by column.
    _flagged: np.ndarray = np.empty(0, np.intp)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        upgrade_features(self)

    @classmethod
    def fit(
        cls, X: TableLike, *, scale: bool, default_net: bool, **reading: Any
    ) -> tuple[Self, Matrix, np.ndarray]:
        """Learn the encoding, and return it with the result of :meth:`encode`.

        `reading` is for `FeatureReader.fit`.
        """
        self = cls()
        self.reader, found = FeatureReader.fit(X, **reading)
        numbers, self.n_inputs, self.ranks = found.numbers, found.numbers.shape[1], {}
        if numbers.ndim > 2:
            if default_net:
                raise ValueError(
                    f"The default network needs a 2-D X, but X has {numbers.ndim} axes. "
                    f"Flatten it, or pass a module that takes such input."
                )
            return self, self._to_table(found), found.rows
        if default_net and sparse.issparse(numbers):
            self._wide = _WideColumns.find(numbers)
        narrow = numbers[:, self._wide.others] if self._wide else numbers
        self._fill, missing = _means_and_gaps(narrow)
        # Another module may have a fixed number of inputs.
        self._flagged = np.flatnonzero(missing & default_net)
        if default_net:
            widths = [block.shape[1] for block in found.tfidf]
            self.n_sparse = sum(widths) + (len(self._wide.columns) if self._wide else 0)
        table = self._to_table(found)
        self._fit_inputs(self._narrow(table), scale=scale, ranks=default_net)
        return self, table, found.rows

    def encode(self, X: TableLike) -> tuple[Matrix, np.ndarray]:
        """Return the table of the distinct rows of `X`, and each row's position in it."""
        found = self.reader.read(X)
        return self._to_table(found), found.rows

    def _to_table(self, found: DistinctRows) -> Matrix:
        numbers, wide = found.numbers, found.tfidf
        reduced = self.reader.reduce(wide)
        if self._wide:
            wide = [self._wide.transform(numbers)]
            reduced = [wide[0] @ self._wide.basis]
            numbers = dense(numbers[:, self._wide.others])
        blocks = [self._filled(numbers), *reduced]
        if len(self._flagged):
            blocks.insert(1, np.isnan(dense(numbers[:, self._flagged])))
        if self.n_sparse:
            blocks += [block / len(wide) ** 0.5 for block in wide]
        if len(blocks) == 1:
            return blocks[0]
        keep_sparse = bool(self.n_sparse) or sparse.issparse(numbers)
        return side_by_side(blocks, keep_sparse=keep_sparse)

    def _filled(self, numbers: Matrix) -> Matrix:
        if not np.isnan(numbers.sum()):
            return numbers
        if self._fill is None:
            raise ValueError(
                "X holds missing values (NaN), which a model cannot fill in if X has more "
                "than two axes, or if skcpm 0.1 fitted it. Fill them in first."
            )
        if isinstance(numbers, np.ndarray):
            return np.where(np.isnan(numbers), self._fill, numbers)
        filled = numbers.copy()
        gaps = np.isnan(filled.data)
        filled.data[gaps] = self._fill[filled.indices[gaps]]
        return filled

    def _narrow(self, table: Matrix) -> np.ndarray:
        return table[:, : -self.n_sparse] if self.n_sparse else table

    def _fit_inputs(self, table: Matrix, *, scale: bool, ranks: bool) -> None:
        if not table.shape[1]:
            return
        assert self._fill is not None
        first_reduced = len(self._fill) + len(self._flagged)
        direct: list[tuple[float, ...]] = []
        for j, values in enumerate(_dense_columns(table)):
            if j in self.reader.levels:
                direct += _indicators(j, values, len(self.reader.levels[j]))
            elif len(self._fill) <= j < first_reduced:
                direct.append((j, -1, values.mean(), 0.5))
            elif _is_constant(values):
                direct.append((j, -1, values[0], max(abs(values[0]), 1.0)))
            elif scale and ranks and j < first_reduced:
                direct.append((j, -1, values.mean(), values.std() / _VALUE_SIZE))
                self.ranks[j] = _rank_map(values)
            else:
                direct.append((j, -1, values.mean(), values.std()))
        source, self.level, mean, spread = np.array(direct).T
        self.mean = mean if scale else np.zeros_like(mean)
        self.scale = spread if scale else np.ones_like(spread)
        self.source = source.astype(np.intp)
        self.n_inputs = len(direct) + len(self.ranks)

    def to_inputs(self, table: Matrix) -> np.ndarray:
        """Return the dense inputs of the network for some rows of the table."""
        table = dense(self._narrow(table))
        if self.source is None:
            return table
        direct = table[:, self.source].astype(np.float64, copy=False)
        if self.reader.levels:
            direct = np.where(self.level < 0, direct, direct == self.level)
        ranks = (np.interp(table[:, j], *knots) for j, knots in self.ranks.items())
        return np.column_stack([(direct - self.mean) / self.scale, *ranks])

    def to_sparse(self, table: Matrix) -> sparse.csr_array:
        """Return the inputs of the linear term, whose rows have a norm of about 1."""
        wide = table[:, table.shape[1] - self.n_sparse :]
        return sparse.csr_array(wide, dtype=np.float32)


class _WideColumns:
    """The mostly empty columns of a sparse matrix, with their scale and their SVD."""

    def __init__(self, numbers: sparse.csr_array, is_wide: np.ndarray) -> None:
        self.columns, self.others = np.flatnonzero(is_wide), np.flatnonzero(~is_wide)
        self._scale = np.ones(len(self.columns))
        # Only shrink: blowing up every column to a maximum of 1 would undo TF-IDF weights.
        peaks = dense(abs(self.transform(numbers)).max(axis=0)).ravel()
        self._scale = 1 / np.maximum(peaks, np.median(peaks[peaks > 0]))
        squares = np.square(self.transform(numbers).data).sum()
        self._scale /= (squares / numbers.shape[0]) ** 0.5
        self.basis = svd_basis(self.transform(numbers))

    @classmethod
    def find(cls, numbers: sparse.csr_array) -> Self | None:
        """Return the wide block of `numbers`, or None if there is no need for one."""
        present = numbers.indices[np.nan_to_num(numbers.data) != 0]
        counts = np.bincount(present, minlength=numbers.shape[1])
        is_wide = 2 * counts < numbers.shape[0]
        needed = is_wide.sum() > _MOST_SPARSE_INPUTS and counts[is_wide].any()
        return cls(numbers, is_wide) if needed else None

    def transform(self, numbers: Matrix) -> sparse.csr_array:
        """Return the scaled block, with 0 for a missing value."""
        block = sparse.csr_array(numbers[:, self.columns])
        block.data = (np.nan_to_num(block.data) * self._scale[block.indices]).astype(
            "f4"
        )
        return block


def _means_and_gaps(numbers: Matrix) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's mean without its missing values, and whether it has any."""
    means, missing = np.zeros(numbers.shape[1]), np.zeros(numbers.shape[1], bool)
    for j, values in enumerate(_dense_columns(numbers)):
        present = values[~np.isnan(values)]
        means[j] = present.mean() if len(present) else 0.0
        missing[j] = len(present) < len(values)
    return means, missing


def _indicators(j: int, codes: np.ndarray, n_levels: int) -> list[tuple[float, ...]]:
    """Divide each one-hot column by 0.5; its own spread would inflate a rare level."""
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


def _dense_columns(table: Matrix) -> Iterator[np.ndarray]:
    table = sparse.csc_array(table) if sparse.issparse(table) else table
    for start in range(0, table.shape[1], 16):
        yield from dense(table[:, start : start + 16]).T.astype(np.float64, order="C")
