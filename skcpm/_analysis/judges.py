"""The verdict on each judge, and the tables that only judges have."""

from collections.abc import Mapping
from math import ceil, floor, log10
from typing import Any

import numpy as np
import pandas as pd

from skcpm._analysis.answers import INVALID, MISSING, Answers
from skcpm._analysis.study import Study
from skcpm._stats.contrasts import difference
from skcpm._stats.jackknife import Estimate, with_ends
from skcpm._stats.judges import best_constant, by_class, n_judged_items
from skcpm._stats.measuring import Measured

PASSING = ("better", "as good")
_ROUNDING = 1e-12


def judge_tables(
    study: Study, judges: Mapping[str, Measured]
) -> dict[str, pd.DataFrame]:
    """Return the judges' results, those of the best single answer, and those by class."""
    table, margin = study.table, study.options.margin
    ratings, constant = table.ratings, best_constant(table)
    always = Answers(ratings, np.full(len(ratings.cell), constant))
    baseline = Measured(table.with_model(always), ["agreement", "advantage"])
    rows = []
    for name, judge in judges.items():
        answers = study.models[name]
        assert isinstance(answers, Answers)
        lead = table.estimate(difference(judge, baseline, "advantage"))
        rows.append(
            _row(name, judge, margin)
            | {
                "n_missing": answers.n_items(MISSING),
                "n_invalid": answers.n_items(INVALID),
            }
            | with_ends({"over_baseline": lead})
        )
    of_baseline = _row(f"Always {ratings.labels[constant]!r}", baseline, margin)
    classes = {name: by_class(judge.table) for name, judge in judges.items()}
    return {
        "judges": pd.DataFrame(rows),
        "baseline": pd.DataFrame([of_baseline]),
        "classes": pd.concat(classes, names=["judge"]).reset_index("judge"),
    }


def _row(name: str, judge: Measured, margin: float) -> dict[str, Any]:
    lead, n_items = judge.estimates["advantage"], n_judged_items(judge.table)
    verdict = _verdict(lead, margin)
    needed = _items_to_decide(lead, margin, n_items) if verdict == "undecided" else None
    return {
        "judge": name,
        **with_ends({"agreement": judge.estimates["agreement"], "advantage": lead}),
        "verdict": verdict,
        "n_items": n_items,
        "n_items_needed": needed,
    }


def _verdict(lead: Estimate, margin: float) -> str:
    if lead.low is None or lead.high is None:
        return "undecided"
    if lead.low > _ROUNDING:
        return "better"
    if lead.low > _ROUNDING - margin:
        return "as good"
    return "worse" if lead.high < -_ROUNDING else "undecided"


def _items_to_decide(lead: Estimate, margin: float, n_items: int) -> int | None:
    """Return how many items would settle the verdict, if the advantage stays the same."""
    value, low, high = lead
    if low is None or high is None:
        return None
    sides = (value - low, value + margin), (high - value, -value)
    ratios = [reach / room for reach, room in sides if room > _ROUNDING]
    if not ratios:
        return None
    needed = max(n_items * min(ratios) ** 2, n_items + 1)
    step = 10 ** max(floor(log10(needed)) - 1, 0)  # Two digits are all that it has.
    return ceil(needed / step) * step
