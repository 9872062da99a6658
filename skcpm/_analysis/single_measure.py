"""One measure with no interval, as the metrics and the scorers give it."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from skcpm._analysis.checks import Case, run_checks
from skcpm._analysis.checks.models import untypical_cells
from skcpm._analysis.stopping import check_against_model, check_measure
from skcpm._analysis.study import CELLS, Study
from skcpm._checks import check_option, warn
from skcpm._stats.cells import CellTable, Design
from skcpm._stats.means import NEGLIGIBLE_GAP
from skcpm._stats.measures import MEASURES
from skcpm._stats.measuring import Measured, statistic
from skcpm._stats.predictions import ModelTerms

# The checks that are quick, and that a number with no interval needs.
_OF_THE_NOISE = {
    "slider_as_classes",
    "stray_repeats",
    "stray_values",
    "copied_repeats",
}
_OF_EPSILON = {"unpaired_raters", "predictions_vary"}
_SELDOM_ALL_AGREE = 200  # Real retests of so many cells.


def table_for(
    name: str,
    model: ModelTerms,
    cells: str,
    agreement: str,
    average: str | None,
    control_variates: bool = False,
) -> CellTable:
    """Return the table for one measure, which needs no pairs unless the measure does."""
    check_option("cells", cells, CELLS)
    design, cells = Design.asked(agreement), "all" if cells == "auto" else cells
    if not MEASURES[name].needs_any("noise"):
        design = design.without_noise()
    return CellTable(model.ratings, model, cells, design, average, control_variates)


def measure(
    table: CellTable, name: str, *, skip: Collection[str] = ()
) -> float | pd.Series:
    """Return the measure `name`, after the checks that are not in `skip`."""
    check_measure(table, name)
    if table.with_noise and "model_contradicts" not in skip:
        check_against_model(table)
    case = Case(Study(table), Measured(table, ()))
    means = case.measured.means
    if name == "true_cp" and table.is_between:
        weight = table.people.weight if table.average == "cell" else table.true.weight
        values = table.mean(table.people.values, weight * (table.true.weight > 0))
    else:
        values = statistic(MEASURES[name], means).replicates
    codes = set(_OF_THE_NOISE) if table.with_noise else set()
    if (
        table.has("retests")
        and np.count_nonzero(table.true.weight) >= _SELDOM_ALL_AGREE
    ):
        codes.add("no_noise")
    if name in ("epsilon", "matched_epsilon"):
        codes |= _OF_EPSILON
    if name not in ("pred_cp", "confidence"):  # These two ignore the order of columns.
        codes.add("swapped_columns")
    for finding in run_checks(case, [case], codes - set(skip)):
        if finding.outcome == "warning":
            warn(finding.text)
    if table.untypical:
        warn(
            f"{untypical_cells(table, table.untypical)}, so this epsilon is about them "
            f'alone. Pass cells="repeated" if that is what you want to know. To rank models '
            f"on all cells, use compare_predictions or the {table.scale.error_name}."
        )
    if name == "matched_epsilon":
        _check_matched(pd.Series(means.cross_cp - means.pred_cp).abs().max())
    return table.value(values)


def _check_matched(gap: float) -> None:
    if gap > NEGLIGIBLE_GAP:
        warn(
            f"Cross-CP and Pred-CP are not matched: their gap of {gap:.3f} puts the "
            f'matched estimate off by {2 * gap:.3f}. Use method="unbiased".'
        )
