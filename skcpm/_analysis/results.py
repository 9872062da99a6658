"""What an analysis finds, held in types that JSON can store."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias, TypedDict

import numpy as np
import pandas as pd

from skcpm._data.labels import plain
from skcpm._stats.jackknife import Estimate

Outcome: TypeAlias = Literal["warning", "note"]
StoredTable: TypeAlias = dict[str, list[Any]]


class Finding(NamedTuple):
    """A warning or a note. Its `code` is stable, and its `text` is not."""

    code: str
    outcome: Outcome
    text: str


class Settings(TypedDict, total=False):
    """The options of an analysis, and what it decided. Older reports lack some."""

    cells: str
    n_scored_cells: int  # Where only the repeated ones were.
    untypical: bool  # Whether that was because they are unlike the rest.
    agreement: str
    average: str
    cluster: str  # "auto" only if it made intervals hold for new raters.
    confidence_level: float
    control_variates: bool
    weights: str | list[list[float]] | None
    first_ratings: int | None
    stopping: str
    stopping_rule: str | None  # The rule that was corrected for, in words.
    measures: list[str]
    diagnose: bool
    margin: float
    rule: str  # What verdicts on judges rest on: "kappa", or if absent raw agreement.
    sample_weight: bool
    trained_on: bool
    sampled: bool
    one_hot: bool  # Whether the only model gives one label, and no probabilities.
    widened: bool  # Whether some interval had to allow for rare items.
    panel_size: float
    by: str  # The measure by which subgroups are compared.
    cv: str


@dataclass(frozen=True)
class Results:
    """Everything that a report holds.

    `estimates` has the measures of the ratings and, where there is one model, that model's.
    Rival models or judges have a table with a row for each, best first.
    """

    estimates: dict[str, Estimate]
    tables: dict[str, StoredTable]
    design: dict[str, Any]
    settings: Settings
    findings: tuple[Finding, ...]


def storable(value: Any) -> Any:
    """Return a label, an id or a number as JSON can hold it."""
    value = plain(value)
    if isinstance(value, float) and not abs(value) < float("inf"):
        return None if value != value else str(value)
    if isinstance(value, tuple):
        return " / ".join(map(str, value))
    return value if isinstance(value, str | int | float | None) else str(value)


def as_stored_table(frame: pd.DataFrame) -> StoredTable:
    """Return the columns of `frame` as lists that JSON can hold."""
    return {str(name): _stored_column(column) for name, column in frame.items()}


def _stored_column(column: pd.Series) -> list[Any]:
    values = column.to_numpy()
    if values.dtype.kind in "biuf" and np.isfinite(values).all():
        return values.tolist()
    return [storable(value) for value in column.tolist()]


def estimate_in(row: dict[str, Any], name: str) -> Estimate:
    """Return the column `name` of a stored row, with its ends."""
    return restored(row[name], row[f"{name}_low"], row[f"{name}_high"])


def restored(*stored: Any) -> Estimate:
    """Return a stored estimate. JSON has no infinity, so `storable` wrote it as text."""
    return Estimate._make(float(x) if isinstance(x, str) else x for x in stored)


def findings_of(code: str, outcome: Outcome, texts: Iterable[str]) -> list[Finding]:
    """Return remarks that were made outside the list of checks, under one `code`."""
    return [Finding(code, outcome, text) for text in texts]


def distinct(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Return the first of the `findings` that have each text."""
    first: dict[str, Finding] = {}
    for finding in findings:
        first.setdefault(finding.text, finding)
    return tuple(first.values())
