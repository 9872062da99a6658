"""Compare uncertainty estimators by the gain that each predicts."""

from collections.abc import Mapping

from numpy.random import RandomState
from numpy.typing import ArrayLike

from skcpm._calling.id_columns import ID_COLUMNS
from skcpm._calling.nesting import Estimator
from skcpm._calling.samples import Samples
from skcpm._data.table import Column, TableLike, frame_columns
from skcpm._reports.uncertainty import UncertaintyReport
from skcpm._split.carve import CarveOutSplit
from skcpm._stats.gain import check_bins
from skcpm._stats.jackknife import check_confidence_level
from skcpm.model_selection._trial_scores import (
    report_on_trials,
)
from skcpm.uncertainty._trial import Experiment, require_uncertainty, run_trial


def evaluate_uncertainty(
    estimators: Estimator | Mapping[str, Estimator],
    X: TableLike,
    y: ArrayLike,
    *,
    cv: CarveOutSplit | int | None = None,
    n_bins: int = 10,
    strategy: str = "quantile",
    confidence_level: float = 0.95,
    rater_column: Column | None = None,
    item_column: Column | None = None,
    group_column: Column | None = None,
    raters: ArrayLike | None = None,
    items: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    pass_ids: bool | str = "auto",
    n_jobs: int | None = None,
    random_state: int | RandomState | None = None,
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
        The level of the intervals.
    rater_column, item_column, group_column : str or int, default=None
        Id columns of `X`; by default those that `cv` or an estimator names, or else
        as :class:`ItemKFold` finds them.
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
    given = Samples.check(X, y, raters=raters, items=items, groups=groups)
    named = rater_column, item_column, group_column
    columns = dict(zip(ID_COLUMNS, named, strict=True))
    setup = Experiment([*models.values()], given, columns, cv, pass_ids, random_state)
    trials = setup.run(run_trial, n_jobs, "Fitting" if verbose else None)
    names = frame_columns(X)
    dropped = [[names[j] if names else j for j in w] for w in setup.withheld]
    settings = {"n_bins": n_bins, "strategy": strategy}
    settings["confidence_level"] = confidence_level
    return report_on_trials(
        dict(zip(models, trials, strict=True)), dropped, setup, settings
    )


def _named(estimators: Estimator | Mapping[str, Estimator]) -> dict[str, Estimator]:
    if not isinstance(estimators, Mapping) and hasattr(estimators, "fit"):
        estimators = {type(estimators).__name__: estimators}
    if not isinstance(estimators, Mapping) or not estimators:
        raise TypeError(
            f"estimators must be an estimator, or a dict from names to estimators; got "
            f"{estimators!r}."
        )
    for model in estimators.values():
        require_uncertainty(model)
    return dict(estimators)
