import numpy as np
import polars as pl
import pytest
from pytest import approx
from sklearn import config_context
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import KFold, cross_val_predict, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from skcpm import (
    CPMTemperatureCalibrator,
    RatingEncoder,
    fit_cpm_temperature,
    make_cpm_scorer,
)
from skcpm.datasets import make_ratings
from skcpm.metrics import collision_gap
from skcpm.model_selection import ItemKFold


# The checks' data are random or separable, which is just where no root exists.
@pytest.mark.filterwarnings("ignore:No .*temperature closes the gap")
@parametrize_with_checks([CPMTemperatureCalibrator(LogisticRegression())])
def test_follows_the_sklearn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "estimator",
    [GaussianNB(), DecisionTreeClassifier(random_state=0), RidgeClassifier()],
)
def test_the_gap_closes_on_new_items_and_predict_is_unchanged(estimator):
    study = make_ratings(n_raters=3, n_items=1200, random_state=0)
    X, y, new = study.data, study.target + 1, study.data["item"] >= 600
    model = CPMTemperatureCalibrator(estimator, "rater", "item").fit(X[~new], y[~new])
    assert collision_gap(y[new], model.predict_proba(X[new])) == approx(0, abs=0.025)
    features = X[study.feature_names]
    alone = estimator.fit(features[~new], y[~new]).predict(features[new])
    assert np.array_equal(model.predict(X[new]), alone)
    assert np.array_equal(
        model.classes_[model.predict_proba(X[new]).argmax(axis=1)], alone
    )


@pytest.mark.parametrize("form", ["pandas", "polars", "numpy", "metadata"])
def test_temperatures_come_from_folds_by_item(study, form):
    features, base = study.data[study.feature_names], LogisticRegression(C=0.1)
    cv = list(ItemKFold(5, **study.columns).split(study.data))
    logits = cross_val_predict(
        base, features, study.target, cv=cv, method="decision_function"
    )
    expected = fit_cpm_temperature(logits, study.target, **study.ids)
    X, columns, ids = {
        "pandas": (study.data, ("rater", "item"), {}),
        "polars": (pl.from_pandas(study.data), ("rater", "item"), {}),
        "numpy": (study.data.to_numpy(), (0, 1), {}),
        "metadata": (features, (), study.ids),
    }[form]
    model = CPMTemperatureCalibrator(base, *columns).fit(X, study.target, **ids)
    assert model.temperatures_ == approx(expected.temperatures_)
    scores = base.fit(features, study.target).decision_function(features)
    found = model.predict_proba(X, raters=ids.get("raters"))
    assert found == approx(
        expected.predict_proba(scores, study.ids["raters"]), abs=1e-6
    )


def test_routed_ids_give_what_columns_give(study):
    base, options = (
        LogisticRegression(C=0.1),
        {"y": study.target, "error_score": "raise"},
    )
    as_columns = cross_val_score(
        CPMTemperatureCalibrator(base, "rater", "item"),
        study.data,
        cv=ItemKFold(2, **study.columns),
        scoring=make_cpm_scorer("neg_epsilon", **study.columns),
        **options,
    )
    with config_context(enable_metadata_routing=True):
        routed = cross_val_score(
            CPMTemperatureCalibrator(base),
            study.data[study.feature_names],
            cv=ItemKFold(2),
            scoring=make_cpm_scorer("neg_epsilon"),
            params=study.ids,
            **options,
        )
    assert routed == approx(as_columns)


def test_a_frozen_pipeline_keeps_its_ids_and_is_not_refitted(study):
    X, y, new = study.data, study.target, study.data["item"] >= 40
    fitted = make_pipeline(RatingEncoder("rater", "item"), LogisticRegression(C=0.1))
    logits = fitted.fit(X[~new], y[~new]).decision_function(X[new])
    model = CPMTemperatureCalibrator(FrozenEstimator(fitted), "rater", "item").fit(
        X[new], y[new]
    )
    ids = {name: values[new] for name, values in study.ids.items()}
    assert model.temperature_ == approx(
        fit_cpm_temperature(logits, y[new], **ids).temperature_
    )


def test_classes_absent_from_training_or_calibration_stay_aligned():
    frozen = FrozenEstimator(DummyClassifier().fit([[0]] * 12, list("aaaaaaaaaccd")))
    model = CPMTemperatureCalibrator(frozen).fit([[0]] * 10, list("aaaaaabccc"))
    a, b, c, d = model.predict_proba([[0]])[0]
    assert model.classes_.tolist() == list("abcd")
    assert a > c > d > b == 0


def test_folds_that_leak_items_are_refused(study):
    model = CPMTemperatureCalibrator(GaussianNB(), item_column="item", cv=KFold(2))
    with pytest.raises(ValueError, match="an item on both sides"):
        model.fit(study.data, study.target)


def test_pairwise_scores_are_refused():
    X, y = np.arange(30.0)[:, None], np.repeat([0, 1, 2], 10)
    with pytest.raises(ValueError, match='decision_function_shape="ovr"'):
        CPMTemperatureCalibrator(SVC(decision_function_shape="ovo")).fit(X, y)
