"""How many items and retests a study needs."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, Unpack

import numpy as np
import pandas as pd
from scipy.stats import t as student
from sklearn.utils import check_scalar

from skcpm._analysis.arguments import RatingArguments, read_layout
from skcpm._analysis.stopping import check_measure
from skcpm._checks import warn
from skcpm._stats.agreement import within_cells
from skcpm._stats.cells import CellTable
from skcpm._stats.jackknife import FEW_CLUSTERS, check_confidence_level

_ASSUMED_CORRELATION = 0.15


def plan_retests(
    y: Any = None,
    *,
    width: float,
    true_cp: float | None = None,
    item_correlation: float | None = None,
    retests_per_item: int | Sequence[int] = (1, 2, 5, 10, 20),
    confidence_level: float = 0.95,
    **layout: Unpack[RatingArguments],
) -> pd.DataFrame:
    r"""Tell how many items and retests give True-CP an interval of a wanted width.

    Parameters
    ----------
    y : array-like, default=None
        Pilot ratings with repeats, laid out as for :func:`epistemic_error`.
    width : float
        The interval's whole width: 0.04 for ±0.02.
    true_cp : float, default=None
        The agreement that you expect, in place of a pilot. 0.5 is the cautious guess.
    item_correlation : float, default=None
        How alike the retests of one item are in agreeing or not, from 0 to 1. By
        default it is measured on the pilot, and otherwise taken as a cautious 0.15.
    retests_per_item : int or sequence of int, default=(1, 2, 5, 10, 20)
        The designs to plan: how many raters rate each item a second time.
    confidence_level : float, default=0.95
        The level of the interval.
    **layout
        The pilot's `items`, `raters`, `weights` and so on.

    Returns
    -------
    DataFrame
        A row per design: ``retests_per_item``, ``n_items`` (at least 30),
        ``n_retests``, and the ``width`` to expect. About half of all studies will
        come out a little wider.

    Notes
    -----
    With G items of m retests each, True-CP has the variance
    :math:`\sigma^2 (1 + (m - 1)\rho) / G`, where :math:`\sigma^2` is that of one pair:
    T(1 − T) without `weights`. The plan holds for new, unrelated items and these
    raters. The interval of ε also depends on the model.

    Examples
    --------
    >>> from skcpm.metrics import plan_retests
    >>> plan_retests(true_cp=0.5, width=0.1, retests_per_item=1)["n_items"].item()
    387
    """
    check_confidence_level(confidence_level)
    _check_share(width, "width", "the interval's whole width, such as 0.05")
    if (y is None) == (true_cp is None):
        raise ValueError("Pass either pilot ratings as y, or an assumed true_cp.")
    if true_cp is None:
        variance, correlation = _measure_pilot(y, layout)
    elif layout:
        raise ValueError(f"{min(layout)} describes a pilot; with true_cp, drop it.")
    else:
        _check_share(true_cp, "true_cp", "the agreement that you expect")
        variance, correlation = true_cp * (1 - true_cp), None
    if item_correlation is not None:
        check_scalar(item_correlation, "item_correlation", Real, min_val=0, max_val=1)
        correlation = item_correlation
    correlation = _ASSUMED_CORRELATION if correlation is None else correlation
    rows = []
    for m in np.atleast_1d(retests_per_item):
        check_scalar(m, "retests_per_item", Integral, min_val=1)
        per_item = variance * (1 + (m - 1) * correlation) / m
        n_items, expected = _items_needed(per_item, width, confidence_level)
        rows.append((m, n_items, m * n_items, expected))
    columns = ["retests_per_item", "n_items", "n_retests", "width"]
    return pd.DataFrame(rows, columns=columns)


def _check_share(value: Any, name: str, meaning: str) -> None:
    if not (isinstance(value, Real) and 1e-4 <= float(value) < 1):
        raise ValueError(f"{name} is {meaning}, between 0.0001 and 1; got {value!r}.")


def _items_needed(variance: float, width: float, level: float) -> tuple[int, float]:
    def width_with(n: int) -> float:
        return 2 * student.ppf((1 + level) / 2, n - 1) * np.sqrt(variance / n)

    normal = student.ppf((1 + level) / 2, np.inf)
    n = max(FEW_CLUSTERS, int(variance * (2 * normal / width) ** 2))
    while width_with(n) > width:
        n += 1
    return n, width_with(n)


def _measure_pilot(y: Any, layout: RatingArguments) -> tuple[float, float | None]:
    """Return the variance of one pair, and the correlation of two on one item."""
    if unplanned := {"groups", "sample_weight", "trained_on"} & layout.keys():
        raise ValueError(f"A plan cannot allow for {unplanned.pop()}; leave it out.")
    ratings = read_layout(y, layout)
    table = CellTable(ratings)
    check_measure(table, "true_cp")
    true = table.true
    repeated = true.weight > 0
    agreement, item = true.values[repeated], ratings.items.codes[repeated]
    squared = None if ratings.similarity is None else ratings.similarity**2
    mean_square = within_cells(replace(ratings, similarity=squared))[0][repeated].mean()
    variance = mean_square - agreement.mean() ** 2
    if variance < 1e-12:
        raise ValueError(
            "Every pair in the pilot agrees equally, so it shows no variance to plan "
            "by. Pass a cautious true_cp instead."
        )
    if (n_items := len(np.unique(item))) < FEW_CLUSTERS:
        warn(f"The pilot has repeats of only {n_items} items, so the plan is rough.")
    deviation, size = agreement - agreement.mean(), np.bincount(item)
    n_pairs = size @ (size - 1)
    if not n_pairs:
        return variance, None
    products = np.square(np.bincount(item, deviation)).sum() - deviation @ deviation
    return variance, float(np.clip(products / n_pairs / variance, 0, 1))
