"""The table of terms per cell, from which every measure is averaged.

A cell is one rater and one item. A column of the table is a `Term`, and a measure is a
function of the means of columns. So a new measure needs only its terms and its formula:
weights, subgroups and intervals come from here.
"""

from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cache, cached_property
from typing import NamedTuple, Self, TypeVar

import numpy as np
import pandas as pd

from skcpm._checks import check_option
from skcpm._data.ids import Ids
from skcpm._data.ratings import Ratings
from skcpm._messages import Choice, Either, Message, Option, joined
from skcpm._stats.agreement import (
    BetweenRaters,
    between_raters,
    equal_strata,
    within_cells,
)
from skcpm._stats.jackknife import (
    FEW_CLUSTERS,
    FEW_RATERS,
    UNBOUNDED,
    Bounds,
    Estimate,
    Jackknife,
)
from skcpm._stats.predictions import ModelTerms

K = TypeVar("K")
_HANDFUL = 10
# Real retests may all agree where fewer than this many are expected to differ.
_SURE_TO_DIFFER = 50


class Design(StrEnum):
    """Which pairs of ratings show the noise."""

    RETESTS = "retests"  # Those of one cell.
    BETWEEN_RATERS = "between"  # Those of one item, for models that ignore the rater.
    BOUNDED = "bounded"  # The same pairs, which only bound the noise of other models.
    UNPAIRED = "unpaired"  # None.

    @classmethod
    def asked(cls, agreement: str) -> "Design":
        """Return the design that the option `agreement` names."""
        check_option("agreement", agreement, ("within_rater", "between_raters"))
        return cls.BETWEEN_RATERS if agreement == "between_raters" else cls.RETESTS

    def without_noise(self) -> "Design":
        """Return the design that keeps these pairs, but takes no noise from them."""
        return Design.UNPAIRED if self is Design.RETESTS else Design.BOUNDED


class Task(StrEnum):
    """What the ratings are used for."""

    SCORING = "scoring"  # Finding the noise, and any model's distance from it.
    RELIABILITY = "reliability"
    JUDGING = "judging"


@cache
def read_needs(needs: str) -> list[list[str]]:
    """Split "a b|c" into [["a"], ["b", "c"]]."""
    return [word.split("|") for word in needs.split()]


class Term(NamedTuple):
    """A value for each cell, with the cell's weight in the mean; 0 leaves it out."""

    values: np.ndarray
    weight: np.ndarray


class Statistic(NamedTuple):
    """A function of means, with the weights of the cells that its interval rests on."""

    replicates: np.ndarray
    weight: np.ndarray
    bounds: Bounds = UNBOUNDED
    shifts: tuple[float, ...] = ()  # See `allow_for_rare_items`.
    skewed: bool = False  # Whether its terms have a long tail, as squares do.
    unit: float = 1  # What its estimate is multiplied by.


