"""Build a net, or prepare a fitted one for more training, and train it."""

import math
import multiprocessing
import sys
from collections.abc import Hashable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from numbers import Integral
from typing import Any

import joblib
import numpy as np
import torch
from pandas.util import hash_array
from sklearn.utils import check_random_state
from torch import nn
from tqdm.auto import tqdm

from skcpm._checks import listed, warn
from skcpm._classifier import bagging, modules
from skcpm._classifier.batches import Batches, Examples
from skcpm._classifier.checkpoints import Origin, check_same_folds, origin_to_resume
from skcpm._classifier.devices import threads_for
from skcpm._classifier.length import Length
from skcpm._classifier.modules import Blueprint
from skcpm._classifier.net import CPMNet, Run
from skcpm._classifier.prediction import Predictor, shares_rows
from skcpm._classifier.reading import Encoding, TrainingSet
from skcpm._classifier.regularization import STRENGTHS, race
from skcpm._classifier.settings import Settings, check_callbacks
from skcpm._classifier.tally import Tally
from skcpm.nn import CPMLoss

# Further training does harm if it has less than this share of the ratings so far, and
# fewer than this many distinct ratings for each of its epochs.
_SMALL_SHARE, _FEW_RATINGS = 1 / 8, 100
_SECONDS_BEFORE_A_BAR = 10


@dataclass
class Progress:
    """What later training needs to know of the training so far."""

    seed: int
    rng: np.random.Generator  # Shuffles the batches.
    structure: dict[str, Any]  # The parameters that cannot change any more.
    optimizer_params: dict[str, Any]
    ratings: Tally = field(default_factory=Tally)
    items: Tally = field(default_factory=Tally)
    #: A hash of the training data and its folds, or "" once there was other data too.
    folds: str | None = None
    largest: float = math.inf  # The most ratings in one call; unknown for 0.1.0.
    #: The ratings and the epochs of the latest calls, while those were small.
    recent: Tally | None = None
    recent_epochs: int = 0
    strength: str | None = None  # Of the regularisation; unknown before 0.3.0.
    doublings: int = 0  # Of the length, which further training on the same data keeps.

    def __getstate__(self) -> dict[str, Any]:
        # A generator's state is plain numbers, and its pickle varies with numpy's version.
        return vars(self) | {"rng": self.rng.bit_generator.state}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, rng=np.random.Generator(np.random.PCG64(0)))
        self.rng.bit_generator.state = state["rng"]

    def check_structure(self, settings: Settings) -> None:
        """Refuse a change to a parameter that shaped the net."""
        if changed := _changed(self.structure, settings.structure):
            raise ValueError(
                f"{changed[0]} cannot change once training has begun. Fit a new model, "
                f"with warm_start=False."
            )

    def count(self, data: TrainingSet) -> None:
        """Count new ratings and items. Rows seen again must not weaken the penalty."""
        self.ratings.add(*_rating_keys(data))
        self.items.add(data.item_keys, data.n_items)
        self.largest = max(self.largest, data.examples.weights.sum())

    def check_size(self, data: TrainingSet, n_epochs: int) -> None:
        """Warn if training goes on for long, on few ratings compared with the earlier ones."""
        self.recent = self.recent or Tally()
        self.recent.add(*_rating_keys(data))
        self.recent_epochs += n_epochs
        little = min(self.largest * _SMALL_SHARE, _FEW_RATINGS)
        if self.recent.count >= self.ratings.count * _SMALL_SHARE:
            self.recent, self.recent_epochs = None, 0
        elif (
            self.recent_epochs >= 3 and self.recent.count < little * self.recent_epochs
        ):
            warn(
                "Training further on so few ratings overwrites what the model has learned, "
                "for every rater. For new raters, call adapt(X, y) instead, which changes "
                "nothing else. Otherwise, train on the old and the new ratings together."
            )

    def leave_out(self, settings: Settings, data: TrainingSet) -> Examples:
        """Assign validation folds, unless the members may have trained on them before."""
        rng, examples = np.random.default_rng([self.seed, 0]), data.examples
        fraction, folds = settings.validation_fraction, examples.folds
        if not data.encoding.features.reader.holds_back:
            folds = bagging.assign_folds(data.units, settings.n_members, fraction, rng)
        sums = np.asarray(examples.table.sum(axis=0))
        weights = [examples.weights] if (examples.weights != 1).any() else []
        key = joblib.hash([sums, examples.rows, examples.raters, examples.y, *weights])
        key = f"{key}:{joblib.hash(folds)}"
        self.folds = key if self.folds in (None, key) else ""
        return examples._replace(folds=folds if self.folds else np.full_like(folds, -1))


def _rating_keys(data: TrainingSet) -> tuple[np.ndarray, float]:
    """Return a hash of each rating, and how many ratings they stand for."""
    answers = hash_array((data.examples.raters << 16) + data.examples.y)
    return data.item_keys + answers, data.examples.weights.sum()


