"""The two kinds of rating scale: classes, and a slider.

Two ratings a and b on a slider agree by 1 − (a − b)²/2. One minus agreement is then a
variance, and the Brier score is the squared error, so the same formulas serve both.
"""

from abc import ABC, abstractmethod
from math import log10
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from skcpm._data.continuous import Axis

if TYPE_CHECKING:
    from skcpm._data.ratings import Ratings


def decimals(variance: float | None) -> int:
    """Return how many decimals suit the errors of ratings with this variance, if any."""
    return max(1, round(2.6 - log10(variance))) if variance else 3


class Scale(ABC):
    """How the ratings agree, the unit of their errors, and what reports call things."""

    kind: ClassVar[str]
    error: ClassVar[str]  # The measure of a model's whole error.
    error_name: ClassVar[str]
    noise_name: ClassVar[str]  # What pairs of ratings measure.
    baseline: ClassVar[str]  # The best prediction that ignores the item.
    report: ClassVar[str]  # The function that reports on a model.
    estimator: ClassVar[str]

    unit = 1.0  # What a difference of 1 in agreement is, in the user's units.

    def __init__(self, ratings: "Ratings") -> None:
        self.ratings = ratings

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """Return what a report's ``design`` says of the scale."""

    @abstractmethod
    def alike(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Return the agreement of two vectors of codes, with no credit for near misses."""

    @abstractmethod
    def within_cells(self) -> np.ndarray:
        """Return each cell's agreement between distinct ratings; 0 if it has only one."""

    @abstractmethod
    def agreement_within(self, unit: np.ndarray, mass: np.ndarray) -> np.ndarray:
        """Return each entry's agreement with those of its `unit`, summed by `mass`."""

    def amount(self, agreement: float) -> str:
        """Format a difference in agreement in the user's units."""
        return f"{agreement * self.unit:.{decimals(self.describe().get('variance'))}f}"


class Classes(Scale):
    """Each rating is one of a list of labels."""

    kind = "classes"
    error, error_name = "brier", "Brier score"
    noise_name = "True-CP"
    baseline = "the class shares"
    report, estimator = "cpm_report", "CPMClassifier"

    def describe(self) -> dict[str, Any]:
        return {"labels": self.ratings.labels}

    def alike(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return first == second

    def within_cells(self) -> np.ndarray:
        ratings = self.ratings
        repeated, counts = ratings.repeated_counts()
        pairs = np.einsum("ij,ij->i", counts, ratings.blur(counts))
        size, agreement = ratings.size[repeated], np.zeros(ratings.n_cells)
        agreement[repeated] = (pairs - size) / (size * (size - 1))
        return agreement

    def agreement_within(self, unit: np.ndarray, mass: np.ndarray) -> np.ndarray:
        totals = self.ratings.class_totals(unit, unit.max() + 1, mass)
        return self.ratings.blur(totals)[unit, self.ratings.code]


class Slider(Scale):
    """Each rating is a number, which is held in the steps of an `axis`."""

    kind = "slider"
    error, error_name = "mse", "MSE"
    noise_name = "the noise"
    baseline = "the mean"
    report, estimator = "continuous_report", "CPMRegressor"

    def __init__(self, ratings: "Ratings", axis: Axis) -> None:
        self.ratings, self.axis, self.unit = ratings, axis, axis.step**2

    def describe(self) -> dict[str, Any]:
        code = self.ratings.code
        ends = self.axis.from_steps(np.array([code.min(), code.max()]))
        return {"range": ends.tolist(), "variance": self.unit * float(code.var())}

    def alike(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return 1 - (first - second) ** 2 / 2

    def within_cells(self) -> np.ndarray:
        ratings, cell = self.ratings, self.ratings.entry_cell
        squares = (ratings.code - ratings.cell_means(ratings.code)[cell]) ** 2
        variance = np.bincount(cell, squares) / np.maximum(ratings.size - 1, 1)
        return ratings.repeated - variance

    def agreement_within(self, unit: np.ndarray, mass: np.ndarray) -> np.ndarray:
        if self.ratings.first_of_cell is not None:
            mass = mass * self.ratings.votes
        code, total = self.ratings.code, np.bincount(unit, mass)[unit]
        share = mass / np.where(total > 0, total, 1)
        squares = (code - np.bincount(unit, share * code)[unit]) ** 2
        return total * (1 - (squares + np.bincount(unit, share * squares)[unit]) / 2)
