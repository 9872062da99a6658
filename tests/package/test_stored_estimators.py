"""The estimators, scorers and splitters that ``stored/write.py`` pickled work as they did."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone, is_regressor

# The stored models are tiny and barely trained, which the package rightly points out.
pytestmark = pytest.mark.filterwarnings("ignore::skcpm.exceptions.CPMWarning")


def assert_responds_as_stored(model, stored):
    X, y = stored["test"]
    for method, expected in stored["responses"].items():
        np.testing.assert_allclose(getattr(model, method)(X), expected, atol=1e-5)
    if stored["score"] is not None:
        assert model.score(X, y) == pytest.approx(stored["score"], abs=1e-5)


@pytest.mark.stored("estimators/*.pickle")
def test_an_estimator_predicts_and_scores_as_it_did(stored):
    assert_responds_as_stored(stored["model"], stored)


@pytest.mark.stored("estimators/*.pickle")
def test_an_estimator_can_be_pickled_again(stored):
    assert_responds_as_stored(pickle.loads(pickle.dumps(stored["model"])), stored)


@pytest.mark.stored("estimators/*.pickle")
def test_an_estimator_and_its_clone_fit_alike(stored):
    model, (X, _) = stored["model"], stored["test"]
    cloned = clone(model).fit(*stored["train"])
    model.fit(*stored["train"])
    for method in stored["responses"]:
        expected = getattr(cloned, method)(X)
        np.testing.assert_allclose(getattr(model, method)(X), expected, atol=1e-5)


@pytest.mark.stored("estimators/*classifier*.pickle")
def test_a_classifier_goes_on_learning(stored):
    model, (X, _) = stored["model"], stored["test"]
    raters, n_epochs = np.copy(model.raters_), model.n_iter_
    proba = model.partial_fit(*stored["train"]).predict_proba(X)
    assert not np.allclose(proba, stored["responses"]["predict_proba"])
    np.testing.assert_array_equal(model.raters_, raters)
    model.set_params(warm_start=True).fit(*stored["train"])
    assert model.n_iter_ > n_epochs + 1


@pytest.mark.stored("estimators/classifier.pickle", "estimators/regressor.pickle")
def test_a_model_of_raters_adapts_to_a_new_one(stored):
    model, (X, y) = stored["model"], stored["test"]
    predict = model.predict if is_regressor(model) else model.predict_proba
    before = predict(X.assign(rater=99))
    model.adapt(X.assign(rater=99), y)
    assert not np.allclose(predict(X.assign(rater=99)), before)
    assert_responds_as_stored(model, stored)


@pytest.mark.stored("scorers/*.pickle")
def test_scorers_score_as_they_did(stored):
    scores = {
        name: scorer(stored["model"], *stored["test"])
        for name, scorer in stored["scorers"].items()
    }
    assert scores == pytest.approx(stored["scores"], abs=1e-9)


@pytest.mark.stored("splitters/*.pickle")
def test_a_splitter_splits_as_it_did(stored):
    splits = list(stored["cv"].split(*stored["data"]))
    np.testing.assert_equal(splits, stored["splits"])


@pytest.mark.stored("temperatures/*.pickle")
def test_temperatures_scale_as_they_did(stored):
    proba = stored["temperature"].predict_proba(*stored["inputs"])
    np.testing.assert_allclose(proba, stored["proba"])
