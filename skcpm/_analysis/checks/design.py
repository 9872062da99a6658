"""Checks of the ratings' design, which need no model."""

import numpy as np

from skcpm._analysis.checks.case import Case, Doubt, Note
from skcpm._checks import counted
from skcpm._messages import Choice, Message, Option, joined
from skcpm._stats.accuracy_ceiling import is_below_guessing
from skcpm._stats.agreement import between_raters
from skcpm._stats.cells import Statistic
from skcpm._stats.jackknife import CHECK_LEVEL, FEW_CLUSTERS, FEW_RATERS
from skcpm._stats.lags import MOST_PARTNERS

_NOTABLE_EXCESS = 0.2  # As a share of the noise.
_SURE = 0.9999  # A refusal needs more evidence than a warning.


def unrated_rows(case: Case) -> str | None:
    n = case.table.ratings.n_unrated_rows
    return f"Left out: {counted(n, 'row')} with no rating." if n else None


def later_ratings(case: Case) -> str | None:
    n, given = case.table.ratings.n_later_ratings, case.study.given
    if not n:
        return None
    order = "of the rows" if given.get("order") is None else "given"
    return (
        f"Left out: {counted(n, 'rating')} after each item's first "
        f"{given['first_ratings']}, taken in the order {order}."
    )


def duplicated_rows(case: Case) -> str | None:
    table = case.table
    if not table.n_stray_repeats or table.has_retests:
        return None
    return (
        f"With {counted(table.n_stray_repeats, 'repeated cell')} that may well come from "
        f"duplicated rows, the study is treated as having no retests."
    )


def stray_repeats(case: Case) -> str | Doubt | None:
    """Duplicated rows would pass for perfectly consistent raters."""
    table = case.table
    if table.has_retests or not table.n_stray_repeats:
        return None
    values, weight = table.within
    all_agree = (values[weight > 0] > 1 - 1e-9).all()
    cause = (
        f"{table.n_stray_repeats:,} of the {table.ratings.n_cells:,} cells are repeated, "
        f"perhaps by mistake{', since none differs' if all_agree else ''}, and "
        f"{table.scale.noise_name} would rest on them alone."
    )
    advice = "If they are duplicated rows, drop them, and collect real repeats."
    if table.has("shared_items"):
        advice = table.advice_without_retests()
    text = joined([cause, advice])
    # A few repeats that differ are no copies, and a report's interval shows their worth.
    has_interval = table.cluster is not None
    return Doubt(text) if table.with_noise and (all_agree or not has_interval) else text


def no_pairs(case: Case) -> str | Note | None:
    if case.table.pairs.weight.any():
        return None
    text = case.table.why_unpaired()
    return Note(text) if case.study.noun else text  # A ranking needs no noise.


def no_noise(case: Case) -> str | None:
    values, weight = case.table.true
    if np.average(values, weights=weight) <= 1 - 1e-12:
        return None
    return (
        "Every pair of ratings agrees, so the data show no noise at all. Check that "
        "repeats are not copies of one row."
    )


def agreement_below_guessing(case: Case) -> str | Note | None:
    """Items near a coin toss often get there by chance."""
    true_cp = case.measured.estimates.get("_plain_true_cp")
    n_classes = len(case.table.ratings.labels)
    if true_cp is None:
        return None
    if is_below_guessing(case.measured.estimates, n_classes):
        return (
            f"Ratings agree {true_cp.value:.1%} of the time, clearly below the "
            f"1/{n_classes} of pure guessing. So they are not draws from one distribution, "
            f"as when each item has a harsh and a lenient rater, and they set no ceiling."
        )
    text = below_chance(true_cp.value, n_classes)
    return Note(text) if text and true_cp.high is not None else text


def below_chance(true_cp: float, n_classes: int) -> str | None:
    """Say so if `true_cp` is lower than any distribution's."""
    if true_cp >= 1 / n_classes - 1e-12:
        return None
    return (
        f"True-CP is estimated at {true_cp:.3f}, below the 1/{n_classes} of pure "
        f"guessing, so the accuracy ceiling uses 1/{n_classes}."
    )


def one_class(case: Case) -> str | None:
    if case.measured.estimates.keys() & {"kappa", "between_rater_kappa"}:
        return None
    return "Every paired rating is of one class, so kappa is not defined."


def few_items(case: Case) -> str | None:
    noun = "group" if case.table.ratings.groups else "item"
    return _few_clusters(case, 0, noun, FEW_CLUSTERS)


