"""The four forms that `y` comes in, each reduced to a list of ratings."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from skcpm._data.continuous import as_numbers
from skcpm._data.labels import (
    MULTI_LABEL,
    align_columns,
    check_labels,
    column_names,
    encode_ratings,
)
from skcpm._data.order import is_column
from skcpm._data.table import as_pandas, as_vector, from_tensors, is_frame
from skcpm._doubts import refuse_unless_allowed
from skcpm._messages import advise


class Entries(NamedTuple):
    """The ratings of `y`: entry j is class ``code[j]``, ``times[j]`` times over."""

    shape: tuple[int, int]  # Of y as a table; a long y has one column.
    row: np.ndarray
    column: np.ndarray | None  # Which repeat, where y has a column for each.
    code: np.ndarray
    times: np.ndarray | None  # None for once each.
    labels: list[Any]


def list_entries(
    y: Any,
    y_retest: Any,
    from_counts: bool,
    labels: Any,
    columns: Sequence[Any] | None,
    allowed: Collection[str],
) -> Entries:
    """List the ratings in `y`, leaving out the missing ones."""
    if sparse.issparse(y):
        raise ValueError(f"{MULTI_LABEL} If it holds votes, pass y.toarray().")
    if from_counts:
        if y_retest is not None:
            raise ValueError("Pass y_retest or from_counts=True, not both.")
        return _from_counts(y, labels)
    values, shape = _flatten(y, y_retest)
    code, names = encode_ratings(values, labels, columns)
    present = np.arange(len(code))
    if code.min(initial=0) < 0:
        present, code = present[code >= 0], code[code >= 0]
    if shape[1] == 1:
        return Entries(shape, present, None, code, None, names)
    if y_retest is None and len(code) == shape[0] * shape[1]:
        _check_not_counts(code.reshape(shape), names, allowed)
    row, column = np.divmod(present, shape[1])
    return Entries(shape, row, column, code, None, names)


def with_votes(entries: Entries, votes: np.ndarray, *, continuous: bool) -> Entries:
    """Let each entry of a long `y` stand for its row's number of `votes`."""
    times = votes[entries.row]
    kept = np.flatnonzero(times)
    if continuous:  # Their spread within a cell is summed one rating at a time.
        kept, times = (
            np.repeat(kept, times[kept].round().astype(int)),
            np.ones(len(times)),
        )
    return entries._replace(
        row=entries.row[kept], code=entries.code[kept], times=times[kept]
    )


def list_numbers(y: Any, y_retest: Any) -> Entries:
    """List continuous ratings, leaving out the missing ones. Each is its own `code`."""
    values, shape = _flatten(y, y_retest)
    numbers = as_numbers(values, "y")
    present = np.flatnonzero(~np.isnan(numbers))
    row, column = np.divmod(present, max(shape[1], 1))
    columns = column if shape[1] > 1 else None
    return Entries(shape, row, columns, numbers[present], None, [])


def _flatten(y: Any, y_retest: Any) -> tuple[Any, tuple[int, int]]:
    """Return the values of `y`, row after row, and its shape as a table."""
    y = _as_array(y)
    if y_retest is not None:
        first = as_vector(y, "With y_retest, y")
        second = as_vector(_as_array(y_retest), "y_retest")
        if len(first) != len(second):
            raise ValueError(
                f"y_retest has {len(second)} values for {len(first)} ratings. Give one "
                f"per row of y, with NaN where there was no retest."
            )
        y = np.column_stack([np.asarray(v, dtype=object) for v in (first, second)])
    if y.ndim not in (1, 2):
        raise ValueError(f"y must be 1-D or 2-D; got shape {y.shape}.")
    return (y, (len(y), 1)) if y.ndim == 1 else (y.ravel(), y.shape)


def _as_array(y: Any) -> Any:
    if np.ma.isMaskedArray(y):
        return np.where(np.ma.getmaskarray(y), None, y.data)  # type: ignore[call-overload]
    if is_frame(y):
        return as_pandas(y).to_numpy()
    if is_column(y):
        return as_vector(y, "y")
    y = from_tensors(y)
    return np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)


def _check_not_counts(
    code: np.ndarray, labels: list[Any], allowed: Collection[str]
) -> None:
    """Rows that all add up to one total are far likelier votes than repeats."""
    if 0 not in labels or not all(isinstance(label, int | float) for label in labels):
        return
    totals = np.array(labels, dtype=np.float64)[code].sum(axis=1)
    alike = (totals == totals[0]).all() and (code != code[0]).any()
    if alike and (totals[0] == 1 or (totals[0] > 0 and len(totals) >= 10)):
        cause = (
            f"Every row of y adds up to {totals[0]:g}, as one-hot rows and vote counts "
            f"do, but its columns would be read as repeats."
        )
        doubt = advise(cause, "If they are classes, pass {from_counts=True}.")
        refuse_unless_allowed("counts_as_repeats", allowed, doubt)


def _from_counts(y: Any, labels: Any) -> Entries:
    labels = column_names(y) if labels is None else labels
    counts = check_counts(y if labels is None else align_columns(y, labels), "y")
    names = check_labels(np.arange(counts.shape[1]) if labels is None else labels)
    if len(names) != counts.shape[1]:
        raise ValueError(
            f"With from_counts=True y has one column per class, but it has "
            f"{counts.shape[1]} columns for {len(names)} labels."
        )
    row, code = np.nonzero(counts)
    return Entries((len(counts), 1), row, None, code, counts[row, code], names)


def check_counts(counts: ArrayLike, name: str) -> np.ndarray:
    """Return a table of whole, non-negative numbers as floats."""
    rule = f"{name} must hold whole, non-negative counts, with one column per class"
    try:
        counts = np.asarray(from_tensors(counts), dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{rule}, and 0 for no votes: {error}") from error
    if counts.ndim != 2:
        raise ValueError(f"{rule}; got shape {counts.shape}.")
    whole = np.isfinite(counts) & (counts >= 0) & (counts == np.round(counts))
    if not whole.all():
        row = whole.all(axis=1).argmin()
        raise ValueError(
            f"{rule}; row {row} is {counts[row]}. Write 0 for no votes, and multiply "
            f"shares by the number of votes."
        )
    return counts
