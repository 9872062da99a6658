"""AUC and F1, averaged over the classes that occur, with each rating's influence on them.

Neither is a mean over ratings, but each varies between samples as the mean of its
influences does, so the jackknife needs no refit. The ratings' `mass` adds up to 1.
"""

from collections.abc import Callable

import numpy as np


def macro_auc(
    code: np.ndarray, mass: np.ndarray, score_of: Callable[[int], np.ndarray]
) -> tuple[float, np.ndarray]:
    """Return the mean AUC of each class against the rest; NaN if there is only one."""
    classes = np.flatnonzero(np.bincount(code, mass)).tolist()
    influence = np.zeros(len(mass))
    if len(classes) < 2:
        return np.nan, influence
    if len(classes) == 2 and np.allclose(
        score_of(classes[0]) + score_of(classes[1]), 1, atol=1e-3
    ):
        classes = classes[1:]  # Both have the same curve.
    areas = []
    for positive in classes:
        area, own = _auc(score_of(positive), code == positive, mass)
        areas.append(area)
        influence += own / len(classes)
    return float(np.mean(areas)), influence


def _auc(
    score: np.ndarray, is_positive: np.ndarray, mass: np.ndarray
) -> tuple[float, np.ndarray]:
    """Return the area under the ROC curve, and each entry's influence on it (DeLong's)."""
    values, rank = np.unique(score, return_inverse=True)
    place = 2 * rank + is_positive
    totals = np.bincount(place, mass, 2 * len(values)).reshape(-1, 2)
    shares = totals.sum(axis=0)
    below = (totals.cumsum(axis=0) - totals / 2) / shares  # A tie counts half.
    wins = np.column_stack([1 - below[:, 1], below[:, 0]])
    area = float(totals[:, 1] @ wins[:, 1] / shares[1])
    return area, ((wins - area) / shares).ravel()[place]


def macro_f1(
    code: np.ndarray, mass: np.ndarray, choice: np.ndarray
) -> tuple[float, np.ndarray]:
    """Return the mean F1 of predicting the class `choice`."""
    n_classes, is_hit = max(code.max(), choice.max()) + 1, code == choice
    true, predicted = (np.bincount(c, mass, n_classes) for c in (code, choice))
    both = np.where(true > 0, true + predicted, np.inf)
    f1 = 2 * np.bincount(code, mass * is_hit, n_classes) / both
    influence = (2 * is_hit - f1[code]) / both[code] - (f1 / both)[choice]
    return float(f1[true > 0].mean()), influence / np.count_nonzero(true)
