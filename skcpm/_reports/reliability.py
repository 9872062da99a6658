"""The report on how well raters agree with themselves and each other."""

from collections.abc import Iterator

from skcpm._reports.base import Report
from skcpm._reports.render.document import Block, Paragraph
from skcpm._reports.sentences import describe_ceiling, in_a_row


class ReliabilityReport(Report):
    """The agreement in a set of ratings, as :func:`reliability_report` found.

    Print it, or read a measure as an attribute; one that does not apply is None.
    ``tables`` may hold ``"raters"``, ``"lags"``, ``"occasions"`` and, on an ordered
    scale, ``"alpha"``.

    Attributes
    ----------
    design, settings, findings
        As for :class:`CPMReport`.
    """

    _kind, _about = "reliability", "reliability classes"
    _title = "How reliable the ratings are"
    _in_json = ("accuracy_ceiling",)

    @property
    def accuracy_ceiling(self) -> tuple[float, float] | None:
        """Bounds on the accuracy of the best possible model, if the data give any."""
        return self._bounds("accuracy_ceiling")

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
        within = "Two ratings agree"
        if self.design["n_raters"]:
            within = "A rater repeats their own answer"
        verdict = in_a_row(
            # Stray repeats give no ceiling, and say too little.
            self._rate(within, "true_cp", "kappa") if self.accuracy_ceiling else "",
            self._rate("Two raters agree", "between_rater_cp", "between_rater_kappa"),
        )
        return verdict or "Too few ratings were repeated to tell."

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
        if not kappa.excludes_zero():
            return f"{text}, which chance alone could explain."
        return f"{text}, which is {'above' if kappa.value > 0 else 'below'} chance."

    def _answer(self) -> list[Block]:
        names = ["kappa", "between_rater_kappa", "weighted_kappa"]
        names += ["weighted_between_rater_kappa", "alpha"]
        names = [name for name in names if name in self._estimates]
        ceiling = Paragraph(self._ceiling())
        return (
            [self._table_of(names, with_meanings=True), ceiling] if names else [ceiling]
        )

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
        if within is None or between is None or between <= within:
            return {}
        text = (
            "Agreement between raters counts each item once and True-CP each repeated "
            "cell, so in an uneven design the two cannot be compared."
        )
        return {"Between raters": text}
