"""Tables with one column for each class: of votes, of probabilities or of logits."""

import re
from typing import Any

import numpy as np
import pandas as pd

from skcpm._checks import listed
from skcpm._data.columns import match_columns, shared_ends
from skcpm._data.spelling import loose_key, name_key
from skcpm._io.table import Table
from skcpm._io.values import parse_numbers, read_numbers, refuse_fields
from skcpm._messages import refusal

_IDLE_ZEROS = re.compile(r"(?<=\d)(\.0+|(\.\d*[1-9])0+)(?!\d)")


def name_classes(table: Table, columns: list, labels: list, declared: bool) -> list:
    """Return the class of each column: by its name, or else by its place in `labels`.

    Unless the user `declared` the labels, a column may name a class that they lack.
    """
    names = table.own_names(columns)
    if declared and len(names) == len(labels) and table.by_place >= {*columns}:
        return labels
    classes = match_columns(names, labels, may_add=not declared)
    if classes is None and not (declared and len(names) == len(labels)):
        cause = f"The columns {listed(names)} do not show which of {listed(labels)} each is."
        fix = "Rename them, or give one for each class and list those in order in {labels}."
        raise refusal(cause, fix)
    return classes or labels


def find_class_columns(table: Table, labels: list, taken: list[int]) -> list[list[int]]:
    """Return each family of columns, such as p_yes and p_no, that names every class."""
    keys = {j: _key(table.names[j]) for j in table.others(taken)}
    classes, families = [_key(str(label)) for label in labels], {}
    for key in keys.values():
        for found in re.finditer(re.escape(classes[0]), key):
            family = {key[: found.start()] + c + key[found.end() :] for c in classes}
            if family <= {*keys.values()}:
                families[frozenset(family)] = [j for j in keys if keys[j] in family]
    return [_with_unchosen(table, members, [*keys]) for members in families.values()]


def _key(name: str) -> str:
    """Give one key to p_1 and p_1.0, and to p_0.5 and p_0.50."""
    return _IDLE_ZEROS.sub(r"\2", name_key(name))


def _with_unchosen(table: Table, members: list[int], others: list[int]) -> list[int]:
    """Include the columns of classes that nobody chose (p_fear), but no summary (p_max)."""
    start, end = shared_ends(table.named(members))
    start, end = re.sub(r"[^\W_]+$", "", start), re.sub(r"^[^\W_]+", "", end)
    form = re.compile(f"{re.escape(start)}.+{re.escape(end)}" if start or end else "")
    alike = (j for j in others if j in members or form.fullmatch(table.names[j]))
    numbers = {j: parse_numbers(table, j)[0] for j in alike}
    kin = [j for j in numbers if j in members or not np.isnan(numbers[j]).all()]
    totals = (pd.Series(sum(numbers[j] for j in js)) for js in (members, kin))
    misses = [(total - 1).abs().max() for total in totals]  # Some rows may be blank.
    return members if misses[0] < min(misses[1], 0.05) else kin


def read_whole_numbers(table: Table, positions: list[int]) -> np.ndarray:
    """Return columns of counts. An empty field is 0."""
    counts = read_numbers(table, positions)
    counts[np.isnan(counts)] = 0
    bad = (counts < 0) | (counts > 2**31) | (counts != counts.round())
    rule = "a count is a whole number of 0 or more. Multiply shares by the number of votes."
    refuse_fields(table, positions, counts, bad, rule)
    return counts.astype(np.int64)


def read_counts(table: Table, positions: list[int], classes: list) -> pd.DataFrame:
    """Return columns of votes, named by their `classes`."""
    counts = read_whole_numbers(table, positions)
    is_total = (2 * counts == counts.sum(axis=1, keepdims=True)).all(axis=0)
    for name in table.named(np.compress(is_total & counts.any(), positions)):
        is_sure = len(counts) >= 5 or loose_key(name) in ("n", "total", "sum")
        if is_sure and len(positions) > 2:
            cause = f"Column {name!r} is the sum of the others, so it is no class."
            raise refusal(cause, "Name only the classes' columns.")
    return class_frame(counts, classes)


def class_frame(values: np.ndarray, classes: list[Any]) -> pd.DataFrame:
    """Name the columns of `values` for their classes, each of which keeps its type."""
    return pd.DataFrame(values, columns=pd.Index(classes, dtype=object))
