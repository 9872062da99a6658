"""The commands and their own flags. Imports nothing heavy, so that --help is instant."""

from argparse import ArgumentParser

from skcpm import __version__
from skcpm._cli.arguments import Command, Flags, fraction, path, whole
from skcpm._cli.file_flags import (
    add_answer_map,
    add_ratings_flags,
    add_second_file_flags,
)

_ENDINGS = ".csv, .xlsx or .parquet"


def build_parser() -> ArgumentParser:
    """Return the parser of the ``skcpm`` command."""
    parser = ArgumentParser(
        prog="skcpm",
        description="Tell a model's error from the noise in human judgements.",
        epilog="Each command has its own --help. Start with: skcpm demo",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"skcpm {__version__}")
    commands = parser.add_subparsers(
        dest="command",
        required=True,
        title="commands",
        metavar="COMMAND",
        parser_class=Command,
    )
    for usage, declare, purpose in _COMMANDS:
        name = usage.split()[0]
        common, example = _HELP[name]
        command = commands.add_parser(
            name,
            prog=f"skcpm {name}",
            usage=f"skcpm {usage} [options]",
            help=purpose,
            description=f"{purpose[0].upper()}{purpose[1:]}.",
            common=common,
            example=f"skcpm {name} {example}",
        )
        if "RATINGS" in usage:
            command.add_argument(
                "ratings",
                type=path,
                nargs="+" if "RATINGS..." in usage else None,
                metavar="RATINGS",
                help="CSV, JSON, xlsx, Parquet, SPSS or Stata: a file, folder or pattern",
            )
        # Commands that write a table have no flags for a report.
        command.set_defaults(json=False, html=None, table=None, details=False)
        declare(command)
    return parser


def _demo(command: Command) -> None:
    add = Flags(command, "the report")
    _add_seed(add)
    _add_outputs(add)


def _reliability(command: Command) -> None:
    add_ratings_flags(command)
    _add_report(Flags(command, "the report"))


def _reliability_alone(command: Command) -> None:
    _reliability(command)
    _add_measures(Flags(command, "the best possible scores"))


def _score(command: Command) -> None:
    command.add_argument(
        "predictions",
        type=path,
        nargs="?",
        metavar="PREDICTIONS",
        help="a file with a row per item, or per rater and item (default: RATINGS itself)",
    )
    add = Flags(
        command,
        "columns of PREDICTIONS",
        "By default, probabilities in columns named for the classes, like p_yes and p_no.",
        exclusive=True,
    )
    add("--proba COL...", "probabilities, one column for each class")
    add("--logits COL...", "logits, likewise")
    add(
        "--log-proba COL...",
        "log-probabilities: likewise, of the chosen class, or top tokens",
    )
    add("--sample-counts COL...", "how often the model gave each class, likewise")
    add("--samples COL...", "sampled answers: several columns, or several rows an id")
    add("--predicted COL", "with --continuous: the predicted rating")
    add = Flags(command, "sampled answers")
    add("--predictions-missing [VALUE...]", "the answers that mean no answer")
    add_answer_map(add)
    add_second_file_flags(command, "PREDICTIONS")
    _add_estimand(Flags(command, "what is estimated"))
    _reliability(command)


def _judge(command: Command) -> None:
    command.add_argument(
        "answer_file",
        type=path,
        metavar="ANSWERS",
        help="a file with a column for each judge, or a row for each judge and item",
    )
    add = Flags(command, "the judges")
    add(
        "--answers COL...",
        "columns of answers (default: those that hold classes or scores)",
    )
    add(
        "--judge COL...",
        "the columns that name the judge (default: judge or model, if any)",
    )
    add(
        "--answers-missing [VALUE...]",
        "the values that mean no answer, and not a wrong one",
    )
    add_answer_map(add)
    help = (
        "the share of the raters' kappa that a judge may lack and pass (default: 0.15)"
    )
    add("--margin SHARE", help, type=float, default=0.15)
    add_second_file_flags(command, "ANSWERS", by_rater=False)
    _reliability(command)


def _evaluate(command: Command) -> None:
    add = Flags(command, "the model")
    add("--item-features ITEMS", "a file with a row of features per item", type=path)
    add(
        "--features COL...",
        "columns of ITEMS or RATINGS (default: the numeric columns of ITEMS)",
    )
    folds, jobs = whole(2, 10_000), whole(-1, 10_000)
    add("--folds N", "folds of whole items (default: 5)", type=folds, default=5)
    add("--jobs N", "folds to fit at once (default: one a core)", type=jobs, default=-1)
    _add_text_model(add)
    _add_seed(add)
    help = "also tell whether more items, raters or repeats would help most (slower)"
    add("--learning-curve", help, action="store_true")
    help = "also write the held-out predictions, for `skcpm score`"
    add("--save-predictions FILE", f"{help} ({_ENDINGS})", type=path)
    add_second_file_flags(command, "ITEMS")
    _add_estimand(Flags(command, "what is estimated"))
    _reliability(command)


