"""Check arguments, and tell the caller what is wrong with them."""

import sys
import warnings
from collections.abc import Collection, Iterable
from importlib import import_module
from itertools import islice
from types import FrameType, ModuleType
from typing import Any

import numpy as np

from skcpm.exceptions import CPMWarning


def warn(message: str, category: type[Warning] = CPMWarning) -> None:
    """Give a warning that points at the first caller outside skcpm."""
    frame: FrameType | None = sys._getframe()
    level = 1
    ours = ("skcpm.", "contextlib")  # The latter runs our context managers.
    while frame and frame.f_globals.get("__name__", "").startswith(ours):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def check_option(name: str, value: Any, options: Collection[Any]) -> None:
    """Refuse a `value` that is not one of `options`."""
    if not any(isinstance(value, type(o)) and value == o for o in options):
        raise ValueError(f"{name} must be one of {listed(options, 20)}; got {value!r}.")


def listed(values: Iterable[Any], most: int = 8) -> str:
    """Quote the first few `values` for a message."""
    first = islice(values, most + 1)
    head = [v.item() if isinstance(v, np.generic) else v for v in first]
    return ", ".join(map(repr, head[:most])) + (", ..." if len(head) > most else "")


def import_extra(module: str, *, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or name the extra that installs it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f"{purpose} needs {module.partition('.')[0]}, which skcpm's {extra!r} "
            f'extra installs. In a clone of skcpm, run: pip install ".[{extra}]"'
        ) from error


def counted(n: int, noun: str) -> str:
    """Return "1 item" or "1,000 items"."""
    plural = "es" if noun.endswith("s") else "s"
    return f"1 {noun}" if n == 1 else f"{n:,} {noun}{plural}"
