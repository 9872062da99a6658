"""Choose an uncertainty estimator's parameters by the gain that it predicts."""

from collections.abc import Callable
from numbers import Real
from time import perf_counter
from typing import Any

import numpy as np
from numpy.random import RandomState
from numpy.typing import ArrayLike
from scipy.stats import rankdata
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import ParameterGrid
from sklearn.utils.metaestimators import available_if

from skcpm._calling.nesting import Estimator, last_step
from skcpm._calling.samples import Samples
from skcpm._checks import check_option, counted, warn
from skcpm._data.ids import Ids
from skcpm._data.table import Column, TableLike
from skcpm._reports.gain_verdict import Evidence
from skcpm._split.carve import CarveOutSplit
from skcpm._split.seeds import seeded_clone
from skcpm._stats.gain import check_bins
from skcpm._stats.jackknife import check_confidence_level
from skcpm.model_selection._gain_scores import Rows, Score, estimate, gain_scores
from skcpm.uncertainty._base import UncertaintyWrapper
from skcpm.uncertainty._trial import Experiment, Trial, require_uncertainty, run_trial

_SCORINGS = "correlation spearman skill neg_eece neg_squared_error accuracy"


def _best_has_proba(search: "CarveOutSearchCV") -> bool:
    model = getattr(search, "best_estimator_", search.estimator)
    return hasattr(model, "predict_proba")


