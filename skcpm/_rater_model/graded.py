"""The graded response model: a normal trait for each item, and a scale for each rater.

A rater answers above class k with probability ``expit(slope * trait - cut[k])``. The trait
is integrated out on a grid. A rater's *parameters* are the slope, the mean of the cuts, and
the logs of the gaps between them, which keeps the cuts in order. They have a normal prior,
whose mean and covariance are fitted to the crowd. A rater who ignores the item has slope 0.
"""

import numpy as np
from scipy.special import logit

from skcpm._rater_model.base import StateModel, blocks, to_posterior
from skcpm._rater_model.tally import Tally

_FIRST_SLOPE = 2.0
# Raters usually differ by about this much in slope, mean cut and log gap. The fitted
# covariance is drawn towards it, as if some raters and a share of the crowd had shown it.
_USUAL_SPREAD = 0.7, 0.7, 0.3
_USUAL_RATERS, _USUAL_SHARE = 4, 0.1
_WELL_KNOWN = 20  # From about this many ratings, a rater's thresholds count in full.
_TOLERANCE = 4e-3  # Of the parameters' mean change in a step.
_TINY = 1e-12


class GradedModel(StateModel):
    """The states are points on the trait."""

    most_steps = 40

    def __init__(self, tally: Tally) -> None:
        self.grid = _grid(tally)
        density = np.exp(-(self.grid**2) / 2)
        self.prior = density / density.sum()
        # A logistic curve is nearly a normal one with a standard deviation of 1.7.
        cuts = logit(tally.class_shares.cumsum()[:-1]) * np.hypot(1, _FIRST_SLOPE / 1.7)
        self.mean = np.r_[_FIRST_SLOPE, cuts.mean(), np.log(np.diff(cuts))]
        self.usual = np.diag(np.repeat(_USUAL_SPREAD, [1, 1, len(cuts) - 1]) ** 2)
        self.covariance = self.usual
        self.parameters = np.tile(self.mean, (tally.n_raters, 1))
        self.n_ratings = tally.per_rater
        self._locate_items(tally)

    def update(self, tally: Tally) -> bool:
        before = self.parameters
        self._learn_raters(tally)
        self._standardise()
        self._locate_items(tally)
        return np.abs(self.parameters - before).mean() < _TOLERANCE

    def answers(self) -> np.ndarray:
        answers = np.empty((*self.parameters.shape, len(self.grid)))
        for rows in blocks(len(answers)):
            answers[rows] = (
                _steps(_at_most(self.parameters[rows], self.grid), 1) + _TINY
            )
        return answers

    def state_classes(self) -> np.ndarray:
        """Cut the trait at the raters' mean thresholds, weighted by their squared slopes.

        That is their precision. Careless raters' thresholds lie anywhere, and mean little.
        """
        slope = self.parameters[:, 0].clip(min=_TINY)
        weight = slope * self.n_ratings / (self.n_ratings + _WELL_KNOWN)
        bounds = weight @ _cuts(self.parameters) / (weight @ slope)
        width = self.grid[1] - self.grid[0]
        return _steps(((bounds - self.grid[:, None]) / width + 0.5).clip(0, 1), 1)

    def slopes_and_thresholds(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each rater's a and b in ``P(y > k) = expit(a * (trait - b[k]))``."""
        return self.parameters[:, 0], _cuts(self.parameters) / self.parameters[:, :1]

    def _locate_items(self, tally: Tally) -> None:
        answers = self.answers().reshape(-1, len(self.grid))
        log_likelihood = tally.matrix @ np.log(answers, out=answers)
        self.posterior = to_posterior(log_likelihood, self.prior)

    def _learn_raters(self, tally: Tally) -> None:
        """Take a step of Fisher scoring, and refit the prior by Laplace's approximation."""
        counts = tally.expected_answers(self.posterior)
        n_raters, size = self.parameters.shape
        precision = np.linalg.inv(self.covariance)
        step = (self.mean - self.parameters) @ precision
        doubt = np.empty((n_raters, size, size))  # Each rater's posterior covariance.
        for rows in blocks(n_raters):
            gradient, information = _score(
                self.parameters[rows], self.grid, counts[rows]
            )
            doubt[rows] = np.linalg.inv(information + precision)
            step[rows] = np.einsum("rij,rj->ri", doubt[rows], step[rows] + gradient)
        # Solve for the mean and the raters at once. In turns, the many raters who have
        # few ratings, and so only follow the mean, would hold it back for hundreds of steps.
        independence = (n_raters + 0.05) * np.eye(size) - doubt.sum(axis=0) @ precision
        pull = (self.parameters + step - self.mean).sum(axis=0)
        shift = _limited(np.linalg.solve(independence, pull))
        self.parameters = self.parameters + _limited(step + doubt @ (precision @ shift))
        self.mean = self.mean + shift
        apart = self.parameters - self.mean
        n_usual = _USUAL_RATERS + _USUAL_SHARE * n_raters
        scatter = apart.T @ apart + doubt.sum(axis=0) + n_usual * self.usual
        self.covariance = scatter / (n_raters + n_usual)

    def _standardise(self) -> None:
        """Give the items' traits mean 0 and variance 1, which EM alone does very slowly."""
        shares = self.posterior.mean(axis=0)
        centre = shares @ self.grid
        spread = np.sqrt(shares @ (self.grid - centre) ** 2)
        for parameters in (self.parameters, self.mean):
            parameters[..., 1] -= parameters[..., 0] * centre
            parameters[..., 0] *= max(spread, 0.5)  # One item alone has next to none.


def _grid(tally: Tally) -> np.ndarray:
    """Return points about as close together as the ratings can place an item."""
    width = np.clip((2 * np.median(tally.per_item[tally.item])) ** -0.5, 0.05, 0.3)
    n_each_side = round(3.9 / width)
    return width * np.arange(-n_each_side, n_each_side + 1)


def _cuts_by_gap(parameters: np.ndarray) -> np.ndarray:
    """Return how far each gap moves each cut from the mean: (n_raters, n_cuts, n_gaps)."""
    n_cuts = parameters.shape[1] - 1
    is_above = np.tri(n_cuts, n_cuts - 1, -1)
    return (is_above - is_above.mean(axis=0)) * np.exp(parameters[:, None, 2:])


def _cuts(parameters: np.ndarray) -> np.ndarray:
    return parameters[:, 1:2] + _cuts_by_gap(parameters).sum(axis=2)


def _at_most(parameters: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """Return the chance of an answer below each cut: (n_raters, n_cuts, n_states)."""
    logits = _cuts(parameters)[:, :, None] - parameters[:, :1, None] * grid
    return 0.5 + 0.5 * np.tanh(logits / 2)  # This is expit, but faster.


def _steps(at_cuts: np.ndarray, end: float) -> np.ndarray:
    """Return the change over each class of a quantity that goes from 0 to `end`."""
    return np.diff(at_cuts, axis=1, prepend=0, append=end)


def _score(
    parameters: np.ndarray, grid: np.ndarray, counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the gradient of each rater's log-likelihood, and its Fisher information."""
    at_most = _at_most(parameters, grid)
    proba = _steps(at_most, 1) + _TINY
    density = at_most * (1 - at_most)
    # First for the slope and the cuts. A cut moves only the two classes beside it.
    by_cut = -density * np.diff(counts / proba, axis=1)
    gradient = np.c_[-(by_cut @ grid).sum(axis=1), by_cut.sum(axis=2)]
    weight = counts.sum(axis=1, keepdims=True) / proba
    by_slope = -grid * _steps(density, 0)
    weighted = weight * by_slope
    n_raters, size = parameters.shape
    cut = np.arange(1, size)
    information = np.zeros((n_raters, size, size))
    information[:, 0, 0] = _dot(weighted, by_slope).sum(axis=1)
    mixed = -_dot(density, np.diff(weighted, axis=1))
    information[:, 0, cut] = information[:, cut, 0] = mixed
    information[:, cut, cut] = _dot(density**2, weight[:, :-1] + weight[:, 1:])
    shared = -_dot(density[:, 1:] * density[:, :-1], weight[:, 1:-1])
    information[:, cut[1:], cut[:-1]] = information[:, cut[:-1], cut[1:]] = shared
    # Then, by the chain rule, for the parameters.
    jacobian = np.zeros_like(information)
    jacobian[:, 0, 0] = jacobian[:, 1:, 1] = 1
    jacobian[:, 1:, 2:] = _cuts_by_gap(parameters)
    gradient = np.einsum("ri,rij->rj", gradient, jacobian)
    return gradient, jacobian.transpose(0, 2, 1) @ information @ jacobian


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("rks,rks->rk", a, b)


def _limited(step: np.ndarray) -> np.ndarray:
    """Shorten a step so that no parameter moves by over 1, since a long one may overshoot."""
    return step / np.abs(step).max(axis=-1, keepdims=True).clip(min=1)
