"""The reports that rank rivals: models here, and judges by the same means."""

from collections.abc import Iterator
from typing import Any, ClassVar

import pandas as pd

from skcpm._analysis.phrases import quoted
from skcpm._analysis.results import StoredTable, estimate_in
from skcpm._checks import check_option
from skcpm._reports import ceilings, methods
from skcpm._reports.base import Report
from skcpm._reports.figures.brier import split_figure
from skcpm._reports.figures.comparison import difference_figure
from skcpm._reports.render.columns import ENDS
from skcpm._reports.render.document import Block, Panel, Table
from skcpm._reports.sentences import (
    describe_cells,
    describe_gain,
    describe_noise,
    describe_whom,
    describe_worth,
    in_a_row,
)
from skcpm._stats.jackknife import Estimate


class Ranking(Report):
    """A table with a row for each rival, best first, and their paired differences."""

    _noun: ClassVar[str]

    @property
    def best(self) -> str:
        """The model with the lowest error, or the judge with the highest kappa advantage."""
        return self._tables[f"{self._noun}s"][self._noun][0]

    def _shown_table(self, name: str) -> StoredTable:
        """Give each pair of rivals once, as the worse minus the better."""
        table = super()._shown_table(name)
        if name != "differences":
            return table
        rank = self._tables[f"{self._noun}s"][self._noun].index
        rows = [
            r for r in self._rows(name) if rank(r[self._noun]) > rank(r["reference"])
        ]
        return {column: [row[column] for row in rows] for column in table}

    def _against(self, reference: str | None, measure: str) -> list[dict[str, Any]]:
        """Return the rows of differences in `measure` from `reference`, or from the best."""
        reference = self.best if reference is None else reference
        check_option("reference", reference, self._tables[f"{self._noun}s"][self._noun])
        return [
            row
            for row in self._rows("differences")
            if (row["reference"], row.get("measure", measure)) == (reference, measure)
        ]

    def _differences(self, reference: str | None, measure: str) -> pd.DataFrame:
        columns = [self._noun, "estimate", "low", "high"]
        table = pd.DataFrame(self._against(reference, measure), columns=columns)
        return table.set_index(self._noun).astype(float)

    def _from_best(self, measure: str) -> dict[str, Estimate]:
        """Return each other rival's difference, with its joint interval where it has one."""
        return {
            row[self._noun]: Estimate(
                row["estimate"],
                row.get("joint_low", row["low"]),
                row.get("joint_high", row["high"]),
            )
            for row in self._against(None, measure)
        }


