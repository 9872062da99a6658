"""Seeded tests of the default recipe, each of which fails if its part is removed."""

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit, logit
from skorch.callbacks import Callback
from torch import nn

from skcpm import CPMClassifier
from skcpm._classifier.bagging import matching_temperature
from skcpm._classifier.regularization import race
from skcpm.nn import RaterNet

SMALL = {"module__hidden": 32, "max_epochs": 120, "random_state": 0}


def votes(log_odds, n_features, n_votes, n_items=200):
    """Return the X, y and weights of a table of votes, and new items with their truth."""
    rng = np.random.default_rng(0)
    X, new = rng.uniform(-1, 1, (2, n_items, n_features))
    yes = rng.binomial(n_votes, expit(log_odds(X)))
    table = np.r_[X, X], np.repeat([1, 0], n_items), np.r_[yes, n_votes - yes]
    return table, new, expit(log_odds(new))


def test_auto_regularises_lightly_to_learn_products():
    table, new, p = votes(
        lambda X: 4 * (X[:, ::2] * X[:, 1::2]) @ [1, 1, -1, -1], 8, 30
    )
    auto, strong = (
        CPMClassifier(regularization=name, **SMALL).fit(*table)
        for name in ("auto", "strong")
    )
    errors = [np.square(m.predict_proba(new)[:, 1] - p).mean() for m in (auto, strong)]
    assert auto.regularization_ == "light"
    assert errors[0] < errors[1] / 3


def test_auto_regularises_strongly_among_many_idle_features():
    table, new, _ = votes(lambda X: 2 * X[:, 0], 40, 3)
    auto, strong = (
        CPMClassifier(regularization=name, **SMALL).fit(*table)
        for name in ("auto", "strong")
    )
    assert auto.regularization_ == "strong"
    assert_array_equal(auto.predict_proba(new), strong.predict_proba(new))
    assert auto.history_ == strong.history_


class Entrant:
    def __init__(self, early, final):
        self.scores, self.share = {0.25: early, 1.0: final}, 0

    def train(self, share):
        self.share = share

    def brier(self):
        return self.scores[self.share]


@pytest.mark.parametrize(
    ("scores", "shares", "winner"),
    [
        ([(0.5, 0.4), (0.6, 0.1), (0.7, 0.1)], [1, 0.25, 0], "a"),
        ([(0.51, 0.4), (0.5, 0.5), (0.7, 0.1)], [1, 1, 0.25], "a"),
        ([(0.5, 0.4), (0.51, 0.1), (0.503, 0.3)], [1, 0.25, 1], "c"),
        ([(0.51, 0.5), (0.5, 0.4), (0.501, 0.1)], [1, 1, 0.25], "b"),
    ],
)
def test_only_close_candidates_finish_the_race(scores, shares, winner):
    entrants = {name: Entrant(*pair) for name, pair in zip("abc", scores, strict=True)}
    assert race(entrants) == winner
    assert [entrant.share for entrant in entrants.values()] == shares


def test_a_users_value_overrides_every_strength(study, quick):
    module = quick(regularization="light", module__l1=0.7).fit(*study).net_.module_
    assert (module.l1, module.noise) == (0.7, 0)
    assert quick(module__dropout=0.3).fit(*study).net_.module_.dropout.p == 0.3


def test_there_is_no_choice_without_left_out_items_or_for_a_custom_module(study, quick):
    assert quick(validation_fraction=0).fit(*study).regularization_ == "strong"
    custom = CPMClassifier(nn.Linear(3, 3), max_epochs=1)
    assert custom.fit(*study).regularization_ is None
    with pytest.raises(ValueError, match="default network only"):
        custom.set_params(regularization="light").fit(*study)
    with pytest.raises(ValueError, match="regularization must be one of"):
        quick(regularization=0.1).fit(*study)


def test_callbacks_see_only_the_winner(study, quick):
    seen = []

    class Watch(Callback):
        def on_epoch_end(self, net, **kwargs):
            seen.append(net.history[-1, "epoch"])

    watched, plain = quick(callbacks=[Watch()]).fit(*study), quick().fit(*study)
    assert seen == [*range(1, 9)]
    assert_array_equal(watched.predict_proba(study[0]), plain.predict_proba(study[0]))


def test_the_learning_rate_warms_up_and_falls_on_a_cosine(study, quick):
    rates = []

    class Recorder(torch.optim.SGD):
        def step(self, closure):
            rates.append(self.param_groups[0]["lr"])
            return super().step(closure)

    quick(optimizer=Recorder, max_epochs=40, regularization="strong").fit(*study)
    step = np.arange(40)
    expected = 0.04 * np.minimum((step + 1) / 10, 1) * np.cos(np.pi * step / 80) ** 2
    assert_allclose(rates, expected)


def temperature(log_odds, y):
    """Match members that give each rating these log-odds, and leave it out in turn."""
    n_members, n = len(log_odds), len(y)
    logits = np.zeros((n_members, 2, n))
    logits[:, 1] = np.array(log_odds)[:, None]
    return matching_temperature(logits, np.arange(n) % n_members, y, np.ones(n), n)


def test_the_temperature_matches_the_ensemble_and_not_a_single_member():
    # Whichever member is asked, 70% of the ratings are 1: their mean must say so.
    y = np.repeat([1, 0], [7000, 3000])
    found = temperature([0.0, 3.0], y)
    assert (0.5 + expit(3 / found)) / 2 == pytest.approx(0.7, abs=1e-3)


@pytest.mark.parametrize("n", [20, 200])
def test_a_perfect_validation_score_counts_as_half_an_error(n):
    # With q = p, the gap p - p² - (1 - p)² equals the pseudo-error p / 2n.
    p = np.roots([2, 0.5 / n - 3, 1]).max()
    assert temperature([3.0], np.ones(n, int)) == pytest.approx(3 / logit(p))


def test_the_temperature_stays_within_its_limits():
    assert temperature([3.0], np.zeros(50, int)) == 20
    assert temperature([0.1], np.ones(50, int)) == 0.25


def test_sharper_raters_do_not_let_the_linear_term_escape_its_penalty():
    def penalty(log_sharpness, weight):
        net = RaterNet(0, 2, 2, n_sparse=3, l2_taste=0)
        net.rater_weight.data.zero_()[..., -1] = log_sharpness
        rest = net.penalty(100, 100)
        net.sparse_weight.data.fill_(weight)
        return (net.penalty(100, 100) - rest).item()

    # Both networks give the sparse inputs the same effect on the logits.
    assert penalty(np.log(4) / 0.7, 0.25) == pytest.approx(penalty(0, 1), rel=1e-3)


def test_rare_sparse_columns_are_learned_by_the_linear_term():
    # Each row has one of 1,500 equally rare words, so no SVD can hold them all.
    word = np.arange(6000) % 1500
    X = sparse.csr_array((np.ones(6000), (np.arange(6000), word)))
    raters, labels = pd.Series(np.arange(6000) // 1500), word % 3
    model = CPMClassifier(regularization="light", **SMALL | {"max_epochs": 25})
    model.set_params(validation_fraction=0, n_members=2).fit(X, labels, raters=raters)
    assert model.score(X, labels, raters=raters) > 0.99
    model.adapt(X[:5], labels[:5], raters=[9] * 5)
    assert model.score(X, labels, raters=[9] * 6000) > 0.99
