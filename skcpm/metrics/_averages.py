"""Point estimates: the terms of each cell, averaged by cell or by rater."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
import pandas as pd

from skcpm._checks import check_option, warn
from skcpm._data.ratings import Ratings
from skcpm.metrics._agreement import once_per_item
from skcpm.metrics._jackknife import require_raters
from skcpm.metrics._predictions import Predictions
from skcpm.metrics._terms import NEGLIGIBLE_GAP, Terms, prediction_caveat

Score: TypeAlias = float | pd.Series


def averager(
    ratings: Ratings, average: str | None
) -> Callable[[np.ndarray, np.ndarray], Score]:
    """Return a function that takes the weighted mean of one value per cell."""
    check_option("average", average, ("cell", "rater", None))
    if average == "cell":
        return lambda values, weight: float(values @ weight / weight.sum())
    raters = require_raters(ratings, f"average={average!r}")

    def mean(values: np.ndarray, weight: np.ndarray) -> Score:
        index = raters.names.rename("rater")
        total = pd.Series(np.bincount(raters.codes, values * weight), index)
        each = total / np.bincount(raters.codes, weight)
        return each if average is None else float(each.mean())

    return mean


def estimate_true_cp(terms: Terms, average: str | None) -> Score:
    """Return True-CP."""
    mean, weight = averager(terms.ratings, average), terms.paired_weight
    if not terms.is_between:
        return mean(terms.within, weight)
    if average == "cell":
        return mean(terms.between.pseudo, once_per_item(terms.between, weight))
    return mean(terms.between.with_others, weight)


def estimate_epsilon(
    model: Predictions,
    terms: Terms,
    average: str | None,
    *,
    matched: bool = False,
    controlled: bool = False,
) -> Score:
    """Return ε, and warn of whatever makes it misleading."""
    mean = averager(model.ratings, average)
    true = mean(terms.true, terms.paired_weight)
    dropped = terms.drop_unpaired_raters() if terms.by_rater else []
    for caveat in filter(None, [*dropped, prediction_caveat(model, terms)]):
        warn(caveat)
    pred = mean(model.pred, terms.weight)
    gap = mean(model.cross, terms.weight) - pred
    if matched:
        _warn_of_gap(float(np.nanmax(np.abs(gap))))
        return true - pred
    if controlled:
        control = terms.control_variate(model)
        true -= mean(control, terms.paired_weight) - mean(control, terms.weight)
    return true - pred - 2 * gap


def _warn_of_gap(size: float) -> None:
    if size > NEGLIGIBLE_GAP:
        warn(
            f"Cross-CP and Pred-CP are not matched: their gap of {size:.3f} puts the "
            f'matched estimate off by {2 * size:.3f}. Use method="unbiased".'
        )
