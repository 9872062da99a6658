"""Count the distinct items and ratings of many calls, in any order and in little space."""

import numpy as np
from pandas.util import hash_array

from skcpm._data.table import TableLike

_KEPT = 256  # The estimate of a larger count errs by about 6%.


class Tally:
    """Estimate how many distinct keys were added, from the smallest of their hashes."""

    def __init__(self) -> None:
        self._smallest = np.empty(0, np.uint64)
        self.count = self._estimate = 0.0

    @property
    def at_least(self) -> int:
        """A number that the distinct keys reach, short of an error of four deviations."""
        return int(0.75 * self._estimate)

    def add(self, keys: np.ndarray, at_least: float) -> None:
        """Add integer `keys`, which stand for `at_least` this many distinct things."""
        first = not self.count
        self._smallest = np.union1d(self._smallest, hash_array(keys))[:_KEPT].copy()
        estimate = float(len(self._smallest))
        if estimate == _KEPT:
            estimate = (_KEPT - 1) * 2.0**64 / float(self._smallest[-1])
        # Keep the exact count that was given until a new key arrives.
        grew = not first and estimate > self._estimate
        self.count = max(self.count, at_least, estimate if grew else 0)
        self._estimate = estimate


def row_keys(table: TableLike) -> np.ndarray:
    """Return an integer for each feature row, which is the same in any table."""
    flat = table if table.ndim == 2 else table.reshape(len(table), -1)
    direction = np.sin(np.arange(1, flat.shape[1] + 1)).astype(flat.dtype)
    # Rounded, since a sum's last digits may depend on where the row lies.
    return hash_array((flat @ direction).astype(np.float32).view(np.int32))
