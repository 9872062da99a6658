"""Seed other people's modules without touching torch's global generator."""

import threading
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode  # Its documented home.

_GLOBAL_GENERATOR = threading.Lock()


class DrawFrom(TorchDispatchMode):
    """Make this thread's random operations draw from a private CPU `generator`.

    Seeding the global generator, even inside ``fork_rng``, races with other threads.
    """

    def __init__(self, generator: torch.Generator) -> None:
        super().__init__()
        self.generator = generator

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        seeded = torch.Tag.nondeterministic_seeded in func.tags
        if not seeded or kwargs.get("generator") is not None:
            return func(*args, **kwargs)
        tensors = (arg for arg in args if isinstance(arg, torch.Tensor))
        device = kwargs.get("device") or next(tensors, torch.empty(0)).device
        options = {arg.name for arg in func._schema.arguments if arg.kwarg_only}
        if device.type == "cpu" and "generator" in options:
            return func(*args, **{**kwargs, "generator": self.generator})
        return self._borrow_global(device, func, args, kwargs)

    def _borrow_global(
        self, device: torch.device, func: Any, args: Any, kwargs: Any
    ) -> Any:
        """Run one operation that takes no generator, and put the global state back."""
        seed = int(torch.randint(2**62, (), generator=self.generator))
        owner: Any = torch if device.type == "cpu" else torch.get_device_module(device)
        where = () if device.type == "cpu" else (device,)
        with _GLOBAL_GENERATOR:
            state = owner.get_rng_state(*where)
            owner.set_rng_state(
                torch.Generator(device).manual_seed(seed).get_state(), *where
            )
            try:
                return func(*args, **kwargs)
            finally:
                owner.set_rng_state(state, *where)
