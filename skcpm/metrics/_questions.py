"""Make an ordinary report on each question's rows, and gather the reports."""

from collections.abc import Callable, Collection, Mapping
from functools import wraps
from inspect import signature
from typing import Any, ParamSpec, Protocol, TypeVar, cast, overload

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from skcpm._analysis.arguments import check_index_against
from skcpm._analysis.results import Finding
from skcpm._checks import listed, warn
from skcpm._data.labels import align_columns, column_names, sort_labels
from skcpm._data.questions import (
    distinct_ratings,
    for_each_question,
    rows_by_question,
)
from skcpm._data.table import as_pandas, count_rows, is_frame, take_rows
from skcpm._messages import Message, message_of
from skcpm._parallel import held_warnings
from skcpm._reports.base import Report
from skcpm._reports.questions import QuestionsReport
from skcpm._stats.contrasts import joint_level
from skcpm._stats.jackknife import QuestionLevel, check_confidence_level

P = ParamSpec("P")
R_co = TypeVar("R_co", covariant=True)
Arguments = dict[str, Any]

_PROBABILITIES = ("y_proba", "y_pred_counts")
_BY_ROW = ["y", "X", "y_retest", "y_pred", *_PROBABILITIES, "items", "raters", "groups"]
_BY_ROW += ["order", "sample_weight", "trained_on", "by"]
_BY_NAME = (
    "predictions",
    "answers",
)  # Dicts of arguments that have a value for each row.


class ReportFunction(Protocol[P, R_co]):
    """A function whose report is a `QuestionsReport` if it is given `questions`."""

    @overload
    def __call__(
        self, *args: Any, questions: ArrayLike, **kwargs: Any
    ) -> QuestionsReport: ...
    @overload
    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R_co: ...


def takes_questions(function: Callable[P, R_co]) -> ReportFunction[P, R_co]:
    """Let the argument `questions` of a report's `function` call it for each question."""
    parameters = signature(function)
    positional = [
        p.name
        for p in parameters.parameters.values()
        if p.kind is p.POSITIONAL_OR_KEYWORD
    ]

    @wraps(function)
    def report(*args: Any, questions: Any = None, **kwargs: Any) -> Any:
        if questions is None:
            return function(*args, **kwargs)
        parameters.bind(*args, **kwargs)
        arguments = dict(zip(positional, args, strict=False)) | kwargs
        call: Any = function
        return report_each(lambda _, own: call(**own), questions, arguments)

    return cast(ReportFunction[P, R_co], report)


def report_each(
    make: Callable[[np.ndarray, Arguments], Report],
    questions: Any,
    arguments: Arguments,
) -> QuestionsReport:
    """Call `make` with each question's rows, and with the `arguments` of those rows."""
    rows = rows_by_question(questions, count_rows(arguments["y"]))
    _check_rows(arguments, questions)
    each = {question: _take(arguments, own) for question, own in rows.items()}
    rated = {question: _classes(own) for question, own in each.items()}
    _give_own_scales(each, arguments, rated)

    def report(question: Any, level: float) -> Report | Finding:
        own = _without_silent_judges(each.pop(question)) | {"confidence_level": level}
        given = [own[k] for k in (*_PROBABILITIES, "y_pred") if own.get(k) is not None]
        is_lacking = any(pd.isna(np.asarray(values)).all() for values in given)
        reason = nothing_to_measure(rated[question], is_lacking=is_lacking)
        return reason or make(rows[question], own)

    return gather(report, rows, arguments.get("confidence_level", 0.95))


def gather(
    report: Callable[[Any, float], Report | Finding],
    questions: Collection[Any],
    level: float,
) -> QuestionsReport:
    """Gather the `report` on each question, or the reason that it has none.

    By Bonferroni's rule, intervals at a higher level each hold together at `level`.
    """
    check_confidence_level(level)
    outcomes: dict[Any, Report | Finding] = {}
    errors, of_each = [], level
    if len(questions) > 1:
        of_each = QuestionLevel(joint_level(level, len(questions)))
    with held_warnings() as held:
        for question in questions:
            try:
                outcomes[question] = report(question, of_each)
            except ValueError as error:
                errors.append((question, error))
                outcomes[question] = Finding(
                    "not_analysed", "warning", message_of(error)
                )
    parts = [part for part in outcomes.values() if isinstance(part, Report)]
    kept = {text for part in parts for text in part.warnings}
    for text, category in held:
        if text not in kept:
            warn(text, category)
    if not parts:
        raise _nothing_analysed(errors, len(questions))
    return QuestionsReport._gather(outcomes, level)._announce()


def _nothing_analysed(
    errors: list[tuple[Any, ValueError]], n_questions: int
) -> ValueError:
    if not errors:
        return ValueError(
            "No question has both ratings that differ and anything to score."
        )
    question, error = errors[0]
    if len(errors) == n_questions and len({str(other) for _, other in errors}) == 1:
        return error
    text = "No question can be analysed. On {!r}: {}"
    return ValueError(Message(text, question, message_of(error)))


def _values_by_row(arguments: Arguments) -> Arguments:
    values = {name: arguments.get(name) for name in _BY_ROW}
    for name in _BY_NAME:
        given = arguments.get(name)
        if isinstance(given, Mapping):
            values |= {f"{name}[{key!r}]": own for key, own in given.items()}
        else:
            values[name] = given
    # The report itself explains that a column's name will not do.
    return {k: v for k, v in values.items() if not isinstance(v, str | None)}


