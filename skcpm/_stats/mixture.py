"""The distribution of the true probabilities p over items, fitted to counts of votes.

It is a mixture of Dirichlet distributions, two for each class: one for its hard items
and one for its easy ones. With only one, soft labels lose to the vote shares where most
items are easy. A component of class k has
``log α[c] = base[c] + peak · (c == k) + extra[c]``, where `peak` is that of its level and
only `extra` is its own. The likelihood of the counts is the same whatever rule decided
how many votes an item got.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import digamma, gammaln, log_softmax, softmax

# These limits keep a fit to a fraction of a second, however large the study.
_MOST_PEAKS, _MOST_TERMS, _MOST_STEPS = 20, 200_000, 150
# Two votes an item fix only two moments of p. Weak normal priors settle what is left.
_PEAK_MEANS = (0.0, 1.5)
_BASE_SD, _PEAK_SD, _LOGIT_SD = 4.0, 0.5, 0.7
_LOG_ALPHA_LIMIT = 25.0  # A long step of the optimiser must not overflow.


class Draws(NamedTuple):
    """A weighted sample of the items' true probabilities, with each item's votes."""

    proba: np.ndarray  # (n_draws, n_classes)
    weight: np.ndarray  # Adds up to 1.
    n_votes: np.ndarray


class Mixture:
    """The mixture that best explains `counts`, which has a row of votes for each item.

    Items count by their `weight`. Classes with no votes have probability 0.
    """

    def __init__(self, counts: sparse.csr_array, weight: np.ndarray) -> None:
        used = np.flatnonzero(weight > 0)
        self._counts, pattern = _distinct_rows(counts[used])
        weight = weight[used]
        # Unequal weights leave as much evidence as fewer items of equal weight.
        self._weight = np.bincount(pattern, weight) * weight.sum() / (weight @ weight)
        self._size = self._counts.sum(axis=1)
        self._shares = (self._weight / self._size) @ self._counts / self._weight.sum()
        self._chosen = np.flatnonzero(self._shares)
        self._log_prior, self._alpha = self._fit()

    def _fit(self) -> tuple[np.ndarray, np.ndarray]:
        shares, counts = self._shares[self._chosen], self._counts[:, self._chosen]
        parameters = _Parameters(shares)
        terms = (counts.nnz + counts.shape[0]) * len(parameters.peaks)
        n_rows = counts.shape[0] * _MOST_TERMS // terms
        rows, weight = _thinned(self._weight, self._emphasis(), max(n_rows, 500))
        likelihood = _Likelihood(counts[rows])
        best = minimize(
            parameters.loss,
            np.zeros_like(parameters.mean),
            args=(likelihood, weight),
            jac=True,
            method="L-BFGS-B",
            options={"maxfun": _MOST_STEPS, "ftol": 1e-9},
        )
        return parameters.unpack(best.x)

    def _emphasis(self) -> np.ndarray:
        """Favour the rows with rare classes in a sample, since macro means need them."""
        rarity = np.zeros_like(self._shares)
        rarity[self._chosen] = 1 / (self._shares[self._chosen] * len(self._chosen))
        return 1 + self._counts @ rarity / self._size

    def _memberships(self, counts: sparse.csr_array) -> np.ndarray:
        """Return the chance that each row of `counts` comes from each component."""
        log_likelihood = _Likelihood(counts[:, self._chosen]).log(self._alpha)
        return softmax(self._log_prior + log_likelihood, axis=1)

    def posterior_mean(self, counts: sparse.csr_array) -> np.ndarray:
        """Return the expected p of items with these `counts`, which may be fractions."""
        counts, pattern = _distinct_rows(counts)
        totals = counts.sum(axis=1)[:, None] + self._alpha.sum(axis=1)
        per_vote = self._memberships(counts) / totals
        mean = counts.toarray() * per_vote.sum(axis=1, keepdims=True)
        mean[:, self._chosen] += per_vote @ self._alpha
        return mean[pattern]

    def plurality_chances(self, counts: sparse.csr_array) -> np.ndarray:
        """Return the chance that each class has the largest p, by a seeded simulation."""
        counts, pattern = _distinct_rows(counts)
        rng, (n_rows, n_classes) = np.random.default_rng(0), counts.shape
        n_draws = int(np.clip(10_000_000 // (n_rows * n_classes), 400, 20_000))
        chances = np.zeros(counts.shape)
        rows = zip(
            counts[:, self._chosen].toarray(), self._memberships(counts), strict=True
        )
        for row, (votes, membership) in enumerate(rows):
            alpha = votes + self._alpha[_evenly_by(membership, n_draws)]
            wins = self._chosen[rng.standard_gamma(alpha).argmax(axis=1)]
            chances[row] = np.bincount(wins, minlength=n_classes) / n_draws
        return chances[pattern]

    def commonest(self, counts: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's commonest class and its chance to have the largest p.

        Those chances break any tie.
        """
        votes = counts.toarray()
        leads = votes == votes.max(axis=1, keepdims=True)
        chances = np.where(leads, self.plurality_chances(counts), -1)
        return chances.argmax(axis=1), chances.max(axis=1)

    def draws(self) -> Draws:
        """Sample the items' p given their votes, the same way each time.

        The more votes an item has, the less its draws owe to the shape of the mixture.
        """
        rng, n_classes = np.random.default_rng(0), len(self._shares)
        emphasis = self._emphasis()
        n_draws = int(np.clip(500_000 // n_classes, 4_000, 50_000))
        rows = _evenly_by(self._weight * emphasis, n_draws)
        distinct, which = np.unique(rows, return_inverse=True)
        ends = self._memberships(self._counts[distinct]).cumsum(axis=1)[which, :-1]
        component = (rng.random((n_draws, 1)) > ends).sum(axis=1)
        alpha = self._counts[rows].toarray()
        alpha[:, self._chosen] += self._alpha[component]
        proba, weight = rng.standard_gamma(alpha), 1 / emphasis[rows]
        proba /= proba.sum(axis=1, keepdims=True)
        return Draws(proba, weight / weight.sum(), self._size[rows])


class _Likelihood:
    """The Dirichlet-multinomial likelihood, from one term for each distinct count."""

    def __init__(self, counts: sparse.csr_array) -> None:
        n_rows, n_classes = counts.shape
        values, value = np.unique(counts.data, return_inverse=True)
        terms, term = np.unique(value * n_classes + counts.indices, return_inverse=True)
        self._count, self._class = values[terms // n_classes], terms % n_classes
        ones = np.ones(counts.nnz)
        self._has = sparse.csr_array((ones, term, counts.indptr), (n_rows, len(terms)))
        self._sizes, size = np.unique(counts.sum(axis=1), return_inverse=True)
        self._has_size = sparse.csr_array((np.ones(n_rows), (np.arange(n_rows), size)))

    def log(self, alpha: np.ndarray) -> np.ndarray:
        """Return the log likelihood of each row under each component, up to a constant."""
        own, total = alpha.T[self._class], alpha.sum(axis=1)
        votes = gammaln(own + self._count[:, None]) - gammaln(own)
        sizes = gammaln(total + self._sizes[:, None]) - gammaln(total)
        return self._has @ votes - self._has_size @ sizes

    def gradient(self, alpha: np.ndarray, mass: np.ndarray) -> np.ndarray:
        """Return the gradient of ``(mass * log(alpha)).sum()`` by log α."""
        own, total = alpha.T[self._class], alpha.sum(axis=1)
        votes = digamma(own + self._count[:, None]) - digamma(own)
        sizes = digamma(total + self._sizes[:, None]) - digamma(total)
        gradient = np.zeros_like(alpha)
        np.add.at(gradient.T, self._class, (self._has.T @ mass) * votes)
        gradient -= ((self._has_size.T @ mass) * sizes).sum(axis=0)[:, None]
        return gradient * alpha


class _Parameters:
    """The mixture's parameters as one vector: logits, base, peak and extra."""

    def __init__(self, shares: np.ndarray) -> None:
        n_classes = len(shares)
        by_share = np.argsort(-shares, kind="stable")
        # With many classes, the rarest share components that have no peak.
        component = np.minimum(np.argsort(by_share), _MOST_PEAKS - 1)
        self.peaks = component == np.arange(component.max() + 1)[:, None]
        logits = np.log(self.peaks @ shares)
        self.peaks[self.peaks.sum(axis=1) > 1] = False
        self._level = np.repeat(np.arange(len(_PEAK_MEANS)), len(logits))
        self.peaks = np.tile(self.peaks, (len(_PEAK_MEANS), 1))
        sizes = [len(self.peaks), n_classes, len(_PEAK_MEANS), self.peaks.size]
        self._ends = np.cumsum(sizes[:-1])
        logits = np.tile(logits, len(_PEAK_MEANS))
        self.mean = np.r_[logits, np.log(shares), _PEAK_MEANS, np.zeros(sizes[-1])]
        self._sd = np.repeat([_LOGIT_SD, _BASE_SD, _PEAK_SD, 1.0], sizes)

    def unpack(self, change: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the components' log weights and α, at `change` from the prior's mean."""
        logits, base, peak, extra = np.split(self.mean + change, self._ends)
        log_alpha = (
            base
            + peak[self._level, None] * self.peaks
            + extra.reshape(self.peaks.shape)
        )
        limit = _LOG_ALPHA_LIMIT
        return log_softmax(logits), np.exp(np.clip(log_alpha, -limit, limit))

    def loss(
        self, change: np.ndarray, likelihood: _Likelihood, weight: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """Return minus the log posterior, per item, and its gradient."""
        log_prior, alpha = self.unpack(change)
        joint = log_prior + likelihood.log(alpha)
        top = joint.max(axis=1)
        mass = np.exp(joint - top[:, None])
        total = mass.sum(axis=1)
        mass *= (weight / total)[:, None]
        by_alpha = likelihood.gradient(alpha, mass)
        gradient = np.r_[
            mass.sum(axis=0) - weight.sum() * np.exp(log_prior),
            by_alpha.sum(axis=0),
            np.bincount(self._level, (by_alpha * self.peaks).sum(axis=1)),
            by_alpha.ravel(),
        ]
        pull = change / self._sd**2
        loss = change @ pull / 2 - weight @ (top + np.log(total))
        return loss / weight.sum(), (pull - gradient) / weight.sum()


def _distinct_rows(counts: sparse.csr_array) -> tuple[sparse.csr_array, np.ndarray]:
    """Return the distinct rows, in an arbitrary but fixed order, and each row's place."""
    direction = np.random.default_rng(0).random(counts.shape[1])
    keys, pattern = np.unique(counts @ direction, return_inverse=True)
    example = np.empty(len(keys), np.intp)
    example[pattern] = np.arange(len(pattern))
    return counts[example], pattern


def _evenly_by(weight: np.ndarray, n: int) -> np.ndarray:
    """Return a systematic sample of `n` positions, in proportion to `weight`."""
    ends = np.cumsum(weight)
    return np.searchsorted(ends, (np.arange(n) + 0.5) * ends[-1] / n)


def _thinned(
    weight: np.ndarray, emphasis: np.ndarray, most: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return at most `most` rows, with weights by which they stand for all."""
    if len(weight) <= most:
        return np.arange(len(weight)), weight
    rows, times = np.unique(_evenly_by(weight * emphasis, most), return_counts=True)
    share = times / emphasis[rows]
    return rows, share / share.sum() * min(weight.sum(), most)
