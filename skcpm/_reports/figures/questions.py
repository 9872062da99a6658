"""A forest plot: one measure of each question, with its joint interval."""

from collections.abc import Collection, Iterator
from dataclasses import KW_ONLY, dataclass
from functools import partial
from itertools import cycle
from typing import Self

import numpy as np
import pandas as pd

from skcpm._checks import check_option
from skcpm._reports.data import ReportData
from skcpm._reports.figures.display import Axes, Display
from skcpm._reports.figures.marks import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    Style,
    legend_above,
    name_rows,
    short_name,
)
from skcpm._reports.render.columns import ENDS, title_of
from skcpm._reports.render.document import Panel

# The first of these that a report has is its main measure. R² comes before ε, since
# sliders may differ in their units.
_MAIN = ["kappa_advantage", "r2", "epsilon", "brier", "r2_ceiling"]
_MAIN += [
    "weighted_between_rater_kappa",
    "between_rater_kappa",
    "weighted_kappa",
    "kappa",
]
_COLORS = (BLUE, ORANGE, GREEN, "#CC79A7", "#D55E00", "#56B4E9", "black")
_BEST = "Best possible"


def main_measure(names: Collection[str]) -> str:
    """Return the measure that says most, of those `names`; "" if none will do."""
    return next((name for name in _MAIN if name in names), "")


@dataclass(eq=False, repr=False)
class QuestionsDisplay(Display):
    """Show one measure for each question, as a forest plot.

    Make one with :meth:`from_report`.

    Parameters
    ----------
    table : DataFrame
        A row for each point: its ``question``, the ``name`` of its model or judge, and its
        ``estimate``, ``low`` and ``high``. A judge's ``margin``, if given, is shaded.
    measure : str, default=""
        What is shown.

    Attributes
    ----------
    errorbars_ : dict of str to ErrorbarContainer
        The points and intervals of each name.
    """

    table: pd.DataFrame
    _: KW_ONLY
    measure: str = ""

    @classmethod
    def from_report(
        cls, report: ReportData, *, measure: str | None = None, ax: Axes | None = None
    ) -> Self:
        """Draw on `ax` a `measure` of a :class:`~skcpm.metrics.QuestionsReport`.

        It is any column of ``to_frame()`` that has an interval; by default the one that
        the verdict rests on. Its ceiling, if the report has one, is drawn beside it.
        """
        if not (isinstance(report, ReportData) and "questions" in report._tables):
            raise TypeError(f"QuestionsDisplay cannot show a {type(report).__name__}.")
        results = pd.DataFrame(report._tables["questions"])
        measure = measure or main_measure(results.columns)
        check_option("measure", measure, [k for k in results if f"{k}_low" in results])
        results = _with_reasons(results, measure, report)
        rival = next((name for name in ("model", "judge") if name in results), None)
        points = [_points(results, measure, results[rival] if rival else "The model")]
        if measure == "kappa_advantage":
            bar = results["rater_kappa"].astype(float).where(results[measure].notna())
            points[0]["margin"] = report.settings["margin"] * bar
        if ceiling := _ceiling_of(measure, results.columns):
            points.append(_points(results.drop_duplicates("question"), ceiling, _BEST))
        return cls(pd.concat(points, ignore_index=True), measure=measure).plot(ax=ax)

    def _draw(self, ax: Axes) -> None:
        questions = pd.Index(self.table["question"].unique())
        series = self.table.groupby("name", sort=False)
        shifts = np.linspace(-0.42, 0.42, series.ngroups + 2)[1:-1]
        styles = zip(shifts, cycle(_COLORS), cycle("os^Dv"), strict=False)
        self.errorbars_ = {}
        for (name, rows), (shift, color, marker) in zip(series, styles, strict=False):
            value, low, high = rows[["estimate", "low", "high"]].to_numpy(float).T
            self.errorbars_[name] = ax.errorbar(
                value,
                questions.get_indexer(rows["question"]) + shift,
                xerr=np.abs([value - low, high - value]),
                fmt="d" if name == _BEST else marker,
                color=GREY if name == _BEST else color,
                markersize=4.5,
                # The space keeps a name that starts with an underscore in the legend.
                label=" " + short_name(name).replace("$", r"\$"),
            )
        if self.measure in _MAIN and self.measure != "brier":
            ax.axvline(0, color=GREY, linewidth=1, zorder=0)
        if "margin" in self.table:
            margin = self.table.groupby("question", sort=False)["margin"].mean()
            shade: Style = {"color": GREY, "alpha": 0.3, "zorder": 0, "label": "Margin"}
            ax.barh(range(len(questions)), -margin.fillna(0), 1, **shade)
        if series.ngroups > 1 or "margin" in self.table:
            legend_above(ax)
            for row in range(1, len(questions), 2):
                ax.axhspan(row - 0.5, row + 0.5, color="0.5", alpha=0.08, lw=0)
        name_rows(ax, questions.tolist())
        title = title_of(self.measure)
        ax.set_xlabel(
            f"Removable error, {title}" if self.measure == "epsilon" else title
        )


def _with_reasons(
    results: pd.DataFrame, measure: str, report: ReportData
) -> pd.DataFrame:
    """Say beside a question why it has no points. A lead over no bar is not drawn."""
    names = {
        q: q if q in report._parts else f"{q} (not analysed)"
        for q in results["question"]
    }
    if measure == "kappa_advantage":
        untested = results["verdict"] == "not testable"
        results.loc[untested, [measure + end for end in ENDS]] = np.nan
        for question, own in untested.groupby(results["question"], sort=False):
            if own.all():
                names[question] = f"{question} (not testable)"
    return results.assign(
        question=[names[question] for question in results["question"]]
    )


def _ceiling_of(measure: str, names: Collection[str]) -> str | None:
    return next(
        (k for k in (f"best_{measure}", f"{measure}_ceiling") if k in names), None
    )


def _points(results: pd.DataFrame, measure: str, name: pd.Series | str) -> pd.DataFrame:
    values = results[[measure + end for end in ENDS]].astype(float)
    values = values.set_axis(["estimate", "low", "high"], axis=1)
    return results[["question"]].assign(name=name).join(values)


def question_figures(report: ReportData) -> Iterator[Panel]:
    """Yield the plot of the main measure, and one for each measure that has a ceiling."""
    table = report._tables["questions"]
    with_ceilings = [name for name in table if f"best_{name}_low" in table]
    for measure in dict.fromkeys(filter(None, [main_measure(table), *with_ceilings])):
        caption = (
            f"{title_of(measure)} on each question, with {report._level} intervals that "
            f"hold jointly."
        )
        n_points = len(table["question"])
        if _ceiling_of(measure, table):
            caption += " In grey, about the best possible, with its range."
            n_points += len(report.design["questions"])
        n_rows = max(len(report.design["questions"]), int(0.65 * n_points)) + 2
        draw = partial(QuestionsDisplay.from_report, report, measure=measure)
        yield Panel(draw, caption, n_rows)
