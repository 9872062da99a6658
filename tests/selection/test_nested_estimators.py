"""Ids inside scikit-learn's searches, ensembles and curves, with routing on and off."""

import warnings

import numpy as np
import pytest
import torch
from joblib import parallel_config
from pytest import approx
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    HalvingGridSearchCV,
    TunedThresholdClassifierCV,
    learning_curve,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skcpm import CPMClassifier, RatingEncoder, cross_val_report, make_cpm_scorer
from skcpm._calling.id_columns import withheld_columns
from skcpm._messages import Message, Option
from skcpm.datasets import make_ratings
from skcpm.exceptions import CPMWarning
from skcpm.model_selection import ItemKFold

STUDY = make_ratings(n_raters=6, n_items=50, retest_fraction=0.8, random_state=0)
X, y, FEATURES = STUDY.data, STUDY.target, STUDY.data[STUDY.feature_names]
IDS = {"rater_column": "rater", "item_column": "item"}
ARRAYS = {"raters": X["rater"].to_numpy(), "items": X["item"].to_numpy()}
CV = ItemKFold(2, **IDS)
BLIND = LogisticRegression(C=0.01)
AWARE = make_pipeline(RatingEncoder(**IDS), BLIND)


@pytest.fixture(params=[False, True], ids=["routing off", "routing on"])
def routing(request):
    with config_context(enable_metadata_routing=request.param):
        yield


def net(**options):
    return CPMClassifier(max_epochs=3, n_members=1, random_state=0, **options)


def from_arrays(model):
    return cross_val_report(model, FEATURES, y, cv=2, **ARRAYS)


def from_columns(model, **options):
    return cross_val_report(model, X, y, cv=2, **IDS, **options)


@pytest.mark.usefixtures("routing")
def test_arrays_of_ids_reach_the_model_splitter_and_scorer_of_a_search():
    options = {"cv": ItemKFold(2), "scoring": make_cpm_scorer("neg_brier")}
    search = GridSearchCV(make_pipeline(net()), {}, error_score="raise", **options)
    assert from_arrays(search).epsilon == approx(from_arrays(net()).epsilon)


@pytest.mark.usefixtures("routing")
@pytest.mark.parametrize("ensemble", [VotingClassifier, StackingClassifier])
def test_raters_that_an_ensemble_cannot_pass_on_are_reported(ensemble):
    def around(member):
        model = ensemble([("a", member), ("b", make_pipeline(RatingEncoder(), BLIND))])
        options = {"voting": "soft"} if ensemble is VotingClassifier else {"cv": 2}
        return model.set_params(**options)

    with pytest.warns(CPMWarning) as caught:
        report = from_arrays(around(net()))
    assert "CPMClassifier is fitted without raters" in str(caught[0].message)
    assert str(caught[0].message) in report.warnings
    # The advice works.
    named = around(net(**IDS)).set_params(b=AWARE)
    assert from_columns(named).epsilon_shared is None


@pytest.mark.usefixtures("routing")
def test_an_inner_group_splitter_gets_the_groups_or_else_the_items():
    search = GridSearchCV(BLIND, {}, cv=GroupKFold(2), error_score="raise")
    assert from_arrays(search).epsilon == approx(from_arrays(BLIND).epsilon)
    calibrated = CalibratedClassifierCV(BLIND, cv=GroupKFold(2))
    by_group = from_columns(calibrated, groups=ARRAYS["items"])
    assert by_group.epsilon == approx(from_columns(calibrated).epsilon)


@pytest.mark.usefixtures("routing")
def test_an_estimator_that_supports_no_routing_is_fitted_without_ids():
    boost = AdaBoostClassifier(n_estimators=2, random_state=0)
    voting = VotingClassifier([("a", boost)], voting="soft")
    assert from_columns(voting).epsilon == approx(from_columns(boost).epsilon)


@pytest.mark.parametrize(
    "model",
    [
        GridSearchCV(GaussianNB(), {}, cv=CV),
        GridSearchCV(make_pipeline(StandardScaler(), GaussianNB()), {}, cv=CV),
        VotingClassifier([("a", AWARE), ("b", GaussianNB())], voting="soft"),
    ],
)
def test_ids_that_another_part_needs_are_not_features_in_silence(model):
    with pytest.warns(CPMWarning) as caught:
        from_columns(model)
    assert "GaussianNB takes the id columns 'rater', 'item'" in str(caught[0].message)


def test_dropping_the_ids_inside_a_search_gives_the_plain_result():
    drop = make_column_transformer(("drop", ["rater", "item"]), remainder="passthrough")
    search = GridSearchCV(make_pipeline(drop, BLIND), {}, cv=CV)
    assert from_columns(search).epsilon == approx(from_columns(BLIND).epsilon)


