"""Split a table that holds several questions into an ordinary table for each."""

import re
from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial, reduce
from math import prod
from typing import Any, Self

import numpy as np
import pandas as pd

from skcpm._checks import listed
from skcpm._data.questions import rows_by_question
from skcpm._data.spelling import clean
from skcpm._io.classes import Scale
from skcpm._io.ids import id_text, read_ids, typed_ids
from skcpm._io.layouts.multilabel import read_label_sets
from skcpm._io.layouts.roles import Roles, fields_in_names
from skcpm._io.table import Table
from skcpm._messages import refusal


@dataclass(frozen=True)
class Sheet:
    """A table, and how to read ratings from it."""

    table: Table
    roles: Roles
    layout: str
    pattern: re.Pattern[str] | None
    scale: Scale

    def part(self, rows: Any = slice(None), **changes: Any) -> Self:
        """Return some `rows`, in a table and with roles that can change by themselves."""
        own: Any = {"table": self.table.part(rows), "roles": deepcopy(self.roles)}
        return replace(self, **own | changes)

    def only(self, ratings: list[int], **changes: Any) -> Self:
        """Return all rows, with the columns of `ratings` as if there were no others."""
        part = self.part(**changes)
        part.table.aside |= {*self.roles.rating} - {*ratings}
        part.roles.rating = ratings
        return part


def layout_of_pattern(layout: str, pattern: str | None) -> str:
    """Return the layout that a `pattern` with a question in it implies."""
    if layout not in ("long", "questions") or "{question}" not in (pattern or ""):
        return layout
    named = (f"{role}s" for role in ("rater", "item") if f"{{{role}}}" in str(pattern))
    return next(named, "questions")


def split_questions(
    whole: Sheet, columns: list[int], match_ids: str | None
) -> dict[Any, Sheet]:
    """Return each question's sheet, or nothing if no questions were asked for.

    `columns` name each row's question.
    """
    in_names = whole.pattern is not None and "question" in whole.pattern.groupindex
    if columns and (in_names or whole.layout in ("questions", "multilabel")):
        raise refusal("The layout gives the questions:", "leave out {question}.")
    if columns:
        return dict(_by_rows(whole, columns, match_ids))
    if whole.layout == "multilabel":
        return dict(_by_labels(whole))
    return dict(_by_names(whole)) if in_names else {}


def question_of_each_row(
    table: Table, columns: list[int], match_ids: str | None
) -> Any:
    """Read the names of questions as ids. Those in several columns are joined."""
    first, *others = (read_ids(table, j, match_ids).values() for j in columns)
    if not others:
        return first
    texts = (np.array(list(map(str, own)), object) for own in (first, *others))
    return reduce(lambda a, b: a + " / " + b, texts)


def _by_rows(
    whole: Sheet, columns: list[int], match_ids: str | None
) -> Iterator[tuple[Any, Sheet]]:
    if twice := {*columns} & {*whole.roles.all}:
        cause = f"Column {whole.table.names[twice.pop()]!r} has two roles."
        raise refusal(cause, "Name another with {question}.")
    questions = question_of_each_row(whole.table, columns, match_ids)
    rows = rows_by_question(questions, len(questions))
    if len(rows) > 30 and 2 * len(rows) > len(questions):
        cause = f"It has {len(rows):,} questions in {len(questions):,} rows."
        raise refusal(
            cause, "If that column holds what was rated, name it with {item}."
        )
    for question, own in rows.items():
        yield question, whole.part(own)


def _by_names(whole: Sheet) -> Iterator[tuple[Any, Sheet]]:
    """Split the columns by the question in their names."""
    assert whole.pattern is not None
    table, positions = whole.table, whole.roles.rating
    names = table.own_names(positions)
    if not all(map(whole.pattern.fullmatch, names)):
        names = table.named(positions)
    for name in (name for name in names if not whole.pattern.fullmatch(name)):
        raise refusal(f"Column {name!r} does not fit", "{pattern}.")
    cut = partial(fields_in_names, table) if table.levels else _fields
    fields = cut(names, whole.pattern)
    if fields.duplicated().any():
        cause = f"Several columns are called {names[fields.duplicated().argmax()]!r}."
        raise refusal(cause, "Give each a name of its own.")
    codes, texts = pd.factorize(fields.pop("question"))
    questions = typed_ids(codes, pd.Index(texts).map(id_text)).names.tolist()
    for code, (question, text) in enumerate(zip(questions, texts, strict=True)):
        own = np.compress(codes == code, positions).tolist()
        if not any(table.text(*own).names):
            table.warn(f"Left out the question {question!r}, which has no rating.")
            continue
        if fields.columns.empty:
            yield question, whole.only(own, layout="long", pattern=None)
            continue
        # The name of a mapping that holds only this question's columns is left off them.
        literal = f"(?:{re.escape(text)})"
        source = whole.pattern.pattern.replace("(?P<question>.+)", literal)
        source = source.replace(rf"{literal}\.", rf"(?:{literal}\.)?")
        yield question, whole.only(own, pattern=re.compile(source, whole.pattern.flags))


def _fields(names: list[str], pattern: re.Pattern[str]) -> pd.DataFrame:
    """Cut each name into its ids, so that they come nearest to a full grid.

    Under ``{rater}_{question}``, the question of ann_overall_quality is overall_quality.
    """
    source = pattern.pattern
    longest = re.sub(r"(<(?!question)\w+>\.\+)", r"\1?", source)
    readings = []
    for way in (source, longest, source.replace("<question>.+", "<question>.+?")):
        matches = (re.fullmatch(way, name, pattern.flags) for name in names)
        readings.append(pd.DataFrame([match.groupdict() for match in matches if match]))
    return min(readings, key=lambda fields: prod(fields.nunique().tolist()))


def _by_labels(whole: Sheet) -> Iterator[tuple[Any, Sheet]]:
    """Ask of each class whether it is among a field's answers."""
    table, positions, scale = whole.table, whole.roles.rating, whole.scale
    if scale.is_slider:
        raise refusal("Labels are classes:", "leave out {continuous=True} and {bins}.")
    sets = read_label_sets(table, positions, scale.labels, scale.missing)
    table.note(
        f"Read each of {len(sets.classes):,} labels as a question, with 1 for yes and 0 "
        f"for no: {listed(sets.classes, 12)}."
    )
    for question in sets.classes:
        part = whole.part(layout="long", scale=Scale(labels=[0, 1]))
        part.table.frame = part.table.frame.copy(deep=False)
        for k, position in enumerate(positions):
            part.table.frame[position] = sets.holds(question, k)
        yield question, part


def with_own_labels(
    sheets: Mapping[Any, Sheet], labels: Mapping[Any, Any]
) -> dict[Any, Sheet]:
    """Give each question that `labels` names the classes that it lists."""
    given = {clean(question): list(own) for question, own in labels.items()}
    if unknown := given.keys() - {*map(clean, sheets)}:
        cause = (
            f"There is no question {listed(sorted(unknown))}, only {listed(sheets)}."
        )
        raise refusal(cause, "Give {labels} as a list, or as a dict by question.")
    return {
        q: replace(own, scale=replace(own.scale, labels=given.get(clean(q))))
        for q, own in sheets.items()
    }