class Comparison(Ranking):
    """A table of models, as :func:`compare_predictions` found.

    Attributes
    ----------
    design, settings, findings
        As for :class:`CPMReport`.
    """

    _kind, _about, _noun = "comparison", "scoring classes", "model"
    _title = "How the models compare"

    def to_frame(self) -> pd.DataFrame:
        """Return a row per model, best first: each measure, its ``_low`` and ``_high``."""
        return self.tables["models"].set_index("model").astype(float)

    def differences(
        self, *, measure: str = "epsilon", reference: str | None = None
    ) -> pd.DataFrame:
        """Return each other model's `measure` minus that of `reference`.

        Parameters
        ----------
        measure : {"epsilon", "brier", "accuracy", "gap"}, default="epsilon"
            The noise cancels, so ε and the Brier score differ by the same amount.
            Any of the comparison's `measures` will also do. Regressors have "epsilon",
            "mse" and "r2".
        reference : str, default=None
            The model to compare with; by default the best.

        Returns
        -------
        DataFrame
            ``estimate``, ``low`` and ``high`` by model. The intervals are paired, and
            each holds by itself. The printed verdict uses wider ones that hold for all
            pairs of models at once: ``joint_low`` and ``joint_high`` in
            ``tables["differences"]``.
        """
        paired = dict.fromkeys(self._tables["differences"]["measure"])
        check_option("measure", measure, ("epsilon", *paired))
        measure = self._scale.error if measure == "epsilon" else measure
        return self._differences(reference, measure)

    @property
    def _has_epsilon(self) -> bool:
        return "epsilon" in self._tables["models"]

    @property
    def _is_adjusted(self) -> bool:
        """Whether the differences have joint intervals, which format 1 lacks."""
        return "joint_low" in self._tables["differences"]

    def _own_methods(self) -> Iterator[str]:
        yield from methods.scoring(self, self._tables["models"])
        yield "Differences between models were paired."
        if self._is_adjusted:
            yield "Bonferroni's correction allowed for all pairs of models."

    def _verdict(self) -> str:
        if not self.settings.get("untypical"):
            return in_a_row(self._ranking(), describe_cells(self))
        cells = describe_cells(self, "Each model's own score")
        return (
            f"{self._ranking()} That order and the differences use all cells. {cells}"
        )

    def _ranking(self) -> str:
        behind = self._from_best(self._scale.error)
        close = [name for name, gap in behind.items() if not gap.excludes_zero()]
        text = f"The lowest error is that of {self.best}."
        if not close:
            return (
                f"{text} Every other model is behind it by more than chance explains."
            )
        text += f" These data cannot tell it from {', '.join(close)}."
        return f"{text} It is ahead of the rest." if len(close) < len(behind) else text

    def _figures(self) -> Iterator[Panel]:
        yield split_figure(self, len(self._rows("models")), self._has_epsilon)
        yield difference_figure(self)

    def _answer(self) -> list[Block]:
        error = self._scale.error
        tables = [self._beside_best("epsilon" if self._has_epsilon else error, error)]
        asked = [
            k for k in self.settings.get("measures", ()) if k in self._tables["models"]
        ]
        tables += [self._beside_best(name, name) for name in asked]
        of_models = [Table(table, "models", digits=self._digits) for table in tables]
        return [*of_models, *ceilings.blocks(self)]

    def _beside_best(self, name: str, paired: str) -> StoredTable:
        """Return each model's measure `name`, and its difference from the best in `paired`."""
        models, behind = self._tables["models"], self._from_best(paired)
        table = {key: models[key] for key in ("model", *(name + end for end in ENDS))}
        gaps = [behind.get(model, (None, None, None)) for model in models["model"]]
        for end, values in zip(ENDS, zip(*gaps, strict=True), strict=True):
            table[f"minus_the_best{end}"] = list(values)
        return table

    def _how_sure(self) -> str:
        return (
            f"{super()._how_sure()} Differences are paired, so judge by them and not by "
            f"whether two models' own intervals overlap. They are "
            f"{'' if self._is_adjusted else 'not '}adjusted for the number of models. The "
            f"verdict is on these fitted models, and not on their methods: other training "
            f"data or another seed may rank them otherwise."
        )

    def _explanations(self) -> dict[str, str]:
        worths = [
            describe_worth(estimate_in(row, "raters_worth"), model=row["model"])
            for row in self._rows("models")
            if "raters_worth" in row
        ]
        return {
            "What is noise": self._noise(),
            "Worth how many raters": in_a_row(*worths),
        }

    def _noise(self) -> str:
        best = self._rows("models")[0]
        if not self._has_epsilon:
            text = "With no retests, the noise is unknown and only differences count."
            if "personalisation_gain" not in best:
                return text
            disagreement = best[self._scale.error] + best["personalisation_gain"]
            return f"{text} {describe_gain(self, disagreement)}"
        text = describe_noise(self)
        if ceiling := self._estimates.get("r2_ceiling"):
            text += f" The best possible R2 is {quoted(ceiling)}."
        if self._is_between:
            text += (
                f" That is the ceiling for rater-blind models. {describe_whom(self)}"
            )
        return text


class RegressorComparison(Comparison):
    """A table of regressors, with the MSE and R² in place of the measures of classes."""

    _kind, _about = "continuous_comparison", "scoring slider"
