"""The functions that make reports. Each reads a study, and has it analysed."""

from collections.abc import Collection, Mapping
from numbers import Real
from pathlib import Path
from typing import Any, Unpack

from skcpm._analysis.analyse import analyse
from skcpm._analysis.arguments import RatingArguments
from skcpm._analysis.study import ONLY, Options, check_model_names, read_study
from skcpm._export import PathLike
from skcpm._messages import Message, Option
from skcpm._reports.base import Report
from skcpm._reports.comparison import Comparison, RegressorComparison
from skcpm._reports.judge import JudgeReport
from skcpm._reports.model import ContinuousReport, CPMReport
from skcpm._reports.reliability import ReliabilityReport
from skcpm._stats.cells import Task
from skcpm.metrics._questions import takes_questions


@takes_questions
def cpm_report(
    y: Any,
    y_proba: Any = None,
    *,
    y_pred_counts: Any = None,
    cells: str = "auto",
    agreement: str = "within_rater",
    average: str = "cell",
    control_variates: bool = False,
    cluster: str = "auto",
    confidence_level: float = 0.95,
    by: Any = None,
    measures: Collection[str] = (),
    diagnose: bool = False,
    questions: Any = None,
    **layout: Unpack[RatingArguments],
) -> CPMReport:
    """Split a model's error into noise and what a better model could remove.

    If no rater rated an item twice, a model that ignores the rater is measured against
    the agreement between raters, and one that knows the rater gets bounds on ε.

    Parameters
    ----------
    y, y_proba, y_pred_counts, cells, agreement, control_variates
        As for :func:`epistemic_error`. The verdict says if only repeated cells count.
    average : {"cell", "rater"}, default="cell"
        Count each cell once, or each rater. ``tables["raters"]`` has each one's own.
    cluster : {"auto", "item", "both"}, default="auto"
        Whether the intervals hold for new items (or `groups`) and these raters, or
        for new raters too. ``"auto"`` is ``"item"``, except that from ten raters up, the
        measures between raters hold for new raters. All take the predictions as fixed.
    confidence_level : float, default=0.95
        The level of the intervals.
    by : array-like of shape (n_samples,) or (n_samples, n_columns), default=None
        Each row's subgroup, such as its item's topic or its rater's age band; several
        columns are crossed. ``tables["by"]`` then has each subgroup's main measures and
        its ``difference`` from the rest, with intervals that hold for all subgroups at
        once. Subgroups made from the ratings themselves mislead.
    measures : collection of str or "auto", default=()
        Further measures to report; ``"auto"`` is accuracy and, with two classes, AUC.
        ``"accuracy"``, ``"roc_auc"``, ``"f1"`` and ``"log_loss"`` count each cell once,
        as the Brier score does. AUC and F1 are means over the classes that were chosen.
        ``"majority_accuracy"`` (ties split), ``"total_variation"`` and
        ``"jensen_shannon"`` (scipy's distance) pool an item's raters, and count each item
        once. The last two reward overconfidence where votes are few. Each of the others
        gets a row in ``tables["ceilings"]``: an estimate of the ``best`` possible score,
        its range from ``best_low`` to ``best_high``, one more ``rater``'s score, and the
        ``model``'s, with ``model_low`` and ``model_high``.
    diagnose : bool, default=False
        Also split ε into `epsilon_calibration`, which recalibrating could remove, and
        `epsilon_remaining`, and add the tables ``"classes"``, ``"items"`` (worst first),
        ``"raters"`` (with intervals) and ``"calibration"``. Where recalibrating would
        help, ``"remedies"`` has what each way to do so gained on held-out items.
    questions : array-like of shape (n_samples,), default=None
        Each row's question, such as a finding or a criterion. The result is then a
        :class:`QuestionsReport`. `labels` and `weights` may be dicts by question. Where
        the questions' classes differ, give a column of predictions to each class of any
        question, or pad each question's own columns with NaN.
    **layout
        `items`, `raters`, `groups`, `order`, `labels` and the rest, as for
        :func:`epistemic_error`.

    Returns
    -------
    CPMReport
        It prints in plain words, and has each measure as an attribute.

    Warns
    -----
    CPMWarning
        For each assumption that looks broken. The report keeps these too.

    Examples
    --------
    The true distributions leave nothing to remove:

    >>> from skcpm.datasets import make_ratings
    >>> from skcpm.metrics import cpm_report
    >>> study = make_ratings(random_state=0)
    >>> ids = dict(raters=study.data["rater"], items=study.data["item"])
    >>> low, high = cpm_report(study.target, study.proba, **ids).epsilon_interval
    >>> low < 0 < high
    True
    """
    if (y_proba is None) == (y_pred_counts is None):
        raise ValueError("Pass either y_proba or y_pred_counts.")
    options = Options(
        sampled=[ONLY] if y_proba is None else [],
        cells=cells,
        agreement=agreement,
        average=average,
        control_variates=control_variates,
        cluster=cluster,
        confidence_level=confidence_level,
        by=by,
        measures=measures,
        diagnose=diagnose,
    )
    predictions = {ONLY: y_pred_counts if y_proba is None else y_proba}
    return CPMReport._of(analyse(read_study(y, predictions, layout, options)))


