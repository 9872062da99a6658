"""Notice ratings that were added because of earlier answers, as a tie-breaker's are."""

import numpy as np
from scipy.stats import norm

from skcpm._analysis.checks.case import Case
from skcpm._checks import listed
from skcpm._data.ratings import Ratings
from skcpm._messages import Either, Message, Option
from skcpm._stats.cells import CellTable, Statistic, Term
from skcpm._stats.jackknife import CHECK_LEVEL
from skcpm._stats.rare_items import FEW_EVENTS

_ENOUGH_RATINGS = 20_000  # To see that a class is ten times commoner in one part.


def added_ratings(case: Case) -> str | None:
    """Warn if the number of ratings of an item, or of a cell, goes with their agreement.

    A planned design can do that too. So a single metric checks only its own kind of
    pair, and warns only if ratings were added where some disagreed.
    """
    only_if_clear = case.table.cluster is None
    table = case.table if only_if_clear else case.measured.means.plain
    ratings, designs = table.ratings, []
    if ratings.n_out_of_order:
        return _wrong_order(ratings.n_out_of_order)
    if (table.is_between or not only_if_clear) and ratings.raters:
        pairs = table.rater_pairs
        between = Term(pairs.with_others, table.between_by_item.weight)
        designs.append((pairs.n_raters, between))
    if not (table.is_between and only_if_clear):
        designs.append((ratings.size, table.within))
    for size, term in designs:
        if flagged := _classes_rated_again(ratings, size):
            return _second_opinions(flagged)
        used = np.flatnonzero(term.weight > 0)
        sizes = size[used]
        if not len(sizes) or (fewest := sizes.min()) == sizes.max():
            continue
        extended = sizes > fewest
        if only_if_clear and not _only_after_disputes(ratings, term, used, extended):
            continue
        if correlation := _correlation_beyond_chance(table, size, term):
            is_one_cell = ratings.n_cells == len(ratings.items.names)
            of_items = is_one_cell or term is not table.within
            return _warning(table, int(fewest), correlation, of_items)
    return None


def _only_after_disputes(
    ratings: Ratings, term: Term, used: np.ndarray, extended: np.ndarray
) -> bool:
    """Tell whether the `used` cells were `extended` just where no answer was settled.

    An answer is settled if all agree on it, unless it is one that is always checked again.
    """
    answer = np.empty(ratings.n_cells, ratings.code.dtype)
    answer[ratings.entry_cell] = ratings.code
    settled = term.values[used] > 1 - 1e-9
    settled &= np.isin(answer[used], answer[used[settled & ~extended]])
    if np.mean(settled == extended) <= 0.02:
        return True
    # Ratings may be added only where the first ones differ widely.
    return settled[extended].mean() <= 0.02 and settled[~extended].mean() > 0.25


def _classes_rated_again(ratings: Ratings, size: np.ndarray) -> list[object]:
    """List the classes that are common where `size` is 2 or more, and hardly ever alone.

    That is what a second opinion on every positive answer leaves behind.
    """
    if not ratings.labels:
        return []
    some: np.ndarray | slice = slice(None)
    if (n := len(ratings.code)) > _ENOUGH_RATINGS:
        some = np.random.default_rng(0).integers(n, size=_ENOUGH_RATINGS)
    cell, code = ratings.entry_cell[some], ratings.code[some]
    again = size[cell] > 1
    if again.all() or not again.any():
        return []
    votes = None if ratings.times is None else ratings.times[some]
    counts = np.bincount(2 * code + again, votes, 2 * len(ratings.labels)).reshape(
        -1, 2
    )
    alone, paired = (counts / counts.sum(axis=0)).T
    item = ratings.items.codes
    # The ratings of one item go together, so the evidence is counted in items.
    return [
        ratings.labels[c]
        for c in np.flatnonzero(alone < paired / 10)
        if paired[c] * len(np.unique(item[cell[~again]])) >= FEW_EVENTS
        and len(np.unique(item[cell[again & (code == c)]])) >= FEW_EVENTS
    ]


def _second_opinions(classes: list[object]) -> str:
    return (
        f"The answer {listed(classes)} is common among the ratings that are paired, but "
        f"rare among the others. If the first answer decided whether a second was asked "
        f"for, every measure of agreement is biased, and so is epsilon. No option "
        f"corrects that: use only items that were chosen at random to be rated again. If "
        f"they were chosen beforehand, agreement holds only for items like them."
    )


def _correlation_beyond_chance(table: CellTable, size: np.ndarray, term: Term) -> float:
    """Return the correlation of `size` and `term` if it is significant, or else 0."""
    weight, item = term.weight, table.ratings.items.codes
    k, agreement = (v - np.average(v, weights=weight) for v in (size, term.values))
    # Two standard errors must both be small. The jackknife's allows for agreement that
    # is noisier where ratings are few, but is too small if disagreements are rare.
    # The other is the one that a shuffle of the sizes would give.
    unit = item if term is not table.within else np.arange(len(item))
    mass = np.bincount(unit, weight)
    x, y = (
        np.bincount(unit, weight * v)[mass > 0] / mass[mass > 0] for v in (k, agreement)
    )
    correlation = np.corrcoef(x, y)[0, 1] if np.ptp(y) > 1e-9 else 0
    if abs(correlation) * np.sqrt(len(x)) < norm.ppf((1 + CHECK_LEVEL) / 2):
        return 0
    by_item = table.averaged(by=None, cluster="item", average="cell")
    covariance = Statistic(by_item.mean(k * agreement, weight), weight)
    return correlation * by_item.estimate(covariance, CHECK_LEVEL).excludes_zero()


def _wrong_order(n_items: int) -> str:
    return Message(
        "Ratings seem to have been added only where raters disagreed, yet {} kept ratings "
        "that all agree for {:,} such items. So those were not their first ratings, and "
        "the estimates are biased. Say when each rating was given, with {}, or put the "
        "rows or the columns of ratings in that order.",
        Option("first_ratings"),
        n_items,
        Either("order", "--order"),
    )


def _warning(table: CellTable, fewest: int, correlation: float, of_items: bool) -> str:
    option = Option("first_ratings", fewest)
    if not of_items:
        fix: str = f"keep only each rater's first {fewest} ratings of an item"
    elif table.ratings.times is not None:
        template = (
            "counts cannot be corrected: go back to the single ratings, one a row in the "
            "order of rating, and pass {}"
        )
        fix = Message(template, option)
    elif table.ratings.raters and table.has_retests:
        template = "keep only each item's first {} raters ({} would count repeats too)"
        fix = Message(template, fewest, Option("first_ratings"))
    else:
        template = "pass {}, with {} unless the rows are in the order of rating"
        fix = Message(template, option, Either("order", "--order"))
    return Message(
        "{} with more ratings agree {} often than the others. If ratings were added "
        "because of earlier answers, as by a tie-breaker, the estimates are biased and "
        "their intervals wrong; {}. If the numbers of ratings were set beforehand, no "
        "change is needed.",
        "Items" if of_items else "Cells",
        "more" if correlation > 0 else "less",
        fix,
    )
