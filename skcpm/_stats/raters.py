"""The table with a row for each rater. Each interval holds by itself, on new items."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
import pandas as pd

from skcpm._data.ids import Ids
from skcpm._data.ratings import Ratings
from skcpm._stats.cells import CellTable
from skcpm._stats.jackknife import POSITIVE, UNBOUNDED, Bounds, with_ends
from skcpm._stats.means import epsilon_of
from skcpm._stats.measures import as_reported
from skcpm._stats.rare_items import FEW_EVENTS
from skcpm._stats.rater_kappa import RaterKappa
from skcpm._stats.shrinkage import shrunk_agreement

Columns: TypeAlias = dict[str, np.ndarray]
_MOST_SHARES = 30  # Of more classes, only the commonest get a column.


class _ByRater:
    """Means within each rater."""

    def __init__(self, table: CellTable, with_intervals: bool) -> None:
        assert table.ratings.raters is not None
        self.table, self.raters = table, table.ratings.raters
        self.with_intervals = with_intervals
        cluster = "item" if with_intervals else None
        each = table.averaged(by=self.raters, cluster=cluster, average="cell")
        self.jackknife, self.mean = each.jackknife, each.jackknife.mean

    def values(self, replicates: np.ndarray) -> np.ndarray:
        return replicates[: len(self.raters.names)]

    def error(
        self,
        name: str,
        replicates: np.ndarray,
        weight: np.ndarray,
        bounds: Bounds = UNBOUNDED,
    ) -> Columns:
        """Return the column of an error in the user's units, and any interval's ends."""
        unit = self.table.scale.unit
        if not self.with_intervals:
            return {name: unit * replicates}
        is_square = name != "epsilon"
        has_events = not is_square and self.table.has("classes")
        estimates = self.jackknife.estimates(
            replicates,
            self.jackknife.n_clusters(weight),
            bounds=bounds,
            shifts=self._one_more_rare_cell() if has_events else (),
            skewed=is_square,
            unit=unit,
        )
        return with_ends({name: estimates.T})

    def _one_more_rare_cell(self) -> list[np.ndarray]:
        """Return how far one more disagreement, or agreement, moves a rater with few."""
        (values, weight), rater = self.table.true, self.raters.codes
        n_paired = np.bincount(rater, weight > 0)
        few = np.minimum(FEW_EVENTS, n_paired / 4)
        return [
            sign * (np.bincount(rater, (weight > 0) & event) < few) / (n_paired + 1)
            for sign, event in ((-1, values < 1 - 1e-9), (1, values > 1e-9))
        ]


def _own_noise(each: _ByRater) -> Columns:
    within = each.table.within
    if each.table.has("classes"):
        return {"true_cp": each.values(each.mean(*within))}
    return each.error("noise", 1 - each.mean(*within), within.weight, POSITIVE)


def _shrunk(each: _ByRater) -> Columns:
    table = each.table
    return shrunk_agreement(each.raters, *table.within, table.confidence_level)


def _model_errors(each: _ByRater) -> Columns:
    table, columns = each.table, {}
    assert table.model is not None
    weight = table.weight if table.cells == "repeated" else table.eligible
    cross, pred = (each.mean(t, weight) for t in (table.model.cross, table.model.pred))
    error, bounds = epsilon_of(np.ones(1), cross, pred), POSITIVE
    if table.has("classes"):
        columns = {"cross_cp": each.values(cross), "pred_cp": each.values(pred)}
        bounds = 0, 2
    if table.has("retests"):
        epsilon = error - 1 + each.mean(*table.true)
        columns |= each.error("epsilon", epsilon, table.true.weight)
    return columns | each.error(table.scale.error, error, weight, bounds)


# What each group of columns needs, and its formula.
_COLUMNS: tuple[tuple[str, Callable[[_ByRater], Columns]], ...] = (
    ("retests", _own_noise),
    ("reliability retests", _shrunk),
    ("model", _model_errors),
)


def count_by(ids: Ids, amounts: np.ndarray) -> np.ndarray:
    """Add up whole `amounts` for each of `ids`."""
    return np.bincount(ids.codes, amounts).astype(int)


def rater_counts(ratings: Ratings) -> Columns:
    """Return the columns that name the raters and say how much each did."""
    assert ratings.raters is not None
    return {
        "rater": ratings.raters.names,
        "n_ratings": count_by(ratings.raters, ratings.size),
        "n_cells": np.bincount(ratings.raters.codes),
        "n_repeated_cells": count_by(ratings.raters, ratings.repeated),
    }


def _class_shares(ratings: Ratings) -> Columns:
    assert ratings.raters is not None
    codes, names = ratings.raters
    counts = ratings.class_totals(codes[ratings.entry_cell], len(names))
    shares = counts / counts.sum(axis=1, keepdims=True)
    commonest = np.argsort(-counts.sum(axis=0), kind="stable")[:_MOST_SHARES]
    return {f"share[{ratings.labels[j]}]": shares[:, j] for j in sorted(commonest)}


def rater_table(table: CellTable, *, with_intervals: bool) -> pd.DataFrame | None:
    """Return each rater's counts and measures, or None if there are none to give."""
    if not table.has("raters scoring|reliability"):
        return None
    formulas = [formula for needs, formula in _COLUMNS if table.has(needs)]
    columns: Columns = {}
    if formulas:
        each = _ByRater(as_reported(table), with_intervals)
        for formula in formulas:
            columns |= formula(each)
    if table.model is None and table.has("reliability|slider shared_items"):
        with_others = RaterKappa(table)
        columns |= with_others.columns() | {"flagged": with_others.flagged}
    if table.has("reliability classes"):
        columns |= _class_shares(table.ratings)
    if not columns:
        return None
    return pd.DataFrame(rater_counts(table.ratings) | columns, copy=False)
