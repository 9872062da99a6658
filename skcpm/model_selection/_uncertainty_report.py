"""The scores of several uncertainty estimators, as tables and as text."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from skcpm._checks import check_option, listed
from skcpm._data.table import Column
from skcpm._stored import uncertainty_report_state
from skcpm.metrics._gain import why_undefined
from skcpm.metrics._jackknife import Estimate
from skcpm.metrics._report import Report, as_stored_table, storable
from skcpm.model_selection._gain_scores import Rows, estimate, gain_scores
from skcpm.model_selection._gain_verdict import ONE_BALL, Evidence
from skcpm.uncertainty._trial import Experiment, Trial

_PRINTED = {
    "accuracy": "accuracy",
    "mean_gain": "mean gain",
    "correlation": "correlation",
    "eece": "EECE",
    "skill": "skill",
}


class UncertaintyReport(Report):
    """What :func:`evaluate_uncertainty` found. Print it for a summary.

    Attributes
    ----------
    scores : DataFrame
        Each model's scores (columns) over the pooled test rows:

        - ``accuracy`` of the model fitted on ``train``, and its ``mean_gain``;
        - ``mean_uncertainty``;
        - ``correlation`` (Pearson's), ``spearman`` and ``eece``;
        - ``squared_error``, the mean of (uncertainty − gain)²;
        - ``constant_squared_error``, that of predicting the mean gain everywhere;
        - ``skill``, 1 − the ratio of those two. Above 0 beats the constant;
        - ``baseline_correlation``, ``baseline_eece`` and ``baseline_skill``, those of
          1 − max q, where q is the model's own ``predict_proba``;
        - ``correlation_over_baseline``, the paired difference of the two correlations.
    verdicts : dict
        For each model, in words: whether it beats a constant and that baseline, or that
        there was too little gain to tell. They are adjusted for the number of models.
    low, high : DataFrame
        The ends of each score's interval; NaN where it has none.
    splits : DataFrame
        The same scores by model and split, with ``fit_time`` and ``score_time``.
    predictions : DataFrame
        One line per model, split and test row: ``model``, ``split``, ``row`` (its
        position in `X`), ``ball``, ``correct``, ``gain``, ``uncertainty`` and
        ``baseline``. Balls are numbered across splits, as the intervals count them.
    dropped_columns : dict
        For each model, the id columns that it did not get.
    confidence_level : float
        The level of the intervals.
    """

    _kind = "uncertainty"
    _title = "How well uncertainty predicts the gain from more data"

    scores = cached_property(lambda self: self._by_model("value"))
    low = cached_property(lambda self: self._by_model("low"))
    high = cached_property(lambda self: self._by_model("high"))
    splits = cached_property(lambda self: self._frame("splits", "split").astype(float))
    predictions = cached_property(lambda self: self._frame("predictions").reset_index())
    confidence_level = property(lambda self: self.settings["confidence_level"])

    @property
    def dropped_columns(self) -> dict[str, list[Column]]:
        return dict(zip(self._models, self.design["dropped_columns"], strict=True))

    @property
    def verdicts(self) -> dict[Any, str]:
        return {model: self._evidence(model).verdict() for model in self._models}

    def _evidence(self, model: Any) -> Evidence:
        scores = {
            name: Estimate(values[model], *(self.interval(name, model) or (None, None)))
            for name, values in self.scores.items()
        }
        n_balls, n_models = self.design["n_balls"], len(self._models)
        return Evidence(scores, n_balls, self.confidence_level, n_models)

    @property
    def _models(self) -> list[Any]:
        return [tuple(m) if isinstance(m, list) else m for m in self.design["models"]]

    def _frame(self, name: str, *index: str) -> pd.DataFrame:
        frame = pd.DataFrame(self._tables[name])
        frame["model"] = frame["model"].map({storable(m): m for m in self._models})
        return frame.set_index(["model", *index])

    def _by_model(self, column: str) -> pd.DataFrame:
        values = self.to_frame()[column]
        index = pd.Index(self._models, name="model", tupleize_cols=False)
        scores = values.index.unique("score").rename(None)
        return pd.DataFrame(values.to_numpy().reshape(len(index), -1), index, scores)

    def to_frame(self) -> pd.DataFrame:
        """Return ``value``, ``low`` and ``high`` for each model and score."""
        return self._frame("scores", "score").astype(float)

    def interval(self, measure: str, model: Any = None) -> tuple[float, float] | None:
        """Return the interval of a score, or None. Name the `model` if there are several."""
        model = self._models[0] if model is None and len(self._models) == 1 else model
        check_option("model", model, self._models)
        check_option("measure", measure, list(self.scores))
        low, high = self.low[measure][model], self.high[measure][model]
        return None if np.isnan(low) else (float(low), float(high))

    def _summary(self) -> str:
        rows, n_balls = f"{self.design['n_rows']:,} test rows", self.design["n_balls"]
        if n_balls < 2:
            return f"{rows} in one ball."
        level = f"{100 * self.confidence_level:g}%"
        return f"{rows} in {n_balls} balls, with {level} intervals by ball."

    def _verdict(self) -> str:
        if self.design["n_balls"] < 2:
            return ONE_BALL
        evidence = {str(model): self._evidence(model) for model in self._models}
        ranking = [name for name, e in evidence.items() if not e.why_no_signal()]
        if beating := [name for name in ranking if evidence[name].sign("skill") > 0]:
            return (
                f"These predict the gain better than a constant: {', '.join(beating)}."
            )
        if ranking:
            return (
                f"No uncertainty beats a constant in value, but these rank the rows by "
                f"their gain: {', '.join(ranking)}."
            )
        if any(e.sign("mean_gain") > 0 for e in evidence.values()):
            return (
                "No uncertainty was shown to predict the gain better than a constant."
            )
        return (
            "There was too little gain to tell whether an uncertainty beats a constant."
        )

    def _findings(self) -> list[tuple[str, str]]:
        text = (
            "Each model is scored against its own gain. (constant) predicts that gain's "
            "mean in every row, and a skill above 0 beats it. 1 - max q is the model's "
            "chance of error by its own probabilities, which needs no uncertainty method."
        )
        if len(self._models) > 1:
            text += (
                " The verdicts allow for the number of models; the intervals do not."
            )
        verdicts = [(f"The uncertainty of {m}", v) for m, v in self.verdicts.items()]
        return [*verdicts, ("How to read the scores", text)]

    def _remarks(self) -> dict[str, tuple[str, ...]]:
        return {k: v for k, v in super()._remarks().items() if k != "Assumptions"}

    def _methods(self) -> str:
        text = (
            f"In each of {self.design['n_splits']} splits, data were removed from balls in "
            f"feature space, and each model was fitted without and with them. The first "
            f"fit's uncertainty was compared with the second's gain in accuracy on "
            f"{self._summary()} Intervals are from a jackknife that leaves out whole balls."
        )
        if "n_bins" in self.settings:  # A report of 0.1.0 did not keep them.
            text += " The EECE used {n_bins} {strategy} bins.".format(**self.settings)
        return text

    def _shown_tables(self) -> dict[str, pd.DataFrame]:
        def quote(model: Any, score: str) -> str:
            ends = self.interval(score, model)
            value = f"{self.scores[score][model]:.3f}"
            return value + (f" [{ends[0]:.3f}, {ends[1]:.3f}]" if ends else "")

        rows = []
        for m in self._models:
            rows.append([str(m), *(quote(m, score) for score in _PRINTED)])
            if "baseline_eece" in self.scores and self.scores["baseline_eece"][m] >= 0:
                scores = [quote(m, f"baseline_{score}") for score in [*_PRINTED][2:]]
                rows.append(["(its 1 - max q)", "", "", *scores])
        rows.append(["(constant)", "", "", "undefined", "0", "0"])
        return {"Scores": pd.DataFrame(rows, columns=["model", *_PRINTED.values()])}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(uncertainty_report_state(state, _stored))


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
            warnings.append(f"The correlation of {name!r} is NaN: {reason}")
    columns = ["model", "score", "value", "low", "high"]
    frames = {
        "scores": pd.DataFrame(pooled, columns=columns),
        "splits": pd.DataFrame(splits),
        "predictions": pd.concat(predictions),
    }
    report = _stored(frames, dict(zip(trials, dropped, strict=True)), settings)
    return replace(report, warnings=(*warnings,))._announce()


def _stored(
    frames: dict[str, pd.DataFrame],
    dropped: dict[Any, list[Column]],
    settings: dict[str, Any],
) -> UncertaintyReport:
    """Make a report of its tables, and of each model's `dropped` columns."""
    rows = frames["predictions"]
    design = {
        "models": [
            [*map(storable, m)] if isinstance(m, tuple) else storable(m)
            for m in dropped
        ],
        "dropped_columns": [[*map(storable, columns)] for columns in dropped.values()],
        "n_splits": len(frames["splits"]) // len(dropped),
        "n_rows": len(rows) // len(dropped),
        "n_balls": rows["ball"].nunique(),
    }
    notes = [
        f"{name} did not get the id columns {listed(columns)}."
        for name, columns in dropped.items()
        if columns
    ]
    tables = {name: as_stored_table(frame) for name, frame in frames.items()}
    settings = {key: storable(value) for key, value in settings.items()}
    return UncertaintyReport({}, tables, design, settings, notes=(*notes,))
