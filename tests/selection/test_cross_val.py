import numpy as np
import polars as pl
import pytest
from pytest import approx
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    ShuffleSplit,
    cross_val_predict,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

from skcpm import (
    CPMTemperatureCalibrator,
    RatingEncoder,
    cross_val_report,
    make_cpm_scorer,
)
from skcpm.exceptions import CPMWarning
from skcpm.metrics import cpm_report
from skcpm.model_selection import ItemKFold, compare_models

BLIND = LogisticRegression(C=0.01)
AWARE = make_pipeline(RatingEncoder("rater", "item"), BLIND)


class NeverFitted(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        raise AssertionError("The arguments should have been refused before any fit.")

    def predict_proba(self, X):
        raise AssertionError


@pytest.fixture(scope="module")
def blind_by_hand(study):
    cv = list(ItemKFold(5, **study.columns).split(study.data))
    features = study.data[study.feature_names]
    q = cross_val_predict(BLIND, features, study.target, cv=cv, method="predict_proba")
    return cpm_report(study.target, q, **study.ids)


def test_id_columns_are_kept_from_a_model_that_does_not_name_them(study, blind_by_hand):
    X = study.data.assign(rater="r" + study.data["rater"].astype(str))
    report = cross_val_report(BLIND, X, study.target, **study.columns)
    assert report.epsilon_interval == approx(blind_by_hand.epsilon_interval)
    assert "not given these id columns: 'rater', 'item'" in report.notes[1]
    assert "5 folds that kept each item whole" in report.methods()


@pytest.mark.parametrize(
    "form", ["polars", "numpy", "metadata", "parallel", "half stars"]
)
def test_the_form_of_the_input_changes_nothing(study, blind_by_hand, form):
    arguments = {"X": study.data, "y": study.target, **study.columns} | {
        "polars": {"X": pl.from_pandas(study.data), "y": pl.Series(study.target)},
        "numpy": {"X": study.data.to_numpy(), "rater_column": 0, "item_column": 1},
        "metadata": {
            "X": study.data[study.feature_names],
            **dict.fromkeys(study.columns),
            **study.ids,
        },
        "parallel": {"n_jobs": 2},
        "half stars": {"y": study.target / 2},
    }[form]
    assert cross_val_report(BLIND, **arguments).epsilon == approx(blind_by_hand.epsilon)


def test_a_model_that_names_an_id_column_gets_it(study):
    encode = make_column_transformer(
        (OneHotEncoder(), ["rater"]), remainder="passthrough"
    )
    report = cross_val_report(
        make_pipeline(encode, BLIND), study.data, study.target, **study.columns
    )
    assert report.epsilon_shared is None
    assert report.notes[1].endswith("id columns: 'item'.")


def test_positions_that_dropping_would_move_are_refused(study):
    model = make_pipeline(make_column_transformer(("passthrough", [2, 3])), BLIND)
    with pytest.raises(ValueError, match="pass_ids=True"):
        cross_val_report(model, study.data, study.target, **study.columns)
    report = cross_val_report(
        model, study.data, study.target, **study.columns, pass_ids=True
    )
    assert len(report.notes) == 1


def test_a_class_that_one_fold_alone_holds_gets_probability_zero():
    items = np.repeat(range(40), 2)
    y = np.r_[["rare", "b"], ["b"] * 78]
    report = cross_val_report(DummyClassifier(), items[:, None], y, items=items, cv=2)
    # The fold with the rare rating predicts "b" with 1, and the other with 39/40.
    assert report.cross_cp == approx((39 / 40 + 39 / 40) / 2)


def test_missing_ratings_are_left_out_and_counted(study):
    y, gone = study.target.astype(float), np.arange(len(study.target)) % 9 == 0
    y[gone] = np.nan
    report = cross_val_report(AWARE, study.data, y, **study.columns)
    clean = cross_val_report(AWARE, study.data[~gone], y[~gone], **study.columns)
    assert report.epsilon == approx(clean.epsilon)
    assert f"{gone.sum()} rows with no rating" in report.notes[0]


def test_folds_that_leak_items_are_refused_unless_that_is_meant(study):
    arguments = BLIND, study.data, study.target
    with pytest.raises(ValueError, match="ItemKFold.*allow_seen_items=True"):
        cross_val_report(*arguments, cv=KFold())
    is_known = study.data["rater"] < 6
    folds = [(np.flatnonzero(is_known), np.flatnonzero(~is_known))]
    report = cross_val_report(*arguments, cv=folds, allow_seen_items=True)
    assert any("does not hold for new items" in note for note in report.notes)
    assert "whole" not in report.methods()


def test_a_group_splitter_gets_the_items(study):
    report = cross_val_report(
        BLIND, study.data, study.target, **study.columns, cv=GroupKFold(3)
    )
    assert report.settings["cv"] == "3 folds that kept each item whole"


def test_one_split_reports_on_its_test_rows(study):
    cv = [next(ItemKFold(2, item_column="item").split(study.data))]
    report = cross_val_report(BLIND, study.data, study.target, **study.columns, cv=cv)
    assert report.design["n_ratings"] == len(cv[0][1])
    assert "never tests" in report.notes[1]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"item_column": False}, ValueError, "set item_column"),
        ({"cv": ShuffleSplit(random_state=0)}, ValueError, "more than one test set"),
        ({"cluster": "rater"}, ValueError, "cluster must be"),
        ({"weigths": "linear"}, TypeError, "weigths"),
        ({"from_counts": True}, TypeError, "does not apply"),
        ({"sample_weight": np.ones(1300)}, ValueError, "1200"),
        (
            {"item_column": None, "items": range(1200), "cells": "repeated"},
            ValueError,
            "twice",
        ),
    ],
)
def test_bad_arguments_are_refused_before_any_fit(study, options, error, message):
    with pytest.raises(error, match=message):
        cross_val_report(
            NeverFitted(), study.data, study.target, **study.columns | options
        )


