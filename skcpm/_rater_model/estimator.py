"""The scikit-learn estimator around the two kinds of model."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from skcpm._calling.fitted_ids import KnowsIds
from skcpm._calling.id_columns import with_fitted_names
from skcpm._calling.samples import check_rows, check_target
from skcpm._checks import check_option, listed, warn
from skcpm._data.id_names import NAMED_KINDS, resolve_columns
from skcpm._data.ids import Ids, factorize, find_ids, id_positions, new_raters
from skcpm._data.labels import check_labels, scale_ranks
from skcpm._data.order import ordered_categories
from skcpm._data.ratings import check_sample_weight
from skcpm._data.table import Column, TableLike, as_table, is_frame
from skcpm._messages import Message, Option
from skcpm._rater_model.fitting import KINDS, Fit, fit_best
from skcpm._rater_model.graded import GradedModel
from skcpm._rater_model.tally import Tally


class RaterModel(KnowsIds, ClassifierMixin, BaseEstimator):
    r"""Settle each item's label from its ratings, and tell the good raters from the poor.

    A majority vote trusts every rater alike. This learns how each of them rates, from
    the ids and the ratings alone, and weighs their answers to match. It needs no true
    labels, and raters with few ratings are shrunk towards the rest.

    Parameters
    ----------
    kind : {"auto", "graded", "confusion"}, default="auto"
        ``"graded"`` is the graded response model, for an ordered scale: item *i* has a
        standard normal trait, and rater *r* a slope and thresholds, with
        :math:`P(y > k) = \sigma(a_r(\theta_i - b_{rk}))`. ``"confusion"`` is Dawid and
        Skene's model, for any classes: each item has a true class, and each rater a
        confusion matrix. ``"auto"`` takes the one that better predicts held-out ratings,
        or ``"confusion"`` if the classes have no order.
    rater_column, item_column : str or int, default=None
        The id columns of `X`: by default those called ``rater`` and ``item``, with or
        without ``id``. For an array, give their positions. Other columns are ignored.
    labels : array-like of shape (n_classes,), default=None
        The classes, lowest first. Numbers, an ordered categorical and two classes have
        an order without it.

    Attributes
    ----------
    kind_ : str
        The kind that was fitted.
    classes_ : ndarray of shape (n_classes,)
        The sorted labels, in the order of the columns of :meth:`predict_proba`.
    item_traits_ : DataFrame
        A row for each item: its most probable true class (``consensus``), the
        probability of that class (``certainty``), and ``n_ratings``. The graded kind
        adds the posterior mean of the ``trait``.
    rater_traits_ : DataFrame
        A row for each rater: how often they give the true class (``accuracy``), and
        ``n_ratings``. The graded kind adds ``slope`` and ``threshold_1`` upwards, and
        the other ``recall_<class>`` for each class.
    confusion_matrices_ : ndarray of shape (n_raters, n_classes, n_classes)
        For each row of `rater_traits_` and each true class, the chance of each answer.
    rater_column_, item_column_ : str or int
        The id columns that were given or found.
    n_features_in_ : int
        The number of columns of `X`.
    feature_names_in_ : ndarray of str
        Their names, if `X` had them.

    See Also
    --------
    skcpm.metrics.soft_labels : Each item's distribution of votes; needs no rater ids.
    CPMClassifier : Predicts the ratings of new items, from their features.

    Notes
    -----
    In the graded kind, an item's true class is the one in which its trait lies, by the
    raters' mean thresholds, with each rater weighted by their squared slope. Where
    ``"auto"`` takes that kind, ``consensus`` and ``certainty`` draw on both, which is
    safer if most raters lean one way.

    ``certainty`` is too high for items that mislead most raters alike: see
    :doc:`/labels`. If raters repeat their own answers more than the model expects, a
    repeat counts as less than another person's rating, and a prediction leans towards
    what that rater has already said of that item.

    The model predicts further ratings of the items that it was fitted on. So split by
    rating, as with a shuffled ``KFold``; skcpm's scorers allow it those items.

    Examples
    --------
    Cy always says the opposite of the others. So an item that Cy alone calls a cat is a dog.

    >>> import pandas as pd
    >>> from skcpm import RaterModel
    >>> X = pd.DataFrame({"rater": ["Ann", "Bo", "Cy"] * 40})
    >>> X["item"] = X.index // 3
    >>> y = ["cat", "cat", "dog", "dog", "dog", "cat"] * 20
    >>> X.loc[120] = "Cy", 40
    >>> model = RaterModel(kind="confusion").fit(X, [*y, "cat"])
    >>> model.item_traits_.loc[40, "consensus"]
    'dog'
    """

    def __init__(
        self,
        kind: str = "auto",
        rater_column: Column | None = None,
        item_column: Column | None = None,
        labels: ArrayLike | None = None,
    ) -> None:
        self.kind = kind
        self.rater_column = rater_column
        self.item_column = item_column
        self.labels = labels

    def fit(
        self, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Learn the items and the raters. The same ratings, in any order, give the same fit.

        Parameters
        ----------
        X : array-like or frame of shape (n_samples, n_columns)
            The rater and the item of each rating.
        y : array-like of shape (n_samples,)
            The ratings.
        sample_weight : array-like of shape (n_samples,), default=None
            How many ratings each row stands for.

        Returns
        -------
        self
        """
        check_option("kind", self.kind, ("auto", *KINDS))
        X = validate_data(self, _check_table(X, 2), skip_check_array=True)
        ratings, weight = check_target(X, y), _check_weight(sample_weight, X.shape[0])
        self._keep_columns(self._find_columns(X))
        rows = np.flatnonzero(weight)
        raters, items = (ids.take(rows) for ids in self._read_ids(X))
        answers, is_ordered = self._learn_classes(ratings[rows], ordered_categories(y))
        tally = Tally.of(items.codes, raters.codes, answers, weight[rows])
        classes = self._fit_kind(tally, is_ordered)
        # A class of `labels` that nobody chose counts as half a rating.
        self._unused_share = 0.5 / (weight.sum() + len(self.classes_))
        self._raters, self._items = raters.names, items.names
        self._describe_items(tally, classes)
        self._describe_raters(tally)
        return self

    def predict_proba(self, X: TableLike) -> np.ndarray:
        """Return the distribution of each rater's next rating of each item.

        A new rater is taken for one of the fitted ones at random, and a new item likewise.

        Parameters
        ----------
        X : array-like or frame of shape (n_samples, n_columns)
            Raters and items, in the columns seen by :meth:`fit`.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The probabilities, in the order of `classes_`.
        """
        check_is_fitted(self)
        X = with_fitted_names(self, _check_table(X))
        validate_data(self, X, reset=False, skip_check_array=True)
        raters, items = self._read_ids(X)
        new_raters(raters, self._raters)  # These warn of ids that only look new.
        new_raters(items, self._items, "item")
        used = self._fit.predict(
            raters.positions_in(self._raters), items.positions_in(self._items)
        )
        proba = np.full((len(used), len(self.classes_)), self._unused_share)
        proba[:, self._used] = used
        return proba / proba.sum(axis=1, keepdims=True)

    def predict(self, X: TableLike) -> np.ndarray:
        """Return each rater's most likely rating; the item's own label is in `item_traits_`.

        Parameters
        ----------
        X : array-like or frame of shape (n_samples, n_columns)
            Raters and items, in the columns seen by :meth:`fit`.

        Returns
        -------
        ndarray of shape (n_samples,)
            One of `classes_` for each row.
        """
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def sample(
        self, X: TableLike, random_state: int | np.random.RandomState | None = None
    ) -> np.ndarray:
        """Simulate the study again, with ``predict_proba(X)`` as its known truth.

        Rows are drawn independently, so repeating a row gives a retest. All new items
        have one distribution, so use the fitted ones to simulate raters who agree.

        Parameters
        ----------
        X : array-like or frame of shape (n_samples, n_columns)
            Who is to rate what, in the columns seen by :meth:`fit`.
        random_state : int, RandomState instance or None, default=None
            Seeds the draws.

        Returns
        -------
        ndarray of shape (n_samples,)
            One of `classes_` for each row.
        """
        at_most = self.predict_proba(X).cumsum(axis=1)[:, :-1]
        draws = check_random_state(random_state).random_sample((len(at_most), 1))
        return self.classes_[(draws >= at_most).sum(axis=1)]

    def _find_columns(self, X: TableLike) -> dict[str, Column | None]:
        given = {
            f"{kind}_column": getattr(self, f"{kind}_column") for kind in NAMED_KINDS
        }
        columns = resolve_columns(X, given)
        if missing := [key for key, column in columns.items() if column is None]:
            raise ValueError(
                f"RaterModel needs the rater and the item of each rating as columns of X. "
                f"Call them 'rater' and 'item', or set {' and '.join(missing)} to a name or "
                f"a position. For votes with no rater ids, use skcpm.metrics.soft_labels."
            )
        id_positions(X, **columns)  # Refuses one column in both roles.
        return columns

    def _read_ids(self, X: TableLike) -> list[Ids]:
        found = (
            find_ids(X, kind, self._columns[f"{kind}_column"]) for kind in NAMED_KINDS
        )
        return [ids for ids in found if ids is not None]

    def _learn_classes(
        self, ratings: np.ndarray, scale: list[Any] | None
    ) -> tuple[np.ndarray, bool]:
        """Number the classes that were chosen, lowest first; tell if they have an order."""
        chosen = factorize(ratings)
        self.classes_ = chosen.names.to_numpy(ratings.dtype)
        if self.labels is not None:
            scale = check_labels(self.labels)
            if unknown := [label for label in chosen.names if label not in scale]:
                raise ValueError(
                    f"y holds {listed(unknown)}, which labels ({listed(scale)}) lacks. Add "
                    f"them to labels, or drop those rows."
                )
            self.classes_ = factorize(np.array(scale, object)).names.to_numpy()
        ranks = scale_ranks(chosen.names.tolist(), scale)
        order = np.arange(len(chosen.names)) if ranks is None else np.argsort(ranks)
        self._used = pd.Index(self.classes_).get_indexer(chosen.names[order])
        return np.argsort(order)[chosen.codes], ranks is not None or len(order) <= 2

    def _fit_kind(self, tally: Tally, is_ordered: bool) -> np.ndarray:
        """Fit the model, and return the chance that each item is of each class."""
        if self.kind == "graded" and not is_ordered:
            rule = (
                "{} needs the order of the classes, which {} do not tell. Pass {}, from "
                "lowest to highest."
            )
            kind, labels = Option("kind", "graded"), Option("labels")
            raise ValueError(Message(rule, kind, listed(self.classes_), labels))
        if self.kind == "graded" and tally.n_classes == 1:
            raise ValueError(
                "The ratings are all of one class, so there is no scale to fit."
            )
        if self.kind == "auto" and is_ordered and tally.n_classes > 1:
            self.kind_, self._fit, classes = fit_best(tally)
            return classes
        self.kind_ = "confusion" if self.kind == "auto" else self.kind
        self._fit = Fit.of(self.kind_, tally)
        return self._fit.model.class_posterior()

    def _describe_items(self, tally: Tally, classes: np.ndarray) -> None:
        traits = {
            "consensus": self.classes_[self._used[classes.argmax(axis=1)]],
            "certainty": classes.max(axis=1).clip(max=1),
            "n_ratings": _whole_if_possible(tally.per_item),
        }
        if not tally.is_shared.any():
            warn(
                "No item has two raters, so nothing shows how often a rating is right, and "
                "certainty and accuracy are left empty. Give some items a second rater."
            )
            traits["certainty"] = np.full(tally.n_items, np.nan)
        if isinstance(model := self._fit.model, GradedModel):
            traits["trait"] = model.posterior @ model.grid
        self.item_traits_ = pd.DataFrame(traits, self._items.rename("item"))

    def _describe_raters(self, tally: Tally) -> None:
        model, n_classes = self._fit.model, len(self.classes_)
        joint = np.zeros((tally.n_raters, n_classes, n_classes))
        joint[:, self._used[:, None], self._used] = model.joint()
        if not tally.is_shared.any():
            joint[:] = np.nan
        with np.errstate(invalid="ignore"):  # A class that no item is of has no recall.
            self.confusion_matrices_ = joint / joint.sum(axis=2, keepdims=True)
        traits = {
            "accuracy": np.trace(joint, axis1=1, axis2=2),
            "n_ratings": _whole_if_possible(tally.per_rater),
        }
        if isinstance(model, GradedModel):
            traits["slope"], thresholds = model.slopes_and_thresholds()
            traits |= {f"threshold_{k}": b for k, b in enumerate(thresholds.T, 1)}
        else:
            for j in self._used:
                traits[f"recall_{self.classes_[j]}"] = self.confusion_matrices_[:, j, j]
        self.rater_traits_ = pd.DataFrame(traits, self._raters.rename("rater"))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "rater_traits_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = tags.input_tags.string = True
        tags.classifier_tags.poor_score = True  # It reads ids, and no features.
        return tags


def _check_table(X: TableLike, fewest_columns: int = 1) -> TableLike:
    if is_frame(X := as_table(X)):
        return check_rows(X)
    return check_array(X, dtype=None, ensure_min_features=fewest_columns)


def _check_weight(sample_weight: ArrayLike | None, n_rows: int) -> np.ndarray:
    weight = check_sample_weight(sample_weight, n_rows)
    if weight is not None and not weight.any():
        raise ValueError("Every sample_weight is zero, which leaves no ratings to fit.")
    return np.ones(n_rows) if weight is None else weight


def _whole_if_possible(counts: np.ndarray) -> np.ndarray:
    return counts if (counts % 1).any() else counts.astype(np.int64)
