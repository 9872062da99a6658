"""Turn a study into results: its measures, its tables, and what the checks find."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from skcpm._analysis.ceilings import ceiling_tables
from skcpm._analysis.checks import Case, run_checks
from skcpm._analysis.judges import judge_tables
from skcpm._analysis.results import Results, Settings, as_stored_table, storable
from skcpm._analysis.study import ONLY, Study
from skcpm._stats.cells import Statistic
from skcpm._stats.contrasts import difference, paired_differences
from skcpm._stats.diagnosis.calibration import calibration_table
from skcpm._stats.diagnosis.classes import class_table
from skcpm._stats.diagnosis.items import item_table
from skcpm._stats.diagnosis.remedies import remedy_table
from skcpm._stats.jackknife import with_ends
from skcpm._stats.measures import MEASURES, measures_for
from skcpm._stats.measuring import Measured
from skcpm._stats.raters import rater_table
from skcpm._stats.subgroups import SubgroupResults, measure_subgroups


def analyse(study: Study) -> Results:
    """Compute all that applies to the study, and run every check that does."""
    overall, models = _measure(study)
    tables = {
        **_tables_of_rivals(study, models),
        **ceiling_tables(study, overall),
        **_diagnosis_tables(study, overall),
        **_alpha_table(overall),
        **_rater_table(study, models or {ONLY: overall}),
        **study.lags.tables(),
    }
    settings = _settings(study, [overall, *models.values()])
    subgroups = _subgroups(study, overall, models)
    if subgroups:
        tables["by"], settings["by"] = subgroups.frame, subgroups.compared
    cases = [Case(study, own, name, tables) for name, own in models.items()]
    findings = run_checks(Case(study, overall, ONLY, tables, subgroups), cases)
    stored = {name: as_stored_table(table) for name, table in tables.items()}
    estimates = dict(overall.reported)
    if study.noun and study.options.control_variates:
        estimates.pop("noise", None)  # Each model then has a noise of its own.
    return Results(estimates, stored, _design(study), settings, findings)


def _measure(study: Study) -> tuple[Measured, dict[str, Measured]]:
    """Return the measures of the study as a whole, and those of each model, best first."""
    table, options = study.table, study.options
    unwanted = set(measures_for("option")) - set(options.further_measures)
    if not options.diagnose:
        unwanted |= set(measures_for("diagnosis"))
    names = MEASURES.keys() - unwanted
    if study.noun is None:
        model = study.models.get(ONLY)
        overall = Measured(table.with_model(model) if model else table, names)
        return overall, dict.fromkeys(study.models, overall)
    of_model = {name for name in names if MEASURES[name].needs_any("model", "judge")}
    models = {
        name: Measured(table.with_model(model), of_model)
        for name, model in study.models.items()
    }
    ranking = sorted(models, key=lambda name: _loss(models[name]))
    # How far rare items widen the ceiling's interval depends on what the model expects.
    host = models[ranking[0]].table if table.has("scoring") else table
    return Measured(host, names - of_model), {name: models[name] for name in ranking}


def _loss(model: Measured) -> float:
    # Where no item has two raters, a judge has only its kappa.
    for measure in _paired(model) or model.statistics.keys() & {"kappa"}:
        value = model.on_all_cells.statistics[measure].replicates[0]
        return value if MEASURES[measure].is_error else -value
    return np.inf


def _paired(model: Measured) -> list[str]:
    return [name for name in measures_for("pairs") if name in model.statistics]


def _tables_of_rivals(
    study: Study, models: Mapping[str, Measured]
) -> dict[str, pd.DataFrame]:
    """Return a row for each model or judge, and their paired differences."""
    if study.noun is None:
        return {}

    def subtract(first: str, second: str) -> dict[str, Statistic]:
        one, other = models[first], models[second]
        return {name: difference(one, other, name) for name in _paired(one)}

    if study.table.has("judging"):
        tables = judge_tables(study, models)
    else:
        rows = [{"model": name} | _columns(own) for name, own in models.items()]
        tables = {"models": pd.DataFrame(rows)}
    if len(models) > 1:
        pairs = paired_differences(study.table, models, subtract, study.noun)
        tables["differences"] = pairs
    return tables


def _columns(model: Measured) -> dict[str, Any]:
    names = measures_for("models", "pairs")
    return with_ends({k: v for k, v in model.reported.items() if k in names})


def _diagnosis_tables(study: Study, model: Measured) -> dict[str, pd.DataFrame]:
    """Return where the error of the only model is."""
    if not study.options.diagnose or study.noun:
        return {}
    y, residuals = study.given["y"], model.recalibration.residuals
    index = y.index if isinstance(y, pd.Series | pd.DataFrame) else None
    tables = {
        "classes": class_table(residuals),
        "items": item_table(model.recalibration, index),
    }
    if not study.options.sampled:
        tables["calibration"] = calibration_table(residuals)
    removable = model.parts_of_epsilon.get("calibration")
    if removable and removable.is_positive() and not residuals.model.is_one_hot:
        tables["remedies"] = remedy_table(residuals, removable.value)
    return tables


def _alpha_table(overall: Measured) -> dict[str, pd.DataFrame]:
    names = {
        "nominal": "alpha",
        "ordinal": "_ordinal_alpha",
        "interval": "_interval_alpha",
    }
    found = overall.estimates
    rows = [(level, *found[name]) for level, name in names.items() if name in found]
    if len(rows) < 2:
        return {}
    return {"alpha": pd.DataFrame(rows, columns=["level", "alpha", "low", "high"])}


def _rater_table(
    study: Study, models: Mapping[str, Measured]
) -> dict[str, pd.DataFrame]:
    # Intervals would slow the plain report of a classifier by a third.
    with_intervals = study.options.diagnose or study.table.has("slider")
    each = {
        name: rater_table(own.table, with_intervals=with_intervals)
        for name, own in models.items()
    }
    if any(table is None for table in each.values()):
        return {}
    if study.noun is None:
        return {"raters": each[ONLY]}
    return {"raters": pd.concat(each, names=[study.noun]).reset_index(study.noun)}


def _subgroups(
    study: Study, overall: Measured, models: Mapping[str, Measured]
) -> SubgroupResults | None:
    if not study.subgroups:
        return None
    found = {name for own in (overall, *models.values()) for name in own.statistics}
    names = [name for name in measures_for("subgroups") if name in found]
    ranked = {name: study.models.get(name) for name in models or [ONLY]}
    return measure_subgroups(study.table, study.subgroups, ranked, names, study.noun)


def _settings(study: Study, measured: Collection[Measured]) -> Settings:
    table, options, given = study.table, study.options, study.given
    weights = given.get("weights")
    if not isinstance(weights, str | None):
        weights = np.asarray(weights, dtype=float).tolist()
    settings = Settings(
        cells=table.cells,
        agreement="between_raters" if table.has("between") else "within_rater",
        average=options.average,
        cluster="auto" if table.cluster == "between" else str(table.cluster),
        confidence_level=float(options.confidence_level),
        control_variates=bool(options.control_variates),
        weights=weights,
        first_ratings=storable(given.get("first_ratings")),
        stopping=given.get("stopping", "auto"),
        stopping_rule=table.stopping_rule,
        measures=options.further_measures,
        diagnose=bool(options.diagnose),
        sample_weight=given.get("sample_weight") is not None,
        trained_on=table.ratings.unseen is not None,
        sampled=len(options.sampled) > 0,
        widened=any(s.shifts for own in measured for s in own.statistics.values()),
    )
    if ONLY in study.models and table.has("classes scoring"):
        settings["one_hot"] = study.models[ONLY].is_one_hot
    if table.cells == "repeated" and table.with_noise:
        settings["n_scored_cells"] = int(np.count_nonzero(table.weight))
        settings["untypical"] = bool(table.untypical)
    if table.has("bounded"):
        settings["panel_size"] = table.panel_size
    if table.has("judging"):
        settings["margin"] = float(options.margin)
        settings["rule"] = "kappa"
    return settings


def _design(study: Study) -> dict[str, Any]:
    ratings, scale = study.table.ratings, study.table.scale.describe()
    if "labels" in scale:
        scale["labels"] = [storable(label) for label in scale["labels"]]
    return {
        "n_ratings": int(ratings.size.sum()),
        "n_items": len(ratings.items.names),
        "n_raters": ratings.raters and len(ratings.raters.names),
        "n_groups": ratings.groups and len(ratings.groups.names),
        "n_cells": ratings.n_cells,
        "n_repeated_cells": int(ratings.repeated.sum()),
        **scale,
    }