@takes_questions
def continuous_report(
    y: Any,
    y_pred: Any = None,
    *,
    agreement: str = "within_rater",
    by: Any = None,
    cluster: str = "auto",
    confidence_level: float = 0.95,
    cells: str = "auto",
    average: str = "cell",
    questions: Any = None,
    **layout: Unpack[RatingArguments],
) -> ContinuousReport:
    """Find the noise in ratings on a slider, and how far a regressor is from it.

    Nothing is cut into bins. If no rater rated an item twice, the noise is that between
    raters, and a model that knows the rater gets bounds on ε.

    Parameters
    ----------
    y : array-like of shape (n_samples,) or (n_samples, n_repeats)
        The ratings, as numbers: one a row, or one column per repeat. Missing values are
        left out.
    y_pred : array-like of shape (n_samples,), default=None
        Predicted ratings, from a model not trained on these rows. Without them, the
        report has the noise and the ceiling alone.
    agreement : {"within_rater", "between_raters"}, default="within_rater"
        Whether the noise is a rater's own, or includes the differences between raters,
        which is the fair ceiling for a model that cannot know who rates.
    by, cluster, confidence_level, cells, average
        As for :func:`cpm_report`.
    questions : array-like of shape (n_samples,), default=None
        Each row's question, for a :class:`QuestionsReport`; see :func:`cpm_report`.
    **layout
        `items`, `raters`, `groups`, `order`, `y_retest`, `sample_weight`, `trained_on`,
        `first_ratings` and `stopping`, as for :func:`epistemic_error`.

    Returns
    -------
    ContinuousReport
        It prints in plain words, and has each measure as an attribute.

    Warns
    -----
    CPMWarning
        For each assumption that looks broken. The report keeps these too.

    Notes
    -----
    A cell is one rater and one item, and counts once. `noise` is the mean variance of
    the repeated cells, and `epsilon` is `mse` − `noise`. `r2_ceiling` is the share of
    the ratings' variance that is not noise. In a balanced design it is the one-way
    ICC(1) or, between raters who all rate every item, ICC(2,1).

    Examples
    --------
    >>> from skcpm.metrics import continuous_report
    >>> report = continuous_report([[1, 3], [6, 8]] * 20, [5, 7] * 20)
    >>> report.mse, report.noise, report.epsilon
    (5.5, 2.0, 3.5)
    """
    options = Options(
        continuous=True,
        cells=cells,
        agreement=agreement,
        average=average,
        cluster=cluster,
        confidence_level=confidence_level,
        by=by,
    )
    predictions = {} if y_pred is None else {ONLY: y_pred}
    return ContinuousReport._of(analyse(read_study(y, predictions, layout, options)))


