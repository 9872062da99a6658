"""Stack the results of several questions, and choose the columns to show."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from skcpm._analysis.results import Finding, StoredTable, storable
from skcpm._reports.base import Report
from skcpm._reports.comparison import Comparison, Ranking
from skcpm._reports.render.columns import ENDS
from skcpm._stats.measures import measures_for

# What a row shows of a report on one model or none, as far as it has them.
_KAPPAS = ["kappa", "weighted_kappa", "between_rater_kappa"]
_KAPPAS += ["weighted_between_rater_kappa", "alpha", "ordinal_alpha"]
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
    """Return each question's rows of the main table. They all have a ``reason``."""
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
    """Return each measure's best possible value. A model's own is among the estimates."""
    return {
        f"best_{row['measure']}{end}": [row[f"best{end}"]] * n_rows
        for row in report._rows("ceilings")
        for end in ENDS
    }


def main_table(table: pd.DataFrame, parts: Mapping[Any, Report]) -> pd.DataFrame:
    """Return the columns of the whole `table` that are printed."""
    example = next(iter(parts.values()))
    table = table.dropna(axis=1, how="all")
    if "judge" in table:
        table, names = (
            table.rename(columns={"rater_kappa": "raters"}),
            _of_judges(parts),
        )
    else:
        names = [name + end for name in _measures(table, example) for end in ENDS]
    if "n_items" in table and table["n_items"].nunique() > 1:  # Or the summary has it.
        names.insert(0, "n_items")
    names = [name for name in ("question", "model", "judge", *names) if name in table]
    shown = [q if q in parts else f"{q} (not analysed)" for q in table["question"]]
    return table[names].assign(question=shown)


def narrow_tables(shown: pd.DataFrame, table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Divide the `shown` columns by subject, where they would not fit a page together."""
    keys = [name for name in ("question", "model", "judge") if name in shown]
    if "offset" in shown:
        subject, names = "offset and correlation", ["offset", "correlation"]
    else:
        subject, best = (
            "ceilings",
            [k for k in measures_for("ceiling") if f"best_{k}" in shown],
        )
        names = [k for name in best for k in (name, f"best_{name}") if k in shown]
        if not names or sum(name.endswith("_low") for name in shown) < 4:
            return {"": shown}
    columns = [name + end for name in names for end in ENDS if name + end in table]
    first = shown.drop(columns=columns, errors="ignore")
    return {"": first, subject: shown[keys].join(table[columns])}


def _of_judges(parts: Mapping[Any, Report]) -> list[str]:
    kappa = [f"kappa{end}" for end in ENDS]
    advantage = [f"kappa_advantage{end}" for end in ENDS]
    if any("offset" in part._paper_table() for part in parts.values()):
        return ["kappa", "raters", *advantage, "verdict", "offset", "correlation"]
    return [*kappa, "raters", *advantage, "verdict"]


def _measures(table: pd.DataFrame, example: Report) -> list[str]:
    if "range" in example.design:
        names = [*_OF_A_MODEL, *_OF_A_SLIDER]
        if "mse" in table:
            names.remove("noise")  # It is the difference of the MSE and epsilon.
        if "mse" in table or example._is_between:
            names.remove("between_rater_r2_ceiling")
        return names
    names = [k for k in (_OF_A_MODEL if "brier" in table else _KAPPAS) if k in table]
    if {"alpha", "ordinal_alpha"} <= {*names}:
        names.remove("alpha")
    if "model" in table and "epsilon" in table:
        names.remove("brier")
    asked = [k for k in measures_for("ceiling") if f"best_{k}" in table]
    asked = list(dict.fromkeys([*example.settings.get("measures", ()), *asked]))
    if "brier" not in table and len(names) + len(asked) < 4:  # There is room for these.
        names = ["true_cp", "between_rater_cp", *names]
    return [*names, *(k for name in asked for k in (name, f"best_{name}"))]
