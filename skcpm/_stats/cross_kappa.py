"""Cohen's kappa between two sides, such as a judge and the raters, on any scale.

A rating is held as a vector, so that agreement is a product of two vectors and a matrix.
For classes it marks the class. On a slider it is (1, y, y²), and kappa is then Lin's
concordance. The agreement by chance is the same product of the two sides' mean vectors.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from skcpm._data.ratings import Ratings
from skcpm._stats.agreement import second_votes
from skcpm._stats.cells import CellTable
from skcpm._stats.jackknife import Jackknife
from skcpm._stats.variance import ratio

# (1, a, a²) and (1, b, b²) give 1 − (a − b)²/2, the agreement on a slider.
_SLIDER = np.array([[1, 0, -0.5], [0, 1, 0], [-0.5, 0, 0]])


class Sides(NamedTuple):
    """Two vectors for each cell, and the matrix between them; None for the identity."""

    first: sparse.coo_array
    second: sparse.coo_array
    similarity: np.ndarray | None = None


def similarity_of(ratings: Ratings) -> np.ndarray | None:
    """Return the matrix that gives the agreement of two rating vectors."""
    return _SLIDER if ratings.axis else ratings.similarity


def powers(values: np.ndarray) -> np.ndarray:
    """Return the vectors of ratings on a slider."""
    return values[:, None] ** np.arange(3)


def votes(ratings: Ratings) -> sparse.coo_array:
    """Return the mean vector of each cell's ratings."""
    if ratings.axis:
        columns = map(ratings.cell_means, powers(ratings.code).T)
        return sparse.coo_array(np.column_stack(list(columns)))
    cell, shape = ratings.entry_cell, (ratings.n_cells, len(ratings.labels))
    times = 1 if ratings.votes is None else ratings.votes
    return sparse.coo_array((times / ratings.size[cell], (cell, ratings.code)), shape)


def votes_of_others(table: CellTable, own: sparse.coo_array) -> sparse.coo_array:
    """Return the mean of the vectors `own` over the other cells of each cell's item."""
    item, weight = table.ratings.items.codes, table.between.weight
    of_item = sparse.csr_array((weight, (item, np.arange(len(item))))) @ own
    others = np.bincount(item, weight)[item] - weight
    others = np.where((weight > 0) & (others > 0), others, np.inf)
    rest = of_item[item] - own.multiply(weight[:, None])
    plain = sparse.coo_array(rest.multiply(1 / others[:, None]))
    found = table.ratings.first_of_item
    return plain if found is None else second_votes(table.ratings, found, own, plain)


def mean_vectors(
    vectors: sparse.coo_array, weight: np.ndarray, by: np.ndarray | None = None
) -> np.ndarray:
    """Return the weighted mean of `vectors` as one row, or as a row for each of `by`."""
    by = np.zeros(len(weight), np.intp) if by is None else by
    total, width = np.maximum(np.bincount(by, weight), 1e-300), vectors.shape[1]
    slot, mass = (
        by[vectors.row] * width + vectors.col,
        weight[vectors.row] * vectors.data,
    )
    return (
        np.bincount(slot, mass, len(total) * width).reshape(-1, width) / total[:, None]
    )


def row_products(
    vectors: sparse.coo_array, table: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """Multiply each of `vectors` with its row of `table`, which `rows` gives."""
    products = vectors.data * table[rows[vectors.row], vectors.col]
    return np.bincount(vectors.row, products, vectors.shape[0])


def chance(jackknife: Jackknife, sides: Sides, weight: np.ndarray) -> np.ndarray:
    """Return how well the sides would agree if they were shuffled, with replicates."""
    by = np.zeros(len(weight), np.intp) if jackknife.by is None else jackknife.by.codes

    def against_the_mean(one: sparse.coo_array, other: sparse.coo_array) -> np.ndarray:
        mean = mean_vectors(other, weight, by)
        if sides.similarity is not None:
            mean = mean @ sides.similarity
        return jackknife.mean(row_products(one, mean, by), weight)

    first = against_the_mean(sides.first, sides.second)
    second = against_the_mean(sides.second, sides.first)
    # Leaving a cluster out moves both means, and the two changes add up.
    return first + second - jackknife.without_replicates(first)


def beyond(agreement: np.ndarray, by_chance: np.ndarray) -> np.ndarray:
    """Return kappa, which is NaN where both sides always give the one same answer."""
    return ratio(agreement - by_chance, 1 - by_chance)
