"""The training ratings, served in batches."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from skcpm._classifier.layout import lay_out

_MOST_KEPT_INPUTS = 2**23  # Any more are computed again for each batch.


class Ratings(NamedTuple):
    """The ratings to train on, as numbers from 0.

    `rows` points into `table`, the distinct feature rows. `folds` names the member
    that leaves each rating out, or is -1.
    """

    table: Any
    rows: np.ndarray
    raters: np.ndarray
    y: np.ndarray
    folds: np.ndarray


class Batch(NamedTuple):
    """Some units. Cells are numbered slot by slot, so that units vary fastest."""

    X: Tensor  # (n_units, ...)
    raters: Tensor  # (n_units, width)
    counts: Tensor  # (n_classes, n_cells)
    trains: Tensor  # (n_members, n_cells): 0 where a member leaves the cell out, or 1.


class Batches:
    """Iterate over random batches of nearly equal size that hold each unit once."""

    def __init__(
        self,
        ratings: Ratings,
        to_inputs: Callable[[Any], Tensor],
        *,
        n_classes: int,
        n_members: int,
        share: bool,
        batch_size: Callable[[int], int],
        rng: np.random.Generator,
    ) -> None:
        keys = ratings.rows * (n_members + 1) + ratings.folds + 1
        layout = lay_out(keys, ratings.raters, share=share)
        self._table, self._to_inputs, self._rng = ratings.table, to_inputs, rng
        self._rows, self._raters = layout.per_unit(ratings.rows), layout.raters
        self._trains = layout.per_unit(ratings.folds) != np.arange(n_members)[:, None]
        self._counts = np.zeros((*layout.raters.shape, n_classes), np.float32)
        np.add.at(self._counts, (layout.unit, layout.slot, ratings.y), 1)
        self.n_units, width = layout.raters.shape
        self.n_batches = -(-self.n_units // batch_size(width))
        self.leaves_out = not self._trains.all()
        sizes = [
            np.bincount(ratings.raters, ratings.folds != m) for m in range(n_members)
        ]
        sample = to_inputs(ratings.table[:1])
        small = sample.numel() * ratings.table.shape[0] <= _MOST_KEPT_INPUTS
        self._inputs = to_inputs(ratings.table) if small else None
        self._whole = [*self.in_order()] if self.n_batches == 1 else None
        #: How many ratings of each rater each member trains on.
        self.rater_sizes = torch.from_numpy(np.array(sizes)).to(sample)

    def __len__(self) -> int:
        return self.n_batches

    def __iter__(self) -> Iterator[Batch]:
        if self._whole:
            return iter(self._whole)
        order = self._rng.permutation(self.n_units)
        return map(self._take, np.array_split(order, self.n_batches))

    def in_order(self) -> Iterator[Batch]:
        """Iterate without drawing random numbers."""
        return map(self._take, np.array_split(np.arange(self.n_units), self.n_batches))

    def _take(self, units: np.ndarray) -> Batch:
        rows, kept = self._rows[units], self._inputs
        X = self._to_inputs(self._table[rows]) if kept is None else kept[rows]
        raters = torch.from_numpy(self._raters[units]).to(X.device)
        counts = torch.from_numpy(self._counts[units]).permute(2, 1, 0).flatten(1)
        trains = torch.from_numpy(self._trains[:, units]).repeat(1, raters.shape[1])
        return Batch(X, raters, counts.contiguous().to(X), trains.to(X))
