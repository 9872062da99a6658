"""The tables that only judges have."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from skcpm._analysis.answers import Answers
from skcpm._analysis.study import Study
from skcpm._analysis.verdicts import UNKNOWN, Panel, Standing, decide
from skcpm._stats import judge_tables as tables_of
from skcpm._stats import judges
from skcpm._stats.contrasts import difference
from skcpm._stats.jackknife import with_ends
from skcpm._stats.judges import INVALID, MISSING, JudgeTerms
from skcpm._stats.measuring import Measured

_RAW = ("agreement", "advantage")


def judge_tables(
    study: Study, measured: Mapping[str, Measured]
) -> dict[str, pd.DataFrame]:
    """Return a row for each judge, and the tables that show where each goes wrong."""
    table, panel, margin = study.table, Panel(study.table), study.options.margin
    has_pairs, tables = bool(table.people.weight.any()), {}
    baseline = None
    if table.has("classes") and has_pairs:
        name, always = judges.best_constant(table)
        baseline = Measured(table.with_model(always), _RAW)
        row = _row(f"Always {name!r}", always, baseline, panel, margin)
        tables["baseline"] = pd.DataFrame([row])
    rows = []
    for name, own in measured.items():
        answers = study.models[name]
        assert isinstance(answers, Answers)
        row = _row(name, answers, own, panel, margin)
        row["n_missing"] = answers.n_items(answers.code == MISSING)
        row["n_invalid"] = answers.n_items(answers.code == INVALID)
        if baseline:
            lead = table.estimate(difference(own, baseline, "advantage"))
            row |= with_ends({"over_baseline": lead})
        rows.append(row | with_ends(table.estimates(judges.score_measures(own.table))))
    makers = {
        "classes": (table.has("classes") and has_pairs, tables_of.by_class),
        "confusion": (table.has("classes"), tables_of.confusion),
        "raters": (table.has("shared_items"), tables_of.by_rater),
    }
    for kind, (applies, make) in makers.items():
        if applies:
            each = {name: make(own.table) for name, own in measured.items()}
            tables[kind] = pd.concat(each, names=["judge"]).reset_index("judge")
    if "raters" in tables:  # Their index is the rater's code.
        tables["raters"]["flagged"] = tables["raters"].index.isin(panel.flagged)
    return {"judges": pd.DataFrame(rows), **tables}


def _row(
    name: str, judge: JudgeTerms, measured: Measured, panel: Panel, margin: float
) -> dict[str, Any]:
    found = Standing.of(measured.table, margin)
    estimates = {k: v for k, v in found._asdict().items() if k != "over_the_bar"}
    if measured.table.has("classes"):
        estimates |= {k: measured.estimates.get(k, UNKNOWN) for k in _RAW}
    return {
        "judge": name,
        **with_ends(estimates),
        **decide(panel, judge, found, margin)._asdict(),
        "n_items": judges.n_judged_items(measured.table),
    }
