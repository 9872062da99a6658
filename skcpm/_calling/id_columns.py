"""Find the id columns of `X`, and keep them from estimators that do not name them."""

from collections.abc import Hashable, Iterator, Mapping
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import validate_data

from skcpm._calling.by_name import finds_by_name
from skcpm._calling.nesting import Estimator, members, passes_own_ids, search_space
from skcpm._checks import check_option, listed, warn
from skcpm._data.id_names import NAMED_KINDS, resolve_columns
from skcpm._data.ids import id_positions
from skcpm._data.table import Column, TableLike, as_table, frame_columns

IdColumns: TypeAlias = Mapping[str, Column | None]  # By parameter, as "item_column".
ID_COLUMNS = ("rater_column", "item_column", "group_column")

_UNCLEAR = (
    "The estimator picks columns by position, and dropping the id columns could move "
    "them. Refer to columns by name, or set pass_ids=True (its positions count the id "
    "columns) or pass_ids=False (they do not)."
)


def find_id_columns(
    X: TableLike, given: IdColumns, arrays: Mapping[str, Any], *holders: object
) -> dict[str, Column | None]:
    """Fill in each `given` id column that is None: as the `holders` name it, or by name."""
    return resolve_columns(X, declared_columns(X, given, *holders), arrays)


def declared_columns(
    X: TableLike, given: IdColumns, *holders: object
) -> dict[str, Column | None]:
    """Fill in each `given` id column that is None, if a splitter or estimator names it."""
    columns, names = dict(given), frame_columns(X)
    for holder in holders:
        for key, column in _declared(holder, names, sees_x=True):
            if key in columns and columns[key] is None:
                columns[key] = column
    return columns


def _declared(
    holder: object, names: list[Any], sees_x: bool
) -> Iterator[tuple[str, Column]]:
    """Yield the ``*_column`` parameters of `holder` and its parts that refer to `X`."""
    for key, column in _column_parameters(holder).items():
        column = _name_in_x(column, names)
        if sees_x or (isinstance(column, str) and column in names):
            yield key, column
    if (cv := getattr(holder, "cv", None)) is not None:
        yield from _declared(cv, names, sees_x)
    for j, part in enumerate(members(holder)):
        # After a pipeline's first step, positions mean other columns.
        yield from _declared(
            part, names, sees_x and not (j and isinstance(holder, Pipeline))
        )


def _column_parameters(holder: object) -> dict[str, Column]:
    """Return the ``*_column`` parameters of an estimator, a splitter or a scorer."""
    return {
        key: value if isinstance(value, str) else int(value)
        for key, value in getattr(holder, "__dict__", {}).items()
        if key.endswith("_column")
        and isinstance(value, str | Integral)
        and value is not False
    }


def _name_in_x(column: Column, names: list[Any]) -> Column:
    """Remove the prefixes that ColumnTransformers add, as in "remainder__rater"."""
    name = column
    while isinstance(name, str) and name not in names and "__" in name:
        name = name.partition("__")[2]
    return name if name in names else column


def present_ids(
    names: list[Hashable], columns: IdColumns, fitted: list[str]
) -> dict[str, Column | None] | None:
    """Return the id `columns` among `names`, if those are the `fitted` less some id columns."""
    if not fitted or not names:
        return None
    named = {
        k: c if c is None or isinstance(c, str) else fitted[c]
        for k, c in columns.items()
    }
    absent = {column for column in named.values() if column not in names}
    if names == fitted or names != [name for name in fitted if name not in absent]:
        return None
    return {k: None if column in absent else column for k, column in named.items()}


def check_new_columns(
    model: Estimator, X: TableLike, columns: IdColumns, *, needs_raters: bool = True
) -> dict[str, Column | None]:
    """Refuse other columns than `model` was fitted on, and return the id `columns` of `X`.

    A frame may lack id columns that prediction does not need; those become None.
    """
    fitted = list(getattr(model, "feature_names_in_", []))
    present = present_ids(frame_columns(X), columns, fitted)
    needs_raters &= columns["rater_column"] is not None
    if present is None or (needs_raters and present["rater_column"] is None):
        validate_data(model, X, reset=False, skip_check_array=True)
        return dict(columns)
    return present


def with_fitted_names(model: Estimator, X: TableLike) -> TableLike:
    """Name the columns of an array as in `fit`: permutation_importance drops polars' names."""
    names = getattr(model, "feature_names_in_", None)
    if names is None or not isinstance(X, np.ndarray) or X.shape[1:] != (len(names),):
        return X
    return pd.DataFrame(X, columns=names).infer_objects()


