"""The supplement's protocol, shared by carve_out_toy.py and carve_out_images.py."""

import copy

import joblib
import pandas as pd

from skcpm.model_selection import CarveOutSplit, evaluate_uncertainty
from skcpm.uncertainty import (
    SparseGPClassifier,
    UncertaintyCalibrator,
    UncertaintyEstimator,
)

MEASURES = ("expected_gain", "entropy")
SETS = ("train", "train2", "test", "test2", "aug", "aug2")
MEMORY = {}


def remember(key, compute):
    """The four models of a run share their fits and splits: compute each only once."""
    key = joblib.hash(key)
    if key not in MEMORY:
        MEMORY[key] = compute()
    return MEMORY[key]


class RememberedGP(SparseGPClassifier):
    def fit(self, X, y):
        def fit():
            return SparseGPClassifier(**self.get_params()).fit(X, y)

        vars(self).update(vars(remember((self.get_params(), X, y), fit)))
        return self


class RememberedSplit(CarveOutSplit):
    def carve(self, X, y=None, groups=None, *, items=None):
        def carve():
            return list(CarveOutSplit.carve(self, X, y))

        return iter(copy.deepcopy(remember((vars(self), X, y), carve)))


def run(classifier, X, y, evaluation, calibration, seed):
    """Score both measures, raw and calibrated. Return the report and the set sizes."""
    models = {}
    for measure in MEASURES:
        raw = UncertaintyEstimator(
            classifier, measure=measure, n_samples=200, random_state=seed
        )
        models[measure] = raw
        models[f"{measure}, calibrated"] = UncertaintyCalibrator(raw, cv=calibration)
    report = evaluate_uncertainty(models, X, y, cv=evaluation, random_state=seed)
    outer = next(evaluation.split_with_aug(X, y))
    inner = next(calibration.split_with_aug(X[outer[0]], y[outer[0]]))
    sizes = [len(rows) for pair in zip(outer, inner, strict=True) for rows in pair]
    return report, dict(zip(SETS, sizes, strict=True))


def summarise(report):
    """Return the columns of the supplement's Table 1, and some more, by measure."""
    raw = report.scores.loc[list(MEASURES)]
    calibrated = report.scores.loc[[f"{m}, calibrated" for m in MEASURES]]
    return pd.DataFrame(
        {
            "correlation": raw["correlation"],
            "EECE": raw["eece"],
            "calibrated EECE": calibrated["eece"].to_numpy(),
            "calibrated skill": calibrated["skill"].to_numpy(),
            "accuracy": raw["accuracy"],
            "mean gain": raw["mean_gain"],
        }
    )


def over_seeds(frames, digits):
    """Return the mean and standard deviation of equally shaped frames, as text."""
    grouped = pd.concat(frames).groupby(level=0, sort=False)
    show = f"{{:.{digits}f}}".format
    return grouped.mean().map(show) + " ± " + grouped.std().map(show)
