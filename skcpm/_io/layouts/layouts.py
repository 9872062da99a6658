"""The ways to lay ratings out in a table."""

import re
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from skcpm._checks import listed
from skcpm._data.ids import Ids
from skcpm._data.order import as_times
from skcpm._io.classes import Scale, parse_labels, read_classes
from skcpm._io.columns import name_classes, read_counts
from skcpm._io.ids import id_text, read_ids, read_times, typed_ids
from skcpm._io.layouts.crosstab import unfold_crosstab
from skcpm._io.layouts.roles import Roles, fields_in_names, numbered
from skcpm._io.layouts.sparse import unfold_sparse
from skcpm._io.repeats import check_repeats
from skcpm._io.structures import answers_in, as_structure
from skcpm._io.table import Table, check_size, narrow
from skcpm._io.withdrawn import marker_columns
from skcpm._messages import Option, refusal

LAYOUTS = (
    "long",
    "raters",
    "items",
    "counts",
    "lists",
    "questions",
    "multilabel",
    "crosstab",
)
_SIGNS = "|;,\n"  # What may join a list, from the least likely to be part of a value.
# The ratings, the classes, and for each row of ratings its row in the table and its ids.
Found: TypeAlias = tuple[Any, list[Any], np.ndarray, dict[str, dict[str, Ids]]]


@dataclass
class Layouts:
    """Reads a table in each layout."""

    table: Table
    roles: Roles
    scale: Scale
    match_ids: str | None
    pattern: re.Pattern[str] | None  # How the names of a wide table's columns hold ids.

    def unfold(self, layout: str, is_named: bool) -> str:
        """Give each rating a row, if a field holds several. Return the layout after that."""
        table, roles = self.table, self.roles
        if self.pattern:
            for role in (r for r in self.pattern.groupindex if getattr(roles, r)):
                cause = f"The names of the rating columns give the {role}:"
                raise refusal(cause, "leave out {}.", Option(role, None))
        if layout == "lists":
            held = self._numbered_lists() if roles.rating[1:] else self._written_lists()
            self._number_rows("item")
            table.repeat(list(map(len, held[roles.rating[0]])), held)
        elif layout == "crosstab":
            unfold_crosstab(table, roles)
            return "long"
        elif self.pattern and any(map(table.is_folded, roles.rating)):
            for role in sorted({"rater", "item"} - {*self.pattern.groupindex}):
                self._number_rows(role)
            unfold_sparse(table, roles, self.pattern, is_named)
            return "long"
        return layout

    def read(self, layout: str) -> Found:
        """Read the table, in the layout that `unfold` returned."""
        if self.pattern and layout != "long":
            return self.wide(self.pattern)
        return self.counts() if layout == "counts" else self.long()

    def long(self) -> Found:
        """Read one rating a row, or several repeats a row."""
        repeats = self.roles.rating[1:]
        if repeats and self.roles.order:
            raise refusal("Columns of repeats give the order:", "leave out {order}.")
        codes, labels = self._classes()
        y = _label(codes if repeats else codes[:, 0], labels)
        return y, labels, _count_to(len(y)), self._ids()

    def wide(self, pattern: re.Pattern[str]) -> Found:
        """Read a table whose column names, by `pattern`, are raters or items."""
        names = self.table.own_names(self.roles.rating)
        in_names = _as_ids(fields_in_names(self.table, names, pattern))
        codes, labels = self._classes()
        in_rows, given = self._ids(), codes >= 0
        for role in sorted({"rater", "item"} - in_names.keys() - in_rows.keys()):
            in_rows[role] = {"": self._row_numbers(role)}
        row = _count_to(len(codes)).repeat(given.sum(axis=1))
        column = np.broadcast_to(_count_to(codes.shape[1]), codes.shape)[given]
        ids = {role: take_ids(columns, row) for role, columns in in_rows.items()}
        ids |= {role: take_ids({role: own}, column) for role, own in in_names.items()}
        return _label(codes[given], labels), labels, row, ids

    def counts(self) -> Found:
        """Read one column of counts for each class."""
        table, roles, scale = self.table, self.roles, self.scale
        if roles.order or scale.continuous or scale.missing or scale.edges is not None:
            fix = "Counts take no {order}, {continuous=True}, {missing} or {bins}."
            raise refusal("", fix)
        given = [] if scale.labels is None else parse_labels(scale.labels)
        classes = name_classes(table, roles.rating, given, declared=bool(given))
        y = read_counts(table, roles.rating, classes)
        y = y.reindex(columns=given or classes, fill_value=0)
        check_size((totals := y.to_numpy().sum(axis=1)).sum(), "fields")
        if len(y) >= 10 and y.to_numpy().max() == 1 < totals.max() and not given:
            raise refusal(
                f"No count is above 1, so row {table.row(totals.argmax())} seems to mark "
                f"several answers (multi-label).",
                "To read each column as a question, pass {layout='questions'}. If they "
                "are votes that never agree, list the classes in {labels}.",
            )
        y = y[self._keep_rated(totals > 0)].reset_index(drop=True)
        return y, given or classes, _count_to(len(y)), self._ids()

    def _numbered_lists(self) -> dict[int, list]:
        """Make lists of columns such as label1, label2, ... and text1, text2, ..."""
        table, roles, held = self.table, self.roles, {}
        numbers = next(iter(numbered(table, roles.rating).values()), {})
        for own in (own for own in (roles.rating, roles.item, roles.rater) if own[1:]):
            found = next(iter(numbered(table, own).values()), {})
            if len(found) != len(own) or found.keys() != numbers.keys():
                cause = f"The columns {listed(table.named(own))} cannot form a list."
                fix = "Name one column of lists, or as many for {rating} as for {item}."
                raise refusal(cause, fix)
            columns = table.frame[[found[number] for number in numbers]]
            held[own[0]] = columns.astype(object).to_numpy().tolist()
            roles.ignore += own[1:]
            del own[1:]
        return held

    def _written_lists(self) -> dict[int, list]:
        """Return the column of votes as lists, and any column of ids that has as many."""
        names, votes = self.table.text(*self.roles.rating).names, self.roles.rating[0]
        texts = [text for text in names if as_structure(text) is None]
        signs = f"{_SIGNS} " if len(texts) == len(names) else _SIGNS
        sign = next((s for s in signs if any(s in text for text in texts)), "\0")
        held = {votes: [_as_list(value, sign) for value in self.table.frame[votes]]}
        for j in [*self.roles.all[:-1], *dict(marker_columns(self.table))]:
            held |= self._lists_beside(j, list(map(len, held[votes])), sign)
        return held

    def _lists_beside(self, position: int, sizes: list[int], sign: str) -> dict:
        """Return a column as lists of these `sizes`, or nothing if it holds one id a row."""
        values, half = self.table.frame[position], np.greater(sizes, 1).sum() / 2
        texts = self.table.text(position).names
        signs = [s for s in _SIGNS if texts.str.contains(s, regex=False).any()]
        ways = ([_as_list(v, s) for v in values] for s in dict.fromkeys([sign, *signs]))
        lists = max(ways, key=lambda way: np.equal(list(map(len, way)), sizes).sum())
        lengths = np.array(list(map(len, lists)))
        is_text = as_structure(texts[0]) is None
        if not (uneven := lengths != sizes).any():
            if is_text and max(sizes) == 2 and ", " in texts[0]:  # As in "Smith, J."
                fix = "If it is one id, remove the commas from its column."
                self.table.warn(
                    f"{texts[0]!r} was read as two ids, one for each vote.", fix
                )
            return {position: lists}
        # An item may be a sentence, whose commas and spaces do not make it a list.
        is_prose = is_text and position in self.roles.item
        if ((lengths > 1) & ~(uneven & is_prose)).sum() > half:
            place = self.table.place(uneven, position)
            raise refusal(f"The list in {place} is not as long as that of votes.")
        return {}

    def _classes(self) -> tuple[np.ndarray, list[Any]]:
        table, columns = self.table, self.roles.rating
        codes, labels = read_classes(table, columns, self.scale)
        keep = self._keep_rated((codes >= 0).any(axis=1))
        if unused := table.named(np.compress((codes < 0).all(axis=0), columns)):
            table.warn(f"There is no rating in the columns {listed(unused)}.")
        return codes if keep.all() else codes[keep], labels

    def _keep_rated(self, rated: np.ndarray) -> np.ndarray:
        """Drop the rows with no rating, and copies. Return which rows stay."""
        if not rated.any():
            fix = "If they hold formulas, save the file in a spreadsheet program first."
            raise refusal("The rating columns hold no rating.", fix)
        if not rated.all():
            self.table.warn(f"Left out {self.table.some_rows(~rated)} with no rating.")
        self.table.keep(rated)
        keep = rated.copy()
        keep[rated] = original = check_repeats(self.table, self.roles)
        self.table.keep(original)
        return keep

    def _ids(self) -> dict[str, dict[str, Ids]]:
        table, how, ids = self.table, self.match_ids, {}
        for role in ("rater", "item", "group"):
            if own := getattr(self.roles, role):
                ids[role] = {table.names[j]: read_ids(table, j, how) for j in own}
        for j in self.roles.order:
            ids["order"] = {table.names[j]: read_times(table, j)}
        return ids

    def _number_rows(self, role: str) -> None:
        """Give the rows a column of ids, if they have none, before they are unfolded."""
        if not getattr(self.roles, role):
            numbers = pd.DataFrame({"": self._row_numbers(role).values()})
            setattr(self.roles, role, self.table.add(numbers))

    def _row_numbers(self, role: str) -> Ids:
        fix = "{} names a column of ids."
        self.table.note(f"Each row was taken for one {role};", fix, Option(role, None))
        rows, n = self.table.frame.index, len(self.table.frame)
        return Ids(_count_to(n), rows if rows.is_unique else pd.RangeIndex(1, n + 1))


