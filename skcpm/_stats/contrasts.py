"""Paired differences: between models, between judges, or between any other rivals."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from itertools import permutations
from math import comb

import numpy as np
import pandas as pd

from skcpm._stats.cells import CellTable, Statistic
from skcpm._stats.jackknife import UNBOUNDED
from skcpm._stats.measuring import Measured


def joint_level(level: float, n_intervals: int) -> float:
    """Return the level at which so many intervals hold together, by Bonferroni's rule."""
    return 1 - (1 - level) / n_intervals


def difference(one: Measured, other: Measured, name: str) -> Statistic:
    """Return one model's measure minus another's, on the cells that both answered."""
    one, other = one.on_all_cells, other.on_all_cells
    if one.table.ratings is not other.table.ratings:
        weight = np.minimum(one.table.ratings.weight, other.table.ratings.weight)
        one, other = (
            Measured(_weighing(m.table, weight), [name]) for m in (one, other)
        )
    if name not in one.statistics or name not in other.statistics:
        nothing = np.zeros(one.table.ratings.n_cells)
        return Statistic(one.table.mean(nothing, nothing), nothing)
    first, second = one.statistics[name], other.statistics[name]
    low, high = first.bounds
    bounds = first.bounds if low == -high else UNBOUNDED
    excess = first.replicates - second.replicates
    return Statistic(excess, first.weight, bounds, unit=first.unit)


def _weighing(table: CellTable, weight: np.ndarray) -> CellTable:
    assert table.model is not None
    ratings = replace(table.ratings, weight=weight)
    return replace(table, ratings=ratings, model=table.model.against(ratings))


def paired_differences(
    table: CellTable,
    rivals: Collection[str],
    subtract: Callable[[str, str], Mapping[str, Statistic]],
    noun: str,
) -> pd.DataFrame:
    """Return a row for each ordered pair of `rivals`, and each measure of `subtract`.

    The data pick the best rival, so any pair may end up in a verdict. Each row therefore
    also has an interval that holds for all the pairs at once.
    """
    found = {
        (first, second, name): excess
        for first, second in permutations(rivals, 2)
        for name, excess in subtract(first, second).items()
    }
    level = joint_level(table.confidence_level, max(comb(len(rivals), 2), 1))
    each, joint = table.estimates(found), table.estimates(found, level)
    rows = [(*key, *each[key], *joint[key][1:]) for key in found]
    ends = ["estimate", "low", "high", "joint_low", "joint_high"]
    return pd.DataFrame(rows, columns=[noun, "reference", "measure", *ends])
