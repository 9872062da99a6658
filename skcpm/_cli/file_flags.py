"""The flags that describe a file of ratings, of features or of predictions."""

from argparse import SUPPRESS
from collections.abc import Callable

from skcpm._cli.arguments import Command, Flags, condition

_SEPARATORS = {"\\t": "\t", "tab": "\t", "space": " "}


def add_ratings_flags(command: Command) -> None:
    """Add the flags that become arguments of `read_ratings`."""
    _add_columns(Flags(command, "other columns of RATINGS"))
    _add_scale(Flags(command, "the rating scale"))
    _add_format(Flags(command, "how RATINGS is written, if that is in doubt"))


def add_second_file_flags(
    command: Command, name: str, *, by_rater: bool = True
) -> None:
    """Add the flags for the file `name`, such as ``--items-sheet`` for "ITEMS"."""
    own = f"--{name.lower()}-"
    add = Flags(
        command,
        f"how {name} is written",
        f"Also {own}sep, {own}decimal, {own}encoding, {own}sheet, {own}header-row and "
        f"{own}skip-rows, as for RATINGS.",
    )
    add(f"{own}item COL...", "its item columns, if named otherwise than in RATINGS")
    if by_rater:
        add(f"{own}rater COL", "likewise, its rater column")
        add(f"{own}order COL", "likewise, its order column")
    add(f"{own}question COL...", "likewise, its column of questions")
    add(f"{own}where COL=VALUE...", "keep only these of its rows", type=condition)
    _add_format(lambda usage, _, **rest: add(own + usage[2:], SUPPRESS, **rest))


def add_answer_map(add: Flags) -> None:
    """Add the flag that says which class a model's word stands for."""
    help = "the class of each word that is not spelt as one, such as PASS=1"
    add("--answer-map WORD=CLASS...", help, type=condition)


def _add_columns(add: Flags) -> None:
    add("--rater COL", "who rated (default: rater or rater_id, if there is one)")
    no_rater = {"dest": "rater", "action": "store_const", "const": False}
    add("--no-rater", "count all the ratings of an item as repeats", **no_rater)
    add(
        "--item COL...",
        "what was rated, in one column or several (default: item or item_id)",
    )
    add(
        "--rating COL...",
        'the rating (default: rating); several are repeats, and "t*" finds t1 and t2',
    )
    add("--group COL", "a unit that holds several items, such as a patient")
    add("--order COL", "when: a session, a trial or a date")
    add("--question COL...", "which question a row answers; each gets its own analysis")
    add(
        "--layout NAME",
        "what a --rating column holds: long (a rating or a repeat; the default), raters, "
        "items, counts, lists, questions, multilabel or crosstab",
        choices=[
            "long",
            "raters",
            "items",
            "counts",
            "lists",
            "questions",
            "multilabel",
            "crosstab",
        ],
        default="long",
    )
    add("--pattern TEXT", 'how column names hold ids, such as "{rater}_{question}"')
    add("--ignore COL...", "columns that hold neither ratings nor tasks")
    add(
        "--where COL=VALUE...",
        "keep only these rows; name a column again to allow another value",
        type=condition,
    )
    add(
        "--match-ids",
        "whether R07 and r07, or 007 and 7, are two ids or one",
        choices=["exact", "loose"],
    )


def _add_scale(add: Flags) -> None:
    help = "the ratings are numbers on a slider, not classes"
    add("--continuous", help, action="store_true")
    add("--labels CLASS...", "every class, from lowest to highest")
    add(
        "--weights",
        "give a near miss on an ordinal scale some credit",
        choices=["linear", "quadratic"],
    )
    add("--missing [VALUE...]", "the values that mean no answer, besides an empty one")
    add(
        "--bins N...",
        "or cut a slider into classes: N equal bins, or at the edges given",
        type=float,
    )
    ends = {"metavar": ("LOW", "HIGH"), "nargs": 2, "type": float}
    add("--bin-range", "the ends of the scale, for --bins N", **ends)


def _add_format(add: Callable[..., None]) -> None:
    add("--sep CHAR", 'the separator, such as ";" or tab', type=_separator)
    add("--decimal CHAR", 'the decimal sign: "." or ","', choices=[".", ","])
    add("--encoding NAME", "such as cp1251 or shift_jis")
    add(
        "--sheet NAME",
        "the sheets of a workbook; * stands for any text",
        action="append",
    )
    add("--header-row ROW...", "the rows of column names, from 1; 0 for none", type=int)
    add("--skip-rows [ROW...]", "rows below the header that are not data", type=int)
    help = "tell columns of one name apart, as NAME #1, NAME #2, ..."
    add("--number-columns", help, action="store_const", const=True)


def _separator(text: str) -> str:
    return _SEPARATORS.get(text, text)
