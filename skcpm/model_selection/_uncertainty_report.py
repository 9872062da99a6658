"""The scores of several uncertainty estimators, as tables and as text."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.utils import Bunch

from skcpm._checks import listed, warn
from skcpm._data.ids import Ids
from skcpm._data.table import Column
from skcpm.metrics._gain import why_undefined
from skcpm.model_selection._gain_scores import (
    Rows,
    Score,
    estimate,
)
from skcpm.uncertainty._trial import (
    Trial,
)

_PRINTED = {
    "accuracy": "accuracy",
    "mean_gain": "mean gain",
    "correlation": "correlation",
    "eece": "EECE",
    "skill": "skill",
}


@dataclass(frozen=True, eq=False, repr=False)
class UncertaintyReport:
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
        - ``skill``, 1 − the ratio of those two. Above 0 beats the constant.
    low, high : DataFrame
        The ends of each score's interval; NaN where it has none.
    splits : DataFrame
        The same scores by model and split, with ``fit_time`` and ``score_time``.
    predictions : DataFrame
        One line per model, split and test row: ``model``, ``split``, ``row`` (its
        position in `X`), ``ball``, ``correct``, ``gain`` and ``uncertainty``. Balls
        are numbered across splits, as the intervals count them.
    dropped_columns : dict
        For each model, the id columns that it did not get.
    confidence_level : float
        That of the intervals.
    """

    scores: pd.DataFrame
    low: pd.DataFrame
    high: pd.DataFrame
    splits: pd.DataFrame
    predictions: pd.DataFrame
    dropped_columns: dict[str, list[Column]]
    confidence_level: float

    def to_frame(self) -> pd.DataFrame:
        """Return ``value``, ``low`` and ``high`` for each model and score."""
        index = pd.MultiIndex.from_product(self.scores.axes, names=["model", "score"])
        parts = {"value": self.scores, "low": self.low, "high": self.high}
        return pd.DataFrame({k: v.to_numpy().ravel() for k, v in parts.items()}, index)

    def __repr__(self) -> str:
        cells = {
            title: [self._cell(model, score) for model in self.scores.index]
            for score, title in _PRINTED.items()
        }
        constant = {"correlation": "undefined", "EECE": "0", "skill": "0"}
        table = pd.DataFrame(
            {
                title: [*column, constant.get(title, "")]
                for title, column in cells.items()
            },
            index=[*self.scores.index, "(constant)"],
        )
        n_rows = len(self.predictions) // len(self.scores)
        lines = [
            f"{n_rows:,} test rows in {self.predictions['ball'].nunique()} balls, with "
            f"{100 * self.confidence_level:g}% intervals by ball",
            table.to_string(),
            "Each model is scored against its own gain. (constant) predicts that gain's "
            "mean in every row.",
        ]
        dropped = {k: v for k, v in self.dropped_columns.items() if v}
        lines += [
            f"{k} did not get the id columns {listed(v)}." for k, v in dropped.items()
        ]
        return "\n".join(lines)

    def _cell(self, model: str, score: str) -> str:
        value, low, high = (
            t.loc[model, score] for t in (self.scores, self.low, self.high)
        )
        return f"{value:.3f}" + ("" if np.isnan(low) else f" [{low:.3f}, {high:.3f}]")


def make_report(
    trials: dict[str, list[Trial]],
    carvings: Sequence[Bunch],
    balls: Ids,
    scores: dict[str, Score],
    dropped: dict[str, list[Column]],
    level: float,
) -> UncertaintyReport:
    """Score each model's trials, pooled and split by split."""
    pooled = {name: Rows.pool(own) for name, own in trials.items()}
    estimates = np.array(
        [
            [estimate(s, rows, balls, level) for s in scores.values()]
            for rows in pooled.values()
        ],
        dtype=np.float64,
    )
    index = pd.Index(list(trials), name="model", tupleize_cols=False)
    value, low, high = (
        pd.DataFrame(estimates[..., j], index, [*scores]) for j in range(3)
    )
    for name in value.index[value["correlation"].isna()]:
        warn(f"The correlation of {name!r} is NaN: {why_undefined(pooled[name].gain)}")
    splits, predictions = (
        _by_split(trials, scores),
        _by_row(pooled, carvings, balls.codes),
    )
    return UncertaintyReport(value, low, high, splits, predictions, dropped, level)


def _by_split(trials: dict[str, list[Trial]], scores: dict[str, Score]) -> pd.DataFrame:
    lines = [
        {"model": name, "split": split}
        | {key: score.of(Rows.pool([trial])) for key, score in scores.items()}
        | {"fit_time": trial.fit_time, "score_time": trial.score_time}
        for name, own in trials.items()
        for split, trial in enumerate(own)
    ]
    return pd.DataFrame(lines).set_index(["model", "split"])


def _by_row(
    pooled: dict[str, Rows], carvings: Sequence[Bunch], balls: np.ndarray
) -> pd.DataFrame:
    tests = [carving.test for carving in carvings]
    split = np.repeat(np.arange(len(tests)), [len(test) for test in tests])
    where = {"split": split, "row": np.concatenate(tests), "ball": balls}
    frames = [
        pd.DataFrame({"model": [name] * len(split), **where, **rows._asdict()})
        for name, rows in pooled.items()
    ]
    return pd.concat(frames, ignore_index=True)
