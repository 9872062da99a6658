"""How every report is shown and saved."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from math import isclose
from pathlib import Path
from typing import ClassVar

import pandas as pd

from skcpm._analysis.results import StoredTable, as_stored_table
from skcpm._checks import check_option
from skcpm._export import PathLike, csv_bytes, text_bytes, write_whole, xlsx_bytes
from skcpm._reports import ceilings, methods, subgroups
from skcpm._reports.data import ReportData
from skcpm._reports.figures.diagnosis import diagnosis_figures
from skcpm._reports.figures.raters import rater_figures
from skcpm._reports.figures.roc import roc_figures
from skcpm._reports.render.columns import in_sentence, title_of
from skcpm._reports.render.document import (
    Block,
    Bullets,
    Document,
    Panel,
    Paragraph,
    Section,
    Table,
)
from skcpm._reports.render.html import as_fragment
from skcpm._reports.render.latex import as_latex
from skcpm._reports.render.markdown import as_markdown
from skcpm._reports.render.text import as_text, details_as_text
from skcpm._reports.sentences import describe_design, describe_intervals
from skcpm._stats.measures import MEASURES

# The formats that hold one table, laid out for a paper.
_FOR_A_PAPER = {".tex": as_latex, ".md": as_markdown}
_MORE = "For the other measures and tables, call details() or pass --details."
_UNLIMITED = "No limit: rater-blind epsilon <= 0"
_HEADINGS = {
    "roc_raters": "The points beside the ROC curve; the first pools all raters"
}
_RANKED_BY = {
    "raters": (
        "shrunk",
        "kappa_with_others",
        "advantage",
        "epsilon",
        "brier",
        "mse",
        "noise",
    ),
    "classes": ("advantage", "epsilon", "brier"),
}


class Text(str):
    """Text that a console or a notebook shows as it is, without quotes."""

    __repr__ = str.__str__


class Report(ReportData, ABC):
    """A result in words, tables and figures. Each kind words its own answer."""

    _title: ClassVar[str]
    _headings: ClassVar[dict[str, str]] = {}  # Of tables whose names say too little.

    @abstractmethod
    def _verdict(self) -> str:
        """Return the answer in a few sentences, which come before all else."""

    def _figures(self) -> Iterable[Panel]:
        """Return the figures that go under the verdict."""
        return ()

    def _answer(self) -> list[Block]:
        """Return what else goes under the verdict. No number may stand twice."""
        return []

    def _advice(self) -> list[str]:
        """Return the sentences on what to do next."""
        return subgroups.advice(self)

    def _explanations(self) -> dict[str, str]:
        """Return the details in words, by heading."""
        return {}

    def _summary(self) -> str:
        return describe_design(self.design)

    def _how_sure(self) -> str:
        text = describe_intervals(self)
        return text if self.warnings else f"{text} No check of the assumptions failed."

    def _own_methods(self) -> Iterable[str]:
        """Return the sentences of the methods paragraph that only this kind has."""
        return ()

    def _methods(self) -> str:
        return " ".join(methods.paragraph(self, self._own_methods()))

    def _document(self, *, with_figures: bool = False) -> Document:
        drawn = self._figures(), rater_figures(self), diagnosis_figures(self)
        figures, raters, diagnosis = (list(p) if with_figures else [] for p in drawn)
        curves = list(roc_figures(self)) if with_figures else []
        verdict = Paragraph(self._verdict(), "verdict")
        sections = [
            Section("", [verdict, *(figures or raters), *self._answer(), *curves]),
            *subgroups.sections(self),
            Section("What to do next", _bullets(self._advice())),
            Section("", diagnosis),
            Section("Notes", _bullets(self.notes)),
            Section("", [Paragraph(self._how_sure(), "quiet")]),
        ]
        details = [*self._details()]
        if figures:
            details.append(Section("The raters, side by side", raters))
        details.append(Section("Methods, to adapt", [Paragraph(self.methods())]))
        return self._laid_out(sections, details)

    def _laid_out(self, sections: list[Section], details: list[Section]) -> Document:
        opening = self._title, self._summary(), self.warnings
        return Document(*opening, sections, details, self._blames_the_ratings)

    @property
    def _blames_the_ratings(self) -> bool:
        """Whether the verdict opens with what makes the ratings unfit for a test."""
        return False

    def _details(self) -> Iterator[Section]:
        for heading, text in self._explanations().items():
            yield Section(heading, [Paragraph(text)] if text else [])
        names = [name for name in self._estimates if not self._repeats_headline(name)]
        if names:
            yield Section("Measures", [self._table_of(names, with_meanings=True)])
        for name in self._tables:
            if name == "roc":  # Its figure says more than its hundreds of rows.
                continue
            values = self._shown_table(name)
            key = next((k for k in _RANKED_BY.get(name, ()) if k in values), "")
            yield Section(self._heading(name), [Table(values, name, ranked_by=key)])

    def _heading(self, table: str) -> str:
        return (_HEADINGS | self._headings).get(table, f"Table of {in_sentence(table)}")

    def _shown_table(self, name: str) -> StoredTable:
        return ceilings.shown_table(self) if name == "ceilings" else self._tables[name]

    def _table_of(self, names: list[str], *, with_meanings: bool = False) -> Table:
        """Return a table of these measures, under the names of their attributes."""
        value, low, high = map(list, zip(*map(self._estimates.get, names), strict=True))
        table = {"name": names, "estimate": value, "low": low, "high": high}
        if with_meanings:
            table["meaning"] = [
                _UNLIMITED if own == float("inf") else MEASURES[name].meaning
                for name, own in zip(names, value, strict=True)
            ]
        return Table(table)

    def _repeats_headline(self, name: str) -> bool:
        headline = self._estimates.get(MEASURES[name].variant_of)
        value = self._estimates[name].value
        return headline is not None and isclose(value, headline.value, abs_tol=1e-12)

    def __repr__(self) -> str:
        return f"{as_text(self._document())}\n{_MORE}"

    def _repr_html_(self) -> str:
        return as_fragment(self._document(with_figures=True))

    def details(self) -> str:
        """Return what printing leaves out: every measure and table, and the methods."""
        return Text(details_as_text(self._document()))

    def methods(self) -> str:
        """Return a paragraph on how the numbers were made, to adapt for a paper."""
        return f"{self._methods()} The analysis used skcpm {self.skcpm_version}."

    def save(
        self, path: PathLike, *, table: str | None = None, overwrite: bool = False
    ) -> None:
        """Write the report to a file, whole or not at all.

        Parameters
        ----------
        path : str or path
            Ends in ``.json`` for all of it, ``.xlsx`` for a sheet per table, ``.csv``
            for one table, or ``.tex`` or ``.md`` for one table laid out for a paper.
            For a page, see :func:`skcpm.plot.save_html`.
        table : str, default=None
            Which of `tables` a file of one table holds, if not the main results.
        overwrite : bool, default=False
            Whether to replace any file. By default one is replaced only if it is empty,
            already holds the same, or shows by its checksum that skcpm wrote it and that
            it is unedited. A CSV file has no checksum.

        Notes
        -----
        Labels and ids stay text in every format. In CSV, text that a spreadsheet would
        run as a formula gets an apostrophe before it.
        """
        suffix = Path(path).suffix.lower()
        check_option(
            "The file's ending", suffix, (".json", ".xlsx", ".csv", *_FOR_A_PAPER)
        )
        check_option("table", table, (None, *self._tables))
        write_whole(path, self._file(suffix, table), overwrite=overwrite)

    def _file(self, suffix: str, table: str | None) -> bytes:
        if suffix == ".json":
            return text_bytes(self.to_json(), suffix)
        if suffix in _FOR_A_PAPER:
            section = Section("", list(self._for_a_paper(table)))
            document = Document(warnings=self.warnings, sections=[section])
            return text_bytes(_FOR_A_PAPER[suffix](document), suffix)
        sheets = {"results": self.to_frame().reset_index(), **self.tables}
        if suffix == ".csv":
            return csv_bytes(sheets[table or "results"])
        remarks = [*self.warnings, *self.notes, self.methods()]
        return xlsx_bytes({**sheets, "remarks": pd.DataFrame({"remark": remarks})})

    def _for_a_paper(self, table: str | None) -> Iterator[Table]:
        """Yield one table or, by default, the main results and any ceilings."""
        if table != "ceilings":
            values = (
                self._tables[table] if table else as_stored_table(self._paper_table())
            )
            yield Table(values, caption=self._caption(table))
        if table in (None, "ceilings") and "ceilings" in self._tables:
            yield ceilings.for_a_paper(
                self, [self._summary(), *methods.conditions(self.settings)]
            )

    def _paper_table(self) -> pd.DataFrame:
        """Return the numbers that a ``.tex`` or ``.md`` file holds, with their ends."""
        table = self.to_frame()
        if table.index.name == "measure":
            table = table.drop(list(filter(self._repeats_headline, self._estimates)))
        return table.reset_index(drop=not any(table.index.names))

    def _caption(self, table: str | None) -> str:
        title = f"{self._title}: {in_sentence(table)}" if table else self._title
        sentences = [f"{title}.", self._summary(), *methods.conditions(self.settings)]
        if self._is_between and "scoring" in self._about:
            sentences.append("Disagreement between raters counts as noise.")
        if table == "by" and self.settings["by"]:
            sentences.append(
                f"The difference is a subgroup's {title_of(self.settings['by'])} minus the "
                f"mean of the others'."
            )
        if not table or any(name.endswith("low") for name in self._tables[table]):
            joint = ", which hold jointly" if table == "by" else ""
            sentences.append(
                f"Brackets give {self._level} confidence intervals{joint}."
            )
        return " ".join(sentences)


def _bullets(lines: Iterable[str]) -> list[Block]:
    lines = list(lines)
    return [Bullets(lines)] if lines else []
