"""Checks of a model's predictions, and of its estimates."""

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from scipy.stats import chi2

from skcpm._analysis.checks.case import Case, Doubt, Note
from skcpm._checks import listed
from skcpm._data.labels import sort_labels
from skcpm._messages import Choice, Either, Message, Option
from skcpm._stats.cells import CellTable, Statistic
from skcpm._stats.soft_label_measures import LEAST_PROBABILITY, POOLED, SoftLabelTerms
from skcpm._stats.typical import why_untypical

NOTABLE_GAIN = 0.02
_NOTABLE_VARIANCE = 0.001  # Of predictions; ε is too low by about as much at most.
_FIRST_LOOK = (
    10_000  # So many ratings show a notable gain, and the rest only take time.
)
ONE_HOT = (
    "Even a perfect stand-in for a person would then have an epsilon as large as the "
    "noise. To learn whether such a judge is as good as a person, use judge_report, or "
    "the command skcpm judge."
)


def better_order(table: CellTable) -> tuple[np.ndarray, float] | None:
    """Return an order of the model's columns that fits far better, and by how much."""
    assert table.model is not None
    ratings, proba = table.ratings, table.model.proba
    if len(ratings.code) > 2 * _FIRST_LOOK:
        some = np.random.default_rng(0).integers(len(ratings.code), size=_FIRST_LOOK)
        if _best_order(table, some)[1] < NOTABLE_GAIN / 4:
            return None
    column, notable, gain = _best_order(table, np.arange(len(ratings.code)))
    if notable < NOTABLE_GAIN:
        return None
    row, n_classes = np.arange(len(proba))[ratings.row], len(ratings.labels)
    if table.cluster is None:
        table = table.averaged(by=None, cluster="item", average="cell")
    change = proba[row, column[ratings.code]] - proba[row, ratings.code]
    statistic = Statistic(table.mean(2 * ratings.cell_means(change)), table.weight)
    # The best of all orders was chosen, so the test allows for one choice per class.
    level = min(chi2.cdf(chi2.ppf(0.999, n_classes), 1), 1 - 1e-12)
    if not table.estimate(statistic, level).excludes_zero():
        return None
    return column, gain


def _best_order(
    table: CellTable, entries: np.ndarray
) -> tuple[np.ndarray, float, float]:
    """Return the order that fits `entries` best, its gain beyond the shares, and in all."""
    assert table.model is not None
    ratings, proba = table.ratings, table.model.proba
    row = entries if isinstance(ratings.row, slice) else ratings.row[entries]
    mass = table.weight[ratings.cell[row]] / ratings.size[ratings.cell[row]]
    mass = mass if ratings.votes is None else mass * ratings.votes[entries]
    shape = len(ratings.labels), len(proba)
    votes = sparse.coo_array(
        (mass / (mass.sum() or 1), (ratings.code[entries], row)), shape
    )
    fit = votes @ proba  # The mean of [the rating is d] times column c, at (d, c).
    _, column = linear_sum_assignment(fit, maximize=True)
    # A model with the wrong class shares gains from a swap too, but only through them.
    covariance = fit - np.outer(fit.sum(axis=1), fit.sum(axis=0))
    gain, informed = (
        2 * (np.trace(m[:, column]) - np.trace(m)) for m in (fit, covariance)
    )
    return column, min(gain, informed), gain


def swapped_columns(case: Case) -> str | Doubt | None:
    """Doubt columns that fit the ratings far better in another order.

    If the caller said which class each is for, the number is that of the model described.
    """
    found, ratings = better_order(case.table), case.table.ratings
    if found is None:
        return None
    (column, gain), labels = found, ratings.labels
    moved = np.flatnonzero(column != np.arange(len(column)))
    fitting = [labels[j] for j in np.argsort(column)]
    is_named = case.measured.means.model.is_named
    fix = f"pass its columns in the order {column.tolist()}"
    # `labels` also orders the scale, the columns of counts and those of any rivals.
    is_alone = ratings.similarity is None and ratings.times is None and not case.name
    if is_named:
        fix += ", without their old names"
    elif is_alone:
        fix += f", or labels={fitting}"
    text = Message(
        "The columns of the predictions seem to be in another order: those taken for {} "
        "fit {}, which would lower the Brier score by {:.3f}. Check which class the "
        "model means by each column. If that is the cause, {}.",
        listed(labels[j] for j in column[moved]),
        listed(labels[j] for j in moved),
        gain,
        Either(fix, "rename the columns"),
    )
    # People often list the scale in its order, beside predict_proba's sorted columns.
    is_stated = is_named or (ratings.labels_given and fitting != sort_labels(labels))
    return (
        text if is_stated and "swapped_columns" not in ratings.allowed else Doubt(text)
    )


def predictions_vary(table: CellTable) -> str | Doubt | None:
    """Predictions must be equal for the ratings that True-CP pairs."""
    model = table.model
    assert model is not None
    # Only a caller who asked for this ceiling gets here.
    if table.is_between and model.varies_within_items:
        within = Message("Use {}.", Choice("agreement", "within_rater"))
        return Message(
            "Predictions differ between the raters of an item, so the model can beat "
            "the between-rater ceiling, and epsilon is only its distance from that. {}",
            within
            if table.has_retests
            else Either(
                f"With no retests its own can only be bounded: see epsilon_bounds in "
                f"{table.scale.report}, with agreement left at its default.",
                "For the bounds of its own, leave --agreement out.",
            ),
        )
    if not model.varies_within_cells:
        return None
    if table.ratings.row_raters is None:
        text = Message(
            "Predictions vary within an item and no raters are given. If the model "
            "knows who rates, epsilon is too low and may be negative: pass {}.",
            Option("raters"),
        )
        return Doubt(text) if model.variance_within_cells > _NOTABLE_VARIANCE else text
    return (
        "Predictions vary between the repeats of a cell, but epsilon assumes that "
        "repeats share one distribution. Drop features that change between repeats, "
        "turn dropout off, and keep a cell in one fold with ItemKFold."
    )


