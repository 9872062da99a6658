"""Open what earlier releases stored.

A pickle names each class by its module, and holds the attributes that it had then.

- When a module moves, give it a row in `MOVED`. No file need stay behind.
- When attributes change, the class's ``__setstate__`` calls a migration here. A new attribute
  needs none if the class gives it a default.

``import skcpm`` runs this module, and every layer may call it. So it loads nothing until an old
pickle is opened, and names the package's classes in text, as that pickle does.
"""

import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from pkgutil import resolve_name
from types import ModuleType, SimpleNamespace
from typing import Any

#: For each module that is gone, its pickled classes and where they are now.
MOVED: dict[str, dict[str, str]] = {
    "skcpm._io.features": {"FeatureRows": "skcpm._io.joins.features:FeatureRows"},
    "skcpm._io.join": {"Origin": "skcpm._io.joins.match:Origin"},
    "skcpm._io.roles": {"Roles": "skcpm._io.layouts.roles:Roles"},
    "skcpm.datasets._read": {},  # A package that is gone needs a row too.
    "skcpm.datasets._read.classes": {"Scale": "skcpm._io.classes:Scale"},
    "skcpm.datasets._read.join": {"Origin": "types:SimpleNamespace"},
    "skcpm.datasets._read.ratings": {"RatingTable": "skcpm._stored:OldRatingTable"},
    "skcpm.datasets._read.table": {
        "Format": "skcpm._io.table:Format",
        "Table": "types:SimpleNamespace",
    },
    "skcpm.metrics._comparison": {
        "Comparison": "skcpm.metrics:Comparison",
        "RegressorComparison": "skcpm._reports.comparison:RegressorComparison",
    },
    "skcpm.metrics._continuous_report": {
        "ContinuousReport": "skcpm.metrics:ContinuousReport"
    },
    "skcpm.metrics._cpm_report": {"CPMReport": "skcpm.metrics:CPMReport"},
    "skcpm.metrics._jackknife": {"Estimate": "skcpm._stats.jackknife:Estimate"},
    "skcpm.metrics._judge_report": {"JudgeReport": "skcpm.metrics:JudgeReport"},
    "skcpm.metrics._reliability": {
        "ReliabilityReport": "skcpm.metrics:ReliabilityReport"
    },
    "skcpm.model_selection._learning_curve_report": {
        "LearningCurveReport": "skcpm.model_selection:LearningCurveReport",
        "RegressorCurveReport": "skcpm._reports.learning_curve:RegressorCurveReport",
    },
    "skcpm.model_selection._uncertainty_report": {
        "UncertaintyReport": "skcpm.model_selection:UncertaintyReport"
    },
}


class _MovedModule(ModuleType):
    """Stands in for a module that is gone, and fetches each class from its new home."""

    def __getattr__(self, name: str) -> Any:
        homes = MOVED[self.__name__]
        if name not in homes:
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")
        return resolve_name(homes[name])


class _MovedModuleImporter:
    """The finder and loader through which ``import`` gets a `_MovedModule`."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name not in MOVED:
            return None
        return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _MovedModule(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        """Do nothing, since the module has no code."""


def answer_for_moved_modules() -> None:
    """Let ``import``, and so pickle, find the modules in `MOVED` where no file has the name."""
    sys.meta_path.append(_MovedModuleImporter())


def upgrade_classifier(model: Any) -> None:
    """Bring a `CPMClassifier` that was just unpickled up to date."""
    if "net_" in vars(model):
        _keep_given_columns(model, "rater", "item", "group", "order")
    if "regularization" in vars(model):
        return
    model.regularization = "strong"  # As 0.1.0 trained.
    if "net_" in vars(model):
        is_default_net = model.module in (None, resolve_name("skcpm.nn:RaterNet"))
        model.regularization_ = "strong" if is_default_net else None
        model._progress.structure["regularization"] = "strong"
        model._remember(model.net_, model._encoding())


def upgrade_features(features: Any) -> None:
    """Bring a classifier's `Features` that were just unpickled up to date."""
    if "levels" in vars(features):  # Fitted by 0.1.0.
        features.reader = _feature_reader(vars(features).pop("levels"))


def upgrade_encoder(encoder: Any) -> None:
    """Bring a `RatingEncoder` that was just unpickled up to date."""
    if "raters_" in vars(encoder):
        _keep_given_columns(encoder, "rater", "item", "group")
    if "_not_numbers" in vars(encoder):  # Fitted by 0.1.0.
        known = encoder.categories_
        ids = encoder._ids = vars(encoder).pop("_not_numbers") - known.keys()
        levels = {j - sum(i < j for i in ids): values for j, values in known.items()}
        encoder._reader = _feature_reader(levels)


