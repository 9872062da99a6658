"""In a wide table, columns that are no ratings are noticed, and all others are read."""

import numpy as np
import pandas as pd
import pytest

from skcpm.datasets import read_ratings
from skcpm.exceptions import CPMWarning

RNG = np.random.default_rng(0)
SLIDERS = RNG.uniform(10, 90, (100, 1)) + RNG.normal(0, 8, (100, 4))
SLIDERS = pd.DataFrame(SLIDERS.round(1), columns=list("ABCD"))
LIKERT = pd.DataFrame(RNG.integers(1, 6, (100, 3)), columns=["Q1", "Q2", "Q3"])
WORDS = LIKERT.map(["no", "maybe", "yes", "no", "yes", "no"].__getitem__)


@pytest.mark.parametrize("layout", ["raters", "items"])
@pytest.mark.parametrize("scale", [{"continuous": True}, {"bins": [-50, 50, 150]}])
def test_sliders_need_have_no_value_in_common(layout, scale):
    assert len(read_ratings(SLIDERS.iloc[:20, :2], layout=layout, **scale).y) == 40


def test_sliders_may_have_decimal_commas_gaps_and_remarks(write):
    table = SLIDERS.mask(np.eye(100, 4, dtype=bool)).assign(
        note="seen", item=range(100)
    )
    path = write(table.to_csv(sep=";", decimal=",", na_rep="NA", index=False))
    with pytest.warns(CPMWarning, match="Left out column 'note'"):
        ratings = read_ratings(path, layout="raters", continuous=True)
    assert ratings.y.sum() == pytest.approx(table[list("ABCD")].sum().sum())


@pytest.mark.parametrize("stray", [np.arange(100), RNG.integers(300, 900, 100)])
def test_row_numbers_and_durations_are_no_sliders(stray):
    with pytest.raises(ValueError, match=r"ignore=\['x'\]"):
        read_ratings(SLIDERS.assign(x=stray), layout="items", continuous=True)


@pytest.mark.parametrize(
    ("table", "column", "continuous"),
    [
        (WORDS, WORDS.mode(axis=1)[0], False),
        (LIKERT, LIKERT.median(axis=1), False),
        (LIKERT, LIKERT.mean(axis=1).round(), False),
        (SLIDERS, SLIDERS.mean(axis=1).round(1), True),
        (SLIDERS, SLIDERS.median(axis=1), True),
    ],
    ids=["plurality", "median", "rounded mean", "mean", "even median"],
)
def test_a_column_that_is_no_rater_is_pointed_out(table, column, continuous):
    options = {"layout": "raters", "continuous": continuous}
    with pytest.raises(ValueError, match=r"ignore=\['x'\]"):
        read_ratings(table.assign(x=column), **options)
    obeyed = read_ratings(table.assign(x=column), **options, ignore=["x"])
    assert obeyed.y.tolist() == table.to_numpy().ravel().tolist()
    named = read_ratings(table.assign(x=column), **options, rating=[*table, "x"])
    assert len(named.y) == table.size + len(table)


def test_a_careful_rater_is_not_taken_for_a_majority_vote():
    rng = np.random.default_rng(0)
    for slips in [[0, 0.1, 0.1], [0, 0.03, 0.03, 0.03], [0.005, 0.1, 0.1, 0.1]] * 5:
        votes = rng.integers(2, size=(150, 1)) ^ (rng.random((150, len(slips))) < slips)
        assert len(read_ratings(pd.DataFrame(votes), layout="raters").y) == votes.size


def test_a_tie_breaker_is_a_rater():
    pairs = LIKERT.iloc[:, :2] % 2
    third = pairs["Q1"].where(np.arange(100) % 2 == 0, pairs["Q2"])
    table = pairs.assign(third=third.where(pairs["Q1"] != pairs["Q2"]))
    assert not read_ratings(table, layout="raters").warnings


@pytest.mark.parametrize("values", [0, RNG.choice([0.8, 0.9, 1], 100)])
def test_a_star_does_not_take_in_a_surveys_own_fields_in_silence(values):
    table, options = LIKERT.assign(Q_a=values), {"layout": "items", "rating": "Q*"}
    table = table.assign(Q_b=0)
    with pytest.raises(ValueError, match=r"ignore=\['Q_a', 'Q_b'\]"):
        read_ratings(table, **options)
    for export in (table, LIKERT):
        assert len(read_ratings(export, **options, ignore="Q_*").y) == 300


def test_an_item_that_all_agree_on_stays_if_its_word_is_a_label():
    table = WORDS.assign(Q4="sure", rater=range(100))
    ratings = read_ratings(table, layout="items", labels=["no", "maybe", "yes", "sure"])
    assert len(ratings.y) == 400


def test_noisy_ratings_from_zero_to_ten_are_not_taken_for_votes():
    rng = np.random.default_rng(1)
    ratings = rng.normal(5, 1, (200, 1)) + rng.normal(0, 3.5, (200, 5))
    table = pd.DataFrame(ratings.round().clip(0, 10))
    assert not read_ratings(table, layout="raters").warnings
