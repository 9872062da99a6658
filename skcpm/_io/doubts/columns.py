"""Notice columns that are probably not the ratings they would be read as."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from skcpm._checks import listed
from skcpm._data.labels import MOST_POINTS
from skcpm._data.spelling import NO_NUMBER, as_value, clean, loose_key, name_key
from skcpm._io.classes import Scale
from skcpm._io.doubts.rows import SUMMARIES, are_words, count_pairs, number_scales
from skcpm._io.layouts.roles import Roles, numbered
from skcpm._io.table import Table
from skcpm._io.values import with_decimal_point
from skcpm._messages import Option, refusal

# Their small numbers would pass for points of a scale.
_NOT_RATINGS = {"id", "session", "round", "wave", "day", "time", "trial", "repeat"}
_NOT_RATINGS |= {"order", "block", "group", "condition", "sex", "gender", "age"}
_NOT_RATINGS |= {"gold", "truth", "label", "majority", *SUMMARIES}
_DERIVED = re.compile(r"majority|consensus|adjudicat|ground.?truth|gold.?label", re.I)


def without_stray_columns(table: Table, roles: Roles, scale: Scale) -> list[int]:
    """Check columns that were only assumed to hold ratings, and leave out remarks."""
    kept = []
    for position, found, is_apart, is_remark in _compare_columns(table, roles, scale):
        if is_remark:
            fix = "To choose the columns yourself, pass {rating} or {ignore}."
            table.warn(f"Left out column {found}, whose words no other has.", fix)
        elif is_apart or name_key(table.names[position]) in _NOT_RATINGS:
            raise refusal(
                f"Column {found} may not hold ratings.",
                "Give it its role with {item}, {rater} or {order}, or leave it out with "
                "{ignore}. If it does hold ratings, name all that do with {rating}, and "
                "if they count votes, pass {layout='counts'} too. A slider needs "
                "{continuous=True}.",
                ignore=table.named([*roles.ignore, position]),
            )
        else:
            kept.append(position)
    return kept


def doubt_matched_columns(table: Table, roles: Roles, scale: Scale) -> None:
    """Point out columns that a ``*`` took in, and whose values are unlike the others'."""
    compared = _compare_columns(table, roles, scale)
    if apart := {j: found for j, found, is_apart, _ in compared if is_apart}:
        names = table.named([*roles.ignore, *apart])
        table.warn(
            f"Column {next(iter(apart.values()))} is unlike the other ratings.",
            "If it holds none, pass {ignore}; if it does, name each column in {rating}.",
            ignore=names if len(names) <= 12 else None,
        )


def _compare_columns(
    table: Table, roles: Roles, scale: Scale
) -> Iterator[tuple[int, str, bool, bool]]:
    """Yield each column, its description, whether it is apart, and whether a remark."""
    column = table.text(*roles.rating)
    texts = with_decimal_point(table, *roles.rating)
    keys = ["" if t.lower() in NO_NUMBER else as_value(loose_key(t)) for t in texts]
    by_column = column.codes.reshape(-1, len(roles.rating)).T
    used = [{keys[code] for code in pd.unique(codes)} - {""} for codes in by_column]
    # Two columns of nothing but 0 do not vouch for each other.
    n_columns = Counter(key for part in used if part != {0} for key in part)
    if {0} in used:
        n_columns[0] += 1
    stated = (*(scale.labels or ()), *(scale.missing or ()))
    n_columns.update(as_value(loose_key(clean(value))) for value in stated)
    any_shared = scale.is_slider or max(n_columns.values(), default=0) > 1
    few_wordy = sum(str in map(type, part) for part in used) <= len(used) / 2
    n_numbers = sum(not isinstance(key, str) for key in n_columns)
    ends = np.array(list(map(_ends, used)), float)
    for k, (position, part) in enumerate(zip(roles.rating, used, strict=True)):
        own: list[Any] = [key for key in part if n_columns[key] == 1]
        is_fine = n_numbers - len(own) > (1 if scale.is_slider else MOST_POINTS)
        counts_rows = len(part) == len(table.frame) == ends[k, 1] - ends[k, 0] + 1
        if is_fine and not counts_rows:
            own = _far_from(np.delete(ends, k, axis=0), own)
        found = f"{table.names[position]!r} ({listed(sorted(part, key=str), 4)})"
        all_words = len(own) == len(part) and all(isinstance(key, str) for key in own)
        # In a few rows, raters can have nothing in common by chance.
        is_evidence = len(table.frame) >= 8 or (all_words and few_wordy)
        is_apart = is_evidence and len(used) > 1 and len(own) > len(part) / 2
        is_remark = is_apart and all_words and any_shared and bool(roles.ids)
        yield position, found, is_apart, is_remark


