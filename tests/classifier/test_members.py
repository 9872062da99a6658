import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from torch import nn

from skcpm import CPMClassifier
from skcpm.datasets import make_ratings


class Memory(nn.Module):
    """Learns each item by heart, and nothing of the items that it never trains on."""

    def __init__(self):
        super().__init__()
        self.table = nn.Parameter(torch.zeros(60, 2))

    def forward(self, X):
        return self.table[X[:, 0].long()]


def unseen_items(n_items=60, partial=False, **ids):
    """Fit five Memory members, and tell which items each has not trained on."""
    item = np.tile(np.arange(n_items), 3)
    X = pd.DataFrame(
        {"x": item, "item": item, "group": item // 3, "trial": range(len(item))}
    )
    X = X[["x", *ids.values(), *(["trial"] if ids else [])]]
    model = CPMClassifier(Memory, n_members=5, scale=False, max_epochs=2, **ids)
    if partial:
        model.partial_fit(X, item % 2, classes=[0, 1])
    else:
        model.fit(X, item % 2)
    return np.array([(m.table[:n_items] == 0).all(1) for m in model.net_.module_])


@pytest.mark.parametrize("ids", [{}, {"item_column": "item"}])
def test_each_item_is_left_out_whole_by_one_member(ids):
    unseen = unseen_items(**ids)
    assert_array_equal(unseen.sum(axis=0), 1)
    assert_array_equal(unseen.sum(axis=1), 12)


def test_a_group_is_left_out_whole():
    unseen = unseen_items(item_column="item", group_column="group")
    assert_array_equal(unseen.sum(axis=0), 1)
    assert set(unseen.reshape(5, 20, 3).sum(axis=2).ravel()) == {0, 3}


def test_nothing_is_left_out_of_tiny_data_or_of_partial_fit():
    assert not unseen_items(19, item_column="item").any()
    assert not unseen_items(partial=True).any()


def test_more_training_on_other_data_keeps_the_temperature(study, quick):
    # Any new fold would hold items that its member has already seen.
    X, y = study
    model = quick(warm_start=True, max_epochs=30).fit(X, y)
    first = model.temperature_
    second = model.fit(X, y).temperature_
    assert 1 != first != second
    assert model.fit(X[10:], y[10:]).temperature_ == second
    assert model.fit(X, y).temperature_ == second


def test_the_temperature_closes_the_gap_on_new_items():
    study = make_ratings(n_raters=20, n_items=600, random_state=0)
    X, y, old = study.data, study.target, (study.data["item"] < 80).to_numpy()

    def gap(**params):
        ids = {"rater_column": "rater", "item_column": "item", "random_state": 0}
        careless = {"module__l1": 0.03, "module__noise": 0, "max_epochs": 100}
        model = CPMClassifier(**ids, **careless, **params).fit(X[old], y[old])
        q = model.predict_proba(X[~old])
        return np.mean((q * (study.proba[~old] - q)).sum(axis=1))

    assert gap(validation_fraction=0) < -0.04
    assert abs(gap()) < 0.025


def test_the_members_average_to_the_prediction(study, quick):
    X, y = study
    model = quick().fit(X, y)
    X = X.assign(rater=X["rater"] + 1)  # One is new.
    draws = model.sample_proba(X)
    assert draws.shape == (5, len(X), 3)
    assert draws.std(axis=0).min() > 0
    assert_allclose(draws.mean(axis=0), model.predict_proba(X))


@pytest.mark.parametrize(
    "module",
    [
        None,
        nn.Sequential(
            nn.Linear(3, 16), nn.BatchNorm1d(16), nn.Dropout(), nn.Linear(16, 3)
        ),
    ],
)
def test_dropout_draws_are_repeatable_and_change_nothing(module, study):
    X, y = study
    model = CPMClassifier(
        module, rater_column="rater", item_column="item", max_epochs=3
    )
    before, state = model.fit(X, y).predict_proba(X), torch.get_rng_state()
    size = len(pickle.dumps(model))

    def draw(X, seed):
        return model.sample_proba(X, source="dropout", n_samples=12, random_state=seed)

    draws = draw(X, 0)
    assert draws.shape == (12, len(X), 3)
    assert len(np.unique(draws[:, 0, 0])) == 12
    assert_allclose(draws.sum(axis=2), 1)
    assert_allclose(draw(X[5:9], 0), draws[:, 5:9], atol=1e-6)
    assert not np.allclose(draw(X, 1), draws)
    assert_array_equal(draw(X, None), draw(X, None))
    assert_array_equal(model.predict_proba(X), before)
    assert len(pickle.dumps(model)) == size
    assert torch.equal(state, torch.get_rng_state())


def test_sampling_says_what_the_model_lacks(study):
    X, y = study
    model = CPMClassifier(nn.Linear(3, 3), max_epochs=1).fit(X, y)
    with pytest.raises(ValueError, match="this model has one"):
        model.sample_proba(X)
    with pytest.raises(ValueError, match=r"torch\.nn\.Dropout"):
        model.sample_proba(X, source="dropout")
