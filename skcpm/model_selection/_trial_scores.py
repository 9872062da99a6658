"""Score the trials of several uncertainty estimators."""

from typing import Any

import numpy as np
import pandas as pd

from skcpm._analysis.results import Finding, storable
from skcpm._data.table import Column
from skcpm._reports.uncertainty import UncertaintyReport, report_of_frames
from skcpm._stats.gain import why_undefined
from skcpm.model_selection._gain_scores import Rows, estimate, gain_scores
from skcpm.uncertainty._trial import Experiment, Trial


def report_on_trials(
    trials: dict[str, list[Trial]],
    dropped: list[list[Column]],
    experiment: Experiment,
    settings: dict[str, Any],
) -> UncertaintyReport:
    """Score each model's trials, pooled and split by split."""
    scores = gain_scores(settings["n_bins"], settings["strategy"])
    balls, level = experiment.balls, settings["confidence_level"]
    tests = [carving.test for carving in experiment.carvings]
    split = np.repeat(np.arange(len(tests)), [len(test) for test in tests])
    place = {"split": split, "row": np.concatenate(tests), "ball": balls.codes}
    pooled, splits, predictions, warnings = [], [], [], []
    for name, own in trials.items():
        rows, model = Rows.pool(own), {"model": storable(name)}
        pooled += [
            (storable(name), key, *estimate(score, rows, balls, level))
            for key, score in scores.items()
        ]
        splits += [
            {**model, "split": k}
            | {key: score.of(Rows.pool([trial])) for key, score in scores.items()}
            | {"fit_time": trial.fit_time, "score_time": trial.score_time}
            for k, trial in enumerate(own)
        ]
        predictions.append(pd.DataFrame(model | place | rows._asdict()))
        if np.isnan(scores["correlation"].of(rows)):
            reason = why_undefined(rows.gain)
            text = f"The correlation of {name!r} is NaN: {reason}"
            warnings.append(Finding("no_correlation", "warning", text))
    columns = ["model", "score", "value", "low", "high"]
    frames = {
        "scores": pd.DataFrame(pooled, columns=columns),
        "splits": pd.DataFrame(splits),
        "predictions": pd.concat(predictions),
    }
    report = report_of_frames(frames, dict(zip(trials, dropped, strict=True)), settings)
    return report._with_findings(warnings)._announce()
