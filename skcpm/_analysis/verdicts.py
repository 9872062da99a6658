"""The verdict on one judge, and its reason."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from math import ceil, floor, log10
from typing import NamedTuple

import numpy as np

from skcpm._analysis.phrases import quoted
from skcpm._analysis.results import storable
from skcpm._checks import listed
from skcpm._stats import judges, seen_ratings
from skcpm._stats.cells import CellTable, Statistic
from skcpm._stats.jackknife import SIGNED, Estimate
from skcpm._stats.judges import JudgeTerms
from skcpm._stats.rare_items import allow_for_rare_items
from skcpm._stats.rater_kappa import RaterKappa, with_places_as_raters

PASSING = ("better", "as good")
# A judge that skips more than this share must also pass with those items counted wrong.
NOTABLE_SHARE = 0.05
NO_PAIRS = "No judged item was rated by two people."
AT_CHANCE = "The raters are not shown to agree better than chance."
UNKNOWN = Estimate(np.nan, None, None)


class Standing(NamedTuple):
    """A judge's kappa beside the raters', on one reading of the data."""

    kappa: Estimate = UNKNOWN
    rater_kappa: Estimate = UNKNOWN
    kappa_advantage: Estimate = UNKNOWN
    over_the_bar: Estimate = UNKNOWN  # kappa − (1 − margin) · rater_kappa

    @classmethod
    def of(cls, table: CellTable, margin: float) -> "Standing":
        """Measure the judge of `table`."""
        found = allow_for_rare_items(table, partial(_kappas, margin=margin))
        return cls(**table.estimates(found))

    def earns(self, verdict: str) -> bool:
        """Tell whether the intervals allow one of the `PASSING` verdicts."""
        lead = self.kappa_advantage if verdict == "better" else self.over_the_bar
        return self.kappa.is_positive() and lead.is_positive()


def _kappas(table: CellTable, margin: float) -> dict[str, Statistic]:
    (own, weight, *_), theirs = (
        judges.kappa(table),
        judges.rater_kappa(table).replicates,
    )
    found = {
        "kappa": Statistic(own, weight, SIGNED),
        "rater_kappa": Statistic(theirs, weight, SIGNED),
        # With few items of a class, the judge's few misses give these a long tail.
        "kappa_advantage": Statistic(own - theirs, weight, skewed=True),
        "over_the_bar": Statistic(own - (1 - margin) * theirs, weight, skewed=True),
    }
    return {name: s for name, s in found.items() if np.isfinite(s.replicates[0])}


class Verdict(NamedTuple):
    """What is said of a judge. `reason` has what its numbers alone do not show."""

    verdict: str
    reason: str | None = None
    n_items_needed: int | None = None


class Panel:
    """The raters that judges are set against. If unnamed, they go by their place."""

    def __init__(self, table: CellTable) -> None:
        self.table = table
        self.named = table if table.has("raters") else with_places_as_raters(table)

    @cached_property
    def flagged(self) -> np.ndarray:
        """The codes of the raters who agree far less with the others than the rest do."""
        if self.named is None or not self.named.has("shared_items"):
            return np.empty(0, np.intp)
        return np.flatnonzero(RaterKappa(self.named).flagged)

    def names(self, codes: np.ndarray) -> str:
        """Name some raters in a sentence."""
        raters = (self.named or self.table).ratings.raters
        names = listed(map(storable, raters.names[codes] if raters else codes + 1))
        if not self.table.has("raters"):
            return f"rating number {names} of each item"
        return f"rater {names}" if len(codes) == 1 else f"raters {names}"

    def by_rater(self, judge: JudgeTerms) -> CellTable:
        """Return the judge's table, with the raters told apart if they can be."""
        if self.named is None or self.named is self.table:
            return self.table.with_model(judge)
        rows = np.arange(len(judge.code))[self.table.ratings.row]
        return self.named.with_model(judge.take(rows, self.named.ratings))

    def harder_tests(self, judge: JudgeTerms) -> Iterator[tuple[str, CellTable]]:
        """Yield each other reading of the data that a pass must survive, in words too."""
        readings = {"": judge}
        if judges.skipped_share(self.table, judge) > NOTABLE_SHARE:
            words = "with its missing answers counted as disagreements"
            readings[words] = judge.against(judge.ratings)
            yield words, self.table.with_model(readings[words])
        for words, own in readings.items() if len(self.flagged) else ():
            table = self.by_rater(own)
            assert table.ratings.raters is not None
            is_kept = ~np.isin(table.ratings.raters.codes, self.flagged)
            ratings = replace(table.ratings, weight=table.ratings.weight * is_kept)
            model = judges.judge_of(table).against(ratings)
            without = f"without {self.names(self.flagged)}"
            yield (
                f"{without} and {words}" if words else without,
                replace(table, ratings=ratings, model=model),
            )


