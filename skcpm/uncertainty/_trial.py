"""Fit a model without and with the carved-out data, and record what it gained."""

import copy
from collections.abc import Callable
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.utils import Bunch

from skcpm._calling.id_columns import find_id_columns, withheld_columns
from skcpm._calling.nesting import Estimator, last_step, refuse_frozen
from skcpm._calling.samples import Samples
from skcpm._data.id_names import without_search
from skcpm._data.ids import factorize
from skcpm._data.table import Column, TableLike, column_position
from skcpm._parallel import run_tasks
from skcpm._split.carve import CarveOutSplit
from skcpm._split.seeds import draw_seeds, seeded_clone
from skcpm._stats.gain import check_gain
from skcpm.metrics import accuracy_gain


class Trial(NamedTuple):
    """The outcome of one model on one split: arrays with a value per test row."""

    correct: np.ndarray
    gain: np.ndarray
    uncertainty: np.ndarray
    baseline: np.ndarray  # 1 - max q, or NaN for a model without probabilities.
    fit_time: float
    score_time: float


def require_uncertainty(model: Estimator) -> None:
    """Refuse a model whose uncertainty cannot be compared with its gain."""
    refuse_frozen(model, "Measuring the gain")
    if not hasattr(last_step(model), "predict_uncertainty"):
        raise TypeError(
            f"{type(last_step(model)).__name__} has no predict_uncertainty. Wrap it in "
            f"skcpm.uncertainty.UncertaintyEstimator."
        )


def complete_splitter(
    cv: CarveOutSplit | int | None,
    X: TableLike,
    columns: dict[str, Any],
    seed: int,
) -> CarveOutSplit:
    """Return a copy of `cv` with the id `columns` and a seed filled in."""
    if cv is None or (isinstance(cv, int | np.integer) and not isinstance(cv, bool)):
        cv = CarveOutSplit() if cv is None else CarveOutSplit(int(cv))
    if not isinstance(cv, CarveOutSplit):
        raise TypeError(
            f"cv must be a CarveOutSplit or a number of splits, since the gain needs the "
            f"data that was carved out; got {cv!r}."
        )
    cv = copy.copy(cv)
    for key, column in without_search(columns).items():
        own = getattr(cv, key)
        if own is None or own is False:
            setattr(cv, key, column)
        elif column is None or column is False:
            continue
        elif column_position(X, own, key) != column_position(X, column, key):
            raise ValueError(f"{key} is {column!r}, but cv has {own!r}; give only one.")
    # A copy of a RandomState, so that using it leaves the parameter as it was.
    cv.random_state = (
        seed if cv.random_state is None else copy.deepcopy(cv.random_state)
    )
    return cv


def carve_all(cv: CarveOutSplit, data: Samples) -> list[Bunch]:
    """Return every split of `data`, and refuse one whose ``aug`` adds no rows."""
    ids = {name: data.ids.get(name) for name in ("groups", "items")}
    carvings = list(cv.carve(data.X, data.y, **ids))
    if any(len(carving.aug) == len(carving.train) for carving in carvings):
        fix = "test_size or keep" if cv.printed_p is None else "printed_q"
        raise ValueError(
            f"aug holds nothing that train lacks, so there is no gain to measure. Lower "
            f"{fix}, or raise radius."
        )
    return carvings


def trial_task(model: Estimator, data: Samples, carving: Bunch) -> tuple[Any, ...]:
    """Return the arguments of `run_trial` for one split."""
    # Arrays, not the Bunch: older versions of Dask store a dict under its keys, so that
    # every split would silently get the same rows.
    return model, data, carving.train, carving.aug, carving.test


class Experiment:
    """Several models, to be fitted on the same splits and with the same seeds.

    `withheld` and `data` hold, for each model, the id columns that it does not get and
    the rows without them. `balls` numbers the ball of each test row, over all splits.
    """

    def __init__(
        self,
        models: list[Estimator],
        given: Samples,
        columns: dict[str, Column | None],
        cv: CarveOutSplit | int | None,
        pass_ids: bool | str,
        random_state: int | np.random.RandomState | None,
    ) -> None:
        X, self.models = given.X, models
        columns = find_id_columns(X, columns, given.ids, cv, *models)
        cv_seed, self.seed = draw_seeds(random_state, 2)
        cv = complete_splitter(cv, X, columns, cv_seed)
        self.withheld = [
            withheld_columns(m, X, columns, pass_ids, given.y) for m in models
        ]
        copies = {
            w: given.without(list(w), columns) for w in set(map(tuple, self.withheld))
        }
        self.data = [copies[tuple(w)] for w in self.withheld]
        self.carvings = carve_all(cv, given)
        # With fixed centres every split carves the same balls, and each counts once.
        step = len(self.carvings[0].radii) if cv.centers is None else 0
        balls = [c.ball[c.test] + k * step for k, c in enumerate(self.carvings)]
        self.balls = factorize(np.concatenate(balls))

    def run(
        self, function: Callable[..., Any], n_jobs: int | None, progress: str | None
    ) -> list[list[Any]]:
        """Return the result of `function`, such as `run_trial`, by model and split."""
        seeds = draw_seeds(self.seed, len(self.carvings))
        tasks = [
            trial_task(seeded_clone(model, seed), data, carving)
            for model, data in zip(self.models, self.data, strict=True)
            for seed, carving in zip(seeds, self.carvings, strict=True)
        ]
        done = iter(run_tasks(function, tasks, n_jobs=n_jobs, progress=progress))
        return [[next(done) for _ in seeds] for _ in self.models]


def run_trial(
    model: Estimator,
    data: Samples,
    train: np.ndarray,
    aug: np.ndarray,
    tested: np.ndarray,
) -> Trial:
    """Fit clones of a seeded `model` on ``train`` and on ``aug``, and test both."""
    start = perf_counter()
    before = data.take(train).fit(clone(model))
    # Only labels are needed from the second fit, and calibration changes none.
    method = "_fit_labels_only" if hasattr(model, "_fit_labels_only") else "fit"
    after = data.take(aug).fit(clone(model), method)
    fitted = perf_counter()
    test = data.take(tested)
    predicted = np.asarray(test.call(before, "predict"))
    gain, uncertainty = check_gain(
        accuracy_gain(test.y, predicted, test.call(after, "predict")),
        test.call(before, "predict_uncertainty"),
    )
    baseline = np.full(len(gain), np.nan)
    if hasattr(before, "predict_proba"):
        baseline = 1 - np.max(test.call(before, "predict_proba"), axis=1).astype(float)
    times = fitted - start, perf_counter() - fitted
    return Trial(predicted == test.y, gain, uncertainty, baseline, *times)
