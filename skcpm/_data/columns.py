"""Which class a column of predictions or of votes is for, judged by its name."""

import re
from collections.abc import Collection, Sequence
from itertools import product, takewhile
from typing import Any

import pandas as pd

from skcpm._checks import listed
from skcpm._data.spelling import as_classes, as_value, clean, loose_key, name_key
from skcpm._messages import refusal

_SCORE = r"(\.?(p|pr|probs?|proba|probability|pred|score|logits?|log|lp|z|class))*"
_LONGEST_AFFIX = 40


def match_columns(
    names: Sequence[str], labels: Sequence[Any], *, may_add: bool = False
) -> list[Any] | None:
    """Return the class of each column, or None if the names leave it to the positions.

    Text that all the names share is ignored, as in p_yes or yes_prob. With `may_add`,
    further columns may name classes that `labels` lacks. A column whose name contradicts
    its position is refused.
    """
    readings = [list(names), *_without_shared_text(names)]
    if not labels:  # Only the names tell the classes.
        numeric = (r for r in readings if not isinstance(as_classes(r)[0], str))
        return _distinct(as_classes(next(numeric, names)), names)
    # Of equally good readings, take the shortest.
    best = max(readings[::-1], key=lambda reading: len(match_names(reading, labels)))
    found = {j: labels[code] for j, code in match_names(best, labels).items()}
    # p0, p1 and p2 may count the positions of the classes 1, 2 and 3.
    counted = as_classes(best) == list(range(len(names)))
    may_add &= not counted or 0 in labels
    if len(found) == len(names):
        return _distinct(list(found.values()), names)
    if may_add and len(found) == len(labels):
        extra = str if isinstance(labels[0], str) else as_value
        classes = [found.get(j, extra(name)) for j, name in enumerate(best)]
        if len({isinstance(label, str) for label in classes}) == 1:
            return _distinct(classes, names)
    misplaced = any(list(labels[j : j + 1]) != [c] for j, c in found.items()) or any(
        isinstance(label, str) and names_another(name, label, labels)
        for name, label in zip(names, labels, strict=False)
    )
    if misplaced and not counted and len(names) == len(labels):
        raise refusal(
            f"The columns {listed(names)} name some of the labels, but those are "
            f"{listed(labels)}.",
            "Rename each column for its class, or list the classes in the order of the "
            "columns with {labels}.",
        )
    return None


def class_of_lone_column(name: str, labels: Sequence[Any]) -> Any | None:
    """Return the one of two classes that a single column is named for, if it is."""
    for label in labels:
        # Only known words may stand beside the class: p_not_toxic is not for "toxic".
        own = re.escape(name_key(str(label)))
        if re.fullmatch(rf"{_SCORE}[(:=.]?{own}\)?{_SCORE}", name_key(name)):
            return label
    return None


def names_another(name: str, own: Any, labels: Sequence[Any]) -> bool:
    """Tell whether a column's name mentions another class than `own`, or negates it."""

    def words(text: Any) -> str:
        found = re.findall(r"[^\W\d_]+|\d+", str(text).casefold())
        return f" {' '.join(found)} "

    said = [label for label in labels if words(label) in words(name)]
    if not said:
        return False
    longest = max(len(words(label)) for label in said)  # "not toxic" before "toxic".
    said = [label for label in said if len(words(label)) == longest]
    denied = any(f" {no}{words(said[0])}" in words(name) for no in ("not", "non", "no"))
    return (own in said) == denied


def match_names(
    texts: Collection[str], labels: Sequence[Any], *, headers: bool = True
) -> dict[int, int]:
    """Map the position of each text that spells one of `labels` to that label's.

    The exact spelling comes first, then the same number, then any case or spacing.
    """
    spelt, found = list(map(clean, labels)), dict[int, int]()
    for key in (str, as_value, loose_key, name_key)[: 4 if headers else 3]:
        keys = pd.Series(list(map(key, spelt)), dtype=object)
        code_of = {k: code for code, k in keys.drop_duplicates(keep=False).items()}
        for j, text in enumerate(texts):
            if j not in found and key(text) in code_of:
                found[j] = code_of[key(text)]
    return dict(sorted(found.items()))


def shared_ends(names: Sequence[str]) -> tuple[str, str]:
    """Return the longest start, and the longest end, that all the `names` share."""

    def start(texts: Sequence[str]) -> str:
        same = takewhile(lambda c: len(set(c)) == 1, zip(*texts, strict=False))
        return "".join(letters[0] for letters in same)

    return start(names), start([name[::-1] for name in names])[::-1]


def _without_shared_text(names: Sequence[str]) -> list[list[str]]:
    """Return `names` less each start and end, such as p_ or _votes, that all share."""
    lengths = (range(min(len(end), _LONGEST_AFFIX) + 1) for end in shared_ends(names))
    readings = (
        [name[i : len(name) - j] for name in names] for i, j in product(*lengths)
    )
    # The - of "n-1" and the . of "p.1" are separators, not a sign or a decimal point.
    return [r for r in readings if all(r) and not all(text[0] in "-." for text in r)]


def _distinct(classes: list[Any], names: Sequence[str]) -> list[Any]:
    if len(set(classes)) < len(classes):
        raise ValueError(
            f"Two of the columns {listed(names)} stand for one class. Rename one."
        )
    return classes
