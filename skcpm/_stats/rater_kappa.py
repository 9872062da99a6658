"""Each rater's kappa with the others, and the raters who are far below the rest."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.special import ndtr, stdtrit

from skcpm._data.first import rank_within
from skcpm._data.ids import Ids, cell_codes, factorize
from skcpm._data.ratings import Ratings
from skcpm._stats import cross_kappa
from skcpm._stats.cells import CellTable, Design
from skcpm._stats.contrasts import joint_level
from skcpm._stats.cross_kappa import Sides
from skcpm._stats.jackknife import SIGNED, with_ends
from skcpm._stats.rare_items import FEW_EVENTS
from skcpm._stats.stopping_turns import raters_keep_turns

_ONE_STANDARD_ERROR = 2 * ndtr(1) - 1  # As a confidence level.


def is_hidden_by_stopping(ratings: Ratings) -> bool:
    """Tell whether a stopping rule leaves no fair sample of each rater's pairs."""
    found = ratings.first_of_item
    return bool(found and (found.counts_singles or raters_keep_turns(ratings)))


class RaterKappa:
    """Cohen's kappa between each rater and the other raters of the same items."""

    def __init__(self, table: CellTable) -> None:
        ratings, self.table, self.weight = table.ratings, table, table.between.weight
        each = table.averaged(by=ratings.raters, cluster="item", average="cell")
        self.jackknife, n_raters = each.jackknife, each.jackknife.n_subgroups
        own = cross_kappa.votes(ratings)
        self.others = cross_kappa.votes_of_others(table, own)
        sides = Sides(own, self.others, cross_kappa.similarity_of(ratings))
        by_chance = cross_kappa.chance(self.jackknife, sides, self.weight)
        agreement = self.jackknife.mean(table.rater_pairs.with_others, self.weight)
        self.replicates = cross_kappa.beyond(agreement, by_chance)
        if is_hidden_by_stopping(ratings):
            self.replicates *= np.nan
        self.value, self._room = self.replicates[:n_raters], 1 - by_chance[:n_raters]
        (self.n_clusters,) = self.jackknife.n_clusters(self.weight)

    @cached_property
    def _standard_error(self) -> np.ndarray:
        """The jackknife's, but no less than the other raters' variance implies.

        A rater who never met the rare class has a kappa of 0 in every replicate.
        """
        as_normal = np.full(len(self.value), np.inf)
        value, _, high = self.jackknife.estimates(
            self.replicates, [as_normal], level=_ONE_STANDARD_ERROR
        ).T
        own = (high - value) ** 2
        known = np.isfinite(own) & (self.n_clusters > 1)
        if not known.any():
            return np.full(len(own), np.nan)
        evidence = np.where(np.isfinite(value), self.n_clusters * self._room**2, np.nan)
        typical = np.average((own * evidence)[known], weights=self.n_clusters[known])
        return np.sqrt(np.fmax(own, typical / evidence))

    def _reach(self, probability: float) -> np.ndarray:
        df = np.where(self.n_clusters > 1, self.n_clusters - 1, np.nan)
        return stdtrit(df, probability) * self._standard_error

    def columns(self) -> dict[str, np.ndarray]:
        """Return each rater's kappa, and the ends of its interval."""
        reach = self._reach((1 + self.table.confidence_level) / 2)
        ends = np.clip([self.value - reach, self.value + reach], *SIGNED)
        return with_ends({"kappa_with_others": np.array([self.value, *ends])})

    @cached_property
    def flagged(self) -> np.ndarray:
        """Whether each rater is clearly below half of the median rater's kappa.

        That takes over a standard error below the half, and a gap to the median itself
        that chance would leave in none of so many raters.
        """
        tested = np.isfinite(self.value) & (self.n_clusters >= FEW_EVENTS)
        median = np.median(self.value[tested]) if tested.any() else 0
        if median <= 0:
            return np.zeros(len(tested), bool)
        level = joint_level(self.table.confidence_level, int(tested.sum()))
        is_low = self.value + self._standard_error < median / 2
        return tested & is_low & (self.value + self._reach(level) < median)


def with_places_as_raters(table: CellTable) -> CellTable | None:
    """Return a table with a row for each rating, whose rater is its place in its item.

    In a matrix of ratings that is its column. It is None where places say nothing: for
    counts, for sorted votes, and for votes that a rule added in an unknown order.
    """
    ratings, cell = table.ratings, table.ratings.entry_cell
    if ratings.times is not None or ratings.first_of_cell is not None:
        return None
    if _are_sorted(cell, ratings.code):
        return None
    place = rank_within(cell)
    if ratings.column is not None and ratings.n_cells == len(ratings.cell):
        place = ratings.column

    def by_rating(ids: Ids | None) -> Ids | None:
        return ids and Ids(ids.codes[cell], ids.names)

    rows = np.arange(len(cell))
    each = replace(
        ratings,
        cell=rows,
        row=slice(None),
        example=rows,
        weight=ratings.weight[cell],
        row_items=by_rating(ratings.items),
        row_raters=factorize(place + 1),
        row_groups=by_rating(ratings.groups),
    )
    return replace(table, ratings=each, model=None, design=Design.BETWEEN_RATERS)


def _are_sorted(cell: np.ndarray, code: np.ndarray) -> bool:
    """Tell whether equal ratings always stand together, though they need not."""
    order = np.argsort(cell, kind="stable")
    key = cell_codes(factorize(cell), factorize(code))[order]
    n_runs, n_distinct = np.count_nonzero(np.diff(key)) + 1, len(np.unique(key))
    could_part = np.bincount(cell)[cell[order]] > np.bincount(key)[key]
    return n_runs == n_distinct and bool(
        (could_part & (np.bincount(key)[key] > 1)).any()
    )
