"""Plot the Brier score, split into what can be removed and what cannot."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from skcpm._reports.data import ReportData
from skcpm._reports.figures.display import Axes, Display, refuse_questions
from skcpm._reports.figures.marks import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    Style,
    legend_above,
    name_rows,
)
from skcpm._reports.render.columns import ENDS
from skcpm._reports.render.document import Panel

_PARTS = {
    "noise": ("Noise", GREY),
    "unknown": ("Noise or model error", "#A9CCE3"),
    "rater_differences": ("Rater differences", ORANGE),
    "model_error": ("Model error", BLUE),
    "signal": ("Signal", GREEN),
}
Row = dict[str, float]


@dataclass(eq=False, repr=False)
class BrierSplit(Display):
    """All of :class:`~skcpm.plot.BrierSplitDisplay` that needs no analysis."""

    parts: pd.DataFrame
    _: KW_ONLY
    intervals: pd.DataFrame | None = None
    score: str = "Brier score"
    digits: int = 3

    @classmethod
    def from_report(
        cls,
        report: ReportData | Mapping[str, ReportData],
        *,
        ax: Axes | None = None,
    ) -> Self:
        """Draw a report, a comparison, or a dict of reports by the model's name, on `ax`."""
        refuse_questions(report)
        reports = report if isinstance(report, Mapping) else {"": report}
        if isinstance(report, ReportData) and "models" in report._tables:
            measures = _of_comparison(report)
        else:
            measures = {name: _of_report(own) for name, own in reports.items()}
        rows = pd.DataFrame(map(_split, measures.values()), list(measures))
        names = [
            name for name in _PARTS if name in rows or name not in ("unknown", "signal")
        ]
        intervals = rows.filter(regex="_(low|high)$")
        if len(scores := {_score_of(own) for own in reports.values()}) > 1:
            raise ValueError(
                f"One figure cannot hold both {' and '.join(sorted(scores))}."
            )
        digits = max(own._digits for own in reports.values())
        parts = rows.reindex(columns=names)
        return cls(parts, intervals=intervals, score=scores.pop(), digits=digits).plot(
            ax=ax
        )

    def _draw(self, ax: Axes) -> None:
        self.bars_: dict[str, Any] = {}
        self.whiskers_: dict[str, Any] = {}
        rows, left = np.arange(len(self.parts)), np.zeros(len(self.parts))
        shown = self.parts.dropna(axis=1, how="all")
        for k, (name, part) in enumerate(shown.items()):
            label, color = _PARTS[name]
            width = part.fillna(0).to_numpy()
            self.bars_[name] = ax.barh(rows, width, 0.5, left, color=color, label=label)
            for bar in np.array(self.bars_[name].patches)[width < 0]:
                bar.set(hatch="////", fill=False, edgecolor=color)
            # Each part's interval has its own height, since they often overlap.
            self._whisker(ax, name, left, rows + 0.14 * (k - (shown.shape[1] - 1) / 2))
            left = left + width
        self._whisker(ax, "brier", np.zeros(len(rows)), rows)
        for row, (_, parts) in enumerate(shown.iterrows()):
            terms = " + ".join(f"{part:.{self.digits}f}" for part in parts.dropna())
            total = f" = {parts.sum():.{self.digits}f}" if parts.count() > 1 else ""
            text = terms.replace("+ -", "− ") + total
            ax.annotate(text, (0, row - 0.25), (4, 3), textcoords="offset points")
        name_rows(ax, self.parts.index)
        ax.set_ylim(top=-0.8)
        ax.tick_params(axis="y", length=0)
        ax.set_xlabel(self.score)
        legend_above(ax)

    def _whisker(self, ax: Axes, name: str, left: np.ndarray, rows: np.ndarray) -> None:
        if self.intervals is not None and f"{name}_low" in self.intervals:
            low, high = (left + self.intervals[name + end] for end in ENDS[1:])
            style: Style = {"color": "black", "marker": "|", "ms": 5, "ls": ""}
            self.whiskers_[name] = ax.hlines(rows, low, high, "black", linewidth=1.2)
            ax.plot([*low, *high], [*rows, *rows], **style)


def _score_of(report: ReportData) -> str:
    if "range" not in report.design:
        return "Brier score"
    has_model = "models" in report._tables or "mse" in report._estimates
    return "Mean squared error" if has_model else "Variance of the ratings"


def _of_report(report: ReportData) -> Row:
    if not (isinstance(report, ReportData) and report._about.startswith("scoring")):
        raise TypeError(
            "report must come from cpm_report, continuous_report, compare_predictions "
            "or their cross-validating forms."
        )
    rows = report.to_frame().iterrows()
    return {k + end: v for k, row in rows for end, v in zip(ENDS, row, strict=True)}


def _of_comparison(report: ReportData) -> dict[str, Row]:
    models = report.to_frame()
    if noise := report._estimates.get("noise"):
        models[[f"noise{end}" for end in ENDS]] = np.array(noise, float)
    elif report.true_cp is not None:
        low, high = report.interval("true_cp") or (np.nan, np.nan)
        models["noise"] = models["brier"] - models["epsilon"]
        models["noise_low"] = models["noise"] - (high - report.true_cp)
        models["noise_high"] = models["noise"] + (report.true_cp - low)
    return models.to_dict("index")


def _split(measures: Row) -> Row:
    """Return one model's parts, and the ends of their intervals."""
    measures = {name.replace("mse", "brier"): v for name, v in measures.items()}
    if "brier" not in measures:
        return {k: v for k, v in measures.items() if k.startswith(("noise", "signal"))}
    if "epsilon" not in measures:
        least = -measures.get("personalisation_gain", 0)
        parts = {"model_error": least} if least > 0 else {}
        parts["unknown"] = measures["brier"] - parts.get("model_error", 0)
        return parts | {f"brier{end}": measures[f"brier{end}"] for end in ENDS[1:]}
    sources = {"noise": "noise", "model_error": "epsilon"}
    if "rater_differences" in measures:
        sources["rater_differences"] = "rater_differences"
        sources["model_error"] = "epsilon_shared"
    return {k + end: measures[v + end] for k, v in sources.items() for end in ENDS}


def split_figure(report: ReportData, n_models: int, is_split: bool) -> Panel:
    """Return the figure of the models' errors, which has the noise if `is_split`."""
    score = _score_of(report).replace("Mean", "mean").replace("Variance", "variance")
    rest = "error that could be removed"
    if "variance" in score:
        rest = "the signal that a model could predict"
    caption = (
        f"The {score}, split into noise and {rest}. The line at the end of each part is "
        f"its {report._level} interval."
        if is_split
        else f"The {score}, with its {report._level} interval. Without retests, noise "
        f"cannot be told from model error, so any model error shown is a lower bound."
    )
    draw = partial(BrierSplit.from_report, report)
    return Panel(draw, caption, 3 * n_models + 1)
