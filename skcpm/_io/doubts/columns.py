"""Notice columns that are probably not the ratings they would be read as."""

import re
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from skcpm._checks import listed
from skcpm._data.labels import MOST_POINTS
from skcpm._data.spelling import name_key
from skcpm._io.doubts.reading import Reading, value_key
from skcpm._io.doubts.rows import SUMMARIES, are_words, count_pairs, number_scales
from skcpm._io.layouts.roles import numbered
from skcpm._io.table import as_list
from skcpm._messages import Option, refusal

# Their small numbers would pass for points of a scale.
NOT_RATINGS = {"id", "session", "round", "wave", "day", "time", "trial", "repeat"}
NOT_RATINGS |= {"order", "block", "group", "condition", "sex", "gender", "age"}
NOT_RATINGS |= {"gold", "truth", "label", "majority", *SUMMARIES}
_DERIVED = re.compile(r"majority|consensus|adjudicat|ground.?truth|gold.?label", re.I)
_ENOUGH_ROWS = 2000


def crossed_header(reading: Reading) -> None:
    """Stop where two header rows cross, as raters do with questions."""
    table, roles, levels = reading.table, reading.roles, reading.table.levels or {}
    pairs = [p for p in map(levels.get, table.named(roles.rating)) if p and len(p) == 2]
    upper, lower = ({pair[k] for pair in pairs} for k in (0, 1))
    for name in lower.intersection(table.named(table.others(roles.taken))):
        cause = (
            f"Column {name!r} has nothing above it in the header, so it would be lost."
        )
        raise refusal(cause, "Name its block in the file, or pass {ignore}.")
    is_crossed = 1 < len(lower) < len(pairs) and len(upper) > 1
    if is_crossed and not reading.options["pattern"]:
        own = f"{{{reading.layout[:-1]}}}"
        raise refusal(
            f"The header crosses {listed(sorted(upper), 3)} with {listed(sorted(lower), 3)}.",
            "Say what each of its rows holds, as in {pattern}, or {} for repeats. If each "
            "column stands alone, pass {}.",
            Option("pattern", own + " {order}"),
            Option("pattern", own),
            pattern=own + " {question}",
        )


def unnamed(reading: Reading) -> None:
    """Stop at ratings under no name, which would be lost."""
    table, roles = reading.table, reading.roles
    known = {0, *roles.taken, *table.others(), *table.aside}  # Row numbers come first.
    filled = [j for j in table.frame if j not in known and any(table.text(j).names)]
    if not filled or _are_chosen(reading):
        return
    found = f"The columns {listed(j + 1 for j in filled)} have no name."
    theirs, ours = table.text(*filled).names, table.text(*roles.rating).names
    if {*theirs} & {*ours} - {""} or not (are_words(theirs) or are_words(ours)):
        fix = "Name them in the file, or give the header's rows with {header_row}. If they "
        fix += "hold no ratings, pass {ignore}."
        raise refusal(found, fix, ignore=reading.ignoring(filled))
    table.warn(f"{found} They were left out.")


def _are_chosen(reading: Reading) -> bool:
    """Tell whether the user named each column of ratings."""
    names = as_list(reading.options["rating"])
    return bool(names) and not any("*" in name for name in names)


def stray(reading: Reading) -> None:
    """Stop at a column unlike the others. Leave out one of remarks, by name."""
    table, roles = reading.table, reading.roles
    is_sparse = any(map(table.is_folded, roles.rating))  # Checked as it is unfolded.
    if _are_chosen(reading) or reading.options["pattern"] or is_sparse:
        return
    codes, values = reading.cells()
    used = [{values[code] for code in pd.unique(c) if code >= 0} for c in codes.T]
    apart, any_shared = _columns_apart(reading, used)
    few_wordy = sum(str in map(type, part) for part in used) <= len(used) / 2
    doubtful = {}
    for position, part, is_apart in zip(list(roles.rating), used, apart, strict=True):
        found = f"{table.names[position]!r} ({listed(sorted(part, key=str), 4)})"
        all_words = all(isinstance(value, str) for value in part)
        # In a few rows, raters can have nothing in common by chance.
        is_apart = is_apart and (len(codes) >= 8 or (all_words and few_wordy))
        if is_apart and all_words and any_shared and roles.ids:
            fix = "To choose the columns yourself, name each in {rating}."
            table.warn(f"Left out column {found}, whose words no other has.", fix)
            roles.rating.remove(position)
        elif is_apart or name_key(table.names[position]) in NOT_RATINGS:
            doubtful[position] = found
    if doubtful or (doubtful := _on_another_scale(reading)):
        raise refusal(
            f"Column {next(iter(doubtful.values()))} may not hold ratings.",
            "Give it its role with {item}, {rater} or {order}, or leave it out with "
            "{ignore}. If it does hold ratings, name all that do with {rating}, and if they "
            "count votes, pass {layout='counts'} too. A slider needs {continuous=True}.",
            ignore=reading.ignoring(list(doubtful)),
        )


