"""The commands that train the default model: `evaluate` and `predict`."""

import sys
from argparse import Namespace
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from joblib import cpu_count
from sklearn.base import BaseEstimator
from sklearn.preprocessing import FunctionTransformer

import skcpm
from skcpm._analysis.arguments import RatingArguments
from skcpm._analysis.checks import refuse_doubtful_ratings
from skcpm._analysis.results import Finding, findings_of
from skcpm._analysis.study import Options, read_study
from skcpm._calling.methods import spread_columns
from skcpm._checks import counted, listed, warn
from skcpm._cli.outputs import check_fits, write_table
from skcpm._cli.questions import one_table
from skcpm._data.table import row_codes
from skcpm._features.text import describe_text, embed, is_text
from skcpm._held_out import Fold
from skcpm._io.questions import classes_rated, varies
from skcpm._reports.base import Report
from skcpm.datasets import RatingTable
from skcpm.model_selection import ItemKFold
from skcpm.model_selection._by_question import folds_within, shared_folds
from skcpm.model_selection._learning_curve import run_learning_curve
from skcpm.model_selection._validation_run import CrossValidation

_ROLES = ("rater", "item", "group", "order")


class Training:
    """The ratings as the model takes them.

    `X` holds the ids and, in "features", a row number in `given`. The model's
    preprocessor looks each distinct row up once, so no rating copies its item's features.
    """

    def __init__(self, args: Namespace, ratings: RatingTable) -> None:
        assert ratings._features is not None
        self.X, self.rows = ratings._long_form()
        self.y = self.X.pop("rating")
        self.given, used, _ = ratings._features
        codes = row_codes(self.given)  # Equal rows get the number of the first of them.
        first = np.unique(codes, return_index=True)[1]
        self.X["features"] = first[codes][used[self.rows]]
        roles = [role for role in ("rater", "item", "group") if role in self.X]
        self.ids: dict[str, Any] = {f"{role}_column": role for role in roles}
        self._args, self._embedded = args, self._columns_to_embed(args.text_model)

    def _columns_to_embed(self, text_model: str | None) -> dict[str, bool]:
        """Return the columns for `text_model`, and whether each is free text too."""
        if text_model is None:
            return {}
        strings = self.given.select_dtypes(exclude="number")
        texts = {name: is_text(c, len(c)) for name, c in strings.items()}
        # Single words are too short to be free text, but a pretrained model knows them.
        varied = strings.nunique() > self.X["item"].nunique() / 2
        if columns := {
            name: text for name, text in texts.items() if text or varied[name]
        }:
            return columns
        raise ValueError(
            "--text-model needs a column of text. Name it with --features."
        )

    def model(self, **params: Any) -> BaseEstimator:
        """Return the default model, unfitted."""
        features = self.given
        if self._embedded:
            columns = [features[name] for name in self._embedded]
            vectors = embed(
                columns, self._args.text_model, progress=sys.stderr.isatty()
            )
            words = [name for name, text in self._embedded.items() if not text]
            features = pd.concat([features.drop(columns=words), vectors], axis=1)
        lookup = FunctionTransformer(_look_up, kw_args={"features": features})
        params = self.ids | {"random_state": self._args.seed} | params
        kind = skcpm.CPMRegressor if self._args.continuous else skcpm.CPMClassifier
        return kind(preprocessor=lookup, **params)

    def notes(self, text_columns: Collection[Any]) -> list[str]:
        """Say which features the model got, and how it took them."""
        names, read = list(self.given), {*text_columns, *self._embedded}
        levels = [
            n for n in self.given.select_dtypes(exclude="number") if n not in read
        ]
        used = f"Features used ({len(names):,}): {', '.join(names[:50])}"
        used += f", ... {names[-1]}." if len(names) > 50 else "."
        used += f" Taken as categories: {', '.join(levels)}." if levels else ""
        embedded = (
            f"Embedded with {self._args.text_model}: {', '.join(self._embedded)}."
        )
        return [used, embedded] if self._embedded else [used]


def _look_up(X: pd.DataFrame, features: pd.DataFrame) -> pd.DataFrame:
    return features.iloc[X["features"]]


def _refuse_one_answer(ratings: RatingTable) -> None:
    if not any(map(varies, ratings._by_question().values())):
        classes = listed(classes_rated(ratings))
        raise ValueError(f"Every rating is {classes}: a model has nothing to learn.")


