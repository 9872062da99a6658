"""Which ratings came first, as probabilities, where the first ones decided on more."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy import sparse

if TYPE_CHECKING:
    from skcpm._data.ratings import Ratings


class FirstPairs(NamedTuple):
    """The chance that each entry was the first of its unit, an item or a cell.

    A stopping rule cannot bias the first rating or, unless it may stop there, the first
    two. So every term is that of the first one or two, averaged by these chances.
    """

    first: np.ndarray
    pairs: sparse.csr_array  # The chance that one entry was first and another second.
    is_known: np.ndarray  # False in a unit with so many ratings that they count alike.
    n_planned: int  # The fewest ratings of a paired unit. Every unit counts as so many.
    # Whether the first answer decided on a second. `pairs` is then divided by the chance
    # that such a pair was completed, and a single rating counts as one that agrees.
    counts_singles: bool

    @property
    def n_before_any_added(self) -> int:
        """The number of answers that every unit gets."""
        return 1 if self.counts_singles else self.n_planned

    @property
    def paired(self) -> np.ndarray:
        """The part of `first` that counts in a mean over pairs."""
        return self.first if self.counts_singles else self.pairs.sum(axis=1)

    def knows(self, cell: np.ndarray) -> np.ndarray:
        """Tell, given each entry's `cell`, which cells these chances cover."""
        return np.bincount(cell, self.is_known) > 0

    def take(self, entries: np.ndarray) -> "FirstPairs":
        """Return the chances of the entries at these positions."""
        rows = self.pairs[entries]
        pairs, first, is_known = rows[:, entries], self.first, self.is_known
        if self.counts_singles and pairs.nnz < rows.nnz:
            # Nothing says who would have given a second rating that was never asked for.
            pairs = sparse.csr_array(pairs.shape)
            return FirstPairs(
                first[entries], pairs, is_known[entries], self.n_planned, False
            )
        return self._replace(
            first=first[entries], pairs=pairs, is_known=is_known[entries]
        )


class Doubt(NamedTuple):
    """A rule that is not corrected for, since it is so loose that it may be a plan."""

    rule: str
    corrected: Callable[[], "Ratings"]  # Gives the ratings as they would be if it were.
    is_explained_by: Callable[
        [Any], bool
    ]  # Whether a model's terms show it to be a plan.


class Stopping(NamedTuple):
    """What the ratings show of a rule for adding more."""

    rule: str | None = None  # In words, as in "items got more ratings where ...".
    n_dropped: int = 0  # The added ratings, if they could be told apart and left out.
    never_paired: str = ""  # Answers of which the rule hides all pairs, in words.
    has_exceptions: bool = False
    is_inferred: bool = False  # Whether the ratings showed the rule, and not the user.
    doubts: tuple[Doubt, ...] = ()
