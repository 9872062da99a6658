"""Decide which class each written rating is, or stop where that is in doubt."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from decimal import Decimal
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from skcpm._checks import listed
from skcpm._data import spelling
from skcpm._data.columns import match_names
from skcpm._data.labels import MOST_POINTS
from skcpm._data.spelling import NO_NUMBER, as_classes, as_value, clean, loose_key
from skcpm._io.ids import look_alikes
from skcpm._io.structures import answers_in, as_structure, leaves, unwrap
from skcpm._io.table import Table, narrow
from skcpm._io.values import read_numbers, refuse_fields, with_decimal_point
from skcpm._messages import Option, advise, refusal

_MISSING_CODES = {-9999, -999, -99, -98, -88, -77, -9, -8}
_MISSING_CODES |= {77, 88, 97, 98, 99, 999, 9999}
_ANSWER = re.compile("label|answer|rating|choice|response", re.IGNORECASE)
_IN_ORDER = " (lowest first, if they have an order)."
# What may join several answers. The first few hardly occur in the name of a class.
_SURE_JOINS = (";", r"\|", "\n", r",(?!\s)")
_JOINS = (*_SURE_JOINS, ",", "/", r"\+", "&", " and ", r"[\W_]+")


@dataclass(frozen=True)
class Scale:
    """What the user said of the ratings; `read_ratings` describes the fields."""

    labels: Sequence[Any] | None = None
    missing: Sequence[Any] | None = None
    edges: np.ndarray | None = None
    continuous: bool = False
    dtype: pd.CategoricalDtype | None = None  # Of ratings that came as an ordered one.

    @property
    def declared(self) -> bool:
        return self.labels is not None or self.edges is not None

    @property
    def is_slider(self) -> bool:
        return self.continuous or self.edges is not None


def bin_edges(bins: Any, bin_range: Any) -> np.ndarray | None:
    """Check a number of bins with its range, or a list of edges."""
    if bins is None and bin_range is None:
        return None
    edges = np.asarray(bins if bin_range is None else bin_range, dtype=float)
    valid = edges.ndim == 1 and all(np.abs(edges) < 1e300)
    if valid and bin_range is not None:
        valid = len(edges) == 2 and isinstance(bins, Integral) and 1 < int(bins) <= 1000
        # Rounded, so that a rating of 0.2 is not put below an edge of 0.2000000000000002.
        steps = np.linspace(edges[0], edges[1], bins + 1) if valid else edges
        digits = 12 - int(np.log10(np.abs(steps).max(initial=1e-290)))
        edges = np.array([round(float(step), digits) for step in steps])
    if not valid or len(edges) < 3 or (np.diff(edges) <= 0).any():
        fix = "Pass {bins=5} with {bin_range=(0, 100)}, or {bins=[0, 40, 60, 100]}."
        raise refusal("There must be 2 to 1000 bins, with edges that increase.", fix)
    return edges


def parse_labels(labels: Collection[Any]) -> list[Any]:
    """Return the classes that the user listed. Codes such as 1.1 and 1.10 stay text."""
    texts = unwrap(list(map(clean, labels)))
    classes = texts if _alike_codes(texts) else as_classes(texts)
    if not classes or "" in classes or len(set(classes)) < len(classes):
        raise refusal(f"The labels are {texts}.", "Name each class once in {labels}.")
    return classes


def _alike_codes(texts: Collection[str]) -> list[str]:
    codes = filter(re.compile(r"[0-9]+(\.[0-9]*[1-9]0*)?").fullmatch, texts)
    return look_alikes(codes, Decimal)


def _without_float_noise(texts: list[str]) -> list[str]:
    """Write 0.30000000000000004 as 0.3, if that is among the `texts` too."""
    long = (
        t for t in texts if len(t) > 15 and "." in t and spelling.NUMBER.fullmatch(t)
    )
    short = {text: str(as_value(f"{float(text):.12g}")) for text in long}
    present = {str(as_value(text)) for text in texts} if short else set()
    return [short[text] if short.get(text) in present else text for text in texts]


def _if_few(classes: list[Any]) -> list[Any] | None:
    return classes if len(classes) <= 24 else None


def read_classes(table: Table, positions: list[int], scale: Scale) -> tuple[Any, list]:
    """Return each field's class number, -1 where it is missing, and the classes."""
    if (edges := scale.edges) is not None:
        bins = [_cut(table, j, edges, scale.missing or ()) for j in positions]
        table.note(
            f"Cut the ratings into bins 1 to {len(edges) - 1} at "
            f"{', '.join(f'{e:g}' for e in edges)}; one on an edge goes to the bin above."
        )
        return np.column_stack(bins), list(range(1, len(edges)))
    if scale.continuous:  # Each number stands for itself.
        values = read_numbers(table, positions, scale.missing or ())
        refuse_fields(table, positions, values, np.isinf(values), "a rating is finite.")
        codes, distinct = pd.factorize(values.ravel())
        return codes.reshape(values.shape), distinct.tolist()
    written = _Written(table, positions, scale)
    if scale.labels is None:
        written.doubt_several(written.words)
        written.doubt_missing()
        written.doubt_spellings()
        written.doubt_variety()
        classes = sorted({*as_classes(written.uses)})
    else:
        classes = parse_labels(scale.labels)
    return written.match(classes).reshape(-1, len(positions)), classes


