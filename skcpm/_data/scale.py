"""The rating scale: its labels, their order, and how alike they are."""

from collections.abc import Sequence
from itertools import takewhile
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

    Without `labels`, they are the sorted ratings, with any further classes that the
    `columns` of a prediction frame name.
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
    labels = sort_labels([*rated, *map(plain, classes)])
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
    """Return the sorted labels that `columns` name, if they name all of `classes`."""
    by_spelling = {_spelling(c): c for c in classes}
    names = [_spelling(column) for column in columns or []]
    # Headers 0, 1, 2 are as likely to be positions, unless some rating is 0.
    if not {*by_spelling} <= {*names} or (
        _are_positions(names) and "0" not in by_spelling
    ):
        return None
    numeric = not any(isinstance(c, str) for c in classes)
    unrated = pd.Series(
        [name for name in names if name not in by_spelling], dtype=object
    )
    numbers = pd.to_numeric(unrated, errors="coerce")
    return sort_labels(
        [*classes, *(numbers if numeric and numbers.notna().all() else unrated)]
    )


def sort_labels(labels: list[Any]) -> list[Any]:
    """Return the distinct `labels` in the order of scikit-learn's ``classes_``."""
    return [plain(label) for label in factorize(np.array(labels, dtype=object)).names]


def _are_positions(names: list[str]) -> bool:
    return names == [str(j) for j in range(len(names))]


def column_names(table: Any) -> list[Any] | None:
    """Return the names that someone gave the columns of a frame, or None."""
    if not is_frame(table):
        return None
    names, places = list(table.columns), range(len(table.columns))
    by_pandas = isinstance(table.columns, pd.RangeIndex) and names == list(places)
    return None if by_pandas or names == [f"column_{j}" for j in places] else names


def align_columns(table: Any, labels: Sequence[Any]) -> Any:
    """Put a frame's columns in the order of the labels that they are named for.

    Names that have nothing to do with the labels are taken as they stand.
    """
    names, wanted = (
        list(map(_spelling, v)) for v in (column_names(table) or [], labels)
    )
    if not names or names == wanted:
        return table
    loose = _without_prefix(names), [label.casefold() for label in wanted]
    for found, sought in ((names, wanted), loose):
        if sorted(found) == sorted(sought) and len({*found}) == len(found):
            return as_pandas(table).iloc[:, [found.index(name) for name in sought]]
    astray = any(a != b and a in loose[1] for a, b in zip(*loose, strict=False))
    if astray and not _are_positions(loose[0]):
        raise ValueError(
            f"The columns {listed(names)} name some of the labels, but those are "
            f"{listed(labels)}. Name each column exactly for its class, or pass an "
            f"array with labels in the order of its columns."
        )
    return table


def _without_prefix(names: list[str]) -> list[str]:
    """Return "yes" and "no" for "P_Yes" and "P_No", and "1" and "2" for "p1" and "p2"."""
    letters = zip(*names, strict=False)
    shared = "".join(same[0] for same in takewhile(lambda c: len({*c}) == 1, letters))
    start = max(shared.rfind(separator) + 1 for separator in "_ :=")
    if shared.isalpha() and all(name[len(shared) :].isdigit() for name in names):
        start = len(shared)
    return [name[start:].casefold() for name in names]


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
