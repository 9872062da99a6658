"""Predict, row by row, how far a classifier is from the true distribution."""

from copy import deepcopy
from numbers import Integral
from typing import Any

import numpy as np
from numpy.random import RandomState
from scipy import sparse
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.preprocessing import OneHotEncoder

from skcpm._analysis.checks.case import Doubt
from skcpm._analysis.checks.models import predictions_vary
from skcpm._calling.methods import require_proba
from skcpm._calling.nesting import Estimator, last_step, refuse_frozen
from skcpm._calling.samples import Samples
from skcpm._checks import warn
from skcpm._data.id_names import without_search
from skcpm._data.ids import factorize, rater_positions
from skcpm._data.ratings import Ratings, read_arrays
from skcpm._data.table import Column, TableLike, as_table
from skcpm._encoder import RatingEncoder, one_hot
from skcpm._features.columns import Matrix, side_by_side
from skcpm._held_out import predict_held_out
from skcpm._split.item import ItemKFold
from skcpm._split.seeds import draw_seeds, seeded_clone
from skcpm._stats.cells import CellTable
from skcpm._stats.means import epsilon_of
from skcpm._stats.predictions import ModelTerms
from skcpm.uncertainty._base import UncertaintyWrapper
from skcpm.uncertainty._members import member_proba

# One cell's estimate has a standard deviation near 0.6, so a mean of this many has 0.04.
_FEW_CELLS = 200


