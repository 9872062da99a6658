import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx
from scipy.optimize import approx_fprime
from scipy.special import expit

from skcpm import RaterModel
from skcpm._rater_model.graded import _score
from skcpm.datasets import make_ratings
from skcpm.exceptions import CPMWarning

KINDS = ["auto", "graded", "confusion"]


def crossed(n_raters, n_items):
    item, rater = np.divmod(np.arange(n_raters * n_items), n_raters)
    return pd.DataFrame({"rater": rater, "item": item})


def draw(proba, rng):
    return (rng.random((len(proba), 1)) > proba.cumsum(axis=1)[:, :-1]).sum(axis=1)


def right_this_often(accuracy, truth, n_classes, rng):
    wrong = (truth + rng.integers(1, n_classes, len(truth))) % n_classes
    return np.where(rng.random(len(truth)) < accuracy, truth, wrong)


def test_the_graded_kind_recovers_slopes_thresholds_and_traits():
    rng, X = np.random.default_rng(0), crossed(8, 1500)
    trait, slope = rng.standard_normal(1500), np.linspace(1, 3.5, 8)
    thresholds = np.array([-1, 0, 0.7]) + rng.normal(0, 0.4, (8, 1))
    distance = thresholds[X["rater"]] - trait[X["item"], None]
    proba = np.diff(expit(slope[X["rater"], None] * distance), prepend=0, append=1)
    model = RaterModel().fit(X, draw(proba, rng))
    assert model.kind_ == "graded"
    assert_allclose(model.rater_traits_["slope"], slope, rtol=0.15)
    assert_allclose(model.rater_traits_.filter(like="threshold"), thresholds, atol=0.2)
    assert np.corrcoef(model.item_traits_["trait"], trait)[0, 1] > 0.93


def test_the_gradient_and_the_information_are_those_of_the_likelihood():
    grid, at = np.linspace(-2, 2, 5), np.array([1.5, 0.3, -0.2, 0.4])
    counts = np.random.default_rng(0).random((4, 5))

    def log_proba(parameters):
        cuts = np.r_[0, np.exp(parameters[2:]).cumsum()]
        cuts += parameters[1] - cuts.mean()
        at_most = expit(cuts[:, None] - parameters[0] * grid)
        return np.log(np.diff(at_most, axis=0, prepend=0, append=1)).ravel()

    scores = approx_fprime(at, log_proba)
    expected = np.exp(log_proba(at)) * np.tile(counts.sum(axis=0), 4)
    gradient, information = _score(at[None], grid, counts[None])
    assert_allclose(gradient[0], counts.ravel() @ scores, atol=1e-5)
    assert_allclose(information[0], scores.T * expected @ scores, atol=1e-5)


def test_the_confusion_kind_recovers_accuracies_and_beats_the_vote():
    rng, X = np.random.default_rng(0), crossed(6, 1500)
    truth, accuracy = (
        rng.integers(4, size=1500),
        np.array([0.9, 0.8, 0.6, 0.25, 0.25, 0.25]),
    )
    y = right_this_often(accuracy[X["rater"]], truth[X["item"]], 4, rng)
    model = RaterModel().fit(X, y)
    assert model.kind_ == "confusion"
    assert_allclose(model.rater_traits_["accuracy"], accuracy, atol=0.05)
    right = model.item_traits_["consensus"] == truth
    vote = pd.crosstab(X["item"], y).idxmax(axis=1)
    assert right.mean() > (vote == truth).mean() + 0.05
    assert model.item_traits_["certainty"].mean() == approx(right.mean(), abs=0.05)


def test_a_confusion_matrix_has_a_row_for_each_true_class():
    X = crossed(4, 300)
    truth = np.array(["a", "b", "c"])[X["item"] % 3]
    y = np.where((X["rater"] == 0) & (truth == "c"), "a", truth)
    model = RaterModel().fit(X, y)
    assert_allclose(model.confusion_matrices_[0], np.eye(3)[[0, 1, 0]], atol=0.1)
    assert model.rater_traits_["recall_c"].round().tolist() == [0, 1, 1, 1]


