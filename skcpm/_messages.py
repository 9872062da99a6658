"""Messages that name options, in a form that the command can spell as flags.

A `Message` is a string, spelled for Python, that also keeps the values it was made from.
So ``Option("labels", [1, 2])`` reads ``labels=[1, 2]`` in an exception and
``--labels 1 2`` in the command, and a user's own text is never rewritten.
"""

from ast import literal_eval
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from string import Formatter
from typing import Any, NamedTuple, Self


@dataclass(frozen=True)
class Option:
    """An argument that a message names, with the value that it suggests, if any."""

    name: str
    value: Any = ...  # None shows as ``name=``, for the user to fill in.
    # The table that it describes, if not the ratings: "items" or "predictions".
    table: str | None = None

    def __str__(self) -> str:
        if self.value is ...:
            return self.name
        return f"{self.name}={'' if self.value is None else repr(self.value)}"


class Choice(Option):
    """An option whose value is one of a few keywords, quoted as in the manual."""

    def __str__(self) -> str:
        return super().__str__().replace("'", '"')


class Either(NamedTuple):
    """Advice that differs between Python and the command by more than its spelling."""

    python: str
    command: str = ""

    def __str__(self) -> str:
        return self.python


class Message(str):
    """Text made by ``template.format(*values)``, which remembers both.

    The template must be a literal, never an f-string: users' text may hold braces, so
    it goes in `values`. Combine messages with ``+`` or `joined`, or pass one as a value
    of another. `str` and f-strings keep the text and lose the options.

    >>> Message("{!r} is unknown. Pass {}.", "a{b", Option("labels", ["a{b", "c"]))
    "'a{b' is unknown. Pass labels=['a{b', 'c']."
    """

    template: str
    values: tuple[Any, ...]

    def __new__(cls, template: str, *values: Any) -> Self:
        self = super().__new__(cls, template.format(*values))
        self.template, self.values = template, values
        return self

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.template, *self.values

    def __add__(self, other: str) -> "Message":
        return Message("{}{}", self, other)

    def __radd__(self, other: str) -> "Message":
        return Message("{}{}", other, self)


NOT_ANSWERS = Message(
    "Probabilities are scored by {}; for a verdict, cut them at a threshold first.",
    Either("cpm_report", "`skcpm score`"),
)


def message_of(raised: BaseException | str) -> str:
    """Return the text of an error or a warning, with its options if it has any.

    ``str(raised)`` stays a plain string, which is all that some serializers take.
    """
    match getattr(raised, "args", None):
        case (Message() as message,):
            return message
    return str(raised)


def joined(parts: Iterable[str | None], separator: str = " ") -> Message:
    """Join the `parts` that are not empty, and keep their options."""
    kept = [part for part in parts if part]
    return Message(separator.join(["{}"] * len(kept)), *kept)


def replace_options(message: Any, change: Callable[[Option | Either], Any]) -> Any:
    """Return `message` with each `Option` and `Either` replaced by ``change(it)``."""
    if isinstance(message, Option | Either):
        return change(message)
    if not isinstance(message, Message):
        return message
    values = (replace_options(value, change) for value in message.values)
    return Message(message.template, *values)


def replace_text(message: Any, old: str, new: str) -> Any:
    """Return `message` with `old` replaced in its words, and not in its options."""
    if isinstance(message, Message):
        values = (replace_text(value, old, new) for value in message.values)
        return Message(message.template, *values)
    return message.replace(old, new) if isinstance(message, str) else message


def advise(cause: str, fix: str, /, *values: Any, **suggested: Any) -> Message:
    """Return `cause`, then `fix`: a literal template whose named fields are options.

    `cause` is any text. In `fix`, ``{}`` takes the next of `values`, and ``{name}``
    suggests the value of that keyword, if there is one.

    >>> fix = "Pass {missing}, {decimal=','} or {labels}."
    >>> advise("It holds -9.", fix, missing=[-9])
    "It holds -9. Pass missing=[-9], decimal=',' or labels=."
    """
    rest, template, fields = iter(values), "", []
    for text, field, _, _ in Formatter().parse(fix):
        template += "{}{}"
        name, _, literal = (field or "").partition("=")
        option = Option(name, literal_eval(literal) if literal else suggested.get(name))
        fields += [text, option if name else "" if field is None else next(rest)]
    return joined([cause, Message(template, *fields)])


class Refusal(ValueError):
    """An error that skcpm has explained, unlike one from a library that it calls."""


def refusal(cause: str, fix: str = "", /, *values: Any, **suggested: Any) -> Refusal:
    """Return the error to raise, with the message that `advise` makes."""
    return Refusal(advise(cause, fix, *values, **suggested))
