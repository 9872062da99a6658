"""The collision probabilities, and the error ε that they measure."""

from collections.abc import Collection
from typing import Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from skcpm._analysis.arguments import RatingArguments, read_inputs, read_layout
from skcpm._analysis.single_measure import measure, table_for
from skcpm._checks import check_option
from skcpm._data.labels import Weights, check_labels, column_names
from skcpm._stats.cells import CellTable, Design
from skcpm._stats.predictions import ModelTerms, check_proba
from skcpm._stats.typical import choose_cells


def epistemic_error(
    y: ArrayLike,
    y_proba: ArrayLike | None = None,
    *,
    items: ArrayLike | None = None,
    raters: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    order: ArrayLike | None = None,
    y_retest: ArrayLike | None = None,
    from_counts: bool = False,
    labels: ArrayLike | None = None,
    weights: Weights = None,
    sample_weight: ArrayLike | None = None,
    trained_on: ArrayLike | None = None,
    y_pred_counts: ArrayLike | None = None,
    cells: str = "auto",
    agreement: str = "within_rater",
    average: str | None = "cell",
    method: str = "unbiased",
    control_variates: bool = False,
    first_ratings: int | None = None,
    stopping: str = "auto",
    allow: Collection[str] = (),
) -> float | pd.Series:
    r"""Estimate ε, the part of a model's error that a better model could remove.

    A cell is one rater and one item, and counts once however often it was rated.
    All the metrics take the arguments from `items` to `trained_on`, and the last two.

    Parameters
    ----------
    y : array-like of shape (n_samples,) or (n_samples, n_columns)
        The ratings: one a row, one column per repeat, or votes per class. Missing
        values are left out.
    y_proba : array-like of shape (n_samples, n_classes) or (n_samples,)
        Predicted distributions, from a model not trained on these rows. A 1-D array
        is the second of two classes. Columns named for the classes match by name.
    items : array-like of shape (n_samples,) or (n_samples, n_keys), default=None
        What was rated. Without it, each row is its own item.
    raters : array-like of shape (n_samples,), default=None
        Who rated. Without it a cell is an item, so differences between people count
        as noise.
    groups : array-like of shape (n_samples,), default=None
        A unit that holds whole items, such as a patient. It affects intervals only.
    order : array-like of shape (n_samples,), default=None
        Session, trial or time. For `first_ratings`, and a report's agreement by lag.
    y_retest : array-like of shape (n_samples,), default=None
        A second rating of each row, missing where there was none.
    from_counts : bool, default=False
        Whether the columns of `y` are votes per class.
    labels : array-like of shape (n_classes,), default=None
        The rating that each column stands for. By default, the sorted ratings.
    weights : {"linear", "quadratic"} or array-like (n_classes, n_classes), default=None
        For ordinal scales: similarities W, in the order of `labels`, that make a
        near miss cost less.
    sample_weight : array-like of shape (n_samples,), default=None
        Each cell's importance, equal on all of its rows. It is never a count.
    trained_on : array-like of bool with the shape of `y`, default=None
        The ratings that the model saw. Only repeated cells with an unseen rating
        are then used, and the model is scored on unseen ratings alone. With
        `y_retest`, a 1-D mask marks `y`, and a second column may mark the retests.
    y_pred_counts : array-like of shape (n_samples, n_classes), default=None
        In place of `y_proba`: how often a sampled model gave each answer, at least
        twice a row in all.
    cells : {"auto", "all", "repeated"}, default="auto"
        Where Cross-CP and Pred-CP come from. ``"all"`` is the more precise, but
        assumes that the repeated cells are typical. ``"auto"`` is ``"all"`` unless they
        are not: ε is then about the repeated cells alone, and a warning says so. That
        may differ by model, so rank models with :func:`compare_predictions`.
    agreement : {"within_rater", "between_raters"}, default="within_rater"
        Whether True-CP pairs a rater with themself or with the item's other raters,
        which is the fair ceiling for a model that cannot know who rates.
    average : {"cell", "rater"} or None, default="cell"
        Count each cell once, count each rater once, or return a value per rater.
    method : {"unbiased", "matched"}, default="unbiased"
        ``"matched"`` is the CPM paper's True-CP − Pred-CP. It is off by twice the
        gap, so never choose a model by it.
    control_variates : bool, default=False
        Use the model's own terms to correct for which cells happened to be
        repeated. It lowers the variance where only some were.
    first_ratings : int, default=None
        Keep only this many ratings of each item: the first by `order`, or else by row.
    stopping : {"auto", "answers", "planned"}, default="auto"
        Whether ratings were added because of earlier answers, as when a third rater
        breaks a tie, or their numbers were set beforehand. ``"answers"`` fits the rule
        and corrects for it. ``"auto"`` does so if the rule is plain to see, and raises a
        ``ValueError`` if it may as well be a plan and the result depends on which.
    allow : collection of str, default=()
        Input that looks like a mistake is refused, such as columns that fit far better
        in another order. If it is as you meant, list the name that the error gives.
        Every metric and report takes this.

    Returns
    -------
    float, or Series indexed by rater
        From 0, for a model that knows each cell's distribution, to 2. An estimate
        can fall below 0 by chance, and is not clipped. A rater with no repeated cell
        gets NaN.

    Notes
    -----
    :math:`\epsilon = \sum_c (p_c - q_c)^2`, estimated as True-CP − 2 Cross-CP +
    Pred-CP, as by Mimori et al. 2021 (arXiv 2007.01659). It assumes that repeats are
    independent draws: raters who remember their answers inflate it.

    Examples
    --------
    >>> from skcpm.metrics import epistemic_error
    >>> y = [[1, 1], [1, 2], [2, None]]
    >>> round(epistemic_error(y, [[0.5, 0.5], [0.9, 0.1], [0.7, 0.3]]), 4)
    0.2667
    """
    check_option("method", method, ("unbiased", "matched"))
    layout = RatingArguments(
        items=items,
        raters=raters,
        groups=groups,
        order=order,
        y_retest=y_retest,
        from_counts=from_counts,
        labels=labels,
        weights=weights,
        sample_weight=sample_weight,
        trained_on=trained_on,
        first_ratings=first_ratings,
        stopping=stopping,
        allow=allow,
    )
    model = read_inputs(y, y_proba, y_pred_counts, layout)
    table = table_for("epsilon", model, cells, agreement, average, control_variates)
    if table.is_between and average is None:
        raise ValueError(
            'agreement="between_raters" has no epsilon for one rater; use average="cell".'
        )
    if control_variates and method == "matched":
        raise ValueError('control_variates applies to method="unbiased" only.')
    if cells == "auto":
        table = choose_cells(table, [model])
    return measure(table, "matched_epsilon" if method == "matched" else "epsilon")


