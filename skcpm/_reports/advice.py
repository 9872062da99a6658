"""What to do about a model's error. Each action rests on an interval that excludes 0."""

from collections.abc import Iterator
from typing import Any, TypeGuard

from skcpm._analysis.phrases import quoted
from skcpm._analysis.results import estimate_in
from skcpm._reports.data import ReportData
from skcpm._reports.sentences import in_a_row
from skcpm._stats.diagnosis.remedies import NEARLY_ALL
from skcpm._stats.jackknife import Estimate

_ONE_HOT = "To lower epsilon, have the model give probabilities, or sample its answers."
_RETEST = "have some raters rate some items again."
_REMEDIES = {
    "temperature": "a temperature (CPMTemperatureCalibrator)",
    "intercept": "an offset for each class (CPMTemperatureCalibrator, intercept=True)",
    "logistic": "a logistic regression on its log-probabilities",
    "isotonic": 'isotonic regression (CalibratedClassifierCV, method="isotonic")',
}
_NO_REMEDY = "But no standard way to do so is shown to gain on held-out items."


def is_shown(estimate: Estimate | None, digits: int = 3) -> TypeGuard[Estimate]:
    """Tell whether an error is known to lie above 0, and does not print as 0."""
    return bool(
        estimate and round(estimate.value, digits) > 0 and estimate.is_positive()
    )


def model_advice(report: ReportData) -> Iterator[str]:
    """Say whether to recalibrate, to model the raters or to build a better model."""
    found = report._estimates
    if found[report._scale.error].low is None:
        yield "Collect more items: there are too few for any interval."
    elif report.settings.get("one_hot"):
        if is_shown(found.get("epsilon")):
            yield _ONE_HOT
    else:
        if "epsilon_calibration" in found:
            yield _calibration(report)
        if is_shown(found.get("rater_differences"), report._digits):
            yield from _raters(report)
        elif "epsilon" in found:
            yield _better_model(report)
        else:
            yield from _without_retests(report)


def most_removable(report: ReportData, name: str = "epsilon") -> float | None:
    """Return the upper end of a part of the error, which cannot exceed the whole."""
    found = report._estimates
    if found[name].high is None:
        return None
    ends = found[name].high, found.get("epsilon", found[name]).high
    return min(found[report._scale.error].value, *(e for e in ends if e is not None))


def _at_most(report: ReportData, name: str) -> str:
    most, digits = most_removable(report, name), report._digits
    if most is None or round(most, digits) <= 0:
        return ""
    return f": it could remove at most {most:.{digits}f}"


def _calibration(report: ReportData) -> str:
    part = report._estimates["epsilon_calibration"]
    if not is_shown(part):
        at_most = _at_most(report, "epsilon_calibration")
        return f"These data do not show that recalibrating would help{at_most}."
    text = (
        "Recalibrate the model, which"
        if best_remedy(report)
        else "Recalibrating the model"
    )
    return in_a_row(
        f"{text} could remove {quoted(part)} of its error.", _how_to_recalibrate(report)
    )


def best_remedy(report: ReportData) -> tuple[str, Estimate] | None:
    """Return the simplest remedy that gains about as much as any, if one is shown to."""
    gains = {
        row["remedy"]: estimate_in(row, "gain") for row in report._rows("remedies")
    }
    gains = {name: gain for name, gain in gains.items() if is_shown(gain)}
    most = max((gain.value for gain in gains.values()), default=0)
    return next(
        ((k, g) for k, g in gains.items() if g.value >= NEARLY_ALL * most), None
    )


