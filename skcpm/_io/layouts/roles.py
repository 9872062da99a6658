"""Find the columns that say who rated what, where, when and how."""

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import pandas as pd

from skcpm._checks import listed
from skcpm._data.id_names import find_id_name
from skcpm._data.spelling import name_key
from skcpm._io.table import Table, as_list
from skcpm._messages import Option, refusal

_HOLDS = {"raters": "rater", "items": "item", "counts": "class", "long": "repeat"}
_HOLDS |= {"questions": "question"}


class Subgroups(str):
    """The name of a column to report by: it holds no ratings, and may be in another file."""


@dataclass
class Roles:
    """The positions of the columns that have each role, or that an option names."""

    rater: list[int]
    item: list[int]
    group: list[int]
    order: list[int]
    ignore: list[int]
    where: list[int]
    by: list[int]
    rating: list[int]

    @property
    def ids(self) -> list[int]:
        return self.rater + self.item

    @property
    def all(self) -> list[int]:
        return self.ids + self.group + self.order + self.rating

    @property
    def taken(self) -> list[int]:
        return self.all + self.ignore + self.where + self.by


def compile_pattern(layout: str, pattern: str | None) -> re.Pattern[str] | None:
    """Return how the names of the rating columns hold ids, or None if they hold none."""
    if layout not in ("raters", "items", "questions"):
        if pattern is not None:
            fix = "{pattern} needs {layout='items'}, {layout='raters'} or {}."
            raise refusal("", fix, Option("layout", "questions"))
        return None
    own = f"{{{_HOLDS[layout]}}}"
    pieces = re.split(r"\{(rater|item|order|question)\}", pattern := pattern or own)
    fields = pieces[1::2]
    if own not in pattern or len({*fields}) < len(fields) or "" in pieces[2:-1]:
        cause = f"{pattern!r} must hold {own}, and ids once with text between them,"
        raise refusal(cause, "as in {pattern}.", pattern=own + "_t{order}")
    parts = (f"(?P<{p}>.+)" if j % 2 else re.escape(p) for j, p in enumerate(pieces))
    return re.compile("".join(parts), re.IGNORECASE | re.DOTALL)


def find_roles(
    table: Table, names: dict[str, Any], layout: str, pattern: re.Pattern[str] | None
) -> Roles:
    """Find the columns that the arguments of `read_ratings`, in `names`, ask for."""

    def by_name(role: str) -> int | None:
        others = [names[k] for k in names if k not in (role, "where", "by")]
        given = {name for value in others if value for name in as_list(value)}
        # A column called "rater_id" that has another role, or is ignored, stays so.
        free = [n if name_key(n) == role or n not in given else "" for n in table.names]
        return find_id_name(free, role, role)

    def columns(role: str) -> list[int]:
        if names[role] is None and role in ("rater", "item"):
            return [] if role in in_names else as_list(by_name(role))
        given = [] if names[role] is False else as_list(names[role])
        if role == "item" or (role, layout) == ("rater", "lists"):
            return table.columns(given, role)
        if role == "ignore":
            return [j for name in given for j in table.columns(name, role)]
        return [table.column(name, role) for name in given]

    in_names = dict(pattern.groupindex) if pattern else {}
    if names["rater"] is False and in_names.keys() - {"question"}:
        raise refusal(f"The layout {layout!r} has raters:", "leave out {rater=False}.")
    ignore = as_list(names["ignore"])
    by = [name for name in ignore if isinstance(name, Subgroups) and table.has(name)]
    ignore = [name for name in ignore if not isinstance(name, Subgroups)]
    names = names | {"by": by, "ignore": ignore}
    roles = Roles(rating=[], **{k: columns(k) for k in names if k != "rating"})
    if layout == "crosstab":  # Its first column may have no name.
        roles.item = roles.item or [0]
        names["rating"] = names["rating"] or "*"
    ratings = table.columns(names["rating"], "rating", roles.taken)
    if not ratings and pattern:
        free = table.others(roles.taken)
        ratings = [
            j for j in free if pattern.fullmatch(table.names[j]) or table.is_folded(j)
        ]
    elif not ratings and layout != "counts":
        ratings = [table.column("rating", "rating")]
    if len(ratings) < 1 + (layout == "counts"):
        inner = [f"{name}.*" for name in table.named(ratings)] or None
        fix = "Name the columns of ratings, or of each class's votes, with {rating}. It has {}."
        raise refusal("", fix, listed(table.names, 20), rating=inner)
    if twice := {*ratings} & {*roles.all} or {*roles.rater} & {*roles.item}:
        cause = f"Column {table.names[twice.pop()]!r} has two roles."
        raise refusal(cause, "Name different ones with {rater}, {item} and {rating}.")
    row_is_item = layout == "lists" or (ratings[1:] and not roles.rater)
    if not (
        in_names.keys() - {"question"} or roles.item or (row_is_item and not pattern)
    ):
        table.column("item", "item")  # Which refuses.
    roles.rating = ratings
    return roles


def fields_in_names(
    table: Table, names: list[str], pattern: re.Pattern[str]
) -> pd.DataFrame:
    """Return the ids that each of the `names` holds, with a column for each role."""
    # A space in the pattern is first tried as the break between two rows of the header.
    by_row, fields = re.compile(pattern.pattern.replace("\\ ", "\0"), pattern.flags), []
    for name in names:
        parts = (table.levels or {}).get(name, [name])
        if not (found := by_row.fullmatch("\0".join(parts)) or pattern.fullmatch(name)):
            raise refusal(f"Column {name!r} does not fit", "{pattern}.")
        fields.append({k: v.replace("\0", " ") for k, v in found.groupdict().items()})
    frame = pd.DataFrame(fields, columns=list(pattern.groupindex), dtype=object)
    if frame.duplicated().any():
        raise refusal(
            f"Several columns are called {names[frame.duplicated().argmax()]!r}.",
            "If each is another item or rater, pass {number_columns=True}. If they are "
            "repeats, number them in the header, and pass {pattern}.",
        )
    return frame


def numbered(table: Table, positions: list[int]) -> dict[str, dict[int, int]]:
    """Find columns such as text1 and text2, as ``{"text*": {1: position, 2: position}}``."""
    families = defaultdict[str, dict[int, int]](dict)
    for j in positions:
        if found := re.fullmatch(r"(.*\D|)(\d{1,9})(\D*)", table.names[j]):
            families[f"{found[1]}*{found[3]}"][int(found[2])] = j
    return families


def describe_roles(
    table: Table, roles: Roles, layout: str, pattern: str | None
) -> None:
    """State what was assumed of the columns."""
    if layout in ("long", "counts") and not roles.item:
        table.note("Each row was taken for one item;", "{item} names a column of ids.")
    if layout in ("raters", "items", "questions") or (
        roles.rating[1:] and layout in _HOLDS
    ):
        count, names = len(roles.rating), listed(table.named(roles.rating), 12)
        holds = _HOLDS[layout]
        if layout != "questions" and "{question}" in (pattern or ""):
            holds += " and question"
        table.note(f"Read {count:,} columns, one for each {holds}: {names}.")
