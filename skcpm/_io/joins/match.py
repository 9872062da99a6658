"""Match the rows of a second file, of features or of predictions, to the ratings."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from skcpm._checks import listed
from skcpm._data.id_names import NAMED_KINDS, find_id_name, usual_names
from skcpm._data.ids import Ids
from skcpm._export import undefuse
from skcpm._io.doubts.rows import refuse_totals
from skcpm._io.files import Source, read_table
from skcpm._io.ids import SAME_OR_NOT, loose_id, read_ids, read_times, select_rows
from skcpm._io.layouts.roles import Roles
from skcpm._io.table import Format, Table, as_list, combine
from skcpm._messages import Option, refusal


@dataclass(frozen=True)
class Origin:
    """Where ratings came from, as far as a join needs to know."""

    source: Source
    table: Table
    rows: np.ndarray  # The position in `table` of each row of ratings.
    ids: dict[str, dict[str, Ids]]  # By role, then by column; "" if made up.
    roles: Roles
    where: Mapping[str, Any]
    match_ids: str | None

    def id_columns(self, role: str) -> pd.DataFrame:
        """Return the ids of a `role` as another file must give them to be matched."""
        columns = {n: ids.values() for n, ids in self.ids.get(role, {}).items() if n}
        for j in self.roles.order if role == "order" else ():  # Dates became numbers.
            columns[self.table.names[j]] = self.table.text(j).values()[self.rows]
        return pd.DataFrame(columns, index=range(len(self.rows)))


@dataclass
class Match:
    """The rows of a table and the ratings, both numbered by their key."""

    table: Table
    key_columns: list[int]
    row_key: np.ndarray
    rating_key: np.ndarray  # -1 for a rating that matches no row.
    ids: pd.DataFrame | None = None  # Each row's key, under the ratings' column names.
    is_own: bool = False  # Whether `table` is that of the ratings.
    id_columns: list[int] | None = None  # Those that name a row, if not the key's.

    @property
    def found(self) -> np.ndarray:
        return self.rating_key[self.rating_key >= 0]

    def keep_predicted(self, keep: np.ndarray) -> None:
        """Drop the other rows, and name the ids that are left with no prediction."""
        table, number = self.table, pd.Index(np.unique(self.row_key[keep])).get_indexer
        if not keep.any():
            raise refusal("Every prediction is blank.")
        if (lost := number(self.row_key) < 0).any():
            ids = self.key_columns if self.id_columns is None else self.id_columns
            texts = zip(*(table.text(j).values()[lost] for j in ids), strict=True)
            names = dict.fromkeys(map(", ".join, texts))
            found = f"the {' and '.join(table.named(ids))} {listed(names, 10)}"
            found = f"{found} ({len(names):,} in all)" if ids else table.some_rows(lost)
            table.warn(f"Left out the ratings of {found}, with no prediction.")
        self.row_key, self.rating_key = (
            number(self.row_key[keep]),
            number(self.rating_key),
        )
        table.keep(keep)

    def one_row_each(self, values: pd.DataFrame) -> pd.DataFrame:
        """Return the row of `values` for each matched rating."""
        return self.one_row_per_key(values).iloc[self.found].reset_index(drop=True)

    def one_row_per_key(self, values: pd.DataFrame) -> pd.DataFrame:
        """Return the row of `values` for each key; copies of a row must agree."""
        table, first = self.table, np.unique(self.row_key, return_index=True)[1]
        for _, column in values.items() if len(first) < len(values) else ():
            a, b = column.to_numpy(), column.to_numpy()[first[self.row_key]]
            # One input, scored in two batches in float32, differs in the sixth digit.
            same = np.isclose(a, b, 1e-4, 0, True) if a.dtype.kind == "f" else a == b
            for row in np.flatnonzero(~same):
                raise refusal(
                    f"Rows {table.row(first[self.row_key[row]])} and {table.row(row)} have "
                    f"the same {' and '.join(table.named(self.key_columns))} but differ.",
                    "Keep one, choose among them with {where}, or name the column that "
                    "tells them apart with {rater} or {order}.",
                )
        return values.iloc[first].reset_index(drop=True)


def match_own_rows(origin: Origin, options: Collection[str], role: str) -> Match:
    """Match the ratings to the table that they were read from."""
    for name in options:
        fix = "{} describes a second file, but none was given."
        raise refusal("", fix, Option(name, None, role))
    used, key = np.unique(origin.rows, return_inverse=True)
    table = origin.table.part(used)
    rows, roles = np.arange(len(used)), origin.roles
    return Match(table, roles.all, rows, key, is_own=True, id_columns=roles.item)


def what_to_read(
    origin: Origin, columns: list[str], options: dict
) -> tuple[list[str], Format]:
    """Return the names to look for in a second file, and how it is written."""
    format = dict(options)
    item, rater, order = (format.pop(k, None) for k in ("item", "rater", "order"))
    where, own = format.pop("where", None) or {}, list(origin.ids.get("item", [""]))
    if own == [""]:
        raise refusal("The ratings need a column of item ids to match it by.")
    if format.pop("question", None):
        raise refusal("The ratings have no questions to match it by.", "Use {where}.")
    wanted = [*as_list(item or own), *columns, *where, *filter(None, (rater, order))]
    if not item and len(own) == 1:
        wanted += usual_names("item")
    return wanted, Format(**format)


def match_file(
    origin: Origin,
    source: Source,
    columns: list[str],
    options: dict,
    cut: bool = True,
    fold: bool = False,
) -> Match:
    """Read `source` and match it by item, and by rater and order if it has them.

    `columns` names those that will be read. With `cut`, rows that match nothing go.
    The option ``table`` is one question's part of a source that was read already.
    """
    table = options.get("table") or read_table(
        source, *what_to_read(origin, columns, options), [] if fold else None
    )
    item, rater, order = map(options.get, ("item", "rater", "order"))
    where, own = options.get("where") or {}, list(origin.ids["item"])
    keys = _item_key(table, origin, item) | _key(table, origin, "rater", rater)
    refuse_totals(table, list(keys))
    inherited = {k: v for k, v in origin.where.items() if table.has(k)}
    select_rows(table, {**inherited, **where})
    how, n = origin.match_ids or "exact", len(origin.rows)
    pairs = {j: _pair(ids, read_ids(table, j, how)) for j, ids in keys.items()}
    names = zip([*own, *origin.ids.get("rater", ())], pairs.values(), strict=False)
    ids = {name: pair.names[pair.codes[n:]] for name, pair in names}
    recurs = np.bincount(combine(*(p.codes[n:] for p in pairs.values()))).max() > 1
    for j, when in (timed := _key(table, origin, "order", order)).items():
        if order or recurs:
            pairs[j] = _pair_times(table, j, origin, when)
            ids[table.names[j]] = table.text(j).values()
    ours, theirs = np.split(combine(*(pair.codes for pair in pairs.values())), [n])
    matched, needed = np.isin(ours, theirs), np.isin(theirs, ours)
    _report_unmatched(table, pairs, matched, needed, origin.match_ids)
    table.keep(keep := needed | (not cut))
    number, used = pd.Index(np.unique(theirs[keep])).get_indexer, list(keys | timed)
    named = None if cut else pd.DataFrame(ids)
    return Match(table, used, number(theirs[keep]), number(ours), named)


def _item_key(table: Table, origin: Origin, names: Any) -> dict[int, Ids]:
    """Find the columns `names`, or else those called as in the ratings, or "item"."""
    own = origin.ids["item"]
    if not names and len(own) == 1 and (key := _key(table, origin, "item", None)):
        return key
    if len(positions := table.columns(names or own, "item")) != len(own):
        raise refusal("", "{item} must name one column for each of {}.", listed(own))
    return dict(zip(positions, own.values(), strict=True))


def _key(table: Table, origin: Origin, role: str, name: str | None) -> dict[int, Ids]:
    """Map the column of a `role`, if both sides have one, to the ids of the ratings."""
    for own, ids in (pair for pair in origin.ids.get(role, {}).items() if pair[0]):
        position = table.column(name, role) if name else table.find(own)
        if position is None and role in NAMED_KINDS:
            position = find_id_name(table.names, role, role)
        elif position is None:
            position = table.find(role)
        return {} if position is None else {position: ids}
    if name is not None:
        raise refusal("", "The ratings have no column to match {}.", Option(role, name))
    return {}


def _pair(ours: Ids, theirs: Ids) -> Ids:
    """Number the ids of the ratings and then those of the rows, compared as text."""
    known, texts = (ids.names.map(str).astype(object) for ids in (ours, theirs))
    # A CSV file that skcpm wrote has a guard against formulas.
    texts = texts.where(texts.isin(known), texts.map(undefuse))
    codes, names = pd.factorize(known.append(texts))
    return Ids(np.r_[codes[ours.codes], codes[len(known) :][theirs.codes]], names)


def _pair_times(table: Table, position: int, origin: Origin, when: Ids) -> Ids:
    """Compare times as they are written, since dates count from each file's first."""
    if not origin.roles.order:
        return _pair(when, read_times(table, position))
    codes, names = read_ids(origin.table, origin.roles.order[0], "loose")
    return _pair(Ids(codes[origin.rows], names), read_ids(table, position, "loose"))


