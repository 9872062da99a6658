"""Scorers, which bring the metrics to `cross_val_score` and `GridSearchCV`."""

from dataclasses import dataclass, field
from typing import Any, NoReturn, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.metadata_routing import MetadataRequest

from skcpm._analysis.single_measure import measure, table_for
from skcpm._calling.methods import (
    predict_with_ids,
    predicts_numbers,
    require_proba,
    spread_columns,
)
from skcpm._calling.nesting import Estimator
from skcpm._checks import check_option, warn
from skcpm._data.ids import Ids, cell_codes, factorize, find_ids
from skcpm._data.ratings import VOTES_AS_ROWS, read_arrays
from skcpm._data.scale import Weights, check_labels, labels_of
from skcpm._data.table import (
    Column,
    TableLike,
    as_vector,
    check_same_index,
    column_position,
    count_rows,
    row_codes,
    take_column,
)
from skcpm._stats.cells import CellTable
from skcpm._stats.means import Means
from skcpm._stats.predictions import ModelTerms, PointTerms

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
    # Scorers pickled by 0.1.0 lack these two, and take the defaults from the class.
    first_ratings: int | None = None
    order_column: Column | None = None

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
        check_same_index(X=X, y=y, sample_weight=sample_weight)
        arrays = {"raters": raters, "items": items}
        method = "predict" if continuous else "predict_proba"
        predictions = predict_with_ids(estimator, method, X, arrays)
        labels = self.labels
        if labels is None and not continuous:
            labels = labels_of(y, estimator.classes_, weights=self.weights)
        who = find_ids(X, "rater", self.rater_column, raters)
        what = find_ids(X, "item", self.item_column, items) or _equal_rows(X)
        order = None
        if self.order_column is not None:
            order = take_column(
                X, column_position(X, self.order_column, "order_column")
            )
        ratings = read_arrays(
            y,
            raters=who and who.codes,
            items=what.codes,
            order=order,
            first_ratings=self.first_ratings,
            labels=labels,
            weights=self.weights,
            sample_weight=_cell_weights(sample_weight, who, what),
            continuous=continuous,
        )
        if continuous:
            return ratings.scale.unit * self._score(PointTerms(ratings, predictions))
        proba = spread_columns(predictions, estimator.classes_, labels or ())
        return self._score(ModelTerms(ratings, proba))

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
        if table.with_noise or self.cells == "repeated":
            _check_pairs(table)
        if self.name == "neg_cpm_loss":
            each = Means(table.averaged(by=model.ratings.raters, cluster=None))
            return -float(np.nanmean(np.square(each.cross_cp - each.pred_cp)))
        # The scorer knows the class of each column, and has its own warning of few pairs.
        value = measure(table, name, skip=("swapped_columns", "stray_repeats"))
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


def _equal_rows(X: TableLike) -> Ids:
    warn(
        "The scorer was given no items, so it takes equal rows of X as one cell. "
        "Set item_column, or route items to it."
    )
    return factorize(row_codes(X))


def _cell_weights(
    weight: ArrayLike | None, raters: Ids | None, items: Ids
) -> ArrayLike | None:
    """Drop weights that vary within a cell. A search passes on those meant for `fit`."""
    if weight is None or count_rows(weight) != len(items.codes):
        return weight
    weights = pd.Series(as_vector(weight, "sample_weight"))
    by_cell = weights.groupby(cell_codes(raters, items))
    if np.allclose(by_cell.min(), by_cell.max(), rtol=1e-9, atol=0, equal_nan=True):
        return weight
    warn(
        f"sample_weight differs between repeats, so the scorer scores without weights. "
        f"That is right for class weights, which would bias True-CP and epsilon, but "
        f"wrong for votes, where a search may then pick the worst model. {VOTES_AS_ROWS}"
    )
    return None


def _check_pairs(table: CellTable) -> None:
    n_pairs = np.count_nonzero(table.pairs.weight)
    kind = "shared between raters" if table.is_between else "repeated"
    score = "neg_mean_squared_error" if table.ratings.axis else "neg_brier"
    advice = (
        "Split with ItemKFold, which keeps a rating with its repeats. If you do, and the "
        "rows are subsampled (as learning_curve and the halving searches do) or few are "
        f'repeated, score by "{score}", which ranks models alike and needs no repeats.'
    )
    if not (n_pairs or table.is_between) and table.between.weight.any():
        advice += f" If the study has no retests: {table.advice_without_retests()}"
    if not n_pairs:
        raise ValueError(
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
    cells: str = "all",
    agreement: str = "within_rater",
    average: str = "cell",
    first_ratings: int | None = None,
    order_column: Column | None = None,
) -> CPMScorer:
    """Make a picklable scorer for any classifier with ``predict_proba``.

    ``"neg_epsilon"`` also scores any regressor, by the ε of :func:`continuous_report`.
    Use it with :class:`~skcpm.model_selection.ItemKFold` and ``error_score="raise"``:
    otherwise a search whose scorer fails picks its first candidate.

    Parameters
    ----------
    name : str
        To choose between models, ``"neg_epsilon"``, or ``"neg_brier"``, which ranks
        them alike and needs no repeats. To describe them, ``"true_cp"``,
        ``"cross_cp"``, ``"pred_cp"``, ``"machine_accuracy"``,
        ``"machine_confidence"``, ``"matched_epsilon"``, or ``"neg_cpm_loss"``: minus
        the mean over raters of the squared gap.
    rater_column, item_column : str or int, default=None
        The id columns of `X`. With metadata routing on, the scorer asks for `raters`,
        `items` and `sample_weight`. Given no items, it takes equal rows of `X` as one
        cell, and warns.
    labels : array-like of shape (n_classes,), default=None
        The scale in order. `weights` needs it for text, or for numbers of which a
        fold may miss some. A class that the model was not fitted on has probability 0.
    weights, cells, agreement
        As for :func:`epistemic_error`.
    average : {"cell", "rater"}, default="cell"
        Count each cell once, or each rater.
    first_ratings : int, default=None
        As for :func:`epistemic_error`.
    order_column : str or int, default=None
        The column of `X` that says which ratings came first, if the rows do not.

    Returns
    -------
    callable
        ``scorer(estimator, X, y)``, for any ``scoring=`` argument.

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> from skcpm.metrics import make_cpm_scorer
    >>> X, y = [["a"], ["a"], ["b"], ["b"]], [0, 1, 0, 1]
    >>> make_cpm_scorer("neg_brier", item_column=0)(DummyClassifier().fit(X, y), X, y)
    -0.5
    """
    check_option("name", name, _NAMES)
    check_option("cells", cells, ("all", "repeated"))
    check_option("agreement", agreement, ("within_rater", "between_raters"))
    check_option("average", average, ("cell", "rater"))
    labels = None if labels is None else check_labels(labels)
    options = rater_column, item_column, labels, weights, cells, agreement, average
    return CPMScorer(
        name, *options, first_ratings=first_ratings, order_column=order_column
    )


def cpm_scorers(**options: Any) -> dict[str, CPMScorer]:
    """Make a dict with a scorer of every name, for ``cross_validate(scoring=...)``.

    `options` are as for :func:`make_cpm_scorer`. In a search, set ``refit="neg_epsilon"``.
    ``"matched_epsilon"`` warns where the gap is open; drop it if you do not report it.

    Examples
    --------
    >>> from skcpm.metrics import cpm_scorers
    >>> list(cpm_scorers(rater_column="rater", item_column="item"))[:2]
    ['neg_epsilon', 'true_cp']
    """
    return {name: make_cpm_scorer(name, **options) for name in _NAMES}
