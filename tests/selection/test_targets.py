"""Cross-validation and the wrappers fit the model that ``fit(X, y)`` would."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

from skcpm import (
    CPMClassifier,
    CPMRegressor,
    CPMTemperatureCalibrator,
    cross_val_report,
    make_cpm_scorer,
)
from skcpm.datasets import make_ratings
from skcpm.exceptions import CPMWarning
from skcpm.metrics import epistemic_error
from skcpm.model_selection import ItemKFold
from skcpm.uncertainty import EpistemicErrorEstimator, UncertaintyEstimator

IDS = {"rater_column": "rater", "item_column": "item"}
WORDS = ["never", "seldom", "sometimes", "often", "always"]
STUDY = make_ratings(n_raters=8, n_items=50, retest_fraction=0.6, random_state=0)
X = STUDY.data.iloc[:, :6].sample(frac=1, random_state=0)
CODES = STUDY.target[X.index]
ORDERED = pd.Series(pd.Categorical.from_codes(CODES, WORDS, ordered=True), X.index)
FOLDS = list(ItemKFold(2, **IDS).split(X))
NET = CPMClassifier(**IDS, max_epochs=8, regularization="light", random_state=0)


def fitted_by_hand(y):
    proba = np.zeros((len(y), len(WORDS)))
    for train, test in FOLDS:
        proba[test] = NET.fit(X.iloc[train], y.iloc[train]).predict_proba(X.iloc[test])
    return epistemic_error(y, proba, raters=X["rater"], items=X["item"])


def test_cross_validation_keeps_the_order_of_the_scale():
    def epsilon(y, **options):
        return cross_val_report(NET, X, y, cv=FOLDS, **options).epsilon

    expected, words = fitted_by_hand(ORDERED), ORDERED.astype(str)
    assert epsilon(ORDERED) == approx(expected)
    assert epsilon(ORDERED, labels=sorted(WORDS)) == approx(expected)
    assert epsilon(words, labels=WORDS) == approx(expected)
    assert epsilon(words) == approx(fitted_by_hand(words)) != expected


def test_unused_points_and_missing_ratings_leave_the_order_usable():
    y = ORDERED.cat.add_categories("without fail").mask(X["item"] == 0)
    search = GridSearchCV(DummyClassifier(), {"strategy": ["prior"]}, cv=2)
    reports = [cross_val_report(search, X, v, **IDS) for v in (y, y.astype(object))]
    assert reports[0].epsilon == approx(reports[1].epsilon)


def test_labels_do_not_change_the_type_of_y_for_other_estimators():
    class TakesArrays(DummyClassifier):
        def fit(self, X, y):
            assert isinstance(y, np.ndarray)
            return super().fit(X, y)

    cross_val_report(TakesArrays(), X, ORDERED.astype(str), labels=WORDS, **IDS)


@pytest.mark.parametrize(
    "wrapper",
    [
        CPMTemperatureCalibrator(NET, cv=2),
        UncertaintyEstimator(NET),
        EpistemicErrorEstimator(NET, cv=2),
    ],
)
def test_a_wrapper_keeps_the_order_of_the_scale(wrapper):
    inner = wrapper.fit(X, ORDERED).estimator_
    assert inner.predict_proba(X) == approx(NET.fit(X, ORDERED).predict_proba(X))


def test_the_advice_on_votes_leads_to_their_brier_score():
    # Each item has three votes for 0 and one for 1, so the best Brier score is 3/8.
    frame = pd.DataFrame({"item": np.arange(80) // 2, "size": 1.0, "y": [0, 1] * 40})
    votes, advice = np.tile([3, 1], 40), r"frame\.loc\[frame\.index\.repeat\(votes\)\]"
    X, y, ids = frame[["item", "size"]], frame["y"], {"item_column": "item"}
    model = DummyClassifier().fit(X, y, sample_weight=votes)
    scorer = make_cpm_scorer("neg_brier", **ids)
    assert scorer(model, X, y, sample_weight=votes) == approx(-3 / 8)
    with pytest.raises(ValueError, match=advice):
        cross_val_report(model, X, y, sample_weight=votes, **ids)
    with pytest.raises(TypeError, match=advice):
        cross_val_report(model, X[::2], votes.reshape(-1, 2), from_counts=True, **ids)
    rows = frame.loc[frame.index.repeat(votes)]
    assert scorer(model, rows[X.columns], rows["y"]) == approx(-3 / 8)


def test_a_classifier_given_a_slider_names_the_regressor():
    slider = 20 * CODES + np.random.default_rng(0).integers(20, size=len(X))
    with pytest.warns(CPMWarning, match="slider, use CPMRegressor"):
        NET.fit(X, slider)
    for model in (NET, CPMTemperatureCalibrator(NET)):
        with pytest.raises(ValueError, match="slider, use CPMRegressor"):
            model.fit(X, slider / 100)
    regressor = CPMRegressor(n_bins=30, max_epochs=1, **IDS).fit(X, slider)
    assert len(regressor.classifier_.classes_) == 30


def test_many_numbered_classes_are_no_slider_if_raters_agree_on_them():
    NET.fit(X, X["item"])
    votes = pd.DataFrame({"item": np.arange(100) // 2, "size": 1.0})
    y = np.random.default_rng(0).permutation(100) % 50
    model = CPMClassifier(item_column="item", max_epochs=1)
    model.fit(votes, y, sample_weight=np.tile([9, 1], 50))


@pytest.mark.parametrize("searched", [False, True])
def test_class_weights_are_keyed_by_the_ratings_on_a_scale_of_half_points(searched):
    def epsilon(y, weights):
        model = LogisticRegression(class_weight=weights)
        if searched:
            grid = {"class_weight": [weights]}
            model = GridSearchCV(LogisticRegression(), grid, cv=2)
        return cross_val_report(model, X, y, cv=FOLDS, **IDS).epsilon

    halves = 1 + CODES / 2
    assert epsilon(halves, {1: 3, 2.5: 2}) == approx(epsilon(CODES, {0: 3, 3: 2}))
    assert epsilon(halves, {1: 3}) == approx(epsilon(CODES, {0: 3}))
