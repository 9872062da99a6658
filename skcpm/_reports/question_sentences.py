"""What a report on several questions says in words."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from skcpm._analysis.results import Finding, StoredTable
from skcpm._checks import counted
from skcpm._messages import Message
from skcpm._reports import methods
from skcpm._reports.advice import is_shown
from skcpm._reports.base import Report
from skcpm._reports.comparison import Comparison
from skcpm._reports.data import ReportData
from skcpm._reports.figures.questions import main_measure
from skcpm._reports.judge import JudgeReport
from skcpm._reports.sentences import (
    describe_cells,
    describe_panel,
    in_a_row,
    partial_credit,
)
from skcpm._stats.jackknife import Estimate

Parts = Mapping[Any, Report]
_MOST_NAMED = 8
_MEANINGS = {
    "true_cp": "True-CP is how often repeated ratings agree.",
    "between_rater_cp": "Between-rater CP is how often two raters of an item agree.",
    "brier": "The Brier score is summed over the classes.",
    "epsilon": "Epsilon is the error that a better model could remove.",
    "personalisation_gain": "The gain is the raters' disagreement minus the error.",
    "offset": "Offset and correlation set a judge's scores against items' mean ratings.",
    "r2_ceiling": "The R2 ceiling is that of the best possible model.",
}
_AS_A_RATER = {
    "better": "better than a rater",
    "as good": "as good as a rater",
    "worse": "worse than a rater",
}


def named(questions: Iterable[Any], among: Collection[Any] = ()) -> str:
    """Name some questions in a sentence, or say that they are all of `among`."""
    names = list(map(str, questions))
    if len(names) == len(among) > 2:
        return "every question"
    if len(names) > _MOST_NAMED:
        names[_MOST_NAMED - 1 :] = [counted(len(names) - _MOST_NAMED + 1, "other")]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _grouped(pairs: Iterable[tuple[Any, Any]]) -> dict[Any, list[Any]]:
    groups = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return groups


def verdict(parts: Parts, every: list[Any]) -> str:
    """Say what holds on which questions. The numbers are in the table."""
    first = next(iter(parts.values()))
    if isinstance(first, JudgeReport):
        return _of_judges(parts, every)
    if isinstance(first, Comparison):
        claims = _grouped((_of_rivals(part), q) for q, part in parts.items())
    elif first._scale.error in first._estimates:
        claims = _grouped((_of_a_model(part), q) for q, part in parts.items())
    else:
        return in_a_row(_of_ratings(parts, every), describe_panel(parts.values()))
    return " ".join(f"On {named(qs, every)}, {claim}." for claim, qs in claims.items())


def recalibration(parts: Parts, every: list[Any]) -> str:
    """Name the questions on which recalibrating is shown to help."""
    some = [
        question
        for question, part in parts.items()
        if is_shown(part._estimates.get("epsilon_calibration"))
    ]
    if not some:
        return ""
    return f"Recalibrating would help on {named(some, every)}: see the details."


def widened(parts: Parts, every: list[Any]) -> str:
    """Name the questions whose intervals allow for rare items."""
    some = [q for q, part in parts.items() if part.settings.get("widened")]
    if not some:
        return ""
    return (
        f"Some intervals for {named(some, every)} are widened, since few items had a "
        f"disagreement or an unexpected class."
    )


def cells(parts: Parts, every: list[Any]) -> str:
    """Name the questions whose estimates are not about all their cells."""
    some = [question for question, part in parts.items() if describe_cells(part)]
    if not some:
        return ""
    return (
        f"On {named(some, every)}, the estimates are only about the cells that were "
        f"repeated, and others like them."
    )


def conditions(parts: Parts) -> Iterator[str]:
    """Yield the sentences without which some question's row would be misread."""
    return _each_once({q: methods.conditions(p.settings) for q, p in parts.items()})


def _each_once(texts: Mapping[Any, Iterable[str]]) -> Iterator[str]:
    where = _grouped(
        (text, q) for q, own in texts.items() for text in dict.fromkeys(own)
    )
    for text, questions in where.items():
        yield text if len(questions) == len(texts) else f"On {named(questions)}: {text}"


def _of_judges(parts: Parts, every: list[Any]) -> str:
    untested = [question for question, part in parts.items() if part._shared_reason]
    rows = (
        (r, q) for q, p in parts.items() if q not in untested for r in p._rows("judges")
    )
    of_judge = _grouped((row["judge"], (row["verdict"], q)) for row, q in rows)
    claims = {
        judge: "; ".join(
            f"{_AS_A_RATER.get(word, word)} on {named(questions, every)}"
            for word, questions in _grouped(verdicts).items()
        )
        for judge, verdicts in of_judge.items()
    }
    sentences = [
        f"{named(judges)} {'is' if len(judges) == 1 else 'are'} {claim}."
        for claim, judges in _grouped((c, judge) for judge, c in claims.items()).items()
    ]
    first = [
        f"On {named(questions, every)}, {why.lower().rstrip('.')}, so no judge is testable."
        for why, questions in _grouped(
            (parts[q]._shared_reason, q) for q in untested
        ).items()
    ]
    return " ".join([*first, *sentences])


def _of_rivals(report: Any) -> str:
    if all(
        gap.excludes_zero() for gap in report._from_best(report._scale.error).values()
    ):
        return f"{report.best} is ahead of every other model"
    return "these data cannot tell which model is best"


