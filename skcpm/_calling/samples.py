"""The rows that an estimator is fitted on or predicts for, and their checks."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from skcpm._calling.id_columns import IdColumns
from skcpm._calling.methods import fit_with_ids, predict_with_ids
from skcpm._calling.nesting import Estimator
from skcpm._data.ids import Ids, find_ids
from skcpm._data.labels import sort_labels
from skcpm._data.order import ordered_categories
from skcpm._data.table import (
    TableLike,
    as_table,
    check_same_index,
    count_rows,
    drop_columns,
    from_tensors,
    take_rows,
)


@dataclass(frozen=True)
class Samples:
    """`X` and `y`, with the `raters`, `items` and `groups` that are not columns of `X`."""

    X: TableLike
    y: Any
    ids: dict[str, np.ndarray]
    scale: list[Any] | None = None  # The classes, lowest first, if they have an order.

    @classmethod
    def check(cls, X: TableLike, y: ArrayLike | None, **ids: ArrayLike | None) -> Self:
        """Check the arguments of a ``fit``."""
        X = check_rows(X)
        return cls(X, check_target(X, y), check_ids(X, **ids), ordered_categories(y))

    def take(self, rows: np.ndarray) -> "Samples":
        """Return the `rows` (positions)."""
        ids = {name: values[rows] for name, values in self.ids.items()}
        return Samples(
            take_rows(self.X, rows), take_rows(self.y, rows), ids, self.scale
        )

    def find_ids(self, columns: IdColumns) -> dict[str, Ids | None]:
        """Return the raters, items and groups, each from its column or from its array."""
        return {
            f"{k}s": find_ids(self.X, k, columns[f"{k}_column"], self.ids.get(f"{k}s"))
            for k in ("rater", "item", "group")
        }

    def without(self, withheld: list[int], columns: IdColumns) -> "Samples":
        """Drop the `withheld` columns, and turn the item and group `columns` into arrays.

        An estimator's inner splits can then still keep an item whole. Raters are not
        passed on, since a model that names no rater column is meant to ignore them.
        """
        found = self.find_ids(columns)
        arrays = {k: v.values() for k, v in found.items() if v and k != "raters"}
        return replace(self, X=drop_columns(self.X, withheld), ids=self.ids | arrays)

    def fit(self, model: Estimator, method: str = "fit") -> Estimator:
        """Fit `model` on these rows, and return it."""
        fit_with_ids(model, self.X, self._target(), self.ids, method)
        return model

    def _target(self) -> Any:
        """Return `y`, as an ordered categorical if sorting would not give its order."""
        if self.scale is None or self.scale == sort_labels(self.scale):
            return self.y
        index = self.X.index if isinstance(self.X, pd.DataFrame) else None
        return pd.Series(pd.Categorical(self.y, self.scale, ordered=True), index)

    def call(self, model: Estimator, method: str, **options: object) -> np.ndarray:
        """Call a prediction method of the fitted `model` on these rows."""
        return predict_with_ids(model, method, self.X, self.ids, **options)


def check_rows(X: TableLike) -> TableLike:
    """Return `X` in a form whose rows can be taken."""
    X = X if isinstance(X, list | tuple) else as_table(X)
    if not count_rows(X):
        raise ValueError("X has no rows, but a minimum of 1 is required.")
    return X


def check_target(X: TableLike, y: ArrayLike | None) -> np.ndarray:
    """Return one class label for each row of `X`."""
    if y is None:
        raise ValueError("This requires y to be passed, but the target y is None.")
    check_same_index(X=X, y=y)
    # numpy would turn a NaN in a list of text into the class "nan".
    given = np.asarray(from_tensors(y), object if isinstance(y, list | tuple) else None)
    if given.ndim == 2 and given.shape[1] > 1:
        raise ValueError(
            f"y should be a 1d array with one rating for each row of X; got shape "
            f"{given.shape}. Give repeats a row each, and one-hot ratings as labels."
        )
    if (missing := np.flatnonzero(pd.isna(given))).size:
        raise ValueError(
            f"y is missing (NaN) in row {missing[0]}, and a missing rating is not a class. "
            f"Drop those rows. If a class is called 'None' or 'NA', pandas may have read "
            f"it as missing: pass keep_default_na=False to read_csv."
        )
    labels = column_or_1d(given, warn=True)
    if labels.dtype == object:
        labels = pd.Series(labels).infer_objects().to_numpy()
    if len(labels) != (n_rows := count_rows(X)):
        raise ValueError(
            f"X and y have inconsistent numbers of samples: {n_rows} and {len(labels)}."
        )
    if labels.dtype.kind == "f" and np.isinf(labels).any():
        raise ValueError("y contains infinity, which is not a class.")
    if labels.dtype.kind == "f" and (fractions := labels[labels % 1 > 0]).size:
        raise ValueError(
            f"Unknown label type: continuous. y holds fractions such as {fractions[0]:g}, "
            f"and a classifier needs classes. For a slider, use CPMRegressor. For a "
            f"scale with half points, double the ratings."
        )
    check_classification_targets(labels)
    return labels


def check_ids(X: TableLike, **ids: ArrayLike | None) -> dict[str, np.ndarray]:
    """Return the ids that were given, each as an array with a value per row."""
    found = {name: find_ids(X, name[:-1], None, values) for name, values in ids.items()}
    return {name: known.values() for name, known in found.items() if known}
