"""Checks of judges: of their answers, and of what a pass is worth."""

import numpy as np

from skcpm._analysis.answers import INVALID, MISSING, Answers
from skcpm._analysis.checks.case import Case, Note
from skcpm._analysis.checks.models import better_order
from skcpm._analysis.judges import PASSING
from skcpm._analysis.phrases import quoted
from skcpm._analysis.results import estimate_in
from skcpm._checks import counted, listed
from skcpm._data.first import rank_within
from skcpm._data.ids import Ids, factorize
from skcpm._data.spelling import as_value
from skcpm._messages import Either, Message, Option
from skcpm._stats.cells import CellTable, Statistic
from skcpm._stats.jackknife import CHECK_LEVEL, FEW_CLUSTERS
from skcpm._stats.judges import (
    count_by,
    gives_the_class,
    matches,
    n_judged_items,
    same_from_another,
)
from skcpm._stats.rare_items import allow_for_rare_items
from skcpm._stats.soft_label_measures import SoftLabelTerms

# Above this share of the items, missing or invalid answers get a warning and not a note.
_NOTABLE_SHARE = 0.05
_EQUAL_STEPS = ", which count as equal steps (so with one half point, list them all)"
# A judge takes one side of a dispute about half the time, so 20 in a row is no chance.
_MANY_DISPUTES = 20
# Even the best judge misses the commonest rating of some such items.
_MANY_WITHOUT_MAJORITY = 50


def _answers(case: Case) -> Answers:
    answers = case.study.models[case.name]
    assert isinstance(answers, Answers)
    return answers


def _are_many(case: Case, n_items: int) -> bool:
    return n_items > _NOTABLE_SHARE * len(case.table.ratings.items.names)


def missing_answers(case: Case) -> str | Note | None:
    n = _answers(case).n_items(MISSING)
    if not n:
        return None
    text = (
        f"{case.name} has no answer for {counted(n, 'item')}. Its results leave those out, "
        f"and hold only for items like the ones that it answered."
    )
    return text if _are_many(case, n) else Note(text)


def invalid_answers(case: Case) -> str | Note | None:
    answers, has_weights = _answers(case), case.table.has("weights")
    n = answers.n_items(INVALID)
    if not n:
        return None
    text = Message(
        "{} answers {} with no class ({}), which counts as a disagreement. Check that it "
        "writes the classes as the ratings do ({}). If one of these answers is a class "
        "that no rater chose, add it to {}{}; if it means no answer, {}.",
        case.name,
        counted(n, "item"),
        listed((a[:40] if isinstance(a, str) else a for a in answers.invalid), 4),
        listed(case.table.ratings.labels),
        Option("labels"),
        _EQUAL_STEPS if has_weights else "",
        Either("make it None", "name it in --answers-missing"),
    )
    # A point of the scale that no rater chose would lose its partial credit.
    has_numbers = any(not isinstance(as_value(a), str) for a in answers.invalid)
    return text if _are_many(case, n) or (has_numbers and has_weights) else Note(text)


def respelt_answers(case: Case) -> str | None:
    respelt = _answers(case).respelt
    if not respelt:
        return None
    return (
        f"{case.name}: answers such as {listed(respelt, 3)} were read as the class that "
        f"differs only by case, spacing or a full stop."
    )


def answers_vary(case: Case) -> str | None:
    n = _answers(case).n_items_with_two_answers()
    if not n:
        return None
    return (
        f"{case.name} gives different answers in different rows of {counted(n, 'item')}, "
        f"and each is scored against its own row. Check that the answers are in the order "
        f"of the ratings. A judge that knows who rates has an unfair lead."
    )


def items_with_one_rater(case: Case) -> str | None:
    n = len(case.table.ratings.items.names) - n_judged_items(case.table)
    return f"Left out: {counted(n, 'item')} rated by only one person." if n else None


def unnamed_raters(case: Case) -> str | Note | None:
    if case.table.has("raters"):
        return None
    text = Message(
        "No raters were named, so each rating of an item counts as another person's. If "
        "some are one person's repeats, the advantage is too low: pass {}.",
        Option("raters"),
    )
    return Note(text) if case.study.given.get("y_retest") is None else text


def weak_pass(case: Case) -> str | None:
    row = case.tables["judges"].set_index("judge").loc[case.name].to_dict()
    lead, always = (
        estimate_in(row, "over_baseline"),
        case.tables["baseline"]["judge"][0],
    )
    if row["verdict"] not in PASSING or lead.is_positive():
        return None
    return (
        f"{case.name} passes, but is not shown to beat the same answer to every item "
        f"({always}): its lead over that is {quoted(lead)}. Look at the table of classes, "
        f"or test on more items of the rarer ones."
    )


