"""Several models on the same ratings, with paired intervals for their differences."""

from collections.abc import Collection, Mapping
from itertools import permutations
from typing import Any, Unpack

import pandas as pd

from skcpm._checks import check_option, listed
from skcpm._data.scale import column_names
from skcpm.metrics._arguments import RatingArguments, read_layout
from skcpm.metrics._jackknife import Estimate
from skcpm.metrics._predictions import Predictions
from skcpm.metrics._report import Measure, Report, as_stored_table
from skcpm.metrics._scores import Scores
from skcpm.metrics._study import Study, excludes_zero
from skcpm.metrics._terms import Terms
from skcpm.metrics._wording import describe_agreement, describe_intervals, quoted

_COLUMNS = ("epsilon", "brier", "gap", "accuracy", "explained")
_ENDS = ["estimate", "low", "high"]


class Comparison(Report):
    """A table of models, as :func:`compare_predictions` found.

    Attributes
    ----------
    design, settings, warnings, notes
        As for :class:`CPMReport`.
    """

    _kind = "comparison"
    _title = "How the models compare"

    true_cp = Measure()

    @property
    def best(self) -> str:
        """The model with the lowest Brier score, and so the lowest ε."""
        return self._tables["models"]["model"][0]

    def to_frame(self) -> pd.DataFrame:
        """Return a row per model, best first: each measure, its ``_low`` and ``_high``."""
        return self.tables["models"].set_index("model").astype(float)

    def differences(
        self, *, measure: str = "epsilon", reference: str | None = None
    ) -> pd.DataFrame:
        """Return each other model's `measure` minus that of `reference`.

        Parameters
        ----------
        measure : {"epsilon", "brier", "accuracy", "gap"}, default="epsilon"
            The noise cancels, so ε and the Brier score differ by the same amount.
        reference : str, default=None
            The model to compare with; by default the best.

        Returns
        -------
        DataFrame
            ``estimate``, ``low`` and ``high`` by model. The intervals are paired, and
            not adjusted for the number of comparisons.
        """
        check_option("measure", measure, ("epsilon", "brier", "accuracy", "gap"))
        reference = self.best if reference is None else reference
        check_option("reference", reference, self._tables["models"]["model"])
        table = self.tables["differences"].set_index("model")
        wanted = table["measure"] == ("brier" if measure == "epsilon" else measure)
        return table.loc[wanted & (table["reference"] == reference), _ENDS].astype(
            float
        )

    def _behind_best(self) -> dict[str, Estimate]:
        rows = zip(*self._tables["differences"].values(), strict=True)
        return {
            m: Estimate(*e) for m, r, k, *e in rows if (r, k) == (self.best, "brier")
        }

    def _findings(self) -> list[tuple[str, str]]:
        close = [
            name for name, e in self._behind_best().items() if not excludes_zero(e)
        ]
        verdict = "Every other model is behind it by more than chance explains."
        if close:
            verdict = f"These data cannot tell it from {', '.join(close)}."
        noise = "No rating is repeated, so noise is unknown and only differences count."
        if self.true_cp is not None:
            noise = describe_agreement(self.design, self.settings, self.true_cp)
        sure = (
            f"{describe_intervals(self.design, self.settings)} Differences are paired, so "
            f"judge by them and not by whether two models' own intervals overlap. They "
            f"are not adjusted for the number of models."
        )
        return [
            ("What is noise", noise),
            ("Which model", f"The lowest error is that of {self.best}. {verdict}"),
            ("How sure we are", sure),
        ]

    def _shown_tables(self) -> dict[str, pd.DataFrame]:
        models, behind = self._tables["models"], self._behind_best()
        error = "epsilon" if "epsilon" in models else "brier"
        ends = zip(*(models[error + end] for end in ("", "_low", "_high")), strict=True)
        table = {
            "model": models["model"],
            error: [quoted(Estimate(*e)) for e in ends],
            "minus the best": [
                quoted(behind[m]) if m in behind else "" for m in models["model"]
            ],
            **{k: [f"{value:.3f}" for value in models[k]] for k in ("gap", "accuracy")},
        }
        return {"Models": pd.DataFrame(table)}


