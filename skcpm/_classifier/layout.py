"""Group ratings so that a network runs once for many raters of one feature row.

A *cell* here is one rater's ratings of one feature row. A *unit* is a feature row with
`width` slots for cells of different raters, and a batch is some units. Spare slots hold
rater 0 and no ratings.
"""

from dataclasses import dataclass

import numpy as np

from skcpm._data.ids import factorize

_WIDTHS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256)
_ROW_COST = 16  # A feature row costs a network about as much as this many cells.


@dataclass(frozen=True)
class Layout:
    """Where each rating lies.

    Attributes
    ----------
    unit, slot : ndarray of shape (n_ratings,)
        The place of each rating.
    raters : ndarray of shape (n_units, width)
        The rater in each slot.
    """

    unit: np.ndarray
    slot: np.ndarray
    raters: np.ndarray

    def per_unit(self, values: np.ndarray) -> np.ndarray:
        """Return, for each unit, the value that all of its ratings share."""
        shared = np.empty(len(self.raters), values.dtype)
        shared[self.unit] = values
        return shared


def lay_out(rows: np.ndarray, raters: np.ndarray, *, share: bool) -> Layout:
    """Place ratings in units. Those with equal `rows` may `share` one."""
    n_raters = raters.max() + 1
    cells = factorize(factorize(rows).codes * n_raters + raters)
    row, rater = np.divmod(cells.names.to_numpy(), n_raters)
    sizes = np.bincount(row)
    width = _cheapest_width(sizes) if share else 1
    # Deal a row's cells out in turn: its units then fill evenly.
    n_units = -(-sizes // width)
    rank = np.arange(len(row)) - (sizes.cumsum() - sizes)[row]
    slot, turn = np.divmod(rank, n_units[row])
    unit = (n_units.cumsum() - n_units)[row] + turn
    table = np.zeros((n_units.sum(), width), np.int64)
    table[unit, slot] = rater
    return Layout(unit[cells.codes], slot[cells.codes], table)


def _cheapest_width(sizes: np.ndarray) -> int:
    """Balance the waste of spare slots against running a feature row again."""
    widths = [*_WIDTHS, min(int(sizes.max()), _WIDTHS[-1])]
    return min(widths, key=lambda k: (-(-sizes // k)).sum() * (k + _ROW_COST))
