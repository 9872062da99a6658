"""Stack the results of several questions, and choose the columns to show."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from skcpm._analysis.results import Finding, StoredTable, storable
from skcpm._reports.base import Report
from skcpm._reports.comparison import Comparison, Ranking
from skcpm._reports.render.columns import ENDS

# What a row shows of a report on one model or none, as far as it has them.
_KAPPAS = ["kappa", "weighted_kappa", "between_rater_kappa"]
_KAPPAS += ["weighted_between_rater_kappa", "alpha"]
_OF_A_MODEL = ["brier", "mse", "epsilon", "minus_the_best", "personalisation_gain"]
_OF_A_SLIDER = ["noise", "r2", "r2_ceiling", "between_rater_r2_ceiling"]


def stack(tables: Mapping[Any, StoredTable]) -> StoredTable:
    """Return the questions' tables as one, with None where a table lacks a column."""
    names = dict.fromkeys(name for table in tables.values() for name in table)
    stacked: StoredTable = {name: [] for name in ("question", *names)}
    for question, table in tables.items():
        n_rows = max(map(len, table.values()), default=0)
        stacked["question"] += [question] * n_rows
        for name in names:
            stacked[name] += table.get(name, [None] * n_rows)
    return stacked


def results_of(outcomes: Mapping[Any, Report | Finding]) -> dict[Any, StoredTable]:
    """Return each question's rows of the main table. The last column is ``reason``."""
    found = {q: _results(own) for q, own in outcomes.items() if isinstance(own, Report)}
    columns = dict.fromkeys(name for table in found.values() for name in table)
    first = next(iter(found.values()))
    rivals = {name: first[name] for name in ("model", "judge") if name in first}
    n_rows = len(next(iter(rivals.values()), [None]))
    empty = {name: [None] * n_rows for name in [*columns, "reason"]}
    return {
        question: empty | found[question]
        if isinstance(own, Report)
        else empty | rivals | {"reason": [own.text] * n_rows}
        for question, own in outcomes.items()
    }


def _results(report: Report) -> StoredTable:
    if isinstance(report, Ranking):
        table = dict(report._tables[f"{report._noun}s"])
    else:
        table = {name: [report.design[name]] for name in ("n_items", "n_ratings")}
    if isinstance(report, Comparison):
        table |= report._beside_best(report._scale.error, report._scale.error)
    n_rows = len(next(iter(table.values())))
    for name, estimate in report._estimates.items():
        for end, value in zip(ENDS, estimate, strict=True):
            table.setdefault(name + end, [storable(value)] * n_rows)
    return table | {
        k: v for k, v in _ceilings(report, n_rows).items() if k not in table
    }


def _ceilings(report: Report, n_rows: int) -> StoredTable:
    """Return each measure's best possible value, after the only model's own."""
    columns: StoredTable = {}
    for row in report._rows("ceilings"):
        for source, name in (
            ("model", row["measure"]),
            ("best", f"best_{row['measure']}"),
        ):
            if source == "best" or (
                "model_low" in row and not isinstance(report, Ranking)
            ):
                columns |= {name + end: [row[source + end]] * n_rows for end in ENDS}
    return columns


def main_columns(table: pd.DataFrame, example: Report) -> list[str]:
    """Return the columns to print, for reports of the kind of `example`."""
    if "judge" in table:
        names = list(example._paper_table())
    else:
        names = [
            "model",
            "n_items",
            *(m + end for m in _measures(table, example) for end in ENDS),
        ]
    if "n_items" in table and table["n_items"].nunique() < 2:
        names = [name for name in names if name != "n_items"]  # The summary has it.
    return ["question", *(name for name in names if name in table)]


def _measures(table: pd.DataFrame, example: Report) -> list[str]:
    if "range" in example.design:
        names = [*_OF_A_MODEL, *_OF_A_SLIDER]
        if "mse" in table:
            names.remove("noise")  # It is the difference of the MSE and epsilon.
        if "mse" in table or example._is_between:
            names.remove("between_rater_r2_ceiling")
        return names
    names = [
        name for name in (_OF_A_MODEL if "brier" in table else _KAPPAS) if name in table
    ]
    if "brier" not in table and len(names) < 3:  # There is room for raw agreement.
        names = ["true_cp", "between_rater_cp", *names]
    if "model" in table and "epsilon" in table:
        names.remove("brier")
    best = [
        name for name in table if name.startswith("best_") and f"{name}_low" in table
    ]
    for name in [
        *example.settings.get("measures", ()),
        *(b[len("best_") :] for b in best),
    ]:
        names += [name, f"best_{name}"]
    return list(dict.fromkeys(names))
