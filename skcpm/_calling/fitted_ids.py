"""What a fitted estimator of skcpm knows of its ids."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError

from skcpm._data.digest import ItemDigest
from skcpm._data.id_names import NAMED_KINDS
from skcpm._data.ids import Ids, factorize, find_ids, id_positions
from skcpm._data.table import (
    Column,
    TableLike,
    as_table,
    as_vector,
    drop_columns,
    take_column,
)


class KnowsIds:
    """Keeps the id columns that `fit` found, and a digest of the training items."""

    _columns: dict[str, Column | None]
    _digest: ItemDigest | None = None
    _not_found: tuple[
        str, ...
    ] = ()  # The kinds of id that were sought by name in vain.

    @property
    def rater_column_(self) -> Column | None:
        """The column that was taken for the raters, if any."""
        return self._fitted_columns()["rater_column"]

    @property
    def item_column_(self) -> Column | None:
        """The column that was taken for the items, if any."""
        return self._fitted_columns()["item_column"]

    def _fitted_columns(self) -> dict[str, Column | None]:
        if not hasattr(self, "_columns"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet.")
        return self._columns

    def _keep_columns(self, columns: dict[str, Column | None]) -> None:
        self._columns = columns
        self._not_found = tuple(
            kind
            for kind in NAMED_KINDS
            if columns[f"{kind}_column"] is None
            and getattr(self, f"{kind}_column") is None
        )

    def _digest_of(
        self,
        X: TableLike,
        items: Any = None,
        weights: np.ndarray | None = None,
        *,
        fewest_rows: int | None = None,
    ) -> ItemDigest | None:
        """Digest the rows that have any weight; with `fewest_rows`, after earlier ones."""
        earlier = None if fewest_rows is None else self._digest
        ids, features = items_and_features(X, self._columns, items)
        if ids is not None and weights is not None and not weights.all():
            used = ids.take(np.flatnonzero(weights))
            ids = Ids(
                np.where(weights > 0, ids.positions_in(used.names), -1), used.names
            )
        if ids is None or ids.names.empty:
            return earlier
        if earlier is None:
            return ItemDigest.of(ids, features)
        return earlier.extended(ids, features, fewest_rows or 0)


def items_and_features(
    X: TableLike, columns: Mapping[str, Column | None], items: Any
) -> tuple[Ids | None, TableLike]:
    """Return the items, from their column or else from `items`, and `X` without any ids."""
    positions = id_positions(X, **columns)
    if "item_column" in positions:
        found = factorize(as_vector(take_column(X, positions["item_column"]), "X"))
        return found, drop_columns(X, {*positions.values()})
    if items is None:
        return None, X
    features = drop_columns(as_table(X), {*positions.values()})
    return find_ids(X, "item", None, items), features
