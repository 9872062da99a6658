"""How well a judge agrees with the raters, beside how well they agree with each other.

The functions take a table whose model is the judge.
"""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from skcpm._data.ratings import Ratings
from skcpm._data.spelling import as_value
from skcpm._stats import cross_kappa
from skcpm._stats.cells import CellTable, Statistic
from skcpm._stats.cross_kappa import Sides
from skcpm._stats.jackknife import SIGNED
from skcpm._stats.predictions import ModelTerms
from skcpm._stats.variance import ratio

MISSING, INVALID = -1, -2
# An offset below this many standard deviations of the ratings costs under 3% of kappa.
_NOTABLE_OFFSET = 0.25


class JudgeTerms(ModelTerms):
    """A judge's answer for each row. All the rows of an item have the same.

    Parameters
    ----------
    ratings : Ratings
        What it is scored against.
    code : ndarray of shape (n_rows,)
        The nearest class (0 on a slider), `MISSING` or `INVALID`.
    score : ndarray of shape (n_rows,)
        The answer as a number, or NaN if it has none.
    credit : ndarray of shape (n_rows, n_classes), or (n_rows, 3) on a slider
        Its product with the vector of a rating is their agreement.
    """

    def __init__(
        self, ratings: Ratings, code: np.ndarray, score: np.ndarray, credit: np.ndarray
    ) -> None:
        self.ratings, self.n_draws = ratings, None
        self.code, self.score, self.credit = code, score, credit
        self.proba = 1.0 * (code[:, None] == np.arange(len(ratings.labels)))
        self.answered = code != MISSING if (code == MISSING).any() else None

    def take(self, rows: np.ndarray | slice, ratings: Ratings) -> "JudgeTerms":
        """Return the answers of some `rows`, which are those of `ratings`."""
        return JudgeTerms(ratings, self.code[rows], self.score[rows], self.credit[rows])

    def against(self, ratings: Ratings) -> "JudgeTerms":
        """Return the same answers. A missing one disagrees, unless its weight is 0."""
        terms = self.take(slice(None), ratings)
        terms.answered = None
        return terms

    def within(self, part: Ratings) -> "JudgeTerms":
        """Return the answers for `part`, which holds some of these rows."""
        if part is self.ratings:
            return self
        kept, rows = self.ratings.kept, part.kept
        if not isinstance(kept, slice) and not isinstance(rows, slice):
            rows = np.searchsorted(kept, rows)
        return self.take(rows, part)

    @cached_property
    def votes(self) -> sparse.coo_array:
        """The ratings, as vectors."""
        return cross_kappa.votes(self.ratings)

    @cached_property
    def cross(self) -> np.ndarray:
        """Each cell's agreement with the judge."""
        return cross_kappa.row_products(self.votes, self.credit, self.ratings.example)


def judge_of(table: CellTable) -> JudgeTerms:
    """Return the table's model, which must be a judge."""
    assert isinstance(table.model, JudgeTerms)
    return table.model


def judged_weight(table: CellTable) -> np.ndarray:
    """Count once each item that two people rated or, if there is none, each cell."""
    return table.people.weight if table.people.weight.any() else table.eligible


def n_judged_items(table: CellTable) -> int:
    """Count the items that the results rest on."""
    return len(np.unique(table.ratings.items.codes[judged_weight(table) > 0]))


def agreement(table: CellTable) -> Statistic:
    """Return how often the judge agrees with a rater."""
    weight = judged_weight(table)
    return Statistic(table.mean(judge_of(table).cross, weight), weight)


def advantage(table: CellTable) -> Statistic:
    """Return the judge's agreement with the other raters, minus that of a rater."""
    # Each rater is one of "the others" equally often, so the judge's mean agreement
    # with the others is its mean agreement with everyone.
    with_raters, weight, *_ = agreement(table)
    return Statistic(with_raters - table.mean(*table.people), weight)


def kappa(table: CellTable) -> Statistic:
    """Return the judge's agreement with a rater, beyond that of its answers shuffled."""
    judge, (observed, weight, *_) = judge_of(table), agreement(table)
    sides = Sides(sparse.coo_array(judge.credit[table.ratings.example]), judge.votes)
    by_chance = cross_kappa.chance(table.jackknife, sides, weight)
    return Statistic(cross_kappa.beyond(observed, by_chance), weight)


def rater_kappa(table: CellTable) -> Statistic:
    """Return the agreement of two raters beyond chance. It needs no judge."""
    votes, weight = cross_kappa.votes(table.ratings), table.people.weight
    sides = Sides(votes, votes, cross_kappa.similarity_of(table.ratings))
    by_chance = cross_kappa.chance(table.jackknife, sides, weight)
    return Statistic(cross_kappa.beyond(table.mean(*table.people), by_chance), weight)


