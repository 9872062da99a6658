"""Say which rule for adding ratings the estimates allow for."""

from skcpm._analysis.checks.case import Case
from skcpm._analysis.stopping import PLANNED
from skcpm._checks import counted, listed
from skcpm._messages import Message, Option
from skcpm._stats.rater_kappa import is_hidden_by_stopping


def added_ratings(case: Case) -> str | None:
    rule, n_dropped, *_ = case.table.ratings.stopping
    if rule is None:
        return _in_subgroups(case)
    remedy = "The estimates are corrected, taking later ratings to be like the first"
    if n_dropped:
        remedy = f"Left out, to avoid bias: {counted(n_dropped, 'added rating')}"
    text = Message("{}{}. {}.", rule[0].upper(), rule[1:], remedy)
    if case.study.given.get("stopping") == "answers":
        return text
    return text + Message(" If their numbers were set beforehand, pass {}.", PLANNED)


def raters_not_compared(case: Case) -> str | None:
    ratings, table = case.table.ratings, case.tables.get("raters", ())
    if "flagged" not in table or not is_hidden_by_stopping(ratings):
        return None
    text = (
        "No rater has a kappa with the others, and none can be flagged: the items that "
        "two raters share depend on the answers."
    )
    if ratings.first_of_item and ratings.first_of_item.counts_singles:
        return text
    return Message("{} To leave the added ratings out, pass {}.", text, Option("order"))


def _in_subgroups(case: Case) -> str | None:
    corrected = [s for s in case.study.subgroups if s.ratings.stopping.rule]
    if not corrected:
        return None
    return Message(
        "The rows of the subgroups {} are corrected, since {}. To undo that, pass {}.",
        listed(s.name for s in corrected),
        corrected[0].ratings.stopping.rule,
        PLANNED,
    )
