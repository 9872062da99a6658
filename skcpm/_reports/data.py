"""What every report holds, and its form in JSON."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import pandas as pd

from skcpm._analysis.results import Finding, Results, StoredTable, restored, storable
from skcpm._checks import check_option, warn
from skcpm._data.scale import Classes, Scale, Slider, decimals
from skcpm._stats.jackknife import Estimate
from skcpm._stats.measures import MEASURES, possible_measures
from skcpm._stored import upgrade_json, upgrade_report
from skcpm._version import __version__

FORMAT_VERSION = 3
ACCURACY_CEILING = property(
    lambda report: report._bounds("accuracy_ceiling"),
    doc="Bounds on the accuracy of the best possible model, if the data give any.",
)


def _attribute(name: str) -> property:
    """Return a report's attribute: the value of an estimate, or None if there is none."""

    def value(report: "ReportData") -> float | None:
        estimate = report._estimates.get(name)
        return None if estimate is None else estimate.value

    return property(value, doc=f"{MEASURES[name].meaning}.")


@dataclass(frozen=True, repr=False)
class ReportData:
    """Estimates with their intervals, tables and findings, in types that JSON can hold.

    A kind of report names its `_kind`. Its `_about` has the words of its task, scale and
    model, from which it gets an attribute for each measure that it can hold.
    """

    _estimates: dict[str, Estimate]
    _tables: dict[str, StoredTable]
    design: dict[str, Any]
    settings: dict[str, Any]
    findings: tuple[Finding, ...] = ()
    skcpm_version: str = __version__

    _kind: ClassVar[str]
    _about: ClassVar[str] = ""
    _in_json: ClassVar[tuple[str, ...]] = ()  # The attributes that are no measure.
    _kinds: ClassVar[dict[str, type["ReportData"]]] = {}

    def __init_subclass__(cls) -> None:
        if "_kind" in vars(cls):
            ReportData._kinds[cls._kind] = cls
            for name in possible_measures(cls._about):
                setattr(cls, name, _attribute(name))

    @classmethod
    def _of(cls, results: Results) -> Self:
        parts = results.estimates, results.tables, results.design
        return cls(*parts, dict(results.settings), results.findings)._announce()

    def _announce(self) -> Self:
        """Raise the warnings too, for callers who read a number and print nothing."""
        for warning in self.warnings:
            warn(warning)
        return self

    if TYPE_CHECKING:  # The measures' attributes are made from their table.

        def __getattr__(self, name: str) -> Any: ...

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(upgrade_report(state))

    @property
    def warnings(self) -> tuple[str, ...]:
        """The assumptions that look broken."""
        return tuple(f.text for f in self.findings if f.outcome == "warning")

    @property
    def notes(self) -> tuple[str, ...]:
        """What else a reader should know, such as rows or columns left out."""
        return tuple(f.text for f in self.findings if f.outcome == "note")

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The further tables, such as ``"raters"`` and ``"lags"``, by name."""
        return {name: pd.DataFrame(table) for name, table in self._tables.items()}

    def _rows(self, table: str) -> list[dict[str, Any]]:
        """Return the rows of a table, if there is one, with the values as stored."""
        columns = self._tables.get(table, {})
        rows = zip(*columns.values(), strict=True)
        return [dict(zip(columns, row, strict=True)) for row in rows]

    def _bounds(self, name: str) -> tuple[float, float] | None:
        """Return the lower and upper bound on a measure, if the report has them."""
        if f"{name}_lower" not in self._estimates:
            return None
        lower, upper = (self._estimates[f"{name}_{end}"] for end in ("lower", "upper"))
        return lower.value, upper.value

    @property
    def _scale(self) -> type[Scale]:
        return Slider if "range" in self.design else Classes

    @property
    def _is_between(self) -> bool:
        """Whether the noise is the disagreement between raters."""
        return self.settings.get("agreement") == "between_raters"

    @property
    def _digits(self) -> int:
        """The number of decimals that suits the report's errors."""
        return decimals(self.design.get("variance"))

    @property
    def _level(self) -> str:
        return f"{100 * self.settings['confidence_level']:.5g}%"

    def interval(self, measure: str) -> tuple[float, float] | None:
        """Return the interval of a `measure`, or None if the data give it none."""
        check_option("measure", measure, MEASURES)
        _, low, high = self._estimates.get(measure, (None, None, None))
        return None if low is None or high is None else (low, high)

    def to_frame(self) -> pd.DataFrame:
        """Return a row per measure, with its ``estimate``, ``low`` and ``high``."""
        index = pd.Index(self._estimates, name="measure")
        values = list(self._estimates.values())
        return pd.DataFrame(values, index, ["estimate", "low", "high"], dtype=float)

    def with_notes(self, *notes: str) -> Self:
        """Return a copy that also prints and stores `notes`."""
        return self._with_findings(Finding("added", "note", note) for note in notes)

    def _with_findings(self, findings: Iterable[Finding]) -> Self:
        return replace(self, findings=(*self.findings, *findings))

    def to_json(self) -> str:
        """Return the whole report as JSON, which :meth:`from_json` reads back."""
        return json.dumps(self._stored(), indent=2, allow_nan=False)

    def _stored(self) -> dict[str, Any]:
        estimates = self._estimates.items()
        return {
            "format_version": FORMAT_VERSION,
            "kind": self._kind,
            "skcpm_version": self.skcpm_version,
            **dict.fromkeys(possible_measures(self._about)),
            **{name: storable(estimate.value) for name, estimate in estimates},
            **{name: getattr(self, name) for name in self._in_json},
            "intervals": {name: [*map(storable, e[1:])] for name, e in estimates},
            "design": self.design,
            "settings": self.settings,
            "findings": [finding._asdict() for finding in self.findings],
            "warnings": self.warnings,
            "notes": self.notes,
            "tables": self._tables,
        }

    @classmethod
    def _restored(cls, stored: dict[str, Any]) -> Self:
        intervals = stored["intervals"].items()
        return cls(
            {name: restored(stored[name], *ends) for name, ends in intervals},
            stored["tables"],
            stored["design"],
            stored["settings"],
            tuple(Finding(**finding) for finding in stored["findings"]),
            stored["skcpm_version"],
        )

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """Rebuild a report from what :meth:`to_json` gave."""
        try:
            stored = json.loads(text)
            if stored["format_version"] > FORMAT_VERSION:
                raise ValueError("a newer skcpm wrote it, so upgrade skcpm")
            report = cls._kinds[stored["kind"]]._restored(upgrade_json(stored))
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise ValueError(
                f"This is not a report that skcpm can read: {cause}."
            ) from error
        if not isinstance(report, cls):
            raise ValueError(
                f"This JSON holds a {type(report).__name__}: use load_report."
            )
        return report