class EpistemicErrorEstimator(UncertaintyWrapper):
    """Learn from repeated ratings where a classifier's probabilities are wrong.

    For a cell with repeats, True-CP − 2·Cross-CP + Pred-CP of an out-of-fold
    prediction is an unbiased, noisy estimate of ε = Σ(p − q)². A regressor averages
    that noise away over similar cells, and its prediction is the uncertainty. Unlike the
    disagreement within an ensemble, this also shows the errors that all members share.
    Without raters, a cell is an item.

    Parameters
    ----------
    estimator : classifier with ``predict_proba``
        The model whose error to predict.
    regressor : regressor, default=None
        It is fitted on one row per repeated cell: the features as
        :class:`~skcpm.RatingEncoder` gives them, the rater, the predicted distribution
        and its Pred-CP. It must minimise squared error, as only the mean is unbiased.
        By default, extremely randomised trees with at least 10 cells in a leaf.
    cv : ItemKFold or int, default=5
        The folds of the out-of-fold predictions, or their number.
    rater_column, item_column, group_column, pass_ids
        As for :class:`UncertaintyEstimator`. The columns may also come from `cv`.
    n_jobs : int, default=None
        Number of folds to fit at once.
    random_state : int, RandomState instance or None, default=None
        Seeds `estimator` and `regressor` where they have no seed.

    Attributes
    ----------
    estimator_, regressor_ : estimator
        The classifier, fitted on all rows, and the fitted regressor.
    epsilon_ : float
        The mean estimate over the repeated cells.
    n_repeated_cells_ : int
        How many of them the regressor learned from.
    classes_, n_features_in_, feature_names_in_
        As in scikit-learn.

    Notes
    -----
    The prediction is for new items, and assumes that the repeated cells are typical.
    It describes models fitted on all folds but one, which err a little more than
    `estimator_` does. It is never clipped, and can fall below 0 by chance.

    Examples
    --------
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from skcpm.datasets import make_ratings
    >>> from skcpm.uncertainty import EpistemicErrorEstimator
    >>> study = make_ratings(n_raters=10, random_state=0)
    >>> ids = dict(rater_column="rater", item_column="item")
    >>> model = EpistemicErrorEstimator(GaussianNB(), **ids, random_state=0)
    >>> model.fit(study.data, study.target).n_repeated_cells_
    300
    >>> model.predict_uncertainty(study.data[:3]).shape
    (3,)
    """

    def __init__(
        self,
        estimator: Estimator,
        *,
        regressor: Estimator | None = None,
        cv: ItemKFold | int = 5,
        rater_column: Column | None = None,
        item_column: Column | None = None,
        group_column: Column | None = None,
        pass_ids: bool | str = "auto",
        n_jobs: int | None = None,
        random_state: int | RandomState | None = None,
    ) -> None:
        self.estimator = estimator
        self.regressor = regressor
        self.cv = cv
        self.rater_column = rater_column
        self.item_column = item_column
        self.group_column = group_column
        self.pass_ids = pass_ids
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _check_parameters(self) -> None:
        require_proba(self.estimator)
        refuse_frozen(self.estimator, "Predicting out of fold")
        if not isinstance(self.cv, ItemKFold | Integral):
            raise TypeError(
                f"cv must be an ItemKFold or a number of folds, so that no item is "
                f"predicted by a model that saw it; got {self.cv!r}."
            )

    def _fit(self, given: Samples, data: Samples) -> None:
        ids = {k: v.codes for k, v in given.find_ids(self._columns).items() if v}
        classes = np.unique(data.y)
        ratings = _read_repeats(data.y, ids, classes)
        # A copy, since splitting would advance a RandomState in it.
        cv = deepcopy(self.cv) if isinstance(self.cv, ItemKFold) else ItemKFold(self.cv)
        if self.rater_column is False and cv.rater_column is None:
            cv.rater_column = False
        folds = list(cv.split(given.X, **ids))
        model_seed, regressor_seed = draw_seeds(self.random_state, 2)
        model = seeded_clone(self.estimator, model_seed)
        _, (proba,), _ = predict_held_out(
            [(model, data)], folds, classes, n_jobs=self.n_jobs
        )
        errors = _cell_errors(ratings, proba)[ratings.repeated]
        self.estimator_ = data.fit(model)

        rows = ratings.example[ratings.repeated]
        self._labels = classes
        self._fit_encoders(given)
        default = ExtraTreesRegressor(200, min_samples_leaf=10, max_features=0.5)
        regressor = default if self.regressor is None else self.regressor
        features = self._features(given.take(rows), proba[rows])
        self.regressor_ = seeded_clone(regressor, regressor_seed).fit(features, errors)
        self.epsilon_, self.n_repeated_cells_ = float(errors.mean()), len(errors)
        self.classes_ = last_step(model).classes_
        if len(errors) < _FEW_CELLS:
            warn(
                f"Only {len(errors)} cells are repeated, too few to tell rows apart: "
                f"expect about the same noisy error everywhere. Hundreds are needed."
            )

    def _fit_encoders(self, given: Samples) -> None:
        encoder = RatingEncoder(**without_search(self._columns))
        encoder.set_output(transform="default")
        self._encoder, self._rater_encoder = encoder.fit(_flat(given.X)), None
        if "raters" in given.ids and self._columns["rater_column"] is None:
            self._rater_encoder = OneHotEncoder().fit(given.ids["raters"][:, None])

    def _features(self, given: Samples, proba: np.ndarray) -> Matrix:
        blocks = [self._encoder.transform(_flat(given.X))]
        if self._rater_encoder is not None:
            if "raters" not in given.ids:
                raise ValueError(
                    "fit was given raters=, so predict_uncertainty needs them."
                )
            (known,) = self._rater_encoder.categories_
            codes = rater_positions(factorize(given.ids["raters"]), known)
            blocks.append(one_hot(codes, len(known)))
        blocks += [proba, np.square(proba).sum(axis=1, keepdims=True)]
        return side_by_side(blocks, keep_sparse=sparse.issparse(blocks[0]))

    def _uncertainty(self, given: Samples, data: Samples) -> np.ndarray:
        proba = member_proba(self.estimator_, data, self._labels)
        return self.regressor_.predict(self._features(given, proba))


def _flat(X: TableLike) -> Any:
    X = as_table(X)
    return X if len(X.shape) == 2 else np.reshape(np.asarray(X), (len(X), -1))


def _read_repeats(y: np.ndarray, ids: dict[str, Any], classes: np.ndarray) -> Ratings:
    if "items" not in ids:
        raise ValueError(
            "EpistemicErrorEstimator learns from repeated ratings, so it must know what "
            "was rated: set item_column, or pass items=."
        )
    ratings = read_arrays(y, labels=classes, **ids)
    if not ratings.repeated.any():
        raise ValueError(
            f"No cell is rated twice in n_samples={len(y)} rows, so noise cannot be told "
            f"from model error. Check the item ids or, to pool the raters of an item, "
            f"leave the raters out, with rater_column=False."
        )
    return ratings


def _cell_errors(ratings: Ratings, proba: np.ndarray) -> np.ndarray:
    """Return the three-term estimate of each cell; it means something where repeated."""
    table = CellTable(ratings, model := ModelTerms(ratings, proba))
    if warning := predictions_vary(table):
        warn(warning.text if isinstance(warning, Doubt) else warning)
    return epsilon_of(table.true.values, model.cross, model.pred)
