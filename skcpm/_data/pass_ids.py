"""Keep id columns from estimators that would take them for features."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer

from skcpm._checks import check_option
from skcpm._data.table import Column, as_table, is_frame


def withheld_positions(
    estimator: Any, X: Any, positions: dict[str, int], pass_ids: bool | str
) -> list[int]:
    """Return which of the id columns at `positions` the estimator must not see.

    With ``pass_ids="auto"`` those are the ones that its parameters do not name.
    """
    check_option("pass_ids", pass_ids, ("auto", True, False))
    ids = sorted(set(positions.values()))
    if pass_ids != "auto" or not ids:
        return [] if pass_ids is True else ids
    named = list(_named_columns(estimator))
    names = list(X.columns) if is_frame(X) else []
    by_name = {
        j for j, name in enumerate(names) if isinstance(name, str) and name in named
    }
    numbers = [c for c in named if isinstance(c, int)]
    width = as_table(X).shape[1]
    withheld = [j for j in ids if j not in by_name and not {j, j - width} & {*numbers}]
    if any(j < c if c >= 0 else j > c + width for j in withheld for c in numbers):
        raise ValueError(
            "The estimator picks columns by position, and dropping the id columns would "
            "move them. Refer to columns by name, or set pass_ids=True (its positions "
            "count the id columns) or pass_ids=False (they do not)."
        )
    return withheld


def _named_columns(estimator: Any) -> Iterator[Column]:
    """Yield every name, and every column position, among the nested parameters."""
    params = estimator.get_params(deep=True) if hasattr(estimator, "get_params") else {}
    for key, value in [("", estimator), *params.items()]:
        if isinstance(value, ColumnTransformer):
            for _, _, columns in value.transformers:
                yield from _flatten(columns, positions=True)
        elif key.rpartition("__")[2] == "estimator" and f"{key}__" not in str(
            [*params]
        ):
            yield from _named_columns(value)  # FrozenEstimator hides its parameters.
        else:
            yield from _flatten(value, positions=key.endswith("_column"))


def _flatten(value: Any, *, positions: bool) -> Iterator[Column]:
    several = isinstance(value, list | tuple | np.ndarray | pd.Index)
    for entry in value if several else [value]:
        if isinstance(entry, str):
            yield entry
        elif positions and isinstance(entry, Integral) and not isinstance(entry, bool):
            yield int(entry)
