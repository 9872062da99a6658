"""Tell whether some raters or subgroups came in another turn than the rest.

The correction for a stopping rule takes any of a unit's answers for the first, whoever
gave it. That serves the study as a whole. But if a senior rater breaks most of the ties,
it credits them with disputes that they only settled.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import chdtrc

from skcpm._data.first_pairs import FirstPairs
from skcpm._data.ids import Ids, cell_codes, factorize
from skcpm._data.ratings import Ratings

_LEVEL = 0.001
_NOTABLE = 0.05  # The share of the added answers that would have to change hands.


def raters_keep_turns(ratings: Ratings) -> bool:
    """Tell whether raters' shares of the added answers differ from those of the first."""
    found = ratings.first_of_item
    if found is None or ratings.raters is None:
        return False
    cell, item, rater = ratings.entry_cell, ratings.items.codes, ratings.raters.codes
    planned = np.bincount(cell, found.first) * found.n_before_any_added
    added = np.maximum(found.knows(cell) - planned, 0)
    # Nobody is called in on an item that they have rated, which matters in a small panel.
    n_items = np.bincount(item, planned).astype(bool).sum()
    readiness = -np.log1p(-np.bincount(rater, planned) / (n_items + 1))
    free = readiness.sum() - np.bincount(item, planned * readiness[rater])
    calls = np.bincount(item, added) / np.maximum(free, 1e-9)
    expected = readiness * (calls.sum() - np.bincount(rater, planned * calls[item]))
    return _shares_differ(item, rater, planned, added, expected)


def subgroups_keep_turns(ratings: Ratings, subgroup: Ids) -> bool:
    """Tell the same of each entry's `subgroup`, for its answers or for its pairs."""
    cell = ratings.entry_cell
    times = np.ones(len(cell)) if ratings.times is None else ratings.times
    found = ratings.first_of_cell
    if found and _keep_turns(found, cell, subgroup, times, times):
        return True
    found = ratings.first_of_item
    if found:
        part = times / ratings.size[cell]
        piece = factorize(cell_codes(factorize(cell), subgroup)).codes
        with_itself = part * np.bincount(piece, part)[piece]
        return _keep_turns(
            found, ratings.items.codes[cell], subgroup, part, with_itself
        )
    return False


def _keep_turns(
    found: FirstPairs,
    unit: np.ndarray,
    subgroup: Ids,
    n_answers: np.ndarray,
    with_itself: np.ndarray,
) -> bool:
    piece = factorize(cell_codes(factorize(unit), subgroup)).codes
    _, example = np.unique(piece, return_index=True)
    unit, key = unit[example], subgroup.codes[example]
    if len(unit) == unit.max() + 1:  # No unit is divided.
        return False
    m, n = found.n_before_any_added, np.bincount(piece, n_answers * found.is_known)
    planned = m * np.bincount(piece, found.first)
    if _shares_differ(unit, key, planned, np.maximum(n - planned, 0)):
        return True
    if found.counts_singles:  # Its subgroups then have no pairs.
        return False
    pairs = found.pairs.tocoo()
    inside = pairs.data * (piece[pairs.row] == piece[pairs.col])
    planned = m * (m - 1) * np.bincount(piece[pairs.row], inside, len(n))
    every = n**2 - np.bincount(piece, with_itself * found.is_known)
    # The pairs that cross subgroups are set beside them, as one more subgroup.
    size = np.bincount(unit, n)
    crossing = size**2 - np.bincount(unit, n**2)
    planned_crossing = m * (m - 1) * (size > 0) - np.bincount(unit, planned)
    planned, every = np.r_[planned, planned_crossing], np.r_[every, crossing]
    team = _teams(unit, key)[key]
    team_of_unit = np.empty(len(size), np.intp)
    team_of_unit[unit] = team
    return _shares_differ(
        np.r_[unit, np.arange(len(size))],
        np.r_[key, key.max() + 1 + team_of_unit],
        np.maximum(planned, 0),
        np.maximum(every - planned, 0),
    )


def _teams(unit: np.ndarray, key: np.ndarray) -> np.ndarray:
    """Number the sets of keys that share units. Another set's units may be harder."""
    met = sparse.csr_array((np.ones(len(key)), (key, unit)))
    return connected_components(met @ met.T, directed=False)[1]


def _shares_differ(
    unit: np.ndarray,
    key: np.ndarray,
    planned: np.ndarray,
    added: np.ndarray,
    expected: np.ndarray | None = None,
) -> bool:
    """Test if each key's sum of `added` goes with that of `planned`, or with `expected`."""
    team, own = _teams(unit, key), np.maximum(np.bincount(key, planned), 1e-300)
    expected = np.maximum(own if expected is None else expected, 1e-300)
    scale = np.bincount(team, np.bincount(key, added)) / np.bincount(team, expected)
    excess = added - planned * (expected * scale[team] / own)[key]
    total, variance = np.bincount(key, excess), np.bincount(key, excess**2)
    if np.abs(total).sum() / 2 <= _NOTABLE * added.sum() + 1e-9:
        return False
    used = variance > 1e-12
    return bool(chdtrc(used.sum(), (total[used] ** 2 / variance[used]).sum()) < _LEVEL)
