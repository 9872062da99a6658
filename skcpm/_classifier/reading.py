"""Turn the user's features, labels and ids into arrays of integer codes."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pandas.util import hash_array

from skcpm._analysis.checks.sliders import slider_as_classes
from skcpm._checks import listed, warn
from skcpm._classifier.bagging import MIN_UNITS, held_back_folds
from skcpm._classifier.batches import Examples
from skcpm._classifier.features import Features
from skcpm._classifier.settings import Settings
from skcpm._classifier.tally import row_keys
from skcpm._data.first import is_first
from skcpm._data.ids import (
    Ids,
    factorize,
    find_ids,
    group_of_each_item,
    id_positions,
    new_raters,
    rater_positions,
)
from skcpm._data.labels import MOST_POINTS
from skcpm._data.order import read_order
from skcpm._data.ratings import check_sample_weight, read_arrays
from skcpm._data.table import (
    Column,
    TableLike,
    as_table,
    check_same_index,
    column_position,
    count_rows,
    drop_columns,
    take_column,
    take_rows,
)
from skcpm._messages import Either, Message
from skcpm.nn import RaterNet


class Encoding(NamedTuple):
    """How a model numbers its features, classes and raters."""

    features: Features
    classes: np.ndarray
    raters: np.ndarray | None


class TrainingSet(NamedTuple):
    """The ratings of one call of `fit`. The arrays have an entry for each rating."""

    encoding: Encoding
    examples: Examples
    units: np.ndarray  # The group or item, which validation folds keep whole.
    score_weights: np.ndarray  # What each rating weighs in validation.
    item_keys: np.ndarray  # A hash of the item, which is the same in every call.
    n_items: float


def check_matrix(X: TableLike) -> TableLike:
    """Return `X` in a form that can be indexed, and refuse one with no columns."""
    X = as_table(X)
    if len(X.shape) < 2:
        raise ValueError(
            f"X must have a row for each rating and at least two axes; got shape "
            f"{tuple(X.shape)}. Reshape your data with X.reshape(-1, 1) for one feature."
        )
    return X


def feature_columns(X: TableLike, columns: dict[str, Column | None]) -> TableLike:
    """Return `X` without the id `columns`."""
    return drop_columns(X, set(id_positions(X, **columns).values()))


def find_classes(
    labels: np.ndarray,
    given: ArrayLike | None,
    before: Encoding | None,
    *,
    partial: bool,
) -> np.ndarray:
    """Return the sorted classes, which the first training fixes."""
    if before is None:
        if partial and given is None:
            raise ValueError("classes must be passed on the first call to partial_fit.")
        return np.unique(labels if given is None else given)
    if given is not None and not np.array_equal(np.unique(given), before.classes):
        raise ValueError(
            f"classes holds {listed(np.unique(given))}, but the model was first given "
            f"{listed(before.classes)}. To change them, fit a new model."
        )
    return before.classes


def read_training_set(
    X: TableLike,
    labels: np.ndarray,
    weights: np.ndarray,
    given: dict[str, ArrayLike | None],
    settings: Settings,
    classes: np.ndarray,
    before: Encoding | None,
) -> TrainingSet:
    """Encode ratings, in the same way as `before` if the model is already fitted.

    `given` holds the ids and the order that were passed as arrays.
    """
    ids = [
        find_ids(X, kind, settings.columns[f"{kind}_column"], given[f"{kind}s"])
        for kind in ("rater", "item", "group")
    ]
    when = None
    if settings.first_only:
        when = _times(X, settings.columns["order_column"], given["order"])
    if not weights.all():  # A row of weight 0 must not even affect the scaling.
        kept = np.flatnonzero(weights)
        X, labels, weights = take_rows(X, kept), labels[kept], weights[kept]
        ids = [found and found.take(kept) for found in ids]
        when = None if when is None else when[kept]
    raters, items, groups = ids
    if items and groups:
        group_of_each_item(items, groups)
    y = _class_codes(labels, classes)
    if not X.shape[1] and raters is None:
        raise ValueError(
            f"Found X with 0 feature(s) (shape={X.shape}) while a minimum of 1 is "
            f"required, unless raters are given."
        )
    columns = feature_columns(X, settings.columns)

    def held_back(rows: np.ndarray) -> np.ndarray:
        units = _units(rows, weights, groups or items)
        return held_back_folds(units, settings.n_members, settings.validation_fraction)

    if before:
        features, (table, rows) = before.features, before.features.encode(columns)
    else:
        features, table, rows = Features.fit(
            columns,
            scale=settings.scale,
            default_net=settings.module is RaterNet,
            preprocessor=settings.preprocessor,
            items=items,
            y=labels,
            sample_weight=weights,
            left_out=lambda rows: held_back(rows) >= 0,
        )
    known = _known_raters(before, raters)
    codes = rater_codes(raters, known, len(y))
    folds = held_back(rows) if features.reader.holds_back else np.full_like(y, -1)
    examples = Examples(table, rows, codes, y, weights, folds)
    return _group(Encoding(features, classes, known), examples, items, groups, when)


def _units(rows: np.ndarray, weights: np.ndarray, ids: Ids | None) -> np.ndarray:
    """Return what validation folds keep whole: the `ids`, or else equal feature rows."""
    if ids:
        return ids.codes
    # A few kinds of row are not items. But leaving out a row of votes would hide one
    # class of a kind, and not a sample.
    are_kinds = rows.max() + 1 < MIN_UNITS and (weights == 1).all()
    return np.arange(len(rows)) if are_kinds else rows


def _group(
    encoding: Encoding,
    examples: Examples,
    items: Ids | None,
    groups: Ids | None,
    when: np.ndarray | None,
) -> TrainingSet:
    """Find the items and the cells, and keep only first ratings if `when` is given."""
    table, rows, raters, _, weights, _ = examples
    units = items.codes if items else rows
    cells = factorize(units * (raters.max() + 1) + raters).codes
    n_items = float(units.max() + 1)
    keep: slice | np.ndarray = slice(None)
    if when is not None:
        keep = _first_ratings(cells, when, items_known=items is not None)
    score_weights = weights[keep]
    if items:  # A cell counts once, as in the metrics, unless it weighs less than that.
        cell_weights = np.bincount(cells[keep], score_weights).clip(1)
        score_weights = score_weights / cell_weights[cells[keep]]
    elif table.shape[0] < MIN_UNITS:  # So few kinds of row are not items.
        n_items = weights.sum()
    return TrainingSet(
        encoding,
        examples.take(keep),
        units=_units(rows, weights, groups or items)[keep],
        score_weights=score_weights,
        item_keys=(_name_keys(items) if items else row_keys(table)[rows])[keep],
        n_items=n_items,
    )


def read_new_raters(
    table: TableLike,
    rows: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    raters: Ids,
    before: Encoding,
    trained: np.ndarray,
) -> tuple[Examples, np.ndarray]:
    """Return the ratings of the raters who are not `trained`, and all raters' ids."""
    y = _class_codes(labels, before.classes)
    known = _known_raters(before, raters.take(np.flatnonzero(weights)))
    assert known is not None
    codes = raters.positions_in(pd.Index(known, tupleize_cols=False))
    if len(skipped := np.intersect1d(codes, trained)):
        warn(
            f"adapt skips the raters {listed(known[skipped], 3)}, on whom the model was "
            f"trained. To use more of their ratings, fit on the old and the new together."
        )
    examples = Examples(table, rows, codes, y, weights, np.full_like(y, -1))
    return examples.take((weights > 0) & ~np.isin(codes, trained)), known