@dataclass(eq=False)
class CellTable:
    """The terms of each cell, and how they are averaged.

    The options are those of :func:`~skcpm.metrics.cpm_report`, and also these.
    ``cluster=None`` gives means with no replicates. `by` has a subgroup for each cell,
    and every mean is then taken within each.

    `read_study` settles ``"auto"``. Where it chose the repeated cells, `untypical` says
    what sets them apart. ``cluster="between"`` makes every interval hold for new raters,
    and ``"auto"`` only those of the measures between raters.
    """

    ratings: Ratings
    model: ModelTerms | None = None
    cells: str = "all"
    design: Design = Design.RETESTS
    average: str | None = "cell"
    control_variates: bool = False
    cluster: str | None = None
    confidence_level: float = 0.95
    by: Ids | None = None
    task: Task = Task.SCORING
    untypical: str = ""

    def __post_init__(self) -> None:
        check_option("cells", self.cells, ("all", "repeated"))
        check_option("average", self.average, ("cell", "rater", None))
        self.scale = self.ratings.scale
        self._kinds = {str(self.design), str(self.task), self.scale.kind}
        self.is_between = self.design in (Design.BETWEEN_RATERS, Design.BOUNDED)
        self.with_noise = self.design in (Design.RETESTS, Design.BETWEEN_RATERS)
        self.agreement = "between_raters" if self.is_between else "within_rater"
        if self.is_between:
            self._raters(
                "agreement", " Without it, all the ratings of an item are paired."
            )
        self.eligible = self.ratings.weight
        if self.ratings.unseen is not None:
            self.eligible = self.eligible * self._with_unseen_repeat()
        self.jackknife = self._make_jackknife()

    @property
    def stopping_rule(self) -> str | None:
        """The rule for adding ratings that the terms are corrected for, if any."""
        return self.ratings.stopping.rule

    def has(self, needs: str) -> bool:
        """Tell whether each word of `needs` holds here; "a|b" holds if either does.

        A word is a design, a task, a kind of scale, or a key of `_CONDITIONS`.
        """
        for either in read_needs(needs):
            if self._kinds.isdisjoint(either):
                conditions = (
                    _CONDITIONS[need] for need in either if need not in _KINDS
                )
                if not any(condition(self) for condition in conditions):
                    return False
        return True

    def _make_jackknife(self) -> Jackknife:
        clusters = [self.ratings.groups or self.ratings.items] if self.cluster else []
        return Jackknife(
            *clusters,
            *([self._raters("cluster")] if self.for_new_raters else []),
            strata=self._raters("average") if self.average == "rater" else None,
            by=self._raters("average") if self.average is None else self.by,
            level=self.confidence_level,
            partners=self._lone_pairs() if self.cluster == "between" else None,
            adds_excess=self.cluster == "between",
            has_strays=self.scale.kind == "slider",
        )

    @property
    def for_new_raters(self) -> bool:
        """Whether every interval allows for which raters took part."""
        return self.cluster in ("both", "between")

    def _lone_pairs(self) -> np.ndarray:
        """Return the two cells of each item that has just two raters."""
        item, used = self.ratings.items.codes, self.eligible > 0
        cells = np.flatnonzero(used & (np.bincount(item, used)[item] == 2))
        return cells[np.argsort(item[cells])].reshape(-1, 2)

    @property
    def has_many_raters(self) -> bool:
        """Whether enough raters are paired to show how others would differ."""
        if not self.has("shared_items"):
            return False
        work = np.bincount(self._raters("cluster").codes, self.between.weight)
        return bool(np.count_nonzero(work) >= FEW_RATERS)

    def on_all_cells(self) -> Self:
        """Undo the choice of the repeated cells, which only the noise needs."""
        return self.averaged(cells="all", untypical="") if self.untypical else self

    def _raters(self, option: str, hint: str = "") -> Ids:
        if self.ratings.raters is None:
            template = "{} needs to know who rated: pass {}.{}"
            given = Choice(option, getattr(self, option))
            raise ValueError(Message(template, given, Option("raters"), hint))
        return self.ratings.raters

    def _with_unseen_repeat(self) -> np.ndarray:
        # Cells with one rating are left out. Whether the model saw that rating may
        # depend on its value, and the cell has no True-CP to set against its Cross-CP.
        usable = np.bincount(self.ratings.entry_cell, self.ratings.unseen) > 0
        usable &= (within_cells(self.ratings)[1] > 0) | self.is_between
        if not usable.any():
            raise ValueError(
                "trained_on leaves no repeated cell with a rating that the model never "
                "saw. Hold the retests out of training, or score held-out items."
            )
        return usable

    def with_model(self, model: ModelTerms) -> Self:
        """Return the table with a model's columns, and only the cells that it answered."""
        model, ratings = model.within(self.ratings), self.ratings
        if model.answered is not None:
            weight = ratings.weight * model.answered[ratings.example]
            ratings = replace(ratings, weight=weight)
            return replace(self, ratings=ratings, model=model.against(ratings))
        table = copy(self)  # It shares the columns that the ratings alone give.
        table.model = model
        return table

    def with_design(self, design: Design) -> Self:
        """Return the table with another design, and the same pairs of ratings."""
        if design is self.design:
            return self
        table = replace(self, design=design)
        pairs = vars(self).keys() & {"within", "rater_pairs", "between"}
        vars(table).update({name: vars(self)[name] for name in pairs})
        return table

    def unweighted(self) -> Self:
        """Return the table of the ratings alone, with no credit for near misses."""
        if self.ratings.similarity is None:
            return self
        return replace(self, ratings=replace(self.ratings, similarity=None), model=None)

    def averaged(self, **options: Ids | str | None) -> Self:
        """Return the same columns with another `by`, `cluster`, `cells` or `average`."""
        table = copy(self)
        vars(table).update(options)
        table.jackknife = table._make_jackknife()
        return table

    @cached_property
    def within(self) -> Term:
        """Each repeated cell's agreement with itself."""
        values, paired = within_cells(self.ratings)
        return Term(values, self.eligible * paired)

    def balanced(self, weight: np.ndarray) -> np.ndarray:
        """Return each cell's real part in a mean by `weight`, which may count raters."""
        strata = self.jackknife.strata
        return weight if strata is None else equal_strata(weight, strata)

    @property
    def pair_weight(self) -> np.ndarray:
        """Each cell's weight where the raters of an item are paired."""
        return self.balanced(self.eligible)

    @cached_property
    def rater_pairs(self) -> BetweenRaters:
        """Each cell's agreement with the other raters of its item."""
        return between_raters(self.ratings, self.within.values, self.pair_weight)

    @cached_property
    def between(self) -> Term:
        """Agreement between raters with each cell once, as in the Brier score."""
        pairs = self.rater_pairs
        return Term(pairs.pseudo, self.eligible * pairs.paired)

    @cached_property
    def between_by_item(self) -> Term:
        """Agreement between raters with each item once, as agreement studies give it."""
        pairs = self.rater_pairs
        values = pairs.pseudo if self.average == "cell" else pairs.with_others
        return Term(values, self.between.weight / np.maximum(pairs.n_raters, 1))

    @property
    def pairs(self) -> Term:
        """The agreement that `agreement` chooses. No cell may have any."""
        return self.between if self.is_between else self.within

    @property
    def people(self) -> Term:
        """How often two people agree on an item. With no raters, each rating is one's."""
        return self.between_by_item if self.ratings.raters else self.within

    @cached_property
    def true(self) -> Term:
        """True-CP: as `pairs`, but an error says why if no cell has one."""
        if not self.pairs.weight.any():
            raise ValueError(self.why_unpaired())
        return self.pairs

    @cached_property
    def n_stray_repeats(self) -> int:
        """The number of repeated cells, if their repeats look like duplicated rows."""
        values, used = self.within.values, self.within.weight > 0
        n = int(np.count_nonzero(used))
        all_agree = not (used & (values <= 1 - 1e-9)).any()  # As copies of a row do.
        if all_agree and n >= _SURE_TO_DIFFER and self.has("shared_items"):
            disagreement = np.minimum(1 - self.rater_pairs.with_others, 1)
            if disagreement[used & (self.between.weight > 0)].sum() >= _SURE_TO_DIFFER:
                return n
        few = FEW_CLUSTERS if all_agree else _HANDFUL
        return n if n < min(few, np.count_nonzero(self.eligible) / 20) else 0

    @cached_property
    def has_retests(self) -> bool:
        """Whether enough cells are repeated to measure a rater's own noise."""
        is_asked = self.cells == "repeated" and not self.untypical
        trusted = is_asked or not self.n_stray_repeats
        return trusted and bool(self.within.weight.any())

    @cached_property
    def paired_raters(self) -> np.ndarray:
        """Whether each rater has a cell with a True-CP."""
        return np.bincount(self._raters("average").codes, self.true.weight) > 0

    @property
    def panel_size(self) -> float:
        """The number of paired raters, if each had done as much as the busiest."""
        weight = self.balanced(self.between.weight)
        work = np.bincount(self._raters("agreement").codes, weight)
        return float(work.sum() / work.max())

    @cached_property
    def all_weight(self) -> np.ndarray:
        """The weights of all the cells that can be used, repeated or not."""
        if self.average == "rater" and self.with_noise:
            return self.eligible * self.paired_raters[self._raters("average").codes]
        return self.eligible

    @property
    def weight(self) -> np.ndarray:
        """The weights of the cells that the model's terms are averaged over."""
        return self.true.weight if self.cells == "repeated" else self.all_weight

    @property
    def has_only_first_ratings(self) -> bool:
        """Whether `first_ratings` left one rating of each item."""
        n_items = len(self.ratings.items.names)
        return bool(self.ratings.n_later_ratings and self.ratings.size.sum() == n_items)

    def why_unpaired(self) -> str:
        """Say why no cell has a True-CP, and what to do about it."""
        if self.has_only_first_ratings:
            rule = "{} leaves no pair of ratings. Keep two or more."
            return Message(rule, Option("first_ratings", 1))
        if self.ratings.row_items is None:
            counts = Message(", or counts with {}", Option("from_counts", True))
            return Message(
                "No rating is repeated, so noise cannot be told from model error. Say "
                "which ratings belong together: pass {}{}.",
                Either(
                    "items (and raters), y_retest, one column per repeat",
                    "--item, several --rating columns",
                ),
                counts if self.has("classes") else "",
            )
        if self.is_between:
            return "No item has two raters, so there is no agreement between raters."
        if len(self.ratings.items.names) < self.ratings.n_cells:
            cause = "No rater rated an item twice, so their own noise is unknown."
            return joined([cause, self.advice_without_retests()])
        return Message(
            "No item is rated twice, so noise cannot be told from model error. Check "
            "that {} names what was rated, not the row or the trial.",
            Option("items"),
        )

    def advice_without_retests(self) -> str:
        """Say what can be had of this model where only raters can be paired."""
        if self.model and self.model.varies_within_items:
            return (
                f"This model's predictions vary within an item, so its epsilon can only be "
                f"bounded: see epsilon_bounds in {self.scale.report}, and compare models by "
                f"the {self.scale.error_name}."
            )
        between = Choice("agreement", "between_raters")
        return Message("Use {} for the ceiling of a rater-blind model.", between)

    def mean(self, values: np.ndarray, weight: np.ndarray | None = None) -> np.ndarray:
        """Average one value a cell, by default with the weights of the model's terms."""
        return self.jackknife.mean(values, self.weight if weight is None else weight)

    def value(self, means: np.ndarray) -> float | pd.Series:
        """Return a function of means as a number, or as a number for each rater."""
        if self.average is None:
            return pd.Series(means, self._raters("average").names.rename("rater"))
        return float(means[0])

    def estimates(
        self, statistics: Mapping[K, Statistic], level: float | None = None
    ) -> dict[K, Estimate]:
        """Give each statistic its interval."""
        weights = {id(s.weight): s.weight for s in statistics.values()}
        counts = {key: self.jackknife.n_clusters(w) for key, w in weights.items()}
        return {
            name: self.jackknife.estimate(
                s.replicates,
                counts[id(s.weight)],
                bounds=s.bounds,
                level=level,
                shifts=s.shifts,
                skewed=s.skewed,
                unit=s.unit,
            )
            for name, s in statistics.items()
        }

    def estimate(self, statistic: Statistic, level: float | None = None) -> Estimate:
        """Give one statistic its interval."""
        return self.estimates({"": statistic}, level)[""]


_KINDS = {*map(str, Design), *map(str, Task), "classes", "slider"}
_CONDITIONS: dict[str, Callable[[CellTable], object]] = {
    "model": lambda table: table.model and table.task is Task.SCORING,
    "judge": lambda table: table.model and table.task is Task.JUDGING,
    "noise": lambda table: table.with_noise,
    "raters": lambda table: table.ratings.raters,
    "repeats": lambda table: table.has_retests,
    "shared_items": lambda table: table.ratings.raters and table.between.weight.any(),
    "weights": lambda table: table.ratings.similarity is not None,
}
