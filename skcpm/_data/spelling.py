"""Which ways of writing a name or a number mean the same."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

# What R, pandas, SPSS, SQL and spreadsheets write for no value, in lower case.
NO_NUMBER = frozenset(
    {"na", "n/a", "#n/a", "<na>", "nan", "null", "#null!", "\\n", "."}
)
# Lower-case "none" is left out: people choose it as a class, and no program writes it.
NO_VALUE = re.compile(r"None|(?i:na|n/a|#n/a|<na>|nan|null|#null!|\\n|\.|-+)")
SHEET_ERROR = re.compile(r"#(DIV/0!|VALUE!|REF!|NAME\?|NUM!|SPILL!)")
NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,3})?")
# With the halves of a character that JSON holds where a text was cut short.
_INVISIBLE = re.compile("[\u200b\u200e\u200f\u2060\ufeff\ud800-\udfff]|\x1b\\[[0-9;]*m")


def clean(value: object) -> str:
    """Return a value as text, less the differences that no reader can see."""
    text = value if isinstance(value, str) else _as_text(value)
    if not (text.isascii() and text.isprintable()):
        text = _INVISIBLE.sub("", text).replace("\xa0", " ")
        text = unicodedata.normalize("NFC", text)
    return text.strip()


def _as_text(value: object) -> str:
    if isinstance(value, bytes):
        text = value.decode(errors="replace")  # Binary ids must stay distinct.
        is_text = "\ufffd" not in text and text.replace("\n", "").isprintable()
        return text if is_text and text == text.strip() else f"0x{value.hex()}"
    if isinstance(value, np.bool_ | bool):
        return str(bool(value))
    return "" if pd.api.types.is_scalar(value) and pd.isna(value) else str(value)


def loose_key(text: str) -> str:
    """Give one key to values that differ by case, spacing, width or a full stop."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    return " ".join(folded.split()).removesuffix(".")


def name_key(name: str) -> str:
    """Give one key to the headers ``item_id``, ``Item ID`` and ``itemId``."""
    key = loose_key(clean(name)).removeprefix("#")
    return re.sub(r"[\s_]|(?<=[a-z])-(?=[a-z])", "", key)  # Never a minus sign.


def plain_digits(text: str) -> str:
    """Rewrite full-width digits and the typographic minus sign in ASCII."""
    if text.isascii():
        return text
    return text.translate(_ASCII_DIGITS)


_ASCII_DIGITS = str.maketrans(
    "０１２３４５６７８９．，＋－−–\u202f", "0123456789.,+--- "
)


def as_number(text: str) -> int | float | None:
    """Return the number that `text` spells with a decimal point, exactly if it is whole."""
    text = plain_digits(text)
    if len(text) > 400 or not NUMBER.fullmatch(text):
        return None
    number = Decimal(text)
    if abs(number) >= 2**63:
        return None
    return int(number) if number == number.to_integral_value() else float(number)


def as_value(label: object) -> int | float | str:
    """Return one label as a number if it spells one, and otherwise as text."""
    number = as_number(clean(label))
    return clean(label) if number is None else number


def as_classes(labels: Iterable[object]) -> list[Any]:
    """Return `labels` as numbers if all are, and otherwise as text."""
    values = list(map(as_value, labels))
    return list(map(str, values)) if str in map(type, values) else values