def check_not_a_slider(data: TrainingSet) -> None:
    """Warn of the classes that a report would take for a slider's."""
    classes, examples = data.encoding.classes, data.examples
    if len(classes) <= MOST_POINTS or classes.dtype.kind not in "iuf":
        return
    ratings = read_arrays(classes[examples.y], items=data.item_keys, labels=classes)
    if slider_as_classes(replace(ratings, times=examples.weights)):
        doubt = (
            "The ratings are more numbers than a scale has points, and each is learned as "
            "a class of its own. If they come from a slider, {}, or cut them into bins."
        )
        warn(Message(doubt, Either("use CPMRegressor", "pass --continuous")))


def row_weights(X: TableLike, sample_weight: ArrayLike | None) -> np.ndarray:
    """Check `sample_weight`, and return how many ratings each row stands for."""
    weights = given_weights(X, sample_weight)
    # Weights that sum to 1 would otherwise count as one rating, and the penalty would win.
    return weights / min(weights.max(), 1)


def given_weights(X: TableLike, sample_weight: ArrayLike | None) -> np.ndarray:
    """Check `sample_weight`, and return it unscaled."""
    check_same_index(X=X, sample_weight=sample_weight)
    weights = check_sample_weight(sample_weight, count_rows(X))
    if weights is None:
        return np.ones(count_rows(X))
    if not weights.any():
        raise ValueError("Every sample_weight is zero; make some positive.")
    return weights


def _name_keys(ids: Ids) -> np.ndarray:
    return hash_array(np.array([*map(str, ids.names)], dtype=object))[ids.codes]


def _class_codes(labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
    codes = factorize(labels).positions_in(pd.Index(classes))
    if codes.min(initial=0) < 0:
        raise ValueError(
            f"y holds {listed(np.unique(labels[codes < 0]))}, but the classes are "
            f"{listed(classes)}. List every class in the first call of partial_fit, or "
            f"fit a new model."
        )
    return codes


def _known_raters(before: Encoding | None, raters: Ids | None) -> np.ndarray | None:
    """Return the ids of all raters so far, with the new ones after the old."""
    if before and (before.raters is None) != (raters is None):
        raise ValueError(
            f"The model was first trained {'without' if raters else 'with'} raters, "
            f"and must go on that way. To change that, fit a new model."
        )
    if raters is None or before is None:
        return None if raters is None else raters.names.to_numpy()
    known = pd.Index(before.raters, tupleize_cols=False)
    new = new_raters(raters, known)
    return known.append(new).to_numpy() if len(new) else before.raters


def rater_codes(
    raters: Ids | None, known: np.ndarray | None, n_rows: int
) -> np.ndarray:
    """Return each row's position among the `known` raters, or -1 for a new one."""
    if known is None:
        return np.zeros(n_rows, np.intp)
    if raters is None:
        warn(
            "This model was fitted with raters but got none now, so it predicts for the "
            "average rater. Pass raters=, or the column of X that rater_column names."
        )
        return np.full(n_rows, -1)
    return rater_positions(raters, known)


def _times(X: TableLike, column: Column | None, order: ArrayLike | None) -> np.ndarray:
    """Return when each rating was given, as a number."""
    if column is not None:
        order = take_column(X, column_position(X, column, "order_column"))
    if order is None:
        return np.arange(X.shape[0])
    return read_order(order, X.shape[0], strict=True)


def _first_ratings(
    cells: np.ndarray, when: np.ndarray, *, items_known: bool
) -> np.ndarray:
    """Return the positions of each cell's first rating."""
    first = np.flatnonzero(is_first(cells, when))
    if not items_known and len(first) < len(cells):
        raise ValueError(
            f'repeats="first" was given no items, and {len(cells) - len(first)} of '
            f"{len(cells)} rows of X equal an earlier one of the same rater. They may be "
            f"repeats, or other items with the same features. Set item_column or pass "
            f'items=, or use repeats="all".'
        )
    return first
