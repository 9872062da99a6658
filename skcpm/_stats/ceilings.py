"""The best score that the ratings allow, in the user's own measure.

The estimate comes from a fitted distribution of the true probabilities. The range does
not: it holds for any distribution with the moments that pairs of ratings show, and
allows for chance in those. docs/theory.md states the bounds.

Let p have mean μ and variance σ². The best AUC is ½ + E|p − p'| / 4μ(1 − μ). That is linear
in the quantile function of p, so at given moments the largest has a straight one, clipped.

Calling a set S of items positive has F = 2 E[p 1_S] / (μ + P(S)), that is,
E[(p − t) 1_S] = tμ with t = F/2. The left side is at most
E(p − t)₊ = (E|p − t| + μ − t)/2 ≤ (√(σ² + (μ − t)²) + μ − t)/2. So
4μ(1 + μ)t² − 4μ²t ≤ σ², whose larger root is the bound on F1. A p with two values reaches
it. A rater has F = E p² / μ.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import xlogy

from skcpm._stats import best_scores
from skcpm._stats.cells import Design, Statistic, Task
from skcpm._stats.class_agreement import ClassAgreement, OfMoments
from skcpm._stats.jackknife import Bounds
from skcpm._stats.measuring import Measured
from skcpm._stats.mixture import Draws, Mixture
from skcpm._stats.vote_bounds import VoteBounds
from skcpm._stats.votes import cell_counts, item_counts

_BOUNDS_ON_ACCURACY = ["accuracy_ceiling_lower", "accuracy_ceiling_upper"]
OF_ACCURACY = [
    "_plain_true_cp",
    "_plurality_lower",
    "_plurality_upper",
    *_BOUNDS_ON_ACCURACY,
]


class Ceiling(NamedTuple):
    """An estimate, its range and one more rating's score. Each is None if unknown."""

    best: float | None = None
    best_low: float | None = None
    best_high: float | None = None
    rater: float | None = None


def _rater_auc(share: np.ndarray, kappa: np.ndarray) -> np.ndarray:
    return (1 + kappa) / 2


def _most_auc(share: np.ndarray, kappa: np.ndarray) -> np.ndarray:
    """The most is where p is uniform, with any excess piled up at 0, or at 0 and 1."""
    share = np.minimum(share, 1 - share)
    spread = share * (1 - share)
    variance, noise = kappa * spread, (1 - kappa) * spread
    mean_difference = np.select(
        [3 * variance <= share**2, 3 * noise >= share],
        [
            2 * np.sqrt(variance / 3),
            2 * share * (1 - 8 * share**2 / (9 * (share - noise))),
        ],
        2 * spread - 6 * noise**2,
    )
    return 0.5 + mean_difference / (4 * spread)


def _rater_f1(share: np.ndarray, kappa: np.ndarray) -> np.ndarray:
    return share + kappa * (1 - share)


def _most_f1(share: np.ndarray, kappa: np.ndarray) -> np.ndarray:
    return (share + np.sqrt(share**2 + kappa * (1 - share**2))) / (1 + share)


def _least_entropy(share: np.ndarray, kappa: np.ndarray) -> np.ndarray:
    """The log loss is a sum over classes, so each part is scaled to give it as a mean."""
    return -len(share) * xlogy(share, _rater_f1(share, kappa))


def _most_entropy(share: np.ndarray, kappa: np.ndarray) -> np.ndarray:
    low = share * (1 - kappa)
    return -len(share) * (1 - share) * xlogy(low, low) / (1 - low)


def _within(value: Any, low: float | None, high: float | None) -> Any:
    if value is None or low is None or high is None:
        return value
    return min(max(value, low), high)


