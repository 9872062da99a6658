"""How well raters agree with themselves and each other. No model is needed."""

from typing import Any, Unpack

import numpy as np
import pandas as pd

from skcpm.metrics._agreement import chance_agreement
from skcpm.metrics._arguments import RatingArguments, read_layout
from skcpm.metrics._jackknife import Estimate
from skcpm.metrics._report import Measure, Report, as_stored_table
from skcpm.metrics._shrinkage import rater_reliability
from skcpm.metrics._study import CHECK_LEVEL, UNIT, Study, excludes_zero
from skcpm.metrics._wording import (
    MEASURES,
    describe_agreement,
    describe_ceiling,
    describe_intervals,
    interval_text,
    quoted,
)

_RATERS_SHOWN = 20
_NOTABLE_KAPPA = 0.02


class ModelFreeReport(Report):
    """The parts of a report that come from the ratings alone."""

    @property
    def accuracy_ceiling(self) -> tuple[float, float]:
        """Bounds on the accuracy of the best possible model."""
        lower, upper = (
            self._estimates[f"accuracy_ceiling_{e}"] for e in ("lower", "upper")
        )
        return lower.value, upper.value

    def _json_results(self) -> dict[str, Any]:
        return super()._json_results() | {"accuracy_ceiling": self.accuracy_ceiling}

    def _shown_tables(self) -> dict[str, pd.DataFrame]:
        shown = super()._shown_tables()
        for name, joint in (("lag", " to "), ("occasion", " and ")):
            if table := self._tables.get(f"{name}s"):
                rows = [
                    (
                        joint.join(dict.fromkeys([f"{a:g}", f"{b:g}"])),
                        f"{n:,}",
                        *_shown(e),
                    )
                    for a, b, n, *e in zip(*table.values(), strict=True)
                ]
                columns = [name, "pairs", "agreement", "interval"]
                shown[f"Agreement by {name}"] = pd.DataFrame(rows, columns=columns)
        return shown


def _shown(estimate: list[Any]) -> tuple[str, str]:
    return f"{estimate[0]:.4f}", interval_text(Estimate(*estimate), 4)


class ReliabilityReport(ModelFreeReport):
    """The agreement in a set of ratings, as :func:`reliability_report` found.

    Print it, or read a measure as an attribute; one that does not apply is None.
    ``tables`` may hold ``"raters"``, ``"lags"`` and ``"occasions"``.

    Attributes
    ----------
    design, settings, warnings, notes
        As for :class:`CPMReport`.
    """

    _kind = "reliability"
    _title = "How reliable the ratings are"

    true_cp = Measure()
    between_rater_cp = Measure()
    chance = Measure()
    kappa = Measure()
    between_rater_kappa = Measure()
    weighted_true_cp = Measure()
    weighted_between_rater_cp = Measure()
    weighted_chance = Measure()
    weighted_kappa = Measure()
    weighted_between_rater_kappa = Measure()

    def _findings(self) -> list[tuple[str, str]]:
        findings, ceiling = (
            [],
            describe_ceiling(self._estimates, blind=self.true_cp is None),
        )
        if self.true_cp is None:
            ceiling += " More is unknown, since no rater rated an item twice."
        else:
            text = describe_agreement(self.design, {}, self.true_cp) + self._kappas(
                "kappa"
            )
            findings.append(("Repeats", text))
        if self.between_rater_cp is not None:
            text = (
                f"Two raters of one item agree {self.between_rater_cp:.1%} of the time."
            )
            text += self._kappas("between_rater_kappa")
            if self.true_cp is not None and self.between_rater_cp > self.true_cp:
                text += (
                    " This counts each item once and True-CP each repeated cell, so in "
                    "an uneven design the two cannot be compared."
                )
            findings.append(("Between raters", text))
        sure = describe_intervals(self.design, self.settings)
        return [*findings, ("Accuracy", ceiling), ("How sure we are", sure)]

    def _kappas(self, name: str) -> str:
        plain, weighted = (
            self._estimates.get(key) for key in (name, f"weighted_{name}")
        )
        text = f" Beyond chance, that is a kappa of {quoted(plain)}." if plain else ""
        return text + (f" Weighted kappa is {quoted(weighted)}." if weighted else "")

    def _shown_tables(self) -> dict[str, pd.DataFrame]:
        shown = super()._shown_tables()
        if table := self._tables.get("raters"):
            rows = [
                (str(rater), f"{n:,}", "" if raw is None else f"{raw:.4f}", *_shown(e))
                for rater, n, raw, *e in zip(*table.values(), strict=True)
            ]
            heading = "Each rater's True-CP, as measured and shrunk towards the group's"
            if len(rows) > _RATERS_SHOWN:
                rows.sort(key=lambda row: row[3])
                heading += f" (the lowest and highest of {len(rows):,})"
                rows = [*rows[:5], ("...", "", "", "", ""), *rows[-5:]]
            columns = ["rater", "repeated cells", "measured", "shrunk", "interval"]
            shown[heading] = pd.DataFrame(rows, columns=columns)
        return shown


