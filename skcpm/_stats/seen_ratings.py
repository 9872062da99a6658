"""Signs that a judge's answers were made from the ratings that it is tested on.

Each sign needs a match without a single exception, so finding none proves nothing.

An honest judge is sometimes outvoted. On items with at most two classes, let m(i) count
those where i of k votes match it, over C(k, i). Independent votes give
m(i − 1) ≥ m(i)² / m(i + 1), which at i = ⌈k/2⌉ bounds the expected defeats. The bound is
lowered for unequal raters, or by a third if counts hide them. Four expected and none seen
mark the raters' own majority.
"""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
from scipy.special import comb

from skcpm._data.first import is_first
from skcpm._data.first_pairs import FirstPairs
from skcpm._data.ids import factorize
from skcpm._data.ratings import Ratings
from skcpm._stats.cells import CellTable
from skcpm._stats.judges import class_scores, judge_of, scores_of

# With so many expected, an honest judge has no exception in under 2% of studies.
_MANY_DEPARTURES = 4
# Counts do not show how unequal the raters are, so they need half as many again.
_UNKNOWN_EVENNESS = 2 / 3
# An honest judge sides with an outvoted rater less than half the time.
_MANY_DISPUTES = 10
# A mean that was rounded for a file is this near, in standard errors of the mean.
_ROUNDED = 0.1
# The majority of more votes than this is hardly distinct from the best honest answer.
_MOST_VOTES = 100


@dataclass(frozen=True)
class Votes:
    """The entries of the judged items, each beside the judge's answer."""

    item_id: np.ndarray
    rater: np.ndarray  # -1 if unknown.
    is_first: np.ndarray  # False for a rater's repeats.
    times: np.ndarray
    code: np.ndarray
    score: np.ndarray  # NaN if the scale has no order.
    answer: np.ndarray
    answer_score: np.ndarray

    @classmethod
    def of(cls, table: CellTable) -> "Votes":
        """Leave out the items with no valid answer, which say nothing either way."""
        ratings, judge, cell = table.ratings, judge_of(table), table.ratings.entry_cell
        row, scores, ones = (
            ratings.example[cell],
            scores_of(ratings),
            np.ones(len(cell)),
        )
        rater, first = np.full(len(cell), -1), ones > 0
        if ratings.raters and ratings.times is None:
            rater = ratings.raters.codes[cell]
            first = is_first(cell, ratings.order)
        elif ratings.first_of_cell and ratings.column is not None:
            rater = ratings.column
        votes = cls(
            ratings.items.codes[cell],
            rater,
            first,
            ones if ratings.times is None else ratings.times,
            factorize(ratings.code).codes if ratings.axis else ratings.code,
            np.nan * ones if scores is None else scores,
            judge.code[row],
            judge.score[row],
        )
        is_judged = np.bincount(ratings.items.codes, table.people.weight) > 0
        return votes.take(is_judged[votes.item_id] & (votes.answer >= 0))

    def take(self, rows: np.ndarray) -> "Votes":
        """Return some of the entries."""
        return Votes(*(getattr(self, field.name)[rows] for field in fields(self)))

    @cached_property
    def item(self) -> np.ndarray:
        """Each entry's item, numbered from 0 with no gaps."""
        return np.cumsum(np.bincount(self.item_id) > 0)[self.item_id] - 1

    def total(self, values: np.ndarray | float) -> np.ndarray:
        """Add up `values` over the votes of each item."""
        return np.bincount(self.item, self.times * values)

    @cached_property
    def size(self) -> np.ndarray:
        """The number of votes on each item."""
        return self.total(1)

    @cached_property
    def is_match(self) -> np.ndarray:
        """Whether each entry is the judge's answer."""
        if np.isnan(self.score).any():
            return self.answer == self.code
        return np.abs(self.answer_score - self.score) <= 1e-9 * np.ptp(self.score)

    @cached_property
    def n_alike(self) -> np.ndarray:
        """The number of votes on each entry's item that are the same as it."""
        key = factorize(self.item * (self.code.max() + 1) + self.code).codes
        return np.bincount(key, self.times)[key]

    @cached_property
    def summaries(self) -> dict[str, np.ndarray]:
        """Each item's median and mean."""
        order = np.lexsort((self.score, self.item))
        middle = np.cumsum(self.size) - self.size / 2
        running = np.cumsum(self.times[order])
        low, high = (
            order[running.searchsorted(middle, side)] for side in ("left", "right")
        )
        median = (self.score[low] + self.score[high]) / 2
        return {"median": median, "mean": self.total(self.score) / self.size}


def copied_raters(votes: Votes) -> np.ndarray:
    """Return the codes of the raters whom the judge always matches, even if outvoted."""
    votes = votes.take(votes.is_first & (votes.rater >= 0))
    if not len(votes.rater):
        return votes.rater
    n_missed = np.bincount(votes.rater, ~votes.is_match)
    n_outvoted = np.bincount(votes.rater, 2 * votes.n_alike <= votes.size[votes.item])
    return np.flatnonzero((n_missed == 0) & (n_outvoted >= _MANY_DISPUTES))


