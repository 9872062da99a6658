"""Notice values that are probably not the classes they would be read as."""

import re
from collections import Counter
from difflib import get_close_matches

from skcpm._data.labels import MOST_POINTS
from skcpm._data.spelling import NO_VALUE, SHEET_ERROR, as_value, loose_key
from skcpm._io.classes import IN_ORDER, alike_codes, if_few
from skcpm._io.doubts.reading import Reading
from skcpm._io.ids import look_alikes
from skcpm._io.structures import answers_in, as_structure, leaves
from skcpm._io.values import parse_numbers
from skcpm._messages import Option, refusal

_MISSING_CODES = {-9999, -999, -99, -98, -88, -77, -9, -8}
_MISSING_CODES |= {77, 88, 97, 98, 99, 999, 9999}
_ANSWER = re.compile("label|answer|rating|choice|response", re.IGNORECASE)
# What may join several answers. The first few hardly occur in the name of a class.
_SURE_JOINS = (";", r"\|", "\n", r",(?!\s)")
_JOINS = (*_SURE_JOINS, ",", "/", r"\+", "&", " and ", r"[\W_]+")


def lists(reading: Reading) -> None:
    """Name the layout for lists, unless one rater gave each: that is multi-label."""
    table, roles, first = reading.table, reading.roles, reading.roles.rating[0]
    has_text = reading.scale.is_slider and parse_numbers(table, first)[1].any()
    if not (reading.is_open or has_text):
        return
    texts, who = table.text(*roles.rating).names, table.text(roles.all[0]).names
    size, text = max((len(answers_in(text)), text) for text in texts[:20])
    if size < 2 + (as_structure(text) is None) or text[0] == "{":
        return
    ids = (name for j in roles.ids for name in table.text(j).names[:20])
    lists_too = any(len(answers_in(name)) == size for name in ids)
    if lists_too if roles.rater else len(who) == len(table.frame) or not roles.item:
        raise refusal(
            f"{text[:60]!r} in column {table.names[first]!r} is a list.",
            "If it holds the votes of several raters, pass {layout='lists'}; if "
            "several answers of one rater (multi-label), {layout='multilabel'}.",
        )


def several_answers(reading: Reading) -> None:
    """Stop at a structure, or at classes joined by some sign."""
    if reading.scale.is_slider:
        return
    written = reading.written
    words = written.words if reading.is_open else written.unlisted()
    several = [word for word in words if as_structure(word)]
    for word in several:
        _refuse_mapping(reading, word)
    for join in _JOINS:
        split = {word: answers_in(word, join) for word in words}
        n_uses = Counter(part for parts in split.values() for part in parts)
        n_orders = Counter(map(frozenset, split.values()))
        for word, parts in split.items():
            known = [part in written.uses for part in parts]
            likely = any(known) or all(n_uses[part] > 1 for part in parts)
            turned = n_orders[frozenset(parts)] > 1 and join in _JOINS[:-1]
            if parts[1:] and (all(known) or turned or (likely and join in _SURE_JOINS)):
                several.append(word)
    if several:
        raise refusal(
            f"{written.quote(several[0])} looks like several answers (multi-label).",
            "To read each class as a yes-or-no question, pass {layout='multilabel'} or, if "
            "it is a class of its own, list the classes with {labels}.",
        )
    # Surveys write two ticked boxes as "1,3", which is also a decimal number.
    format, whole = reading.table.format, set(filter(str.isdigit, written.raw))
    commas = [text for text in written.raw if re.fullmatch(r"[0-9]+(,[0-9]+)+", text)]
    halves = format.sep == ";" and all(t[-2:] in (",5", ",0") for t in commas)
    ticked = [t for t in commas if t[-2:] != ",0" and {*t.split(",")} <= whole]
    if (
        len(ticked) > len(commas) / 2
        and reading.is_open
        and not (format.decimal or halves)
    ):
        cause = f"{written.quote(ticked[0])} may be several answers (multi-label)."
        fix = "If so, pass {layout='multilabel'}; if it is one number, {decimal=','}; "
        fix += "if a class, list all in {labels}."
        raise refusal(cause, fix)


