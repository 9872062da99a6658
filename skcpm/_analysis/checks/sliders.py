"""Checks of ratings on a slider, and of a slider that was taken for classes."""

import re

import numpy as np

from skcpm._analysis.checks.case import Case, Doubt
from skcpm._analysis.phrases import interval_text
from skcpm._checks import counted
from skcpm._data.labels import MOST_POINTS
from skcpm._data.ratings import Ratings
from skcpm._data.scale import Slider, decimals
from skcpm._data.spelling import as_value
from skcpm._messages import Choice, Either, Message, Option
from skcpm._stats.cells import Statistic
from skcpm._stats.jackknife import CHECK_LEVEL, FEW_CLUSTERS
from skcpm._stats.measuring import Measured
from skcpm._stats.predictions import PointTerms

# Cochran's rule: a normal interval holds if the mean has less skewness than this.
_MOST_SKEWNESS = 0.2
_MOST_CODES, _FEWEST_POINTS = 3, 5
_CODE = re.compile(r"-1|-?(9+[6-9]|9|77+|88+)(\.9+)?")
_REMOTE = 5  # Times the range of the other ratings.
# A point that holds this share of the ratings, such as an end, is often hit twice.
_POPULAR = 0.05
_FEWEST_COPIES, _MOST_COARSE_POINTS = 10, 21
_NOTABLY_WIDER = 1.1
_NOTABLE_SHIFT = 0.05  # As a share of the noise.


def stray_values(ratings: Ratings) -> str | Doubt | None:
    """A code for "no answer", such as -99, would pass for an extreme rating.

    A long tail has far values too, but they are not remote, repeated or like a code.
    """
    axis, code = ratings.axis, ratings.code
    if axis is None or len(code) < FEW_CLUSTERS:
        return None
    values, counts = np.unique(axis.from_steps(code), return_counts=True)
    cuts = [(a, b) for a in range(_MOST_CODES) for b in range(_MOST_CODES) if a or b]
    for low, n_high in reversed(cuts):
        if (high := len(values) - n_high) - low < _FEWEST_POINTS:
            continue
        rest, far = values[low:high], np.r_[values[:low], values[high:]]
        gaps = np.maximum(rest[0] - far, far - rest[-1])
        if gaps.min() > np.ptp(rest) / 2 and counts[low:high].sum() > len(code) / 2:
            text = Message(
                "The ratings lie between {:g} and {:g}, except for {}. If that is a "
                "mistake, or a code for no answer, it distorts every estimate: {}.",
                rest[0],
                rest[-1],
                ", ".join(f"{value:g}" for value in far),
                Either("make it NaN", "name it with --missing"),
            )
            is_repeated = np.r_[counts[:low], counts[high:]].max() > 1
            is_code = any(_CODE.fullmatch(f"{value:g}") for value in far)
            is_remote = gaps.max() > _REMOTE * np.ptp(rest)
            return Doubt(text) if is_repeated or is_code or is_remote else text
    return None


def copied_repeats(case: Case) -> Doubt | None:
    """Nobody hits the same point of a slider twice, but a duplicated row does."""
    table, ratings = case.table, case.table.ratings
    _, point, counts = np.unique(ratings.code, return_inverse=True, return_counts=True)
    if len(counts) <= _MOST_COARSE_POINTS:
        return None
    is_unusual = ratings.cell_means((counts < _POPULAR * len(point))[point]) > 0
    values, weight = table.within
    telling = is_unusual & (weight > 0)
    n_copies = np.count_nonzero(telling & (values > 1 - 1e-12))
    if n_copies < max(_FEWEST_COPIES, telling.sum() / 2):
        return None
    return Doubt(
        f"In {n_copies:,} of the {np.count_nonzero(weight):,} repeated cells, the ratings "
        f"are exactly equal, which is rare on so fine a scale. If rows were duplicated, or "
        f"raters saw their first answer, the noise is too low and epsilon too high: keep "
        f"only the first rating of each cell that was not rated afresh."
    )


