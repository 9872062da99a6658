"""Read the top tokens of a language model as the probability of each class."""

import re
from collections.abc import Callable
from functools import cache
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd

from skcpm._checks import listed
from skcpm._data.columns import shared_ends
from skcpm._data.spelling import NO_NUMBER, NUMBER, clean, loose_key
from skcpm._io.classes import Scale
from skcpm._io.joins.match import Match
from skcpm._io.structures import as_structure, leaves
from skcpm._io.values import read_numbers
from skcpm._io.words import as_class_names, bare
from skcpm._messages import refusal

_TOKEN = re.compile(r"(decoded_)?token(_str)?|text|label|answer|class")
_LOG_PROBA = re.compile(r"log_?p.*|score", re.IGNORECASE)
ABOVE_ZERO = 1e-3  # Servers round a log-probability of 0 to a little more.


def find_tokens(
    match: Match, positions: list[int], scale: Scale
) -> pd.DataFrame | None:
    """Return the row, text and log-probability of each token, if the columns hold tokens."""
    table, columns = match.table, ["row", "token", "log"]
    if positions[1:]:  # A column for each token.
        start = re.sub(r"[^\W_]+$", "", shared_ends(table.named(positions))[0])
        tokens = [name.removeprefix(start) for name in table.named(positions)]
        codes = class_codes(tokens, scale)
        # One column for each class may as well be named for a class that nobody chose.
        has_all = len({*codes} - {-1}) == len(scale.labels or ())
        if not has_all or len({*codes}) == len(codes):
            return None
        logs = read_numbers(table, positions)
        row, column = np.nonzero(~np.isnan(logs))
        found = row, np.array(tokens, object)[column], logs[row, column]
        return pd.DataFrame(dict(zip(columns, found, strict=True)))
    held = _with_tokens(match, list(map(as_structure, table.frame[positions[0]])))
    is_class = cache(lambda token: class_codes([token], scale)[0] >= 0)
    pairs = (_pairs(own, is_class) for own in held)
    rows = [(row, *pair) for row, own in enumerate(pairs) for pair in own]
    return pd.DataFrame(rows, columns=columns) if rows else None


def _with_tokens(match: Match, held: list) -> list:
    """Pair lists of bare numbers with another column's lists of as many tokens, if any."""
    if not all(NUMBER.fullmatch(text) and not path for path, text in leaves(held[:20])):
        return held
    table, logs = match.table, [own or () for own in held]
    for j in table.others(match.key_columns):
        if "token" in table.names[j].rpartition(".")[2].lower():
            tokens = [as_structure(value) or () for value in table.frame[j]]
            if tokens != logs and list(map(len, tokens)) == list(map(len, logs)):
                rows = map(zip, tokens, logs)
                return [[[str(token), log] for token, log in row] for row in rows]
    return held


def _pairs(held: Any, is_class: Callable) -> list[tuple[str, float]]:
    """Read a mapping from tokens, or a list of them, in the forms that servers write."""
    if isinstance(held, dict):
        if top := _pairs(as_structure(held.get("top_logprobs")), is_class):
            return top
        token = next((held[key] for key in held if _TOKEN.fullmatch(str(key))), None)
        log = next((held[key] for key in held if _LOG_PROBA.fullmatch(str(key))), None)
        if isinstance(token, str) and log is not None:
            return _pairs([token, log], is_class)
        entries = [v if isinstance(v, dict) else [str(k), v] for k, v in held.items()]
        return [pair for part in entries for pair in _pairs(part, is_class)]
    if not isinstance(held, list):
        return []
    if len(held) == 2 and isinstance(held[0], str) and as_structure(held[1]) is None:
        text = clean(held[1])
        if text.lower() in ("", "-inf", "-infinity", *NO_NUMBER):
            return []
        return [(held[0], float(text) if NUMBER.fullmatch(text) else np.inf)]
    parts = [_pairs(as_structure(part), is_class) for part in held]
    if any(len(part) > 1 for part in parts):  # The top tokens at each place in a reply.
        best = ((part, max(part, key=itemgetter(1))[0]) for part in parts if part)
        return next((part for part, token in best if is_class(token)), parts[0])
    return [pair for part in parts for pair in part]


