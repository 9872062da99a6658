"""A fitted stopping rule, in words."""

import numpy as np

from skcpm._checks import listed
from skcpm._stats.rare_items import FEW_EVENTS
from skcpm._stats.stopping_rules import Rule
from skcpm._stats.stopping_votes import Votes


def describe(votes: Votes, rule: Rule) -> str:
    """Say who got more ratings, as a clause in the past tense."""
    is_retest = votes.ratings.raters and not votes.are_raters
    got = "raters rated an item again" if is_retest else "items got more ratings"
    size = min(rule.deciding_sizes, default=rule.n_planned)
    first = "the first answer" if size == 1 else f"the first {size} answers"
    if not rule.deciding_sizes:
        return f"{got} much alike, whatever {first}"
    if needed := _needed_to_agree(rule):
        if rule.paths.sizes[-1] == 3:
            return f"{got} where the first two differed, as from a tie-breaker"
        return f"{got} until {needed} agreed"
    states, h, visits = rule.paths.states[size], rule.h[size], rule.visits[size]
    goes_on = h < np.average(h, weights=visits)
    where = (
        f"where {first} {_condition(votes, rule.kind.name, states, goes_on, visits)}"
    )
    there, elsewhere = (
        1 - np.average(h[part], weights=visits[part] + 1e-300)
        for part in (goes_on, ~goes_on)
    )
    if there - elsewhere > 0.99:
        return f"{got} {where}"
    return (
        f"{got} in {there:.0%} of cases {where}, and in {elsewhere:.0%} of the others"
    )


def _needed_to_agree(rule: Rule) -> int | None:
    """Return k, if units stopped just when k of their answers were the same."""
    needed = rule.deciding_sizes[0]
    for size in range(needed, rule.paths.sizes[-1]):
        states = rule.paths.states[size]
        most = (states[:, :, None] == states[:, None, :]).sum(axis=2).max(axis=1)
        if rule.visits[size] @ np.abs(rule.h[size] - (most >= needed)) > 0.5:
            return None
    return needed


def _condition(
    votes: Votes, kind: str, states: np.ndarray, goes_on: np.ndarray, visits: np.ndarray
) -> str:
    """Say what the states that more often `goes_on` have in common."""
    ratings, size = votes.ratings, states.shape[1]
    spread, mean = np.ptp(states, axis=1), states.mean(axis=1)
    if kind == "level":
        return f"had a {'high' if mean[goes_on].mean() > mean.mean() else 'low'} value"
    if size > 1 and (goes_on == (spread > 0)).all():
        return "differed"
    if size > 1 and (goes_on == (spread == 0)).all():
        return "agreed"
    if kind == "range" and spread[goes_on].min() > (limit := spread[~goes_on].max()):
        if ratings.axis:
            return f"were more than {limit * ratings.axis.step:.3g} apart"
        return f"were at least {limit + 1:.0f} points apart"
    if kind != "class":
        return "agreed in a certain pattern" if kind == "agreement" else "lay close"
    only_there = np.setdiff1d(states[goes_on], states[~goes_on])
    if (np.isin(states, only_there).any(axis=1) == goes_on).all():
        return f"{'was' if size == 1 else 'included'} {_either(votes, only_there)}"
    commonest = states[np.argmax(visits * goes_on)]
    return f"were certain ones, such as {listed(_labels(votes, commonest))}"


def _labels(votes: Votes, values: np.ndarray) -> list[object]:
    labels, ranks = votes.ratings.labels, votes.ratings.ranks
    label_at = dict(
        zip(range(len(labels)) if ranks is None else ranks, labels, strict=True)
    )
    return [label_at[int(value)] for value in values]


def _either(votes: Votes, values: np.ndarray) -> str:
    return ("one of " if len(values) > 1 else "") + listed(_labels(votes, values))


def never_paired(votes: Votes, rule: Rule) -> str:
    """Say so if different answers all but always stop at one rating, and are common."""
    if not rule.counts_singles:
        return ""
    h, visits = rule.h[1], rule.visits[1]
    stops = h > 0.9
    unchecked = stops & (visits * (1 - h) < FEW_EVENTS / 2)
    # Every disputed pair among them has an answer other than the commonest.
    others = visits[unchecked].sum() - visits[unchecked].max(initial=0)
    if 2 * others <= 0.015 * visits.sum():
        return ""
    if votes.ratings.axis:
        return "the other values were hardly ever rated again"
    names = listed(_labels(votes, np.sort(rule.paths.states[1][unchecked, 0])))
    return f"a dispute between the answers {names} could hardly ever be seen"
