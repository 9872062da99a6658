"""What a scorer's `sample_weight` means, since a search passes on that meant for `fit`."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from skcpm._data.ids import factorize
from skcpm._data.ratings import check_sample_weight
from skcpm._data.table import as_vector

_MANY_CELLS = 30


class RowWeights(NamedTuple):
    """A weight for each row, in at most one of two meanings."""

    importance: np.ndarray | None = None  # Of the row's cell.
    votes: np.ndarray | None = None  # How many ratings the row stands for.

    @property
    def has_fractions_of_votes(self) -> bool:
        """Whether some row stands for no whole number of ratings."""
        votes = self.votes
        return votes is not None and not np.allclose(votes, votes.round(), 0, 1e-9)


def read_row_weights(
    sample_weight: ArrayLike | None,
    y: ArrayLike,
    cells: np.ndarray,
    *,
    continuous: bool,
) -> RowWeights:
    """Tell class weights, which are left out, from importances and from counts of votes."""
    weight = check_sample_weight(sample_weight, len(cells))
    if weight is None:
        return RowWeights()
    if np.ndim(y) > 1 and np.shape(y)[1] > 1:  # A row is then a whole cell.
        return RowWeights(importance=weight)
    classes = factorize(as_vector(y, "y")).codes
    rated = classes >= 0
    rows = classes[rated], cells[rated], weight[rated]
    if not continuous and _are_class_weights(*rows):
        return RowWeights()  # They would bias True-CP and epsilon.
    if _is_equal_within(cells[rated], weight[rated]):
        return RowWeights(importance=weight)
    return RowWeights(votes=weight)


def _are_class_weights(
    classes: np.ndarray, cells: np.ndarray, weight: np.ndarray
) -> bool:
    n_classes = classes.max(initial=0) + 1
    if n_classes == len(classes) or not weight.any():
        return False
    # Retests agree now and then. A table of votes has one row for each cell and class.
    is_table = len(np.unique(cells * n_classes + classes)) == len(cells)
    if is_table and np.count_nonzero(np.bincount(cells) > 1) >= _MANY_CELLS:
        return False
    return _is_equal_within(classes, weight)


def _is_equal_within(units: np.ndarray, weight: np.ndarray) -> bool:
    of_unit = np.zeros(units.max(initial=0) + 1)
    of_unit[units] = weight
    return np.allclose(of_unit[units], weight, rtol=1e-9, atol=0)