def class_codes(tokens: Any, scale: Scale) -> np.ndarray:
    """Return the place of each token's class among the labels, or -1."""
    labels = scale.labels or []
    codes, texts = pd.factorize(np.asarray(tokens, object))
    names = as_class_names(list(map(clean, texts)), labels, scale.answer_map or {})
    return pd.Index(map(clean, labels)).get_indexer(names)[codes]


def add_up(match: Match, tokens: pd.DataFrame, scale: Scale, name: str) -> np.ndarray:
    """Return the share of each class in each row. A row with no class is left out."""
    table, labels = match.table, scale.labels or []
    for row in tokens["row"][tokens["log"] > ABOVE_ZERO][:1]:
        cause = f"A value in row {table.row(row)} is no log-probability, which is at most 0."
        raise refusal(
            cause, "Name probabilities with {proba}, and logits with {logits}."
        )
    tokens = tokens.assign(code=class_codes(tokens["token"], scale))
    best = tokens.sort_values("log").drop_duplicates("row", keep="last")
    _refuse_split_words(best["token"][best["code"] < 0].unique(), scale)
    found, mass = tokens[tokens["code"] >= 0], np.zeros((len(table.frame), len(labels)))
    np.add.at(mass, (found["row"], found["code"]), np.exp(found["log"]))
    if not mass.any():
        cause = f"None of its tokens, {listed(best['token'].unique())}, is a class."
        raise refusal(cause, "Say which class each stands for with {answer_map}.")
    totals = np.bincount(tokens["row"], np.exp(tokens["log"]))
    if totals.max() > 1.05:
        cause = f"The tokens in row {table.row(totals.argmax())} add up to more than 1."
        raise refusal(
            cause, "Name the top tokens at one place of a reply with {log_proba}."
        )
    if tokens["row"].is_unique:  # Only the chosen token is known.
        refuse_chosen_alone(labels)
        mass = np.where(mass[:, ::-1] > 0, 1 - mass[:, ::-1], mass).clip(0)
    is_answer = np.isin(np.arange(len(mass)), best["row"][best["code"] >= 0])
    keep = mass.any(axis=1) & first_answers(match, name, is_answer)
    match.keep_predicted(keep)
    mass, totals = mass[keep], mass[keep].sum(axis=1)
    remark = "Added up the tokens of each class, and rescaled them from a mean total of"
    table.note(f"{remark} {totals.mean():.3f}. A class that has none gets 0.")
    if (totals < 0.5).any():
        doubt = f"The classes share less than 0.5 in {table.some_rows(totals < 0.5)}."
        table.warn(doubt, "If other tokens stand for them, pass {answer_map}.")
    return mass / totals[:, None]


def refuse_chosen_alone(labels: Any) -> None:
    """With two classes, the other has what the chosen one leaves. More need top tokens."""
    if len(labels) != 2:
        cause = f"The chosen class alone does not tell how likely {listed(labels)} are."
        raise refusal(cause, "Name the top tokens with {log_proba}.")


def first_answers(match: Match, name: str, is_answer: np.ndarray) -> np.ndarray:
    """Where each token of a reply has a row, mark the first that is a class."""
    table = match.table
    if table.records is None or not table.has(name.rpartition(".")[0] + ".token"):
        return np.ones(len(is_answer), bool)
    rows = pd.DataFrame({"key": match.row_key, "record": table.rows})
    answers_first = rows.iloc[np.argsort(~is_answer, kind="stable")]
    return ~answers_first.duplicated().sort_index().to_numpy()


def _refuse_split_words(tokens: Any, scale: Scale) -> None:
    """Stop at a likeliest token that only starts a class, whose probability would be lost."""
    labels, words, starts = scale.labels or [], list(map(bare, tokens)), {}
    for token in filter(None, as_class_names(words, labels, scale.answer_map or {})):
        own = [c for c in labels if loose_key(str(c)).startswith(loose_key(token))]
        if len(own) == 1:
            starts[token] = own[0]
    if starts:
        cause = f"The tokens {listed(starts)} are only the start of a class."
        fix = "If they stand for it, pass {answer_map}; if not, map them to nothing."
        raise refusal(cause, fix, answer_map=starts)
