"""The verdicts on judges, in tables and in plain words."""

from collections.abc import Iterator
from typing import ClassVar

import pandas as pd

from skcpm._analysis.results import as_stored_table
from skcpm._reports.comparison import Ranking
from skcpm._reports.figures.judge import judge_figures
from skcpm._reports.render.columns import ENDS
from skcpm._reports.render.document import Block, Panel, Paragraph, Table
from skcpm._reports.sentences import in_a_row, partial_credit

_MOST_WORDED = 4  # With more judges, the verdict only lists their names.
_VERDICTS = {
    "better": "better than a rater",
    "as good": "as good as a rater, within the margin of {margin:g}",
    "worse": "worse than a rater",
    "undecided": "undecided, since the data allow both as good as a rater and worse",
}


class JudgeReport(Ranking):
    """How judges compare with a held-out rater, as :func:`judge_report` found.

    Beside the main results, ``tables`` holds these. The intervals of the last two hold
    row by row, and for these raters.

    - ``"baseline"``: the best that the same answer to every item achieves.
    - ``"differences"``: each pair of judges, if there are several.
    - ``"raters"``: how often a judge and a rater agree with the other raters of that
      rater's items, if raters are named.
    - ``"classes"``: where a rater gave a class, how often a judge and another rater
      give exactly that class.

    In both, ``agreement`` is the judge's and ``rater_agreement`` the person's.

    Attributes
    ----------
    design, settings, findings
        As for :class:`CPMReport`.
    """

    _kind, _about, _noun = "judge", "judging classes", "judge"
    _title = "How the judges compare with a person"
    _headings: ClassVar = {
        "baseline": "The best single answer to every item",
        "classes": "How often a class is given where a rater gave it",
    }

    def to_frame(self) -> pd.DataFrame:
        """Return a row per judge, best first.

        It has the ``agreement`` with a rater, the ``advantage`` and the lead
        ``over_baseline``, each with its ``_low`` and ``_high``, and the ``verdict``.
        Items are counted in ``n_items`` (scored), ``n_missing`` (unanswered),
        ``n_invalid`` (answered with no class) and ``n_items_needed`` (if undecided).
        """
        table = self.tables["judges"].set_index("judge")
        empty = [name for name in table if table[name].isna().all()]
        return table.astype(dict.fromkeys(empty, float))

    def differences(self, *, reference: str | None = None) -> pd.DataFrame:
        """Return each other judge's advantage minus that of `reference`.

        Parameters
        ----------
        reference : str, default=None
            The judge to compare with; by default the best.

        Returns
        -------
        DataFrame
            ``estimate``, ``low`` and ``high`` by judge, paired on the items that both
            answered. ``tables["differences"]`` also has intervals that hold for all
            pairs at once, which the printed text uses.
        """
        return self._differences(reference, "advantage")

    def _verdict(self) -> str:
        rows = self._rows("judges")
        words = {k: text.format(**self.settings) for k, text in _VERDICTS.items()}
        if len(rows) <= _MOST_WORDED:
            return " ".join(
                f"{row['judge']} is {words[row['verdict']]}." for row in rows
            )
        sentences = []
        for verdict, text in words.items():
            if names := [row["judge"] for row in rows if row["verdict"] == verdict]:
                sentences.append(f"{text.capitalize()}: {', '.join(names)}.")
        return " ".join(sentences)

    def _figures(self) -> Iterator[Panel]:
        return judge_figures(self)

    def _answer(self) -> list[Block]:
        standard = (
            f"Two raters of one item agree {self.between_rater_cp:.1%} of the time"
            f"{partial_credit(self.settings)}, and by chance {self.chance:.1%}. A judge's "
            f"advantage is its agreement with the other raters minus that of a rater who "
            f"is left out, so one more person would score 0. The last row is the best "
            f"single answer to every item."
        )
        table = Table(as_stored_table(self._paper_table()), "judges", digits=3)
        return [table, Paragraph(in_a_row(standard, self._ranking()))]

    def _ranking(self) -> str:
        behind = self._from_best("advantage")
        if not behind:
            return ""
        close = [name for name, gap in behind.items() if not gap.is_negative()]
        rest = "Every other judge is behind it by more than chance explains."
        if close:
            rest = f"These data do not show that it is ahead of {', '.join(close)}."
        return f"The highest advantage is that of {self.best}. {rest}"

    def _advice(self) -> list[str]:
        both = self.settings["cluster"] == "both"
        raters = " and as many times more raters" if both else ""
        return [
            f"To decide on {row['judge']}, it would take about {row['n_items_needed']:,.0f} "
            f"items in place of {row['n_items']:,}{raters}, if its advantage stays as it is."
            for row in self._rows("judges")
            if row["n_items_needed"]
        ] + super()._advice()

    def _how_sure(self) -> str:
        return (
            f"{super()._how_sure()} Each interval holds by itself, so a judge or a prompt "
            f"picked as the best of many needs a test on new items."
        )

    def _own_methods(self) -> Iterator[str]:
        yield (
            "Each rater of an item was left out in turn, and a judge's advantage is its "
            "agreement with the remaining raters minus that rater's, with each item "
            "counted once. An answer that was no class counted as a disagreement, and an "
            "item with no answer was left out."
        )
        yield (
            f"A judge was called as good as a rater if the advantage's interval lay above "
            f"-{self.settings['margin']:g}, and better if it lay above 0; otherwise it "
            f"was called worse if the interval lay below 0."
        )
        if "differences" in self._tables:
            yield (
                "Differences between judges were paired, with Bonferroni's correction "
                "for all pairs."
            )

    def _paper_table(self) -> pd.DataFrame:
        measures = [name + end for name in ("agreement", "advantage") for end in ENDS]
        columns = ["judge", "n_items", *measures, "verdict"]
        return pd.DataFrame(
            self._rows("judges") + self._rows("baseline"), columns=columns
        )

    def _caption(self, table: str | None) -> str:
        meaning = (
            f" Advantage is agreement with the other raters minus that of a held-out "
            f"rater. Two raters agree {self.between_rater_cp:.3f} of the time, and the "
            f"margin is {self.settings['margin']:g}."
        )
        return super()._caption(table) + ("" if table else meaning)