def _columns_apart(reading: Reading, used: list[set]) -> tuple[list[bool], bool]:
    """Mark the columns whose values are mostly their own. Tell if any value is shared."""
    scale = reading.scale
    # Count all-zero columns once, so that two of them do not seem to share a scale.
    n_columns = Counter(value for part in used if part != {0} for value in part)
    n_columns[0] += {0} in used
    n_columns.update(map(value_key, scale.labels or ()))
    numbers = [[v for v in part if not isinstance(v, str)] for part in used]
    ends = np.array(
        [(min(n, default=np.inf), max(n, default=-np.inf)) for n in numbers], float
    )
    n_numbers, apart = len(set().union(*numbers)), []
    for k, part in enumerate(used):
        own: list[Any] = [value for value in part if n_columns[value] == 1]
        is_fine = n_numbers - len(own) > (1 if scale.is_slider else MOST_POINTS)
        counts_rows = (
            len(part) == len(reading.table.frame) == ends[k, 1] - ends[k, 0] + 1
        )
        if is_fine and not counts_rows:  # Few values recur, so only far ones count.
            others = np.delete(ends, k, axis=0)
            low, high = (
                others[:, 0].min(initial=np.inf),
                others[:, 1].max(initial=-np.inf),
            )
            low, high = 2 * low - high, 2 * high - low
            own = [v for v in own if isinstance(v, str) or not low <= v <= high]
        apart.append(len(used) > 1 and len(own) > len(part) / 2)
    return apart, scale.is_slider or max(n_columns.values()) > 1


def _on_another_scale(reading: Reading) -> dict[int, str]:
    """Return the columns that share classes with each other, but not with most."""
    codes, values = reading.cells()
    if not reading.is_open or not 4 <= len(values) <= min(1000, (codes >= 0).sum() / 4):
        return {}
    uses = [np.bincount(c[c >= 0], minlength=len(values)) > 0 for c in codes.T]
    if (scale := number_scales(np.array(uses, float))) is None:
        return {}
    apart = np.compress(scale != np.bincount(scale).argmax(), reading.roles.rating)
    return {j: repr(reading.table.names[j]) for j in apart.tolist()}


def summary(reading: Reading) -> None:
    """Stop at a column that is the others' majority, mean or median, and so no rater."""
    table, columns = reading.table, reading.roles.rating
    if _are_chosen(reading) or len(columns) < 3:
        return
    derived = [j for j in columns if _DERIVED.search(table.names[j])]
    codes, values = reading.cells()
    if len(columns) <= 30 and len(values) > 1:
        is_numeric = str not in map(type, values)
        points = np.array(values if is_numeric else range(len(values)), float)
        votes = _as_numbers(codes, points)
        for k, j in enumerate(columns):
            # A tie-breaker always sides with someone, but answers seldom.
            if votes[k].count() > len(votes) / 2 and _sums_up(votes, k, is_numeric):
                derived.append(j)
    if 0 < len(derived := list(dict.fromkeys(derived))) < len(columns) / 2:
        raise refusal(
            f"{listed(table.named(derived))} may sum up the other columns, which would "
            f"inflate agreement.",
            "If so, pass {ignore}. If not, name each column of ratings with {rating}.",
            ignore=reading.ignoring(derived),
        )


def _sums_up(votes: pd.DataFrame, column: int, is_numeric: bool) -> bool:
    """Tell whether a column always follows the others, where even the truth would not."""
    votes = votes[votes[column].notna() & (votes.count(axis=1) > 2)]
    own, others = votes[column].to_numpy(), votes.drop(columns=column)
    if not (others.eq(own, axis=0).any(axis=1).all() or is_numeric) or len(votes) < 10:
        return False
    points = np.unique(votes.to_numpy()[votes.notna()])
    half_step = 0.501 * np.diff(points).min(initial=1)
    centres = [others.mean(axis=1), others.median(axis=1)] if is_numeric else []
    centres = [c.to_numpy() for c in centres if (c - own).abs().max() <= half_step]
    if len(points) > MOST_POINTS or len(points) < 2:  # On a slider, that is no chance.
        return bool(centres) and len(points) > 1
    counts = (others.to_numpy()[:, :, None] == points).sum(axis=1)
    rules = [np.abs(centre[:, None] - points) <= half_step for centre in centres]
    rules.append(counts == counts.max(axis=1, keepdims=True))
    truth = _chance_of_each_class(counts)
    # Where five departures are expected, none has a chance of under 1%.
    return any(
        rule[own[:, None] == points].all() and truth[~rule].sum() >= 5 for rule in rules
    )


