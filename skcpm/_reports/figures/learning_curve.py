"""Plot a model's error against its training ratings, for each way of adding them."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import pandas as pd

from skcpm._reports.data import ReportData
from skcpm._reports.figures.display import Axes, Display, refuse_questions
from skcpm._reports.figures.marks import BLUE, GREEN, ORANGE
from skcpm._reports.render.columns import title_of
from skcpm._reports.render.document import Panel

AXES = {"items": "items", "raters": "raters of each item", "repeats": "repeats"}
_STYLES = {"items": (BLUE, "o-"), "raters": (ORANGE, "s--"), "repeats": (GREEN, "^:")}


@dataclass(eq=False, repr=False)
class RatingLearningCurveDisplay(Display):
    """Show what was lost with fewer items, fewer raters of each, or fewer repeats.

    Make one with :meth:`from_report`. The line that falls most steeply into the last
    point is the one whose ratings paid most.

    Parameters
    ----------
    curve : DataFrame
        The :attr:`~skcpm.model_selection.LearningCurveReport.curve` of a report.

    Attributes
    ----------
    errorbars_ : dict of str to ErrorbarContainer
        Each axis's line, with the paired intervals of its distance from the last point.
    """

    curve: pd.DataFrame

    @classmethod
    def from_report(cls, report: ReportData, *, ax: Axes | None = None) -> Self:
        """Draw the curve of a report on `ax`."""
        refuse_questions(report)
        return cls(report.curve).plot(ax=ax)

    def _draw(self, ax: Axes) -> None:
        self.errorbars_, error = {}, "mse" if "mse" in self.curve else "brier"
        for axis, points in self.curve.groupby("axis"):
            color, style = _STYLES[axis]
            ends = points[["excess_low", "excess_high"]].to_numpy().T
            self.errorbars_[axis] = ax.errorbar(
                points["n_ratings"].to_numpy(),
                points[error].to_numpy(),
                np.abs(ends - points["excess"].to_numpy()),
                fmt=style,
                color=color,
                capsize=3,
                label=f"Fewer {AXES[axis]}",
            )
        ax.axhline(points[error].iloc[-1], color="0.6", linewidth=1, zorder=0)
        ax.set(xlabel="Training ratings", ylabel=title_of(error), xlim=(0, None))
        ax.legend()


def curve_figure(report: ReportData) -> Panel:
    """Return the figure of a report's learning curve."""
    caption = "The error with fewer training ratings, with paired intervals."
    return Panel(partial(RatingLearningCurveDisplay.from_report, report), caption)
