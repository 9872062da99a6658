"""Fit and predict with arrays of ids, which reach the methods that take them."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from inspect import signature
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn import config_context, get_config
from sklearn.base import is_regressor
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object

from skcpm._calling.nesting import (
    Estimator,
    all_nested,
    feed_last_step,
    last_step,
    search_space,
)
from skcpm._checks import listed, warn
from skcpm._data.labels import plain
from skcpm._data.table import TableLike
from skcpm._messages import Message, Option

IdArrays: TypeAlias = Mapping[
    str, Any
]  # "raters", "items" or "groups": a value per row.
_ROUTED_METHODS = ("fit", "split", "predict", "predict_proba", "decision_function")


def accepted(holder: object, method: str, ids: IdArrays) -> dict[str, Any]:
    """Return the `ids` that a method names in its signature, or asks for by routing."""
    given = {name: values for name, values in ids.items() if values is not None}
    if not given or not hasattr(holder, method):
        return {}
    names = set(signature(getattr(holder, method)).parameters)
    if get_config()["enable_metadata_routing"] and method in _ROUTED_METHODS:
        with suppress(NotImplementedError):  # AdaBoost supports no routing.
            names |= get_routing_for_object(holder).consumes(method, given)
    return {name: values for name, values in given.items() if name in names}


def needs_groups(cv: object) -> bool:
    """Tell whether a splitter takes `groups`, and cannot do with `items` instead."""
    with config_context(enable_metadata_routing=True):
        return get_routing_for_object(cv).consumes("split", ["groups", "items"]) == {
            "groups"
        }


def fit_with_ids(
    model: Estimator, X: TableLike, y: ArrayLike, ids: IdArrays, method: str = "fit"
) -> None:
    """Fit `model`, passing `ids` to the estimators, splitters and scorers inside it."""
    ids = dict(ids)
    if "raters" in ids and (stranded := _cannot_get_raters(model)):
        del ids["raters"]
        warn(
            f"The {stranded} is fitted without raters, since the estimator around it "
            f"cannot pass an array of ids on when it predicts. Make the raters a column "
            f"of X, and set rater_column on the {stranded}."
        )
    last, prefix = model, ""
    while isinstance(last, Pipeline) and not get_config()["enable_metadata_routing"]:
        name, last = last.steps[-1]
        prefix += f"{name}__"
    if any(needs_groups(getattr(part, "cv", None)) for part in all_nested(model)):
        ids.setdefault("groups", ids.get("items"))
    wanted = {prefix + k: v for k, v in accepted(last, "fit", ids).items()}
    if any(hasattr(part, "final_estimator") for part in all_nested(last_step(model))):
        # Stacking hands whatever is routed to it to its final estimator, asked or not.
        wanted = {}
    elif not wanted:
        # Searches and ensembles pass ids on to their parts only by metadata routing.
        with config_context(enable_metadata_routing=True):
            if routed := accepted(model, "fit", ids):
                getattr(model, method)(X, y, **routed)
                return
    getattr(model, method)(X, y, **wanted)


def _cannot_get_raters(model: Estimator) -> str | None:
    """Name a nested estimator that takes raters which `predict_with_ids` cannot deliver."""
    last, raters = last_step(model), {"raters": True}
    if accepted(last, "predict", raters):
        return None
    if search_space(last) is not None:
        return _cannot_get_raters(last.estimator)
    for part in all_nested(last):
        if (
            accepted(part, "predict", raters)
            and getattr(part, "rater_column", None) is None
        ):
            return type(part).__name__
    return None


def predict_with_ids(
    model: Estimator, method: str, X: TableLike, ids: IdArrays, **options: object
) -> np.ndarray:
    """Call a prediction method of a fitted model, passing it the `ids` that it takes."""
    wanted = accepted(model, method, ids)
    if not wanted and isinstance(model, Pipeline | FrozenEstimator):
        last, X = feed_last_step(model, X)
        return predict_with_ids(last, method, X, ids, **options)
    if (
        not wanted
        and ids.get("raters") is not None
        and hasattr(model, "best_estimator_")
    ):
        # A search takes no metadata when it predicts, even with routing on.
        return predict_with_ids(model.best_estimator_, method, X, ids, **options)
    return getattr(model, method)(X, **options, **wanted)


def predicts_numbers(estimator: Estimator) -> bool:
    """Tell whether `estimator` is a regressor, whose ratings are then continuous."""
    if hasattr(estimator, "predict_proba") or isinstance(estimator, type):
        return False
    if hasattr(estimator, "__sklearn_tags__"):
        return is_regressor(estimator)
    return getattr(estimator, "_estimator_type", None) == "regressor"


def require_proba(estimator: Estimator) -> None:
    """Refuse a classifier that gives no probabilities."""
    # A StackingClassifier with its default final estimator has the method once fitted.
    default_stack = getattr(estimator, "final_estimator", True) is None
    if not hasattr(estimator, "predict_proba") and not default_stack:
        raise TypeError(
            f"{type(estimator).__name__} has no predict_proba. If it has a "
            f"decision_function, wrap it in CPMTemperatureCalibrator to get one."
        )


def spread_columns(
    scores: np.ndarray,
    classes: Sequence[Any],
    labels: Sequence[Any],
    *,
    absent: float = 0,
) -> np.ndarray:
    """Move a model's columns, one per entry of `classes`, to the places of `labels`."""
    place = {plain(label): j for j, label in enumerate(labels)}
    if unknown := [c for c in map(plain, classes) if c not in place]:
        raise ValueError(
            Message(
                "The model predicts {}, which {} ({}) lacks. List every class in it.",
                listed(unknown),
                Option("labels"),
                listed(labels),
            )
        )
    spread = np.full((len(scores), len(labels)), absent, dtype=np.float64)
    spread[:, [place[plain(c)] for c in classes]] = scores
    return spread
