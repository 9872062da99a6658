"""The report on several questions: an ordinary report on each, and one table of all."""

import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import pandas as pd

from skcpm._analysis.results import Finding, StoredTable, as_stored_table, storable
from skcpm._checks import counted, listed
from skcpm._reports import question_sentences, subgroups
from skcpm._reports.base import Report
from skcpm._reports.figures.questions import question_figures
from skcpm._reports.question_tables import main_table, narrow_tables, results_of, stack
from skcpm._reports.render.document import (
    Block,
    Bullets,
    Document,
    Paragraph,
    Section,
    Table,
)
from skcpm._reports.sentences import describe_design, describe_intervals, in_a_row

_MOST_PRINTED = 200  # Rows of the main table.
_ITEMS_OF_EACH = 5


@dataclass(frozen=True, repr=False)
class QuestionsReport(Report):
    """A report on each of several questions, as any report with ``questions=`` gives.

    It prints one table, with a row for each question. ``report["AF"]`` is the ordinary
    report on that question, and iterating gives the questions that have one. No number
    is pooled over questions.

    The intervals, and so the verdicts, hold for all the questions at once. By
    Bonferroni's rule, each of ten questions is analysed at 99.5% in place of 95%.

    ``tables`` has each table of the ordinary reports, such as ``"raters"`` or
    ``"ceilings"``, with a first column for the ``question``.

    Attributes
    ----------
    design : dict
        The ``questions``, with those that could not be analysed, and ``n_ratings``.
    settings : dict
        The options that the questions share, and the ``question_level`` of each.
    findings : tuple
        As for :class:`CPMReport`. Of those with one code, it has the first in full, and
        each question's report has its own.
    """

    _parts: dict[Any, Report] = field(default_factory=dict)

    _kind, _about = "questions", "questions"

    @classmethod
    def _gather(cls, outcomes: Mapping[Any, Report | Finding], level: float) -> Self:
        """Return the report on questions that each have a report, or the reason for none."""
        outcomes = {storable(question): own for question, own in outcomes.items()}
        parts = {q: own for q, own in outcomes.items() if isinstance(own, Report)}
        first, *others = parts.values()
        settings = {
            name: value
            for name, value in first.settings.items()
            if all(other.settings.get(name) == value for other in others)
        }
        settings |= {
            "confidence_level": float(level),
            "question_level": first.settings["confidence_level"],
        }
        n_ratings = sum(part.design["n_ratings"] for part in parts.values())
        design = {"questions": list(outcomes), "n_ratings": n_ratings}
        tables = {"questions": stack(results_of(outcomes)), **_stacked_tables(parts)}
        findings = question_sentences.findings(outcomes)
        return cls({}, tables, design, settings, findings, _parts=parts)

    def _stored(self) -> dict[str, Any]:
        """Store each question's own report, from which the other tables are rebuilt."""
        reports = [{"question": q} | part._stored() for q, part in self._parts.items()]
        tables = {"questions": self._tables["questions"]}
        return super()._stored() | {"tables": tables, "reports": reports}

    @classmethod
    def _restored(cls, stored: dict[str, Any]) -> Self:
        parts: dict[Any, Any] = {
            own["question"]: cls._kinds[own["kind"]]._restored(own)
            for own in stored["reports"]
        }
        tables = stored["tables"] | _stacked_tables(parts)
        report = super()._restored(stored | {"tables": tables})
        report._parts.update(parts)
        return report

    def __getitem__(self, question: Any) -> Report:
        """Return the ordinary report on one question, with the joint intervals."""
        name = storable(question)
        if name in self._parts:
            return self._parts[name]
        for row in self._rows("questions"):
            if row["question"] == name:
                raise KeyError(f"{name!r} could not be analysed. {row['reason']}")
        known = listed(self.design["questions"], 20)
        raise KeyError(f"There is no question {name!r}. The questions are {known}.")

    def __iter__(self) -> Iterator[Any]:
        return iter(self._parts)

    def __len__(self) -> int:
        return len(self._parts)

    def interval(self, measure: str) -> tuple[float, float] | None:
        """Refuse, since no measure is pooled: each question's report has its own."""
        raise ValueError(
            f"No measure is pooled over questions. Use report[question].interval"
            f"({measure!r}), or to_frame()."
        )

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each question, or for each question and model or judge.

        It has the measures of the ordinary report, each with its ``_low`` and ``_high``,
        and any ceilings, as in ``best_accuracy``. A question that could not be analysed
        has only a ``reason``, the column that also explains judges' verdicts.
        """
        table = self.tables["questions"]
        table = table.set_index(
            [k for k in ("question", "model", "judge") if k in table]
        )
        empty = [
            name for name in table if name != "reason" and table[name].isna().all()
        ]
        return table.astype(dict.fromkeys(empty, float))

    @property
    def _first(self) -> Report:
        return next(iter(self._parts.values()))

    @property
    def _title(self) -> str:  # type: ignore[override]
        return f"{self._first._title}, by question"

    def _summary(self) -> str:
        n_questions = counted(len(self.design["questions"]), "question")
        designs = {describe_design(part.design) for part in self._parts.values()}
        if len(designs) == 1:
            each = "each " if self.design["questions"][1:] else ""
            return f"{n_questions}, {each}with {designs.pop()}"
        return (
            f"{n_questions}, with {counted(self.design['n_ratings'], 'rating')} in all."
        )

    def _verdict(self) -> str:
        about = self._parts, self.design["questions"]
        return in_a_row(
            question_sentences.verdict(*about),
            question_sentences.recalibration(*about),
            question_sentences.cells(*about),
        )

    def _paper_table(self) -> pd.DataFrame:
        return main_table(pd.DataFrame(self._tables["questions"]), self._parts)

    def _main_tables(self, *, narrow: bool) -> dict[str, Table]:
        """Return the main table or, to be `narrow` enough for a page, its parts."""
        frames = {"": self._paper_table()}
        if narrow:
            frames = narrow_tables(frames[""], pd.DataFrame(self._tables["questions"]))
        digits = None if "range" in self._first.design else 3
        how: Any = {"digits": digits, "most_rows": _MOST_PRINTED, "may_stack": True}
        return {
            k: Table(as_stored_table(v), "questions", **how) for k, v in frames.items()
        }

    def _results(self, *, narrow: bool) -> list[Block]:
        blocks: list[Block] = [*self._main_tables(narrow=narrow).values()]
        values = as_stored_table(self._paper_table())
        if reasons := question_sentences.reasons(self._parts):
            blocks.append(Bullets(reasons))
        if legend := question_sentences.legend(values, self._parts):
            blocks.append(Paragraph(legend, "quiet"))
        return blocks

    def _subgroups(self) -> list[Block]:
        tables = {
            question: table.values
            for question, part in self._parts.items()
            for table in Document(sections=subgroups.sections(part)).tables()
        }
        return [Table(stack(tables), "by", most_rows=_MOST_PRINTED)] if tables else []

    def _curves(self) -> list[Block]:
        if "curve" not in self._tables:
            return []
        return [Bullets([f"{q}: {p._more_of_what()}" for q, p in self._parts.items()])]

    def _document(self, *, with_figures: bool = False) -> Document:
        """Advice differs by question, so it stands with each in the details."""
        figures = list(question_figures(self)) if with_figures else []
        verdict = Paragraph(self._verdict(), "verdict")
        sections = [
            Section(
                "",
                [
                    verdict,
                    *figures[:1],
                    *self._results(narrow=with_figures),
                    *figures[1:],
                ],
            ),
            Section("Subgroups, with joint intervals", self._subgroups()),
            Section("What to collect", self._curves()),
            Section("Notes", [Bullets(self.notes)] if self.notes else []),
            Section("", [Paragraph(self._how_sure(), "quiet")]),
        ]
        paragraph = Section("Methods, to adapt", [Paragraph(self.methods())])
        return self._laid_out(sections, [*self._details(), paragraph])

    @property
    def _blames_the_ratings(self) -> bool:
        return any(part._blames_the_ratings for part in self._parts.values())

    def _how_sure(self) -> str:
        own = {
            describe_intervals(part).replace(part._level, self._level)
            for part in self._parts.values()
        }
        return in_a_row(
            own.pop() if len(own) == 1 else "",
            question_sentences.widened(self._parts, self.design["questions"]),
            "Intervals and verdicts hold for all the questions at once.",
        )

    def _details(self) -> Iterator[Section]:
        for question, part in self._parts.items():
            blocks = [
                Paragraph(part._summary()),
                Paragraph(part._verdict()),
                *part._answer(),
            ]
            if remarks := [*part.warnings, *part._advice(), *part.notes]:
                blocks.append(Bullets(remarks))
            yield Section(f"Question {question}", blocks)
        measures = {
            question: part._table_of(list(part._estimates)).values
            for question, part in self._parts.items()
            if part._estimates
        }
        if measures:
            yield Section("Measures", [Table(stack(measures), most_rows=sys.maxsize)])
        for name in self._tables:
            if name not in ("questions", "roc"):
                table = Table(self._shown_table(name), name, most_rows=_MOST_PRINTED)
                yield Section(self._first._heading(name), [table])

    def _shown_table(self, name: str) -> StoredTable:
        """Of the items, which come worst first, give the first few of every question."""
        rows = slice(_ITEMS_OF_EACH if name == "items" else None)
        tables = {
            question: {k: column[rows] for k, column in part._shown_table(name).items()}
            for question, part in self._parts.items()
            if name in part._tables
        }
        return stack(tables)

    def _for_a_paper(self, table: str | None) -> Iterator[Table]:
        """Yield one of `tables` or, by default, the main results and any ceilings."""
        if table:
            values = (
                self._shown_table(table) if table == "ceilings" else self._tables[table]
            )
            yield Table(values, caption=self._caption(table))
            return
        for subject, own in self._main_tables(narrow=True).items():
            remarks = [question_sentences.legend(own.values, self._parts)]
            if not subject:
                remarks += question_sentences.reasons(self._parts, "not testable")
                remarks += [f.text for f in self.findings if f.code == "not_analysed"]
            digits = 2 if "judge" in own.values else own.digits
            yield own._replace(caption=self._caption(subject, *remarks), digits=digits)

    def _methods(self) -> str:
        return " ".join(question_sentences.methods_paragraph(self, self._parts))

    def _caption(self, table: str | None, *remarks: str) -> str:
        title = f"{self._title}: {table}" if table else self._title
        sentences = [
            f"{title}.",
            self._summary(),
            *question_sentences.conditions(self._parts),
            *remarks,
        ]
        sentences.append(
            f"Brackets give {self._level} confidence intervals, which hold jointly over "
            f"the questions."
        )
        return " ".join(filter(None, sentences))


def _stacked_tables(parts: Mapping[Any, Report]) -> dict[str, StoredTable]:
    names = dict.fromkeys(name for part in parts.values() for name in part._tables)
    return {
        name: stack({q: p._tables[name] for q, p in parts.items() if name in p._tables})
        for name in names
    }