def reliability_report(
    y: Any,
    *,
    cluster: str = "item",
    confidence_level: float = 0.95,
    **layout: Unpack[RatingArguments],
) -> ReliabilityReport:
    """Measure how well raters agree with themselves and with each other.

    Parameters
    ----------
    y : array-like of shape (n_samples,) or (n_samples, n_columns)
        The ratings, with repeats by one rater, several raters an item, or both.
    cluster, confidence_level
        As for :func:`cpm_report`.
    **layout
        `items`, `raters`, `groups`, `labels` and the rest, as for
        :func:`epistemic_error`. `weights` adds the weighted measures beside the plain
        ones, and `order` adds agreement by lag.

    Returns
    -------
    ReliabilityReport
        Agreement, kappa and the accuracy ceiling, each with an interval, and each
        rater's reliability.

    Notes
    -----
    Kappa is (agreement − chance) / (1 − chance), with chance from the pooled shares of
    all ratings. Where every cell has as many ratings, that is Fleiss' kappa.

    Examples
    --------
    >>> from skcpm.metrics import reliability_report
    >>> y = [["no", "no"], ["yes", "yes"]] * 15 + [["no", "yes"]] * 10
    >>> report = reliability_report(y)
    >>> report.true_cp, round(report.kappa, 3)
    (0.75, 0.5)
    """
    if layout.get("trained_on") is not None:
        raise TypeError("reliability_report involves no model; leave trained_on out.")
    ratings = read_layout(y, layout)
    study = Study(ratings, cluster=cluster, confidence_level=confidence_level)
    agreements = _agreements(study, plain=True)
    if not agreements:
        study.terms.require_pairs()
    basis = next(iter(agreements.values()))[1]
    estimates = _with_kappas(study, agreements, plain=True)
    if ratings.similarity is not None:
        weighted = _with_kappas(study, _agreements(study, plain=False), plain=False)
        estimates |= {f"weighted_{name}": value for name, value in weighted.items()}
    ceiling, doubts = study.ceiling(estimates[next(iter(agreements))])
    if estimates["chance"].value > 1 - 1e-12:
        doubts.append("Every rating is of one class, so kappa is not defined.")
    estimates |= ceiling
    tables = study.lag_tables()
    if ratings.raters and "true_cp" in agreements:
        within = study.plain_within
        tables["raters"] = rater_reliability(
            ratings.raters, within, basis, confidence_level
        )
    return ReliabilityReport(
        {name: estimates[name] for name in MEASURES if name in estimates},
        {name: as_stored_table(table) for name, table in tables.items()},
        study.design(),
        study.settings(layout),
        (*study.doubts(basis), *doubts, *_chance_is_atypical(study, agreements)),
        tuple(study.notes()),
    )._announce()


def _agreements(
    study: Study, *, plain: bool
) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Return each kind of agreement that the design has pairs for, with its weights."""
    terms, found = study.terms, {}
    if terms.paired.any():
        within = study.plain_within if plain else terms.within
        found["true_cp"] = (
            study.jackknife.mean(within, terms.paired_weight),
            terms.paired_weight,
        )
    if terms.ratings.raters:
        pairs = study.plain_between(terms.pair_weight) if plain else terms.between
        if between := study.between_by_item(pairs):
            found["between_rater_cp"] = between
    return found


def _with_kappas(
    study: Study, agreements: dict[str, tuple[np.ndarray, np.ndarray]], *, plain: bool
) -> dict[str, Estimate]:
    every = study.ratings.weight * study.ratings.size
    chance = chance_agreement(study.ratings, every, study.jackknife, plain=plain)
    room = np.where(chance < 1 - 1e-12, 1 - chance, np.nan)
    estimates = {"chance": study.estimate(chance, every, bounds=UNIT)}
    for name, (agreement, weight) in agreements.items():
        estimates[name] = study.estimate(agreement, weight, bounds=UNIT)
        if np.isfinite(room[0]):
            kappa = "kappa" if name == "true_cp" else "between_rater_kappa"
            beyond = (agreement - chance) / room
            estimates[kappa] = study.estimate(beyond, weight, bounds=(-np.inf, 1))
    return estimates


def _chance_is_atypical(
    study: Study, agreements: dict[str, tuple[np.ndarray, np.ndarray]]
) -> list[str]:
    """Kappa takes chance from all ratings, but agreement from the cells with a pair."""
    ratings, doubts = study.ratings, []
    overall = chance_agreement(
        ratings, ratings.weight * ratings.size, study.jackknife, plain=True
    )
    for name, (agreement, weight) in agreements.items():
        own = chance_agreement(ratings, weight, study.jackknife, plain=True)
        if max(own[0], overall[0]) > 1 - 1e-12:
            continue
        kappa, local = ((agreement[0] - c[0]) / (1 - c[0]) for c in (overall, own))
        difference = study.estimate(own - overall, weight, level=CHECK_LEVEL)
        if abs(kappa - local) > _NOTABLE_KAPPA and excludes_zero(difference):
            doubts.append(
                f"The ratings behind {name} have other class shares than all ratings. "
                f"With chance taken from them alone, its kappa would be {local:.3f}, not "
                f"{kappa:.3f}."
            )
    return doubts