@pytest.mark.parametrize("kind", ["auto", "confusion"])
def test_raters_with_three_ratings_each_do_not_vouch_for_themselves(kind):
    rng = np.random.default_rng(0)
    X = crossed(3, 1000).assign(rater=rng.permutation(3000) // 3)
    truth = rng.integers(5, size=1000)
    items = (
        RaterModel(kind)
        .fit(X, right_this_often(0.6, truth[X["item"]], 5, rng))
        .item_traits_
    )
    right = items["consensus"] == truth
    assert right.mean() > 0.68  # A vote with ties broken by chance gets 0.72.
    assert items["certainty"].mean() == approx(right.mean(), abs=0.05)


def test_raters_who_all_lean_one_way_do_not_move_the_consensus():
    rng, X = np.random.default_rng(0), crossed(30, 200)
    truth = rng.integers(2, size=200)
    looks = 2 * truth - 1 + rng.normal(0, 0.5, 200)
    yes = expit(rng.normal(1, 0.8, 30)[X["rater"]] * looks[X["item"]] - 1)
    y = rng.random(len(X)) < yes
    model = RaterModel().fit(X, y)
    assert (y.reshape(200, 30).mean(axis=1).round() == truth).mean() < 0.8
    assert (model.item_traits_["consensus"] == truth).mean() > 0.87


@pytest.mark.parametrize("kind", ["graded", "confusion"])
def test_a_copy_of_every_rating_adds_next_to_no_certainty(kind):
    study = make_ratings(4, 300, 3, retest_fraction=0, random_state=0)
    X, y = study.data[["rater", "item"]], study.target
    once = RaterModel(kind).fit(X, y)
    twice = RaterModel(kind).fit(pd.concat([X, X]), np.r_[y, y])
    certainty = [model.item_traits_["certainty"].mean() for model in (once, twice)]
    assert certainty[1] == approx(certainty[0], abs=0.025)
    assert (twice.item_traits_["n_ratings"] == 8).all()
    assert_array_equal(twice.predict(X), y)  # These raters do repeat themselves.


@pytest.mark.parametrize("kind", KINDS)
def test_without_shared_items_no_certainty_is_claimed(kind):
    X = pd.DataFrame({"rater": ["a", "b"] * 10, "item": range(20)})
    with pytest.warns(CPMWarning, match="No item has two raters"):
        model = RaterModel(kind).fit(X, [0, 0, 1, 1] * 5)
    assert model.item_traits_["certainty"].isna().all()
    assert model.rater_traits_["accuracy"].isna().all()
    assert model.item_traits_["consensus"].tolist() == [0, 0, 1, 1] * 5


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("labels", [[0, 1], [0] * 48 + [1, 2], list(range(10))])
def test_raters_who_always_agree_are_believed(kind, labels):
    X = crossed(3, 100)
    truth = np.resize(labels, 100)
    model = RaterModel(kind).fit(X, truth[X["item"]])
    assert_array_equal(model.item_traits_["consensus"], truth)
    assert model.item_traits_["certainty"].mean() > 0.8


def test_one_class_is_every_items_consensus():
    items = RaterModel().fit(crossed(2, 3), ["no"] * 6).item_traits_
    assert items.to_numpy().tolist() == [["no", 1.0, 2]] * 3


def test_samples_follow_the_predicted_distribution_and_the_seed():
    study = make_ratings(5, 30, random_state=0)
    model = RaterModel("graded").fit(study.data, study.target + 1)
    X = study.data.iloc[[0] * 20_000]
    y = model.sample(X, random_state=0)
    shares = np.bincount(y, minlength=6)[1:] / len(y)
    assert_allclose(shares, model.predict_proba(X[:1])[0], atol=0.015)
    assert_array_equal(y, model.sample(X, random_state=0))
    assert (y != model.sample(X, random_state=1)).any()
