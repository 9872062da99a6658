"""Find the rule by which units got more ratings, from their final answers alone.

Each kind of rule puts the states into groups that share a chance of stopping. EM fits
those chances, and BIC sets each kind against one that looks at no answer.

A rule counts as strict if Σ visits · h(1 − h) is under 0.2 of its value under the kind
that looks at no answer (0.01 for a rule by class), divided by the square of the number
of ratings that it adds at once.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from skcpm._stats.stopping_paths import BySize, Paths, TooManyStates, hashes
from skcpm._stats.stopping_votes import MOST_ANSWERS, Votes

EVIDENCE = 10  # The lead in BIC that shows that the answers had a say.
_MOST_STEPS = 200_000  # Between states. Beyond it, the longest units are left alone.
_MOST_ITERATIONS = 300


class Kind(NamedTuple):
    """What a rule looks at. `key` gives equal numbers to states that it treats alike."""

    name: str
    key: Callable[[np.ndarray], np.ndarray]
    # The softness up to which it is no plan. A plan for one class is the harder to tell.
    strict_below: float


def _pattern(states: np.ndarray) -> np.ndarray:
    """Identify the sorted counts, by how many equal answers each answer has."""
    return hashes((states[:, :, None] == states[:, None, :]).sum(axis=2)).sum(axis=1)


def _mean(states: np.ndarray) -> np.ndarray:
    return states.mean(axis=1)


def _range(states: np.ndarray) -> np.ndarray:
    return states[:, -1] - states[:, 0]


def _binned(
    measure: Callable[[np.ndarray], np.ndarray], edges: np.ndarray, states: np.ndarray
) -> np.ndarray:
    return np.searchsorted(edges + 1e-9, measure(states))


def _kinds(votes: Votes, final: BySize) -> Iterator[Kind]:
    ratings = votes.ratings
    if ratings.axis is None:
        yield Kind("agreement", _pattern, 0.2)
        yield Kind("class", lambda states: hashes(states).sum(axis=1), 0.01)
    else:
        stopped = _mean(final[min(final)])
        ends = np.array([stopped.min() - 1e-6, stopped.max()])
        for edges in (ends, np.quantile(stopped, [0.1, 0.25, 0.5, 0.75, 0.9])):
            yield Kind("level", partial(_binned, _mean, edges), 0.01)
    paired = [size for size in final if 1 < size < max(final)]
    if paired and (
        ratings.axis or (ratings.ranks is not None and len(ratings.ranks) > 2)
    ):
        shares = [0.5, 0.7, 0.8, 0.9, 0.95, 1]
        limits = np.unique(
            np.quantile(_range(final[min(paired)]), shares, method="lower")
        )
        for edges in (*limits[::-1, None], limits):
            yield Kind("range", partial(_binned, _range, edges), 0.2)


@dataclass(frozen=True, eq=False)
class Rule:
    """A fitted rule. `lead` is how far its BIC beats that of the number of answers alone."""

    kind: Kind
    paths: Paths
    h: BySize
    lead: float

    @cached_property
    def visits(self) -> BySize:
        """How many units are expected to have been in each state."""
        return self.paths.visits(self.h, self.paths.reach(self.h))

    def chance_to_stop(self, states: np.ndarray) -> np.ndarray:
        """Return h for any states of one size; 0 for those of a kind never seen."""
        size = states.shape[1]
        if size not in self.h:
            return np.zeros(len(states))
        fitted = pd.Series(self.h[size], self.kind.key(self.paths.states[size]))
        fitted = fitted[~fitted.index.duplicated()]
        return fitted.reindex(self.kind.key(states), fill_value=0.0).to_numpy()

    def follow(self, votes: Votes) -> tuple[BySize, Paths, BySize]:
        """Return the answers of all units that it covers, their paths, and h along them."""
        rows = votes.by_size(votes.size <= self.paths.sizes[-1])
        paths = Paths({size: votes.value[answers] for size, answers in rows.items()})
        h = {size: self.chance_to_stop(states) for size, states in paths.states.items()}
        return rows, paths, h

    @cached_property
    def deciding_sizes(self) -> list[int]:
        """The numbers of answers after which stopping depends on what they were."""
        return [size for size in self.paths.sizes if np.ptp(self.h[size]) > 0.02]

    @property
    def counts_singles(self) -> bool:
        """Whether the first answer decided on a second."""
        return 1 in self.deciding_sizes

    @property
    def n_planned(self) -> int:
        """The fewest answers of a paired unit, but for strays."""
        stops = np.array(
            [self.paths.stops[k].sum() for k in range(2, self.paths.sizes.stop)]
        )
        return 2 + int(np.argmax(stops.cumsum() > 0.01 * stops.sum()))

    def _next_stop(self) -> int:
        later = range(self.n_planned + 1, self.paths.sizes.stop)
        return next((k for k in later if self.paths.stops[k].any()), later.start)

    @property
    def has_exceptions(self) -> bool:
        """Whether units with the same answers were not all treated alike."""
        return any((h % 1).any() for h in self.h.values())

    @property
    def is_strict(self) -> bool:
        """Whether the answers leave so little to chance that no plan would look so."""
        left = whole = 0.0
        for size in self.paths.sizes:
            visits, h = self.visits[size], self.h[size]
            if size > 1 or self.counts_singles:  # A random part may be rated only once.
                left += visits @ (h * (1 - h))
                whole += (visits @ h) * (visits @ (1 - h)) / visits.sum()
        # Several ratings added at once seldom all agree, so a plan then looks the stricter.
        at_once = 1 if self.counts_singles else self._next_stop() - self.n_planned
        return left < self.kind.strict_below * whole / at_once**2


def find_rule(votes: Votes, least_lead: float = EVIDENCE) -> Rule | None:
    """Return the kind of rule that fits best, if it has at least the `least_lead`."""
    for most in (MOST_ANSWERS, 15, 8, 5) if votes.ratings.axis is None else (8, 5):
        if votes.size.min() >= most:
            return None
        final, units = votes.distinct(most)
        if len(final) < 2:
            return None
        try:
            paths = Paths(final, units, _MOST_STEPS)
            break
        except TooManyStates:
            continue
    else:
        return None
    best = None
    for kind in _kinds(votes, final):
        best = _fit(kind, paths, best.lead + 1e-6 if best else least_lead) or best
    return best


def _fit(kind: Kind, paths: Paths, least_lead: float) -> Rule | None:
    """Fit one kind of rule by EM, and give up once it cannot reach the `least_lead`."""
    stops = np.array([paths.stops[size].sum() for size in paths.sizes])
    onward = stops.sum() - stops.cumsum()
    groups = {k: pd.factorize(kind.key(paths.states[k]))[0] for k in paths.sizes}
    n_groups = np.array([group.max() + 1 for group in groups.values()])
    # A few strays can use only a few of the parameters, but each gains much by its own.
    n_parameters = np.minimum(n_groups - 1, 3 * np.minimum(stops, onward)).sum()
    hazards = zip(groups.items(), stops / (stops + onward), strict=True)
    h = {size: np.full(len(group), hazard) for (size, group), hazard in hazards}
    reach = paths.reach(h)
    fit = paths.log_likelihood(h, reach)
    par = fit + n_parameters * np.log(stops.sum()) / 2
    needed = par + least_lead / 2
    if not n_parameters or needed > 0:
        return None
    stopped = {k: np.bincount(group, paths.stops[k]) for k, group in groups.items()}
    for left in range(_MOST_ITERATIONS, 0, -1):
        visits = paths.visits(h, reach)
        for size, group in groups.items():
            came = np.maximum(np.bincount(group, visits[size]), 1e-300)
            h[size] = np.minimum(stopped[size] / came, 1)[group]
        reach = paths.reach(h)
        gain = paths.log_likelihood(h, reach) - fit
        fit += gain
        if gain < 1e-3 or fit + left * gain < needed:
            break
    # EM only creeps towards a rule with no exceptions, so try that rule itself.
    certain = {size: 1.0 * (stopped[size] > 0)[group] for size, group in groups.items()}
    of_certain = paths.log_likelihood(certain, paths.reach(certain))
    if of_certain > fit - 1:
        h, fit = certain, max(fit, of_certain)
    return Rule(kind, paths, h, 2 * (fit - par)) if fit >= needed else None
