"""Where a judge differs from the raters: by rater, by class, and answer by answer.

The functions take a table whose model is the judge.
"""

import numpy as np
import pandas as pd
from scipy import sparse

from skcpm._data.ids import Ids, factorize
from skcpm._stats import cross_kappa
from skcpm._stats.agreement import first_pair_answers, first_pair_means
from skcpm._stats.cells import CellTable
from skcpm._stats.cross_kappa import Sides
from skcpm._stats.jackknife import SIGNED, Jackknife, with_ends
from skcpm._stats.judges import judge_of, judged_weight
from skcpm._stats.rater_kappa import RaterKappa
from skcpm._stats.raters import count_by, rater_counts


def by_rater(table: CellTable) -> pd.DataFrame:
    """Set the judge against each rater, by their agreement with that rater's fellows."""
    ratings, theirs, judge = table.ratings, RaterKappa(table), judge_of(table)
    assert ratings.raters is not None
    jackknife, weight = theirs.jackknife, theirs.weight
    matches = cross_kappa.row_products(theirs.others, judge.credit, ratings.example)
    sides = Sides(sparse.coo_array(judge.credit[ratings.example]), theirs.others)
    by_chance = cross_kappa.chance(jackknife, sides, weight)
    kappa = cross_kappa.beyond(jackknife.mean(matches, weight), by_chance)
    differs = np.abs(matches - table.rater_pairs.with_others) > 1e-9
    n_clusters = jackknife.n_clusters(weight * differs)
    lead = jackknife.estimates(kappa - theirs.replicates, n_clusters)
    columns = rater_counts(ratings) | {
        "n_items": count_by(ratings.raters, weight > 0),
        "kappa": kappa[: len(lead)],
        **theirs.columns(),
        **with_ends({"kappa_advantage": lead.T}),
    }
    if table.has("classes"):
        rater = table.rater_pairs.with_others
        columns |= _side_by_side(
            table, ratings.raters, slice(None), matches, rater, weight
        )
    frame = pd.DataFrame(columns)
    return frame[frame["n_items"] > 0]


def confusion(table: CellTable) -> pd.DataFrame:
    """Count the ratings by the judge's answer to their item: for a score, the nearest."""
    ratings, cell = table.ratings, table.ratings.entry_cell
    n_classes, answer = len(ratings.labels), judge_of(table).code[ratings.example[cell]]
    answer = np.where(answer < 0, n_classes, answer)
    is_judged = judged_weight(table)[cell] > 0
    counts = ratings.as_given().class_totals(answer, n_classes + 1, 1.0 * is_judged)
    counts = counts.astype(int)
    rows, columns = counts.nonzero()
    names = pd.Series([*ratings.labels, None], dtype=object).to_numpy()
    labels = pd.DataFrame(
        {"answer": names[rows], "rating": names[columns]}, dtype=object
    )
    return labels.assign(n_ratings=counts[rows, columns])


def by_class(table: CellTable) -> pd.DataFrame:
    """Give, where a rater chose a class, how often the judge and another rater do."""
    ratings = table.ratings
    cell, classes = ratings.entry_cell, factorize(ratings.code)
    times = np.ones(len(cell)) if ratings.times is None else ratings.times
    votes = times if ratings.votes is None else ratings.votes
    weight = (table.people.weight / ratings.size)[cell] * votes
    judge = 1.0 * (judge_of(table).code[ratings.example[cell]] == ratings.code)
    counts = {
        "class": pd.Series([ratings.labels[j] for j in classes.names], dtype=object),
        "n_ratings": count_by(classes, times * (table.people.weight > 0)[cell]),
    }
    rater = _same_from_another(table, times)
    rows = _side_by_side(table, classes, cell, judge, rater, weight)
    frame = pd.DataFrame(counts | rows)
    return frame[frame["n_ratings"] > 0]


def _same_from_another(table: CellTable, times: np.ndarray) -> np.ndarray:
    """Return, for each entry, the chance that another rater of its item gives its class."""
    ratings, cell = table.ratings, table.ratings.entry_cell

    def total(unit: np.ndarray, mass: np.ndarray) -> np.ndarray:
        codes = factorize(unit).codes
        return np.bincount(codes, mass)[codes]

    n_classes, item = len(ratings.labels), ratings.items.codes[cell]
    if ratings.raters is None:
        same = total(item * n_classes + ratings.code, times) - 1
        others = ratings.size[cell] - 1
    else:
        mass = (table.eligible / ratings.size)[cell] * times
        same = total(item * n_classes + ratings.code, mass)
        same -= total(cell * n_classes + ratings.code, mass)
        others = total(item, mass) - total(cell, mass)
    same = same / np.where(others > 0, others, 1)
    found = ratings.first_of_item if ratings.raters else ratings.first_of_cell
    if found is None:
        return same
    if found.counts_singles:  # Some first answers never met a second.
        return np.full(len(cell), np.nan)
    first, second, _ = first_pair_answers(ratings, found)
    differs, _ = first_pair_means(found, first != second, np.arange(len(cell)))
    return np.where(found.is_known, 1 - differs, same)


def _side_by_side(
    table: CellTable,
    by: Ids,
    cells: np.ndarray | slice,
    judge: np.ndarray,
    rater: np.ndarray,
    weight: np.ndarray,
) -> dict[str, np.ndarray]:
    """Average both agreements within each of `by`, over units that lie in `cells`."""
    clusters = table.ratings.groups or table.ratings.items
    own = Ids(clusters.codes[cells], clusters.names)
    jackknife = Jackknife(own, by=by, level=table.confidence_level)
    ours, theirs = jackknife.mean(judge, weight), jackknife.mean(rater, weight)
    # A row may have few items on which the two differ, and only those show the variance.
    n_clusters = jackknife.n_clusters(weight * (np.abs(judge - rater) > 1e-9))
    lead = jackknife.estimates(ours - theirs, n_clusters, bounds=SIGNED)
    agreements = {
        "agreement": ours[: len(lead)],
        "rater_agreement": theirs[: len(lead)],
    }
    return agreements | with_ends({"advantage": lead.T})
