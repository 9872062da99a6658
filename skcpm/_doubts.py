"""Refuse input that has two readings, unless the caller allows the unlikely one."""

from collections.abc import Collection
from typing import Any

from skcpm._checks import check_option
from skcpm._messages import Message, Option, Refusal

# What ``allow=`` takes. Those that are checks of a report have the check's code.
DOUBTS = (
    "copied_repeats",
    "counts_as_repeats",
    "items_are_positions",
    "noise_above_variance",
    "pooled_rows",
    "predictions_vary",
    "slider_as_classes",
    "stray_repeats",
    "stray_values",
    "swapped_answers",
    "swapped_columns",
    "wrong_scale",
)


def check_allow(allow: Any) -> tuple[str, ...]:
    """Return the names in `allow`, which may be one name, several or None."""
    names = (allow,) if isinstance(allow, str) else tuple(allow or ())
    for name in names:
        check_option("Each of allow", name, DOUBTS)
    return names


def refuse_unless_allowed(code: str, allowed: Collection[str], doubt: str) -> None:
    """Raise `doubt`, with the way for a caller who meant it, unless they took that way."""
    if code not in allowed:
        way = Option("allow", [*allowed, code])
        raise Refusal(Message("{} If all is as you meant, pass {}.", doubt, way))
