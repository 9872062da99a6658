"""Each rater's reliability, shrunk towards the group's."""

import numpy as np
from scipy.special import softmax
from scipy.stats import norm

from skcpm._data.ids import Ids

# Candidate standard deviations of reliability between raters; it cannot pass 0.5.
_SPREADS = np.linspace(0.00125, 0.49875, 200)[:, None]


def shrunk_agreement(
    raters: Ids, agreement: np.ndarray, weight: np.ndarray, level: float
) -> dict[str, np.ndarray]:
    """Return each rater's mean `agreement` over cells, shrunk, with its interval.

    The model is normal at both levels, with a flat prior on the spread between raters.
    Averaging over that spread keeps intervals honest where a point estimate of it
    would be 0. A rater with no repeats gets the group's value.
    """
    codes = raters.codes
    total = np.bincount(codes, weight)
    known = total > 0
    raw = np.bincount(codes, agreement * weight) / np.where(known, total, 1)
    n_effective = total**2 / np.where(known, np.bincount(codes, weight**2), 1)
    noise = _variance_within(agreement, raw[codes], weight, int(known.sum()))
    mean, sd = _posterior(raw, n_effective / noise)
    half = norm.ppf((1 + level) / 2) * sd
    low, high = np.clip([mean - half, mean + half], 0, 1)
    return {"shrunk": mean, "low": low, "high": high}


def _variance_within(
    values: np.ndarray, fitted: np.ndarray, weight: np.ndarray, n_raters: int
) -> float:
    n = np.count_nonzero(weight)
    squares = n * np.average((values - fitted) ** 2, weights=weight)
    # Add one pseudo-observation with the largest possible variance, so that the result
    # is defined and positive even if every rater has one cell or always agrees.
    return float((squares + 0.25) / (n - n_raters + 1))


def _posterior(raw: np.ndarray, precision: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each rater's posterior mean and standard deviation."""
    pull = 1 / (1 + precision * _SPREADS**2)  # (spread, rater), towards the group.
    marginal = precision * pull
    group_precision = marginal.sum(axis=1, keepdims=True)
    group = (marginal * raw).sum(axis=1, keepdims=True) / group_precision
    fit = (np.log(pull) - marginal * (raw - group) ** 2).sum(axis=1)
    belief = softmax((fit - np.log(group_precision[:, 0])) / 2)
    means = raw + pull * (group - raw)
    variances = pull * _SPREADS**2 + pull**2 / group_precision
    mean = belief @ means
    return mean, np.sqrt(belief @ (variances + (means - mean) ** 2))