def _how_to_recalibrate(report: ReportData) -> str:
    """Name a remedy only if that very remedy gained on held-out items."""
    found, rows = best_remedy(report), report._rows("classes")
    shifted = [row for row in rows if estimate_in(row, "excess").excludes_zero()]
    worst = max(shifted, key=lambda row: round(abs(row["excess"]), 9), default=None)
    cause = _shift(worst) if worst else ""
    if found is None:
        tried = "remedies" in report._tables  # Older reports tried none.
        return in_a_row(cause, _NO_REMEDY if tried else "")
    (name, gain), gap = found, report._estimates["gap"]
    removes = f"removes {quoted(gain)}"
    if name == "temperature":
        cause = ""
        is_enough = gain.value >= NEARLY_ALL * report.epsilon_calibration
        if is_enough and gap.excludes_zero() and not report.settings["weights"]:
            return (
                f"It is {'over' if gap.value < 0 else 'under'}confident, which a "
                f"temperature corrects (CPMTemperatureCalibrator): on held-out items, that "
                f"{removes}."
            )
    return in_a_row(cause, f"On held-out items, {_REMEDIES[name]} {removes}.")


def _shift(row: dict[str, Any]) -> str:
    return (
        f"It gives {row['predicted']:.1%} of its probability to {row['class']!r}, which "
        f"has {row['observed']:.1%} of the ratings."
    )


def _exceeds_recalibration(report: ReportData, name: str) -> tuple[bool, str, str]:
    """Tell whether a part of the error is more than recalibrating is shown to remove.

    Also return the clauses that mention recalibration, where it is not and where it is.
    """
    error, part = report._estimates[name], report._estimates.get("epsilon_calibration")
    if not is_shown(part):
        return is_shown(error, report._digits), "", ""
    exceeds = is_shown(error, report._digits) and (error.low or 0) > part.value
    return exceeds, " beyond recalibration", ", recalibration included"


def _raters(report: ReportData) -> Iterator[str]:
    """Advise on raters' differences, which no feature of an item removes, and the rest."""
    found, digits = report._estimates, report._digits
    yield (
        f"To predict these raters one by one, tell the model who rates (rater_column in "
        f"{report._scale.estimator}). Only that can remove the "
        f"{quoted(found['rater_differences'], digits)} that comes from their differences."
    )
    exceeds, beyond, included = _exceeds_recalibration(report, "epsilon_shared")
    if exceeds:
        yield (
            f"Improve the model, which could remove {quoted(found['epsilon_shared'], digits)} "
            f"without knowing who rates{included}. {_how_to_improve(report)}"
        )
    else:
        yield (
            f"These data do not show that a better model would gain anything{beyond} "
            f"without knowing who rates."
        )


def _without_retests(report: ReportData) -> Iterator[str]:
    """Advise on the lower bound of ε, which needs no estimate of the noise."""
    exceeds, beyond, included = _exceeds_recalibration(report, "epsilon_lower")
    if exceeds:
        least = quoted(report._estimates["epsilon_lower"], report._digits)
        yield (
            f"Improve the model, which could remove at least {least}{included}. "
            + _how_to_improve(report)
        )
        yield f"To learn how much more could be removed, {_RETEST}"
    else:
        yield (
            f"These data cannot show how much a better model could gain{beyond}. To find "
            f"out, {_RETEST}"
        )


def _better_model(report: ReportData) -> str:
    """Advise on ε, whose size the verdict has given."""
    name, beyond = "epsilon", ""
    if "epsilon_remaining" in report._estimates:
        name, beyond = "epsilon_remaining", " beyond recalibration"
    if is_shown(report._estimates[name], report._digits):
        return f"Improve the model{beyond}. {_how_to_improve(report)}"
    if report._is_between:  # That ceiling does not bind a model that knows the raters.
        beyond += " without knowing who rates"
    text = f"These data do not show that a better model would gain anything{beyond}"
    at_most = _at_most(report, name)
    if at_most != _at_most(report, "epsilon"):
        text += at_most
    return f"{text}. More repeated ratings would tell more." if at_most else f"{text}."


def _how_to_improve(report: ReportData) -> str:
    text = "Try better features."
    if "curve" not in report._tables:  # A curve has its own say on more ratings.
        text = (
            "Try better features or more ratings. A learning curve shows which ratings "
            "pay."
        )
    if "brier" in report._estimates and not report.settings.get("diagnose"):
        text += " Pass diagnose=True to see where the error is."
    return text
