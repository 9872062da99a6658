"""Where a network computes: on which device, and with how many threads."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn

# Threads wait for each other after every operation, which ruins small ones as soon as
# another process wants a core. So each must get this many multiplications in a pass.
_WORK_PER_THREAD = 2e8


def is_available(device: str | torch.device) -> bool:
    """Tell whether this installation of torch can compute on `device`."""
    try:
        torch.empty(0, device=device)
    except (AssertionError, ImportError, RuntimeError, TypeError):
        return False
    return True


@contextmanager
def threads_for(module: nn.Module, n_inputs: int) -> Iterator[None]:
    """Use only as many of torch's threads as `module` can keep busy.

    `n_inputs` is how often a pass applies each weight: once for each row, or each pixel.
    """
    sizes = [p.numel() for p in module.parameters() if not nn.parameter.is_lazy(p)]
    allowed = torch.get_num_threads()
    needed = max(int(sum(sizes) * n_inputs / _WORK_PER_THREAD), 1)
    if needed >= allowed:
        yield
        return
    torch.set_num_threads(needed)
    try:
        yield
    finally:
        torch.set_num_threads(allowed)
