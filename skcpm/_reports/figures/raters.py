"""Plot the raters side by side."""

from collections.abc import Container, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from skcpm._reports.data import ReportData
from skcpm._reports.figures.display import Axes, Display, refuse_questions
from skcpm._reports.figures.marks import (
    BLUE,
    MOST_NAMED,
    ORANGE,
    Style,
    draw_intervals,
    legend_above,
    name_rows,
)
from skcpm._reports.render.document import Panel

_MOST_ON_A_PAGE = 200
# The first of these columns that a table has is drawn.
_AXES = {
    "true_cp": "Chance of agreeing",
    "noise": "Squared rating units",
    "kappa_with_others": "Kappa with the other raters",
}


@dataclass(eq=False, repr=False)
class RaterDisplay(Display):
    """Show how consistent each rater is, and how well a model predicts each.

    Make one with :meth:`from_report`. Up to 30 raters are named.

    Parameters
    ----------
    table : DataFrame
        A report's ``tables["raters"]``, in the order to draw.

    Attributes
    ----------
    artists_ : dict of str to artist
        What was drawn for each column of `table`.
    """

    table: pd.DataFrame

    @classmethod
    def from_report(cls, report: ReportData, *, ax: Axes | None = None) -> Self:
        """Draw the raters of a report on `ax`, the most reliable first.

        A reliability report shows each one's True-CP, as measured and shrunk. A
        model's report shows it beside the model's Cross-CP and Pred-CP. Continuous
        ratings show each one's noise, beside the MSE of any model. With no retests, a
        reliability report shows each one's kappa with the others, and marks the flagged.
        """
        refuse_questions(report)
        if not _main_column(report._tables.get("raters", {})):
            raise ValueError(
                "The report has no table of raters' consistency: that needs raters, and "
                'either repeats by one rater with agreement="within_rater", or a '
                "reliability report on items that raters share."
            )
        return cls(_ranked(report)).plot(ax=ax)

    def _draw(self, ax: Axes) -> None:
        table = self.table
        named = len(table) <= MOST_NAMED
        size = 6 if named else 3

        def points(column: str, label: str, marker: str, color: str) -> Any:
            style: Style = {"color": color, "ms": size, "label": label, "zorder": 3}
            return ax.plot(table[column], np.arange(len(table)), marker, **style)[0]

        style = {"color": BLUE, "ms": size, "linewidth": 1.5 if named else 0.4}
        self.artists_ = {}
        main = _main_column(table)
        if main == "kappa_with_others":
            ends = table.rename(columns=lambda name: name.removeprefix(f"{main}_"))
            self.artists_[main] = draw_intervals(ax, ends, main, label="Kappa", **style)
            table = table.assign(flagged=table[main].where(table["flagged"]))
            if table["flagged"].notna().any():
                self.artists_["flagged"] = points("flagged", "Flagged", "s", ORANGE)
        elif main == "noise":
            ends = table.rename(columns={"noise_low": "low", "noise_high": "high"})
            self.artists_["noise"] = draw_intervals(
                ax, ends, "noise", label="Noise", **style
            )
            if "mse" in table:
                self.artists_["mse"] = points("mse", "The model's MSE", "x", "0.2")
            ax.set_xlim(left=0)
        elif "shrunk" in table:
            self.artists_["true_cp"] = points("true_cp", "True-CP", "x", "0.2")
            self.artists_["shrunk"] = draw_intervals(
                ax, table, "shrunk", label="Shrunk towards the group", **style
            )
        else:
            self.artists_["true_cp"] = points("true_cp", "True-CP", "x", "0.2")
            self.artists_["cross_cp"] = points("cross_cp", "Cross-CP", "o", BLUE)
            self.artists_["pred_cp"] = points("pred_cp", "Pred-CP", "|", ORANGE)
            self.artists_["pred_cp"].set(markersize=2 * size, markeredgewidth=size / 3)
        if named:
            name_rows(ax, table["rater"].tolist())
        else:
            ax.set(yticks=[], ylim=(len(table), -1))
        ax.set_xlabel(_AXES[main])
        ax.set_ylabel("Rater" if named else f"{len(table)} raters")
        legend_above(ax)


def _main_column(columns: Container[str]) -> str:
    """Name the column to draw, unless there is none or rivals repeat the rows."""
    if "model" in columns or "judge" in columns:
        return ""
    return next((name for name in _AXES if name in columns), "")


def _ranked(report: ReportData) -> pd.DataFrame:
    table = report.tables["raters"]
    key = "shrunk" if "shrunk" in table else _main_column(table)
    return table.sort_values(key, ascending=key == "noise", kind="stable")


def rater_figures(report: ReportData) -> Iterator[Panel]:
    """Yield the figure of the raters, if the report measures each one."""
    main = _main_column(report._tables.get("raters", {}))
    if not main:
        return
    table = _ranked(report)
    caption = "The raters, by how well they repeat their own answer."
    if main == "kappa_with_others":
        caption = "The raters, by how well they agree with the others, beyond chance."
    if len(table) > _MOST_ON_A_PAGE:
        caption += (
            f" Shown are {_MOST_ON_A_PAGE} of {len(table):,}, evenly spaced by rank."
        )
        table = table.iloc[np.linspace(0, len(table) - 1, _MOST_ON_A_PAGE).astype(int)]
    n_rows = len(table) if len(table) <= MOST_NAMED else 15
    yield Panel(RaterDisplay(table).plot, caption, n_rows)
