"""Fit new raters into a trained network, and describe the raters that it knows."""

from copy import deepcopy
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.func import functional_call

from skcpm._classifier.batches import Examples, to_tensors
from skcpm._classifier.devices import threads_for
from skcpm._classifier.features import Features
from skcpm._classifier.modules import members_of
from skcpm._data.table import TableLike
from skcpm.nn import RaterNet

_RATERS_AT_ONCE = 32
_MOST_ROWS = 2000  # Enough to estimate the mean and covariance of the heads.


def fit_raters(
    module: nn.Module,
    features: Features,
    examples: Examples,
    panel: np.ndarray,
    temperature: float,
) -> None:
    """Set the parameters of the raters of `examples` to their posterior mode.

    The prior is normal, and estimated from the raters at the positions in `panel`.
    """
    raters = np.unique(examples.raters)
    for member in members_of(module):
        frozen = deepcopy(member).cpu().double().eval().requires_grad_(False)
        for block in np.array_split(raters, -(-len(raters) // _RATERS_AT_ONCE)):
            at = np.isin(examples.raters, block)
            some = examples.take(at)
            with threads_for(frozen, len(some.y)):
                found = _posterior_mode(frozen, features, some, panel, temperature)
            member.rater_weight.data[block] = found.to(member.rater_weight)


def _posterior_mode(
    member: nn.Module,
    features: Features,
    examples: Examples,
    panel: np.ndarray,
    temperature: float,
) -> Tensor:
    known = member.get_parameter("rater_weight")[panel]
    prior = _Prior.of(known.view(len(known), -1, known.shape[-1]))
    names, raters = map(
        torch.from_numpy, np.unique(examples.raters, return_inverse=True)
    )
    inputs = to_tensors(features, examples.table[examples.rows], known)
    y, weights = torch.from_numpy(examples.y), torch.from_numpy(examples.weights)
    z = known.new_zeros(len(names), *prior.noise_shape(), requires_grad=True)
    optimizer = torch.optim.LBFGS([z], max_iter=200, line_search_fn="strong_wolfe")

    def parameters() -> Tensor:
        return prior.transform(z).reshape(len(names), *known.shape[1:])

    def negative_log_posterior() -> Tensor:
        optimizer.zero_grad()
        # With a single rater a RaterNet would ignore their parameters, so add another.
        replaced = {"rater_weight": torch.cat([parameters(), known[:1]])}
        logits = functional_call(member, replaced, (), inputs | {"raters": raters})
        log_q = (logits / temperature).log_softmax(-1)[..., torch.arange(len(y)), y]
        loss = z.square().sum() / 2 - (weights * log_q).sum()
        loss.backward()
        return loss

    optimizer.step(negative_log_posterior)
    return parameters().detach()


class _Prior(NamedTuple):
    """A normal distribution for each member, as a linear map of standard normal noise."""

    mean: Tensor  # (n_members, n_parameters)
    spread: Tensor  # (n_members, n_parameters)
    factor: Tensor  # (n_members, rank, n_parameters)

    @classmethod
    def of(cls, known: Tensor) -> Self:
        """Shrink the known raters' covariance towards its diagonal, the more if few.

        That lets a new rater differ in a direction that the known ones do not span.
        """
        n_raters, _, n_parameters = known.shape
        shrinkage = n_parameters / (n_parameters + n_raters)
        deviations = (known - known.mean(0)).transpose(0, 1) / (n_raters - 1) ** 0.5
        factor = (1 - shrinkage) ** 0.5 * torch.linalg.qr(deviations).R
        return cls(known.mean(0), shrinkage**0.5 * known.std(0), factor)

    def noise_shape(self) -> tuple[int, int]:
        return len(self.mean), sum(self.factor.shape[1:])

    def transform(self, z: Tensor) -> Tensor:
        spanned, own = z.split(list(self.factor.shape[1:]), dim=-1)
        offset = torch.einsum("rmk,mkp->rmp", spanned, self.factor)
        return self.mean + offset + self.spread * own


class Heads(NamedTuple):
    """The mean and the covariance, over items, of what a `RaterNet`'s raters weigh.

    A rater's logits are linear in the heads, so these give their traits without any data.
    """

    mean: np.ndarray  # (n_members, n_classes, n_heads)
    covariance: np.ndarray  # (n_members, n_heads, n_heads), averaged over the classes.

    @classmethod
    @torch.no_grad()
    def of(cls, module: nn.Module, features: Features, table: TableLike) -> Self | None:
        """Measure them on some feature rows, if `module` has parameters for raters."""
        if not isinstance(module, RaterNet) or len(module.rater_weight) < 2:
            return None
        n_rows = table.shape[0]
        rows = np.linspace(0, n_rows - 1, min(n_rows, _MOST_ROWS)).astype(np.intp)
        inputs = to_tensors(features, table[rows], module.weight1)
        heads = module._heads(**inputs).cpu().double()
        heads = heads - heads.mean(1, keepdim=True)  # A softmax ignores a common shift.
        centred = (heads - heads.mean(-1, keepdim=True)).transpose(1, 2).flatten(2)
        covariance = centred @ centred.mT / centred.shape[-1]
        return cls(heads.mean(-1).numpy(), covariance.numpy())


@torch.no_grad()
def rater_traits(
    module: RaterNet,
    heads: Heads,
    panel: np.ndarray,
    classes: np.ndarray,
    temperature: float,
) -> pd.DataFrame:
    """Compare each rater's logits with those of the mean rater of `panel`.

    The parameters themselves are not identified: each member rotates the embeddings in
    its own way, and an embedding can stand in for a bias. The logits are.
    """
    loadings, bias = (part.cpu().double().numpy() for part in module._traits())
    logits = loadings @ heads.mean.swapaxes(1, 2) + bias - bias.mean(-1, keepdims=True)
    bias = (logits - logits[:, panel].mean(1, keepdims=True)).mean(0) / temperature
    average = loadings[:, panel].mean(1, keepdims=True)

    def covariance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return (first @ heads.covariance * second).sum(-1).mean(0)

    # Where no feature varies, the slope is undefined.
    shared = covariance(average, average)
    slope = covariance(loadings, average) / np.where(shared > 1e-12, shared, np.nan)
    rest = loadings - np.nan_to_num(slope)[:, None] * average
    place = np.arange(len(classes))[module._class_ranks] - (len(classes) - 1) / 2
    traits = {
        "sharpness": slope,
        "lean": bias @ place / max(place @ place, 0.5),
        "idiosyncrasy": np.sqrt(covariance(rest, rest).clip(0)) / temperature,
    }
    biases = {f"bias_{label}": bias[:, k] for k, label in enumerate(classes)}
    return pd.DataFrame(traits | biases)
