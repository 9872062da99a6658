"""The ROC curves of a model and of the best model, and the raters as points beside them."""

import numpy as np
import pandas as pd
from sklearn.metrics import roc_curve

from skcpm._stats import best_scores
from skcpm._stats.ceilings import Ceilings
from skcpm._stats.soft_label_measures import SoftLabelTerms

# Closer together near 0, where the curve of a rare class does all its rising.
_FALSE_POSITIVE_RATES = np.linspace(0, 1, 201) ** 2
_MOST_RATERS = 100


def roc_tables(
    ceilings: Ceilings, code: int, *, with_model: bool
) -> dict[str, pd.DataFrame]:
    """Return the curves and the points of one class against the rest."""
    table, curves = ceilings.table, {}
    if with_model:
        terms = SoftLabelTerms(table)
        is_class, mass = table.ratings.code == code, terms.mass
        curves["model"] = roc_curve(is_class, terms.of_class(code), sample_weight=mass)[
            :2
        ]
    if ceilings.are_known:
        curves["best"] = best_scores.roc_curve(ceilings.draws, code)
    rates = {"false_positive_rate": _FALSE_POSITIVE_RATES}
    rates |= {
        name: np.interp(_FALSE_POSITIVE_RATES, *xy) for name, xy in curves.items()
    }
    tables = {"roc": pd.DataFrame(rates).round(6)}
    if ceilings.are_known:
        tables["roc_raters"] = _rater_points(ceilings, code)
    return tables


def _rater_points(ceilings: Ceilings, code: int) -> pd.DataFrame:
    """Score ratings against those they are paired with: all, then the busiest raters'."""
    table, pairs = ceilings.table, ceilings.classes
    share, both = pairs.share[code], pairs.both[code]
    sums = np.array([[1.0, share, share, both]])
    names: list[object] = [None]
    raters = table.ratings.raters
    # Under a stopping rule, who rated an item depends on its answers.
    if raters and not (table.ratings.first_of_cell or table.ratings.first_of_item):
        is_class = 1.0 * (np.arange(len(pairs.share)) == code)
        said = true = pairs.said @ is_class
        hit = said - pairs.disputed @ is_class
        if table.is_between:
            true = pairs.others(np.arange(len(said)), code, said)
        own = [
            np.bincount(raters.codes, pairs.weight * v) for v in (1, said, true, hit)
        ]
        busiest = np.sort(np.argsort(-own[0], kind="stable")[:_MOST_RATERS])
        sums = np.vstack([sums, np.transpose(own)[busiest]])
        names += raters.names[busiest].tolist()
    total, said, true, hit = sums.T
    has_both = (true > 1e-9 * total) & (true < (1 - 1e-9) * total)
    with np.errstate(divide="ignore", invalid="ignore"):
        points = {
            "rater": pd.Series(names, dtype=object),
            "false_positive_rate": (said - hit) / (total - true),
            "true_positive_rate": hit / true,
        }
    return pd.DataFrame(points)[has_both]