def untypical_cells(table: CellTable, reason: str) -> str:
    """Begin a sentence on how the cells that show the noise are unlike the rest."""
    which = (
        "cells of items with two or more raters"
        if table.is_between
        else "repeated cells"
    )
    n_paired, n = (np.count_nonzero(w) for w in (table.true.weight, table.all_weight))
    return f"The {which} ({n_paired:,} of {n:,}) are unlike the rest in {reason}"


def untypical_repeats(case: Case) -> str | Note | None:
    """Say why only the repeated cells count, or warn the caller who ruled that out."""
    table, study = case.table, case.study
    if table.untypical:
        text = f"{untypical_cells(table, table.untypical)}. The noise of the rest is unknown."
        if study.models and not study.noun:
            error = table.scale.amount(case.measured.on_all_cells.means.error[0])
            text += f" On all cells the {table.scale.error_name} is {error}."
        return Note(text)
    if study.options.cells != "all":
        return None
    reason = why_untypical(table, study.models.values())
    return reason and Message(
        "{}, but {} takes their noise for that of all. Leave it out, for estimates that "
        "hold for cells like them.",
        untypical_cells(table, reason),
        Choice("cells", "all"),
    )


def negative_epsilon(case: Case) -> str | None:
    found = case.measured.statistics
    for name in filter(found.get, ("epsilon", "epsilon_shared")):
        excess = found[name].replicates
        if case.table.is_between or name == "epsilon_shared":
            excess = excess + _lead_of_a_fixed_panel(case)
        statistic = found[name]._replace(replicates=excess, unit=1)
        if excess[0] < 0 and case.test(statistic).excludes_zero():
            return Message(
                "{} is below 0 by more than chance explains, which no model can truly "
                "reach. After cross-validation, look for a feature that gives the rating "
                "away, and heed any warning about the repeats. Otherwise, if the model "
                "was trained on these ratings, score held-out items{}.",
                name.capitalize(),
                Either(" or pass trained_on" if case.table.has_retests else ""),
            )
    return None


def _lead_of_a_fixed_panel(case: Case) -> float:
    """Return how far below 0 a between-rater ε can be for a model of just these raters."""
    table, shared = case.table, case.measured.statistics["epsilon_shared"].replicates
    assert table.ratings.raters is not None
    between = shared[0] + 1 - case.measured.means.error[0]
    # Without retests, allow that up to half of the disagreement is systematic. A model
    # that memorised the ratings would need all of it to be.
    within = table.mean(*table.within)[0] if table.has_retests else (1 + between) / 2
    return max(within - between, 0) / len(table.ratings.raters.names)


def clipped_log_loss(case: Case) -> str | None:
    """Warn if the log loss is finite only because probabilities of 0 were clipped."""
    table, ratings = case.table, case.table.ratings
    if "log_loss" not in case.measured.statistics:
        return None
    is_impossible = SoftLabelTerms(table).of_rating < LEAST_PROBABILITY
    by_cell = ratings.cell_means(is_impossible, ratings.unseen)
    share = np.average(by_cell, weights=table.weight)
    if not share:
        return None
    return (
        f"The model gives a probability of 0 to {100 * share:.2g}% of the ratings, so its "
        f"log loss is really infinite. Each counts as {-np.log(LEAST_PROBABILITY):.0f}, as "
        f"in scikit-learn. Smooth the probabilities, or use the Brier score."
    )


def one_label(case: Case) -> str | None:
    """The verdict on a model that has no rivals says this itself."""
    if not (case.study.noun and case.measured.means.model.is_one_hot):
        return None
    return f"one label, and no probabilities. {ONE_HOT}"


def sampled_model(case: Case) -> str | None:
    options = case.study.options
    if not len(options.sampled):
        return None
    text = (
        "A sampled model's Brier score and epsilon are those of the distribution that it "
        "samples from. Accuracy and confidence are those of its most frequent answer."
    )
    raw = [name for name in options.further_measures if not name.endswith("accuracy")]
    if raw:
        text += f" The noise of sampled answers is not taken out of {', '.join(raw)}."
    if options.diagnose:
        text += (
            " Chance in the samples would pass for miscalibration, so that part of epsilon "
            "is not estimated. It also makes the worst items look worse than they are."
        )
    return text


def distances_from_votes(case: Case) -> str | None:
    asked = case.study.options.further_measures
    if "total_variation" not in asked and "jensen_shannon" not in asked:
        return None
    return (
        "Total variation and the Jensen-Shannon distance are measured from the vote "
        "shares. Where votes are few they reward overconfidence, and even the true "
        "distribution does not score 0, so rank models by epsilon or the log loss."
    )


def weights_unused(case: Case) -> str | None:
    asked = case.study.options.further_measures
    return f"Near misses earn no credit in {', '.join(asked)}." if asked else None


def pooled_raters(case: Case) -> str | None:
    pooled = [name for name in case.study.options.further_measures if name in POOLED]
    if not (case.table.for_new_raters and pooled):
        return None
    return (
        f"The intervals of {', '.join(pooled)} hold only for these raters, whose votes "
        f"they pool."
    )
