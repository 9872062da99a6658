"""Tell, before a fit, whether the estimators inside a model would find an id by its name."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import (
    StackingClassifier,
    StackingRegressor,
    VotingClassifier,
    VotingRegressor,
)
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline

from skcpm._calling.nesting import (
    Estimator,
    all_nested,
    fitted_parts,
    members,
    search_space,
)
from skcpm._data.id_names import find_id_name
from skcpm._data.table import (
    TableLike,
    count_rows,
    frame_columns,
    take_column,
    take_rows,
)

# These hand X on as it is. Others, such as BaggingClassifier, may drop its names.
_KEEP_NAMES = (
    CalibratedClassifierCV,
    FixedThresholdClassifier,
    OneVsRestClassifier,
    StackingClassifier,
    StackingRegressor,
    TransformedTargetRegressor,
    TunedThresholdClassifierCV,
    VotingClassifier,
    VotingRegressor,
)
_TRIAL_ROWS = 500


def finds_by_name(model: Estimator, X: TableLike, y: Any, kind: str, at: int) -> bool:
    """Tell whether all of `model` would take the column at position `at` for a `kind` of id."""
    key, names = f"{kind}_column", frame_columns(X)
    if not names or find_id_name([names[at]], kind, key) is None:
        return False
    if isinstance(model, FrozenEstimator):
        fitted = fitted_parts(model.estimator)
        return any(getattr(part, f"{key}_", None) is not None for part in fitted)
    if hasattr(model, key):
        return getattr(model, key) is None
    if isinstance(model, Pipeline):
        return _pipeline_finds(model, X, y, kind, at)
    keeps_names = isinstance(model, _KEEP_NAMES) or search_space(model) is not None
    if not keeps_names or getattr(model, "passthrough", False):
        return False
    ignore_x = DummyClassifier | DummyRegressor
    parts = [part for part in members(model) if not isinstance(part, ignore_x)]
    return bool(parts) and all(finds_by_name(p, X, y, kind, at) for p in parts)


def _pipeline_finds(model: Pipeline, X: TableLike, y: Any, kind: str, at: int) -> bool:
    key = f"{kind}_column"
    for j, (_, step) in enumerate(model.steps):
        if any(hasattr(part, key) for part in all_nested(step)):
            if j == 0:
                return finds_by_name(step, X, y, kind, at)
            return _finds_after(model[:j], step, X, y, kind, at)
    return False


def _finds_after(
    earlier: Pipeline, step: Estimator, X: TableLike, y: Any, kind: str, at: int
) -> bool:
    """Try the `earlier` steps on some rows, since nothing else says if they keep the ids."""
    rows = np.arange(count_rows(X))[:: max(count_rows(X) // _TRIAL_ROWS, 1)]
    X, y = take_rows(X, rows), take_rows(y, rows)
    try:
        with warnings.catch_warnings(action="ignore"):
            out = clone(earlier).fit_transform(X, y)
    except (
        Exception
    ):  # They cannot take the ids. Any other fault recurs in the real fit.
        return False
    place = find_id_name(frame_columns(out), kind, f"{kind}_column")
    if place is None or list(take_column(out, place)) != list(take_column(X, at)):
        return False
    return finds_by_name(step, out, y, kind, place)
