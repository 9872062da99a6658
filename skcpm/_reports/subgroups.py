"""What a report says of its subgroups. Each function gives nothing if it has none."""

from typing import Any

from skcpm._analysis.results import estimate_in
from skcpm._checks import listed
from skcpm._reports.data import ReportData
from skcpm._reports.render.columns import ENDS, title_of
from skcpm._reports.render.document import Section, Table
from skcpm._stats.measures import MEASURES

_MOST_NAMED, _MOST_SHOWN = 3, 30


def _harm(report: ReportData, row: dict[str, Any]) -> float:
    is_error = MEASURES[report.settings["by"]].is_error
    return row["difference"] if is_error else -row["difference"]


def _named(rows: list[dict[str, Any]]) -> str:
    texts = [
        repr(row["subgroup"])
        + "".join(f" for {row[key]}" for key in ("model", "judge") if key in row)
        for row in rows[:_MOST_NAMED]
    ]
    if len(rows) > _MOST_NAMED:
        texts.append(f"and {len(rows) - _MOST_NAMED} more")
    return "; ".join(texts)


def advice(report: ReportData) -> list[str]:
    """Point to the subgroups that fare worse than the rest, or say that none does."""
    rows, name = report._rows("by"), report.settings.get("by", "")
    if not rows:
        return []
    if all(row["difference_low"] is None for row in rows):
        return ["There is too little data to set one subgroup against the others."]
    side = "higher" if MEASURES[name].is_error else "lower"
    measure = f"the {title_of(name)}" if name == report._scale.error else name
    finding = f"{measure.replace('_', ' ')} is {side} than in the rest"
    differing = [row for row in rows if estimate_in(row, "difference").excludes_zero()]
    worse = [row for row in differing if _harm(report, row) > 0]
    if not worse:
        return [f"In no subgroup do the data show that {finding}.{_untested(rows)}"]
    worse.sort(key=lambda row: -_harm(report, row))
    n_subgroups = len({row["subgroup"] for row in worse})
    which = "this subgroup" if n_subgroups == 1 else "these subgroups"
    text = f"Look at {which}, where {finding}: {_named(worse)}."
    if name == report._scale.error:
        text += " The ratings there may just be noisier."
    return [text + _untested(rows)]


def _untested(rows: list[dict[str, Any]]) -> str:
    """Name the subgroups that had no test, so that silence does not clear them."""
    names = dict.fromkeys(r["subgroup"] for r in rows if r["difference_low"] is None)
    return f" There is too little data to tell for {listed(names)}." if names else ""


def shown_subgroups(report: ReportData) -> tuple[list[dict[str, Any]], str]:
    """Return the rows to print or to draw, and a remark in brackets if they were cut."""
    rows = report._rows("by") if report.settings.get("by") else []
    if len(rows) <= _MOST_SHOWN:
        return rows, ""
    rows.sort(key=lambda r: -_harm(report, r) if r["difference"] else float("inf"))
    return rows[:_MOST_SHOWN], f" (the worst {_MOST_SHOWN} of {len(rows):,} rows)"


def sections(report: ReportData) -> list[Section]:
    """Return the table of each subgroup's size, main measure and difference."""
    rows, cut = shown_subgroups(report)
    if not rows:
        return []
    measure = report.settings["by"]
    names = ["subgroup", "model", "judge", "n_items", *(measure + end for end in ENDS)]
    table = {name: [row[name] for row in rows] for name in names if name in rows[0]}
    for end in ENDS:
        table[f"minus_the_rest{end}"] = [row[f"difference{end}"] for row in rows]
    digits = report._digits if MEASURES[measure].has_unit else 3
    heading = f"Subgroups, with joint intervals{cut}"
    return [Section(heading, [Table(table, "by", digits=digits)])]
