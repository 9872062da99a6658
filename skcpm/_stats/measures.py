"""The table of measures.

A row is all that a measure needs. From it come a report's attribute, its line in the JSON
and in the printed tables, its column among subgroups and models, its paired differences,
and its place in ``measures=``.
"""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from functools import cache, partial
from typing import TYPE_CHECKING

import numpy as np

from skcpm._stats import beyond_chance, judges, variance
from skcpm._stats.accuracy_ceiling import (
    ceiling,
    ceiling_pairs,
    is_below_guessing,
    plurality_bound,
)
from skcpm._stats.cells import CellTable, Statistic, Task, read_needs
from skcpm._stats.jackknife import (
    AT_MOST_ONE,
    POSITIVE,
    SIGNED,
    UNBOUNDED,
    UNIT,
    Bounds,
    Estimate,
)
from skcpm._stats.means import Means
from skcpm._stats.raters_worth import agreeing_worth, transformed_worth, worth
from skcpm._stats.soft_label_measures import SoftLabelTerms
from skcpm._stats.variance import ratio

if TYPE_CHECKING:
    from skcpm._stats.measuring import Measured


def as_reported(table: CellTable) -> CellTable:
    """A reliability report gives the weighted measures beside the plain ones."""
    return table.unweighted() if table.task is Task.RELIABILITY else table


def _with_weights(table: CellTable) -> CellTable:
    return table


@dataclass(frozen=True)
class Measure:
    """One measure. A name that starts with an underscore only serves other rows.

    Parameters
    ----------
    name, meaning : str
        Its attribute, and what it is in a few words.
    needs : str
        Where it applies, as `CellTable.has` reads it.
    formula : callable, optional
        Takes the table's `Means`. A bare vector of replicates rests on the pairs if
        the measure needs them, and otherwise on all cells. None or NaN leaves it out.
    derived : callable, optional
        Makes its reported estimate from those of other measures.
    view : callable
        Gives the table that the formula sees, or None if there is none.
    title : str
        Its name in a paper, if not `name` in words.
    bounds : (float, float)
        What it and its interval are clipped to.
    is_error : bool
        Whether lower is better.
    has_unit : bool
        Whether it has the square of a slider's unit.
    is_square : bool
        Whether it is a mean square on a slider, and so positive and skewed.
    roles : str
        "subgroups" and "models" give it a column in those tables, and "pairs" its paired
        differences too. With "option" it is computed only if ``measures=`` names it, and
        with "diagnosis" only for ``diagnose=True``. "between" marks a measure that pairs
        raters even where there are retests, so that its interval allows for new ones.
        With "ceiling", naming it in ``measures=`` gives it a row in the table of ceilings.
    variant_of : str
        A measure beside which it is not printed if the two are equal.
    """

    name: str
    meaning: str
    needs: str
    formula: Callable[[Means], np.ndarray | Statistic | None] | None = None
    _: KW_ONLY
    derived: Callable[["Measured"], Estimate | None] | None = None
    view: Callable[[CellTable], CellTable | None] = as_reported
    title: str = ""
    bounds: Bounds = UNBOUNDED
    is_error: bool = False
    has_unit: bool = False
    is_square: bool = False
    roles: str = ""
    variant_of: str = ""

    def is_for(self, *roles: str) -> bool:
        """Tell whether it has any of `roles`."""
        return not set(roles).isdisjoint(self.roles.split())

    def needs_any(self, *needs: str) -> bool:
        """Tell whether its `needs` mention any of these."""
        return any(
            need in either for either in read_needs(self.needs) for need in needs
        )


def _true_cp(means: Means) -> np.ndarray | None:
    # A reliability report keeps this name for a rater's agreement with themself.
    return None if means.table.has("reliability between") else means.true_cp


def _kappa(means: Means) -> Statistic:
    """A rater's agreement with themself or, for a judge, its agreement with a rater."""
    table = means.table
    return (
        judges.kappa(table)
        if table.has("judge")
        else beyond_chance.kappa(table, table.true)
    )


def _plain_true_cp(means: Means) -> Statistic:
    return means.of(ceiling_pairs(means.plain))


def _minus_baseline(means: Means) -> Statistic | None:
    if means.model.is_one_hot:  # Even a person's one label loses to the class shares.
        return None
    return Statistic(means.error - means.baseline_error, means.table.weight)


