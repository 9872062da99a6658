"""Tell when a plan explains what looks like a stopping rule."""

import numpy as np
from scipy.special import chdtr, chdtrc, entr

from skcpm._data.ids import Ids, cell_codes, factorize
from skcpm._stats.cells import CellTable
from skcpm._stats.jackknife import FEW_RATERS
from skcpm._stats.means import chance_agreement
from skcpm._stats.predictions import ModelTerms
from skcpm._stats.rare_items import FEW_EVENTS
from skcpm._stats.stopping_rules import Rule
from skcpm._stats.stopping_votes import MOST_ANSWERS, Votes

_MOST_UNITS = 20_000  # The tests run on about so many.
_CLEAR = 3  # Standard errors.
_N_BINS = 8
# A rule that held for only half of the items leaves them about three times its own lead.
_FAR_MORE = 5


def raters_explain(votes: Votes) -> bool:
    """Tell whether the answers go with their number only through who gave them.

    If a careless rater did half of the items, those have more ratings and more disputes.
    But any two raters agree as often there as elsewhere.
    """
    rater, column = votes.rater, votes.ratings.column
    if rater is None and column is not None:
        rater = column[votes.entries]
    return rater is not None and _vanishes_within(votes, factorize(rater))


def layout_explains(votes: Votes, rule: Rule) -> bool:
    """Tell whether the retests are laid out over raters and items as no rule would do it.

    Chance in the answers would give some raters more retests than others. And an item acts
    only through its answers, so it cannot say more than they do of which cells got more.
    """
    ratings = votes.ratings
    if votes.are_raters or not (ratings.raters and rule.deciding_sizes):
        return False
    came = votes.size >= rule.deciding_sizes[0]
    stopped = votes.size[came] == rule.deciding_sizes[0]
    rater, item = ratings.raters.take(came).codes, ratings.items.take(came).codes

    def deviance(group: np.ndarray) -> float:
        n = np.bincount(group)
        h = np.bincount(group, stopped) / n
        return float(2 * n @ (entr(h) + entr(1 - h)))

    lead = deviance(0 * item) - deviance(item) - item.max() * np.log(len(item))
    return bool(lead > _FAR_MORE * rule.lead) or _is_a_quota(rater, stopped)


def _is_a_quota(rater: np.ndarray, stopped: np.ndarray) -> bool:
    """Tell by Pearson's test whether the raters' shares are more alike than chance allows."""
    n, rate = np.bincount(rater), stopped.mean()
    if len(n) < FEW_RATERS or rate in (0, 1):  # A few raters may tie by chance.
        return False
    squares = (np.bincount(rater, stopped) - rate * n) ** 2 / (n * rate * (1 - rate))
    return bool(chdtr(len(n) - 1, squares.sum()) < 1e-6)


def model_explains(votes: Votes, rule: Rule, model: ModelTerms) -> bool:
    """Tell whether the model's predictions, and not the answers, say who got more.

    They must leave the answers no say, and also tell more than the rule does. The first
    alone would hold under a true rule too, if the model nearly always knew the answer.
    """
    ratings, proba = model.ratings, model.proba
    level = proba.max(axis=1)
    edges = np.quantile(level, np.arange(1, _N_BINS) / _N_BINS)
    of_row = _N_BINS * proba.argmax(axis=1) + np.searchsorted(edges, level)
    of_unit = np.empty(len(votes.size), np.intp)
    of_unit[votes.unit] = of_row[ratings.row][votes.entries]
    if not _vanishes_within(votes, factorize(of_unit[votes.unit])):
        return False
    rows, paths, h = rule.follow(votes)
    excess, residual = paths.excess_stops(h), np.zeros(len(of_unit))
    for size, answers in rows.items():
        residual[votes.unit[answers[:, 0]]] = excess[size][paths.ends[size]]
    total, variance = (np.bincount(of_unit, r) for r in (residual, residual**2))
    used = variance > 0
    return bool(chdtrc(used.sum(), (total[used] ** 2 / variance[used]).sum()) < 0.001)


def _vanishes_within(votes: Votes, strata: Ids) -> bool:
    """Tell whether the answers go with their number overall, but not within `strata`."""
    chosen = votes.size <= MOST_ANSWERS
    chosen &= np.arange(len(chosen)) % (1 + len(chosen) // _MOST_UNITS) == 0
    rows = votes.by_size(chosen, strata.codes)
    pairs = [
        r[:, np.transpose(np.triu_indices(k, 1))].reshape(-1, 2)
        for k, r in rows.items()
    ]
    one, other = np.vstack(pairs).T
    each = np.flatnonzero(chosen[votes.unit])
    value = votes.value[each]
    if votes.ratings.axis is None:
        commonest = np.argsort(np.bincount(value.astype(np.intp)))[-10:]
        value = value == commonest[:, None]
    tests = [
        _association(votes, each, v, strata.codes[each]) for v in np.atleast_2d(value)
    ]
    if len(one):
        alike = votes.ratings.scale.alike(votes.value[one], votes.value[other])
        pair = cell_codes(strata.take(one), strata.take(other))
        tests.append(_association(votes, one, alike, pair))
    overall, within = np.max(tests, axis=0)
    return bool(overall > _CLEAR and within < min(_CLEAR, 0.7 * overall))


def _association(
    votes: Votes, answers: np.ndarray, values: np.ndarray, stratum: np.ndarray
) -> list[float]:
    """Return the z of `values` against the unit's size: overall, and within strata."""
    unit = votes.unit[answers]
    overall = [v - v.mean() for v in (values, votes.size[unit])]
    # A stratum's mean is shrunk, so that one of a crowd's few answers explains little.
    n = np.bincount(stratum) + 3
    within = [v - (np.bincount(stratum, v) / n)[stratum] for v in overall]
    scores = (np.bincount(unit, a * b) for a, b in (overall, within))
    return [abs(s.sum()) / max(np.sqrt(s @ s), 1e-9) for s in scores]


def model_contradicts(table: CellTable) -> bool:
    """Tell whether the correction puts the items that the model finds hard below chance.

    Under a true rule some of them stop early, since even guesses may agree. If a plan gave
    them all more ratings, the correction takes each for a dispute.
    """
    ratings, model = table.ratings, table.model
    if (
        model is None
        or ratings.axis
        or not (ratings.first_of_item or ratings.first_of_cell)
    ):
        return False
    plain = table.unweighted().averaged(cluster="item", average="cell", by=None)
    values, weight = plain.between if ratings.first_of_item else plain.within
    confidence = model.proba.max(axis=1)[ratings.example]
    for limit in np.quantile(confidence, [0.1, 0.25, 0.5]):
        own = weight * (confidence <= limit)
        n = int(plain.jackknife.n_clusters(own)[0][0])
        if n < FEW_EVENTS:
            continue
        chance = chance_agreement(plain, own)[0] - 1 / n
        agreement = plain.mean(values, own)
        variance = max(
            np.square(agreement - agreement[0]).sum(), chance * (1 - chance) / n
        )
        if chance - agreement[0] > _CLEAR * np.sqrt(variance):
            return True
    return False
