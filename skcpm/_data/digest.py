"""Remember the items that a model was trained on, in twelve bytes each."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype
from pandas.util import hash_array
from scipy import sparse
from scipy.special import pdtrc

from skcpm._data.ids import Ids
from skcpm._data.table import TableLike, is_frame, take_column

_COUNT_BITS = np.uint64(16)
_MOST_ROWS = np.uint64(2**16 - 1)
_MOST_COLUMNS = (
    32  # Enough to tell two studies apart, at a cost that width cannot raise.
)
# Fingerprints have a spread of about 1, and a step in float32 moves them by about 1e-6.
_ROUNDING = 2e-5
_FEWEST_TO_AVERAGE = 10
_STORED_AS = {"entries": "<u8", "fingerprints": "<f4", "weights": "<f4"}


@dataclass(frozen=True, eq=False)
class ItemDigest:
    """For each item: a hash of its id, its number of rows, and a fingerprint.

    The fingerprint is a weighted sum of the features that are constant within items. It
    is a number and not a hash, since a step such as PCA gives slightly different values
    in ``fit_transform`` and ``transform``.
    """

    entries: np.ndarray  # Sorted: 48 bits of the hash, and then 16 of the count.
    fingerprints: np.ndarray
    weights: np.ndarray  # Of the columns that `_columns` yields; 0 leaves one out.
    centre: float = 0.0
    fewest_rows: int = 0  # Of the whole training set, if it came in parts.

    @classmethod
    def of(cls, items: Ids, features: TableLike) -> Self:
        """Digest the training rows. Those whose item has the code -1 are left out."""
        means, within = _item_means(items, features, with_spread=True)
        weights = _choose_weights(means.std(axis=1), within)
        sums = weights @ means
        return cls._sorted(_entries(items), sums, weights, float(sums.mean()))

    @classmethod
    def _sorted(
        cls, entries: np.ndarray, sums: np.ndarray, weights: np.ndarray, centre: float
    ) -> Self:
        order = entries.argsort()
        return cls(entries[order], (sums - centre)[order].astype("f4"), weights, centre)

    def of_other_rows(self, items: Ids, features: TableLike) -> Self:
        """Digest other rows by the same weights, so that the two can be compared."""
        sums = self.weights @ _item_means(items, features, with_spread=False)[0]
        return self._sorted(_entries(items), sums, self.weights, self.centre)

    def extended(self, items: Ids, features: TableLike, fewest_rows: int) -> Self:
        """Add the rows of a further training.

        They may be rows seen before, so an item keeps its largest count, not the sum.
        """
        new = self.of_other_rows(items, features)
        entries = np.r_[self.entries, new.entries]
        order = entries.argsort(kind="stable")
        keys = entries[order] >> _COUNT_BITS
        kept = order[np.r_[keys[1:] != keys[:-1], True]]
        fingerprints = np.r_[self.fingerprints, new.fingerprints][kept]
        merged = replace(
            self,
            entries=entries[kept],
            fingerprints=fingerprints,
            fewest_rows=fewest_rows,
        )
        if self.count_seen(new) == len(self._shared(new.entries)[0]):
            return merged
        # The first rows hid that some feature varies, so only the ids can be trusted.
        return replace(
            merged, fingerprints=fingerprints * 0, weights=self.weights * 0, centre=0.0
        )

    def is_covered_by(self, items: Ids) -> bool:
        """Tell whether these rows include the training set, going by their ids alone."""
        entries = np.sort(_entries(items))
        ours, theirs = self._shared(entries)
        if len(ours) < len(self.entries) or len(items.codes) < self.fewest_rows:
            return False
        return bool((entries[theirs] >= self.entries[ours]).all())

    def count_seen(self, other: "ItemDigest") -> int:
        """Count the items of `other` that have a training item's id and its features."""
        ours, theirs = self._shared(other.entries)
        new = other.fingerprints[theirs]
        gaps = np.abs(new - self.fingerprints[ours])
        equal = gaps <= _ROUNDING
        if equal.all() or self._are_near(gaps):
            return len(ours)
        # Most ids belong to other items. An equal fingerprint then counts only if no
        # other training item has it, and if chance does not explain how many there are.
        known = np.sort(self.fingerprints)
        alike = known.searchsorted(new + _ROUNDING, "right")
        alike -= known.searchsorted(new - _ROUNDING)
        n_equal = int((equal & (alike == 1)).sum())
        n_misplaced = (~equal & (alike == 1)).sum()
        by_chance = (n_misplaced + 1) / len(known) + len(new) * _ROUNDING
        return n_equal if n_equal and pdtrc(n_equal - 1, by_chance) < 1e-3 else 0

    def _are_near(self, gaps: np.ndarray) -> bool:
        """Tell whether items lie far nearer their namesakes than other items do."""
        # The entries are in the order of their hashes, so neighbours are random pairs.
        if len(gaps) < _FEWEST_TO_AVERAGE:
            return False
        return bool(gaps.mean() < np.abs(np.diff(self.fingerprints)).mean() / 3)

    def __getstate__(self) -> tuple[Any, ...]:
        # Bare bytes, since in a small study the arrays' headers would outweigh the items.
        arrays = [getattr(self, k).astype(t).tobytes() for k, t in _STORED_AS.items()]
        return *arrays, self.centre, self.fewest_rows

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        *arrays, centre, fewest_rows = state
        for (name, dtype), data in zip(_STORED_AS.items(), arrays, strict=True):
            self.__dict__[name] = np.frombuffer(data, dtype)
        self.__dict__.update(centre=centre, fewest_rows=fewest_rows)

    def _shared(self, entries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the positions of the shared ids, here and in the sorted `entries`."""
        ours, theirs = self.entries >> _COUNT_BITS, entries >> _COUNT_BITS
        # Should two ids share a hash, both are matched to the later of the `entries`.
        places = np.maximum(theirs.searchsorted(ours, "right") - 1, 0)
        found = np.flatnonzero(theirs[places] == ours)
        return found, places[found]


def _entries(items: Ids) -> np.ndarray:
    names = items.names
    if names.dtype.kind == "f":  # An earlier step may have turned 7 into 7.0.
        names = [int(name) if name.is_integer() else name for name in names]
    counts = np.bincount(items.codes + 1, minlength=len(names) + 1)[1:]
    return _hashes(names) << _COUNT_BITS | counts.astype(np.uint64).clip(max=_MOST_ROWS)


def _hashes(values: pd.Index | list) -> np.ndarray:
    texts = np.array([ascii(str(value)) for value in values], dtype=object)
    return hash_array(texts, categorize=False)


def _item_means(
    items: Ids, features: TableLike, *, with_spread: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's mean for each item, and its standard deviation within items."""
    rows = np.flatnonzero(items.codes >= 0)
    codes = items.codes[rows]
    counts = np.bincount(codes)
    means, within = [], []
    for column in _columns(features):
        values = column[rows]
        values[~np.isfinite(values)] = 0
        means.append(np.bincount(codes, values) / counts)
        if with_spread:
            values -= means[-1][codes]
            within.append(values @ values / max(len(codes) - len(counts), 1))
    return np.reshape(means, (len(means), len(counts))), np.sqrt(within)


def _choose_weights(between: np.ndarray, within: np.ndarray) -> np.ndarray:
    """Weight the columns that are constant within items, so that their sum has spread 1."""
    used = within < between * _ROUNDING
    if not used.any():  # PCA mixes a feature that varies by trial into every column.
        used = within < between / 2
    # A column that varies next to nothing holds only rounding errors.
    used &= between > between[used].max(initial=0) * 1e-6
    weights = np.zeros(len(between), np.float32)
    direction = _direction(len(between))[used]
    weights[used] = direction / np.linalg.norm(direction) / between[used]
    return weights


def _direction(n: int) -> np.ndarray:
    """Return numbers between 1 and 3, with no simple ratio between any two."""
    return 2 + np.sin(np.arange(1, n + 1) ** 2.0)


def _columns(X: TableLike) -> Iterator[np.ndarray]:
    """Yield some evenly spaced columns as numbers or, if sparse, sums of neighbours."""
    if sparse.issparse(X):
        X, direction = X.tocsc(), _direction(X.shape[1])
        for part in np.array_split(np.arange(X.shape[1]), _MOST_COLUMNS):
            yield X[:, part] @ direction[part]
        return
    if not is_frame(X):
        X = np.asarray(X).reshape(len(X), -1)
    width = X.shape[1]
    for j in np.linspace(0, width - 1, min(width, _MOST_COLUMNS)).round():
        yield _as_numbers(pd.Series(take_column(X, int(j))).infer_objects())


def _as_numbers(column: pd.Series) -> np.ndarray:
    if is_numeric_dtype(column):
        return column.to_numpy(np.float64, na_value=np.nan)
    try:
        codes, values = pd.factorize(column)
    except TypeError:  # Lists and arrays have no hash, and are left out.
        return np.zeros(len(column))
    return np.r_[_hashes(values) / 2.0**64, 0][codes]