def true_collision_probability(
    y: ArrayLike,
    *,
    agreement: str = "within_rater",
    average: str | None = "cell",
    **layout: Unpack[RatingArguments],
) -> float | pd.Series:
    r"""Estimate True-CP, the chance that two ratings of the same thing agree.

    Parameters
    ----------
    y : array-like of shape (n_samples,) or (n_samples, n_columns)
        The ratings, some of them repeated.
    agreement : {"within_rater", "between_raters"}, default="within_rater"
        Pair a rater with themself, or with the item's other raters. Between raters,
        ``average="cell"`` counts each item once, and each pair once within it.
    average : {"cell", "rater"} or None, default="cell"
        Count each cell once, count each rater once, or return a value per rater.
    **layout
        `items`, `raters`, `y_retest`, `from_counts`, `weights` and the rest, as for
        :func:`epistemic_error`.

    Returns
    -------
    float, or Series indexed by rater
        From 0 to 1. One minus it is the Brier score of a perfect model.

    Notes
    -----
    :math:`\sum_c p_c^2`, estimated by the share of agreeing pairs in each repeated
    cell. It is not corrected for chance: :func:`reliability_report` gives kappa.

    Examples
    --------
    >>> from skcpm.metrics import true_collision_probability
    >>> true_collision_probability(["a", "a", "a", "b", "b"], items=[1, 1, 2, 2, 3])
    0.5
    """
    table = CellTable(
        read_layout(y, layout), design=Design.asked(agreement), average=average
    )
    return measure(table, "true_cp")


def _without_noise(
    name: str, model: ModelTerms, cells: str, average: str | None
) -> float | pd.Series:
    return measure(table_for(name, model, cells, "within_rater", average), name)


def cross_collision_probability(
    y: ArrayLike,
    y_proba: ArrayLike | None = None,
    *,
    y_pred_counts: ArrayLike | None = None,
    cells: str = "auto",
    average: str | None = "cell",
    **layout: Unpack[RatingArguments],
) -> float | pd.Series:
    r"""Estimate Cross-CP, the chance that a draw from the model matches a rating.

    Parameters
    ----------
    y, y_proba, y_pred_counts, cells, average, **layout
        As for :func:`epistemic_error`. No rating need be repeated.

    Returns
    -------
    float, or Series indexed by rater
        From 0 to 1.

    Notes
    -----
    :math:`\sum_c p_c q_c`, estimated by the mean of :math:`q_y`. Overconfidence
    raises it, so it does not rank models.

    Examples
    --------
    >>> from skcpm.metrics import cross_collision_probability
    >>> cross_collision_probability([1, 2], [[0.5, 0.5], [0.75, 0.25]])
    0.375
    """
    model = read_inputs(y, y_proba, y_pred_counts, layout)
    return _without_noise("cross_cp", model, cells, average)


