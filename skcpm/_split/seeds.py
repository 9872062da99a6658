"""Fix every seed before work is handed out, so that no backend changes a result."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_random_state


def draw_seeds(random_state: Any, n_seeds: int) -> list[int]:
    """Return seeds that are the same on every platform."""
    rng = check_random_state(random_state)
    return rng.randint(2**31 - 1, size=n_seeds, dtype=np.int64).tolist()


def seeded_clone(estimator: Any, seed: int, *, overwrite: bool = False) -> Any:
    """Clone `estimator`, and seed each nested `random_state` that is still None."""
    fresh = clone(estimator)
    names = [
        name
        for name, value in sorted(fresh.get_params(deep=True).items())
        if name.rpartition("__")[2] == "random_state" and (overwrite or value is None)
    ]
    if names:
        fresh.set_params(**dict(zip(names, draw_seeds(seed, len(names)), strict=True)))
    return fresh
