"""The one internal form of ratings: a list of them, gathered into cells."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from skcpm._checks import listed
from skcpm._data.continuous import Axis, refuse_class_options
from skcpm._data.first import early_entries
from skcpm._data.first_pairs import FirstPairs, Stopping
from skcpm._data.forms import Entries, list_entries, list_numbers, with_votes
from skcpm._data.ids import Ids, cell_codes, encode_ids, factorize, group_of_each_item
from skcpm._data.labels import Weights, scale_ranks, similarity_matrix
from skcpm._data.order import ordered_categories, read_order
from skcpm._data.scale import Classes, Scale, Slider
from skcpm._data.table import check_same_index, from_tensors
from skcpm._doubts import check_allow, refuse_unless_allowed
from skcpm._messages import Message, Option

VOTES_AS_ROWS = (
    "For numbers of votes, give each vote a row of its own, as "
    "frame.loc[frame.index.repeat(votes)] does, and leave sample_weight out."
)


@dataclass(frozen=True, eq=False)
class Ratings:
    """Ratings by cell. Rows with no rating or no weight are left out of every array.

    An entry is one rating or, in a table of counts, the votes of one row for one class.

    Continuous ratings have an `axis` and no labels, and `code` holds each rating in the
    steps of that axis.

    Under a stopping rule, `weight`, `cell_means` and `class_totals` are corrected for it.
    A likelihood needs no correction, and takes the ratings `as_given`.
    """

    labels: list[Any]
    labels_given: bool
    ranks: np.ndarray | None  # Each label's position on the scale; None if unordered.
    similarity: np.ndarray | None  # (n_classes, n_classes); None for plain agreement.
    n_input_rows: int
    n_unrated_rows: int
    n_later_ratings: int  # Those that `first_ratings` left out.
    n_out_of_order: int  # Items whose first ratings cannot have been the ones it kept.
    kept: np.ndarray | slice  # Which of the caller's rows the rows below are.
    # Per row:
    cell: np.ndarray
    # Per entry:
    row: np.ndarray | slice
    code: np.ndarray
    times: np.ndarray | None  # Its number of votes; None if always one.
    order: np.ndarray | None
    unseen: np.ndarray | None  # Whether the model was not trained on it.
    # Per cell:
    example: np.ndarray  # One of its rows.
    weight: np.ndarray
    row_items: Ids | None
    row_raters: Ids | None
    row_groups: Ids | None
    axis: Axis | None = None
    column: np.ndarray | None = None  # Each entry's column, in a wide table.
    stopping: Stopping = Stopping()  # noqa: RUF009 (A tuple is not mutable.)
    first_of_cell: FirstPairs | None = None  # If a rule added ratings to cells.
    first_of_item: FirstPairs | None = None  # If a rule added raters to items.
    allowed: tuple[str, ...] = ()  # The doubts that the caller has settled.

    @property
    def scale(self) -> Scale:
        """Classes or a slider."""
        return Slider(self, self.axis) if self.axis else Classes(self)

    @property
    def n_cells(self) -> int:
        """The number of (rater, item) pairs."""
        return len(self.example)

    @cached_property
    def raters(self) -> Ids | None:
        """Each cell's rater."""
        return self._per_cell(self.row_raters)

    @cached_property
    def groups(self) -> Ids | None:
        """Each cell's group."""
        return self._per_cell(self.row_groups)

    @cached_property
    def items(self) -> Ids:
        """Each cell's item. Where none were given, each cell is its own."""
        own = Ids(np.arange(self.n_cells), pd.RangeIndex(self.n_cells))
        return self._per_cell(self.row_items) or own

    def _per_cell(self, ids: Ids | None) -> Ids | None:
        return None if ids is None else Ids(ids.codes[self.example], ids.names)

    @cached_property
    def entry_cell(self) -> np.ndarray:
        """Each entry's cell."""
        return self.cell[self.row]

    @cached_property
    def size(self) -> np.ndarray:
        """The number of ratings in each cell."""
        return np.bincount(self.entry_cell, self.times)

    @cached_property
    def repeated(self) -> np.ndarray:
        """Whether each cell has two ratings or more."""
        return self.size > 1

    @property
    def planned_size(self) -> np.ndarray:
        """As `size`, for use as a weight: no answer has had a say in it."""
        found = self.first_of_cell
        return self.size if found is None else np.full(self.n_cells, found.n_planned)

    @property
    def planned_raters(self) -> np.ndarray:
        """The number of cells of each cell's item, likewise."""
        found, item = self.first_of_item, self.items.codes
        return (
            np.bincount(item)[item]
            if found is None
            else np.full(len(item), found.n_planned)
        )

    @cached_property
    def votes(self) -> np.ndarray | None:
        """What each entry counts for in its cell's `size`; None if always one."""
        if self.first_of_cell is None:
            return self.times
        cell, found = self.entry_cell, self.first_of_cell
        first = found.first * found.is_known
        total = np.bincount(cell, first)[cell]
        corrected = first * self.size[cell] / np.maximum(total, 1e-300)
        return np.where(total > 0, corrected, 1 if self.times is None else self.times)

    def as_given(self) -> Self:
        """Return the ratings with each counted once, whatever rule added them."""
        if self.first_of_cell is None and self.first_of_item is None:
            return self
        weight, item = self.weight, self.items.codes
        if self.first_of_item is not None:
            weight = np.bincount(item, weight)[item] / self.first_of_item.n_planned
        return replace(self, weight=weight, first_of_cell=None, first_of_item=None)

    def cell_means(
        self, values: np.ndarray, among: np.ndarray | None = None
    ) -> np.ndarray:
        """Average the entries' `values` in each cell, or only those marked by `among`."""
        times, size = self.votes, self.size
        if among is not None:
            times = among if times is None else among * times
            size = np.maximum(np.bincount(self.entry_cell, times), 1e-300)
        weighted = values if times is None else values * times
        return np.bincount(self.entry_cell, weighted) / size

    def class_totals(
        self, unit: np.ndarray, n_units: int, mass: np.ndarray | None = None
    ) -> np.ndarray:
        """Add up the `mass` of each entry by unit and class: (n_units, n_classes)."""
        n_classes = len(self.labels)
        if self.votes is not None:
            mass = self.votes if mass is None else mass * self.votes
        totals = np.bincount(unit * n_classes + self.code, mass, n_units * n_classes)
        return totals.reshape(n_units, n_classes)

    def repeated_counts(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the repeated cells, and the number of their ratings in each class."""
        repeated = np.flatnonzero(self.repeated)
        slot = np.zeros(self.n_cells, np.intp)  # Slot 0 takes the single ratings.
        slot[repeated] = np.arange(1, len(repeated) + 1)
        counts = self.as_given().class_totals(slot[self.entry_cell], len(repeated) + 1)
        return repeated, counts[1:]

    def take_entries(self, mask: np.ndarray) -> Self:
        """Return the same cells with only some entries; each cell must keep one."""
        entries = np.flatnonzero(mask)
        return replace(self, row=self._entry_row[entries], **self._per_entry(entries))

    def take(self, entries: np.ndarray) -> tuple[Self, np.ndarray]:
        """Return the ratings at these sorted positions, and the cells that they lie in."""
        row, rows = factorize(self._entry_row[entries])
        cell, cells = factorize(self.cell[rows])
        example = np.empty(len(cells), np.intp)
        example[cell] = np.arange(len(rows))
        ids = {k: getattr(self, k) for k in ("row_items", "row_raters", "row_groups")}
        own = replace(
            self,
            kept=rows.to_numpy() if isinstance(self.kept, slice) else self.kept[rows],
            cell=cell,
            row=row,
            example=example,
            weight=self.weight[cells],
            **self._per_entry(entries),
            **{k: v.take(rows) for k, v in ids.items() if v is not None},
        )
        return own, cells.to_numpy()

    @cached_property
    def _entry_row(self) -> np.ndarray:
        return np.arange(len(self.cell))[self.row]

    def _per_entry(self, entries: np.ndarray) -> dict[str, Any]:
        names = "code", "times", "order", "unseen", "column"
        given = {
            k: getattr(self, k) for k in (*names, "first_of_cell", "first_of_item")
        }
        return {k: v.take(entries) for k, v in given.items() if v is not None}

    def blur(self, distributions: np.ndarray) -> np.ndarray:
        """Multiply by the similarity matrix: the expected credit for each class."""
        matrix = self.similarity
        return distributions if matrix is None else distributions @ matrix

    def check_shape(self, predictions: np.ndarray, name: str) -> None:
        """Refuse predictions without a row per row of `y` and a column per label."""
        n_rows, n_columns = predictions.shape
        if n_rows != self.n_input_rows:
            raise ValueError(
                f"{name} has {n_rows} rows, but y has {self.n_input_rows}. Give one "
                f"prediction per row of y."
            )
        if n_columns != len(self.labels):
            raise ValueError(
                f"{name} has {n_columns} columns, but there are {len(self.labels)} "
                f"labels ({listed(self.labels)}). Pass labels to name each column, such "
                f"as the model's classes_; a class that it lacks needs a column of 0s."
            )


def read_arrays(
    y: ArrayLike,
    *,
    items: ArrayLike | None = None,
    raters: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    order: ArrayLike | None = None,
    y_retest: ArrayLike | None = None,
    from_counts: bool = False,
    labels: ArrayLike | None = None,
    weights: Weights = None,
    sample_weight: ArrayLike | None = None,
    trained_on: ArrayLike | None = None,
    first_ratings: int | None = None,
    allow: Collection[str] | None = (),
    columns: Sequence[Any] | None = None,
    continuous: bool = False,
    votes: np.ndarray | None = None,
) -> Ratings:
    """Check what a metric was given, in any of the four forms, and gather the cells.

    `votes` says how many ratings each row of a long `y` stands for.
    """
    allowed = check_allow(allow)
    if continuous:
        refuse_class_options(
            from_counts=from_counts,
            labels=labels is not None,
            weights=weights is not None,
        )
        entries = list_numbers(y, y_retest)
    else:
        entries = list_entries(y, y_retest, from_counts, labels, columns, allowed)
    if votes is not None:
        entries = with_votes(entries, votes, continuous=continuous)
    n_rows = entries.shape[0]
    if not len(entries.code):
        raise ValueError("y holds no ratings: it is empty, or every value is missing.")
    axis = Axis.of(entries.code) if continuous else None
    given = {"items": items, "raters": raters, "groups": groups}
    more = {"order": order, "y_retest": y_retest, "trained_on": trained_on}
    check_same_index(y=y, **given, **more, sample_weight=sample_weight)
    ids = {k: None if v is None else encode_ids(v, k, n_rows) for k, v in given.items()}
    if ids["items"] and ids["groups"]:
        group_of_each_item(ids["items"], ids["groups"])
    importance = check_sample_weight(sample_weight, n_rows)
    has_raters = raters is not None
    per_entry = {
        "code": axis.to_steps(entries.code) if axis else entries.code,
        "times": entries.times,
        "column": entries.column,
        "order": _entry_order(order, entries, has_raters, first_ratings is not None),
        "unseen": _unseen(trained_on, entries, y_retest is not None, from_counts),
    }
    rated, n_entries = _rated_rows(entries), len(entries.code)
    n_unrated_rows = 0 if rated is None else n_rows - int(rated.sum())
    n_out_of_order = 0
    if first_ratings is not None:
        early, n_out_of_order = early_entries(
            entries, ids["items"], per_entry["order"], first_ratings
        )
        per_entry = {k: v if v is None else v[early] for k, v in per_entry.items()}
        entries = entries._replace(row=entries.row[early], code=entries.code[early])
        rated = _rated_rows(entries)
    keep = _weighted_rows(importance, ids, rated)
    row: np.ndarray | slice = slice(None) if rated is None else entries.row
    kept: np.ndarray | slice = slice(None)
    if keep is not None and not keep.all():
        kept, stays = np.flatnonzero(keep), keep[entries.row]
        row = (np.cumsum(keep) - 1)[entries.row[stays]]
        per_entry = {k: v if v is None else v[stays] for k, v in per_entry.items()}
        ids = {k: v and v.take(kept) for k, v in ids.items()}
    n_kept = n_rows if keep is None else int(keep.sum())
    cell = _cells(ids, n_kept)
    example = np.empty(cell.max() + 1, np.intp)
    example[cell] = np.arange(n_kept)
    weight = np.ones(len(example)) if importance is None else importance[kept][example]
    if entries.column is not None and not has_raters and len(example) < n_kept:
        doubt = Message(
            "Several rows of y share an item and no raters are given, so their ratings "
            "would be pooled, and agreement be mostly between rows. For each person's "
            "agreement with themself, pass {}.",
            Option("raters"),
        )
        refuse_unless_allowed("pooled_rows", allowed, doubt)
    # The labels of an ordered y stay sorted, as the columns of predict_proba are.
    scale = ordered_categories(y) if labels is None else entries.labels
    return Ratings(
        labels=entries.labels,
        labels_given=labels is not None,
        ranks=scale_ranks(entries.labels, scale),
        similarity=similarity_matrix(weights, entries.labels, scale),
        n_input_rows=n_rows,
        n_unrated_rows=n_unrated_rows,
        n_later_ratings=n_entries - len(entries.code),
        n_out_of_order=n_out_of_order,
        kept=kept,
        cell=cell,
        row=row,
        example=example,
        weight=weight,
        row_items=ids["items"],
        row_raters=ids["raters"],
        row_groups=ids["groups"],
        axis=axis,
        allowed=allowed,
        **per_entry,  # type: ignore[arg-type]
    )


def _rated_rows(entries: Entries) -> np.ndarray | None:
    """Mark the rows that hold a rating; None if row j is simply entry j."""
    is_long = entries.column is None and entries.times is None
    if is_long and len(entries.row) == entries.shape[0]:
        return None
    return np.bincount(entries.row, minlength=entries.shape[0]) > 0


def _cells(ids: dict[str, Ids | None], n_rows: int) -> np.ndarray:
    items = ids["items"]
    return np.arange(n_rows) if items is None else cell_codes(ids["raters"], items)


def check_sample_weight(
    sample_weight: ArrayLike | None, n_rows: int
) -> np.ndarray | None:
    """Return a finite, non-negative weight for each row, or None if none were given."""
    if sample_weight is None:
        return None
    weight = np.asarray(from_tensors(sample_weight), dtype=np.float64)
    if weight.shape != (n_rows,) or not (np.isfinite(weight) & (weight >= 0)).all():
        raise ValueError(
            f"sample_weight must hold a finite, non-negative number for each of the "
            f"{n_rows} rows of y."
        )
    return weight


def _weighted_rows(
    weight: np.ndarray | None, ids: dict[str, Ids | None], rated: np.ndarray | None
) -> np.ndarray | None:
    """Unmark the `rated` rows that weigh nothing, and refuse a cell of two weights."""
    if weight is None:
        return rated
    rated = np.ones(len(weight), bool) if rated is None else rated
    cell, of_cell = _cells(ids, len(weight)), np.zeros(len(weight))
    of_cell[cell[rated]] = weight[rated]
    if (differs := rated & ~np.isclose(of_cell[cell], weight, rtol=1e-9, atol=0)).any():
        raise ValueError(
            f"sample_weight varies within the cell of row {differs.argmax()}. It is a "
            f"cell's importance, so give all of a cell's rows one weight. {VOTES_AS_ROWS} "
            f"The metrics also take a table of votes, with from_counts=True."
        )
    if not weight[rated].any():
        raise ValueError("sample_weight is 0 for every rating; make some positive.")
    return rated & (weight > 0)


def _entry_order(
    order: ArrayLike | None, entries: Entries, has_raters: bool, strict: bool
) -> np.ndarray | None:
    """Return when each entry was given, as a number."""
    if order is None:
        # With no raters, the columns may as well be people as occasions.
        return entries.column + 1 if has_raters and entries.column is not None else None
    if entries.column is not None or entries.times is not None:
        raise ValueError("order needs a long y, with one rating a row; leave it out.")
    when = read_order(order, entries.shape[0], entries.row, strict=strict)
    return when.astype(np.float64)


def _unseen(
    trained_on: ArrayLike | None, entries: Entries, has_retest: bool, from_counts: bool
) -> np.ndarray | None:
    if trained_on is None:
        return None
    if from_counts:
        raise ValueError(
            "trained_on cannot mark single votes within counts. Pass the ratings one a "
            "row, or only the counts that the model never saw."
        )
    seen = np.asarray(trained_on)
    if seen.ndim == 1:
        seen = np.column_stack([seen, np.zeros_like(seen)] if has_retest else [seen])
    if seen.dtype != bool or seen.shape != entries.shape:
        raise ValueError(
            f"trained_on must be a boolean mask with the shape of y, True where the "
            f"model saw the rating; got {seen.dtype} of shape {np.shape(trained_on)}."
        )
    return ~seen[entries.row, 0 if entries.column is None else entries.column]
