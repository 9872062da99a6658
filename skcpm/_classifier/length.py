"""Train for as long as the left-out items gain.

A score taken at a high learning rate says little about the finished network. So training
goes in *cycles*, each with its own cosine, and their ends are compared. The first cycle is
what a small study needs, and each further one is twice as long as the last.
"""

import math
from collections.abc import Callable, Iterator
from copy import deepcopy

from torch import nn

from skcpm._classifier.bagging import Validation
from skcpm._classifier.net import Run
from skcpm._classifier.regularization import FIRST_ROUND

_SMALLEST_GAIN = 1e-4  # In the Brier score.
_CLEAR = 3  # Standard errors, over the items.
# The end of a cycle beats its first quarter even if a longer one would add nothing, since
# the learning rate has fallen. On small studies that is worth up to six standard errors.
_AMPLE = 8
_MOST_DOUBLINGS = 4
_HURRY = 4  # How much faster the learning rate falls once nothing more is gained.


class Length:
    """Yield how many epochs to train next, after which `validate` scores the `module`."""

    def __init__(
        self, run: Run, module: nn.Module, validate: Callable[[], Validation]
    ) -> None:
        self._run, self._module, self._validate = run, module, validate
        self._gain = 0.0  # The least that the last cycle can be said to have gained.

    def first_cycle(self) -> Iterator[int]:
        """Finish the planned epochs, or fewer if they gain nothing."""
        run, validate = self._run, self._validate
        if run.epochs_until(1) == 0:
            return
        if run.epochs_until(FIRST_ROUND):  # The race may have done these.
            yield run.epochs_until(FIRST_ROUND)
        quarter = validate()
        yield run.epochs_until(0.5)
        # Only clear evidence ends it early: members that overfit a little on their own
        # often make a better ensemble.
        if validate().gain_over(quarter, _CLEAR) < _SMALLEST_GAIN:
            epochs = math.ceil(run.epochs_until(1) / _HURRY)
            run.pace = run.epochs_until(1) / epochs
            yield epochs
        else:
            yield run.epochs_until(1)
            self._gain = validate().gain_over(quarter, -_AMPLE)

    def goes_on(self) -> bool:
        """Tell whether another cycle is worth its time."""
        return self._gain > _SMALLEST_GAIN and self._run.doublings < _MOST_DOUBLINGS

    def further_cycles(self) -> Iterator[int]:
        """Double the length while that gains, and undo a cycle that loses."""
        run, validate = self._run, self._validate
        while self.goes_on():
            last, weights = validate(), deepcopy(self._module.state_dict())
            run.double()
            yield run.n_epochs
            self._gain = validate().gain_over(last, -1)
            if validate().brier > last.brier:
                self._module.load_state_dict(weights)
                run.doublings -= 1
                yield 0  # The weights have changed, so they must be scored again.
