import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.special import softmax

from skcpm import fit_cpm_temperature
from skcpm.exceptions import CPMWarning
from skcpm.metrics import collision_gap

P, Y = np.tile([0.5, 0.3, 0.2], (10, 1)), np.repeat([1, 2, 3], [5, 3, 2])


@pytest.mark.parametrize("scale", [1e-9, 0.01, 1, 3, 1e3, 1e12])
def test_scores_on_any_scale_are_matched(scale):
    fit = fit_cpm_temperature(scale * (np.log(P) + 7), Y)
    assert fit.temperature_ == approx(scale, rel=1e-6)


def test_a_root_at_the_start_of_the_search_is_found():
    # The search starts at the distance between the scores, here with odds of e to 1.
    fit = fit_cpm_temperature([1.0, 1.0], [0, 1], sample_weight=[1, np.e])
    assert fit.temperature_ == approx(1)


@pytest.mark.parametrize(
    ("y", "message", "expected"),
    [([1, 0], "no better than chance", 2000), ([0, 1], "never wrong", 1)],
)
def test_no_root_gives_a_warning_and_a_finite_temperature(y, message, expected):
    with pytest.warns(CPMWarning, match=message):
        assert fit_cpm_temperature([[2, 0], [0, 2]], y).temperature_ == expected


def test_equal_scores_keep_a_temperature_of_one():
    with pytest.warns(CPMWarning, match="all equal"):
        assert fit_cpm_temperature(np.zeros((3, 3)), [0, 1, 2]).temperature_ == 1


def test_minus_infinity_stays_probability_zero():
    logits = np.c_[2 * np.log(P), np.full(10, -np.inf)]
    fit = fit_cpm_temperature(logits, Y, labels=[1, 2, 3, 4])
    assert fit.predict_proba(logits)[0] == approx([0.5, 0.3, 0.2, 0])


def test_without_shrinkage_each_rater_is_matched_alone():
    logits, raters = np.r_[2 * np.log(P), 5 * np.log(P)], ["a"] * 10 + ["b"] * 10
    fit = fit_cpm_temperature(logits, np.r_[Y, Y], raters, shrinkage=0)
    assert fit.temperatures_ == approx({"a": 2, "b": 5})
    known, new = fit.predict_proba(logits[:2], ["a", "new"])
    assert known == approx(P[0])
    assert new == approx(softmax(logits[0] / fit.temperature_))


def test_a_rater_solves_the_shrunken_equation(study):
    rater = study.data["rater"].to_numpy()
    logits = np.log(study.proba + 1e-6) * (1 + rater[:, None] / 4)
    fit = fit_cpm_temperature(logits, study.target, rater, shrinkage=40)
    for name, temperature in fit.temperatures_.items():
        q = softmax(logits / temperature, axis=1)
        own = collision_gap(study.target, q, raters=rater, average=None)[name]
        assert 100 * own + 40 * collision_gap(study.target, q) == approx(0, abs=1e-5)


def test_with_items_the_gap_that_reports_show_is_closed(study):
    logits = 3 * np.log(study.proba + 1e-6)
    fit = fit_cpm_temperature(logits, study.target, **study.ids)
    gap = collision_gap(study.target, fit.predict_proba(logits), **study.ids)
    assert gap == approx(0, abs=1e-9)


def test_a_rater_with_no_root_gets_the_pooled_temperature():
    logits = np.r_[np.log(P), np.log(P[:1])]
    with pytest.warns(CPMWarning, match="1 raters \\('b'\\)"):
        fit = fit_cpm_temperature(logits, [*Y, 1], ["a"] * 10 + ["b"], shrinkage=0)
    assert fit.temperatures_["b"] == fit.temperature_


def test_probabilities_passed_as_logits_are_warned_of():
    with pytest.raises(ValueError, match="pass their log"):
        fit_cpm_temperature(P, Y)


@pytest.mark.parametrize(
    ("logits", "options", "message"),
    [
        (np.r_[[[np.nan, 0, 0]], P[1:]], {}, "Row 0 of logits"),
        (P[:, :2], {}, "2 columns"),
        (np.log(P), {"shrinkage": -1}, "shrinkage"),
        (np.log(P), {"shrinkage": np.nan}, "shrinkage"),
    ],
)
def test_bad_input_is_refused(logits, options, message):
    with pytest.raises(ValueError, match=message):
        fit_cpm_temperature(logits, Y, **options)


@pytest.mark.filterwarnings("ignore:No .*temperature closes the gap")
@given(st.integers(0, 10**6), st.floats(-3, 3), st.sampled_from([0, 100]))
def test_a_temperature_never_changes_the_first_choice(seed, signal, shrinkage):
    rng = np.random.default_rng(seed)
    y, raters = rng.integers(3, size=(2, 30))
    logits = rng.normal(size=(30, 3)) + signal * np.eye(3)[y]
    fit = fit_cpm_temperature(logits, y, raters, labels=range(3), shrinkage=shrinkage)
    assert (
        fit.predict_proba(logits, raters).argmax(axis=1) == logits.argmax(axis=1)
    ).all()
