"""What annotation and survey tools write beside the ratings: above all, that one is void."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from skcpm._checks import listed
from skcpm._data.spelling import name_key
from skcpm._io.ids import id_text
from skcpm._io.layouts.roles import Roles
from skcpm._io.table import Table
from skcpm._messages import refusal


class Marker(NamedTuple):
    """A column by which a tool withdraws answers. Values are in lower case, between bars."""

    tool: str
    column: str
    void: str
    valid: str
    skip: str = ""  # What is void even if this column is the rating.
    # Other tables have such values too, so they count only beside one of these columns.
    common: str = ""
    beside: str = ""


MARKERS = (
    Marker("Label Studio", "was_cancelled", "true|1", "false|0", skip="true|1"),
    Marker(
        "Argilla",
        "status",
        "draft|discarded",
        "submitted",
        skip="discarded",
        common="draft",
        beside="user_id|users",
    ),
    Marker(
        "Prodigy",
        "answer",
        "reject|ignore",
        "accept",
        skip="ignore",
        common="reject",
        beside="_input_hash|_task_hash|_annotator_id|_session_id|_view_id",
    ),
    Marker("MTurk", "AssignmentStatus", "rejected", "submitted|approved"),
    Marker("Appen", "_?tainted", "true|1", "false|0"),
    Marker(
        "Qualtrics",
        "Status",
        "(offline )?survey preview|survey test|.*spam|1|2|8|9|12|17|40",
        "ip address|(re)?imported.*|offline|ex|ex offline|synthetic|0|4|16|32|48|132|256",
        common="spam|[0-9]+",
        beside="ResponseId",
    ),
    Marker("Qualtrics", "DistributionChannel", "preview", ".*"),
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
        for marker in MARKERS:
            if re.fullmatch(marker.column, name.rpartition(".")[2], re.IGNORECASE):
                yield j, marker


def leave_out_withdrawn(table: Table, roles: Roles, named: list, labels: list) -> None:
    """Drop the answers that a marker withdraws. `named` are the names given as `rating`."""
    for position, marker in list(marker_columns(table)):
        name, (codes, texts) = table.names[position], table.text(position)
        void = _void_values(table, position, marker)
        if void is None or position in roles.where:
            continue
        if position in roles.rating and name_key(name) in map(name_key, named):
            void = [
                t for t in void if _is(marker.skip, t) and t not in map(str, labels)
            ]
        elif position in roles.rating and roles.rating[1:]:
            roles.rating.remove(position)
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


def _void_values(table: Table, position: int, marker: Marker) -> list[str] | None:
    """Return the values that withdraw an answer, or None if the column is not the tool's."""
    texts = [text for text in table.text(position).names if text]
    if not all(_is(f"{marker.void}|{marker.valid}", text) for text in texts):
        return None
    void = [text for text in texts if _is(marker.void, text)]
    is_beside = any(_is(marker.beside, name.rpartition(".")[2]) for name in table.names)
    is_sure = (
        not marker.beside or is_beside or not all(_is(marker.common, t) for t in void)
    )
    return void if is_sure else None


def _is(values: str, text: Any) -> bool:
    return bool(values and re.fullmatch(values, id_text(text), re.IGNORECASE))


def _lies_in(name: str, parent: str) -> bool:
    return not parent or f"{name}.".startswith(f"{parent}.")