def wide_margin(case: Case) -> str | None:
    found, margin = case.measured.estimates, case.study.options.margin
    signal = found["between_rater_cp"].value - found["chance"].value
    if (
        margin <= signal / 2
        or "as good" not in case.tables["judges"]["verdict"].tolist()
    ):
        return None
    return Message(
        "Raters agree only {:.3f} more than by chance, so a judge that is {:g} behind "
        "them has lost much of that. Consider a smaller {}.",
        signal,
        margin,
        Option("margin"),
    )


def few_answers(case: Case) -> str | None:
    """The check of the design counts all the items, of which a judge may answer few."""
    n = n_judged_items(case.table)
    if n >= min(FEW_CLUSTERS, n_judged_items(case.study.table)):
        return None
    return (
        f"{case.name} is judged on only {counted(n, 'item')}, so its interval is rough."
    )


def swapped_answers(case: Case) -> str | None:
    """Warn if a judge's answers fit the ratings far better as other classes."""
    found, labels = better_order(case.table), case.table.ratings.labels
    if found is None:
        return None
    column, gain = found
    moved = np.flatnonzero(column != np.arange(len(labels)))
    return (
        f"{case.name} may code the classes otherwise than the ratings do: its answers "
        f"{listed(labels[j] for j in column[moved])} fit "
        f"{listed(labels[j] for j in moved)}, which would raise its exact agreement by "
        f"{gain / 2:.3f}. Check what it means by each answer, and if so recode them."
    )


def saw_the_ratings(case: Case) -> str | None:
    """Warn of a judge that is one of the raters, or that was made from their ratings."""
    if copied := _copied_raters(case.table):
        who = f"the rater {listed(copied)}"
        if not case.table.has("raters"):
            who = f"rating number {listed(copied)} of each item"
        return (
            f"{case.name} gives exactly the answers of {who}. If it is that rater, its "
            f"advantage is too high: take it out of the ratings."
        )
    if not _agrees_too_well(case.table):
        return None
    return (
        f"{case.name} agrees with the raters more often than their noise should allow. "
        f"If it was made from these ratings, as their majority vote is, or trained "
        f"on them, its advantage is too high: test it on ratings that it never saw."
    )


def _copied_raters(table: CellTable) -> list[object]:
    """List the raters whom the judge matches without fail, even where others do not.

    With no raters named, a rating's place within its item stands for its rater.
    """
    ratings = table.ratings
    if ratings.times is not None:
        return []
    cell = ratings.entry_cell
    used = (table.people.weight > 0)[cell]
    if ratings.raters is None:
        raters = factorize(rank_within(cell) + 1)
    else:
        raters = Ids(ratings.raters.codes[cell], ratings.raters.names)
        used &= ~ratings.repeated[cell]
    n_missed = count_by(raters, used & (gives_the_class(table) == 0))
    shared = same_from_another(table, np.ones(len(cell)))
    n_disputed = count_by(raters, used & (shared < 0.5 + 1e-9))
    return raters.names[(n_missed == 0) & (n_disputed >= _MANY_DISPUTES)].tolist()


def _agrees_too_well(table: CellTable) -> bool:
    """Tell whether the judge agrees more than one that never saw the ratings could."""
    assert table.model is not None
    if len(table.ratings.labels) < 2 or table.model.varies_within_items:
        return False
    plain = table.unweighted()
    plain = plain.with_model(table.model.against(plain.ratings))
    return _beats_the_ceiling(plain) or _is_the_plurality(plain)


def _beats_the_ceiling(table: CellTable) -> bool:
    slack = allow_for_rare_items(table, _slack)["slack"]
    is_negative = slack.replicates[0] < 0
    return is_negative and table.estimate(slack, CHECK_LEVEL).excludes_zero()


def _slack(table: CellTable) -> dict[str, Statistic]:
    """Return the raters' agreement, less the least that the judge's agreement implies.

    Raters who give the judge's answer with probability a agree with each other least if
    they spread the rest evenly over the other classes.
    """
    term, n_classes = table.people, len(table.ratings.labels)
    a = np.maximum(table.mean(matches(table), term.weight), 1 / n_classes)
    least = a**2 + (1 - a) ** 2 / (n_classes - 1)
    return {"slack": Statistic(table.mean(*term) - least, term.weight)}


def _is_the_plurality(table: CellTable) -> bool:
    """With many classes the ceiling is loose, so look for the plurality vote itself."""
    votes, answer = SoftLabelTerms(table).pooled
    top, is_answered = votes.max(axis=1), answer.sum(axis=1) > 0.5
    if ((votes * answer).sum(axis=1) < top - 1e-9)[is_answered].any():
        return False
    # A judge cannot help matching one side of an even split between two classes.
    is_scattered = (top < 0.5 - 1e-9) & is_answered
    return int(is_scattered.sum()) >= _MANY_WITHOUT_MAJORITY
