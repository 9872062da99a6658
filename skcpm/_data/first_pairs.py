"""Which ratings came first, as probabilities, where the first ones decided on more."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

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


class Stopping(NamedTuple):
    """What the ratings show of a rule for adding more."""

    rule: str | None = (
        None  # The corrected one, as in "items got more ratings where ...".
    )
    n_dropped: int = 0  # The added ratings, if they could be told apart and left out.
    never_paired: str = ""  # Answers of which the rule hides all pairs, in words.
    loose_rule: str = ""  # One that is not corrected, since it may as well be a plan.
    # Returns the ratings as they would be if it were.
    corrected: "Callable[[], Ratings] | None" = None