def _ends(keys: set[Any]) -> tuple[float, float]:
    numbers = [key for key in keys if not isinstance(key, str)]
    return min(numbers, default=np.inf), max(numbers, default=-np.inf)


def _far_from(ends: np.ndarray, own: list[Any]) -> list[Any]:
    """On a slider few values recur, so only those far beyond the others' `ends` count."""
    low, high = ends[:, 0].min(initial=np.inf), ends[:, 1].max(initial=-np.inf)
    low, high = 2 * low - high, 2 * high - low
    return [key for key in own if isinstance(key, str) or not low <= key <= high]


def doubt_derived(table: Table, roles: Roles, codes: np.ndarray, labels: list) -> None:
    """Point out a column that is the others' majority, mean or median, and so no rater."""
    derived = [j for j in roles.rating if _DERIVED.search(table.names[j])]
    if 3 <= codes.shape[1] <= 30:
        n_own = _count_own_answers(codes, labels)
        is_filled = (codes >= 0).mean(axis=0) > 0.5  # Unlike that of a tie-breaker.
        if n_own.sum() >= 12 * (len(n_own) - 1):
            derived += np.compress(is_filled & (n_own == 0), roles.rating).tolist()
    if 0 < len(names := table.named(dict.fromkeys(derived))) < len(roles.rating) / 2:
        table.warn(
            f"{listed(names)} may sum up the other columns, which would inflate agreement.",
            "If so, leave it out of {}, or pass {ignore}.",
            Option("rating", None),
            ignore=table.named(roles.ignore) + names,
        )


def _count_own_answers(codes: np.ndarray, labels: list) -> np.ndarray:
    """Count each column's answers that are not another's, nor their mean or median."""
    is_numeric = len(labels) > 1 and str not in map(type, labels)
    points = np.array(labels if is_numeric else range(len(labels)), float)
    votes = _as_numbers(codes, points)
    votes, n_own = votes[votes.count(axis=1) > 1], []
    for k, own in votes.items():
        others = votes.drop(columns=k)
        is_own = own.notna() & ~others.eq(own, axis=0).any(axis=1)
        for centre in (others.mean, others.median) if is_numeric else ():
            is_own &= (own - centre(axis=1)).abs() > 0.501 * np.diff(
                np.sort(points)
            ).min()
        n_own.append(is_own.sum())
    return np.array(n_own)


def doubt_unrelated(
    table: Table, roles: Roles, codes: np.ndarray, labels: list
) -> None:
    """Point out a slider's column that does not follow raters who follow each other."""
    if not 3 <= codes.shape[1] <= 30:
        return
    related = _as_numbers(codes, labels).corr(min_periods=30)
    best = related.mask(np.eye(len(related), dtype=bool)).max()
    if best.median() > 0.7 and (
        names := table.named(np.compress(best < 0.3, roles.rating))
    ):
        doubt = f"{listed(names)} does not rise and fall with the other raters."
        fix = "If it holds no ratings, pass {ignore}."
        table.warn(doubt, fix, ignore=table.named(roles.ignore) + names)


def _as_numbers(codes: np.ndarray, numbers: Any) -> pd.DataFrame:
    """Return the first rows as `numbers`, NaN where missing; more would tell no more."""
    return pd.DataFrame(np.append(numbers, np.nan)[codes[:2000]])


def doubt_scales(table: Table, roles: Roles, codes: np.ndarray, n_classes: int) -> None:
    """Point out rating columns that have no class in common with most others."""
    if not 4 <= n_classes <= min(1000, np.count_nonzero(codes >= 0) / 4):
        return
    uses = [np.bincount(c[c >= 0], minlength=n_classes) > 0 for c in codes.T]
    if (scale := number_scales(np.array(uses, float))) is not None:
        is_apart = scale != np.bincount(scale).argmax()
        apart = table.named(np.compress(is_apart, roles.rating))
        table.warn(
            f"The columns {listed(apart)} have no value in common with the others.",
            "If they hold another question, pass {ignore}; if not, list the {labels}.",
            ignore=table.named(roles.ignore) + apart if len(apart) <= 12 else None,
        )


