"""Run a command on each of several questions, as on a file that holds only that one."""

from argparse import Namespace
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from typing import Any

import numpy as np
import pandas as pd

from skcpm._analysis.results import Finding
from skcpm._checks import listed
from skcpm._cli.flags import as_flags
from skcpm._io.questions import QuestionRatings, classes_rated, varies
from skcpm._messages import message_of
from skcpm._reports.base import Report
from skcpm.datasets import RatingTable
from skcpm.metrics._questions import gather, nothing_to_measure

_NEEDS = {"score": ("y_proba", "y_pred_counts", "y_pred"), "judge": ("answers",)}


Command = Callable[[Namespace, RatingTable], Report]


def by_question(command: Command) -> Command:
    """Let a `command` report on each question, if the ratings have several."""

    @wraps(command)
    def run(args: Namespace, ratings: RatingTable) -> Report:
        if ratings.questions is None:
            return command(args, ratings)
        return _report_each(command, args, ratings)

    return run


def _report_each(command: Command, args: Namespace, ratings: RatingTable) -> Report:
    parts = ratings._by_question()

    def report(question: Any, level: float) -> Report | Finding:
        part, needs = parts[question], _NEEDS.get(args.command, ("y",))
        is_lacking = all(getattr(part, name) is None for name in needs)
        if reason := nothing_to_measure(classes_rated(part), is_lacking=is_lacking):
            return reason
        try:
            return command(Namespace(**vars(args) | {"confidence_level": level}), part)
        except ValueError as error:
            raise ValueError(as_flags(message_of(error), args)) from error

    whole = gather(report, parts, args.confidence_level)
    return replace(whole, _parts={q: _with_flags(whole[q], args) for q in whole})


def _with_flags(report: Report, args: Namespace) -> Report:
    findings = (f._replace(text=as_flags(f.text, args)) for f in report.findings)
    return replace(report, findings=tuple(findings))


def describe_classes(ratings: RatingTable) -> list[str]:
    """Say what the classes are: once, or for each scale that some questions have."""
    scales = defaultdict(list)
    for question, part in ratings._by_question().items():
        if part.labels and (question is None or varies(part)):
            scales[listed(part.labels, 12)].append(question)
    if len(scales) == 1:
        return [f"The classes are {labels}." for labels in scales]
    return [
        f"The classes of {listed(own)} are {labels}." for labels, own in scales.items()
    ]


def one_table(ratings: RatingTable, tables: dict[Any, pd.DataFrame]) -> pd.DataFrame:
    """Stack the questions' tables of predictions, under the name of their column."""
    if not isinstance(ratings, QuestionRatings):
        return tables[None]
    table = pd.concat(tables.values(), ignore_index=True)
    name = ratings._columns[0] if len(ratings._columns) == 1 else "question"
    questions = pd.Series(list(tables)).to_numpy()
    table.insert(0, name, np.repeat(questions, list(map(len, tables.values()))))
    # On one scale, a question that lacks a class gives it no chance. Other scales stay blank.
    if any(own.shape[1] == table.shape[1] - 1 for own in tables.values()):
        return table.fillna(dict.fromkeys(table.filter(regex="^p_"), 0.0))
    return table
