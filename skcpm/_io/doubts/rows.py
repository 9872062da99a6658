"""Notice rows that are probably not ratings, or not those of one task."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from skcpm._checks import listed
from skcpm._data.spelling import NO_VALUE, as_value, clean, loose_key, name_key
from skcpm._io.layouts.roles import Roles
from skcpm._io.table import Table, combine
from skcpm._messages import refusal

SUMMARIES = {"total", "totals", "grand total", "sum", "mean", "average", "median"}


def refuse_extra_rows(table: Table, ids: list[int], ratings: list, known: list) -> None:
    """Stop at further header rows, as Qualtrics writes, and at a row of totals."""
    skipped = table.format.skip_rows
    if (skipped is not None and not len(skipped)) or len(table.frame) < 3:
        return
    n_extra = _count_headers(table, ids, ratings, known) if ratings else 0
    extra = _first_rows(table, ids + ratings, n_extra)
    for column in (table.frame[j] for j in {0, *ids}):
        if loose_key(clean(last := column.iloc[-1])).removesuffix(":") in SUMMARIES:
            same = column.isin([last]).to_numpy(bool)
            extra |= same & (same.sum() == 1 or bool(table.sources))
    if extra.any():
        row = int(extra.argmax())
        fields = filter(None, (clean(table.frame[j].iloc[row]) for j in ids + ratings))
        kind = "an extra header row" if n_extra else "a summary of the others"
        cause = f"Row {table.row(row)} ({listed(fields, 4)}) looks like {kind}."
        fix = "If so, {}; if it is data, pass {skip_rows=[]}."
        if skipped is None:
            raise refusal(cause, fix, table.how_to_skip(extra))
        table.warn(cause, "If so, {}.", table.how_to_skip(extra))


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


def refuse_pooled_tasks(table: Table, roles: Roles) -> None:
    """Stop if another column divides the rows into tasks with no class in common."""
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
