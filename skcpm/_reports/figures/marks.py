"""The marks and colours that several Displays share."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from skcpm._reports.figures.display import Axes
from skcpm._reports.render.columns import one_line

Style: TypeAlias = dict[str, Any]

# Okabe and Ito's colours, which stay apart under colour blindness.
BLUE, ORANGE, GREEN, GREY = "#0072B2", "#E69F00", "#009E73", "#999999"

_CURVES = {
    "cross_cp": ("Cross-CP", BLUE, "-"),
    "pred_cp": ("Pred-CP", ORANGE, "-"),
    "accuracy": ("Accuracy", BLUE, ":"),
    "confidence": ("Confidence", ORANGE, ":"),
}
CURVE_MEASURES = list(_CURVES)
MOST_NAMED = 30  # Rows of a figure.
_LONGEST_NAME = 32


def draw_measures(
    ax: Axes, measures: pd.DataFrame, true_cp: float | None
) -> dict[str, Any]:
    """Draw the model's four measures against the frame's index, and True-CP."""
    lines = {}
    for name, (label, color, style) in _CURVES.items():
        (lines[name],) = ax.plot(measures[name], color=color, ls=style, label=label)
    if true_cp is not None:
        lines["true_cp"] = ax.axhline(true_cp, color="0.3", ls="--", label="True-CP")
    ax.set_ylabel("Probability")
    ax.legend()
    return lines


def draw_intervals(ax: Axes, table: pd.DataFrame, column: str, **style: Any) -> Any:
    """Draw a point and its interval from ``low`` to ``high`` for each row, top down."""
    value, low, high = (table[name].to_numpy(float) for name in (column, "low", "high"))
    reach = np.abs([value - low, high - value])
    return ax.errorbar(value, np.arange(len(table)), xerr=reach, fmt="o", **style)


def name_rows(ax: Axes, names: Sequence[Any]) -> None:
    """Label the rows from the top. The names are users' text, so $ is not mathtext."""
    ax.set_yticks(range(len(names)), list(map(short_name, names)), parse_math=False)
    ax.set_ylim(len(names) - 0.4, -0.6)


def short_name(name: Any) -> str:
    text, half = one_line(name), _LONGEST_NAME // 2
    return text if len(text) <= _LONGEST_NAME else f"{text[: half - 1]}…{text[-half:]}"


def is_narrow(ax: Axes) -> bool:
    """Tell whether the figure is drawn for a phone."""
    return ax.figure.bbox.width / ax.figure.dpi < 6


def legend_above(ax: Axes) -> None:
    """Put the legend over the axes, where it hides nothing."""
    n_columns = 2 if is_narrow(ax) else 4
    spacing: Style = {"columnspacing": 1, "handlelength": 1.2, "borderpad": 0}
    place: Style = {"loc": "lower right", "bbox_to_anchor": (1, 1)}
    ax.legend(ncols=n_columns, frameon=False, **spacing, **place)
