"""A scorer stops on items that the model has seen, and on nothing else."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from joblib import parallel_config
from pytest import approx
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import BaggingClassifier, StackingClassifier, VotingClassifier
from sklearn.exceptions import FitFailedWarning
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.frozen import FrozenEstimator
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    GridSearchCV,
    HalvingGridSearchCV,
    HalvingRandomSearchCV,
    KFold,
    cross_val_score,
    cross_validate,
    learning_curve,
    train_test_split,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from skcpm import (
    CPMClassifier,
    CPMRegressor,
    CPMTemperatureCalibrator,
    RatingEncoder,
    make_cpm_scorer,
)
from skcpm.datasets import make_ratings
from skcpm.exceptions import SplitError
from skcpm.metrics import cpm_scorers, epistemic_error
from skcpm.model_selection import ItemKFold

pytestmark = pytest.mark.filterwarnings("ignore:Predictions vary between the repeats")


def simulate(seed):
    study = make_ratings(n_raters=6, n_items=60, retest_fraction=0.8, random_state=seed)
    frame = study.data.iloc[:, :8]
    trial = np.random.default_rng(seed).normal(size=len(frame))
    return frame.assign(trial=trial), study.target


(X, y), (OTHER, OTHER_Y) = simulate(0), simulate(1)
FEATURES = list(X)[2:]
TRAIN, TEST = train_test_split(np.arange(len(y)), random_state=0)
BRIER, EPSILON = make_cpm_scorer("neg_brier"), make_cpm_scorer("neg_epsilon")
BLIND, CV = LogisticRegression(C=0.01), ItemKFold(2)
AWARE = make_pipeline(RatingEncoder(), BLIND)
SEEN = "trained on .*ItemKFold.*allow_seen_items=True"


def net(**options):
    return CPMClassifier(max_epochs=2, n_members=1, random_state=0, **options)


def after(step, columns, rest="passthrough"):
    first = make_column_transformer(
        (step, columns), remainder=rest, verbose_feature_names_out=False
    )
    return make_pipeline(first.set_output(transform="pandas"), AWARE)


@pytest.fixture(params=[False, True], ids=["routing off", "routing on"])
def routing(request):
    with config_context(enable_metadata_routing=request.param):
        yield


ROUGH_PCA = PCA(2, svd_solver="randomized", n_oversamples=2, random_state=0)
MODELS = {
    "classifier": net(),
    "encoder": AWARE,
    "scaled": after(StandardScaler(), FEATURES),
    "PCA": after(PCA(), FEATURES[:-1]),
    "randomized PCA": after(ROUGH_PCA, FEATURES[:-1]),
    "PCA of a trial's feature too": after(PCA(3), FEATURES),
    "in a ColumnTransformer": make_pipeline(
        make_column_transformer((RatingEncoder(), list(X)[:5])), BLIND
    ),
    "search": GridSearchCV(AWARE, {}, cv=CV, scoring=BRIER),
    "calibrated": CalibratedClassifierCV(AWARE, cv=CV),
    "wrapper": CPMTemperatureCalibrator(GaussianNB(), cv=2),
    "voting": VotingClassifier([("a", AWARE)], voting="soft"),
    "stacking": StackingClassifier([("a", AWARE)], cv=CV),
    "bagging": BaggingClassifier(
        make_pipeline(RatingEncoder(0, 1), BLIND), 2, random_state=0
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_only_the_models_own_items_are_refused(name):
    model = clone(MODELS[name]).fit(X.iloc[TRAIN], y[TRAIN])
    model = pickle.loads(pickle.dumps(model))
    with pytest.raises(SplitError, match=SEEN):
        BRIER(model, X.iloc[TEST], y[TEST])
    known = make_cpm_scorer("neg_brier", allow_seen_items=True)
    for frame, ratings in [
        (X.iloc[TRAIN], y[TRAIN]),
        (X.iloc[TRAIN].assign(**{FEATURES[0]: 0.0}), y[TRAIN]),
        (OTHER.iloc[TEST], OTHER_Y[TEST]),
        (X.iloc[TEST].assign(item=X["item"] + 60), y[TEST]),
    ]:
        assert BRIER(model, frame, ratings) == known(model, frame, ratings)


def test_a_few_seen_items_are_found_among_another_studys():
    model = clone(AWARE).fit(X, y)
    mixed = pd.concat([X[X["item"] < 2], OTHER[OTHER["item"].between(2, 40)]])
    with pytest.raises(SplitError, match="trained on 2 of"):
        BRIER(model, mixed, y[: len(mixed)])


@pytest.mark.parametrize("form", ["text", "polars", "sparse", "no features"])
def test_seen_items_are_found_in_any_kind_of_table(form):
    def convert(frame):
        if form == "sparse":
            return sparse.csr_array(frame.to_numpy())
        if form == "no features":
            return frame[["rater", "item"]]
        kind = frame[FEATURES[0]].rank(method="dense").mod(7).map("kind {}".format)
        frame = frame[["rater", "item"]].map("secret {}".format).assign(kind=kind)
        return frame if form == "text" else pl.from_pandas(frame)

    def part(table, rows):
        return table.iloc[rows] if isinstance(table, pd.DataFrame) else table[rows]

    scorer = make_cpm_scorer("neg_brier", rater_column=0, item_column=1)
    model = make_pipeline(RatingEncoder(0, 1), BLIND)
    model.fit(part(convert(X), TRAIN), y[TRAIN])
    with pytest.raises(SplitError, match=SEEN):
        scorer(model, part(convert(X), TEST), y[TEST])
    if form != "no features":
        assert scorer(model, part(convert(OTHER), TEST), OTHER_Y[TEST]) < 0


def test_items_given_as_arrays_and_a_regressors_are_remembered():
    with (
        config_context(enable_metadata_routing=True),
        pytest.raises(SplitError, match=SEEN),
    ):
        cross_val_score(
            net(), X[FEATURES], y, scoring=BRIER, params={"items": X["item"]}
        )
    with pytest.raises(SplitError, match=SEEN):
        cross_val_score(CPMRegressor(max_epochs=2, n_members=1), X, y, scoring=EPSILON)


def test_a_frozen_models_items_count_as_well_as_its_calibrators():
    first, second = X["item"] < 20, X["item"].between(20, 39)
    frozen = FrozenEstimator(clone(AWARE).fit(X[first], y[first]))
    model = CPMTemperatureCalibrator(frozen).fit(X[second], y[second])
    for seen in (first, second):
        with pytest.raises(SplitError, match=SEEN):
            BRIER(model, X[seen][::2], y[seen][::2])
    assert BRIER(model, X[~first & ~second], y[~first & ~second]) < 0


def test_items_of_no_weight_were_not_trained_on():
    new = (X["item"] < 20).to_numpy()
    model = net().fit(X, y, sample_weight=~new)
    assert BRIER(model, X[new], y[new]) < 0
    assert BRIER(model, X, y) < 0


@pytest.mark.filterwarnings("ignore::skcpm.exceptions.CPMWarning")
@pytest.mark.parametrize("by", ["rows", "raters", "items"])
def test_partial_fit_adds_to_the_digest(by):
    train, ratings, model = X.iloc[TRAIN], y[TRAIN], net()
    keys = {"rows": TRAIN % 3, "raters": train["rater"], "items": train["item"] % 3}[by]
    if by == "raters":  # With one row an item, the trial's feature seems constant.
        keys = keys + 6 * train.duplicated(["rater", "item"])
    for key in [*np.unique(keys)] * 2:
        model.partial_fit(
            train[keys == key], ratings[keys == key], classes=np.unique(y)
        )
    assert BRIER(model, train, ratings) < 0
    assert BRIER(model, X.assign(item=X["item"] + 60), y) < 0
    with pytest.raises(SplitError, match=SEEN):
        BRIER(model, X.iloc[TEST], y[TEST])
    with pytest.raises(SplitError, match=SEEN):
        BRIER(model, train[::2], ratings[::2])


def test_the_digest_is_small_and_holds_nothing_in_the_clear():
    def pickled(n_items):
        names = [f"patient {k}" for k in range(n_items)]
        frame = pd.DataFrame({"item": names, "size": np.arange(n_items) / 2})
        return pickle.dumps(RatingEncoder().fit(frame))

    assert len(pickled(2000)) - len(pickled(1000)) <= 16 * 1000
    assert b"patient" not in pickled(10)


@pytest.mark.parametrize(
    ("backend", "scoring"),
    [("sequential", EPSILON), ("threading", cpm_scorers()), ("loky", EPSILON)],
)
def test_a_refusal_stops_a_search_under_the_default_error_score(backend, scoring):
    cv = KFold(3, shuffle=True, random_state=0)
    search = GridSearchCV(AWARE, {}, cv=cv, scoring=scoring, refit=False, n_jobs=2)
    with parallel_config(backend), pytest.raises(SplitError, match=SEEN):
        search.fit(X, y)


def test_a_refusal_is_an_ordinary_error_where_no_tool_would_hide_it():
    with pytest.raises(ValueError, match=SEEN):
        cross_val_score(AWARE, X, y, scoring=BRIER, error_score="raise")
    inner = GridSearchCV(AWARE, {}, scoring=BRIER, error_score="raise")
    with pytest.raises(SplitError, match=SEEN):
        cross_val_score(inner, X, y, cv=CV)


def test_a_fold_with_no_pairs_stops_the_run_for_any_estimator():
    with pytest.raises(SplitError, match="No cell of this fold.*ItemKFold"):
        cross_val_score(DummyClassifier(), X, y, cv=KFold(20), scoring=EPSILON)


@pytest.mark.filterwarnings("ignore:One or more of the test scores")
def test_a_candidate_that_merely_fails_gets_nan():
    grid = {"logisticregression__C": [-1, 0.01]}
    with pytest.warns(FitFailedWarning):
        search = GridSearchCV(AWARE, grid, cv=CV, scoring=EPSILON).fit(X, y)
    assert np.isnan(search.cv_results_["mean_test_score"]).tolist() == [True, False]


@pytest.mark.usefixtures("routing")
@pytest.mark.parametrize(
    "name", ["encoder", "calibrated", "voting", "stacking", "bagging"]
)
def test_training_and_test_scores_are_those_of_the_metric(name):
    options = {"return_train_score": True, "return_estimator": True, "params": {}}
    result = cross_validate(MODELS[name], X, y, cv=CV, scoring=EPSILON, **options)
    model = result["estimator"][0]
    for side, rows in zip(("train", "test"), next(CV.split(X)), strict=True):
        part = X.iloc[rows]
        ids = {"raters": part["rater"], "items": part["item"]}
        expected = epistemic_error(y[rows], model.predict_proba(part), **ids)
        assert result[f"{side}_score"][0] == approx(-expected)


@pytest.mark.usefixtures("routing")
@pytest.mark.parametrize("name", ["encoder", "calibrated"])
def test_tools_that_subsample_rows_get_their_training_scores(name):
    model, options = MODELS[name], {"cv": CV, "scoring": BRIER, "random_state": 0}
    _, *scores = learning_curve(
        model, X, y, train_sizes=[0.6], shuffle=True, params={}, **options
    )
    prefix = "estimator__" if name == "calibrated" else ""
    grid = {f"{prefix}logisticregression__C": [0.01, 0.02]}
    for halving in (HalvingGridSearchCV, HalvingRandomSearchCV):
        search = halving(model, grid, min_resources=400, **options)
        if halving is HalvingRandomSearchCV:
            search.set_params(n_candidates=2)
        results = search.fit(X, y).cv_results_
        scores += [results["mean_train_score"], results["mean_test_score"]]
    assert all((np.asarray(score) < 0).all() for score in scores)


@pytest.mark.filterwarnings("ignore::skcpm.exceptions.CPMWarning")
def test_an_incremental_learning_curve_gets_its_training_scores():
    options = {"exploit_incremental_learning": True, "train_sizes": [0.5, 1.0]}
    _, train, test = learning_curve(net(), X, y, cv=CV, scoring=BRIER, **options)
    assert (np.r_[train, test] < 0).all()


@pytest.mark.usefixtures("routing")
@pytest.mark.parametrize("name", ["encoder", "calibrated"])
def test_permutation_importance_takes_neg_brier_and_refuses_neg_epsilon(name):
    model, options = clone(MODELS[name]).fit(X, y), {"n_repeats": 1, "random_state": 0}
    found = permutation_importance(model, X, y, scoring=BRIER, **options)
    assert found.importances_mean[0] > 0  # Knowing the rater helps.
    with pytest.raises(ValueError, match='shuffles the id columns.*"neg_brier"'):
        permutation_importance(model, X, y, scoring=EPSILON, **options)
    polars = permutation_importance(
        model, pl.from_pandas(X), y, scoring=BRIER, **options
    )
    assert polars.importances_mean == approx(found.importances_mean)


@pytest.mark.parametrize(
    ("model", "kind"),
    [
        (BaggingClassifier(net(), 2), "item"),
        (BaggingClassifier(make_pipeline(RatingEncoder(None, 1), BLIND), 2), "rater"),
        (make_pipeline(StandardScaler(), AWARE), "item"),
        (make_pipeline(PCA(), AWARE), "item"),
        (make_pipeline(StandardScaler(), CPMTemperatureCalibrator(BLIND)), "item"),
    ],
)
@pytest.mark.filterwarnings("ignore::skcpm.exceptions.CPMWarning")
def test_ids_that_our_estimator_took_for_features_stop_the_run(model, kind):
    with pytest.raises(SplitError, match=f"took the {kind} ids.*{kind}_column=[01]"):
        cross_val_score(model, X, y, cv=CV, scoring=BRIER)


def look_up(frame):
    return X.groupby("item")[FEATURES].first().loc[frame["item"]].to_numpy()


@pytest.mark.parametrize(
    "first",
    [
        make_column_transformer(("passthrough", FEATURES)),
        make_column_transformer(
            (OneHotEncoder(), ["rater"]), ("passthrough", FEATURES)
        ),
        FunctionTransformer(look_up),
    ],
)
def test_ids_that_were_dropped_encoded_or_looked_up_are_no_features(first):
    scores = cross_val_score(make_pipeline(first, AWARE), X, y, cv=CV, scoring=BRIER)
    assert (scores < 0).all()