def noise_above_variance(case: Case) -> str | Doubt | None:
    """Independent draws for one item cannot differ more than those for different items."""
    signal = case.measured.statistics.get("signal")
    if not signal or signal.replicates[0] >= 0 or not case.test(signal).is_negative():
        return None
    fix = "Look for a change between sessions."
    if case.table.ratings.raters is None:
        fix = Message("Say who rated, with {}.", Option("raters"))
    text = Message(
        "The ratings of one item differ more than those of different items, as when each "
        "item has a harsh and a lenient rater. Their differences then pass for noise, so "
        "there is no ceiling, and any epsilon is too low. {}",
        fix,
    )
    return Doubt(text) if case.study.models else text


def shifted_repeats(case: Case) -> str | None:
    """A change of level between sessions would pass for noise."""
    table, shift = case.table, case.study.lags.shift(CHECK_LEVEL)
    if not shift or not shift.excludes_zero():
        return None
    added = shift.value**2 / 2
    if added < _NOTABLE_SHIFT * (1 - table.mean(*table.within)[0]):
        return None
    return (
        f"Later repeats are {abs(shift.value) * table.scale.unit**0.5:.3g} "
        f"{'higher' if shift.value > 0 else 'lower'} on average than earlier ones, and "
        f"that shift adds about {table.scale.amount(added)} to the noise. If it belongs to the "
        f"session and not to the items, subtract it from the ratings."
    )


