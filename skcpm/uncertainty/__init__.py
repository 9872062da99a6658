"""Estimate and calibrate each row's epistemic uncertainty. Imports no torch."""

from skcpm.uncertainty._calibrator import UncertaintyCalibrator
from skcpm.uncertainty._epistemic_error import EpistemicErrorEstimator
from skcpm.uncertainty._estimator import UncertaintyEstimator
from skcpm.uncertainty._gp import SparseGPClassifier

__all__ = [
    "EpistemicErrorEstimator",
    "SparseGPClassifier",
    "UncertaintyCalibrator",
    "UncertaintyEstimator",
]
