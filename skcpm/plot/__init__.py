"""Displays in the style of scikit-learn. Drawing needs the ``plot`` extra."""

from skcpm.plot._carve_out import CarveOutDisplay
from skcpm.plot._gain import GainDisplay

__all__ = [
    "CarveOutDisplay",
    "GainDisplay",
]
