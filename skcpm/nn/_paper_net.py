"""The network of the CPM paper."""

from functools import cache
from importlib import import_module
from numbers import Integral
from types import ModuleType

import torch
from sklearn.utils import check_scalar
from torch import Generator, Tensor, nn
from torch.nn.functional import embedding, linear

from skcpm.nn._inputs import check_rater_codes


class PaperNet(nn.Module):
    """The CPM paper's network: features and a one-hot rater, then one wide layer.

    The paper names no activation, and this uses ReLU. The weights start as those of
    two :class:`torch.nn.Linear` layers do.

    Parameters
    ----------
    n_features, n_classes, n_raters : int
        The numbers of input columns (without the raters), classes and raters.
    hidden : int, default=4608
        The width of the hidden layer.
    fused : bool, default=True
        Use a kernel that never stores the hidden layer, where it applies: on a CPU,
        in float32 or float64, with numba installed (the ``fast`` extra). It gives
        the same gradients, but no second derivatives.
    generator : torch.Generator, default=None
        A CPU generator for the initial weights, in place of torch's global one.

    Examples
    --------
    >>> import torch
    >>> from skcpm.nn import PaperNet
    >>> net = PaperNet(n_features=3, n_classes=5, n_raters=2, hidden=64)
    >>> net(torch.ones(4, 3), raters=torch.tensor([0, 0, 1, 1])).shape
    torch.Size([4, 5])
    """

    def __init__(
        self,
        n_features: int,
        n_classes: int,
        n_raters: int = 1,
        *,
        hidden: int = 4608,
        fused: bool = True,
        generator: Generator | None = None,
    ) -> None:
        super().__init__()
        check_scalar(hidden, "hidden", Integral, min_val=1)
        self.fused = fused

        def uniform(fan_in: int, *shape: int) -> nn.Parameter:
            bound = fan_in**-0.5
            values = torch.empty(shape).uniform_(-bound, bound, generator=generator)
            return nn.Parameter(values)

        self.feature_weight = uniform(n_features + n_raters, hidden, n_features)
        self.rater_weight = uniform(n_features + n_raters, n_raters, hidden)
        self.hidden_bias = uniform(n_features + n_raters, hidden)
        self.output_weight = uniform(hidden, n_classes, hidden)
        self.output_bias = uniform(hidden, n_classes)

    def forward(self, X: Tensor, raters: Tensor | None = None) -> Tensor:
        """Return the logits, of shape (n_rows, [k,] n_classes).

        `X` and `raters` are as for :meth:`RaterNet.forward`.
        """
        table = check_rater_codes(X, raters, len(self.rater_weight))
        rows = linear(X, self.feature_weight, self.hidden_bias)
        own, out = self.rater_weight, self.output_weight
        if self._uses_kernel() and rows.dtype == own.dtype and (kernel := _kernel()):
            logits = kernel.fused_layer(rows, own, out, table)
        else:
            logits = linear((rows[:, None] + embedding(table, own)).relu_(), out)
        logits = logits + self.output_bias
        return logits if raters is not None and raters.ndim == 2 else logits[:, 0]

    def _uses_kernel(self) -> bool:
        own = self.rater_weight
        suits = own.is_cpu and own.dtype in (torch.float32, torch.float64)
        return self.fused and suits and _kernel() is not None


@cache
def _kernel() -> ModuleType | None:
    """Import the kernel on first use, since numba is optional and slow to load."""
    try:
        return import_module("skcpm.nn._kernel")
    except ImportError:
        return None
