"""Plot each judge's advantage over a rater."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Self

import pandas as pd

from skcpm._checks import check_option
from skcpm._reports.data import ReportData
from skcpm._reports.figures.display import Axes, Display, refuse_questions
from skcpm._reports.figures.marks import (
    BLUE,
    GREY,
    MOST_NAMED,
    ORANGE,
    draw_intervals,
    legend_above,
    name_rows,
    short_name,
)
from skcpm._reports.render.columns import title_of
from skcpm._reports.render.document import Panel

_NAMED_BY = {"judges": "judge", "classes": "class", "raters": "rater"}


def lead_of(report: ReportData) -> str:
    """Name the measure that a report's verdicts rest on. Older reports have no rule."""
    return "kappa_advantage" if report.settings.get("rule") else "advantage"


@dataclass(eq=False, repr=False)
class JudgeDisplay(Display):
    """Show how far judges are ahead of a rater, or behind.

    Make one with :meth:`from_report`.

    Parameters
    ----------
    table : DataFrame
        ``kappa_advantage`` or ``advantage``, then ``low`` and ``high``, and optionally
        ``verdict``, by name.
    margin : float, default=0
        How far behind a judge may be and still be as good, on that axis; it is shaded.

    Attributes
    ----------
    errorbar_ : ErrorbarContainer
        The advantages and their intervals.
    """

    table: pd.DataFrame
    _: KW_ONLY
    margin: float = 0

    @classmethod
    def from_report(
        cls,
        report: ReportData,
        *,
        table: str = "judges",
        judge: str | None = None,
        ax: Axes | None = None,
    ) -> Self:
        """Draw on `ax` every judge's kappa advantage, and the margin.

        With `table` as ``"classes"`` or ``"raters"``, draw those for one `judge`, by
        default the best. Of more than 30, the ones with the most ratings are drawn.
        Within a class there is no chance level, so its advantage is in raw agreement.
        """
        refuse_questions(report)
        if not (isinstance(report, ReportData) and "judges" in report._tables):
            raise TypeError(f"JudgeDisplay cannot show a {type(report).__name__}.")
        check_option("table", table, [k for k in _NAMED_BY if k in report._tables])
        check_option("judge", judge, [None, *report._tables["judges"]["judge"]])
        lead = "advantage" if table == "classes" else lead_of(report)
        if table == "judges":
            rows, margin = report._paper_table(), report.settings["margin"]
            if lead == "kappa_advantage":
                margin *= max(report.rater_kappa or 0, 0)
        else:
            rows, margin = report.tables[table], 0
            rows = rows[rows["judge"] == (judge or report.best)]
            size = "n_items" if table == "raters" else "n_ratings"
            rows = rows.nlargest(MOST_NAMED, size).sort_index()
        rows = rows.set_index(_NAMED_BY[table]).filter(regex=f"^({lead}|verdict)")
        rows = rows.rename(columns=lambda name: name.removeprefix(f"{lead}_"))
        return cls(rows, margin=margin).plot(ax=ax)

    def _draw(self, ax: Axes) -> None:
        ax.axvline(0, color=GREY, linewidth=1, label="A rater")
        if self.margin:
            ax.axvspan(-self.margin, 0, color=ORANGE, alpha=0.2, lw=0, label="Margin")
            legend_above(ax)
        lead = "kappa_advantage" if "kappa_advantage" in self.table else "advantage"
        self.errorbar_ = draw_intervals(ax, self.table, lead, color=BLUE)
        name_rows(ax, self.table.index)
        if "verdict" in self.table:
            right = ax.secondary_yaxis("right")
            right.set_yticks(range(len(self.table)), self.table["verdict"])
            right.tick_params(length=0)
            right.spines["right"].set_visible(False)
        if self.table.index.name in ("class", "rater"):
            ax.set_ylabel(str(self.table.index.name).capitalize())
        ax.set_xlabel(f"{title_of(lead)} over a rater")


def judge_figures(report: ReportData) -> Iterator[Panel]:
    """Yield the figure of all the judges, and that of the best one by class."""
    draw = partial(JudgeDisplay.from_report, report)
    measure = "Kappa" if lead_of(report) == "kappa_advantage" else "Raw agreement"
    caption = f"{measure} with a rater, minus the raters' own, with {report._level} intervals."
    if any(value is not None for value in report._tables["judges"][lead_of(report)]):
        yield Panel(draw, caption, int(1.5 * len(report._paper_table())) + 1)
    if "classes" not in report._tables:
        return
    n_classes = report._tables["classes"]["judge"].count(report.best)
    caption = (
        f"Where a rater gave a class: how much more often {short_name(report.best)} "
        f"gives it than another rater does."
    )
    if n_classes > MOST_NAMED:
        caption += f" Shown are the {MOST_NAMED} commonest of {n_classes:,} classes."
    yield Panel(partial(draw, table="classes"), caption, min(n_classes, MOST_NAMED) + 1)
