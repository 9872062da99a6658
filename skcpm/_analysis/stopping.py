"""Decide whether ratings were added because of earlier answers, and correct them or ask."""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import cache, partial

import numpy as np

from skcpm._analysis.stopping_words import describe, never_paired
from skcpm._checks import check_option
from skcpm._data.first_pairs import Doubt, Stopping
from skcpm._data.ids import Ids
from skcpm._data.ratings import Ratings
from skcpm._data.subgroups import Subgroup
from skcpm._messages import Choice, Either, Message, Option, Refusal
from skcpm._stats.cells import CellTable, Term
from skcpm._stats.means import Means
from skcpm._stats.measures import MEASURES
from skcpm._stats.measuring import statistic
from skcpm._stats.predictions import ModelTerms
from skcpm._stats.stopping_correction import weighted_by_paths, without_added
from skcpm._stats.stopping_plans import (
    layout_explains,
    model_contradicts,
    model_explains,
    raters_explain,
)
from skcpm._stats.stopping_rules import EVIDENCE, Rule, find_rule
from skcpm._stats.stopping_turns import subgroups_keep_turns
from skcpm._stats.stopping_votes import Votes
from skcpm._stats.typical import choose_cells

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
    found = _find_rules(ratings, is_known=stopping == "answers")
    if stopping == "answers" or not found:
        return _corrected(ratings, found)
    ratings = _corrected(ratings, [pair for pair in found if pair[1].is_strict])
    loose = [
        (votes, rule)
        for votes, rule in found
        if not (rule.is_strict or layout_explains(votes, rule) or raters_explain(votes))
    ]
    doubts = tuple(_doubt(ratings, *pair) for pair in loose)
    inferred = ratings.stopping._replace(is_inferred=True, doubts=doubts)
    return replace(ratings, stopping=inferred)


def _doubt(ratings: Ratings, votes: Votes, rule: Rule) -> Doubt:
    return Doubt(
        describe(votes, rule),
        cache(partial(_corrected, ratings, [(votes, rule)])),
        partial(model_explains, votes.within(ratings), rule),
    )


def _find_rules(ratings: Ratings, *, is_known: bool) -> list[tuple[Votes, Rule]]:
    """Return the rules that the ratings show or, if one `is_known` to exist, the likeliest."""
    levels = filter(None, (Votes.of_cells(ratings), Votes.of_items(ratings)))
    fits = ((v, find_rule(v, -np.inf if is_known else EVIDENCE)) for v in levels)
    found = [(votes, rule) for votes, rule in fits if rule]
    enough = min(EVIDENCE, max((rule.lead for _, rule in found), default=0))
    return [(votes, rule) for votes, rule in found if rule.lead >= enough]


