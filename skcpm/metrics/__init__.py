"""Measure noise and model error from ratings and predictions. Imports no torch."""

__all__: list[str] = []
