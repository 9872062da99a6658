"""Read the labels that judges gave: in a column each, or in a row per judge and item."""

import re
from collections.abc import Sequence
from functools import reduce

import numpy as np
import pandas as pd

from skcpm._checks import listed
from skcpm._data.spelling import NO_NUMBER, as_number, as_value, clean
from skcpm._io.classes import Scale, read_classes
from skcpm._io.formats.nested import spread
from skcpm._io.ids import refuse_empty
from skcpm._io.joins.match import Match
from skcpm._io.table import Table
from skcpm._io.values import parse_numbers, with_decimal_point
from skcpm._io.words import as_class_names
from skcpm._messages import NOT_ANSWERS, refusal

_MAP_THEM = "Say which of {} each word stands for with {answer_map}."


def read_answers(
    match: Match, names: list[str], judge: list[str], scale: Scale, rated: list[str]
) -> pd.DataFrame:
    """Return a column for each judge and a row for each rating, empty where unanswered.

    The columns `rated` hold the people's own ratings, so they are not taken for answers.
    """
    table, parts = match.table, []
    who = table.columns(judge, "judge") or _find_judge(match, names, scale)
    taken = [*match.key_columns, *who]
    taken += [j for j in map(table.find, rated) if j is not None]
    named = table.columns(names, "answers", taken)
    columns = [k for j in named for k in _fields(table, j, scale)]
    unmatched = (j for j in columns if not _holds_classes(table, j, scale, 0))
    for j in (j for j in unmatched if _may_answer(table, j, scale)):
        found = f"{table.names[j]!r} ({listed(table.text(j).names, 4)})"
        cause = f"No answer in {found} is a class."
        raise refusal(cause, _MAP_THEM, listed(scale.labels or ()))
    columns = columns or _find(table, taken, scale)
    words = [table.text(j).values() for j in who]
    for j, own in zip(who, words, strict=True):
        refuse_empty(table, j, own == "")
    prefix = reduce(lambda a, b: a + " / " + b, words) if who else None
    for j, name in zip(columns, table.own_names(columns), strict=True):
        judges = name if prefix is None else prefix
        if prefix is not None and len(columns) > 1:
            judges = prefix + f": {name}"
        part = pd.DataFrame({"key": match.row_key, "judge": judges})
        parts.append(part.assign(answer=_read(table, j, scale)))
    rows = pd.concat(parts)
    given = rows.dropna().drop_duplicates()
    _refuse_two_answers(table, given, [*taken, *columns], who)
    by = f", with the judge in {listed(table.named(who))}" if who else ""
    table.note(f"Read answers from {listed(table.named(columns))}{by}.")
    wide = given.pivot(index="key", columns="judge", values="answer")
    wide = wide.reindex(match.rating_key, columns=rows["judge"].unique())
    return wide.reset_index(drop=True).rename_axis(columns=None)


def _read(table: Table, position: int, scale: Scale) -> np.ndarray:
    """Return a column as text, or as bins, with None for no answer."""
    if scale.edges is not None:
        codes, bins = read_classes(table, [position], scale)
        return np.array([*bins, None])[codes[:, 0]]
    texts = with_decimal_point(table, position)
    no_answer = NO_NUMBER - {clean(label).lower() for label in scale.labels or ()}
    usual = {text for text in texts if text.lower() in no_answer}
    absent = {"", *map(as_value, usual if scale.missing is None else scale.missing)}
    spelt = zip(texts, _as_classes(texts, scale), strict=True)
    answers = [None if as_value(text) in absent else own or None for text, own in spelt]
    return np.array(answers, dtype=object)[table.text(position).codes]


def _as_classes(texts: Sequence[str], scale: Scale) -> list[str]:
    return as_class_names(texts, scale.labels or [], scale.answer_map or {})


def _fields(table: Table, position: int, scale: Scale) -> list[int]:
    """Return a column or, if it holds whole replies as mappings, their fields of classes."""
    is_mapping = any(text.startswith("{") for text in table.text(position).names[:50])
    if _holds_classes(table, position, scale) or not is_mapping:
        return [position]
    parts = spread(table, position)
    return [j for j in parts if _holds_classes(table, j, scale)] or [position]


def _holds_classes(
    table: Table, position: int, scale: Scale, share: float = 0.2
) -> bool:
    """Tell whether over a `share` of the answers are classes: a judge may often refuse."""
    codes, texts = table.text(position)
    texts = pd.Index(_as_classes(texts, scale))
    known = np.flatnonzero(texts.isin(list(map(clean, scale.labels or ()))))
    is_given = ~texts.str.lower().isin(["", *NO_NUMBER])
    n_given = is_given[codes].sum()
    if np.isin(codes, known).sum() > share * n_given:
        return True
    return _n_scores(table, position, scale) > n_given / 2