@takes_questions
def reliability_report(
    y: Any,
    *,
    cluster: str = "auto",
    confidence_level: float = 0.95,
    by: Any = None,
    questions: Any = None,
    measures: Collection[str] = (),
    **layout: Unpack[RatingArguments],
) -> ReliabilityReport:
    """Measure how well raters agree with themselves and with each other.

    Parameters
    ----------
    y : array-like of shape (n_samples,) or (n_samples, n_columns)
        The ratings, with repeats by one rater, several raters an item, or both.
    cluster, confidence_level, by
        As for :func:`cpm_report`.
    questions : array-like of shape (n_samples,), default=None
        Each row's question, for a :class:`QuestionsReport`; see :func:`cpm_report`.
    measures : collection of str or "auto", default=()
        The measures whose best possible score ``tables["ceilings"]`` is to give: any of
        :func:`cpm_report`'s but the two distances.
    **layout
        `items`, `raters`, `groups`, `labels` and the rest, as for
        :func:`epistemic_error`. `weights` adds the weighted measures beside the plain
        ones, and `order` adds agreement by lag. Predictions are ignored, so that any
        result of :func:`~skcpm.datasets.read_ratings` unpacks into this call.

    Returns
    -------
    ReliabilityReport
        Agreement, kappa, alpha and the accuracy ceiling, each with an interval, and each
        rater's reliability.

    Notes
    -----
    Kappa is (agreement − chance) / (1 − chance), with chance from the class shares of
    the ratings that are paired. In a balanced design, that is Fleiss' kappa.

    Krippendorff's alpha uses each rater's first rating of an item or, with no raters,
    all of its ratings. The scale counts as ordered if the ratings are numbers or an
    ordered categorical, or if `labels` lists them.

    Examples
    --------
    >>> from skcpm.metrics import reliability_report
    >>> y = [["no", "no"], ["yes", "yes"]] * 15 + [["no", "yes"]] * 10
    >>> report = reliability_report(y)
    >>> report.true_cp, round(report.kappa, 3)
    (0.75, 0.5)
    """
    for name in ("y_proba", "y_pred_counts", "answers"):
        layout.pop(name, None)  # type: ignore[misc]
    options = Options(
        Task.RELIABILITY,
        measures=measures,
        cluster=cluster,
        confidence_level=confidence_level,
        by=by,
    )
    return ReliabilityReport._of(analyse(read_study(y, {}, layout, options)))


@takes_questions
def compare_predictions(
    y: Any,
    predictions: Mapping[str, Any],
    *,
    sampled: Collection[str] = (),
    cells: str = "auto",
    agreement: str = "within_rater",
    average: str = "cell",
    control_variates: bool = False,
    cluster: str = "auto",
    confidence_level: float = 0.95,
    by: Any = None,
    continuous: bool = False,
    measures: Collection[str] = (),
    diagnose: bool = False,
    questions: Any = None,
    **layout: Unpack[RatingArguments],
) -> Comparison:
    """Tell which of several models is better, and whether the data can tell.

    Parameters
    ----------
    y : array-like of shape (n_samples,) or (n_samples, n_columns)
        The ratings. With no retests, ε is between raters if all the models ignore the
        rater, and otherwise the table has Brier scores but no ε.
    predictions : dict of str to array-like of shape (n_samples, n_classes)
        Each model's held-out probabilities, for the same rows.
    sampled : collection of str, default=()
        The models whose arrays count sampled answers, as `y_pred_counts` does.
    cells, agreement, average, control_variates, cluster, confidence_level, **layout
        As for :func:`cpm_report`. Control variates change each model's ε, but not
        the differences, and are for classes only. If ``cells="auto"`` takes the repeated
        cells for one model, it does for all; the order and the differences still use
        all cells.
    by : array-like, default=None
        As for :func:`cpm_report`, with a row for each subgroup and model. Its
        ``minus_best`` is the model's Brier score there, minus that of the model that
        is best over all rows.
    continuous : bool, default=False
        Whether the ratings are on a slider, and each model gives one number a row. The
        table then has the measures of :func:`continuous_report`, and the result has its
        `noise` and `r2_ceiling`.
    measures : collection of str, default=()
        As for :func:`cpm_report`. Each also has its paired differences, and
        ``tables["ceilings"]`` has no model's columns.
    diagnose : bool, default=False
        Also give each model's `epsilon_calibration` and `epsilon_remaining`.
    questions : array-like of shape (n_samples,), default=None
        Each row's question, for a :class:`QuestionsReport`; see :func:`cpm_report`.

    Returns
    -------
    Comparison
        It prints as a table; see its ``to_frame`` and ``differences``.

    Examples
    --------
    >>> from skcpm.datasets import make_ratings
    >>> from skcpm.metrics import compare_predictions
    >>> study = make_ratings(random_state=0)
    >>> ids = dict(raters=study.data["rater"], items=study.data["item"])
    >>> models = {"timid": 0.5 * study.proba + 0.1, "truth": study.proba}
    >>> compare_predictions(study.target, models, **ids).best
    'truth'
    """
    check_model_names(predictions, "predictions")
    options = Options(
        continuous=continuous,
        sampled=sampled,
        cells=cells,
        agreement=agreement,
        average=average,
        control_variates=control_variates,
        cluster=cluster,
        confidence_level=confidence_level,
        by=by,
        measures=measures,
        diagnose=diagnose,
    )
    kind = RegressorComparison if continuous else Comparison
    return kind._of(analyse(read_study(y, predictions, layout, options)))


