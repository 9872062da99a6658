"""Plot where a model's error is: in its calibration, its subgroups and its classes."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from skcpm._reports.data import ReportData
from skcpm._reports.figures.display import Axes
from skcpm._reports.figures.marks import (
    BLUE,
    GREEN,
    MOST_NAMED,
    ORANGE,
    Style,
    draw_intervals,
    is_narrow,
    name_rows,
    short_name,
)
from skcpm._reports.render.columns import ENDS, title_of
from skcpm._reports.render.document import Panel
from skcpm._reports.subgroups import shown_subgroups

_COLOURS = (BLUE, ORANGE, GREEN, "#CC79A7", "#56B4E9", "#D55E00", "0.2", "0.6")
_MARKERS = "osD^vP<X"
_FEW_RATINGS = 20  # With fewer, a bin's share of the votes is mostly chance.


def diagnosis_figures(report: ReportData) -> Iterator[Panel]:
    """Yield the figures that go with what to do next."""
    yield from _calibration(report)
    yield from _subgroups(report)
    if report.settings.get("diagnose"):
        yield from _classes(report)


def _calibration(report: ReportData) -> Iterator[Panel]:
    if "calibration" not in report._tables or report.settings.get("one_hot"):
        return
    table = pd.DataFrame(report._tables["calibration"], dtype=object)
    table = table.astype(dict.fromkeys(["predicted", "observed", "share"], float))
    labels = report.design["labels"]
    if len(labels) == 2:  # The other curve is its mirror image.
        table = table[table["class"] == labels[1]]
    elif len(labels) > len(_COLOURS):
        table = _pooled(table)
    table = table[table["share"] * report.design["n_ratings"] >= _FEW_RATINGS]
    if len(table):
        caption = (
            "Calibration: how often a class was chosen, against the probability that the "
            "model gave it. A calibrated model follows the diagonal. Larger marks rest on "
            f"more ratings, and bins with fewer than about {_FEW_RATINGS} are left out."
        )
        yield Panel(partial(_draw_calibration, table), caption, 14)


def _pooled(table: pd.DataFrame) -> pd.DataFrame:
    sums = table[["predicted", "observed"]].mul(table["share"], axis=0)
    bins = np.minimum(10 * table["predicted"], 9).astype(int)
    share = table["share"].groupby(bins).sum()
    means = sums.groupby(bins).sum().div(share, axis=0)
    return means.assign(share=share, **{"class": "All classes"})


def _draw_calibration(table: pd.DataFrame, *, ax: Axes) -> None:
    ax.axline((0, 0), slope=1, color="0.6", linewidth=1, linestyle="--")
    curves, marks, names = table.groupby("class", sort=False), [], []
    for (label, curve), color, marker in zip(curves, _COLOURS, _MARKERS, strict=False):
        points = curve["predicted"], curve["observed"]
        sizes = 4 + 70 * np.sqrt(curve["share"].clip(upper=1))
        ax.plot(*points, color=color, linewidth=1)
        marks.append(ax.scatter(*points, s=sizes, color=color, marker=marker, zorder=3))
        names.append(short_name(label))
    limits = -0.03, 1.03
    ax.set(xlim=limits, ylim=limits, box_aspect=1)
    ax.set(xlabel="Predicted probability", ylabel="Share of the ratings")
    place: Style = {"loc": "center left", "bbox_to_anchor": (1, 0.5)}
    if is_narrow(ax):
        place = {"loc": "lower center", "bbox_to_anchor": (0.45, 1), "ncols": 2}
    # Named afterwards, since a legend may skip a label that starts with "_".
    legend = ax.legend(marks, ["class"] * len(marks), frameon=False, **place)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(name)


def _subgroups(report: ReportData) -> Iterator[Panel]:
    rows, cut = shown_subgroups(report)
    measure = report.settings.get("by", "")
    rows = [row for row in rows if row[measure] is not None]
    if len(rows) < 2:
        return
    table = _intervals(rows, measure)
    keys = [key for key in ("subgroup", "model", "judge") if key in rows[0]]
    table.index = pd.Index([": ".join(str(row[key]) for key in keys) for row in rows])
    differences = _intervals(rows, "difference")
    differs = ((differences["low"] > 0) | (differences["high"] < 0)).to_numpy()
    caption = f"Subgroups{cut}, with intervals that hold for all at once."
    if differs.any():
        caption += " Those with an orange diamond differ from the rest."
    label = title_of(measure)
    yield Panel(partial(_draw_rows, table, label, differs), caption, len(table))


def _classes(report: ReportData) -> Iterator[Panel]:
    if not (rows := report._rows("classes")):
        return
    measure, cut = "epsilon" if "epsilon" in rows[0] else "brier", ""
    if len(rows) > MOST_NAMED:
        cut = f" Shown are the worst {MOST_NAMED} of {len(rows):,}."
        rows = sorted(rows, key=lambda row: -row[measure])[:MOST_NAMED]
    table = _intervals(rows, measure)
    table.index = pd.Index([row["class"] for row in rows], dtype=object)
    name = "ε" if measure == "epsilon" else "the Brier score"
    caption = (
        f"Each class's part of {name}. A common class tends to have a larger part.{cut}"
    )
    draw = partial(_draw_rows, table, f"Part of {name}", np.zeros(len(rows), bool))
    yield Panel(draw, caption, len(table))


def _intervals(rows: list[dict], name: str) -> pd.DataFrame:
    values = [[row[name + end] for end in ENDS] for row in rows]
    return pd.DataFrame(values, columns=["estimate", "low", "high"], dtype=float)


def _draw_rows(
    table: pd.DataFrame, label: str, marked: np.ndarray, *, ax: Axes
) -> None:
    if table.min(axis=None) < table.max(axis=None) / 2:  # Zero squashes nothing.
        ax.axvline(0, color="0.6", linewidth=1)
    draw_intervals(ax, table, "estimate", color=BLUE)
    ax.plot(
        table["estimate"][marked], np.flatnonzero(marked), "D", color=ORANGE, zorder=3
    )
    name_rows(ax, table.index.tolist())
    ax.set_xlabel(label)
