"""Measure noise and model error from ratings and predictions. Imports no torch."""

from skcpm._reports.comparison import Comparison
from skcpm._reports.judge import JudgeReport
from skcpm._reports.model import ContinuousReport, CPMReport
from skcpm._reports.questions import QuestionsReport
from skcpm._reports.reliability import ReliabilityReport
from skcpm.metrics._ceiling import accuracy_ceiling, soft_labels
from skcpm.metrics._collision import (
    collision_gap,
    cross_collision_probability,
    epistemic_error,
    machine_accuracy,
    machine_confidence,
    predictive_collision_probability,
    true_collision_probability,
)
from skcpm.metrics._gain import (
    accuracy_gain,
    epistemic_correlation,
    expected_epistemic_calibration_error,
)
from skcpm.metrics._planner import plan_retests
from skcpm.metrics._reports import (
    compare_predictions,
    continuous_report,
    cpm_report,
    judge_report,
    load_report,
    reliability_report,
)
from skcpm.metrics._scorer import cpm_scorers, make_cpm_scorer

__all__ = [
    "CPMReport",
    "Comparison",
    "ContinuousReport",
    "JudgeReport",
    "QuestionsReport",
    "ReliabilityReport",
    "accuracy_ceiling",
    "accuracy_gain",
    "collision_gap",
    "compare_predictions",
    "continuous_report",
    "cpm_report",
    "cpm_scorers",
    "cross_collision_probability",
    "epistemic_correlation",
    "epistemic_error",
    "expected_epistemic_calibration_error",
    "judge_report",
    "load_report",
    "machine_accuracy",
    "machine_confidence",
    "make_cpm_scorer",
    "plan_retests",
    "predictive_collision_probability",
    "reliability_report",
    "soft_labels",
    "true_collision_probability",
]
