"""Fit a kind of model, or find out which kind suits the ratings."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from skcpm._rater_model.base import StateModel
from skcpm._rater_model.confusion import ConfusionModel
from skcpm._rater_model.graded import GradedModel
from skcpm._rater_model.repeats import discounted, repeat_correlation, with_own_answers
from skcpm._rater_model.tally import Tally

KINDS: dict[str, type[StateModel]] = {
    "graded": GradedModel,
    "confusion": ConfusionModel,
}
_N_FOLDS = 5
_ENOUGH_HELD_OUT = 5000  # Ratings, after which no further fold is fitted.


@dataclass(frozen=True, eq=False)
class Fit:
    """A fitted model, with the ratings themselves if raters repeat their own answers."""

    model: StateModel
    correlation: float = 0.0
    tally: Tally | None = None

    @classmethod
    def of(cls, kind: str, tally: Tally) -> Self:
        """Fit a model of one of the `KINDS`."""
        model = KINDS[kind](tally)
        model.converge(tally)
        correlation = repeat_correlation(model, tally)
        if not correlation:
            return cls(model)
        model.converge(discounted(tally, correlation))
        return cls(model, correlation, replace(tally))  # A copy has no cached arrays.

    def predict(self, rater: np.ndarray, item: np.ndarray) -> np.ndarray:
        """Return the distribution of each row's rating; -1 is a new rater or item."""
        proba = self.model.predict(rater, item)
        if self.tally is None:
            return proba
        return with_own_answers(proba, rater, item, self.tally, self.correlation)


def fit_best(tally: Tally) -> tuple[str, Fit, np.ndarray]:
    """Return the kind that better predicts held-out ratings, its fit, and the items' classes.

    The graded kind may predict better merely because some items are harder than others,
    and yet cut its trait in the wrong places: where raters lean one way, it leans with
    them. So the classes then take in the other kind too, by the weight that it earned.
    """
    weight = _weight_of_graded(tally)
    confusion = Fit.of("confusion", tally)
    classes = confusion.model.class_posterior()
    if weight <= 0.5:
        return "confusion", confusion, classes
    if tally.n_classes == 2:  # No order to find, so a win says nothing of the cut.
        weight = 1 / 3
    graded = Fit.of("graded", tally)
    classes = weight * graded.model.class_posterior() + (1 - weight) * classes
    return "graded", graded, classes


def _weight_of_graded(tally: Tally) -> float:
    """Return the graded kind's share in the mixture with the best held-out Brier score.

    It is above a half exactly if that kind has the better score of the two.
    """
    # The tally is sorted, so a fixed seed gives the same folds for rows in any order.
    fold = (
        np.random.default_rng(0).permutation(tally.cell[-1] + 1)[tally.cell] % _N_FOLDS
    )
    gain = distance = n_held_out = 0.0
    for k in range(_N_FOLDS):
        is_held_out = (fold == k) & tally.is_shared
        if not is_held_out.any():
            continue
        train, test = tally.take(~is_held_out), tally.take(is_held_out)
        graded, confusion = (
            Fit.of(kind, train).model.predict(test.rater, test.item) for kind in KINDS
        )
        residual = np.eye(tally.n_classes)[test.answer] - confusion
        gain += test.count @ (residual * (graded - confusion)).sum(axis=1)
        distance += test.count @ np.square(graded - confusion).sum(axis=1)
        n_held_out += len(test.count)
        if n_held_out >= _ENOUGH_HELD_OUT:
            break
    return float(np.clip(gain / distance, 0, 1)) if distance else 0.0
