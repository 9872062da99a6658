"""The default network."""

from numbers import Integral, Real

import torch
from sklearn.utils import check_scalar
from torch import Generator, Tensor, nn
from torch.nn.functional import gelu

from skcpm.nn._inputs import check_rater_codes


class RaterNet(nn.Module):
    """Predict each rater's answer from an item's features, with little data.

    Two GELU layers with dropout give logits that all raters share. Each rater scales
    those by a sharpness, and adds a bias for each class, a linear trend over the
    classes (the lean), and the product of their embedding (the taste) with the item's
    hidden layer. Train it with :meth:`penalty` added to the loss.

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
        The length of a rater's embedding; 0 leaves embeddings out.
    dropout : float, default=0.5
        The share of hidden units dropped in training.
    noise : float, default=0.4
        In training, each input is multiplied by a normal variable with mean 1 and this
        standard deviation.
    l1, l2 : float, default=0.18 and 0.025
        The penalties on the first layer's absolute weights, and on the squared weights
        that all raters share.
    l2_taste : float, default=0.12
        The penalty on the weights that multiply the raters' embeddings.
    generator : torch.Generator, default=None
        A CPU generator for the initial weights, the noise and the dropout, in place of
        torch's global one.
    n_sparse : int, default=0
        The number of further, sparse inputs, such as TF-IDF. They add a linear term to
        the shared logits, and their rows should have about unit length.
    l2_sparse : float, default=0.05
        The penalty on that term's squared weights.

    Notes
    -----
    `noise`, `l1` and `l2` prevent overfitting with many inputs, but would cause
    underfitting with few. So they are multiplied by ``n_features / (n_features + 8)``.

    Examples
    --------
    >>> import torch
    >>> from skcpm.nn import RaterNet
    >>> net = RaterNet(n_features=3, n_classes=5, n_raters=2)
    >>> net(torch.ones(4, 3), raters=torch.tensor([0, 0, 1, 1])).shape
    torch.Size([4, 5])
    """

    #: Each class's place on the rating scale, if that is not the order of the logits.
    _class_ranks: list[int] | slice = slice(None)
    _n_sparse = 0  # For networks pickled by 0.1.0.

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
        noise: float = 0.4,
        l1: float = 0.18,
        l2: float = 0.025,
        l2_taste: float = 0.12,
        generator: Generator | None = None,
        n_sparse: int = 0,
        l2_sparse: float = 0.05,
    ) -> None:
        super().__init__()
        check_scalar(hidden, "hidden", Integral, min_val=1)
        check_scalar(
            dropout, "dropout", Real, min_val=0, max_val=1, include_boundaries="left"
        )
        self.rank = check_scalar(rank, "rank", Integral, min_val=0)
        self.noise = check_scalar(noise, "noise", Real, min_val=0)
        self.l1 = check_scalar(l1, "l1", Real, min_val=0)
        self.l2 = check_scalar(l2, "l2", Real, min_val=0)
        self.l2_taste = check_scalar(l2_taste, "l2_taste", Real, min_val=0)
        self.n_classes, self.n_members, self.generator = n_classes, n_members, generator
        self._crowding = n_features / (n_features + 8)

        def normal(std: float, *shape: int) -> Tensor:
            return std * torch.randn(n_members or 1, *shape, generator=generator)

        # With no features there is nothing to overfit, and dropout is only noise.
        self.dropout = ColumnDropout(dropout if n_features else 0.0, generator)
        fan_in = max(n_features, 1)
        self.weight1 = nn.Parameter(normal(0.5 / fan_in**0.5, hidden, n_features))
        self.bias1 = nn.Parameter(normal(0.3, hidden, 1))
        self.weight2 = nn.Parameter(normal(0.5 / hidden**0.5, hidden, hidden))
        self.bias2 = nn.Parameter(normal(0.3, hidden, 1))
        self.shared_weight = nn.Parameter(normal(0.03, n_classes, hidden))
        self.shared_bias = nn.Parameter(normal(0.0, n_classes, 1))
        self.taste_weight = nn.Parameter(normal(0.06, n_classes, rank, hidden))
        # For each rater and member: a taste, the biases, a lean and a log sharpness.
        own = [normal(0.2, n_raters, rank), normal(0.0, n_raters, n_classes + 2)]
        self.rater_weight = nn.Parameter(torch.cat(own, 2).transpose(0, 1).contiguous())
        self._n_sparse = check_scalar(n_sparse, "n_sparse", Integral, min_val=0)
        self.l2_sparse = check_scalar(l2_sparse, "l2_sparse", Real, min_val=0)
        if n_sparse:
            n_logits = (n_members or 1) * n_classes
            self.sparse_weight = nn.Parameter(torch.zeros(n_sparse, n_logits))

    def forward(
        self, X: Tensor, raters: Tensor | None = None, sparse: Tensor | None = None
    ) -> Tensor:
        """Return the logits.

        Parameters
        ----------
        X : Tensor of shape (n_rows, n_features)
            The features.
        raters : integer Tensor of shape (n_rows,) or (n_rows, k), default=None
            Raters, numbered from 0. With `k` raters of each row, the layers run once
            for all of them.
        sparse : sparse or dense Tensor of shape (n_rows, n_sparse), default=None
            The sparse inputs, if the network has any.

        Returns
        -------
        Tensor of shape ([n_members,] n_rows, [k,] n_classes)
        """
        table = check_rater_codes(X, raters, len(self.rater_weight))
        if len(self.rater_weight) > 4 * table.shape[1] + 16:
            logits = self._logits_of_some(X, sparse, table)
        elif len(self.rater_weight) > 1:  # Few raters: compute all, then pick.
            logits = self._logits_of_all(X, sparse)
            everyone = torch.arange(len(self.rater_weight), device=table.device)
            if not torch.equal(table, everyone.expand(len(table), -1)):
                logits = logits.gather(2, table.T.expand(*logits.shape[:2], -1, -1))
        else:
            h = self._hidden_layer(X)
            logits = torch.baddbmm(self.shared_bias, self.shared_weight, h)
            logits = logits + self._linear_term(sparse) if self._n_sparse else logits
            logits = logits[:, :, None].expand(-1, -1, table.shape[1], -1)
        logits = logits.permute(0, 3, 2, 1)
        logits = logits if raters is not None and raters.ndim == 2 else logits[:, :, 0]
        return logits[0] if self.n_members is None else logits

    def _hidden_layer(self, X: Tensor) -> Tensor:
        """Return (members, hidden, rows): torch vectorises best along the last axis."""
        if self.training and self.noise:
            draws = torch.randn(X.shape, generator=self.generator).to(X)
            X = X * (1 + self.noise * self._crowding * draws)
        # Small inputs need large first-layer weights, which strengthens the penalty.
        h = (X.T / 4).expand(len(self.weight1), -1, -1)
        h = self.dropout(gelu(torch.baddbmm(self.bias1, self.weight1, h)))
        return self.dropout(gelu(torch.baddbmm(self.bias2, self.weight2, h)))

    def _linear_term(self, sparse: Tensor | None) -> Tensor:
        """Return the sparse inputs' logits, of shape (members, classes, rows)."""
        if sparse is None:
            raise ValueError("This network has sparse inputs, so pass sparse=.")
        return (sparse @ self.sparse_weight).T.unflatten(0, (-1, self.n_classes))

    def _head_weights(self) -> Tensor:
        """Return (members, classes, 1 + rank, hidden): the shared weights, then the tastes'."""
        return torch.cat([self.shared_weight[:, :, None], self.taste_weight], 2)

    def _heads(self, X: Tensor, sparse: Tensor | None = None) -> Tensor:
        """Return (members, classes, 1 + rank, rows): the shared logits, then the tastes'."""
        weight = self._head_weights()
        heads = (weight.flatten(1, 2) @ self._hidden_layer(X)).unflatten(
            1, weight.shape[1:3]
        )
        if self._n_sparse:
            heads[:, :, 0] += self._linear_term(sparse)
        return heads

    def _logits_of_all(self, X: Tensor, sparse: Tensor | None) -> Tensor:
        """Return logits of shape (members, classes, raters, rows)."""
        loadings, bias = self._traits()
        if len(self.rater_weight) > 1 + self.rank or self._n_sparse:
            return loadings[:, None] @ self._heads(X, sparse) + bias.mT[..., None]
        # A layer of each rater's own is less work than mixing the heads for every row.
        weight = loadings[:, None] @ self._head_weights()
        bias, h = bias.mT.flatten(1)[..., None], self._hidden_layer(X)
        logits = torch.baddbmm(bias, weight.flatten(1, 2), h)
        return logits.unflatten(1, weight.shape[1:3])

    def _logits_of_some(
        self, X: Tensor, sparse: Tensor | None, table: Tensor
    ) -> Tensor:
        """Return logits of shape (members, classes, k, rows), for the raters in `table`."""
        n_members, (n_rows, k) = len(self.weight1), table.shape
        loadings, bias = (
            trait.index_select(1, table.flatten()).view(n_members * n_rows, k, -1)
            for trait in self._traits()
        )
        heads = self._heads(X, sparse).permute(0, 3, 2, 1).flatten(0, 1).contiguous()
        logits = torch.baddbmm(bias, loadings, heads)
        return logits.view(n_members, n_rows, k, -1).permute(0, 3, 2, 1)

    def _traits(self) -> tuple[Tensor, Tensor]:
        """Return each member's and rater's loadings on the heads, and their biases."""
        weight, sizes = self.rater_weight, [self.rank, self.n_classes, 1, 1]
        taste, bias, lean, log_sharpness = weight.transpose(0, 1).split(sizes, dim=2)
        sharpness = (0.7 * log_sharpness).exp()
        position = torch.linspace(-2, 2, self.n_classes)[self._class_ranks].to(weight)
        bias = bias + lean * position + sharpness * self.shared_bias.mT
        return torch.cat([sharpness, taste / 4], dim=2), bias

    def penalty(self, n_ratings: float, n_items: float) -> Tensor:
        """Return the term to add to the mean loss, averaged over the members.

        The penalty on the shared weights falls mainly with the number of items, since
        more ratings of the same items say little about new ones. The penalty on the
        raters' parameters falls with the number of ratings. Both numbers are those of
        the whole training set.
        """
        # The effective sample size, given variance between items and between ratings.
        evidence = 1 / (1 / n_items + 3 / n_ratings)
        squares = _squares(self.weight1, self.weight2, self.shared_weight)
        shared = self.l1 * self.weight1.abs().sum() + self.l2 * squares
        total = self._crowding * shared / (evidence + 30)
        if self._n_sparse:
            total = total + self.l2_sparse * self._sparse_squares() / evidence
        if (n_raters := len(self.rater_weight)) > 1:
            tastes = self.l2_taste * n_raters * _squares(self.taste_weight)
            total = total + (tastes + _squares(self.rater_weight)) / n_ratings
        return total / len(self.weight1)

    def _sparse_squares(self) -> Tensor:
        """Sum the squares of the sparse weights, as the raters' sharpness scales them.

        Otherwise a few raters would all grow sharper, and so escape the penalty.
        """
        squares = self.sparse_weight.square().sum(0).view(-1, self.n_classes).sum(1)
        sharpness = self._traits()[0][..., 0] if len(self.rater_weight) > 1 else None
        return (
            squares.sum() if sharpness is None else squares @ sharpness.square().mean(1)
        )


def _squares(*weights: Tensor) -> Tensor:
    return torch.stack([(weight * weight).sum() for weight in weights]).sum()


class ColumnDropout(nn.Dropout):
    """Dropout for (members, units, rows), with one mask for all of the members."""

    row_axis = -1

    def __init__(self, p: float, generator: Generator | None) -> None:
        # In place, since a large new tensor costs more than the product.
        super().__init__(p, inplace=True)
        self.generator = generator

    def forward(self, input: Tensor) -> Tensor:
        if not self.training or not self.p:
            return input
        draws = torch.rand(input.shape[1:], generator=self.generator)
        mask = draws.ge_(self.p).to(input).div_(1 - self.p)
        return input.mul_(mask) if self.inplace else input * mask
