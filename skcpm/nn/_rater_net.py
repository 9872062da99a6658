"""The default network."""

from numbers import Integral, Real

import torch
from sklearn.utils import check_scalar
from torch import Generator, Tensor, nn
from torch.nn.functional import gelu

from skcpm.nn._inputs import rater_table


class RaterNet(nn.Module):
    """Predict each rater's answer from an item's features, with little data.

    Two GELU layers with dropout describe the item. The logits are a part that all
    raters share, plus a bias for each rater, plus a low-rank product of the rater's
    taste and the item's description. Train it with :meth:`penalty` added to the loss.

    Parameters
    ----------
    n_features, n_classes : int
        The numbers of input columns, which should be standardised, and of classes.
    n_raters : int, default=1
        The number of raters.
    n_members : int, default=None
        Run this many independent networks at once, and give the logits a first axis
        for them.
    hidden : int, default=96
        The width of both layers.
    rank : int, default=16
        The length of a rater's taste vector. With 0, raters differ by bias alone.
    dropout : float, default=0.5
        The share of hidden units dropped in training.
    l1, l2 : float, default=0.06 and 0.01
        The strengths in :meth:`penalty`.
    generator : torch.Generator, default=None
        A CPU generator for the initial weights and for dropout, in place of torch's
        global one.

    Examples
    --------
    >>> import torch
    >>> from skcpm.nn import RaterNet
    >>> net = RaterNet(n_features=3, n_classes=5, n_raters=2)
    >>> net(torch.ones(4, 3), raters=torch.tensor([0, 0, 1, 1])).shape
    torch.Size([4, 5])
    """

    def __init__(
        self,
        n_features: int,
        n_classes: int,
        n_raters: int = 1,
        *,
        n_members: int | None = None,
        hidden: int = 96,
        rank: int = 16,
        dropout: float = 0.5,
        l1: float = 0.06,
        l2: float = 0.01,
        generator: Generator | None = None,
    ) -> None:
        super().__init__()
        check_scalar(hidden, "hidden", Integral, min_val=1)
        check_scalar(
            dropout, "dropout", Real, min_val=0, max_val=1, include_boundaries="left"
        )
        self.rank = check_scalar(rank, "rank", Integral, min_val=0)
        self.l1 = check_scalar(l1, "l1", Real, min_val=0)
        self.l2 = check_scalar(l2, "l2", Real, min_val=0)
        self.n_classes, self.n_members = n_classes, n_members

        def normal(std: float, *shape: int) -> Tensor:
            return std * torch.randn(n_members or 1, *shape, generator=generator)

        # With no features there is nothing to overfit, and dropout is only noise.
        self.dropout = ColumnDropout(dropout if n_features else 0.0, generator)
        self.weight1 = nn.Parameter(
            normal(0.5 / max(n_features, 1) ** 0.5, hidden, n_features)
        )
        self.bias1 = nn.Parameter(normal(0.3, hidden, 1))
        self.weight2 = nn.Parameter(normal(0.5 / hidden**0.5, hidden, hidden))
        self.bias2 = nn.Parameter(normal(0.3, hidden, 1))
        self.shared_weight = nn.Parameter(normal(0.03, n_classes, hidden))
        self.shared_bias = nn.Parameter(normal(0.0, n_classes, 1))
        self.taste_weight = nn.Parameter(normal(0.06, n_classes * rank, hidden))
        # One row for each rater: for each member a taste, and then a bias.
        own = [normal(0.2, n_raters, rank), normal(0.0, n_raters, n_classes)]
        self.rater_weight = nn.Parameter(torch.cat(own, 2).transpose(0, 1).contiguous())

    def forward(self, X: Tensor, raters: Tensor | None = None) -> Tensor:
        """Return the logits.

        Parameters
        ----------
        X : Tensor of shape (n_rows, n_features)
            The features.
        raters : integer Tensor of shape (n_rows,) or (n_rows, k), default=None
            Raters, numbered from 0. With `k` raters of each row, the layers run once
            for all of them.

        Returns
        -------
        Tensor of shape ([n_members,] n_rows, [k,] n_classes)
        """
        table = rater_table(X, raters, len(self.rater_weight))
        # Rows lie along the last axis throughout, where torch vectorises best. Small
        # inputs make the first layer's weights large, and so subject to the penalty.
        h = (X.T / 4).expand(len(self.weight1), -1, -1)
        h = self.dropout(gelu(torch.baddbmm(self.bias1, self.weight1, h)))
        h = self.dropout(gelu(torch.baddbmm(self.bias2, self.weight2, h)))
        logits = torch.baddbmm(self.shared_bias, self.shared_weight, h)[:, :, None]
        if len(self.rater_weight) > 1:
            logits = logits + self._personal(h, table)
        logits = logits.expand(-1, -1, table.shape[1], -1).permute(0, 3, 2, 1)
        logits = logits if raters is not None and raters.ndim == 2 else logits[:, :, 0]
        return logits[0] if self.n_members is None else logits

    def _personal(self, h: Tensor, table: Tensor) -> Tensor:
        """Return the raters' own logits, of shape (members, classes, k, rows)."""
        (n_members, _, n_rows), k = h.shape, table.shape[1]
        heads = (self.taste_weight @ h).view(n_members, self.n_classes, -1, n_rows)
        own = self.rater_weight.transpose(0, 1)
        taste, bias = own[..., : self.rank] / 4, own[..., self.rank :].mT
        if own.shape[1] <= 4 * k + 16:  # Few raters: compute them all, then pick.
            logits = taste[:, None] @ heads + bias[..., None]
            return logits.gather(2, table.T.expand(n_members, self.n_classes, -1, -1))
        taste = taste.index_select(1, table.flatten()).view(n_members, n_rows, k, -1)
        bias = bias.gather(2, table.T.flatten().expand(n_members, self.n_classes, -1))
        logits = taste @ heads.permute(0, 3, 2, 1).contiguous()
        return bias.view(n_members, -1, k, n_rows) + logits.permute(0, 3, 2, 1)

    def penalty(self, n_ratings: float) -> Tensor:
        """Return the term to add to a mean loss over `n_ratings` training ratings.

        It is ``(l1 * L1 of the first layer + l2 * squared L2 of all weights) /
        sqrt(n_ratings)``, averaged over the members.
        """
        weights = self.weight1, self.weight2, self.shared_weight, self.taste_weight
        squares = sum(weight.square().sum() for weight in (*weights, self.rater_weight))
        total = self.l1 * self.weight1.abs().sum() + self.l2 * squares
        return total / (len(self.weight1) * n_ratings**0.5)


class ColumnDropout(nn.Dropout):
    """Dropout for (members, units, rows), with one mask for all of the members."""

    row_axis = -1

    def __init__(self, p: float, generator: Generator | None) -> None:
        super().__init__(p)
        self.generator = generator

    def forward(self, input: Tensor) -> Tensor:
        if not self.training or not self.p:
            return input
        kept = torch.rand(input.shape[1:], generator=self.generator) >= self.p
        return input * (kept.to(input) / (1 - self.p))
