"""The skorch net that trains a module on batches of rating counts."""

import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from skorch import NeuralNet
from skorch.callbacks import Callback, EarlyStopping, LRScheduler
from skorch.exceptions import DeviceWarning
from torch import Tensor
from torch.utils.data import IterableDataset
from tqdm.auto import tqdm

from skcpm._checks import warn
from skcpm._classifier.batches import Batch, Batches
from skcpm._classifier.checkpoints import Origin, freeze_again, frozen_names
from skcpm._classifier.devices import is_available
from skcpm._classifier.modules import (
    Blueprint,
    add_raters,
    call_module,
    is_ours,
    penalty,
)
from skcpm._classifier.seeding import DrawFrom, as_global_generator
from skcpm.nn._loss import Counts, cross_entropy

HISTORY_KEYS = ("loss", "cross_cp", "pred_cp", "accuracy", "confidence")
_WARM_UP_STEPS = 10
_GAP_EPOCHS = 5
_MAX_W = 1e6


@dataclass
class Run(IterableDataset[Batch]):
    """The data and the plan for one call of `fit` or `partial_fit`."""

    batches: Batches
    n_epochs: int
    size: tuple[float, float]  # How many ratings and items a member trains on.
    cosine: bool
    tol: float | None  # Raise w while the gap is beyond this.
    validate: bool
    origin: Origin
    step: float = 0  # Along the cosine.
    pace: float = 1  # How far along it each batch goes.
    doublings: int = 0  # How often the cosine was begun again, at twice the length.
    checkpointed: bool = False  # Whether the backward pass repeats random layers.
    bar: tqdm | None = None

    def __iter__(self) -> Iterator[Batch]:
        return iter(self.batches)

    def __len__(self) -> int:
        return len(self.batches)

    def epochs_until(self, share: float) -> int:
        """Return how many more epochs complete this share of `n_epochs`."""
        return math.ceil(share * self.n_epochs) - round(self.step / len(self.batches))

    def double(self) -> None:
        """Begin the cosine again, for twice as many epochs."""
        self.n_epochs, self.step = 2 * self.n_epochs, 0
        self.doublings += 1
        if self.bar is not None:
            self.bar.total += self.n_epochs

    def lr_factor(self) -> float:
        """Return the share of the learning rate that this step takes."""
        if not self.cosine:
            return 1.0
        n_steps = self.n_epochs * len(self.batches)
        warm_up = min(1, (self.step + 1) / min(_WARM_UP_STEPS, n_steps))
        return warm_up * (1 + math.cos(math.pi * self.step / n_steps)) / 2


@dataclass
class _LeftOut(IterableDataset[Batch]):
    batches: Batches

    def __iter__(self) -> Iterator[Batch]:
        return self.batches.left_out()

    def __len__(self) -> int:
        return len(self.batches)


