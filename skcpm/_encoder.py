"""Turn a table of ratings into features that any classifier takes."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import StandardScaler
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from skcpm._calling.fitted_ids import KnowsIds, items_and_features
from skcpm._calling.id_columns import ID_COLUMNS, check_new_columns
from skcpm._checks import check_option
from skcpm._data.id_names import resolve_columns
from skcpm._data.ids import Ids, find_ids, id_positions, rater_positions
from skcpm._data.table import (
    Column,
    TableLike,
    as_table,
    as_vector,
    drop_columns,
    is_frame,
)
from skcpm._features.columns import Matrix, dense, side_by_side
from skcpm._features.reader import DistinctRows, FeatureReader, ReadsFeatures
from skcpm._stored import upgrade_encoder

# A dense one-hot block of this many entries takes 256 MB.
_MOST_DENSE_ENTRIES = 2**25


class RatingEncoder(KnowsIds, ReadsFeatures, TransformerMixin, BaseEstimator):
    """Make any classifier rater-aware, as the first step of a pipeline.

    Numbers are standardised, raters and categories become one-hot columns, and free
    text becomes up to 256 numbers: the truncated SVD of its TF-IDF. The item is dropped,
    since a model must work for new items. A new rater or category is all zeros, and a
    missing number stays NaN. skcpm's own estimators need the items, so do not put it
    before them.

    Parameters
    ----------
    rater_column, item_column, group_column : str or int, default=None
        The id columns of `X`. The first two are found by name, or turned off by False,
        as in :class:`CPMClassifier`. Only the rater becomes a feature.
    sparse_output : "auto" or bool, default="auto"
        Whether to return a sparse matrix. ``"auto"`` does if `X` is sparse, or if the
        one-hot columns would take more than 256 MB.
    preprocessor : transformer, default=None
        Applied to the features first, as in :class:`CPMClassifier`.

    Attributes
    ----------
    rater_column_, item_column_ : str, int or None
        The id columns that were given or found.
    raters_ : Index or None
        The raters met in training.
    categories_ : dict of int to Index
        The values of each categorical column, by its position in `X`, or in the output
        of `preprocessor`.
    preprocessor_ : transformer or None
        The fitted clone of `preprocessor`.
    text_columns_ : list
        The features that were read as free text.
    n_features_in_ : int
        The number of columns of `X`.
    feature_names_in_ : ndarray of str
        Their names, if `X` had them.

    Examples
    --------
    >>> import pandas as pd
    >>> from skcpm import RatingEncoder
    >>> X = pd.DataFrame({"rater": ["b", "a"], "item": [7, 8], "size": [1.0, 3.0]})
    >>> RatingEncoder().fit_transform(X)
    array([[-1.,  0.,  1.],
           [ 1.,  1.,  0.]])
    """

    def __init__(
        self,
        rater_column: Column | None = None,
        item_column: Column | None = None,
        *,
        group_column: Column | None = None,
        sparse_output: bool | str = "auto",
        preprocessor: BaseEstimator | None = None,
    ) -> None:
        self.rater_column = rater_column
        self.item_column = item_column
        self.group_column = group_column
        self.sparse_output = sparse_output
        self.preprocessor = preprocessor

    def fit(self, X: TableLike, y: ArrayLike | None = None) -> Self:
        """Learn the raters, the categories and the scale of each number.

        Parameters
        ----------
        X : array-like, frame or sparse matrix of shape (n_samples, n_columns)
            Ids and features.
        y : array-like of shape (n_samples,), default=None
            The ratings, which only `preprocessor` gets.

        Returns
        -------
        self
        """
        self._fit(X, y)
        return self

    def fit_transform(self, X: TableLike, y: ArrayLike | None = None) -> Matrix:
        """Do :meth:`fit` and :meth:`transform`, reading each distinct row only once."""
        return self._encode(*self._fit(X, y))

    def _fit(
        self, X: TableLike, y: ArrayLike | None
    ) -> tuple[DistinctRows, Ids | None]:
        check_option("sparse_output", self.sparse_output, ("auto", True, False))
        X = validate_data(self, _check_table(X), skip_check_array=True)
        self._keep_columns(
            resolve_columns(X, {k: getattr(self, k) for k in ID_COLUMNS})
        )
        ids = id_positions(X, **self._columns)
        raters = find_ids(X, "rater", self._columns["rater_column"])
        self.raters_ = None if raters is None else raters.names
        self._rater_position, self._ids = ids.get("rater_column"), {*ids.values()}
        y = None if self.preprocessor is None else y
        self._reader, found = FeatureReader.fit(
            drop_columns(X, self._ids),
            items=items_and_features(X, self._columns, None)[0],
            preprocessor=self.preprocessor,
            y=None if y is None else np.asarray(as_vector(y, "y")),
        )
        levels, numbers = self._reader.levels, self._numbers(found)
        positions = range(found.numbers.shape[1] + len(found.tfidf))
        if self.preprocessor is None:
            positions = np.delete(np.arange(X.shape[1]), [*self._ids]).tolist()
        positions = np.delete(positions, [*self._reader.text]).tolist()
        self.categories_ = {positions[j]: known for j, known in levels.items()}
        scaler = StandardScaler(with_mean=not sparse.issparse(numbers))
        scaler.set_output(transform="default")
        self._scaler = scaler.fit(numbers) if numbers.shape[1] else None
        n_one_hot = sum(map(len, levels.values())) + (
            len(raters.names) if raters else 0
        )
        if not (n_one_hot or self._scaler or found.tfidf):
            raise ValueError("X has no features once the item is dropped; add some.")
        large = sparse.issparse(numbers) or X.shape[0] * n_one_hot > _MOST_DENSE_ENTRIES
        self._sparse = large if self.sparse_output == "auto" else self.sparse_output
        self._digest = self._digest_of(X)
        return found, raters

    def transform(self, X: TableLike) -> Matrix:
        """Return the numbers, the text, the one-hot categories and the one-hot rater.

        Parameters
        ----------
        X : array-like, frame or sparse matrix of shape (n_samples, n_columns)
            Ids and features, in the columns seen by :meth:`fit`. A frame needs no item
            or group column.

        Returns
        -------
        ndarray or sparse matrix of shape (n_samples, n_features_out)
            The features.
        """
        check_is_fitted(self)
        X = _check_table(X)
        columns = check_new_columns(self, X, self._columns)
        features = drop_columns(X, {*id_positions(X, **columns).values()})
        raters = find_ids(X, "rater", columns["rater_column"])
        return self._encode(self._reader.read(features), raters)

    def _encode(self, found: DistinctRows, raters: Ids | None) -> Matrix:
        blocks = []
        if scaler := self._scaler:
            numbers = self._numbers(found)
            blocks = [scaler.transform(dense(numbers) if scaler.with_mean else numbers)]
        blocks += [text[found.rows] for text in self._reader.reduce(found.tfidf)]
        for j, known in self._reader.levels.items():
            blocks.append(one_hot(found.numbers[found.rows, j], len(known)))
        if raters and (known := self.raters_) is not None:
            blocks.append(one_hot(rater_positions(raters, known), len(known)))
        return side_by_side(blocks, keep_sparse=bool(self._sparse))

    def get_feature_names_out(
        self, input_features: Iterable[str] | None = None
    ) -> np.ndarray:
        """Return the names of the columns that :meth:`transform` gives.

        Parameters
        ----------
        input_features : array-like of str, default=None
            The names of the columns of `X`; by default those seen by :meth:`fit`.

        Returns
        -------
        ndarray of str
            A number keeps its name, a one-hot column is ``column_value``, and text
            gives ``column_0``, ``column_1`` and so on.
        """
        check_is_fitted(self)
        seen = getattr(self, "feature_names_in_", None)
        default = (
            [f"x{j}" for j in range(self.n_features_in_)] if seen is None else seen
        )
        names = list(default if input_features is None else input_features)
        if len(names) != self.n_features_in_:
            raise ValueError(
                f"input_features should have length equal to {len(default)}."
            )
        if seen is not None and names != list(seen):
            raise ValueError("input_features is not equal to feature_names_in_.")
        features, reader = np.delete(names, [*self._ids]), self._reader
        if reader.preprocessor is not None:
            features = reader.preprocessor.get_feature_names_out()
        plain = np.delete(features, [*reader.text])
        parts: list[tuple[str, Any]] = [
            (features[j], range(e.basis.shape[1])) for j, e in reader.text.items()
        ]
        parts += [(plain[j], known) for j, known in reader.levels.items()]
        if self._rater_position is not None:
            parts.append((names[self._rater_position], self.raters_))
        rest = [f"{name}_{value}" for name, values in parts for value in values]
        return np.array([*np.delete(plain, [*reader.levels]).tolist(), *rest], object)

    def _numbers(self, found: DistinctRows) -> Matrix:
        numbers = drop_columns(found.numbers, self._reader.levels)
        return numbers.astype(np.float64, copy=False)[found.rows]

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        upgrade_encoder(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


def _check_table(X: TableLike) -> TableLike:
    if is_frame(X := as_table(X)):
        return X
    return check_array(X, accept_sparse="csr", dtype=None, ensure_all_finite=False)


def one_hot(codes: np.ndarray, n_levels: int) -> sparse.csr_array:
    """Return a column for each level; the code -1 gives a row of zeros."""
    # Some of scikit-learn's solvers take 32-bit indices only.
    rows = np.flatnonzero(codes >= 0).astype(np.int32)
    entries = np.ones(len(rows)), (rows, codes[rows].astype(np.int32))
    return sparse.csr_array(entries, shape=(len(codes), n_levels))
