"""Learn whether more items, more raters or more repeats would help a model most."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from skcpm._calling.nesting import Estimator, refuse_frozen
from skcpm._checks import check_option
from skcpm._data.first import rank_within
from skcpm._data.ids import Ids, cell_codes, factorize
from skcpm._data.table import Column, TableLike
from skcpm._held_out import Splitter
from skcpm._messages import Either, Message
from skcpm._reports.figures.learning_curve import AXES
from skcpm._reports.learning_curve import CurveReport
from skcpm._split.seeds import Seed, draw_seeds, seeded_clone
from skcpm.model_selection._by_question import cross_validate_questions
from skcpm.model_selection._curve_tables import Point, add_learning_curve
from skcpm.model_selection._validation_run import CrossValidation, with_by_column

# Removing a smaller share of the ratings changes a model less than refitting it does.
_LEAST_REMOVED = 0.05


def rating_learning_curve(
    estimator: Estimator,
    X: TableLike,
    y: ArrayLike,
    *,
    fractions: Sequence[float] = (0.25, 0.5, 1),
    axes: Collection[str] = ("items", "raters", "repeats"),
    rater_column: Column | None = None,
    item_column: Column | None = None,
    group_column: Column | None = None,
    order_column: Column | None = None,
    by_column: Column | list[Column] | None = None,
    cv: Splitter = None,
    pass_ids: bool | str = "auto",
    n_jobs: int | None = None,
    verbose: bool | int = False,
    random_state: Seed = None,
    question_column: Column | None = None,
    **options: Any,
) -> CurveReport:
    """Tell what to collect more of: items, raters of each item, or repeats.

    The training rows of each fold are thinned along one axis at a time. The model is
    refitted on what is left, and always scored on the same test rows.

    Parameters
    ----------
    estimator, X, y
        As for :func:`cross_val_report`.
    fractions : sequence of float, default=(0.25, 0.5, 1)
        The shares to keep. All of the data is always included. Each other share costs
        one cross-validation for each axis.
    axes : collection of str, default=("items", "raters", "repeats")
        What to thin: the "items" (whole groups, if there are any), the "raters" of each
        item, or the "repeats" of each cell. An item keeps at least one rater, and a cell
        one rating. Without rater ids, all the ratings of an item count as repeats. An
        axis with next to nothing to remove is left out, with a note.
    rater_column, item_column, group_column, order_column, by_column, cv, pass_ids
        As for :func:`cross_val_report`.
    n_jobs : int, default=None
        How many fits to run at once, through joblib.
    verbose : bool, default=False
        Whether to show a progress bar.
    random_state : int, RandomState instance or None, default=None
        Seeds the thinning, and `estimator` where it has no seed.
    question_column, **options
        As for :func:`cross_val_report`.

    Returns
    -------
    LearningCurveReport
        The report of :func:`cross_val_report`, with the curve and what it shows. For a
        regressor that is a :class:`~skcpm.metrics.ContinuousReport`, and its `curve`,
        `payoff` and `best_axis` are those of the MSE.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from skcpm.datasets import make_ratings
    >>> from skcpm.model_selection import rating_learning_curve
    >>> study = make_ratings(n_raters=20, random_state=0)
    >>> ids = dict(rater_column="rater", item_column="item")
    >>> report = rating_learning_curve(
    ...     LogisticRegression(C=0.1), study.data, study.target, **ids, random_state=0
    ... )
    >>> report.payoff.index[0]
    'items'
    """
    fractions, axes = _check_fractions(fractions), _check_axes(axes)
    refuse_frozen(estimator, "A learning curve")
    model_seed, seed = draw_seeds(random_state, 2)
    models = {"The model": seeded_clone(estimator, model_seed)}
    columns = rater_column, item_column, group_column, order_column
    options = with_by_column(options, X, by_column)

    def finish(run: CrossValidation) -> CurveReport:
        return run_learning_curve(run, seed, n_jobs, verbose, axes, fractions)[0]

    return cross_validate_questions(
        finish, models, X, y, columns, question_column, cv, pass_ids, options
    )


def run_learning_curve(
    run: CrossValidation,
    seed: int,
    n_jobs: int | None,
    verbose: bool | int,
    axes: Sequence[str] = tuple(AXES),
    fractions: Sequence[float] = (0.5, 0.25),
) -> tuple[CurveReport, np.ndarray]:
    """Return the report, and the held-out predictions from all of the training data."""
    run.check_options()
    steps = _steps(run, axes, fractions, seed)
    whole = [train for train, _ in run.folds]
    proba, *probas = run.predict(n_jobs, verbose, [whole, *(s.trains for s in steps)])
    report = run.report(proba)
    points = [
        Point(step.axis, step.fraction, _mean_size(step.trains), q)
        for step, q in zip(steps, probas, strict=True)
    ]
    full = Point("", 1.0, _mean_size(whole), proba)
    folds = run.fold_of_reported()
    return add_learning_curve(report, run.study(proba), folds, points, full), proba


class _Step(NamedTuple):
    """The training rows of each fold, thinned along an axis."""

    axis: str
    fraction: float
    trains: list[np.ndarray]


def _check_fractions(fractions: Sequence[float]) -> list[float]:
    """Return the fractions below 1, the largest first."""
    values = np.asarray(fractions)
    numeric = values.dtype.kind in "iuf" and values.ndim == 1
    if not (numeric and ((values > 0) & (values <= 1)).all() and (values < 1).any()):
        raise ValueError(
            f"fractions must list shares of the data, above 0 and at most 1, and one of "
            f"them below 1; got {fractions!r}."
        )
    return np.unique(values[values < 1])[::-1].tolist()


def _check_axes(axes: Collection[str]) -> list[str]:
    given = [axes] if isinstance(axes, str) else list(axes)
    for axis in given or [""]:
        check_option("Each of axes", axis, AXES)
    return [axis for axis in AXES if axis in given]


def _steps(
    run: CrossValidation, axes: Sequence[str], fractions: Sequence[float], seed: int
) -> list[_Step]:
    """Return the steps of the curve on every axis, and note the axes that have none."""
    seeds = dict(zip(AXES, draw_seeds(seed, len(AXES)), strict=True))
    too_few = f"removes under {_LEAST_REMOVED:.0%} of the ratings"
    steps: list[_Step] = []
    for axis in axes:
        own = list(_thin(run, axis, fractions, np.random.RandomState(seeds[axis])))
        if not own:
            run.notes.append(
                f"The learning curve leaves out {AXES[axis]}: thinning them {too_few}."
            )
        steps += own
    if not steps:
        raise ValueError(
            f"Thinning the {' or '.join(axes)} {too_few}. Give smaller fractions, or "
            f'include "items" in axes.'
        )
    if not run.continuous:
        for step in steps:
            _check_classes(step, run.given.y)
    return steps


def _thin(
    run: CrossValidation,
    axis: str,
    fractions: Sequence[float],
    rng: np.random.RandomState,
) -> Iterator[_Step]:
    """Yield each step on `axis` that removes enough ratings to be worth its fits."""
    units, parents = _nesting(run.ids)[axis]
    whole = [train for train, _ in run.folds]
    needed = [_share_needed(units[rows], parents[rows], rng) for rows in whole]
    n_before = _mean_size(whole)
    for fraction in fractions:
        trains = [rows[n < fraction] for rows, n in zip(whole, needed, strict=True)]
        if _mean_size(trains) <= (1 - _LEAST_REMOVED) * n_before:
            n_before = _mean_size(trains)
            yield _Step(axis, fraction, trains)


def _nesting(ids: Mapping[str, Any]) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Return for each axis the unit that each row belongs to, and that unit's parent."""
    items: Ids = ids["items"]
    cells = cell_codes(ids["raters"], items)
    return {
        "items": ((ids["groups"] or items).codes, np.zeros_like(cells)),
        "raters": (cells, items.codes),
        "repeats": (np.arange(len(cells)), cells),
    }


def _share_needed(
    units: np.ndarray, parents: np.ndarray, rng: np.random.RandomState
) -> np.ndarray:
    """Return, for each row, the fraction above which its unit is kept.

    The k units of a parent are shuffled and spaced 1/k apart, from a random start. So a
    fraction keeps that share of them on average, and all that a smaller one keeps.
    """
    units = factorize(units).codes
    parent = np.empty(units.max() + 1, np.intp)
    parent[units] = factorize(parents).codes
    size, rank = np.bincount(parent), rank_within(parent, rng.permutation(len(parent)))
    needed = (rank + rng.random_sample(len(size))[parent]) / size[parent]
    return np.where(rank > 0, needed, 0)[units]  # A parent always keeps one unit.


def _check_classes(step: _Step, y: np.ndarray) -> None:
    if any(len(np.unique(y[train])) < 2 for train in step.trains):
        raise ValueError(
            Message(
                "With {:g} of the {}, a fold has ratings of only one class to learn from. "
                "A learning curve needs more ratings of the rarer classes{}.",
                step.fraction,
                step.axis,
                Either(", or larger fractions"),
            )
        )


def _mean_size(trains: list[np.ndarray]) -> float:
    return float(np.mean([len(train) for train in trains]))
