"""What the two kinds of model share: each item is in one of a few hidden states."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from skcpm._rater_model.tally import Tally

_BLOCK = 2000


class StateModel(ABC):
    """A model in which an item's state decides how each rater is likely to answer."""

    most_steps: int
    prior: np.ndarray  # (n_states,)
    posterior: np.ndarray  # (n_items, n_states)

    @abstractmethod
    def __init__(self, tally: Tally) -> None:
        """Start from the votes."""

    @abstractmethod
    def update(self, tally: Tally) -> bool:
        """Take one step of expectation-maximisation, and tell whether the fit has settled."""

    @abstractmethod
    def answers(self) -> np.ndarray:
        """Return the chance of each answer: (n_raters, n_classes, n_states)."""

    @abstractmethod
    def state_classes(self) -> np.ndarray:
        """Return the share of each state that lies in each class: (n_states, n_classes)."""

    def converge(self, tally: Tally) -> None:
        """Update until the fit settles."""
        for _ in range(self.most_steps):
            if self.update(tally):
                break

    def class_posterior(self) -> np.ndarray:
        """Return the chance that each item is of each class: (n_items, n_classes)."""
        return self.posterior @ self.state_classes()

    def joint(self) -> np.ndarray:
        """Return the chance of each true class and answer: (n_raters, true, answer)."""
        weights = self.prior[:, None] * self.state_classes()
        return (self.answers() @ weights).transpose(0, 2, 1)

    def predict(self, rater: np.ndarray, item: np.ndarray) -> np.ndarray:
        """Return the distribution of each row's rating; -1 is a new rater or item."""
        answers = self.answers()
        average = answers.mean(axis=0)
        proba = np.empty((len(item), answers.shape[1]))
        for rows in blocks(len(item)):
            states, tables = self.posterior[item[rows]], answers[rater[rows]]
            states[item[rows] < 0] = self.prior
            tables[rater[rows] < 0] = average
            proba[rows] = np.einsum("ncs,ns->nc", tables, states)
        return proba


def blocks(n_rows: int) -> Iterator[slice]:
    """Yield the rows a few at a time, which keeps temporary arrays small."""
    return (slice(start, start + _BLOCK) for start in range(0, n_rows, _BLOCK))


def to_posterior(log_likelihood: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Apply Bayes' rule to each row, in place."""
    log_likelihood -= log_likelihood.max(axis=1, keepdims=True)
    posterior = np.exp(log_likelihood, out=log_likelihood)
    posterior *= prior
    posterior /= posterior.sum(axis=1, keepdims=True)
    return posterior