def _check_rows(arguments: Arguments, questions: Any) -> None:
    """Check that the rows match, which cannot be seen once they are split."""
    values, n_rows = _values_by_row(arguments), count_rows(questions)
    for name, own in values.items():
        if count_rows(own) != n_rows:
            raise ValueError(
                f"{name} has {count_rows(own)} rows, but y and questions have {n_rows}. "
                f"Give one for each row of y."
            )
    check_index_against(values, questions=questions)
    for name in values.keys() - {"y"}:
        check_index_against({"y": values["y"]}, **{name: values[name]})


def _give_own_scales(
    each: Mapping[Any, Arguments], arguments: Arguments, rated: Mapping[Any, list[Any]]
) -> None:
    """Leave `each` question only its own labels, weights and columns of predictions."""
    scale = {
        k: for_each_question(k, arguments.get(k), each) for k in ("labels", "weights")
    }
    every_class = arguments.get("labels")
    if every_class is None or isinstance(every_class, Mapping):
        every_class = sort_labels([c for classes in rated.values() for c in classes])
    for question, own in each.items():
        own |= {name: scale[name][question] for name in scale if name in own}
        if own.get("from_counts") and is_frame(own["y"]):
            own["y"] = as_pandas(own["y"]).dropna(axis=1, how="all")
        _keep_own_columns(own, list(every_class), rated[question])


def _take(arguments: Arguments, rows: np.ndarray) -> Arguments:
    def take(values: Any) -> Any:
        if isinstance(values, Mapping):
            return {name: take(own) for name, own in values.items()}
        if isinstance(values, pd.Index | pd.Categorical | str):
            return values if isinstance(values, str) else values[rows]
        return take_rows(values, rows)

    return arguments | {
        k: take(arguments[k]) for k in arguments.keys() & {*_BY_ROW, *_BY_NAME}
    }


def _classes(own: Arguments) -> list[Any]:
    """Return the different ratings of a question, or the columns that have its votes."""
    if own.get("from_counts"):
        votes = as_pandas(own["y"])
        labels: Any = own.get("labels")
        if column_names(own["y"]) is None and np.shape(labels) == votes.shape[1:]:
            votes = votes.set_axis(list(labels), axis=1)
        return votes.columns[(votes.fillna(0) != 0).any()].tolist()
    given = [own[name] for name in ("y", "y_retest") if own.get(name) is not None]
    return list(dict.fromkeys(c for values in given for c in distinct_ratings(values)))


def nothing_to_measure(classes: list[Any], *, is_lacking: bool) -> Finding | None:
    """Say why not to analyse a question rated with these `classes`, if there is a reason."""
    if len(classes) == 1:
        text = f"Every rating is {listed(classes)}, so there is nothing to measure."
        return Finding("not_analysed", "note", text)
    if is_lacking:
        return Finding(
            "not_analysed", "warning", "There are no predictions or answers."
        )
    return None


def _without_silent_judges(own: Arguments) -> Arguments:
    """Leave out the judges that were not asked this question, if any judge was."""
    if "answers" not in own:
        return own
    answers = own["answers"]
    if is_frame(answers):
        kept = as_pandas(answers).dropna(axis=1, how="all")
    elif isinstance(answers, Mapping):
        kept = {k: v for k, v in answers.items() if not pd.isna(np.asarray(v)).all()}
    else:
        return own
    return own | {"answers": kept} if list(kept) else own


def _keep_own_columns(own: Arguments, every_class: list[Any], rated: list[Any]) -> None:
    """Drop the columns of predictions that are for other questions' classes."""
    names = [name for name in _PROBABILITIES if own.get(name) is not None]
    tables = {name: own[name] for name in names}
    if isinstance(own.get("predictions"), Mapping) and not own.get("continuous"):
        tables = dict(own["predictions"])
    wide = {k: as_pandas(v) for k, v in tables.items() if len(np.shape(v)) == 2}
    if not wide:
        return
    has_every_class = all(table.shape[1] == len(every_class) for table in wide.values())
    if has_every_class and not own.get("from_counts"):
        is_padded = any(table.isna().all().any() for table in wide.values())
        if not (is_padded and any(map(column_names, wide.values()))):
            wide = {k: align_columns(table, every_class) for k, table in wide.items()}
            wide = _own_classes(own, wide, every_class, rated)
    wide = {k: table.dropna(axis=1, how="all") for k, table in wide.items()}
    narrowed = {
        k: table
        if is_frame(tables[k]) and column_names(tables[k])
        else table.to_numpy()
        for k, table in wide.items()
        if table.shape != np.shape(tables[k])
    }
    if names:
        own |= narrowed
    else:
        own["predictions"] = tables | narrowed


def _own_classes(
    own: Arguments,
    tables: dict[str, pd.DataFrame],
    every_class: list[Any],
    rated: list[Any],
) -> dict[str, pd.DataFrame]:
    """Of a column for each class of any question, keep this one's, and set its labels."""
    if own.get("labels") is None:
        predicted = np.any([(t.fillna(0) != 0).any() for t in tables.values()], axis=0)
        classes = [
            c for c, p in zip(every_class, predicted, strict=True) if p or c in rated
        ]
        if len(classes) > len(rated):
            own["labels"] = classes
    else:
        classes = list(own["labels"])
    if len(classes) == len(every_class) or not set(classes) <= set(every_class):
        return tables
    columns = [every_class.index(label) for label in classes]
    return {name: table.iloc[:, columns] for name, table in tables.items()}
