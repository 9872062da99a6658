"""Signs that a judge's answers were made from the ratings that it is tested on.

Each sign needs a match without a single exception, so finding none proves nothing.
"""

from math import comb

import numpy as np
import pandas as pd

from skcpm._data.first import rank_within
from skcpm._stats.cells import CellTable
from skcpm._stats.judges import judge_of, scores_of

# With so many expected, an honest judge has no exception once in 400 studies.
_MANY_DEPARTURES = 6
# An honest judge sides with an outvoted rater less than half the time.
_MANY_DISPUTES = 10
# A mean that was rounded for a file is this near, in standard errors of the mean.
_ROUNDED = 0.1


def judged_votes(table: CellTable) -> pd.DataFrame:
    """Return a row for each rating of the judged items, beside the judge's answer."""
    ratings, judge, cell = table.ratings, judge_of(table), table.ratings.entry_cell
    row, scores = ratings.example[cell], scores_of(ratings)
    is_match = judge.code[row] == ratings.code
    if scores is not None:
        is_match = np.isclose(judge.score[row], scores, rtol=1e-9)
    votes = pd.DataFrame(
        {
            "item": ratings.items.codes[cell],
            "rater": ratings.raters.codes[cell] if ratings.raters else -1,
            "is_first": rank_within(cell, ratings.order) == 0
            if ratings.raters
            else True,
            "code": ratings.code,
            "score": np.nan if scores is None else scores,
            "answer": judge.code[row],
            "answer_score": judge.score[row],
            "is_match": is_match,
        }
    )
    # A judge's garbled answers are no exceptions, since they say nothing of the item.
    item = ratings.items.codes
    is_judged = np.bincount(item, table.people.weight)[item] > 0
    used = is_judged[cell] & (judge.code[row] >= 0)
    times = used if ratings.times is None else used * ratings.times
    return votes.take(np.repeat(votes.index, times.astype(int))).reset_index(drop=True)


def copied_raters(votes: pd.DataFrame) -> np.ndarray:
    """Return the codes of the raters whom the judge always matches, even if outvoted."""
    votes = votes[votes["is_first"] & (votes["rater"] >= 0)]
    is_outvoted = 2 * _n_alike(votes) <= _size(votes)
    n_missed = np.bincount(votes["rater"], ~votes["is_match"])
    n_outvoted = np.bincount(votes["rater"], is_outvoted)
    return np.flatnonzero((n_missed == 0) & (n_outvoted >= _MANY_DISPUTES))


def copied_summary(
    votes: pd.DataFrame, step: float, *, by_rule: bool = False
) -> str | None:
    """Name the summary of each item's ratings that the judge gives, if there is one.

    `step` is that between the points of an ordered scale, and otherwise 0. `by_rule`
    says that the answers decided how many there are.
    """
    first = votes[votes["is_first"]]
    for own in [votes] if len(first) == len(votes) else [votes, first]:
        summary = _followed_summary(own, step)
        if summary and expected_departures(first, by_rule=by_rule) >= _MANY_DEPARTURES:
            return summary
        if summary := _exact_summary(own):
            return summary
    return None


def _size(votes: pd.DataFrame) -> np.ndarray:
    return np.bincount(votes["item"])[votes["item"]]


def _n_alike(votes: pd.DataFrame) -> np.ndarray:
    return votes.groupby(["item", "code"])["item"].transform("size").to_numpy()


def _followed_summary(votes: pd.DataFrame, step: float) -> str | None:
    """Name a summary that is a class, and that the judge never departs from."""
    alike = _n_alike(votes)
    counts = pd.DataFrame({"top": alike, "judge": alike * votes["is_match"].to_numpy()})
    most = counts.groupby(votes["item"].to_numpy()).max()
    if (most["judge"] == most["top"]).all():
        return "majority vote"
    for name in ("median", "mean") if step else ():
        distance = (
            votes.groupby("item")["score"].transform(name) - votes["answer_score"]
        )
        if (distance.abs() <= step / 2 + 1e-9).all():
            return name
    return None


def _exact_summary(votes: pd.DataFrame) -> str | None:
    """Name a summary that the judge's scores hit far more closely than noise allows."""
    by_item = votes.groupby("item")
    scores, answer = by_item["score"], by_item["answer_score"].first()
    if answer.isna().any() or votes.empty:
        return None
    is_disputed, has_majority = scores.var() > 0, 2 * _n_alike(votes) > _size(votes)
    n_telling = {
        "mean": is_disputed.sum(),
        "median": len(answer) - votes["item"][has_majority].nunique(),
    }
    noise = (scores.var() / scores.size()).mean()
    for name, n in n_telling.items():
        error = ((scores.agg(name) - answer) ** 2).mean()
        if n >= 2 * _MANY_DISPUTES and error <= _ROUNDED**2 * noise:
            return name
    return None


def expected_departures(votes: pd.DataFrame, *, by_rule: bool = False) -> float:
    """Return how often, at least, a judge that never saw the votes would be outvoted.

    On items with at most two classes, let m(j) be the number where j of k votes match
    the judge, over C(k, j). Independent votes make m log-convex, so the narrowest wins
    and the next narrowest bound the narrowest defeats: m(j − 1) ≥ m(j)² / m(j + 1).
    """
    n_classes = votes["code"].nunique()
    votes = votes[votes.groupby("item")["code"].transform("nunique") <= 2]
    votes = votes.sort_values(["item", "rater"], kind="stable")
    total = 0.0
    for size, own in votes.groupby(_size(votes)):
        k = int(size)
        matches = own["is_match"].to_numpy().reshape(-1, k)
        answer, n_matches, j = (
            own["answer"].to_numpy()[::k],
            matches.sum(1),
            (k + 1) // 2,
        )
        narrow, wider = (np.bincount(answer, n_matches == n) for n in (j, j + 1))
        if by_rule:  # Any item that stopped earlier might have been a wider win.
            earlier = votes[(_size(votes) < k) & (votes["answer"] < len(wider))]
            stopped = earlier.drop_duplicates("item")["answer"]
            wider += np.bincount(stopped, minlength=len(wider))
        if j + 1 == k:  # A unanimous item stands for a contest with each other class.
            wider *= max(n_classes - 1, 1)
        # For Poisson counts, this is on average no more than narrow² / wider.
        squares = (narrow * (narrow - 1) / (wider + 1)).sum()
        bound = comb(k, j - 1) * comb(k, j + 1) / comb(k, j) ** 2 * squares
        if own["rater"].iloc[0] >= 0:
            bound *= _evenness(1 - matches.mean(axis=0), k - j)
        total += bound
    return total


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