def _cut(table: Table, position: int, edges: Any, missing: Sequence[Any]) -> np.ndarray:
    scores = read_numbers(table, [position], missing)[:, 0]
    ends = f"from {edges[0]:g} to {edges[-1]:g}, the ends of the bins."
    if str(table.frame[position].dtype).lower().startswith(("float32", "float[")):
        edges = edges.astype(np.float32)  # In which 0.7 is 0.69999999.
    if (outside := (scores < edges[0]) | (scores > edges[-1])).any():
        odd, place = as_value(scores[outside][0]), table.place(outside, position)
        fix = "Widen them or, if it means no answer, pass {missing}."
        raise refusal(f"{odd} in {place} is not {ends}", fix, missing=[*missing, odd])
    codes = narrow(np.digitize(scores, edges[1:-1]), len(edges))
    return np.where(np.isnan(scores), np.int8(-1), codes)


class _Written:
    """The distinct ways in which the ratings of some columns are written."""

    def __init__(self, table: Table, positions: list[int], scale: Scale) -> None:
        self.table, self.positions, self.scale = table, positions, scale
        self.codes, self.raw = table.text(*positions)
        self.texts = list(self.raw)
        # Several answers are the class that lists them, in any order.
        labels = map(clean, scale.labels or ())
        sets = {frozenset(answers_in(label)): label for label in labels}
        sets = {answers: label for answers, label in sets.items() if len(answers) > 1}
        listed_as = [sets and sets.get(frozenset(answers_in(t))) for t in self.raw]
        if not any(listed_as):
            self._doubt_commas()
        numbers = with_decimal_point(table, *positions)
        if scale.labels is None:
            numbers = _without_float_noise(numbers)
        self.texts = [a or b for a, b in zip(listed_as, numbers, strict=True)]
        self.uses = Counter[str]()  # Of each text that is not missing.
        for text, count in zip(self.texts, np.bincount(self.codes), strict=True):
            self.uses[text] += count
        del self.uses[""]
        self.absent = self._find_missing()
        if count := sum(self.uses.pop(text) for text in self.absent):
            table.note(f"Took {listed(self.absent)} for no answer ({count:,} fields).")
        values: dict[str, Any] = {text: as_value(text) for text in self.uses}
        self.words = [text for text, value in values.items() if isinstance(value, str)]
        self.numbers = {t: v for t, v in values.items() if not isinstance(v, str)}

    def _find_missing(self) -> list[str]:
        if self.scale.missing is not None:
            given = set(map(as_value, self.scale.missing))
            spelt = zip(self.raw, self.texts, strict=True)
            return list({t: 0 for raw, t in spelt if t and {raw, as_value(t)} & given})
        kept = list(map(clean, self.scale.labels or ()))
        words = [t for t in self.uses if isinstance(as_value(t), str) and t not in kept]
        absent = [word for word in words if word.lower() in NO_NUMBER]
        return absent if kept or absent == words else []  # NA may be one of the words.

    def _mask(self, text: str) -> np.ndarray:
        return np.array([other == text for other in self.texts])[self.codes]

    def _quote(self, text: str) -> str:
        return f"{text[:80]!r} in {self.table.place(self._mask(text), *self.positions)}"

    def _settle(self, doubtful: list[str]) -> str:
        """Word the two ways to settle whether the `doubtful` values are classes."""
        given = self.scale.labels
        classes = [*given, *doubtful] if given else sorted(set(as_classes(self.uses)))
        missing = [*(self.scale.missing or self.absent), *map(as_value, doubtful[:12])]
        fix = "If it means no answer, pass {missing}; if a class, {labels}" + _IN_ORDER
        return advise("", fix, missing=missing, labels=_if_few(classes))

    def match(self, classes: list[Any]) -> np.ndarray:
        """Return the position in `classes` of every field, and refuse any other value."""
        texts = list(self.uses)
        found = match_names(texts, classes, headers=False)
        code_of = {texts[j]: k for j, k in found.items()}
        if unknown := [text for text in texts if text not in code_of]:
            self.doubt_several(unknown)
            cause = f"{self._quote(unknown[0])} is not one of the classes"
            raise refusal(cause, "{}. {}", listed(classes, 12), self._settle(unknown))
        codes = np.array([code_of.get(text, -1) for text in self.texts])
        return narrow(codes, len(classes))[self.codes]

    def _doubt_commas(self) -> None:
        """Tell "1,3", as surveys write two ticked boxes, from a decimal comma."""
        format, whole = self.table.format, set(filter(str.isdigit, self.raw))
        commas = [text for text in self.raw if re.fullmatch(r"[0-9]+(,[0-9]+)+", text)]
        halves = format.sep == ";" and all(t[-2:] in (",5", ",0") for t in commas)
        ticked = [t for t in commas if t[-2:] != ",0" and {*t.split(",")} <= whole]
        if len(ticked) > len(commas) / 2 and not (format.decimal or halves):
            cause = f"{self._quote(ticked[0])} may be several answers (multi-label)."
            fix = "If so, pass {layout='multilabel'}; if it is one number, {decimal=','}; "
            fix += "if a class, list all in {labels}."
            raise refusal(cause, fix)

    def doubt_several(self, words: list[str]) -> None:
        """Stop at a structure, or at classes joined by some sign."""
        several = [word for word in words if as_structure(word)]
        for word in several:
            paths = sorted({path for path, _ in leaves(as_structure(word))})
            if any(paths) and (paths[1:] or not answers_in(word)[1:]):
                name = self.table.names[self.positions[0]]
                likeliest = next(filter(_ANSWER.search, paths), paths[0])
                raise refusal(
                    f"{self._quote(word)} is a mapping, not one answer.",
                    "If one field is the answer, name it, as in {}. Otherwise pass {rating} "
                    "and, if its keys are classes with their votes, {layout='counts'}; if "
                    "raters, {layout='raters'}; if items, {layout='items'}.",
                    Option("rating", name + likeliest),
                    rating=f"{name}.*",
                )
        for join in _JOINS:
            split = {word: answers_in(word, join) for word in words}
            n_uses = Counter(part for parts in split.values() for part in parts)
            n_orders = Counter(map(frozenset, split.values()))
            for word, parts in split.items():
                known = [part in self.uses for part in parts]
                likely = any(known) or all(n_uses[part] > 1 for part in parts)
                turned = n_orders[frozenset(parts)] > 1 and join in _JOINS[:-1]
                sure = all(known) or turned or (likely and join in _SURE_JOINS)
                if sure and len(parts) > 1:
                    several.append(word)
        if several:
            raise refusal(
                f"{self._quote(several[0])} looks like several answers (multi-label).",
                "To read each class as a yes-or-no question, pass {layout='multilabel'} or, if "
                "it is a class of its own, list the classes with {labels}.",
            )

    def doubt_missing(self) -> None:
        """Stop at what may mean no answer, and at words on a numeric scale."""
        words, marks = self.words, (spelling.NO_VALUE, spelling.SHEET_ERROR)
        doubtful = [word for word in words if any(m.fullmatch(word) for m in marks)]
        scale = {*self.numbers.values()} - _MISSING_CODES
        if scale and min(scale) >= -5 and max(scale) <= 20:
            doubtful += [t for t, number in self.numbers.items() if number not in scale]
        if doubtful and self.scale.missing is None:
            cause = f"{self._quote(doubtful[0])} may be a class or a missing rating."
            raise refusal(cause, "{}", self._settle(doubtful))
        if words and 2 * sum(self.uses[word] for word in words) <= self.uses.total():
            rows = self._mask(words[0]).reshape(-1, len(self.positions)).any(axis=1)
            cause = f"{self._quote(words[0])} is text among numbers."
            column = (
                "; if the column is not, pass {ignore}" if self.positions[1:] else ""
            )
            fix = "{} If the row is not data, {}" + column + "."
            raise refusal(cause, fix, self._settle(words), self.table.how_to_skip(rows))

    def doubt_spellings(self) -> None:
        """Stop at two ways to write what may be one class."""
        if alike := look_alikes(self.words, loose_key) or _alike_codes(self.numbers):
            by_use = [text for text, _ in reversed(self.uses.most_common())]
            merged = {as_value(loose_key(text)): text for text in by_use}
            ways = (_if_few(sorted(texts)) for texts in (merged.values(), by_use))
            cause = f"{' and '.join(map(self._quote, alike))} may be one class or two."
            fix = "To merge them, pass {}; to keep them apart, {}" + _IN_ORDER
            raise refusal(cause, fix, *(Option("labels", way) for way in ways))

    def doubt_variety(self) -> None:
        """Stop at values too varied to be classes, and point out one that may be a slip."""
        numbers, total = set(self.numbers.values()), self.uses.total()
        fix = "For a slider, pass {continuous=True}, or {bins=5} and {bin_range}"
        many = len(numbers) > min(MOST_POINTS, max(total / 2, 5))
        if many and any(number % 0.25 for number in numbers):
            found = f"{len(numbers):,} values, {min(numbers):g} to {max(numbers):g}"
            fix += ", or list the classes with {labels}."
            raise refusal(f"The ratings look continuous: {found}.", fix)
        if len(numbers) > MOST_POINTS:
            self.table.note(f"Each of {len(numbers):,} numbers is a class.", fix + ".")
        lone = len(numbers) > 3 and [n for n in numbers if n < 0] == [-1]
        if lone and max(numbers) >= 2 + (0 in numbers) and self.scale.missing is None:
            doubt = "-1 was taken for a class, though no other rating is negative."
            self.table.warn(doubt, "{}", self._settle(["-1"]))
        once = [word for word in self.words if self.uses[word] == 1]
        if len(once) > max(0.8 * total, 7):
            raise refusal(
                f"Nearly every rating differs from all others, as does {self._quote(once[0])}"
                f": is this free text, an id, or many answers packed in one field?",
                "Name the column of answers with {rating}, or list the classes in {labels}.",
            )
        if once and total >= 10 * len(self.uses):
            more = f", as do {listed(once[1:])}." if once[1:] else "."
            fix = "If that is a slip, correct it; if not, list the classes in {labels}."
            self.table.warn(f"{self._quote(once[0])} occurs only once{more}", fix)
