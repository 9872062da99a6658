"""The report on how well raters agree with themselves and each other."""

from collections.abc import Iterator
from typing import ClassVar

from skcpm._reports import ceilings
from skcpm._reports.base import Report
from skcpm._reports.data import ACCURACY_CEILING
from skcpm._reports.render.document import Block
from skcpm._reports.sentences import (
    NO_RATERS,
    describe_ceiling,
    describe_panel,
    in_a_row,
)


class ReliabilityReport(Report):
    """The agreement in a set of ratings, as :func:`reliability_report` found.

    Print it, or read a measure as an attribute; one that does not apply is None.
    ``tables`` may hold ``"ceilings"``, ``"raters"``, ``"lags"``, ``"occasions"`` and,
    on an ordered scale, ``"alpha"``.

    ``tables["raters"]`` needs no retests. It has each rater's ``kappa_with_others``, their
    ``share[...]`` of up to 30 classes, and whether they are ``flagged``: clearly below
    half of the median rater's kappa.

    Attributes
    ----------
    design, settings, findings
        As for :class:`CPMReport`.
    """

    _kind, _about = "reliability", "reliability classes"
    _title = "How reliable the ratings are"
    _in_json = ("accuracy_ceiling",)
    _headings: ClassVar = {
        "alpha": "Krippendorff's alpha, if the classes are an ordered scale",
        "raters": "Each rater's agreement and class shares",
    }
    accuracy_ceiling = ACCURACY_CEILING

    def _own_methods(self) -> Iterator[str]:
        yield "Kappa corrects agreement for chance, from the paired ratings' class shares."
        if self.design["n_raters"]:
            yield (
                "Between-rater agreement counts each item once, and each pair of its "
                "raters once."
            )
            if self.alpha is not None:
                yield "Krippendorff's alpha used each rater's first rating of an item."

    def _verdict(self) -> str:
        who, caveat = "Two ratings agree", NO_RATERS
        if self.design["n_raters"]:
            who, caveat = "A rater repeats their own answer", ""
        within = in_a_row(self._rate(who, "true_cp", "kappa"), caveat)
        are_strays = any(own.code == "stray_repeats" for own in self.findings)
        verdict = in_a_row(
            within if self.accuracy_ceiling or not are_strays else "",
            self._rate("Two raters agree", "between_rater_cp", "between_rater_kappa"),
            self._limit(),
            describe_panel([self]),
        )
        return verdict or "Too few ratings were repeated to tell."

    def _limit(self) -> str:
        _, most = self.interval("accuracy_ceiling_upper") or (0, 1)
        if most >= 0.995 or "accuracy" in ceilings.measures_with_ceilings(self):
            return ""
        model, ratings = "model", "such ratings"
        if self.true_cp is None:
            model, ratings = (
                "model that ignores who rates",
                "such ratings by a rater it has not seen",
            )
        return (
            f"No {model} can be expected to predict more than {most:.1%} of {ratings}."
        )

    def _rate(self, who: str, name: str, of_kappa: str) -> str:
        rate, kappa = self._estimates.get(name), self._estimates.get(of_kappa)
        if rate is None:
            return ""
        ends = (
            "no interval" if rate.low is None else f"{rate.low:.1%} to {rate.high:.1%}"
        )
        text = f"{who} in {rate.value:.1%} of cases ({ends})"
        if kappa is None or kappa.low is None:
            return f"{text}."
        if kappa.is_positive():
            return f"{text}, which is above chance."
        how = "is below chance" if kappa.is_negative() else "chance alone could explain"
        weighted = self._estimates.get(f"weighted_{of_kappa}")
        if weighted and weighted.is_positive():
            how += "; with credit for near misses, they do beat chance"
        return f"{text}, which {how}."

    def _answer(self) -> list[Block]:
        names = ["kappa", "between_rater_kappa", "weighted_kappa"]
        alpha = "alpha" if self.ordinal_alpha is None else "ordinal_alpha"
        names += ["weighted_between_rater_kappa", alpha]
        names = [name for name in names if name in self._estimates]
        blocks: list[Block] = (
            [self._table_of(names, with_meanings=True)] if names else []
        )
        return blocks + ceilings.blocks(self, with_rater=False)  # The verdict has that.

    def _ceiling(self) -> str:
        text = describe_ceiling(self, blind=self.true_cp is None)
        if not text:
            return "The best possible accuracy is unknown."
        if self.true_cp is not None:
            return text
        reason = "no rater rated an item twice"
        if self.design["n_repeated_cells"]:
            reason = "the repeats are too few, or copies"
        return f"{text} More is unknown, since {reason}."

    def _explanations(self) -> dict[str, str]:
        within, between = self.true_cp, self.between_rater_cp
        texts = {"Accuracy": self._ceiling()}
        if within is not None and between is not None and between > within:
            texts["Between raters"] = (
                "Agreement between raters counts each item once and True-CP each repeated "
                "cell, so in an uneven design the two cannot be compared."
            )
        return texts
