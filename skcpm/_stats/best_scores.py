"""What the best model would score: one that knew each item's true probabilities."""

import numpy as np
from scipy.special import entr

from skcpm._stats.mixture import Draws

_F1_STEPS = 25


def accuracy(draws: Draws) -> float:
    """Return the accuracy of the likeliest class."""
    return float(draws.weight @ draws.proba.max(axis=1))


def log_loss(draws: Draws) -> float:
    """Return the mean entropy."""
    return float(draws.weight @ entr(draws.proba).sum(axis=1))


def majority_accuracy(draws: Draws) -> float:
    """Return how often the likeliest class wins an item's vote, with ties split."""
    rng = np.random.default_rng(1)  # Not the stream that made the draws.
    votes = rng.multinomial(draws.n_votes.astype(int), draws.proba)
    is_top = votes == votes.max(axis=1, keepdims=True)
    hit = is_top[np.arange(len(votes)), draws.proba.argmax(axis=1)]
    return float(draws.weight @ (hit / is_top.sum(axis=1)))


def roc_curve(draws: Draws, code: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the false and the true positive rates of one class against the rest."""
    order = np.argsort(-draws.proba[:, code])
    proba, weight = draws.proba[order, code], draws.weight[order]
    false, true = (np.r_[0, np.cumsum(weight * p)] for p in (1 - proba, proba))
    return false / false[-1], true / true[-1]


def roc_auc(draws: Draws) -> float:
    """Return the mean area under the curves of the classes that occur."""
    classes = np.flatnonzero(draws.proba.any(axis=0)).tolist()
    curves = (roc_curve(draws, code) for code in classes)
    return float(np.mean([np.diff(x) @ (y[1:] + y[:-1]) / 2 for x, y in curves]))


def f1(draws: Draws) -> float:
    """Return the best macro F1 of a rule that gives each item one class.

    Giving an item the class c changes that class's F1 in proportion to (p − F1/2) over
    the sum of its true and predicted shares. So the best rule takes the class for which
    that is largest, and a few damped steps find the rule that agrees with its own F1.
    """
    proba = draws.proba[:, draws.proba.any(axis=0)]
    shares, rows = draws.weight @ proba, np.arange(len(proba))
    threshold, total, best = np.zeros_like(shares), np.ones_like(shares), 0.0
    for step in range(_F1_STEPS):
        choice = ((proba - threshold) / total).argmax(axis=1)
        hits = np.bincount(choice, draws.weight * proba[rows, choice], len(shares))
        both = shares + np.bincount(choice, draws.weight, len(shares))
        best = max(best, float(np.mean(2 * hits / both)))
        rate = 2 / (step + 2)
        threshold += rate * (hits / both - threshold)
        total += rate * (both - total)
    return best
