"""Any report's measures for each subgroup, with intervals that hold jointly.

A subgroup is measured on its own rows alone. So where subgroups divide the raters of an
item, raters are paired within their subgroup, and ε is the distance from that subgroup's
own distribution.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skcpm._data.subgroups import Subgroup
from skcpm._stats.cells import CellTable, Design, Statistic
from skcpm._stats.contrasts import difference
from skcpm._stats.jackknife import FEW_CLUSTERS, Estimate, with_ends
from skcpm._stats.measuring import Measured
from skcpm._stats.predictions import ModelTerms

# Fewer clusters than this may all be alike by chance, and so show no variance at all.
LEAST_TO_COMPARE = 10
_UNKNOWN = Estimate(np.nan, None, None)


class SubgroupResults(NamedTuple):
    """The table of subgroups, and what it rests on."""

    frame: pd.DataFrame
    measures: list[str]
    compared: str  # The first measure that two subgroups have.
    small: list[Any]  # The subgroups with too few clusters for a good interval.
    for_new_raters: bool


class _Part(NamedTuple):
    """A subgroup's table, and where its replicates belong among those of all rows."""

    subgroup: Subgroup
    table: CellTable
    positions: np.ndarray


def measure_subgroups(
    table: CellTable,
    subgroups: list[Subgroup],
    models: Mapping[str, ModelTerms | None],
    names: Collection[str],
    noun: str | None,
) -> SubgroupResults:
    """Return a row for each subgroup and model, with the model's name in the column `noun`.

    The first of `models` is the best.
    """
    parts = _parts(table, subgroups)
    if table.cluster == "between" and not all(p.table.has_many_raters for p in parts):
        table = table.averaged(cluster="item")
        parts = _parts(table, subgroups)
    measured = [_measure_models(part.table, models, names) for part in parts]
    found = {name: [own[name] for own in measured] for name in models}
    present = {name for each in found.values() for own in each for name in own}
    measures = [name for name in (*names, "minus_best") if name in present]
    compared = _first_shared(measures, found)
    rows = {}
    for name, each in found.items():
        estimates = _rows(table, parts, each, compared, len(models))
        for part, row in zip(parts, estimates, strict=True):
            rows[part.subgroup.number, name] = row
    blank = dict.fromkeys([*measures, "difference"], _UNKNOWN)
    frame = pd.DataFrame(
        {"subgroup": s.name}
        | ({noun: name} if noun else {})
        | {
            "n_items": len(s.ratings.items.names),
            "n_ratings": int(s.ratings.size.sum()),
        }
        | with_ends(blank | rows.get((s.number, name), {}))
        for s in subgroups
        for name in models
    )
    small = [
        part.subgroup.name
        for part, own in zip(parts, next(iter(found.values())), strict=True)
        if compared in own and _n_clusters(part, own[compared])[0] < FEW_CLUSTERS
    ]
    return SubgroupResults(frame, measures, compared, small, table.for_new_raters)


def _parts(table: CellTable, subgroups: list[Subgroup]) -> list[_Part]:
    return list(filter(None, (_part(table, subgroup) for subgroup in subgroups)))


def _part(table: CellTable, subgroup: Subgroup) -> _Part | None:
    try:
        own = replace(table, ratings=subgroup.ratings, model=None)
        if not own.pairs.weight.any():
            own = replace(own, design=Design.UNPAIRED, cells="all", untypical="")
    except ValueError:  # trained_on leaves nothing of this subgroup.
        return None
    positions = table.jackknife.positions_of(own.jackknife, subgroup.cells)
    return _Part(subgroup, own, positions)


def _measure_models(
    table: CellTable, models: Mapping[str, ModelTerms | None], names: Collection[str]
) -> dict[str, dict[str, Statistic]]:
    each = {
        name: Measured(table.with_model(model) if model else table, names)
        for name, model in models.items()
    }
    found = {name: dict(own.statistics) for name, own in each.items()}
    best, *others = each
    for name in others:
        if each[name].table.has("model"):
            excess = difference(each[name], each[best], table.scale.error)
            found[name]["minus_best"] = excess
    return found


def _first_shared(
    measures: list[str], found: Mapping[str, list[dict[str, Statistic]]]
) -> str:
    for name in measures:
        if any(sum(name in own for own in each) > 1 for each in found.values()):
            return name
    return measures[0] if measures else ""


def _rows(
    table: CellTable,
    parts: list[_Part],
    found: list[dict[str, Statistic]],
    compared: str,
    n_models: int,
) -> Iterator[dict[str, Estimate]]:
    """Yield each subgroup's estimates, at Bonferroni's level for the rows of the table."""
    alpha = (1 - table.confidence_level) / n_models
    statistics = {
        j: own[compared]
        for j, own in enumerate(found)
        if compared in own and np.isfinite(own[compared].replicates).all()
    }
    differences = _against_the_rest(table, parts, statistics, alpha)
    for j, (part, own) in enumerate(zip(parts, found, strict=True)):
        row = {
            name: _joint(part.table, s, _n_clusters(part, s), alpha / len(parts))
            for name, s in own.items()
        }
        yield row | {"difference": differences.get(j, _UNKNOWN)}


def _n_clusters(part: _Part, statistic: Statistic) -> np.ndarray:
    return np.array(part.table.jackknife.n_clusters(statistic.weight))


def _joint(
    table: CellTable, statistic: Statistic, n_clusters: np.ndarray, alpha: float
) -> Estimate:
    replicates, _, bounds, shifts, _, unit = statistic
    how = {"bounds": bounds, "shifts": shifts, "level": 1 - alpha, "skewed": True}
    return table.jackknife.estimate(replicates, list(n_clusters), unit=unit, **how)


def _against_the_rest(
    table: CellTable, parts: list[_Part], found: dict[int, Statistic], alpha: float
) -> dict[int, Estimate]:
    """Set each subgroup against the mean of the others, weighted by their cells.

    Pooling the others' ratings instead would pair raters across subgroups, and every
    subgroup would then seem worse than the rest.
    """
    if len(found) < 2:
        return {}
    length = len(table.mean(table.eligible, table.eligible))

    def among_all(j: int) -> np.ndarray:
        replicates = np.full(length, found[j].replicates[0])
        replicates[parts[j].positions] = found[j].replicates
        return replicates

    weights = np.array([s.weight.sum() for s in found.values()])
    counts = np.array([_n_clusters(parts[j], s) for j, s in found.items()])
    shifts = np.array(
        [(min((0, *s.shifts)), max((0, *s.shifts))) for s in found.values()]
    )
    total = sum(weight * among_all(j) for j, weight in zip(found, weights, strict=True))
    alpha /= 1 if len(found) == 2 else len(found)  # Two differ by only one number.
    differences = {}
    for i, j in enumerate(found):
        own, others = among_all(j), weights.sum() - weights[i]
        of_others = np.delete(shifts * weights[:, None], i, axis=0) / -others
        statistic = Statistic(
            own - (total - weights[i] * own) / others,
            table.eligible,
            shifts=(*shifts[i], of_others.min(), of_others.max()),
            unit=found[j].unit,
        )
        n_clusters = np.minimum(counts[i], counts.sum(axis=0) - counts[i])
        n_clusters *= n_clusters[0] >= LEAST_TO_COMPARE
        differences[j] = _joint(table, statistic, n_clusters, alpha)
    return differences