def _epsilon_lower(found: "Measured") -> Estimate:
    """The noise is at most the disagreement between raters, where that is known."""
    gain, low, high = found.estimates.get("personalisation_gain", (0.0, 0.0, 0.0))
    return Estimate._make(end and max(0.0, -end) for end in (gain, high, low))


def _ceiling(side: int, found: "Measured") -> Estimate | None:
    given = found.estimates, len(found.table.ratings.labels)
    return None if is_below_guessing(*given) else ceiling(*given)[side]


def _worth(found: "Measured") -> Estimate | None:
    transformed = found.estimates.get("_transformed_worth")
    return transformed and agreeing_worth(worth(transformed), found)


def _if_possible(name: str, found: "Measured") -> Estimate | None:
    """A ceiling that is below 0 beyond chance shows only that an assumption fails."""
    ceiling = found.estimates.get(name)
    return None if ceiling is None or ceiling.high == 0 else ceiling


def _ordinal_alpha(found: "Measured") -> Estimate | None:
    """Give it only if the weights bear the order out, by falling with the distance."""
    ratings = found.table.ratings
    if ratings.ranks is None or ratings.similarity is None:
        return None
    order = np.argsort(ratings.ranks)
    steps = np.diff(ratings.similarity[np.ix_(order, order)])
    falls = (np.triu(steps) <= 0).all() and (np.tril(steps, -1) >= 0).all()
    return found.estimates.get("_ordinal_alpha") if falls else None


def _weighted(plain: Measure, meaning: str, title: str) -> Measure:
    """Return the twin of a measure of reliability that gives credit for near misses."""
    name, needs = f"weighted_{plain.name}", f"reliability weights {plain.needs}"
    return replace(
        plain, name=name, meaning=meaning, title=title, needs=needs, view=_with_weights
    )


_Error = partial(Measure, is_error=True, has_unit=True)
_Share = partial(Measure, bounds=UNIT)
_Ratio = partial(Measure, bounds=AT_MOST_ONE)
_Kappa = partial(Measure, bounds=SIGNED)
_CEILING = "classes scoring|reliability noise between|repeats"

