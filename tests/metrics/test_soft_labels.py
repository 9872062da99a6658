"""Soft labels: each item's distribution, from a few votes and the rest of the study."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.special import softmax

from skcpm.metrics import soft_labels

# Three votes on a uniform p give each count equally often.
UNIFORM = np.tile([[3, 0], [2, 1], [1, 2], [0, 3]], (250, 1))


def test_uniform_items_follow_laplaces_rule():
    found = soft_labels(UNIFORM, from_counts=True)
    assert_allclose(found, (UNIFORM + 1) / 5, atol=0.02)


@pytest.mark.parametrize("n_classes", [2, 10, 40])
def test_they_are_nearer_the_truth_than_the_vote_shares(n_classes):
    rng = np.random.default_rng(0)
    peak = rng.choice([3, 9], (600, 1), p=[0.25, 0.75])  # Most items are easy.
    logits = peak * np.eye(n_classes)[rng.integers(n_classes, size=600)]
    p = softmax(logits + rng.normal(size=logits.shape), axis=1)
    votes = rng.multinomial(3, p)
    found = soft_labels(votes, from_counts=True).to_numpy()
    assert_allclose(found.sum(axis=1), 1)
    assert np.square(found - p).sum() < np.square(votes / 3 - p).sum()


def test_every_layout_gives_the_same_labels():
    wide = np.random.default_rng(0).choice(list("abc"), (60, 3))
    counts = pd.DataFrame({c: (wide == c).sum(axis=1) for c in "abc"})
    ids = {"items": np.repeat(np.arange(60), 3), "raters": np.tile(np.arange(3), 60)}
    expected = soft_labels(wide)
    assert list(expected) == ["a", "b", "c"]
    assert_allclose(soft_labels(counts, from_counts=True), expected)
    assert_allclose(soft_labels(wide.ravel(), **ids), expected)
    assert_allclose(soft_labels(wide.ravel(), items=ids["items"]), expected)


def test_a_rater_has_one_vote_however_often_they_rate():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"items": np.repeat(range(50), 3), "raters": [*"xyz"] * 50})
    rows["y"] = rng.random(150) < rng.random(50)[rows["items"]]
    insistent = pd.concat([rows, *[rows[rows["raters"] == "x"]] * 4], ignore_index=True)
    assert_frame_equal(soft_labels(**insistent), soft_labels(**rows))


def test_the_order_of_retests_has_no_say():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.integers([40, 4, 3], size=(500, 3)))
    rows.columns = ["items", "raters", "y"]
    shuffled = rows.sample(frac=1, random_state=0)
    assert_frame_equal(soft_labels(**shuffled), soft_labels(**rows), atol=1e-6)


def test_rows_keep_their_place_and_an_unchosen_class_gets_nothing():
    y = pd.DataFrame([["a", "a"], [None, None], ["b", "b"], ["a", "b"]], list("wxyz"))
    found = soft_labels(y, labels=["a", "never", "b"])
    assert list(found.index) == list("wxyz")
    assert_allclose(found.loc["x"], [0.5, 0, 0.5], atol=0.01)
    assert found.loc["w", "a"] > 0.5 > found.loc["y", "a"]


def test_one_class_is_certain():
    assert_allclose(soft_labels([["a", "a"]] * 5), 1)


def test_a_tie_breaker_needs_no_correction():
    votes = np.repeat([[2, 0], [0, 2], [2, 1], [1, 2]], [400, 400, 200, 200], axis=0)
    laplace = (votes + 1) / (votes.sum(axis=1, keepdims=True) + 2)
    assert_allclose(soft_labels(votes, from_counts=True), laplace, atol=0.02)


def test_weights_choose_the_items_to_learn_from():
    votes = np.r_[UNIFORM, np.tile([[3, 0], [0, 3]], (500, 1))]
    weight = np.repeat([1, 1e-6], 1000)
    found = soft_labels(votes, from_counts=True, sample_weight=weight)
    assert_allclose(found, (votes + 1) / 5, atol=0.02)


def test_single_ratings_are_refused():
    with pytest.raises(ValueError, match="No item is rated twice"):
        soft_labels(["a", "b", "a"], items=[1, 2, 3])