class CPMNet(NeuralNet):
    """A skorch net with the CPM loss and its own random generator. Ctrl-C propagates.

    `CPMClassifier` builds it from a `Blueprint`, and trains it on a `Run`. It predicts
    for the classifier's `X`, or for a dict of the module's arguments.
    """

    run_: Run | None = None  # Set during training only.

    # Building and storing

    def initialize_module(self) -> Self:
        self.generator_ = torch.Generator().manual_seed(self.module.seed)
        self.n_classes_ = self.module.sizes["n_classes"]
        self.best_losses_: dict[str, float] = {}
        self.module_ = self.module.build(self.generator_, self.get_params_for("module"))
        return self

    def initialize_callbacks(self) -> Self:
        names = [name for name, _ in self._uniquely_named_callbacks()]
        for key in self.get_params_for("callbacks"):
            if (name := key.partition("__")[0]) not in names:
                raise ValueError(
                    f"callbacks__{key} is set, but no callback is called {name!r}; the "
                    f"names are {names}. To name one, pass a (name, callback) pair."
                )
        return super().initialize_callbacks()

    def get_default_callbacks(self) -> list[Callback]:
        return []

    def make_room(self, n_raters: int) -> None:
        """Grow one of our own modules to `n_raters`."""
        add_raters(self.module_, self.optimizer_, n_raters)
        if isinstance(self.module, Blueprint):  # A net from 0.1.0 has none.
            self.module.sizes["n_raters"] = n_raters

    def move_to(self, device: str | torch.device) -> None:
        """Move the module and the optimizer's state."""
        if torch.device(device) != torch.device(self.device):
            self.device: str | torch.device = device
            self.module_.to(device)
            self.optimizer_.load_state_dict(self.optimizer_.state_dict())

    def __getstate__(self) -> dict[str, Any]:
        # skorch pickles these attributes together, and can load them onto a CPU. A
        # scheduler refers to the optimizer, so the callbacks belong with them. On a CPU
        # the list is empty, since that pickler fails on a class defined in a notebook.
        on_cpu = torch.device(self.device).type == "cpu"
        moved = ["module_", "criterion_", "optimizer_", "callbacks"]
        self.cuda_dependent_attributes_ = [] if on_cpu else moved
        return super().__getstate__() | {"run_": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # skorch would load every tensor onto the device, but a generator's state must
        # stay on the CPU.
        super().__setstate__(state | {"device": "cpu"})
        if is_available(state["device"]):
            self.move_to(state["device"])
        else:
            warn(
                f"The model was trained on {state['device']}, which is not available, so "
                f"it opens on the CPU.",
                DeviceWarning,
            )

    def load_params(self, *args: Any, **kwargs: Any) -> None:
        """Load what skorch saved, and go on from the best losses in its history."""
        super().load_params(*args, **kwargs)
        self.best_losses_ = {
            name: min(
                (row[name] for row in self.history if name in row), default=math.inf
            )
            for name in ("train_loss", "valid_loss")
        }
        if self.history:
            freeze_again(self, self.history[-1])

    # Prediction

    def infer(self, x: dict[str, Tensor], **fit_params: Any) -> Tensor:
        """Return logits of shape (n_members, n_slots, n_classes)."""
        seeded = self.run_ and self.run_.checkpointed and torch.is_grad_enabled()
        ours = is_ours(self.module_)
        with nullcontext() if ours or seeded else DrawFrom(self.generator_):
            return call_module(self.module_, x, self.n_classes_).flatten(2).mT

    @torch.no_grad()
    def evaluation_step(self, batch: Any, training: bool = False) -> Tensor:
        """Return the log of the members' mean probabilities."""
        self._set_training(training)
        like, given = next(self.module_.parameters()), dict(batch[0])
        raters = given.pop("raters", torch.zeros(len(given["X"]), dtype=torch.long))
        inputs = {name: values.to(like) for name, values in given.items()}
        logits = self.infer(inputs | {"raters": raters.to(like.device)[:, None]})
        return logits.log_softmax(-1).logsumexp(0) - math.log(len(logits))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the members' mean probabilities, before the temperature."""
        return np.exp(super().predict_proba(X))

    def predict(self, X: Any) -> np.ndarray:
        """Return the position of the likeliest class."""
        return self.predict_proba(X).argmax(axis=1)

    # Training

    def fit(self, X: Run, y: None = None, **fit_params: Any) -> Self:
        self.check_data(X)  # Before skorch discards the trained weights.
        return super().fit(X, y, **fit_params)

    def check_data(self, X: object, y: object = None) -> None:
        if not isinstance(X, Run):
            raise TypeError(
                "net_ trains on batches that only CPMClassifier can make. Call the "
                "classifier's fit or partial_fit instead."
            )

    def partial_fit(
        self, X: Run, y: None = None, classes: None = None, **fit_params: Any
    ) -> Self:
        """Run skorch's loop for each number of epochs in ``stages``.

        skorch's own version of this would swallow a Ctrl-C.
        """
        self.check_data(X)
        self.notify("on_train_begin", X=None, y=None)
        self.run_ = X
        try:
            for epochs in fit_params["stages"]:
                self.fit_loop(X, epochs=epochs)
        except KeyboardInterrupt:
            if not any(_has_stopped(callback) for _, callback in self.callbacks_):
                raise
        finally:
            if self.history and "loss" not in self.history[-1]:  # An unfinished epoch.
                self.history.pop()
            self._forget_batches()
            self._set_training(False)
            self.optimizer_.zero_grad()
            self.run_ = None
        self.notify("on_train_end", X=None, y=None)
        return self

    @property
    def _run(self) -> Run:
        assert self.run_ is not None
        return self.run_

    def notify(self, method_name: str, **cb_kwargs: Any) -> None:
        getattr(self, method_name)(self, **cb_kwargs)
        for _, callback in self.callbacks_:
            if method_name == "on_train_begin" and _is_under_way(callback):
                callback.lr_scheduler_.optimizer = self.optimizer_
            else:
                getattr(callback, method_name)(self, **cb_kwargs)

    def get_split_datasets(
        self, X: Run, y: None = None, **fit_params: Any
    ) -> tuple[Run, _LeftOut | None]:
        return X, _LeftOut(X.batches) if X.validate else None

    def get_iterator(self, dataset: Any, training: bool = False) -> Any:
        if isinstance(dataset, Run | _LeftOut):
            return dataset
        return super().get_iterator(dataset, training)

    def get_loss(
        self, y_pred: Tensor, y_true: Counts, X: Any = None, training: bool = False
    ) -> Tensor:
        """Return the CPM loss in training, and only the cross-entropy in validation."""
        if training:
            return self.criterion_(y_pred, y_true)
        return cross_entropy(y_pred.mT.log_softmax(1), y_true)

    def train_step(self, batch: Batch, **fit_params: Any) -> dict[str, Tensor]:
        """Scale the learning rates for this step only, so that no later run inherits them."""
        rates = [(group, group["lr"]) for group in self.optimizer_.param_groups]
        for group, lr in rates:
            group["lr"] = lr * self._run.lr_factor()
        try:
            return super().train_step(batch, **fit_params)
        finally:
            self._run.step += self._run.pace
            for group, lr in rates:
                group["lr"] = lr

    def train_step_single(self, batch: Batch, **fit_params: Any) -> dict[str, Tensor]:
        """Compute the gradients, with the same random draws in a recomputed layer.

        Activation checkpointing can replay only torch's global generator. If the first
        backward pass draws random numbers, the steps borrow that generator.
        """
        run = self._run
        if run.checkpointed:
            with as_global_generator(self.generator_, torch.device(self.device)):
                return self._gradients(batch, nullcontext())
        if run.step or is_ours(self.module_):
            return self._gradients(batch, nullcontext())
        state, watcher = self.generator_.get_state(), DrawFrom(self.generator_)
        step = self._gradients(batch, watcher)
        if not watcher.has_drawn:
            return step
        run.checkpointed = True
        self.generator_.set_state(state)
        self.optimizer_.zero_grad()
        return self.train_step_single(batch)

    def _gradients(
        self, batch: Batch, around_backward: AbstractContextManager[Any]
    ) -> dict[str, Tensor]:
        self._set_training(True)
        logits = self.infer(batch.X)
        loss = self.get_loss(logits, batch.y, X=batch.X, training=True)
        objective = loss + penalty(self.module_, *self._run.size)
        if not math.isfinite(objective.item()):
            raise ValueError(
                f"The loss became {objective.item()} in epoch {len(self.history)}. The "
                f"likely cause is too high a learning rate (lr={self.lr:g}) or weight "
                f"(w={self.criterion_.w:g}), unscaled inputs, or a module that returns "
                f"NaN or infinity."
            )
        with around_backward:  # Each member gets the gradient that it would get alone.
            (objective * len(logits)).backward()
        return {"loss": loss.detach(), "y_pred": logits.detach()}

    # The history

    def on_epoch_begin(self, net: NeuralNet, **kwargs: Any) -> None:
        if self._run.tol is not None and self.history:
            self._raise_w(self._run.tol, len(self._run.batches))
        self._forget_batches()
        super().on_epoch_begin(net, **kwargs)

    def on_batch_end(
        self,
        net: NeuralNet,
        batch: Batch,
        training: bool,
        y_pred: Tensor,
        **kwargs: Any,
    ) -> None:
        if training:
            epoch, values = self.history[-1], _measures(y_pred, batch.y)
            for name, value in zip(HISTORY_KEYS[1:], values, strict=True):
                epoch[name] = epoch.get(name, 0.0) + value

    def on_epoch_end(self, net: NeuralNet, **kwargs: Any) -> None:
        self.history[-1].update(loss=self._record_loss("train"), w=self.criterion_.w)
        if self._run.validate:
            self._record_loss("valid")
        if self.callbacks_:  # One of them may write a checkpoint.
            origin = self._run.origin._replace(doublings=self._run.doublings)._asdict()
            self.history[-1].update(origin=origin, frozen=frozen_names(self))
        if self._run.bar is not None:
            self._run.bar.update()

    def _record_loss(self, prefix: str) -> float:
        """Record an epoch's loss under the names that skorch's callbacks monitor."""
        name, best = f"{prefix}_loss", self.best_losses_
        rows = [row for row in self.history[-1]["batches"] if name in row]
        sizes = [row[f"{prefix}_batch_size"] for row in rows]
        value = float(np.average([row[name] for row in rows], weights=sizes))
        self.history.record(name, value)
        self.history.record(f"{name}_best", value < best.get(name, math.inf))
        best[name] = min(value, best.get(name, math.inf))
        return value

    def _forget_batches(self) -> None:
        """Keep an epoch's last batch, which Checkpoint reads: all would outweigh the module."""
        if self.history:
            del self.history[-1]["batches"][:-1]

    def gap(self) -> float:
        """Return Cross-CP - Pred-CP in training, ignoring noise.

        Dropout scatters the gap of a single epoch, and raising w for that would only
        flatten the predictions. So this is the gap nearest to 0 among the last few
        epochs, or 0 if they differ in sign.
        """
        gaps = [row["cross_cp"] - row["pred_cp"] for row in self.history[-_GAP_EPOCHS:]]
        return float(np.clip(0, min(gaps), max(gaps)))

    def _raise_w(self, tol: float, n_steps: int) -> None:
        # Aim at half the tolerance, since the gap drifts as training goes on. Growing
        # by a tenth per step gives the network time to respond.
        if abs(self.gap()) > tol / 2:
            growth = min(1.1 ** min(n_steps, 8), 2.0)
            self.criterion_.w = min(max(self.criterion_.w, 1.0) * growth, _MAX_W)


def _is_under_way(callback: Callback) -> bool:
    """Tell whether it is a scheduler that has begun. Rebuilding it would skip a step."""
    return isinstance(callback, LRScheduler) and callback.lr_scheduler_ is not None


def _has_stopped(callback: Callback) -> bool:
    """Tell whether it is an EarlyStopping that raised KeyboardInterrupt to stop."""
    return isinstance(callback, EarlyStopping) and callback.misses_ == callback.patience


def _measures(logits: Tensor, y: Counts) -> list[float]:
    """Return a batch's part of the epoch's Cross-CP, Pred-CP, accuracy and confidence."""
    # The softmax, before its division. Working in place is much faster.
    odds = (logits.mT - logits.mT.amax(1, keepdim=True)).exp_()
    top, sizes = 1 / odds.sum(1), y.counts.sum(0)
    cross_cp = top * (odds * y.counts).sum(1)
    pred_cp = top * top * sizes * odds.square_().sum(1)
    chosen = odds.floor_()  # 1 for the likeliest classes; faster than argmax.
    n_tied = chosen.sum(1)
    hits = chosen.mul_(y.counts).sum(1) / n_tied
    per_slot = torch.stack([cross_cp, pred_cp, hits, sizes * top])
    return (per_slot * y.weights()).sum((1, 2)).tolist()
