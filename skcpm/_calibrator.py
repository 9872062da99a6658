"""Collision probability matching after training, for any classifier."""

from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import KFold, check_cv
from sklearn.utils import (
    Tags,
    check_array,
    check_consistent_length,
    column_or_1d,
    get_tags,
)
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from skcpm._checks import warn
from skcpm._data.ids import Ids, find_ids, id_positions
from skcpm._data.metadata import accepted, spread_columns
from skcpm._data.pass_ids import withheld_positions
from skcpm._data.ratings import read_arrays
from skcpm._data.table import Column, as_table, drop_columns
from skcpm._held_out import Fold, Rows, leaks, list_folds, predict_held_out
from skcpm._split.item import ItemKFold
from skcpm._temperature import CPMTemperature, check_shrinkage, match_temperatures

# No temperature can soften an exact 0, as a tree gives, so it counts as this much.
_ZERO = 1e-12


class CPMTemperatureCalibrator(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """Make any classifier as confident as its record on new items warrants.

    It finds the temperature at which Cross-CP equals Pred-CP on held-out predictions,
    then refits the classifier on all rows. ``predict`` never changes.

    Parameters
    ----------
    estimator : classifier
        Its log-probabilities are scaled, or its ``decision_function`` if it has none.
        A :class:`~sklearn.frozen.FrozenEstimator` is not refitted: give :meth:`fit`
        rows that it has not seen.
    rater_column, item_column : str or int, default=None
        The id columns of `X`. With raters, each gets a temperature of their own.
    cv : int, splitter or iterable, default=None
        Five folds by default: by item (or group) if known, and otherwise stratified.
    shrinkage : float, default=100
        How many rows' worth of the pooled gap each rater's temperature leans on.
        0 gives the CPM paper's part C.
    group_column : str or int, default=None
        A unit that holds several items, and stays in one fold.
    pass_ids : "auto" or bool, default="auto"
        Whether `estimator` sees the id columns; with ``"auto"``, only those that its
        parameters name.
    n_jobs : int, default=None
        How many folds to fit at once.

    Attributes
    ----------
    temperature_ : float
        The pooled temperature, which unseen raters get. Above 1 softens.
    temperatures_ : dict
        Each rater's own temperature.
    estimator_ : classifier
        The fitted classifier.
    classes_ : ndarray of shape (n_classes,)
        The labels. One that `estimator_` never met has probability 0.
    n_features_in_ : int
        The number of columns of `X`.
    feature_names_in_ : ndarray of str
        Their names, if `X` had them.

    See Also
    --------
    fit_cpm_temperature : The same for stored logits, and what happens with no root.

    Examples
    --------
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from skcpm import CPMTemperatureCalibrator
    >>> from skcpm.datasets import make_ratings
    >>> study = make_ratings(random_state=0)
    >>> model = CPMTemperatureCalibrator(GaussianNB(), "rater", "item")
    >>> model.fit(study.data, study.target).temperature_ > 1  # It was overconfident.
    True
    """

    __metadata_request__fit: ClassVar = {"raters": True, "items": True, "groups": True}
    __metadata_request__predict: ClassVar = {"raters": True}
    __metadata_request__predict_proba: ClassVar = {"raters": True}

    def __init__(
        self,
        estimator: Any,
        rater_column: Column | None = None,
        item_column: Column | None = None,
        cv: Any = None,
        shrinkage: float = 100,
        *,
        group_column: Column | None = None,
        pass_ids: bool | str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.rater_column = rater_column
        self.item_column = item_column
        self.cv = cv
        self.shrinkage = shrinkage
        self.group_column = group_column
        self.pass_ids = pass_ids
        self.n_jobs = n_jobs

    def fit(
        self,
        X: Any,
        y: Any,
        *,
        raters: Any = None,
        items: Any = None,
        groups: Any = None,
    ) -> Self:
        """Find the temperatures, and fit the classifier.

        Parameters
        ----------
        X : array-like, frame or sparse matrix of shape (n_samples, ...)
            Features, with any id columns.
        y : array-like of shape (n_samples,)
            The ratings. None need be repeated.
        raters, items, groups : array-like of shape (n_samples,), default=None
            The ids that are not columns of `X`.

        Returns
        -------
        self
        """
        check_shrinkage(self.shrinkage)
        X = validate_data(self, as_table(X), y, skip_check_array=True)[0]
        y = _check_target(X, y)
        ids = {
            "raters": find_ids(X, "rater", self.rater_column, raters),
            "items": find_ids(X, "item", self.item_column, items),
            "groups": find_ids(X, "group", self.group_column, groups),
        }
        columns = ("rater_column", "item_column", "group_column")
        positions = id_positions(X, **{name: getattr(self, name) for name in columns})
        self._withheld = withheld_positions(self.estimator, X, positions, self.pass_ids)
        metadata = {"raters": raters, "items": items, "groups": groups}
        rows = Rows(drop_columns(X, self._withheld), y, metadata)
        fitted = rows.fit(self.estimator)
        classes = np.union1d(fitted.classes_, y)
        if isinstance(self.estimator, FrozenEstimator):
            tested, logits = (
                np.arange(len(y)),
                _logits(fitted, rows.X, metadata, classes),
            )
        else:
            task, folds = (self.estimator, rows), self._folds(X, y, ids)
            tested, (logits,) = predict_held_out(
                [task], folds, list(classes), _logits, n_jobs=self.n_jobs
            )
        known = {name: found and found.values()[tested] for name, found in ids.items()}
        ratings = read_arrays(
            y[tested], labels=classes, raters=known["raters"], items=known["items"]
        )
        matched = match_temperatures(logits, ratings, self.shrinkage)
        self.estimator_, self.classes_ = fitted, classes
        self.temperature_, self.temperatures_ = (
            matched.temperature_,
            matched.temperatures_,
        )
        return self

    def _folds(self, X: Any, y: np.ndarray, ids: dict[str, Ids | None]) -> list[Fold]:
        cv, units = 5 if self.cv is None else self.cv, ids["groups"] or ids["items"]
        if isinstance(cv, Integral) and units:
            cv = ItemKFold(int(cv))
        elif (
            self.cv is None
            and (rarest := np.unique(y, return_counts=True)[1].min()) < 5
        ):
            cv = (
                rarest
                if rarest > 1
                else KFold(min(5, len(y)), shuffle=True, random_state=0)
            )
        folds = list_folds(check_cv(cv, y, classifier=True), X, y, ids)
        if leaks(folds, units) or (ids["raters"] and not units and self.cv is None):
            warn(
                "The calibrator's folds may put one item on both sides, which leaves the "
                "model overconfident on new items. Give it items, and leave cv at None."
            )
        return folds

    def predict_proba(self, X: Any, *, raters: Any = None) -> np.ndarray:
        """Return the matched probabilities.

        Parameters
        ----------
        X : array-like, frame or sparse matrix of shape (n_samples, ...)
            Features, with any id columns.
        raters : array-like of shape (n_samples,), default=None
            Whose ratings to predict, if that is not a column of `X`.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            One column per entry of `classes_`.
        """
        logits = _logits(
            self._fitted(), self._features(X), {"raters": raters}, self.classes_
        )
        who = find_ids(X, "rater", self.rater_column, raters)
        matched = CPMTemperature(self.temperature_, self.temperatures_)
        return matched.predict_proba(logits, None if who is None else who.values())

    def predict(self, X: Any, *, raters: Any = None) -> np.ndarray:
        """Return the classifier's own predictions.

        Parameters
        ----------
        X, raters
            As for :meth:`predict_proba`.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels.
        """
        metadata = accepted(self._fitted(), "predict", {"raters": raters})
        return self.estimator_.predict(self._features(X), **metadata)

    def _fitted(self) -> Any:
        check_is_fitted(self, "estimator_")
        return self.estimator_

    def _features(self, X: Any) -> Any:
        X = as_table(X)
        if len(X.shape) > 1:  # Otherwise the classifier knows best what to say.
            validate_data(self, X, reset=False, skip_check_array=True)
        return drop_columns(X, self._withheld)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inner = get_tags(self.estimator).input_tags
        tags.input_tags.sparse, tags.input_tags.allow_nan = (
            inner.sparse,
            inner.allow_nan,
        )
        tags.input_tags.positive_only = inner.positive_only
        return tags


def _check_target(X: Any, y: Any) -> np.ndarray:
    y = check_array(
        column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y"
    )
    check_consistent_length(X, y)
    check_classification_targets(y)
    return y


def _logits(
    estimator: Any, X: Any, metadata: dict[str, Any], labels: Any
) -> np.ndarray:
    """Return a score per label, and -inf for those that the classifier never met."""
    method = (
        "predict_proba" if hasattr(estimator, "predict_proba") else "decision_function"
    )
    if not hasattr(estimator, method):
        raise TypeError("estimator must have predict_proba or decision_function.")
    scores = getattr(estimator, method)(X, **accepted(estimator, method, metadata))
    scores = np.asarray(scores, dtype=np.float64)
    if method == "predict_proba":
        zero = np.min(scores, axis=1, keepdims=True, where=scores > 0, initial=_ZERO)
        scores = np.log(np.maximum(scores, zero))
    elif scores.ndim == 1:
        scores = np.column_stack([np.zeros_like(scores), scores])
    elif any(
        value == "ovo"
        for value in estimator.get_params().values()
        if isinstance(value, str)
    ):
        raise ValueError(
            'Scores must be one per class: set decision_function_shape="ovr".'
        )
    return spread_columns(scores, estimator.classes_, labels, absent=-np.inf)
