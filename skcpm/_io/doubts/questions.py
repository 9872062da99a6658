"""Notice questions that would be taken for retests, and columns that are no questions."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from skcpm._data.labels import MOST_POINTS
from skcpm._data.spelling import name_key
from skcpm._io.columns import read_whole_numbers
from skcpm._io.doubts.columns import NOT_RATINGS
from skcpm._io.doubts.reading import Reading
from skcpm._io.layouts.roles import Roles
from skcpm._io.table import Table, combine
from skcpm._messages import Refusal, advise, refusal

_MOST_QUESTIONS = 200
_MOST_RATINGS = 100_000  # More would tell no more.
_MOST_CLASSES = 12  # More numbers than this are cut into five ranges, and words pooled.
# Of the mean square contingency of a column and the class, within cells. That of sessions
# is below 0.01 in real retest studies. Raters differ more, and a column may be of raters.
_SHIFT_OF_QUESTIONS, _SHIFT_OF_UNNAMED_RATERS = 0.05, 0.25
_OF_PEOPLE = re.compile(
    r"(rater|annotator|participant|subject|worker|coder|reader|observer|user)[ _]?(id)?$",
    re.IGNORECASE,
)


class _Answers(NamedTuple):
    """Each rating's row in the table, class, item and cell."""

    row: np.ndarray
    code: np.ndarray
    item: np.ndarray
    cell: np.ndarray


