"""The paths by which a unit's answers can have come to be what they are.

Under any distribution, every order of the same answers is equally likely. So given the
final answers, their order depends on the stopping rule alone (Girshick, Mosteller and
Savage, 1946). A state is a set of answers, held as a sorted row. A rule is the chance h
of stopping in each state. Both are kept in dicts, by the number of answers.
"""

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np
import pandas as pd

BySize: TypeAlias = dict[int, np.ndarray]


def hashes(values: np.ndarray) -> np.ndarray:
    """Return numbers whose sum identifies a set of `values`, whatever their order."""
    mixed = pd.util.hash_array(values.ravel() + 0.0, categorize=False)
    return mixed.reshape(values.shape) + np.uint64(1)


class TooManyStates(Exception):
    """The paths would take too long to follow."""


class Paths:
    """All the states that lead to the `final` ones, in which so many `units` ended."""

    def __init__(
        self, final: BySize, units: BySize | None = None, most_steps: float = np.inf
    ) -> None:
        self.states: BySize = {}
        self.parents: BySize = {}  # Each state without each of its answers in turn.
        self.ends: BySize = {}  # Where each of `final` is among the states.
        self.stops: BySize = {}
        self.sizes = range(min(final), max(final) + 1)
        earlier = np.empty((0, max(final)))
        for size in range(max(final), 0, -1):
            own = final.get(size, earlier[:0])
            rows = np.vstack([own, earlier])
            _, first, state = np.unique(
                hashes(rows).sum(axis=1), return_index=True, return_inverse=True
            )
            most_steps -= len(first) * size
            if most_steps < 0:
                raise TooManyStates
            self.states[size], self.ends[size] = rows[first], state[: len(own)]
            self.parents[size + 1] = state[len(own) :].reshape(-1, size + 1)
            weight = units.get(size) if units else None
            self.stops[size] = np.bincount(self.ends[size], weight, len(first))
            without = self.states[size][:, _without_each(size)]
            earlier = without.reshape(len(first) * size, size - 1)

    def reach(self, h: BySize) -> BySize:
        """Return the share of the orders of each state's answers that get so far."""
        reach = {self.sizes[0]: np.ones(len(self.states[self.sizes[0]]))}
        for size in self.sizes[1:]:
            onward = reach[size - 1] * (1 - h[size - 1])
            reach[size] = onward[self.parents[size]].sum(axis=1) / size
        return reach

    def log_likelihood(self, h: BySize, reach: BySize) -> float:
        """Return the part of the log-likelihood that depends on the rule."""
        total = 0.0
        for size in self.sizes:
            chance = np.maximum(h[size] * reach[size], 1e-300)
            total += self.stops[size] @ np.log(chance)
        return total

    def visits(self, h: BySize, reach: BySize) -> BySize:
        """Return how many units are expected to have been in each state."""
        visits = {self.sizes[-1]: self.stops[self.sizes[-1]]}
        for size in reversed(self.sizes[:-1]):
            back = visits[size + 1] / np.maximum(reach[size + 1], 1e-300) / (size + 1)
            parents = self.parents[size + 1].ravel()
            came = np.bincount(parents, back.repeat(size + 1), len(h[size]))
            visits[size] = self.stops[size] + came * reach[size] * (1 - h[size])
        return visits

    def excess_stops(self, h: BySize) -> BySize:
        """Return, for a unit that ends in each state, 1 minus the sum of h along its path.

        Under the rule its mean is 0, among units of any kind that is known beforehand.
        """
        excess = {1: 1 - h[1]}
        for size, last in self._last_answers(h):
            excess[size] = (last * excess[size - 1][self.parents[size]]).sum(
                axis=1
            ) - h[size]
        return excess

    def _last_answers(self, h: BySize) -> Iterator[tuple[int, np.ndarray]]:
        """Yield each size from 2, and the chance that each answer of a state came last."""
        reach = np.ones(len(self.states[1]))
        for size in range(2, self.sizes.stop):
            last = (reach * (1 - h[size - 1]))[self.parents[size]]
            reach = last.mean(axis=1)
            yield size, last / np.maximum(size * reach, 1e-300)[:, None]

    def first_pairs(self, h: BySize, *, counts_singles: bool) -> BySize:
        """Return, for each state, the chance that its answers i and j came first and second.

        The diagonal has the chance that answer i came first. A state that the rule never
        reaches has only zeros. `h` must have every size from 1.
        """
        chances = {1: np.ones((len(self.states[1]), 1, 1))}
        for size, last in self._last_answers(h):
            parents = self.parents[size]
            own = chances[size] = np.zeros((len(parents), size, size))
            for j, rest in enumerate(_without_each(size)):
                before = chances[size - 1][parents[:, j]]
                own[:, rest[:, None], rest] += last[:, j, None, None] * before
            if size == 2:
                completed = 1 - h[1][parents].mean(axis=1) if counts_singles else 1
                own[:, 0, 1], own[:, 1, 0] = last.T[::-1] / np.maximum(
                    completed, 1e-300
                )
        return chances


def _without_each(size: int) -> np.ndarray:
    """Return the positions up to `size`, once without each of them."""
    return np.nonzero(~np.eye(size, dtype=bool))[1].reshape(size, size - 1)