def _report_unmatched(
    table: Table, pairs: dict[int, Ids], matched: Any, needed: Any, how: str | None
) -> None:
    def keys(rows: np.ndarray) -> dict[str, tuple[str, ...]]:
        texts = zip(*(p.names[p.codes[rows]] for p in pairs.values()), strict=True)
        return {", ".join(k): tuple(map(loose_id, k)) for k in dict.fromkeys(texts)}

    by, n = " and ".join(table.named(pairs)), len(matched)
    lost, spare = keys(np.flatnonzero(~matched)), keys(np.flatnonzero(~needed) + n)
    alike = {loose: key for key, loose in spare.items()}
    for key in (key for key in lost if lost[key] in alike and how is None):
        cause = f"It has the {by} {alike[lost[key]]!r} where the ratings have {key!r}."
        raise refusal(cause, SAME_OR_NOT)
    if not matched.any():
        found = f"it has {listed(spare, 3)}, and the ratings have {listed(lost, 3)}."
        fix = "Name its column of item ids with {item}."
        raise refusal(f"No row matches a rating by {by}: {found}", fix)
    if lost:
        count = f"{(~matched).sum():,} of {n:,} rows of ratings, with {len(lost):,}"
        table.warn(f"Left out {count} unmatched {by} ids: {listed(lost, 10)}.")
    if spare:
        count = f"{(~needed).sum():,} of its {len(needed):,} rows"
        table.note(f"No rating matches {count}, by {by}: {listed(spare, 10)}.")
