"""Fields that hold a list or a mapping, typed or written as text."""

import ast
import json
import re
import warnings
from collections.abc import Iterator

import numpy as np

from skcpm._data.spelling import clean

CONTAINERS = (list, tuple, set, np.ndarray, dict)
_BRACKETED = re.compile(r"\s*[\[{(].*[\]})]\s*", re.DOTALL)
# numpy prints an array without commas: ['a' 'b'] or [1 2].
_NUMPY_GAP = re.compile(r"""(?<=['"\d.])\s+(?=['"\d-])""")


class Folded(dict):
    """The fields of a record that few other records have, by their dotted names."""

    __slots__ = ()


def as_structure(value: object) -> list | dict | None:
    """Return the list or dict that `value` is or spells, and otherwise None."""
    if isinstance(value, str) and _BRACKETED.fullmatch(value):
        value = _parse(value.strip())
    if isinstance(value, dict):
        return value
    return list(value) if isinstance(value, CONTAINERS) else None


def as_written(fraction: str) -> float | str:
    """Read a JSON number. 1.10 stays text, since it may be another id or code than 1.1."""
    number = float(fraction)
    return number if repr(number) == fraction else fraction


def _parse(text: str) -> object:
    """Read JSON, or what Python prints."""
    try:
        return json.loads(text, parse_float=as_written)
    except ValueError:
        pass
    if text[0] == "{" and ":" not in text:  # An array from SQL; a set would lose votes.
        text = f"[{text[1:-1]}]"
    if text[0] == "[" and "," not in text:
        quoted = re.findall(r"""'[^']*'|"[^"]*\"""", text)
        text = f"[{','.join(quoted)}]" if quoted else _NUMPY_GAP.sub(",", text)
    try:
        with warnings.catch_warnings(action="ignore"):  # Of backslashes in the text.
            return ast.literal_eval(re.sub(r"\bnan(?=\s*[,\]}])", "None", text))
    except (ValueError, SyntaxError, TypeError, MemoryError):
        return None


def as_text(value: object) -> object:
    """Write a typed structure as JSON, which can be hashed. Leave other values alone."""

    def convert(part: object) -> object:
        return list(part) if isinstance(part, CONTAINERS) else clean(part)

    if not isinstance(value, CONTAINERS):
        return value
    return json.dumps(value, default=convert, ensure_ascii=False)


def leaves(value: object, path: str = "") -> Iterator[tuple[str, str]]:
    """Yield each value in a structure that is not empty, after its dotted path."""
    if isinstance(value, dict):
        for key, part in value.items():
            yield from leaves(part, f"{path}.{key}")
    elif isinstance(value, CONTAINERS):
        for part in value:
            yield from leaves(part, path)
    elif text := clean(value):
        yield path, text


def unwrap(texts: list[str]) -> list[str]:
    """Replace an empty structure by "", and one that holds a single value by that."""
    parsed = ((j, as_structure(text)) for j, text in enumerate(texts))
    found = {j: list(leaves(value)) for j, value in parsed if value is not None}
    # In {"cat": 1} beside {"dog": 1}, the answer is not the value.
    paths = {held[0][0] for held in found.values() if len(held) == 1} - {""}
    texts = list(texts)
    for j, held in found.items():
        if not held or (len(held) == 1 and (len(paths) < 2 or not held[0][0])):
            texts[j] = held[0][1] if held else ""
    return texts


def answers_in(text: str, join: str = "[,;|+\n]") -> list[str]:
    """Return the values of a structure, or the parts of text between matches of `join`."""
    if (value := as_structure(text)) is not None:
        return [answer for _, answer in leaves(value)]
    text = text[2:-1] if text.startswith("c(") else text.strip("[]{}")  # As R writes.
    return [part.strip(" '\"") for part in re.split(join, text)]
