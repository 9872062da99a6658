"""Cross-entropy plus the squared gap between two collision probabilities."""

from numbers import Real
from typing import NamedTuple

import torch
from numpy.typing import ArrayLike
from sklearn.utils import check_scalar
from torch import Tensor, nn
from torch.nn.functional import one_hot


class Counts(NamedTuple):
    """A batch of ratings, counted in slots that each hold one rater and one input.

    The batch is `n_drawn` units drawn without replacement from `n_units`. A unit holds
    at most one slot of each rater.
    """

    counts: Tensor  # (n_classes, n_slots)
    raters: Tensor  # (n_slots,)
    included: Tensor  # (n_members or 1, n_slots): 0 where a member leaves a slot out.
    rater_sizes: Tensor  # (n_members or 1, n_raters): the ratings in all batches.
    n_drawn: int
    n_units: int

    def weights(self) -> Tensor:
        """Return weights whose sum over an epoch is a mean over ratings, then members."""
        return self.included / (len(self.included) * self.rater_sizes.sum(1, True))


class CPMLoss(nn.Module):
    r"""Cross-entropy with a penalty for over- or underconfidence.

    .. math::
        \text{cross-entropy} + w \cdot \operatorname{mean}_{\text{raters}}
        (\text{Cross-CP} - \text{Pred-CP})^2

    Cross-CP is a rater's mean of :math:`q_y`, and Pred-CP their mean of
    :math:`\sum_c q_c^2`. The loss closes the gap on the training rows only.

    Parameters
    ----------
    w : float, default=100.0
        Weight of the second term. The default is the CPM paper's.
    rater_sizes : array-like of shape (n_raters,), default=None
        How many training rows each rater has in all, as from ``raters.bincount()``;
        ``[n_rows]`` if there are no raters. Give it when batches are random samples
        of the rows: the square of a batch's mean gap is too large on average, and
        this replaces it with an unbiased estimate of the full-batch term, which can
        be negative. Full batches, and batches of whole raters, do not need it.

    Examples
    --------
    A sure prediction of 0.9 that is right half of the time has a gap of -0.32.

    >>> import torch
    >>> from skcpm.nn import CPMLoss
    >>> logits, y = torch.tensor([[0.9, 0.1], [0.9, 0.1]]).log(), torch.tensor([0, 1])
    >>> round((CPMLoss(w=1)(logits, y) - CPMLoss(w=0)(logits, y)).item(), 4)
    0.1024
    """

    rater_sizes: Tensor | None

    def __init__(
        self, w: float = 100.0, *, rater_sizes: ArrayLike | None = None
    ) -> None:
        super().__init__()
        self.w = check_scalar(w, "w", Real, min_val=0)
        sizes = None if rater_sizes is None else torch.as_tensor(rater_sizes)
        self.register_buffer("rater_sizes", sizes, persistent=False)

    def extra_repr(self) -> str:
        return f"w={self.w}"

    def forward(
        self, logits: Tensor, y: Tensor | Counts, raters: Tensor | None = None
    ) -> Tensor:
        """Return the loss of a batch.

        Parameters
        ----------
        logits : Tensor of shape (n_rows, n_classes) or (n_members, n_rows, n_classes)
            Scores before the softmax. The losses of several members are averaged.
        y : integer Tensor of shape (n_rows,)
            The column of `logits` that each rating chose. `CPMClassifier` passes its
            own counts of the ratings instead.
        raters : integer Tensor of shape (n_rows,), default=None
            Who gave each rating; positions in `rater_sizes` if that is given. By
            default all rows are one rater's.

        Returns
        -------
        Tensor of shape ()
        """
        # In half precision the square of a rater's number of rows overflows.
        logits = logits.to(torch.promote_types(logits.dtype, torch.float32))
        batch = y if isinstance(y, Counts) else self._count(logits, y, raters)
        # Put slots on the last axis, along which torch vectorises best.
        log_q = (logits if logits.ndim == 3 else logits[None]).mT.log_softmax(1)
        loss = cross_entropy(log_q, batch)
        return loss + self.w * _squared_gap(log_q.exp(), batch) if self.w else loss

    def _count(self, logits: Tensor, y: Tensor, raters: Tensor | None) -> Counts:
        """Give each rating a unit of its own."""
        raters = torch.zeros_like(y) if raters is None else raters
        _check_batch(logits, y, raters)
        if self.rater_sizes is None:
            _, raters, sizes = raters.unique(return_inverse=True, return_counts=True)
        else:
            sizes = self.rater_sizes.to(raters.device)
            _check_sizes(sizes, raters)
        counts = one_hot(y.long(), logits.shape[-1]).T.to(logits)
        included = logits.new_ones(len(logits) if logits.ndim == 3 else 1, len(y))
        return Counts(
            counts,
            raters.long(),
            included,
            sizes[None].to(logits),
            len(y),
            int(sizes.sum()),
        )


