"""The arguments of each command. Imports nothing heavy, so that --help is instant."""

from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from pathlib import Path
from typing import Any

from skcpm import __version__

_SEPARATORS = {"\\t": "\t", "tab": "\t", "space": " "}
_MANY: dict[str, Any] = {"nargs": "+", "action": "extend"}
_ANY: dict[str, Any] = {"nargs": "*", "action": "extend"}


def build_parser() -> ArgumentParser:
    """Return the parser of the ``skcpm`` command."""
    parser = ArgumentParser(
        prog="skcpm",
        description="Tell a model's error from the noise in human judgements.",
        epilog="Start with: skcpm demo",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"skcpm {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, title="commands")
    for name, files, add_own, purpose in (
        (
            "demo",
            "",
            _add_demo,
            "see a report on a simulated study, with no files or network",
        ),
        (
            "reliability",
            "RATINGS ",
            None,
            "measure how well raters agree with themselves and each other",
        ),
        (
            "score",
            "RATINGS [PREDICTIONS] ",
            _add_score,
            "score a model's stored predictions against the noise ceiling",
        ),
        (
            "evaluate",
            "RATINGS ",
            _add_evaluate,
            "cross-validate the default model on your ratings",
        ),
    ):
        command = commands.add_parser(
            name,
            prog=f"skcpm {name}",
            usage=f"%(prog)s {files}[options]",
            help=purpose,
            description=f"{purpose[0].upper()}{purpose[1:]}.",
            allow_abbrev=False,
        )
        if files:
            command.add_argument(
                "ratings",
                type=Path,
                metavar="RATINGS",
                help="a CSV, TSV, xlsx or Parquet file",
            )
        if add_own:
            add_own(command)
        if files:
            _add_columns(command.add_argument_group("columns of RATINGS").add_argument)
            _add_scale(command.add_argument_group("the rating scale").add_argument)
            _add_format(
                command.add_argument_group(
                    "how RATINGS is written, if that is in doubt"
                ).add_argument
            )
        _add_report(command.add_argument_group("the report").add_argument, bool(files))
    return parser


def _add_columns(add: Callable[..., Any]) -> None:
    add("--rater", metavar="COL", help="who rated (default: rater, if there is one)")
    add(
        "--no-rater",
        dest="rater",
        action="store_const",
        const=False,
        help="count all the ratings of an item as repeats",
    )
    add(
        "--item",
        metavar="COL",
        **_MANY,
        help="what was rated; several columns can identify it together (default: item)",
    )
    add(
        "--rating",
        metavar="COL",
        **_MANY,
        help='the rating (default: rating); several are repeats, and "t*" finds t1 and t2',
    )
    add(
        "--group",
        metavar="COL",
        help="a unit that holds several items, such as a patient",
    )
    add("--order", metavar="COL", help="when: a session, a trial or a date")
    add(
        "--layout",
        choices=["long", "raters", "items", "counts"],
        default="long",
        help="a --rating column is a repeat (long), a rater, an item, or one class of votes",
    )
    add(
        "--pattern",
        metavar="TEXT",
        help='how column names hold ids, such as "{item}_t{order}"',
    )
    add(
        "--ignore",
        metavar="COL",
        **_MANY,
        help="columns that hold no ratings, in a wide layout",
    )
    add(
        "--where",
        metavar="COL=VALUE",
        type=_condition,
        **_MANY,
        help="keep only these rows; name a column again to allow another value",
    )
    add(
        "--match-ids",
        choices=["exact", "loose"],
        help="whether R07 and r07, or 007 and 7, are two ids or one",
    )


def _add_scale(add: Callable[..., Any]) -> None:
    add(
        "--labels", metavar="CLASS", **_MANY, help="every class, from lowest to highest"
    )
    add(
        "--weights",
        choices=["linear", "quadratic"],
        help="give a near miss on an ordinal scale some credit",
    )
    add(
        "--missing",
        metavar="VALUE",
        **_ANY,
        help="the values that mean no answer, besides an empty cell",
    )
    add(
        "--bins",
        metavar="N",
        type=float,
        **_MANY,
        help="cut a continuous rating into N equal bins, or at the edges given",
    )
    add(
        "--bin-range",
        metavar=("LOW", "HIGH"),
        type=float,
        nargs=2,
        help="the ends of the scale, for --bins N",
    )


def _add_format(add: Callable[..., Any], prefix: str = "") -> None:
    def option(name: str, help: str, **settings: Any) -> None:
        add(f"--{prefix}{name}", help=SUPPRESS if prefix else help, **settings)

    option(
        "sep",
        'the separator, such as ";" or tab',
        metavar="CHAR",
        type=lambda text: _SEPARATORS.get(text, text),
    )
    option(
        "decimal", 'the decimal sign: "." or ","', metavar="CHAR", choices=[".", ","]
    )
    option("encoding", "such as cp1251 or shift_jis", metavar="NAME")
    option("sheet", "the sheet of a workbook", metavar="NAME")
    option(
        "header-row", "the row of column names, counted from 1", metavar="ROW", type=int
    )
    option(
        "skip-rows",
        "rows below the header that are not data",
        metavar="ROW",
        type=int,
        **_ANY,
    )


def _add_second_file(command: ArgumentParser, name: str, prefix: str) -> None:
    add = command.add_argument_group(
        f"how {name} is written",
        f"Also --{prefix}sep, --{prefix}decimal, --{prefix}encoding, --{prefix}sheet, "
        f"--{prefix}header-row and --{prefix}skip-rows, as for RATINGS.",
    ).add_argument
    add(
        f"--{prefix}item",
        metavar="COL",
        **_MANY,
        help="its item columns, if named otherwise than in RATINGS",
    )
    add(f"--{prefix}rater", metavar="COL", help="likewise, its rater column")
    add(f"--{prefix}order", metavar="COL", help="likewise, its order column")
    add(
        f"--{prefix}where",
        metavar="COL=VALUE",
        type=_condition,
        **_MANY,
        help="keep only these of its rows",
    )
    _add_format(add, prefix)


def _add_report(add: Callable[..., Any], has_files: bool) -> None:
    add(
        "--json",
        action="store_true",
        help="print JSON, and nothing else, on standard output",
    )
    add(
        "--html",
        metavar="FILE",
        type=Path,
        help="also write a self-contained page with plots",
    )
    if has_files:
        add(
            "--cluster",
            choices=["item", "both"],
            default="item",
            help="intervals cover new items (default), or both new items and new raters",
        )
        add(
            "--confidence-level",
            metavar="P",
            type=_level,
            default=0.95,
            help="of the intervals (default: 0.95)",
        )


def _add_seed(add: Callable[..., Any]) -> None:
    add(
        "--seed",
        metavar="N",
        type=_whole(0, 2**32 - 1),
        default=0,
        help="the same seed gives the same report (default: 0)",
    )


def _add_demo(command: ArgumentParser) -> None:
    _add_seed(command.add_argument)


def _add_score(command: ArgumentParser) -> None:
    command.add_argument(
        "predictions",
        type=Path,
        nargs="?",
        metavar="PREDICTIONS",
        help="a file with a row per item, or per rater and item (default: RATINGS itself)",
    )
    group = command.add_argument_group(
        "columns of PREDICTIONS",
        "By default, probabilities in columns named for the classes, like p_yes and p_no.",
    )
    add = group.add_mutually_exclusive_group().add_argument
    add(
        "--proba",
        metavar="COL",
        **_MANY,
        help="probabilities, one column for each class",
    )
    add(
        "--logits", metavar="COL", **_MANY, help="logits or log-probabilities, likewise"
    )
    add(
        "--sample-counts",
        metavar="COL",
        **_MANY,
        help="how often the model gave each class, likewise",
    )
    add(
        "--samples",
        metavar="COL",
        **_MANY,
        help="sampled answers: several columns, or several rows for each id",
    )
    group.add_argument(
        "--predictions-missing",
        metavar="VALUE",
        **_ANY,
        help="the sampled answers that mean no answer",
    )
    _add_second_file(command, "PREDICTIONS", "predictions-")
    _add_estimand(command.add_argument_group("what is estimated").add_argument)


def _add_evaluate(command: ArgumentParser) -> None:
    add = command.add_argument_group("the model").add_argument
    add(
        "--item-features",
        metavar="ITEMS",
        type=Path,
        help="a file with a row of features for each item",
    )
    add(
        "--features",
        metavar="COL",
        **_MANY,
        help="columns of ITEMS or RATINGS (default: the numeric columns of ITEMS)",
    )
    add(
        "--folds",
        metavar="N",
        type=_whole(2, 10_000),
        default=5,
        help="folds of whole items (default: 5)",
    )
    add(
        "--jobs",
        metavar="N",
        type=_whole(-1, 10_000),
        default=-1,
        help="folds to fit at once (default: one for each core)",
    )
    _add_seed(add)
    _add_second_file(command, "ITEMS", "items-")
    _add_estimand(command.add_argument_group("what is estimated").add_argument)


def _add_estimand(add: Callable[..., Any]) -> None:
    add(
        "--cells",
        choices=["all", "repeated"],
        default="all",
        help="score the model on all rater-item pairs (default), or only on the repeated ones",
    )
    add(
        "--agreement",
        choices=["within_rater", "between_raters"],
        default="within_rater",
        help="the ceiling: a rater with themself (default), or with the others",
    )


def _condition(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals) or name[-1] in "!<>" or value.startswith("="):
        raise ArgumentTypeError(
            f"expected COL=VALUE, such as task=sentiment; got {text!r}"
        )
    return name, value


def _whole(low: int, high: int) -> Callable[[str], int]:
    def integer(text: str) -> int:
        if not low <= int(text) <= high:
            raise ArgumentTypeError(f"expected {low} to {high}; got {text}")
        return int(text)

    return integer


def _level(text: str) -> float:
    try:
        if 0 < float(text) < 1:
            return float(text)
    except ValueError:
        pass
    raise ArgumentTypeError(
        f"expected a number between 0 and 1, such as 0.95; got {text!r}"
    )
