"""Say which rule for adding ratings the estimates allow for."""

from skcpm._analysis.checks.case import Case
from skcpm._analysis.stopping import PLANNED
from skcpm._checks import counted
from skcpm._messages import Message


def added_ratings(case: Case) -> str | None:
    rule, n_dropped, *_ = case.table.ratings.stopping
    if rule is None:
        return None
    remedy = "The estimates are corrected, taking later ratings to be like the first"
    if n_dropped:
        remedy = f"Left out, to avoid bias: {counted(n_dropped, 'added rating')}"
    text = Message("{}{}. {}.", rule[0].upper(), rule[1:], remedy)
    if case.study.given.get("stopping") == "answers":
        return text
    return text + Message(" If their numbers were set beforehand, pass {}.", PLANNED)
