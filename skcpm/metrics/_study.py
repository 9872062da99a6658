"""What a report says of the ratings alone: their design, and doubts about it."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from skcpm._data.ratings import Ratings
from skcpm.metrics._agreement import between_raters, once_per_item, within_cells
from skcpm.metrics._ceiling import below_chance, ceiling_estimates
from skcpm.metrics._jackknife import Estimate, Jackknife
from skcpm.metrics._lag import Lags
from skcpm.metrics._report import storable
from skcpm.metrics._terms import Terms
from skcpm.metrics._wording import counted

# Several checks run on every report, so each may cry wolf only once in a hundred.
CHECK_LEVEL = 0.99
FEW_CLUSTERS = 30
_FEW_RATERS = 10
UNIT = (0.0, 1.0)


class Study:
    """The selected cells of a study, with the jackknife that gives their intervals."""

    def __init__(
        self,
        ratings: Ratings,
        *,
        cells: str = "all",
        agreement: str = "within_rater",
        average: str = "cell",
        cluster: str = "item",
        confidence_level: float = 0.95,
    ) -> None:
        self.ratings = ratings
        by_rater = average == "rater"
        self.terms = Terms(ratings, cells=cells, agreement=agreement, by_rater=by_rater)
        self.jackknife = Jackknife.over_cells(
            ratings, cluster=cluster, average=average, level=confidence_level
        )
        self._settings = {
            "cluster": cluster,
            "confidence_level": float(confidence_level),
        }

    def settings(self, layout: Any, **more: Any) -> dict[str, Any]:
        """Return the choices behind a report, as JSON can hold them."""
        weights = layout.get("weights")
        if not isinstance(weights, str | None):
            weights = np.asarray(weights, dtype=float).tolist()
        weighted = layout.get("sample_weight") is not None
        return {**self._settings, "weights": weights, "sample_weight": weighted, **more}

    def design(self) -> dict[str, Any]:
        """Count the ratings, and what they are of."""
        ratings = self.ratings
        return {
            "n_ratings": int(ratings.size.sum()),
            "n_items": len(ratings.items.names),
            "n_raters": ratings.raters and len(ratings.raters.names),
            "n_groups": ratings.groups and len(ratings.groups.names),
            "n_cells": ratings.n_cells,
            "n_repeated_cells": int(ratings.repeated.sum()),
            "labels": [storable(label) for label in ratings.labels],
        }

    def notes(self) -> list[str]:
        """Account for the rows that hold no rating."""
        n = self.ratings.n_unrated_rows
        return [f"Left out: {counted(n, 'row')} with no rating."] if n else []

    def estimate(
        self, statistic: np.ndarray, weight: np.ndarray, **options: Any
    ) -> Estimate:
        """Give a statistic its interval, from the clusters that hold some `weight`."""
        return self.jackknife.estimate(
            statistic, self.jackknife.n_clusters(weight), **options
        )

    @cached_property
    def plain_within(self) -> np.ndarray:
        """Each cell's agreement, with no credit for near misses."""
        unweighted = self.ratings.similarity is None
        return (
            self.terms.within if unweighted else within_cells(self.ratings, plain=True)
        )

    def plain_between(self, weight: np.ndarray) -> Any:
        """Pair the raters of each item, with no credit for near misses."""
        if self.ratings.similarity is None and weight is self.terms.pair_weight:
            return self.terms.between
        return between_raters(self.ratings, self.plain_within, weight, plain=True)

    def between_by_item(self, between: Any) -> tuple[np.ndarray, np.ndarray] | None:
        """Return between-rater agreement with each item once, and its cell weights."""
        weight = once_per_item(between, self.terms.eligible)
        if not weight.any():
            return None
        values = between.with_others if self.terms.by_rater else between.pseudo
        return self.jackknife.mean(values, weight), weight

    def ceiling(self, true_cp: Estimate) -> tuple[dict[str, Estimate], list[str]]:
        """Return the bounds on accuracy for a plain True-CP, and any doubt about them."""
        n_classes = len(self.ratings.labels)
        doubts = [below_chance(true_cp.value, n_classes)]
        if true_cp.value > 1 - 1e-12:
            doubts.append(
                "Every pair of ratings agrees, so True-CP's interval has no width and "
                "understates the doubt. Check that repeats are not copies of one row."
            )
        return ceiling_estimates(true_cp, n_classes), list(filter(None, doubts))

    @cached_property
    def _lags(self) -> Lags | None:
        if self.ratings.order is None:
            return None
        return Lags(self.ratings, self.jackknife, self.terms.eligible)

    def lag_tables(self) -> dict[str, pd.DataFrame]:
        """Return agreement by lag, if the order of the ratings is known."""
        return self._lags.tables() if self._lags else {}

    def doubts(self, weight: np.ndarray) -> list[str]:
        """Check the design; `weight` marks the cells that the intervals rest on."""
        checks = [
            *self._few_clusters(weight),
            self._items_are_not_items(),
            self._lag_matters(),
        ]
        if self.ratings.raters and not (self.ratings.row_items or self.ratings.groups):
            checks.append(
                "Raters are given but no items, so every row counts as a new item. If "
                "raters shared items, the intervals are too narrow: pass items."
            )
        return list(filter(None, checks))

    def _few_clusters(self, weight: np.ndarray) -> list[str]:
        unit = "group" if self.ratings.groups else "item"
        counts = self.jackknife.n_clusters(weight)
        limits = zip(counts, (unit, "rater"), (FEW_CLUSTERS, _FEW_RATERS), strict=False)
        return [
            f"The intervals rest on only {counted(n, noun)}, so "
            + (
                "there are none."
                if n < 2
                else f"they are rough; aim for {few} or more."
            )
            for n, noun, few in limits
            if n < few
        ]

    def _items_are_not_items(self) -> str | None:
        """People cannot agree with others more than with themselves, on average."""
        if self.ratings.raters is None:
            return None
        weight = self.terms.eligible * self.ratings.repeated
        between = self.plain_between(weight)
        weight = weight * (between.n_raters > 1)
        if not weight.any():
            return None
        margin = self.jackknife.mean(self.plain_within - between.pseudo, weight)
        estimate = self.estimate(margin, weight, level=CHECK_LEVEL)
        if estimate.high is None or estimate.high >= -1e-12:
            return None
        return (
            f"On the same items, raters agree with themselves {-estimate.value:.3f} less "
            f"than with one another. Check that the item ids name what was rated and "
            f"not a trial position, and that nothing changed between sessions."
        )

    def _lag_matters(self) -> str | None:
        excess = self._lags and self._lags.excess_at_shortest(CHECK_LEVEL)
        if not excess or not excludes_zero(excess):
            return None
        return (
            f"The closest repeats agree {abs(excess.value):.3f} "
            f"{'more' if excess.value > 0 else 'less'} often than the other repeats of "
            f"the same cells, so repeats are not independent draws. Memory makes "
            f"True-CP and epsilon too high, and drift makes them too low."
        )


def excludes_zero(estimate: Estimate) -> bool:
    """Tell whether the whole interval lies to one side of 0, beyond rounding."""
    if estimate.low is None or estimate.high is None:
        return False
    return estimate.low > 1e-12 or estimate.high < -1e-12
