"""Plot the paired differences between models."""

from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Self

import pandas as pd

from skcpm._reports.data import ReportData
from skcpm._reports.figures.display import Axes, Display, refuse_questions
from skcpm._reports.figures.marks import BLUE, draw_intervals, name_rows
from skcpm._reports.render.columns import title_of
from skcpm._reports.render.document import Panel


@dataclass(eq=False, repr=False)
class ComparisonDisplay(Display):
    """Show which models the data can tell from a reference.

    Make one with :meth:`from_report`.

    Parameters
    ----------
    differences : DataFrame
        ``estimate``, ``low`` and ``high`` by model.
    reference : str
        The model that they are measured from.
    measure : str, default="epsilon"
        What differs.

    Attributes
    ----------
    errorbar_ : ErrorbarContainer
        The differences and their paired intervals.
    """

    differences: pd.DataFrame
    _: KW_ONLY
    reference: str
    measure: str = "epsilon"

    @classmethod
    def from_report(
        cls,
        report: ReportData,
        *,
        measure: str = "epsilon",
        reference: str | None = None,
        ax: Axes | None = None,
    ) -> Self:
        """Draw on `ax` the :meth:`~skcpm.metrics.Comparison.differences` of a comparison."""
        refuse_questions(report)
        reference = report.best if reference is None else reference
        differences = report.differences(measure=measure, reference=reference)
        if measure == "epsilon" and not report._has_epsilon:
            measure = report._scale.error
        return cls(differences, reference=reference, measure=measure).plot(ax=ax)

    def _draw(self, ax: Axes) -> None:
        zero = pd.DataFrame(0.0, [self.reference], self.differences.columns)
        table = pd.concat([zero, self.differences])
        ax.axvline(0, color="0.6", linewidth=1)
        self.errorbar_ = draw_intervals(ax, table, "estimate", color=BLUE)
        name_rows(ax, table.index)
        measure = title_of(self.measure)
        ax.set_xlabel(f"{measure} minus that of the top row")


def difference_figure(report: ReportData) -> Panel:
    """Return the figure of a comparison's differences from the best model."""
    caption = (
        "Each model's error minus the best one's, with paired, unadjusted intervals."
    )
    draw = partial(ComparisonDisplay.from_report, report)
    return Panel(draw, caption, len(report._rows("models")) + 1)