def heavy_tails(case: Case) -> str | None:
    """The interval of a variance fails if it rests on a few large differences."""
    table = case.table
    ratings, (values, weight) = table.ratings, table.pairs
    unit, size = np.arange(ratings.n_cells), ratings.size
    if table.is_between:
        unit, size = ratings.items.codes, table.rater_pairs.n_raters
    share = weight / weight.sum()
    noise = share @ (1 - values)
    influence = np.bincount(unit, share * (1 - values - noise))
    unit_share = np.bincount(unit, share)
    variance = influence @ influence
    if_normal = (
        2 * noise**2 * (share * unit_share[unit] / np.maximum(size - 1, 1)).sum()
    )
    # Normal noise passes this margin in under 1% of studies.
    margin = 1 + 8 / np.sqrt(np.count_nonzero(unit_share))
    is_skewed = (influence**3).sum() > _MOST_SKEWNESS * variance**1.5
    if noise < 1e-12 or variance <= margin * if_normal or not is_skewed:
        return None
    parts = np.sort(influence + unit_share * noise)[::-1]
    n_top = -(-np.count_nonzero(unit_share) // 100)
    return (
        f"The noise has heavy tails: {parts[:n_top].sum() / noise:.0%} of it comes from "
        f"just {n_top:,} of the {'items' if table.is_between else 'repeated cells'}. The "
        f"intervals of the noise, the MSE and R2 may be too narrow; that of epsilon "
        f"suffers less. Look for slips among the ratings, or take logarithms if they "
        f"are skewed."
    )


def wrong_scale(case: Case) -> Doubt | None:
    """Doubt predictions that follow the ratings, but on another scale or reversed."""
    table = case.table
    ratings, model = table.ratings, table.model
    assert isinstance(model, PointTerms)
    assert isinstance(table.scale, Slider)
    mass = (table.weight / ratings.size)[ratings.entry_cell]
    rated, predicted = (
        v - np.average(v, weights=mass) for v in (ratings.code, model.predicted)
    )
    variance, spread, error = (
        np.average(v**2, weights=mass)
        for v in (rated, predicted, ratings.code - model.predicted)
    )
    # An overfitted model may be somewhat worse than the mean; one this bad seldom is.
    if error < 1.25 * variance or min(variance, spread) < 1e-18:
        return None
    # On another scale most predictions are off, and not just a few.
    if np.median(np.abs(ratings.code - model.predicted)) < np.median(np.abs(rated)):
        return None
    covariance = Statistic(
        table.mean(ratings.cell_means(rated * predicted)), table.weight
    )
    estimate = case.test(covariance)
    remaining = variance - estimate.value**2 / spread
    if not estimate.excludes_zero() or remaining > error / 2:
        return None
    both = table.scale.axis.from_steps(np.array([model.predicted, ratings.code]))
    low, high = both.min(axis=1), both.max(axis=1)
    return Doubt(
        f"The predictions seem to be on {'another' if estimate.value > 0 else 'a reversed'} "
        f"scale: they run from {low[0]:.3g} to {high[0]:.3g}, and the ratings from "
        f"{low[1]:.3g} to {high[1]:.3g}. A straight line through them would lower the MSE "
        f"from {table.scale.amount(error)} to {table.scale.amount(remaining)}. If the model "
        f"was fitted on transformed ratings, transform its predictions back."
    )


def stray_predictions(case: Case) -> str | None:
    """A few predictions far off the scale make most of the error."""
    table, code = case.table, case.table.ratings.code
    assert isinstance(table.model, PointTerms)
    assert isinstance(table.scale, Slider)
    predicted = table.model.proba[:, 0]
    beyond = np.maximum(code.min() - predicted, predicted - code.max())
    is_far = beyond > np.ptp(code)
    if not np.ptp(code) or not 0 < is_far.mean() < 0.5:
        return None
    farthest = table.scale.axis.from_steps(predicted[beyond.argmax()])
    return (
        f"The error rests largely on {counted(int(is_far.sum()), 'prediction')} far off the "
        f"scale of the ratings, such as {farthest:.3g}. If that is a code for no "
        f"prediction, leave those rows out."
    )


def slider_as_classes(ratings: Ratings) -> Doubt | None:
    """Doubt many numeric classes, unless raters use them as unrelated codes."""
    if len(ratings.labels) <= MOST_POINTS or ratings.similarity is not None:
        return None
    if any(isinstance(as_value(label), str) for label in ratings.labels):
        return None
    n_used = np.count_nonzero(np.bincount(ratings.code))
    if n_used <= MOST_POINTS or _used_as_codes(ratings):
        return None
    text = Message(
        "The ratings are {} different numbers, and each counts as a class of its own, so "
        "a near miss is as wrong as any other. If they come from a slider, {}.",
        n_used,
        Either(
            Message(
                "use continuous_report or a regressor; or cut them into bins, or pass {} "
                "with every point of the scale in {}",
                Choice("weights", "quadratic"),
                Option("labels"),
            ),
            "pass --continuous, or cut them into bins with --bins",
        ),
    )
    return Doubt(text)


def _used_as_codes(ratings: Ratings) -> bool:
    """Tell whether an item's ratings often agree exactly, and otherwise lie far apart."""
    times = np.ones(len(ratings.code)) if ratings.times is None else ratings.times
    item = ratings.items.codes[ratings.entry_cell]
    values = np.array([*map(as_value, ratings.labels)], dtype=float)[ratings.code]

    def pairs(unit: np.ndarray) -> tuple[float, float]:
        """Return the share of pairs that agree, and the others' mean squared distance."""
        n, total, squares = (np.bincount(unit, times * values**k) for k in range(3))
        _, key = np.unique(
            unit * len(ratings.labels) + ratings.code, return_inverse=True
        )
        n_apart = n @ n - np.square(np.bincount(key, times)).sum()
        distance = 2 * (n @ squares - total @ total) / max(n_apart, 1)
        return 1 - n_apart / max(n @ (n - 1), 1), distance if n_apart else np.inf

    (agreement, distance), (_, by_chance) = pairs(item), pairs(0 * item)
    return agreement > 0.25 and distance > 0.5 * by_chance


def raters_matter(case: Case) -> str | None:
    """Raters use a slider differently, so a ceiling between them varies with the panel."""
    table, found = case.table, case.measured.estimates
    name = "epsilon" if "epsilon" in found else "r2_ceiling"
    if table.for_new_raters or name not in found:
        return None
    wide = Measured(table.averaged(cluster="both"), [name]).estimates[name]
    widths = np.diff(np.array([found[name][1:], wide[1:]], float))
    if not widths[1] > _NOTABLY_WIDER * widths[0]:
        return None
    digits = decimals(table.scale.describe()["variance"]) if name == "epsilon" else 3
    template = "Which raters took part matters: with {}, the interval of {} is {}."
    return Message(
        template, Choice("cluster", "both"), name, interval_text(wide, digits)
    )
