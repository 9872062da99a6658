"""Turn a command's arguments into the ratings, features and predictions they name."""

import warnings
from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from skcpm._cli.flags import FORMAT, as_flags
from skcpm.datasets import RatingTable, read_ratings
from skcpm.exceptions import CPMWarning

_RATINGS = (
    "rater",
    "item",
    "rating",
    "group",
    "order",
    "layout",
    "pattern",
    "ignore",
    "missing",
    "bin_range",
    "match_ids",
)
_SECOND_FILE = ("item", "rater", "order", "where", "missing", *FORMAT)


def read_inputs(args: Namespace) -> RatingTable | None:
    """Read the files that a command names. The result holds the warnings."""
    readers = {
        "reliability": _read,
        "evaluate": _read_features,
        "score": _read_predictions,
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
        bins=bins,
        where=_conditions(args.where),
        **{name: getattr(args, name) for name in (*_RATINGS, *FORMAT)},
    )


def _read_features(args: Namespace) -> RatingTable:
    if args.item_features is None and args.features is None:
        raise ValueError(
            "A model needs features: give a file of them with --item-features, or name "
            "columns of the ratings with --features. `skcpm reliability` needs none."
        )
    add = _read(args).with_features
    return _add_file(add, args, args.item_features, "items", features=args.features)


def _read_predictions(args: Namespace) -> RatingTable:
    kinds = {
        k: getattr(args, k) for k in ("proba", "logits", "samples", "sample_counts")
    }
    return _add_file(
        _read(args).with_predictions, args, args.predictions, "predictions", **kinds
    )


def _add_file(
    add: Callable[..., RatingTable],
    args: Namespace,
    path: Any,
    prefix: str,
    **columns: Any,
) -> RatingTable:
    """Call `add` with the flags that start with `prefix`, and name those in its messages."""
    given = {name: getattr(args, f"{prefix}_{name}", None) for name in _SECOND_FILE}
    given["where"] = _conditions(given["where"])
    options = {name: value for name, value in given.items() if value is not None}
    prefixed = _SECOND_FILE if path else ["missing", *options]

    def reword(message: str) -> str:
        own = not path or message.startswith(f"{path.name}: ")
        return as_flags(message, prefix=f"{prefix}-", prefixed=prefixed if own else ())

    try:
        ratings = add(path, **columns, **options)
    except ValueError as error:
        raise ValueError(reword(str(error))) from None
    notes, doubts = (tuple(map(reword, r)) for r in (ratings.notes, ratings.warnings))
    return replace(ratings, notes=notes, warnings=doubts)


def _conditions(pairs: list[tuple[str, str]] | None) -> dict[str, list[str]] | None:
    if pairs is None:
        return None
    return {
        name: [value for other, value in pairs if other == name] for name, _ in pairs
    }