def _predict(command: Command) -> None:
    add = Flags(command, "the model")
    help = "a file with a row of features per item, rated or not"
    add("--item-features ITEMS", help, type=path, required=True)
    add("--features COL...", "columns of ITEMS (default: the numeric ones)")
    _add_text_model(add)
    _add_seed(add)
    _add_allow(add)
    add = Flags(command, "the predictions")
    add("--out FILE", f"where to write them ({_ENDINGS})", type=path, required=True)
    help = "predict for each rater (default: for the average rater)"
    add("--per-rater", help, action="store_true")
    add_second_file_flags(command, "ITEMS")
    add_ratings_flags(command)


def _label(command: Command) -> None:
    add = Flags(command, "the labels")
    add("--out FILE", f"where to write them ({_ENDINGS})", type=path, required=True)
    add(
        "--kind",
        "the model of the raters: for an ordered scale, for any classes, or (default) "
        "whichever predicts better",
        choices=["graded", "confusion", "auto"],
        default="auto",
    )
    add_ratings_flags(command)


def _add_text_model(add: Flags) -> None:
    help = (
        "also embed text with this sentence-transformers model, from a hub or a folder"
    )
    add("--text-model NAME", help)


def _add_allow(add: Flags) -> None:
    help = "go on despite a doubt about the input; its error gives the name"
    add("--allow NAME...", help)


def _add_seed(add: Flags) -> None:
    help = "the same seed gives the same result (default: 0)"
    add("--seed N", help, type=whole(0, 2**32 - 1), default=0)


def _add_estimand(add: Flags) -> None:
    add(
        "--cells",
        "score the model on all rater-item pairs, or only on the repeated ones; by default "
        "on all, unless the repeated ones are unlike the rest",
        choices=["auto", "all", "repeated"],
        default="auto",
    )
    add(
        "--agreement",
        "the ceiling: a rater with themself (default), or with the others",
        choices=["within_rater", "between_raters"],
        default="within_rater",
    )
    _add_measures(add, "total_variation", "jensen_shannon")


def _add_measures(add: Flags, *more: str) -> None:
    add(
        "--measures NAME...",
        "any of %(choices)s (default: accuracy and, with two classes, roc_auc)",
        choices=["accuracy", "roc_auc", "f1", "log_loss", "majority_accuracy", *more],
    )


def _add_report(add: Flags) -> None:
    _add_outputs(add)
    help = (
        "also report on each subgroup: a column of any file given; several are crossed"
    )
    add("--by COL...", help)
    add(
        "--cluster",
        "intervals cover new items, or both new items and new raters; by default, those "
        "between ten or more raters cover both",
        choices=["auto", "item", "both"],
        default="auto",
    )
    add(
        "--stopping",
        "whether ratings were added because of earlier answers (default: tell from the data)",
        choices=["auto", "answers", "planned"],
        default="auto",
    )
    add(
        "--first-ratings N",
        "use only each item's first N ratings",
        type=whole(2, 10**9),
    )
    _add_allow(add)
    help = "of the intervals (default: 0.95)"
    add("--confidence-level P", help, type=fraction, default=0.95)


def _add_outputs(add: Flags) -> None:
    add(
        "--details",
        "also print every measure and table, and the methods",
        action="store_true",
    )
    add("--json", "print nothing but JSON on standard output", action="store_true")
    add("--html FILE", "also write a self-contained page with plots", type=path)
    help = "also write the main table for a paper (.tex or .md), or as .csv or .xlsx"
    add("--table FILE", help, type=path)


# Each command's usage, the function that declares its flags, and its purpose. The
# function of the same name in commands.py runs it.
_COMMANDS = [
    ("demo", _demo, "see a report on a simulated study, with no files or network"),
    (
        "reliability RATINGS...",
        _reliability_alone,
        "measure how well raters agree with themselves and each other",
    ),
    (
        "label RATINGS... --out FILE",
        _label,
        "settle each item's label from its ratings, and say how certain it is",
    ),
    (
        "score RATINGS [PREDICTIONS]",
        _score,
        "score a model's stored predictions against the noise ceiling",
    ),
    (
        "judge RATINGS ANSWERS",
        _judge,
        "tell whether a judge, such as an LLM, is as good as a person",
    ),
    (
        "evaluate RATINGS...",
        _evaluate,
        "cross-validate the default model on your ratings",
    ),
    (
        "predict RATINGS... --item-features ITEMS --out FILE",
        _predict,
        "train the default model, and predict the ratings of unrated items",
    ),
]

# The flags that open each command's help, and the arguments of the example that ends it.
_COLUMNS = "--rater --item --rating --question --layout"
_HELP = {
    "demo": ("--html --details", "--html report.html"),
    "reliability": (
        f"{_COLUMNS} --labels --weights --continuous --html --table",
        "ratings.csv --rater participant --rating day1 day2",
    ),
    "label": (f"{_COLUMNS} --labels --out", "ratings.csv --out labels.csv"),
    "score": (
        f"{_COLUMNS} --group --html --table",
        "ratings.csv predictions.csv --html report.html",
    ),
    "judge": (
        f"{_COLUMNS} --weights --html --table",
        "ratings.csv answers.csv --weights quadratic --table judges.tex",
    ),
    "evaluate": (
        f"{_COLUMNS} --item-features --features --html --table",
        "ratings.csv --item-features items.csv --html report.html",
    ),
    "predict": (
        f"{_COLUMNS} --item-features --features --out",
        "ratings.csv --item-features items.csv --out new.csv",
    ),
}
