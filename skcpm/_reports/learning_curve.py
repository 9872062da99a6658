"""What a learning curve shows, in words."""

from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd

from skcpm._analysis.phrases import quoted
from skcpm._analysis.results import StoredTable
from skcpm._reports.figures.learning_curve import AXES, curve_figure
from skcpm._reports.model import ContinuousReport, CPMReport, ModelReport
from skcpm._reports.render.document import Block, Panel, Paragraph
from skcpm._stats.jackknife import Estimate

PER = 1000  # Payoffs are given for this many ratings.


class CurveReport(ModelReport):
    """What a learning curve adds to the report of a classifier or of a regressor."""

    _title = "How far the model is from the noise ceiling, and what to collect next"

    @property
    def curve(self) -> pd.DataFrame:
        """A row for each ``axis`` and ``fraction``.

        It has the mean ``n_ratings`` that a fold was trained on, the ``brier`` score or a
        regressor's ``mse``, and its ``excess`` over that of all the data, with
        ``excess_low`` and ``excess_high``.
        """
        return self.tables["curve"].set_index(["axis", "fraction"]).astype(float)

    @property
    def payoff(self) -> pd.DataFrame:
        """By axis, the fall in the error per 1,000 ratings of the curve's last step.

        The best comes first. The intervals, ``low`` to ``high``, hold jointly.
        """
        return self.tables["payoff"].set_index("axis").astype(float)

    @property
    def best_axis(self) -> str | None:
        """The axis that pays most for each rating, or None if the data cannot tell."""
        leader = self._leader()
        return None if leader is None or self._rivals(leader) else leader

    def _payoffs(self) -> dict[str, Estimate]:
        return {axis: Estimate(*ends) for axis, *ends in _rows(self._tables["payoff"])}

    def _worse_steps(self, axis: str) -> list[bool]:
        """Tell for each step on `axis` whether it clearly did worse than all the data."""
        return [
            Estimate(*ends).is_positive()
            for own, fraction, _, _, *ends in _rows(self._tables["curve"])
            if own == axis and fraction < 1
        ]

    def _helps(self, axis: str) -> bool:
        """One step may be chance, unless its joint interval or every other step agrees."""
        worse = self._worse_steps(axis)
        return self._payoffs()[axis].is_positive() or (len(worse) > 1 and all(worse))

    def _leader(self) -> str | None:
        """Return the best of the axes that clearly pay, if any does."""
        return next(filter(self._helps, self._payoffs()), None)

    def _rivals(self, leader: str) -> list[str]:
        """Return the axes that may pay as much as `leader`."""
        rows = _rows(self._tables["payoff_differences"])
        return [
            b for a, b, *e in rows if a == leader and not Estimate(*e).is_positive()
        ]

    def _named(self, axis: str) -> str:
        """Say what an axis thinned, which depends on the ids that the study has."""
        if axis == "items" and self.design["n_groups"]:
            return "groups of items"
        if axis == "repeats" and not self.design["n_raters"]:
            return "ratings of each item"
        return AXES[axis]

    def _either(self, axes: list[str]) -> str:
        return " or ".join(map(self._named, axes))

    def _no_leader(self) -> str:
        if worse := [axis for axis in self._payoffs() if any(self._worse_steps(axis))]:
            return (
                f"The model did worse with fewer {self._either(worse)} at some step of the "
                f"curve, but that is too little to show that more would still help."
            )
        return "These data do not show that more ratings would help this model."

    def _more_of_what(self) -> str:
        if (leader := self._leader()) is None:
            return self._no_leader()
        axes, name = list(self._payoffs()), self._named(leader)
        if not (rivals := self._rivals(leader)):
            how = "most for each rating" if len(axes) > 1 else "off"
            return f"More {name} pay {how}."
        if axes[0] != leader:  # The highest payoff is too uncertain to be above 0.
            return (
                f"More {name} help. More {self._named(axes[0])} seem to pay better "
                f"still, but these data are too few to be sure of that."
            )
        return (
            f"More {name} help, but these data cannot tell whether more "
            f"{self._either(rivals)} would pay as well."
        )

    def _paid(self) -> str:
        payoffs = "; ".join(
            f"by {quoted(e, self._digits + 1)} if spent on {self._named(axis)}"
            for axis, e in self._payoffs().items()
        )
        return (
            f"In the last step of the curve, {PER:,} more ratings lowered the "
            f"{self._scale.error_name} {payoffs}. These intervals hold jointly, and those "
            f"of the curve one by one. Further ratings usually bring less."
        )

    def _verdict(self) -> str:
        return f"{super()._verdict()} {self._more_of_what()}"

    def _advice(self) -> list[str]:
        if (leader := self._leader()) is None:
            return super()._advice()
        text = f"To train the model better, collect more {self._named(leader)}."
        if rivals := self._rivals(leader):
            text += f" More {self._either(rivals)} may pay as well, so weigh the costs."
        return [text, *super()._advice()]

    def _figures(self) -> Iterator[Panel]:
        yield curve_figure(self)
        yield from super()._figures()

    def _answer(self) -> list[Block]:
        return [*super()._answer(), Paragraph(self._paid())]

    def _own_methods(self) -> Iterable[str]:
        return [
            *super()._own_methods(),
            "For the learning curve, the training folds were thinned at random along one "
            "axis at a time, and scored on the same test rows. Its differences were paired "
            "and clustered both by item and by fold, and the axes' payoffs have "
            "Bonferroni's correction. An axis was said to help if its payoff was above 0, "
            "or if each of several steps was worse than all the data.",
        ]


class LearningCurveReport(CurveReport, CPMReport):
    """What more data would bring, as :func:`rating_learning_curve` found.

    It is also the :class:`~skcpm.metrics.CPMReport` of the model trained on all the data.
    The noise cancels in a difference, so the Brier score and ε change by the same amount.
    """

    _kind = "learning_curve"


class RegressorCurveReport(CurveReport, ContinuousReport):
    """The same for a regressor, with the MSE in place of the Brier score."""

    _kind = "continuous_learning_curve"


def _rows(table: StoredTable) -> Iterator[tuple[Any, ...]]:
    return zip(*table.values(), strict=True)