def few_raters(case: Case) -> str | None:
    if case.table.cluster != "both":
        return None
    return _few_clusters(case, 1, "rater", FEW_RATERS)


def _few_clusters(case: Case, kind: int, noun: str, enough: int) -> str | None:
    table = case.table
    weight = table.true.weight if table.with_noise else table.weight
    n = int(table.jackknife.n_clusters(weight)[kind][0])
    if n >= enough:
        return None
    outcome = "there are none" if n < 2 else f"they are rough; aim for {enough} or more"
    return f"The intervals rest on only {counted(n, noun)}, so {outcome}."


def few_raters_did_most(case: Case) -> str | None:
    """The number of raters then overstates how widely the results hold."""
    table = case.table
    raters = table.ratings.raters
    if raters is None or table.for_new_raters or table.average == "rater":
        return None
    shares = table.eligible / table.eligible.sum()
    work = np.sort(np.bincount(raters.codes, shares))[::-1]
    n_busy = int(np.searchsorted(np.cumsum(work), 0.4)) + 1
    if n_busy > min(FEW_RATERS, len(work) / 10):
        return None
    return Message(
        "{} of the {:,} raters did {:.0%} of the work, so the results are largely about "
        "them. For intervals that all hold for new raters, pass {}.",
        n_busy,
        len(work),
        work[:n_busy].sum(),
        Choice("cluster", "both"),
    )


def items_are_positions(case: Case) -> str | Doubt | None:
    """People cannot agree with others more than with themselves, on average."""
    table = case.measured.means.plain
    within, weight = table.within
    # The test pairs only the repeated cells, which is slow, so look at all pairs first.
    shared = weight * (table.between.weight > 0)
    if shared @ (table.rater_pairs.with_others - within) <= 0:
        return None
    between = between_raters(table.ratings, within, weight)
    weight = weight * (between.n_raters > 1)
    statistic = Statistic(table.mean(between.pseudo - within, weight), weight)
    excess = case.test(statistic)
    if not excess.is_positive():
        return None
    amount = table.scale.amount(excess.value)
    finding = f"agree with themselves {amount} less than with"
    if table.has("slider"):
        finding = f"differ from themselves by a variance of {amount} more than from"
    text = (
        f"On the same items, raters {finding} one another. Check that the item ids name "
        f"what was rated and not a trial position, and that nothing changed between sessions."
    )
    is_large = excess.value > _NOTABLE_EXCESS * (1 - np.average(within, weights=weight))
    n_clusters = table.jackknife.n_clusters(weight)[0][0]
    is_sure = (
        n_clusters >= FEW_CLUSTERS and table.estimate(statistic, _SURE).is_positive()
    )
    return Doubt(text) if is_large and is_sure else text


def lag_matters(case: Case) -> str | None:
    excess = case.study.lags.excess_at_shortest(CHECK_LEVEL)
    if not excess or not excess.excludes_zero():
        return None
    amount = case.table.scale.amount(abs(excess.value))
    side = "lower" if excess.value > 0 else "higher"
    return (
        f"The noise between the closest repeats is {amount} {side} than between the other "
        f"repeats of the same cells, so repeats are not independent draws. Memory makes "
        f"the noise too low and epsilon too high, and drift does the opposite."
    )


def lags_cut_short(case: Case) -> str | None:
    lags = case.study.lags
    if not lags.by_lag or lags.n_partners <= MOST_PARTNERS:
        return None
    return (
        f"Agreement by lag pairs each rating with the next {MOST_PARTNERS} of its cell "
        f"only, so it stops at a lag of {lags.by_lag[-1].lags[1]:g}. All pairs count in "
        f"{case.table.scale.noise_name}."
    )


def items_are_missing(case: Case) -> str | None:
    if case.table.ratings.row_items or case.table.ratings.groups:
        return None
    return Message(
        "Raters are given but no items, so every row counts as a new item. If raters "
        "shared items, the intervals are too narrow: pass {}.",
        Option("items"),
    )


def unpaired_raters(case: Case) -> str | None:
    """A mean over raters needs a True-CP of each."""
    if case.table.average != "rater" or case.table.paired_raters.all():
        return None
    paired = case.table.paired_raters
    return (
        f"{(~paired).sum()} of {len(paired)} raters have no repeated cell, and are left "
        f"out of the mean over raters."
    )
