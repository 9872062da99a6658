"""The reports on one model, and on the noise of a slider."""

from collections.abc import Iterable, Iterator
from typing import ClassVar

from skcpm._analysis.checks.models import ONE_HOT
from skcpm._analysis.phrases import quoted
from skcpm._reports import ceilings, methods
from skcpm._reports.advice import best_remedy, is_shown, model_advice, most_removable
from skcpm._reports.base import Report
from skcpm._reports.data import ACCURACY_CEILING
from skcpm._reports.figures.brier import split_figure
from skcpm._reports.render.document import Block, Panel, Paragraph
from skcpm._reports.sentences import (
    describe_ceiling,
    describe_cells,
    describe_gain,
    describe_noise,
    describe_whom,
    describe_worth,
    in_a_row,
    most_blind_gain,
)
from skcpm._stats.jackknife import Estimate
from skcpm._stats.means import NEGLIGIBLE_GAP

_TITLE = "How far the model is from the noise ceiling"


class ModelReport(Report):
    """A report that has a model's ε or, failing that, its bounds."""

    _in_json: ClassVar[tuple[str, ...]] = "epsilon_interval", "epsilon_bounds"
    _headings: ClassVar = {
        "items": "Items, those with the most error first",
        "curve": "Learning curve",
        "remedies": "What each way to recalibrate removes, on held-out items",
    }

    @property
    def epsilon_interval(self) -> tuple[float, float] | None:
        """The interval of `epsilon`."""
        return self.interval("epsilon")

    @property
    def epsilon_bounds(self) -> tuple[float, float] | None:
        """The least and the most that ε can be, where it cannot be estimated."""
        return self._bounds("epsilon")

    @property
    def _whole(self) -> Estimate:
        return self._estimates[self._scale.error]

    @property
    def _score(self) -> str:
        name = self._scale.error_name
        return f"weighted {name}" if self.settings["weights"] else name

    @property
    def _rival(self) -> str:
        return "model that ignores who rates" if self._is_between else "model"

    @property
    def _loses_to_baseline(self) -> bool:
        found = self._estimates
        if "minus_baseline" in found:
            return found["minus_baseline"].is_positive()
        # An older report on classes has only the second.
        share = found.get("r2") or found.get("explained")
        return share is not None and share.is_negative()

    def _number(self, value: float | None) -> str:
        return f"{value:.{self._digits}f}"

    def _figures(self) -> Iterator[Panel]:
        yield split_figure(self, 1, self.noise is not None)

    def _own_methods(self) -> Iterable[str]:
        return methods.scoring(self, self._estimates)

    def _advice(self) -> list[str]:
        return [*model_advice(self), *super()._advice()]

    def _verdict(self) -> str:
        """Say how much of the error could be removed. Claim only what an interval shows."""
        epsilon, model = self._estimates.get("epsilon"), self._rival
        if epsilon is None:
            return self._verdict_without_noise()
        whole = f"{self._score} of {self._number(self._whole.value)}"
        part = self._estimates.get("epsilon_calibration")
        if epsilon.high is None:
            return (
                f"There is too little data to tell how much of the model's {whole} could "
                f"be removed."
            )
        if epsilon.is_positive():
            noise = "noise in the ratings"
            if self._is_between:
                noise = "disagreement between raters"
            return (
                f"A better {model} could remove {quoted(epsilon, self._digits)} of this "
                f"one's {whole}. The other {self._number(self.noise)} is {noise}."
            )
        if self._loses_to_baseline:  # That needs no estimate of the noise.
            return (
                f"Always predicting {self._scale.baseline} would beat this model, so some "
                f"of its {whole} could be removed. These data cannot tell how much."
            )
        if epsilon.is_negative():
            panel = "it suits these very raters better than others, "
            return (
                f"The model scores better than the noise should allow any {model} to: "
                f"epsilon is {quoted(epsilon, self._digits)}. Unless that is chance, "
                f"{panel if self._is_between else ''}it has seen these ratings, or an "
                f"assumption fails."
            )
        if is_shown(part):
            return (
                f"Recalibrating could remove some of this model's {whole}. These data "
                f"cannot tell whether a better {model} could remove more."
            )
        return (
            f"These data cannot tell this model from the best possible {model}. Of its "
            f"{whole}, anything from none to {self._number(most_removable(self))} might "
            f"still be removed."
        )

    def _verdict_without_noise(self) -> str:
        text = (
            f"The model's {self._score} is {quoted(self._whole, self._digits)}. Without "
            f"retests, these data cannot tell how much of that is noise."
        )
        gain = self._estimates.get("personalisation_gain")
        if gain is None or not gain.excludes_zero():
            return text
        if gain.value < 0:
            return f"{text} A better model could remove some, even ignoring who rates."
        if self._beats_blind_models(gain):
            return (
                f"{text} No model with one prediction for each item could do as well."
            )
        return (
            f"{text} Its error is below the disagreement between raters, but by suiting "
            f"these very raters, a model that ignores who rates might do as well."
        )

    def _beats_blind_models(self, gain: Estimate) -> bool:
        most = most_blind_gain(self, self._whole.value + gain.value)
        return gain.low is not None and gain.low > most * (1 + 1e-9)

    def _noise(self) -> str:
        return "" if self.noise is None else describe_noise(self)

    def _explanations(self) -> dict[str, str]:
        explain = self._bounded if self.epsilon is None else self._where_it_lies
        return {"What a better model could remove": explain()}

    def _bounded(self) -> str:
        lower, upper = map(self._number, self.epsilon_bounds or ())
        text = f"Epsilon lies between {lower} and {upper}; retests would tell where."
        gain = self._estimates.get("personalisation_gain")
        if gain is None:
            return text
        verdict = "is behind" if gain.is_negative() else "is not shown to beat"
        if self._beats_blind_models(gain):
            verdict = "beats"
        return (
            f"{text} It is only bounded because the predictions vary within an item. If the "
            f"model is not meant to know who rates, drop the features that vary so. "
            f"{describe_gain(self, self._whole.value + gain.value)} This one gains "
            f"{quoted(gain, self._digits)}, so it {verdict} the best possible model with "
            f"one prediction for each item."
        )

    def _where_it_lies(self) -> str:
        return in_a_row(
            f"Epsilon is {quoted(self._estimates['epsilon'], self._digits)}.",
            self._why_negative() if self.epsilon < 0 else self._against_baseline(),
            "" if self.rater_differences is None else self._split_by_raters(),
            describe_whom(self) if self._is_between else "",
        )

    def _why_negative(self) -> str:
        if not self._estimates["epsilon"].excludes_zero():
            return "It cannot truly be below 0, but an estimate can, by chance."
        if self._is_between:
            return "A model tuned to these very raters can score below 0."
        return "It cannot truly be below 0, and chance does not explain this."

    def _against_baseline(self) -> str:
        explained, baseline = self._estimates.get("explained"), self._scale.baseline
        # Even a person's one label loses to the class shares.
        if explained is None or self.settings.get("one_hot"):
            return ""
        if explained.value < 0:
            how = (
                "does worse" if self._loses_to_baseline else "is not shown to do better"
            )
            return f"The model {how} than always predicting {baseline}."
        share = f"{explained.value:.0%}"
        if explained.low is not None and not explained.excludes_zero():
            share += f" ({explained.low:.0%} to {explained.high:.0%})"
        return (
            f"The model has removed {share} of what could be removed from always "
            f"predicting {baseline}."
        )

    def _split_by_raters(self) -> str:
        """Split a rater-blind model's ε, without calling a negative estimate a part of it."""
        own, shared = map(self._number, (self.rater_differences, self.epsilon_shared))
        if self.rater_differences <= 0:
            return "It treats all raters alike, and these data do not show that they differ."
        if self.epsilon_shared <= 0:
            return (
                f"It treats all raters alike, and differences between raters, estimated at "
                f"{own}, may account for all of epsilon."
            )
        return (
            f"It treats all raters alike: {own} of epsilon is differences between raters, "
            f"and {shared} could go without knowing who rates."
        )


