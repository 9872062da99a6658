"""What the report and the search say of an uncertainty, in words."""

import numpy as np
import pytest
from scipy import stats
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression

from skcpm._reports.gain_verdict import Evidence
from skcpm._stats.jackknife import Estimate
from skcpm.datasets import make_carve_out_toy
from skcpm.exceptions import CPMWarning
from skcpm.model_selection import CarveOutSearchCV, CarveOutSplit, evaluate_uncertainty
from skcpm.uncertainty import UncertaintyEstimator

X, Y = make_carve_out_toy(4000, wavelength=2, random_state=0)
CV = CarveOutSplit(3, keep=0.05, test_size=0.5, random_state=0)


class Doubt(ExtraTreesClassifier):
    """Trees whose uncertainty is `scale` times 1 - max q."""

    def __init__(self, scale=1):
        super().__init__(8, min_samples_leaf=2, random_state=0)
        self.scale = scale

    def predict_uncertainty(self, X):
        return self.scale * (1 - self.predict_proba(X).max(axis=1))


@pytest.fixture(scope="module")
def report():
    models = {"plain": Doubt(), "scaled": Doubt(0.4), "backwards": Doubt(-1)}
    return evaluate_uncertainty(models, X, Y, cv=CV)


def test_the_baseline_is_one_minus_the_largest_probability(report):
    plain, backwards = report.scores.loc["plain"], report.scores.loc["backwards"]
    for score in ("correlation", "eece", "skill"):
        assert backwards[f"baseline_{score}"] == pytest.approx(plain[score])
    assert backwards["correlation_over_baseline"] == pytest.approx(
        -2 * plain["correlation"]
    )
    assert str(report).count("(its 1 - max q)") == 3


def test_the_verdict_tells_order_from_scale_from_nothing(report):
    assert report.verdicts["scaled"].startswith("It beats a constant")
    assert report.verdicts["plain"].startswith(
        "It ranks the rows better than a constant"
    )
    assert "not clearly better or worse than 1 - max q" in report.verdicts["plain"]
    assert report.verdicts["backwards"].startswith(
        "It was not shown to beat a constant"
    )
    assert "better than a constant: scaled." in " ".join(str(report).split())


def test_labels_that_are_noise_leave_too_little_gain_to_tell():
    noise = np.random.default_rng(0).integers(2, size=len(X))
    model = UncertaintyEstimator(LogisticRegression(), n_samples=3, random_state=0)
    report = evaluate_uncertainty({"linear": model}, X, noise, cv=CV)
    assert report.verdicts["linear"].startswith("There was too little gain to tell")
    search = CarveOutSearchCV(model, {"measure": ["entropy", "variance"]}, cv=CV)
    with pytest.warns(CPMWarning, match="shows no signal.*too little gain"):
        search.fit(X, noise)


def test_one_ball_is_not_called_too_little_gain():
    cv = CarveOutSplit(1, centers=[X.mean(axis=0)], radius=X.std(), random_state=0)
    report = evaluate_uncertainty(Doubt(), X, Y, cv=cv)
    text = " ".join(str(report).split())
    assert report.scores["mean_gain"].item() > 0.1
    assert text.count("One ball gives no intervals") == 2
    assert "too little gain" not in text
    assert "1 balls" not in text


def test_a_search_warns_only_of_a_winner_without_signal():
    CarveOutSearchCV(Doubt(), {"scale": [-1, 1]}, cv=CV, refit=False).fit(X, Y)
    with pytest.warns(CPMWarning, match="best of 2 candidates.*no signal"):
        CarveOutSearchCV(Doubt(), {"scale": [-1, -2]}, cv=CV, refit=False).fit(X, Y)


@pytest.mark.parametrize(("n_models", "sign"), [(1, 1), (4, 1), (6, 0)])
def test_the_verdict_allows_for_the_number_of_models(n_models, sign):
    t = stats.t.isf(0.005, 19)  # A two-sided p of 0.01, which is 0.05 / 5.
    half = stats.t.isf(0.025, 19)
    scores = {
        "up": Estimate(t, t - half, t + half),
        "down": Estimate(-t, -t - half, half - t),
    }
    evidence = Evidence(scores, 20, 0.95, n_models)
    assert (evidence.sign("up"), evidence.sign("down")) == (sign, -sign)
