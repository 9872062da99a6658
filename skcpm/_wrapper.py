"""What the classifiers that wrap another classifier have in common."""

from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from skcpm._calling.fitted_ids import KnowsIds
from skcpm._calling.id_columns import (
    ID_COLUMNS,
    check_new_columns,
    find_id_columns,
    withheld_columns,
)
from skcpm._calling.nesting import Estimator
from skcpm._calling.samples import Samples, check_ids, check_rows
from skcpm._data.ids import ID_ARRAYS
from skcpm._data.table import TableLike, as_table, drop_columns, frame_columns


def _inner_has_proba(wrapper: "WrappingClassifier") -> bool:
    return hasattr(wrapper.estimator, "predict_proba")


class WrappingClassifier(KnowsIds, ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """Checks the input, keeps id columns from `estimator`, and predicts through it."""

    __metadata_request__fit: ClassVar = dict.fromkeys(ID_ARRAYS, True)
    __metadata_request__predict: ClassVar = {"raters": True}
    __metadata_request__predict_proba: ClassVar = {"raters": True}
    __metadata_request__score: ClassVar = {"raters": True}

    _seeds_its_parts = True  # See seeded_clone.
    _carves = False  # Carving needs distances, so it cannot take missing values.
    estimator: Estimator
    estimator_: Estimator
    pass_ids: bool | str
    feature_names_in_: np.ndarray

    def _check_training_data(
        self, X: TableLike, y: ArrayLike, **ids: ArrayLike | None
    ) -> tuple[Samples, Samples]:
        """Return the rows as they were given, and as `estimator` takes them."""
        given = Samples.check(X, y, **ids)
        validate_data(self, given.X, skip_check_array=True)
        own = {key: getattr(self, key) for key in ID_COLUMNS}
        self._keep_columns(find_id_columns(given.X, own, given.ids, self))
        self._digest = self._digest_of(given.X, given.ids.get("items"))
        self._withheld = withheld_columns(
            self.estimator, given.X, self._columns, self.pass_ids, given.y
        )
        return given, given.without(self._withheld, self._columns)

    def _check_new_data(self, X: TableLike, raters: ArrayLike | None) -> Samples:
        check_is_fitted(self, "classes_")
        X = check_rows(X)
        if hasattr(self, "n_features_in_") and len(as_table(X).shape) == 1:
            raise ValueError(
                "Expected a 2-D X, as in fit. Reshape your data to (n_samples, n_features)."
            )
        withheld = self._withheld
        if check_new_columns(self, X, self._columns) != self._columns:
            names = self.feature_names_in_[withheld]
            withheld = [j for j, name in enumerate(frame_columns(X)) if name in names]
        return Samples(drop_columns(X, withheld), None, check_ids(X, raters=raters))

    def predict(self, X: TableLike, *, raters: ArrayLike | None = None) -> np.ndarray:
        """Return the wrapped model's label for each row, shape (n_samples,)."""
        return self._check_new_data(X, raters).call(self.estimator_, "predict")

    @available_if(_inner_has_proba)
    def predict_proba(
        self, X: TableLike, *, raters: ArrayLike | None = None
    ) -> np.ndarray:
        """Return the wrapped model's probabilities, shape (n_samples, n_classes)."""
        return self._check_new_data(X, raters).call(self.estimator_, "predict_proba")

    def score(
        self,
        X: TableLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        raters: ArrayLike | None = None,
    ) -> float:
        """Return the accuracy of :meth:`predict`."""
        predicted = self.predict(X, raters=raters)
        return float(accuracy_score(y, predicted, sample_weight=sample_weight))

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.input_tags.sparse = inner.input_tags.sparse
        tags.input_tags.positive_only = inner.input_tags.positive_only
        tags.input_tags.allow_nan = inner.input_tags.allow_nan and not self._carves
        return tags
