"""Columns called rater and item are ids, to every part of the package."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import BaggingClassifier, VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skcpm import (
    CarveOutSplit,
    CPMClassifier,
    CPMRegressor,
    CPMTemperatureCalibrator,
    RatingEncoder,
    cross_val_report,
    make_cpm_scorer,
)
from skcpm.datasets import make_ratings, read_ratings
from skcpm.metrics import true_collision_probability as true_cp
from skcpm.model_selection import ItemKFold
from skcpm.uncertainty import UncertaintyEstimator

STUDY = make_ratings(n_raters=6, n_items=50, retest_fraction=0.8, random_state=0)
X, y, FEATURES = STUDY.data, STUDY.target, STUDY.feature_names
IDS = {"rater_column": "rater", "item_column": "item"}
QUICK = {"max_epochs": 2, "n_members": 1, "random_state": 0}
BLIND = LogisticRegression(C=0.01)


def aware(*before, **ids):
    return make_pipeline(*before, RatingEncoder(**ids), BLIND)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
@pytest.mark.parametrize(
    "names", [("rater", "item"), ("rater_id", "Item ID"), ("RATER", "itemId")]
)
def test_any_spelling_gives_what_naming_the_columns_gives(names, convert):
    frame = convert(X.rename(columns=dict(zip(("rater", "item"), names, strict=True))))
    encoder = RatingEncoder().fit(frame)
    assert (encoder.rater_column_, encoder.item_column_) == names
    assert encoder.transform(frame) == approx(RatingEncoder(**IDS).fit_transform(X))
    for kind in (ItemKFold, CarveOutSplit):
        seed = {} if kind is ItemKFold else {"random_state": 0}
        bare, named = kind(2, **seed).split(frame), kind(2, **seed, **IDS).split(X)
        np.testing.assert_equal(list(bare), list(named))
    score = make_cpm_scorer("true_cp")(DummyClassifier().fit(frame, y), frame, y)
    assert score == approx(true_cp(y, raters=X["rater"], items=X["item"]))


@pytest.mark.filterwarnings("ignore::skcpm.exceptions.CPMWarning")
@pytest.mark.parametrize(
    "make",
    [
        lambda **ids: CPMClassifier(**QUICK, **ids),
        lambda **ids: CPMRegressor(**QUICK, **ids),
        lambda **ids: CPMTemperatureCalibrator(GaussianNB(), **ids),
        lambda **ids: CPMTemperatureCalibrator(aware(**ids), cv=2, **ids),
        lambda **ids: UncertaintyEstimator(BLIND, n_samples=2, random_state=0, **ids),
    ],
)
def test_an_estimator_shows_the_ids_that_it_found(make):
    assert not hasattr(make(), "item_column_")
    bare, named = make().fit(X, y), make(**IDS).fit(X, y)
    assert (bare.rater_column_, bare.item_column_) == ("rater", "item")
    method = "predict" if isinstance(bare, CPMRegressor) else "predict_proba"
    new = X.drop(columns="item")
    assert getattr(bare, method)(new) == approx(getattr(named, method)(X))
    off = make(rater_column=False).fit(X, y)
    assert (off.rater_column_, off.item_column_) == (None, "item")


def test_an_exact_name_wins_and_two_others_are_refused():
    assert RatingEncoder().fit(X.assign(item_id=1.5)).item_column_ == "item"
    two = X.assign(item_id=X["item"]).rename(columns={"item": "Item"})
    with pytest.raises(ValueError, match="'Item', 'item_id' could each.*item_column="):
        RatingEncoder().fit(two)
    assert RatingEncoder(item_column="item_id").fit(two).item_column_ == "item_id"


def test_false_and_another_role_keep_a_column_from_being_found():
    names = RatingEncoder(False, False).fit(X).get_feature_names_out()
    assert list(names) == list(X)
    swapped = RatingEncoder(rater_column="item").fit(X)
    assert (swapped.rater_column_, swapped.item_column_) == ("item", None)
    with pytest.raises(ValueError, match="must know what was rated"):
        next(ItemKFold(item_column=False).split(X))


def test_beside_an_array_a_column_is_an_id_only_if_it_holds_the_same_ids():
    model = CPMClassifier(**QUICK)
    assert model.fit(X, y, items=X["item"] + 100).item_column_ == "item"
    assert model.fit(X, y, items=X["item"] // 2).item_column_ is None


def epsilon(model, **options):
    return cross_val_report(model, X, y, cv=2, **options).epsilon


SCALE = make_column_transformer((StandardScaler(), FEATURES), remainder="passthrough")


@pytest.mark.parametrize(
    "around",
    [
        lambda **ids: aware(**ids),
        lambda **ids: aware(SimpleImputer().set_output(transform="pandas"), **ids),
        lambda **ids: GridSearchCV(aware(**ids), {}, cv=ItemKFold(2, **ids)),
        lambda **ids: VotingClassifier([("a", aware(**ids))], voting="soft"),
    ],
)
def test_a_report_passes_ids_on_to_an_estimator_that_finds_them(around):
    assert epsilon(around()) == approx(epsilon(around(**IDS), **IDS))


def test_ids_that_a_column_transformer_passes_through_are_found():
    model = aware(SCALE.set_output(transform="pandas"))
    assert epsilon(model) == approx(epsilon(aware(**IDS)))


@pytest.mark.parametrize(
    "model",
    [
        aware(StandardScaler()),
        aware(StandardScaler().set_output(transform="pandas")),
        aware(rater_column=False, item_column=False),
        BaggingClassifier(aware(), 2, random_state=0),
        VotingClassifier([("a", aware()), ("b", GaussianNB())], voting="soft"),
        CPMTemperatureCalibrator(BLIND, False, False),
    ],
)
@pytest.mark.filterwarnings("ignore::skcpm.exceptions.CPMWarning")
def test_a_report_keeps_ids_from_an_estimator_that_would_take_them_for_features(model):
    arrays = {"raters": X["rater"], "items": X["item"]}
    report = cross_val_report(model, X, y, cv=2)
    assert "Found by name: rater_column='rater', item_column='item'." in report.notes
    assert any("not given these id columns: 'rater', 'item'" in n for n in report.notes)
    if not isinstance(model, CPMTemperatureCalibrator):  # Which would take the raters.
        expected = cross_val_report(model, X[FEATURES], y, cv=2, **arrays)
        assert report.epsilon == approx(expected.epsilon)


def test_a_frozen_model_gets_the_ids_only_if_it_was_fitted_with_them():
    for frame in (X, X[FEATURES]):
        model = aware().fit(frame, y)
        calibrated = CPMTemperatureCalibrator(FrozenEstimator(model)).fit(X, y)
        np.testing.assert_array_equal(calibrated.predict(X), model.predict(frame))


def test_a_study_with_no_retests_is_told_to_turn_the_raters_off():
    first = ~X.duplicated(["rater", "item"])
    once, ratings = X[first], y[first]
    model = DummyClassifier().fit(once, ratings)
    with pytest.raises(ValueError, match="rater_column=False"):
        make_cpm_scorer("true_cp", item_column="item")(model, once, ratings)
    expected = true_cp(ratings, items=once["item"])
    pooled = make_cpm_scorer("true_cp", rater_column=False)(model, once, ratings)
    assert pooled == approx(expected)
    report = cross_val_report(model, once, ratings, rater_column=False)
    assert report.true_cp == approx(expected)


def test_the_file_reader_finds_the_same_names(tmp_path):
    path, features = tmp_path / "ratings.csv", tmp_path / "items.csv"
    path.write_text(
        "A study\n\nRater ID,item_id,rating\nann,a,1\nbob,a,2\nann,b,2\nbob,b,2\n"
    )
    features.write_text("size,itemId\n7,b\n5,a\n")
    table = read_ratings(path)
    assert list(table.raters) == ["ann", "bob", "ann", "bob"]
    assert list(table.items) == ["a", "a", "b", "b"]
    assert list(table.with_features(features).features["size"]) == [5, 5, 7, 7]
    assert read_ratings(path, rater=False).raters is None
    path.write_text("Item,item_id,rating\na,x,1\na,x,2\nb,y,2\n")
    with pytest.raises(ValueError, match="could each be the item.*item="):
        read_ratings(path)
    assert list(read_ratings(path, ignore="item_id").items) == ["a", "a", "b"]
