"""Look inside pipelines, searches and ensembles."""

from collections.abc import Iterator
from typing import Any, TypeAlias

from sklearn.base import is_classifier
from sklearn.compose import TransformedTargetRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from skcpm._data.table import TableLike

Estimator: TypeAlias = Any  # Anything with scikit-learn's interface, of whatever class.
_FITTED_PART = ("estimator_", "best_estimator_", "regressor_", "classifier_")


def search_space(model: Estimator) -> object:
    """Return the parameter values that a search tries, or None for any other model."""
    return getattr(model, "param_grid", getattr(model, "param_distributions", None))


def members(model: Estimator) -> list[Estimator]:
    """Return the estimators that `model` wraps: its steps, its voters or its only one."""
    named = (
        model.steps if isinstance(model, Pipeline) else getattr(model, "estimators", ())
    )
    found = [part[-1] if isinstance(part, tuple) else part for part in named or ()]
    only = "regressor" if isinstance(model, TransformedTargetRegressor) else "estimator"
    return [m for m in (*found, getattr(model, only, None)) if hasattr(m, "fit")]


def all_nested(model: Estimator) -> Iterator[Estimator]:
    """Yield `model` and the estimators inside it, but not those inside skcpm's wrappers."""
    yield model
    for member in () if passes_own_ids(model) else members(model):
        yield from all_nested(member)


def fitted_members(model: Estimator) -> list[Estimator]:
    """Return the fitted estimators that a fitted `model` calls when it predicts."""
    parts = members(model) if isinstance(model, Pipeline) else []
    parts += [getattr(model, name, None) for name in _FITTED_PART]
    # Those of a ColumnTransformer, and of a FeatureUnion.
    for name in ("transformers_", "transformer_list"):
        parts += [entry[1] for entry in getattr(model, name, ())]
    parts += [c.estimator for c in getattr(model, "calibrated_classifiers_", ())]
    if isinstance(ensemble := getattr(model, "estimators_", None), list):
        parts += ensemble
    return [part for part in parts if hasattr(part, "fit")]


def fitted_parts(model: Estimator) -> Iterator[Estimator]:
    """Yield a fitted `model` and the fitted estimators that it predicts with."""
    yield model
    for part in fitted_members(model):
        yield from fitted_parts(part)


def passes_own_ids(model: Estimator) -> bool:
    """Tell whether `model` is one of skcpm's wrappers, which give their parts the ids."""
    return hasattr(model, "pass_ids")


def holds_our_classifier(model: Estimator) -> bool:
    """Tell whether `model` is, or holds, a classifier of skcpm."""
    return any(
        type(part).__module__.startswith("skcpm.") and is_classifier(part)
        for part in all_nested(model)
    )


def last_step(model: Estimator) -> Estimator:
    """Return the final estimator, unwrapping Pipeline and FrozenEstimator."""
    while isinstance(model, Pipeline | FrozenEstimator):
        model = model[-1] if isinstance(model, Pipeline) else model.estimator
    return model


def feed_last_step(model: Estimator, X: TableLike) -> tuple[Estimator, TableLike]:
    """Return the final estimator of a fitted model, and `X` transformed for it."""
    if isinstance(model, FrozenEstimator):
        return feed_last_step(model.estimator, X)
    if not isinstance(model, Pipeline):
        return model, X
    for _, step in model.steps[:-1]:
        # Steps that resample, as imbalanced-learn's do, act only while fitting.
        X = step.transform(X) if hasattr(step, "transform") else X
    return feed_last_step(model[-1], X)


def holds_frozen(model: Estimator, *, anywhere: bool = False) -> bool:
    """Tell whether `model` would ignore the rows it is fitted on.

    With `anywhere`, it is enough that one member of an ensemble would.
    """
    parts = [model[-1]] if isinstance(model, Pipeline) else members(model)
    frozen = [holds_frozen(part, anywhere=anywhere) for part in parts]
    return isinstance(model, FrozenEstimator) or (
        any(frozen) and (anywhere or all(frozen))
    )


def refuse_frozen(model: Estimator, purpose: str) -> None:
    """Refuse a model that would ignore the rows it is fitted on."""
    if holds_frozen(model):
        raise ValueError(
            f"{purpose} refits the model on other rows, which a FrozenEstimator "
            f"ignores. Pass the estimator itself."
        )
