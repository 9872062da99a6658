"""What a doubt looks at: a parsed table, and what the user said of it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from skcpm._data.spelling import NO_NUMBER, as_value, clean, loose_key
from skcpm._io.classes import Scale, Written
from skcpm._io.layouts.roles import Roles
from skcpm._io.table import Table, narrow
from skcpm._io.values import parse_numbers, with_decimal_point


@dataclass
class Reading:
    """A table whose columns have their roles, before its ratings are taken out."""

    table: Table
    roles: Roles
    scale: Scale
    layout: str
    options: dict[str, Any]  # Those of `read_ratings` that name columns, as given.
    _cells: dict[tuple, tuple] = field(default_factory=dict, init=False)

    @property
    def is_wide(self) -> bool:
        return self.layout in ("raters", "items")

    @property
    def is_open(self) -> bool:
        """Whether the user left it to the file to say what the classes are."""
        return not (self.scale.declared or self.scale.continuous)

    @cached_property
    def written(self) -> Written:
        return Written(self.table, self.roles.rating, self.scale)

    def cells(self) -> tuple[np.ndarray, list[Any]]:
        """Return the rating columns as codes, -1 where missing, and the value of each."""
        columns = tuple(self.roles.rating)
        if columns not in self._cells:
            codes, values = self._code(columns)
            self._cells[columns] = codes.reshape(-1, len(columns)), values.tolist()
        return self._cells[columns]

    def _code(self, columns: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
        absent = {"", *NO_NUMBER, *map(value_key, self.scale.missing or ())}
        absent -= {*map(value_key, self.scale.labels or ())}
        if self.scale.is_slider:  # Whose many values are slow to read as text.
            numbers, is_text = np.stack(
                [parse_numbers(self.table, j) for j in columns], 2
            )
            if not is_text.any():
                numbers[
                    np.isin(numbers, [*(v for v in absent if not isinstance(v, str))])
                ] = np.nan
                return pd.factorize(numbers.ravel())
        keys = map(value_key, with_decimal_point(self.table, *columns))
        given = np.array([None if key in absent else key for key in keys], object)
        codes, values = pd.factorize(given)
        return narrow(codes, len(values))[self.table.text(*columns).codes], values

    def ignoring(self, positions: list[int]) -> list[str] | None:
        """Return the `ignore` that would leave out some more columns, if it is short."""
        names = self.table.named(self.roles.ignore + positions)
        return names if len(names) <= 12 else None


def value_key(value: object) -> Any:
    """Give one key to all the spellings of a number, or of a word."""
    return as_value(loose_key(clean(value)))
