import numpy as np
import pytest
import torch
from threadpoolctl import threadpool_limits
from torch import nn

from skcpm import CPMClassifier


@pytest.fixture(autouse=True)
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


def threads_used(shape, n_hidden):
    """Return the numbers of threads under which a module trains and predicts."""
    seen, X = set(), np.random.default_rng(0).normal(size=shape)
    module = nn.Sequential(
        nn.Flatten(), nn.Linear(X[0].size, n_hidden), nn.Linear(n_hidden, 2)
    )
    module.register_forward_pre_hook(lambda *_: seen.add(torch.get_num_threads()))
    CPMClassifier(module, max_epochs=1).fit(X, np.arange(len(X)) % 2).predict(X)
    return seen


@pytest.mark.parametrize(
    ("shape", "n_hidden", "expected"), [((40, 3), 8, 1), ((40, 1, 32, 32), 64, 2)]
)
def test_the_threads_follow_the_work_and_are_restored(shape, n_hidden, expected):
    assert threads_used(shape, n_hidden) == {expected}
    assert torch.get_num_threads() == 2


def test_large_work_keeps_to_the_users_limit():
    with threadpool_limits(1):
        assert threads_used((40, 1, 32, 32), 64) == {1}


def test_a_failed_fit_restores_the_threads(study, quick):
    with pytest.raises(ValueError, match="loss became"):
        quick(lr=1e30, optimizer=torch.optim.SGD).fit(*study)
    assert torch.get_num_threads() == 2
