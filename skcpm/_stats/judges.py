"""A judge's advantage over a held-out rater: overall, by rater and by class.

The functions take a table whose model is the judge.
"""

import numpy as np
import pandas as pd

from skcpm._data.ids import Ids, factorize
from skcpm._stats.cells import CellTable, Statistic
from skcpm._stats.jackknife import SIGNED, Jackknife, with_ends


def matches(table: CellTable) -> np.ndarray:
    """Return how often the judge agrees with each cell."""
    assert table.model is not None
    return table.model.cross


def agreement(table: CellTable) -> Statistic:
    """Return how often the judge agrees with a rater, on the items that have two."""
    weight = table.people.weight
    return Statistic(table.mean(matches(table), weight), weight)


def advantage(table: CellTable) -> Statistic:
    """Return the judge's agreement with the other raters, minus that of a rater."""
    # Each rater is one of "the others" equally often, so the judge's mean agreement
    # with the others is its mean agreement with everyone.
    with_raters, weight, *_ = agreement(table)
    return Statistic(with_raters - table.mean(*table.people), weight)


def n_judged_items(table: CellTable) -> int:
    """Count the items that two people rated, and that any judge of the table answered."""
    return len(np.unique(table.ratings.items.codes[table.people.weight > 0]))


def best_constant(table: CellTable) -> int:
    """Return the class that agrees with the most ratings: unweighted, the commonest."""
    ratings = table.ratings
    mass = (table.people.weight / ratings.size)[ratings.entry_cell]
    votes = ratings.class_totals(np.zeros_like(ratings.code), 1, mass)
    return int(ratings.blur(votes).round(9).argmax())


def by_rater(table: CellTable) -> dict[str, np.ndarray]:
    """Set the judge against each rater, by their agreement with that rater's fellows."""
    raters, item = table.ratings.raters, table.ratings.items.codes
    assert raters is not None
    weight, match = table.between.weight, matches(table)

    def of_others(values: np.ndarray) -> np.ndarray:
        return np.bincount(item, values)[item] - values

    judge = of_others(weight * match) / np.where(weight > 0, of_others(weight), 1)
    rater = table.rater_pairs.with_others
    rows = _side_by_side(table, raters, slice(None), judge, rater, weight)
    return {"n_items": count_by(raters, weight > 0)} | rows


def by_class(table: CellTable) -> pd.DataFrame:
    """Give, where a rater chose a class, how often the judge and another rater do."""
    ratings = table.ratings
    cell, classes = ratings.entry_cell, factorize(ratings.code)
    times = np.ones(len(cell)) if ratings.times is None else ratings.times
    weight = (table.people.weight / ratings.size)[cell] * times
    judge = gives_the_class(table)
    counts = {
        "class": pd.Series([ratings.labels[j] for j in classes.names], dtype=object),
        "n_ratings": count_by(classes, times * (weight > 0)),
    }
    rater = same_from_another(table, times)
    rows = _side_by_side(table, classes, cell, judge, rater, weight)
    return pd.DataFrame(counts | rows).query("n_ratings > 0")


def gives_the_class(table: CellTable) -> np.ndarray:
    """Return, for each entry, 1 if the judge gives its class and otherwise 0."""
    ratings, model = table.ratings, table.model
    assert model is not None
    return model.proba[np.arange(len(model.proba))[ratings.row], ratings.code]


def same_from_another(table: CellTable, times: np.ndarray) -> np.ndarray:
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
    return same / np.where(others > 0, others, 1)


def count_by(ids: Ids, amounts: np.ndarray) -> np.ndarray:
    return np.bincount(ids.codes, amounts).astype(int)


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
