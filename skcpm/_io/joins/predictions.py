"""Read what a model said: probabilities, their logs, logits or sampled answers."""

import re

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from skcpm._checks import listed
from skcpm._data.columns import class_of_lone_column, match_names, names_another
from skcpm._io.classes import Scale, read_classes
from skcpm._io.columns import class_frame, find_class_columns, name_classes, read_counts
from skcpm._io.formats.nested import spread
from skcpm._io.joins.match import Match
from skcpm._io.joins.tokens import (
    ABOVE_ZERO,
    add_up,
    class_codes,
    find_tokens,
    first_answers,
    refuse_chosen_alone,
)
from skcpm._io.structures import answers_in
from skcpm._io.table import Table
from skcpm._io.values import parse_numbers, read_numbers, refuse_fields
from skcpm._messages import Either, Option, refusal

KINDS = ("proba", "logits", "log_proba", "samples", "sample_counts", "predicted")
_PREDICTED = re.compile(r"(?<![a-z])pred(icted|ictions?)?(?![a-z])")
_JUDGE = Either("with_answers and judge_report", "skcpm judge")
_WORDS = {"proba": "probabilities", "logits": "logits", "sample_counts": "counts"}
_WORDS["log_proba"] = "log-probabilities"
_CHOSEN = re.compile(r"token|pred|answer|choice|chosen|output|response", re.IGNORECASE)


def read_predictions(
    match: Match, kind: str, names: list[str], scale: Scale, declared: bool
) -> pd.DataFrame:
    """Return a column for each class and a row for each matched rating."""
    table, labels = match.table, list(scale.labels or [])
    if kind == "log_proba":  # A mapping from tokens is read whole.
        names = [n[:-2] if n.endswith(".*") and table.has(n[:-2]) else n for n in names]
    positions = table.columns(names, kind, match.key_columns)
    if scale.continuous != (kind == "predicted"):
        raise refusal("", "{predicted} and {continuous=True} go only with each other.")
    if kind == "predicted":
        return _read_predicted(match, positions)
    if (
        kind == "log_proba"
        and positions
        and (proba := _read_tokens(match, positions, scale)) is not None
    ):
        return match.one_row_each(class_frame(proba, labels))
    named = [part for j in positions for part in spread(table, j)]
    positions = named or _find_columns(match, labels)
    _leave_out_blanks(match, positions, kind)
    if kind == "samples":
        return _check_pairs(match, _count_samples(match, positions, scale))
    lone = len(positions) == 1 and kind != "sample_counts" and len(labels) == 2
    if (ranked := _read_ranked(match, kind, positions, labels, lone)) is not None:
        return match.one_row_each(class_frame(ranked, labels))
    if lone:
        classes = [_class_of_lone(table.names[positions[0]], labels, declared)]
    else:
        classes = name_classes(table, positions, labels, declared)
    pairs = ", ".join(map("{!r} for {!r}".format, table.named(positions[:12]), classes))
    more = ", ..." if len(classes) > 12 else ""
    table.note(f"Read {_WORDS[kind]} from {pairs}{more}.")
    absent = [label for label in labels if label not in classes]
    if kind == "sample_counts":
        counts = match.one_row_each(read_counts(table, positions, classes))
        every = pd.Index(classes + absent, dtype=object)
        return _check_pairs(match, counts.reindex(columns=every, fill_value=0))
    if absent and not lone:
        fix = "Name one for each class with {}; give a class that the model lacks 0."
        cause = f"No column gives the {_WORDS[kind]} of {listed(absent)}."
        raise refusal(cause, fix, Option(kind, None))
    proba = _READERS[kind](table, positions, lone)
    return match.one_row_each(class_frame(proba, classes + absent))


def _leave_out_blanks(match: Match, positions: list[int], kind: str) -> None:
    table, filled = match.table, np.zeros(len(match.table.frame), bool)
    for j in positions:
        if kind == "samples":  # Among which "N/A" may be a class.
            filled |= table.text(j).values() != ""
        else:
            numbers, is_text = parse_numbers(table, j)
            filled |= is_text | ~np.isnan(numbers)
    match.keep_predicted(filled)


def _read_tokens(match: Match, positions: list[int], scale: Scale) -> np.ndarray | None:
    """Read log-probabilities whose classes are given by tokens, in or beside their column."""
    table, name, labels = (
        match.table,
        match.table.names[positions[0]],
        scale.labels or [],
    )
    if (tokens := find_tokens(match, positions, scale)) is not None:
        return add_up(match, tokens, scale, name)
    is_named = class_of_lone_column(name, labels) is not None
    if positions[1:] or is_named or parse_numbers(table, positions[0])[1].any():
        return None
    _leave_out_blanks(match, positions, "log_proba")
    if (said := _chosen_column(match, positions[0], scale)) is None:
        return None
    words, proba = table.text(said).values(), _read_log_proba(table, positions, True)
    codes, totals = class_codes(words, scale), np.bincount(match.row_key, proba[:, 0])
    if len(totals) < len(codes) and totals.max() < 1.01 and not match.is_own:
        first = np.unique(match.row_key, return_index=True)[
            1
        ]  # A row for each top token.
        logs = read_numbers(table, positions)[:, 0]
        tokens = pd.DataFrame(
            {"row": first[match.row_key], "token": words, "log": logs}
        )
        return add_up(match, tokens, scale, "")
    refuse_chosen_alone(labels)
    is_low = proba[:, 0] < 0.5
    if is_low.any() and any((is_low == (codes == k)).all() for k in (0, 1)):
        return None  # It is always that of one class, from which the label follows.
    table.note(
        f"Took {name!r} for the log-probability of the class in {table.names[said]!r}."
    )
    keep = (codes >= 0) & first_answers(match, name, codes >= 0)
    match.keep_predicted(keep)
    return np.where(codes[:, None] == 0, proba, proba[:, ::-1])[keep]


