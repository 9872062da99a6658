"""Declare a flag as its usage reads, and convert the values of flags."""

from argparse import ArgumentParser, ArgumentTypeError, RawDescriptionHelpFormatter
from collections.abc import Callable
from os.path import expanduser
from pathlib import Path
from textwrap import fill
from typing import Any

#: The flags that name a file to write. Each is checked before the command starts.
OUTPUTS = ("html", "table", "out", "save_predictions")


class Command(ArgumentParser):
    """A command whose help opens with its `common` flags, and ends with an `example`."""

    def __init__(self, *, common: str, example: str, **settings: Any) -> None:
        super().__init__(
            epilog=f"example:\n  {example}",
            formatter_class=RawDescriptionHelpFormatter,
            allow_abbrev=False,
            **settings,
        )
        self.common_flags = common.split()
        self.common_group = self.add_argument_group("common options")


class Flags:
    """A titled group of a command's flags."""

    def __init__(
        self,
        command: Command,
        title: str,
        description: str | None = None,
        *,
        exclusive: bool = False,
    ) -> None:
        self._command = command
        group = command.add_argument_group(title, description and fill(description, 76))
        self._group = group.add_mutually_exclusive_group() if exclusive else group

    def __call__(self, usage: str, help: str, **settings: Any) -> None:
        """Add ``--flag``, ``--flag VALUE``, ``--flag VALUE...`` or ``--flag [VALUE...]``."""
        flag, _, value = usage.partition(" ")
        if "..." in value:
            settings |= {"nargs": "*" if value[0] == "[" else "+", "action": "extend"}
        if value:
            settings["metavar"] = value.strip("[.]")
        is_common = flag in self._command.common_flags
        group = self._command.common_group if is_common else self._group
        action = group.add_argument(flag, help=help, **settings)
        if action.dest in OUTPUTS and self._command.get_default("force") is None:
            help = "replace a file that is not an unedited output, but never an input"
            self("--force", help, action="store_true")


def path(text: str) -> Path:
    """Expand a ``~`` that the shell left alone, as in ``--html=~/page.html``."""
    return Path(expanduser(text))


def condition(text: str) -> tuple[str, str]:
    """Split ``COL=VALUE``."""
    name, equals, value = text.partition("=")
    if not (name and equals) or name[-1] in "!<>" or value.startswith("="):
        raise ArgumentTypeError(
            f"expected COL=VALUE, such as task=sentiment; got {text!r}"
        )
    return name, value


def whole(low: int, high: int) -> Callable[[str], int]:
    """Return a converter to an integer from `low` to `high`."""

    def integer(text: str) -> int:
        if not low <= int(text) <= high:
            raise ArgumentTypeError(f"expected {low} to {high}; got {text}")
        return int(text)

    return integer


def fraction(text: str) -> float:
    """Convert a number strictly between 0 and 1."""
    if not 0 < float(text) < 1:
        raise ArgumentTypeError(
            f"expected a number between 0 and 1, such as 0.95; got {text!r}"
        )
    return float(text)
