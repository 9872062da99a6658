import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx
from scipy import sparse
from sklearn import config_context
from sklearn.compose import ColumnTransformer
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

from skcpm import CPMClassifier, RatingEncoder, make_cpm_scorer
from skcpm.exceptions import CPMWarning
from skcpm.metrics import cpm_scorers, epistemic_error
from skcpm.model_selection import ItemKFold


def aware(*columns):
    return make_pipeline(RatingEncoder(*columns), LogisticRegression(C=0.05))


@pytest.fixture(scope="module")
def by_hand(study):
    """Minus epsilon of each of three folds, with no scorer involved."""
    X, y, scores = study.data, study.target, []
    for train, test in ItemKFold(3, item_column="item").split(X):
        q = (
            aware("rater", "item")
            .fit(X.iloc[train], y[train])
            .predict_proba(X.iloc[test])
        )
        scores.append(
            -epistemic_error(y[test], q, **{k: v[test] for k, v in study.ids.items()})
        )
    return scores


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("container", ["pandas", "polars", "numpy"])
def test_scorers_work_with_any_table_and_routing_on_or_off(
    study, by_hand, container, routing
):
    convert = {"pandas": pd.DataFrame, "polars": pl.from_pandas, "numpy": np.asarray}
    rater, item = (0, 1) if container == "numpy" else ("rater", "item")
    scorer = make_cpm_scorer("neg_epsilon", rater_column=rater, item_column=item)
    with config_context(enable_metadata_routing=routing):
        scores = cross_val_score(
            aware(rater, item),
            convert[container](study.data),
            study.target + 1,
            cv=ItemKFold(3, item_column=item),
            scoring=pickle.loads(pickle.dumps(scorer)),
            params={},  # scikit-learn 1.6.0 cannot route without it.
            error_score="raise",
        )
    assert scores == approx(by_hand, abs=1e-6)


def test_ids_as_metadata_reach_the_splitter_the_scorer_and_the_model(study):
    options = {"y": study.target, "error_score": "raise"}
    settings = {"max_epochs": 5, "random_state": 0}
    as_columns = cross_val_score(
        CPMClassifier(**settings, **study.columns),
        study.data,
        cv=ItemKFold(3, **study.columns),
        scoring=make_cpm_scorer("neg_epsilon", **study.columns),
        **options,
    )
    with config_context(enable_metadata_routing=True):
        routed = cross_val_score(
            make_pipeline(CPMClassifier(**settings)),
            study.data[study.feature_names],
            cv=ItemKFold(3),
            scoring=make_cpm_scorer("neg_epsilon"),
            params=study.ids,
            **options,
        )
    assert routed == approx(as_columns)


