"""Read ratings on a continuous scale, such as a slider's."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skcpm._checks import listed
from skcpm._data.labels import MISSING_AS_TEXT
from skcpm._messages import Message, Option

_LARGEST = 1e150  # Errors are squares, and floats end near 1e308.
_MOST_STEPS = (
    1e35  # The skewness of an error takes sixth powers, and its spread eighth.
)


class Axis(NamedTuple):
    """The origin and the step in which continuous ratings are held.

    Tolerances then mean the same on a scale from 0 to 1 as on one from 0 to 10,000.
    """

    origin: float
    step: float

    @classmethod
    def of(cls, values: np.ndarray) -> "Axis":
        """Take the median, and a typical distance from it."""
        origin = float(np.median(values))
        distances = np.abs(values[values != origin] - origin)
        typical = np.median(distances) if len(distances) else 1
        # Dividing by a power of two rounds nothing.
        if typical < 1 / _LARGEST:
            raise ValueError(
                f"The ratings differ by about {typical:.1g}, whose square is too small for "
                f"a float. Multiply the ratings and any predictions by a power of ten."
            )
        return cls(origin, float(2 ** np.round(np.log2(typical))))

    def to_steps(self, values: np.ndarray) -> np.ndarray:
        """Convert from the user's scale."""
        distance = values - self.origin
        if np.abs(distance).max(initial=0) > _MOST_STEPS * self.step:
            raise ValueError(
                f"{values.flat[np.abs(distance).argmax()]:g} is out of all proportion to "
                f"the ratings, most of which lie near {self.origin:g}. Correct it or, if "
                f"it stands for a missing rating, make it NaN."
            )
        return distance / self.step

    def from_steps(self, steps: np.ndarray) -> np.ndarray:
        """Convert to the user's scale."""
        return self.origin + steps * self.step


def refuse_class_options(**is_given: object) -> None:
    """Refuse, for continuous ratings, any of these options that was given."""
    for name in filter(is_given.get, is_given):
        rule = "{} is for classes, and these ratings are continuous. Leave it out."
        raise ValueError(Message(rule, Option(name)))


def as_numbers(values: Any, name: str) -> np.ndarray:
    """Return a vector as floats, with NaN for each missing value."""
    given = pd.Series(values)
    if given.dtype.kind not in "biuf":
        given = given.astype(object)
        given = given.mask(given.map(_is_blank))
        numbers = pd.to_numeric(given.where(given.map(np.isscalar)), errors="coerce")
        if len(others := given[numbers.isna() & given.notna()]):
            raise ValueError(
                f"{name} must hold numbers on a continuous scale, but has "
                f"{listed(others.map(str).unique(), 4)}. Convert them to numbers, or to "
                f"NaN where they mean a missing value."
            )
        given = numbers
    floats = given.to_numpy(np.float64, na_value=np.nan)
    if np.isinf(floats).any():
        raise ValueError(f"{name} holds infinity. Make it NaN if it means no value.")
    if (np.abs(floats) > _LARGEST).any():
        raise ValueError(
            f"{name} holds {np.nanmax(np.abs(floats)):.1g}, whose square is too large for a "
            f"float. Divide the ratings and any predictions by a power of ten or, if it "
            f"means no value, make it NaN."
        )
    return floats


def _is_blank(value: object) -> bool:
    return isinstance(value, str) and value.strip() in MISSING_AS_TEXT
