"""Undo a stopping rule: drop the added ratings, or weigh each by its chance to be first."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from skcpm._data.first import rank_within
from skcpm._data.first_pairs import FirstPairs
from skcpm._data.ratings import Ratings
from skcpm._stats.stopping_rules import Rule
from skcpm._stats.stopping_votes import Votes


def weighted_by_paths(votes: Votes, rule: Rule) -> Ratings:
    """Return the ratings with each one's chance to have been first."""
    ratings, found = votes.ratings, _first_pairs(votes, rule)
    if not votes.are_raters:
        return replace(ratings, first_of_cell=found)
    item, cell = ratings.items.codes, ratings.entry_cell
    is_known = found.knows(cell)
    share = np.where(
        is_known, np.bincount(cell, found.first), 1 / np.bincount(item)[item]
    )
    weight = ratings.weight * share * found.n_planned
    return replace(ratings, first_of_item=found, weight=weight)


def _first_pairs(votes: Votes, rule: Rule) -> FirstPairs:
    rows, paths, h = rule.follow(votes)
    chances = paths.first_pairs(h, counts_singles=rule.counts_singles)
    n = len(votes.unit)
    first, is_known, pairs = np.zeros(n), np.zeros(n), sparse.csr_array((n, n))
    for size, answers in rows.items():
        own = chances[size][paths.ends[size]]
        first[answers] = own.diagonal(axis1=1, axis2=2)
        is_known[answers] = first[answers].any(axis=1, keepdims=True)
        i, j = np.nonzero(~np.eye(size, dtype=bool))
        where = answers[:, i].ravel(), answers[:, j].ravel()
        pairs += sparse.csr_array((own[:, i, j].ravel(), where), (n, n))
    parts = votes.spread_over_entries()
    return FirstPairs(
        parts @ first,
        sparse.csr_array(parts @ pairs @ parts.T),
        parts @ is_known > 0,
        2 if rule.counts_singles else rule.n_planned,
        rule.counts_singles,
    )


def without_added(votes: Votes, rule: Rule) -> Ratings | None:
    """Return the ratings that every unit would have had, if order or raters show which.

    Unlike the weights, that also holds where the later raters are experts.
    """
    if rule.counts_singles:
        return None
    ratings, order = votes.ratings, votes.ratings.order
    when = None if order is None else order[votes.entries]
    for key in (when, _is_called_in(votes, rule.n_planned)):
        if key is not None and _shows_the_added(votes, rule, key):
            kept = votes.entries[rank_within(votes.unit, key) < rule.n_planned]
            if votes.are_raters:
                cell = ratings.entry_cell
                kept = np.flatnonzero(np.isin(cell, cell[kept]))
            return ratings.take(np.unique(kept))[0]
    return None


def _is_called_in(votes: Votes, n_planned: int) -> np.ndarray | None:
    """Mark the answers of raters who, beyond chance, only rated items that got more."""
    rater = votes.rater
    if rater is None or not votes.are_raters:
        return None
    is_extended = votes.size[votes.unit] > n_planned
    n_answers = np.bincount(rater)
    by_chance = is_extended.mean() ** n_answers * len(n_answers)
    always = np.bincount(rater, is_extended) == n_answers
    return 1.0 * (always & (by_chance < 0.01))[rater]


def _shows_the_added(votes: Votes, rule: Rule, key: np.ndarray) -> bool:
    """Tell whether the answers that `key` puts first are those that led to more.

    A trial number or a rater's id may well say nothing of that. The rule would then often
    have stopped at the answers that it puts first.
    """
    m = rule.n_planned
    rows = votes.by_size(votes.size > m, key).values()
    if not rows or any((key[r[:, m - 1]] == key[r[:, m]]).any() for r in rows):
        return False

    def would_stop(orders: list[np.ndarray]) -> float:
        states = np.sort(votes.value[np.vstack([r[:, :m] for r in orders])])
        return float(rule.chance_to_stop(states).mean())

    rng = np.random.default_rng(0)
    if_shuffled = would_stop([rng.permuted(r, axis=1) for r in rows for _ in range(5)])
    if_right = np.average(rule.h[m], weights=rule.visits[m] * (1 - rule.h[m]) + 1e-300)
    slack = min(if_shuffled - if_right, if_right) / 3 + 0.005
    return bool(would_stop(list(rows)) <= if_right + slack)
