"""Simulate, download and read data."""

from skcpm.datasets._simulated_ratings import make_ratings

__all__ = ["make_ratings"]
