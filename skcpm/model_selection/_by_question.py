"""Cross-validate a model for each question, on the same folds of items for all."""

from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from skcpm._calling.nesting import Estimator
from skcpm._data.ids import encode_ids, factorize
from skcpm._data.table import Column, TableLike, as_table, column_position, take_column
from skcpm._held_out import Fold, Splitter
from skcpm._parallel import held_warnings
from skcpm._reports.base import Report
from skcpm._split.item import ItemKFold
from skcpm.metrics._questions import report_each
from skcpm.model_selection._validation_run import CrossValidation


def cross_validate_questions(
    finish: Callable[[CrossValidation], Report],
    estimators: Mapping[str, Estimator],
    X: TableLike,
    y: ArrayLike,
    columns: tuple[Column | None, ...],  # Of raters, items, groups and order.
    question_column: Column | None,
    cv: Splitter,
    pass_ids: bool | str,
    options: Mapping[str, Any],
) -> Any:
    """Return what `finish` reports of one cross-validation, or of one for each question."""
    options = dict(options)
    questions = options.pop("questions", None)
    if isinstance(questions, str):
        raise TypeError(f"To name a column of X, pass question_column={questions!r}.")
    if question_column is None and questions is None:
        return finish(CrossValidation(estimators, X, y, columns, cv, pass_ids, options))
    X = as_table(X)
    if question_column is not None:
        if questions is not None:
            raise ValueError("Pass either question_column or questions, not both.")
        questions = take_column(
            X, column_position(X, question_column, "question_column")
        )
    folds = shared_folds(questions, estimators, X, y, columns, cv, pass_ids, options)

    def report(rows: np.ndarray, own: dict[str, Any]) -> Report:
        given = estimators, own.pop("X"), own.pop("y"), columns, cv, pass_ids, own
        return finish(_OneQuestion(folds_within(rows, folds), question_column, *given))

    return report_each(report, questions, {"X": X, "y": y, **options})


def shared_folds(questions: Any, *arguments: Any) -> list[Fold]:
    """Return folds of the rows of all `questions`, given the arguments of a run."""
    with held_warnings():  # Each question's own run gives them again.
        return _AllQuestions(questions, *arguments).folds


def folds_within(rows: np.ndarray, folds: list[Fold]) -> list[Fold]:
    """Return the part of each fold that lies in `rows`, as positions among them."""
    masks = ((np.isin(rows, train), np.isin(rows, test)) for train, test in folds)
    own = [(np.flatnonzero(a), np.flatnonzero(b)) for a, b in masks if b.any()]
    if not own or not all(len(train) for train, _ in own):
        raise ValueError("Too few items were rated to fill two of the folds.")
    return own


class _AllQuestions(CrossValidation):
    """The folds of all the rows. Nothing is fitted on them, since their scales differ."""

    def __init__(self, questions: Any, *arguments: Any) -> None:
        self.questions = questions
        super().__init__(*arguments)

    def _read_classes(self) -> np.ndarray:
        codes = factorize(self.y).codes
        self.classes, self.rated = np.empty(0), codes >= 0
        return codes

    def _split(self, cv: Splitter) -> list[Fold]:
        if not (cv is None or isinstance(cv, Integral | ItemKFold)):
            return super()._split(cv)
        # ItemKFold would take the questions for retests, so it sees one for each item.
        assert self.ids["items"] is not None
        item, rated = self.ids["items"].codes, self.rated
        question = encode_ids(self.questions, "questions", len(item)).codes
        first = pd.Series(question).where(rated).groupby(item).transform("min")
        self.rated = rated & (question == first.to_numpy())
        tested = [np.isin(item, item[test]) for _, test in super()._split(cv)]
        self.rated = rated
        return [(np.flatnonzero(rated & ~t), np.flatnonzero(rated & t)) for t in tested]


class _OneQuestion(CrossValidation):
    """The cross-validation of one question's rows, in `folds` that all questions share."""

    def __init__(
        self, folds: list[Fold], column: Column | None, *arguments: Any
    ) -> None:
        self.folds, self._column = folds, column
        super().__init__(*arguments)

    def _read_ids(
        self, columns: tuple[Column | None, ...], holders: list[object]
    ) -> None:
        super()._read_ids(columns, holders)
        # The question is then withheld from the estimators, as an id is.
        self.columns = {**self.columns, "question_column": self._column}

    def _split(self, cv: Splitter) -> list[Fold]:
        folds = [(a[self.rated[a]], b[self.rated[b]]) for a, b in self.folds]
        return [(train, test) for train, test in folds if len(test)]
