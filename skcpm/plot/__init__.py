"""Displays in the style of scikit-learn. Drawing needs the ``plot`` extra."""

from skcpm._reports.figures.comparison import ComparisonDisplay
from skcpm._reports.figures.gain import GainDisplay
from skcpm._reports.figures.judge import JudgeDisplay
from skcpm._reports.figures.learning_curve import RatingLearningCurveDisplay
from skcpm._reports.figures.questions import QuestionsDisplay
from skcpm._reports.figures.raters import RaterDisplay
from skcpm.plot._brier import BrierSplitDisplay
from skcpm.plot._carve_out import CarveOutDisplay
from skcpm.plot._page import save_html
from skcpm.plot._roc import CeilingROCDisplay
from skcpm.plot._search import WeightSearchDisplay
from skcpm.plot._temperature import TemperatureDisplay
from skcpm.plot._training import TrainingCurveDisplay

__all__ = [
    "BrierSplitDisplay",
    "CarveOutDisplay",
    "CeilingROCDisplay",
    "ComparisonDisplay",
    "GainDisplay",
    "JudgeDisplay",
    "QuestionsDisplay",
    "RaterDisplay",
    "RatingLearningCurveDisplay",
    "TemperatureDisplay",
    "TrainingCurveDisplay",
    "WeightSearchDisplay",
    "save_html",
]
