"""Weighted means, with their leave-one-cluster-out replicates.

A mean comes back as a vector: its value, then its value without each cluster in turn.
Arithmetic on such vectors carries the replicates along, so any function of means gets
its interval from per-cluster sums, with no refit.
"""

from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import accumulate, chain, pairwise
from math import cbrt
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy.special import gammaincinv, stdtrit

from skcpm._data.ids import Ids, cell_codes

Bounds: TypeAlias = tuple[float, float]
Counts: TypeAlias = Sequence[np.ndarray | int]  # As `Jackknife.n_clusters` gives them.
UNIT, POSITIVE, UNBOUNDED = (0.0, 1.0), (0.0, np.inf), (-np.inf, np.inf)
SIGNED, AT_MOST_ONE = (-1.0, 1.0), (-np.inf, 1.0)
# With fewer clusters than this, the variance itself is only roughly known.
FEW_CLUSTERS = 30
FEW_RATERS = 10  # Fewer than this say too little of how other raters would differ.
# Up to eight checks run on one report, and together they should raise a false alarm in
# at most 5% of studies.
CHECK_LEVEL = 0.995
_ROUNDING = 1e-12
# A cluster is a stray if its influence is this many standard deviations of the others'.
_STRAY, _MOST_STRAYS = 10, 5


class QuestionLevel(float):
    """The confidence level of one question among several.

    It lies so far out in the tails that every interval must allow for skewness.
    """


class Estimate(NamedTuple):
    """A value and the ends of its interval, which are None if it has none."""

    value: float
    low: float | None
    high: float | None

    def excludes_zero(self) -> bool:
        """Tell whether the whole interval lies to one side of 0."""
        if self.low is None or self.high is None:
            return False
        return self.low > 0 or self.high < 0

    def is_positive(self) -> bool:
        """Tell whether the whole interval lies above 0."""
        return self.value > 0 and self.excludes_zero()

    def is_negative(self) -> bool:
        """Tell whether the whole interval lies below 0."""
        return self.value < 0 and self.excludes_zero()


