"""The labels of a rating scale: their order, and how alike they are."""

from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from skcpm._checks import check_option, listed
from skcpm._data.columns import class_of_lone_column, match_columns
from skcpm._data.ids import factorize
from skcpm._data.order import ordered_categories
from skcpm._data.spelling import clean
from skcpm._data.table import as_pandas, as_vector, frame_columns, is_frame
from skcpm._messages import Message, Option

Weights: TypeAlias = str | ArrayLike | None

# What a missing value becomes when an array is cast to text.
MISSING_AS_TEXT = {"", "nan", "NaN", "<NA>", "NaT"}
_MAYBE_MISSING = {"None", "NA", "N/A", "n/a", "null", "NULL"}
MOST_POINTS = 21  # The longest scale in common use: 0 to 10, with half points.
# More distinct fractions than any rating scale has points.
_MOST_FRACTIONS = 30
_LABELS, _WEIGHTS = Option("labels"), Option("weights")

MULTI_LABEL = (
    "y must hold one class per rating: True-CP is not defined for a set of labels. For "
    "multi-label data, give each label a row with a yes or no, and name it in questions=. "
    "For repeats of unequal number, pad the rows with None."
)


def check_labels(labels: ArrayLike) -> list[Any]:
    """Return `labels` as a list of distinct values."""
    given = pd.Series(as_vector(labels, "labels"), dtype=object)
    if given.isna().any() or given.duplicated().any():
        rule = "{} must name each class once, and no missing value; got {}."
        raise ValueError(Message(rule, _LABELS, listed(given)))
    return [plain(label) for label in given]


def plain(value: Any) -> Any:
    """Return a numpy scalar as the Python value that it stands for."""
    return value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value


def encode_ratings(
    values: ArrayLike,
    labels: ArrayLike | None,
    columns: Sequence[Any] | None,
    *,
    known: Iterable[Any] = (),
) -> tuple[np.ndarray, list[Any]]:
    """Return each rating's place among the labels (-1 if missing), and the labels.

    Without `labels`, they are the sorted ratings, with any further classes that the
    `columns` of a prediction frame name. A word such as "None" is refused
    unless those, an ordered categorical or the `known` classes have it.
    """
    try:
        codes, index = factorize(values)
    except TypeError as error:
        raise ValueError(MULTI_LABEL) from error
    seen = [plain(value) for value in index]
    if any(isinstance(value, tuple | frozenset) for value in seen):
        raise ValueError(MULTI_LABEL)
    given = [] if labels is None else check_labels(labels)
    blank = {v for v in seen if isinstance(v, str) and v.strip() in MISSING_AS_TEXT}
    classes = [value for value in seen if value not in blank - {*given}]
    if labels is None:
        _check_inferred(
            classes, [*known, *(columns or ()), *(ordered_categories(values) or ())]
        )
        given = _with_named_classes(classes, columns)
    place = {label: j for j, label in enumerate(given)}
    if unknown := [value for value in classes if value not in place]:
        raise ValueError(
            f"y holds {listed(unknown)}, which labels ({listed(given)}) lacks. Add "
            f"them to labels, or, if they mean a missing rating, make them NaN."
        )
    if given == seen:
        return codes, given
    return np.array([*(place.get(value, -1) for value in seen), -1])[codes], given


def labels_of(
    y: ArrayLike, classes: Iterable[Any] = (), *, weights: Weights = None
) -> list[Any]:
    """Return the classes of `y` and a model's `classes`, in the order that `weights` needs."""
    classes = [*map(plain, classes)]
    _, rated = encode_ratings(as_vector(y, "y"), None, None, known=classes)
    labels = sort_labels([*rated, *classes])
    if weights is None:
        return labels
    scale = ordered_categories(y)
    return scale if scale and {*labels} <= {*scale} else _check_numeric_scale(labels)


def _check_inferred(classes: list[Any], known: list[Any]) -> None:
    fractions = [c for c in classes if isinstance(c, float) and not c.is_integer()]
    if len(fractions) > _MOST_FRACTIONS:
        raise ValueError(
            f"y looks continuous: it has {len(classes)} distinct values, such as "
            f"{listed(fractions, 3)}. Use continuous_report, or a regressor such as "
            f"CPMRegressor; for judges, pass continuous=True. Or cut it into bins, or name "
            f"its classes in labels."
        )
    if len({_spelling(c) for c in classes}) < len(classes):
        raise ValueError(
            f"y holds one rating both as a number and as text, or spelt in two ways "
            f"({listed(classes, 12)}). Spell each class one way, or name them in labels."
        )
    if doubtful := _MAYBE_MISSING.intersection(classes).difference(known):
        fix = "If it means a missing rating, make it NaN; if a class, list it in {}."
        cause = f"y holds {listed(sorted(doubtful))}. "
        raise ValueError(cause + Message(fix, _LABELS))


def _spelling(label: Any) -> str:
    """Return one text for 3, 3.0, "3" and "3.0", as a column header would hold it."""
    text = str(label).strip()
    return text.removesuffix(".0") if text.lstrip("-")[:1].isdigit() else text


