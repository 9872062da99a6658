"""Read each judge's answer to each item: a class, or a score on the ratings' scale."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.interpolate import make_interp_spline

from skcpm._analysis.arguments import check_index_against
from skcpm._checks import counted, listed
from skcpm._data.columns import match_names
from skcpm._data.ids import factorize
from skcpm._data.labels import MISSING_AS_TEXT, plain
from skcpm._data.ratings import Ratings
from skcpm._data.spelling import as_value, clean
from skcpm._data.table import as_pandas, as_vector, is_frame
from skcpm._messages import NOT_ANSWERS, Choice, Either, Message, Option
from skcpm._stats.cross_kappa import powers, similarity_of
from skcpm._stats.judges import INVALID, MISSING, JudgeTerms, class_scores


class Answers(JudgeTerms):
    """One judge's answers, and the distinct ones that need a remark, commonest first."""

    invalid: tuple[Any, ...] = ()  # Those that are neither a class nor a score.
    respelt: tuple[Any, ...] = ()  # Those that are a class, but for case or spacing.

    def n_items(self, rows: np.ndarray) -> int:
        """Count the items of the marked `rows`."""
        return len(np.unique(_item_of_row(self.ratings)[rows]))


class _Meanings(NamedTuple):
    """What each distinct answer means; `JudgeTerms` describes the fields."""

    code: np.ndarray
    score: np.ndarray
    credit: np.ndarray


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
    if given.get("y_retest") is not None and ratings.raters is None:
        raise ValueError(
            "A judge is set against different people, and y_retest may hold one person's "
            "repeats. If it does, pass raters and items. If it holds a second person's "
            "ratings, make it a second column of y."
        )
    for values in answers.values():
        check_index_against(given, answers=values)
    weights = given.get("weights")
    return {name: _read(name, own, ratings, weights) for name, own in answers.items()}


def _read(name: str, values: Any, ratings: Ratings, weights: Any) -> Answers:
    index, distinct = _distinct_answers(name, values, ratings)
    if ratings.axis:
        meanings = _on_a_slider(distinct, ratings)
    else:
        meanings = _on_classes(name, distinct, ratings, weights)
    index = _one_for_each_item(name, index, meanings, _item_of_row(ratings))
    answers = Answers(ratings, *(column[index] for column in meanings))
    found = list(zip(distinct, meanings.code.tolist(), strict=True))
    answers.invalid = tuple(answer for answer, code in found if code == INVALID)
    answers.respelt = tuple(
        answer
        for answer, code in found
        if code >= 0
        and isinstance(as_value(answer), str)
        and as_value(answer) != as_value(ratings.labels[code])
    )
    if (answers.code < 0).all():
        raise ValueError(_why_unusable(name, answers))
    return answers


def _why_unusable(name: str, answers: Answers) -> str:
    examples = f": it gives {listed(answers.invalid, 4)}" if answers.invalid else ""
    if answers.ratings.axis:
        return f"{name!r} has no answer that is a number{examples}."
    return Message(
        "{!r} has no answer that is one of the classes ({}){}. Write its answers as the "
        "ratings are written, or name every class in {}.",
        name,
        listed(answers.ratings.labels),
        examples,
        Option("labels"),
    )


def _distinct_answers(
    name: str, values: Any, ratings: Ratings
) -> tuple[np.ndarray, list[Any]]:
    """Return each rated row's place among the distinct answers, commonest first."""
    try:
        codes, distinct = factorize(as_vector(values, name))
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"The answers of {name!r} must be one label or score for each row of y. For "
            f"probabilities or several sampled answers, use cpm_report."
        ) from error
    if len(codes) != ratings.n_input_rows:
        raise ValueError(
            f"{name!r} has {len(codes)} answers, but y has {ratings.n_input_rows} rows. If "
            f"a row of y is one rating, repeat an item's answer in each of its rows."
        )
    answers = [*map(plain, distinct), None]  # The code of a missing value is -1.
    used, index, uses = np.unique(
        codes[ratings.kept], return_inverse=True, return_counts=True
    )
    order = np.argsort(-uses, kind="stable")
    return np.argsort(order)[index], [answers[code] for code in used[order]]


def _numbers(answers: list[Any]) -> np.ndarray:
    """Return the answers as floats, with NaN for those that are no number."""
    values = map(as_value, answers)
    return np.array([np.nan if isinstance(v, str) else v for v in values], float)


def _unread(answers: list[Any]) -> np.ndarray:
    return np.array(
        [MISSING if clean(a) in MISSING_AS_TEXT else INVALID for a in answers]
    )