@pytest.mark.filterwarnings("ignore:Cross-CP and Pred-CP are not matched")
def test_every_scorer_has_its_value_worked_by_hand():
    X = np.tile([[0, 0], [0, 0], [1, 1], [1, 1]], (20, 1)) + [
        [0, 2 * (k // 4)] for k in range(80)
    ]
    y = ["a", "a", "a", "b"] * 20
    model = DummyClassifier().fit(X, y)  # Always (0.75, 0.25).
    X[:, 0] += 5
    scores = {
        k: s(model, X, y) for k, s in cpm_scorers(rater_column=0, item_column=1).items()
    }
    assert scores == approx(
        {
            "neg_epsilon": 0.125,
            "true_cp": 0.5,
            "cross_cp": 0.625,
            "pred_cp": 0.625,
            "neg_brier": -0.375,
            "neg_cpm_loss": -(0.125**2),
            "machine_accuracy": 0.75,
            "machine_confidence": 0.75,
            "matched_epsilon": -0.125,
        }
    )


@pytest.mark.filterwarnings("ignore:Cross-CP and Pred-CP are not matched")
def test_a_dict_of_scorers_takes_sample_weight_with_routing_off(study):
    search = GridSearchCV(
        DummyClassifier(),
        {"strategy": ["most_frequent", "prior"]},
        cv=ItemKFold(3, item_column="item"),
        scoring=cpm_scorers(**study.columns),
        refit="neg_epsilon",
        error_score="raise",
    )
    search.fit(study.data, study.target, sample_weight=1.0 + study.data["rater"])
    assert search.best_params_ == {"strategy": "prior"}


def test_a_scorer_takes_metadata_under_another_name(study):
    scorer = make_cpm_scorer("true_cp", item_column="item").set_score_request(
        raters="who"
    )
    options = {"cv": ItemKFold(3, item_column="item"), "error_score": "raise"}
    arguments = DummyClassifier(), study.data, study.target
    with config_context(enable_metadata_routing=True):
        routed = cross_validate(
            *arguments, scoring=scorer, params={"who": study.ids["raters"]}, **options
        )
    direct = cross_val_score(
        *arguments, scoring=make_cpm_scorer("true_cp", **study.columns), **options
    )
    assert routed["test_score"] == approx(direct)


def test_plain_folds_that_part_retests_are_caught(study):
    scorer = make_cpm_scorer("neg_epsilon", **study.columns)
    model = DummyClassifier().fit(study.data, study.target)
    with pytest.raises(ValueError, match="No cell of this fold is repeated.*ItemKFold"):
        cross_val_score(
            model, study.data, study.target, cv=5, scoring=scorer, error_score="raise"
        )
    with pytest.warns(CPMWarning, match="only 2 cells.*ItemKFold"):
        scorer(model, study.data[:962], study.target[:962])


def test_a_class_absent_from_training_has_probability_zero():
    model = DummyClassifier().fit([[0]] * 2, ["a", "c"])
    scorer = make_cpm_scorer("cross_cp", item_column=0)
    assert scorer(model, [[5], [6]], ["b", "c"]) == 0.25


def test_a_scorer_weights_near_misses_in_the_order_of_labels():
    model = DummyClassifier().fit([[0]], ["mid"])
    options = {"item_column": 0, "weights": "linear"}
    scorer = make_cpm_scorer("cross_cp", labels=["low", "mid", "top", "max"], **options)
    assert scorer(model, [[5], [6]], ["low", "max"]) == approx(0.5)
    with pytest.raises(ValueError, match="order of the scale"):
        make_cpm_scorer("cross_cp", **options)(model, [[5], [6]], ["low", "max"])


@pytest.mark.parametrize(
    "convert", [np.array, pd.DataFrame, pl.DataFrame, sparse.csr_array]
)
def test_with_no_ids_equal_rows_are_one_cell(convert):
    twins = [[[k, np.nan, 0.0], [k, -np.nan, -0.0]] for k in range(40)]
    X, y = convert(np.reshape(twins, (80, 3))), [0, 0, 0, 1] * 20
    with pytest.warns(CPMWarning, match="equal rows of X as one cell"):
        assert make_cpm_scorer("true_cp")(DummyClassifier().fit(X, y), X, y) == 0.5


def test_a_classifier_without_probabilities_is_pointed_to_the_calibrator():
    with pytest.raises(TypeError, match="CPMTemperatureCalibrator"):
        make_cpm_scorer("neg_brier")(LinearSVC(), [[0]], [0])


def test_ids_that_an_earlier_step_touched_are_caught(study):
    X = study.data.assign(kind=study.data["item"] % 2)
    with pytest.raises(ValueError, match="has a scaler touched it"):
        make_pipeline(StandardScaler(), RatingEncoder(0, 1)).fit(X)
    with pytest.raises(ValueError, match="no column names.*set_output"):
        make_pipeline(StandardScaler(), RatingEncoder("rater")).fit(X)
    one_hot = OneHotEncoder(sparse_output=False)
    columns = ColumnTransformer([("kind", one_hot, ["kind"])], remainder="passthrough")
    with pytest.warns(CPMWarning, match="0s and 1s.*by name"):
        make_pipeline(columns, RatingEncoder(0)).fit(X)
    with pytest.raises(ValueError, match="verbose_feature_names_out=False"):
        make_pipeline(
            columns.set_output(transform="pandas"), RatingEncoder("rater")
        ).fit(X)


def test_a_parallel_search_over_w_is_the_same_for_any_table(study):
    scores = []
    for X in (study.data, pl.from_pandas(study.data), study.data.to_numpy()):
        ids = {"rater_column": 0, "item_column": 1}
        search = GridSearchCV(
            make_pipeline(CPMClassifier(max_epochs=3, random_state=0, **ids)),
            {"cpmclassifier__w": [0, 100]},
            cv=ItemKFold(2, **ids),
            scoring=make_cpm_scorer("neg_epsilon", **ids),
            error_score="raise",
            n_jobs=2,
        ).fit(X, study.target)
        assert search.predict_proba(X).sum(axis=1) == approx(1)
        scores.append(search.cv_results_["mean_test_score"])
    assert np.ptp(scores, axis=0) == approx(0, abs=1e-6)
    assert scores[0][0] != scores[0][1]
