"""Check the estimator's parameters, and say what "auto" means."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
import torch
from sklearn.utils import check_scalar
from skorch.callbacks import BatchScoring, EpochScoring, LRScheduler
from skorch.utils import params_for

from skcpm._checks import check_option
from skcpm.nn import RaterNet

NESTED = ("module__", "optimizer__", "callbacks__")
_MONITORS = ("valid_loss", "valid_loss_best", "train_loss", "train_loss_best")
_AUTO_STEPS, _MIN_EPOCHS = 400, 10
_AUTO_ROWS, _AUTO_CELLS = 384, 32768


@dataclass(frozen=True)
class Settings:
    """The parameters that need more than reading. None stands for "auto"."""

    module: Any
    module_params: dict[str, Any]
    optimizer: Any
    optimizer_params: dict[str, Any]
    callback_params: dict[str, Any]
    w: float | None
    lr: float
    n_members: int
    validation_fraction: float
    max_epochs: int | None
    batch_size: int | None
    full_batch: bool
    cosine: bool
    monitors_validation: bool
    dtype: torch.dtype

    def n_epochs(self, n_batches: int) -> int:
        """Return the number of epochs in a fit."""
        return self.max_epochs or max(-(-_AUTO_STEPS // n_batches), _MIN_EPOCHS)

    def units_per_batch(self, width: int) -> int:
        """Return how many units of `width` cells make a batch."""
        if self.full_batch:
            return 2**62
        return self.batch_size or min(_AUTO_ROWS, _AUTO_CELLS // width)


def read_settings(model: Any, *, partial: bool) -> Settings:
    """Check the parameters of a `CPMClassifier`, for `fit` or for `partial_fit`."""
    nested = model._nested
    if unknown := [name for name in nested if not name.startswith(NESTED)]:
        raise TypeError(
            f"CPMClassifier has no parameter {unknown[0]!r}. For a parameter of the "
            f"network or the optimizer, write module__{unknown[0]} or optimizer__{unknown[0]}."
        )
    check_option("repeats", model.repeats, ("all", "first"))
    check_option("schedule", model.schedule, ("cosine", "constant"))
    check_scalar(model.tol, "tol", Real, min_val=0, include_boundaries="neither")
    check_scalar(model.scale, "scale", (bool, np.bool_))
    _check_device(model.device)
    module = RaterNet if model.module is None else model.module
    n_members = _number(model, "n_members", Integral, 1) or (
        5 if module is RaterNet else 1
    )
    full_batch = model.batch_size is None or model.batch_size == -1
    callbacks = _callbacks(model.callbacks)
    lr = _number(model, "lr", Real, 0)
    scheduled = any(_is_a(callback, LRScheduler) for callback in callbacks)
    cosine = model.schedule == "cosine" and not scheduled and not partial
    return Settings(
        module=module,
        module_params=params_for("module", nested),
        optimizer=model.optimizer or torch.optim.Adam,
        optimizer_params=_optimizer_defaults(model) | params_for("optimizer", nested),
        callback_params={
            k: v for k, v in nested.items() if k.startswith("callbacks__")
        },
        w=_number(model, "w", Real, 0),
        lr=(0.04 if module is RaterNet and cosine else 0.01) if lr is None else lr,
        n_members=n_members,
        validation_fraction=0.0 if partial else _validation_fraction(model, n_members),
        max_epochs=1 if partial else _number(model, "max_epochs", Integral, 1),
        batch_size=None if full_batch else _number(model, "batch_size", Integral, 1),
        full_batch=full_batch,
        cosine=cosine,
        monitors_validation=any(
            str(getattr(callback, "monitor", "")).startswith("valid_loss")
            for callback in callbacks
        ),
        dtype=_dtype(model.dtype),
    )


def _check_device(device: Any) -> None:
    try:
        torch.empty(0, device=device)
    except (AssertionError, RuntimeError, TypeError) as error:
        raise ValueError(
            f'device={device!r} is not available to this installation of torch. Use "cpu", '
            f"or install a build of torch for that device."
        ) from error


def _number(model: Any, name: str, kind: type, lowest: int) -> Any:
    """Return a parameter that is a finite number, or None for "auto"."""
    value = getattr(model, name)
    if isinstance(value, str) and value == "auto":
        return None
    if not isinstance(value, kind) or not lowest <= value < math.inf:  # type: ignore[operator]
        noun = "an integer" if kind is Integral else "a number"
        raise ValueError(
            f'{name} must be "auto" or {noun} from {lowest}; got {value!r}.'
        )
    return int(value) if kind is Integral else float(value)  # type: ignore[call-overload, arg-type]


def _validation_fraction(model: Any, n_members: int) -> float:
    fraction = _number(model, "validation_fraction", Real, 0)
    if fraction is None:
        return 1 / n_members if n_members > 1 else 0.0
    if fraction >= 1 or fraction * n_members > 1 + 1e-9:
        raise ValueError(
            f"Members leave out different items, so validation_fraction must be below 1 "
            f"and at most 1 / n_members; got {fraction} with {n_members} members."
        )
    return fraction


def _optimizer_defaults(model: Any) -> dict[str, Any]:
    defaults: dict[str, Any] = {"betas": (0.9, 0.99)} if model.optimizer is None else {}
    is_adam = model.optimizer in (None, torch.optim.Adam, torch.optim.AdamW)
    on_cpu = torch.device(model.device).type == "cpu"
    if is_adam and on_cpu and "optimizer__foreach" not in model._nested:
        defaults["fused"] = True
    return defaults


def _callbacks(given: Any) -> list[Any]:
    """Return the callbacks without their names."""
    if not isinstance(given, list | tuple | None):
        raise TypeError(f"callbacks must be a list of skorch callbacks; got {given!r}.")
    callbacks = [c[1] if isinstance(c, list | tuple) else c for c in given or []]
    if any(_is_a(callback, (EpochScoring, BatchScoring)) for callback in callbacks):
        raise ValueError(
            "skorch's scoring callbacks need batches of single ratings, and CPMClassifier "
            "trains on counts. Monitor valid_loss, or one of the measures in history_."
        )
    for callback in callbacks:
        monitor = getattr(callback, "monitor", None)
        if isinstance(monitor, str) and monitor.startswith(("train_", "valid_")):
            check_option(f"{type(callback).__name__}'s monitor", monitor, _MONITORS)
    return callbacks


def _is_a(callback: Any, kind: Any) -> bool:
    return issubclass(callback if isinstance(callback, type) else type(callback), kind)


def _dtype(dtype: Any) -> torch.dtype:
    name = getattr(dtype, "__name__", str(dtype)).removeprefix("torch.")
    check_option("dtype", name, ("float32", "float64"))
    return getattr(torch, name)
