"""Plot the measures as training goes on, as in the CPM paper's Figure 1."""

from dataclasses import KW_ONLY, dataclass
from typing import Self

import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from skcpm._reports.figures.display import Axes, Display
from skcpm._reports.figures.marks import CURVE_MEASURES, draw_measures


@dataclass(eq=False, repr=False)
class TrainingCurveDisplay(Display):
    """Show whether the CPM loss closes the gap, and when memorising begins.

    The curves are of the training rows. Cross-CP above True-CP there means that the
    network has memorised them. Make one with :meth:`from_estimator`.

    Parameters
    ----------
    measures : DataFrame
        ``cross_cp``, ``pred_cp``, ``accuracy`` and ``confidence``, by epoch.
    true_cp : float, default=None
        Drawn as a level line.

    Attributes
    ----------
    lines_ : dict of str to Line2D
        The line of each measure.
    """

    measures: pd.DataFrame
    _: KW_ONLY
    true_cp: float | None = None

    @classmethod
    def from_estimator(
        cls,
        estimator: BaseEstimator,
        *,
        true_cp: float | None = None,
        ax: Axes | None = None,
    ) -> Self:
        """Draw the ``history_`` of a fitted CPMClassifier, or a pipeline that ends in one."""
        model = estimator[-1] if isinstance(estimator, Pipeline) else estimator
        check_is_fitted(model)
        if not hasattr(model, "history_"):
            raise TypeError(
                f"{type(model).__name__} keeps no history_; pass a CPMClassifier."
            )
        measures = pd.DataFrame(model.history_).set_index("epoch")[CURVE_MEASURES]
        return cls(measures, true_cp=true_cp).plot(ax=ax)

    def _draw(self, ax: Axes) -> None:
        self.lines_ = draw_measures(ax, self.measures, self.true_cp)
        ax.set(xlabel="Epoch", ylabel="Probability, on the training rows")