class CPMReport(ModelReport):
    """How much of a model's error is noise, as :func:`cpm_report` found.

    Print it, or read a measure as an attribute; one that does not apply is None.
    ``brier = noise + epsilon``. For a rater-blind model, also
    ``epsilon = rater_differences + epsilon_shared``. With no retests, a model that knows
    the rater has `epsilon_bounds` and `personalisation_gain` in place of `epsilon`.
    With ``diagnose=True``, ``epsilon = epsilon_calibration + epsilon_remaining``.

    `raters_worth` is the number of raters whose pooled votes predict another rater as
    well as the model does. It needs probabilities that ignore the rater. It is infinite
    if the between-rater ε is not above 0, and negative if the class shares do better.

    Attributes
    ----------
    design : dict
        The numbers of ratings, items, raters and cells, and the labels.
    settings : dict
        The options that the report was made with.
    findings : tuple
        Each of the `warnings` and `notes` with its stable ``code``, its ``outcome`` and
        its ``text``.
    """

    _kind, _about, _title = "cpm", "scoring classes model", _TITLE
    _in_json = *ModelReport._in_json, "accuracy_ceiling"
    accuracy_ceiling = ACCURACY_CEILING

    def _verdict(self) -> str:
        if self.settings.get("one_hot"):
            return f"The model gives one label, and no probabilities. {ONE_HOT}"
        worth, has_raters = self._estimates.get("raters_worth"), self.design["n_raters"]
        worth_text = describe_worth(worth, has_raters=bool(has_raters))
        return in_a_row(super()._verdict(), worth_text, describe_cells(self))

    def _answer(self) -> list[Block]:
        in_table = ceilings.measures_with_ceilings(self)
        # A rater's accuracy is True-CP, unless near misses count.
        text = self._noise() if self.settings["weights"] else ""
        if "accuracy" not in in_table:
            text = self._accuracy()
        blocks: list[Block] = [Paragraph(text)] if text else []
        blocks += ceilings.blocks(self)
        others = [k for k in self.settings.get("measures", ()) if k not in in_table]
        return [*blocks, self._table_of(others)] if others else blocks

    def _accuracy(self) -> str:
        return in_a_row(
            f"The model's first choice is right {self.accuracy:.1%} of the time.",
            self._noise(),
            describe_ceiling(self, blind=self._is_between, said=self.true_cp),
        )

    def _explanations(self) -> dict[str, str]:
        return super()._explanations() | {"Confidence": self._calibration()}

    def _calibration(self) -> str:
        gap = self._estimates["gap"]
        if self.settings["weights"]:  # A calibrated model may have a weighted gap.
            return f"The weighted gap is {quoted(gap)}. To judge confidence, drop the weights."
        if self.settings.get("one_hot"):
            return f"A single label states no doubt, so the gap is {quoted(gap)}."
        if abs(gap.value) <= NEGLIGIBLE_GAP or not gap.excludes_zero():
            return f"No sign of notable over- or underconfidence: the gap is {quoted(gap)}."
        text = (
            f"The model is {'over' if gap.value < 0 else 'under'}confident: the gap is "
            f"{quoted(gap)}."
        )
        if not self.settings.get("diagnose"):
            return (
                f"{text} Pass diagnose=True to learn whether recalibrating would help."
            )
        remedy = best_remedy(self)
        if remedy is None:
            return (
                f"{text} A CPM temperature can close it, but that is not shown to lower "
                f"the error."
            )
        return (
            f"{text} A CPM temperature can close it."
            if remedy[0] == "temperature"
            else text
        )


