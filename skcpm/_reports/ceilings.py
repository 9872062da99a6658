"""How reports show the best possible scores, beside a model's and a rater's."""

from collections.abc import Iterator

from skcpm._analysis.results import StoredTable
from skcpm._reports.data import ReportData
from skcpm._reports.render.columns import ENDS
from skcpm._reports.render.document import Block, Paragraph, Table
from skcpm._reports.sentences import NO_RATERS, in_a_row

_COLUMNS = {"model": "this_model", "rater": "a_rater", "best": "best"}


def measures_with_ceilings(report: ReportData) -> list[str]:
    """List the measures in the report's table of ceilings."""
    return report._tables.get("ceilings", {}).get("measure", [])


def shown_table(report: ReportData, *, with_rater: bool = True) -> StoredTable:
    """Return the ceilings in the order to read them, without the columns that are empty."""
    stored = report._tables["ceilings"]
    table = {"measure": stored["measure"]}
    for name, title in _COLUMNS.items():
        is_known = any(value is not None for value in stored.get(name, ()))
        if is_known and (with_rater or name != "rater"):
            table |= {
                title + end: stored[name + end] for end in ENDS if name + end in stored
            }
    return table


def blocks(report: ReportData, *, with_rater: bool = True) -> list[Block]:
    """Return the table of ceilings and how to read it, if there is anything in it."""
    if not measures_with_ceilings(report):
        return []
    table = shown_table(report, with_rater=with_rater)
    if len(table) == 1:
        return []
    text = _legend(report, table)
    return [Table(table, "ceilings"), *([Paragraph(text, "quiet")] if text else [])]


def for_a_paper(report: ReportData, conditions: list[str]) -> Table:
    """Return the table of ceilings, with a caption that lets it stand alone."""
    table = shown_table(report)
    brackets = f"Brackets give {report._level} confidence intervals."
    if "best" in table:
        brackets = (
            f"Brackets allow for sampling error at the {report._level} level and, for the "
            f"best score, for any distribution with the observed agreement."
        )
    title = "The best scores that the ratings allow."
    caption = in_a_row(title, *conditions, _legend(report, table), brackets)
    return Table(table, caption=caption)


def _legend(report: ReportData, table: StoredTable) -> str:
    """Say whose scores the `table` has, and what its range means."""
    rater = best = ""
    if "a_rater" in table:
        rater = "A rater is scored against their own repeats."
        if report._is_between:
            rater = "A rater is scored against the other raters."
        elif not report.design["n_raters"]:
            rater = f"A rater's score is one rating's against another. {NO_RATERS}"
        if "roc_auc" in table["measure"]:
            rater += " One rating cannot rank items, so AUC understates a rater."
    if "best" in table:
        whose = ", for a model that ignores who rates," if report._is_between else ""
        best = f"The best score{whose} is an estimate: rely on its range."
    return in_a_row(rater, best)


def methods(report: ReportData) -> Iterator[str]:
    """Yield the sentences of the methods paragraph on the ceilings."""
    measures = measures_with_ceilings(report)
    if {"roc_auc", "f1"} & set(measures):
        yield (
            "ROC AUC and F1 set each class that was chosen against the rest, and were "
            "averaged over those classes."
        )
    if measures and "best" in shown_table(report):
        yield (
            "The best possible scores were estimated from a mixture of Dirichlet "
            "distributions, fitted to the counts of ratings. Their ranges hold for any "
            "distribution with the observed agreement, and allow for sampling error."
        )
