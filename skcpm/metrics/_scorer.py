"""Scorers, which bring the metrics to `cross_val_score` and `GridSearchCV`."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_scalar
from sklearn.utils.metadata_routing import MetadataRequest

from skcpm._analysis.single_measure import measure, table_for
from skcpm._analysis.stopping import STOPPING, allow_for_stopping
from skcpm._analysis.study import CELLS
from skcpm._calling.callers import columns_get_shuffled, stop_run
from skcpm._calling.fold_checks import refuse_ids_as_features, refuse_seen_items
from skcpm._calling.id_columns import with_fitted_names
from skcpm._calling.methods import (
    IdArrays,
    predict_with_ids,
    predicts_numbers,
    require_proba,
    spread_columns,
)
from skcpm._calling.nesting import Estimator
from skcpm._checks import check_option, warn
from skcpm._data.id_names import columns_to_read, resolve_columns
from skcpm._data.ids import Ids, cell_codes, factorize, find_ids
from skcpm._data.labels import Weights, check_labels, labels_of
from skcpm._data.ratings import Ratings, read_arrays
from skcpm._data.row_weights import RowWeights, read_row_weights
from skcpm._data.table import (
    Column,
    TableLike,
    check_same_index,
    column_position,
    count_rows,
    row_codes,
    take_column,
    take_rows,
)
from skcpm._doubts import DOUBTS, check_allow
from skcpm._messages import Refusal, message_of
from skcpm._stats.cells import CellTable
from skcpm._stats.means import Means
from skcpm._stats.predictions import ModelTerms, PointTerms
from skcpm._stats.typical import choose_cells, why_untypical
from skcpm._stored import without_ids_by_name

_NEED_REPEATS = ("neg_epsilon", "true_cp", "matched_epsilon")
_NAMES = (
    *_NEED_REPEATS,
    *("cross_cp", "pred_cp", "neg_brier", "machine_accuracy", "machine_confidence"),
    "neg_cpm_loss",
)
_METADATA = ("raters", "items", "sample_weight")
_FEW_PAIRS = 30


@dataclass(eq=False)
class CPMScorer:
    """A scorer that sees `X` and ``classes_``, which `make_scorer`'s do not."""

    name: str
    rater_column: Column | None
    item_column: Column | None
    labels: list[Any] | None
    weights: Weights
    cells: str
    agreement: str
    average: str
    _requests: dict[str, Any] = field(
        default_factory=lambda: dict.fromkeys(_METADATA, True), repr=False
    )
    # Older pickles lack these, and take the defaults from the class.
    first_ratings: int | None = None
    order_column: Column | None = None
    allow_seen_items: bool = False
    stopping: str = "auto"
    allow: tuple[str, ...] = DOUBTS  # Scorers from before this option refused nothing.

    def __call__(
        self,
        estimator: Estimator,
        X: TableLike,
        y: ArrayLike,
        *,
        raters: ArrayLike | None = None,
        items: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> float:
        """Score a fitted estimator on the rows of one fold."""
        continuous = self._check_kind(estimator)
        with _stopping_the_run():
            check_same_index(X=X, y=y, sample_weight=sample_weight)
        X, arrays = with_fitted_names(estimator, X), {"raters": raters, "items": items}
        method = "predict" if continuous else "predict_proba"
        who, what = self._find_ids(X, arrays)
        self._check_fold(estimator, method, X, arrays, what)
        predictions = predict_with_ids(estimator, method, X, arrays)
        labels = self.labels
        if labels is None and not continuous:
            labels = labels_of(y, estimator.classes_, weights=self.weights)
        what = what or _equal_rows(X)
        ratings = self._read(X, y, who, what, sample_weight, labels, continuous)
        with _stopping_the_run():
            ratings = allow_for_stopping(ratings, self.stopping)
            if continuous:
                return ratings.scale.unit * self._score(
                    PointTerms(ratings, predictions)
                )
            proba = spread_columns(predictions, estimator.classes_, labels or ())
            return self._score(ModelTerms(ratings, proba))

    @property
    def _needs_pairs(self) -> bool:
        return self.name in _NEED_REPEATS or self.cells == "repeated"

    @property
    def _id_columns(self) -> dict[str, Column | None]:
        return {"rater_column": self.rater_column, "item_column": self.item_column}

    def _find_ids(
        self, X: TableLike, arrays: IdArrays
    ) -> tuple[Ids | None, Ids | None]:
        columns = columns_to_read(X, self._id_columns, arrays)
        from_x = arrays["items"] is None or any(c is not None for c in columns.values())
        if self._needs_pairs and from_x and columns_get_shuffled():
            raise ValueError(
                f"permutation_importance shuffles the id columns too, which changes the "
                f'noise that {self.name!r} depends on. Score by "neg_brier" on all cells, or '
                f'a regressor by "neg_mean_squared_error": with the noise fixed, they change '
                f"just as epsilon does."
            )
        return (
            find_ids(X, "rater", columns["rater_column"], arrays["raters"]),
            find_ids(X, "item", columns["item_column"], arrays["items"]),
        )

    def _check_fold(
        self,
        estimator: Estimator,
        method: str,
        X: TableLike,
        arrays: IdArrays,
        items: Ids | None,
    ) -> None:
        def predict(rows: TableLike) -> np.ndarray:
            first = np.zeros(count_rows(rows), np.intp)
            ids = {name: take_rows(values, first) for name, values in arrays.items()}
            return predict_with_ids(estimator, method, rows, ids)

        columns = resolve_columns(X, self._id_columns, arrays)
        refuse_ids_as_features(estimator, X, columns, predict)
        if not self.allow_seen_items:
            refuse_seen_items(estimator, X, items and items.values())

    def _read(
        self,
        X: TableLike,
        y: ArrayLike,
        raters: Ids | None,
        items: Ids,
        sample_weight: ArrayLike | None,
        labels: list[Any] | None,
        continuous: bool,
    ) -> Ratings:
        cells = cell_codes(raters, items)
        by_row = read_row_weights(sample_weight, y, cells, continuous=continuous)
        self._check_votes(by_row)
        order = None
        if self.order_column is not None and by_row.votes is None:
            order = take_column(
                X, column_position(X, self.order_column, "order_column")
            )
        return read_arrays(
            y,
            raters=raters and raters.codes,
            items=items.codes,
            order=order,
            first_ratings=self.first_ratings,
            labels=labels,
            weights=self.weights,
            sample_weight=by_row.importance,
            continuous=continuous,
            votes=by_row.votes,
            allow=self.allow,
        )

    def _check_votes(self, by_row: RowWeights) -> None:
        reading = "sample_weight differs between repeats, so it counts votes"
        if self._needs_pairs and by_row.has_fractions_of_votes:
            raise stop_run(
                f"{reading}, and fractions of a vote form no pairs. Pass whole numbers of "
                f'votes, give all of a cell\'s rows one weight, or score by "neg_brier" '
                f"on all cells."
            )
        if self.first_ratings is not None and by_row.votes is not None:
            raise stop_run(
                f"{reading}, which do not say what came first. For first_ratings, give "
                f"one rating a row."
            )

    def _check_kind(self, estimator: Estimator) -> bool:
        """Refuse an estimator that this score does not suit; tell if it is a regressor."""
        if not predicts_numbers(estimator):
            require_proba(estimator)
            return False
        if self.name != "neg_epsilon":
            raise TypeError(
                f"{self.name!r} scores probabilities, which a regressor does not give. Use "
                f'"neg_epsilon", or scikit-learn\'s "neg_mean_squared_error".'
            )
        return True

    def _score(self, model: ModelTerms) -> float:
        name = self.name.removeprefix("neg_").removeprefix("machine_")
        name = "gap" if name == "cpm_loss" else name
        table = table_for(name, model, self.cells, self.agreement, self.average)
        if self._needs_pairs:
            _check_pairs(table)
        if self.cells == "auto" and name.endswith("epsilon"):
            table = _choose_cells(table, model)
        if self.name == "neg_cpm_loss":
            each = Means(table.averaged(by=model.ratings.raters, cluster=None))
            return -float(np.nanmean(np.square(each.cross_cp - each.pred_cp)))
        # The scorer knows the class of each column, and has its own warning of few pairs.
        # It settles the design by the ratings alone, so that all candidates get the same.
        skip = ["swapped_columns", "model_contradicts"]
        if table.with_noise and np.count_nonzero(table.pairs.weight) < _FEW_PAIRS:
            skip.append("stray_repeats")
        value = measure(table, name, skip=skip)
        return float(-value if self.name.startswith("neg_") else value)

    def set_score_request(self, **requests: bool | str | None) -> Self:
        """Decline, or take under another name, `raters`, `items` or `sample_weight`."""
        for name in requests:
            check_option("A request", name, _METADATA)
        self._requests = self._requests | requests
        return self

    def get_metadata_routing(self) -> MetadataRequest:
        """Tell scikit-learn which metadata to send: by default all three."""
        request = MetadataRequest(owner=type(self).__name__)
        for name, alias in self._requests.items():
            request.score.add_request(param=name, alias=alias)
        return request

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(without_ids_by_name(state, "allow_seen_items"))

    def _accept_sample_weight(self) -> bool:
        # scikit-learn 1.7 and later ask this of each scorer when routing is off.
        return True

    @property
    def _score_func(self) -> NoReturn:
        # TunedThresholdClassifierCV looks for this, to score labels by it.
        raise AttributeError(
            "A CPM scorer scores probabilities, which a decision threshold does not "
            'change. Tune the threshold by a score of labels, as "balanced_accuracy".'
        )


@contextmanager
def _stopping_the_run() -> Iterator[None]:
    """Keep a refusal of the data from becoming every candidate's `error_score`."""
    try:
        yield
    except Refusal as error:
        raise stop_run(message_of(error)) from None


def _equal_rows(X: TableLike) -> Ids:
    warn(
        "The scorer was given no items, so it takes equal rows of X as one cell. "
        "Set item_column, or route items to it."
    )
    return factorize(row_codes(X))


def _choose_cells(table: CellTable, model: ModelTerms) -> CellTable:
    """Choose without the model, so that every candidate is scored on the same cells."""
    table = choose_cells(table, ())
    if not table.untypical and why_untypical(table, [model]):
        warn(
            "The repeated cells of this fold are unlike the rest in the model's confidence "
            "or error. Every candidate's epsilon is off by the same amount, so their order "
            'holds. For epsilon itself, use cross_val_report or cells="repeated".'
        )
    return table


def _check_pairs(table: CellTable) -> None:
    n_pairs = np.count_nonzero(table.pairs.weight)
    kind = "shared between raters" if table.is_between else "repeated"
    score = "neg_mean_squared_error" if table.ratings.axis else "neg_brier"
    advice = (
        "Split with cv=ItemKFold(), which keeps a rating with its repeats. If you do, and the "
        "rows are subsampled (as learning_curve and the halving searches do) or few are "
        f'repeated, score by "{score}", which ranks models alike and needs no repeats.'
    )
    if not (n_pairs or table.is_between) and table.between.weight.any():
        advice += (
            f" If the study has no retests: {table.advice_without_retests()} With "
            f"rater_column=False, the scorer takes all the ratings of an item as repeats."
        )
    if not n_pairs:
        raise stop_run(
            f"No cell of this fold is {kind}, so its noise is unknown. {advice}"
        )
    if n_pairs < _FEW_PAIRS:
        warn(f"Few pairs: only {n_pairs} cells of this fold are {kind}. {advice}")


def make_cpm_scorer(
    name: str,
    *,
    rater_column: Column | None = None,
    item_column: Column | None = None,
    labels: ArrayLike | None = None,
    weights: Weights = None,
    cells: str = "auto",
    agreement: str = "within_rater",
    average: str = "cell",
    first_ratings: int | None = None,
    order_column: Column | None = None,
    allow_seen_items: bool = False,
    stopping: str = "auto",
    allow: Collection[str] = (),
) -> CPMScorer:
    """Make a picklable scorer for any classifier with ``predict_proba``.

    ``"neg_epsilon"`` also scores any regressor, by the ε of :func:`continuous_report`.
    Use it with :class:`~skcpm.model_selection.ItemKFold`. Folds that share items, or
    that part ratings from their repeats, stop the run with
    :class:`~skcpm.exceptions.SplitError`.

    Parameters
    ----------
    name : str
        To choose between models, ``"neg_epsilon"``, or ``"neg_brier"``, which ranks
        them alike and needs no repeats. To describe them, ``"true_cp"``,
        ``"cross_cp"``, ``"pred_cp"``, ``"machine_accuracy"``,
        ``"machine_confidence"``, ``"matched_epsilon"``, or ``"neg_cpm_loss"``: minus
        the mean over raters of the squared gap.
    rater_column, item_column : str, int or False, default=None
        The id columns of `X`: by default those called ``rater`` and ``item``, with or
        without ``id``, and with False none. With metadata routing on, the scorer asks
        for `raters`, `items` and `sample_weight`. Given no items, it takes equal rows of
        `X` as one cell, and warns.
    labels : array-like of shape (n_classes,), default=None
        The scale in order. `weights` needs it for text, or for numbers of which a
        fold may miss some. A class that the model was not fitted on has probability 0.
    weights, cells, agreement
        As for :func:`epistemic_error`. ``cells="auto"`` decides from the ratings and the
        raters alone, so that it decides alike for every candidate.
    average : {"cell", "rater"}, default="cell"
        Count each cell once, or each rater.
    first_ratings : int, default=None
        As for :func:`epistemic_error`.
    order_column : str or int, default=None
        The column of `X` that says which ratings came first, if the rows do not.
    allow_seen_items : bool, default=False
        Whether to score items that the model was trained on, as in a test of new raters.
        The whole training set is always scored.
    stopping : {"auto", "answers", "planned"}, default="auto"
        As for :func:`epistemic_error`, on each fold by itself. A small fold may not show
        a loose rule, so say which it was if you know.
    allow : collection of str, default=()
        As for :func:`epistemic_error`.

    Returns
    -------
    callable
        ``scorer(estimator, X, y)``, for any ``scoring=`` argument.

    Notes
    -----
    A `sample_weight` that depends on the class alone is left out. One that is equal
    within every cell is that cell's importance, as in the metrics. Any other counts
    votes, as in :meth:`CPMClassifier.fit <skcpm.CPMClassifier.fit>`, and must be whole
    for a score that needs pairs.

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> from skcpm.metrics import make_cpm_scorer
    >>> X, y = [["a"], ["a"], ["b"], ["b"]], [0, 1, 0, 1]
    >>> make_cpm_scorer("neg_brier", item_column=0)(DummyClassifier().fit(X, y), X, y)
    -0.5
    """
    check_option("name", name, _NAMES)
    check_option("cells", cells, CELLS)
    check_option("agreement", agreement, ("within_rater", "between_raters"))
    check_option("average", average, ("cell", "rater"))
    check_option("stopping", stopping, STOPPING)
    check_scalar(allow_seen_items, "allow_seen_items", (bool, np.bool_))
    labels = None if labels is None else check_labels(labels)
    options = rater_column, item_column, labels, weights, cells, agreement, average
    return CPMScorer(
        name,
        *options,
        first_ratings=first_ratings,
        order_column=order_column,
        allow_seen_items=allow_seen_items,
        stopping=stopping,
        allow=check_allow(allow),
    )


def cpm_scorers(**options: Any) -> dict[str, CPMScorer]:
    """Make a dict with a scorer of every name, for ``cross_validate(scoring=...)``.

    `options` are as for :func:`make_cpm_scorer`. In a search, set ``refit="neg_epsilon"``.
    ``"matched_epsilon"`` warns where the gap is open; drop it if you do not report it.

    Examples
    --------
    >>> from skcpm.metrics import cpm_scorers
    >>> list(cpm_scorers())[:2]
    ['neg_epsilon', 'true_cp']
    """
    return {name: make_cpm_scorer(name, **options) for name in _NAMES}
