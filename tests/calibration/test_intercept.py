"""An offset for each class, and advice that names a remedy only where it gains."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression

from skcpm import CPMTemperatureCalibrator, fit_cpm_temperature
from skcpm.metrics import collision_gap, cpm_report


def words(report):
    return " ".join(f"{report} {report.details()}".split())


@pytest.mark.parametrize("scale", [1, 1000])
def test_a_shift_and_a_temperature_are_both_undone(scale):
    # The ratings occur exactly as often as these odds say.
    counts = np.array([[6, 3, 1], [1, 2, 7], [3, 4, 3]])
    row, y = np.divmod(np.repeat(range(9), counts.ravel()), 3)
    logits = scale * (3 * np.log(counts)[row] + [4, 0, -4])
    fit = fit_cpm_temperature(logits, y, intercept=True)
    assert fit.temperature_ == approx(3 * scale)
    assert fit.intercept_ == approx(scale * np.array([-4, 0, 4]), abs=1e-5 * scale)
    assert fit.predict_proba(logits) == approx(counts[row] / 10)


def test_shares_match_and_the_gap_closes_whatever_the_model():
    rng = np.random.default_rng(0)
    y = rng.choice(3, 500, p=[0.7, 0.2, 0.1])
    logits = np.c_[np.eye(3)[y] + rng.normal(size=(500, 3)) ** 3, np.full(500, -np.inf)]
    fit = fit_cpm_temperature(logits, y, labels=range(4), intercept=True)
    proba = fit.predict_proba(logits)
    assert proba.mean(axis=0) == approx(np.bincount(y, minlength=4) / 500)
    assert collision_gap(y, proba, labels=range(4)) == approx(0, abs=1e-8)


def test_constant_scores_become_the_class_shares():
    fit = fit_cpm_temperature(np.ones(4), [0, 0, 0, 1], intercept=True)
    assert fit.predict_proba([1.0])[0] == approx([0.75, 0.25])


def test_the_calibrator_undoes_balanced_class_weights():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"x": rng.normal(size=2000), "rater": np.arange(2000) % 4, "item": range(2000)}
    )
    p = expit(2 * X["x"] - 3)
    y = np.where(rng.random(2000) < p, "yes", "no")
    balanced = LogisticRegression(class_weight="balanced")
    model = CPMTemperatureCalibrator(balanced, intercept=True).fit(X, y)
    proba = model.predict_proba(X)[:, 1]
    assert np.abs(proba - p).mean() < 0.02
    assert ((model.predict(X) == "yes") == (proba > 0.5)).all()


@pytest.fixture(scope="module")
def votes():
    rng = np.random.default_rng(0)
    z = rng.normal(-1.5, 2, 600)
    return (rng.random((600, 8)) < expit(z)[:, None]).astype(int), z


@pytest.mark.parametrize(
    ("distort", "remedy"),
    [
        (lambda z: 2.5 * z, "which a temperature corrects"),
        (lambda z: z + 2, "intercept=True"),
    ],
)
def test_the_remedy_named_is_the_simplest_that_works(votes, distort, remedy):
    y, z = votes
    q = expit(distort(z))
    report = cpm_report(y, q, diagnose=True)
    assert remedy in words(report)
    assert ("temperature" in words(report).split("Measures")[0]) == (
        "temperature" in remedy
    )
    truth = 2 * np.mean((q - expit(z)) ** 2)
    assert report.tables["remedies"]["gain"].max() == approx(truth, rel=0.3)


def test_a_step_that_no_curve_of_the_logits_follows_gets_isotonic_regression():
    q, p = np.repeat(
        [[0.001, 0.25, 0.5, 0.75, 0.999], [0.1, 0.1, 0.1, 0.7, 0.7]], 120, axis=1
    )
    y = np.random.default_rng(0).random((600, 8)) < p[:, None]
    assert "isotonic regression" in words(cpm_report(y, q, diagnose=True))


def test_classes_that_are_mixed_up_get_a_logistic_regression():
    rng = np.random.default_rng(0)
    z = 1.5 * rng.normal(size=(500, 4))
    counts, mixed = rng.multinomial(6, softmax(z, axis=1)), z.copy()
    mixed[:, 0] += 1.5 * z[:, 1]
    report = cpm_report(counts, softmax(mixed, axis=1), from_counts=True, diagnose=True)
    assert "a logistic regression on its log-probabilities removes" in words(report)


def test_no_remedy_is_named_where_none_gains(votes):
    y, z = votes
    report = cpm_report(y, expit(z * np.sign(np.abs(z) - 1.5)), diagnose=True)
    table = report._tables["remedies"]
    table["gain_low"] = [-0.001] * len(table["gain"])
    assert "no standard way to do so is shown to gain" in words(report)
    assert "CPMTemperatureCalibrator" not in words(report)
