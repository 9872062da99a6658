"""Read fields that hold any number of labels, as a list or joined by some sign."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skcpm._checks import listed
from skcpm._data.columns import match_names
from skcpm._data.spelling import NO_NUMBER, as_classes, clean, loose_key
from skcpm._io.classes import parse_labels
from skcpm._io.ids import look_alikes
from skcpm._io.structures import answers_in, as_structure, as_text, leaves
from skcpm._io.table import Table
from skcpm._messages import refusal

_SURE_SIGNS = "|;\n,"  # From the least likely to be part of a label.
_OTHER_SIGNS = "+/& "  # These join labels only if the parts are known to be labels.
_MOST_LABELS = 200


class LabelSets(NamedTuple):
    """The distinct sets of labels in some columns, with None for no answer."""

    codes: np.ndarray  # The place in `sets` of each field: (n_rows, n_columns).
    sets: list[frozenset | None]
    classes: list[Any]

    def holds(self, label: Any, column: int = 0) -> Any:
        """Return 1 for each row whose set has `label`, and 0 for the other sets."""
        answers = [None if own is None else int(label in own) for own in self.sets]
        return pd.array(answers, dtype="Int8")[self.codes[:, column]]


def split_fields(
    table: Table, positions: list[int], labels: Collection[Any]
) -> tuple[np.ndarray, list[str], list[list[str]]]:
    """Return the number of each field's text, the distinct texts, and the labels in each."""
    fields = table.frame[positions].to_numpy(object).ravel()
    codes, distinct = pd.factorize(
        np.array([clean(as_text(v)) for v in fields], object)
    )
    texts, known = distinct.tolist(), [clean(label) for label in labels]
    plain = [text for text in texts if text and as_structure(text) is None]
    sign = _sign(plain, known)
    # A known label may itself hold the sign, as in "sad, not angry".
    whole = [re.escape(k) for k in sorted(known, key=len, reverse=True) if sign in k]
    piece = re.compile(rf"\s*({'|'.join([*whole, f'[^{sign}]+'])})", re.IGNORECASE)
    parts = []
    for text in texts:
        is_list = as_structure(text) is not None or text.startswith("c(")
        found = answers_in(text, ",") if is_list else piece.findall(text.strip("[]{}"))
        parts.append([part for part in (p.strip(" '\"") for p in found) if part])
    return codes.reshape(-1, len(positions)), texts, parts


def _sign(texts: list[str], known: list[str]) -> str:
    alone = {*map(loose_key, known or texts)}
    joined = [text for text in texts if not (known and loose_key(text) in alone)]
    for sign in _SURE_SIGNS + _OTHER_SIGNS:
        split = [text.split(sign) for text in joined if sign in text]
        if any(sign in _SURE_SIGNS or {*map(loose_key, s)} <= alone for s in split):
            return sign
    return "\0"


def read_label_sets(
    table: Table,
    positions: list[int],
    labels: Sequence[Any] | None,
    missing: Sequence[Any] | None,
) -> LabelSets:
    """Read the ratings of some columns as sets, and stop where a label is in doubt."""
    codes, texts, parts = split_fields(table, positions, labels or ())

    def quote(text: str) -> str:
        return f"{text[:80]!r} in {table.place(codes == texts.index(text), *positions)}"

    for text in texts:
        if len({path for path, _ in leaves(as_structure(text))}) > 1:
            fix = "Name its list of labels with {rating}. If each key is a label, pass "
            fix += "{layout='questions'}."
            raise refusal(f"{quote(text)} is a mapping, not a list.", fix)
    absent = _absent(table, positions, codes, texts, missing, labels or ())
    given = [[] if t in absent else own for t, own in zip(texts, parts, strict=True)]
    uses = Counter[str]()
    for own, count in zip(given, np.bincount(codes.ravel()), strict=True):
        uses.update(dict.fromkeys(own, count))
    classes = _infer_classes(uses) if labels is None else parse_labels(labels)
    found = match_names(list(uses), classes, headers=False)
    class_of = {text: classes[found[j]] for j, text in enumerate(uses) if j in found}
    for text, own in zip(texts, given, strict=True):
        if unknown := [part for part in own if part not in class_of]:
            known = listed(classes, 12)
            cause = f"{quote(text)} has {unknown[0]!r}, which is not one of {known}."
            raise refusal(cause, "Add it to {labels}, or the field to {missing}.")
    sets = [
        None if text in absent else frozenset(map(class_of.get, own))
        for text, own in zip(texts, given, strict=True)
    ]
    return LabelSets(codes, sets, classes)


def _absent(
    table: Table,
    positions: list[int],
    codes: np.ndarray,
    texts: list[str],
    missing: Sequence[Any] | None,
    labels: Collection[Any],
) -> set[str]:
    """Return the fields that mean no answer, where an empty one may also mean no label."""
    lists = [own for own in map(as_structure, texts) if own is not None]
    has_empty_lists = any(not list(leaves(own)) for own in lists)
    absent = set(map(clean, missing or ()))
    if missing is None:
        kept = {clean(label).lower() for label in labels}
        absent = {
            text for text in texts if text.lower() in NO_NUMBER - kept - {"", "none"}
        }
    if has_empty_lists:
        return absent | {""}
    if "" in texts and missing is None:
        rows = table.some_rows((codes == texts.index("")).any(axis=1))
        # Beside lists, or in a column of one rater's, a field may be blank since unrated.
        if lists or len(positions) > 1:
            raise refusal(
                f"There is no label, and no empty list either, in {rows}.",
                "If no label applied there, pass {missing=[]}; if it means no answer, "
                "{missing=['']}.",
            )
        remark = f"Took the empty field in {rows} for no to every label."
        table.note(remark, "If it means no answer, pass {missing=['']}.")
    return absent


def _infer_classes(uses: Counter[str]) -> list[Any]:
    if not uses:
        raise refusal("The rating columns hold no label.")
    if alike := look_alikes(uses, loose_key):
        by_use = {loose_key(text): text for text, _ in reversed(uses.most_common())}
        cause = f"{listed(alike)} may be one label or two."
        fix = "To merge them, pass {labels}; to keep them apart, list both there."
        raise refusal(
            cause, fix, labels=sorted(by_use.values()) if len(by_use) < 25 else None
        )
    n_once = sum(count == 1 for count in uses.values())
    if len(uses) > _MOST_LABELS or n_once > max(0.8 * uses.total(), 7):
        cause = f"There are {len(uses):,} labels, such as {listed(uses, 3)}: is this free text?"
        raise refusal(cause, "Name the column with {rating}, or list them in {labels}.")
    return sorted({*as_classes(uses)})