def _on_a_slider(answers: list[Any], ratings: Ratings) -> _Meanings:
    assert ratings.axis is not None
    score = _numbers(answers)
    is_number = np.isfinite(score)
    credit = powers(ratings.axis.to_steps(score)) @ similarity_of(ratings)
    # As under quadratic weights, a disagreement is a miss by the whole scale.
    credit[~is_number] = 1 - np.ptp(ratings.code) ** 2 / 2, 0, 0
    return _Meanings(np.where(is_number, 0, _unread(answers)), score, credit)


def _on_classes(
    name: str, answers: list[Any], ratings: Ratings, weights: Any
) -> _Meanings:
    """Find each answer among the labels. "Yes." is "yes", unless two labels fit it."""
    labels, code = ratings.labels, _unread(answers)
    exact = {label: j for j, label in enumerate(labels)}
    alike = match_names(list(map(clean, answers)), labels, headers=False)
    for j, answer in enumerate(answers):
        code[j] = exact.get(answer, alike.get(j, code[j]))
    credit = ratings.blur(1.0 * (code[:, None] == np.arange(len(labels))))
    scores = class_scores(ratings)
    score = np.full(len(code), np.nan)
    if scores is not None:
        score[code >= 0] = scores[code[code >= 0]]
    points = _numbers(labels)
    numbers = np.where(code == INVALID, _numbers(answers), np.nan)
    if len(labels) < 2 or np.isnan(points).any():
        return _Meanings(code, score, credit)
    if weights is None:
        _refuse_fractions(name, numbers, points)
        return _Meanings(code, score, credit)
    earned = _credit_by_distance(numbers, points, ratings, weights)
    earns = earned.max(axis=1) > 0
    code[earns] = np.abs(numbers[earns, None] - points).argmin(axis=1)
    score[earns], credit[earns] = numbers[earns], earned[earns]
    return _Meanings(code, score, credit)


def _refuse_fractions(name: str, numbers: np.ndarray, points: np.ndarray) -> None:
    is_between = (points.min() < numbers) & (numbers < points.max())
    fractions = numbers[is_between & (numbers % 1 != 0)]
    if len(fractions) and sorted(points) == [0, 1]:
        raise ValueError(
            Message(
                "{!r} gives fractions, such as {:g}, for the classes 0 and 1. {}",
                name,
                fractions[0],
                NOT_ANSWERS,
            )
        )
    if len(fractions):
        raise ValueError(
            Message(
                "{!r} gives fractions, such as {:g}, and without {} only an exact match "
                "earns credit. Pass {} to credit each score by its distance from the "
                "rating, or turn the scores into classes.{}",
                name,
                fractions[0],
                Option("weights"),
                Choice("weights", "quadratic"),
                Either(
                    "", " If that column is no judge, name the judges in --answers."
                ),
            )
        )


def _credit_by_distance(
    numbers: np.ndarray, points: np.ndarray, ratings: Ratings, weights: Any
) -> np.ndarray:
    """Return what each number earns against each class; NaN where it has no distance."""
    assert ratings.similarity is not None
    assert ratings.ranks is not None
    order = np.argsort(points)
    if not isinstance(weights, str):  # A matrix says nothing beyond the ends.
        line = make_interp_spline(points[order], ratings.similarity[order], k=1)
        return line(numbers, extrapolate=False)
    ranks, (low, high) = ratings.ranks, order[[0, -1]]
    position = make_interp_spline(points[order], ranks[order], k=1)(numbers)
    distance = np.abs(position[:, None] - ranks) / abs(ranks[high] - ranks[low])
    power = 1 if weights == "linear" else 2
    return 1 - (1 - ratings.similarity[low, high]) * distance**power


def _one_for_each_item(
    name: str, index: np.ndarray, meanings: _Meanings, item: np.ndarray
) -> np.ndarray:
    """Let an answer in one row of an item serve its empty rows, and refuse a second."""
    is_given, of_item = (
        meanings.code[index] != MISSING,
        np.empty(item.max() + 1, np.intp),
    )
    of_item[item] = index
    of_item[item[is_given]] = index[is_given]
    shared, (code, score, _) = of_item[item], meanings
    is_same = np.isclose(score[index], score[shared], rtol=1e-6, equal_nan=True)
    differs = is_given & ~(is_same & (code[index] == code[shared]))
    if differs.any():
        raise ValueError(
            f"{name!r} gives different answers in different rows of "
            f"{counted(len(np.unique(item[differs])), 'item')}, and a judge has one answer "
            f"for each. Check that the answers are in the order of the ratings. If they "
            f"are several runs, give their mean or their commonest answer, or make each "
            f"run a judge. For a model that knows who rates, use cpm_report."
        )
    return shared


def _item_of_row(ratings: Ratings) -> np.ndarray:
    return ratings.items.codes[ratings.cell]
