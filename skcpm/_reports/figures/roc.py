"""Plot a model's ROC curve under the best one that the ratings allow."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from skcpm._reports.data import ReportData
from skcpm._reports.figures.display import Axes, Display, refuse_questions
from skcpm._reports.figures.marks import BLUE, GREY, ORANGE, Style, short_name
from skcpm._reports.render.document import Panel


@dataclass(eq=False, repr=False)
class CeilingROC(Display):
    """The drawing behind :class:`skcpm.plot.CeilingROCDisplay`."""

    curves: pd.DataFrame
    raters: pd.DataFrame | None = None
    pos_label: Any = None

    @classmethod
    def from_report(cls, report: ReportData, *, ax: Axes | None = None) -> Self:
        """Draw on `ax` a report on two classes that has the measure ``"roc_auc"``."""
        refuse_questions(report)
        if "roc" not in report._tables:
            raise ValueError(
                "The report has no ROC curves: that needs two classes, both chosen, and "
                'measures=["roc_auc"]. For one class of several, use from_predictions '
                "with pos_label."
            )
        return cls._of(report).plot(ax=ax)

    @classmethod
    def _of(cls, report: ReportData) -> Self:
        tables = report.tables
        return cls(tables["roc"], tables.get("roc_raters"), report.design["labels"][1])

    def _draw(self, ax: Axes) -> None:
        ax.plot([0, 1], [0, 1], color=GREY, linewidth=0.6, linestyle=":")
        self.artists_: dict[str, Any] = {}
        styles: dict[str, Style] = {
            "best": {
                "label": "Best possible (about)",
                "color": "0.2",
                "linestyle": "--",
            },
            "model": {"label": "The model", "color": BLUE},
        }
        for name in filter(self.curves.__contains__, styles):
            x, y = [0, *self.curves["false_positive_rate"]], [0, *self.curves[name]]
            (self.artists_[name],) = ax.plot(x, y, **styles[name])
        if self.raters is not None:
            is_pooled = self.raters["rater"].isna()
            each: Style = {"marker": "o", "markersize": 4, "alpha": 0.7}
            pooled: Style = {"marker": "D", "markeredgecolor": "0.2"}
            self._points(ax, "raters", self.raters[~is_pooled], "Each rater", each)
            self._points(
                ax, "rater", self.raters[is_pooled], "The average rater", pooled
            )
        ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), aspect="equal")
        ax.set_xlabel("False positive rate")
        positive = (
            "" if self.pos_label is None else f" for {short_name(self.pos_label)}"
        )
        ax.set_ylabel(f"True positive rate{positive}", parse_math=False)
        ax.legend(loc="lower right", frameon=False)

    def _points(
        self, ax: Axes, name: str, points: pd.DataFrame, label: str, style: Style
    ) -> None:
        if len(points):
            x, y = points["false_positive_rate"], points["true_positive_rate"]
            style = {"linestyle": "", "color": ORANGE, "label": label, **style}
            (self.artists_[name],) = ax.plot(x, y, **style)


def roc_figures(report: ReportData) -> Iterator[Panel]:
    """Yield the figure of the ROC curves, if the report has them."""
    if "roc" in report._tables:
        caption = "How well single ratings are predicted."
        if "roc_raters" in report._tables:
            against = "the other raters'" if report._is_between else "the repeats of it"
            caption += f" A point scores one rating against {against}."
        yield Panel(CeilingROC._of(report).plot, caption, 16)
