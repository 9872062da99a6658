"""The classifier as a regressor, for ratings on a slider."""

from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.random import RandomState
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags, check_consistent_length, check_scalar, column_or_1d
from sklearn.utils.validation import check_is_fitted

from skcpm._classifier import reading
from skcpm._classifier.estimator import FIT_IDS, CPMClassifier
from skcpm._classifier.settings import ID_PARAMETERS
from skcpm._data.continuous import as_numbers
from skcpm._data.table import Column, TableLike, check_same_index, from_tensors

_SHARED = (*ID_PARAMETERS, "random_state")
_COPIED = ("n_features_in_", "feature_names_in_", "n_iter_", "text_columns_")
_MOST_BINS = 9


class CPMRegressor(RegressorMixin, BaseEstimator):
    """Predict where each rater will put an item on a slider.

    It cuts the ratings at quantiles, fits a :class:`CPMClassifier` to the bins, and
    predicts the mean of the distribution over them. So it takes the same features and
    ids, and never predicts beyond the means of the outer bins.

    Parameters
    ----------
    n_bins : int or "auto", default="auto"
        The most bins to cut the ratings into; equal ratings always share one. "auto"
        rises from 4 at 100 ratings to 9 at about 3,000, since each bin needs examples.
        Ratings with very little noise need more.
    rater_column, item_column, group_column, order_column, random_state
        As for :class:`CPMClassifier`.
    **params
        Any other parameter of :class:`CPMClassifier` but `warm_start`, such as
        `preprocessor`, `max_epochs` or ``module__hidden``.

    Attributes
    ----------
    classifier_ : CPMClassifier
        The fitted classifier. Its ``predict_proba`` gives the distribution over the bins.
    bin_means_ : ndarray of shape (n_classes,)
        The mean rating in each of them.
    bin_edges_ : ndarray of shape (n_classes - 1,)
        Where one bin ends and the next begins. The outer bins have no limit.
    rater_column_, item_column_, n_features_in_, feature_names_in_, n_iter_, text_columns_
        Those of `classifier_`.

    Examples
    --------
    >>> import numpy as np
    >>> from skcpm import CPMRegressor
    >>> X = np.linspace(0, 1, 100)[:, None]
    >>> model = CPMRegressor(n_bins=9, max_epochs=50, random_state=0)
    >>> model = model.fit(X, 100 * X[:, 0])
    >>> bool(abs(model.predict([[0.3]])[0] - 30) < 5)
    True
    """

    __metadata_request__fit: ClassVar = dict.fromkeys(FIT_IDS, True)
    __metadata_request__predict: ClassVar = {"raters": True}
    __metadata_request__score: ClassVar = {"raters": True}

    def __init__(
        self,
        *,
        n_bins: int | str = "auto",
        rater_column: Column | None = None,
        item_column: Column | None = None,
        group_column: Column | None = None,
        order_column: Column | None = None,
        random_state: int | RandomState | None = None,
        **params: Any,
    ) -> None:
        self.n_bins = n_bins
        self.rater_column = rater_column
        self.item_column = item_column
        self.group_column = group_column
        self.order_column = order_column
        self.random_state = random_state
        self._params = params

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters, with those of the classifier that have been set."""
        inner = CPMClassifier(**self._params).get_params(deep)
        given = [k for k in inner if k in self._params or _owner(k) in self._params]
        return super().get_params(deep) | {k: inner[k] for k in given}

    def set_params(self, **params: Any) -> Self:
        """Set parameters, those of the classifier among them."""
        own = super().get_params(deep=False)
        others = {k: v for k, v in params.items() if k not in own}
        classifier = CPMClassifier(**self._params).set_params(**others)
        inner = classifier.get_params(deep=False)
        self._params = {k: inner[k] for k in self._params | others if k in inner}
        return super().set_params(**{k: v for k, v in params.items() if k in own})

    def fit(
        self,
        X: TableLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        raters: ArrayLike | None = None,
        items: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        order: ArrayLike | None = None,
    ) -> Self:
        """Train on ratings.

        Parameters
        ----------
        X, sample_weight, raters, items, groups, order
            As for :meth:`CPMClassifier.fit`.
        y : array-like of shape (n_samples,)
            The ratings, as numbers.

        Returns
        -------
        self
        """
        if self._params.get("warm_start"):
            raise ValueError("CPMRegressor has no warm_start: each fit cuts new bins.")
        values = _check_ratings(X, y)
        weights = reading.row_weights(reading.check_matrix(X), sample_weight)
        edges = _quantile_edges(values, weights, self._count_bins(weights.sum()))
        bins = np.searchsorted(edges, values)
        model = CPMClassifier(**{k: getattr(self, k) for k in _SHARED}, **self._params)
        ids = {"raters": raters, "items": items, "groups": groups, "order": order}
        model.fit(X, pd.Categorical(bins, ordered=True), weights, **ids)
        self.classifier_, self.bin_edges_ = model, edges
        totals = np.bincount(bins, weights * values)
        self.bin_means_ = totals / np.bincount(bins, weights)
        for name in _COPIED:
            if hasattr(model, name):
                setattr(self, name, getattr(model, name))
            elif hasattr(self, name):  # From an earlier fit.
                delattr(self, name)
        return self

    @property
    def rater_column_(self) -> Column | None:
        """The column that was taken for the raters, if any."""
        check_is_fitted(self)
        return self.classifier_.rater_column_

    @property
    def item_column_(self) -> Column | None:
        """The column that was taken for the items, if any."""
        check_is_fitted(self)
        return self.classifier_.item_column_

    def _count_bins(self, n_ratings: float) -> int:
        if self.n_bins == "auto":
            return min(1 + round(n_ratings**0.25), _MOST_BINS)
        return check_scalar(self.n_bins, "n_bins", Integral, min_val=2)

    def adapt(
        self,
        X: TableLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        raters: ArrayLike | None = None,
    ) -> Self:
        """Learn new raters from a few of their ratings, and change nothing else.

        Parameters
        ----------
        X, sample_weight, raters
            As for :meth:`CPMClassifier.adapt`.
        y : array-like of shape (n_samples,)
            The new raters' ratings, which are put in the fitted bins.

        Returns
        -------
        self
        """
        check_is_fitted(self)
        bins = np.searchsorted(self.bin_edges_, _check_ratings(X, y))
        self.classifier_.adapt(X, bins, sample_weight, raters=raters)
        return self

    def predict(self, X: TableLike, *, raters: ArrayLike | None = None) -> np.ndarray:
        """Return the expected rating of each row.

        Parameters
        ----------
        X, raters
            As for :meth:`CPMClassifier.predict_proba`.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        check_is_fitted(self)
        proba = self.classifier_.predict_proba(X, raters=raters)
        # Measured from the lowest bin, since probabilities in float32 miss a sum of 1.
        return self.bin_means_[0] + proba @ (self.bin_means_ - self.bin_means_[0])

    def score(
        self,
        X: TableLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        raters: ArrayLike | None = None,
    ) -> float:
        """Return the R² of :meth:`predict`, as any regressor does.

        Parameters
        ----------
        X, y, sample_weight, raters
            As for :meth:`fit`.

        Returns
        -------
        float
        """
        return r2_score(y, self.predict(X, raters=raters), sample_weight=sample_weight)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = CPMClassifier().__sklearn_tags__().input_tags
        return tags


