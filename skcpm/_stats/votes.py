"""Sparse tables of votes, with a row for each cell or item and a column for each class."""

import numpy as np
from scipy import sparse

from skcpm._data.ratings import Ratings


def cell_counts(ratings: Ratings) -> sparse.csr_array:
    """Return the number of each cell's ratings in each class."""
    times = np.ones(len(ratings.code)) if ratings.times is None else ratings.times
    return _table(times, ratings.entry_cell, ratings.code, ratings.n_cells, ratings)


def item_shares(ratings: Ratings) -> sparse.csr_array:
    """Return each item's votes, where a rater's one vote is divided among their ratings."""
    cell, items = ratings.entry_cell, ratings.items
    share = (1 if ratings.times is None else ratings.times) / ratings.size[cell]
    return _table(share, items.codes[cell], ratings.code, len(items.names), ratings)


def item_counts(ratings: Ratings) -> sparse.csr_array:
    """Return each item's votes, with one rating of each rater.

    A rater who gave an item several answers has one of them drawn. The draw follows the
    ratings alone, so the order of the rows and the spelling of the ids have no say.
    """
    counts, items = cell_counts(ratings), ratings.items
    code = counts.indices[counts.indptr[:-1]]
    mixed = np.flatnonzero(np.diff(counts.indptr) > 1)
    if mixed.size:
        rng = np.random.default_rng(0)
        # These keys are whole numbers, whose sums are exact in any order.
        key = (counts @ rng.integers(2**20, size=counts.shape[1])) ** 2 % 1_000_003
        item = items.codes[mixed]
        mixed = mixed[
            np.lexsort([key[mixed], item, np.bincount(items.codes, key)[item]])
        ]
        own = counts[mixed]
        drawn = (
            np.cumsum(ratings.size[mixed])
            - rng.random(len(mixed)) * ratings.size[mixed]
        )
        code[mixed] = own.indices[np.searchsorted(np.cumsum(own.data), drawn)]
    return _table(np.ones(len(code)), items.codes, code, len(items.names), ratings)


def _table(
    votes: np.ndarray, row: np.ndarray, code: np.ndarray, n_rows: int, ratings: Ratings
) -> sparse.csr_array:
    shape = n_rows, len(ratings.labels)
    table = sparse.csr_array((votes, (row, code)), shape, dtype=np.float64)
    table.eliminate_zeros()
    return table
