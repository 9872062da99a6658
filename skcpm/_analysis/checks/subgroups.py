"""Checks of the subgroups that ``by=`` makes."""

from skcpm._analysis.checks.case import Case
from skcpm._analysis.results import storable
from skcpm._checks import counted, listed
from skcpm._data.subgroups import MISSING
from skcpm._messages import Choice, Message
from skcpm._stats.jackknife import FEW_CLUSTERS
from skcpm._stats.subgroups import LEAST_TO_COMPARE


def _named(names: list[object]) -> str:
    return f"{counted(len(names), 'subgroup')} ({listed(map(storable, names))})"


def joint_intervals(case: Case) -> str | None:
    if not case.subgroups:
        return None
    if len(case.study.subgroups) == 1:
        return "All the ratings are in one subgroup, so there is nothing to compare."
    return (
        "The subgroups' intervals hold for all of them at once. They mislead if the "
        "subgroups were made from these ratings, such as by the majority's answer."
    )


def small(case: Case) -> str | None:
    if not (case.subgroups and case.subgroups.small):
        return None
    unit = "groups" if case.table.ratings.groups else "items"
    return (
        f"The intervals of {_named(case.subgroups.small)} rest on fewer than "
        f"{FEW_CLUSTERS} {unit}, so they are rough. Below {LEAST_TO_COMPARE}, a difference "
        f"from the rest has none. Merge small subgroups."
    )


def unmeasured(case: Case) -> str | None:
    if not case.subgroups:
        return None
    frame, measures, *_ = case.subgroups
    if not measures:
        return "No subgroup has enough ratings of one item to be measured by itself."
    names = frame["subgroup"][frame[measures[0]].isna()].unique().tolist()
    if not names:
        return None
    return (
        f"There is no {measures[0]} for {_named(names)}, with no pair of ratings to "
        f"measure it by, or ratings that are all alike."
    )


def unnamed(case: Case) -> str | None:
    for subgroup in case.study.subgroups:
        if subgroup.name == MISSING:
            n = counted(int(subgroup.ratings.size.sum()), "rating")
            return f"The subgroup {MISSING} holds {n} with no subgroup given."
    return None


def divided_pairs(case: Case) -> str | None:
    whole, parts = case.table.ratings, [s.ratings for s in case.study.subgroups]
    if sum(part.n_cells for part in parts) > whole.n_cells:
        whose = "a rater's ratings" if whole.raters else "the ratings"
        return (
            f"The subgroups divide {whose} of an item, and no pair crosses subgroups."
        )
    n_items = sum(len(part.items.names) for part in parts)
    if case.table.is_between and n_items > len(whole.items.names):
        return "In a subgroup's row, raters are paired only within that subgroup."
    return None


def divided_raters(case: Case) -> str | None:
    raters, parts = case.table.ratings.raters, [s.ratings for s in case.study.subgroups]
    if raters is None or not case.subgroups or case.subgroups.for_new_raters:
        return None
    n_raters = sum(len(part.raters.names) for part in parts if part.raters)
    if 1 < len(parts) < n_raters == len(raters.names):
        return Message(
            "The subgroups divide the raters, and their differences are those of these "
            "very people. To speak of such groups in general, pass {}.",
            Choice("cluster", "both"),
        )
    if case.table.cluster == "item":
        return None
    return "The subgroups' intervals are about these raters alone."
