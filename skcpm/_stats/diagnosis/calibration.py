"""The part of ε that a function of the predictions alone could remove.

Each class's residual, its vote share minus its probability, is regressed on a small basis
of the predictions. An item's correction is fitted without that item, so a calibrated model
scores 0 on average, however few the items.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from skcpm._stats.cells import Statistic
from skcpm._stats.diagnosis.residuals import Residuals
from skcpm._stats.jackknife import Estimate
from skcpm._stats.rare_items import FEW_EVENTS

_PENALTY = 0.01
_N_KNOTS = 5
_MOST_RIVALS = 10  # Keeps the basis small when there are many classes.
# Below this leverage, a shortcut gives a cluster's leave-out fit to within 1%.
_LOW_LEVERAGE = 0.01
_BLOCK = 8192  # Points at a time, so that their basis stays in the processor's cache.
_N_BINS = 10


class Recalibration:
    """The correction that recalibrating would add to each prediction."""

    def __init__(self, residuals: Residuals) -> None:
        self.residuals = residuals
        self.correction = _corrections(residuals)
        if residuals.ratings.similarity is not None:
            # Under weights, only a change that sums to 0 is a distance.
            self.correction -= self.correction.mean(axis=0)

    @cached_property
    def _terms(self) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's r·g and |g|², for the residual r and the correction g."""
        found, g = self.residuals, self.correction
        product = found.inner(found.shares, g) - found.inner(found.proba, g)
        return found.by_cell(product), found.by_cell(found.inner(g, g))

    def parts(self, epsilon: Statistic | None) -> dict[str, Estimate]:
        """Split `epsilon` in two. The first part needs no retests; samples give neither."""
        table, weight = self.residuals.table, self.residuals.cell_weight
        # With one cluster, leaving it out leaves nothing to learn a correction from.
        is_alone = table.jackknife.n_clusters(table.weight)[0][0] < 2
        if is_alone or self.residuals.model.n_draws is not None:
            return {}
        product, square = self._terms
        # An item also moves the other items' fits, which these terms account for.
        influence = table.mean(2 * product - square)
        replicates = influence - influence[0] + np.average(product, weights=weight)
        shifts = self._one_more_surprise(influence[0])
        found = table.estimate(Statistic(replicates, table.weight, shifts=shifts))
        size = np.average(square, weights=weight)
        parts = {"calibration": _as_a_square(found, size)}
        if epsilon is not None:
            rest = epsilon._replace(replicates=epsilon.replicates - replicates)
            parts["remaining"] = table.estimate(rest)
        return parts

    def _one_more_surprise(self, mean_term: float) -> tuple[float, ...]:
        """Return the effect of one more item rated as the model's second choice, if few are.

        With none in the sample, any doubt that the model has looks like underconfidence.
        """
        found, g = self.residuals, self.correction
        item, weight = found.ratings.items.codes, found.cell_weight
        n_items = np.count_nonzero(np.bincount(item, weight))
        surprises = np.bincount(item, weight * (found.model.accuracy < 1))
        if len(g) < 2 or np.count_nonzero(surprises) >= min(FEW_EVENTS, n_items / 2):
            return ()
        second = np.argsort(found.proba, axis=0)[-2:-1]
        credit = np.take_along_axis(found.blur(g), second, axis=0)[0]
        terms = 2 * (credit - found.inner(found.proba, g)) - found.inner(g, g)
        return ((np.average(terms, weights=found.weight) - mean_term) / (n_items + 1),)

    def recalibrated(self) -> np.ndarray:
        """Return the corrected predictions, using as much of the correction as helps."""
        product, square = (terms @ self.residuals.cell_weight for terms in self._terms)
        step = np.clip(product / square, 0, 1) if square > 0 else 0
        proba = step * self.correction
        proba += self.residuals.proba
        np.maximum(proba, 1e-12, out=proba)
        proba /= proba.sum(axis=0)
        return proba


def _as_a_square(estimate: Estimate, size: float) -> Estimate:
    """Lengthen the upper side, as for the square of a length whose error is normal.

    A correction of a small `size` has a small standard error, which a larger truth has not.
    """
    if estimate.high is None or size <= 0:
        return estimate
    reach = estimate.high - estimate.value
    return estimate._replace(high=estimate.high + min(reach**2 / (4 * size), reach))


def _corrections(residuals: Residuals) -> np.ndarray:
    ratings, proba, weight = residuals.ratings, residuals.proba, residuals.weight
    item = ratings.items.codes[residuals.cell]
    cluster = ratings.groups.codes[residuals.cell] if ratings.groups else item
    errors = (weight * (s - q) for s, q in zip(residuals.shares, proba, strict=True))
    is_shared = not (residuals.by_row or residuals.model.varies_within_items)
    if not is_shared or len(item) == len(ratings.items.names):
        return _fit_classes(proba, errors, weight, cluster)
    # An item's points share one prediction, so one point can stand for them all.
    example = np.empty(item.max() + 1, np.intp)
    example[item] = np.arange(len(item))
    totals = (np.bincount(item, error) for error in errors)
    of_item = proba.take(example, axis=1), totals, np.bincount(item, weight)
    return _fit_classes(*of_item, cluster[example]).take(item, axis=1)


