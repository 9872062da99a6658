"""Each class's part of the error, and whether the model predicts it too often."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from skcpm._stats.agreement import RaterPairing, first_pair_answers, first_pair_means
from skcpm._stats.diagnosis.residuals import Residuals
from skcpm._stats.jackknife import with_ends
from skcpm._stats.means import Means, epsilon_of
from skcpm._stats.rare_items import FEW_EVENTS


def class_table(residuals: Residuals) -> pd.DataFrame:
    """Return a row per class. Its ``epsilon``, or else ``brier``, sums to the report's."""
    table, weight = residuals.table, residuals.cell_weight
    ratings, name = table.ratings, "epsilon" if table.with_noise else "brier"
    cluster = (ratings.groups or ratings.items).codes
    n_clusters = table.jackknife.n_clusters(table.weight)
    n_paired = (
        table.jackknife.n_clusters(table.true.weight) if table.with_noise else None
    )
    joint = 1 - (1 - table.confidence_level) / len(ratings.labels)
    rows = []
    for c, error in enumerate(_errors(residuals)):
        observed = residuals.by_cell(residuals.shares[c])
        excess = table.mean(residuals.by_cell(residuals.proba[c]) - observed)
        # A class that is seldom chosen shows little variance: allow for one more item.
        is_rare = np.count_nonzero(np.bincount(cluster, observed)) < FEW_EVENTS
        step = is_rare / (n_clusters[0][0] + 1)
        estimate = table.jackknife.estimate
        of_error = estimate(error, n_paired or n_clusters, shifts=[step], skewed=True)
        of_excess = estimate(
            excess, n_clusters, level=joint, shifts=[-step], skewed=True
        )
        share = np.average(observed, weights=weight)
        rows.append(
            {"class": ratings.labels[c]}
            | with_ends({name: of_error})
            | {"observed": share, "predicted": share + excess[0]}
            | with_ends({"excess": of_excess})
        )
    return pd.DataFrame(rows)


def _errors(residuals: Residuals) -> Iterator[np.ndarray]:
    """Yield each class's part of ε, or of the Brier score, with its replicates."""
    table = residuals.table
    agreements = _agreements(residuals) if table.with_noise else None
    control = np.zeros(2)
    if table.with_noise and table.control_variates:
        control = Means(table).control_coefficients()
    for c, (cross, pred) in enumerate(_model_terms(residuals)):
        if agreements is None:
            own = residuals.by_cell(residuals.shares[c])
            yield table.mean(epsilon_of(own, cross, pred))
            continue
        true, rest = next(agreements), pred - 2 * cross
        if control.any():
            variate = control @ [cross, pred]
            true, rest = true - variate, rest + variate
        yield table.mean(true, table.true.weight) + table.mean(rest)


def _model_terms(residuals: Residuals) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield each class's part of each cell's Cross-CP and Pred-CP."""
    proba, shares, n_draws = residuals.proba, residuals.shares, residuals.model.n_draws
    blurred = residuals.blur(proba), residuals.blur(shares)
    for q, s, near_q, near_s in zip(proba, shares, *blurred, strict=True):
        pred = q * near_q
        if n_draws is not None:  # Leave out each sample's pair with itself.
            pred = (pred * n_draws - q) / (n_draws - 1)
        cross = (s * near_q + q * near_s) / 2
        yield residuals.by_cell(cross), residuals.by_cell(pred)


def _agreements(residuals: Residuals) -> Iterator[np.ndarray]:
    """Yield each class's part of each cell's True-CP."""
    table, ratings = residuals.table, residuals.ratings
    size = ratings.size
    if ratings.unseen is None:
        shares = residuals.by_cell(residuals.shares)
    else:  # True-CP needs no model, so it counts the ratings that were trained on too.
        shares = ratings.class_totals(ratings.entry_cell, ratings.n_cells).T / size
    plain = _of_any_pair(residuals, shares)
    found = ratings.first_of_item if table.is_between else ratings.first_of_cell
    if found is None:
        yield from plain
        return
    first, second, distance = first_pair_answers(ratings, found)
    is_known = found.knows(ratings.entry_cell)
    for c, (own, agreement) in enumerate(zip(shares, plain, strict=True)):
        part = distance * ((first == c) / 2 + (second == c) / 2)
        yield np.where(
            is_known,
            own - first_pair_means(found, part, ratings.entry_cell)[0],
            agreement,
        )


def _of_any_pair(residuals: Residuals, shares: np.ndarray) -> Iterator[np.ndarray]:
    table, ratings = residuals.table, residuals.ratings
    size = ratings.size
    pairs = zip(shares, residuals.blur(shares), strict=True)
    if not table.is_between:
        others = np.maximum(size - 1, 1)
        yield from (own * (size * near - 1) / others for own, near in pairs)
        return
    item, weight = ratings.items.codes, table.pair_weight
    pairing = RaterPairing(item, weight)
    for own, near in pairs:
        with_all = own * np.bincount(item, weight * near)[item]
        if ratings.similarity is not None:
            with_all = (with_all + near * np.bincount(item, weight * own)[item]) / 2
        yield pairing.agreement(with_all, own * near).pseudo
