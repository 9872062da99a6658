"""Whether the repeated cells are like the rest, so that their noise stands for all."""

from collections.abc import Collection, Iterator

import numpy as np
from scipy.special import chdtrc, ndtri

from skcpm._data.ids import Ids
from skcpm._stats.agreement import equal_strata
from skcpm._stats.cells import CellTable
from skcpm._stats.predictions import ModelTerms

# Six tests share a false alarm rate of 0.3%. The model's three, which see most, get most.
_ALPHA, _ALPHA_OF_MODEL = 0.0002, 0.001
_NOTABLE = 0.01  # A difference in error, as a share of the mean error.
# The distance between the raters' shares of the repeated cells and of all cells. Times
# the spread of the raters' noise, it is the typical bias. Three raters of four give 0.29.
_OTHER_RATERS = 0.25


def choose_cells(table: CellTable, models: Collection[ModelTerms]) -> CellTable:
    """Return the table of the repeated cells alone, if they are unlike the rest."""
    reason = why_untypical(table, models)
    return table.averaged(cells="repeated", untypical=reason) if reason else table


def why_untypical(table: CellTable, models: Collection[ModelTerms]) -> str:
    """Name what sets the repeated cells apart, beyond chance and by enough to matter."""
    if not table.with_noise or not table.pairs.weight.any():
        return ""
    paired, every = table.true.weight, table.all_weight
    if np.count_nonzero(paired) == np.count_nonzero(every) or table.stopping_rule:
        return ""
    contrast = _Contrast(table)
    raters = table.ratings.raters
    if raters and table.average == "cell" and contrast.has_other(raters):
        return "who rated them"
    if any(contrast.differs(error) for error in _errors_without_model(table, contrast)):
        return "their ratings"
    for model in models:
        errors = [1 - 2 * model.cross + model.pred]
        if table.has("classes"):  # The error that the model expects is free of noise.
            errors.append(1 - model.pred)
            # A poor model shows hard items a little in each of the two.
            errors.append(_on_one_scale(*errors))
        if any(
            contrast.differs(error, _ALPHA_OF_MODEL / len(models)) for error in errors
        ):
            return "a model's confidence or error"
    return ""


def _errors_without_model(
    table: CellTable, contrast: "_Contrast"
) -> Iterator[np.ndarray]:
    """Yield each cell's disagreement with any other rating, and with its item's."""
    ratings = table.ratings
    everyone = np.zeros(len(ratings.code), np.intp)
    mass = (contrast.every / ratings.size)[ratings.entry_cell]
    yield 1 - ratings.cell_means(table.scale.agreement_within(everyone, mass))
    # Pairing the raters is slow, and shows nothing unless repeats favour some of them,
    # or some items.
    if ratings.raters is None or table.is_between:
        return
    if contrast.is_uneven(ratings.raters) or contrast.is_uneven(ratings.items):
        weight = table.between.weight
        if weight.any():
            with_others = table.rater_pairs.with_others
            usual = np.average(with_others, weights=weight)
            yield 1 - np.where(weight > 0, with_others, usual)


def _on_one_scale(error: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Average two errors, once `expected` has the mean and the spread of `error`."""
    stretch = error.std() / expected.std() if expected.std() > 1e-6 else 0
    return (error + error.mean() + stretch * (expected - expected.mean())) / 2


class _Contrast:
    """The mean of the repeated cells, set against that of all cells."""

    def __init__(self, table: CellTable) -> None:
        ratings, paired, every = table.ratings, table.true.weight, table.all_weight
        if table.average != "cell" and ratings.raters:
            rater = ratings.raters.codes
            every = equal_strata(every * table.paired_raters[rater], rater)
            paired = equal_strata(paired, rater)
        self.every, self._paired = every / every.sum(), paired > 0
        self._excess = paired / paired.sum() - self.every
        self._cluster = (ratings.groups or ratings.items).codes

    def differs(self, error: np.ndarray, alpha: float = _ALPHA) -> bool:
        """Tell whether the repeated cells have another mean `error`."""
        mean = self.every @ error
        centred = error - mean
        difference = abs(self._excess @ centred)
        if difference <= max(_NOTABLE * mean, 1e-9):
            return False
        # The first variance allows for clusters. The second, which a shuffle of the cells
        # would give, holds where the repeated ones are too few to show a long tail.
        clustered = np.square(np.bincount(self._cluster, self._excess * centred)).sum()
        shuffled = (self._excess @ self._excess) * (self.every @ centred**2)
        return bool(difference > -ndtri(alpha / 2) * np.sqrt(max(clustered, shuffled)))

    def has_other(self, raters: Ids) -> bool:
        """Tell whether the repeats come from so few raters that they say little of all."""
        distance = np.linalg.norm(np.bincount(raters.codes, self._excess))
        return bool(distance > _OTHER_RATERS) and self.is_uneven(raters)

    def is_uneven(self, ids: Ids) -> bool:
        """Tell by Pearson's test whether some `ids` have more than their share of repeats."""
        n, n_paired = (
            np.bincount(ids.codes, w) for w in (self.every > 0, self._paired)
        )
        n, n_paired, rate = n[n > 0], n_paired[n > 0], n_paired.sum() / n.sum()
        if len(n) < 2 or rate == 1:
            return False
        pearson = ((n_paired - rate * n) ** 2 / n).sum() / (rate * (1 - rate))
        return bool(chdtrc(len(n) - 1, pearson) < _ALPHA)