def _corrected(given: Ratings, found: list[tuple[Votes, Rule]]) -> Ratings:
    if not found:
        return given
    ratings = given
    for before, rule in found:
        votes = before.within(ratings)
        ratings = without_added(votes, rule) or weighted_by_paths(votes, rule)
    _refuse_partly_seen_cells(ratings)
    stopping = Stopping(
        ", and ".join(describe(*pair) for pair in found),
        int(given.size.sum() - ratings.size.sum()),
        max(never_paired(*pair) for pair in found),
        any(rule.has_exceptions for _, rule in found),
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


def check_subgroups(ratings: Ratings, by: Ids) -> None:
    """Refuse subgroups of rows that go with whether a rating was an added one."""
    found = ratings.first_of_item or ratings.first_of_cell
    if found and subgroups_keep_turns(ratings, Ids(by.codes[ratings.row], by.names)):
        raise Refusal(
            Message(
                "It seems that {}. The subgroups of {} differ in how often their ratings "
                "were the added ones, so none has a fair sample. Leave those ratings out: "
                "say when each was given, with {}{}. If the numbers of ratings were set "
                "beforehand, pass {}.",
                ratings.stopping.rule,
                Option("by"),
                Option("order"),
                Message(", and pass {}", Option("first_ratings", 1))
                if found.counts_singles
                else "",
                PLANNED,
            )
        )


def with_own_rules(subgroups: list[Subgroup], whole: Ratings) -> list[Subgroup]:
    """Fit a rule to each subgroup, if it may be that only some of them followed one."""
    stopping = whole.stopping
    if stopping.n_dropped or not (stopping.has_exceptions or stopping.doubts):
        return subgroups
    if sum(len(s.ratings.items.names) for s in subgroups) > len(whole.items.names):
        return subgroups  # The rule saw answers that lie in other subgroups.
    return [s._replace(ratings=_with_own_rule(s.ratings)) for s in subgroups]


def _with_own_rule(part: Ratings) -> Ratings:
    is_known = part.stopping.rule is not None
    ratings = replace(part.as_given(), stopping=Stopping())
    for votes, rule in _find_rules(ratings, is_known=is_known):
        if is_known or rule.is_strict:
            ratings = weighted_by_paths(votes.within(ratings), rule)
            ratings = replace(ratings, stopping=Stopping(describe(votes, rule)))
    return ratings


def check_study(table: CellTable, models: Collection[ModelTerms]) -> None:
    """Refuse a report whose agreement, or any model's error, a stopping rule leaves open."""
    _refuse_hidden_pairs(table)
    if table.stopping_rule and table.has("scoring"):
        for model in models:
            check_against_model(table.with_model(model))
    for doubt in table.ratings.stopping.doubts:
        if any(map(doubt.is_explained_by, models if table.has("scoring") else ())):
            continue
        has_noise = table.with_noise and table.pairs.weight.any()
        for model in models if table.has("scoring") else ():
            _ask_of(
                table.with_model(model),
                doubt,
                "epsilon" if has_noise else table.scale.error,
            )
        noun = "agreement" if table.has("classes") else "the noise"
        if table.has("raters"):
            _ask(
                table, doubt, f"{noun} between raters", lambda t: _of_pairs(t, t.people)
            )
            noun += " within raters"
        _ask(table, doubt, noun, lambda t: _of_pairs(t, t.within))


def check_measure(table: CellTable, name: str) -> None:
    """Refuse one measure that a stopping rule leaves open."""
    if MEASURES[name].needs_any("noise"):
        _refuse_hidden_pairs(table)
    for doubt in table.ratings.stopping.doubts:
        if not (table.model and doubt.is_explained_by(table.model)):
            _ask_of(table, doubt, name)


def check_against_model(table: CellTable) -> None:
    """Refuse a correction that the table's model shows to be suspect."""
    if table.ratings.stopping.is_inferred and model_contradicts(table):
        raise Refusal(
            Message(
                "It seems that {}. Yet the items that the model finds hard hardly ever "
                "stopped early, as if they had been chosen beforehand, or the model had "
                "seen their ratings. If the numbers of ratings were set without a look at "
                "the answers, pass {}, and otherwise {}.",
                table.stopping_rule,
                PLANNED,
                ANSWERS,
            )
        )


def _refuse_hidden_pairs(table: CellTable) -> None:
    stopping = table.ratings.stopping
    if stopping.never_paired:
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


def _of_pairs(table: CellTable, term: Term) -> float:
    agreement = table.mean(*term)[0]
    return agreement if table.has("classes") else 1 - agreement


def _ask_of(table: CellTable, doubt: Doubt, measure: str) -> None:
    row = MEASURES[measure]
    name = row.title if row.title.isascii() and row.title else measure
    if measure == "true_cp" and table.is_between:
        _ask(table, doubt, name, lambda t: _of_pairs(t, t.people))
    else:
        _ask(table, doubt, name, lambda t: statistic(row, Means(t)).replicates[0])


def _ask(
    table: CellTable, doubt: Doubt, name: str, read: Callable[[CellTable], float]
) -> None:
    """Refuse if the value that `read` gives depends on whether the rule was one."""
    table = replace(table, average="cell", cluster=None, cells="all", untypical="")
    other = doubt.corrected()
    model = table.model and table.model.within(other)
    by_answers, planned = read(replace(table, ratings=other, model=model)), read(table)
    variance = 1 if table.has("classes") else table.ratings.code.var()
    if abs(by_answers - planned) > _MATTERS * variance:
        if table.model:  # Quote what the option would give.
            planned = read(choose_cells(table, [table.model]))
        values = map(table.scale.amount, (by_answers, planned))
        raise Refusal(_question(doubt.rule, name, *values))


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
