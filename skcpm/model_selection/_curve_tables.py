"""The paired differences of a learning curve."""

from copy import copy
from dataclasses import fields
from typing import NamedTuple

import numpy as np
import pandas as pd

from skcpm._analysis.results import Finding, as_stored_table
from skcpm._analysis.study import ONLY, Study
from skcpm._data.ids import factorize
from skcpm._reports.base import Report
from skcpm._reports.learning_curve import (
    PER,
    CurveReport,
    LearningCurveReport,
    RegressorCurveReport,
)
from skcpm._stats.cells import CellTable, Statistic
from skcpm._stats.contrasts import joint_level, paired_differences
from skcpm._stats.jackknife import Jackknife
from skcpm._stats.means import Means

_ENDS = ["estimate", "low", "high"]
_EXCESS = "excess", "excess_low", "excess_high"


class Point(NamedTuple):
    """The held-out predictions of a model that was trained on part of the data."""

    axis: str
    fraction: float
    n_ratings: float
    proba: np.ndarray


def _clustered_by_fold(
    table: CellTable, fold_of_row: np.ndarray
) -> tuple[CellTable, int]:
    """Return the table with the folds as a second kind of cluster, and their number.

    Each fold has its own thinning and its own fits. An interval by item alone would take
    their luck for an effect.
    """
    ratings, table = table.ratings, copy(table.on_all_cells())
    folds = factorize(fold_of_row[ratings.kept][ratings.example])
    table.jackknife = Jackknife(
        ratings.groups or ratings.items,
        *([folds] if len(folds.names) > 1 else []),
        strata=ratings.raters if table.average == "rater" else None,
        level=table.confidence_level,
    )
    return table, len(folds.names)


def add_learning_curve(
    report: Report,
    study: Study,
    fold_of_row: np.ndarray,
    points: list[Point],
    full: Point,
) -> CurveReport:
    """Return `report` with the curve of `points`, which come largest first on each axis."""
    table, n_folds = _clustered_by_fold(study.table, fold_of_row)

    def error(point: Point) -> np.ndarray:
        model = type(study.models[ONLY])(table.ratings, point.proba)
        return Means(table.with_model(model)).error

    base, slopes, unit = error(full), {}, table.scale.unit
    curve: list[tuple[object, ...]] = []
    for point in points:
        excess = error(point) - base
        if point.axis not in slopes:
            slopes[point.axis] = excess * PER / (full.n_ratings - point.n_ratings)
            curve.append(
                (point.axis, 1.0, full.n_ratings, unit * base[0], 0.0, 0.0, 0.0)
            )
        estimate = table.estimate(Statistic(excess, table.weight, unit=unit))
        curve.append((*point[:3], unit * (base[0] + excess[0]), *estimate))
    columns = "axis", "fraction", "n_ratings", table.scale.error, *_EXCESS
    frames = {
        "curve": pd.DataFrame(curve, columns=columns).sort_values(["axis", "fraction"]),
        **_payoffs(table, slopes),
    }
    parts = {field.name: getattr(report, field.name) for field in fields(report)}
    parts["_tables"] = {
        k: as_stored_table(v) for k, v in frames.items()
    } | report._tables
    kind = RegressorCurveReport if table.has("slider") else LearningCurveReport
    notes = (Finding("few_folds", "note", text) for text in _few_folds(n_folds))
    return kind(**parts)._with_findings(notes)


def _payoffs(
    table: CellTable, slopes: dict[str, np.ndarray]
) -> dict[str, pd.DataFrame]:
    def payoff(slope: np.ndarray) -> Statistic:
        return Statistic(slope, table.weight, unit=table.scale.unit)

    ranked = sorted(slopes, key=lambda axis: -slopes[axis][0])
    level = joint_level(table.confidence_level, len(ranked))
    rows = [(axis, *table.estimate(payoff(slopes[axis]), level)) for axis in ranked]

    def subtract(first: str, second: str) -> dict[str, Statistic]:
        return {"payoff": payoff(slopes[first] - slopes[second])}

    # A leader must beat every rival, which needs no correction for their number.
    differences = paired_differences(table, ranked, subtract, "axis")
    differences = differences.rename(columns={"reference": "minus"})
    return {
        "payoff": pd.DataFrame(rows, columns=["axis", *_ENDS]),
        "payoff_differences": differences[["axis", "minus", *_ENDS]],
    }


def _few_folds(n_folds: int) -> list[str]:
    if n_folds == 1:
        return [
            "With one fold, the curve's intervals do not allow for the luck of its "
            "thinning and its fits, so they are too narrow. Use five folds or more."
        ]
    if n_folds < 5:
        return [
            f"The curve's intervals rest on only {n_folds} folds, so they can be very "
            f"wide. Use five folds or more."
        ]
    return []