@takes_questions
def judge_report(
    y: Any,
    answers: Mapping[str, Any],
    *,
    margin: float = 0.15,
    cluster: str = "auto",
    confidence_level: float = 0.95,
    by: Any = None,
    questions: Any = None,
    continuous: bool = False,
    **layout: Unpack[RatingArguments],
) -> JudgeReport:
    """Tell whether a judge that gives one answer, such as an LLM, is as good as a person.

    A judge's ``kappa`` is its agreement with a rater beyond chance, and ``rater_kappa``
    is that of two raters. One more person has a ``kappa_advantage``, their difference,
    of 0. A constant or a coin has a kappa of 0, however common its answers.

    Parameters
    ----------
    y : array-like of shape (n_samples,) or (n_samples, n_columns)
        The ratings, in any form. Only items with two or more raters count. With no
        `raters`, each rating of an item is taken to come from a different person.
    answers : dict of str to array-like of shape (n_samples,), or a frame
        Each judge's answer for each row of `y`, the same in all the rows of an item. An
        answer that is no class is a disagreement, and None or NaN leaves the item out for
        that judge. Case, spacing and a final full stop are ignored. A fraction, such as a
        mean of several scores, needs `weights`, and earns the credit of its distance.
    margin : float, default=0.15
        The share of the raters' kappa that a judge may lack and still be "as good".
        Choose it before you see the results.
    cluster : {"auto", "item", "both"}, default="auto"
        The verdict is about these raters, unless ``"both"`` extends it to new ones.
    confidence_level, by
        As for :func:`cpm_report`. Every interval behind a verdict has this level.
    questions : array-like of shape (n_samples,), default=None
        Each row's question, for a :class:`QuestionsReport`; see :func:`cpm_report`.
    continuous : bool, default=False
        Whether the ratings are on a slider. Kappa is then Lin's concordance.
    **layout
        `items`, `raters`, `groups`, `labels` and the rest, as for
        :func:`epistemic_error`. `weights` gives credit for near misses.

    Returns
    -------
    JudgeReport
        It prints in plain words; see its ``to_frame`` and ``differences``.

    Warns
    -----
    CPMWarning
        For a result that is weak, as with few items or raters who barely agree.

    Notes
    -----
    The verdict is the first of these that fits, where "above" means a whole interval.

    - ``"not testable"``: no item has two raters, `rater_kappa` is not above 0, or the
      answers are one rater's, or the raters' own majority, median or mean.
    - ``"better"``: kappa and the kappa advantage are above 0.
    - ``"as good"``: kappa is above 0, and above (1 − margin) · rater_kappa.
    - ``"worse"``: the kappa advantage is below 0.
    - ``"undecided"``.

    A pass must also hold without any flagged raters and, if over 5% of the judge's
    answers are missing, with those counted as disagreements.

    Examples
    --------
    >>> from skcpm.metrics import judge_report
    >>> y = [list(row) for row in ("aab", "aaa", "aaa", "bbb", "bbb", "abb")] * 20
    >>> judges = {"careful": list("aaabba") * 20, "stubborn": ["b"] * 120}
    >>> judge_report(y, judges).to_frame()[["kappa", "rater_kappa", "verdict"]].round(3)
              kappa  rater_kappa verdict
    judge...
    careful   0.667        0.556  better
    stubborn  0.000        0.556   worse
    """
    if not (isinstance(margin, Real) and 0 <= margin < 1):
        rule = "{} is a share of the raters' kappa from 0 to 1, such as 0.15; got {!r}."
        raise ValueError(Message(rule, Option("margin"), margin))
    options = Options(
        Task.JUDGING,
        continuous=continuous,
        cluster=cluster,
        confidence_level=confidence_level,
        by=by,
        margin=margin,
    )
    return JudgeReport._of(analyse(read_study(y, answers, layout, options)))


def load_report(path: PathLike) -> Any:
    """Load a report of any kind that was saved as JSON.

    Parameters
    ----------
    path : str or path
        A file from a report's ``save``, or from a command's ``--json``.

    Returns
    -------
    report
        Equal to the report that was saved, and of its class.
    """
    return Report.from_json(Path(path).read_bytes())
