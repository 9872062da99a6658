"""Every measure of one model on one study, each with its jackknife replicates."""

from functools import cached_property

import numpy as np
import pandas as pd

from skcpm.metrics._agreement import chance_agreement
from skcpm.metrics._averages import averager
from skcpm.metrics._jackknife import Estimate
from skcpm.metrics._predictions import Predictions
from skcpm.metrics._study import CHECK_LEVEL, UNIT, Study, excludes_zero
from skcpm.metrics._terms import prediction_caveat


class Scores:
    """Score `model` on the cells of `study`."""

    def __init__(
        self, study: Study, model: Predictions, *, control_variates: bool
    ) -> None:
        self.study, self.terms, self.model = study, study.terms, model
        self.control_variates = control_variates
        self._mean = study.jackknife.mean

    @cached_property
    def unpaired(self) -> dict[str, np.ndarray]:
        """The measures that need no repeats."""
        model, weight = self.model, self.terms.weight
        cross, pred = self._mean(model.cross, weight), self._mean(model.pred, weight)
        return {
            "cross_cp": cross,
            "pred_cp": pred,
            "gap": cross - pred,
            "brier": 1 - 2 * cross + pred,
            "accuracy": self._mean(model.accuracy, weight),
            "confidence": self._mean(model.confidence, weight),
        }

    @cached_property
    def paired(self) -> dict[str, np.ndarray]:
        """The measures that rest on True-CP."""
        terms, brier = self.terms, self.unpaired["brier"]
        true = self._mean(terms.true, terms.paired_weight)
        epsilon = plain = brier - 1 + true
        if self.control_variates:
            control = terms.control_variate(self.model)
            luck = self._mean(control, terms.paired_weight) - self._mean(
                control, terms.weight
            )
            epsilon = plain - luck
        own_terms = self.model.pred - 2 * self.model.cross
        measures = {
            "true_cp": true,
            "noise": brier - epsilon,
            "epsilon": epsilon,
            "epsilon_all": true + self._mean(own_terms, terms.all_weight),
            "epsilon_repeated": true + self._mean(own_terms, terms.paired_weight),
            "matched_epsilon": true - self.unpaired["pred_cp"],
        }
        chance = chance_agreement(terms.ratings, terms.weight, self.study.jackknife)
        baseline = (
            epsilon - plain + true - chance
        )  # The ε of predicting the class shares.
        if baseline[0] > 1e-12:
            measures["explained"] = 1 - epsilon / np.where(
                baseline > 0, baseline, np.nan
            )
        return measures | self._shared(epsilon)

    def _shared(self, epsilon: np.ndarray) -> dict[str, np.ndarray]:
        """Split a rater-blind model's ε into rater differences and the rest."""
        terms = self.terms
        if terms.is_between:
            return {"epsilon_shared": epsilon}
        if terms.ratings.raters is None or self.model.varies_within_items():
            return {}
        weight = terms.weight * (terms.between.n_raters > 1)
        if not weight.any():
            return {}
        # By cell, as the Brier score is. `between_rater_cp` counts each item once, and
        # would not add up to it where items have unequal numbers of raters.
        shared = self.unpaired["brier"] - 1 + self._mean(terms.between.pseudo, weight)
        return {"rater_differences": epsilon - shared, "epsilon_shared": shared}

    def estimates(self, *, paired: bool = True) -> dict[str, Estimate]:
        """Return the measures with their intervals."""
        jackknife, terms = self.study.jackknife, self.terms
        kinds = [(self.unpaired, terms.weight)]
        kinds += [(self.paired, terms.paired_weight)] if paired else []
        estimates = {}
        for measures, weight in kinds:
            n_clusters = jackknife.n_clusters(weight)
            for name, statistic in measures.items():
                is_share = name.endswith("_cp") or name in ("accuracy", "confidence")
                bounds = UNIT if is_share else (-np.inf, np.inf)
                estimates[name] = jackknife.estimate(
                    statistic, n_clusters, bounds=bounds
                )
        return estimates

    def doubts(self) -> list[str]:
        """Check the assumptions that involve the model."""
        doubts = [prediction_caveat(self.model, self.terms), self._atypical_repeats()]
        impossible = [k for k in ("epsilon", "epsilon_shared") if self._is_negative(k)]
        if impossible:
            doubts.append(
                f"{impossible[0].capitalize()} is below 0 by more than chance explains, "
                f"which no model can truly reach. If the model was trained on these "
                f"ratings, score held-out items or pass trained_on."
            )
        return list(filter(None, doubts))

    def _beyond_noise(self, statistic: np.ndarray) -> bool:
        weight = self.terms.paired_weight
        return excludes_zero(self.study.estimate(statistic, weight, level=CHECK_LEVEL))

    def _is_negative(self, name: str) -> bool:
        statistic = self.paired.get(name)
        return (
            statistic is not None and statistic[0] < 0 and self._beyond_noise(statistic)
        )

    def _atypical_repeats(self) -> str | None:
        every, repeated = self.paired["epsilon_all"], self.paired["epsilon_repeated"]
        if not self._beyond_noise(every - repeated):
            return None
        upshot = 'only cells="repeated" is unbiased, for cells like them'
        if self.terms.cells == "repeated":
            upshot = "this report holds only for cells like them"
        return (
            f"Epsilon is {every[0]:.3f} from all cells but {repeated[0]:.3f} from the "
            f"repeated ones, a difference beyond noise. The repeated cells are not "
            f"typical, and {upshot}."
        )

    def by_rater(self) -> dict[str, pd.DataFrame]:
        """Return a table of each rater's terms, if cells are paired within raters."""
        raters, terms = self.terms.ratings.raters, self.terms
        if raters is None or terms.is_between:
            return {}

        mean = averager(terms.ratings, None)
        true = mean(terms.true, terms.paired_weight)
        cross, pred = (
            mean(self.model.cross, terms.weight),
            mean(self.model.pred, terms.weight),
        )
        columns = {"true_cp": true, "cross_cp": cross, "pred_cp": pred}
        table = pd.DataFrame({"n_cells": np.bincount(raters.codes), **columns})
        return {"raters": table.assign(epsilon=true - 2 * cross + pred).reset_index()}
