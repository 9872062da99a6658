"""Every sentence of a verdict agrees with the report's own numbers, at the edges too."""

import math
import re

import numpy as np
import pytest
from pytest import approx
from scipy.special import softmax

from skcpm._doubts import DOUBTS
from skcpm.metrics import compare_predictions, continuous_report, cpm_report

pytestmark = pytest.mark.filterwarnings("ignore::skcpm.exceptions.CPMWarning")
N = r"(-?\d+\.\d+)"
QUOTED = rf"{N} \({N} to {N}\)"


def words(report):
    return " ".join(str(report).split())


def random_report(seed):
    """Return a report on a study whose size, design, signal, model and unit are drawn."""
    rng = np.random.default_rng(seed)
    n, n_raters = rng.choice([1, 4, 25, 200]), rng.choice([1, 3, 12])
    item, rater = np.divmod(np.arange(n * n_raters), n_raters)
    again = rng.random(n * n_raters) < rng.choice([0, 0.1, 1])
    if rng.random() < 0.2:
        again = item < n / 3
    cell = np.r_[np.arange(len(item)), np.flatnonzero(again)]
    z = (
        rng.choice([0, 0.3, 3])
        * rng.normal(size=(n, 3))
        * np.linspace(0.1, 1, n)[:, None]
    )
    guess = rng.choice([0, 1, 3]) * z + rng.choice([0, 0, 2]) * rng.normal(size=3)
    own = (rng.choice([0, 1]) * rng.normal(size=(n_raters, 3)))[rater]
    truth, guess = (
        (z[item] + own)[cell],
        (guess[item] + rng.choice([0, 0, 1]) * own)[cell],
    )
    options = {"items": item[cell], "raters": rater[cell], "allow": DOUBTS}
    options["stopping"] = "planned"
    if rng.random() < 0.5:
        y = rng.multinomial(1, softmax(truth, axis=1)).argmax(axis=1)
        q = softmax(guess, axis=1)
        return cpm_report(y, q, labels=range(3), diagnose=rng.random() < 0.3, **options)
    unit, f = rng.choice([1e-9, 1, 1e9]), guess[:, 0]
    f[item[cell] < rng.choice([0, 0, 2])] = -999
    y = truth[:, 0] + rng.normal(size=len(cell))
    return continuous_report(
        unit * y, unit * f if rng.random() < 0.8 else None, **options
    )


def whole(r):
    return r.mse if "range" in r.design else r.brier


def triple(r, name):
    return getattr(r, name), *r.interval(name)


def low(r, name):
    return (r.interval(name) or (-math.inf,))[0]


def high(r, name):
    return r.interval(name)[1]


def loses_to_a_constant(r):
    if "range" in r.design:
        return r.interval("r2") is not None and high(r, "r2") < 0
    return low(r, "minus_baseline") > 0


# For each sentence: the numbers that it must quote, and what else must hold.
CLAIMS = {
    rf"could remove {QUOTED} of this one's .* of {N}\.": lambda r: (
        [*triple(r, "epsilon"), whole(r)],
        low(r, "epsilon") > 0,
    ),
    rf"^The other {N} is": lambda r: (
        [r.noise],
        r.noise >= 0 and r.noise + r.epsilon == approx(whole(r), rel=1e-6, abs=0),
    ),
    rf"better than the noise should allow.* is {QUOTED}": lambda r: (
        triple(r, "epsilon"),
        high(r, "epsilon") < 0,
    ),
    r"^Unless that is chance": lambda r: ([], r.epsilon < 0),
    rf"would beat this model.* of {N}": lambda r: ([whole(r)], loses_to_a_constant(r)),
    r"^These data cannot tell how much": lambda r: ([], low(r, "epsilon") <= 0),
    r"cannot tell this model from the best": lambda r: (
        [],
        low(r, "epsilon") <= 0 <= high(r, "epsilon") and not loses_to_a_constant(r),
    ),
    rf"of {N}, anything from none to {N}": lambda r: (
        [whole(r), min(whole(r), high(r, "epsilon"))],
        True,
    ),
    r"^Recalibrating could remove some": lambda r: (
        [],
        low(r, "epsilon_calibration") > 0,
    ),
    r"cannot tell whether a better": lambda r: ([], low(r, "epsilon") <= 0),
    rf"too little data .* of {N}": lambda r: ([whole(r)], r.epsilon_interval is None),
    rf"^The model's (?:Brier score|MSE) is {N}": lambda r: (
        [whole(r)],
        r.epsilon is None,
    ),
    r"^Without retests": lambda r: ([], r.noise is None),
    r"remove some, even ignoring": lambda r: ([], high(r, "personalisation_gain") < 0),
    r"^No model with one prediction|^Its error is below the disagreement": lambda r: (
        [],
        low(r, "personalisation_gain") > 0,
    ),
    rf"is as good as the pooled votes of {N} raters \({N} to {N}": lambda r: (
        triple(r, "raters_worth"),
        r.minus_baseline < 0 < low(r, "epsilon_shared"),
    ),
    rf"is as good as the pooled votes of at least {N}": lambda r: (
        [low(r, "raters_worth")],
        r.minus_baseline < 0 and low(r, "epsilon_shared") <= 0,
    ),
    rf"no better than the pooled votes of {N} raters": lambda r: (
        [high(r, "raters_worth")],
        r.minus_baseline < 0,
    ),
    rf"^The best possible .* an R2 of {N}": lambda r: (
        [r.r2_ceiling],
        0 <= r.r2_ceiling <= 1,
    ),
    rf"^The best that ignores who rates would reach {N}": lambda r: (
        [r.between_rater_r2_ceiling],
        0 <= r.between_rater_r2_ceiling <= 1,
    ),
    r"R2 is unknown": lambda r: ([], r.r2_ceiling is None),
    r"anything to predict": lambda r: ([], low(r, "r2_ceiling") == 0),
    r"^This is only about the": lambda r: ([], r.settings["cells"] == "repeated"),
    r"^The model gives one label|^Even a perfect stand-in|^To learn whether such": lambda r: (
        [],
        r.settings["one_hot"],
    ),
}


