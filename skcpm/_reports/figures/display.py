"""What every Display has in common."""

from typing import TYPE_CHECKING, Any, Self

from skcpm._checks import import_extra

if TYPE_CHECKING:  # matplotlib is optional, and slow to import.
    from matplotlib.axes import Axes
else:
    Axes = Any


def refuse_questions(report: object) -> None:
    """Refuse a report on several questions, whose tables one figure would pool."""
    if getattr(report, "_kind", None) == "questions":
        raise TypeError(
            "This shows one question: pass report[question], or use QuestionsDisplay."
        )


class Display:
    """Numbers that can be drawn. A subclass is a dataclass of them, with a `_draw`."""

    def plot(self, *, ax: Axes | None = None) -> Self:
        """Draw on `ax`, or in a new figure, and keep both as ``ax_`` and ``figure_``."""
        if ax is None:
            pyplot = import_extra("matplotlib.pyplot", extra="plot", purpose="Plotting")
            ax = pyplot.subplots(layout="constrained")[1]
        self.ax_, self.figure_ = ax, ax.figure
        self._draw(ax)
        return self

    def _draw(self, ax: Axes) -> None:
        raise NotImplementedError