class ContinuousReport(ModelReport):
    """The noise in continuous ratings, as :func:`continuous_report` found.

    Print it, or read a measure as an attribute; one that does not apply is None. Errors
    and variances are in the square of the ratings' unit, and ``mse = noise + epsilon``.
    For a model that ignores the rater, ``epsilon = rater_differences + epsilon_shared``.
    With no retests, a model that knows the rater has `epsilon_bounds` and
    `personalisation_gain` in place of `epsilon`.

    Attributes
    ----------
    design, settings, findings
        As for :class:`CPMReport`.
    """

    _kind, _about = "continuous", "scoring slider model"

    @property
    def _title(self) -> str:  # type: ignore[override]
        return "How noisy the ratings are" if self.mse is None else _TITLE

    def _verdict(self) -> str:
        verdict = self._ceiling() if self.mse is None else super()._verdict()
        return in_a_row(verdict, describe_cells(self))

    def _ceiling(self) -> str:
        ceiling = self._estimates.get("r2_ceiling")
        if ceiling is None:
            reason = "the ratings are too few, or all alike"
            if self.signal is not None and self._estimates["signal"].is_negative():
                reason = (
                    "the ratings of one item differ more than those of different items"
                )
            return f"The best possible R2 is unknown: {reason}."
        text = (
            f"The best possible {self._rival} would reach an R2 of {quoted(ceiling)}."
        )
        if ceiling.low is not None and ceiling.low <= 0:
            return f"{text} These data do not show that there is anything to predict."
        blind = self._estimates.get("between_rater_r2_ceiling")
        if blind and not self._is_between:
            text += f" The best that ignores who rates would reach {quoted(blind)}."
        return text

    def _answer(self) -> list[Block]:
        text = self._noise()
        if r2 := self._estimates.get("r2"):
            ceiling = "" if self.noise is None else self._ceiling()
            text = in_a_row(text, f"The model's R2 is {quoted(r2)}.", ceiling)
        return [Paragraph(text)] if text else []

    def _advice(self) -> list[str]:
        advice = Report._advice(self) if self.mse is None else super()._advice()
        asks_for_retests = self.epsilon_bounds is not None
        if not (self.design["n_repeated_cells"] or asks_for_retests):
            advice.append(
                "To learn each rater's own noise, have some items rated again."
            )
        return advice

    def _explanations(self) -> dict[str, str]:
        return {} if self.mse is None else super()._explanations()
