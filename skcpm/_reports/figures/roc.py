"""Plot a model's ROC curve under the best one that the ratings allow."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from skcpm._reports.data import ReportData
from skcpm._reports.figures.display import Axes, Display, refuse_questions
from skcpm._reports.figures.marks import BLUE, GREY, ORANGE, Style, short_name
from skcpm._reports.render.document import Panel

_EDGE = 0.05  # A false positive rate.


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
        self.artists_ = self._marks(ax)
        ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), aspect="equal")
        ax.set_xlabel("False positive rate")
        positive = (
            "" if self.pos_label is None else f" for {short_name(self.pos_label)}"
        )
        ax.set_ylabel(f"True positive rate{positive}", parse_math=False)
        ax.legend(loc="lower right", frameon=False)
        if self.raters is not None:
            self._magnify(ax, self.raters.dropna(subset="true_positive_rate"))

    def _magnify(self, ax: Axes, raters: pd.DataFrame) -> None:
        """Enlarge the left edge if all the raters lie on it, as they do for a rare class."""
        widest = raters["false_positive_rate"].max()
        curves = self.curves.set_index("false_positive_rate")
        has_room = (curves[curves.index > 0.4] > 0.9).all(axis=None)
        if 0 < widest < _EDGE and has_room:
            inset = ax.inset_axes((0.42, 0.47, 0.53, 0.38))
            self._marks(inset)
            lowest = min(raters["true_positive_rate"].min() - 0.1, 0.7)
            inset.set(xlim=(-0.1 * widest, 2 * widest), ylim=(lowest, 1.03))
            inset.locator_params(nbins=3)
            inset.tick_params(labelsize="x-small")
            inset.set_title("The left edge, enlarged", fontsize="small", pad=3)

    def _marks(self, ax: Axes) -> dict[str, Any]:
        artists: dict[str, Any] = {}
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
            (artists[name],) = ax.plot(x, y, **styles[name])
        if self.raters is None:
            return artists
        each: Style = {"label": "Each rater", "marker": "o", "ms": 4, "alpha": 0.7}
        pooled: Style = {"label": "The average rater", "marker": "D", "mec": "0.2"}
        for is_pooled, points in self.raters.groupby(self.raters["rater"].isna()):
            name, style = ("rater", pooled) if is_pooled else ("raters", each)
            x, y = points["false_positive_rate"], points["true_positive_rate"]
            (artists[name],) = ax.plot(x, y, linestyle="", color=ORANGE, **style)
        return artists


def roc_figures(report: ReportData) -> Iterator[Panel]:
    """Yield the figure of the ROC curves, if the report has them."""
    if "roc" in report._tables:
        caption = "How well single ratings are predicted."
        if "roc_raters" in report._tables:
            against = "the other raters'" if report._is_between else "the repeats of it"
            caption += f" A point scores one rating against {against}."
        yield Panel(CeilingROC._of(report).plot, caption, 16)
