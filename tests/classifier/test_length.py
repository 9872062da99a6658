"""`max_epochs="auto"` follows the left-out items."""

import pickle
import sys
from itertools import chain
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy.linalg import hadamard
from scipy.special import expit
from skorch.callbacks import Callback, LoadInitState, TrainEndCheckpoint
from torch import nn

from skcpm import CPMClassifier
from skcpm._classifier import settings, training
from skcpm._classifier.bagging import Validation
from skcpm._classifier.length import Length
from skcpm._classifier.net import Run


def scored(brier, number):
    """Return a score over 128 items. Any two differ with a standard error of 0.001."""
    errors = brier + 0.008 * hadamard(128)[number]
    return Validation(1.0, brier, errors / 128, np.full(128, 1 / 128))


def test_a_gain_has_the_standard_error_of_a_paired_mean():
    assert scored(0.4, 1).gain_over(scored(0.5, 2), 2) == pytest.approx(0.102)


def play(scores):
    """Return the stages, the last learning rate, and the stage whose weights are kept."""
    run = Run([None], 40, (1, 1), cosine=True, tol=None, validate=False, origin=None)
    module, stages = nn.Linear(1, 1), []

    def validate():
        return scored(scores[len(stages) - 1], len(stages))

    length = Length(run, module, validate)
    for epochs in filter(None, chain(length.first_cycle(), length.further_cycles())):
        stages.append(epochs)
        run.step += epochs * run.pace
        nn.init.constant_(module.weight, len(stages))
    return stages, run.lr_factor(), module.weight.item()


@pytest.mark.parametrize(
    ("scores", "stages", "kept"),
    [
        ([0.5, 0.51], [10, 10, 5], 3),
        ([0.5, 0.502, 0.494], [10, 10, 20], 3),
        ([0.5, 0.4, 0.3, 0.298, 0.2975], [10, 10, 20, 80, 160], 5),
        ([0.5, 0.4, 0.3, 0.2, 0.201], [10, 10, 20, 80, 160], 4),
        ([0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1], [10, 10, 20, 80, 160, 320, 640], 7),
    ],
    ids=["a loss", "chance", "levels off", "overfits", "never ends"],
)
def test_the_length_follows_the_scores(scores, stages, kept):
    assert play(scores) == (stages, pytest.approx(0), kept)


@pytest.fixture
def short(monkeypatch):
    """Make a model whose first cycle has 32 steps, which is too few for the `votes`."""
    monkeypatch.setattr(settings, "_AUTO_STEPS", 32)
    monkeypatch.setattr("skcpm._classifier.length._MOST_DOUBLINGS", 1)
    options = {"module__hidden": 8, "regularization": "light", "random_state": 0}
    return lambda **params: CPMClassifier(**options, batch_size=None).set_params(
        **params
    )


@pytest.fixture
def votes():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 2))
    p = expit(X[:, 0] + 2 * X[:, 0] * X[:, 1])
    yes = rng.binomial(50, p)
    table = np.r_[X, X], np.repeat([1, 0], 1500), np.r_[yes, 50 - yes]
    return SimpleNamespace(
        table=table, error=lambda m: np.square(m.predict_proba(X)[:, 1] - p).mean()
    )


def test_training_goes_on_while_it_gains(short, votes):
    auto, fixed = (short(max_epochs=n).fit(*votes.table) for n in ("auto", 32))
    assert auto.n_iter_ == 32 + 64
    assert votes.error(auto) < votes.error(fixed) / 2


def test_only_the_winner_of_the_race_goes_on(short, votes, monkeypatch):
    doubled, double = [], Run.double
    monkeypatch.setattr(Run, "double", lambda run: doubled.append(double(run)))
    model = short(regularization="auto").fit(*votes.table)
    assert (len(doubled), model.n_iter_) == (1, 32 + 64)


def test_training_ends_early_where_there_is_nothing_to_learn():
    # Every item has the same ratings.
    X, y = np.arange(100.0).repeat(2)[:, None], np.tile([0, 1], 100)
    model = CPMClassifier(module__hidden=4, regularization="strong", random_state=0)
    assert model.fit(X, y).n_iter_ == 250


@pytest.mark.parametrize(
    "params",
    [
        {"validation_fraction": 0},
        {"schedule": "constant"},
        {"module": lambda hidden: nn.Linear(2, 2), "regularization": "auto"},
    ],
)
def test_other_fits_keep_the_planned_length(params, short, votes):
    assert short(**params).fit(*votes.table).n_iter_ == 32


def test_callbacks_see_one_training_and_change_nothing(short, votes):
    class Count(Callback):
        def on_train_end(self, net, **kwargs):
            ends.append(len(net.history))

    ends = []
    plain, watched = (short(callbacks=c).fit(*votes.table) for c in (None, [Count()]))
    assert ends == [plain.n_iter_]
    assert torch.equal(plain.net_.module_.weight1, watched.net_.module_.weight1)


@pytest.mark.parametrize("way", ["pickle", "checkpoint"])
def test_further_training_starts_with_the_last_length(way, short, votes, tmp_path):
    saved = TrainEndCheckpoint(dirname=tmp_path)
    model = short(callbacks=[saved, LoadInitState(saved)]).fit(*votes.table)
    assert model.n_iter_ > 32
    last_cycle = (model.n_iter_ + 32) // 2
    if way == "pickle":
        model = pickle.loads(pickle.dumps(model)).set_params(warm_start=True)
    assert model.fit(*votes.table).net_.max_epochs == last_cycle


def test_a_long_fit_shows_its_progress_on_a_terminal(study, quick, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    quick().fit(*study)
    assert "epoch" not in capsys.readouterr().err
    monkeypatch.setattr(training, "_SECONDS_BEFORE_A_BAR", 0)
    quick(verbose=0).fit(*study)
    assert not capsys.readouterr().err
    quick().fit(*study)
    assert "epoch" in capsys.readouterr().err
