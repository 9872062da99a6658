"""Notice rows that are probably not ratings, or not those of one task."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from skcpm._checks import listed
from skcpm._data.spelling import (
    NO_NUMBER,
    NO_VALUE,
    as_value,
    clean,
    loose_key,
    name_key,
)
from skcpm._io.doubts.reading import Reading, value_key
from skcpm._io.ids import refuse_empty
from skcpm._io.layouts.crosstab import TOTALS
from skcpm._io.layouts.roles import Roles
from skcpm._io.table import Table, as_list, combine
from skcpm._messages import Option, refusal

SUMMARIES = TOTALS - {"all"} | {"mean", "average", "median"}


def no_header(reading: Reading) -> None:
    """Stop at a first row that looks like the rows below it."""
    table, roles = reading.table, reading.roles
    if not table.header_is_guessed:
        return
    head = table.part(np.arange(min(len(table.frame), 200)))
    # An id that is named for its role shows a header. One such as q0 above q1 does not.
    if not all(
        _is_like(table.names[j], head.text(j).names, ids=True) for j in roles.ids
    ):
        return
    pool = head.text(*roles.rating).names
    unlike = [j for j in roles.rating if not _is_like(table.names[j], pool)]
    n_alike = len(roles.rating) - len(unlike)
    # A word may be a rare class, and a column that differs from row to row holds ids.
    if n_alike >= max(len(unlike), 1 + bool(unlike)) and all(
        are_words([table.names[j]]) or len(head.text(j).names) == len(head.frame)
        for j in unlike
    ):
        raise refusal(
            f"Its first row ({listed(table.named(roles.rating), 4)}) looks like ratings.",
            "If there is no header, pass {header_row=0}: the columns are then called 1, "
            "2, and so on. If these are names, give their row, as in {header_row=1}.",
        )


def _is_like(name: str, texts: Iterable[str], ids: bool = False) -> bool:
    """Tell whether `name` is one of the `texts`, or a number within their range."""
    if ids:
        return re.sub(r"\d+", "0", name) in {re.sub(r"\d+", "0", t) for t in texts}
    value, values = value_key(name), set(map(value_key, texts))
    numbers = [other for other in values if not isinstance(other, str)]
    if isinstance(value, str) or not numbers:
        return value in values or value in NO_NUMBER
    margin = (max(numbers) - min(numbers)) / 8
    return min(numbers) - margin <= value <= max(numbers) + margin


def extra_headers(reading: Reading) -> None:
    """Stop at further header rows, as Qualtrics writes."""
    table, roles, scale = reading.table, reading.roles, reading.scale
    if len(table.frame) >= 3 and not any(map(table.is_folded, roles.rating)):
        known = [*(scale.labels or ()), *(scale.missing or ())]
        count = _count_headers(table, roles.ids, roles.rating, known)
        extra = _first_rows(table, roles.ids + roles.rating, count)
        _refuse_rows(table, extra, roles.ids + roles.rating, "an extra header row")


def totals(reading: Reading) -> None:
    """Stop at a last row that sums up the others."""
    refuse_totals(reading.table, reading.roles.ids)


def refuse_totals(table: Table, ids: list[int]) -> None:
    for j in sorted({0, *ids}) if len(table.frame) >= 3 else ():
        last = table.frame[j].iloc[-1]
        if loose_key(clean(last)).removesuffix(":") in SUMMARIES:
            same = table.frame[j].isin([last]).to_numpy(bool)
            if same.sum() == 1 or table.sources:
                _refuse_rows(table, same, [j], "a summary of the others")


def _refuse_rows(table: Table, rows: np.ndarray, shown: list[int], kind: str) -> None:
    skipped = table.format.skip_rows
    if rows.any() and (skipped is None or as_list(skipped)):
        row = int(rows.argmax())
        fields = filter(None, (clean(table.frame[j].iloc[row]) for j in shown))
        cause = f"Row {table.row(row)} ({listed(fields, 4)}) looks like {kind}."
        if skipped is None:
            fix = "If so, {}; if it is data, pass {skip_rows=[]}."
            raise refusal(cause, fix, table.how_to_skip(rows))
        table.warn(cause, "If so, {}.", table.how_to_skip(rows))


def cross_table(reading: Reading) -> None:
    """Stop at counts whose rows are named for the classes too."""
    table, roles = reading.table, reading.roles
    side = (roles.item or [0])[0]
    if side in roles.rating + roles.ignore or len(table.frame) > len(roles.rating) + 2:
        return
    texts = table.text(side).names, table.named(roles.rating)
    rows, columns = ({*map(value_key, own)} - TOTALS for own in texts)
    if len(rows & columns) >= max(2, len(rows) - 1, len(columns) - 1):
        raise refusal(
            f"The rows, {listed(texts[0])}, are named as the classes are.",
            "If they are one rater's answers, and the columns another's, pass "
            "{layout='crosstab'}. If each row is an item, leave out {item} and pass {ignore}.",
            ignore=reading.ignoring([side]),
        )


def no_id(reading: Reading) -> None:
    """Stop at a rating with no rater or item, such as an answer on a consent form."""
    table = reading.table
    for j in reading.roles.ids:
        if (empty := table.text(j).names == "").any():
            rated = (reading.cells()[0] >= 0).any(axis=1)
            refuse_empty(table, j, empty[table.text(j).codes] & rated)


def no_rater(reading: Reading) -> None:
    """Stop where each file or sheet may be one rater's."""
    table, roles = reading.table, reading.roles
    if roles.rater or reading.options["rater"] is False:
        return
    cause = (
        "No column is called 'rater', so all the ratings of an item count as repeats."
    )
    sources = [j for j in table.sources if j not in roles.taken]
    if (
        sources
        and roles.item
        and len({*table.key(roles.item + sources)}) > len({*table.key(roles.item)})
    ):
        fix = "Name the column that says who rated with {}; for one each, {rater}. If they "
        fix += "are repeats, pass {rater=False}."
        raise refusal(cause, fix, Option("rater", None), rater=table.names[sources[0]])
    if table.others(roles.all):
        table.note(cause, "If a column says who rated, name it with {rater}.")


