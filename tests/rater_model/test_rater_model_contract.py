import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import ColumnTransformer
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import estimator_checks_generator

from skcpm import RaterModel, cross_val_report, make_cpm_scorer
from skcpm.datasets import make_ratings
from skcpm.exceptions import CPMWarning

KINDS = ["auto", "graded", "confusion"]
# "auto" fits both kinds. A list, since scikit-learn 1.6 would hand pytest a generator.
CHECKS = [*estimator_checks_generator(RaterModel(rater_column=0, item_column=1))]
FRACTIONS_AS_IDS = (
    "check_sample_weight_equivalence_on_dense_data",
    "check_classifiers_one_label_sample_weights",
)
STUDY = make_ratings(n_raters=6, n_items=40, n_classes=3, random_state=0)
X, Y = STUDY.data[["rater", "item"]], STUDY.target
WORDS = np.array(["low", "medium", "high"])


# The checks' tiny random tables draw these two warnings.
@pytest.mark.filterwarnings(
    "ignore:.*column of 0s and 1s", "ignore:No item has two raters"
)
@pytest.mark.parametrize(
    ("estimator", "check"),
    CHECKS,
    ids=[check.func.__name__ for _, check in CHECKS],
)
def test_follows_sklearn_contract(estimator, check):
    name = check.func.__name__
    if name in FRACTIONS_AS_IDS:
        pytest.xfail(
            "The check's X holds fractions, which are no ids. See the next test."
        )
    if name == "check_positive_only_tag_during_fit" and sklearn.__version__ == "1.6.0":
        pytest.xfail("The check itself fails on an X of integers.")
    check(estimator)


@pytest.mark.parametrize("kind", KINDS)
def test_a_weight_counts_ratings(kind):
    weight = np.random.default_rng(0).integers(3, size=len(Y)) * (X["item"] > 0)
    rows = np.arange(len(Y)).repeat(weight)
    weighted = RaterModel(kind).fit(X, Y, sample_weight=weight)
    repeated = RaterModel(kind).fit(X.iloc[rows], Y[rows])
    assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X))
    pd.testing.assert_frame_equal(weighted.item_traits_, repeated.item_traits_)


@pytest.fixture(scope="module")
def expected():
    return RaterModel("graded").fit(X, Y).predict_proba(X)


@pytest.mark.parametrize(
    ("table", "columns"),
    [
        (STUDY.data, {}),
        (
            pl.DataFrame(
                {"item": X["item"].to_numpy(), "rater": X["rater"].to_numpy()}
            ),
            {},
        ),
        (X.set_axis(["Rater ID", "item_id"], axis=1), {}),
        (X.astype(str).astype("category"), {}),
        (X.set_axis(["w", "t"], axis=1), {"rater_column": "w", "item_column": "t"}),
        (X.to_numpy(float)[:, ::-1], {"rater_column": 1, "item_column": 0}),
        (X.astype(str).to_numpy().tolist(), {"rater_column": 0, "item_column": 1}),
    ],
    ids=["features", "polars", "names", "categories", "given", "array", "list"],
)
def test_every_container_gives_the_same_fit(table, columns, expected):
    model = RaterModel("graded", **columns).fit(table, Y)
    assert_allclose(model.predict_proba(table), expected)


@pytest.mark.parametrize("table", [X.to_numpy(), X.rename(columns={"rater": "worker"})])
def test_ids_that_cannot_be_found_are_not_guessed(table):
    with pytest.raises(ValueError, match="set rater_column.*soft_labels"):
        RaterModel().fit(table, Y)


@pytest.mark.parametrize("kind", KINDS)
def test_the_order_of_rows_and_a_pickle_change_nothing(kind):
    model = RaterModel(kind).fit(X, Y)
    other = pickle.loads(pickle.dumps(RaterModel(kind).fit(X[::-1], Y[::-1])))
    assert_array_equal(other.predict_proba(X), model.predict_proba(X))
    pd.testing.assert_frame_equal(other.item_traits_, model.item_traits_)


