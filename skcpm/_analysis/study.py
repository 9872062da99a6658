"""A study: its ratings, its models, and the design that they allow, decided once."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

from skcpm._analysis.answers import read_judges
from skcpm._analysis.arguments import RatingArguments, check_index_against, read_layout
from skcpm._analysis.stopping import check_study, check_subgroups, with_own_rules
from skcpm._checks import check_option, listed
from skcpm._data.continuous import refuse_class_options
from skcpm._data.labels import column_names
from skcpm._data.ratings import Ratings
from skcpm._data.subgroups import Subgroup, read_subgroups, split_ratings
from skcpm._data.table import check_same_index
from skcpm._messages import Message, message_of
from skcpm._stats.cells import CellTable, Design, Task
from skcpm._stats.lags import Lags
from skcpm._stats.measures import measures_for
from skcpm._stats.predictions import ModelTerms, PointTerms
from skcpm._stats.typical import choose_cells

ONLY = ""  # The name of a model that has no rivals.
CELLS = "auto", "all", "repeated"


@dataclass(frozen=True)
class Options:
    """What the caller asks of an analysis; :func:`~skcpm.metrics.cpm_report` says more."""

    task: Task = Task.SCORING
    continuous: bool = False
    sampled: Collection[str] = ()
    cells: str = "auto"
    agreement: str = "within_rater"
    average: str = "cell"
    control_variates: bool = False
    cluster: str = "auto"
    confidence_level: float = 0.95
    by: Any = None
    measures: Collection[str] | None = ()
    diagnose: bool = False
    margin: float = 0

    def __post_init__(self) -> None:
        check_option("cells", self.cells, CELLS)
        check_option("cluster", self.cluster, ("auto", "item", "both"))
        check_option("average", self.average, ("cell", "rater"))
        roles = ["ceiling"] if self.task is Task.RELIABILITY else ["ceiling", "option"]
        for name in self._asked():
            check_option("Each of measures", name, measures_for(*roles))
        if self.continuous:
            refuse_class_options(
                sampled=len(self.sampled),
                control_variates=self.control_variates,
                measures=self._asked(),
                diagnose=self.diagnose,
            )

    def _asked(self) -> list[str]:
        if self.measures is None or self._has_auto_measures:
            return []
        return (
            [self.measures] if isinstance(self.measures, str) else list(self.measures)
        )

    @property
    def _has_auto_measures(self) -> bool:
        return isinstance(self.measures, str) and self.measures == "auto"

    def for_labels(self, labels: Collection[Any]) -> "Options":
        """Return the options with the `measures` that "auto" means for these classes."""
        if self.continuous or not self._has_auto_measures:
            return self
        is_binary = len(labels) == 2
        return replace(
            self, measures=["accuracy", "roc_auc"] if is_binary else ["accuracy"]
        )

    @property
    def further_measures(self) -> list[str]:
        """The names in `measures`, once each and in the usual order."""
        known = measures_for("ceiling", "option")
        return [name for name in known if name in self._asked()]


def read_options(arguments: Mapping[str, Any], **fixed: Any) -> tuple[Any, Options]:
    """Split a report's keyword `arguments` into the ratings' layout and the options."""
    layout = dict(arguments)
    names = layout.keys() & {option.name for option in fields(Options)}
    options = Options(**{name: layout.pop(name) for name in names}, **fixed)
    return layout, options


@dataclass(frozen=True, eq=False)
class Study:
    """The table of the ratings, which has their scale and design, and the models to score."""

    table: CellTable
    models: Mapping[str, ModelTerms] = field(default_factory=dict)
    options: Options = field(default_factory=Options)
    given: Mapping[str, Any] = field(default_factory=dict)  # `y` and its layout.

    @property
    def noun(self) -> str | None:
        """What the rivals are called, unless there is one model or none."""
        if self.table.task is Task.JUDGING:
            return "judge"
        return "model" if len(self.models) > 1 else None

    @cached_property
    def lags(self) -> Lags:
        """The pairs of repeats, by the time between them."""
        return Lags(self.table)

    @cached_property
    def subgroups(self) -> list[Subgroup]:
        """The ratings of each subgroup, if `by` was given."""
        if self.options.by is None:
            return []
        check_same_index(y=self.given["y"], by=self.options.by)
        ratings = self.table.ratings
        by = read_subgroups(self.options.by, ratings)
        check_subgroups(ratings, by)
        return with_own_rules(split_ratings(ratings, by), ratings)


def read_study(
    y: Any, predictions: Any, layout: RatingArguments, options: Options
) -> Study:
    """Check the ratings, and the `predictions` or answers by name, and decide the design."""
    given, task = {"y": y, **layout}, options.task
    if layout.get("trained_on") is not None and (
        task is Task.JUDGING or not predictions
    ):
        raise TypeError(
            "trained_on marks the ratings that a model saw, and here no model's predictions "
            "are scored. Leave it out, and give a judge only items that it never saw."
        )
    models: Mapping[str, ModelTerms]
    if task is Task.JUDGING:
        ratings = read_layout(y, layout, continuous=options.continuous)
        models = read_judges(predictions, ratings, given)
    else:
        ratings, models = _read_models(y, predictions, layout, options)
    table = CellTable(
        ratings,
        cells="all" if options.cells == "auto" else options.cells,
        design=Design.asked(options.agreement),
        average=options.average,
        control_variates=options.control_variates,
        cluster="item" if options.cluster == "auto" else options.cluster,
        confidence_level=options.confidence_level,
        task=task,
    )
    table = table.with_design(_choose_design(table, models.values()))
    check_study(table, models.values())
    if options.cells == "auto" and task is Task.SCORING:
        table = choose_cells(table, models.values())
    if options.cluster == "auto":
        table = _choose_cluster(table)
    return Study(table, models, options.for_labels(ratings.labels), given)


def _choose_cluster(table: CellTable) -> CellTable:
    """Make the measures between raters hold for new raters, if there are enough to tell.

    A judge, or a model that knows who rates, is set against these very raters.
    """
    if table.has("judging|bounded|unpaired") or not table.has_many_raters:
        return table
    return table.averaged(cluster="between" if table.is_between else "auto")


def _choose_design(table: CellTable, models: Collection[ModelTerms]) -> Design:
    """Return the design that these ratings and models allow.

    Without retests, raters are paired with each other. That ceiling binds only models
    that ignore the rater, so it gives any other model bounds.
    """
    if table.has("judging"):
        if not table.people.weight.any():
            return Design.UNPAIRED
        return Design.BETWEEN_RATERS if table.has("raters") else Design.RETESTS
    if table.has("between|repeats"):
        return table.design
    if table.has("shared_items"):
        knows_raters = any(model.varies_within_items for model in models)
        return Design.BOUNDED if knows_raters else Design.BETWEEN_RATERS
    # With no model, even stray repeats are all that there is to report on.
    return Design.UNPAIRED if models else Design.RETESTS


def _read_models(
    y: Any, predictions: Mapping[str, Any], layout: RatingArguments, options: Options
) -> tuple[Ratings, dict[str, ModelTerms]]:
    if unknown := set(options.sampled) - set(predictions):
        raise ValueError(
            f"sampled must list models in predictions; got {listed(unknown)}."
        )
    only = "y_pred" if options.continuous else "y_proba"
    for name, values in predictions.items():
        argument = only if name == ONLY else f"predictions[{name!r}]"
        check_index_against({"y": y, **layout}, **{argument: values})
    columns = next(filter(None, map(column_names, predictions.values())), None)
    ratings = read_layout(y, layout, continuous=options.continuous, columns=columns)
    models = {
        name: _read_model(ratings, name, values, name in options.sampled)
        for name, values in predictions.items()
    }
    return ratings, models


def _read_model(ratings: Ratings, name: str, values: Any, sampled: bool) -> ModelTerms:
    try:
        if ratings.scale.kind == "slider":
            return PointTerms(ratings, values)
        return ModelTerms(ratings, *((None, values) if sampled else (values, None)))
    except ValueError as error:
        if name == ONLY:
            raise
        raise ValueError(Message("Model {!r}: {}", name, message_of(error))) from error


def check_model_names(models: Any, name: str) -> None:
    """Refuse anything but a dict of two or more models, named by text."""
    named = isinstance(models, Mapping) and all(isinstance(key, str) for key in models)
    if not named or len(models) < 2:
        raise ValueError(
            f"{name} must be a dict of two or more models, with text as keys."
        )
