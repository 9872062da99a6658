"""Which class a model's word stands for."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from skcpm._checks import listed
from skcpm._data.columns import match_names
from skcpm._data.spelling import as_value, clean, loose_key
from skcpm._messages import refusal

# Markdown, quotes and brackets round a word, and the signs that tokenizers write for a space.
_DRESSING = re.compile(r"""^[\s*_`"'“\[(▁Ġ]+|[\s*_`"'”\]).,:;!]+$""")
_TRUTH = ("false", "true")
_PAIRS = ((0, 1), ("no", "yes"))


def bare(text: str) -> str:
    """Return ``**Yes.**`` as ``Yes``."""
    return _DRESSING.sub("", text) if len(text) < 200 else text


def as_class_names(
    texts: Sequence[str], labels: Sequence[Any], answer_map: Mapping[Any, Any]
) -> list[str]:
    """Spell each text as its class is spelt. One that is no class stays as it is."""
    names = list(map(clean, labels))
    meanings = _truth_values(names) | dict(zip(names, names, strict=True))
    spelt = list(texts)
    for words in (meanings, _checked(answer_map, meanings, names)):
        for forms in (list(map(bare, texts)), texts):  # The later has the last word.
            found, classes = (
                match_names(forms, list(words), headers=False),
                [*words.values()],
            )
            for j, k in found.items():
                spelt[j] = classes[k]
    return spelt


def _truth_values(names: list[str]) -> dict[str, str]:
    """Match true and false to 1 and 0, or yes and no, whichever side has them."""
    own = {as_value(loose_key(name)): name for name in names}
    found: dict[str, str] = {}
    for pair in _PAIRS:
        for ours, theirs in ((pair, _TRUTH), (_TRUTH, pair)):
            # On a scale from 0 to 4, true is not 1.
            if own.keys() & {*theirs} or (0 in ours and not own.keys() <= {*ours}):
                continue
            found |= {
                str(b): own[a] for a, b in zip(ours, theirs, strict=True) if a in own
            }
    return found


def _checked(
    given: Mapping, meanings: dict[str, str], names: list[str]
) -> dict[str, str]:
    words, targets = list(map(clean, given)), list(map(clean, given.values()))
    found, classes = (
        match_names(targets, list(meanings), headers=False),
        [*meanings.values()],
    )
    for j, target in enumerate(targets):
        if target and j not in found:
            cause = f"{target!r} is not one of the classes {listed(names, 12)}."
            raise refusal(cause, "Map each word to one of them in {answer_map}.")
    return {
        word: classes[found[j]] if j in found else "" for j, word in enumerate(words)
    }
