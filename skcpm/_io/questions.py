"""The ratings of several questions: an ordinary `RatingTable` for each, joined end to end."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from skcpm._checks import counted, listed, warn
from skcpm._data.labels import sort_labels
from skcpm._data.questions import distinct_ratings, labels_by_question
from skcpm._data.table import is_frame
from skcpm._io.files import Source, about, source_name
from skcpm._io.joins.match import what_to_read
from skcpm._io.joins.predictions import KINDS
from skcpm._io.joins.questions import (
    FIELD,
    QuestionFile,
)
from skcpm._io.layouts.questions import Sheet
from skcpm._io.ratings import RatingTable
from skcpm._io.table import as_list
from skcpm._messages import Message, message_of, replace_text
from skcpm._parallel import held_warnings

_JOINED = ("y_proba", "y_pred_counts", "y_pred", "answers")
_OF_VALUES = ("missing", "answer_map")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class QuestionRatings(RatingTable):
    """A `RatingTable` whose rows answer several questions, one question after another."""

    _parts: dict[Any, RatingTable]
    _columns: list[str]  # Those that gave each row's question, if any did.
    _is_multilabel: bool = False

    @classmethod
    def _of(cls, parts: Mapping[Any, RatingTable], **fields: Any) -> Self:
        tables = list(parts.values())
        first, classes = tables[0], [c for table in tables for c in table.labels]
        labels = list(dict.fromkeys(classes)) if first._scale.declared else classes
        joined = {name: _stack(tables, name) for name in ("y", *_JOINED)}
        return cls(
            **joined,
            labels=labels
            if first._scale.declared or not labels
            else sort_labels(labels),
            from_counts=first.from_counts,
            _scale=replace(first._scale, dtype=None),
            _origin=first._origin,
            _parts=dict(parts),
            **fields,
        )

    def _by_question(self) -> dict[Any, RatingTable]:
        return self._parts

    @property
    def questions(self) -> np.ndarray:
        """The question that each row answers."""
        names = pd.Series(list(self._parts)).to_numpy()
        return names.repeat([len(part.y) for part in self._parts.values()])

    @cached_property
    def features(self) -> pd.DataFrame | None:
        """The features, with a row for each row of `y`."""
        return _stack(self._parts.values(), "features")

    def _ids(self, role: str) -> Any:
        ids = [part._ids(role) for part in self._parts.values()]
        if ids[0] is None:
            return None
        types = {tuple(pd.DataFrame(own[:0]).dtypes) for own in ids}
        if role != "order" and len(types) > 1:  # Only some parts' ids are all numbers.
            ids = [pd.DataFrame(own).astype(str).squeeze(axis=1) for own in ids]
            ids = [own if is_frame(own) else own.to_numpy(object) for own in ids]
        return _end_to_end(ids)

    def _own_labels(self) -> dict[Any, list[Any]]:
        """Return the classes of the questions whose order is known."""
        labels = {
            q: part.labels for q, part in self._parts.items() if part._scale.declared
        }
        for question, part in self._parts.items():
            if part._scale.dtype is not None:
                points = part._scale.dtype.categories.tolist()
                if part.y_proba is not None or part.y_pred_counts is not None:
                    points = [point for point in points if point in part.labels]
                labels[question] = points
        return labels

    def keys(self) -> list[str]:
        """Name the arguments that ``**`` passes to a report."""
        names = dict.fromkeys([*super().keys(), "questions"])
        return list(names | dict.fromkeys(["labels"] if self._own_labels() else []))

    def __getitem__(self, name: str) -> Any:
        value = super().__getitem__(name)
        return self._own_labels() if name == "labels" else value

    def __repr__(self) -> str:
        questions = counted(len(self._parts), "question")
        return super().__repr__().replace("; ", f", {questions}; ", 1)

    def to_frame(self) -> pd.DataFrame:
        """Return one row per rating, with a first column for its ``question``."""
        frames = [
            part.to_frame().rename(columns={"question": "question_feature"})
            for part in self._parts.values()
        ]
        frame = pd.concat(frames, ignore_index=True)
        names = pd.Series(list(self._parts)).to_numpy()
        frame.insert(0, "question", names.repeat(list(map(len, frames))))
        return frame

    def with_features(self, source: Source | None = None, **options: Any) -> Self:
        """Add features to each question, as :meth:`RatingTable.with_features` does."""
        file = self._open(source, "items", options, ["features"])
        return self._join(
            lambda _, part, own: part.with_features(source, **own), file, options
        )

    def _with_all_items(self, source: Source, names: list[str], options: dict) -> Self:
        options = options | {"features": names}
        file = self._open(source, "items", options, ["features"])
        del options["features"]
        return self._join(
            lambda _, part, own: part._with_all_items(source, names, own), file, options
        )

    def with_predictions(self, source: Source | None = None, **options: Any) -> Self:
        """Add predictions to each question, as :meth:`RatingTable.with_predictions` does."""
        file = self._open(source, "predictions", options, KINDS)

        def join(question: Any, part: RatingTable, own: dict[str, Any]) -> RatingTable:
            kinds = [kind for kind in KINDS if own.get(kind) is not None]
            own |= {kind: file.own_names(own[kind], question) for kind in kinds}
            columns = file.columns_of(question)
            if not (kinds or part._scale.continuous) and len(columns) == 1:
                own["proba"] = columns
            is_no_yes = [str(label).lower() for label in part.labels] == ["no", "yes"]
            if len(columns) == 1 and is_no_yes:  # A column named AF is for a yes to AF.
                part = replace(part, _scale=replace(part._scale, labels=part.labels))
            return part.with_predictions(source, **own)

        return self._join(join, file, options)

    def with_answers(self, source: Source, **options: Any) -> Self:
        """Add judges' answers to each question, as :meth:`RatingTable.with_answers` does."""
        file = self._open(source, "answers", options, ["answers", "judge"])

        def join(question: Any, part: RatingTable, own: dict[str, Any]) -> RatingTable:
            if own.get("answers") is not None:
                own["answers"] = file.own_names(own["answers"], question)
            if self._is_multilabel:
                own["answer_map"] = {"no": 0, "yes": 1, **(own.get("answer_map") or {})}
            part = part.with_answers(source, **own)
            assert part.answers is not None
            names = [_judge_name(name, source) for name in part.answers]
            return replace(part, answers=part.answers.set_axis(names, axis=1))

        return self._join(join, file, options)

    def _open(
        self, source: Source | None, holds: str, options: dict, naming: Sequence[str]
    ) -> QuestionFile:
        """Read a second file, once. The options `naming` give the columns to read."""
        named, origin = as_list(options.pop("question", None)), self._origin
        file = QuestionFile(
            source,
            list(self._parts),
            holds,
            named or self._columns,
            self._is_multilabel,
        )
        if source is None:
            return file
        if source is origin.source or (
            not is_frame(source) and str(source) == str(origin.source)
        ):
            origins = (part._origin for part in self._parts.values())
            file.rated = {
                name for o in origins for name in o.table.named(o.roles.rating)
            }
        columns = [name for kind in naming for name in as_list(options.get(kind))]
        reading = {k: v for k, v in options.items() if k not in (*naming, *_OF_VALUES)}
        with about(source, holds), held_warnings():  # Each question gives them again.
            wanted, format = what_to_read(origin, columns, reading)
            file.load(wanted, format, must_have_names=bool(named))
        return file

    def _join(
        self,
        join: Callable[[Any, RatingTable, dict[str, Any]], RatingTable],
        file: QuestionFile,
        options: dict[str, Any],
    ) -> Self:
        """Return the table with each part as `join` leaves it."""
        is_needed = {
            q: file.holds == "items" or varies(p) for q, p in self._parts.items()
        }
        lacking = [q for q in self._parts if is_needed[q] and not file.has(q)]

        def joined(question: Any) -> RatingTable:
            part = replace(self._parts[question], notes=(), warnings=())
            if question in lacking or not is_needed[question]:
                return (
                    part  # It will not be analysed, and may have no classes to match.
                )
            if file.source is None:
                return join(question, part, dict(options))
            try:
                return join(question, part, options | {"table": file.part(question)})
            except ValueError as error:
                text = replace_text(message_of(error), FIELD, str(question))
                raise ValueError(text) from None

        parts, notes, doubts = for_each(joined, self._parts)
        notes = tuple(map(_in_words, notes))
        if lacking:
            text = f"{source_name(file.source)}: It has nothing for {listed(lacking)}."
            if file.holds == "items" or len(lacking) == sum(is_needed.values()):
                raise ValueError(text)
            warn(text)
            doubts += (text,)
        return self._of(
            parts,
            notes=self.notes + notes,
            warnings=self.warnings + doubts,
            _columns=self._columns,
            _is_multilabel=self._is_multilabel,
        )


