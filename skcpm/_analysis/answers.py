"""Read the answers of judges that give one label each, and score them cell by cell."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from skcpm._analysis.arguments import check_index_against
from skcpm._checks import listed
from skcpm._data.columns import match_names
from skcpm._data.ids import factorize
from skcpm._data.labels import MISSING_AS_TEXT, plain
from skcpm._data.ratings import Ratings
from skcpm._data.spelling import as_value, clean
from skcpm._data.table import as_pandas, as_vector, is_frame
from skcpm._messages import Message, Option
from skcpm._stats.predictions import ModelTerms

MISSING, INVALID = -1, -2


class Answers(ModelTerms):
    """One judge's answers as probabilities. One that is no class has a row of zeros."""

    def __init__(
        self,
        ratings: Ratings,
        code: np.ndarray,  # By row: a place among the labels, `MISSING` or `INVALID`.
        invalid: tuple[
            Any, ...
        ] = (),  # The answers that are no class, commonest first.
        respelt: tuple[Any, ...] = (),  # Those that are one, but for case or spacing.
    ) -> None:
        self.ratings, self.n_draws = ratings, None
        self.code, self.invalid, self.respelt = code, invalid, respelt
        self.proba = 1.0 * (code[:, None] == np.arange(len(ratings.labels)))
        self.answered = code != MISSING if (code == MISSING).any() else None

    def n_items(self, code: int) -> int:
        """Count the items that have the answer `code`."""
        return len(np.unique(_item_of_row(self.ratings)[self.code == code]))

    def n_items_with_two_answers(self) -> int:
        """Count the items whose rows have different answers."""
        item = _item_of_row(self.ratings)
        return len(np.unique(item[self.code != _any_of_item(self.code, item)]))


def read_judges(
    answers: Any, ratings: Ratings, given: Mapping[str, Any]
) -> dict[str, Answers]:
    """Check a dict or a frame with each judge's answer for each row of the `given` y."""
    if is_frame(answers):
        frame = as_pandas(answers)
        if frame.columns.has_duplicates:
            raise ValueError("Two columns of answers have the same name. Rename one.")
        answers = {str(name): column for name, column in frame.items()}
    named = isinstance(answers, Mapping) and all(isinstance(k, str) for k in answers)
    if not (named and answers):
        raise ValueError(
            "answers must name each judge, as a dict with text as keys or a frame with a "
            "column for each: for one judge, pass {'my judge': its_labels}."
        )
    for values in answers.values():
        check_index_against(given, answers=values)
    return {name: _read(name, values, ratings) for name, values in answers.items()}


def _read(name: str, values: Any, ratings: Ratings) -> Answers:
    codes, distinct = _distinct_answers(name, values, ratings.n_input_rows)
    places = _places(distinct, ratings.labels)
    own = np.array([*places, MISSING])[codes[ratings.kept]]
    # An answer in one row of an item serves its empty rows, so only whole items lack one.
    shared = _any_of_item(own, _item_of_row(ratings))
    code = np.where(own == MISSING, shared, own)
    uses = np.bincount(codes[ratings.kept] + 1, minlength=len(distinct) + 1)[1:]
    used = [
        (distinct[j], places[j]) for j in np.argsort(-uses, kind="stable") if uses[j]
    ]
    invalid = tuple(answer for answer, place in used if place == INVALID)
    if (code < 0).all():
        raise ValueError(
            Message(
                "{!r} has no answer that is one of the classes ({}){}. Write its answers "
                "as the ratings are written, or name every class in {}.",
                name,
                listed(ratings.labels),
                f": it gives {listed(invalid, 4)}" if invalid else "",
                Option("labels"),
            )
        )
    respelt = (
        a for a, j in used if j >= 0 and as_value(a) != as_value(ratings.labels[j])
    )
    return Answers(ratings, code, invalid, tuple(respelt))


def _distinct_answers(
    name: str, values: Any, n_rows: int
) -> tuple[np.ndarray, list[Any]]:
    try:
        codes, distinct = factorize(as_vector(values, name))
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"The answers of {name!r} must be one label for each row of y. For "
            f"probabilities or several sampled answers, use cpm_report."
        ) from error
    if len(codes) != n_rows:
        raise ValueError(
            f"{name!r} has {len(codes)} answers, but y has {n_rows} rows. If a row of y "
            f"is one rating, repeat an item's answer in each of its rows."
        )
    return codes, [plain(answer) for answer in distinct]


def _places(answers: list[Any], labels: list[Any]) -> list[int]:
    """Find each answer among the labels. "Yes." is "yes", unless two labels fit it."""
    exact = {label: j for j, label in enumerate(labels)}
    texts = list(map(clean, answers))
    alike = match_names(texts, labels, headers=False)
    return [
        exact.get(answer, alike.get(j, MISSING if text in MISSING_AS_TEXT else INVALID))
        for j, (answer, text) in enumerate(zip(answers, texts, strict=True))
    ]


def _item_of_row(ratings: Ratings) -> np.ndarray:
    return ratings.items.codes[ratings.cell]


def _any_of_item(code: np.ndarray, item: np.ndarray) -> np.ndarray:
    """Return for each row one of the answers to its item, if there is any."""
    given, of_item = code != MISSING, np.full(item.max() + 1, MISSING)
    of_item[item[given]] = code[given]
    return of_item[item]