def _chosen_column(match: Match, position: int, scale: Scale) -> int | None:
    """Find the column that says which class a log-probability is of."""
    table = match.table
    if (
        own := table.find(table.names[position].rpartition(".")[0] + ".token")
    ) is not None:
        return own
    others = table.others([*match.key_columns, position])
    codes = {j: class_codes(table.text(j).values(), scale) for j in others}
    found = [j for j in others if (codes[j] >= 0).mean() > 0.2]
    found = [j for j in found if _CHOSEN.search(table.names[j])] or found
    if any((codes[j] != codes[found[0]]).any() for j in found):
        cause = (
            f"Any of {listed(table.named(found))} could be the class that was chosen."
        )
        raise refusal(cause, "Keep only that one, and call it 'token'.")
    return found[0] if found else None


def _read_ranked(
    match: Match, kind: str, positions: list[int], labels: list, lone: bool
) -> np.ndarray | None:
    """Read scores whose classes differ from row to row, and stand in another column.

    A text classifier writes them so: ``label`` with ``score``, or two lists, best first.
    """
    table = match.table
    if lone:
        is_named = class_of_lone_column(table.names[positions[0]], labels) is not None
        if kind != "proba" or is_named or (read_numbers(table, positions) < 0.5).any():
            return None
    elif kind == "sample_counts" or not table.by_place >= {*positions}:
        return None
    for j in table.others([*match.key_columns, *positions]):
        if (order := _class_orders(table, j, labels, len(positions))) is None:
            continue
        scores = _READERS[kind](table, positions, lone)
        if lone:
            order = np.hstack([order, 1 - order])
            table.note(
                f"Took {table.names[positions[0]]!r}, which is never below 0.5, for the "
                f"probability of the class in {table.names[j]!r}. If it is always that "
                f"of one class, rename it p_{labels[0]} or p_{labels[1]}."
            )
        else:
            table.note(f"Read the classes of the scores from {table.names[j]!r}.")
        return np.take_along_axis(scores, order.argsort(axis=1), axis=1)
    return None


def _class_orders(
    table: Table, position: int, labels: list, size: int
) -> np.ndarray | None:
    """Return the places in `labels` of a column that lists `size` classes in every row."""
    codes, texts = table.text(position)
    if size not in (1, len(labels)) or (size == 1 and len(texts) != 2):
        return None
    orders = []
    for text in texts:
        said = [text] if size == 1 else answers_in(text)
        found = match_names(said, labels, headers=False)
        if not len({*found.values()}) == len(said) == size:
            return None
        orders.append([*found.values()])
    return np.array(orders)[codes]


def _read_predicted(match: Match, positions: list[int]) -> pd.DataFrame:
    table, others = match.table, match.table.others(match.key_columns)
    named = [j for j in others if _PREDICTED.search(table.names[j].lower())]
    # In the ratings' own file, a lone further column may be anything.
    if len(columns := positions or named or ([] if match.is_own else others)) != 1:
        cause = f"It has {listed(table.named(others)) or 'only ids'}."
        raise refusal(cause, "Name the one column of predictions with {predicted}.")
    table.note(f"Read predicted ratings from {table.names[columns[0]]}.")
    _leave_out_blanks(match, columns, "predicted")
    values = read_numbers(table, columns)
    refuse_fields(table, columns, values, ~np.isfinite(values), "it must be finite.")
    return match.one_row_each(pd.DataFrame(values, columns=["predicted"]))


def _find_columns(match: Match, labels: list) -> list[int]:
    families = find_class_columns(match.table, labels, match.key_columns)
    if len(families) == 1:
        return families[0]
    others = match.table.named(match.table.others(match.key_columns))
    raise refusal(
        f"{'Several sets of' if families else 'No'} columns are named for the classes "
        f"{listed(labels)}; it has {listed(others, 12) or 'only ids'}.",
        "Name the model's columns with {proba}, {logits}, {log_proba}, {samples} or "
        "{sample_counts}. For one label an item, use {}.",
        _JUDGE,
    )


