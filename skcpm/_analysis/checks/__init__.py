"""The list of checks. Every report runs all of them that apply to its study."""

from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple

from skcpm._analysis.checks import design, judges, models, sliders, subgroups
from skcpm._analysis.checks.added_ratings import added_ratings, raters_not_compared
from skcpm._analysis.checks.case import Case, Doubt, Note
from skcpm._analysis.results import Finding, Outcome
from skcpm._analysis.study import Study
from skcpm._doubts import refuse_unless_allowed
from skcpm._messages import Message
from skcpm._stats.measuring import Measured

__all__ = ["CHECKS", "Case", "refuse_doubtful_ratings", "run_checks"]


class Check(NamedTuple):
    """One check, whose `test` returns the text to give, or None.

    Reports store its `code`, so that must never change. `needs` says where it applies,
    as `CellTable.has` reads it. A check that needs a model or a judge runs for each.
    """

    code: str
    outcome: Outcome
    needs: str
    test: Callable[[Case], str | Note | Doubt | None]

    @property
    def is_for_each_model(self) -> bool:
        """Whether it looks at one model or judge at a time."""
        return not {"model", "judge"}.isdisjoint(self.needs.split())


# fmt: off
CHECKS = (
    Check("swapped_columns", "warning", "classes model", models.swapped_columns),
    Check("wrong_scale", "warning", "slider model", sliders.wrong_scale),
    Check("stray_predictions", "warning", "slider model", sliders.stray_predictions),
    Check("predictions_vary", "warning", "model noise",
          lambda case: models.predictions_vary(case.table)),
    Check("negative_epsilon", "warning", "model noise", models.negative_epsilon),
    Check("clipped_log_loss", "warning", "classes model", models.clipped_log_loss),
    Check("one_label", "note", "classes model", models.one_label),

    Check("missing_answers", "warning", "judge", judges.missing_answers),
    Check("invalid_answers", "warning", "judge", judges.invalid_answers),
    Check("respelt_answers", "note", "judge", judges.respelt_answers),
    Check("answers_off_the_scale", "note", "judge", judges.answers_off_the_scale),
    Check("few_answers", "warning", "judge", judges.few_answers),
    Check("swapped_answers", "warning", "classes judge", judges.swapped_answers),
    Check("low_bar", "warning", "judging", judges.low_bar),
    Check("flagged_raters", "note", "raters", judges.flagged_raters),

    Check("unrated_rows", "note", "", design.unrated_rows),
    Check("later_ratings", "note", "", design.later_ratings),
    Check("duplicated_rows", "note", "between|bounded", design.duplicated_rows),
    Check("stray_repeats", "warning", "retests|unpaired", design.stray_repeats),
    Check("untypical_repeats", "warning", "scoring noise", models.untypical_repeats),
    Check("no_pairs", "warning", "unpaired scoring", design.no_pairs),
    Check("no_noise", "warning", "noise", design.no_noise),
    Check("below_guessing", "warning", "classes noise", design.agreement_below_guessing),
    Check("one_class", "warning", "classes reliability", design.one_class),
    Check("added_ratings", "note", "", added_ratings),
    Check("raters_not_compared", "note", "raters", raters_not_compared),
    Check("slider_as_classes", "warning", "classes",
          lambda case: sliders.slider_as_classes(case.table.ratings)),
    Check("stray_values", "warning", "slider",
          lambda case: sliders.stray_values(case.table.ratings)),
    Check("copied_repeats", "warning", "slider retests", sliders.copied_repeats),
    Check("shifted_repeats", "warning", "slider retests", sliders.shifted_repeats),
    Check("noise_above_variance", "warning", "slider noise", sliders.noise_above_variance),
    Check("heavy_tails", "warning", "slider noise", sliders.heavy_tails),
    Check("raters_matter", "note", "slider between", sliders.raters_matter),
    Check("unpaired_raters", "warning", "raters noise", design.unpaired_raters),
    Check("few_items", "warning", "", design.few_items),
    Check("few_raters", "warning", "raters", design.few_raters),
    Check("few_raters_did_most", "warning", "raters", design.few_raters_did_most),
    Check("items_are_positions", "warning", "raters", design.items_are_positions),
    Check("lag_matters", "warning", "", design.lag_matters),
    Check("lags_cut_short", "note", "", design.lags_cut_short),
    Check("items_are_missing", "warning", "raters", design.items_are_missing),
    Check("items_with_one_rater", "note", "judging", judges.items_with_one_rater),
    Check("unnamed_raters", "note", "judging", judges.unnamed_raters),

    Check("sampled_model", "note", "scoring", models.sampled_model),
    Check("distances_from_votes", "note", "scoring", models.distances_from_votes),
    Check("weights_unused", "note", "scoring weights", models.weights_unused),
    Check("pooled_raters", "note", "scoring", models.pooled_raters),

    Check("small_subgroups", "warning", "", subgroups.small),
    Check("joint_intervals", "note", "", subgroups.joint_intervals),
    Check("unnamed_subgroup", "note", "", subgroups.unnamed),
    Check("subgroups_divide_pairs", "note", "", subgroups.divided_pairs),
    Check("subgroups_divide_raters", "note", "", subgroups.divided_raters),
    Check("unmeasured_subgroups", "note", "", subgroups.unmeasured),
)
# fmt: on


def run_checks(
    whole: Case, each_model: Iterable[Case], codes: Collection[str] | None = None
) -> tuple[Finding, ...]:
    """Run the checks that apply, or those of them that have one of `codes`."""
    checks = [check for check in CHECKS if codes is None or check.code in codes]
    of_models = [check for check in checks if check.is_for_each_model]
    of_whole = [check for check in checks if not check.is_for_each_model]
    # A doubt about the ratings comes first, since it may explain one about a model.
    of_ratings = [*_run(of_whole, whole)]
    found = [finding for case in each_model for finding in _run(of_models, case)]
    return (*found, *of_ratings)


def refuse_doubtful_ratings(study: Study) -> None:
    """Raise the doubts about the scale, which are better known before a model is fitted."""
    case = Case(study, Measured(study.table, ()))
    run_checks(case, [], ("slider_as_classes", "stray_values"))


def _run(checks: Iterable[Check], case: Case) -> Iterator[Finding]:
    for code, outcome, needs, test in checks:
        text = test(case) if case.table.has(needs) else None
        is_doubt = isinstance(text, Doubt)
        if isinstance(text, Note | Doubt):
            outcome, text = "note", text.text
        if text and case.name and case.study.noun == "model":
            text = Message("{}: {}", case.name, text)
        if text and is_doubt:
            refuse_unless_allowed(code, case.table.ratings.allowed, text)
        if text:
            yield Finding(code, outcome, text)