def _n_scores(table: Table, position: int, scale: Scale) -> int:
    """Count the numbers that fit a slider, or lie on a scale of three numbers or more."""
    points = [as_number(clean(label)) for label in scale.labels or ()]
    if not scale.continuous and (len(points) < 3 or None in points):
        return 0
    numbers = parse_numbers(table, position)[0]
    if scale.continuous:
        return int(np.isfinite(numbers).sum())
    ends = np.array(points, float)
    return int(((ends.min() <= numbers) & (numbers <= ends.max())).sum())


def _find_judge(match: Match, names: list[str], scale: Scale) -> list[int]:
    table, has_repeats = match.table, np.bincount(match.row_key).max() > 1
    taken = [*match.key_columns, *map(table.find, names)]
    for name in ("judge", "model"):
        j = table.find(name)
        if j is None or j in taken or _holds_classes(table, j, scale):
            continue
        # With one row an item, "model" may be the system whose output was judged.
        if name == "judge" or has_repeats or len(table.text(j).names) == 1:
            return [j]
    return []


def _find(table: Table, taken: list[int], scale: Scale) -> list[int]:
    """Return the columns that hold classes. Bins could fit any numbers."""
    others = table.others(taken) if scale.edges is None else []
    found = [j for j in others if _holds_classes(table, j, scale)]
    # Such as a temperature of 1, and a judge that nearly always refuses.
    fixed = [j for j in found if _is_setting(table, j)]
    fixed = fixed if fixed != found else []
    unsure = fixed + [
        j for j in others if j not in found and _may_answer(table, j, scale)
    ]
    found = [j for j in found if j not in fixed]
    rest = listed(
        table.named(table.others(taken + found + unsure if found else taken)), 12
    )
    if not found:
        classes = listed(scale.labels or ())
        wanted = "numbers" if scale.continuous else f"the classes {classes}"
        cause = f"No column holds {wanted}; it has {rest or 'only ids'}."
        fix = "Name the judges' columns with {answers}, and their words with {answer_map}."
        if any(_holds_probabilities(table, j) for j in others):
            raise refusal(cause, "{} " + fix, NOT_ANSWERS)
        raise refusal(cause, fix)
    if unsure:
        table.warn(
            f"Took no answers from {listed(table.named(unsure))}: one number throughout, "
            f"or seldom a class.",
            "To score such a column, name every judge's with {answers}, and the classes of "
            "its words with {answer_map}.",
        )
    if rest:
        table.note(f"Took no answers from {rest};", "{answers} names the columns.")
    return found


def _holds_probabilities(table: Table, position: int) -> bool:
    numbers = parse_numbers(table, position)[0]
    return bool(np.mean((numbers > 0) & (numbers < 1)) > 0.5)


def _has_own_words(table: Table, position: int, scale: Scale) -> bool:
    """Tell whether a column chooses among a few words, none of which is a class."""
    codes, texts = table.text(position)
    n_words, most = (texts != "").sum(), len(scale.labels or ()) + 1
    is_few = 2 <= n_words <= min(most, len(codes) / 2) and not scale.is_slider
    return is_few and not _holds_classes(table, position, scale, 0)


def _may_answer(table: Table, position: int, scale: Scale) -> bool:
    """Tell whether a column could be a judge's, though it seldom holds just a class."""
    names = "|".join(re.escape(clean(label)) for label in scale.labels or ())
    codes, texts = table.text(position)
    if not (names and parse_numbers(table, position)[1].any()):
        return _has_own_words(table, position, scale)
    # As in "Yes, since ..." and "Verdict: no".
    says = re.compile(rf"^\W*({names})\b|[\s:]\W*({names})\W*$", re.IGNORECASE).search
    is_said = np.array([bool(says(text)) for text in texts])[codes]
    is_seldom = _holds_classes(table, position, scale, 0)
    return is_said.mean() > 0.5 or is_seldom or _has_own_words(table, position, scale)


def _is_setting(table: Table, position: int) -> bool:
    codes, texts = table.text(position)
    return len(codes) >= 10 and len(texts) == 1 and as_number(texts[0]) is not None


def _refuse_two_answers(
    table: Table, given: pd.DataFrame, taken: list[int], who: list[int]
) -> None:
    clashes = given[given.duplicated(["key", "judge"], keep=False)]
    for (_, judge), rows in clashes.groupby(["key", "judge"], sort=False):
        a, b = pair = rows.index[:2].to_numpy()
        columns = [*table.sources, *table.with_few_values(taken)]
        apart = table.named(j for j in columns if np.ptp(table.key([j], pair)))
        raise refusal(
            f"Rows {table.row(a)} and {table.row(b)} give different answers of "
            f"{judge!r} to one item.",
            "If they are from different judges or runs, name the columns that tell them "
            "apart with {judge}, or choose among them with {where}.",
            judge=[*table.named(who), apart[0]] if apart else None,
        )