@pytest.mark.parametrize(
    ("y", "labels"),
    [
        (WORDS[Y], WORDS),
        (pd.Series(pd.Categorical(WORDS[Y], WORDS, ordered=True)), None),
    ],
)
def test_a_scale_of_words_keeps_its_order_but_the_columns_are_sorted(
    y, labels, expected
):
    model = RaterModel("graded", labels=labels).fit(X, y)
    assert model.classes_.tolist() == ["high", "low", "medium"]
    assert_allclose(model.predict_proba(X), expected[:, [2, 0, 1]])
    top = model.item_traits_.sort_values("trait")["consensus"]
    assert (top.iloc[0], top.iloc[-1]) == ("low", "high")


def test_numbers_stay_numbers_beside_a_class_in_words(expected):
    model = RaterModel("graded", labels=[0, 1, 2, "unsure"]).fit(X, Y)
    assert model.predict(X).tolist() == expected.argmax(axis=1).tolist()


def test_the_alphabet_is_not_taken_for_a_scale():
    assert RaterModel().fit(X, WORDS[Y]).kind_ == "confusion"
    with pytest.raises(ValueError, match="order of the classes.*labels"):
        RaterModel("graded").fit(X, WORDS[Y])


@pytest.mark.parametrize("kind", KINDS)
def test_a_class_that_nobody_chose_stays_possible(kind):
    model = RaterModel(kind, labels=[0, 1, 2, 3, 4]).fit(X, 2 * Y)
    unused = model.predict_proba(X)[:, [1, 3]]
    assert unused.min() > 0
    assert unused.max() < 1 / len(Y)
    assert set(model.item_traits_["consensus"]) == {0, 2, 4}
    with pytest.raises(ValueError, match="y holds 2, which labels"):
        RaterModel(kind, labels=[0, 1]).fit(X, Y)


@pytest.mark.parametrize("kind", KINDS)
def test_new_raters_and_items_are_average_ones(kind):
    model = RaterModel(kind).fit(X, Y)
    everyone = model.predict_proba(pd.DataFrame({"rater": range(6), "item": 3}))
    new = model.predict_proba(pd.DataFrame({"rater": [99, 99], "item": [3, 99]}))
    assert_allclose(new[0], everyone.mean(axis=0), atol=0.05)
    assert_allclose(new[1], np.bincount(Y) / len(Y), atol=0.03)


def test_an_item_that_only_looks_new_is_pointed_out():
    with pytest.warns(CPMWarning, match="items '0'.* are taken as new"):
        RaterModel("graded").fit(X, Y).predict(X.astype({"item": str}))


def test_it_works_after_a_column_transformer(expected):
    ids = ColumnTransformer(
        [("x", "drop", STUDY.feature_names)], remainder="passthrough"
    )
    model = make_pipeline(ids, RaterModel("graded")).set_output(transform="pandas")
    assert_allclose(model.fit(STUDY.data, Y).predict_proba(STUDY.data), expected)


def test_scorers_allow_it_the_items_that_it_has_seen():
    folds = KFold(3, shuffle=True, random_state=0)
    search = GridSearchCV(
        make_pipeline(RaterModel()),
        {"ratermodel__kind": ["graded", "confusion"]},
        scoring=make_cpm_scorer("neg_brier"),
        cv=folds,
    )
    by_chance = 1 - np.square(np.bincount(Y) / len(Y)).sum()
    assert -search.fit(X, Y).best_score_ < by_chance - 0.05
    losses = -cross_val_score(
        RaterModel("graded"), X, Y, cv=folds, scoring="neg_log_loss"
    )
    assert losses.mean() < log_loss(Y, np.full((len(Y), 3), 1 / 3))


def test_on_new_items_it_is_a_baseline_that_knows_only_the_raters():
    report = cross_val_report(RaterModel("graded"), X, Y)
    assert abs(report.explained) < 0.25