def _check_batch(logits: Tensor, y: Tensor, raters: Tensor) -> None:
    rows = logits.shape[-2:-1]
    if logits.ndim not in (2, 3) or y.shape != rows or raters.shape != rows:
        raise ValueError(
            f"logits must have shape (n_rows, n_classes), with a column for each of two "
            f"classes too, and y and raters (n_rows,); got {tuple(logits.shape)}, "
            f"{tuple(y.shape)} and {tuple(raters.shape)}."
        )
    if y.is_floating_point() or raters.is_floating_point():
        raise TypeError("y and raters must be integer tensors; convert with .long().")
    if y.min() < 0 or y.max() >= logits.shape[-1]:
        raise ValueError(
            f"y must hold column numbers from 0 to {logits.shape[-1] - 1}, but runs from "
            f"{int(y.min())} to {int(y.max())}. Subtract 1 from ratings that start at 1."
        )


def _check_sizes(sizes: Tensor, raters: Tensor) -> None:
    inside = raters.min() >= 0 and raters.max() < len(sizes)
    if not inside or (raters.bincount(minlength=len(sizes)) > sizes).any():
        raise ValueError(
            "rater_sizes[r] must count all training rows of rater r, but the batch holds "
            "more. Number the raters from 0, and pass rater_sizes=raters.bincount()."
        )


def cross_entropy(log_q: Tensor, batch: Counts) -> Tensor:
    """Estimate the mean cross-entropy from `log_q` (n_members, n_classes, n_slots)."""
    # A class that is masked with -inf, and that nobody chose, must add 0 and not NaN.
    if log_q.detach().amin().isinf():
        log_q = torch.where(batch.counts > 0, log_q, 0)
    log_hits = log_q * batch.counts
    return -(log_hits.sum(1) * batch.weights()).sum() * (batch.n_units / batch.n_drawn)


def _squared_gap(q: Tensor, batch: Counts) -> Tensor:
    """Estimate, without bias, the mean over members and raters of the squared gap."""
    counts, raters, included, sizes, n_drawn, n_units = batch
    cross_cp, pred_cp = (counts * q).sum(1), counts.sum(0) * (q * q).sum(1)
    gaps = (cross_cp - pred_cp) * included  # Summed over the ratings of a slot.
    index = raters.expand_as(gaps)
    zeros = gaps.new_zeros(len(gaps), sizes.shape[-1])
    square = zeros.scatter_add(1, index, gaps).square()
    if n_drawn < n_units:
        # Weigh each product by one over its chance of being in the batch. One unit
        # alone holds no products of two.
        own = zeros.scatter_add(1, index, gaps.square())
        single = n_units / n_drawn
        pair = single * (n_units - 1) / (n_drawn - 1) if n_drawn > 1 else 0.0
        square = single * own + pair * (square - own)
    means = square / sizes.clamp(min=1).square()
    return (means.sum(-1) / (sizes > 0).sum(-1)).mean()
