"""Give any classifier an epistemic uncertainty for each row."""

from numbers import Integral
from typing import Any

import numpy as np
from numpy.random import RandomState
from numpy.typing import ArrayLike
from sklearn.utils import check_scalar, gen_batches
from sklearn.utils.metaestimators import available_if

from skcpm._calling.nesting import Estimator, last_step, refuse_frozen
from skcpm._calling.samples import Samples
from skcpm._checks import check_option
from skcpm._data.table import Column, TableLike, count_rows
from skcpm._parallel import run_tasks
from skcpm._split.carve import find_units
from skcpm._split.seeds import draw_seeds, seeded_clone
from skcpm.uncertainty._base import UncertaintyWrapper
from skcpm.uncertainty._members import (
    UNCERTAINTIES,
    ensemble_draws,
    fit_resample,
    has_members,
    measure_draws,
    member_proba,
)

_SOURCES = ("auto", "bootstrap", "members", "dropout", "posterior")
_ROWS_AT_ONCE = 2048  # Bounds the memory that all draws of all classes take.


def _gives_proba(model: "UncertaintyEstimator") -> bool:
    return model._resamples() or hasattr(model.estimator, "predict_proba")


class UncertaintyEstimator(UncertaintyWrapper):
    """Estimate each row's epistemic uncertainty: the part that more data would remove.

    Several plausible distributions q are drawn for the row, and `measure` turns them
    into one number, 0 or more. A new `measure` takes effect without a refit.

    Parameters
    ----------
    estimator : classifier
        Any classifier, or a pipeline that ends in one.
    measure : str, default="expected_gain"
        With E the mean over draws (all four definitions are skcpm's):

        - "expected_gain": E[max q] − max E[q], the accuracy to be won by knowing q.
          Only this is on the scale of the gain, though members that fit the noise,
          as deep trees do, overstate it.
        - "entropy": the entropy of E[q] in nats. It counts noise as well.
        - "mutual_information": the entropy of E[q] − E[entropy of q].
        - "variance": E[Σq²] − Σ(E q)².
    source : str, default="auto"
        Where the draws come from:

        - "bootstrap": clones, each fitted on a resample with a seed of its own. Their
          mean is the prediction. A clone without ``predict_proba`` casts a vote.
        - "members": those of a forest, a bagging or unweighted voting ensemble, or a
          :class:`~skcpm.CPMClassifier`.
        - "dropout": passes through a :class:`~skcpm.CPMClassifier` with dropout on.
        - "posterior": that of a :class:`SparseGPClassifier`.
        - "auto": the estimator's own ``sample_proba`` if it has one, else its
          members if it has them, else the bootstrap.
    n_samples : int, default=30
        Number of draws, except from members, which are all used.
    rater_column, item_column, group_column : str or int, default=None
        Id columns of `X`; by default those that `estimator` names, or else as
        :class:`~skcpm.CPMClassifier` finds them. The bootstrap draws whole groups, or
        else whole items.
    pass_ids : "auto" or bool, default="auto"
        Whether `estimator` gets the id columns; "auto" gives it those that it names.
    n_jobs : int, default=None
        Number of bootstrap fits to run at once.
    random_state : int, RandomState instance or None, default=None
        Seeds the draws, and `estimator` where it has no seed.

    Attributes
    ----------
    estimators_ : list
        The fitted clones of a bootstrap.
    estimator_ : classifier
        The fitted clone, for any other source.
    classes_, n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> from sklearn.ensemble import RandomForestClassifier
    >>> from skcpm.uncertainty import UncertaintyEstimator
    >>> X, y = [[x] for x in [*range(20), *range(80, 100)]], [0] * 20 + [1] * 20
    >>> model = UncertaintyEstimator(RandomForestClassifier(), random_state=0).fit(X, y)
    >>> (model.predict_uncertainty([[10], [49], [90]]) > 0).tolist()
    [False, True, False]
    """

    def __init__(
        self,
        estimator: Estimator,
        *,
        measure: str = "expected_gain",
        source: str = "auto",
        n_samples: int = 30,
        rater_column: Column | None = None,
        item_column: Column | None = None,
        group_column: Column | None = None,
        pass_ids: bool | str = "auto",
        n_jobs: int | None = None,
        random_state: int | RandomState | None = None,
    ) -> None:
        self.estimator = estimator
        self.measure = measure
        self.source = source
        self.n_samples = n_samples
        self.rater_column = rater_column
        self.item_column = item_column
        self.group_column = group_column
        self.pass_ids = pass_ids
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _fit(self, given: Samples, data: Samples) -> None:
        self._draw_seed, seed = draw_seeds(self.random_state, 2)
        for stale in ("estimator_", "estimators_"):
            self.__dict__.pop(stale, None)
        if not self._resamples():
            model = data.fit(seeded_clone(self.estimator, seed))
            # Only a fitted network tells whether it has members to compare.
            if self.source != "auto" or getattr(last_step(model), "n_members_", 0) != 1:
                self.estimator_, self.classes_ = model, last_step(model).classes_
                return
            refuse_frozen(self.estimator, "With one member, the bootstrap")
        self.estimators_ = self._bootstrap(given, data, seed)
        self.classes_ = np.unique(data.y)

    def _resamples(self) -> bool:
        last = last_step(self.estimator)
        has_draws = hasattr(last, "sample_proba") or has_members(last)
        return self.source == "bootstrap" or (self.source == "auto" and not has_draws)

    def _check_parameters(self) -> None:
        check_option("measure", self.measure, UNCERTAINTIES)
        check_option("source", self.source, _SOURCES)
        check_scalar(self.n_samples, "n_samples", Integral, min_val=2)
        last = last_step(self.estimator)
        if self._resamples():
            refuse_frozen(self.estimator, "The bootstrap")
        elif not hasattr(last, "sample_proba") and not (
            self.source in ("auto", "members") and has_members(last)
        ):
            raise ValueError(
                f"{type(last).__name__} offers no source={self.source!r}: it has no "
                f"sample_proba, and is no forest, bagging or unweighted voting ensemble "
                f'with members to ask. Use source="bootstrap".'
            )

    def _bootstrap(self, given: Samples, data: Samples, seed: int) -> list[Any]:
        columns = self._columns["item_column"], self._columns["group_column"]
        items, groups = given.ids.get("items"), given.ids.get("groups")
        units = find_units(given.X, *columns, items, groups)
        codes = np.arange(len(data.y)) if units is None else units.codes
        if units is not None and len(units.names) == 1:
            raise ValueError(
                "The bootstrap draws whole items or groups, and there is only one, so "
                "every resample would be the same. Check the ids."
            )
        seeds = draw_seeds(seed, self.n_samples)
        tasks = [(self.estimator, data, codes, seed) for seed in seeds]
        return run_tasks(fit_resample, tasks, n_jobs=self.n_jobs)

    def _uncertainty(self, given: Samples, data: Samples) -> np.ndarray:
        check_option("measure", self.measure, UNCERTAINTIES)
        rows = np.arange(count_rows(data.X))
        parts = (data.take(rows[b]) for b in gen_batches(len(rows), _ROWS_AT_ONCE))
        return np.hstack([measure_draws(self._draws(p), self.measure) for p in parts])

    def _draws(self, data: Samples) -> np.ndarray:
        if hasattr(self, "estimators_"):
            members = self.estimators_
            return np.array([member_proba(m, data, self.classes_) for m in members])
        if not hasattr(last_step(self.estimator_), "sample_proba"):
            return ensemble_draws(self.estimator_, data.X)
        options = {"n_samples": self.n_samples, "random_state": self._draw_seed}
        source = {} if self.source == "auto" else {"source": self.source}
        return data.call(self.estimator_, "sample_proba", **options, **source)

    @available_if(_gives_proba)
    def predict_proba(
        self, X: TableLike, *, raters: ArrayLike | None = None
    ) -> np.ndarray:
        """Return the probabilities of `classes_`, shape (n_samples, n_classes)."""
        if not hasattr(self, "estimators_"):
            return super().predict_proba(X, raters=raters)
        data = self._check_new_data(X, raters)
        total: Any = sum(member_proba(m, data, self.classes_) for m in self.estimators_)
        return total / len(self.estimators_)

    def predict(self, X: TableLike, *, raters: ArrayLike | None = None) -> np.ndarray:
        """Return the label of each row, shape (n_samples,)."""
        if not hasattr(self, "estimators_"):
            return super().predict(X, raters=raters)
        return self.classes_[self.predict_proba(X, raters=raters).argmax(axis=1)]
