"""Decide whether ratings were added because of earlier answers, and correct them or ask."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import cache, partial

import numpy as np

from skcpm._analysis.stopping_words import describe, never_paired
from skcpm._checks import check_option
from skcpm._data.first_pairs import Stopping
from skcpm._data.ratings import Ratings
from skcpm._messages import Choice, Either, Message, Option, Refusal
from skcpm._stats.cells import CellTable, Statistic
from skcpm._stats.means import Means
from skcpm._stats.measures import MEASURES
from skcpm._stats.measuring import statistic
from skcpm._stats.predictions import ModelTerms
from skcpm._stats.stopping_correction import weighted_by_paths, without_added
from skcpm._stats.stopping_rules import Rule, find_rule
from skcpm._stats.stopping_votes import Votes

STOPPING = ("auto", "answers", "planned")
PLANNED, ANSWERS = Choice("stopping", "planned"), Choice("stopping", "answers")
# Two readings that differ by less are not worth a question. On a slider, this is a share
# of the ratings' variance.
_MATTERS = 0.015


def allow_for_stopping(ratings: Ratings, stopping: str) -> Ratings:
    """Return the ratings, corrected for any rule by which some cells or items got more."""
    check_option("stopping", stopping, STOPPING)
    if stopping == "planned":
        return ratings
    if ratings.n_out_of_order:
        raise Refusal(_wrong_order(ratings.n_out_of_order))
    levels = [v for v in (Votes.of_cells(ratings), Votes.of_items(ratings)) if v]
    found = [(votes, rule) for votes in levels if (rule := find_rule(votes))]
    if stopping == "answers":
        return _corrected(ratings, found or _likeliest(levels))
    strict = [(votes, rule) for votes, rule in found if rule.is_strict]
    loose = [
        (votes, rule)
        for votes, rule in found
        if not (rule.is_strict or votes.are_explained_by_raters())
    ]
    ratings = _corrected(ratings, strict)
    if not loose:
        return ratings
    other = cache(partial(_corrected, ratings, loose))
    doubt = ratings.stopping._replace(loose_rule=describe(*loose[0]), corrected=other)
    return replace(ratings, stopping=doubt)


def _likeliest(levels: list[Votes]) -> list[tuple[Votes, Rule]]:
    found = [(votes, rule) for votes in levels if (rule := find_rule(votes, -np.inf))]
    return sorted(found, key=lambda pair: pair[1].lead)[-1:]


def _corrected(given: Ratings, found: list[tuple[Votes, Rule]]) -> Ratings:
    if not found:
        return given
    ratings = given
    for before, rule in found:
        votes = (Votes.of_items if before.are_raters else Votes.of_cells)(ratings)
        assert votes is not None
        ratings = without_added(votes, rule) or weighted_by_paths(votes, rule)
    _refuse_partly_seen_cells(ratings)
    stopping = Stopping(
        ", and ".join(describe(*pair) for pair in found),
        int(given.size.sum() - ratings.size.sum()),
        max(never_paired(*pair) for pair in found),
    )
    return replace(ratings, stopping=stopping)


def _refuse_partly_seen_cells(ratings: Ratings) -> None:
    if ratings.first_of_cell is None or ratings.unseen is None:
        return
    seen, unseen = (
        np.bincount(ratings.entry_cell, m) for m in (~ratings.unseen, ratings.unseen)
    )
    if (seen * unseen).any():
        raise Refusal(
            Message(
                "Ratings seem to have been added because of earlier answers, so those that "
                "trained_on leaves are no fair sample. Score items that the model never "
                "saw or, if the numbers of ratings were set beforehand, pass {}.",
                PLANNED,
            )
        )


def _wrong_order(n_items: int) -> str:
    return Message(
        "Ratings seem to have been added only where raters disagreed, yet {0} kept ratings "
        "that all agree for {1:,} such items, so those were not their first ratings. Leave "
        "{0} out, since the added ratings are allowed for in any order, or say when each "
        "was given, with {2}. If the numbers of ratings were set beforehand, pass {3}.",
        Option("first_ratings"),
        n_items,
        Either("order", "--order"),
        PLANNED,
    )


def check_study(table: CellTable, models: Collection[ModelTerms]) -> None:
    """Refuse a report whose agreement, or any model's error, a stopping rule leaves open."""
    if table.ratings.stopping == Stopping():
        return
    readings: dict[str, Callable[[CellTable], Statistic]] = {
        "agreement within a cell": lambda t: Means(t).of(t.within)
    }
    if table.has("raters"):
        readings["agreement between raters"] = lambda t: Means(t).of(t.between_by_item)
    name = "epsilon" if table.with_noise else table.scale.error
    if table.has("scoring") and (table.pairs.weight.any() or not table.with_noise):
        for model in models:
            check_measure(table.with_model(model), name)
    _refuse_if_open(table, readings, needs_pairs=True)


def check_measure(table: CellTable, name: str) -> None:
    """Refuse one measure that a stopping rule leaves open."""
    row = MEASURES[name]
    readings = {row.title or name: lambda t: statistic(row, Means(t))}
    _refuse_if_open(table, readings, needs_pairs=row.needs_any("noise"))


def _refuse_if_open(
    table: CellTable,
    readings: Mapping[str, Callable[[CellTable], Statistic]],
    *,
    needs_pairs: bool,
) -> None:
    stopping = table.ratings.stopping
    if stopping.never_paired and needs_pairs:
        raise Refusal(
            Message(
                "It seems that {}. So {}, and the noise cannot be known. Rate a random "
                "sample of those again{}. If the numbers of ratings were set beforehand, "
                "pass {}.",
                stopping.rule,
                stopping.never_paired,
                ", or merge those classes" if table.has("classes") else "",
                PLANNED,
            )
        )
    if stopping.corrected is None:
        return
    planned = replace(table, average="cell", cluster="item", by=None, cells="all")
    other = stopping.corrected()
    model = table.model and table.model.within(other)
    by_answers = replace(planned, ratings=other, model=model)
    for name, read in readings.items():
        one, two = read(planned), read(by_answers)
        if _differ(planned, one, two):
            values = (_value(table, name, s) for s in (two, one))
            raise Refusal(_question(stopping.loose_rule, _name(table, name), *values))


def _differ(table: CellTable, one: Statistic, other: Statistic) -> bool:
    gap = abs(one.replicates[0] - other.replicates[0])
    standard_error = np.sqrt(np.nansum((one.replicates - one.replicates[0]) ** 2))
    variance = 1 if table.has("classes") else table.ratings.code.var()
    return bool(gap > max(_MATTERS * variance, standard_error))


def _name(table: CellTable, name: str) -> str:
    name = name if table.has("raters") else name.removesuffix(" within a cell")
    return name.replace("agreement", "the noise") if table.has("slider") else name


def _value(table: CellTable, name: str, found: Statistic) -> str:
    is_noise = table.has("slider") and name.startswith("agreement")
    return table.scale.amount(
        1 - found.replicates[0] if is_noise else found.replicates[0]
    )


def _question(rule: str, name: str, by_answers: str, planned: str) -> str:
    return Message(
        "The number of ratings goes with the answers: {}. A loose rule would look so, and "
        "so would a plan that gave some items more. If ratings were added because of "
        "earlier answers, {} is {}: pass {}. If their numbers were set without a look at "
        "the answers, it is {}: pass {}.",
        rule,
        name,
        by_answers,
        ANSWERS,
        planned,
        PLANNED,
    )
