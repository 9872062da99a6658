"""Scores of an uncertainty against the gain, with intervals that leave out whole balls."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from skcpm._data.ids import Ids
from skcpm._stats.gain import correlate
from skcpm._stats.jackknife import Estimate, Jackknife
from skcpm.metrics import expected_epistemic_calibration_error
from skcpm.uncertainty._trial import Trial


class Rows(NamedTuple):
    """Whether each test row was predicted correctly, its gain and its uncertainty."""

    correct: np.ndarray
    gain: np.ndarray
    uncertainty: np.ndarray
    baseline: np.ndarray  # 1 - max q, which any classifier with probabilities offers.

    @classmethod
    def pool(cls, trials: Sequence[Trial]) -> "Rows":
        """Join the test rows of several splits."""
        return cls(
            *(np.concatenate([getattr(t, f) for t in trials]) for f in cls._fields)
        )


class Score(NamedTuple):
    """A statistic of test rows, and the range that it can take."""

    of: Callable[[Rows], float]
    bounds: tuple[float, float] = (-np.inf, np.inf)


def gain_scores(n_bins: int, strategy: str) -> dict[str, Score]:
    """Return every score by its name."""

    def eece(rows: Rows) -> float:
        return expected_epistemic_calibration_error(
            rows.gain, rows.uncertainty, n_bins=n_bins, strategy=strategy
        )

    return {
        "accuracy": Score(lambda r: r.correct.mean(), (0, 1)),
        "mean_gain": Score(lambda r: r.gain.mean(), (-1, 1)),
        "mean_uncertainty": Score(lambda r: r.uncertainty.mean()),
        "correlation": Score(_correlation, (-1, 1)),
        "spearman": Score(
            lambda r: correlate(r.gain, r.uncertainty, "spearman"), (-1, 1)
        ),
        "eece": Score(eece, (0, np.inf)),
        "squared_error": Score(_squared_error, (0, np.inf)),
        "constant_squared_error": Score(lambda r: r.gain.var(), (0, 1)),
        "skill": Score(_skill, (-np.inf, 1)),
        "baseline_correlation": Score(_of_baseline(_correlation), (-1, 1)),
        "baseline_eece": Score(_of_baseline(eece), (0, np.inf)),
        "baseline_skill": Score(_of_baseline(_skill), (-np.inf, 1)),
        "correlation_over_baseline": Score(
            lambda r: _correlation(r) - _of_baseline(_correlation)(r), (-2, 2)
        ),
    }


def _of_baseline(score: Callable[[Rows], float]) -> Callable[[Rows], float]:
    def of(rows: Rows) -> float:
        known = not np.isnan(rows.baseline).any()
        return score(rows._replace(uncertainty=rows.baseline)) if known else np.nan

    return of


def _correlation(rows: Rows) -> float:
    return correlate(rows.gain, rows.uncertainty, "pearson")


def _squared_error(rows: Rows) -> float:
    return float(np.square(rows.uncertainty - rows.gain).mean())


def _skill(rows: Rows) -> float:
    """Return the share of a constant prediction's squared error that is removed."""
    return 1 - _squared_error(rows) / rows.gain.var() if np.ptp(rows.gain) else np.nan


def estimate(score: Score, rows: Rows, balls: Ids, level: float) -> Estimate:
    """Score the pooled rows, and again without each ball."""
    n_balls = len(balls.names)
    values = [score.of(rows)]
    for ball in range(n_balls):
        others = Rows(*(column[balls.codes != ball] for column in rows))
        values.append(score.of(others) if n_balls > 1 else np.nan)
    jackknife = Jackknife(balls, level=level)
    return jackknife.estimate(np.array(values), [n_balls], bounds=score.bounds)