@pytest.mark.parametrize("seeds", np.arange(160).reshape(4, -1))
def test_every_sentence_of_a_verdict_agrees_with_the_numbers(seeds):
    for seed in seeds:
        try:
            report = random_report(seed)
        except ValueError as error:
            if "rated twice" in str(error):
                continue
            raise
        assert not re.search(r"\b(nan|inf|None)\b", words(report)), seed
        for sentence in re.split(r"(?<=\.) ", report._verdict()):
            matches = [(re.search(k, sentence), claim) for k, claim in CLAIMS.items()]
            matches = [(match, claim) for match, claim in matches if match]
            assert matches, (seed, sentence)
            match, claim = matches[0]
            numbers, holds = claim(report)
            assert holds, (seed, sentence)
            for text, number in zip(match.groups(), numbers, strict=True):
                assert text == f"{number:.{len(text.split('.')[1])}f}", (seed, sentence)


def test_a_model_worse_than_the_class_shares_is_worth_no_raters():
    rng, shares = np.random.default_rng(4), np.array([0.05, 0.2, 0.45, 0.3])
    y = np.array([rng.choice(4, 3, p=p) for p in rng.dirichlet(40 * shares, 220)])
    report = cpm_report(y, np.tile([0.01, 0.05, 0.14, 0.8], (220, 1)))
    assert report.interval("raters_worth")[1] < 0
    assert "pooled votes" not in words(report)


def test_a_ceiling_is_never_below_what_a_constant_scores():
    rng = np.random.default_rng(0)
    y = (
        rng.normal(0, 0.5, (1000, 1))
        + np.array([-1.3, 0, 1.3])
        + rng.normal(0, 0.6, (1000, 3))
    )
    unnamed = continuous_report(rng.permuted(y, axis=1))
    assert unnamed.r2_ceiling is None
    assert "Say who rated" in unnamed.warnings[0]
    item, rater = np.divmod(np.arange(3000), 3)
    named = continuous_report(y.ravel(), items=item, raters=rater)
    assert named.r2_ceiling == approx(0.25 / (0.25 + 1.69 + 0.36), abs=0.02)


@pytest.fixture(scope="module")
def slider():
    rng = np.random.default_rng(0)
    truth = rng.uniform(20, 80, 200)
    return truth[:, None] + rng.normal(0, 2, (200, 4)), truth


@pytest.mark.parametrize(("n", "stray"), [(1, -999), (3, -999), (3, 1e12), (3, 140)])
def test_a_few_stray_predictions_do_not_hide_that_a_model_is_worse(slider, n, stray):
    y, truth = slider
    f = np.r_[np.full(n, stray), truth[n:]]
    low, high = continuous_report(y, f).epsilon_interval
    assert 0 < low < np.mean((f - truth) ** 2) < high
    assert "cannot tell" not in words(
        compare_predictions(y, {"a": f, "b": truth}, continuous=True)
    )


@pytest.mark.parametrize("unit", [1e-100, 1e-7, 1e100])
def test_the_unit_changes_no_conclusion(slider, unit):
    y, truth = slider
    plain, scaled = (continuous_report(u * y, u * (truth + 1)) for u in (1, unit))
    assert np.divide(scaled.epsilon_interval, unit**2) == approx(plain.epsilon_interval)
    assert "A better model could remove" in words(scaled)


@pytest.mark.parametrize("unit", [1e-160, 1e155])
def test_ratings_whose_squares_no_float_holds_are_refused(slider, unit):
    with pytest.raises(ValueError, match="by a power of ten"):
        continuous_report(unit * slider[0])
