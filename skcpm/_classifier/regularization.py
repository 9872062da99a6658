"""The default network's strengths of regularisation, and the race that picks one."""

from collections.abc import Mapping
from typing import Any, Protocol

#: Arguments of `RaterNet`, whose own defaults are the strong ones.
STRENGTHS: dict[str, dict[str, float]] = {
    "strong": {},
    "medium": {"l1": 0.02, "noise": 0.1, "dropout": 0.25, "l2_sparse": 0.02},
    "light": {"l1": 0, "noise": 0, "dropout": 0.03, "l2": 0.045, "l2_sparse": 0.005},
}
# How far a candidate may be behind the leader's Brier score after the first round.
# A stronger one gets more room, since it learns more slowly and overfits less later.
_STRONGER_MARGIN, _WEAKER_MARGIN = 0.015, 0.005
FIRST_ROUND = 0.25


class Candidate(Protocol):
    """A net that can be trained in stages."""

    def train(self, share: float) -> None:
        """Train until this share of the epochs is done."""

    def brier(self) -> float:
        """Return the Brier score on the left-out items, after the temperature."""


def distinct_strengths(given: dict[str, Any]) -> list[str]:
    """Return the strengths that still differ once the user's values override theirs."""
    varied = {key for params in STRENGTHS.values() for key in params} - {"l2_sparse"}
    return ["strong"] if varied <= given.keys() else list(STRENGTHS)


def race(candidates: Mapping[str, Candidate]) -> str:
    """Return the name of the best candidate, which has then done its planned epochs.

    From strong to weak, they train for a quarter of their epochs. The leader then trains
    to the end, and so does the strongest of those close to it.
    """
    scores = {}
    for name, candidate in candidates.items():
        candidate.train(FIRST_ROUND)
        scores[name] = candidate.brier()
        if scores[name] > min(scores.values()) + _STRONGER_MARGIN:
            break  # It clearly overfits, and a weaker one would overfit more.
    names, leader = list(scores), min(scores, key=scores.__getitem__)
    place, best = names.index(leader), scores[leader]
    close = [name for name in names[:place] if scores[name] <= best + _STRONGER_MARGIN]
    close += [
        name for name in names[place + 1 :] if scores[name] <= best + _WEAKER_MARGIN
    ]
    finalists = [leader, *close[:1]]
    for name in finalists:
        candidates[name].train(1.0)
    return min(finalists, key=lambda name: candidates[name].brier())