def _owner(name: str) -> str:
    """Return "preprocessor" for "preprocessor__with_std"."""
    return name.partition("__")[0]


def _check_ratings(X: TableLike, y: ArrayLike | None) -> np.ndarray:
    if y is None:
        raise ValueError("This requires y to be passed, but the target y is None.")
    check_same_index(X=X, y=y)
    values = as_numbers(column_or_1d(from_tensors(y), warn=True), "y")
    check_consistent_length(reading.check_matrix(X), values)
    if not len(values):
        raise ValueError("X has no rows, but a minimum of 1 is required.")
    if (missing := np.isnan(values)).any():
        raise ValueError(
            f"y is missing (NaN) in row {missing.argmax()}. Drop such rows."
        )
    return values


def _quantile_edges(values: np.ndarray, weights: np.ndarray, n_bins: int) -> np.ndarray:
    """Return the upper end of each bin but the last. No bin is without weight."""
    points, point = np.unique(values[weights > 0], return_inverse=True)
    bin_of_point = np.arange(len(points))
    if len(points) > n_bins:
        # By mid-ranks, so that a pile of ratings at one end gets a bin of its own.
        mass = np.bincount(point, weights[weights > 0])
        ranks = (np.cumsum(mass) - mass / 2) / mass.sum()
        bin_of_point = np.minimum((n_bins * ranks).astype(int), n_bins - 1)
    last = np.flatnonzero(np.diff(bin_of_point))
    below, above = points[last], points[last + 1]
    # Halfway between 0.3 and 0.1 + 0.2 rounds to the higher one, and would empty its bin.
    return np.minimum((below + above) / 2, np.nextafter(above, below))