def _changed(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    def same(a: object, b: object) -> bool:
        return a is b or np.array_equal(a, b)  # type: ignore[arg-type]

    return [k for k in new if not same(old.get(k), new[k])]


class Trainer:
    """Train one net on the data of one call, at once or in stages."""

    def __init__(
        self,
        net: CPMNet,
        progress: Progress,
        settings: Settings,
        data: TrainingSet,
        title: str = "Training",
    ) -> None:
        self.net, self.progress = net, progress
        self._settings, self._data, self._title = settings, data, title
        progress.count(data)
        self._examples = progress.leave_out(settings, data)
        self.run = self._plan()
        self._length = Length(self.run, net.module_, self.validation)
        self._validation: bagging.Validation | None = None

    def _plan(self) -> Run:
        net, settings, progress = self.net, self._settings, self.progress
        batches = Batches(
            self._examples,
            self._data.encoding.features,
            torch.empty(0, dtype=settings.dtype, device=net.device),
            n_classes=net.n_classes_,
            n_members=settings.n_members,
            share=settings.batch_size is None and shares_rows(net.module_),
            batch_size=settings.units_per_batch,
            rng=progress.rng,
        )
        check_callbacks([c for _, c in net.callbacks_], leaves_out=batches.leaves_out)
        share = float(batches.rater_sizes.sum(1).mean()) / self._examples.weights.sum()
        self._follows_data = settings.follows_data and batches.leaves_out
        doublings = progress.doublings if self._follows_data else 0
        net.max_epochs = settings.n_epochs(len(batches)) * 2**doublings
        members = hash_array(self._examples.folds.astype(np.int64))
        folds = joblib.hash(np.unique(self._data.item_keys + members))
        return Run(
            batches,
            n_epochs=net.max_epochs,
            size=(share * progress.ratings.count, share * progress.items.count),
            cosine=settings.cosine,
            tol=settings.tol if settings.w is None and not batches.leaves_out else None,
            validate=batches.leaves_out and bool(net.callbacks_),
            origin=Origin(progress.seed, folds, progress.strength),
            doublings=doublings,
        )

    def train(self, share: float) -> None:
        """Train until this share of the planned epochs is done."""
        if self.run.epochs_until(share):
            self._train(self._planned(share), leave_bar=share == 1)

    def finish(self) -> None:
        """Train for the rest of the planned epochs, and then for as long as that gains."""
        if self.run.epochs_until(1) or self._length.goes_on():
            self._train(
                chain(self._planned(1), self._length.further_cycles()), leave_bar=True
            )
        run, gap = self.run, self.net.gap()
        self.progress.doublings = run.doublings
        if run.tol is not None and not self._settings.partial and abs(gap) > run.tol:
            warn(
                f'w="auto" reached {self.net.criterion_.w:.3g}, but the gap is {gap:.3g}, '
                f"beyond tol={run.tol:g}. Raise max_epochs or tol."
            )

    def _planned(self, share: float) -> Iterable[int]:
        if share == 1 and self._follows_data:
            return self._length.first_cycle()
        return [self.run.epochs_until(share)]

    def _train(self, stages: Iterable[int], *, leave_bar: bool) -> None:
        """Train for each number of epochs in `stages`, which may validate in between."""

        def forgetting_scores() -> Iterator[int]:
            for epochs in stages:
                self._validation = None
                yield epochs

        module, batches = self.net.module_, self.run.batches
        n_inputs = modules.count_inputs(module, batches.shape, batches.width)
        with self._bar(leave=leave_bar) as self.run.bar, threads_for(module, n_inputs):
            self.net.partial_fit(self.run, stages=forgetting_scores())
        if self.net.callbacks_:  # One may have gone back to earlier weights.
            self._validation = None

    def _bar(self, *, leave: bool) -> AbstractContextManager[tqdm | None]:
        run, verbose = self.run, self._settings.verbose
        done = run.n_epochs - run.epochs_until(1)
        bar = partial(tqdm, None, self._title, run.n_epochs, initial=done, unit="epoch")
        if verbose is None and _is_watched():
            return bar(leave=False, delay=_SECONDS_BEFORE_A_BAR)
        # Even a disabled bar would start a thread and take a lock.
        return bar(leave=leave) if verbose else nullcontext()

    def validation(self) -> bagging.Validation:
        """Score the net as it is now on the left-out items."""
        if self._validation is None:
            features, anyone = self._data.encoding.features, np.zeros(1, np.intp)
            predictor = Predictor(
                self.net.module_, features, self.net.n_classes_, anyone
            )
            self._validation = bagging.validate(
                predictor, self._examples, self._data.score_weights, self._data.units
            )
        return self._validation

    def brier(self) -> float:
        """Return the Brier score on the left-out items, after the temperature."""
        return self.validation().brier


def _is_watched() -> bool:
    """Tell whether this is the main process of a terminal or a notebook."""
    on_terminal = sys.stderr is not None and sys.stderr.isatty()
    in_worker = multiprocessing.parent_process() is not None
    return (on_terminal or "ipykernel" in sys.modules) and not in_worker


def train_new(
    settings: Settings, data: TrainingSet, scale: list[Hashable] | None
) -> tuple[Trainer, str | None]:
    """Train a new net, and name its regularisation. `scale` is the classes' order, if any."""
    seed = int(check_random_state(settings.random_state).randint(2**31 - 1))

    def start(
        strength: str | None, settings: Settings, seed: int = seed, doublings: int = 0
    ) -> Trainer:
        net = _new_net(settings, data.encoding, strength, seed, scale)
        rng = np.random.default_rng([seed, 1])
        progress = Progress(
            seed,
            rng,
            settings.structure,
            settings.optimizer_params,
            largest=0,
            strength=strength,
            doublings=doublings,
        )
        title = f"Training, {strength} regularisation" if strength else "Training"
        return Trainer(net, progress, settings, data, title)

    chosen, rivals = next(iter(settings.strengths), None), settings.strengths[1:]
    trainer = start(chosen, settings)
    leaves_out = trainer.run.batches.leaves_out
    seeded = isinstance(settings.random_state, Integral)
    if origin := origin_to_resume(trainer.net, seeded=seeded or not leaves_out):
        chosen = origin.strength if origin.strength in rivals else chosen
        trainer = start(
            chosen, settings, origin.seed if leaves_out else seed, origin.doublings
        )
        if leaves_out:
            check_same_folds(origin, trainer.run.origin.folds)
    elif rivals and leaves_out and data.encoding.features.n_inputs:
        # Callbacks, which may write files or stop early, must see only the winner.
        alone = bool(trainer.net.callbacks_)
        plain = (
            settings.without_callbacks(len(trainer.run.batches)) if alone else settings
        )
        entrants = {
            name: start(name, plain) if alone or name != chosen else trainer
            for name in settings.strengths
        }
        chosen = race(entrants)
        trainer = start(chosen, settings) if alone else entrants[chosen]
    trainer.finish()
    return trainer, chosen


def _new_net(
    settings: Settings,
    encoding: Encoding,
    strength: str | None,
    seed: int,
    scale: list[Hashable] | None,
) -> CPMNet:
    sizes = {
        "n_features": encoding.features.n_inputs,
        "n_sparse": encoding.features.n_sparse,
        "n_classes": len(encoding.classes),
        "n_raters": 1 if encoding.raters is None else len(encoding.raters),
    }
    ranks: list[int] | slice = slice(None)
    if scale and {*encoding.classes} <= {*scale}:
        ranks = np.argsort([*map(scale.index, encoding.classes)]).argsort().tolist()
    module_params = (STRENGTHS[strength] if strength else {}) | settings.module_params
    net = CPMNet(
        Blueprint(
            settings.module, sizes, settings.n_members, settings.dtype, seed, ranks
        ),
        criterion=CPMLoss,
        criterion__w=1.0 if settings.w is None else settings.w,
        optimizer=settings.optimizer,
        lr=settings.lr,
        predict_nonlinearity=None,
        train_split=None,
        iterator_train__batch_size=1,  # The items of a Run are whole batches.
        device=settings.device,
        verbose=settings.verbose or 0,
        **{f"module__{k}": v for k, v in module_params.items()},
        **{f"optimizer__{k}": v for k, v in settings.optimizer_params.items()},
        **deepcopy(settings.callback_params),
    )
    return net.initialize()


def resume(
    net: CPMNet,
    progress: Progress,
    settings: Settings,
    data: TrainingSet,
    before: Encoding,
) -> Trainer:
    """Prepare a fitted net for more training, which may bring new raters."""
    _update_parameters(net, progress, settings)
    raters = data.encoding.raters
    if raters is not None and before.raters is not None:
        if modules.is_ours(net.module_):
            net.make_room(len(raters))
        else:
            _check_room(net.module_, settings, len(before.raters), raters)
    trainer = Trainer(net, progress, settings, data)
    progress.check_size(data, trainer.run.n_epochs)
    return trainer


def _update_parameters(net: CPMNet, progress: Progress, settings: Settings) -> None:
    """Pass changed parameters to the net. Its own set_params would reset the optimizer."""
    changed = _changed(progress.optimizer_params, settings.optimizer_params)
    updates = {name: settings.optimizer_params[name] for name in changed}
    if unknown := updates.keys() - net.optimizer_.defaults.keys():
        raise ValueError(
            f"optimizer__{unknown.pop()} cannot be set once training has begun."
        )
    if settings.lr != net.lr:
        updates["lr"] = net.lr = settings.lr
    net.move_to(settings.device)
    # A group keeps the values that optimizer__param_groups gave it.
    (pinned,), _ = net.get_params_for_optimizer(
        "optimizer", net.get_all_learnable_params()
    )
    for group, own in zip(net.optimizer_.param_groups, pinned, strict=True):
        group.update({k: v for k, v in updates.items() if k not in own})
    progress.optimizer_params = settings.optimizer_params
    if settings.w is not None:
        net.criterion_.w = settings.w


def _check_room(
    module: nn.Module, settings: Settings, n_before: int, raters: np.ndarray
) -> None:
    room = settings.module_params.get("n_raters", n_before)
    if modules.takes_raters(module) and len(raters) > room:
        raise ValueError(
            f"The module has no room for the new raters {listed(raters[n_before:])}. Fit "
            f"again, with module__n_raters set to the number of raters that will come."
        )
