"""One cross-validation: its rows, ids and folds, and what it adds to a report."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from numbers import Integral
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.model_selection import check_cv

from skcpm._analysis.checks import refuse_doubtful_ratings
from skcpm._analysis.results import distinct, findings_of
from skcpm._analysis.study import ONLY, Study, read_options, read_study
from skcpm._calling.id_columns import ID_COLUMNS, declared_columns, withheld_columns
from skcpm._calling.methods import predicts_numbers, require_proba
from skcpm._calling.nesting import Estimator, holds_frozen, holds_our_classifier
from skcpm._calling.samples import Samples, check_ids
from skcpm._checks import counted, listed, warn
from skcpm._data.continuous import as_numbers
from skcpm._data.id_names import resolve_columns, without_search
from skcpm._data.ids import id_positions
from skcpm._data.labels import encode_ratings, labels_of
from skcpm._data.order import ordered_categories
from skcpm._data.ratings import VOTES_AS_ROWS
from skcpm._data.subgroups import read_subgroups
from skcpm._data.table import (
    Column,
    TableLike,
    as_table,
    as_vector,
    check_same_index,
    column_position,
    frame_columns,
    take_column,
    take_rows,
)
from skcpm._doubts import check_allow
from skcpm._features.text import describe_text
from skcpm._held_out import (
    Fold,
    Splitter,
    held_out_proba,
    held_out_values,
    leaks,
    list_folds,
    predict_held_out,
)
from skcpm._messages import Either, Message, Option
from skcpm._parallel import held_warnings
from skcpm._reports.base import Report
from skcpm._split.item import ItemKFold
from skcpm.exceptions import CPMWarning
from skcpm.metrics import (
    ContinuousReport,
    CPMReport,
    continuous_report,
    cpm_report,
)

R = TypeVar("R", bound=Report)

_IDS = ("raters", "items", "groups")
_BY_ROW = (*_IDS, "order", "sample_weight", "by")
_FOR_CLASSES = {"control_variates", "diagnose", "measures"}
_MAY_HOLD_WEIGHTS = ("class_weight", "param_grid", "param_distributions")
_NOT_APPLICABLE = {
    "y_retest": "Give each retest a row of its own.",
    "from_counts": VOTES_AS_ROWS,
    "trained_on": "Leave it out: no model is scored on a rating that it saw.",
    "y_pred_counts": "Leave it out.",
    "sampled": "Leave it out.",
}


def with_by_column(
    options: dict[str, Any], X: TableLike, column: Column | list[Column] | None
) -> dict[str, Any]:
    """Return the report's `options`, with the values of `column` as ``by``."""
    if isinstance(by := options.get("by"), str):
        raise TypeError(f"To name a column of X, pass by_column={by!r}.")
    if column is None:
        return options
    if by is not None:
        raise ValueError("Pass either by_column or by, not both.")
    names = column if isinstance(column, list) else [column]
    positions = [column_position(X, name, "by_column") for name in names]
    return options | {"by": pd.DataFrame({j: take_column(X, j) for j in positions})}


