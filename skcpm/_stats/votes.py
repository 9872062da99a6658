"""Sparse tables of votes, with a row for each cell or item and a column for each class."""

import numpy as np
from scipy import sparse

from skcpm._data.ratings import Ratings


def cell_counts(ratings: Ratings) -> sparse.csr_array:
    """Return the number of each cell's ratings in each class."""
    times = np.ones(len(ratings.code)) if ratings.times is None else ratings.times
    return _table(times, ratings.entry_cell, ratings.code, ratings.n_cells, ratings)


def cell_shares(ratings: Ratings) -> sparse.csr_array:
    """Return each cell's share of each class, corrected for any rule that added retests."""
    return _table(
        _parts(ratings), ratings.entry_cell, ratings.code, ratings.n_cells, ratings
    )


def _parts(ratings: Ratings) -> np.ndarray:
    votes = 1 if ratings.votes is None else ratings.votes
    return votes / ratings.size[ratings.entry_cell]


def item_shares(ratings: Ratings) -> sparse.csr_array:
    """Return each item's votes, where a rater's one vote is divided among their ratings."""
    cell, items = ratings.entry_cell, ratings.items
    return _table(
        _parts(ratings), items.codes[cell], ratings.code, len(items.names), ratings
    )


def item_counts(ratings: Ratings) -> sparse.csr_array:
    """Return each item's votes, with one rating of each rater.

    A rater who gave an item several answers has one of them drawn. The draw follows the
    ratings alone, so the order of the rows and the spelling of the ids have no say.
    """
    items = ratings.items
    if len(ratings.code) == ratings.n_cells:
        item = items.codes[ratings.entry_cell]
        return _table(np.ones(len(item)), item, ratings.code, len(items.names), ratings)
    shares = cell_shares(ratings)
    code = shares.indices[shares.indptr[:-1]]
    mixed = np.flatnonzero(np.diff(shares.indptr) > 1)
    rng = np.random.default_rng(0)
    # These keys are whole numbers, whose sums are exact in any order.
    key = cell_counts(ratings) @ rng.integers(2**20, size=shares.shape[1])
    key = (key % 1_000_003) ** 2 % 1_000_003
    item = items.codes[mixed]
    mixed = mixed[np.lexsort([key[mixed], item, np.bincount(items.codes, key)[item]])]
    own, drawn = shares[mixed], np.arange(len(mixed)) + rng.random(len(mixed))
    code[mixed] = own.indices[np.searchsorted(np.cumsum(own.data), drawn)]
    return _table(np.ones(len(code)), items.codes, code, len(items.names), ratings)


def _table(
    votes: np.ndarray, row: np.ndarray, code: np.ndarray, n_rows: int, ratings: Ratings
) -> sparse.csr_array:
    shape = n_rows, len(ratings.labels)
    table = sparse.csr_array((votes, (row, code)), shape, dtype=np.float64)
    table.eliminate_zeros()
    return table