def with_ends(estimates: Mapping[str, Estimate | np.ndarray]) -> dict[str, Any]:
    """Name each estimate, then its ``_low`` and ``_high``: a table's row, or its columns."""
    columns = (name + end for name in estimates for end in ("", "_low", "_high"))
    return dict(zip(columns, chain(*estimates.values()), strict=True))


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
    by : Ids, optional
        Keep these subgroups apart. A mean then starts with a value for each of them,
        and has a replicate for each cluster within each of them.
    level : float
        The confidence level.
    partners : ndarray, optional
        Rows of two units that form a pair. Where the second clustering leaves out one
        of them, no pair remains, so the other goes too.
    adds_excess : bool
        Whether the second clustering adds only the variance that it has beyond its
        units' own. Where terms come from pairs of units, that counts each pair once.
    has_strays : bool
        Whether terms are unbounded, so that a few clusters can dwarf the rest.
    """

    def __init__(
        self,
        *clusters: Ids,
        strata: Ids | None = None,
        by: Ids | None = None,
        level: float = 0.95,
        partners: np.ndarray | None = None,
        adds_excess: bool = False,
        has_strays: bool = False,
    ) -> None:
        check_confidence_level(level)
        self.by, self.level = by, level
        self._adds_excess, self._has_strays = adds_excess, has_strays and by is None
        self.n_subgroups = 1 if by is None else len(by.names)
        self.strata = None if strata is None else cell_codes(by, strata)
        if len(clusters) == 2:
            crossed = cell_codes(*clusters)
            clusters = (*clusters, Ids(crossed, np.arange(crossed.max() + 1)))
        self._codes = [cell_codes(by, cluster) for cluster in clusters]
        self._owners = [self._subgroup_of(codes) for codes in self._codes]
        # For each clustering, which cluster leaves out which unit.
        self._members: list[tuple[np.ndarray, np.ndarray | slice]] = [
            (codes, slice(None)) for codes in self._codes
        ]
        if partners is not None and len(partners) and by is None:
            units = np.r_[np.arange(len(self._codes[0])), partners[:, ::-1].ravel()]
            self._members[1:] = [
                (np.r_[codes, codes[partners.ravel()]], units)
                for codes in self._codes[1:]
            ]
        ends = accumulate([0, self.n_subgroups, *map(len, self._owners)])
        self._parts = [slice(start, end) for start, end in pairwise(ends)]
        self._last = (np.empty(0),) * 3

    def _subgroup_of(self, codes: np.ndarray) -> np.ndarray:
        subgroup = np.zeros(codes.max() + 1, np.intp)
        if self.by is not None:
            subgroup[codes] = self.by.codes
        return subgroup

    def _sums(self, values: np.ndarray) -> np.ndarray:
        """Return each subgroup's sum, followed by its replicates."""
        if self.by is None:
            total = values.sum(keepdims=True)
        else:
            total = np.bincount(self.by.codes, values, self.n_subgroups)
        rests = [
            (total if self.by is None else total[owner])
            - np.bincount(codes, values[units])
            for (codes, units), owner in zip(self._members, self._owners, strict=True)
        ]
        return np.concatenate([total, *rests])

    def mean(self, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return the weighted mean, followed by its replicates."""
        mass = values * weights
        if self.strata is not None:
            return self._mean_of_strata(mass, weights, self.strata)
        if weights is not self._last[0]:  # Successive means often share their weights.
            sums = self._sums(weights)
            self._last = weights, sums, self.without_replicates(sums)
        return _ratio(self._sums(mass), *self._last[1:])

    def _mean_of_strata(
        self, mass: np.ndarray, weights: np.ndarray, strata: np.ndarray
    ) -> np.ndarray:
        total, weight = np.bincount(strata, mass), np.bincount(strata, weights)
        means = np.nan_to_num(_ratio(total, weight, 0))
        subgroup = self._subgroup_of(strata)
        sums, counts = np.bincount(subgroup, means), np.bincount(subgroup, weight > 0)
        parts = [_ratio(sums, counts, 1)]
        for (codes, units), owner in zip(self._members, self._owners, strict=True):
            # A piece is the intersection of one cluster and one stratum.
            keys, piece = np.unique(
                codes * len(total) + strata[units], return_inverse=True
            )
            cluster, s = np.divmod(keys, len(total))
            left = weight[s] - np.bincount(piece, weights[units])
            after = _ratio(total[s] - np.bincount(piece, mass[units]), left, weight[s])
            change = np.bincount(cluster, np.nan_to_num(after) - means[s])
            emptied = np.bincount(cluster, np.isnan(after) & (weight[s] > 0))
            parts.append(_ratio(sums[owner] + change, counts[owner] - emptied, 1))
        return np.concatenate(parts)

    def without_replicates(self, statistic: np.ndarray) -> np.ndarray:
        """Return `statistic` as a constant: each replicate is the value itself."""
        return statistic[np.concatenate([np.arange(self.n_subgroups), *self._owners])]

    def positions_of(self, part: "Jackknife", units: np.ndarray) -> np.ndarray:
        """Return where each entry of a mean from `part` belongs in a mean from here.

        `part` is the jackknife of some `units` alone. Neither has subgroups.
        """
        positions, start = [np.zeros(1, np.intp)], 1
        for codes, owner, own in zip(
            self._codes, self._owners, part._codes, strict=True
        ):
            positions.append(np.empty(own.max() + 1, np.intp))
            positions[-1][own] = start + codes[units]
            start += len(owner)
        return np.concatenate(positions)

    def n_clusters(self, weights: np.ndarray) -> list[np.ndarray]:
        """Count each subgroup's clusters, of each kind, that hold some of `weights`."""
        return [
            np.bincount(owner[np.bincount(codes, weights) > 0], None, self.n_subgroups)
            for codes, owner in zip(self._codes[:2], self._owners, strict=False)
        ]

    def estimates(
        self,
        statistic: np.ndarray,
        n_clusters: Counts,
        *,
        bounds: Bounds = UNBOUNDED,
        level: float | None = None,
        shifts: Sequence[float | np.ndarray] = (),
        skewed: bool = False,
        unit: float = 1,
    ) -> np.ndarray:
        """Return each subgroup's value and interval; `n_clusters` sets Student's t.

        Each of `shifts` is the effect of one more cluster of a rare kind. The end on its
        side becomes that of a sample with such a cluster. `skewed` moves out the end on
        the side of a long tail, which matters at the high levels of joint intervals.
        The result is multiplied by `unit`, after ends that are 0 but for rounding become 0.
        """
        finite = np.where(np.isfinite(statistic), statistic, np.nan)
        value, *replicates = (finite[part] for part in self._parts)
        dfs = [np.where(np.asarray(n) > 1, n - 1, np.nan) for n in n_clusters]
        variances = list(map(_variance, replicates, self._owners))
        variance, df = _combine(variances, dfs, self._adds_excess)
        tail = (1 - (level or self.level)) / 2
        t = stdtrit(df, 1 - tail)
        down, up = (
            reduce(pick, shifts, np.zeros(1)) for pick in (np.minimum, np.maximum)
        )
        below = above = t
        if skewed or isinstance(self.level, QuestionLevel):
            skew = _skewness(replicates[0], self._owners[0])
            sides = map(_critical_values, t.tolist(), skew.tolist())
            below, above = np.array(list(sides)).T
        low = value + down - below * np.sqrt(variance + down**2)
        high = value + up + above * np.sqrt(variance + up**2)
        if self._has_strays and variances[0][0] > 0:
            influence = _influence(replicates[0], self._owners[0])
            reach = t * np.sqrt(variance / variances[0])
            low = np.maximum(low, value - _reach_without_strays(influence, reach, tail))
            high = np.minimum(
                high, value + _reach_without_strays(-influence, reach, tail)
            )
        ends = np.where(np.abs([low, high]) < _ROUNDING, 0, [low, high])
        return unit * np.column_stack(np.clip([value, *ends], *bounds))

    def estimate(
        self, statistic: np.ndarray, n_clusters: Counts, **how: Any
    ) -> Estimate:
        """Return the only row of `estimates`, where there are no subgroups."""
        value, *ends = self.estimates(statistic, n_clusters, **how)[0].tolist()
        return Estimate(value, *(None if np.isnan(end) else end for end in ends))


def _influence(replicates: np.ndarray, subgroup: np.ndarray) -> np.ndarray:
    mean = np.bincount(subgroup, replicates) / np.bincount(subgroup)
    return mean[subgroup] - replicates


def _variance(replicates: np.ndarray, subgroup: np.ndarray) -> np.ndarray:
    if not subgroup.any():
        return (len(replicates) - 1) * replicates.var(keepdims=True)
    n = np.bincount(subgroup)
    return (n - 1) / n * np.bincount(subgroup, _influence(replicates, subgroup) ** 2)


def _skewness(replicates: np.ndarray, subgroup: np.ndarray) -> np.ndarray:
    """Return the skewness of the estimate itself, not of one cluster's terms."""
    if not subgroup.any():
        influence = replicates.sum() / len(replicates) - replicates
        spread = float(influence @ influence) ** 1.5
        return np.array(
            [influence * influence @ influence / spread if spread > 0 else 0.0]
        )
    influence = _influence(replicates, subgroup)
    squares = influence**2
    cubes = np.bincount(subgroup, squares * influence)
    return np.nan_to_num(_ratio(cubes, np.bincount(subgroup, squares) ** 1.5, 0))


def _critical_values(t: float, skew: float) -> tuple[float, float]:
    """Return those below and above: on the long tail's side, Hall's (1992) if it is larger."""
    a = max(abs(skew) / 3, 1e-6)
    hall = (1 - cbrt(1 - 3 * a * (t + a / 2))) / a
    # Past its inflection the cube root soars, and lengths beyond 2t add no coverage.
    longer = min(max(hall, t), 2 * t)
    return longer if skew < 0 else t, longer if skew > 0 else t


def _reach_without_strays(
    influence: np.ndarray, t: np.ndarray, tail: float
) -> np.ndarray | float:
    """Return how far below an estimate the truth can lie, if a few clusters raise it hugely.

    They swell the variance so much that a symmetric interval reaches far below the value
    without them. So the lower end of the others is added to that of the strays' own sum,
    which is taken for a gamma variable, as by Fay and Feuer (1997).
    """
    if len(influence) < 4 * _MOST_STRAYS:
        return np.inf
    usual = np.partition(influence, -_MOST_STRAYS)[:-_MOST_STRAYS]
    is_stray = influence > usual.mean() + _STRAY * usual.std() + _ROUNDING
    if not is_stray.any():
        return np.inf
    others = influence[~is_stray]
    strays = influence[is_stray] - others.mean()
    total, scale = strays.sum(), strays @ strays / strays.sum()
    least = scale * gammaincinv(total / scale, tail)
    return total - least + t * others.std() * np.sqrt(len(influence))


def _combine(
    variances: list[np.ndarray], dfs: list[np.ndarray], adds_excess: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the variance of a one- or two-way clustering, and its degrees of freedom."""
    if len(variances) == 1:
        return variances[0], dfs[0]
    first, second, both = variances
    variance = first + np.maximum(second - both, 0)
    if not adds_excess:
        variance = np.maximum(variance, second)
    # Satterthwaite's rule: a dozen raters give a rough variance, however many items.
    df = _ratio(variance**2, first**2 / dfs[0] + second**2 / dfs[1], 0)
    return variance, np.clip(np.nan_to_num(df), np.minimum(*dfs), np.maximum(*dfs))


def _ratio(
    top: np.ndarray, bottom: np.ndarray, scale: np.ndarray | float
) -> np.ndarray:
    """Divide, with NaN wherever `bottom` is rounding error beside `scale`."""
    out = np.full(len(bottom), np.nan)
    return np.divide(top, bottom, out=out, where=bottom > 1e-12 * scale)