class Ceilings:
    """The ceilings of the ratings that were `measured`."""

    def __init__(self, measured: Measured) -> None:
        self._measured, self.table = measured, measured.table

    @property
    def are_known(self) -> bool:
        """Whether the design shows the noise that binds the models."""
        return _BOUNDS_ON_ACCURACY[0] in self._measured.reported

    @cached_property
    def draws(self) -> Draws:
        """A sample of the true probabilities of the cells or, between raters, the items."""
        table, ratings = self.table, self.table.ratings
        # Those with one rating count too: why they have no more may depend on it.
        weight = table.balanced(table.weight)
        if not table.is_between:
            return Mixture(cell_counts(ratings), weight).draws()
        item = ratings.items.codes
        if table.has("reliability"):
            weight = weight / ratings.planned_raters
        return Mixture(item_counts(ratings), np.bincount(item, weight)).draws()

    @cached_property
    def classes(self) -> ClassAgreement:
        """The agreement on each class against the rest."""
        return ClassAgreement(self.table)

    @cached_property
    def _votes(self) -> VoteBounds:
        return VoteBounds(self.classes)

    def of(self, measure: str) -> Ceiling:
        """Return the ceiling of a measure that has the role "ceiling"."""
        if not (self.are_known or measure == "majority_accuracy"):
            return Ceiling()
        found: Ceiling = getattr(self, f"_{measure}")()
        return found._replace(best=_within(*found[:3]))

    def _accuracy(self) -> Ceiling:
        lower, upper = (self._measured.reported[name] for name in _BOUNDS_ON_ACCURACY)
        best = _within(best_scores.accuracy(self.draws), lower.value, upper.value)
        rater = self._measured.estimates["_plain_true_cp"].value
        return Ceiling(best, lower.low, upper.high, rater)

    def _roc_auc(self) -> Ceiling:
        if len(self.classes.classes) < 2:
            return Ceiling()
        best = best_scores.roc_auc(self.draws)
        found = self._bounded(best, _rater_auc, _most_auc, VoteBounds.roc_auc, (0.5, 1))
        return found._replace(rater=self.classes.value(_rater_auc))

    def _f1(self) -> Ceiling:
        if len(self.classes.classes) < 2:
            return Ceiling(1.0, rater=1.0)
        best, limits = best_scores.f1(self.draws), (1 / len(self.classes.classes), 1)
        found = self._bounded(best, _rater_f1, _most_f1, VoteBounds.f1, limits)
        return found._replace(rater=self.classes.value(_rater_f1))

    def _log_loss(self) -> Ceiling:
        if len(self.classes.classes) < 2:
            return Ceiling(0.0)
        best = best_scores.log_loss(self.draws)
        limits = 0, float(np.log(len(self.table.ratings.labels)))
        return self._bounded(
            best, _least_entropy, _most_entropy, VoteBounds.log_loss, limits
        )

    def _majority_accuracy(self) -> Ceiling:
        """The majority picks the likeliest class at least as often as one vote does."""
        table = self.table
        design = Design.BETWEEN_RATERS if table.has("shared_items") else Design.RETESTS
        table = replace(table, model=None, design=design, task=Task.RELIABILITY)
        if not table.has("shared_items|repeats"):
            return Ceiling()
        of_items = Ceilings(Measured(table, OF_ACCURACY))
        if not of_items.are_known:
            return Ceiling()
        _, low, high, _ = of_items._accuracy()
        ratings = table.ratings
        if (
            high is not None
            and np.bincount(ratings.items.codes, ratings.size).max() > 2
        ):
            high = 1.0
        if table.stopping_rule:  # The rule then has a say in the majority.
            return Ceiling(None, low, high)
        return Ceiling(best_scores.majority_accuracy(of_items.draws), low, high)

    def _bounded(
        self,
        best: float,
        least: OfMoments,
        most: OfMoments,
        of_votes: Callable[[VoteBounds], tuple[Statistic, Statistic | None]],
        limits: Bounds,
    ) -> Ceiling:
        """Hold `best` to the moments, and give it the outer ends of the narrowest bounds."""
        best = _within(best, *map(self.classes.possible_value, (least, most)))
        lower = [self.classes.bound(least, np.minimum)]
        upper = [self.classes.bound(most, np.maximum)]
        if self._votes.apply:
            below, above = of_votes(self._votes)
            lower.append(below)
            upper += [above] if above else []
        lows = np.array([self.table.estimate(s).low for s in lower], dtype=float)
        highs = np.array([self.table.estimate(s).high for s in upper], dtype=float)
        # Estimated bounds can cross by chance.
        low, high = np.sort(np.clip([lows.max(), highs.min()], *limits)).tolist()
        return Ceiling(best) if np.isnan(low + high) else Ceiling(best, low, high)

    def frame(self, measures: list[str]) -> pd.DataFrame:
        """Return a row for each of `measures`."""
        return pd.DataFrame(
            [{"measure": name, **self.of(name)._asdict()} for name in measures]
        )