def classes_rated(ratings: RatingTable) -> list[Any]:
    """Return the different ratings of one question."""
    if ratings.from_counts:
        return ratings.y.columns[ratings.y.any()].tolist()
    return distinct_ratings(ratings.y)


def varies(ratings: RatingTable) -> bool:
    """Tell whether the ratings of one question differ at all."""
    return len(classes_rated(ratings)) > 1


def _in_words(note: str) -> str:
    """Reword a bare `FIELD`. A longer pattern stays, as the user would write it."""
    return replace_text(note, repr(FIELD), "each question's column")


def _judge_name(column: str, source: Source) -> str:
    """Name a judge for what its columns share besides the question, or else for its file."""
    name = re.sub(rf"[\W_]*{re.escape(FIELD)}[\W_]*", " ", column).strip()
    if name or is_frame(source):
        return name or "The judge"
    stem = Path(source_name(source)).stem
    return "The judge" if stem.lower() in ("answers", "predictions") else stem


def for_each(
    read: Callable[[Any], RatingTable], questions: Iterable[Any]
) -> tuple[dict[Any, RatingTable], tuple[str, ...], tuple[str, ...]]:
    """Return what is `read` for each question, and their notes and warnings, each once."""
    parts = {}
    with held_warnings():
        for question in questions:
            try:
                parts[question] = read(question)
            except ValueError as error:
                text = Message(
                    "{} (This is about the question {!r}.)", message_of(error), question
                )
                raise ValueError(text) from None
    notes, doubts = (_remarks(parts, kind) for kind in ("notes", "warnings"))
    for doubt in doubts:
        warn(doubt)
    return parts, notes, doubts