class CrossValidation:
    """The rows, ids and folds of one cross-validation, and its notes and warnings."""

    def __init__(
        self,
        estimators: Mapping[str, Estimator],
        X: TableLike,
        y: ArrayLike,
        columns: tuple[Column | None, ...],  # Of raters, items, groups and order.
        cv: Splitter,
        pass_ids: bool | str,
        options: Mapping[str, Any],
    ) -> None:
        for name in filter(_NOT_APPLICABLE.get, options):
            raise TypeError(
                f"{name} does not apply to cross-validation, which takes one row per "
                f"rating and scores held-out probabilities. {_NOT_APPLICABLE[name]}"
            )
        self.names, self.options = list(estimators), dict(options)
        self.by_row = {name: self.options.pop(name, None) for name in _BY_ROW}
        self.allow_seen_items = self.options.pop("allow_seen_items", False)
        self.continuous = _are_regressors(estimators)
        self.text_columns: set[Column] = set()
        self.class_of: dict[Any, Any] = {}  # What the estimators get for each label.
        self.notes: list[str] = []
        self.warnings: list[str] = []
        with self._keeping_warnings():
            self._read_rows(as_table(X), y)
            holders = [cv] if pass_ids is False else [cv, *estimators.values()]
            self._read_ids(columns, holders)
            self.folds = self._split(cv)
            self._describe_folds()
            self.tasks = [
                (_recode_weights(e, self.class_of), self._samples_for(k, e, pass_ids))
                for k, e in estimators.items()
            ]

    @contextmanager
    def _keeping_warnings(self) -> Iterator[None]:
        """Note the block's warnings for the report, and give each distinct one once."""
        try:
            with held_warnings() as held:
                yield
        finally:
            self.warnings += [text for text, category in held if category is CPMWarning]
            for warning in held:
                warn(*warning)

    def _read_rows(self, X: TableLike, y: ArrayLike) -> None:
        check_same_index(X=X, y=y, **self.by_row)
        self.y = as_vector(y, "y")
        if pd.isna(self.y).all():
            raise ValueError("y holds no ratings: every value is missing.")
        target = self._read_numbers() if self.continuous else self._read_classes()
        for name, values in {"y": self.y, **self.by_row}.items():
            if values is not None and len(values) != X.shape[0]:
                raise ValueError(
                    f"{name} has {len(values)} values for {X.shape[0]} rows."
                )
        arrays = check_ids(X, **{name: self.by_row[name] for name in _IDS})
        scale = [c for c in ordered_categories(self.y) or () if c in self.class_of]
        self.given = Samples(
            X, target, arrays, [*map(self.class_of.get, scale)] or None
        )

    def _read_classes(self) -> np.ndarray:
        if self.options.get("labels") is None:
            weights = self.options.get("weights")
            self.options["labels"] = labels_of(self.y, weights=weights)
        codes, labels = encode_ratings(self.y, self.options["labels"], None)
        self.classes, self.rated = _as_classes(labels), codes >= 0
        self.class_of = dict(zip(labels, self.classes.tolist(), strict=True))
        return self.classes[codes]

    def _read_numbers(self) -> np.ndarray:
        for name in _FOR_CLASSES & self.options.keys():
            if self.options.pop(name):
                rule = "{} is for classifiers, and does not apply to a regressor."
                raise TypeError(Message(rule, Option(name)))
        target = as_numbers(self.y, "y")
        self.classes, self.rated = np.empty(0), ~np.isnan(target)
        return target

    def _read_ids(
        self, columns: tuple[Column | None, ...], holders: list[object]
    ) -> None:
        X, keys = self.given.X, (*ID_COLUMNS, "order_column")
        given = dict(zip(keys, columns, strict=True))
        arrays = dict(zip(keys, self.by_row.values(), strict=False))
        absent = [k for k in keys if given[k] is None and arrays[k] is None]
        declared = declared_columns(X, dict.fromkeys(absent), *holders)
        self._note_columns("Taken from the estimator or cv", declared)
        given |= declared
        self.columns = resolve_columns(X, given, self.given.ids)
        by_name = {k: self.columns[k] for k in absent if given[k] is None}
        self._note_columns("Found by name", by_name)
        self.positions = id_positions(X, **self.columns)
        if "order_column" in self.positions:
            self.by_row["order"] = take_column(X, self.positions["order_column"])
        self.ids = self.given.find_ids(self.columns)
        if self.ids["items"] is None:
            raise ValueError(
                "Say what was rated: call its column 'item', set item_column, or pass items=."
            )
        self.by_row |= {name: ids and ids.values() for name, ids in self.ids.items()}

    def _note_columns(self, source: str, columns: Mapping[str, Column | None]) -> None:
        if found := [f"{k}={v!r}" for k, v in columns.items() if v is not None]:
            self.notes.append(f"{source}: {', '.join(found)}.")

    def _split(self, cv: Splitter) -> list[Fold]:
        """Return folds of the rated rows."""
        if cv is None or isinstance(cv, Integral):
            # It gets the ids as arrays, and must not find any that were turned off.
            off = without_search(dict.fromkeys(ID_COLUMNS))
            cv = ItemKFold(5 if cv is None else int(cv), **off)
        rated, given, ids = self.rated, self.given, self.ids
        rows = np.arange(len(rated))
        # Other splitters may hold positions, which count the unrated rows too.
        if isinstance(cv, ItemKFold) and not rated.all():
            rows = rows[rated]
            given = given.take(rows)
            ids = {k: v and v.take(rows) for k, v in ids.items()}
        folds = list_folds(check_cv(cv), given.X, given.y, ids)
        folds = [(rows[a][rated[rows[a]]], rows[b][rated[rows[b]]]) for a, b in folds]
        return [(train, test) for train, test in folds if len(test)]

    def _describe_folds(self) -> None:
        unit = "group" if self.ids["groups"] else "item"
        self.scheme: str | None = counted(len(self.folds), "fold")
        if leaks(self.folds, self.ids[f"{unit}s"]):
            leak = (
                f"cv puts some {unit}s in both the training and the test rows of a fold, "
                f"so epsilon does not hold for new {unit}s."
            )
            if not self.allow_seen_items:
                raise ValueError(
                    f"{leak} Leave cv out, or use ItemKFold. To score known {unit}s on "
                    f"purpose, as in a test of new raters, pass allow_seen_items=True."
                )
            self.notes.append(leak)
        else:
            self.scheme += f" that kept each {unit} whole"
        self.reported = ~self.rated  # The report counts these itself.
        self.reported[np.concatenate([test for _, test in self.folds])] = True
        if n := int((~self.reported).sum()):
            self.notes.append(f"Left out: {counted(n, 'row')} that cv never tests.")

    def _samples_for(
        self, name: str, estimator: Estimator, pass_ids: bool | str
    ) -> Samples:
        if not self.continuous:
            require_proba(estimator)
        if holds_frozen(estimator, anywhere=True):
            self.scheme = None
            warn(
                f"{name} holds a FrozenEstimator, which is never refitted. Unless it "
                f"was trained on other items than these, epsilon is too low."
            )
        X, y = self.given.X, self.given.y
        withheld = withheld_columns(estimator, X, self.columns, pass_ids, y)
        if withheld:
            names = frame_columns(X)
            dropped = listed(names[j] if names else j for j in withheld)
            advice = ""
            if self.positions.get("rater_column") in withheld:
                advice = " To let it tell raters apart, put RatingEncoder before it."
            note = "{} was not given these id columns: {}.{}"
            self.notes.append(Message(note, name, dropped, Either(advice)))
        samples = self.given.without(withheld, self.columns)
        # `labels` orders words. Other people's estimators get `y` in its own form.
        if self.classes.dtype.kind == "U" and holds_our_classifier(estimator):
            return replace(samples, scale=samples.scale or self.classes.tolist())
        return samples

    def report_arguments(self) -> dict[str, Any]:
        """Return what a report needs of the tested rows, and of the unrated ones."""
        rows = np.flatnonzero(self.reported)
        by_row = {name: take_rows(values, rows) for name, values in self.by_row.items()}
        arguments = {"y": self.y[rows], **by_row, **self.options}
        if self.continuous and self.scheme:  # Each was fitted on this very scale.
            arguments["allow"] = *check_allow(arguments.get("allow")), "wrong_scale"
        return arguments

    def study(self, predictions: np.ndarray | None = None) -> Study:
        """Return the study of the tested rows, with one estimator's `predictions` or none."""
        layout, options = read_options(
            self.report_arguments(), continuous=self.continuous
        )
        models = {} if predictions is None else {ONLY: predictions}
        return read_study(layout.pop("y"), models, layout, options)

    def check_options(self) -> None:
        """Raise the report's errors before any fit."""
        study = self.study()
        table = study.table
        if study.options.by is not None:
            read_subgroups(study.options.by, table.ratings)
        if (
            table.is_between or table.cells == "repeated"
        ) and not table.pairs.weight.any():
            raise ValueError(table.why_unpaired())
        refuse_doubtful_ratings(study)

    def fold_of_reported(self) -> np.ndarray:
        """Return the fold that tests each reported row."""
        fold = np.zeros(len(self.y), np.intp)
        for k, (_, test) in enumerate(self.folds):
            fold[test] = k
        return fold[self.reported]

    def predict(
        self,
        n_jobs: int | None,
        verbose: bool | int,
        trains: list[list[np.ndarray]] | None = None,
    ) -> list[np.ndarray]:
        """Return each estimator's held-out predictions for the reported rows."""
        progress = "Fitting folds" if verbose else None
        with self._keeping_warnings():
            tested, probas, texts = predict_held_out(
                self.tasks,
                self.folds,
                self.classes,
                held_out_values if self.continuous else held_out_proba,
                n_jobs=n_jobs,
                progress=progress,
                trains=trains,
            )
        self.text_columns = {column for text in texts for column in text}
        read = zip(self.names, texts, strict=False)  # Further `trains` repeat them.
        self.notes += [describe_text(name, text) for name, text in read if text]
        # An unrated row is never scored, so any row's prediction can fill its place.
        place = np.zeros(len(self.y), np.intp)
        place[tested] = np.arange(len(tested))
        return [proba[place[self.reported]] for proba in probas]

    def report(self, predictions: np.ndarray) -> CPMReport | ContinuousReport:
        """Return the report on one estimator's held-out `predictions`."""
        arguments = self.report_arguments()
        make = continuous_report if self.continuous else cpm_report
        return self.annotate(make(arguments.pop("y"), predictions, **arguments))

    def annotate(self, report: R) -> R:
        """Return `report` with the folds, notes and warnings of the cross-validation."""
        notes = []
        if self.scheme:
            notes.append(f"Predictions are held out, from {self.scheme}.")
            report = replace(report, settings=report.settings | {"cv": self.scheme})
        findings = [
            *findings_of("cross_validation", "warning", self.warnings),
            *report.findings,
            *findings_of("cross_validation", "note", [*notes, *self.notes]),
        ]
        return replace(report, findings=distinct(findings))


