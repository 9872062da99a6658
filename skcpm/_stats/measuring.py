"""Compute the measures that apply to a table, with their intervals."""

from collections.abc import Collection
from functools import cached_property, partial

import numpy as np

from skcpm._stats.cells import CellTable, Statistic
from skcpm._stats.diagnosis.calibration import Recalibration
from skcpm._stats.diagnosis.residuals import Residuals
from skcpm._stats.jackknife import POSITIVE, Estimate
from skcpm._stats.means import Means
from skcpm._stats.measures import MEASURES, Measure, measures_for
from skcpm._stats.rare_items import allow_for_rare_items


def statistic(row: Measure, means: Means) -> Statistic:
    """Apply a measure's formula. Its replicates are NaN where it gives nothing."""
    assert row.formula is not None
    table, found = means.table, row.formula(means)
    if not isinstance(found, Statistic):
        is_paired = row.needs_any("noise", "retests", "bounded")
        weight = table.true.weight if is_paired else table.weight
        found = Statistic(np.full(1, np.nan) if found is None else found, weight)
    is_square = row.is_square and table.has("slider")
    return found._replace(
        bounds=POSITIVE if is_square else row.bounds,
        skewed=is_square,
        unit=table.scale.unit if row.has_unit else 1,
    )


class Measured:
    """Those of the measures `names` that apply to a table."""

    def __init__(self, table: CellTable, names: Collection[str]) -> None:
        self.table: CellTable = table
        self.means = Means(table)
        named = (row for name, row in MEASURES.items() if name in names)
        self._rows = [row for row in named if table.has(row.needs)]

    @cached_property
    def statistics(self) -> dict[str, Statistic]:
        """Each measure that has a formula, with its replicates."""
        found: dict[str, Statistic] = {}
        for view in dict.fromkeys(row.view for row in self._rows):
            rows = [row for row in self._rows if row.formula and row.view is view]
            table = view(self.table)
            if table is not None:
                found |= allow_for_rare_items(table, partial(self._apply, rows))
        return {row.name: found[row.name] for row in self._rows if row.name in found}

    def _apply(self, rows: list[Measure], table: CellTable) -> dict[str, Statistic]:
        means = self.means if table is self.table else Means(table)
        found = {row.name: statistic(row, means) for row in rows}
        return {name: s for name, s in found.items() if np.isfinite(s.replicates[0])}

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        """Each measure that has a formula, with its interval."""
        found = self.table.estimates(self.statistics)
        between = [name for name in found if MEASURES[name].is_for("between")]
        if between and self.table.cluster == "auto":
            found |= Measured(self.table.averaged(cluster="between"), between).estimates
        return found

    @cached_property
    def on_all_cells(self) -> "Measured":
        """What models are compared by: the noise cancels, so every cell can count."""
        if not self.table.untypical:
            return self
        return Measured(self.table.on_all_cells(), measures_for("pairs"))

    @cached_property
    def reported(self) -> dict[str, Estimate]:
        """The measures that a report holds, the derived ones among them."""
        found = {
            row.name: row.derived(self) if row.derived else self.estimates.get(row.name)
            for row in self._rows
            if not row.name.startswith("_")
        }
        return {name: estimate for name, estimate in found.items() if estimate}

    @cached_property
    def recalibration(self) -> Recalibration:
        """The correction that recalibrating would add to the model's predictions."""
        return Recalibration(Residuals(self.table))

    @cached_property
    def parts_of_epsilon(self) -> dict[str, Estimate]:
        """What recalibrating could remove, and what would remain."""
        return self.recalibration.parts(self.statistics.get("epsilon"))
