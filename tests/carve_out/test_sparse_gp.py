import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from scipy import integrate, stats
from scipy.special import expit
from sklearn.base import clone
from sklearn.datasets import make_blobs, make_moons

from skcpm.uncertainty import SparseGPClassifier, UncertaintyEstimator
from skcpm.uncertainty._gp import _expected_sigmoid
from skcpm.uncertainty._gp_training import PolyaGammaGP, gpytorch

X, Y = make_moons(200, noise=0.15, random_state=0)


def small(**params):
    return SparseGPClassifier(
        **{"n_inducing": 20, "max_iter": 20, "random_state": 0} | params
    )


class StockGP(gpytorch.models.ApproximateGP):
    """The same model, through GPyTorch's own variational strategy."""

    def __init__(self, ours):
        jitter = 1e-6 * ours.kernel.outputscale.item()
        super().__init__(
            gpytorch.variational.VariationalStrategy(
                self, ours.inducing.detach(), ours.whitened, jitter_val=jitter
            )
        )
        self.kernel = ours.kernel

    def forward(self, x):
        zero = x.new_zeros(x.shape[:-1])
        return gpytorch.distributions.MultivariateNormal(zero, self.kernel(x))


def test_loss_and_gradients_match_gpytorchs_own_strategy():
    x, signs = torch.tensor(X), torch.tensor(2.0 * Y - 1)[None]
    ours = PolyaGammaGP(x[:8].clone(), 1, 2.0)
    ours.whitened.natural_vec.data += torch.linspace(-1, 1, 8)
    ours.whitened.natural_mat.data -= 0.1
    stock = StockGP(ours)
    strategy = stock.variational_strategy
    strategy.variational_params_initialized.fill_(1)
    f = stock(x)
    # Jaakkola and Jordan's form of the bound, with the tilt held at its optimum.
    second = f.mean**2 + f.variance
    c = second.detach().sqrt()
    bound = (signs * f.mean - c) / 2 - torch.tanh(c / 2) / (4 * c) * (second - c**2)
    expected = strategy.kl_divergence().sum() / 500 - (bound + c.sigmoid().log()).mean()
    loss = ours.loss(x, signs, 500)
    assert loss.item() == pytest.approx(expected.item(), rel=1e-5)
    shared = [*ours.whitened.parameters(), *ours.kernel.parameters()]
    torch.testing.assert_close(
        torch.autograd.grad(loss, [*shared, ours.inducing]),
        torch.autograd.grad(expected, [*shared, strategy.inducing_points]),
        rtol=1e-3,
        atol=1e-5,
    )
    # So in GPyTorch too, inducing points are Adam's and not the natural gradient's.
    assert any(p is strategy.inducing_points for p in stock.hyperparameters())


def test_with_every_row_inducing_it_reaches_the_exact_variational_posterior():
    x, signs = X[:20], 2.0 * Y[:20] - 1
    kernel = 3 * np.exp(-np.square(x[:, None] - x).sum(axis=2) / (2 * 0.4**2))
    c = np.ones(20)
    for _ in range(30):  # Coordinate ascent, which unit natural-gradient steps equal.
        precision = np.linalg.inv(kernel) + np.diag(np.tanh(c / 2) / (2 * c))
        covariance = np.linalg.inv(precision)
        mean = covariance @ signs / 2
        c = np.sqrt(mean**2 + np.diag(covariance))
    model = small(lengthscale=0.4, outputscale=3, lr=0, natural_lr=1).fit(x, Y[:20])
    ours = model.latent_mean_and_variance(x)
    assert ours[0][:, 0] == pytest.approx(mean, abs=1e-3)
    assert ours[1][:, 0] == pytest.approx(np.diag(covariance), abs=1e-3)


def test_learns_a_curved_boundary_from_batches_and_doubts_what_is_far():
    model = UncertaintyEstimator(small(batch_size=64)).fit(X, Y)
    assert model.score(*make_moons(200, noise=0.15, random_state=1)) > 0.95
    near, far = model.predict_uncertainty([[0, 1], [30, 30]])
    assert near < 0.01 < 0.2 < far
    assert model.predict_proba([[30, 30]]) == pytest.approx(0.5)