def _fit_classes(
    proba: np.ndarray,
    weighted_errors: Iterable[np.ndarray],
    weight: np.ndarray,
    cluster: np.ndarray,
) -> np.ndarray:
    """Return each class's leave-out fits, of shape (n_classes, n_points)."""
    order, root = np.argsort(cluster), np.sqrt(weight)
    inverse_root = np.divide(1, root, out=np.zeros_like(root), where=root > 0)
    blocks = [(order[rows], sizes) for rows, sizes in _blocks(np.bincount(cluster))]
    bases = [_Basis(proba.take(rows, axis=1), root[rows]) for rows, _ in blocks]
    rivals, fits = _rivals(proba, weight), np.empty_like(proba)
    for c, error in enumerate(weighted_errors):
        target = error * inverse_root
        parts = [
            _Block(partial(basis.of_class, c, rivals[c]), target[rows], sizes)
            for basis, (rows, sizes) in zip(bases, blocks, strict=True)
        ]
        fits[c][order] = _leave_out_fits(parts)
        fits[c] *= inverse_root
    return fits


def _blocks(sizes: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """Cut the sorted points between clusters; yield each block with its clusters' sizes."""
    starts = np.r_[0, np.cumsum(sizes)]
    firsts = np.searchsorted(starts, np.arange(0, starts[-1], _BLOCK))
    for first, last in pairwise(np.union1d(firsts, len(sizes))):
        yield slice(starts[first], starts[last]), sizes[first:last]


def _rivals(proba: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Return, for each class, the others that are most often predicted with it."""
    n_classes = len(proba)
    together = np.zeros((n_classes, n_classes))
    if n_classes - 1 > _MOST_RIVALS:
        together = (proba * weight) @ proba.T
    np.fill_diagonal(together, -1)
    ranked = np.argsort(-together, axis=1, kind="stable")
    return ranked[:, : min(_MOST_RIVALS, n_classes - 1)]


class _Basis:
    """Hat functions of q_c, q_c at the temperatures 2 and ½, and q_c times its rivals."""

    def __init__(self, proba: np.ndarray, scale: np.ndarray) -> None:
        self._proba, self._scale = proba, scale
        self._soft = scale / np.sqrt(proba).sum(axis=0)
        self._sharp = scale / np.einsum("cn,cn->n", proba, proba)

    def of_class(self, c: int, rivals: np.ndarray) -> np.ndarray:
        """Return the basis times each point's scale: shape (n_features, n_points)."""
        own, n = self._proba[c], len(self._scale)
        basis = np.zeros((_N_KNOTS + 2 + len(rivals), n))
        position = own * (_N_KNOTS - 1)
        knot = np.minimum(position, _N_KNOTS - 2).astype(np.intp)
        above, place = (position - knot) * self._scale, knot * n + np.arange(n)
        basis.ravel()[place], basis.ravel()[place + n] = self._scale - above, above
        basis[_N_KNOTS] = np.sqrt(own) * self._soft
        basis[_N_KNOTS + 1] = own**2 * self._sharp
        np.multiply(self._proba[rivals], own * self._scale, out=basis[_N_KNOTS + 2 :])
        return basis


class _Block(NamedTuple):
    """Some whole clusters. Making their basis twice is quicker than keeping it."""

    basis: Callable[[], np.ndarray]
    target: np.ndarray
    sizes: np.ndarray


def _leave_out_fits(blocks: list[_Block]) -> np.ndarray:
    """Predict each cluster's target by a ridge regression on all the other clusters."""
    bases = (block.basis() for block in blocks)
    sums = [(X @ X.T, X @ b.target) for X, b in zip(bases, blocks, strict=True)]
    gram, moment = np.sum([g for g, _ in sums], 0), np.sum([m for _, m in sums], 0)
    whiten = np.linalg.inv(np.linalg.cholesky(gram + _PENALTY * np.eye(len(gram))))
    total = whiten @ moment
    return np.concatenate(
        [_without_each(whiten @ b.basis(), b.target, b.sizes, total) for b in blocks]
    )


def _without_each(
    basis: np.ndarray, target: np.ndarray, sizes: np.ndarray, total: np.ndarray
) -> np.ndarray:
    """Take each cluster out of the fit `total`, in a basis whose Gram matrix is I."""
    leverage = np.einsum("pn,pn->n", basis, basis)
    if len(sizes) == len(target):
        return (total @ basis - leverage * target) / (1 - leverage)
    starts = np.cumsum(sizes) - sizes
    leverage = np.add.reduceat(leverage, starts)
    others = total[:, None] - np.add.reduceat(basis * target, starts, axis=1)
    coef = others / (1 - np.minimum(leverage, _LOW_LEVERAGE))
    influential = leverage > _LOW_LEVERAGE
    for size in np.unique(sizes[influential]):
        (chosen,) = np.nonzero(influential & (sizes == size))
        own = basis.T[starts[chosen, None] + np.arange(size)]
        rest = np.eye(len(basis)) - own.transpose(0, 2, 1) @ own
        coef[:, chosen] = np.linalg.solve(rest, others.T[chosen, :, None])[..., 0].T
    return np.einsum("pn,pn->n", basis, np.repeat(coef, sizes, axis=1))


def calibration_table(residuals: Residuals) -> pd.DataFrame:
    """Return each class's mean probability and vote share, in ten bins of the former."""
    weight, rows = residuals.weight, []
    classes = residuals.ratings.labels, residuals.proba, residuals.shares
    for label, proba, shares in zip(*classes, strict=True):
        bins = np.minimum(proba * _N_BINS, _N_BINS - 1).astype(np.intp)
        mass = np.bincount(bins, weight)
        totals = np.bincount(bins, weight * proba), np.bincount(bins, weight * shares)
        rows += [
            (label, predicted / size, observed / size, size)
            for predicted, observed, size in zip(*totals, mass, strict=True)
            if size
        ]
    table = pd.DataFrame(rows, columns=["class", "predicted", "observed", "share"])
    return table.assign(share=table["share"] / weight.sum())
