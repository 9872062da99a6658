"""The rating scale: its labels, their order, and how alike they are."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from skcpm._checks import check_option, listed, warn
from skcpm._data.ids import as_vector, factorize
from skcpm._data.table import as_pandas, is_frame

# What a missing value becomes when an array is cast to text.
_MISSING_AS_TEXT = {"", "nan", "NaN", "<NA>", "NaT"}
_MAYBE_MISSING = {"None", "NA", "N/A", "n/a", "null", "NULL"}
# More distinct fractions than any rating scale has points.
_MOST_FRACTIONS = 30

MULTI_LABEL = (
    "y must hold one class per rating: True-CP is not defined for multi-label data. "
    "For repeats of unequal number, pad the rows with None."
)


def check_labels(labels: Any) -> list[Any]:
    """Return `labels` as a list of distinct values."""
    labels = pd.Series(as_vector(labels, "labels"), dtype=object)
    if labels.isna().any() or labels.duplicated().any():
        raise ValueError(
            f"labels must name each class once, and no missing value; got {listed(labels)}."
        )
    return [plain(label) for label in labels]


def plain(value: Any) -> Any:
    """Return a numpy scalar as the Python value that it stands for."""
    return value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value


def encode_ratings(
    values: Any, labels: Any, columns: Sequence[Any] | None
) -> tuple[np.ndarray, list[Any]]:
    """Return each rating's place among the labels (-1 if missing), and the labels.

    Without `labels`, they are the `columns` of a prediction frame if those name every
    rating, and otherwise the sorted ratings.
    """
    try:
        codes, index = factorize(values)
    except TypeError as error:
        raise ValueError(MULTI_LABEL) from error
    seen = [plain(value) for value in index]
    if any(isinstance(value, tuple | frozenset) for value in seen):
        raise ValueError(MULTI_LABEL)
    given = [] if labels is None else check_labels(labels)
    blank = {v for v in seen if isinstance(v, str) and v.strip() in _MISSING_AS_TEXT}
    classes = [value for value in seen if value not in blank - {*given}]
    if labels is None:
        _check_inferred(classes)
        given = _named_by(columns, classes) or classes
    place = {label: j for j, label in enumerate(given)}
    if unknown := [value for value in classes if value not in place]:
        raise ValueError(
            f"y holds {listed(unknown)}, which labels ({listed(given)}) lacks. Add "
            f"them to labels, or, if they mean a missing rating, make them NaN."
        )
    if given == seen:
        return codes, given
    return np.array([*(place.get(value, -1) for value in seen), -1])[codes], given


def labels_of(y: Any, classes: Any = (), *, weights: Any = None) -> list[Any]:
    """Return the sorted classes of `y` together with a model's `classes`."""
    _, rated = encode_ratings(as_vector(y, "y"), None, None)
    both = np.array([*rated, *map(plain, classes)], dtype=object)
    labels = [plain(label) for label in factorize(both).names]
    if weights is not None:
        _check_numeric_scale(labels)
    return labels


def _check_inferred(classes: list[Any]) -> None:
    fractions = [c for c in classes if isinstance(c, float) and not c.is_integer()]
    if len(fractions) > _MOST_FRACTIONS:
        raise ValueError(
            f"y looks continuous: it has {len(classes)} distinct values, such as "
            f"{listed(fractions, 3)}. Cut it into bins, or name its classes in labels."
        )
    if len({_spelling(c) for c in classes}) < len(classes):
        raise ValueError(
            f"y holds one rating both as a number and as text, or spelt in two ways "
            f"({listed(classes, 12)}). Spell each class one way, or name them in labels."
        )
    if doubtful := _MAYBE_MISSING.intersection(classes):
        warn(
            f"{listed(sorted(doubtful))} counts as a class. If it means a missing "
            f"rating, make it NaN; if it is a class, say so in labels."
        )


def _spelling(label: Any) -> str:
    """Return one text for 3, 3.0, "3" and "3.0", as a column header would hold it."""
    text = str(label).strip()
    return text.removesuffix(".0") if text.lstrip("-")[:1].isdigit() else text


def _named_by(columns: Sequence[Any] | None, classes: list[Any]) -> list[Any] | None:
    by_spelling = {_spelling(c): c for c in classes}
    if columns is None or not {*by_spelling} <= {*map(_spelling, columns)}:
        return None
    return check_labels([by_spelling.get(_spelling(c), c) for c in columns])


def column_names(table: Any) -> list[Any] | None:
    """Return the names that someone gave the columns of a frame, or None."""
    if not is_frame(table) or isinstance(table.columns, pd.RangeIndex):
        return None
    return list(table.columns)


def align_columns(table: Any, labels: Sequence[Any]) -> Any:
    """Put a frame whose columns are named for the labels in the labels' order."""
    names = [_spelling(name) for name in column_names(table) or []]
    wanted = [_spelling(label) for label in labels]
    if sorted(names) != sorted(wanted) or names == wanted:
        return table
    return as_pandas(table).iloc[:, [names.index(name) for name in wanted]]


def similarity_matrix(
    weights: Any, labels: Sequence[Any], *, ordered: bool
) -> np.ndarray | None:
    """Return how alike each two labels are, or None for plain agreement."""
    if weights is None:
        return None
    if not ordered:
        _check_numeric_scale(labels)
    n = len(labels)
    if not isinstance(weights, str):
        return _check_similarities(np.asarray(weights, dtype=np.float64), n)
    check_option("weights", weights, ("linear", "quadratic"))
    distance = np.abs(np.subtract.outer(range(n), range(n))) / max(n - 1, 1)
    return 1 - distance ** (1 if weights == "linear" else 2)


def _check_numeric_scale(labels: Sequence[Any]) -> None:
    if not all(isinstance(label, Real) for label in labels):
        raise ValueError(
            f"weights needs the order of the scale, which {listed(labels)} does not "
            f"tell. Pass labels, from lowest to highest."
        )
    steps = np.diff(np.array(labels, dtype=np.float64))
    if not np.allclose(steps, steps[:1]):
        raise ValueError(
            f"weights takes the labels as equal steps, but they are {listed(labels, 12)}. "
            f"Pass labels with every point of the scale in order, used or not."
        )


def _check_similarities(matrix: np.ndarray, n: int) -> np.ndarray:
    if matrix.shape != (n, n):
        raise ValueError(
            f"weights must have a row and a column for each of the {n} labels; got "
            f"shape {matrix.shape}."
        )
    in_range = ((matrix >= 0) & (matrix <= 1 + 1e-9)).all()
    if not (
        in_range and np.allclose(matrix, matrix.T) and np.allclose(np.diag(matrix), 1)
    ):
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
