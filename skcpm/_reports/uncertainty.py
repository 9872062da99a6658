"""The scores of several uncertainty estimators, as tables and as text."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from skcpm._analysis.results import as_stored_table, findings_of, storable
from skcpm._checks import check_option, listed
from skcpm._data.table import Column
from skcpm._reports.base import Report
from skcpm._reports.figures.gain import gain_figures
from skcpm._reports.gain_verdict import ONE_BALL, Evidence
from skcpm._reports.render.document import Block, Panel, Paragraph, Table
from skcpm._stats.jackknife import Estimate, with_ends
from skcpm._stored import uncertainty_report_state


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
        return f"{rows} in {n_balls} balls, with {self._level} intervals by ball."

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

    def _figures(self) -> Iterator[Panel]:
        return gain_figures(self)

    def _answer(self) -> list[Block]:
        rows = []
        for model in self._models:
            scores = self._evidence(model).scores
            rows.append({"model": str(model)} | _printed(scores))
            if "baseline_eece" in scores and scores["baseline_eece"].value >= 0:
                rows.append(
                    {"model": "(its 1 - max q)"} | _printed(scores, "baseline_")
                )
        frame = pd.DataFrame([*rows, {"model": "(constant)", "eece": 0, "skill": 0}])
        verdicts = [Paragraph(f"{m}: {text}") for m, text in self.verdicts.items()]
        return [*verdicts, Table(as_stored_table(frame), "scores", digits=3)]

    def _how_sure(self) -> str:
        text = (
            "Each model is scored against its own gain. (constant) predicts that gain's "
            "mean in every row, and a skill above 0 beats it. 1 - max q is the model's "
            "chance of error by its own probabilities, which needs no uncertainty method."
        )
        if len(self._models) > 1:
            text += (
                " The verdicts allow for the number of models; the intervals do not."
            )
        return text

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(uncertainty_report_state(state, report_of_frames))


def _printed(scores: Mapping[str, Estimate], prefix: str = "") -> dict[str, Any]:
    return with_ends({k: scores[prefix + k] for k in ("correlation", "eece", "skill")})


def report_of_frames(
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
    withheld = {name: listed(columns) for name, columns in dropped.items() if columns}
    texts = (f"{k} did not get the id columns {v}." for k, v in withheld.items())
    notes = findings_of("ids_withheld", "note", texts)
    tables = {name: as_stored_table(frame) for name, frame in frames.items()}
    settings = {key: storable(value) for key, value in settings.items()}
    return UncertaintyReport({}, tables, design, settings, tuple(notes))