def compare_predictions(
    y: Any,
    predictions: Mapping[str, Any],
    *,
    sampled: Collection[str] = (),
    cells: str = "all",
    agreement: str = "within_rater",
    average: str = "cell",
    control_variates: bool = False,
    cluster: str = "item",
    confidence_level: float = 0.95,
    **layout: Unpack[RatingArguments],
) -> Comparison:
    """Tell which of several models is better, and whether the data can tell.

    Parameters
    ----------
    y : array-like of shape (n_samples,) or (n_samples, n_columns)
        The ratings. With no repeats the table has Brier scores but no ε.
    predictions : dict of str to array-like of shape (n_samples, n_classes)
        Each model's held-out probabilities, for the same rows.
    sampled : collection of str, default=()
        The models whose arrays count sampled answers, as `y_pred_counts` does.
    cells, agreement, average, control_variates, cluster, confidence_level, **layout
        As for :func:`cpm_report`. Control variates change each model's ε, but not
        the differences.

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
    if unknown := set(sampled) - set(predictions):
        raise ValueError(
            f"sampled must list models in predictions; got {listed(unknown)}."
        )
    named = next((p for p in predictions.values() if column_names(p)), None)
    ratings = read_layout(y, layout, named)
    study = Study(
        ratings,
        cells=cells,
        agreement=agreement,
        average=average,
        cluster=cluster,
        confidence_level=confidence_level,
    )
    terms = study.terms
    paired = bool(terms.paired.any())
    doubts = terms.drop_unpaired_raters() if terms.by_rater and paired else []
    scores = {
        name: Scores(
            study,
            _read_model(terms, name, table, name in sampled),
            control_variates=control_variates,
        )
        for name, table in predictions.items()
    }
    scores = dict(sorted(scores.items(), key=lambda s: s[1].unpaired["brier"][0]))
    estimates = {name: s.estimates(paired=paired) for name, s in scores.items()}
    if paired:
        doubts += [
            f"{name}: {doubt}" for name, s in scores.items() for doubt in s.doubts()
        ]
    tables = {"models": _models(estimates), "differences": _differences(study, scores)}
    first = next(iter(estimates.values()))
    options = {
        "control_variates": bool(control_variates),
        "sampled": bool(len(sampled)),
    }
    return Comparison(
        {"true_cp": first["true_cp"]} if paired else {},
        {name: as_stored_table(table) for name, table in tables.items()},
        study.design(),
        study.settings(layout, **terms.settings(), **options),
        (*doubts, *study.doubts(terms.paired_weight if paired else terms.weight)),
        tuple(study.notes()),
    )._announce()


def check_model_names(models: Any, name: str) -> None:
    """Refuse anything but a dict of two or more models, named by text."""
    named = isinstance(models, Mapping) and all(isinstance(key, str) for key in models)
    if not named or len(models) < 2:
        raise ValueError(
            f"{name} must be a dict of two or more models, with text as keys."
        )


def _read_model(terms: Terms, name: str, table: Any, sampled: bool) -> Predictions:
    try:
        return Predictions(
            terms.ratings, *((None, table) if sampled else (table, None))
        )
    except ValueError as error:
        message = str(error).replace("use y_pred_counts", "list the model in sampled")
        raise ValueError(f"Model {name!r}: {message}") from error


def _models(estimates: dict[str, dict[str, Estimate]]) -> pd.DataFrame:
    rows = [
        {"model": name}
        | {
            measure + end: value
            for measure in _COLUMNS
            for end, value in zip(
                ("", "_low", "_high"), own.get(measure, ()), strict=False
            )
        }
        for name, own in estimates.items()
    ]
    return pd.DataFrame(rows)


def _differences(study: Study, scores: dict[str, Scores]) -> pd.DataFrame:
    n_clusters = study.jackknife.n_clusters(study.terms.weight)
    rows = [
        (
            a,
            b,
            k,
            *study.jackknife.estimate(one.unpaired[k] - other.unpaired[k], n_clusters),
        )
        for (a, one), (b, other) in permutations(scores.items(), 2)
        for k in ("brier", "accuracy", "gap")
    ]
    return pd.DataFrame(rows, columns=["model", "reference", "measure", *_ENDS])
