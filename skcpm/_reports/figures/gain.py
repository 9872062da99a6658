"""Plot the gain in accuracy against the uncertainty that should predict it."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from skcpm._checks import check_option
from skcpm._data.ids import Ids, encode_ids
from skcpm._reports.data import ReportData
from skcpm._reports.figures.display import Axes, Display
from skcpm._reports.figures.marks import Style
from skcpm._reports.render.document import Panel
from skcpm._stats.gain import bin_gain, check_gain
from skcpm._stats.jackknife import Jackknife


@dataclass(eq=False, repr=False)
class GainDisplay(Display):
    """Show whether an uncertainty is as large as the gain, bin by bin.

    Make one with :meth:`from_report` or :meth:`from_predictions`.

    Parameters
    ----------
    uncertainty, gain : ndarray of shape (n_bins,)
        The means within each bin of uncertainty that holds a row.
    interval : ndarray of shape (n_bins, 2), default=None
        The ends of an interval for each mean gain; NaN for none.
    name : str, default=None
        The model's name in the legend.

    Attributes
    ----------
    line_, reference_ : matplotlib artists
        The gain, and where it would lie if the uncertainty were calibrated.
    band_ : matplotlib artist or None
        The intervals.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from skcpm.plot import GainDisplay
    >>> gain, uncertainty = [0, 0, 1, 0], [0.1, 0.1, 0.4, 0.4]
    >>> display = GainDisplay.from_predictions(gain, uncertainty, ax=Figure().gca())
    >>> display.gain.tolist()
    [0.0, 0.5]
    """

    uncertainty: np.ndarray
    gain: np.ndarray
    _: KW_ONLY
    interval: np.ndarray | None = None
    name: str | None = None

    @classmethod
    def from_predictions(
        cls,
        gain: ArrayLike,
        uncertainty: ArrayLike,
        *,
        balls: ArrayLike | None = None,
        n_bins: int = 10,
        strategy: str = "quantile",
        confidence_level: float = 0.95,
        name: str | None = None,
        x: str = "uncertainty",
        ax: Axes | None = None,
    ) -> Self:
        """Bin the rows, draw them and return the display.

        Parameters
        ----------
        gain, uncertainty, n_bins, strategy
            As for :func:`~skcpm.metrics.expected_epistemic_calibration_error`.
        balls : array-like of shape (n_samples,), default=None
            Each row's ball. With them, the gains get intervals.
        confidence_level : float, default=0.95
            The level of the intervals.
        name : str, default=None
            The model's name in the legend.
        x, ax
            As for :meth:`plot`.
        """
        gain, uncertainty = check_gain(gain, uncertainty)
        bins, interval = bin_gain(gain, uncertainty, n_bins, strategy), None
        if balls is not None:
            clusters = encode_ids(balls, "balls", len(gain))
            interval = _intervals(gain, bins.of_row, clusters, confidence_level)
        display = cls(bins.uncertainty, bins.gain, interval=interval, name=name)
        return display.plot(x=x, ax=ax)

    @classmethod
    def from_report(
        cls,
        report: ReportData,
        *,
        name: str | None = None,
        n_bins: int = 10,
        strategy: str = "quantile",
        x: str = "uncertainty",
        ax: Axes | None = None,
    ) -> Self:
        """Draw the model `name` of a report, or its only one, with intervals by ball.

        The other parameters are as for :meth:`from_predictions`.
        """
        names = list(report.scores.index)
        name = names[0] if name is None and len(names) == 1 else name
        check_option("name", name, names)
        rows = report.predictions[report.predictions["model"] == name]
        level, columns = report.confidence_level, (rows["gain"], rows["uncertainty"])
        options: Style = {"n_bins": n_bins, "strategy": strategy, "x": x, "ax": ax}
        return cls.from_predictions(
            *columns, balls=rows["ball"], confidence_level=level, name=name, **options
        )

    def plot(self, *, x: str = "uncertainty", ax: Axes | None = None) -> Self:
        """Draw on `ax`, or in a new figure, and keep both as ``ax_`` and ``figure_``.

        With ``x="uncertainty"`` the gain is drawn against the uncertainty, beside the
        diagonal. With ``x="bin"`` both are drawn against the number of the bin.
        """
        check_option("x", x, ("uncertainty", "bin"))
        self._by_bin = x == "bin"
        return super().plot(ax=ax)

    def _draw(self, ax: Axes) -> None:
        prefix = "" if self.name is None else f"{self.name}: "
        if self._by_bin:
            along = np.arange(1, len(self.gain) + 1)
            (self.line_,) = ax.plot(along, self.gain, "o-", label=f"{prefix}gain")
            (self.reference_,) = ax.plot(along, self.uncertainty, "x--")
            self.reference_.set(c=self.line_.get_color(), label=f"{prefix}uncertainty")
            ax.set(xlabel="Bin of uncertainty", ylabel="Mean in the bin")
            ax.locator_params("x", integer=True)
        else:
            along, label = self.uncertainty, prefix[:-2] or "Observed"
            (self.line_,) = ax.plot(along, self.gain, "o-", label=label)
            self.reference_ = _diagonal(ax)
            ax.set(xlabel="Mean uncertainty", ylabel="Mean gain in accuracy")
        self.band_ = None
        if self.interval is not None:
            band: Style = {"color": self.line_.get_color(), "alpha": 0.15, "lw": 0}
            self.band_ = ax.fill_between(along, *np.transpose(self.interval), **band)
        ax.legend()


def gain_figures(report: ReportData) -> Iterator[Panel]:
    """Yield a figure for each model of a report on uncertainty."""
    for name in report.scores.index:
        caption = f"The gain of {name}, in bins of its uncertainty, with intervals."
        yield Panel(partial(GainDisplay.from_report, report, name=name), caption)


def _diagonal(ax: Axes) -> Any:
    """Return the line of perfect calibration, which several displays share."""
    label = "Gain = uncertainty"
    drawn = [line for line in ax.lines if line.get_label() == label]
    style: Style = {"color": "0.4", "linestyle": ":", "label": label}
    return drawn[0] if drawn else ax.axline((0, 0), slope=1, **style)


def _intervals(
    gain: np.ndarray, bins: np.ndarray, balls: Ids, level: float
) -> np.ndarray:
    jackknife, ends = Jackknife(balls, level=level), []
    for number in range(bins.max() + 1):
        weights = (bins == number).astype(np.float64)
        mean, n_balls = jackknife.mean(gain, weights), jackknife.n_clusters(weights)
        ends.append(jackknife.estimate(mean, n_balls, bounds=(-1, 1))[1:])
    return np.array(ends, dtype=np.float64)