def _are_regressors(estimators: Mapping[str, Estimator]) -> bool:
    regressors = [name for name, model in estimators.items() if predicts_numbers(model)]
    if 0 < len(regressors) < len(estimators):
        raise TypeError(
            f"The regressors ({listed(regressors)}) cannot be compared with classifiers, "
            f"since the MSE and the Brier score measure different things. Compare each "
            f"kind by itself; CPMRegressor is CPMClassifier as a regressor."
        )
    return bool(regressors)


def _as_classes(labels: list[Any]) -> np.ndarray:
    """Return labels as an array that scikit-learn takes for classes."""
    same_type = len({isinstance(label, str) for label in labels}) == 1
    typed = np.array(labels, dtype=None if same_type else object)
    if not same_type or (typed.dtype.kind == "f" and (typed % 1).any()):
        return np.arange(len(labels))  # It refuses 3.5, and text mixed with numbers.
    return typed


def _recode_weights(estimator: Estimator, class_of: dict[Any, Any]) -> Estimator:
    """Key each ``class_weight`` in `estimator` by the classes that stand for its labels."""

    def recoded(name: str, value: Any) -> Any:
        if isinstance(value, list):
            return [recoded(name, entry) for entry in value]
        if not isinstance(value, dict):
            return value
        if name.endswith("class_weight") and value.keys() <= class_of.keys():
            return {class_of[label]: weight for label, weight in value.items()}
        return {key: recoded(str(key), entry) for key, entry in value.items()}

    if [*class_of] == [*class_of.values()]:
        return estimator
    params = estimator.get_params().items()
    changed = {k: recoded(k, v) for k, v in params if k.endswith(_MAY_HOLD_WEIGHTS)}
    return clone(estimator).set_params(**changed) if changed else estimator
