"""Plot a model's ROC curve beside the best possible one and the raters."""

from typing import Any, Self

from numpy.typing import ArrayLike

from skcpm._analysis.study import ONLY, read_options, read_study
from skcpm._checks import listed
from skcpm._reports.figures.display import Axes
from skcpm._reports.figures.roc import CeilingROC
from skcpm._stats.ceilings import OF_ACCURACY, Ceilings
from skcpm._stats.measuring import Measured
from skcpm._stats.roc_curves import roc_tables


class CeilingROCDisplay(CeilingROC):
    """Show a model's ROC curve, the best that the ratings allow, and the raters as points.

    Make one with :meth:`from_predictions` or :meth:`from_report`. All three are scored
    against single ratings. A rater is scored against their own repeats or, where the
    ceiling is between raters, against the other raters, and may lie above the best curve
    by chance. That curve is an estimate: ``tables["ceilings"]`` has the range of its area.

    Parameters
    ----------
    curves : DataFrame
        The true positive rates of the ``model`` and of the ``best`` one, at each
        ``false_positive_rate``. Either may be absent.
    raters : DataFrame, default=None
        The ``false_positive_rate`` and ``true_positive_rate`` of each ``rater``, up to
        the 100 busiest. The row with no name pools all of them.
    pos_label : label, default=None
        The positive class.

    Attributes
    ----------
    artists_ : dict of str to Line2D
        Those of ``"model"``, ``"best"``, ``"raters"`` and the pooled ``"rater"`` that
        were drawn.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from skcpm.plot import CeilingROCDisplay
    >>> y, y_proba = [[0, 0], [0, 1], [1, 1]] * 20, [0.2, 0.5, 0.8] * 20
    >>> display = CeilingROCDisplay.from_predictions(y, y_proba, ax=Figure().gca())
    >>> display.raters["true_positive_rate"].round(3).item()
    0.667
    """

    @classmethod
    def from_predictions(
        cls,
        y: ArrayLike,
        y_proba: ArrayLike | None = None,
        *,
        pos_label: Any = None,
        ax: Axes | None = None,
        **options: Any,
    ) -> Self:
        """Draw on `ax` one class against the rest.

        Parameters
        ----------
        y, y_proba, **options
            As for :func:`~skcpm.metrics.cpm_report`. With no `y_proba`, there is no
            model's curve.
        pos_label : label, default=None
            The positive class; of two classes, by default the second.
        ax : Axes, default=None
            Where to draw; by default in a new figure.
        """
        predictions = {} if y_proba is None else {ONLY: y_proba}
        study = read_study(y, predictions, *read_options(options))
        table, labels = study.table, study.table.ratings.labels
        if pos_label is None and len(labels) == 2:
            pos_label = labels[1]
        if pos_label not in labels:
            raise ValueError(
                f"pos_label must be one of the classes {listed(labels)}; got {pos_label!r}."
            )
        code = labels.index(pos_label)
        if len(set(table.ratings.code == code)) < 2:
            raise ValueError(
                f"A ROC curve needs ratings that are {pos_label!r} and ratings that are not."
            )
        table = table.with_model(study.models[ONLY]) if predictions else table
        measured = Measured(table, OF_ACCURACY)
        ceilings = Ceilings(measured)
        if not (predictions or ceilings.are_known):
            if "_plain_true_cp" in measured.estimates:
                raise ValueError("Ratings that agree less than guesses set no ceiling.")
            raise ValueError(table.why_unpaired())
        tables = roc_tables(ceilings, code, with_model=bool(predictions))
        return cls(tables["roc"], tables.get("roc_raters"), pos_label).plot(ax=ax)