def _class_of_lone(name: str, labels: list, declared: bool) -> object:
    """Return the class that a column names, or else the second of the two."""
    if (named := class_of_lone_column(name, labels)) is not None:
        return named
    doubtful = names_another(name, labels[1], labels)
    usual = [str(label).lower() for label in labels] in (["0", "1"], ["false", "true"])
    if not (declared or (usual and not doubtful)):
        cause = f"Column {name!r} could be for either of {listed(labels)}."
        raise refusal(cause, "List the two in {labels}, the column's class second.")
    if doubtful and isinstance(labels[1], str):  # The 0 of model_0 need be no class.
        cause = f"Column {name!r} would be read for {labels[1]!r}, against its name."
        raise refusal(cause, "Rename it p_{} or p_{}.", *labels)
    return labels[1]


def _read_logits(table: Table, positions: list[int], lone: bool) -> np.ndarray:
    logits = read_numbers(table, positions)
    impossible = np.isneginf(logits) & np.isfinite(logits).any(axis=1, keepdims=True)
    bad = np.isnan(logits) if lone else ~(np.abs(logits) < 1e300) & ~impossible
    refuse_fields(table, positions, logits, bad, "a logit is a number, or -inf.")
    name = table.names[positions[0]]
    if lone and logits.max() <= ABOVE_ZERO and not re.search("logit|odds", name, re.I):
        cause = f"No value of {name!r} is above 0, so it may not hold log-odds."
        fix = "Name a log-probability with {log_proba}. If they are log-odds, rename it {}."
        raise refusal(
            cause, fix, repr(f"logit_{name.rpartition('_')[2]}"), log_proba=name
        )
    if lone:
        return expit(np.hstack([logits, -logits]))
    if logits.min() >= 0 and np.allclose(logits.sum(axis=1), 1, atol=0.02):
        raise refusal("These logits add up to 1.", "For probabilities, use {proba}.")
    return softmax(logits, axis=1)


def _read_log_proba(table: Table, positions: list[int], lone: bool) -> np.ndarray:
    logs = read_numbers(table, positions)
    rule = (
        "a log-probability is at most 0. Name probabilities with {proba}, and logits "
    )
    refuse_fields(table, positions, logs, logs > ABOVE_ZERO, rule + "with {logits}.")
    if lone:
        return np.hstack([np.exp(logs), -np.expm1(logs)]).clip(0, 1)
    logs[np.isnan(logs)] = -np.inf  # The class was not among the top tokens.
    is_void = np.isneginf(logs) & np.isneginf(logs).all(axis=1, keepdims=True)
    refuse_fields(table, positions, logs, is_void, "some class must be possible.")
    return softmax(logs, axis=1)


def _read_proba(table: Table, positions: list[int], lone: bool) -> np.ndarray:
    proba = read_numbers(table, positions)
    rule = "a probability lies from 0 to 1. Name logits with {logits}, logs "
    rule += (
        "with {log_proba} and counts with {sample_counts}; divide percentages by 100."
    )
    refuse_fields(table, positions, proba, ~((proba >= 0) & (proba <= 1)), rule)
    if lone:
        return np.hstack([proba, 1 - proba])
    totals = proba.sum(axis=1)
    # Each value that was rounded for printing is off by up to half of its last digit.
    steps = [10.0**-d for d in (2, 3, 4) if np.allclose(proba, proba.round(d), 0, 1e-7)]
    slack = np.clip(len(positions) * 0.501 * max(steps, default=0), 1e-3, 0.05)
    for row in np.flatnonzero(np.abs(totals - 1) > slack):
        cause = f"Probabilities in row {table.row(row)} add up to {totals[row]:.4g}."
        raise refusal(cause, "Name a column for every class of the model with {proba}.")
    if (miss := np.abs(totals - 1).max()) > 1e-3:
        table.note(f"Rescaled rounded probabilities, off by up to {miss:.2g} in sum.")
    return proba / totals[:, None]


_READERS = {"proba": _read_proba, "logits": _read_logits, "log_proba": _read_log_proba}


def _count_samples(match: Match, positions: list[int], scale: Scale) -> pd.DataFrame:
    table = match.table
    codes, classes = read_classes(table, positions, scale)
    counts = np.column_stack([(codes == k).sum(axis=1) for k in range(len(classes))])
    table.note(f"Read {counts.sum():,} samples from {listed(table.named(positions))}.")
    # With one answer a row, the rows of an id are its samples. With several, they are
    # copies, and adding them up would pair each sample with itself.
    if len(positions) > 1:
        return match.one_row_each(class_frame(counts, classes))
    if others := listed(table.named(table.others([*match.key_columns, *positions]))):
        remark = f"The rows of an id are samples of one model, whatever their {others};"
        table.note(remark, "{where} chooses among them.")
    sums = class_frame(counts, classes).groupby(match.row_key).sum()
    return sums.iloc[match.found].reset_index(drop=True)


def _check_pairs(match: Match, counts: pd.DataFrame) -> pd.DataFrame:
    for key in match.found[counts.to_numpy().sum(axis=1) < 2]:
        row = match.table.row((match.row_key == key).argmax())
        cause = f"There are fewer than two samples for the id in row {row}."
        fix = "Sample the model at least twice or, for one label an item, use {}."
        raise refusal(cause, fix, _JUDGE)
    return counts
