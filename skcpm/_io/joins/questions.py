"""Find what a second file holds for one question: its rows, its columns or its label."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from skcpm._checks import listed
from skcpm._data.columns import match_names
from skcpm._data.spelling import clean
from skcpm._io.files import Source, read_table
from skcpm._io.ids import id_text, loose_id
from skcpm._io.layouts.multilabel import split_fields
from skcpm._io.layouts.questions import question_of_each_row
from skcpm._io.table import Format, Table, as_list
from skcpm._messages import refusal

FIELD = "{question}"


@dataclass
class QuestionFile:
    """A second file, which is read once and then shown to each question as if its own.

    In the names of a question's own columns, ``{question}`` stands in place of its name.
    With no `source`, the columns are in the ratings' own file, and keep their names.
    """

    source: Source | None
    questions: list[Any]
    holds: str  # "items", "predictions" or "answers".
    names: Sequence[str]  # Of the columns that may give each row's question.
    is_multilabel: bool
    rated: Collection[str] = ()  # The columns of people's ratings, if it is their file.
    _by: list[int] = field(default_factory=list, init=False)
    _rows: dict[str, np.ndarray] = field(default_factory=dict, init=False)
    _owners: dict[int, Any] = field(default_factory=dict, init=False)  # By column.

    def load(self, wanted: list[str], format: Format, *, must_have_names: bool) -> None:
        """Read the file, and find whether its rows or its columns are the questions."""
        wanted = [name.replace(FIELD, "*") for name in wanted]
        self._table = table = read_table(self.source, [*wanted, *self.names], format)
        if must_have_names or (self.names and all(map(table.has, self.names))):
            self._by = [table.column(name, "question") for name in self.names]
        else:
            self._by = self._column_of_questions(table)
        if self._by:
            self._find_rows(table)
        elif self.holds != "items":
            self._find_columns(table)

    def has(self, question: Any) -> bool:
        """Tell whether the file has anything for a `question`."""
        if self._by:
            return loose_id(clean(question)) in self._rows
        return not self._owners or question in self._owners.values()

    def columns_of(self, question: Any) -> list[str]:
        """Return the columns that are named for a `question`, as it is shown them."""
        own = (j for j, owner in self._owners.items() if owner == question)
        return [_with_field(self._table.names[j], question) for j in own]

    def own_names(self, names: Any, question: Any) -> list[str]:
        """Return the user's `names` less other questions' columns, as this is shown them."""
        if self._by or (self.source is None and self.names):
            return as_list(names)
        own = []
        for name in as_list(names):
            owner = None if FIELD in name else _owner_of(name, self.questions)
            if owner is None or owner == question:
                own.append(name if owner is None else _with_field(name, question))
        if self.source is None:
            return [name.replace(FIELD, str(question)) for name in own]
        return own

    def part(self, question: Any) -> Table:
        """Return the file as if it were about one `question` alone."""
        table = self._table
        part = table.part(
            self._rows.get(loose_id(clean(question)), np.arange(len(table.frame)))
        )
        part.notes, part.warnings = list(table.notes), list(table.warnings)
        part.aside.update(self._by)
        if self._owners:
            own = [j for j, owner in self._owners.items() if owner == question]
            part.aside.update(table.others(own))
            for j in own:
                part.names[j] = _with_field(table.names[j], question)
        elif self.is_multilabel and self.holds == "answers" and not self._by:
            self._show_label(part, question)
        return part

    def _find_rows(self, table: Table) -> None:
        found = pd.Series(question_of_each_row(table, self._by, "loose")).astype(str)
        groups = found.groupby(
            found.map({k: loose_id(k) for k in found.unique()})
        ).indices
        asked = {loose_id(clean(question)) for question in self.questions}
        if len(asked) < len(self.questions):
            cause = f"Some of the questions {listed(self.questions)} differ only in spelling."
            raise refusal(cause, "Spell each one way.")
        if others := [
            found.iloc[rows[0]] for k, rows in groups.items() if k not in asked
        ]:
            table.note(f"No rating answers its questions {listed(others)}.")
        self._rows = groups

    def _column_of_questions(self, table: Table) -> list[int]:
        """Return the one column whose values are the questions, whatever it is called."""
        asked = [clean(question) for question in self.questions]
        is_safe = not (self.is_multilabel or all(name.isdigit() for name in asked))
        for j in table.others():
            if is_safe or table.find("question") == j:
                if table.key([j], slice(999)).max() > 2 * len(asked) + 30:
                    continue
                values = table.text(j).names.map(id_text)
                if 2 * len(match_names(values, asked, headers=False)) > len(values):
                    return [j]
        return []

    def _find_columns(self, table: Table) -> None:
        free = [j for j in table.others() if table.names[j] not in self.rated]
        owners = {j: _owner_of(table.names[j], self.questions) for j in free}
        self._owners = {j: owner for j, owner in owners.items() if owner is not None}
        has_lists = self.is_multilabel and self.holds == "answers"
        if not (self._owners or has_lists or len(self.questions) == 1):
            raise refusal(
                f"It does not say which of the questions {listed(self.questions)} its "
                f"{self.holds} are for.",
                "Give it a column for each, with the question in its name, or name the "
                "column of questions with {question}.",
            )

    def _show_label(self, table: Table, question: Any) -> None:
        """Turn each judge's lists of labels into 1 if they hold this one, and else 0."""
        table.frame = table.frame.copy(deep=False)
        for j in table.others():
            codes, texts, parts = split_fields(table, [j], self.questions)
            said = list(dict.fromkeys(part for own in parts for part in own))
            found = match_names(said, self.questions, headers=False)
            known = {said[k]: self.questions[code] for k, code in found.items()}
            fits = np.array([any(part in known for part in own) for own in parts])[
                codes
            ]
            is_given = np.array(list(map(bool, parts)))[codes]
            if 2 * fits.sum() <= is_given.sum() or table.names[j] in self.rated:
                table.aside.add(j)
                continue
            blank_is_missing = any(text.startswith("[") for text in texts)
            answers = [
                None
                if blank_is_missing and not text
                else int(question in map(known.get, own))
                for text, own in zip(texts, parts, strict=True)
            ]
            table.frame[j] = pd.array(answers, dtype="Int8")[codes[:, 0]]
            if unknown := [part for part in said if part not in known]:
                table.note(
                    f"{table.names[j]!r} also gives {listed(unknown)}, which no rater did."
                )


def _mention(question: Any) -> re.Pattern[str]:
    words = map(re.escape, re.split(r"[\s_]+", clean(question)))
    return re.compile(rf"(?<![^\W_]){'[ _]+'.join(words)}(?![^\W_])", re.IGNORECASE)


def _owner_of(name: str, questions: Sequence[Any]) -> Any | None:
    """Return the question that a column's `name` holds; of several, the longest."""
    named = [question for question in questions if _mention(question).search(name)]
    exact = [question for question in named if clean(question) in name]
    return max(named, key=lambda q: (len(clean(q)), q in exact), default=None)


def _with_field(name: str, question: Any) -> str:
    """Write ``{question}`` in place of its last mention in a column's `name`."""
    *_, last = _mention(question).finditer(name)
    return f"{name[: last.start()]}{FIELD}{name[last.end() :]}"
