"""What skcpm's splitters share."""

from typing import Any

from sklearn.model_selection import BaseCrossValidator

from skcpm._calling.id_columns import ID_COLUMNS
from skcpm._data.table import Column
from skcpm._stored import without_ids_by_name


class SplitterWithIds(BaseCrossValidator):
    """A splitter with `n_splits` and the id columns as parameters."""

    n_splits: int

    def get_n_splits(
        self, X: Any = None, y: Any = None, groups: Any = None, **ids: Any
    ) -> int:
        """Return the number of splits. The arguments are ignored."""
        return self.n_splits

    def _id_columns(self) -> dict[str, Column | None]:
        return {key: getattr(self, key) for key in ID_COLUMNS}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_finds_ids": True}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(without_ids_by_name(state, "_finds_ids"))
        self.__dict__.pop("_finds_ids", None)
