"""A model's predictions, checked and scored cell by cell."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.stats import sem

from skcpm._data.continuous import as_numbers
from skcpm._data.forms import check_counts
from skcpm._data.labels import align_columns, column_names, sort_labels
from skcpm._data.ratings import Ratings
from skcpm._data.table import as_vector, from_tensors

# A float32 softmax misses 1 by about 1e-7 a class, and probabilities stored to four
# decimals by a few 1e-4. Logits and per-class sigmoids miss it by far more.
_SUM_TOLERANCE = 1e-3
# Half precision keeps as few as 8 bits, so each probability may be off by 0.4%.
_HALF_PRECISION_TOLERANCE = 1e-2
# One row in two batches differs by about 1e-7 in float32, and by 1e-3 in float16.
_SAME_TOLERANCE = 1e-4
_FOR_LABELS = "For a model that gives one label, use judge_report."


def check_proba(y_proba: Any) -> np.ndarray:
    """Return `y_proba` as a float matrix whose rows are distributions."""
    is_half = str(getattr(y_proba, "dtype", "")).endswith("float16")
    tolerance = _HALF_PRECISION_TOLERANCE if is_half else _SUM_TOLERANCE
    try:
        proba = np.asarray(from_tensors(y_proba), dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"y_proba must hold probabilities, as predict_proba gives: {error}. {_FOR_LABELS}"
        ) from error
    if proba.ndim == 1:
        if (proba == proba.round()).all() and ((proba < 0) | (proba > 1)).any():
            raise ValueError(
                f"y_proba holds whole numbers, and not probabilities. {_FOR_LABELS}"
            )
        proba = np.column_stack([1 - proba, proba])
    if proba.ndim != 2 or not proba.size:
        raise ValueError(
            f"y_proba must have shape (n_samples, n_classes); got {proba.shape}."
        )
    totals = proba @ np.ones(proba.shape[1])
    miss = max(totals.max() - 1, 1 - totals.min())
    if not (miss <= tolerance and proba.min() >= 0):
        row = ((np.abs(totals - 1) <= tolerance) & (proba >= 0).all(axis=1)).argmin()
        raise ValueError(
            f"Each row of y_proba must be non-negative and sum to 1; row {row} is "
            f"{proba[row]}. If these are logits, apply a softmax first; if they were "
            f"rounded, divide by their sum; if they count samples, use y_pred_counts "
            f"or, in a comparison, list the model in sampled."
        )
    return proba / totals[:, None] if is_half else proba


class ModelTerms:
    """The columns of a `CellTable` that come from a model's probabilities or samples."""

    answered: np.ndarray | None = None  # Whether it predicts each row; None for all.
    is_named = False  # Whether its columns were named for their classes.

    def __init__(
        self, ratings: Ratings, y_proba: Any, y_pred_counts: Any = None
    ) -> None:
        if (y_proba is None) == (y_pred_counts is None):
            raise ValueError("Pass either y_proba or y_pred_counts.")
        self.ratings = ratings
        self.n_draws: np.ndarray | None = None
        table = y_proba if y_pred_counts is None else y_pred_counts
        _check_order_is_known(ratings, table)
        given, table = table, align_columns(table, ratings.labels)
        self.is_named = table is not given or column_names(table) == ratings.labels
        if y_pred_counts is None:
            ratings.check_shape(proba := check_proba(table), "y_proba")
            self.proba = proba[ratings.kept]
        else:
            counts = check_counts(table, "y_pred_counts")
            ratings.check_shape(counts, "y_pred_counts")
            self.n_draws = _check_draws(counts.sum(axis=1), ratings.kept)
            self.proba = counts[ratings.kept] / self.n_draws[:, None]

    def against(self, ratings: Ratings) -> "ModelTerms":
        """Return the same predictions, scored against other ratings of the same rows."""
        terms = object.__new__(type(self))
        terms.ratings, terms.proba, terms.n_draws = ratings, self.proba, self.n_draws
        return terms

    def within(self, part: Ratings) -> "ModelTerms":
        """Return the predictions for `part`, which holds some of these rows."""
        if part is self.ratings:
            return self
        terms, kept, rows = self.against(part), self.ratings.kept, part.kept
        if not isinstance(kept, slice) and not isinstance(rows, slice):
            rows = np.searchsorted(kept, rows)
        terms.proba = self.proba[rows]
        terms.answered = None if self.answered is None else self.answered[rows]
        terms.n_draws = None if self.n_draws is None else self.n_draws[rows]
        return terms

    def _over_unseen(self, values: np.ndarray) -> np.ndarray:
        return self.ratings.cell_means(values, self.ratings.unseen)

    @cached_property
    def cross(self) -> np.ndarray:
        """Each cell's Cross-CP."""
        credit, ratings = self.ratings.blur(self.proba), self.ratings
        starts = np.arange(0, credit.size, credit.shape[1])[ratings.row]
        return self._over_unseen(credit.ravel()[starts + ratings.code])

    @cached_property
    def pred(self) -> np.ndarray:
        """Each cell's Pred-CP."""
        pred = np.einsum("ij,ij->i", self.proba, self.ratings.blur(self.proba))
        if self.n_draws is not None:  # Leave out each sample's pair with itself.
            pred = (pred * self.n_draws - 1) / (self.n_draws - 1)
        return self._over_unseen(pred[self.ratings.row])

    @cached_property
    def _choice(self) -> np.ndarray:
        return self.proba.argmax(axis=1)

    @cached_property
    def accuracy(self) -> np.ndarray:
        """The share of each cell's ratings that are the model's first choice."""
        return self._over_unseen(self._choice[self.ratings.row] == self.ratings.code)

    @cached_property
    def confidence(self) -> np.ndarray:
        """The probability of that first choice."""
        top = np.take_along_axis(self.proba, self._choice[:, None], axis=1)[:, 0]
        return self._over_unseen(top[self.ratings.row])

    @cached_property
    def is_one_hot(self) -> bool:
        """Whether every prediction is a single label, given with certainty."""
        parts = self.proba[:1], self.proba  # The first row usually settles it.
        return all(part.max(axis=1).min() > 1 - 1e-6 for part in parts)

    @cached_property
    def varies_within_cells(self) -> bool:
        """Whether the rows of some cell have different predictions."""
        if self.n_draws is not None:
            return self._samples_differ_within(self.ratings.cell)
        ratings, is_extra = self.ratings, np.ones(len(self.proba), bool)
        is_extra[ratings.example] = False
        rows = np.flatnonzero(is_extra)
        examples = self.proba.take(ratings.example[ratings.cell[rows]], axis=0)
        return _differ(*map(_fingerprint, (examples, self.proba.take(rows, axis=0))))

    @property
    def variance_within_cells(self) -> float:
        """The mean squared distance of a row's prediction from the mean of its cell's."""
        cell, size = self.ratings.cell, np.bincount(self.ratings.cell)
        centred = (q - (np.bincount(cell, q) / size)[cell] for q in self.proba.T)
        return sum(float(np.mean(column**2)) for column in centred)

    def _samples_differ_within(self, unit: np.ndarray) -> bool:
        """Tell whether samples agree more within a row than between a unit's rows."""
        assert self.n_draws is not None
        n_rows, square = np.bincount(unit), np.square(self.proba).sum(axis=1)
        within = np.bincount(unit, (square * self.n_draws - 1) / (self.n_draws - 1))
        total = sum(np.square(np.bincount(unit, column)) for column in self.proba.T)
        between = (total - np.bincount(unit, square)) / np.maximum(n_rows - 1, 1)
        excess = ((within - between) / n_rows)[n_rows > 1]
        # Three standard errors: chance gets there about once in a thousand studies.
        return len(excess) > 1 and excess.mean() > 1e-9 + 3 * sem(excess)

    @cached_property
    def varies_within_items(self) -> bool:
        """Whether the model tells the raters of some item apart."""
        item = self.ratings.items.codes
        if self.n_draws is not None:
            return self._samples_differ_within(item[self.ratings.cell])
        of_cell = _fingerprint(self.proba)[self.ratings.example]
        of_item = np.empty(item.max() + 1)
        of_item[item] = of_cell
        return _differ(of_item[item], of_cell) or self.varies_within_cells


