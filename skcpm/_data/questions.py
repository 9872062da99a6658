"""Split rows by the question that they answer, and give each question its own scale."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from skcpm._checks import listed
from skcpm._data.ids import encode_ids
from skcpm._data.labels import plain
from skcpm._data.table import TableLike, as_pandas, as_vector, is_frame


def rows_by_question(questions: TableLike, n_rows: int) -> dict[Any, np.ndarray]:
    """Return each question's rows. They come in the order of the rows or the categories."""
    if isinstance(questions, str):
        raise TypeError(
            f"questions must hold each row's question, not a name: pass the column itself, "
            f"as in questions=frame[{questions!r}]."
        )
    codes, names = encode_ids(questions, "questions", n_rows)
    members = np.split(
        np.argsort(codes, kind="stable"), np.bincount(codes).cumsum()[:-1]
    )
    rows = dict(zip(map(plain, names), members, strict=False))
    order = sorted(rows, key=lambda question: rows[question][0])
    if len(getattr(questions, "shape", ())) < 2:
        values = as_vector(questions, "questions")
        if isinstance(values, pd.Categorical):
            order = [plain(name) for name in values.categories if name in rows]
    return {question: rows[question] for question in order}


def distinct_ratings(y: TableLike) -> list[Any]:
    """Return the different values of `y`, which may have a column for each repeat."""
    if is_frame(y):
        y = as_pandas(y).to_numpy()
    elif np.ma.isMaskedArray(y):
        y = y.compressed()
    values = np.asarray(
        y, dtype=object if isinstance(y, list | tuple) else None
    ).ravel()
    try:
        return [plain(value) for value in pd.unique(values) if not pd.isna(value)]
    except TypeError:  # Lists of answers, which the analysis refuses in its own words.
        return []


def labels_by_question(
    labels: list[Any], rated: Mapping[Any, list[Any]]
) -> dict[Any, Any]:
    """Return each question's `labels`, given the classes that it was `rated` with.

    A list may hold several scales of words, as in no, yes, low, medium, high. A question
    then leaves out the classes of the scales that it has no part in.
    """
    if not any(isinstance(label, str) for label in labels):
        return dict.fromkeys(rated, labels)
    scales = _scales(labels, rated)
    own = {}
    for question, classes in rated.items():
        others = set().union(*(s for s in scales if s.isdisjoint(classes)))
        own[question] = [label for label in labels if label not in others]
    return own


def _scales(labels: list[Any], rated: Mapping[Any, list[Any]]) -> list[set[Any]]:
    """Return the stretches of `labels` that no question's ratings reach across."""
    place = {label: j for j, label in enumerate(labels)}
    used = ([place[c] for c in classes if c in place] for classes in rated.values())
    stretches: list[list[int]] = []
    for first, last in sorted((min(own), max(own)) for own in used if len(own) > 1):
        if stretches and first <= stretches[-1][1]:
            stretches[-1][1] = max(stretches[-1][1], last)
        else:
            stretches.append([first, last])
    return [set(labels[first : last + 1]) for first, last in stretches]


def for_each_question(
    name: str, value: Any, questions: Mapping[Any, Any]
) -> dict[Any, Any]:
    """Return an argument by question. A dict may leave some out, which get None."""
    if not isinstance(value, Mapping):
        return dict.fromkeys(questions, value)
    if unknown := [question for question in value if question not in questions]:
        raise ValueError(
            f"{name} is a dict by question, but no row has the question {listed(unknown)}. "
            f"The questions are {listed(questions)}."
        )
    return {question: value.get(question) for question in questions}
