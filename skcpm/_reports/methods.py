"""The paragraph on how a report's numbers were made, for a paper's methods."""

from collections.abc import Iterable, Iterator
from typing import Any

from skcpm._reports import ceilings
from skcpm._reports.data import ReportData
from skcpm._reports.sentences import describe_design
from skcpm._stats.soft_label_measures import POOLED


def paragraph(report: ReportData, own: Iterable[str]) -> Iterator[str]:
    """Yield the sentences for a study of ratings, around a kind of report's `own`."""
    design, settings = report.design, report.settings
    yield f"We analysed {describe_design(design)}"
    if "true_cp" in report._estimates:
        whose = " by one rater" if design["n_raters"] else ""
        yield (
            f"Agreement was measured as the true collision probability (True-CP; Narimatsu, "
            f"Ozawa and Kumano, 2023), the share of agreeing pairs of ratings of one item"
            f"{' by different raters' if report._is_between else whose}."
        )
    yield from conditions(settings)
    yield from own
    yield from ceilings.methods(report)
    if "by" in report._tables:
        yield (
            "Each subgroup was measured on its own ratings and set against the weighted "
            "mean of the others, with Bonferroni's correction for their number and Hall's "
            "(1992) for skewness."
        )
    if settings["sample_weight"]:
        yield "Cells were weighted by the importances given."
    unit = "group" if design["n_groups"] else "item"
    two_way = ", and each rater," if settings["cluster"] == "both" else ""
    yield (
        f"Intervals ({report._level}) come from a jackknife that "
        f"leaves out each {unit}{two_way} in turn, with Student's t."
    )
    if settings["cluster"] == "auto":
        yield (
            "Measures between raters also allow for which raters took part: their variance "
            "adds that from leaving out each rater, less that from leaving out each cell."
        )
    if settings.get("widened"):
        yield (
            "If fewer than ten items had a disagreement, or fewer than ten had two ratings "
            "outside the expected class, they were widened as if one more item had."
        )


def conditions(settings: dict[str, Any]) -> Iterator[str]:
    """Yield the sentences without which a table's numbers would be misread."""
    if weights := settings.get("weights"):
        kind = weights if isinstance(weights, str) else "custom"
        yield f"Near misses earned partial credit by {kind} weights."
    if first := settings.get("first_ratings"):
        yield f"Only each item's first {first} ratings were used."
    if rule := settings.get("stopping_rule"):
        yield (
            f"Since {rule}, the estimates are those of the first ratings, averaged where "
            f"their order is unknown over the orders that this rule allows."
        )
    if settings.get("untypical"):
        yield "The estimates are about the repeated cells alone, which were unlike the rest."


def scoring(report: ReportData, measures: Iterable[str]) -> Iterator[str]:
    """Yield the sentences on the noise, and on how any models got their `measures`."""
    settings, measures = report.settings, set(measures)
    cells = "repeated" if settings["trained_on"] else settings["cells"]
    if "range" in report.design:
        yield from _on_a_slider(report, measures, cells)
    elif "epsilon" in measures:
        yield (
            f"The removable error, epsilon, is the squared distance between the predicted "
            f"and true rating distributions, summed over the classes. It was estimated "
            f"as True-CP - 2 Cross-CP + Pred-CP (Mimori et al., 2021), with the model's "
            f"terms from {cells} cells."
        )
    else:
        yield "Models were scored by the Brier score, summed over the classes."
    if "cv" in settings:
        yield f"Predictions were cross-validated by {settings['cv']}."
    if settings["trained_on"]:
        yield "Only ratings that the model had not seen were scored."
    if settings["sampled"]:
        yield "Pred-CP came from distinct pairs of sampled answers."
    if measures.intersection(POOLED):
        yield (
            "Majority accuracy (with ties split) and distances from the vote shares pooled "
            "each item's raters, and counted each item once."
        )
    if settings["control_variates"]:
        yield "Control variates reduced its variance."
    if settings["average"] == "rater":
        yield "Each rater counted once."
    if "raters_worth" in measures:
        yield (
            "Raters' worth is the number of votes whose shares, shrunk towards the class "
            "shares, would have the model's error."
        )
    if "epsilon_calibration" in measures:
        yield (
            "The error that recalibration could remove was estimated by ridge regression "
            "of the residuals on functions of the predictions, leaving out each "
            f"{'group' if report.design['n_groups'] else 'item'} in turn."
        )


def _on_a_slider(report: ReportData, measures: set[str], cells: str) -> Iterator[str]:
    noise = "the mean variance of the ratings of one item"
    if report._is_between:
        noise = "half the mean squared difference between two raters of one item"
    elif report.design["n_raters"]:
        noise += " by one rater"
    if "noise" in report._estimates:
        yield (
            f"The noise was measured as {noise}, and the R2 ceiling as the share of the "
            f"ratings' variance that is not noise."
        )
    if "mse" in measures:
        yield "Models were scored by the mean squared error (MSE)."
    if "epsilon" in measures:
        yield f"The removable error, epsilon, is the MSE on {cells} cells minus the noise."
    yield "The intervals of mean squares allow for skewness by Hall's (1992) method."
