"""How many raters' pooled votes a model is as good as.

With N the disagreement between raters and S their agreement beyond chance, the shares of
k votes, shrunk towards the class shares, have the error SN/(kS + N). A model with the
between-rater error ε is therefore worth k = N/ε − N/S. That has a pole at ε = 0, so its
interval is found for u = 1/(k + 1), which is smooth there.
"""

import math
from typing import TYPE_CHECKING

import numpy as np

from skcpm._stats.jackknife import Estimate
from skcpm._stats.means import Means

if TYPE_CHECKING:
    from skcpm._stats.measuring import Measured


def transformed_worth(means: Means) -> np.ndarray | None:
    """Return u, if the model gives probabilities and ignores who rates."""
    epsilon = means.epsilon_shared if means.table.ratings.raters else means.epsilon
    if epsilon is None or means.model.is_one_hot or means.model.varies_within_items:
        return None
    noise = means.error - epsilon
    signal = means.baseline_error - noise
    if min(noise[0], signal[0]) < 1e-9:
        return None
    with np.errstate(divide="ignore", invalid="ignore"):
        above, below = noise * (signal - epsilon), epsilon * signal
        # Below k = 0, u goes on along its tangent, since 1/(k + 1) has a pole at −1.
        u = np.where(above >= 0, below / (below + above), 1 - above / below)
    return np.where(signal > 0, u, np.nan)


def worth(transformed: Estimate) -> Estimate:
    """Turn the estimate of u into that of k."""
    u, low, high = transformed
    if low is None or high is None:
        return Estimate(_worth(u), None, None)
    return Estimate(*map(_worth, (u, high, low)))


def agreeing_worth(found: Estimate, model: "Measured") -> Estimate:
    """Bring the ends of k into line with the intervals of ε and the baseline's lead.

    Where S is barely above 0, u has so wide an interval that it forgets what they show.
    """
    estimates = model.estimates
    epsilon = estimates.get(
        "epsilon_shared" if model.table.ratings.raters else "epsilon"
    )
    if found.high is None or epsilon is None or epsilon.low is None:
        return found
    noise, high = estimates["brier"].value - epsilon.value, math.inf
    if epsilon.is_positive():
        high = min(found.high, noise / epsilon.low)  # As k is less than N/ε.
    excess = estimates.get("minus_baseline")
    if excess and excess.low and excess.is_positive():
        high = min(high, found.value * excess.low / excess.value)  # As k ∝ −excess.
    if found.low and epsilon.high and epsilon.high > 0:
        found = found._replace(low=min(found.low, noise / epsilon.high))
    return found._replace(high=max(high, found.value))


def _worth(u: float) -> float:
    if u < 1e-12:
        return math.inf
    return 1 / u - 1 if u <= 1 else 1 - u