def _remarks(parts: Mapping[Any, RatingTable], kind: str) -> tuple[str, ...]:
    where = defaultdict(list)
    for question, part in parts.items():
        for text in dict.fromkeys(getattr(part, kind)):
            where[text].append(question)
    analysed = {question for question, part in parts.items() if varies(part)}
    return tuple(
        text if analysed <= {*own} else Message("On {}: {}", listed(own), text)
        for text, own in where.items()
    )


def read_questions(
    read: Callable[[Sheet], RatingTable],
    whole: Sheet,
    sheets: Mapping[Any, Sheet],
    columns: list[int],
) -> QuestionRatings:
    """Read the `sheets` into which the `whole` was split, by `columns` or by its layout."""
    parts, notes, doubts = for_each(lambda question: read(sheets[question]), sheets)
    is_multilabel = whole.layout == "multilabel"
    return QuestionRatings._of(
        parts if whole.scale.labels is None or is_multilabel else _on_own_scales(parts),
        notes=(*whole.table.notes, *notes),
        warnings=(*whole.table.warnings, *doubts),
        _columns=whole.table.named(columns),
        _is_multilabel=is_multilabel,
    )


def _on_own_scales(parts: dict[Any, RatingTable]) -> dict[Any, RatingTable]:
    """Divide one list of labels among questions that are answered in different words."""
    first = next(iter(parts.values()))
    if first.from_counts:
        return parts
    rated = {question: classes_rated(part) for question, part in parts.items()}
    return {
        q: replace(parts[q], labels=own, _scale=replace(parts[q]._scale, labels=own))
        for q, own in labels_by_question(first.labels, rated).items()
    }


def _stack(tables: Iterable[RatingTable], name: str) -> Any:
    """Join one array of all `tables`. Where a table lacks some of it, the rows are empty."""
    tables = list(tables)
    arrays = [getattr(table, name) for table in tables]
    if all(own is None for own in arrays):
        return None
    empty = (pd.DataFrame(index=range(len(table.y))) for table in tables)
    return _end_to_end(
        [e if a is None else a for a, e in zip(arrays, empty, strict=True)]
    )


def _end_to_end(arrays: list[Any]) -> Any:
    if isinstance(arrays[0], pd.DataFrame):
        return pd.concat(arrays, ignore_index=True)
    are_alike = len({own.dtype for own in arrays}) == 1
    return np.concatenate(arrays, dtype=None if are_alike else object)
