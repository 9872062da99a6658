"""Cross-validate estimators by item, and report on their pooled predictions."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import ArrayLike

from skcpm._analysis.study import check_model_names
from skcpm._calling.nesting import Estimator
from skcpm._data.table import (
    Column,
    TableLike,
)
from skcpm._held_out import (
    Splitter,
)
from skcpm.metrics import (
    Comparison,
    ContinuousReport,
    CPMReport,
    compare_predictions,
)
from skcpm.model_selection._by_question import cross_validate_questions
from skcpm.model_selection._validation_run import CrossValidation, with_by_column


def cross_val_report(
    estimator: Estimator,
    X: TableLike,
    y: ArrayLike,
    *,
    rater_column: Column | None = None,
    item_column: Column | None = None,
    group_column: Column | None = None,
    order_column: Column | None = None,
    by_column: Column | list[Column] | None = None,
    cv: Splitter = None,
    pass_ids: bool | str = "auto",
    n_jobs: int | None = None,
    verbose: bool | int = False,
    question_column: Column | None = None,
    **options: Any,
) -> CPMReport | ContinuousReport:
    """Tell in one call how far a model is from the noise ceiling on new items.

    Parameters
    ----------
    estimator : classifier or regressor
        Any classifier with ``predict_proba`` or, for continuous ratings, any regressor.
        It is cloned, and left unfitted.
    X : array-like, frame or sparse matrix of shape (n_samples, ...)
        One row per rating: features, with any id columns.
    y : array-like of shape (n_samples,)
        The ratings. Rows where it is missing are left out, and counted.
    rater_column, item_column, group_column, order_column : str or int, default=None
        The columns of `X` that say who rated what, in which larger unit, and when.
        By default, those that `cv` or `estimator` names, or else a rater and an item
        found by name, as in :class:`ItemKFold`; False finds none. Items are required,
        as a column or as ``items=``.
    by_column : str, int or list of them, default=None
        The column of `X` with each row's subgroup, for ``tables["by"]``. The estimator
        still sees it; to keep it out, drop it from `X` and pass it as ``by=``.
    cv : int, splitter or iterable, default=None
        By default five folds of :class:`ItemKFold`; an int sets their number. Test
        sets must not overlap. A splitter that takes `groups` gets the items if no
        groups are given. Folds that share items are refused, unless `options` has
        ``allow_seen_items=True``.
    pass_ids : "auto" or bool, default="auto"
        Whether `estimator` sees the id columns; with ``"auto"``, only those that its
        parameters name or that it finds by name. The report lists what was dropped.
    n_jobs : int, default=None
        How many folds to fit at once, through joblib.
    verbose : bool, default=False
        Whether to show a progress bar.
    question_column : str or int, default=None
        The column of `X` with each row's question; ``questions=`` gives them as an array.
        Each question gets a model of its own, on the same folds of items, and the result
        is a :class:`~skcpm.metrics.QuestionsReport`.
    **options
        For :func:`~skcpm.metrics.cpm_report`: `labels`, `weights`, `cells`,
        `agreement`, `cluster` and so on. Here `measures` is ``"auto"`` unless given.
        `raters`, `items`, `groups` and `order` give
        ids that are not in `X`; the first three also reach an estimator that takes
        them. `sample_weight` weights the report, not the fit. `labels` also tells
        :class:`CPMClassifier` the order of words, unless `y` is an ordered categorical.

    Returns
    -------
    CPMReport or ContinuousReport
        Of the pooled held-out predictions. A regressor gets the second, and `options`
        are then those of :func:`~skcpm.metrics.continuous_report`.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from skcpm import cross_val_report
    >>> from skcpm.datasets import make_ratings
    >>> study = make_ratings(n_raters=10, random_state=0)
    >>> model = LogisticRegression(C=0.01)
    >>> report = cross_val_report(model, study.data, study.target)
    >>> report.epsilon_shared < report.epsilon  # The model cannot tell raters apart.
    True
    """
    columns = rater_column, item_column, group_column, order_column
    options = with_by_column(options, X, by_column)

    def finish(run: CrossValidation) -> CPMReport | ContinuousReport:
        if not run.continuous:
            run.options.setdefault("measures", "auto")
        run.check_options()
        return run.report(*run.predict(n_jobs, verbose))

    models = {"The model": estimator}
    return cross_validate_questions(
        finish, models, X, y, columns, question_column, cv, pass_ids, options
    )


def compare_models(
    estimators: Mapping[str, Estimator],
    X: TableLike,
    y: ArrayLike,
    *,
    rater_column: Column | None = None,
    item_column: Column | None = None,
    group_column: Column | None = None,
    order_column: Column | None = None,
    by_column: Column | list[Column] | None = None,
    cv: Splitter = None,
    pass_ids: bool | str = "auto",
    n_jobs: int | None = None,
    verbose: bool | int = False,
    question_column: Column | None = None,
    **options: Any,
) -> Comparison:
    """Cross-validate several models on the same folds, and compare them in pairs.

    Parameters
    ----------
    estimators : dict of str to estimator
        Two or more: all classifiers with ``predict_proba``, or all regressors.
    X, y, rater_column, item_column, group_column, order_column, by_column
        As for :func:`cross_val_report`.
    cv, pass_ids, n_jobs, verbose, question_column, **options
        As for :func:`cross_val_report`.

    Returns
    -------
    Comparison
        A table of the models, with paired, clustered intervals for their differences.

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> from sklearn.linear_model import LogisticRegression
    >>> from skcpm.datasets import make_ratings
    >>> from skcpm.model_selection import compare_models
    >>> study = make_ratings(n_raters=10, random_state=0)
    >>> models = {"shares": DummyClassifier(), "logistic": LogisticRegression(C=0.01)}
    >>> compare_models(models, study.data, study.target).best
    'logistic'
    """
    check_model_names(estimators, "estimators")
    columns = rater_column, item_column, group_column, order_column
    options = with_by_column(options, X, by_column)

    def finish(run: CrossValidation) -> Comparison:
        run.check_options()
        predictions = dict(zip(estimators, run.predict(n_jobs, verbose), strict=True))
        arguments = run.report_arguments()
        arguments |= {"predictions": predictions, "continuous": run.continuous}
        return run.annotate(compare_predictions(**arguments))

    return cross_validate_questions(
        finish, estimators, X, y, columns, question_column, cv, pass_ids, options
    )
