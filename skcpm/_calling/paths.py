"""Find skcpm's estimators inside a fitted model, and what `X` has become when they get it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from skcpm._calling.fitted_ids import KnowsIds
from skcpm._calling.nesting import Estimator, fitted_members, passes_own_ids
from skcpm._data.table import TableLike, as_pandas, as_table, frame_columns, is_frame

Step = Callable[[TableLike], TableLike]


@dataclass(frozen=True)
class Path:
    """A fitted `part` of a model, and the `steps` that make its input from the model's."""

    part: Estimator
    steps: tuple[Step, ...] = ()
    drawn: Callable[[], np.ndarray] | None = None  # The rows of its bootstrap sample.

    def feed(self, X: TableLike) -> TableLike:
        """Return what `part` gets when the model is given `X`."""
        for step in self.steps:
            X = step(X)
        return as_table(X)

    def to(self, part: Estimator, *steps: Step) -> "Path":
        """Return the path that goes on to `part`."""
        return replace(self, part=part, steps=(*self.steps, *steps))


def paths_to_our_estimators(model: Estimator) -> Iterator[Path]:
    """Yield the way to each fitted estimator of skcpm in `model`. Nothing is computed."""
    pending = [Path(model)]
    while pending:
        path = pending.pop()
        if isinstance(path.part, KnowsIds) and hasattr(path.part, "item_column_"):
            yield path
        pending += _branches(path)


def _branches(path: Path) -> Iterator[Path]:
    model = path.part
    if isinstance(model, FrozenEstimator):  # First, since it has all of its attributes.
        yield path.to(model.estimator)
    elif isinstance(model, Pipeline):
        for _, step in model.steps:
            yield path.to(step)
            if hasattr(step, "transform"):
                path = path.to(model, step.transform)
    elif isinstance(model, ColumnTransformer):
        for _, part, columns in model.transformers_:
            yield path.to(part, partial(_select, columns, model))
    elif hasattr(model, "estimators_features_"):
        yield from _bagged(path)
    elif passes_own_ids(model):
        # A wrapper's own digest stands for the members of its bootstrap.
        inner = getattr(model, "estimator_", getattr(model, "best_estimator_", None))
        yield path.to(inner, lambda X: model._check_new_data(X, None).X)
    else:
        yield from map(path.to, fitted_members(model))


def _bagged(path: Path) -> Iterator[Path]:
    bag = path.part
    for j, columns in enumerate(bag.estimators_features_):
        member = path.to(bag.estimators_[j], partial(_array_columns, columns))
        yield replace(member, drawn=partial(_sample, bag, j))


def _sample(bag: Estimator, j: int) -> np.ndarray:
    return bag.estimators_samples_[j]


def _array_columns(columns: np.ndarray, X: TableLike) -> TableLike:
    return (as_pandas(X).to_numpy() if is_frame(X) else as_table(X))[:, columns]


def _select(columns: Any, transformer: ColumnTransformer, X: TableLike) -> TableLike:
    """Return the `columns` that one part of a fitted `transformer` takes."""
    X = as_table(X)
    names = getattr(transformer, "feature_names_in_", None)
    positions = pd.Series(np.arange(transformer.n_features_in_), names)
    keys = [columns.start, columns.stop] if isinstance(columns, slice) else columns
    by_name = any(isinstance(key, str) for key in np.ravel(keys))
    chosen = positions.loc[columns] if by_name else positions.iloc[columns]
    chosen = np.asarray(chosen).tolist()
    if names is not None and frame_columns(X):
        return as_pandas(X)[np.asarray(names[chosen]).tolist()]
    return X.iloc[:, chosen] if isinstance(X, pd.DataFrame) else X[:, chosen]
