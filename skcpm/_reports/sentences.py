"""The sentences that several kinds of report share. They stay ASCII."""

import math
from collections.abc import Iterable
from statistics import median
from typing import Any

from skcpm._checks import counted
from skcpm._reports.data import ReportData
from skcpm._stats.jackknife import Estimate

NO_RATERS = (
    "No raters were named, so if those come from different people, this describes the "
    "population and not one person."
)


def in_a_row(*sentences: str) -> str:
    """Join the `sentences` that are not empty."""
    return " ".join(filter(None, sentences))


def describe_design(design: dict[str, Any]) -> str:
    """Say what was rated, by whom and how often."""
    text = f"{counted(design['n_ratings'], 'rating')} of {counted(design['n_items'], 'item')}"
    if design["n_groups"]:
        text += f" in {counted(design['n_groups'], 'group')}"
    if design["n_raters"]:
        text += f" by {counted(design['n_raters'], 'rater')}"
    if "range" in design:
        text += ", from {:g} to {:g}.".format(*design["range"])
    else:
        text += f", on {counted(len(design['labels']), 'class')}."
    if not design["n_repeated_cells"]:
        return text
    cells = "rater-item cells" if design["n_raters"] else "items"
    some = f"{design['n_repeated_cells']:,} of the {design['n_cells']:,}"
    if design["n_repeated_cells"] == design["n_cells"]:
        some = f"All {design['n_cells']:,}"
    return f"{text} {some} {cells} were rated more than once."


def partial_credit(settings: dict[str, Any]) -> str:
    """Return the clause that follows a rate of agreement, if near misses count."""
    return ", with partial credit for near misses" if settings.get("weights") else ""


def describe_noise(report: ReportData) -> str:
    """Say how the ratings differ whose differences are the noise."""
    if "range" in report.design:
        spread = f"with a standard deviation of {max(report.noise, 0) ** 0.5:.3g}"
        between = f"The raters of one item differ {spread}."
        within = f"A rater's own ratings of one item vary {spread}."
        unnamed = f"The ratings of one item vary {spread}."
    else:
        rate = f"{report.true_cp:.1%} of the time{partial_credit(report.settings)}"
        between = f"Two raters of one item agree {rate}."
        within = f"A rater who meets an item again gives the same answer {rate}."
        unnamed = f"Two ratings of one item agree {rate}."
    if report._is_between:
        return between
    return within if report.design["n_raters"] else f"{unnamed} {NO_RATERS}"


def most_blind_gain(report: ReportData, disagreement: float) -> float:
    """Return the largest personalisation gain that a rater-blind model can have.

    On a fixed panel of m raters, the best such model has the gain (T - B)/m. Without
    retests T is unknown and may be 1, which makes that the disagreement over m.
    """
    return disagreement / report.settings["panel_size"]


def describe_gain(report: ReportData, disagreement: float) -> str:
    """Say what a personalisation gain is, and how much of one proves nothing."""
    return (
        f"The personalisation gain is the disagreement between raters minus a model's "
        f"error. By suiting these very raters, even a rater-blind model may gain up to "
        f"{most_blind_gain(report, disagreement):.{report._digits}f}."
    )


def describe_ceiling(
    report: ReportData, *, blind: bool, said: float | None = None
) -> str:
    """Say how accurate the best model could be, without repeating a rate just `said`."""
    bounds = report._bounds("accuracy_ceiling")
    if not bounds:
        return ""
    lower, upper = (f"{bound:.1%}" for bound in bounds)
    if said is not None and lower == f"{said:.1%}":
        lower, upper = "that rate", "that rate" if upper == lower else upper
    score = f"about {lower}" if lower == upper else f"between {lower} and {upper}"
    model = "rater-blind model, on a rater it has not seen," if blind else "model"
    return f"The best possible {model} would score {score}."


def describe_worth(
    worth: Estimate | None, *, has_raters: bool = True, model: str = "This model"
) -> str:
    """Say how many raters the model is worth, where that can be said."""
    if worth is None or worth.low is None or worth.high is None:
        return ""
    if worth.high < 0 or worth.low == math.inf:  # The text on epsilon covers these.
        return ""
    if worth.value <= 0:  # On these ratings it does no better than the class shares.
        return ""
    if worth.low <= 0:
        if worth.high == math.inf:  # That says nothing.
            return ""
        return f"{model} is no better than the pooled votes of {worth.high:.1f} raters."
    if worth.high == math.inf:
        amount = f"at least {worth.low:.1f} raters"
    else:
        amount = f"{worth.value:.1f} raters ({worth.low:.1f} to {worth.high:.1f})"
    caveat = ", if the ratings of an item come from different people"
    return f"{model} is as good as the pooled votes of {amount}{'' if has_raters else caveat}."


def describe_panel(reports: Iterable[ReportData]) -> str:
    """Say so if no rater is far below the others. A note names any who clearly are."""
    for report in reports:
        kappas = report._tables.get("raters", {}).get("kappa_with_others", [])
        if len(kappas) < 3 or None in kappas:
            return ""
        if not 0 < median(kappas) / 2 <= min(kappas):
            return ""
    return "Every rater's kappa is at least half of the median rater's."


def describe_whom(report: ReportData) -> str:
    """Say whom a between-rater ε is about."""
    too_low = (
        "too low, by the differences between raters divided by the size of the panel."
    )
    if report.settings["cluster"] == "item":
        return (
            f"This epsilon and its interval are about this panel alone, each of whom is set "
            f"against the others. For a model that is meant for just these raters, it is "
            f"{too_low}"
        )
    return (
        f"This epsilon is about the population that the raters came from. If they are a "
        f"fixed panel and the only people of interest, it is {too_low}"
    )


def describe_cells(report: ReportData, subject: str = "This") -> str:
    """Say which cells the estimates are about, if not all."""
    n, design = report.settings.get("n_scored_cells"), report.design
    if n in (None, design["n_cells"]):
        return ""
    cells = "rater-item cells" if design["n_raters"] else "items"
    which = (
        "whose item has another rater" if report._is_between else "that were repeated"
    )
    return f"{subject} is only about the {n:,} {cells} {which}, and others like them."


def describe_intervals(report: ReportData) -> str:
    """Say what the intervals generalise to."""
    unit, who = "groups" if report.design["n_groups"] else "items", ""
    cluster = report.settings["cluster"]
    if cluster == "both" or (cluster == "auto" and report._is_between):
        who = " and new raters"
    elif cluster == "auto":
        who = " and, between raters, for new raters"
    elif report.design["n_raters"]:
        who = ", rated by these same raters"
    return f"The {report._level} intervals hold for new {unit}{who}."
