"""Decide which class each written rating is, or stop where that is in doubt."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from skcpm._checks import listed
from skcpm._data import spelling
from skcpm._data.columns import match_names
from skcpm._data.spelling import NO_NUMBER, as_classes, as_value, clean
from skcpm._io.ids import look_alikes
from skcpm._io.structures import answers_in, unwrap
from skcpm._io.table import Table, narrow
from skcpm._io.values import read_numbers, refuse_fields, with_decimal_point
from skcpm._io.words import as_class_names
from skcpm._messages import advise, refusal

IN_ORDER = " (lowest first, if they have an order)."


@dataclass(frozen=True)
class Scale:
    """What the user said of the ratings; `read_ratings` describes the fields."""

    labels: Sequence[Any] | None = None
    missing: Sequence[Any] | None = None
    edges: np.ndarray | None = None
    continuous: bool = False
    dtype: pd.CategoricalDtype | None = None  # Of ratings that came as an ordered one.
    answer_map: Mapping[Any, Any] | None = None  # Only for the answers of a model.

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
    classes = texts if alike_codes(texts) else as_classes(texts)
    if not classes or "" in classes or len(set(classes)) < len(classes):
        raise refusal(f"The labels are {texts}.", "Name each class once in {labels}.")
    return classes


def alike_codes(texts: Collection[str]) -> list[str]:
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


def if_few(classes: list[Any]) -> list[Any] | None:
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
    written = Written(table, positions, scale)
    return written.match().reshape(-1, len(positions)), written.classes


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


class Written:
    """The distinct ways in which the ratings of some columns are written."""

    def __init__(self, table: Table, positions: list[int], scale: Scale) -> None:
        self.table, self.positions, self.scale = table, positions, scale
        self.codes, self.raw = table.text(*positions)
        # Several answers are the class that lists them, in any order.
        labels = map(clean, scale.labels or ())
        sets = {frozenset(answers_in(label)): label for label in labels}
        sets = {answers: label for answers, label in sets.items() if len(answers) > 1}
        listed_as = [
            sets.get(frozenset(answers_in(t))) if sets else "" for t in self.raw
        ]
        numbers = with_decimal_point(table, *positions)
        if scale.labels is None:
            numbers = _without_float_noise(numbers)
        if scale.answer_map is not None:
            numbers = as_class_names(numbers, scale.labels or (), scale.answer_map)
        self.texts = [a or b for a, b in zip(listed_as, numbers, strict=True)]
        self.uses = Counter[str]()  # Of each text that is not missing.
        for text, count in zip(self.texts, np.bincount(self.codes), strict=True):
            self.uses[text] += count
        del self.uses[""]
        self.absent = self._find_missing()
        self.n_absent = sum(self.uses.pop(text) for text in self.absent)
        values: dict[str, Any] = {text: as_value(text) for text in self.uses}
        self.words = [text for text, value in values.items() if isinstance(value, str)]
        self.numbers = {t: v for t, v in values.items() if not isinstance(v, str)}
        if scale.labels is None:
            self.classes = sorted({*as_classes(self.uses)})
        else:
            self.classes = parse_labels(scale.labels)
        texts = list(self.uses)
        found = match_names(texts, self.classes, headers=False)
        self.code_of = {texts[j]: k for j, k in found.items()}

    def _find_missing(self) -> list[str]:
        if self.scale.missing is not None:
            given = set(map(as_value, self.scale.missing))
            spelt = zip(self.raw, self.texts, strict=True)
            return list({t: 0 for raw, t in spelt if t and {raw, as_value(t)} & given})
        kept = list(map(clean, self.scale.labels or ()))
        words = [t for t in self.uses if isinstance(as_value(t), str) and t not in kept]
        absent = [word for word in words if word.lower() in NO_NUMBER]
        return absent if kept or absent == words else []  # NA may be one of the words.

    def mask(self, text: str) -> np.ndarray:
        return np.array(
            [text in pair for pair in zip(self.raw, self.texts, strict=True)]
        )[self.codes]

    def quote(self, text: str) -> str:
        return f"{text[:80]!r} in {self.table.place(self.mask(text), *self.positions)}"

    def settle(self, doubtful: list[str]) -> str:
        """Word the two ways to settle whether the `doubtful` values are classes."""
        given = self.scale.labels
        classes = [*given, *doubtful] if given else self.classes
        missing = [*(self.scale.missing or self.absent), *map(as_value, doubtful[:12])]
        fix = "If it means no answer, pass {missing}; if a class, {labels}" + IN_ORDER
        return advise("", fix, missing=missing, labels=if_few(classes))

    def unlisted(self) -> list[str]:
        """Return the texts that are none of the classes."""
        return [text for text in self.uses if text not in self.code_of]

    def match(self) -> np.ndarray:
        """Return the position in `classes` of every field, and refuse any other value."""
        if unknown := self.unlisted():
            cause = f"{self.quote(unknown[0])} is not one of the classes"
            raise refusal(
                cause, "{}. {}", listed(self.classes, 12), self.settle(unknown)
            )
        if self.n_absent:
            found = f"{listed(self.absent)} for no answer ({self.n_absent:,} fields)"
            self.table.note(f"Took {found}.")
        codes = np.array([self.code_of.get(text, -1) for text in self.texts])
        return narrow(codes, len(self.classes))[self.codes]
