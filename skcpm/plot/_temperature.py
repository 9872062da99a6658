"""Plot the measures against temperature, as in the CPM paper's supplement."""

from dataclasses import KW_ONLY, dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import softmax

from skcpm._reports.figures.display import Axes, Display
from skcpm._reports.figures.marks import CURVE_MEASURES, draw_measures
from skcpm._stats.predictions import ModelTerms
from skcpm._temperature import equal_cell_weights, read_logits, solve_temperature


@dataclass(eq=False, repr=False)
class TemperatureDisplay(Display):
    """Show where Cross-CP meets Pred-CP, and how far below True-CP that is.

    Make one with :meth:`from_logits`.

    Parameters
    ----------
    measures : DataFrame
        ``cross_cp``, ``pred_cp``, ``accuracy`` and ``confidence``, by temperature.
    temperature : float
        The pooled CPM temperature.
    true_cp : float, default=None
        Drawn as a level line.

    Attributes
    ----------
    lines_ : dict of str to Line2D
        The line of each measure, and of ``"temperature"``.
    """

    measures: pd.DataFrame
    _: KW_ONLY
    temperature: float
    true_cp: float | None = None

    @classmethod
    def from_logits(
        cls,
        logits: ArrayLike,
        y: ArrayLike,
        raters: ArrayLike | None = None,
        *,
        items: ArrayLike | None = None,
        labels: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        ax: Axes | None = None,
    ) -> Self:
        """Draw the measures from a tenth to ten times the CPM temperature, on `ax`.

        The other parameters are as for :func:`~skcpm.fit_cpm_temperature`. True-CP is
        drawn if `items` shows repeats.
        """
        layout = {"raters": raters, "items": items, "labels": labels}
        logits, ratings = read_logits(logits, y, **layout, sample_weight=sample_weight)
        root = solve_temperature(
            logits[ratings.kept], ratings.code, equal_cell_weights(ratings)
        )
        grid, rows = root * np.logspace(-1, 1, 61), []
        for temperature in grid:
            model = ModelTerms(ratings, softmax(logits / temperature, axis=1))
            terms = [model.cross, model.pred, model.accuracy, model.confidence]
            rows.append(np.average(terms, axis=1, weights=ratings.weight))
        weight, true_cp = ratings.weight * ratings.repeated, None
        if weight.any():
            true_cp = float(np.average(ratings.scale.within_cells(), weights=weight))
        measures = pd.DataFrame(rows, grid, CURVE_MEASURES).rename_axis("temperature")
        return cls(measures, temperature=root, true_cp=true_cp).plot(ax=ax)

    def _draw(self, ax: Axes) -> None:
        label = f"Matched at T = {self.temperature:.3g}"
        matched = ax.axvline(self.temperature, color="0.6", linewidth=1, label=label)
        self.lines_ = draw_measures(ax, self.measures, self.true_cp)
        self.lines_["temperature"] = matched
        ax.set(xlabel="Temperature", xscale="log")
        ax.xaxis.set_major_formatter("{x:g}")
