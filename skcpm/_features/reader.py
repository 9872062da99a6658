"""Read each distinct feature row once, through the user's preprocessor if there is one.

`CPMClassifier` and `RatingEncoder` both read their features here, and differ only in
how they scale the result.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from skcpm._checks import warn
from skcpm._data.ids import Ids
from skcpm._data.table import (
    TableLike,
    as_table,
    drop_columns,
    row_codes,
    take_column,
    take_rows,
)
from skcpm._features.columns import Matrix, find_levels, mixed_columns, to_numbers
from skcpm._features.supervision import is_supervised, stack_rows
from skcpm._features.text import TextEncoder, is_text
from skcpm._messages import Either, Message

_FEWEST_ITEMS_TO_WARN = 20


class DistinctRows(NamedTuple):
    """The features of the distinct rows of `X`; `rows` is each row's position in them."""

    numbers: Matrix  # The columns that are not text, with codes for categories.
    tfidf: list[sparse.csr_array]  # One for each column of text.
    rows: np.ndarray


@dataclass
class FeatureReader:
    """What was learned of the feature columns, or of the preprocessor's output.

    `text` is keyed by a column's position, and `levels` by its position among the
    columns that are not text.
    """

    levels: dict[int, pd.Index] = field(default_factory=dict)
    text: dict[int, TextEncoder] = field(default_factory=dict)
    preprocessor: BaseEstimator | None = None
    #: Whether the preprocessor learns from the ratings, and so did not get them all.
    holds_back: bool = False

    @classmethod
    def fit(
        cls,
        X: TableLike,
        *,
        items: Ids | None,
        preprocessor: BaseEstimator | None,
        y: np.ndarray | None,
        sample_weight: np.ndarray | None = None,
        left_out: Callable[[np.ndarray], np.ndarray] | None = None,
    ) -> tuple[Self, DistinctRows]:
        """Learn from `X`, which has no id columns, and read it.

        `left_out` takes each rating's distinct row, and marks the ratings that a
        supervised preprocessor must not see.
        """
        self, (X, rows) = cls(), _distinct(X)
        if preprocessor is not None:
            self.preprocessor = _checked_clone(preprocessor)
            weight = np.ones(len(rows)) if sample_weight is None else sample_weight
            target = None if y is None else _commonest(y, rows, weight)
            seen = ~left_out(rows) if left_out else np.ones(len(rows), bool)
            if target is not None and not seen.all():
                self.holds_back = is_supervised(preprocessor, self._given(X), target)
            if y is not None and self.holds_back:
                X = self._fit_on_some(X, y[seen], rows[seen], weight[seen])
            else:
                X = self._preprocess(X, "fit_transform", target)
        item_codes = np.arange(len(rows)) if items is None else items.codes
        columns, n_items = mixed_columns(X), item_codes.max(initial=0) + 1
        self.text = {
            j: TextEncoder() for j, c in enumerate(columns) if is_text(c, n_items)
        }
        tfidf = [encoder.fit_transform(columns[j]) for j, encoder in self.text.items()]
        X = drop_columns(X, self.text)
        self.levels = find_levels(X)
        numbers = to_numbers(X, self.levels)
        names = [column.name for j, column in enumerate(columns) if j not in self.text]
        for j in self.levels:
            _check_levels_recur(names[j], numbers[rows, j], item_codes)
        return self, DistinctRows(numbers, tfidf, rows)

    def read(self, X: TableLike) -> DistinctRows:
        """Read new rows, with the same columns as in `fit`."""
        X, rows = _distinct(X)
        if self.preprocessor is not None:
            X = self._preprocess(X, "transform")
        tfidf = [
            e.transform(pd.Series(take_column(X, j))) for j, e in self.text.items()
        ]
        return DistinctRows(
            to_numbers(drop_columns(X, self.text), self.levels), tfidf, rows
        )

    def reduce(self, tfidf: list[sparse.csr_array]) -> list[np.ndarray]:
        """Return the truncated SVD of each text column's TF-IDF."""
        return [t @ e.basis for t, e in zip(tfidf, self.text.values(), strict=True)]

    def _fit_on_some(
        self, X: TableLike, y: np.ndarray, rows: np.ndarray, weight: np.ndarray
    ) -> TableLike:
        """Fit the preprocessor on the ratings of `rows`, and transform all of `X`."""
        seen, codes = np.unique(rows, return_inverse=True)
        target = _commonest(y, codes, weight)
        # Not fit and then transform: a TargetEncoder cross-fits its own rows.
        parts = [self._preprocess(take_rows(X, seen), "fit_transform", target)]
        others = np.setdiff1d(np.arange(X.shape[0]), seen)
        if len(others):
            parts.append(self._preprocess(take_rows(X, others), "transform"))
        return take_rows(stack_rows(parts), np.argsort(np.r_[seen, others]))

    def _given(self, X: TableLike) -> TableLike:
        one_column = X.shape[1:] == (1,) and _takes_a_vector(self.preprocessor)
        return take_column(X, 0) if one_column else X

    def _preprocess(
        self, X: TableLike, method: str, *y: np.ndarray | None
    ) -> TableLike:
        result = as_table(getattr(self.preprocessor, method)(self._given(X), *y))
        if len(result.shape) < 2 or result.shape[0] != X.shape[0]:
            raise ValueError(
                f"preprocessor must return a table with a row for each of the "
                f"{X.shape[0]} that it gets, but gave shape {result.shape}. To apply a text "
                f"vectoriser to one of several columns, use a ColumnTransformer."
            )
        return result


