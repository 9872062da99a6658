"""Cross-validate classifiers by item, and report on their pooled predictions."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, TypeVar

import numpy as np
from sklearn.model_selection import check_cv

from skcpm._checks import listed, warn
from skcpm._data.ids import as_vector, find_ids, id_positions
from skcpm._data.metadata import accepted, require_proba, spread_columns
from skcpm._data.pass_ids import withheld_positions
from skcpm._data.scale import encode_ratings, labels_of
from skcpm._data.table import (
    Column,
    as_table,
    drop_columns,
    is_frame,
    take_column,
    take_rows,
)
from skcpm._held_out import Rows, leaks, list_folds, predict_held_out
from skcpm._split.item import ItemKFold
from skcpm.metrics import Comparison, CPMReport, compare_predictions, cpm_report
from skcpm.metrics._arguments import read_layout
from skcpm.metrics._comparison import check_model_names
from skcpm.metrics._report import Report
from skcpm.metrics._study import Study

R = TypeVar("R", bound=Report)

_STUDY_CHOICES = {"cells", "agreement", "average", "cluster", "confidence_level"}
_NOT_FOR_CROSS_VALIDATION = {
    "y_retest",
    "from_counts",
    "trained_on",
    "y_pred_counts",
    "sampled",
}


def cross_val_report(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    rater_column: Column | None = None,
    item_column: Column | None = None,
    group_column: Column | None = None,
    order_column: Column | None = None,
    cv: Any = None,
    pass_ids: bool | str = "auto",
    n_jobs: int | None = None,
    verbose: bool | int = False,
    **options: Any,
) -> CPMReport:
    """Tell in one call how far a classifier is from the noise ceiling on new items.

    Parameters
    ----------
    estimator : classifier
        Any with ``predict_proba``. It is cloned, and left unfitted.
    X : array-like, frame or sparse matrix of shape (n_samples, ...)
        One row per rating: features, with any id columns.
    y : array-like of shape (n_samples,)
        The ratings. Rows where it is missing are left out, and counted.
    rater_column, item_column, group_column, order_column : str or int, default=None
        The columns of `X` that say who rated what, in which larger unit, and when.
        Items are required, as a column or as ``items=``.
    cv : int, splitter or iterable, default=None
        By default five folds of :class:`ItemKFold`; an int sets their number. Test
        sets must not overlap. A splitter that takes `groups` gets the items if no
        groups are given.
    pass_ids : "auto" or bool, default="auto"
        Whether `estimator` sees the id columns; with ``"auto"``, only those that its
        parameters name. The report lists what was dropped.
    n_jobs : int, default=None
        How many folds to fit at once, through joblib.
    verbose : bool, default=False
        Whether to show a progress bar.
    **options
        For :func:`~skcpm.metrics.cpm_report`: `labels`, `weights`, `cells`,
        `agreement`, `cluster` and so on. `raters`, `items`, `groups` and `order` give
        ids that are not in `X`; the first three also reach an estimator that takes
        them. `sample_weight` weighs the report, not the fit.

    Returns
    -------
    CPMReport
        Of the pooled held-out predictions.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from skcpm import cross_val_report
    >>> from skcpm.datasets import make_ratings
    >>> study = make_ratings(n_raters=10, random_state=0)
    >>> ids = dict(rater_column="rater", item_column="item")
    >>> model = LogisticRegression(C=0.01)
    >>> report = cross_val_report(model, study.data, study.target, **ids)
    >>> report.epsilon_shared < report.epsilon  # The model cannot tell raters apart.
    True
    """
    columns = _columns(rater_column, item_column, group_column, order_column)
    run = _CrossValidation(X, y, columns, cv, options)
    run.rehearse(needs_repeats=True)
    (proba,) = run.predict({"The model": estimator}, pass_ids, n_jobs, verbose)
    return run.annotate(cpm_report(y_proba=proba, **run.tested_arguments()))


def compare_models(
    estimators: Mapping[str, Any],
    X: Any,
    y: Any,
    *,
    rater_column: Column | None = None,
    item_column: Column | None = None,
    group_column: Column | None = None,
    order_column: Column | None = None,
    cv: Any = None,
    pass_ids: bool | str = "auto",
    n_jobs: int | None = None,
    verbose: bool | int = False,
    **options: Any,
) -> Comparison:
    """Cross-validate several classifiers on the same folds, and compare them in pairs.

    Parameters
    ----------
    estimators : dict of str to classifier
        Two or more, each with ``predict_proba``.
    X, y, rater_column, item_column, group_column, order_column
        As for :func:`cross_val_report`. With no repeats, only Brier scores are given.
    cv, pass_ids, n_jobs, verbose, **options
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
    >>> ids = dict(rater_column="rater", item_column="item")
    >>> compare_models(models, study.data, study.target, **ids).best
    'logistic'
    """
    check_model_names(estimators, "estimators")
    columns = _columns(rater_column, item_column, group_column, order_column)
    run = _CrossValidation(X, y, columns, cv, options)
    run.rehearse(needs_repeats=False)
    probas = dict(
        zip(estimators, run.predict(estimators, pass_ids, n_jobs, verbose), strict=True)
    )
    return run.annotate(
        compare_predictions(predictions=probas, **run.tested_arguments())
    )


def _columns(*columns: Column | None) -> dict[str, Column | None]:
    return dict(zip(("rater", "item", "group", "order"), columns, strict=True))


class _CrossValidation:
    """The rows, ids and folds of one cross-validation, and what to say about them."""

    def __init__(
        self, X: Any, y: Any, columns: dict[str, Column | None], cv: Any, options: dict
    ) -> None:
        X, y = as_table(X), as_vector(y, "y")
        if X.shape[0] != len(y):
            raise ValueError(f"X has {X.shape[0]} rows, but y has {len(y)}.")
        self.positions = id_positions(
            X, **{f"{k}_column": c for k, c in columns.items()}
        )
        self.options = dict(options)
        metadata = {k: self.options.pop(k, None) for k in ("raters", "items", "groups")}
        ids = {k: find_ids(X, k[:-1], columns[k[:-1]], v) for k, v in metadata.items()}
        if ids["items"] is None:
            raise ValueError("Say what was rated: set item_column, or pass items=.")
        self.by_row = {k: None if v is None else v.values() for k, v in ids.items()}
        self.by_row |= {
            k: self.options.pop(k, None) for k in ("order", "sample_weight")
        }
        for name, values in self.by_row.items():
            if values is not None and len(values) != len(y):
                raise ValueError(f"{name} has {len(values)} values for {len(y)} rows.")
        if columns["order"] is not None:
            self.by_row["order"] = take_column(X, self.positions["order_column"])
        if self.options.get("labels") is None:
            self.options["labels"] = labels_of(y, weights=options.get("weights"))
        self.y = y
        codes, self.labels = encode_ratings(y, self.options["labels"], None)
        self.rated = np.flatnonzero(codes >= 0)
        self.rows = Rows(X, _typed(self.labels)[codes], metadata)
        if len(self.rated) < len(y):
            self.rows = self.rows.take(self.rated)
            ids = {k: v and v.take(self.rated) for k, v in ids.items()}
        self._split(cv, ids)

    def _split(self, cv: Any, ids: dict[str, Any]) -> None:
        if cv is None or isinstance(cv, Integral):
            cv = ItemKFold(5 if cv is None else int(cv))
        self.folds = list_folds(check_cv(cv), self.rows.X, self.rows.y, ids)
        self.tested = np.sort(np.concatenate([test for _, test in self.folds]))
        unit = "group" if ids["groups"] else "item"
        self.notes, self.doubts = [], []
        self.scheme = f"{len(self.folds)} folds"
        if leaks(self.folds, ids[f"{unit}s"]):
            self.doubts.append(
                f"cv puts some {unit}s in both the training and the test rows of a fold, "
                f"so epsilon is too low for new {unit}s. Use ItemKFold."
            )
        else:
            self.scheme += f" that kept each {unit} whole"
        if n_untested := len(self.rated) - len(self.tested):
            self.notes.append(f"Left out: {n_untested:,} rows that cv never tests.")

    def tested_arguments(self) -> dict[str, Any]:
        """Return what a report needs of the tested rows, and of the unrated ones."""
        rows = self._reported_rows()
        by_row = {name: take_rows(values, rows) for name, values in self.by_row.items()}
        return {"y": self.y[rows], **by_row, **self.options}

    def _reported_rows(self) -> np.ndarray:
        untested = np.delete(self.rated, self.tested)
        return np.delete(np.arange(len(self.y)), untested)

    def _uniform(self) -> np.ndarray:
        n_rows = len(self.y) - len(self.rated) + len(self.tested)
        return np.full((n_rows, len(self.labels)), 1 / len(self.labels))

    def rehearse(self, *, needs_repeats: bool) -> None:
        """Refuse now, and not after the fits, whatever the report would refuse."""
        layout: Any = self.tested_arguments()
        if misplaced := layout.keys() & _NOT_FOR_CROSS_VALIDATION:
            raise TypeError(
                f"{misplaced.pop()} does not apply to cross-validation, which takes one "
                f"row per rating and scores held-out probabilities."
            )
        layout.pop("control_variates", None)
        choices = {name: layout.pop(name) for name in _STUDY_CHOICES & layout.keys()}
        terms = Study(read_layout(layout.pop("y"), layout), **choices).terms
        if needs_repeats:
            terms.require_pairs()

    def predict(
        self,
        estimators: Mapping[str, Any],
        pass_ids: Any,
        n_jobs: int | None,
        verbose: Any,
    ) -> list[np.ndarray]:
        """Return each estimator's held-out probabilities for the reported rows."""
        tasks = [
            (e, self._rows_for(name, e, pass_ids)) for name, e in estimators.items()
        ]
        progress = "Fitting folds" if verbose else None
        _, probas = predict_held_out(
            tasks, self.folds, self.labels, _proba, n_jobs=n_jobs, progress=progress
        )
        places = np.searchsorted(self._reported_rows(), self.rated[self.tested])
        padded = [self._uniform() for _ in probas]  # Unrated rows are never scored.
        for whole, proba in zip(padded, probas, strict=True):
            whole[places] = proba
        return padded

    def _rows_for(self, name: str, estimator: Any, pass_ids: Any) -> Rows:
        require_proba(estimator)
        X = self.rows.X
        withheld = withheld_positions(estimator, X, self.positions, pass_ids)
        if withheld:
            names = [X.columns[j] if is_frame(X) else j for j in withheld]
            note = f"{name} was not given these id columns: {listed(names)}."
            if self.positions.get("rater_column") in withheld:
                note += " To let it tell raters apart, put RatingEncoder before it."
            self.notes.append(note)
        return self.rows._replace(X=drop_columns(X, withheld))

    def annotate(self, report: R) -> R:
        """Return `report` with what it cannot know of the cross-validation."""
        for doubt in self.doubts:
            warn(doubt)
        return replace(
            report.with_notes(
                f"Predictions are held out, from {self.scheme}.", *self.notes
            ),
            warnings=(*self.doubts, *report.warnings),
            settings=report.settings | {"cv": self.scheme},
        )


def _typed(labels: list[Any]) -> np.ndarray:
    """Return labels as an array that scikit-learn takes for classes."""
    same_type = len({isinstance(label, str) for label in labels}) == 1
    typed = np.array(labels, dtype=None if same_type else object)
    if not same_type or (typed.dtype.kind == "f" and (typed % 1).any()):
        return np.arange(len(labels))  # It refuses half stars, and text beside numbers.
    return typed


def _proba(estimator: Any, X: Any, metadata: dict, labels: Sequence[Any]) -> np.ndarray:
    proba = estimator.predict_proba(X, **accepted(estimator, "predict_proba", metadata))
    return spread_columns(proba, estimator.classes_, _typed(list(labels)).tolist())
