"""Check the estimator's parameters, and resolve those that are "auto"."""

import math
from collections.abc import Iterable
from copy import copy
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import torch
from sklearn.utils import check_scalar
from skorch.callbacks import BatchScoring, Callback, EpochScoring, LRScheduler
from skorch.utils import params_for

from skcpm._checks import check_option
from skcpm._classifier.bagging import MIN_UNITS
from skcpm._classifier.devices import is_available
from skcpm._classifier.regularization import STRENGTHS, distinct_strengths
from skcpm.nn import RaterNet

NESTED = ("module__", "optimizer__", "callbacks__")
ID_PARAMETERS = ("rater_column", "item_column", "group_column", "order_column")
_STRUCTURE = {"module", "optimizer", "n_members", "scale", "dtype", "regularization"}
_STRUCTURE |= {"callbacks", "preprocessor", *ID_PARAMETERS}
_MONITORS = ("valid_loss", "valid_loss_best", "train_loss", "train_loss_best")
_AUTO_STEPS, _MIN_EPOCHS = 400, 10
_AUTO_ROWS, _AUTO_SLOTS = 384, 32768


class Settings:
    """The checked parameters of a `CPMClassifier`. None stands for "auto"."""

    def __init__(self, params: dict[str, Any], *, partial: bool) -> None:
        check_option("repeats", params["repeats"], ("all", "first"))
        check_option("schedule", params["schedule"], ("cosine", "constant"))
        self.partial, self.first_only = partial, params["repeats"] == "first"
        self.random_state, self.verbose = params["random_state"], params["verbose"]
        if isinstance(self.verbose, str):
            check_option("verbose", self.verbose, ("auto",))
            self.verbose = None
        self.columns = {name: params[name] for name in ID_PARAMETERS}
        self.structure = {
            k: v
            for k, v in params.items()
            if k in _STRUCTURE or k.startswith(("module__", "callbacks__"))
        }
        self.w = _number(params, "w", Real, 0)
        self.tol = check_scalar(
            params["tol"], "tol", Real, min_val=0, include_boundaries="neither"
        )
        self.scale = check_scalar(params["scale"], "scale", (bool, np.bool_))
        self.preprocessor = params.get("preprocessor")
        self.device, self.dtype = _device(params["device"]), _dtype(params["dtype"])

        self.module = RaterNet if params["module"] is None else params["module"]
        self.module_params = params_for("module", params)
        default = self.module is RaterNet
        self.n_members = _number(params, "n_members", Integral, 1) or 1 + 4 * default
        self.strengths = _strengths(
            params["regularization"], self.module_params, default
        )
        self.validation_fraction = 0.0 if partial else _fraction(params, self.n_members)

        callbacks = _callbacks(params["callbacks"])
        self.callback_params = {
            k: v for k, v in params.items() if k.startswith("callbacks__")
        } | {"callbacks": list(params["callbacks"] or [])}

        self.optimizer = params["optimizer"] or torch.optim.Adam
        self.optimizer_params = _optimizer_params(params)
        scheduled = any(_is_a(callback, LRScheduler) for callback in callbacks)
        self.cosine = params["schedule"] == "cosine" and not scheduled and not partial
        lr = self.optimizer_params.pop("lr", _number(params, "lr", Real, 0))
        self.lr = (0.04 if default and self.cosine else 0.01) if lr is None else lr
        self.max_epochs = 1 if partial else _number(params, "max_epochs", Integral, 1)
        #: Whether the left-out items, if there are any, decide the length.
        self.follows_data = self.max_epochs is None and default and self.cosine
        self.full_batch = params["batch_size"] is None or params["batch_size"] == -1
        self.batch_size = (
            None if self.full_batch else _number(params, "batch_size", Integral, 1)
        )

    def without_callbacks(self, n_batches: int) -> Self:
        """Return settings for a run that no callback schedules or stops."""
        plain = copy(self)
        plain.callback_params, plain.max_epochs, plain.cosine = {}, None, True
        plain.max_epochs = min(plain.n_epochs(n_batches), self.n_epochs(n_batches))
        plain.follows_data = False
        return plain

    def n_epochs(self, n_batches: int) -> int:
        """Return the number of epochs in a fit."""
        return self.max_epochs or max(-(-_AUTO_STEPS // n_batches), _MIN_EPOCHS)

    def units_per_batch(self, width: int) -> int:
        """Return how many units of `width` slots make a batch."""
        if self.full_batch:
            return 2**62
        return self.batch_size or min(_AUTO_ROWS, _AUTO_SLOTS // width)


def check_nested(names: Iterable[str]) -> None:
    """Refuse a keyword argument that is not a nested parameter."""
    if unknown := [name for name in names if not name.startswith(NESTED)]:
        raise TypeError(
            f"CPMClassifier has no parameter {unknown[0]!r}. For a parameter of the "
            f"network or the optimizer, write module__{unknown[0]} or optimizer__{unknown[0]}."
        )


def _strengths(value: str, given: dict[str, Any], default_net: bool) -> list[str]:
    """Return the strengths of regularisation to choose from; none for a custom module."""
    check_option("regularization", value, ("auto", *STRENGTHS))
    if not default_net and value not in ("auto", "strong"):
        raise ValueError(
            f"regularization={value!r} applies to the default network only. Set this "
            f"module's own parameters, with the prefix module__."
        )
    if not default_net:
        return []
    return distinct_strengths(given) if value == "auto" else [value]


def _device(device: str | torch.device) -> str | torch.device:
    if not is_available(device):
        raise ValueError(
            f'device={device!r} is not available to this installation of torch. Use "cpu", '
            f"or install a build of torch for that device."
        )
    return device


def _number(params: dict[str, Any], name: str, kind: type, lowest: int) -> Any:
    """Return a parameter that is a finite number, or None for "auto"."""
    value = params[name]
    if isinstance(value, str) and value == "auto":
        return None
    if not isinstance(value, kind) or not lowest <= value < math.inf:  # type: ignore[operator]
        noun = "an integer" if kind is Integral else "a number"
        raise ValueError(
            f'{name} must be "auto" or {noun} from {lowest}; got {value!r}.'
        )
    return int(value) if kind is Integral else float(value)  # type: ignore[call-overload, arg-type]


def _fraction(params: dict[str, Any], n_members: int) -> float:
    fraction = _number(params, "validation_fraction", Real, 0)
    if fraction is None:
        return 1 / n_members if n_members > 1 else 0.0
    if fraction >= 1 or fraction * n_members > 1 + 1e-9:
        raise ValueError(
            f"Members leave out different items, so validation_fraction must be below 1 "
            f"and at most 1 / n_members; got {fraction} with {n_members} members."
        )
    return fraction


def _optimizer_params(params: dict[str, Any]) -> dict[str, Any]:
    optimizer, given = params["optimizer"], params_for("optimizer", params)
    defaults: dict[str, Any] = {"betas": (0.9, 0.99)} if optimizer is None else {}
    is_adam = optimizer in (None, torch.optim.Adam, torch.optim.AdamW)
    can_fuse = torch.device(params["device"]).type in ("cpu", "cuda")
    if is_adam and can_fuse and "foreach" not in given:
        defaults["fused"] = True
    return defaults | given


def _callbacks(given: object) -> list[Callback]:
    """Return the callbacks without their names."""
    if not isinstance(given, list | tuple | None):
        raise TypeError(f"callbacks must be a list of skorch callbacks; got {given!r}.")
    return [c[1] if isinstance(c, list | tuple) else c for c in given or []]


def check_callbacks(callbacks: list[Callback], *, leaves_out: bool) -> None:
    """Refuse a callback that needs something that training does not give."""
    for callback in callbacks:
        if isinstance(callback, EpochScoring | BatchScoring):
            raise ValueError(
                "skorch's scoring callbacks need batches of single ratings, and "
                "CPMClassifier trains on counts. Monitor valid_loss, or one of the "
                "measures in history_."
            )
        monitor = str(getattr(callback, "monitor", ""))
        if monitor.startswith(("train_", "valid_")):
            check_option(f"{type(callback).__name__}'s monitor", monitor, _MONITORS)
        if monitor.startswith("valid_") and not leaves_out:
            raise ValueError(
                f"A callback monitors valid_loss, but no items are left out. Set "
                f"validation_fraction, which needs a new fit on at least {MIN_UNITS} "
                f'items or groups, or give the callback monitor="train_loss".'
            )


def _is_a(callback: object, kind: type | tuple[type, ...]) -> bool:
    return issubclass(callback if isinstance(callback, type) else type(callback), kind)


def _dtype(dtype: object) -> torch.dtype:
    name = getattr(dtype, "__name__", str(dtype)).removeprefix("torch.")
    check_option("dtype", name, ("float32", "float64"))
    return getattr(torch, name)
