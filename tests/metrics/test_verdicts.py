"""A report's verdict says what its intervals show, and no more."""

import re

import numpy as np
import pytest

from skcpm import metrics

pytestmark = pytest.mark.filterwarnings("ignore::skcpm.exceptions.CPMWarning")

# The pairs occur exactly as often as a chance of 0.75 predicts, so the noise is 0.375.
PAIRS = np.repeat([[1, 1], [0, 1], [0, 0]], [9, 6, 1], axis=0)
Y = np.tile(PAIRS, (25, 1))
CROWD = {"items": np.repeat(np.arange(400), 2), "raters": np.tile([0, 1], 400)}


def verdict(report):
    """The first paragraph after the title and any warnings."""
    return " ".join(str(report).split("\n\n")[2 if report.warnings else 1].split())


def details(report):
    return " ".join(report.details().split())


@pytest.mark.parametrize(
    ("proba", "phrases"),
    [
        ([0.25] * 400, ["could remove 0.500 (", "of 0.875", "0.375 is noise"]),
        ([0.75] * 400, ["cannot tell this model from the best", "of 0.375"]),
        (Y.mean(axis=1), ["better than the noise should allow", "is -0.188 ("]),
    ],
)
def test_a_model_is_set_against_the_noise(proba, phrases):
    text = verdict(metrics.cpm_report(Y, proba))
    assert all(phrase in text for phrase in phrases), text


def test_without_retests_disagreement_is_not_called_noise():
    text = verdict(metrics.cpm_report(Y.ravel(), [0.25] * 800, **CROWD))
    assert "model that ignores who rates could remove 0.500" in text
    assert "noise" not in text


@pytest.mark.parametrize(
    ("proba", "ending"),
    [
        (0.1 + 0.8 * Y.ravel(), "for each item could do as well."),
        # A Brier score of 0.245, where each item's own vote shares have 0.1875.
        (0.35 + 0.3 * Y.ravel(), "ignores who rates might do as well."),
        ([0.1, 0.2] * 400, "even ignoring who rates."),
        ([0.74, 0.76] * 400, "how much of that is noise."),
    ],
)
def test_without_retests_a_personal_model_is_set_against_the_crowd(proba, ending):
    assert verdict(metrics.cpm_report(Y.ravel(), proba, **CROWD)).endswith(ending)


@pytest.mark.parametrize("continuous", [False, True])
@pytest.mark.parametrize("n_others", [2, 100])
def test_suiting_a_small_panel_is_not_taken_for_knowing_who_rates(continuous, n_others):
    # One rater says 1 to every item, and two others say 0. The shares are 1/3 for sure.
    raters = np.column_stack([[-1] * 100, np.arange(200).reshape(-1, 2) % n_others])
    ids = {"items": np.repeat(np.arange(100), 3), "raters": raters.ravel()}
    y = np.tile([1, 0, 0], 100)
    models = {"all but blind": 1 / 3 - 0.001 * y, "personal": 0.1 + 0.8 * y}
    make = metrics.continuous_report if continuous else metrics.cpm_report
    blind, personal = (make(y, q, **ids) for q in models.values())
    most = 1 / 9 if continuous else 2 / 9
    assert blind.personalisation_gain == pytest.approx(most, abs=0.001)
    assert verdict(personal).endswith("for each item could do as well.")
    assert verdict(blind).endswith("might do as well.")
    comparison = metrics.compare_predictions(y, models, continuous=continuous, **ids)
    for report in blind, comparison:
        assert f"may gain up to {most:.3f}" in details(report)


def test_a_feature_of_the_trial_is_not_taken_for_knowing_who_rates():
    jitter = np.random.default_rng(0).normal(0, 0.01, 800)
    report = metrics.cpm_report(Y.ravel(), 0.75 + jitter, **CROWD)
    text = " ".join(f"{report} {report.details()}".split())
    assert "predictions vary within an item" in text
    assert "knows who rates" not in text


def test_one_item_gives_no_verdict():
    assert "too little data" in verdict(metrics.cpm_report([[0, 1, 1]], [0.1]))


def test_a_comparison_names_only_the_leads_that_it_shows():
    models = {"far": [0.25] * 400, "true": [0.75] * 400, "off": [0.5] * 400}
    comparison = metrics.compare_predictions(Y, models)
    assert "Every other model is behind" in verdict(comparison)
    assert re.search(r"\n  off .*\] +0\.125 \[.*\n  far ", str(comparison))
    text = verdict(metrics.compare_predictions(Y, models | {"off": [0.76] * 400}))
    assert text.endswith("cannot tell it from off. It is ahead of the rest.")


def test_agreement_is_set_against_chance():
    text = verdict(metrics.reliability_report(Y))
    assert "62.5% of cases" in text
    assert "chance alone could explain. No raters were named" in text
    y = np.repeat([[1, 1], [0, 1], [0, 0]], [150, 100, 150], axis=0).ravel()
    text = verdict(metrics.reliability_report(y, **CROWD))
    assert text.startswith("Two raters agree in 75.0% of cases")
    assert "above chance. No model that ignores who rates" in text


def test_warnings_are_printed_before_the_verdict():
    text = str(metrics.cpm_report(Y[7:12], [0.5] * 5))
    assert text.index("only 5 items") < text.index("Brier score")


def test_an_infinite_worth_is_explained():
    y = np.repeat([[1, 1], [0, 1], [0, 0]], 100, axis=0)
    report = metrics.cpm_report(y, y.mean(axis=1))
    assert report.raters_worth == np.inf
    assert "No limit: rater-blind epsilon <= 0" in report.details()
