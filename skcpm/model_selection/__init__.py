"""Split by item or by carving, and cross-validate any classifier on the result."""

from skcpm._reports.learning_curve import LearningCurveReport
from skcpm._reports.uncertainty import UncertaintyReport
from skcpm._split.carve import CarveOutSplit, train_test_aug_split
from skcpm._split.item import ItemKFold
from skcpm.model_selection._carve_out_search import CarveOutSearchCV
from skcpm.model_selection._cross_val import compare_models, cross_val_report
from skcpm.model_selection._evaluate_uncertainty import evaluate_uncertainty
from skcpm.model_selection._learning_curve import rating_learning_curve

__all__ = [
    "CarveOutSearchCV",
    "CarveOutSplit",
    "ItemKFold",
    "LearningCurveReport",
    "UncertaintyReport",
    "compare_models",
    "cross_val_report",
    "evaluate_uncertainty",
    "rating_learning_curve",
    "train_test_aug_split",
]