class ReadsFeatures:
    """The attributes of an estimator that has a `FeatureReader` as ``_reader``."""

    preprocessor: BaseEstimator | None = None  # Pickles of 0.1.0 lack the parameter.

    @property
    def preprocessor_(self) -> BaseEstimator | None:
        """The fitted clone of `preprocessor`."""
        return self._fitted_reader().preprocessor

    @property
    def text_columns_(self) -> list[str | int]:
        """The names of the features that are read as free text."""
        return [encoder.name for encoder in self._fitted_reader().text.values()]

    def _fitted_reader(self) -> FeatureReader:
        check_is_fitted(self)
        return self._reader  # type: ignore[attr-defined]


def _distinct(X: TableLike) -> tuple[TableLike, np.ndarray]:
    rows = row_codes(X)
    return take_rows(X, np.unique(rows, return_index=True)[1]), rows


def _checked_clone(preprocessor: BaseEstimator) -> BaseEstimator:
    if isinstance(preprocessor, type) or not hasattr(preprocessor, "fit_transform"):
        raise TypeError(
            f"preprocessor must be a scikit-learn transformer, such as StandardScaler(); "
            f"got {preprocessor!r}. Wrap a function in FunctionTransformer."
        )
    return clone(preprocessor)


def _takes_a_vector(transformer: BaseEstimator) -> bool:
    """Tell whether `transformer` takes one column as a 1-D array, as text vectorisers do."""
    while isinstance(transformer, Pipeline):
        transformer = transformer[0]
    tagged = isinstance(transformer, BaseEstimator)
    return tagged and not get_tags(transformer).input_tags.two_d_array


def _commonest(y: np.ndarray, rows: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Return the most frequent rating of each distinct row, or the mean of fractions."""
    if y.dtype.kind == "f" and (y % 1 > 0).any():  # On a slider, no value need recur.
        return np.bincount(rows, weight * y) / np.bincount(rows, weight)
    codes, labels = pd.factorize(y, sort=True, use_na_sentinel=False)
    votes = sparse.csr_array((weight, (rows, codes)))
    return labels[np.ravel(votes.argmax(axis=1))]


def _check_levels_recur(name: str | int, codes: np.ndarray, items: np.ndarray) -> None:
    """Warn of a categorical column in which nearly every item has a level of its own."""
    pairs = pd.DataFrame({"level": codes, "item": items})[codes >= 0].drop_duplicates()
    n_items = pairs["item"].nunique()
    n_alone = pairs.drop_duplicates("level", keep=False)["item"].nunique()
    if n_items >= _FEWEST_ITEMS_TO_WARN and n_alone >= 0.8 * n_items:
        template = (
            "Feature {!r} has a different level for nearly every item, so it says nothing "
            "about new items. {}"
        )
        advice = Either(
            "If it is an id, set item_column or drop it. If it is text, give it as strings "
            "or, if they are under three words long, vectorise it with preprocessor=.",
            "If it is an id, leave it out of --features. If it is text of under three "
            "words, add --text-model.",
        )
        warn(Message(template, name, advice))
