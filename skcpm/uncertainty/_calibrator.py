"""Turn an uncertainty on any scale into the accuracy that more data would bring."""

from numbers import Integral
from typing import Any

import numpy as np
from numpy.random import RandomState
from numpy.typing import ArrayLike
from sklearn.isotonic import isotonic_regression
from sklearn.utils import check_scalar

from skcpm._calling.nesting import Estimator, last_step
from skcpm._calling.samples import Samples
from skcpm._checks import check_option, warn
from skcpm._data.table import Column, TableLike
from skcpm._parallel import run_tasks
from skcpm._split.carve import CarveOutSplit
from skcpm._split.seeds import draw_seeds, seeded_clone
from skcpm._stats.gain import bin_gain
from skcpm.uncertainty._base import UncertaintyWrapper
from skcpm.uncertainty._trial import (
    carve_all,
    complete_splitter,
    require_uncertainty,
    run_trial,
    trial_task,
)


class UncertaintyCalibrator(UncertaintyWrapper):
    """Learn how much accuracy is to be gained at each level of uncertainty.

    The training data is carved, the estimator is fitted without and with what was
    carved out, and a rising curve is fitted from its uncertainty to its gain. Then
    the estimator is fitted on all rows. Its labels and probabilities never change, and
    its uncertainty becomes the accuracy that a row is expected to gain from more data.

    Parameters
    ----------
    estimator : classifier with ``predict_uncertainty``
        Such as an :class:`UncertaintyEstimator`, or a pipeline that ends in one.
    cv : CarveOutSplit or int, default=None
        How to carve, or how often; by default ``CarveOutSplit()``. Each split costs
        two fits. The curve holds for gaps like these: choose `keep` and `radius` to
        resemble the gaps that you expect.
    n_bins : int or "auto", default="auto"
        The curve is an isotonic regression through the means of this many quantile
        bins, linear between them and flat beyond. "auto" is the cube root of the
        number of test rows.
    rater_column, item_column, group_column, pass_ids
        As for :class:`UncertaintyEstimator`. The columns may also come from `cv`.
    n_jobs : int, default=None
        Number of splits to run at once.
    random_state : int, RandomState instance or None, default=None
        Seeds `cv` and `estimator` where they have no seed.

    Attributes
    ----------
    estimator_ : classifier
        The clone that was fitted on all rows.
    uncertainties_, gains_ : ndarray of shape (n_knots,)
        The knots of the curve.
    classes_, n_features_in_, feature_names_in_
        As in scikit-learn.

    Notes
    -----
    The curve is skcpm's definition of calibration. It is not clipped at 0: a model
    can lose accuracy in some rows when it gets more data.

    Examples
    --------
    >>> from sklearn.ensemble import ExtraTreesClassifier
    >>> from skcpm.datasets import make_carve_out_toy
    >>> from skcpm.uncertainty import UncertaintyCalibrator, UncertaintyEstimator
    >>> X, y = make_carve_out_toy(3000, random_state=0)
    >>> entropy = UncertaintyEstimator(ExtraTreesClassifier(20), measure="entropy")
    >>> model = UncertaintyCalibrator(entropy, random_state=0).fit(X, y)
    >>> bool(model.gains_[0] < model.gains_[-1] < model.uncertainties_[-1])
    True
    """

    _carves = True

    def __init__(
        self,
        estimator: Estimator,
        *,
        cv: CarveOutSplit | int | None = None,
        n_bins: int | str = "auto",
        rater_column: Column | None = None,
        item_column: Column | None = None,
        group_column: Column | None = None,
        pass_ids: bool | str = "auto",
        n_jobs: int | None = None,
        random_state: int | RandomState | None = None,
    ) -> None:
        self.estimator = estimator
        self.cv = cv
        self.n_bins = n_bins
        self.rater_column = rater_column
        self.item_column = item_column
        self.group_column = group_column
        self.pass_ids = pass_ids
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _check_parameters(self) -> None:
        require_uncertainty(self.estimator)
        if isinstance(self.n_bins, str):
            check_option("n_bins", self.n_bins, ("auto",))
        else:
            check_scalar(self.n_bins, "n_bins", Integral, min_val=2)

    def _fit(self, given: Samples, data: Samples) -> None:
        model_seed, cv_seed = draw_seeds(self.random_state, 2)
        model = seeded_clone(self.estimator, model_seed)
        cv = complete_splitter(self.cv, given.X, self._columns, cv_seed)
        tasks = [trial_task(model, data, c) for c in carve_all(cv, given)]
        trials = run_tasks(run_trial, tasks, n_jobs=self.n_jobs)
        self.estimator_ = data.fit(model)
        self.classes_ = getattr(last_step(model), "classes_", np.unique(data.y))
        self._fit_curve(*np.hstack([[t.gain, t.uncertainty] for t in trials]))

    def _fit_labels_only(self, X: TableLike, y: ArrayLike, **ids: Any) -> None:
        """Fit just what `predict` needs, exactly as `fit` would."""
        _, data = self._check_training_data(X, y, **ids)
        model_seed, _ = draw_seeds(self.random_state, 2)
        self.estimator_ = data.fit(seeded_clone(self.estimator, model_seed))
        self.classes_ = np.unique(data.y)

    def _fit_curve(self, gain: np.ndarray, uncertainty: np.ndarray) -> None:
        # Fitted to single rows, the curve would end in the gain of one: often 1 or -1.
        auto = max(2, round(len(gain) ** (1 / 3)))
        n_bins = auto if isinstance(self.n_bins, str) else self.n_bins
        bins = bin_gain(gain, uncertainty, n_bins, "quantile")
        self.uncertainties_ = bins.uncertainty
        self.gains_ = isotonic_regression(bins.gain, sample_weight=bins.size)
        if not np.ptp(self.gains_):
            warn(
                f"The gain does not rise with the uncertainty in {len(gain)} carved-out "
                f"rows, so the calibrated uncertainty is {self.gains_[0]:.3g} everywhere. "
                f"Try another measure, or a cv with more splits or a lower keep."
            )

    def _uncertainty(self, given: Samples, data: Samples) -> np.ndarray:
        raw = data.call(self.estimator_, "predict_uncertainty")
        return np.interp(raw, self.uncertainties_, self.gains_)
