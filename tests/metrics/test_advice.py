"""The advice claims no more than the intervals show, and agrees with the rest of a report."""

import re

import numpy as np
import pytest
from scipy.special import softmax

from skcpm.metrics import continuous_report, cpm_report

pytestmark = pytest.mark.filterwarnings("ignore::skcpm.exceptions.CPMWarning")

ITEM, RATER = np.divmod(np.arange(4000) // 2, 10)  # Two repeats.
IDS = {"items": ITEM, "raters": RATER}


def words(report):
    return " ".join(f"{report} {report.details()}".split())


@pytest.fixture(scope="module")
def panel():
    """Ratings by raters who differ, and the best prediction that ignores who rates."""
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(200, 1, 3)) + rng.normal(size=(200, 10, 3))
    p = softmax(logits, axis=2)
    y = rng.multinomial(1, p[ITEM, RATER]).argmax(axis=1)
    return y, p.mean(axis=1)[ITEM]


@pytest.mark.parametrize("power", [1, 3])
def test_better_features_are_not_advised_for_what_only_raters_explain(panel, power):
    y, best = panel
    q = softmax(power * np.log(best), axis=1)
    text = words(cpm_report(y, q, **IDS, diagnose=True))
    assert "tell the model who rates" in text
    assert ("Recalibrate the model" in text) == (power > 1)
    assert "Improve the model" not in text


def test_a_negative_estimate_is_not_called_a_part_of_epsilon(panel):
    report = cpm_report(*panel, **IDS)
    assert report.epsilon_shared < 0
    assert "may account for all of epsilon" in words(report)


@pytest.mark.parametrize("make", [cpm_report, continuous_report])
def test_without_retests_a_clear_lower_bound_is_a_reason_to_improve(make):
    # Raters always agree, so all of a coin's error could go: 2 * 0.5², or an MSE of 0.5².
    ids, y = {k: v[::2] for k, v in IDS.items()}, ITEM[::2] % 2
    text = words(make(y, 0.499 + 0.002 * (ids["raters"] % 2), **ids))
    least = "0.500" if make is cpm_report else "0.250"
    assert f"Improve the model, which could remove at least {least}" in text
    assert "cannot show how much" not in text
    assert text.count("rate some items again") == 1


def test_better_features_are_advised_for_the_error_that_raters_share(panel):
    y, best = panel
    report = cpm_report(y, np.full_like(best, 1 / 3), **IDS)
    advice = f"Improve the model, which could remove {report.epsilon_shared:.3f}"
    assert advice in words(report)


@pytest.mark.parametrize("unit", [1e-3, 1e3])
def test_a_regressor_is_advised_on_any_scale(unit):
    rng = np.random.default_rng(0)
    truth = unit * rng.normal(size=200)
    y = truth[:, None] + unit * rng.normal(size=(200, 2))
    poor, perfect = (words(continuous_report(y, f)) for f in (truth / 3, truth))
    assert "Improve the model" in poor
    assert "diagnose" not in poor
    assert "do not show that a better model would gain" in perfect


def test_a_model_is_called_worse_than_the_mean_only_beyond_chance():
    y = np.random.default_rng(1).normal(size=(60, 2))
    guess = np.random.default_rng(7).normal(size=60) * 0.3
    report = continuous_report(y, guess)
    assert report.explained < 0 < report.interval("r2")[1]
    assert "not shown to do better than always" in words(report)
    y += 3 * np.arange(60)[:, None]
    assert "does worse than always" in words(continuous_report(y, 0 * guess))


def test_a_temperature_is_not_urged_where_recalibrating_is_not_shown_to_help():
    rng = np.random.default_rng(0)
    p = rng.dirichlet([1, 1, 1], 150)
    counts, q = rng.multinomial(3, p), softmax(1.3 * np.log(p), axis=1)
    text = words(cpm_report(counts, q, from_counts=True, diagnose=True))
    assert "do not show that recalibrating would help" in text
    assert "can close it, but that is not shown to lower the error" in text


def test_a_table_of_subgroups_says_what_its_difference_is_of(panel, tmp_path):
    cpm_report(*panel, **IDS, by=ITEM % 2).save(tmp_path / "by.md", table="by")
    assert "a subgroup's ε minus" in (tmp_path / "by.md").read_text(encoding="utf-8")


def test_a_subgroup_too_small_to_test_is_not_cleared(panel):
    by = np.where(ITEM < 5, "rare", np.where(ITEM % 2, "odd", "even"))
    text = words(cpm_report(*panel, **IDS, by=by))
    assert "than in the rest. There is too little data to tell for 'rare'." in text


def test_the_ceiling_between_raters_rules_out_only_models_that_ignore_them(panel):
    y, best = panel
    report = cpm_report(y[::2], best[::2], items=ITEM[::2], raters=RATER[::2])
    assert "would gain anything without knowing who rates" in words(report)


def test_one_group_gives_no_estimate_of_what_recalibrating_removes(panel):
    report = cpm_report(*panel, **IDS, groups=0 * ITEM, diagnose=True)
    assert report.epsilon_calibration is None


@pytest.mark.filterwarnings("ignore:The intervals rest on only")
def test_no_more_is_called_removable_than_the_whole_error():
    y, q = [[0, 0], [1, 1], [0, 0], [0, 1], [1, 1]], [0.1, 0.8, 0.2, 0.5, 0.9]
    report = cpm_report(y, q, diagnose=True)
    brier = (0.02 + 0.08 + 0.08 + 0.5 + 0.02) / 5
    assert report.epsilon_interval[1] > brier
    text = " ".join(str(report).split())
    assert f"from none to {brier:.3f}" in text
    limits = re.findall(r"at most (\d\.\d+)", text)
    assert limits
    assert max(map(float, limits)) <= round(brier, 3)
