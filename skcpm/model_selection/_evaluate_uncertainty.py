"""Compare uncertainty estimators by the gain that each predicts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import Bunch

from skcpm._checks import listed, warn
from skcpm._data.table import Column, is_frame
from skcpm._parallel import run_tasks
from skcpm._split.seeds import draw_seeds, seeded_clone
from skcpm.metrics._gain import check_bins, why_undefined
from skcpm.metrics._jackknife import check_confidence_level
from skcpm.model_selection._gain_scores import (
    Rows,
    Score,
    ball_clusters,
    estimate,
    gain_scores,
)
from skcpm.uncertainty._dataset import (
    Dataset,
    check_ids,
    check_labels,
    check_rows,
    find_id_columns,
    make_dataset,
    withheld_columns,
)
from skcpm.uncertainty._trial import (
    Trial,
    carve_all,
    check_model,
    complete_splitter,
    run_trial,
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


def evaluate_uncertainty(
    estimators: Any,
    X: Any,
    y: Any,
    *,
    cv: Any = None,
    n_bins: int = 10,
    strategy: str = "quantile",
    confidence_level: float = 0.95,
    rater_column: Column | None = None,
    item_column: Column | None = None,
    group_column: Column | None = None,
    raters: Any = None,
    items: Any = None,
    groups: Any = None,
    pass_ids: bool | str = "auto",
    n_jobs: int | None = None,
    random_state: Any = None,
    verbose: bool = False,
) -> UncertaintyReport:
    """Find out whether a model's uncertainty predicts what more data brings.

    On each split, every model is fitted on ``train`` and on ``aug``. The first fit's
    uncertainty on ``test`` is scored against the accuracy that the second one gains.

    Parameters
    ----------
    estimators : dict of {str: estimator}, or one estimator
        Each has ``fit``, ``predict`` and ``predict_uncertainty``, or is a pipeline
        whose last step has. All see the same splits.
    X : array-like, sparse matrix or frame of shape (n_samples, ...)
        The data, with any id columns.
    y : array-like of shape (n_samples,)
        Labels.
    cv : CarveOutSplit or int, default=None
        How to carve, or how often; by default ``CarveOutSplit()``.
    n_bins, strategy : int and str, default=10 and "quantile"
        The bins of :func:`~skcpm.metrics.expected_epistemic_calibration_error`.
    confidence_level : float, default=0.95
        That of the intervals.
    rater_column, item_column, group_column : str or int, default=None
        Id columns of `X`; by default those that `cv` or an estimator names.
    raters, items, groups : array-like of shape (n_samples,), default=None
        The ids that are not columns of `X`. An estimator gets those that it takes.
    pass_ids : "auto" or bool, default="auto"
        Whether an estimator gets the id columns; "auto" gives it those that it names.
    n_jobs : int, default=None
        Number of models and splits to run at once. It changes no result.
    random_state : int, RandomState instance or None, default=None
        Seeds `cv` and the estimators where they have no seed. Both fits of a split
        always share their seeds.
    verbose : bool, default=False
        Whether to show a progress bar.

    Returns
    -------
    UncertaintyReport
        Scores, intervals, and every test row's gain and uncertainty.

    Notes
    -----
    The rows of a ball gain or fail together, so an interval is a jackknife that leaves
    out whole balls. It covers other balls in this data set, not other data sets. The
    EECE is biased upward by noise, and its interval does not correct that.

    Examples
    --------
    >>> from sklearn.ensemble import ExtraTreesClassifier
    >>> from skcpm.datasets import make_carve_out_toy
    >>> from skcpm.model_selection import evaluate_uncertainty
    >>> from skcpm.uncertainty import UncertaintyEstimator
    >>> X, y = make_carve_out_toy(3000, random_state=0)
    >>> model = UncertaintyEstimator(ExtraTreesClassifier(20))
    >>> report = evaluate_uncertainty({"trees": model}, X, y, random_state=0)
    >>> bool(report.low.loc["trees", "mean_gain"] > 0)
    True
    """
    check_bins(n_bins, strategy)
    check_confidence_level(confidence_level)
    models = _named(estimators)
    X = check_rows(X)
    y, ids = check_labels(X, y), check_ids(X, raters=raters, items=items, groups=groups)
    named = dict(  # noqa: C408
        rater_column=rater_column, item_column=item_column, group_column=group_column
    )
    columns = find_id_columns(X, named, cv, *models.values())
    withheld = {k: withheld_columns(m, X, columns, pass_ids) for k, m in models.items()}
    cv_seed, fit_seed = draw_seeds(random_state, 2)
    cv = complete_splitter(cv, X, columns, cv_seed)
    carvings = carve_all(cv, Dataset(X, y, ids))
    tasks = []
    for name, model in models.items():
        data = make_dataset(X, y, ids, columns, withheld[name])
        tasks += trial_tasks(model, data, carvings, fit_seed)
    progress = "Fitting" if verbose else None
    done = iter(run_tasks(run_trial, tasks, n_jobs=n_jobs, progress=progress))
    trials = {name: [next(done) for _ in carvings] for name in models}
    scores = gain_scores(n_bins, strategy)
    balls = ball_clusters(carvings, same_balls=cv.centers is not None)
    pooled = {name: Rows.pool(own) for name, own in trials.items()}
    estimates = np.array(
        [
            [
                estimate(score, rows, balls, confidence_level)
                for score in scores.values()
            ]
            for rows in pooled.values()
        ],
        dtype=np.float64,
    )
    index = pd.Index(list(models), name="model", tupleize_cols=False)
    value, low, high = (
        pd.DataFrame(estimates[..., j], index, [*scores]) for j in range(3)
    )
    for name in value.index[value["correlation"].isna()]:
        warn(f"The correlation of {name!r} is NaN: {why_undefined(pooled[name].gain)}")
    return UncertaintyReport(
        value,
        low,
        high,
        _by_split(trials, scores),
        _by_row(pooled, carvings, balls.codes),
        {
            k: [X.columns[j] if is_frame(X) else j for j in v]
            for k, v in withheld.items()
        },
        confidence_level,
    )


def trial_tasks(
    model: Any, data: Dataset, carvings: Sequence[Bunch], seed: int
) -> list[tuple[Any, ...]]:
    """Return the arguments of `run_trial` for each split. All models get the same seeds."""
    seeds = draw_seeds(seed, len(carvings))
    return [
        (seeded_clone(model, s), data, c) for s, c in zip(seeds, carvings, strict=True)
    ]


def _named(estimators: Any) -> dict[str, Any]:
    if not isinstance(estimators, Mapping) and hasattr(estimators, "fit"):
        estimators = {type(estimators).__name__: estimators}
    if not isinstance(estimators, Mapping) or not estimators:
        raise TypeError(
            f"estimators must be an estimator, or a dict from names to estimators; got "
            f"{estimators!r}."
        )
    for model in estimators.values():
        check_model(model)
    return dict(estimators)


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