def test_progress_shows_only_when_asked(study, capsys):
    for verbose in (False, True):
        cross_val_report(
            DummyClassifier(),
            study.data,
            study.target,
            **study.columns,
            verbose=verbose,
        )
        assert ("Fitting folds" in capsys.readouterr().err) == verbose


def test_models_are_compared_on_the_folds_of_a_report(study, blind_by_hand):
    models = {"shares": DummyClassifier(), "blind": BLIND}
    comparison = compare_models(models, study.data, study.target, **study.columns)
    assert comparison.to_frame().loc["blind", "epsilon"] == approx(
        blind_by_hand.epsilon
    )
    assert comparison.differences().loc["shares", "low"] > 0


@pytest.mark.parametrize(
    "steps",
    [
        [make_column_transformer(("passthrough", slice(2, 4)))],
        [make_column_transformer(("passthrough", [True] * 37))],
        [PCA(3), make_column_transformer(("passthrough", [0, 1]))],
    ],
)
def test_other_ways_of_picking_by_position_are_refused_too(study, steps):
    with pytest.raises(ValueError, match="pass_ids=True"):
        cross_val_report(
            make_pipeline(*steps, BLIND), study.data, study.target, **study.columns
        )


def test_a_frozen_model_is_not_called_held_out(study):
    frozen = FrozenEstimator(clone(AWARE).fit(study.data, study.target))
    with pytest.warns(CPMWarning, match="never refitted"):
        report = cross_val_report(frozen, study.data, study.target, **study.columns)
    assert "cross-validated" not in report.methods()
    assert report.notes == ()


def test_one_frozen_voter_is_enough_for_the_warning(study):
    frozen = FrozenEstimator(DummyClassifier().fit(study.data, study.target))
    voters = VotingClassifier([("old", frozen), ("new", BLIND)], voting="soft")
    with pytest.warns(CPMWarning, match="never refitted"):
        cross_val_report(voters, study.data, study.target, **study.columns, cv=2)


def test_ratings_that_are_all_missing_are_refused(study):
    y = np.full(len(study.target), np.nan)
    with pytest.raises(ValueError, match="every value is missing"):
        cross_val_report(BLIND, study.data, y, **study.columns)


def test_a_nested_calibrator_gets_the_items_for_its_folds(study):
    inner = CPMTemperatureCalibrator(DecisionTreeClassifier(random_state=0))
    told = clone(inner).set_params(item_column="item")
    reports = [
        cross_val_report(model, study.data, study.target, **study.columns, cv=2)
        for model in (told, inner, make_pipeline(inner))
    ]
    assert [report.gap for report in reports] == approx([reports[0].gap] * 3)


def test_a_nested_search_gets_the_columns_that_its_splitter_names(study):
    scoring = make_cpm_scorer("neg_brier", item_column="item")
    cv = ItemKFold(2, item_column="item")
    search = GridSearchCV(
        DummyClassifier(), {"strategy": ["prior"]}, cv=cv, scoring=scoring
    )
    report = cross_val_report(search, study.data, study.target, **study.columns, cv=2)
    assert "id columns: 'rater'." in report.notes[1]


def test_given_folds_count_the_unrated_rows_too(study):
    y = np.where(np.arange(len(study.target)) % 9 == 0, np.nan, study.target)
    folds = list(ItemKFold(3, item_column="item").split(study.data))
    report = cross_val_report(BLIND, study.data, y, **study.columns, cv=folds)
    assert report.design["n_ratings"] == np.isfinite(y).sum()
    assert report.warnings == ()