def copied_summary(votes: Votes, ratings: Ratings) -> str | None:
    """Name the summary of each item's ratings that the judge gives, if there is one."""
    if not len(votes.rater):
        return None
    scores, rule = class_scores(ratings), ratings.first_of_item or ratings.first_of_cell
    step = 0 if scores is None else np.diff(np.sort(scores)).min()
    first = votes if votes.is_first.all() else votes.take(votes.is_first)
    for own in [votes] if first is votes else [votes, first]:
        summary = _followed_summary(own, step)
        if summary and expected_departures(first, rule) >= _MANY_DEPARTURES:
            return summary
        if summary := _exact_summary(own):
            return summary
    return None


def _followed_summary(votes: Votes, step: float) -> str | None:
    """Name a summary that is a class, and that the judge never departs from."""
    if (votes.total(votes.is_match)[votes.item] >= votes.n_alike).all():
        return "majority vote"
    for name, summary in votes.summaries.items() if step else ():
        if (np.abs(summary[votes.item] - votes.answer_score) <= 0.500001 * step).all():
            return name
    return None


def _exact_summary(votes: Votes) -> str | None:
    """Name a summary that the judge's scores hit far more closely than noise allows."""
    if np.isnan(votes.score).any():
        return None
    size, item, summaries = votes.size, votes.item, votes.summaries
    squares = votes.total((votes.score - summaries["mean"][item]) ** 2)
    noise = np.mean(squares / (size * np.maximum(size - 1, 1)))
    answer = votes.total(votes.answer_score) / size
    # Any good judge gives the class of a unanimous item, and mostly that of a majority.
    is_plain = {
        "median": 2 * votes.n_alike > size[item],
        "mean": votes.n_alike == size[item],
    }
    for name, summary in summaries.items():
        is_near = np.mean((summary - answer) ** 2) <= _ROUNDED**2 * noise
        if is_near and (votes.total(is_plain[name]) == 0).sum() >= 2 * _MANY_DISPUTES:
            return name
    return None


def expected_departures(votes: Votes, rule: FirstPairs | None) -> float:
    """Return how often, at least, a judge that never saw the votes would be outvoted.

    On items with at most two classes, let m(j) be the number where j of k votes match
    the judge, over C(k, j). Independent votes make m log-convex, so the narrowest wins
    and the next narrowest bound the narrowest defeats: m(j − 1) ≥ m(j)² / m(j + 1).

    Where a `rule` added votes, only the first two are independent. If it began with
    more, the odds of a narrow defeat against a narrow win are taken to be those of a
    miss on any item, since the items with narrow wins are the harder ones.
    """
    n_others = max(len(np.unique(votes.code)) - 1, 1)
    has_two = votes.total(1 / votes.n_alike) < 2.5
    if rule is not None and rule.n_planned > 2:
        n_matches = votes.total(votes.is_match)
        narrow = (has_two & (2 * n_matches == votes.size + 1)).sum()
        odds = (votes.size - n_matches).sum() / max(n_matches.sum(), 1) / n_others
        return narrow * odds * _UNKNOWN_EVENNESS
    if rule is not None:
        is_unanimous = votes.total(votes.is_match) == votes.size
        narrow, wider = (has_two & ~is_unanimous).sum(), is_unanimous.sum() * n_others
        return _bound(2, narrow, wider) * _UNKNOWN_EVENNESS
    sizes = votes.size[has_two & (votes.size > 1) & (votes.size <= _MOST_VOTES)]
    return sum(
        _departures(votes.take((has_two & (votes.size == k))[votes.item]), k, n_others)
        for k in np.unique(sizes).astype(int).tolist()
    )


def _departures(votes: Votes, k: int, n_other_classes: int) -> float:
    """Apply the bound within each of the judge's answers, on items with `k` votes."""
    j, n_matches = (k + 1) // 2, votes.total(votes.is_match)
    answer = (votes.total(votes.answer) / k).astype(int)
    narrow, wider = (np.bincount(answer, n_matches == n) for n in (j, j + 1))
    if j + 1 == k:  # A unanimous item stands for a contest with each other class.
        wider *= n_other_classes
    bound = _bound(k, narrow, wider)
    if votes.rater[0] < 0:
        return bound * _UNKNOWN_EVENNESS
    by_place = votes.is_match[np.lexsort((votes.rater, votes.item))].reshape(-1, k)
    return bound * _evenness(1 - by_place.mean(axis=0), k - j)


def _bound(k: int, narrow: np.ndarray, wider: np.ndarray) -> float:
    """Return C(k, j − 1) m(j)² / m(j + 1), from the numbers of items with such wins."""
    j = (k + 1) // 2
    # For Poisson counts, this is on average no more than narrow² / wider.
    squares = np.sum(narrow * (narrow - 1) / (wider + 1))
    return comb(k, j - 1) * comb(k, j + 1) / comb(k, j) ** 2 * squares


def _evenness(dissent: np.ndarray, n: int) -> float:
    """Return the share of the bound that holds for raters who `dissent` unequally often.

    One poor rater makes many narrow wins, but cannot outvote the judge alone. This is
    the ratio in Newton's inequality, at `n` dissenters; it is 1 for equal raters.
    """
    odds = dissent / np.maximum(1 - dissent, 1e-9)
    if not odds.any():
        return 0.0
    sums = np.poly(-odds / odds.mean())
    fewer, same, more = (sums[i] / comb(len(odds), i) for i in (n - 1, n, n + 1))
    return fewer * more / same**2 if same > 0 else 0.0
