"""Turn a command's arguments into the ratings, features and predictions they name."""

import warnings
from argparse import Namespace
from dataclasses import fields
from typing import Any

from skcpm._io.joins.predictions import KINDS
from skcpm._io.layouts.roles import Subgroups
from skcpm._io.table import Format
from skcpm.datasets import RatingTable, read_ratings
from skcpm.exceptions import CPMWarning

_FORMAT = [field.name for field in fields(Format)]
_COLUMNS = (
    "rater",
    "item",
    "rating",
    "group",
    "order",
    "question",
    "layout",
    "pattern",
)
_RATINGS = (*_COLUMNS, "missing", "continuous", "bin_range", "match_ids", *_FORMAT)
_SECOND_FILE = ("item", "rater", "order", "question", "where", "missing", *_FORMAT)


def read_files(args: Namespace) -> RatingTable | None:
    """Read the files that a command names. The result holds the warnings."""
    readers = {
        "reliability": _read,
        "label": _read,
        "evaluate": _read_features,
        "predict": _read_all_items,
        "score": _read_predictions,
        "judge": _read_answers,
    }
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", CPMWarning)
        return readers[args.command](args) if args.command in readers else None


def _read(args: Namespace) -> RatingTable:
    labels, bins = args.labels, args.bins
    if labels and len(labels) == 1:  # One class is no scale, so this is --labels a,b,c.
        labels = labels[0].split(",")
    if bins and len(bins) == 1 and bins[0].is_integer():
        bins = int(bins[0])
    return read_ratings(
        args.ratings,
        labels=labels,
        ignore=[*(args.ignore or ()), *map(Subgroups, vars(args).get("by") or ())],
        bins=bins,
        where=_conditions(args.where),
        **{name: getattr(args, name) for name in _RATINGS},
    )


def _read_features(args: Namespace) -> RatingTable:
    if args.item_features is None and args.features is None:
        raise ValueError(
            "A model needs features: give a file of them with --item-features, or name "
            "columns of the ratings with --features. `skcpm reliability` needs none."
        )
    options = second_file_options(args, "items")
    return _read(args).with_features(
        args.item_features, features=args.features, **options
    )


def _read_all_items(args: Namespace) -> RatingTable:
    options = second_file_options(args, "items")
    return _read(args)._with_all_items(args.item_features, args.features or [], options)


def _read_predictions(args: Namespace) -> RatingTable:
    columns = {kind: getattr(args, kind) for kind in KINDS}
    options = second_file_options(args, "predictions")
    options["answer_map"] = dict(args.answer_map or ())
    return _read(args).with_predictions(args.predictions, **columns, **options)


def _read_answers(args: Namespace) -> RatingTable:
    options = second_file_options(args, "answers")
    options["answer_map"] = dict(args.answer_map or ())
    return _read(args).with_answers(
        args.answer_file, answers=args.answers, judge=args.judge, **options
    )


def second_file_options(args: Namespace, prefix: str) -> dict[str, Any]:
    """Return the given flags that start with `prefix`, as arguments of the reader."""
    given = {name: getattr(args, f"{prefix}_{name}", None) for name in _SECOND_FILE}
    given["where"] = _conditions(given["where"])
    return {name: value for name, value in given.items() if value is not None}


def _conditions(pairs: list[tuple[str, str]] | None) -> dict[str, list[str]] | None:
    if pairs is None:
        return None
    return {
        name: [value for other, value in pairs if other == name] for name, _ in pairs
    }
