"""Find the columns that ``--by`` names, in the ratings or in the command's second file."""

import warnings
from argparse import Namespace

import numpy as np
import pandas as pd

from skcpm._cli.inputs import second_file_options
from skcpm._data.spelling import as_number
from skcpm._io.files import about
from skcpm._io.ids import id_text
from skcpm._io.joins.match import Match, Origin, match_file, match_own_rows
from skcpm._io.values import parse_numbers
from skcpm._messages import refusal
from skcpm.datasets import RatingTable
from skcpm.exceptions import CPMWarning

# The argument that names a second file, and the prefix of that file's flags.
_SECOND_FILES = {
    "item_features": "items",
    "predictions": "predictions",
    "answer_file": "answers",
}


def read_by(args: Namespace, ratings: RatingTable) -> pd.DataFrame | None:
    """Return each row's subgroup, with a column for each name in ``--by``."""
    if not args.by:
        return None
    return pd.DataFrame({n: _column(args, ratings._origin, n) for n in args.by})


def _column(args: Namespace, origin: Origin, name: str) -> np.ndarray:
    position = origin.table.find(name)
    if position in origin.roles.rating:
        raise refusal(
            f"Column {name!r} holds the ratings, and subgroups made from them mislead.",
            "Name a property of the items or the raters with {by}.",
        )
    # In a wide file, an id such as the rater may come from the header.
    for role in origin.ids.keys() - {"order"} if position is not None else origin.ids:
        ids = origin.id_columns(role)
        if name in ids:
            return ids[name].to_numpy()
        if name == role and position is None and len(origin.ids[role]) == 1:
            return next(iter(origin.ids[role].values())).values()
    for argument, prefix in _SECOND_FILES.items() if position is None else ():
        if source := getattr(args, argument, None):
            options = second_file_options(args, prefix)
            options.pop("missing", None)
            options.pop("question", None)
            with warnings.catch_warnings(), about(source, prefix):
                warnings.simplefilter("ignore", CPMWarning)  # The first reading warned.
                match = match_file(origin, source, [name], options)
                if match.table.find(name) is not None:
                    return _values(match, name)
    with about(origin.source):
        return _values(match_own_rows(origin, (), ""), name)


def _values(match: Match, name: str) -> np.ndarray:
    """Read numbers as numbers, so that they sort. An empty field is missing."""
    position = match.table.column(name, "by")
    values, is_text = parse_numbers(match.table, position)
    text = match.table.text(position).values()
    words = {id_text(field) for field in pd.unique(text[~np.isnan(values)])}
    # As numbers, the versions 1.1 and 1.10 would be one subgroup.
    are_codes = len(words) > len({*values[~np.isnan(values)]})
    are_words = any(as_number(word.replace(",", "")) is None for word in words)
    if is_text.any() or are_codes or are_words:  # Such as true, or a value label.
        values = np.array([field or None for field in text], dtype=object)
    per_key = match.one_row_per_key(pd.DataFrame({name: values}))[name].to_numpy()
    if match.rating_key.min() < 0:  # An item that no judge answered has no subgroup.
        per_key = np.array([*per_key, None], dtype=object)
    return per_key[match.rating_key]
