"""Which cells each term is averaged over, and how the terms add up to ε."""

from functools import cached_property

import numpy as np

from skcpm._checks import check_option
from skcpm._data.ratings import Ratings
from skcpm.metrics._agreement import (
    BetweenRaters,
    between_raters,
    equal_strata,
    within_cells,
)
from skcpm.metrics._jackknife import require_raters
from skcpm.metrics._predictions import Predictions

# Below this gap the matched estimate is within 0.02 of the unbiased one.
NEGLIGIBLE_GAP = 0.01


class Terms:
    """The cells that a choice of `cells` and `agreement` selects, and their True-CP.

    `weight` averages the model's terms, and `paired_weight` averages `true`.
    """

    def __init__(
        self,
        ratings: Ratings,
        *,
        cells: str = "all",
        agreement: str = "within_rater",
        by_rater: bool = False,
    ) -> None:
        check_option("cells", cells, ("all", "repeated"))
        check_option("agreement", agreement, ("within_rater", "between_raters"))
        self.ratings, self.by_rater = ratings, by_rater
        self.is_between = agreement == "between_raters"
        if self.is_between and ratings.raters is None:
            raise ValueError(
                'agreement="between_raters" needs to know who rated: pass raters. '
                "Without them, the default already pairs all the ratings of an item."
            )
        self.eligible = ratings.weight
        if ratings.unseen is not None:
            self.eligible = ratings.weight * self._with_unseen_repeat()
        self.cells, self.all_weight = cells, self.eligible

    @property
    def weight(self) -> np.ndarray:
        """The weights of the cells that the model's terms come from."""
        return self.paired_weight if self.cells == "repeated" else self.all_weight

    def settings(self) -> dict[str, str | bool]:
        """Return these choices as a report stores them."""
        return {
            "cells": self.cells,
            "agreement": "between_raters" if self.is_between else "within_rater",
            "average": "rater" if self.by_rater else "cell",
            "trained_on": self.ratings.unseen is not None,
        }

    def _with_unseen_repeat(self) -> np.ndarray:
        # A cell with one rating is in the mask or not for reasons that its value may
        # share, and has no True-CP of its own to set against its Cross-CP.
        ratings = self.ratings
        usable = np.bincount(ratings.entry_cell, ratings.unseen) > 0
        usable &= ratings.repeated | self.is_between
        if not usable.any():
            raise ValueError(
                "trained_on leaves no repeated cell with a rating that the model never "
                "saw. Hold the retests out of training, or score held-out items."
            )
        return usable

    @cached_property
    def within(self) -> np.ndarray:
        """Each cell's agreement with itself."""
        return within_cells(self.ratings)

    @cached_property
    def pair_weight(self) -> np.ndarray:
        """What each cell weighs when paired with another rater's."""
        if not self.by_rater:
            return self.eligible
        raters = require_raters(self.ratings, 'average="rater"')
        return equal_strata(self.eligible, raters.codes)

    @cached_property
    def between(self) -> BetweenRaters:
        """Each cell's agreement with the other raters of its item."""
        return between_raters(self.ratings, self.within, self.pair_weight)

    @property
    def true(self) -> np.ndarray:
        """Each cell's True-CP, where `paired_weight` is positive."""
        return self.between.pseudo if self.is_between else self.within

    @cached_property
    def paired(self) -> np.ndarray:
        """Whether each cell has a second rating of the kind that `agreement` pairs."""
        return self.between.n_raters > 1 if self.is_between else self.ratings.repeated

    @cached_property
    def paired_weight(self) -> np.ndarray:
        """The weights of the cells that have a True-CP."""
        self.require_pairs()
        return self.eligible * self.paired

    def require_pairs(self) -> None:
        """Refuse ratings from which True-CP cannot be estimated, and say why."""
        if not self.eligible[self.paired].any():
            raise ValueError(self._why_unpaired())

    def _why_unpaired(self) -> str:
        ratings = self.ratings
        if ratings.row_items is None:
            return (
                "No rating is repeated, so noise cannot be told from model error. Say "
                "which ratings belong together: pass items (and raters), y_retest, one "
                "column per repeat, or counts with from_counts=True."
            )
        if self.is_between:
            return "No item has two raters, so there is no agreement between raters."
        if len(ratings.items.names) < ratings.n_cells:
            return (
                "No rater rated an item twice, so their own noise is unknown. Use "
                'agreement="between_raters" for the ceiling of a rater-blind model.'
            )
        return (
            "No item is rated twice, so noise cannot be told from model error. Check "
            "that items names what was rated, not the row or the trial."
        )

    def drop_unpaired_raters(self) -> list[str]:
        """Give raters with no True-CP no weight in any term, and say so."""
        raters = require_raters(self.ratings, 'average="rater"')
        has_pair = np.bincount(raters.codes, self.paired_weight) > 0
        if has_pair.all():
            return []
        self.all_weight = self.eligible * has_pair[raters.codes]
        return [
            f"{(~has_pair).sum()} of {len(has_pair)} raters have no repeated cell, and "
            f"are left out of the mean over raters."
        ]

    def control_variate(self, model: Predictions) -> np.ndarray:
        """Return a value per cell whose mean tells how lucky the repeated cells were.

        It mixes Cross-CP and Pred-CP, which every cell has, so as to leave the least
        variance in ε once its mean over all cells replaces that over repeated ones.
        """
        paired, every = (w / w.sum() for w in (self.paired_weight, self.weight))

        def influence(values: np.ndarray, share: np.ndarray) -> np.ndarray:
            return share * (values - share @ values)

        error = influence(self.true, paired) + influence(
            model.pred - 2 * model.cross, every
        )
        controls = np.array([model.cross, model.pred])
        luck = np.array([influence(z, paired) - influence(z, every) for z in controls])
        # A small ridge: a constant Pred-CP leaves only rounding error to divide by.
        gram = luck @ luck.T + 1e-9 * (paired @ paired) * np.eye(2)
        return np.linalg.solve(gram, luck @ error) @ controls


def prediction_caveat(model: Predictions, terms: Terms) -> str | None:
    """Say so if the predictions differ between ratings that True-CP takes as alike."""
    ratings = model.ratings
    if terms.is_between and model.varies_within_items():
        return (
            "Predictions differ between the raters of an item, so the model can beat "
            "the between-rater ceiling and epsilon is too low. Use "
            'agreement="within_rater".'
        )
    if not model.varies_within_cells():
        return None
    if ratings.raters is None:
        return (
            "Predictions vary within an item and no raters are given. If the model "
            "knows who rates, epsilon is too low and may be negative: pass raters."
        )
    return (
        "Predictions vary between the repeats of a cell, but epsilon assumes that "
        "repeats share one distribution. Drop features that change between repeats, "
        "turn dropout off, and keep a cell in one fold with ItemKFold."
    )
