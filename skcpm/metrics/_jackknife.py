"""Averages over cells, with their delete-one-cluster replicates.

A mean comes back as a vector: its value, then its value without each cluster in turn.
Arithmetic on such vectors carries the replicates along, so any function of means gets
its interval from per-cluster sums, with no refit.
"""

from numbers import Real
from typing import NamedTuple

import numpy as np
from scipy import stats

from skcpm._checks import check_option
from skcpm._data.ids import Ids, cell_codes
from skcpm._data.ratings import Ratings


class Estimate(NamedTuple):
    """A value and the ends of its interval, which are None if it has none."""

    value: float
    low: float | None
    high: float | None


def check_confidence_level(level: float) -> None:
    """Refuse a level that is not a probability."""
    if not (isinstance(level, Real) and 0 < level < 1):
        raise ValueError(
            f"confidence_level must lie between 0 and 1, such as 0.95; got {level!r}."
        )


class Jackknife:
    """Average values over units, and leave out each cluster of units in turn.

    Parameters
    ----------
    clusters : Ids
        None of them, for plain means; one; or two that cross, as items and raters do.
    strata : Ids, optional
        Average within each of these first, and then over them.
    level : float
        The confidence level.
    """

    def __init__(
        self, *clusters: Ids, strata: Ids | None = None, level: float = 0.95
    ) -> None:
        check_confidence_level(level)
        self.strata, self.level = strata, level
        self.codes = [cluster.codes for cluster in clusters]
        if len(clusters) == 2:
            self.codes.append(cell_codes(*clusters))
        self._ends = np.cumsum([1, *(codes.max() + 1 for codes in self.codes)])

    @classmethod
    def over_cells(
        cls, ratings: Ratings, *, cluster: str, average: str = "cell", level: float
    ) -> "Jackknife":
        """Leave out items, or groups if given, and with ``"both"`` raters as well."""
        check_option("cluster", cluster, ("item", "both"))
        check_option("average", average, ("cell", "rater"))
        clusters = [ratings.groups or ratings.items]
        if cluster == "both":
            clusters.append(require_raters(ratings, 'cluster="both"'))
        by_rater = average == "rater"
        strata = require_raters(ratings, 'average="rater"') if by_rater else None
        return cls(*clusters, strata=strata, level=level)

    def mean(self, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return the weighted mean, followed by its replicates."""
        if self.strata is not None:
            return self._mean_of_strata(values * weights, weights, self.strata.codes)
        mass = values * weights
        total, weight = mass.sum(), weights.sum()
        parts = [np.array([total / weight])]
        for codes in self.codes:
            left = weight - np.bincount(codes, weights)
            parts.append(_ratio(total - np.bincount(codes, mass), left, weight, np.nan))
        return np.concatenate(parts)

    def _mean_of_strata(
        self, mass: np.ndarray, weights: np.ndarray, strata: np.ndarray
    ) -> np.ndarray:
        total, weight = np.bincount(strata, mass), np.bincount(strata, weights)
        means, n_strata = _ratio(total, weight, weight, 0), np.count_nonzero(weight)
        parts = [np.array([means.sum() / n_strata])]
        for codes in self.codes:
            # A piece is what one cluster takes from one stratum.
            keys, piece = np.unique(codes * len(total) + strata, return_inverse=True)
            cluster, s = np.divmod(keys, len(total))
            left = weight[s] - np.bincount(piece, weights)
            after = _ratio(total[s] - np.bincount(piece, mass), left, weight[s], np.nan)
            change = np.bincount(cluster, np.nan_to_num(after) - means[s])
            lost = np.bincount(cluster, np.isnan(after) & (weight[s] > 0))
            parts.append(_ratio(means.sum() + change, n_strata - lost, 1, np.nan))
        return np.concatenate(parts)

    def n_clusters(self, weights: np.ndarray) -> list[int]:
        """Count the clusters of each kind that hold some of `weights`."""
        return [int(np.count_nonzero(np.bincount(c, weights))) for c in self.codes[:2]]

    def estimate(
        self,
        statistic: np.ndarray,
        n_clusters: list[int],
        *,
        bounds: tuple[float, float] = (-np.inf, np.inf),
        level: float | None = None,
    ) -> Estimate:
        """Give a function of means its interval; `n_clusters` sets Student's t."""
        value = float(statistic[0])
        if min(n_clusters) < 2 or not np.isfinite(statistic).all():
            return Estimate(value, None, None)
        replicates = np.split(statistic, self._ends[:-1])[1:]
        variances = [(len(r) - 1) * r.var() for r in replicates]
        variance, df = _combine(variances, [n - 1 for n in n_clusters])
        half = stats.t.ppf((1 + (level or self.level)) / 2, df) * np.sqrt(variance)
        low, high = np.clip([value - half, value + half], *bounds).tolist()
        return Estimate(value, low, high)


def _combine(variances: list[float], dfs: list[int]) -> tuple[float, float]:
    """Return the variance of a one- or two-way clustering, and its degrees of freedom."""
    if len(variances) == 1:
        return variances[0], dfs[0]
    first, second, both = variances
    variance = max(first + second - both, first, second)
    if not variance:
        return 0.0, min(dfs)
    # Satterthwaite's rule: a dozen raters give a rough variance, however many items.
    df = variance**2 / (first**2 / dfs[0] + second**2 / dfs[1])
    return variance, float(np.clip(df, min(dfs), max(dfs)))


def _ratio(
    top: np.ndarray, bottom: np.ndarray, scale: np.ndarray | float, empty: float
) -> np.ndarray:
    """Divide, with `empty` wherever `bottom` is rounding error beside `scale`."""
    out = np.full(len(bottom), empty, dtype=np.float64)
    return np.divide(top, bottom, out=out, where=bottom > 1e-12 * scale)


def require_raters(ratings: Ratings, setting: str) -> Ids:
    """Return each cell's rater, or name the `setting` that needs them."""
    if ratings.raters is None:
        raise ValueError(f"{setting} needs to know who rated: pass raters.")
    return ratings.raters