def _of_a_model(report: Any) -> str:
    epsilon = report._estimates.get("epsilon")
    if epsilon is None:
        return "it would take retests to tell how much of the model's error is noise"
    if epsilon.is_positive():
        return f"a better {report._rival} could remove some of this one's error"
    if epsilon.is_negative():
        return "the model scores better than the noise should allow"
    return f"these data cannot tell the model from the best possible {report._rival}"


def _of_ratings(parts: Parts, every: list[Any]) -> str:
    name = main_measure({name for part in parts.values() for name in part._estimates})
    found: dict[Any, Estimate] = {
        q: part._estimates[name] for q, part in parts.items() if name in part._estimates
    }
    if not found:
        return "Too few ratings were repeated to tell."
    ranked = sorted(found, key=lambda question: found[question].value)
    order = ""
    if lacking := [question for question in parts if question not in found]:
        order = f"There is no estimate for {named(lacking)}."
    if len(ranked) > 1:
        subject = "Of the others, agreement" if lacking else "Agreement"
        credit = partial_credit(parts[ranked[0]].settings) if "weighted" in name else ""
        order = in_a_row(
            order,
            f"{subject} is highest on {ranked[-1]} and lowest on {ranked[0]}{credit}.",
        )
    if weak := [question for question, own in found.items() if not own.is_positive()]:
        return in_a_row(
            order, f"On {named(weak, every)}, it is not shown to be above chance."
        )
    return in_a_row(order, f"On {named(found, every)}, agreement is above chance.")


def reasons(parts: Parts, verdict: str | None = None) -> list[str]:
    """Give the reasons for judges' verdicts. Of those that differ only in numbers, one."""
    rows = [
        (question, row)
        for question, part in parts.items()
        for row in part._rows("judges")
        if row.get("reason") and verdict in (None, row["verdict"])
        if verdict or not part._shared_reason  # The printed verdict opens with those.
    ]
    kinds = _grouped(
        (re.sub(r"[\d.-]+", "", row["reason"]), (q, row)) for q, row in rows
    )
    lines = []
    for own in kinds.values():
        text = own[0][1]["reason"]
        judges = _grouped((q, row["judge"]) for q, row in own if row["reason"] == text)
        questions = _grouped(
            (
                ""
                if len(names) == len(parts[q]._rows("judges"))
                else named(sorted(names)),
                q,
            )
            for q, names in judges.items()
        )
        who = "; ".join(
            f"on {named(qs)}" + (f", for {names}" if names else "")
            for names, qs in questions.items()
        )
        n_more = sum(row["reason"] != text for _, row in own)
        more = f" See the details for {n_more} more like this." if n_more else ""
        lines.append(f"{who[0].upper()}{who[1:]}: {text}{more}")
    return lines


def legend(table: StoredTable, parts: Parts) -> str:
    """Say what the columns of the main table mean."""
    first = next(iter(parts.values()))
    is_between = all(part._is_between for part in parts.values())
    sentences = [text for name, text in _MEANINGS.items() if name in table]
    if "kappa_advantage" in table:
        kind = " (Lin's concordance)" if "range" in first.design else ""
        kappas = (
            f"Kappa is a judge's agreement with a rater beyond chance{kind}, Raters is that "
            f"between two raters, and the advantage is their difference. The margin is "
            f"{first._margin} of the raters' kappa."
        )
        sentences.insert(0, kappas)
    if is_between and {"epsilon", "noise"} & {*table}:
        sentences.append("Disagreement between raters counts as noise.")
    if any(name.startswith("best_") for name in table):
        whose = ", for a model that ignores who rates," if is_between else ""
        sentences.append(
            f"The best possible score{whose} is an estimate: rely on its range."
        )
    return " ".join(sentences)


def findings(outcomes: Mapping[Any, Report | Finding]) -> tuple[Finding, ...]:
    """Give each finding once, with its questions. Of like ones, only the first is quoted."""
    failures = _grouped(
        (own, q) for q, own in outcomes.items() if isinstance(own, Finding)
    )
    found = [
        own._replace(text=Message("Not analysed: {}. {}", named(questions), own.text))
        for own, questions in failures.items()
    ]
    parts = {q: own for q, own in outcomes.items() if isinstance(own, Report)}
    where = _grouped(
        (f, q) for q, part in parts.items() for f in dict.fromkeys(part.findings)
    )
    found += [
        finding for finding, questions in where.items() if len(questions) == len(parts)
    ]
    of_some = (f for f, questions in where.items() if len(questions) < len(parts))
    for first, *alike in _grouped((f[:2], f) for f in of_some).values():
        text = Message("On {}: {}", named(where[first], outcomes), first.text)
        if alike:
            others = {question for finding in alike for question in where[finding]}
            names = named((q for q in parts if q in others), outcomes)
            text += f" See the details for more like this, on {names}."
        found.append(first._replace(text=text))
    return tuple(found)


def methods_paragraph(report: ReportData, parts: Parts) -> Iterator[str]:
    """Yield the sentences of the questions' own paragraphs, each once."""
    yield f"We analysed {report._summary()}"
    yield "Each question was analysed on its own ratings and scale, and none were pooled."
    own = {q: [*methods.paragraph(p, p._own_methods())][1:] for q, p in parts.items()}
    yield from _each_once(own)
    if len(report.design["questions"]) > 1:
        yield "The intervals allow for skewness by Hall's (1992) method."
    yield (
        f"By Bonferroni's correction for {counted(len(report.design['questions']), 'question')}"
        f", they hold jointly at {report._level}."
    )