class CarveOutSearchCV(UncertaintyWrapper):
    """Search a grid for the uncertainty that best predicts the gain from more data.

    Like ``GridSearchCV``, whose scorers never see the carved-out data. The search
    carves only the rows that `fit` is handed, so it can be cross-validated in turn.
    It warns if the winner's correlation with the gain is not clearly above 0, allowing
    for the number of candidates.

    Parameters
    ----------
    estimator : classifier with ``predict_uncertainty``
        Or a pipeline that ends in one.
    param_grid : dict or list of dicts
        As in ``GridSearchCV``.
    scoring : str or callable, default="correlation"
        "correlation", "spearman", "skill", "neg_eece", "neg_squared_error" or
        "accuracy" (see :class:`UncertaintyReport`), or ``f(gain, uncertainty)``,
        higher being better. "neg_eece" and "neg_squared_error" favour a model that
        gains nothing and says so; with any scoring, check ``mean_test_accuracy``.
    refit : bool or callable, default=True
        Whether to fit the best candidate on all rows. A callable picks the
        `best_index_` from `cv_results_`.
    error_score : "raise" or float, default="raise"
        The score of a split on which a candidate fails.
    cv, n_bins, strategy, confidence_level, n_jobs, random_state, verbose
        As for :func:`evaluate_uncertainty`.
    rater_column, item_column, group_column, pass_ids
        Likewise, with each candidate as one of its estimators.

    Attributes
    ----------
    cv_results_ : dict of arrays
        As in ``GridSearchCV``, with ``mean_test_*``, ``std_test_*`` and
        ``split*_test_*`` for ``score`` and for each score of an
        :class:`UncertaintyReport`. ``pooled_test_score`` scores all test rows
        together, and ``low_test_score`` and ``high_test_score`` are its interval.
    best_estimator_ : classifier
        The best candidate, fitted on all rows; absent without `refit`.
    best_index_, best_params_, best_score_ : int, dict and float
        The candidate with the highest ``mean_test_score``. That score is optimistic,
        since it decided the choice: evaluate the search itself for a fair one.
    n_splits_, refit_time_, multimetric_ : int, float and bool
        As in ``GridSearchCV``.
    scorer_ : str or callable
        The `scoring` used. It needs carved-out data, so ``score`` gives accuracy.
    classes_, n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> from sklearn.ensemble import ExtraTreesClassifier
    >>> from skcpm.datasets import make_carve_out_toy
    >>> from skcpm.model_selection import CarveOutSearchCV
    >>> from skcpm.uncertainty import UncertaintyEstimator
    >>> X, y = make_carve_out_toy(3000, random_state=0)
    >>> model = UncertaintyEstimator(ExtraTreesClassifier(20))
    >>> grid = {"measure": ["entropy", "expected_gain"]}
    >>> search = CarveOutSearchCV(model, grid, scoring="neg_eece", cv=2, random_state=0)
    >>> search.fit(X, y).best_params_
    {'measure': 'expected_gain'}
    """

    _carves = True

    def __init__(
        self,
        estimator: Estimator,
        param_grid: dict[str, Any] | list[dict[str, Any]],
        *,
        scoring: str | Callable[[np.ndarray, np.ndarray], float] = "correlation",
        cv: CarveOutSplit | int | None = None,
        refit: bool | Callable[[dict[str, Any]], int] = True,
        n_bins: int = 10,
        strategy: str = "quantile",
        confidence_level: float = 0.95,
        error_score: str | float = "raise",
        rater_column: Column | None = None,
        item_column: Column | None = None,
        group_column: Column | None = None,
        pass_ids: bool | str = "auto",
        n_jobs: int | None = None,
        random_state: int | RandomState | None = None,
        verbose: bool = False,
    ) -> None:
        self.estimator = estimator
        self.param_grid = param_grid
        self.scoring = scoring
        self.cv = cv
        self.refit = refit
        self.n_bins = n_bins
        self.strategy = strategy
        self.confidence_level = confidence_level
        self.error_score = error_score
        self.rater_column = rater_column
        self.item_column = item_column
        self.group_column = group_column
        self.pass_ids = pass_ids
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _fit(self, given: Samples, data: Samples) -> None:
        scores, (grid, models) = self._scores(), self._candidates()
        off = {key: False for key in self._columns if getattr(self, key) is False}
        experiment = Experiment(
            models,
            given,
            self._columns | off,
            self.cv,
            self.pass_ids,
            self.random_state,
        )
        trials = self._run(experiment)
        results = self._results(trials, scores, experiment.balls)
        self.cv_results_ = _parameters(grid) | results
        self.n_splits_, self.multimetric_ = len(experiment.carvings), False
        self.scorer_ = self.scoring
        best = self._choose()
        self._check_signal(trials[best], scores, experiment.balls, len(models))
        self._withheld, self.classes_ = experiment.withheld[best], np.unique(given.y)
        for stale in ("best_estimator_", "refit_time_"):
            self.__dict__.pop(stale, None)
        if self.refit:
            start = perf_counter()
            model = seeded_clone(models[best], experiment.seed)
            model = experiment.data[best].fit(model)
            self.best_estimator_, self.refit_time_ = model, perf_counter() - start
            self.classes_ = getattr(last_step(model), "classes_", self.classes_)

    def _check_parameters(self) -> None:
        check_bins(self.n_bins, self.strategy)
        check_confidence_level(self.confidence_level)
        if not isinstance(self.error_score, Real):
            check_option("error_score", self.error_score, ("raise",))
        if not callable(self.refit):
            check_option("refit", self.refit, (True, False))
        if not callable(self.scoring):
            check_option("scoring", self.scoring, _SCORINGS.split())

    def _scores(self) -> dict[str, Score]:
        """Return the scores, with the deciding one first."""
        scores = gain_scores(self.n_bins, self.strategy)
        if callable(scoring := self.scoring):
            return {"score": Score(lambda r: scoring(r.gain, r.uncertainty)), **scores}
        chosen = scores[scoring.removeprefix("neg_")]
        negated = Score(lambda rows: -chosen.of(rows), (-np.inf, 0))
        return {"score": negated if scoring.startswith("neg_") else chosen, **scores}

    def _candidates(self) -> tuple[list[dict[str, Any]], list[Estimator]]:
        grid = list(ParameterGrid(self.param_grid))
        if not grid:
            raise ValueError("param_grid holds no candidate.")
        models = []
        for params in grid:
            models.append(clone(self.estimator).set_params(**clone(params, safe=False)))
            require_uncertainty(models[-1])
        return grid, models

    def _run(self, experiment: Experiment) -> list[list[Trial | str]]:
        """Return, for each candidate and split, a trial or the text of its error."""
        function = run_trial if self.error_score == "raise" else _try_trial
        progress = "Searching" if self.verbose else None
        trials = experiment.run(function, self.n_jobs, progress)
        done = [trial for own in trials for trial in own]
        if failed := [trial for trial in done if isinstance(trial, str)]:
            count = f"{len(failed)} of {len(done)}"
            message = f"{count} fits failed, the first with {failed[0]}"
            if len(failed) == len(done):
                raise ValueError(message)
            warn(f"{message} They score error_score={self.error_score}.")
        return trials

    def _results(
        self, trials: list[list[Any]], scores: dict[str, Score], balls: Ids
    ) -> dict[str, Any]:
        results: dict[str, Any] = {}
        for time in ("fit_time", "score_time"):
            times = [[getattr(trial, time, np.nan) for trial in own] for own in trials]
            results |= _mean_and_std(time, np.array(times))
        for name, score in scores.items():
            fallback = self.error_score if name == "score" else np.nan
            table = np.array(
                [[_apply(score, t, fallback) for t in own] for own in trials]
            )
            results |= {f"split{k}_test_{name}": c for k, c in enumerate(table.T)}
            results |= _mean_and_std(f"test_{name}", table)
        worst_last = np.nan_to_num(-results["mean_test_score"], nan=np.inf)
        results["rank_test_score"] = rankdata(worst_last, method="min").astype(np.int32)
        pooled = np.full((3, len(trials)), np.nan)
        for j, own in enumerate(trials):
            if all(isinstance(trial, Trial) for trial in own):
                level = self.confidence_level
                pooled[:, j] = estimate(scores["score"], Rows.pool(own), balls, level)
        names = "pooled_test_score", "low_test_score", "high_test_score"
        return results | dict(zip(names, pooled, strict=True))

    def _choose(self) -> int:
        results = self.cv_results_
        undefined = np.isnan(results["mean_test_score"])
        message = (
            f"{undefined.sum()} of {len(undefined)} candidates have a NaN score: on some "
            f"split they failed, or the uncertainty or the gain was constant. For more "
            f"gain, give cv a lower keep or larger balls."
        )
        if undefined.all():
            raise ValueError(message)
        if undefined.any():
            warn(f"{message} They rank last.")
        ranks = results["rank_test_score"]
        best = self.refit(results) if callable(self.refit) else ranks.argmin()
        if not isinstance(best, int | np.integer) or not 0 <= best < len(undefined):
            raise ValueError(
                f"refit must return the index of a candidate; got {best!r}."
            )
        self.best_index_, self.best_params_ = int(best), results["params"][best]
        self.best_score_ = float(results["mean_test_score"][best])
        return self.best_index_

    def _check_signal(
        self, trials: list[Any], scores: dict[str, Score], balls: Ids, n_candidates: int
    ) -> None:
        """Warn if the winner's uncertainty was not shown to follow the gain."""
        if self.scoring == "accuracy" or not all(isinstance(t, Trial) for t in trials):
            return
        rows, level = Rows.pool(trials), self.confidence_level
        correlation = "spearman" if self.scoring == "spearman" else "correlation"
        found = {
            k: estimate(scores[k], rows, balls, level)
            for k in ("mean_gain", correlation)
        }
        evidence = Evidence(found, len(balls.names), level, n_candidates)
        if reason := evidence.why_no_signal(correlation):
            warn(
                f"The best of {counted(n_candidates, 'candidate')}, {self.best_params_}, "
                f"shows no signal, so it may have won by chance. {reason}"
            )

    def _call_best(self, data: Samples, method: str) -> np.ndarray:
        if not hasattr(self, "best_estimator_"):
            raise NotFittedError(
                "The search has no model to predict with: set refit=True."
            )
        return data.call(self.best_estimator_, method)

    def predict(self, X: TableLike, *, raters: ArrayLike | None = None) -> np.ndarray:
        """Return the best candidate's label for each row, shape (n_samples,)."""
        return self._call_best(self._check_new_data(X, raters), "predict")

    @available_if(_best_has_proba)
    def predict_proba(
        self, X: TableLike, *, raters: ArrayLike | None = None
    ) -> np.ndarray:
        """Return the best candidate's probabilities, shape (n_samples, n_classes)."""
        return self._call_best(self._check_new_data(X, raters), "predict_proba")

    def _uncertainty(self, given: Samples, data: Samples) -> np.ndarray:
        return self._call_best(data, "predict_uncertainty")


def _try_trial(*task: Any) -> Trial | str:
    try:
        return run_trial(*task)
    except Exception as error:
        return f"{type(error).__name__}: {error}"


def _apply(score: Score, trial: Trial | str, fallback: float | str) -> float:
    return float(fallback if isinstance(trial, str) else score.of(Rows.pool([trial])))


def _mean_and_std(name: str, table: np.ndarray) -> dict[str, np.ndarray]:
    with np.errstate(invalid="ignore"):  # error_score may be infinite.
        return {f"mean_{name}": table.mean(axis=1), f"std_{name}": table.std(axis=1)}


def _parameters(grid: list[dict[str, Any]]) -> dict[str, Any]:
    """Return the grid as columns, masked where a candidate lacks the parameter."""
    columns = {}
    for name in sorted({name for params in grid for name in params}):
        values = np.fromiter((params.get(name) for params in grid), object)
        mask = [name not in params for params in grid]
        columns[f"param_{name}"] = np.ma.MaskedArray(values, mask)
    return {**columns, "params": grid}