def _first_rows(table: Table, columns: list[int], count: int) -> np.ndarray:
    """Mark the first rows of each source, and their copies in files joined end to end."""
    marked = np.isin(table.rows, table.rows[:count])
    starts = np.flatnonzero(np.diff(table.rows) != 1) + 1  # Each is below a header.
    for row in range(count if len(starts) else 0):
        rows = np.r_[row, starts[starts + row < len(marked)] + row]
        key = table.key(columns, rows)
        marked[rows[key == key[0]]] = True
    return marked


def _count_headers(table: Table, ids: list[int], ratings: list, known: list) -> int:
    """Count the first rows whose ratings are words that no other rows use."""
    if not are_words(map(clean, table.frame.iloc[:1][ratings].iloc[0])):
        return 0
    (codes, texts), n_top = table.text(*ratings), min(3, len(table.frame) - 2)
    below = ~_first_rows(table, ids + ratings, n_top)
    codes, n_extra = codes.reshape(-1, len(ratings)), 0
    used = texts[pd.unique(codes[below].ravel())]
    if len(used) > max(0.5 * (size := below.sum() * len(ratings)), 5) or size < 4:
        return 0  # New words are the rule here.
    usual = {loose_key(clean(word)) for word in [*used, *known]}
    for row in range(n_top):
        words = {*texts[codes[row]]} - {""}
        if not words or not are_words(words) or usual & {*map(loose_key, words)}:
            break
        # One rare class alone is no evidence, unless it fills a long row or has no real id.
        odd = (texts[codes[row]] != "").sum() >= 10 or _odd_ids(table, ids, row, below)
        odd = odd and not NO_VALUE.fullmatch(min(words))
        n_extra = row + 1 if len(words) > 1 or odd else n_extra
    return n_extra


def are_words(texts: Iterable[str]) -> bool:
    return all(isinstance(as_value(text), str) for text in texts)


def _odd_ids(table: Table, ids: list[int], row: int, below: np.ndarray) -> bool:
    """Tell whether a row repeats the name of an id column, or has no id that recurs."""
    keys = list(map(table.text, ids))
    own = {name_key(key.names[key.codes[row]]) for key in keys}
    found = [c[row] in c[below] for c, names in keys if len(c) >= 2 * len(names)]
    return bool(own & {*map(name_key, table.named(ids))} or (found and not any(found)))


def pooled_tasks(reading: Reading) -> None:
    """Stop if another column divides the rows into tasks with no class in common."""
    if not reading.is_open:
        return
    table, roles = reading.table, reading.roles
    codes, classes = table.text(*roles.rating)
    if not 4 <= len(classes) <= 1000 or not are_words(classes):
        return  # Numbers on one scale split like that by chance, or by design.
    given = (classes != "")[codes]
    for position in table.with_few_values({*roles.taken} - {*roles.by}):
        parts, name = table.text(position), table.names[position]
        uses = np.zeros((len(parts.names), len(classes)))
        uses[np.repeat(parts.codes, len(roles.rating))[given], codes[given]] = 1
        if given.sum() < 4 * uses.sum() or (scale := number_scales(uses)) is None:
            continue
        found = f"Column {name!r} divides the rows into parts ({listed(parts.names)}) "
        found += "that use different classes."
        if _varies_like_an_answer(table, roles, scale[parts.codes]):
            table.note(f"Column {name!r} was taken to recode the rating.")
        elif position in roles.by:
            fix = "Pooling inflates kappa and alpha: quote a part's, or choose with {where}."
            table.warn(found, fix, where={name: parts.names[0]})
        else:
            raise refusal(
                found,
                "If they are tasks, pooling would mislead: pass {question}, or choose one with "
                "{where}. If the column only recodes the answer, pass {ignore}.",
                question=name,
                where={name: parts.names[0]},
                ignore=table.named([*roles.ignore, position]),
            )


def number_scales(uses: np.ndarray) -> np.ndarray | None:
    """Number the scale of each part, from the classes that it `uses`, if there are several."""
    scale = connected_components(uses.T @ uses)[1][uses.argmax(axis=1)]
    return scale if len({*scale[uses.sum(axis=1) >= 2]}) > 1 else None


def count_pairs(*columns: np.ndarray) -> int:
    """Count the ordered pairs of rows that are alike in all the `columns`."""
    key = combine(*columns)
    return int(np.square(np.bincount(key)).sum()) - len(key)


def _varies_like_an_answer(table: Table, roles: Roles, part: np.ndarray) -> bool:
    """Two ratings of an item share a task always, or no more often than by chance."""
    if roles.rater and pd.Series(part).groupby(table.key(roles.rater)).std().max() == 0:
        return False  # Each rater had one task.
    for ids in filter(None, (roles.ids, roles.item)):
        if (pairs := count_pairs(unit := table.key(ids))) >= 20:
            chance = np.square(np.bincount(part) / len(part)).sum()
            return (
                0.1 < (count_pairs(unit, part) / pairs - chance) / (1 - chance) < 0.97
            )
    return False