def test_several_classes_are_each_fitted_against_the_rest():
    x, codes = make_blobs(90, random_state=0)
    y = np.array(["c", "a", "b"])[codes]
    model = small(lr=0, max_iter=5).fit(x, y)
    alone = clone(model).fit(x, y == "b").latent_mean_and_variance(x)
    for together, single in zip(model.latent_mean_and_variance(x), alone, strict=True):
        assert together[:, 1] == pytest.approx(single[:, 0])
    draws = model.sample_proba(x, n_samples=500, random_state=0)
    assert draws.sum(axis=2) == pytest.approx(1)
    assert draws.mean(axis=0) == pytest.approx(model.predict_proba(x), abs=0.03)


@pytest.mark.parametrize("std", [0, 0.5, 1.49, 1.51, 30])
def test_expected_probability_is_right_for_any_variance(std):
    exact, _ = integrate.quad(
        lambda z: expit(1.3 + std * z) * stats.norm.pdf(z), -9, 9, points=[-0.05, 0]
    )
    assert _expected_sigmoid(np.array(1.3), np.array(std)) == pytest.approx(
        exact, abs=1e-6
    )


@pytest.mark.parametrize(("scale", "offset"), [(1e-8, 0), (1e8, 0), (1, 1e7)])
def test_offset_and_scale_change_nothing(scale, offset):
    moved = X * scale + offset
    expected = small(max_iter=5).fit(X, Y).predict_proba(X)
    assert small(max_iter=5).fit(moved, Y).predict_proba(moved) == pytest.approx(
        expected, abs=1e-5
    )


@pytest.mark.parametrize("n_distinct", [1, 2])
@pytest.mark.parametrize("outputscale", [1e-12, 4.0, 1e6])
def test_duplicate_rows_and_extreme_variances_stay_finite(n_distinct, outputscale):
    x, y = (np.arange(400.0) % n_distinct).reshape(-1, 1), np.arange(400) % 2
    model = small(outputscale=outputscale, max_iter=8).fit(x, y)
    assert (model.latent_mean_and_variance(x)[1] >= 0).all()
    assert model.predict_proba(x).sum(axis=1) == pytest.approx(1)
    assert np.isfinite(model.sample_proba(x)).all()


def test_threads_get_the_same_model_and_global_state_is_left_alone():
    def state():
        settings = gpytorch.settings
        switches = (
            settings.lazily_evaluate_kernels.on(),
            settings.max_preconditioner_size.value(),
        )
        return torch.get_rng_state().tolist(), torch.get_num_threads(), switches

    def fit(_):
        return small(batch_size=64, max_iter=8).fit(X, Y).predict_proba(X)

    before, serial = state(), fit(0)
    with ThreadPoolExecutor(4) as pool:
        for threaded in pool.map(fit, range(4)):
            assert threaded == pytest.approx(serial, abs=1e-10)
    assert state() == before


def test_fits_under_no_grad():
    with torch.no_grad():
        assert small().fit(X, Y).score(X, Y) > 0.95


def test_only_fitting_needs_gpytorch(tmp_path):
    model = small(max_iter=2).fit(X, Y)
    (tmp_path / "model").write_bytes(pickle.dumps(model))
    code = """
import pickle, sys
sys.modules["gpytorch"] = None
import skcpm.model_selection, skcpm.uncertainty
with open(sys.argv[1], "rb") as file:
    model = pickle.load(file)
print(model.predict_proba([[0, 1]])[0, 0], "torch" in sys.modules)
model.fit([[0], [1]], [0, 1])
"""
    command = [sys.executable, "-c", code, tmp_path / "model"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    proba, has_torch = result.stdout.split()
    assert float(proba) == pytest.approx(model.predict_proba([[0, 1]])[0, 0])
    assert has_torch == "False"
    assert "'gp' extra" in result.stderr


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"natural_lr": 2}, "natural_lr"),
        ({"lengthscale": "median"}, "lengthscale must be one of"),
        ({"lengthscale": 0}, "lengthscale"),
        ({"device": "abacus"}, "device='abacus'"),
        ({"lr": 1e4}, "diverged.*Lower lr"),
    ],
)
def test_bad_settings_are_named(params, message):
    with pytest.raises(ValueError, match=message):
        small(**params).fit(X, Y)