def _refuse_mapping(reading: Reading, word: str) -> None:
    paths = sorted({path for path, _ in leaves(as_structure(word))})
    if any(paths) and (paths[1:] or not answers_in(word)[1:]):
        name = reading.table.names[reading.roles.rating[0]]
        raise refusal(
            f"{reading.written.quote(word)} is a mapping, not one answer.",
            "If one field is the answer, name it, as in {}. Otherwise pass {rating} "
            "and, if its keys are classes with their votes, {layout='counts'}; if "
            "raters, {layout='raters'}; if items, {layout='items'}.",
            Option("rating", name + next(filter(_ANSWER.search, paths), paths[0])),
            rating=f"{name}.*",
        )


def missing_codes(reading: Reading) -> None:
    """Stop at what may mean no answer, and at words on a numeric scale."""
    if not reading.is_open:
        return
    written = reading.written
    words, scale = written.words, {*written.numbers.values()} - _MISSING_CODES
    doubtful = [w for w in words if NO_VALUE.fullmatch(w) or SHEET_ERROR.fullmatch(w)]
    is_lone = len(scale) > 3 and [number for number in scale if number < 0] == [-1]
    if is_lone and max(scale) >= 2 + (0 in scale):
        scale.remove(-1)
    if scale and min(scale) >= -5 and max(scale) <= 20:
        doubtful += [text for text, n in written.numbers.items() if n not in scale]
    if doubtful and reading.scale.missing is None:
        cause = f"{written.quote(doubtful[0])} may be a class or a missing rating."
        raise refusal(cause, "{}", written.settle(doubtful))
    if words and 2 * sum(written.uses[word] for word in words) <= written.uses.total():
        rows = written.mask(words[0]).reshape(-1, len(written.positions)).any(axis=1)
        fix = "{} If the row is not data, {}"
        fix += (
            "; if the column is not, pass {ignore}." if written.positions[1:] else "."
        )
        cause = f"{written.quote(words[0])} is text among numbers."
        raise refusal(
            cause, fix, written.settle(words), reading.table.how_to_skip(rows)
        )


def two_spellings(reading: Reading) -> None:
    """Stop at two ways to write what may be one class."""
    if not reading.is_open:
        return
    written = reading.written
    if alike := look_alikes(written.words, loose_key) or alike_codes(written.numbers):
        by_use = [text for text, _ in reversed(written.uses.most_common())]
        merged = {as_value(loose_key(text)): text for text in by_use}
        ways = (if_few(sorted(texts)) for texts in (merged.values(), by_use))
        cause = f"{' and '.join(map(written.quote, alike))} may be one class or two."
        fix = "To merge them, pass {}; to keep them apart, {}" + IN_ORDER
        raise refusal(cause, fix, *(Option("labels", way) for way in ways))


def not_classes(reading: Reading) -> None:
    """Stop at values too varied to be classes."""
    if not reading.is_open:
        return
    written = reading.written
    numbers, total = set(written.numbers.values()), written.uses.total()
    fix = "For a slider, pass {continuous=True}, or {bins=5} and {bin_range}"
    many = len(numbers) > min(MOST_POINTS, max(total / 2, 5))
    if many and any(number % 0.25 for number in numbers):
        found = f"{len(numbers):,} values, {min(numbers):g} to {max(numbers):g}"
        fix += ", or list the classes with {labels}."
        raise refusal(f"The ratings look continuous: {found}.", fix)
    if len(numbers) > MOST_POINTS:
        reading.table.note(f"Each of {len(numbers):,} numbers is a class.", fix + ".")
    once = [word for word in written.words if written.uses[word] == 1]
    if len(once) > max(0.8 * total, 7):
        raise refusal(
            f"Nearly every rating differs from all others, as does {written.quote(once[0])}"
            f": is this free text, an id, or many answers packed in one field?",
            "Name the column of answers with {rating}, or list the classes in {labels}.",
        )


def slip(reading: Reading) -> None:
    """Point out a word that occurs once, and is much like a class."""
    if not reading.is_open or reading.written.uses.total() < 10 * len(
        reading.written.uses
    ):
        return
    written = reading.written
    usual = [word for word in written.words if written.uses[word] > 1]
    for word in [word for word in written.words if written.uses[word] == 1][:20]:
        if like := get_close_matches(re.sub(r"<.*?>", "", word), usual, 1, 0.75):
            doubt = f"{written.quote(word)} occurs only once, and is like {like[0]!r}."
            fix = "If that is a slip, correct it; if not, list the classes in {labels}."
            reading.table.warn(doubt, fix)
