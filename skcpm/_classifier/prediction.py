"""Predict with a fitted network, without changing it."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from copy import deepcopy
from functools import partial

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor, nn

from skcpm._classifier.batches import to_tensors
from skcpm._classifier.devices import threads_for
from skcpm._classifier.features import Features
from skcpm._classifier.layout import lay_out
from skcpm._classifier.modules import call_module, count_inputs, is_ours, takes_raters
from skcpm._classifier.seeding import DrawFrom
from skcpm._data.table import TableLike

_MASKS = (nn.Dropout, nn.Dropout1d, nn.Dropout2d, nn.Dropout3d)
_DROPOUTS = (*_MASKS, nn.AlphaDropout, nn.FeatureAlphaDropout)
_MAX_UNITS, _MAX_SLOTS = 256, 4096
_PANEL_SIZE = 100  # At most this many raters stand for an unseen one.


def shares_rows(module: nn.Module) -> bool:
    """Tell whether one pass of a feature row through `module` serves many raters."""
    return is_ours(module) or not takes_raters(module)


class Predictor:
    """Compute logits and probabilities, with a first axis for the members or the draws.

    `panel` holds the positions of the raters who stand for an unseen one.
    """

    def __init__(
        self, module: nn.Module, features: Features, n_classes: int, panel: np.ndarray
    ) -> None:
        if is_ours(module) and next(module.parameters()).is_cpu:
            # In float32 a row's last digits would depend on the rows beside it.
            module = deepcopy(module).double()
        self._module = module.eval()
        self._features, self._n_classes = features, n_classes
        size = min(len(panel), _PANEL_SIZE) if takes_raters(module) else 1
        evenly = np.linspace(0, len(panel) - 1, size).round().astype(np.intp)
        self._panel = panel[evenly]
        self._seeds, self._n_draws = [0], 2**62

    def switch_dropout_on(self, seeds: list[int], n_draws: int) -> None:
        """Draw the dropout masks once for each seed, and keep the first `n_draws`."""
        self._module = deepcopy(self._module)
        layers = [m for m in self._module.modules() if isinstance(m, _DROPOUTS) and m.p]
        if not layers:
            raise ValueError(
                'source="dropout" needs a module with a torch.nn.Dropout layer whose p is '
                'above 0, and this one has none. Add one, or use source="members".'
            )
        for layer in layers:
            layer.train()
            vars(layer).update(generator=None)
            if isinstance(layer, _MASKS):
                axis = getattr(layer, "row_axis", 0)
                vars(layer).update(forward=partial(_one_mask, layer.forward, axis))
        self._seeds, self._n_draws = seeds, n_draws

    def logits(
        self, table: TableLike, rows: np.ndarray, raters: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield some positions, and their logits (n_members, n_positions, n_classes)."""
        layout = lay_out(rows, raters, share=shares_rows(self._module))
        unit_rows, order = layout.per_unit(rows), np.argsort(layout.unit)
        size = min(_MAX_UNITS, _MAX_SLOTS // layout.raters.shape[1])
        starts = np.arange(0, len(unit_rows), size)
        parts = np.split(order, np.searchsorted(layout.unit[order], starts[1:]))
        for start, part in zip(starts, parts, strict=True):
            units = slice(start, start + size)
            some, slots = table[unit_rows[units]], layout.raters[units]
            n_inputs = count_inputs(self._module, some.shape, slots.shape[1])
            with threads_for(self._module, n_inputs):
                logits = self._call(some, slots)
            yield part, logits[:, layout.unit[part] - start, layout.slot[part]]

    @torch.no_grad()
    def _call(self, table: TableLike, raters: np.ndarray) -> np.ndarray:
        module, like = self._module, next(self._module.parameters())
        inputs = to_tensors(self._features, table, like)
        inputs["raters"] = torch.from_numpy(raters).to(like.device)
        random = not is_ours(module) or any(m.training for m in module.modules())
        draws = []
        for seed in self._seeds:
            generator = torch.Generator().manual_seed(seed)
            with DrawFrom(generator) if random else nullcontext():
                draws.append(call_module(module, inputs, self._n_classes))
        logits = torch.cat(draws)[: self._n_draws]
        values = logits.permute(0, 3, 2, 1).cpu().double().numpy()
        if not np.isfinite(values.max(axis=-1)).all():
            raise ValueError(
                "The network's output is not finite. Training may have diverged (lower "
                "lr), or some features are far larger than those that it was fitted on."
            )
        return values

    def proba(
        self, table: TableLike, rows: np.ndarray, raters: np.ndarray, temperature: float
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """As :meth:`logits`, but probabilities. Rater -1 is an unseen rater."""
        known, new = np.flatnonzero(raters >= 0), np.flatnonzero(raters < 0)
        if known.size:
            for part, logits in self.logits(table, rows[known], raters[known]):
                yield known[part], softmax(logits / temperature, axis=-1)
        if new.size:
            distinct, inverse = np.unique(rows[new], return_inverse=True)
            blocks = np.array_split(distinct, -(-len(distinct) // _MAX_UNITS))
            draws = [self._strangers(table, block, temperature) for block in blocks]
            yield new, np.concatenate(draws, axis=1)[:, inverse]

    def _strangers(
        self, table: TableLike, rows: np.ndarray, temperature: float
    ) -> np.ndarray:
        """Return draws for an unseen rater, whose mean is the panel's mean probability.

        Each draw stands for another rater of the panel. They are taken at evenly spaced
        quantiles of the likeliest class's probability, so that a few show the spread.
        """
        size, each = len(self._panel), np.arange(len(rows))
        pairs = rows.repeat(size), np.tile(self._panel, len(rows))
        proba = assemble(self.proba(table, *pairs, temperature))
        proba = proba.reshape(len(proba), len(rows), size, -1)
        by_rater, draw = proba.mean(axis=0), np.arange(len(proba))
        mean = by_rater.mean(axis=1)
        order = by_rater[each, :, mean.argmax(axis=1)].argsort(axis=1, kind="stable")
        chosen = order[:, ((draw + 0.5) * size / len(draw)).astype(np.intp)]
        return _with_mean(proba[draw[:, None], each, chosen.T], mean)


def _with_mean(draws: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Move probability from the classes with too much to the others, to reach `mean`."""
    tiny = np.finfo(float).tiny
    kept = draws * (mean / np.maximum(draws.mean(axis=0), mean).clip(tiny))
    missing = (mean - kept.mean(axis=0)).clip(0)
    freed = (draws - kept).sum(axis=-1, keepdims=True)
    return kept + freed * (missing / missing.sum(axis=-1, keepdims=True).clip(tiny))


def assemble(parts: Iterator[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """Put parts of shape (..., n_positions, n_classes) in the order of their positions."""
    positions, values = zip(*parts, strict=True)
    order = np.argsort(np.concatenate(positions))
    return np.concatenate(values, axis=-2)[..., order, :]


def _one_mask(dropout: Callable[[Tensor], Tensor], axis: int, values: Tensor) -> Tensor:
    """Drop the same units in every row, so that a row's draw depends on no other row."""
    return values * dropout(torch.ones_like(values.narrow(axis, 0, 1)))