def withheld_columns(
    estimator: Estimator,
    X: TableLike,
    columns: IdColumns,
    pass_ids: bool | str,
    y: Any = None,
) -> list[int]:
    """Return the positions of the id columns that `estimator` must not see.

    With ``pass_ids="auto"`` those are the ones that its parameters do not name, and that
    it would not find by name either.
    """
    check_option("pass_ids", pass_ids, ("auto", True, False))
    positions = id_positions(X, **columns)
    ids = sorted(set(positions.values()))
    if pass_ids != "auto" or not ids:
        return [] if pass_ids is True else ids
    names, width = frame_columns(X), as_table(X).shape[1]

    def is_named(j: int, holder: object) -> bool:
        named = {_name_in_x(c, names) for c in _named_columns(holder, sees_x=True)}
        return bool(
            named & {j, j - width, *(n for n in names[j : j + 1] if isinstance(n, str))}
        )

    def is_found(j: int, model: Estimator) -> bool:
        kinds = [kind for kind in NAMED_KINDS if positions.get(f"{kind}_column") == j]
        return any(finds_by_name(model, X, y, kind, j) for kind in kinds)

    found = [j for j in ids if not is_named(j, estimator) and is_found(j, estimator)]
    withheld = [j for j in ids if j not in found and not is_named(j, estimator)]
    numbers = [c for c in _named_columns(estimator, sees_x=True) if isinstance(c, int)]
    if any(j < c if c >= 0 else j > c + width for j in withheld for c in numbers):
        raise ValueError(_UNCLEAR)
    for path in _classifiers_in(estimator):
        seen = [j for j in ids if j not in withheld + found and not is_named(j, path)]
        if seen := [j for j in seen if not is_found(j, _as_pipeline(path))]:
            warn(
                f"{type(path[-1]).__name__} takes the id columns "
                f"{listed(names[j] if names else j for j in seen)} for features, since a "
                f"splitter, scorer or estimator beside it needs them. Put it in a "
                f"pipeline after a ColumnTransformer that drops them, or after "
                f"RatingEncoder."
            )
    return withheld


def _classifiers_in(
    model: Estimator, before: tuple[object, ...] = ()
) -> Iterator[list[object]]:
    """Yield each classifier in `model`, after the steps and grids that prepare its input."""
    ignores_x = isinstance(model, DummyClassifier | DummyRegressor)
    if ignores_x or passes_own_ids(model):
        return
    if isinstance(model, Pipeline):
        yield from _classifiers_in(model[-1], (*before, Pipeline(model.steps[:-1])))
    elif not members(model) or _column_parameters(model):
        yield [*before, model]
    else:
        for member in members(model):
            yield from _classifiers_in(member, (*before, search_space(model)))


def _as_pipeline(path: list[object]) -> Pipeline:
    """Join the steps and the classifier of a path from `_classifiers_in`."""
    steps = [
        step for part in path if isinstance(part, Pipeline) for _, step in part.steps
    ]
    return Pipeline([(str(j), step) for j, step in enumerate([*steps, path[-1]])])


def _named_columns(value: object, *, sees_x: bool) -> Iterator[Column]:
    """Yield every name, and every column position, among some nested parameters."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, Pipeline):
        for j, (_, step) in enumerate(value.steps):
            yield from _named_columns(step, sees_x=sees_x and j == 0)
    elif isinstance(value, ColumnTransformer):
        for _, _, columns in value.transformers:
            yield from _selected(columns, sees_x=sees_x)
    elif isinstance(value, tuple) and len(value) == 2 and _is_step(value[1]):
        yield from _named_columns(
            value[1], sees_x=sees_x
        )  # The step's name is no column.
    elif isinstance(value, dict | list | tuple | pd.Index):
        for entry in value.values() if isinstance(value, dict) else value:
            yield from _named_columns(entry, sees_x=sees_x)
    elif not isinstance(value, type):
        yield from _column_parameters(value).values()
        params = value.get_params(deep=False) if hasattr(value, "get_params") else {}
        # In these packages any other string is an option, as in analyzer="word".
        known = type(value).__module__.startswith(("sklearn.", "skcpm."))
        others = [v for v in params.values() if not (known and isinstance(v, str))]
        yield from _named_columns(others, sees_x=sees_x)


def _is_step(value: object) -> bool:
    return hasattr(value, "fit") or (
        isinstance(value, str) and value in ("drop", "passthrough")
    )


def _selected(columns: Any, *, sees_x: bool) -> Iterator[Column]:
    """Yield the columns that one part of a ColumnTransformer takes."""
    if isinstance(columns, slice):
        ends = [end for end in (columns.start, columns.stop) if end is not None]
        if columns != slice(None) and not any(isinstance(end, str) for end in ends):
            raise ValueError(_UNCLEAR)
        yield from ends
    elif not callable(columns):
        for column in np.atleast_1d(columns).tolist():
            if not isinstance(column, str) and (isinstance(column, bool) or not sees_x):
                raise ValueError(_UNCLEAR)
            yield column