class Evaluation:
    """Cross-validates the default model on each question, with the same folds for all."""

    def __init__(self, args: Namespace, ratings: RatingTable) -> None:
        _refuse_one_answer(ratings)
        self.args, self.ratings = args, ratings
        self.predictions: dict[Any, pd.DataFrame] = {}

    def _splitter(self, X: pd.DataFrame) -> ItemKFold:
        ids = {f"{role}_column": role for role in _ROLES[:3] if role in X}
        return ItemKFold(
            self.args.folds, **ids, shuffle=True, random_state=self.args.seed
        )

    @cached_property
    def _shared_folds(self) -> tuple[np.ndarray, list[Fold]]:
        """Return the question of each rating, and the folds of all the ratings."""
        parts = self.ratings._by_question()
        frames = [part._long_form()[0] for part in parts.values()]
        X = pd.concat(frames, ignore_index=True).drop(columns="order", errors="ignore")
        y, number = (
            X.pop("rating"),
            np.arange(len(parts)).repeat(list(map(len, frames))),
        )
        X = X.astype({role: str for role in X if X[role].dtype == object})
        run: Any = {}, X, y, _columns_of(X), self._splitter(X), "auto", {}
        return number, shared_folds(number, *run)

    def _folds(self, question: Any, X: pd.DataFrame) -> Any:
        if question is None:
            return self._splitter(X)
        number, folds = self._shared_folds
        own = list(self.ratings._by_question()).index(question)
        return folds_within(np.flatnonzero(number == own), folds)

    def report(self, ratings: RatingTable, **options: Any) -> Report:
        """Report on the predictions of one question's `ratings`, for unseen items."""
        args, data = self.args, Training(self.args, ratings)
        question = next(
            q for q, p in self.ratings._by_question().items() if p is ratings
        )
        # A model that knows the rater could beat the ceiling of one that does not.
        blind = {"rater_column": False} if args.agreement == "between_raters" else {}
        if args.save_predictions:
            keys, lines = _prediction_keys(ratings, data, by_rater=not blind)
            check_fits(
                args.save_predictions, len(keys) * len(self.ratings._by_question())
            )
        if options["by"] is not None:
            options["by"] = options["by"].iloc[data.rows].reset_index(drop=True)
        run = CrossValidation(
            {"The model": data.model(**blind)},
            data.X,
            data.y,
            _columns_of(data.X),
            self._folds(question, data.X),
            "auto",
            options | {"labels": dict(ratings).get("labels")},
        )
        report, proba = _cross_validate(run, args)
        if args.save_predictions:
            means = _as_frame(proba, run.options["labels"]).groupby(lines).mean()
            self.predictions[question] = keys.join(means)
        seed = f"The model and the folds have --seed {args.seed}."
        return report.with_notes(*data.notes(run.text_columns), seed)

    def save_predictions(self) -> None:
        """Write the held-out predictions of all questions, if they were asked for."""
        if self.predictions:
            table = one_table(self.ratings, self.predictions)
            write_table(table, self.args.save_predictions, overwrite=self.args.force)


def _columns_of(X: pd.DataFrame) -> tuple[str | None, ...]:
    return tuple(role if role in X else None for role in _ROLES)


def _cross_validate(run: CrossValidation, args: Namespace) -> tuple[Report, np.ndarray]:
    """Return the report, and the held-out predictions."""
    n_jobs, verbose = args.jobs if args.jobs > 0 else cpu_count(), sys.stderr.isatty()
    if args.learning_curve:
        return run_learning_curve(run, args.seed, n_jobs, verbose)
    run.check_options()
    (proba,) = run.predict(min(args.folds, n_jobs), verbose)
    return run.report(proba), proba


def _prediction_keys(
    ratings: RatingTable, data: Training, *, by_rater: bool
) -> tuple[pd.DataFrame, np.ndarray]:
    """Return the ids of the distinct predictions, and each rating's position in them."""
    keys = ratings._origin.id_columns("item")
    if keys.columns.empty:
        raise ValueError(
            "--save-predictions needs item ids, by which to match the predictions to the "
            "ratings. Give the ratings a column of ids, and name it with --item."
        )
    keys = keys.iloc[data.rows].reset_index(drop=True)

    def vary() -> bool:
        return data.X["features"].groupby(row_codes(keys)).nunique().max() > 1

    for role in ("rater", "order"):
        if (role == "rater" and by_rater) or vary():
            more = ratings._origin.id_columns(role).iloc[data.rows]
            keys = keys.join(more.reset_index(drop=True))
    if vary():
        warn(
            "The features differ between repeats, which only --order can tell apart, so "
            "--save-predictions holds the mean prediction of the repeats."
        )
    return keys.drop_duplicates(ignore_index=True), row_codes(keys)


def _as_frame(predictions: np.ndarray, labels: Sequence[Any] | None) -> pd.DataFrame:
    """Name the columns as `score` finds them; continuous ratings have no `labels`."""
    names = [f"p_{label}" for label in labels] if labels else ["prediction"]
    return pd.DataFrame(predictions, columns=names)


@dataclass(frozen=True)
class Summary:
    """What `predict` and `label` print in place of a report."""

    headline: str
    findings: tuple[Finding, ...]

    def __str__(self) -> str:
        warnings = [
            f"Warning: {f.text}" for f in self.findings if f.outcome == "warning"
        ]
        notes = [f.text for f in self.findings if f.outcome == "note"]
        return "\n  - ".join([self.headline, *warnings, *notes])


