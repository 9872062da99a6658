"""The axes that a Display draws on."""

from typing import Any

from skcpm._checks import import_extra


def axes(ax: Any) -> Any:
    """Return `ax`, or the axes of a new figure if it is None."""
    if ax is not None:
        return ax
    pyplot = import_extra("matplotlib.pyplot", extra="plot", purpose="Plotting")
    return pyplot.subplots(layout="constrained")[1]
