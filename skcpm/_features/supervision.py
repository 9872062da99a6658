"""Tell whether a preprocessor learns from the ratings, and keep some rows from it."""

from collections.abc import Sequence

import joblib
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.utils import get_tags

from skcpm._data.table import TableLike, as_pandas, is_frame, take_rows

_ROWS_TO_COMPARE = 100


def is_supervised(preprocessor: BaseEstimator, X: TableLike, y: np.ndarray) -> bool:
    """Tell whether what `preprocessor` learns from `X` depends on `y`.

    scikit-learn's own transformers say so. Others seldom set the tag, so they are tried
    with `y` shuffled; one that is random and unseeded then counts as supervised.
    """
    nested = preprocessor.get_params(deep=True).values()
    parts = [part for part in (preprocessor, *nested) if hasattr(part, "fit")]
    ours = [part for part in parts if type(part).__module__.startswith("sklearn.")]
    # SelectKBest's tag is off, since a score function could ignore y.
    if any(get_tags(p).target_tags.required or hasattr(p, "score_func") for p in ours):
        return True
    if len(ours) == len(parts):
        return False
    sample = take_rows(X, np.arange(min(X.shape[0], _ROWS_TO_COMPARE)))

    def output(target: np.ndarray) -> str:
        return joblib.hash(clone(preprocessor).fit(X, target).transform(sample))

    return output(y) != output(np.random.default_rng(0).permutation(y))


def stack_rows(tables: Sequence[TableLike]) -> TableLike:
    """Put tables with the same columns below each other."""
    if sparse.issparse(tables[0]):
        return sparse.vstack(tables, format="csr")
    if is_frame(tables[0]):
        return pd.concat(map(as_pandas, tables), ignore_index=True)
    return np.concatenate(tables)