def kappa_advantage(table: CellTable) -> Statistic:
    """Return the judge's kappa minus the raters'."""
    own, weight, *_ = kappa(table)
    return Statistic(own - rater_kappa(table).replicates, weight)


def best_constant(table: CellTable) -> tuple[Any, JudgeTerms]:
    """Return the class that agrees with the most ratings, and a judge that always gives it."""
    ratings = table.ratings
    totals = cross_kappa.mean_vectors(cross_kappa.votes(ratings), table.people.weight)
    best = int(ratings.blur(totals).round(9).argmax())
    code = np.full(len(ratings.cell), best)
    credit = ratings.blur(np.eye(len(ratings.labels)))[code]
    judge = JudgeTerms(ratings, code, np.full(len(code), np.nan), credit)
    return ratings.labels[best], judge


def skipped_share(table: CellTable, judge: JudgeTerms) -> float:
    """Return the share of the items that have no answer, or of their weight in kappa.

    The larger counts. A few items may hold most of a rare class, on which kappa rests.
    """
    is_skipped, weight = (
        judge.code[table.ratings.example] == MISSING,
        table.people.weight,
    )
    typical = cross_kappa.mean_vectors(judge.votes, weight)
    if (similarity := cross_kappa.similarity_of(table.ratings)) is not None:
        typical = typical @ similarity
    rarity = 1 - (judge.votes @ typical.T).ravel()
    return max(np.average(is_skipped, weights=w) for w in (weight, weight * rarity))


def class_scores(ratings: Ratings) -> np.ndarray | None:
    """Return each class's number, or its place on the scale; None if they have no order."""
    values = list(map(as_value, ratings.labels))
    if values and not any(isinstance(value, str) for value in values):
        return np.array(values, float)
    return ratings.ranks.astype(float) if values and ratings.ranks is not None else None


def scores_of(ratings: Ratings) -> np.ndarray | None:
    """Return each entry as a number, unless the scale has no order."""
    if ratings.axis:
        return ratings.axis.from_steps(ratings.code)
    scores = class_scores(ratings)
    return None if scores is None else scores[ratings.code]


def score_measures(table: CellTable) -> dict[str, Statistic]:
    """Return, on an ordered scale, how the judge's scores relate to the items' means."""
    ratings, scores = table.ratings, scores_of(table.ratings)
    if scores is None:
        return {}
    item, answer = ratings.items.codes, judge_of(table).score[ratings.example]
    weight = judged_weight(table) * np.isfinite(answer)
    # Centring keeps the moments exact on a scale that is far from 0.
    centre, total = np.median(scores), np.maximum(np.bincount(item, weight), 1e-300)
    x = np.nan_to_num(answer - centre)
    y = (np.bincount(item, weight * ratings.cell_means(scores - centre)) / total)[item]

    def covariance(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return table.mean(a * b, weight) - table.mean(a, weight) * table.mean(b, weight)

    unit = table.scale.unit
    spread = np.sqrt(np.abs(covariance(x, x) * covariance(y, y))) / unit
    varies = weight.any() and np.ptp(x[weight > 0]) > 0
    correlation = ratio(covariance(x, y) / unit, spread if varies else 0 * spread)
    return {
        "offset": Statistic(table.mean(x - y, weight), weight),
        "correlation": Statistic(correlation, weight, SIGNED),
    }


def is_only_shifted(table: CellTable, margin: float) -> bool:
    """Tell whether the judge has a notable offset, but correlates as well as a rater."""
    ratings, scores = table.ratings, scores_of(table.ratings)
    answer = judge_of(table).score[ratings.example[ratings.entry_cell]]
    mass = (judged_weight(table) / ratings.size)[ratings.entry_cell] * np.isfinite(
        answer
    )
    mass = mass if ratings.votes is None else mass * ratings.votes
    if scores is None or not mass.any():
        return False
    both = np.array([answer, scores])[:, mass > 0]
    (own, shared), (_, theirs) = np.cov(both, aweights=mass[mass > 0], bias=True)
    offset = np.average(both[0] - both[1], weights=mass[mass > 0])
    if offset**2 <= _NOTABLE_OFFSET**2 * theirs or not np.ptp(both, axis=1).all():
        return False
    if (points := class_scores(ratings)) is not None:
        squares = np.subtract.outer(points, points) ** 2
        table = replace(table, ratings=replace(ratings, similarity=1 - squares))
    # Under squared distances, the raters' kappa is their correlation with each other.
    bar = (1 - margin) * rater_kappa(table).replicates[0]
    return bool(shared / np.sqrt(own * theirs) > max(bar, 0))
