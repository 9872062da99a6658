"""Check that rows with the same rater and item are retests, and not copies."""

import re

import numpy as np

from skcpm._checks import listed
from skcpm._data.spelling import as_value
from skcpm._io.layouts.roles import Roles
from skcpm._io.table import Table, combine, narrow


class Repeats:
    """The rows that share their rater and item with another."""

    def __init__(self, table: Table, roles: Roles) -> None:
        self.table, self.roles = table, roles
        cell = table.key(roles.ids)
        self.rows = narrow(np.flatnonzero((np.bincount(cell) > 1)[cell]), len(cell))
        self.cell, self._found = cell[self.rows], dict[tuple[int, ...], np.ndarray]()

    def _recurring(self, *positions: int) -> np.ndarray:
        """Return the rows that equal an earlier one of their cell in some columns."""
        if positions not in self._found:
            rows = self.rows
            key = combine(self.cell, *(self.table.key([j], rows) for j in positions))
            first = np.full(key.max() + 1, rows[-1])
            np.minimum.at(first, key, rows)
            self._found[positions] = rows[first[key] < rows]
        return self._found[positions]

    def copies(self) -> np.ndarray:
        """Return the rows that equal an earlier one, down to an id or time of their own."""
        table, roles = self.table, self.roles
        others = table.others([*roles.ids, *roles.rating, *roles.ignore])
        stamps = [j for j in others if self._is_stamp(j)]
        twins = self._recurring(*stamps or others)
        if not (len(twins) and (others or roles.rater)):
            return self.rows[:0]
        copies = self._recurring(*stamps or others, *roles.rating)
        found = f"An earlier row recurs in {table.some_rows(copies)}"
        found += f", down to its {listed(table.named(stamps))}." if stamps else "."
        if stamps and len(self._recurring(*others, *roles.rating)) == len(twins):
            table.warn(f"{found} These copies were left out.")
            return copies
        # Retests that nothing tells apart would differ now and then.
        always = len(copies) == len(twins) >= 20 / len(roles.rating)
        if always or (stamps and len(copies) >= 0.9 * len(twins)):
            table.warn(f"{found} They count as repeats; remove any that are copies.")
        return self.rows[:0]

    def _is_stamp(self, position: int) -> bool:
        """Tell an id or a time of the rating from a measure, or a property of the item."""
        table, ids = self.table, self.roles.ids
        columns = [position], [*ids, position], self.roles.item or ids
        own, rows, items = (len({*table.key(js, slice(9999))}) for js in columns)
        values = [as_value(value) for value in table.frame[position].iloc[:20]]
        types = set(map(type, values))
        # Small whole numbers that recur at all may be reaction times.
        share = 1 if any(type(v) is int and v < 1e9 for v in values) else 0.9
        is_own = own > items or (len(ids) == 1 and re.search(r"\d:\d\d", str(values)))
        return bool(is_own and own >= max(share * rows, 6) and float not in types)

    def remark(self) -> None:
        """Say if the order fails to tell the repeats apart, or if an unused column does."""
        table, roles = self.table, self.roles
        if roles.order and len(twice := self._recurring(*roles.order)):
            found = f"{table.names[roles.order[0]]!r} of an earlier row recur in"
            table.warn(
                f"The rater, item and {found} {table.some_rows(twice)}, and count as repeats.",
                "Remove copies; if they answer another question, pass {question}.",
            )
        # With two sessions of two questions, neither column tells all the rows apart.
        most = len(self.rows) - 1.9 * np.count_nonzero(np.bincount(self.cell))
        few = [] if roles.order else table.with_few_values(roles.taken)
        if names := table.named(j for j in few if len(self._recurring(j)) <= most):
            # Answers from one record of a nested file were given at one time.
            at_once = not (table.sources or table.frame.index.is_unique)
            (table.warn if at_once else table.note)(
                f"Rows that count as repeats differ in column {listed(names)}.",
                "If one says when, name it with {order}; if which question, {question}.",
            )


def check_repeats(table: Table, roles: Roles) -> np.ndarray:
    """Remark on what tells the rows of a cell apart. Return the rows that are no copies."""
    keep = np.ones(len(table.frame), bool)
    if roles.ids and len((repeats := Repeats(table, roles)).rows):
        keep[repeats.copies()] = False
        if keep.all() and (roles.rater or roles.rating[1:]):
            repeats.remark()
    return keep
