"""Tell a model's error from the noise in human judgements."""

from importlib import import_module
from typing import Any

from skcpm import _stored
from skcpm._version import __version__ as __version__

__all__ = [
    "CPMClassifier",
    "CPMRegressor",
    "CPMTemperature",
    "CPMTemperatureCalibrator",
    "CarveOutSplit",
    "RaterModel",
    "RatingEncoder",
    "cross_val_report",
    "fit_cpm_temperature",
    "make_cpm_scorer",
    "train_test_aug_split",
]

_stored.answer_for_moved_modules()

# Loaded on first use, so that the metrics and the command start without torch.
_HOMES = {
    "_classifier": ["CPMClassifier", "CPMRegressor"],
    "_calibrator": ["CPMTemperatureCalibrator"],
    "_temperature": ["CPMTemperature", "fit_cpm_temperature"],
    "_rater_model": ["RaterModel"],
    "_encoder": ["RatingEncoder"],
    "metrics": ["make_cpm_scorer"],
    "model_selection": ["CarveOutSplit", "cross_val_report", "train_test_aug_split"],
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"skcpm.{module}"), name)
    raise AttributeError(f"module 'skcpm' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
