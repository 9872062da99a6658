"""Folds that keep each item on one side."""

import heapq
from collections.abc import Iterator
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import check_random_state, check_scalar

from skcpm._data.id_names import columns_to_read
from skcpm._data.ids import ID_ARRAYS, Ids, cell_codes, find_ids, group_of_each_item
from skcpm._data.table import Column, TableLike
from skcpm._messages import Message, Option
from skcpm._split.base import SplitterWithIds
from skcpm._split.seeds import Seed


class ItemKFold(SplitterWithIds):
    """Cross-validate on new items, with the repeated ones spread evenly.

    Plain K-fold separates a rating from its repeat, and lets a model learn a test item
    from other raters' ratings of it. Here all ratings of an item share a fold.

    Parameters
    ----------
    n_splits : int, default=5
        Number of folds.
    item_column : str, int or False, default=None
        The column of `X` that says what was rated: by default one called ``item`` or
        ``item_id``, and with False none. Without it, pass `items` or `groups` to
        :meth:`split`.
    rater_column : str, int or False, default=None
        The column that says who rated, found likewise. With it, folds get equal numbers
        of repeated cells; without it, items are spread by their number of ratings.
    group_column : str or int, default=None
        A unit that holds several items, such as a patient, and stays in one fold.
    shuffle : bool, default=False
        Whether `random_state` breaks ties between items. Otherwise a fixed scramble
        of the sorted ids does, so the folds do not depend on the order of the rows.
    random_state : int, RandomState instance or None, default=None
        Seeds the shuffle.

    Examples
    --------
    >>> from skcpm.model_selection import ItemKFold
    >>> X = [["a", 0.1], ["b", 0.7], ["a", 0.1], ["c", 0.4]]
    >>> [test.tolist() for _, test in ItemKFold(2, item_column=0).split(X)]
    [[0, 2], [1, 3]]
    """

    __metadata_request__split: ClassVar = dict.fromkeys(ID_ARRAYS, True)

    def __init__(
        self,
        n_splits: int = 5,
        *,
        item_column: Column | None = None,
        rater_column: Column | None = None,
        group_column: Column | None = None,
        shuffle: bool = False,
        random_state: Seed = None,
    ) -> None:
        check_scalar(n_splits, "n_splits", Integral, min_val=2)
        if random_state is not None and not shuffle:
            raise ValueError("random_state has no effect unless you set shuffle=True.")
        self.n_splits = n_splits
        self.item_column = item_column
        self.rater_column = rater_column
        self.group_column = group_column
        self.shuffle = shuffle
        self.random_state = random_state

    def split(
        self,
        X: TableLike,
        y: Any = None,
        groups: Any = None,
        *,
        items: Any = None,
        raters: Any = None,
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the positions of the training and test rows of each fold.

        Parameters
        ----------
        X : array-like or frame of shape (n_samples, ...)
            The data, with any id columns. `y` is ignored.
        groups, items, raters : array-like of shape (n_samples,), default=None
            The ids that are not columns of `X`.
        """
        columns = columns_to_read(
            X, self._id_columns(), {"items": items, "raters": raters}
        )
        items = find_ids(X, "item", columns["item_column"], items)
        raters = find_ids(X, "rater", columns["rater_column"], raters)
        groups = find_ids(X, "group", self.group_column, groups)
        if items is None and groups is None:
            raise ValueError(
                "ItemKFold must know what was rated, and X has no column called 'item': "
                "set item_column, or pass items= or groups=."
                " Inside a search, items= needs metadata routing: "
                "sklearn.set_config(enable_metadata_routing=True)."
            )
        if items is not None and groups is not None:
            group_of_each_item(items, groups)
        folds = self._assign_folds(groups or items, cell_codes(raters, items or groups))
        for fold in range(self.n_splits):
            yield np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)

    def _assign_folds(self, units: Ids, cells: np.ndarray) -> np.ndarray:
        """Return each row's fold. Units go, largest first, to the smallest fold."""
        n_units = len(units.names)
        if n_units < self.n_splits:
            text = (
                "Cannot make {} folds of {} items or groups. Lower {}, and check that the "
                "ids name what was rated."
            )
            raise ValueError(Message(text, self.n_splits, n_units, Option("n_splits")))
        size = np.bincount(cells)[cells]
        repeats = np.bincount(units.codes, (size > 1) / size).round()
        rows = np.bincount(units.codes)
        # Ties are broken at random, since sorted ids often follow the study's design.
        rng = check_random_state(self.random_state if self.shuffle else 0)
        order = np.lexsort((rng.permutation(n_units), -rows, -repeats))
        fold_of = np.empty(n_units, np.intp)
        loads = [(0.0, 0, fold) for fold in range(self.n_splits)]
        # Balance the repeated cells first, and then the rows with the other units.
        for batch in (order[repeats[order] > 0], order[repeats[order] == 0]):
            loads = sorted((0.0, n_rows, fold) for _, n_rows, fold in loads)
            for unit in batch:
                n_repeats, n_rows, fold = loads[0]
                load = n_repeats + repeats[unit], n_rows + rows[unit], fold
                heapq.heapreplace(loads, load)
                fold_of[unit] = fold
        return fold_of[units.codes]
