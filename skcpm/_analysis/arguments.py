"""The arguments that all metrics share, and their reduction to one form."""

from collections.abc import Collection, Mapping
from typing import Any, TypedDict

from numpy.typing import ArrayLike

from skcpm._analysis.stopping import allow_for_stopping
from skcpm._data.labels import Weights, column_names
from skcpm._data.ratings import Ratings, read_arrays
from skcpm._data.table import check_same_index
from skcpm._stats.predictions import ModelTerms


class RatingArguments(TypedDict, total=False):
    """How the ratings are laid out; :func:`epistemic_error` describes each."""

    items: ArrayLike | None
    raters: ArrayLike | None
    groups: ArrayLike | None
    order: ArrayLike | None
    y_retest: ArrayLike | None
    from_counts: bool
    labels: ArrayLike | None
    weights: Weights
    sample_weight: ArrayLike | None
    trained_on: ArrayLike | None
    first_ratings: int | None
    stopping: str
    allow: Collection[str] | None


def read_inputs(
    y: Any, y_proba: Any, y_pred_counts: Any, layout: RatingArguments
) -> ModelTerms:
    """Reduce the arguments of any metric to ratings and predictions by cell."""
    table = y_proba if y_pred_counts is None else y_pred_counts
    return ModelTerms(read_layout(y, layout, table), y_proba, y_pred_counts)


def read_layout(
    y: Any,
    layout: RatingArguments,
    predictions: Any = None,
    *,
    continuous: bool = False,
    columns: list[Any] | None = None,
) -> Ratings:
    """Reduce `y` to cells. The `columns` of the `predictions` may supply the labels."""
    if "questions" in layout:
        raise TypeError(
            "This takes the ratings of one question. Pass one question's rows, or use a "
            "report such as cpm_report, which takes questions=."
        )
    if unknown := sorted(layout.keys() - RatingArguments.__optional_keys__):
        raise TypeError(
            f"Unexpected keyword argument {unknown[0]!r}. The ratings are described by "
            f"{', '.join(RatingArguments.__annotations__)}."
        )
    name = "y_pred" if continuous else "y_proba"
    check_index_against({"y": y, **layout}, **{name: predictions})
    columns = columns or column_names(predictions)
    given: dict[str, Any] = dict(layout)
    stopping = given.pop("stopping", "auto")
    ratings = read_arrays(y, columns=columns, continuous=continuous, **given)
    return allow_for_stopping(ratings, stopping)


def check_index_against(given: Mapping[str, Any], /, **others: Any) -> None:
    """Refuse `others` whose rows are in another order than the `given` ratings'."""
    indexed = [name for name, value in given.items() if hasattr(value, "iloc")]
    # One of them will do, since read_arrays compares them with each other.
    check_same_index(**{name: given[name] for name in indexed[:1]}, **others)
