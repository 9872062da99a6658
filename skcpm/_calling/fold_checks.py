"""Refuse to score a model on items that it has seen, or on ids that it took for features."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from skcpm._calling.callers import stop_run
from skcpm._calling.fitted_ids import items_and_features
from skcpm._calling.id_columns import present_ids
from skcpm._calling.nesting import Estimator, passes_own_ids
from skcpm._calling.paths import Path, paths_to_our_estimators
from skcpm._data.ids import Ids, factorize, find_ids
from skcpm._data.table import (
    Column,
    TableLike,
    as_pandas,
    column_position,
    count_rows,
    frame_columns,
    is_frame,
    vary_one_column,
)

_MOST_PROBES = 20
_FEWEST_PROBES = 3  # Of two ids, any encoding is in their order or in its reverse.


def refuse_seen_items(model: Estimator, X: TableLike, items: Any) -> None:
    """Stop if `X` shares items with the training set of `model`, and is not that set.

    `items` serves an estimator that got its own as an array.
    """
    for path in paths_to_our_estimators(model):
        n_seen = _count_seen(path, X, items)
        if n_seen:
            raise stop_run(
                f"The model was trained on {n_seen:,} of the items that it is scored on, "
                f"so the score would not hold for new items. Split by item: pass "
                f"cv=ItemKFold(), from skcpm.model_selection, or take one test set from "
                f"next(ItemKFold().split(X)). If you mean known items, as with new raters, "
                f"use make_cpm_scorer(..., allow_seen_items=True)."
            )


def _count_seen(path: Path, X: TableLike, items: Any) -> int:
    part, digest = path.part, path.part._digest
    if digest is None:
        return 0
    X, fitted = path.feed(X), list(getattr(part, "feature_names_in_", []))
    columns = present_ids(frame_columns(X), part._columns, fitted)
    if columns is None and not _has_fitted_width(part, X):
        return 0  # Some estimator around it changed the columns in a way unknown to us.
    ids, features = items_and_features(X, columns or part._columns, items)
    if ids is None or ids.names.empty or digest.is_covered_by(ids):
        return 0
    if path.drawn and _covers_bootstrap(digest.is_covered_by, ids, path.drawn()):
        return 0
    return digest.count_seen(digest.of_other_rows(ids, features))


def _has_fitted_width(part: Estimator, X: TableLike) -> bool:
    return len(X.shape) < 2 or X.shape[1] == getattr(part, "n_features_in_", X.shape[1])


def _covers_bootstrap(
    is_covered_by: Callable[[Ids], bool], ids: Ids, drawn: np.ndarray
) -> bool:
    """Tell whether drawing the same rows again gives a bagged member's training set."""
    if drawn.max() >= len(ids.codes):
        return False
    return is_covered_by(Ids(ids.codes[drawn], ids.names))


def refuse_ids_as_features(
    model: Estimator,
    X: TableLike,
    columns: Mapping[str, Column | None],
    predict: Callable[[TableLike], np.ndarray],
) -> None:
    """Stop if one of the id `columns` reaches an estimator of skcpm that did not find it."""
    for path in paths_to_our_estimators(model):
        for kind in reversed(path.part._not_found):
            key = f"{kind}_column"
            column = columns[key]
            if column is not None and _is_feature(path, X, kind, column, predict):
                name = type(path.part).__name__
                raise stop_run(
                    f"{name} took the {kind} ids, in column {column!r}, for a feature. Set "
                    f"its {key}. Inside BaggingClassifier, which drops the columns' names, "
                    f"give the position: {key}={column_position(X, column, key)}. In a "
                    f"Pipeline, pass the ids through the earlier steps unchanged, and call "
                    f'set_output(transform="pandas"). If the column is meant as a feature, '
                    f"give {name} {key}=False."
                )


def _is_feature(
    path: Path,
    X: TableLike,
    kind: str,
    column: Column,
    predict: Callable[[TableLike], np.ndarray],
) -> bool:
    """Change only the id in a row, and see whether some input follows the ids' order.

    A copy of the id does, also when scaled or mixed with features. A one-hot code does
    not, nor do features that are looked up by the id.
    """
    ids = find_ids(X, kind, column)
    assert ids is not None
    rows = np.unique(ids.codes, return_index=True)[1]
    if len(rows) < _FEWEST_PROBES:
        return False
    rows = rows[:: -(-len(rows) // _MOST_PROBES)]
    probe = vary_one_column(X, column_position(X, column, kind), rows)
    try:
        steps = np.diff(_as_ordered_numbers(path.feed(probe)), axis=0)
    except (LookupError, ValueError):  # A step knows only the rows that really occur.
        return False
    if not ((steps > 0).all(axis=0) | (steps < 0).all(axis=0)).any():
        return False
    if passes_own_ids(path.part) or path.part.preprocessor is not None:
        # What it holds may yet drop the column.
        return bool(np.ptp(predict(probe), axis=0).max() > 1e-6)
    return True


def _as_ordered_numbers(X: TableLike) -> np.ndarray:
    if sparse.issparse(X):
        return X.toarray().astype(np.float64)
    if not is_frame(X):
        X = np.asarray(X).reshape(count_rows(X), -1)
    frame: pd.DataFrame = as_pandas(X)
    others = frame.select_dtypes(exclude="number").astype(str)
    ranks = [factorize(values).codes for _, values in others.items()]
    numbers = frame.select_dtypes("number").to_numpy(np.float64, na_value=np.nan)
    return np.column_stack([numbers, *ranks])