def as_retests(reading: Reading) -> None:
    """Stop if an unused column tells repeats apart that are too unlike to be retests."""
    table, roles = reading.table, reading.roles
    if not (table.sources or table.others([*roles.all, *roles.ignore])):
        return
    warn = table.warn
    if roles.ids and len(table.frame) > _MOST_RATINGS:  # Take some of the items, whole.
        item, step = (
            table.key(roles.item or roles.ids),
            -(-len(table.frame) // _MOST_RATINGS),
        )
        table = table.part(np.flatnonzero(item % step == item[0] % step))
        reading = replace(reading, table=table)
    cells = table.key(roles.ids) if roles.ids else np.arange(1)
    if np.bincount(cells).max() < 2:
        return
    taken = {*roles.all, *roles.ignore}
    others = [*table.others(taken), *(j for j in table.sources if j not in taken)]
    answers = None
    for j in dict.fromkeys(others):
        if _OF_PEOPLE.search(table.names[j]) or not _tells_apart(table, j, cells):
            continue
        codes, labels = _codes(reading)
        answers = answers or _list_answers(table, roles, codes, labels)
        has_raters = bool(roles.rater) or (labels is not None and codes.shape[1] > 1)
        if cause := _unlike_sessions(
            answers, table.text(j).codes[answers.row], has_raters
        ):
            doubt = _doubt(table, roles, j, cause, has_raters)
            if j not in roles.by:  # A subgroup's own results are right.
                raise Refusal(doubt)
            warn(doubt)


def _codes(reading: Reading) -> tuple[np.ndarray, list | None]:
    """Return the class of each field of the ratings or, with no labels, its votes."""
    if reading.layout == "counts":
        return read_whole_numbers(reading.table, reading.roles.rating), None
    return reading.cells()


def _doubt(table: Table, roles: Roles, j: int, cause: str, has_raters: bool) -> str:
    name = table.names[j]
    fix = (
        "If it names questions, pass {question}, since pooling them would mislead. If "
    )
    if roles.order or roles.rating[1:]:
        fix += "it names sessions after all, pass {ignore}"
    else:
        fix += "it names sessions after all, pass {order}, or {ignore} if they are not numbered"
    fix += "." if has_raters else "; if raters, {rater}."
    found = (
        f"Column {name!r} tells apart ratings that would count as repeats, and {cause}."
    )
    ignore = [*table.named(roles.ignore), name]
    return advise(found, fix, question=name, order=name, rater=name, ignore=ignore)


def _tells_apart(table: Table, position: int, cells: np.ndarray) -> bool:
    """Tell whether a column's values are dealt out over the rows of a cell, by design.

    What follows from an answer, such as its confidence, is not: it clusters within cells.
    """
    if table.key([position], slice(999)).max() > _MOST_QUESTIONS:
        return False
    values = table.text(position).codes
    size = np.bincount(cells)[cells].astype(float)
    cells, values, size = (own[size > 1] for own in (cells, values, size))
    share = np.bincount(values) / len(values)
    if not 2 <= (n_values := np.count_nonzero(share)) <= _MOST_QUESTIONS:
        return False
    key = combine(cells, values)
    alike = np.bincount(key)[key]
    pairs_alike = (alike - 1).sum() / (size - 1).sum()
    # Pearson's statistic, over what it would be if the values fell at random.
    uneven = (
        (alike / size / share[values] - 1).sum() / (1 / size).sum() / (n_values - 1)
    )
    return bool(uneven < 0.7 or pairs_alike < 0.25 * np.square(share).sum())


def _list_answers(
    table: Table, roles: Roles, codes: np.ndarray, labels: list | None
) -> _Answers:
    if labels is None:
        votes = np.minimum(codes, 100).ravel()  # More would tell no more.
        row, code = np.divmod(np.arange(codes.size).repeat(votes), codes.shape[1])
        column = np.zeros_like(row)
    else:
        row, column = np.nonzero(codes >= 0)
        code = _few_classes(codes[row, column], labels)
    item = table.key(roles.item)[row] if roles.item else column
    # Several columns are raters or items, unless the rows name both.
    are_repeats = roles.rater and roles.item
    cell = combine(
        table.key(roles.ids)[row], np.zeros_like(row) if are_repeats else column
    )
    return _Answers(row, *(pd.factorize(own)[0] for own in (code, item, cell)))


def _few_classes(code: np.ndarray, labels: list) -> np.ndarray:
    if len(labels) <= _MOST_CLASSES:
        return code
    if str in map(type, labels):
        rank = np.argsort(np.argsort(-np.bincount(code)))
        return np.minimum(rank[code], _MOST_CLASSES)
    values = np.array(labels, float)[code]
    return np.searchsorted(np.quantile(values, [0.2, 0.4, 0.6, 0.8]), values)


def _unlike_sessions(answers: _Answers, part: np.ndarray, has_raters: bool) -> str:
    """Say in what the parts differ far more than sessions do, if in anything."""
    part = pd.factorize(part)[0]
    if not (part.max() and answers.code.max()):
        return ""
    may_be_raters = (
        not has_raters and np.bincount(combine(answers.cell, part)).mean() < 1.5
    )
    least = _SHIFT_OF_UNNAMED_RATERS if may_be_raters else _SHIFT_OF_QUESTIONS
    if _shift(answers, part) > least:
        return "the class shares differ by it far more than they do between sessions"
    if _agreement_drops(answers, part, has_raters):
        who = (
            "raters agree with themselves" if has_raters else "an item's ratings agree"
        )
        return f"{who} far less across it than different raters do within it"
    return ""


def _shift(answers: _Answers, part: np.ndarray) -> float:
    """Return the mean square contingency of part and class, or 0 if chance explains it.

    Each rating is set against its own cell's, so parts may hold different items.
    """
    size = np.bincount(answers.cell)[answers.cell]
    cell, code, part = (own[size > 1] for own in (answers.cell, answers.code, part))
    n_in_part, size = np.maximum(np.bincount(part), 1), size[size > 1]
    between = within = 0.0
    for label in np.unique(code):
        given = (code == label).astype(float)
        residual = given - np.bincount(cell, given)[cell] / size
        between += (np.bincount(part, residual) ** 2 / n_in_part).sum() / given.sum()
        within += (residual**2 * size / (size - 1)).sum() / given.sum()
    df = (len(n_in_part) - 1) * (len(np.unique(code)) - 1)
    by_chance = within * (len(n_in_part) - 1) / max(len(code), 1)
    if not by_chance or chdtrc(df, df * between / by_chance) > 1e-4:
        return 0.0
    return between - by_chance


def _agreement_drops(answers: _Answers, part: np.ndarray, has_raters: bool) -> bool:
    """Tell whether kappa across parts, within cells, is far below that within parts."""
    item, cell, code = answers.item, answers.cell, answers.code

    def pairs(*alike: np.ndarray) -> np.ndarray:
        """Count each item's pairs that are `alike`, and those of them that agree."""
        keys = combine(*alike), combine(*alike, code)
        return np.array([np.bincount(item, np.bincount(key)[key] - 1) for key in keys])

    across, within = pairs(cell) - pairs(cell, part), pairs(item, part)
    if has_raters:
        within -= pairs(cell, part)
    if min(np.count_nonzero(across[0]), np.count_nonzero(within[0])) < 10:
        return False
    rates = [agree.sum() / n.sum() for n, agree in (across, within)]
    errors = [
        (a - r * n) / n.sum() for r, (n, a) in zip(rates, (across, within), strict=True)
    ]
    drop, error = rates[1] - rates[0], np.linalg.norm(errors[1] - errors[0])
    chance = np.square(np.bincount(code) / len(code)).sum()
    # With no raters, the column may hold them, and people agree most with themselves.
    share_lost = 1 / 3 if has_raters else 1 / 2
    return drop > max(4 * error, share_lost * (rates[1] - chance), 0.05 * (1 - chance))


def not_questions(reading: Reading) -> None:
    """Stop at a column that was only assumed to be a question, and looks like none."""
    table, roles = reading.table, reading.roles
    if reading.options["rating"] or reading.options["pattern"]:
        return
    for j in roles.rating:
        if cause := _unlike_a_question(reading, j):
            raise refusal(
                f"Column {table.names[j]!r} {cause}, so it may be no question.",
                "Give it its role, as with {order} or {group}, or leave it out with "
                "{ignore}. If it is one, name all the questions with {rating}.",
                ignore=table.named([*roles.ignore, j]),
            )


def _unlike_a_question(reading: Reading, position: int) -> str:
    table, scale = reading.table, reading.scale
    codes, texts = table.text(position)
    if name_key(table.names[position]) in NOT_RATINGS - {"label"}:
        return "has the name of a time, a trait or a summary"
    if len(texts) > MOST_POINTS + 1 and not (scale.declared or scale.is_slider):
        n_long = sum(
            len(table.text(j).names) > MOST_POINTS + 1 for j in reading.roles.rating
        )
        if n_long < len(reading.roles.rating):  # Otherwise they are sliders.
            return f"has {len(texts):,} different values"
    for role in ("item", "rater"):
        ids = getattr(reading.roles, role)
        if ids and _is_constant_within(table.key(ids), codes):
            return f"never varies within one {role}"
    return ""


def _is_constant_within(unit: np.ndarray, values: np.ndarray) -> bool:
    repeated = np.bincount(unit)[unit] > 1
    unit, values = unit[repeated], values[repeated]
    # Raters may well all agree on the few items that have a rare label.
    n_unusual = len(values) - np.bincount(values).max(initial=0)
    if n_unusual < max(30, 0.25 * len(values)):
        return False
    return len(np.unique(combine(unit, values))) == len(np.unique(unit))
