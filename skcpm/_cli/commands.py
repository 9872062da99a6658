"""What each command computes. Only `demo`, `evaluate` and `predict` import torch."""

from argparse import Namespace
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import cross_val_predict

import skcpm
from skcpm._analysis.results import storable
from skcpm._cli import model
from skcpm._cli.label import label as label
from skcpm._cli.questions import by_question
from skcpm._cli.subgroups import read_by
from skcpm._reports.base import Report
from skcpm.datasets import RatingTable, make_ratings
from skcpm.metrics import (
    continuous_report,
    cpm_report,
    judge_report,
    reliability_report,
)
from skcpm.model_selection import ItemKFold

_INTERVALS = (
    "weights",
    "cluster",
    "confidence_level",
    "first_ratings",
    "stopping",
    "allow",
)
_ESTIMAND = (*_INTERVALS, "cells", "agreement")


def _options(
    args: Namespace, ratings: RatingTable, names: tuple[str, ...]
) -> dict[str, Any]:
    given = {name: getattr(args, name) for name in names}
    return given | {"by": read_by(args, ratings)}


def _model_options(args: Namespace, ratings: RatingTable) -> dict[str, Any]:
    options = _options(args, ratings, _ESTIMAND) | _measures(args)
    return options if args.continuous else options | {"diagnose": True}


def _measures(args: Namespace) -> dict[str, Any]:
    if not args.continuous:
        return {"measures": args.measures or "auto"}
    if args.measures:
        raise ValueError("--measures is for classes: leave it out with --continuous.")
    return {}


def _with_own_ids(report: Report, ratings: RatingTable) -> Report:
    """Name the diagnosed items as the file does: by its row, or by several columns."""
    if not report.settings.get("diagnose"):
        return report
    table, origin, items = report._tables["items"], ratings._origin, ratings.items
    if items is None:
        names = [f"row {origin.table.row(origin.rows[i])}" for i in table["item"]]
    elif items.ndim == 2:
        keys = set(pd.DataFrame(items).itertuples(index=False, name=None))
        spelt = {repr(key): storable(key) for key in keys}
        names = [spelt.get(name) or name for name in table["item"]]
    else:
        return report
    return replace(report, _tables=report._tables | {"items": table | {"item": names}})


@by_question
def reliability(args: Namespace, ratings: RatingTable) -> Report:
    """Report how well the raters agree."""
    report = continuous_report if args.continuous else reliability_report
    return report(**ratings, **_options(args, ratings, _INTERVALS), **_measures(args))


@by_question
def score(args: Namespace, ratings: RatingTable) -> Report:
    """Report on stored predictions."""
    report = continuous_report if args.continuous else cpm_report
    return _with_own_ids(report(**ratings, **_model_options(args, ratings)), ratings)


@by_question
def judge(args: Namespace, ratings: RatingTable) -> Report:
    """Report whether each judge is as good as a rater."""
    options = _options(args, ratings, (*_INTERVALS, "margin", "continuous"))
    return judge_report(**ratings, **options)


def evaluate(args: Namespace, ratings: RatingTable) -> Report:
    """Report on the default model's predictions for items that it has not seen."""
    run = model.Evaluation(args, ratings)

    def command(args: Namespace, part: RatingTable) -> Report:
        return _with_own_ids(run.report(part, **_model_options(args, part)), part)

    report = by_question(command)(args, ratings)
    run.save_predictions()
    return report


def predict(args: Namespace, ratings: RatingTable) -> model.Summary:
    """Write the default model's predictions for the unrated items."""
    return model.predict(args, ratings)


def demo(args: Namespace, ratings: None) -> Report:
    """Report on a small simulated study, and set the truth beside the estimate."""
    study = make_ratings(
        n_raters=20, n_items=120, retest_fraction=0.5, random_state=args.seed
    )
    X, y = study.data, study.target
    small = skcpm.CPMClassifier(
        n_members=1,
        validation_fraction=0.2,
        max_epochs=100,
        random_state=args.seed,
    )
    proba = cross_val_predict(small, X, y, cv=ItemKFold(3), method="predict_proba")
    first = ~X.duplicated(["rater", "item"]).to_numpy()  # Each cell counts once.
    p, q = study.proba[first], proba[first]
    ids = {"raters": X["rater"], "items": X["item"]}
    report = cpm_report(y, proba, measures="auto", diagnose=True, **ids)
    return report.with_notes(
        "These ratings are simulated, and a small CPMClassifier predicted each item "
        "without having seen it. The estimates use the ratings alone, but here the "
        f"truth is known: True-CP is {np.square(p).sum(axis=1).mean():.4f} and epsilon "
        f"is {np.square(p - q).sum(axis=1).mean():.4f}.",
        "Next, with your own file: skcpm reliability RATINGS.csv",
    )
