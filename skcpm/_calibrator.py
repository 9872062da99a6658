"""Collision probability matching after training, for any classifier."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import KFold, check_cv

from skcpm._calling.id_columns import check_new_columns
from skcpm._calling.methods import spread_columns
from skcpm._calling.nesting import last_step
from skcpm._calling.samples import Samples
from skcpm._checks import warn
from skcpm._data.id_names import find_id_name
from skcpm._data.ids import Ids, find_ids
from skcpm._data.ratings import read_arrays
from skcpm._data.table import Column, TableLike, as_table
from skcpm._held_out import leaks, list_folds, predict_held_out
from skcpm._split.item import ItemKFold
from skcpm._stats.matching import logits_of
from skcpm._stored import upgrade_calibrator
from skcpm._temperature import CPMTemperature, check_shrinkage, match_temperatures
from skcpm._wrapper import WrappingClassifier

FoundIds = dict[str, Ids | None]


class CPMTemperatureCalibrator(WrappingClassifier):
    """Calibrate any classifier's confidence to its accuracy on held-out items.

    It finds the temperature at which Cross-CP equals Pred-CP on held-out predictions,
    then refits the classifier on all rows. ``predict`` changes only with `intercept`.

    Parameters
    ----------
    estimator : classifier
        Its log-probabilities are scaled, or its ``decision_function`` if it has none.
        A :class:`~sklearn.frozen.FrozenEstimator` is not refitted: give :meth:`fit`
        rows that it has not seen.
    rater_column, item_column : str, int or False, default=None
        The id columns of `X`, found by name as in :class:`CPMClassifier`. With raters,
        each gets a temperature of their own.
    cv : int, splitter or iterable, default=None
        Five folds by default: by item (or group) if known, and otherwise stratified.
    shrinkage : float, default=100
        How strongly each rater's temperature is shrunk to the pooled one, in rows.
        0 gives the CPM paper's part C.
    group_column : str or int, default=None
        A unit that holds several items, and stays in one fold.
    pass_ids : "auto" or bool, default="auto"
        Whether `estimator` sees the id columns; with ``"auto"``, only those that its
        parameters name or that it finds by name.
    n_jobs : int, default=None
        How many folds to fit at once.
    intercept : bool, default=False
        Also fit an offset for each class, so that the predicted shares of the classes
        match the observed ones, as after training with ``class_weight="balanced"``.

    Attributes
    ----------
    temperature_ : float
        The pooled temperature, which unseen raters get. Above 1 softens.
    temperatures_ : dict
        Each rater's own temperature.
    intercept_ : ndarray of shape (n_classes,) or None
        With `intercept`, what is added to each log-probability before it is divided.
    rater_column_, item_column_ : str, int or None
        The id columns that were given or found.
    estimator_ : classifier
        The fitted classifier.
    classes_ : ndarray of shape (n_classes,)
        The labels. One that `estimator_` never saw has probability 0.
    n_features_in_, feature_names_in_
        As in scikit-learn.

    See Also
    --------
    fit_cpm_temperature : The same for stored logits, and what happens with no root.

    Examples
    --------
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from skcpm import CPMTemperatureCalibrator
    >>> from skcpm.datasets import make_ratings
    >>> study = make_ratings(random_state=0)
    >>> model = CPMTemperatureCalibrator(GaussianNB())
    >>> model.fit(study.data, study.target).temperature_ > 1  # It was overconfident.
    True
    """

    _seeds_its_parts = False

    def __init__(
        self,
        estimator: BaseEstimator,
        rater_column: Column | None = None,
        item_column: Column | None = None,
        cv: Any = None,
        shrinkage: float = 100,
        *,
        group_column: Column | None = None,
        pass_ids: bool | str = "auto",
        n_jobs: int | None = None,
        intercept: bool = False,
    ) -> None:
        self.estimator = estimator
        self.rater_column = rater_column
        self.item_column = item_column
        self.cv = cv
        self.shrinkage = shrinkage
        self.group_column = group_column
        self.pass_ids = pass_ids
        self.n_jobs = n_jobs
        self.intercept = intercept

    def fit(
        self,
        X: TableLike,
        y: ArrayLike,
        *,
        raters: ArrayLike | None = None,
        items: ArrayLike | None = None,
        groups: ArrayLike | None = None,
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
        arrays = {"raters": raters, "items": items, "groups": groups}
        given, data = self._check_training_data(X, y, **arrays)
        self._rater_column = self._column_for_temperatures()
        ids = given.find_ids(self._columns | {"rater_column": self._rater_column})
        fitted = data.fit(clone(self.estimator))
        classes = np.union1d(fitted.classes_, data.y)
        tested, logits = self._held_out_logits(given, data, ids, classes)
        known = {name: found and found.values()[tested] for name, found in ids.items()}
        ratings = read_arrays(
            data.y[tested], labels=classes, raters=known["raters"], items=known["items"]
        )
        matched = match_temperatures(logits, ratings, self.shrinkage, self.intercept)
        self.estimator_, self.classes_ = fitted, classes
        self.temperature_ = matched.temperature_
        self.temperatures_ = matched.temperatures_
        self.intercept_ = matched.intercept_
        return self

    def _column_for_temperatures(self) -> Column | None:
        """Return the raters' column, unless only the wrapped model names it."""
        column = self._columns["rater_column"]
        is_usual = find_id_name([column], "rater", "rater_column") is not None
        return column if is_usual or self.rater_column is not None else None

    def _held_out_logits(
        self, given: Samples, data: Samples, ids: FoundIds, classes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        if isinstance(self.estimator, FrozenEstimator):
            return np.arange(len(data.y)), _logits(self.estimator, data, classes)
        units = ids["groups"] or ids["items"]
        folds = list_folds(self._splitter(data.y, units), given.X, data.y, ids)
        if leaks(folds, units):
            raise ValueError(
                "cv puts an item on both sides of a fold, which would leave the model "
                "overconfident on new items. Leave cv at None. To calibrate for known "
                "items, fit the classifier first and wrap it in FrozenEstimator."
            )
        if ids["raters"] and not units and self.cv is None:
            warn(
                "The calibrator's folds may put one item on both sides, which leaves the "
                "model overconfident on new items. Give it items."
            )
        tested, (logits,), _ = predict_held_out(
            [(self.estimator, data)], folds, classes, _logits, n_jobs=self.n_jobs
        )
        return tested, logits

    def _splitter(self, y: np.ndarray, units: Ids | None) -> Any:
        if units and isinstance(self.cv, Integral | None):
            # It gets the ids as arrays, and must not find any that were turned off.
            n_splits = 5 if self.cv is None else int(self.cv)
            return ItemKFold(n_splits, rater_column=False, item_column=False)
        if self.cv is not None:
            return check_cv(self.cv, y, classifier=True)
        rarest = np.unique(y, return_counts=True)[1].min()
        if rarest == 1:  # Too few to stratify.
            return KFold(min(5, len(y)), shuffle=True, random_state=0)
        return check_cv(min(5, rarest), y, classifier=True)

    def predict(self, X: TableLike, *, raters: ArrayLike | None = None) -> np.ndarray:
        """Return each row's label: the classifier's own, unless `intercept` moves it."""
        if getattr(self, "intercept_", None) is None:
            return super().predict(X, raters=raters)
        return self.classes_[self.predict_proba(X, raters=raters).argmax(axis=1)]

    def predict_proba(
        self, X: TableLike, *, raters: ArrayLike | None = None
    ) -> np.ndarray:
        """Return the matched probabilities of `classes_`, shape (n_samples, n_classes).

        `raters` says whose ratings to predict, if that is not a column of `X`.
        """
        data = self._check_new_data(X, raters)
        logits = _logits(self.estimator_, data, self.classes_)
        column = self._rater_column
        if column is not None:  # Its position changes if X lacks the items.
            column = check_new_columns(self, as_table(X), self._columns)["rater_column"]
        who = find_ids(X, "rater", column, raters)
        matched = CPMTemperature(self.temperature_, self.temperatures_, self.intercept_)
        return matched.predict_proba(logits, None if who is None else who.values())

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        upgrade_calibrator(self)


def _logits(model: BaseEstimator, data: Samples, labels: Any) -> np.ndarray:
    """Return a score per label, and -inf for those that the classifier never saw."""
    if hasattr(model, "predict_proba"):
        proba = np.asarray(data.call(model, "predict_proba"), dtype=np.float64)
        scores = logits_of(proba)
    else:
        scores = _decisions(model, data)
    return spread_columns(scores, model.classes_, labels, absent=-np.inf)


def _decisions(model: BaseEstimator, data: Samples) -> np.ndarray:
    if not hasattr(model, "decision_function"):
        raise TypeError("estimator must have predict_proba or decision_function.")
    scores = data.call(model, "decision_function")
    if scores.ndim == 1:
        return np.column_stack([np.zeros_like(scores), scores])
    if getattr(last_step(model), "decision_function_shape", None) == "ovo":
        raise ValueError(
            'Scores must be one per class: set decision_function_shape="ovr".'
        )
    return scores
