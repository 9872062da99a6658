"""Say in words whether an uncertainty predicts the gain better than a constant does."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import stats

from skcpm._analysis.phrases import quoted
from skcpm._stats.jackknife import Estimate

ONE_BALL = (
    "One ball gives no intervals, so these data cannot tell whether an uncertainty beats "
    "a constant. Give cv more balls."
)


@dataclass(frozen=True)
class Evidence:
    """One model's scores, judged as one of `n_compared` models on `n_balls` balls."""

    scores: Mapping[str, Estimate]
    n_balls: int
    level: float
    n_compared: int

    def sign(self, score: str) -> int:
        """Return 1 or -1 if a score is clearly on that side of 0, and otherwise 0.

        Its interval is widened by Bonferroni's correction, so that the best of many
        useless measures does not pass.
        """
        value, low, high = self.scores.get(score, (np.nan, None, None))
        if low is None or high is None:
            return 0
        tails = (1 - self.level) / 2 / np.array([self.n_compared, 1])
        wide, plain = stats.t.isf(tails, self.n_balls - 1)
        reach = (value - low if value > 0 else high - value) * wide / plain
        return int(np.sign(value)) if abs(value) > reach + 1e-12 else 0

    def why_no_signal(self, correlation: str = "correlation") -> str | None:
        """Say why the uncertainty was not shown to follow the gain, if it was not."""
        if self.sign(correlation) > 0:
            return None
        if self.n_balls < 2:
            return ONE_BALL
        if self.sign("mean_gain") <= 0:
            return (
                f"There was too little gain to tell whether it beats a constant: putting "
                f"the data back changed the accuracy by {self._quote('mean_gain')}. Give cv "
                f"a lower keep, larger balls or more splits. If the gain stays near 0, "
                f"gaps of this kind cost the model nothing."
            )
        found = f"its correlation with the gain is {self._quote(correlation)}"
        if np.isnan(self.scores[correlation].value):
            found = "it does not vary, or the gain does not"
        return (
            f"It was not shown to beat a constant, although there was gain to predict, "
            f"{self._quote('mean_gain')}: {found}."
        )

    def verdict(self) -> str:
        """Say whether the uncertainty beats a constant, and 1 - max q."""
        if reason := self.why_no_signal():
            return reason
        correlation, skill = self._quote("correlation"), self._quote("skill")
        text = f"It beats a constant, with correlation {correlation} and skill {skill}."
        if self.sign("skill") <= 0:
            text = (
                f"It ranks the rows better than a constant, with correlation {correlation}, "
                f"but its values were not shown to beat one: the skill is {skill}. "
                f"If they are not calibrated yet, UncertaintyCalibrator can correct their "
                f"scale. If they are, give it and this test more splits of the same kind."
            )
        return text + self._against_baseline()

    def _against_baseline(self) -> str:
        name = "correlation_over_baseline"
        if name not in self.scores or self.scores[name].low is None:
            return ""
        how = ["not clearly better or worse", "better", "worse"][self.sign(name)]
        return (
            f" It ranks them {how} than 1 - max q: the correlations differ by "
            f"{self._quote(name)}."
        )

    def _quote(self, score: str) -> str:
        return quoted(self.scores[score])