def predictive_collision_probability(
    y_proba: ArrayLike | None = None,
    *,
    y_pred_counts: ArrayLike | None = None,
    items: ArrayLike | None = None,
    raters: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    weights: Weights = None,
    sample_weight: ArrayLike | None = None,
    cells: str = "auto",
    average: str | None = "cell",
    order: ArrayLike | None = None,
    first_ratings: int | None = None,
) -> float | pd.Series:
    r"""Compute Pred-CP, the chance that two draws from the model agree.

    Parameters
    ----------
    y_proba, y_pred_counts, items, raters, labels, weights, sample_weight, cells, average
        As for :func:`epistemic_error`. With `weights`, the columns are in the order
        of the scale.
    order, first_ratings
        As for :func:`epistemic_error`, with each row as one rating.

    Returns
    -------
    float, or Series indexed by rater
        Up to 1, for a model that is always certain, whether right or wrong.

    Notes
    -----
    :math:`\sum_c q_c^2`; from samples, the share of agreeing pairs of them.

    Examples
    --------
    >>> from skcpm.metrics import predictive_collision_probability
    >>> predictive_collision_probability([[0.5, 0.5], [1.0, 0.0]])
    0.75
    """
    table = y_proba if y_pred_counts is None else y_pred_counts
    if table is None:
        raise ValueError("Pass either y_proba or y_pred_counts.")
    n_rows, n_classes = (
        np.shape(table) if np.ndim(table) == 2 else check_proba(table).shape
    )
    if labels is None and weights is not None and column_names(table):
        raise ValueError("With weights and named columns, pass labels in order.")
    scale = column_names(table) or list(range(n_classes))
    scale = scale if labels is None else check_labels(labels)
    # Pred-CP does not depend on the ratings, so placeholders can define the cells.
    y = np.full(n_rows, scale[0], dtype=object)
    layout = RatingArguments(items=items, raters=raters, sample_weight=sample_weight)
    layout |= {"labels": scale, "weights": weights}
    layout |= {"order": order, "first_ratings": first_ratings}
    model = read_inputs(y, y_proba, y_pred_counts, layout)
    return _without_noise("pred_cp", model, cells, average)


def collision_gap(
    y: ArrayLike,
    y_proba: ArrayLike | None = None,
    *,
    y_pred_counts: ArrayLike | None = None,
    cells: str = "auto",
    average: str | None = "cell",
    **layout: Unpack[RatingArguments],
) -> float | pd.Series:
    r"""Measure how far a model's hit rate is from the one that it expects.

    Parameters
    ----------
    y, y_proba, y_pred_counts, cells, average, **layout
        As for :func:`epistemic_error`. No rating need be repeated.

    Returns
    -------
    float, or Series indexed by rater
        Cross-CP − Pred-CP. Negative means overconfident; the ideal is 0.

    Notes
    -----
    The mean of :math:`q_y - \sum_c q_c^2`. A uniform prediction also scores 0, so
    report it beside ε.

    Examples
    --------
    >>> from skcpm.metrics import collision_gap
    >>> collision_gap([1, 2], [[1.0, 0.0], [1.0, 0.0]])
    -0.5
    """
    model = read_inputs(y, y_proba, y_pred_counts, layout)
    return _without_noise("gap", model, cells, average)


def machine_accuracy(
    y: ArrayLike,
    y_proba: ArrayLike | None = None,
    *,
    y_pred_counts: ArrayLike | None = None,
    cells: str = "auto",
    average: str | None = "cell",
    **layout: Unpack[RatingArguments],
) -> float | pd.Series:
    """Measure how often a rating is the model's most probable class.

    Parameters
    ----------
    y, y_proba, y_pred_counts, cells, average, **layout
        As for :func:`epistemic_error`. `weights` has no effect.

    Returns
    -------
    float, or Series indexed by rater
        From 0 to 1. Noise keeps it below 1: see :func:`accuracy_ceiling`.

    Notes
    -----
    A tie goes to the first of the tied columns, as in scikit-learn's ``predict``.

    Examples
    --------
    >>> from skcpm.metrics import machine_accuracy
    >>> machine_accuracy([[1, 1], [1, 2]], [[0.6, 0.4], [0.9, 0.1]])
    0.75
    """
    model = read_inputs(y, y_proba, y_pred_counts, layout)
    return _without_noise("accuracy", model, cells, average)


def machine_confidence(
    y: ArrayLike,
    y_proba: ArrayLike | None = None,
    *,
    y_pred_counts: ArrayLike | None = None,
    cells: str = "auto",
    average: str | None = "cell",
    **layout: Unpack[RatingArguments],
) -> float | pd.Series:
    """Measure the probability that the model gives its most probable class.

    Parameters
    ----------
    y, y_proba, y_pred_counts, cells, average, **layout
        As for :func:`epistemic_error`. `y` only sets the cells, and `weights` has no
        effect.

    Returns
    -------
    float, or Series indexed by rater
        The accuracy that the model expects of itself.

    Notes
    -----
    From samples it is the largest share, which runs high when they are few.

    Examples
    --------
    >>> from skcpm.metrics import machine_confidence
    >>> machine_confidence([1, 2], [[0.6, 0.4], [0.9, 0.1]])
    0.75
    """
    model = read_inputs(y, y_proba, y_pred_counts, layout)
    return _without_noise("confidence", model, cells, average)
