"""What a fitted `CPMClassifier` does: predict, and adapt to new raters."""

from collections.abc import Iterator
from typing import ClassVar, Self

import numpy as np
import pandas as pd
from numpy.random import RandomState
from numpy.typing import ArrayLike
from sklearn.metrics import accuracy_score
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted

from skcpm._calling.fitted_ids import KnowsIds
from skcpm._calling.id_columns import check_new_columns
from skcpm._calling.samples import check_target
from skcpm._checks import check_option
from skcpm._classifier import reading, training
from skcpm._classifier.features import Features
from skcpm._classifier.modules import is_ours
from skcpm._classifier.net import HISTORY_KEYS, CPMNet
from skcpm._classifier.net_inputs import NetInputs
from skcpm._classifier.prediction import Predictor, assemble
from skcpm._classifier.raters import Heads, fit_raters, rater_traits
from skcpm._data.ids import Ids, find_ids
from skcpm._data.table import TableLike
from skcpm._features.reader import FeatureReader, ReadsFeatures


class FittedMethods(KnowsIds, ReadsFeatures):
    """The methods of `CPMClassifier` that need no training."""

    __metadata_request__predict: ClassVar = {"raters": True}
    __metadata_request__predict_proba: ClassVar = {"raters": True}
    __metadata_request__score: ClassVar = {"raters": True}

    classes_: np.ndarray
    raters_: np.ndarray | None
    net_: CPMNet
    n_members_: int
    temperature_: float
    _features: Features
    _progress: training.Progress
    _heads: Heads | None = None
    _adapted: frozenset[int] = frozenset()  # Positions of raters known from adapt only.

    def predict_proba(
        self, X: TableLike, *, raters: ArrayLike | None = None
    ) -> np.ndarray:
        """Return the distribution of each row's rating.

        Parameters
        ----------
        X : array-like, sparse matrix or frame of shape (n_samples, n_columns)
            The same columns as in :meth:`fit`. A frame may lack any id column; without
            raters, the prediction is the average rater's.
        raters : array-like of shape (n_samples,), default=None
            The raters, if :meth:`fit` got them this way.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The columns follow `classes_`.
        """
        rows = self._read(X, raters)
        parts = self._draws(self._predictor(), *rows)
        return assemble((at, proba.mean(axis=0)) for at, proba in parts)

    def predict(self, X: TableLike, *, raters: ArrayLike | None = None) -> np.ndarray:
        """Return the likeliest rating of each row.

        Parameters
        ----------
        X : array-like, sparse matrix or frame of shape (n_samples, n_columns)
            The same columns as in :meth:`fit`.
        raters : array-like of shape (n_samples,), default=None
            The raters, if :meth:`fit` got them this way.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        likeliest = self.predict_proba(X, raters=raters).argmax(axis=1)
        return self.classes_[likeliest]

    def score(
        self,
        X: TableLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        raters: ArrayLike | None = None,
    ) -> float:
        """Return the accuracy of :meth:`predict`, as any classifier does.

        Parameters
        ----------
        X : array-like, sparse matrix or frame of shape (n_samples, n_columns)
            The same columns as in :meth:`fit`.
        y, sample_weight, raters : array-like of shape (n_samples,)
            The ratings and, optionally, their weights and their raters.

        Returns
        -------
        float
        """
        predicted = self.predict(X, raters=raters)
        return accuracy_score(y, predicted, sample_weight=sample_weight)

    def sample_proba(
        self,
        X: TableLike,
        *,
        source: str = "members",
        n_samples: int = 30,
        random_state: int | RandomState | None = None,
        raters: ArrayLike | None = None,
    ) -> np.ndarray:
        """Return several plausible versions of :meth:`predict_proba`.

        For an unseen rater each draw also stands for a different known rater, so their
        spread includes how raters differ.

        Parameters
        ----------
        X : array-like, sparse matrix or frame of shape (n_rows, n_columns)
            The same columns as in :meth:`fit`.
        source : {"members", "dropout"}, default="members"
            "members" gives each member's probabilities, whose mean is
            :meth:`predict_proba`. "dropout" takes the members in turn with their
            dropout layers on; a draw drops the same units in every row.
        n_samples : int, default=30
            The number of dropout draws.
        random_state : int, RandomState instance or None, default=None
            Seeds the dropout draws. None gives the same draws at every call.
        raters : array-like of shape (n_rows,), default=None
            The raters, if :meth:`fit` got them this way.

        Returns
        -------
        ndarray of shape (n_draws, n_rows, n_classes)
        """
        check_option("source", source, ("members", "dropout"))
        rows, predictor = self._read(X, raters), self._predictor()
        if source == "members":
            if self.n_members_ == 1:
                raise ValueError(
                    'source="members" needs several members, and this model has one. '
                    'Fit it with n_members=5, or use source="dropout".'
                )
            return assemble(self._draws(predictor, *rows))
        check_scalar(n_samples, "n_samples", (int, np.integer), min_val=1)
        rng = check_random_state(
            self._progress.seed if random_state is None else random_state
        )
        seeds = rng.randint(2**31 - 1, size=-(-n_samples // self.n_members_))
        predictor.switch_dropout_on(seeds.tolist(), n_samples)
        return assemble(self._draws(predictor, *rows))

    @property
    def history_(self) -> list[dict[str, float]]:
        """A dict for each epoch, measured during its training pass.

        The keys are ``epoch``, ``w``, ``loss`` (without the module's penalty),
        ``cross_cp``, ``pred_cp``, ``accuracy`` and ``confidence``: means over the
        training ratings and the members, with dropout on and before `temperature_`.
        With callbacks and left-out items there is ``valid_loss`` too.
        """
        check_is_fitted(self)
        keys = ("epoch", "w", *HISTORY_KEYS, "valid_loss")
        return [{k: row[k] for k in keys if k in row} for row in self.net_.history]

    @property
    def rater_traits_(self) -> pd.DataFrame:
        """How each rater differs from the average one, with a row for each of `raters_`.

        The traits describe the logits, over the items of the last training. They are
        shrunk towards the average for a rater with few ratings.

        - ``sharpness``: the slope of the rater's logits on the average rater's. Above 1,
          they respond more strongly to what the raters agree on.
        - ``bias_<class>``: how much higher their mean logit for that class is.
        - ``lean``: the slope of those biases along the scale, per class.
        - ``idiosyncrasy``: the standard deviation of what those leave unexplained.
        - ``adapted``: whether the rater is known from :meth:`adapt` only.
        """
        check_is_fitted(self)
        if self._heads is None or self.raters_ is None:
            raise AttributeError(
                "rater_traits_ needs the default network, trained on several raters by "
                "skcpm 0.2 or later."
            )
        traits = rater_traits(
            self.net_.module_,
            self._heads,
            self._panel(),
            self.classes_,
            self.temperature_,
        )
        index = pd.Index(self.raters_, name="rater", tupleize_cols=False)
        return traits.assign(adapted=traits.index.isin(self._adapted)).set_axis(index)

    def adapt(
        self,
        X: TableLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        raters: ArrayLike | None = None,
    ) -> Self:
        """Learn new raters from a few of their ratings, and change nothing else.

        Each gets the parameters that are likeliest given their ratings and how the
        trained raters differ. Adapting to a rater again starts over, so pass all of their
        ratings so far. Raters that the model was trained on are skipped, with a warning.

        Parameters
        ----------
        X : array-like, sparse matrix or frame of shape (n_samples, n_columns)
            As in :meth:`predict_proba`. The items may be old or new.
        y : array-like of shape (n_samples,)
            The new raters' ratings. Each counts, whatever `repeats` is.
        sample_weight : array-like of shape (n_samples,), default=None
            How many ratings each row stands for.
        raters : array-like of shape (n_samples,), default=None
            The raters, if :meth:`fit` got them this way.

        Returns
        -------
        self

        Examples
        --------
        >>> from skcpm import CPMClassifier
        >>> from skcpm.datasets import make_ratings
        >>> study = make_ratings(n_raters=5, n_items=40, random_state=0)
        >>> X, y, new = study.data, study.target, study.data["rater"] == 4
        >>> model = CPMClassifier(max_epochs=20)
        >>> model.fit(X[~new], y[~new]).adapt(X[new][:20], y[new][:20]).raters_
        array([0, 1, 2, 3, 4])
        """
        table, rows, ids = self._read(X, raters)
        panel, module = self._panel(), self.net_.module_
        if ids is None or self.raters_ is None or len(panel) < 2:
            raise ValueError(
                "adapt needs a model fitted on at least two raters, and the new ratings' "
                "raters. Give them in the column that rater_column names, or as raters=."
            )
        if not is_ours(module):
            raise TypeError(
                "adapt cannot tell which parameters of a custom module belong to a rater. "
                "Use the default network, or fit on the old and the new ratings together."
            )
        labels, weights = check_target(X, y), reading.given_weights(X, sample_weight)
        before = self._encoding()
        examples, known = reading.read_new_raters(
            table, rows, labels, weights, ids, before, panel
        )
        if len(examples.y):
            self.net_.make_room(len(known))
            fit_raters(module, self._features, examples, panel, self.temperature_)
            self._adapted |= {*examples.raters.tolist()}
            self._remember(self.net_, before._replace(raters=known))
        return self

    def _encoding(self) -> reading.Encoding:
        return reading.Encoding(self._features, self.classes_, self.raters_)

    def _remember(self, net: CPMNet, encoding: reading.Encoding) -> None:
        """Keep `encoding`, and let `net` read the user's `X` by it."""
        self._features, self.classes_, self.raters_ = encoding
        net.dataset = NetInputs(encoding, self._columns, self._names())

    def _names(self) -> list[str]:
        return list(getattr(self, "feature_names_in_", []))

    def _read(
        self, X: TableLike, raters: ArrayLike | None
    ) -> tuple[TableLike, np.ndarray, Ids | None]:
        """Return the distinct feature rows, each row's position among them, and the raters."""
        check_is_fitted(self)
        X = reading.check_matrix(X)
        columns = check_new_columns(self, X, self._columns, needs_raters=False)
        table, rows = self._features.encode(reading.feature_columns(X, columns))
        return table, rows, find_ids(X, "rater", columns["rater_column"], raters)

    def _draws(
        self, predictor: Predictor, table: TableLike, rows: np.ndarray, ids: Ids | None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        codes = reading.rater_codes(ids, self.raters_, len(rows))
        return predictor.proba(table, rows, codes, self.temperature_)

    def _panel(self) -> np.ndarray:
        """Return the positions of the raters that the shared weights were trained on."""
        n_raters = 1 if self.raters_ is None else len(self.raters_)
        return np.setdiff1d(np.arange(n_raters), [*self._adapted])

    def _predictor(self) -> Predictor:
        module, n_classes = self.net_.module_, len(self.classes_)
        return Predictor(module, self._features, n_classes, self._panel())

    @property
    def _reader(self) -> FeatureReader:
        return self._features.reader

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "net_")
