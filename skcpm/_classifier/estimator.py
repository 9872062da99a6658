"""The estimator: its parameters, and the methods that train it."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
import torch
from numpy.random import RandomState
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from skcpm._calling.samples import check_target
from skcpm._classifier import reading, training
from skcpm._classifier.devices import is_available
from skcpm._classifier.fitted import FittedMethods
from skcpm._classifier.raters import Heads
from skcpm._classifier.settings import NESTED, Settings, check_nested
from skcpm._data.id_names import resolve_columns
from skcpm._data.order import ordered_categories
from skcpm._data.table import Column, TableLike
from skcpm._stored import upgrade_classifier
from skcpm.nn import PaperNet

FIT_IDS = ("raters", "items", "groups", "order")


class CPMClassifier(FittedMethods, ClassifierMixin, BaseEstimator):
    """Predict how each rater will judge an item, with probabilities that can be trusted.

    A small network learns what the raters share and how each one differs. Its loss is
    cross-entropy + `w` · the mean over raters of (Cross-CP - Pred-CP)². It is an
    ensemble of five members, each of which leaves out a fifth of the items for
    validation. One temperature makes Cross-CP equal Pred-CP on those items.

    It also works on a plain `X` and `y`, and encodes its own features: numbers,
    categories and free text, any of which may be missing.

    Parameters
    ----------
    module : torch.nn.Module class or instance, default=None
        The network, which returns logits; :class:`skcpm.nn.RaterNet` by default. A
        class gets those of ``n_features``, ``n_classes`` and ``n_raters`` that its
        constructor names, and an instance is copied. If its ``forward`` names
        ``raters``, it gets their positions in `raters_`. If it has a method
        ``penalty(n_ratings, n_items)``, that is added to the loss.
    w : float or "auto", default=1.0
        Weight of the CPM term. "auto" starts at 1 and rises during training until the
        gap of the training pass is within `tol`, and warns if it never is. Where items
        are left out it stays at 1, since `temperature_` closes the gap on those.
    tol : float, default=0.01
        The largest gap that ``w="auto"`` accepts.
    rater_column : str, int or False, default=None
        The column of `X` that says who rated. By default it is one called ``rater`` or
        ``rater_id``, in any case or spacing; False leaves such a column a feature. An
        unseen rater gets the mean of the known raters' probabilities (of 100 of them, if
        there are more).
    item_column, group_column : str or int, default=None
        The columns that say what was rated, and which unit (a patient, say) holds the
        item. The first is found by name too, as ``item`` or ``item_id``, unless it is
        False. They are not features: a member leaves out whole groups, or else whole
        items, or else all equal feature rows.
    order_column : str or int, default=None
        The column that says when a rating was given; row order by default. It is not a
        feature, and only ``repeats="first"`` uses it.
    repeats : {"all", "first"}, default="all"
        Train on all ratings, or on each rater's first of each item.
    n_members : int or "auto", default="auto"
        How many networks are averaged: by default 5 of `RaterNet`, and 1 of any other.
    validation_fraction : float or "auto", default="auto"
        The share of the items that each member leaves out, to find `temperature_` and
        for callbacks that monitor ``valid_loss``. "auto" is ``1 / n_members``, or 0
        for a single member. Nothing is left out with 0, with fewer than 20 items or
        groups, or in :meth:`partial_fit`.
    regularization : {"auto", "strong", "medium", "light"}, default="auto"
        How strongly the default network is regularised. "auto" picks the strength with
        the best Brier score on the left-out items, or "strong" if there are none. A
        ``module__*`` value that is set overrides that of any strength.
    preprocessor : transformer, default=None
        Applied to the features first. A clone is fitted on the distinct feature rows,
        without the id columns, and with each row's most frequent rating as `y`. If it
        learns from `y`, it does not see the left-out items, and the members then leave
        out at most a third of the items between them.
    scale : bool, default=True
        Whether to standardise the features. `X` of more than two axes never is.
    optimizer : torch.optim.Optimizer class, default=None
        By default Adam with ``betas=(0.9, 0.99)``.
    lr : float or "auto", default="auto"
        The learning rate: by default 0.04 for `RaterNet` on the cosine schedule, and
        0.01 otherwise.
    schedule : {"cosine", "constant"}, default="cosine"
        "cosine" rises to `lr` in ten steps and falls to 0 by the end of each fit. An
        ``LRScheduler`` among the `callbacks` takes its place.
    max_epochs : int or "auto", default="auto"
        Passes over the data in each fit. "auto" plans about 400 steps, and at least 10
        passes. The default network on the cosine schedule ends sooner if the left-out
        items show that it gains nothing. While they clearly gain, it trains again for
        twice as long, up to four times.
    batch_size : int, "auto" or None, default="auto"
        The size of a batch, in pairs of a rater and a feature row; None or -1 is all.
        "auto" takes up to 384 feature rows, each with many of its raters.
        The CPM term of a batch is corrected to be unbiased.
    callbacks : list of skorch callbacks, default=None
        These are copied; the copies are in ``net_.callbacks_``.
    device : str or torch.device, default="cpu"
        Where to compute. It may change between fits. A small network uses one thread,
        and a large one up to ``torch.get_num_threads()``.
    dtype : {"float32", "float64"}, default="float32"
        The precision of training. A numpy or torch type will do too.
    warm_start : bool, default=False
        Whether a further :meth:`fit` trains for `max_epochs` more, with the optimizer's
        state kept and the current `w`, `lr` and ``optimizer__*``. On other data than
        before, nothing is left out and `temperature_` stays.
    random_state : int, RandomState instance or None, default=None
        Seeds everything, custom modules too. torch's global generator is left alone.
    verbose : int, bool or "auto", default="auto"
        Whether to show a progress bar. "auto" shows one in a terminal or a notebook,
        once training has taken ten seconds.
    **nested
        ``module__*``, ``optimizer__*`` and ``callbacks__*`` parameters, as in skorch.
        :meth:`fit` refuses any other.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, in the order of the columns of :meth:`predict_proba`.
    rater_column_, item_column_ : str, int or None
        The id columns that were given or found.
    raters_ : ndarray of shape (n_raters,), or None
        The raters' ids, sorted; later training appends new ones.
    rater_traits_ : DataFrame
        How each rater differs from the average one.
    regularization_ : str or None
        The strength that was used; None for a custom module.
    preprocessor_ : transformer or None
        The fitted clone of `preprocessor`.
    text_columns_ : list
        The features that were read as free text.
    net_ : skorch.NeuralNet
        The net, with the trained ``module_`` and its ``optimizer_``. It predicts for
        the same `X`, before `temperature_`, but trains only through this classifier.
    n_members_ : int
        The number of members.
    temperature_ : float
        What the logits are divided by, between 0.25 and 20. It is 1 if nothing was left
        out, and 20 if the members did no better than chance.
    w_ : float
        The weight in the last epoch.
    n_iter_ : int
        The number of epochs so far.
    n_features_in_ : int
        The number of columns of `X`, with the id columns.
    feature_names_in_ : ndarray of shape (n_columns,)
        Their names, if `X` had any.

    Examples
    --------
    >>> from skcpm import CPMClassifier
    >>> from skcpm.datasets import make_ratings
    >>> study = make_ratings(n_raters=5, n_items=40, random_state=0)
    >>> model = CPMClassifier(max_epochs=20)
    >>> model.fit(study.data, study.target).predict_proba(study.data).shape
    (250, 5)
    """

    __metadata_request__fit: ClassVar = dict.fromkeys(FIT_IDS, True)
    __metadata_request__partial_fit: ClassVar = __metadata_request__fit

    regularization_: str | None
    w_: float
    n_iter_: int

    def __init__(
        self,
        module: torch.nn.Module | Callable[..., torch.nn.Module] | None = None,
        *,
        w: float | str = 1.0,
        tol: float = 0.01,
        rater_column: Column | None = None,
        item_column: Column | None = None,
        group_column: Column | None = None,
        order_column: Column | None = None,
        repeats: str = "all",
        n_members: int | str = "auto",
        validation_fraction: float | str = "auto",
        regularization: str = "auto",
        preprocessor: BaseEstimator | None = None,
        scale: bool = True,
        optimizer: type[torch.optim.Optimizer] | None = None,
        lr: float | str = "auto",
        schedule: str = "cosine",
        max_epochs: int | str = "auto",
        batch_size: int | str | None = "auto",
        callbacks: list[Any] | None = None,
        device: str | torch.device = "cpu",
        dtype: str | type | torch.dtype = "float32",
        warm_start: bool = False,
        random_state: int | RandomState | None = None,
        verbose: int | str = "auto",
        **nested: Any,
    ) -> None:
        self.module = module
        self.w = w
        self.tol = tol
        self.rater_column = rater_column
        self.item_column = item_column
        self.group_column = group_column
        self.order_column = order_column
        self.repeats = repeats
        self.n_members = n_members
        self.validation_fraction = validation_fraction
        self.regularization = regularization
        self.preprocessor = preprocessor
        self.scale = scale
        self.optimizer = optimizer
        self.lr = lr
        self.schedule = schedule
        self.max_epochs = max_epochs
        self.batch_size = batch_size
        self.callbacks = callbacks
        self.device = device
        self.dtype = dtype
        self.warm_start = warm_start
        self.random_state = random_state
        self.verbose = verbose
        self._nested = nested

    @classmethod
    def from_paper(cls, **overrides: Any) -> Self:
        """Return the recipe of the CPM paper, unfitted.

        That is :class:`skcpm.nn.PaperNet`, ``w=100``, Adam at 2e-4, 3,000 full-batch
        epochs and first ratings only, with no early stopping, bagging or temperature.
        The paper names no activation and no scaling: this uses ReLU, and standardises
        the features unless ``scale=False``.

        Parameters
        ----------
        **overrides
            Any parameters, such as the id columns.

        Returns
        -------
        CPMClassifier

        Examples
        --------
        >>> from skcpm import CPMClassifier
        >>> CPMClassifier.from_paper().w
        100.0
        """
        recipe: dict[str, Any] = {
            "module": PaperNet,
            "w": 100.0,
            "repeats": "first",
            "optimizer": torch.optim.Adam,
            "lr": 2e-4,
            "schedule": "constant",
            "max_epochs": 3000,
            "batch_size": None,
        }
        return cls(**recipe).set_params(**overrides)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters, with the nested ones that have been set."""
        return super().get_params(deep) | self._nested

    def set_params(self, **params: Any) -> Self:
        """Set parameters, ``module__*`` and ``optimizer__*`` among them."""
        nested = {
            k: v for k, v in params.items() if k.startswith(NESTED) or k in self._nested
        }
        super().set_params(**{k: v for k, v in params.items() if k not in nested})
        self._nested = self._nested | nested
        return self

    def fit(
        self,
        X: TableLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        raters: ArrayLike | None = None,
        items: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        order: ArrayLike | None = None,
    ) -> Self:
        """Train on ratings.

        Parameters
        ----------
        X : array-like, sparse matrix or frame of shape (n_samples, n_columns)
            One row for each rating: features and any id columns. A custom module may
            take more axes.
        y : array-like of shape (n_samples,)
            The ratings. An ordered categorical tells the network the scale's order.
        sample_weight : array-like of shape (n_samples,), default=None
            How many ratings each row stands for, such as a number of votes. If all are
            below 1, they are scaled so that the largest is 1.
        raters, items, groups, order : array-like of shape (n_samples,), default=None
            The ids that are not columns of `X`.

        Returns
        -------
        self
        """
        ids = {"raters": raters, "items": items, "groups": groups, "order": order}
        return self._train(X, y, sample_weight, ids, partial=False)

    def partial_fit(
        self,
        X: TableLike,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        raters: ArrayLike | None = None,
        items: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        order: ArrayLike | None = None,
    ) -> Self:
        """Train for one more pass over these ratings, at the constant rate `lr`.

        Every member sees all of them, and `temperature_` stays as it is. The first
        call fixes the scaling of the features and the levels of text columns.
        ``repeats="first"`` looks at one call's ratings at a time.

        Parameters
        ----------
        X : array-like, sparse matrix or frame of shape (n_samples, n_columns)
            As in :meth:`fit`. It may bring new raters, but for a few of their ratings
            use :meth:`adapt`.
        y : array-like of shape (n_samples,)
            The ratings.
        classes : array-like of shape (n_classes,), default=None
            Every label that will occur. The first call needs it.
        sample_weight : array-like of shape (n_samples,), default=None
            How many ratings each row stands for, such as a number of votes. If all are
            below 1, they are scaled so that the largest is 1.
        raters, items, groups, order : array-like of shape (n_samples,), default=None
            The ids that are not columns of `X`.

        Returns
        -------
        self
        """
        ids = {"raters": raters, "items": items, "groups": groups, "order": order}
        return self._train(X, y, sample_weight, ids, partial=True, classes=classes)

    def _train(
        self,
        X: TableLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None,
        ids: dict[str, ArrayLike | None],
        *,
        partial: bool,
        classes: ArrayLike | None = None,
    ) -> Self:
        """Train. A first fit that fails or is interrupted leaves the model unfitted."""
        check_nested(self._nested)
        settings, before = Settings(self.get_params(deep=False), partial=partial), None
        if hasattr(self, "net_") and (partial or self.warm_start):
            self._progress.check_structure(settings)
            before = self._encoding()
        elif hasattr(self, "net_"):
            del self.net_
        X = reading.check_matrix(X)
        labels, weights = check_target(X, y), reading.row_weights(X, sample_weight)
        validate_data(self, X, reset=not before, skip_check_array=True)
        if not before:
            self._keep_columns(resolve_columns(X, settings.columns, ids))
        settings.columns = self._columns
        known = reading.find_classes(labels, classes, before, partial=partial)
        data = reading.read_training_set(
            X, labels, weights, ids, settings, known, before
        )
        if before:
            trainer = training.resume(self.net_, self._progress, settings, data, before)
            self._remember(self.net_, data.encoding)  # Training may be interrupted.
            self._digest = self._digest_of(
                X, ids["items"], weights, fewest_rows=self._progress.ratings.at_least
            )
            self._adapted -= {*np.unique(data.examples.raters).tolist()}
            trainer.finish()
        else:
            if (scale := ordered_categories(y)) is None:
                reading.check_not_a_slider(data)
            trainer, self.regularization_ = training.train_new(settings, data, scale)
            self._remember(trainer.net, data.encoding)
            self._digest = self._digest_of(X, ids["items"], weights)
            self._progress, self._adapted = trainer.progress, frozenset()
            self.n_members_, self.temperature_ = settings.n_members, 1.0
        if trainer.run.batches.leaves_out:
            self.temperature_ = trainer.validation().temperature
        net = trainer.net
        self._heads = Heads.of(net.module_, self._features, data.examples.table)
        self.net_, self.w_, self.n_iter_ = net, net.criterion_.w, len(net.history)
        return self

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        upgrade_classifier(self)
        if "net_" not in state:
            return
        if not is_available(self.device):  # The net has moved to the CPU, and warned.
            self.device = "cpu"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags
