"""Build and call a network, which may be ours, a user's, or an ensemble of either."""

import math
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from inspect import signature
from typing import Any

import torch
from torch import Tensor, nn

from skcpm._classifier.seeding import DrawFrom
from skcpm.nn import PaperNet, RaterNet


class Members(nn.ModuleList):
    """Networks that are trained side by side."""

    def penalty(self, n_ratings: float, n_items: float) -> Any:
        """Return the mean of the members' penalties."""
        return sum(penalty(member, n_ratings, n_items) for member in self) / len(self)


def members_of(module: nn.Module) -> list[Any]:
    """Return the modules that `module` stands for."""
    return list(module) if isinstance(module, Members) else [module]


def is_ours(module: nn.Module) -> bool:
    """Tell whether `module` takes a table of raters, and runs in any precision."""
    return type(members_of(module)[0]) in (RaterNet, PaperNet)


def takes_raters(module: nn.Module) -> bool:
    """Tell whether the ``forward`` of `module` has a `raters` parameter."""
    return "raters" in signature(members_of(module)[0].forward).parameters


def count_inputs(module: nn.Module, shape: tuple[int, ...], width: int) -> int:
    """Return how often a pass applies each weight, to units of `shape` with `width` slots."""
    member = members_of(module)[0]
    per_slot = isinstance(member, PaperNet) and not member._uses_kernel()
    return shape[0] * math.prod(shape[2:]) * (width if per_slot else 1)


def penalty(module: Any, n_ratings: float, n_items: float) -> Any:
    """Return the module's own addition to the loss, if it has one."""
    method = getattr(module, "penalty", None)
    return method(n_ratings, n_items) if callable(method) else 0.0


@dataclass
class Blueprint:
    """What a net needs to build its module, which is an ensemble if `n_members` is over 1."""

    module: nn.Module | Callable[..., nn.Module]
    sizes: dict[str, int]  # A class gets those that its signature names.
    n_members: int
    dtype: torch.dtype
    seed: int
    class_ranks: list[int] | slice

    def build(self, generator: torch.Generator, params: dict[str, Any]) -> nn.Module:
        """Return an untrained module."""
        module = _build(self.module, params, self.sizes, self.n_members, generator)
        if isinstance(module, RaterNet):
            module._class_ranks = self.class_ranks
        return module.to(self.dtype)


def _build(
    module: nn.Module | Callable[..., nn.Module],
    params: dict[str, Any],
    sizes: dict[str, int],
    n_members: int,
    generator: torch.Generator,
) -> nn.Module:
    if taken := params.keys() & {"n_members", "generator"}:
        raise ValueError(
            f"CPMClassifier sets module__{taken.pop()} itself, from its own n_members and "
            f"random_state."
        )
    if module is RaterNet:
        return RaterNet(**{**sizes, **params}, n_members=n_members, generator=generator)
    if isinstance(module, nn.Module) and n_members > 1:
        raise ValueError(
            "Members that are copies of one built module would all start alike. Pass its "
            "class, or a function that builds it, as module."
        )
    with DrawFrom(generator):
        members = [_build_one(module, params, sizes) for _ in range(n_members)]
    for member in members:
        _adopt(member, sizes["n_raters"], generator)
    return members[0] if n_members == 1 else Members(members)


def _adopt(module: Any, n_raters: int, generator: torch.Generator) -> None:
    """Check one of our networks that the user built, and give it the private generator."""
    if isinstance(module, RaterNet):
        if module.n_members not in (None, 1):
            raise ValueError(
                "Give n_members to CPMClassifier, and not to the RaterNet: the classifier "
                "must know which items each member leaves out."
            )
        module.generator = module.dropout.generator = generator
    if is_ours(module) and len(module.rater_weight) < n_raters:
        raise ValueError(
            f"The module has {len(module.rater_weight)} raters, but the data has "
            f"{n_raters}. Pass its class as module, and CPMClassifier fills n_raters in."
        )


def _build_one(module: Any, params: dict[str, Any], sizes: dict[str, int]) -> nn.Module:
    if isinstance(module, nn.Module):
        if params:
            raise ValueError(
                f"module__{next(iter(params))} cannot change a module that is already "
                f"built. Pass its class as module."
            )
        return deepcopy(module)
    if callable(module):
        named = signature(module).parameters
        built = module(**{k: v for k, v in sizes.items() if k in named} | params)
        if isinstance(built, nn.Module):
            return built
    raise TypeError(f"module must be a torch.nn.Module or its class; got {module!r}.")


def call_module(module: nn.Module, inputs: dict[str, Tensor], n_classes: int) -> Tensor:
    """Return logits of shape (n_members, n_classes, width, n_units) for some units."""
    if isinstance(module, Members):
        return torch.cat([call_module(one, inputs, n_classes) for one in module])
    if is_ours(module):
        logits = module(**inputs)
        _check_shape(logits.shape[-1:], (n_classes,))
    else:  # A module that takes raters gets units of one slot.
        # The batch is reused, and a module may change it in place.
        X, raters = inputs["X"].clone(), inputs["raters"]
        logits = module(X, raters=raters[:, 0]) if takes_raters(module) else module(X)
        logits = logits[0] if isinstance(logits, tuple) else logits
        _check_logits(logits, len(X), n_classes)
        logits = logits[:, None].expand(-1, raters.shape[1], -1)
    return (logits if logits.ndim == 4 else logits[None]).permute(0, 3, 2, 1)


def _check_shape(shape: tuple[int, ...], expected: tuple[int, ...]) -> None:
    if shape != expected:
        raise ValueError(
            f"The module must return a logit for each of the {expected[-1]} classes, of "
            f"shape {expected}, but gave {tuple(shape)}. If its constructor has an "
            f"n_classes parameter, CPMClassifier fills it in."
        )


def _check_logits(logits: Tensor, n_rows: int, n_classes: int) -> None:
    _check_shape(logits.shape, (n_rows, n_classes))
    values = logits.detach()
    sums_to_1 = values.min() >= 0 and (values.sum(1) - 1).abs().max() < 1e-6
    squashed = type(logits.grad_fn).__name__.startswith("Sigmoid")
    if squashed or (sums_to_1 and n_classes > 1):
        raise ValueError(
            "The module returns probabilities, but must return logits. Remove its last "
            "softmax or sigmoid."
        )


def add_raters(
    module: nn.Module, optimizer: torch.optim.Optimizer, n_raters: int
) -> None:
    """Give our own networks `n_raters` raters. New ones start as the mean of the old."""
    for member in members_of(module):
        old = member.rater_weight
        if (n_new := n_raters - len(old)) <= 0:
            continue
        mean = old.detach().mean(0).expand(n_new, *old.shape[1:])
        new = nn.Parameter(torch.cat([old.detach(), mean]), old.requires_grad)
        member.rater_weight = new
        for group in optimizer.param_groups:
            group["params"] = [new if p is old else p for p in group["params"]]
        optimizer.state[new] = {
            key: torch.cat([value, value.mean(0).expand_as(mean)])
            if isinstance(value, Tensor) and value.shape == old.shape
            else value
            for key, value in optimizer.state.pop(old, {}).items()
        }
