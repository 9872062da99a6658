"""The training ratings, served in batches."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from skcpm._classifier.features import Features
from skcpm._classifier.layout import lay_out
from skcpm._data.table import TableLike
from skcpm.nn._loss import Counts

_MOST_KEPT_INPUTS = 2**23  # Larger inputs are recomputed for each batch.


class Examples(NamedTuple):
    """The ratings to train on, as integer codes.

    `rows` points into `table`, the distinct feature rows. `weights` says how many
    ratings each stands for, and `folds` which member leaves it out, or -1.
    """

    table: TableLike
    rows: np.ndarray
    raters: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    folds: np.ndarray

    def take(self, kept: np.ndarray | slice) -> "Examples":
        """Return some of the ratings, with the whole table."""
        return Examples(self.table, *(values[kept] for values in self[1:]))


class Batch(NamedTuple):
    """Some units (see `layout`). In `y` their slots are flattened, units varying fastest."""

    X: dict[str, Tensor]  # The module's arguments, with a row for each unit.
    y: Counts


def to_tensors(features: Features, table: TableLike, like: Tensor) -> dict[str, Tensor]:
    """Return a module's arguments for some feature rows, in the type and device of `like`."""
    inputs = {"X": like.new_tensor(features.to_inputs(table))}
    if features.n_sparse:
        inputs["sparse"] = _sparse_tensor(features.to_sparse(table), like)
    return inputs


def _sparse_tensor(matrix: sparse.csr_array, like: Tensor) -> Tensor:
    rows = matrix.tocoo()
    places = torch.from_numpy(np.array([rows.row, rows.col], np.int64))
    # torch 2.11 warns of unchecked indices even if it gets check_invariants=False.
    with torch.sparse.check_sparse_tensor_invariants(False):
        return torch.sparse_coo_tensor(places, rows.data, rows.shape).to(like)


class Batches:
    """Iterate over random batches of nearly equal size that hold each unit once."""

    def __init__(
        self,
        examples: Examples,
        features: Features,
        like: Tensor,
        *,
        n_classes: int,
        n_members: int,
        share: bool,
        batch_size: Callable[[int], int],
        rng: np.random.Generator,
    ) -> None:
        table, rows, raters, y, weights, folds = examples
        layout = lay_out(rows * (n_members + 1) + folds + 1, raters, share=share)
        self._table, self._features, self._like, self._rng = table, features, like, rng
        self._rows, self._raters = layout.per_unit(rows), layout.raters
        self._trains = layout.per_unit(folds) != np.arange(n_members)[:, None]
        self._counts = np.zeros((*layout.raters.shape, n_classes), np.float32)
        np.add.at(
            self._counts, (layout.unit, layout.slot, y), weights.astype(np.float32)
        )
        self._n_units, width = layout.raters.shape
        size = batch_size(width)
        # Batch normalisation fails on a batch of one, so an odd unit joins another batch.
        most = max(self._n_units // min(size, 2), 1)
        self._n_batches = min(-(-self._n_units // size), most)
        #: The shape of a batch's feature rows, and the slots of each.
        self.shape = (self._n_units // self._n_batches, *table.shape[1:])
        self.width = width
        self.leaves_out = not self._trains.all()
        sizes = [np.bincount(raters, weights * (folds != m)) for m in range(n_members)]
        #: How many ratings of each rater each member trains on.
        self.rater_sizes = like.new_tensor(np.array(sizes))
        self._n_left_out = float(weights[folds >= 0].sum())
        small = features.to_inputs(table[:1]).size * table.shape[0] <= _MOST_KEPT_INPUTS
        self._inputs = like.new_tensor(features.to_inputs(table)) if small else None
        self._sparse = (
            features.to_sparse(table) if small and features.n_sparse else None
        )
        self._whole = [*self._in_order()] if self._n_batches == 1 else None

    def __len__(self) -> int:
        return self._n_batches

    def __iter__(self) -> Iterator[Batch]:
        if self._whole:
            return iter(self._whole)
        order = self._rng.permutation(self._n_units)
        return map(self._take, np.array_split(order, self._n_batches))

    def left_out(self) -> Iterator[Batch]:
        """Iterate over what the members leave out, without drawing random numbers."""
        n_members = len(self._trains)
        sizes = self._like.new_full((n_members, 1), self._n_left_out / n_members)
        for X, y in self._whole or self._in_order():
            yield Batch(X, y._replace(included=1 - y.included, rater_sizes=sizes))

    def _in_order(self) -> Iterator[Batch]:
        return map(
            self._take, np.array_split(np.arange(self._n_units), self._n_batches)
        )

    def _take(self, units: np.ndarray) -> Batch:
        rows, like = self._rows[units], self._like
        if self._inputs is None:
            X = to_tensors(self._features, self._table[rows], like)
        else:
            X = {"X": self._inputs[rows]}
            if self._sparse is not None:
                X["sparse"] = _sparse_tensor(self._sparse[rows], like)
        raters = torch.from_numpy(self._raters[units]).to(like.device)
        counts = torch.from_numpy(self._counts[units]).permute(2, 1, 0).flatten(1)
        trains = torch.from_numpy(self._trains[:, units]).repeat(1, raters.shape[1])
        y = Counts(
            counts.contiguous().to(like),
            raters.T.flatten(),
            trains.to(like),
            self.rater_sizes,
            len(units),
            self._n_units,
        )
        return Batch(X | {"raters": raters}, y)
