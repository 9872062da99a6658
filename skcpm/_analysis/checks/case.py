"""What a check looks at, and what it may answer."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd

from skcpm._analysis.study import ONLY, Study
from skcpm._stats.cells import CellTable, Statistic
from skcpm._stats.jackknife import CHECK_LEVEL, Estimate
from skcpm._stats.measuring import Measured
from skcpm._stats.subgroups import SubgroupResults


@dataclass(frozen=True)
class Case:
    """A study with its measures: those of the whole, or those of the model `name`."""

    study: Study
    measured: Measured
    name: str = ONLY
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    subgroups: SubgroupResults | None = None

    @property
    def table(self) -> CellTable:
        """The table that was measured."""
        return self.measured.table

    def test(self, statistic: Statistic) -> Estimate:
        """Return `statistic` with its interval at the level that checks use."""
        return self.table.estimate(statistic, CHECK_LEVEL)


class Doubt(NamedTuple):
    """The answer of a check that finds two readings of the input.

    It is refused, unless ``allow=`` has the check's code; then it is a note.
    """

    text: str


class Note(NamedTuple):
    """The answer of a check that warns of larger cases, where this one is too small."""

    text: str