def test_the_names_of_steps_and_options_are_not_columns():
    voting = VotingClassifier([("rater", BLIND), ("item", "drop")])
    assert withheld_columns(voting, X, IDS, "auto") == [0, 1]
    words = make_column_transformer((CountVectorizer(analyzer="word"), "text"))
    frame, columns = X.rename(columns={"item": "word"}), {"item_column": "word"}
    assert withheld_columns(make_pipeline(words, BLIND), frame, columns, "auto") == [1]


def test_a_column_transformer_may_prefix_the_ids():
    def epsilon(prefix):
        scale = make_column_transformer(
            (StandardScaler(), list(FEATURES)),
            remainder="passthrough",
            verbose_feature_names_out=bool(prefix),
        )
        encode = RatingEncoder(f"{prefix}rater", f"{prefix}item")
        model = make_pipeline(scale, encode, BLIND).set_output(transform="pandas")
        return cross_val_report(model, X, y, cv=2).epsilon

    assert epsilon("remainder__") == approx(epsilon(""))


def test_columns_that_the_estimator_or_cv_names_need_not_be_repeated():
    report = cross_val_report(AWARE, X, y, cv=2)
    assert report.epsilon == from_columns(AWARE).epsilon
    assert any("rater_column='rater', item_column='item'" in n for n in report.notes)
    assert cross_val_report(BLIND, X, y, cv=CV).epsilon == from_columns(BLIND).epsilon


def test_ids_gathered_from_a_data_loader_keep_items_whole():
    items = np.arange(120) % 30
    for train, test in ItemKFold(3).split(items, items=list(torch.tensor(items))):
        assert not set(items[train]) & set(items[test])


def test_series_in_another_order_than_x_are_refused():
    ratings = X.assign(y=y).sort_values("item")["y"]
    with pytest.raises(ValueError, match=r"y.loc\[X.index\]"):
        cross_val_report(BLIND, X, ratings, cv=2, **IDS)
    with pytest.raises(ValueError, match="X and items have the same index"):
        next(ItemKFold().split(X, items=X["item"][::-1]))


@pytest.mark.usefixtures("routing")
def test_tools_that_subsample_rows_are_told_to_use_neg_brier():
    def curve(name):
        options = {"scoring": make_cpm_scorer(name, **IDS), "error_score": "raise"}
        return learning_curve(
            AWARE, X, y, cv=CV, train_sizes=[0.3], params={}, **options
        )

    with pytest.raises(ValueError, match='learning_curve.*"neg_brier"'):
        curve("neg_epsilon")
    assert -1 < curve("neg_brier")[2].mean() < 0
    grid = {"logisticregression__C": [1e-6, 0.03]}
    scoring = make_cpm_scorer("neg_brier", **IDS)
    search = HalvingGridSearchCV(AWARE, grid, cv=CV, scoring=scoring, random_state=0)
    assert search.fit(X, y).best_params_ == {"logisticregression__C": 0.03}


@pytest.mark.usefixtures("routing")
def test_a_threshold_is_tuned_by_item_but_not_by_a_cpm_scorer():
    tuned, high = TunedThresholdClassifierCV(AWARE, cv=CV), y > np.median(y)
    assert tuned.fit(X, high).best_score_ > 0.5
    with pytest.raises(AttributeError, match="threshold.*balanced_accuracy"):
        tuned.set_params(scoring=make_cpm_scorer("neg_brier", **IDS)).fit(X, high)


@pytest.mark.usefixtures("routing")
def test_bagging_is_told_to_give_positions():
    with pytest.raises(ValueError, match="BaggingClassifier.*position"):
        BaggingClassifier(AWARE, 2).fit(X, y)
    bag = BaggingClassifier(
        make_pipeline(RatingEncoder(0, 1), BLIND), 2, random_state=0
    )
    assert from_columns(bag).epsilon_shared is None  # It tells raters apart.


@pytest.mark.parametrize("backend", ["sequential", "threading", "loky"])
def test_warnings_from_workers_reach_the_caller_and_the_report(backend):
    class Complains(
        ClassifierMixin, BaseEstimator
    ):  # Local, so that it is pickled whole.
        def fit(self, X, y):
            warnings.warn(
                Message("Raise {}.", Option("w", 2)), CPMWarning, stacklevel=1
            )
            warnings.warn("Not converged.", ConvergenceWarning, stacklevel=1)
            warnings.warn("Not a number.", RuntimeWarning, stacklevel=1)
            self.classes_ = np.unique(y)
            return self

        def predict_proba(self, X):
            return np.full((len(X), len(self.classes_)), 1 / len(self.classes_))

    with parallel_config(backend), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        # loky says so when it replaces a worker that earlier tests left idle or large.
        warnings.filterwarnings("ignore", "A worker stopped")
        report = from_columns(Complains(), n_jobs=2)
    assert [(str(w.message), w.category) for w in caught] == [
        ("Raise w=2.", CPMWarning),
        ("Not converged.", ConvergenceWarning),
        ("Not a number.", RuntimeWarning),
    ]
    assert caught[0].filename == __file__
    assert report.warnings[0].values == (Option("w", 2),)