def predict(args: Namespace, ratings: RatingTable) -> Summary:
    """Train on the rated items, and write each question's predictions for the others."""
    _refuse_one_answer(ratings)
    parts = ratings._by_question()
    data = {question: Training(args, part) for question, part in parts.items()}
    unrated = {q: _unrated(args, parts[q], data[q]) for q in parts}
    unrated = {q: (keys, new) for q, (keys, new) in unrated.items() if len(keys)}
    if not unrated:
        raise ValueError(
            f"Every row of {args.item_features} has ratings, so none is left to predict. "
            f"For the rated ones, use `skcpm evaluate` with --save-predictions."
        )
    check_fits(args.out, n_rows := sum(len(keys) for keys, _ in unrated.values()))
    n_ratings = counted(sum(len(data[question].X) for question in unrated), "rating")
    who = "The model was" if None in parts else "A model for each question was"
    tables = {}
    notes = [
        f"{who} trained on {n_ratings}{'' if None in parts else ' in all'}, with --seed "
        f"{args.seed}. `skcpm evaluate` tells how good it is."
    ]
    for question, (keys, new) in unrated.items():
        own, labels = data[question], parts[question].labels
        if args.continuous:
            layout, options = (
                RatingArguments(allow=args.allow),
                Options(continuous=True),
            )
            refuse_doubtful_ratings(read_study(own.y, {}, layout, options))
        if varies(parts[question]):
            predictions = _predict_one(own, new, labels, notes)
        else:
            only = own.y.iloc[0]
            predictions = np.tile(
                [1.0 * (c == only) for c in labels] or only, (len(new), 1)
            )
            notes.append(
                f"Every rating of {question!r} is {only}, so that is predicted."
            )
        tables[question] = keys.join(_as_frame(predictions, labels))
    write_table(one_table(ratings, tables), args.out, overwrite=args.force)
    is_average = all(new["rater"].max() < 0 for _, new in unrated.values())
    whom = " for the average rater" if is_average and ratings.raters is not None else ""
    headline = f"Wrote {counted(n_rows, 'prediction')}{whom} to {args.out}."
    return Summary(headline, tuple(findings_of("training", "note", notes)))


def _predict_one(
    data: Training, new: pd.DataFrame, labels: list[Any], notes: list[str]
) -> np.ndarray:
    """Return the predictions for one question's `new` rows, and add to the `notes`."""
    X = data.X.drop(columns="order", errors="ignore")
    if "rater" in X:
        X["rater"] = pd.factorize(X["rater"])[0]
    model = data.model(verbose=sys.stderr.isatty())
    X_new = new.reindex(columns=X.columns, fill_value=0)
    predictions = _fit_and_predict(model, X, data.y, X_new, labels)
    notes += data.notes(model.text_columns_)
    if model.text_columns_:
        notes.append(describe_text("The model", model.text_columns_))
    return predictions


def _fit_and_predict(
    model: Any, X: pd.DataFrame, y: pd.Series, X_new: pd.DataFrame, labels: list[Any]
) -> np.ndarray:
    if not labels:
        return model.fit(X, y).predict(X_new)
    # Codes, since scikit-learn takes no half points, and so that the scale keeps its order.
    codes = pd.Index(labels, dtype=object).get_indexer(y.astype(object))
    are_words = isinstance(
        labels[0], str
    )  # Whose codes must not be taken for a slider.
    model.fit(X, pd.Categorical(codes, ordered=True) if are_words else codes)
    return spread_columns(
        model.predict_proba(X_new), model.classes_, range(len(labels))
    )


def _unrated(
    args: Namespace, ratings: RatingTable, data: Training
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the ids to write, and for each its row of features and its rater's code."""
    assert ratings._features is not None
    assert ratings._features.keys is not None
    rows = np.setdiff1d(np.arange(len(data.given)), ratings._features.rows[data.rows])
    keys, raters = (
        ratings._features.keys.iloc[rows],
        ratings._origin.id_columns("rater"),
    )
    if raters.columns.empty and args.per_rater:
        raise ValueError("--per-rater needs to know who rated: name them with --rater.")
    codes = np.full(
        len(rows), -1
    )  # An unknown rater gets the average one's prediction.
    if not raters.columns.empty:
        known, name = raters.iloc[data.rows].drop_duplicates(), raters.columns[0]
        if args.per_rater and name not in keys:
            keys, rows = keys.merge(known, how="cross"), rows.repeat(len(known))
        if name in keys:
            codes = pd.Index(known[name].map(str)).get_indexer(keys[name].map(str))
    return keys.reset_index(drop=True), pd.DataFrame({"features": rows, "rater": codes})
