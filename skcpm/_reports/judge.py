"""The verdicts on judges, in tables and in plain words."""

from collections.abc import Iterator
from typing import Any, ClassVar

import pandas as pd

from skcpm._analysis.phrases import quoted
from skcpm._analysis.results import as_stored_table
from skcpm._analysis.verdicts import AT_CHANCE, NO_PAIRS, NOTABLE_SHARE
from skcpm._reports.comparison import Ranking
from skcpm._reports.figures.judge import judge_figures, lead_of
from skcpm._reports.render.columns import ENDS, in_sentence
from skcpm._reports.render.document import Block, Bullets, Panel, Paragraph, Table
from skcpm._reports.sentences import describe_intervals, in_a_row, partial_credit

_MOST_WORDED = 3  # With more judges, the verdict only lists their names.
_VERDICTS = {
    "better": "better than a rater",
    "as good": "as good as a rater, within the margin of {margin}",
    "worse": "worse than a rater",
    "undecided": "undecided",
    "not testable": "not testable",
}
_OLD_RULE = (
    "These verdicts are by an earlier rule, on raw agreement, which rewards giving the "
    "common answer. Run the report again for verdicts on agreement beyond chance."
)


class JudgeReport(Ranking):
    """How judges compare with a person, as :func:`judge_report` found.

    Beside the main results, ``tables`` holds those of these that apply. The intervals
    by rater and by class hold row by row, and for these raters.

    - ``"differences"``: each pair of judges, if there are several.
    - ``"confusion"``: the number of ratings of each class, by the judge's answer. A
      fraction counts as the nearest class, and an answer that is no class as None.
    - ``"raters"``: the judge's ``kappa`` and a rater's ``kappa_with_others``, both with
      the other raters of that rater's items, and whether the rater is ``flagged``.
    - ``"classes"``: where a rater gave a class, how often the judge (``agreement``) and
      another rater (``rater_agreement``) give exactly that class.
    - ``"baseline"``: the best raw agreement that one answer to every item achieves.

    Attributes
    ----------
    design, settings, findings
        As for :class:`CPMReport`. ``settings["rule"]`` is ``"kappa"``. A stored report
        without it keeps its verdicts on raw agreement, and says so.
    """

    _kind, _about, _noun = "judge", "judging classes", "judge"
    _title = "How the judges compare with a person"
    _headings: ClassVar = {
        "baseline": "The best single answer to every item",
        "classes": "How often a class is given where a rater gave it",
        "confusion": "The ratings, by the judge's answer",
    }

    def to_frame(self) -> pd.DataFrame:
        """Return a row per judge, best first.

        ``verdict`` rests on ``kappa``, ``rater_kappa`` (on the items that the judge
        answered) and their difference, ``kappa_advantage``. ``reason`` has what those
        do not show. On classes, ``agreement``, ``advantage`` and ``over_baseline`` are
        raw agreement, less nothing, the raters' and the best constant's. On an ordered
        scale, ``offset`` and ``correlation`` compare the judge's scores with each item's
        mean rating. Each measure has its ``_low`` and ``_high``.

        Items are counted in ``n_items`` (scored), ``n_missing`` (unanswered),
        ``n_invalid`` (answered with no class) and ``n_items_needed`` (if undecided).
        """
        table = self.tables["judges"].set_index("judge")
        empty = [
            name for name in table if name != "reason" and table[name].isna().all()
        ]
        return table.astype(dict.fromkeys(empty, float))

    def differences(self, *, reference: str | None = None) -> pd.DataFrame:
        """Return each other judge's kappa advantage minus that of `reference`.

        Parameters
        ----------
        reference : str, default=None
            The judge to compare with; by default the best.

        Returns
        -------
        DataFrame
            ``estimate``, ``low`` and ``high`` by judge, paired on the items that both
            answered. ``tables["differences"]`` also has intervals that hold for all
            pairs at once, which the printed text uses.
        """
        return self._differences(reference, lead_of(self))

    @property
    def _is_by_kappa(self) -> bool:
        return lead_of(self) == "kappa_advantage"

    @property
    def _margin(self) -> str:
        margin = self.settings["margin"]
        return f"{100 * margin:g}%" if self._is_by_kappa else f"{margin:g}"

    @property
    def _shared_reason(self) -> str | None:
        """What is wrong with the raters, if that leaves every judge untested."""
        reasons = {row.get("reason") for row in self._rows("judges")}
        return reasons.pop() if reasons in ({AT_CHANCE}, {NO_PAIRS}) else None

    @property
    def _blames_the_ratings(self) -> bool:
        return bool(self._shared_reason)

    def _verdict(self) -> str:
        if self._shared_reason:
            return f"{self._shared_reason} So judges are not testable on these ratings."
        rows = self._rows("judges")
        words = {k: text.format(margin=self._margin) for k, text in _VERDICTS.items()}
        if len(rows) <= _MOST_WORDED:
            sentences = [f"{row['judge']} is {words[row['verdict']]}." for row in rows]
        else:
            named = {k: [r["judge"] for r in rows if r["verdict"] == k] for k in words}
            sentences = [
                f"{words[verdict].capitalize()}: {', '.join(names)}."
                for verdict, names in named.items()
                if names
            ]
        return in_a_row(*sentences, "" if self._is_by_kappa else _OLD_RULE)

    def _figures(self) -> Iterator[Panel]:
        return judge_figures(self)

    def _answer(self) -> list[Block]:
        blocks: list[Block] = [
            Table(as_stored_table(self._paper_table()), "judges", digits=3)
        ]
        if reasons := self._reasons():
            blocks.append(Bullets(reasons))
        return [*blocks, Paragraph(in_a_row(self._standard(), self._ranking()))]

    def _reasons(self) -> list[str]:
        """Give each reason once, after the judges that it is about."""
        about: dict[str, list[str]] = {}
        for row in self._rows("judges"):
            if row.get("reason") and not self._shared_reason:
                about.setdefault(row["reason"], []).append(row["judge"])
        return [f"{', '.join(names)}: {reason}" for reason, names in about.items()]

    def _standard(self) -> str:
        """Say what the judges are measured against."""
        credit = partial_credit(self.settings)
        if not self._is_by_kappa:
            return (
                f"Two raters of one item agree {self.between_rater_cp:.1%} of the time"
                f"{credit}, and by chance {self.chance:.1%}. A judge's advantage is its "
                f"agreement with a rater minus theirs. The last row is the best single "
                f"answer to every item."
            )
        kind = " (Lin's concordance)" if "range" in self.design else credit
        text = f"Kappa is agreement with a rater beyond chance{kind}."
        if "rater_kappa" not in self._estimates:
            return text
        return (
            f"{text} Between two raters it is {quoted(self._estimates['rater_kappa'])}, and "
            f"a judge's advantage is its own kappa minus theirs, on the items it answered."
        )

    def _ranking(self) -> str:
        behind = self._from_best(lead_of(self))
        if not behind or self._rows("judges")[0]["verdict"] == "not testable":
            return ""
        close = [name for name, gap in behind.items() if not gap.is_negative()]
        rest = "Every other judge is behind it by more than chance explains."
        if close:
            rest = f"These data do not show that it is ahead of {', '.join(close)}."
        return f"The highest advantage is that of {self.best}. {rest}"

    def _advice(self) -> list[str]:
        rows = [row for row in self._rows("judges") if row["n_items_needed"]]
        return [*map(self._to_decide, rows), *super()._advice()]

    def _to_decide(self, row: dict[str, Any]) -> str:
        both = self.settings["cluster"] == "both"
        raters = " and as many times more raters" if both else ""
        return (
            f"{row['judge']} needs about {row['n_items_needed']:,.0f} items in place of "
            f"{row['n_items']:,}{raters} for a verdict, if its "
            f"{in_sentence(lead_of(self))} stays as it is."
        )

    def _how_sure(self) -> str:
        has_failed = "not testable" in self._tables["judges"]["verdict"]
        return (
            f"{describe_intervals(self) if has_failed else super()._how_sure()} A judge or "
            f"a prompt that was picked as the best of many needs a test on new items."
        )

    def _own_methods(self) -> Iterator[str]:
        yield from self._rule() if self._is_by_kappa else self._earlier_rule()
        if "differences" in self._tables:
            yield (
                "Differences between judges were paired, with Bonferroni's correction "
                "for all pairs."
            )

    def _rule(self) -> Iterator[str]:
        if "range" in self.design:
            kind, invalid = "Lin's concordance", "number missed by the ratings' range"
        else:
            kind, invalid = "Cohen's kappa", "class counted as a disagreement"
        yield (
            f"A judge's agreement with a rater beyond chance ({kind}) was compared with "
            f"that between two raters, with each item counted once. An answer that was no "
            f"{invalid}, and an item with no answer was left out."
        )
        yield (
            f"A judge whose kappa was above 0 was called better than a rater if it was also "
            f"above the raters' kappa, and as good if it was above that less {self._margin}; "
            f"otherwise it was called worse if it was below the raters' kappa. Each "
            f"comparison had to hold for the whole interval of the difference, which "
            f"allowed for skewness by Hall's (1992) method."
        )
        yield (
            f"A pass also had to hold without any rater whose kappa was clearly below half "
            f"of the median rater's and, if over {NOTABLE_SHARE:.0%} of the answers were "
            f"missing, with those counted as disagreements. A judge was not testable if the "
            f"raters' kappa was not above 0, or if its answers were a rater's or a summary "
            f"of the ratings."
        )

    def _earlier_rule(self) -> Iterator[str]:
        yield (
            "Each rater of an item was left out in turn, and a judge's advantage is its "
            "raw agreement with the remaining raters minus that rater's, with each item "
            "counted once. An answer that was no class counted as a disagreement, and an "
            "item with no answer was left out."
        )
        yield (
            f"A judge was called as good as a rater if the advantage's interval lay above "
            f"-{self._margin}, and better if it lay above 0; otherwise it was called worse "
            f"if the interval lay below 0."
        )

    def _paper_table(self) -> pd.DataFrame:
        rows, measures, scores = self._rows("judges"), ["kappa", "kappa_advantage"], []
        if not self._is_by_kappa:
            rows, measures = rows + self._rows("baseline"), ["agreement", "advantage"]
        elif "offset" in rows[0] and len(self.design.get("labels", ())) != 2:
            scores = ["offset", "correlation"]
        measures = [name + end for name in measures for end in ENDS]
        return pd.DataFrame(rows)[["judge", "n_items", *measures, *scores, "verdict"]]

    def _caption(self, table: str | None) -> str:
        if table:
            return super()._caption(table)
        return in_a_row(
            super()._caption(table),
            self._standard(),
            f"The margin is {self._margin}.",
            self._verdict() if self._shared_reason else "",
            *(self._reasons() if self._is_by_kappa else [_OLD_RULE]),
        )