def upgrade_calibrator(model: Any) -> None:
    """Bring a `CPMTemperatureCalibrator` that was just unpickled up to date."""
    vars(model).setdefault("intercept", False)
    if "temperature_" in vars(model):
        vars(model).setdefault("intercept_", None)
        vars(model).setdefault("_rater_column", model.rater_column)


def _keep_given_columns(model: Any, *kinds: str) -> None:
    """Before 0.3.0, a fit took only the id columns that the parameters named."""
    keys = [f"{kind}_column" for kind in kinds]
    vars(model).setdefault("_columns", {key: getattr(model, key) for key in keys})


def without_ids_by_name(state: dict[str, Any], added: str) -> dict[str, Any]:
    """Return the attributes of a scorer or splitter; one that lacks `added` found no ids."""
    if added in state:
        return state
    unnamed = [key for key in ("rater_column", "item_column") if state[key] is None]
    return state | dict.fromkeys(unnamed, False)


def _feature_reader(levels: dict[int, Any]) -> Any:
    return resolve_name("skcpm._features.reader:FeatureReader")(levels)


def upgrade_json(stored: dict[str, Any]) -> dict[str, Any]:
    """Return a report's JSON in today's format. Formats 1 and 2 had no codes for checks."""
    if stored["format_version"] >= 3:
        return stored
    findings = [
        {"code": "uncoded", "outcome": outcome, "text": text}
        for outcome in ("warning", "note")
        for text in stored[f"{outcome}s"]
    ]
    return stored | {"findings": findings}


def upgrade_report(state: dict[str, Any]) -> dict[str, Any]:
    """Return the attributes of a report that was just unpickled."""
    if "findings" in state:
        return state
    texts = {name: state.pop(name) for name in ("warnings", "notes")}
    findings = upgrade_json({"format_version": 2, **texts})["findings"]
    make = resolve_name("skcpm._analysis.results:Finding")
    return state | {"findings": tuple(make(**finding) for finding in findings)}


def uncertainty_report_state(
    state: dict[str, Any], make_report: Callable[..., Any]
) -> dict[str, Any]:
    """Return the attributes of an `UncertaintyReport`, which in 0.1.0 were frames."""
    if "design" in state:
        return state
    import pandas as pd

    index = pd.MultiIndex.from_product(state["scores"].axes, names=["model", "score"])
    parts = {"value": state["scores"], "low": state["low"], "high": state["high"]}
    scores = pd.DataFrame({k: v.to_numpy().ravel() for k, v in parts.items()}, index)
    frames = {
        "scores": scores.reset_index(),
        "splits": state["splits"].reset_index(),
        "predictions": state["predictions"],
    }
    settings = {"confidence_level": state["confidence_level"]}
    report = make_report(frames, state["dropped_columns"], settings)
    return vars(report) | {"skcpm_version": "0.1.0"}


class OldRatingTable:
    """A `RatingTable` of 0.1.0, which becomes today's as it is unpickled."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        import numpy as np

        frame = state.pop("features")
        if frame is not None:
            feature_rows = resolve_name("skcpm._io.joins.features:FeatureRows")
            state["_features"] = feature_rows(frame, np.arange(len(frame)))
        vars(self).update(state, _origin=_new_origin(state["_origin"]))
        self.__class__ = resolve_name("skcpm.datasets:RatingTable")


def _new_origin(old: SimpleNamespace) -> Any:
    factorize = resolve_name("skcpm._data.ids:factorize")
    ids = {
        role: {name: factorize(values) for name, values in columns.items()}
        for role, columns in old.ids.items()
    }
    names = old.table.names
    positions = {
        role: [j for j in old.used if names[j] in {*ids.get(role, ())} - {""}]
        for role in ("rater", "item", "group", "order")
    }
    roles = resolve_name("skcpm._io.layouts.roles:Roles")(
        **positions, ignore=[], where=[], by=[], rating=old.rating_columns
    )
    table = resolve_name("skcpm._io.table:Table")(
        names, old.table.frame, old.table.format
    )
    return resolve_name("skcpm._io.joins.match:Origin")(
        old.source, table, old.rows, ids, roles, old.where, old.match_ids
    )