# Reports list the measures in this order. Subgroups are compared by the first that they
# have, and models are ranked by the first that has paired differences.
# fmt: off
_ROWS = [
    _Error("epsilon", "Error that a better model could remove", "model noise",
           lambda m: m.epsilon, title="ε", roles="subgroups models"),
    _Error("epsilon_lower", "Epsilon is at least this", "model bounded|unpaired",
           derived=_epsilon_lower, title="ε, lower bound"),
    _Error("epsilon_upper", "Epsilon is at most this", "model bounded|unpaired",
           derived=lambda f: f.estimates[f.table.scale.error], title="ε, upper bound"),
    _Error("brier", "The model's whole error", "classes model",
           lambda m: m.error, title="Brier score", roles="subgroups pairs"),
    _Error("mse", "The model's mean squared error", "slider model",
           lambda m: m.error, title="MSE", is_square=True, roles="subgroups pairs"),
    _Error("noise", "Error that no model can remove", "scoring noise",
           lambda m: m.noise, is_square=True, roles="subgroups"),
    Measure("personalisation_gain", "Raters' disagreement minus the error", "model bounded",
            lambda m: -m.epsilon_over(m.table.weight),
            has_unit=True, roles="subgroups models"),
    _Error("epsilon_all", "Epsilon from all cells", "model noise",
           lambda m: m.epsilon_over(m.table.all_weight),
           title="ε, from all cells", variant_of="epsilon"),
    _Error("epsilon_repeated", "Epsilon from repeated cells", "model noise",
           lambda m: m.epsilon_over(m.table.true.weight),
           title="ε, from repeated cells", variant_of="epsilon"),
    _Error("matched_epsilon", "True-CP minus Pred-CP", "classes model noise",
           lambda m: m.true_cp - m.pred_cp, title="Matched ε"),
    _Error("epsilon_calibration", "Error that recalibrating could remove", "classes model",
           derived=lambda f: f.parts_of_epsilon.get("calibration"),
           title="ε, from miscalibration", roles="diagnosis models"),
    _Error("epsilon_remaining", "Epsilon after recalibrating", "classes model noise",
           derived=lambda f: f.parts_of_epsilon.get("remaining"),
           title="ε, after recalibration", roles="diagnosis models"),
    _Error("rater_differences", "Error from not knowing who rates", "model retests",
           lambda m: m.rater_differences, roles="between"),
    _Error("epsilon_shared", "Epsilon that all raters share", "model noise",
           lambda m: m.epsilon_shared, title="ε, shared by all raters", roles="between"),
    Measure("explained", "Share of removable error removed", "model noise",
            lambda m: 1 - ratio(m.epsilon, m.signal), roles="models"),
    _Error("minus_baseline", "Error above that of the class shares",
           "classes model noise|bounded", _minus_baseline,
           title="Minus the class shares' error"),
    Measure("_transformed_worth", "", "classes model noise|bounded", transformed_worth,
            roles="between"),
    Measure("raters_worth", "As good as so many raters' votes", "classes model",
            derived=_worth, title="Worth in raters", roles="models"),

    Measure("signal", "The variance that is not noise", "slider scoring noise",
            lambda m: m.signal, has_unit=True),
    _Ratio("r2", "Share of variance explained", "slider model",
           lambda m: 1 - ratio(m.error, m.baseline_error),
           title="R²", roles="subgroups pairs"),
    _Share("r2_ceiling", "The best possible R2", "slider scoring noise",
           lambda m: ratio(m.signal, m.baseline_error),
           derived=partial(_if_possible, "r2_ceiling"),
           title="R² ceiling", roles="subgroups"),
    _Error("between_rater_noise", "The noise if raters are unknown", "slider shared_items",
           lambda m: variance.between_rater_noise(m.table),
           title="Between-rater noise", is_square=True, variant_of="noise", roles="between"),
    _Share("between_rater_r2_ceiling", "The best R2 if raters are unknown",
           "slider shared_items", lambda m: variance.between_rater_ceiling(m.table),
           derived=partial(_if_possible, "between_rater_r2_ceiling"),
           title="Between-rater R² ceiling", variant_of="r2_ceiling", roles="between"),

    _Share("cross_cp", "A model draw and a rating agree", "classes model",
           lambda m: m.cross_cp, title="Cross-CP"),
    _Share("pred_cp", "Two model draws agree", "classes model",
           lambda m: m.pred_cp, title="Pred-CP"),
    Measure("gap", "Below 0 is overconfident", "classes model",
            lambda m: m.cross_cp - m.pred_cp, roles="subgroups pairs"),
    _Share("accuracy", "The first choice is the rating", "classes model",
           lambda m: m.table.mean(m.model.accuracy), roles="subgroups pairs ceiling"),
    _Share("confidence", "The accuracy that the model expects", "classes model",
           lambda m: m.table.mean(m.model.confidence)),
    _Share("roc_auc", "Area under the ROC curve, macro", "classes model",
           lambda m: m.of(SoftLabelTerms(m.table).roc_auc),
           title="ROC AUC", roles="option pairs ceiling"),
    _Share("f1", "F1 of the first choice, macro", "classes model",
           lambda m: m.of(SoftLabelTerms(m.table).f1),
           title="Macro F1", roles="option pairs ceiling"),
    _Error("log_loss", "Cross-entropy of the ratings", "classes model",
           lambda m: m.of(SoftLabelTerms(m.table).log_loss),
           bounds=POSITIVE, roles="option pairs ceiling"),
    _Share("majority_accuracy", "The first choice is the majority's", "classes model",
           lambda m: m.of(SoftLabelTerms(m.table).majority_accuracy),
           roles="option pairs ceiling"),
    _Share("total_variation", "Distance from the vote shares", "classes model",
           lambda m: m.of(SoftLabelTerms(m.table).total_variation),
           is_error=True, roles="option pairs"),
    _Share("jensen_shannon", "Distance from the vote shares", "classes model",
           lambda m: m.of(SoftLabelTerms(m.table).jensen_shannon),
           title="Jensen-Shannon", is_error=True, roles="option pairs"),

    Measure("kappa_advantage", "The judge's kappa minus the raters'", "judge",
            lambda m: judges.kappa_advantage(m.table), roles="subgroups pairs"),
    _Kappa("kappa", "True-CP beyond chance", "classes|judge reliability|judge retests|judge",
           _kappa, roles="subgroups"),
    _Kappa("rater_kappa", "Two raters agree, beyond chance", "judging",
           lambda m: judges.rater_kappa(m.table), roles="subgroups"),
    Measure("advantage", "Agreement with raters, minus a rater's", "classes judge",
            lambda m: judges.advantage(m.table), bounds=SIGNED, roles="subgroups"),
    _Share("agreement", "The judge and a rater agree", "classes judge",
           lambda m: judges.agreement(m.table), roles="subgroups models"),

    _Kappa("between_rater_kappa", "Between raters, beyond chance",
           "classes reliability shared_items",
           lambda m: beyond_chance.kappa(m.table, m.table.people),
           title="Between-rater kappa", roles="subgroups between"),
    _Share("true_cp", "Two ratings of a cell agree", "classes scoring|reliability noise",
           _true_cp, title="True-CP", roles="subgroups"),
    _Share("within_rater_cp", "A rater agrees with themself",
           "classes scoring raters repeats", lambda m: m.of(m.table.within),
           title="Within-rater CP", variant_of="true_cp"),
    _Share("between_rater_cp", "Two raters of an item agree",
           "classes judging|shared_items", lambda m: m.of(m.table.people),
           title="Between-rater CP", roles="subgroups between"),
    _Share("chance", "Any two ratings agree", "classes reliability|judging",
           lambda m: beyond_chance.chance(m.table)),
    _Kappa("alpha", "Krippendorff's alpha, nominal", "classes reliability",
           lambda m: beyond_chance.alpha(m.table),
           view=partial(beyond_chance.at_level, "nominal"),
           title="Krippendorff's α, nominal", roles="between"),
    Measure("ordinal_alpha", "Krippendorff's alpha, ordinal", "classes reliability weights",
            derived=_ordinal_alpha, title="Krippendorff's α, ordinal"),
    _Kappa("gwet_ac1", "Gwet's AC1, or AC2 under weights", "classes reliability",
           lambda m: beyond_chance.gwet_ac1(m.table), view=_with_weights, title="Gwet's AC1",
           roles="between"),
    _Kappa("_ordinal_alpha", "", "classes reliability",
           lambda m: beyond_chance.alpha(m.table),
           view=partial(beyond_chance.at_level, "ordinal"), roles="between"),
    _Kappa("_interval_alpha", "", "classes reliability",
           lambda m: beyond_chance.alpha(m.table),
           view=partial(beyond_chance.at_level, "interval"), roles="between"),

    _Share("_plain_true_cp", "", _CEILING, _plain_true_cp),
    _Share("_plurality_lower", "", _CEILING, lambda m: plurality_bound(m.plain, upper=False)),
    _Share("_plurality_upper", "", _CEILING, lambda m: plurality_bound(m.plain, upper=True)),
    _Share("accuracy_ceiling_lower", "The best accuracy is at least this", _CEILING,
           derived=partial(_ceiling, 0), title="Accuracy ceiling, lower bound"),
    _Share("accuracy_ceiling_upper", "The best accuracy is at most this", _CEILING,
           derived=partial(_ceiling, 1), title="Accuracy ceiling, upper bound"),
]
MEASURES = {row.name: row for row in _ROWS}
MEASURES |= {
    f"weighted_{name}": _weighted(MEASURES[name], meaning, title)
    for name, meaning, title in [
        ("kappa", "Kappa, near misses counted", ""),
        ("between_rater_kappa", "The same between raters", "Weighted between-rater kappa"),
        ("true_cp", "True-CP, near misses counted", "Weighted True-CP"),
        ("between_rater_cp", "The same between raters", "Weighted between-rater CP"),
        ("chance", "Chance, near misses counted", ""),
    ]
}
# fmt: on

_DEFINING = {*Task, "classes", "slider", "model", "judge"}


@cache
def measures_for(*roles: str) -> list[str]:
    """List the measures that have any of `roles`."""
    return [name for name, row in MEASURES.items() if row.is_for(*roles)]


def possible_measures(kind: str) -> list[str]:
    """List what a report can hold, whose task, scale and model are the words of `kind`."""
    excluded = _DEFINING - set(kind.split())
    return [
        name
        for name, row in MEASURES.items()
        if not name.startswith("_")
        and not any(set(either) <= excluded for either in read_needs(row.needs))
    ]