def doubt_numbered(
    table: Table, roles: Roles, codes: np.ndarray, is_wide: bool
) -> None:
    """Point out text1, text2, ... beside label1, label2, ..., as in a task of several items."""
    numbers = next(iter(numbered(table, roles.rating).values()), {})
    for name, own in numbered(table, table.others(roles.rating + roles.ignore)).items():
        if len(own) != len(roles.rating) or own.keys() != numbers.keys():
            continue
        if not are_words(table.text(own[min(own)]).names.drop("", errors="ignore")):
            continue
        row, column = np.nonzero(codes >= 0)
        ids = table.text(*(own[k] for k in numbers)).codes
        ids = ids.reshape(codes.shape)[row, column]
        by_id, by_row = count_pairs(ids), count_pairs(row)
        # Ids recur, but not within a row.
        if by_id < len(ids) or count_pairs(row, ids) > 0.02 * by_row:
            continue
        rating = codes[row, column]
        if is_wide:  # A column is then not one rater's, or one item's.
            matters = len({*ids[column == 0]}) > 1
        else:  # Ratings with one id agree more often than those in one row.
            same_id, same_row = count_pairs(ids, rating), count_pairs(row, rating)
            matters = same_id * by_row > same_row * by_id
        if matters:
            table.warn(
                f"The columns {name!r} are numbered like those of ratings, and may say "
                f"what each rating is of, or who gave it.",
                "If so, pass {layout='lists'} and {rating}, with {item} or else {rater}.",
                rating=next(iter(numbered(table, roles.rating))),
                item=name,
                rater=name,
            )
            return


def doubt_counts(
    table: Table, names: list, codes: np.ndarray, labels: list, should_agree: bool
) -> None:
    """Point out columns that behave as the votes for each class do, and ratings do not."""
    numbers = [{"false": 0, "true": 1}.get(str(c).lower(), c) for c in labels]
    if str in map(type, numbers) or min(numbers) < 0:
        return
    if min(len(codes) - 3, codes.shape[1], len(labels)) < 2:
        return
    votes = _as_numbers(codes, numbers)
    is_ranking = labels == list(range(1, codes.shape[1] + 1))
    if is_ranking and (votes.min(axis=1) == 1).all():
        return
    spread, totals = (votes - votes.mean()).fillna(0), votes.sum(axis=1)
    # The log of this is about normal for unrelated columns, with a variance of 2 / n.
    together = spread.sum(axis=1).var() / (spread.var().sum() or np.nan)
    is_even = together < np.exp(-max(5 * (2 / len(votes)) ** 0.5, 0.3))
    is_even |= totals.nunique() == 1
    if is_even or (should_agree and _vary_like_counts(votes, together)):
        how = "add up to much the same in every row" if is_even else "hardly agree"
        fix = "If they are counts, pass {layout='counts'} and {rating}."
        shown = names if len(names) <= 12 else None
        table.warn(f"The columns {how}, as counts of votes do.", fix, rating=shown)


def _vary_like_counts(votes: pd.DataFrame, together: float) -> bool:
    """Whatever their total, the counts in a row have a variance of at least their mean."""
    filled = votes.fillna(0) if votes.min().min() else votes  # A 0 may be left out.
    variance, mean, large = filled.var(axis=1), filled.mean(axis=1), votes > 2
    # Raters give the very same number far more often than two classes get as many votes.
    ties = (large & (votes == np.roll(votes, 1, axis=1))).sum().sum()
    if ties > 0.22 * large.sum().sum() or votes.count().sum() < 0.4 * votes.size:
        return False
    top = votes.max().max()
    if top >= 10 and (votes == top).sum().sum() > max(2, 0.015 * votes.size):
        return False  # Ratings pile up at the end of their scale.
    if together < 1 + 0.2 * (votes.shape[1] - 1):  # A correlation below 0.2.
        return variance.mean() > 1.5 * mean.mean()
    # Uneven totals make the columns rise together, but far past the top of any scale.
    has_tail = top > max(12, 2.5 * mean.mean())
    return has_tail and mean.min() > 0 and (variance / mean).mean() > 0.7


def check_wide_header(table: Table, roles: Roles) -> None:
    """Stop at a bare matrix, and point out values under no name: either loses a rater."""
    names = table.named(roles.rating)
    unsure = not roles.ids and table.format.header_row is None and table.format.sep
    if unsure and set(names) <= set(table.text(*roles.rating).names):
        fix = "Add a row of column names or, if these are the names, pass {header_row}."
        raise refusal(f"Its first row ({listed(names, 4)}) looks like ratings.", fix)
    known = {0, *roles.all, *table.others(), *table.aside}  # Row numbers come first.
    unnamed = (j for j in range(len(table.names)) if j not in known)
    if filled := [j + 1 for j in unnamed if any(table.text(j).names)]:
        table.warn(f"Left out columns {listed(filled)}, which have no name.")