def _with_named_classes(classes: list[Any], columns: Sequence[Any] | None) -> list[Any]:
    """Add to `classes` those that no rater chose, but that a model's `columns` name."""
    if not classes or columns is None or len(columns) <= len(classes):
        return classes
    named = match_columns(list(map(clean, columns)), classes, may_add=True)
    return classes if named is None else sort_labels(named)


def sort_labels(labels: list[Any]) -> list[Any]:
    """Return the distinct `labels` in the order of scikit-learn's ``classes_``."""
    return [plain(label) for label in factorize(np.array(labels, dtype=object)).names]


def column_names(table: Any) -> list[Any] | None:
    """Return the names that someone gave the columns of a frame, or None."""
    if not is_frame(table):
        return None
    names = frame_columns(table)
    places = range(len(names))
    by_pandas = isinstance(table.columns, pd.RangeIndex) and names == list(places)
    return None if by_pandas or names == [f"column_{j}" for j in places] else names


def align_columns(table: Any, labels: Sequence[Any]) -> Any:
    """Put a frame's columns in the order of the labels that they are named for.

    Columns whose names have nothing to do with the labels stay in their order.
    """
    names = column_names(table) or []
    lone = names[0] if len(names) == 1 else getattr(table, "name", None)
    if not names[1:] and isinstance(lone, str) and len(labels) == 2:
        _check_lone_column(lone, labels)
    if len(names) != len(labels) or names == list(labels):
        return table
    classes = match_columns(list(map(clean, names)), labels)
    if classes is None:
        return table
    return as_pandas(table).iloc[:, [classes.index(label) for label in labels]]


def _check_lone_column(name: str, labels: Sequence[Any]) -> None:
    if class_of_lone_column(name, labels) == labels[0]:
        raise ValueError(
            f"A single column is for the second class, {labels[1]!r}, but this one is "
            f"called {name!r}. Pass both columns, or labels={list(labels[::-1])}."
        )


def scale_ranks(
    labels: Sequence[Any], scale: Sequence[Any] | None
) -> np.ndarray | None:
    """Return each label's position on the ordered `scale`, or else by its number."""
    if scale is None and all(isinstance(label, Real) for label in labels):
        scale = sorted(labels)
    position = {label: j for j, label in enumerate(scale or ())}
    known = all(label in position for label in labels)
    return np.array([position[label] for label in labels]) if known else None


def similarity_matrix(
    weights: Weights, labels: Sequence[Any], scale: Sequence[Any] | None
) -> np.ndarray | None:
    """Return how alike each two labels are, or None for plain agreement.

    `scale` lists every point from lowest to highest, if the user gave their order.
    """
    if weights is None:
        return None
    if scale is None or not {*labels} <= {*scale}:
        scale = _check_numeric_scale(list(labels))
    n = len(scale)
    if isinstance(weights, str):
        check_option("weights", weights, ("linear", "quadratic"))
        distance = np.abs(np.subtract.outer(range(n), range(n))) / max(n - 1, 1)
        matrix = 1 - distance ** (1 if weights == "linear" else 2)
    else:
        matrix = _check_similarities(np.asarray(weights, dtype=np.float64), n)
    ranks = scale_ranks(labels, scale)
    return matrix[ranks][:, ranks]


def _check_numeric_scale(labels: list[Any]) -> list[Any]:
    """Return `labels` if they are numbers at equal steps, which need no stated order."""
    if not all(isinstance(label, Real) for label in labels):
        rule = (
            "{} needs the order of the scale, which {} does not tell. Pass {}, from "
            "lowest to highest."
        )
    elif not np.allclose(steps := np.diff(np.array(labels, float)), steps[:1]):
        rule = (
            "{} takes the labels as equal steps, but they are {}. Pass {} with every "
            "point of the scale in order, used or not."
        )
    else:
        return labels
    raise ValueError(Message(rule, _WEIGHTS, listed(labels, 12), _LABELS))


def _check_similarities(matrix: np.ndarray, n: int) -> np.ndarray:
    if matrix.shape != (n, n):
        raise ValueError(
            f"weights must have a row and a column for each of the {n} labels; got "
            f"shape {matrix.shape}."
        )
    in_range = ((matrix >= 0) & (matrix <= 1 + 1e-9)).all()
    symmetric = np.allclose(matrix, matrix.T)
    if not (in_range and symmetric and np.allclose(np.diag(matrix), 1)):
        raise ValueError(
            "weights must hold similarities: symmetric, from 0 to 1, and 1 on the "
            "diagonal. For distances D, pass 1 - D / D.max()."
        )
    centre = np.eye(n) - 1 / n
    if np.linalg.eigvalsh(centre @ matrix @ centre)[0] < -1e-9:
        raise ValueError(
            "With these weights a wrong model could score below the true distribution, "
            "since (p - q)' W (p - q) can be negative. Use a positive semi-definite "
            'matrix, or "linear" or "quadratic".'
        )
    return matrix