def decide(panel: Panel, judge: JudgeTerms, found: Standing, margin: float) -> Verdict:
    """Return the first verdict that fits."""
    table = panel.table.with_model(judge)
    if reason := _why_not_testable(panel, judge, found):
        return Verdict("not testable", reason)
    reason, harder = None, {}
    if found.earns("as good") or found.earns("better"):
        tests = panel.harder_tests(judge)
        harder = {words: Standing.of(own, margin) for words, own in tests}
    for verdict in PASSING:
        if not found.earns(verdict):
            continue
        failed = [words for words, own in harder.items() if not own.earns(verdict)]
        if not failed:
            return Verdict(verdict, reason)
        reason = _why_lost(verdict, failed[0], harder[failed[0]])
    if found.kappa_advantage.is_negative():
        return Verdict("worse", reason or _what_is_wrong(table, margin))
    if reason:
        return Verdict("undecided", reason)
    needed = _items_to_decide(found, judges.n_judged_items(table))
    return Verdict("undecided", _harsh_or_lenient(table, margin), needed)


def _why_not_testable(panel: Panel, judge: JudgeTerms, found: Standing) -> str | None:
    table = panel.by_rater(judge)
    if not table.people.weight.any():
        return NO_PAIRS
    if not found.rater_kappa.is_positive():
        overall = panel.table.estimate(judges.rater_kappa(panel.table))
        if judge.answered is not None and overall.is_positive():
            return "On the items that it answered, raters are not shown to beat chance."
        return AT_CHANCE
    votes = seen_ratings.Votes.of(table)
    if len(copied := seen_ratings.copied_raters(votes)):
        return (
            f"It gives exactly the answers of {panel.names(copied)}, so it is compared "
            f"with itself. Take those out of the ratings."
        )
    if summary := seen_ratings.copied_summary(votes, table.ratings):
        return (
            f"It always gives the raters' own {summary}, as a judge that never saw their "
            f"ratings could not. Test it on new ratings."
        )
    return None


def _why_lost(verdict: str, words: str, harder: Standing) -> str:
    lead = harder.kappa_advantage
    there = "nothing is left to test it on"
    if np.isfinite(lead.value):
        there = f"its kappa advantage is {quoted(lead)}"
    return f"It would be {verdict}, but {words}, {there}."


def _what_is_wrong(table: CellTable, margin: float) -> str | None:
    if bias := _harsh_or_lenient(table, margin):
        return bias
    if table.has("slider") or judges.advantage(table).replicates[0] <= 0:
        return None
    if table.has("weights") and len(table.ratings.labels) > 2:
        return (
            "It is closer to the raters than they are to each other, but only by keeping "
            "near the typical rating."
        )
    return (
        "It matches the raters more often than they match each other, but only by "
        "giving the rarer classes too seldom. If it cuts a score at a threshold, a "
        "lower one may mend that."
    )


def _harsh_or_lenient(table: CellTable, margin: float) -> str | None:
    """Say so if a judge ranks the items well, and is only harsh or lenient."""
    if len(table.ratings.labels) == 2 or not judges.is_only_shifted(table, margin):
        return None
    offset = table.estimate(judges.score_measures(table)["offset"])
    if not offset.excludes_zero():
        return None
    side = "lower" if offset.value < 0 else "higher"
    return (
        f"It ranks the items about as well as a rater or better, but scores them {side}. "
        f"Subtract its offset, and test it again on new items."
    )


def _items_to_decide(found: Standing, n_items: int) -> int | None:
    """Return how many items would settle the verdict, if the kappas stay the same."""

    def growth(estimate: Estimate, sign: int) -> float:
        value, end = estimate.value, estimate.low if sign > 0 else estimate.high
        if end is None or sign * value < 1e-12:
            return np.inf
        return ((value - end) / value) ** 2

    to_pass = max(growth(found.kappa, 1), growth(found.over_the_bar, 1))
    times = min(to_pass, growth(found.kappa_advantage, -1))
    if times == np.inf:
        return None
    needed = max(n_items * times, n_items + 1)
    step = 10 ** max(floor(log10(needed)) - 1, 0)  # Two digits are all that it has.
    return ceil(needed / step) * step