def _chance_of_each_class(counts: np.ndarray) -> np.ndarray:
    """Return the chance that each class is the true one, if all raters err alike."""
    n, k = counts.sum(axis=1), counts.shape[1]
    agreement = (counts * (counts - 1)).sum() / (n * (n - 1)).sum()
    accuracy = min(1 / k + np.sqrt(max(agreement - 1 / k, 0) * (k - 1) / k), 0.999)
    weight = np.log(accuracy * (k - 1) / (1 - accuracy))
    return softmax(weight * counts + np.log(counts.sum(axis=0) + 1), axis=1)


def _as_numbers(codes: np.ndarray, numbers: Any) -> pd.DataFrame:
    """Return the first rows as `numbers`, NaN where missing; more would tell no more."""
    return pd.DataFrame(np.append(numbers, np.nan)[codes[:_ENOUGH_ROWS]])


def numbered_ids(reading: Reading) -> None:
    """Stop at text1, text2, ... beside label1, label2, ..., as in a task of several items."""
    table, roles = reading.table, reading.roles
    rating, numbers = next(iter(numbered(table, roles.rating).items()), ("", {}))
    for name, own in numbered(table, table.others(roles.rating + roles.ignore)).items():
        if not 1 < len(own) == len(roles.rating) or own.keys() != numbers.keys():
            continue
        (ids, texts), codes = table.text(*(own[k] for k in numbers)), reading.cells()[0]
        row, column = np.nonzero(codes >= 0)
        ids, said = ids.reshape(codes.shape)[row, column], codes[row, column]
        by_id, by_row = count_pairs(ids), count_pairs(row)
        # Ids recur, but not within a row.
        are_ids = by_id >= len(ids) > 0 and count_pairs(row, ids) <= 0.02 * by_row
        if not (are_ids and are_words(texts)):
            continue
        # Otherwise a column is one rater's, or a row one item's, after all.
        if reading.is_wide and len({*ids[column == 0]}) == 1:
            continue
        same_id, same_row = count_pairs(ids, said), count_pairs(row, said)
        if reading.is_wide or same_id * by_row > same_row * by_id:
            raise refusal(
                f"The columns {name!r} may say what each rating is of, or who gave it.",
                "If so, pass {layout='lists'} and {rating}, with {item} or else {rater}. "
                "If not, pass {ignore}.",
                rating=rating,
                item=name,
                rater=name,
                ignore=[*table.named(roles.ignore), name],
            )


def counts(reading: Reading) -> None:
    """Stop at columns, or lists, that behave as the votes for each class do."""
    table, roles, names = reading.table, reading.roles, None
    if not reading.is_open or not (roles.rating[1:] or reading.layout == "lists"):
        return
    codes, values = reading.cells()
    if len(roles.rating) <= 12:
        names = table.named(roles.rating)
    if reading.layout == "lists" and table.records is not None:
        if len(codes) != (table.records == 1).sum() * table.records.max():
            return
        codes = codes.reshape(-1, table.records.max())
        names = [f"{table.names[roles.rating[0]]}.*"]
    numbers = [{"false": 0, "true": 1}.get(value, value) for value in values]
    if min(len(codes) - 7, codes.shape[1] - 1, len(numbers) - 1) < 1:
        return
    is_ranking = {*numbers} == {*range(1, codes.shape[1] + 1)}
    if str in map(type, numbers) or min(numbers) < 0:
        return
    votes = _as_numbers(codes, numbers).dropna(how="all")
    if is_ranking and (votes.min(axis=1) == 1).all():
        return
    spread = (votes - votes.mean()).fillna(0)
    # The log of this is about normal for unrelated columns, with a variance of 2 / n.
    together = spread.sum(axis=1).var() / (spread.var().sum() or np.nan)
    is_even = together < np.exp(-max(5 * (2 / len(votes)) ** 0.5, 0.3))
    is_even |= votes.sum(axis=1).nunique() == 1
    if is_even or (reading.layout != "items" and _vary_like_counts(votes, together)):
        how = "add up to much the same in every row" if is_even else "hardly agree"
        raise refusal(
            f"The ratings {how}, as counts of votes do.",
            "If they are counts, pass {layout='counts'} and {rating}. If not, list the "
            "{labels}, or pass {continuous=True}.",
            rating=names,
        )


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