def take_ids(columns: dict[str, Ids], rows: np.ndarray) -> dict[str, Ids]:
    """Return some `rows` of each column of ids."""
    return {name: Ids(ids.codes[rows], ids.names) for name, ids in columns.items()}


def _count_to(count: int) -> np.ndarray:
    return narrow(np.arange(count), count)


def _as_list(value: object, sign: str) -> list[Any]:
    """Return the elements of a list, typed or written as text; at least one."""
    if isinstance(held := as_structure(value), list):
        return held or [None]
    is_text = held is None and isinstance(value, str)
    return answers_in(str(value), f"[{sign}]") if is_text else [value]


def _label(codes: np.ndarray, labels: list[Any]) -> np.ndarray:
    if codes.min() < 0 or isinstance(labels[0], str):
        return np.array([*labels, None], dtype=object)[codes]
    return np.array(labels)[codes]


def _as_ids(fields: pd.DataFrame) -> dict[str, Ids]:
    codes = _count_to(len(fields))
    ids = {k: typed_ids(codes, pd.Index(v).map(id_text)) for k, v in fields.items()}
    if "order" in ids:
        if (times := as_times(fields["order"])) is None:
            found = listed(fields["order"].unique())
            raise refusal(f"{found} have no sure order: number them in the header.")
        ids["order"] = Ids(codes, pd.Index(times))
    return ids
