"""What noisy ratings say of the truth: the best accuracy, and each item's soft label."""

from numbers import Integral, Real
from typing import Any, Unpack

import numpy as np
import pandas as pd
from sklearn.utils import check_scalar

from skcpm._analysis.arguments import RatingArguments, read_layout
from skcpm._analysis.checks.design import below_chance
from skcpm._checks import warn
from skcpm._data.ratings import Ratings
from skcpm._stats.accuracy_ceiling import bounds_from_agreement
from skcpm._stats.cells import CellTable
from skcpm._stats.mixture import Mixture
from skcpm._stats.votes import cell_counts, item_counts, item_shares


def accuracy_ceiling(true_cp: float, n_classes: int) -> tuple[float, float]:
    r"""Bound the accuracy of the best possible model.

    Parameters
    ----------
    true_cp : float
        Unweighted True-CP, as from :func:`true_collision_probability`.
    n_classes : int
        The number of classes on offer.

    Returns
    -------
    lower, upper : float
        The best model's accuracy lies between these. Test-retest agreement is the
        lower end: a model may well beat it.

    Warns
    -----
    CPMWarning
        If `true_cp` is below ``1 / n_classes``, which is then used in its place.

    Notes
    -----
    With T for True-CP and C classes, :math:`T` and
    :math:`1/C + \sqrt{(1 - 1/C)(T - 1/C)}`. With three or more votes, a report's
    ``accuracy_ceiling`` can be narrower, since it also uses their plurality.

    Examples
    --------
    >>> from skcpm.metrics import accuracy_ceiling
    >>> accuracy_ceiling(0.625, 2)
    (0.625, 0.75)
    """
    check_scalar(n_classes, "n_classes", Integral, min_val=1)
    if not (isinstance(true_cp, Real) and 0 <= true_cp <= 1):
        raise ValueError(f"true_cp must be a number from 0 to 1; got {true_cp!r}.")
    if caveat := below_chance(true_cp, n_classes):
        warn(caveat)
    return bounds_from_agreement(true_cp, n_classes)


def soft_labels(y: Any, **layout: Unpack[RatingArguments]) -> pd.DataFrame:
    """Estimate how all raters would vote on each item, from the few who did.

    Three votes of three do not make a class certain. This learns from the whole study
    how much items differ and which classes get confused, and shrinks each item's vote
    shares by as much as that warrants.

    Parameters
    ----------
    y : array-like of shape (n_samples,) or (n_samples, n_columns)
        The ratings, in any form. Some items need two or more.
    **layout
        `items`, `raters`, `labels`, `from_counts` and the rest, as for
        :func:`epistemic_error`. With `raters`, each has one vote on an item, which is
        divided among their ratings of it. `sample_weight` says how much an item counts
        in what is learnt from the study, and 0 leaves a rating out. Predictions are
        ignored, so any result of :func:`~skcpm.datasets.read_ratings` unpacks here.

    Returns
    -------
    DataFrame of shape (n_items, n_classes)
        Each row sums to 1. The index has the sorted ids of the rated `items`. With no
        `items`, the rows are those of `y`, and an unrated one gets the class shares.

    Notes
    -----
    Each row is the posterior mean of the item's distribution, under a mixture of Dirichlet
    distributions that is fitted to the counts of votes by likelihood. So ratings that
    were added because of earlier answers need no correction. Raters count alike, and a
    class that nobody chose gets 0. They suit a flexible model as targets; a smooth one
    may do better on the vote shares. Score either against the ratings themselves.

    Examples
    --------
    >>> from skcpm.metrics import soft_labels
    >>> votes = [[3, 0], [2, 1], [1, 2], [0, 3]] * 100
    >>> soft_labels(votes, from_counts=True, labels=["no", "yes"]).head(4).round(1)
           no  yes
    item...
    0     0.8  0.2
    1     0.6  0.4
    2     0.4  0.6
    3     0.2  0.8
    """
    for name in ("y_proba", "y_pred_counts", "answers"):
        layout.pop(name, None)  # type: ignore[misc]
    layout["stopping"] = "planned"  # A likelihood needs no correction for any rule.
    ratings = read_layout(y, layout)
    item = ratings.items.codes
    if len(ratings.items.names) < ratings.n_cells:
        counts, votes = item_counts(ratings), item_shares(ratings)
    elif ratings.repeated.any():
        counts = votes = cell_counts(ratings)[np.argsort(item)]
    else:
        raise ValueError(CellTable(ratings).why_unpaired())
    weight = np.bincount(item, ratings.weight) / np.bincount(item)
    return _as_frame(Mixture(counts, weight).posterior_mean(votes), ratings, y)


def _as_frame(proba: np.ndarray, ratings: Ratings, y: Any) -> pd.DataFrame:
    columns = pd.Index(ratings.labels, tupleize_cols=False)
    if ratings.row_items is not None:
        return pd.DataFrame(
            proba, ratings.items.names.to_flat_index().rename("item"), columns
        )
    rows = np.tile(np.average(proba, 0, ratings.weight), (ratings.n_input_rows, 1))
    rows[ratings.kept] = proba
    if isinstance(y, pd.Series | pd.DataFrame):
        return pd.DataFrame(rows, y.index, columns)
    return pd.DataFrame(rows, columns=columns).rename_axis("item")
