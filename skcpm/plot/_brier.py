"""Plot the Brier score, split into what can be removed and what cannot."""

from typing import Any, Self

from numpy.typing import ArrayLike

from skcpm._reports.figures.brier import BrierSplit
from skcpm._reports.figures.display import Axes
from skcpm.metrics import cpm_report


class BrierSplitDisplay(BrierSplit):
    """Show how much of each model's Brier score, or of its MSE, is noise.

    Make one with :meth:`from_report` or :meth:`from_predictions`.

    Parameters
    ----------
    parts : DataFrame
        A row per model, with ``noise``, ``rater_differences`` (NaN unless the model is
        rater-blind) and ``model_error``. With no retests, ``model_error`` is the lower
        bound on ε, and the rest of the score is ``unknown``.
    intervals : DataFrame, default=None
        The same rows, with the ``_low`` and ``_high`` of any part, or of ``brier``.
    score : str, default="Brier score"
        What the parts add up to. Continuous ratings with no model have a ``signal`` in
        place of ``model_error``, and add up to their variance.
    digits : int, default=3
        The decimals of the numbers above each bar.

    Attributes
    ----------
    bars_ : dict of str to BarContainer
        The bars of each part. A part estimated below 0 is hatched, and runs backwards.
    whiskers_ : dict of str to LineCollection
        Each interval, measured from where its part starts: one that reaches back to
        there includes 0.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from skcpm.plot import BrierSplitDisplay
    >>> y, y_proba = [[0, 0], [0, 1]] * 20, [[0.75, 0.25], [0.0, 1.0]] * 20
    >>> display = BrierSplitDisplay.from_predictions(y, y_proba, ax=Figure().gca())
    >>> display.parts["noise"].item()
    0.5
    """

    @classmethod
    def from_predictions(
        cls,
        y: ArrayLike,
        y_proba: ArrayLike | None = None,
        *,
        ax: Axes | None = None,
        **options: Any,
    ) -> Self:
        """Draw on `ax` what :func:`~skcpm.metrics.cpm_report` finds with `options`."""
        return cls.from_report(cpm_report(y, y_proba, **options), ax=ax)