class PointTerms(ModelTerms):
    """The same for a regressor. `proba` has one column: the rating that it predicts."""

    def __init__(self, ratings: Ratings, y_pred: Any) -> None:
        assert ratings.axis is not None
        values = as_numbers(as_vector(y_pred, "y_pred"), "y_pred")
        if len(values) != ratings.n_input_rows:
            raise ValueError(
                f"y_pred has {len(values)} values, but y has {ratings.n_input_rows} "
                f"rows. Give one prediction per row of y."
            )
        if (missing := np.isnan(values[ratings.kept])).any():
            row = np.arange(len(values))[ratings.kept][missing.argmax()]
            raise ValueError(
                f"y_pred is missing in row {row}, which has a rating. Predict it, or "
                f"drop the row."
            )
        self.ratings, self.n_draws = ratings, None
        self.proba = ratings.axis.to_steps(values[ratings.kept, None])

    @property
    def predicted(self) -> np.ndarray:
        """The prediction for each entry, in the steps of the ratings' axis."""
        return self.proba[self.ratings.row, 0]

    @cached_property
    def cross(self) -> np.ndarray:
        """Each cell's agreement with the model: one minus half its squared error."""
        return self._over_unseen(
            self.ratings.scale.alike(self.ratings.code, self.predicted)
        )

    @cached_property
    def pred(self) -> np.ndarray:
        """A single number always agrees with itself."""
        return np.ones(self.ratings.n_cells)


def _check_order_is_known(ratings: Ratings, table: Any) -> None:
    """Refuse unnamed columns of predictions, where those of `y` are unsorted."""
    labels, has_class_columns = ratings.labels, ratings.times is not None
    is_named = ratings.labels_given or column_names(table)
    if has_class_columns and not is_named and labels != sort_labels(labels):
        raise ValueError(
            f"The columns of the predictions have no names. If they are in the order of "
            f"those of y, pass labels={labels}; if in scikit-learn's sorted order, pass "
            f"labels={sort_labels(labels)}."
        )


def _fingerprint(proba: np.ndarray) -> np.ndarray:
    """Project on an arbitrary direction, to have one number to compare for each row."""
    return proba @ np.sin(np.arange(proba.shape[1]) ** 2 * 2.0 + 1)


def _differ(first: np.ndarray, second: np.ndarray) -> bool:
    return bool(np.abs(first - second).max(initial=0) > _SAME_TOLERANCE)


def _check_draws(n_draws: np.ndarray, kept: np.ndarray | slice) -> np.ndarray:
    few = np.arange(len(n_draws))[kept][n_draws[kept] < 2]
    if few.size:
        raise ValueError(
            f"Row {few[0]} of y_pred_counts has {n_draws[few[0]]:g} samples, and Pred-CP "
            f"needs a pair. Sample the model at least twice a row. If it always gives "
            f"the same answer, pass one-hot rows as y_proba."
        )
    return n_draws[kept]
