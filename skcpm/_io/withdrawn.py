"""What annotation and survey tools write beside the ratings: above all, that one is void."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from skcpm._checks import listed
from skcpm._data.spelling import NO_NUMBER, name_key
from skcpm._io.ids import id_text
from skcpm._io.layouts.roles import Roles
from skcpm._io.table import Table
from skcpm._messages import refusal


class Marker(NamedTuple):
    """A column by which a tool withdraws answers. Bars stand between names, and values."""

    tool: str
    column: str
    void: str
    skip: str = ""  # What is void even if this column is the rating.
    # Where other tables use the name too, the column may hold only `void` and `valid`
    # values. The `common` ones count only `beside` another of the tool's columns.
    valid: str = ""
    common: str = ""
    beside: str = ""


_PRODIGY = "_input_hash|_task_hash|_annotator_id|_session_id|_view_id"
_NO_RESPONSE = "(offline )?survey preview|survey test|.*spam|1|2|8|9|12|17|40"
_RESPONSE = "ip address|(re)?imported.*|(ex )?offline|ex|synthetic|0|4|16|32|48|132|256"
MARKERS = (
    Marker("Label Studio", "was_cancelled", "true|1", skip="true|1"),
    Marker(
        "Argilla",
        "status",
        "draft|discarded",
        "discarded",
        "submitted",
        "draft",
        "user_id|users",
    ),
    Marker(
        "Prodigy", "answer", "reject|ignore", "ignore", "accept", "reject", _PRODIGY
    ),
    Marker("MTurk", "AssignmentStatus", "rejected"),
    Marker("Appen", "_tainted", "true|1"),
    Marker(
        "Qualtrics", "Status", _NO_RESPONSE, "", _RESPONSE, r"spam|\d+", "ResponseId"
    ),
    Marker("Qualtrics", "DistributionChannel", "preview"),
)
# Beside a question's answers, Qualtrics writes their display order, free text and timing.
_NO_ANSWERS = re.compile(
    r".+_(DO(_.+)?|TEXT|(First|Last) Click|Page Submit|Click Count)"
)


def set_tool_columns_aside(table: Table) -> None:
    """Keep a ``*``, or a wide layout, from taking a tool's own columns for ratings."""
    is_qualtrics = table.has("ResponseId")
    for j, name in enumerate(table.names):
        if _NO_ANSWERS.fullmatch(name) and (is_qualtrics or "_DO_" in name):
            table.aside.add(j)


def marker_columns(table: Table) -> Iterator[tuple[int, Marker]]:
    """Yield the columns that have a marker's name, at any depth."""
    for j, name in enumerate(table.names):
        key = name_key(name.rpartition(".")[2])
        # A bare "tainted" may be about the item; Appen's JSON has it under "judgments".
        if name.lower() != "tainted":
            yield from (
                (j, marker) for marker in MARKERS if name_key(marker.column) == key
            )


def leave_out_withdrawn(table: Table, roles: Roles, named: list, labels: list) -> None:
    """Drop the answers that a marker withdraws. `named` are the names given as `rating`."""
    for position, marker in list(marker_columns(table)):
        name, (codes, texts) = table.names[position], table.text(position)
        void = _void_values(table, position, marker)
        if position in roles.where:
            continue
        if position in roles.rating and name_key(name) in map(name_key, named):
            classes = list(map(str, labels))
            void = [t for t in void if _is(marker.skip, t) and t not in classes]
        elif position in roles.rating and (void or not marker.beside):
            roles.rating = [j for j in roles.rating if j != position] or roles.rating
        # A nested marker speaks only for the answers that lie beside it.
        parent = name.rpartition(".")[0]
        own = [j for j in roles.rating if _lies_in(table.names[j], parent)]
        if not (own and (rows := texts.isin(void)[codes]).any()):
            continue
        found = (
            f"{table.some_rows(rows)}, whose {name!r} is {listed(void)} ({marker.tool})"
        )
        where = {name: [text for text in texts if text]}
        if rows.all():
            fix = "To read them all the same, pass {where}."
            raise refusal(f"Every answer was withdrawn: {found}.", fix, where=where)
        table.note(f"Left out {found};", "{where} keeps them.", where=where)
        if own == roles.rating:
            table.keep(~rows)
        else:
            for j in own:
                table.set(j, table.frame[j].mask(rows))


def _void_values(table: Table, position: int, marker: Marker) -> list[str]:
    """Return the values that withdraw an answer; none, if the column is not the tool's."""
    texts = [t for t in table.text(position).names if t and t.lower() not in NO_NUMBER]
    void = [text for text in texts if _is(marker.void, text)]
    if not marker.beside:  # No other table has a column of this name.
        return void
    is_beside = any(_is(marker.beside, name.rpartition(".")[2]) for name in table.names)
    is_own = all(text in void or _is(marker.valid, text) for text in texts)
    is_sure = is_beside or not all(_is(marker.common, text) for text in void)
    return void if is_own and is_sure else []


def _is(values: str, text: str) -> bool:
    """Compare as headers are compared: whatever the case, spaces and underscores."""
    pattern = re.sub("[ _]", "", values).lower()
    return bool(values and re.fullmatch(pattern, name_key(id_text(text))))


def _lies_in(name: str, parent: str) -> bool:
    return not parent or f"{name}.".startswith(f"{parent}.")
