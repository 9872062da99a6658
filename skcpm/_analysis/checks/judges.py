"""Remarks on judges and their raters. What would undo a verdict is in `verdicts`."""

import numpy as np

from skcpm._analysis.answers import Answers
from skcpm._analysis.checks.case import Case, Doubt, Note
from skcpm._analysis.checks.models import better_order
from skcpm._analysis.results import storable
from skcpm._analysis.verdicts import AT_CHANCE, NOTABLE_SHARE, PASSING
from skcpm._checks import counted, listed
from skcpm._messages import Either, Message, Option
from skcpm._stats.jackknife import FEW_CLUSTERS
from skcpm._stats.judges import (
    INVALID,
    MISSING,
    class_scores,
    judge_of,
    n_judged_items,
    scores_of,
)

SLIGHT_KAPPA = 0.2  # Agreement below this is commonly called slight.
_NOTABLE_CORRELATION = 0.05
_NO_ANSWER = Either("make it None", "name it in --answers-missing")


def _answers(case: Case) -> Answers:
    answers = case.study.models[case.name]
    assert isinstance(answers, Answers)
    return answers


def _by_size(case: Case, n_items: int, text: str) -> str | Note | None:
    """Warn of many such items, and only note a few."""
    if n_items > NOTABLE_SHARE * len(case.table.ratings.items.names):
        return text
    return Note(text) if n_items else None


def missing_answers(case: Case) -> str | Note | None:
    answers = _answers(case)
    n = answers.n_items(answers.code == MISSING)
    text = (
        f"{case.name} has no answer for {counted(n, 'item')}. Its numbers leave those out, "
        f"and hold only for items like the ones that it answered."
    )
    return _by_size(case, n, text)


def invalid_answers(case: Case) -> str | Note | None:
    answers, labels = _answers(case), case.table.ratings.labels
    n = answers.n_items(answers.code == INVALID)
    as_classes = Message(
        " Check that it writes the classes as the ratings do ({}), and add to {} any "
        "that no rater chose.",
        listed(labels),
        Option("labels"),
    )
    text = Message(
        "{} answers {} with no {} ({}), which counts as a disagreement.{} If one of these "
        "means no answer, {}.",
        case.name,
        counted(n, "item"),
        "class" if labels else "number",
        listed((a[:40] if isinstance(a, str) else a for a in answers.invalid), 4),
        as_classes if labels else "",
        _NO_ANSWER,
    )
    return _by_size(case, n, text)


def answers_off_the_scale(case: Case) -> str | None:
    answers, points = _answers(case), class_scores(case.table.ratings)
    if points is None:
        return None
    is_off = (answers.score < points.min()) | (answers.score > points.max())
    if not is_off.any():
        return None
    scores = np.unique(answers.score[is_off])
    return Message(
        "{} scores {} outside {:g} to {:g}: {}. Each score counts by its distance; if it "
        "means no answer, {}.",
        case.name,
        counted(answers.n_items(is_off), "item"),
        points.min(),
        points.max(),
        listed(map(storable, sorted(scores, key=lambda s: -abs(s - points.mean())))),
        _NO_ANSWER,
    )


def respelt_answers(case: Case) -> str | None:
    respelt = _answers(case).respelt
    if not respelt:
        return None
    return (
        f"{case.name}: answers such as {listed(respelt, 3)} were read as the class that "
        f"differs only by case, spacing or a full stop."
    )


def items_with_one_rater(case: Case) -> str | None:
    if not case.table.people.weight.any():
        return Message(
            "A verdict needs items that two people rated. If there are some, check that "
            "{} names what was rated.",
            Option("items"),
        )
    n = len(case.table.ratings.items.names) - n_judged_items(case.table)
    return f"Left out: {counted(n, 'item')} rated by only one person." if n else None


def unnamed_raters(case: Case) -> str | None:
    if case.table.has("raters") or not case.table.people.weight.any():
        return None
    return Message(
        "No raters were named, so each rating of an item counts as another person's. If "
        "you know who rated, pass {}.",
        Option("raters"),
    )


def flagged_raters(case: Case) -> str | None:
    """Name the raters whom the table of raters flags."""
    table = case.tables.get("raters")
    if table is None or "flagged" not in table or not table["flagged"].any():
        return None
    names = table["rater"][table["flagged"]].drop_duplicates()
    kept = (
        ", but a judge must also pass without them" if case.table.has("judging") else ""
    )
    return (
        f"Flagged {counted(len(names), 'rater')}, for a kappa with the others that is "
        f"clearly below half of the median rater's: {listed(map(storable, names), 10)}. "
        f"Their ratings are kept{kept}."
    )


def low_bar(case: Case) -> str | None:
    passes = case.tables["judges"]["verdict"].isin(PASSING).any()
    if not passes or case.measured.estimates["rater_kappa"].value >= SLIGHT_KAPPA:
        return None
    return (
        "The raters agree only slightly beyond chance, so one rater is a low bar. A judge "
        "that passes may still be too noisy to rely on."
    )


def few_answers(case: Case) -> str | None:
    """The check of the design counts all the items, of which a judge may answer few."""
    n = n_judged_items(case.table)
    if n >= min(FEW_CLUSTERS, n_judged_items(case.study.table)):
        return None
    return (
        f"{case.name} is judged on only {counted(n, 'item')}, so its interval is rough."
    )


def swapped_answers(case: Case) -> Doubt | None:
    """Doubt a judge whose answers fit the ratings far better as other classes."""
    found, labels = better_order(case.table), case.table.ratings.labels
    if found is None or _only_shifts(case, found[0]):
        return None
    if (case.tables["judges"]["reason"] == AT_CHANCE).all():  # Codes are then no cause.
        return None
    column, gain = found
    moved = np.flatnonzero(column != np.arange(len(labels)))
    return Doubt(
        f"{case.name} seems to code the classes otherwise: its answers "
        f"{listed(labels[j] for j in column[moved])} fit "
        f"{listed(labels[j] for j in moved)}, which would raise its exact agreement by "
        f"{gain / 2:.3f}. If that is what it means by them, recode them."
    )


def _only_shifts(case: Case, column: np.ndarray) -> bool:
    """Tell whether other codes would rank the items no better, as for a harsh judge."""
    ratings = case.table.ratings
    points, scores = class_scores(ratings), scores_of(ratings)
    if points is None or scores is None:
        return False
    code = judge_of(case.table).code[ratings.example[ratings.entry_cell]]
    rows = np.array([scores, points[code], points[np.argsort(column)][code]])
    times = None if ratings.times is None else ratings.times[code >= 0]
    covariance = np.cov(rows[:, code >= 0], aweights=times)
    _, before, after = covariance[0] / np.sqrt(covariance[0, 0] * covariance.diagonal())
    return bool(after - before < _NOTABLE_CORRELATION)
