"""Reword a message for the command line: ``labels=['a', 'b']`` becomes ``--labels a b``."""

import ast
import json
import re
from collections.abc import Collection
from typing import Any

FORMAT = ("sep", "decimal", "encoding", "sheet", "header_row", "skip_rows")
_OPTIONS = (
    *("rater", "item", "rating", "group", "order", "layout", "pattern", "where"),
    "ignore",
    *("labels", "missing", "bins", "bin_range", "match_ids", *FORMAT),
    *("features", "proba", "logits", "samples", "sample_counts"),
    *("weights", "cluster", "cells", "agreement", "confidence_level"),
)
_OTHER_NAMES = {
    "raters": "rater",
    "items": "item",
    "groups": "group",
    "rater_column": "rater",
    "item_column": "item",
    "group_column": "group",
    "order_column": "order",
}
_PHRASES = {
    "from_counts=True": "--layout counts",
    "rater=False": "--no-rater",
    "items (and raters), y_retest, one column per repeat": "--item, several --rating columns",
    "weights needs": "--weights needs",
    " or pass trained_on": "",
    " To let it tell raters apart, put RatingEncoder before it.": "",
    "Check that items names": "Check that --item names",
    "weights takes": "--weights takes",
    "Lower n_splits": "Lower --folds",
    "n_splits=": "",
}
_TEXT = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_LITERAL = rf"{_TEXT}|[\[({{](?:{_TEXT}|[^'\"\])}}])*[\])}}]|-?\d+(?:\.\d+)?"
_ASSIGNED = re.compile(
    rf"(?<![^\s(])(?<!where )({'|'.join([*_OPTIONS, *_OTHER_NAMES])})=({_LITERAL}|(?![\w\[]))"
)
# The metrics also name an argument in plain prose.
_BARE = re.compile(
    r"\b([Pp]ass|[Gg]ive|(?:in|to)(?= labels)) (labels|raters|items|order|groups)"
    r"(?=[.,]| with| to)"
)


def as_flags(message: str, *, prefix: str = "", prefixed: Collection[str] = ()) -> str:
    """Spell each option in `message` as its flag; the `prefixed` ones gain `prefix`."""

    def flag(name: str) -> str:
        name = _OTHER_NAMES.get(name, name)
        return f"--{prefix * (name in prefixed)}{name.replace('_', '-')}"

    def assigned(match: re.Match[str]) -> str:
        try:
            value = ast.literal_eval(match[2] or "()")
        except (ValueError, SyntaxError):
            return match[0]
        return " ".join([flag(match[1]), *_words(value)]) + " (with no value)" * (
            value == []
        )

    for phrase, spelling in _PHRASES.items():
        message = message.replace(phrase, spelling)
    message = _BARE.sub(lambda match: f"{match[1]} {flag(match[2])}", message)
    return _ASSIGNED.sub(assigned, message)


def _words(value: Any) -> list[str]:
    if isinstance(value, dict):
        value = [f"{name}={wanted}" for name, wanted in value.items()]
    words = map(str, value if isinstance(value, list | tuple) else [value])
    # Double quotes are the ones that cmd.exe shares with other shells.
    return [
        w
        if re.fullmatch(r"[\w=/+-]+(\.\w+)*", w)
        else json.dumps(w, ensure_ascii=False)
        for w in words
    ]
