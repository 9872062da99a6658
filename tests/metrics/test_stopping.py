"""Ratings that were added because of earlier answers."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.dummy import DummyClassifier

from skcpm import cross_val_report, make_cpm_scorer, metrics
from skcpm.exceptions import CPMWarning
from skcpm.metrics import (
    cpm_report,
    epistemic_error,
    reliability_report,
    true_collision_probability,
)


def words(report):
    return " ".join(f"{report} {report.details()}".split())


@pytest.fixture
def tie_breaker():
    """Two raters an item, and a third where they differ; the rows are shuffled."""
    rng = np.random.default_rng(0)
    p = rng.random(300)
    table = (rng.random((300, 3)) < p[:, None]) * 1
    items, raters = np.nonzero(np.arange(3) < 2 + (table[:, :1] != table[:, 1:2]))
    rows = pd.DataFrame({"item": items, "rater": raters, "turn": raters})
    rows = rows.assign(y=table[items, raters], p=p[items]).sample(
        frac=1, random_state=0
    )
    first, second = table[:, :2].T
    epsilon = 2 * np.mean((first - p) * (second - p))
    return rows, epsilon, np.mean(first == second)


@pytest.mark.parametrize("named", [False, True])
def test_obeying_the_warning_of_a_tie_breaker_gives_the_right_numbers(
    tie_breaker, named
):
    rows, epsilon, agreement = tie_breaker
    ids = {"items": rows["item"], "raters": rows["rater"] if named else None}
    kind = {"agreement": "between_raters" if named else "within_rater"}
    for call, expected in [
        (lambda **o: cpm_report(rows["y"], rows["p"], **o).epsilon, epsilon),
        (lambda **o: epistemic_error(rows["y"], rows["p"], **kind, **o), epsilon),
        (lambda **o: true_collision_probability(rows["y"], **kind, **o), agreement),
        (lambda **o: reliability_report(rows["y"], **o).accuracy_ceiling[0], agreement),
    ]:
        with pytest.warns(CPMWarning, match="first_ratings=2, with order"):
            call(**ids)
        assert call(**ids, first_ratings=2, order=rows["turn"]) == approx(expected)


@pytest.mark.parametrize("call", [cpm_report, epistemic_error])
def test_first_ratings_by_row_warns_if_the_rows_are_in_another_order(tie_breaker, call):
    rows = tie_breaker[0]
    with pytest.warns(CPMWarning, match="not their first ratings.*with order"):
        call(rows["y"], rows["p"], items=rows["item"], first_ratings=2)
    rows = rows.sort_values("turn")
    call(rows["y"], rows["p"], items=rows["item"], first_ratings=2)


def test_first_ratings_reaches_scorers_and_cross_validation(tie_breaker):
    rows, _, agreement = tie_breaker
    X, y = rows[["item", "turn"]], rows["y"]
    options = {"item_column": "item", "order_column": "turn", "first_ratings": 2}
    score = make_cpm_scorer("true_cp", **options)(DummyClassifier().fit(X, y), X, y)
    report = cross_val_report(DummyClassifier(), X, y, **options)
    assert score == report.true_cp == approx(agreement)
    assert "after each item's first 2" in words(report)
    assert "first 2 ratings" in report.methods()


def test_first_ratings_go_by_row_or_column_and_skip_missing_ones():
    wide = [[0, None, 0, 1], [1, 0, 0, 0]]
    assert true_collision_probability(wide, first_ratings=2) == 0.5
    long = {"items": [0, 1, 0, 0, 1, 1], "first_ratings": 2}
    assert true_collision_probability([0, 1, 0, 1, 0, 0], **long) == 0.5
    q = [0.5, 0.5, 0.5, 1, 0.5, 1]
    assert metrics.predictive_collision_probability(q, **long) == 0.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"first_ratings": 2, "from_counts": True}, "Counts do not say"),
        ({"first_ratings": 0}, "such as 2"),
        ({"first_ratings": True}, "such as 2"),
    ],
)
def test_first_ratings_that_cannot_be_had_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        true_collision_probability([[2, 1], [0, 3]], **options)


def test_a_rater_who_looks_again_after_contradicting_themself_is_noticed(tie_breaker):
    rows = tie_breaker[0].assign(
        rater=lambda t: t["item"] % 2, item=lambda t: t["item"] // 2
    )
    with pytest.warns(CPMWarning, match="each rater's first 2 ratings"):
        reliability_report(rows["y"], raters=rows["rater"], items=rows["item"])


def test_a_third_rating_after_any_positive_is_noticed_by_a_bare_metric():
    rng = np.random.default_rng(0)
    p = rng.random(400)
    y = (rng.random((400, 3)) < p[:, None]).astype(float)
    y[y[:, :2].sum(axis=1) == 0, 2] = np.nan
    with pytest.warns(CPMWarning, match="first_ratings=2"):
        epistemic_error(y, p)
    expected = 2 * np.mean((y[:, 0] - p) * (y[:, 1] - p))
    assert epistemic_error(y, p, first_ratings=2) == approx(expected)


def test_uneven_numbers_of_nearly_unanimous_ratings_raise_no_alarm():
    y = [[0, 0, 0]] * 15 + [[0, 1, None]] * 9 + [[0, 0, None], [1, 1, None]] * 90
    assert not reliability_report(y).warnings


@pytest.mark.parametrize("named", [False, True])
def test_a_second_opinion_on_every_positive_answer_is_noticed(named):
    rng = np.random.default_rng(0)
    table = (rng.random((600, 2)) < rng.beta(1, 3, (600, 1))) * 1

    def report(again):
        items, raters = np.nonzero(np.c_[np.ones(600), again])
        y = table[items, raters]
        return reliability_report(y, items=items, raters=raters if named else None)

    at_random = rng.random(600) < 0.2
    assert not report(at_random).warnings
    with pytest.warns(
        CPMWarning, match="answer 1 is common among the ratings that are"
    ):
        report(at_random | (table[:, 0] == 1))


def test_with_retests_the_remedy_for_a_tie_breaker_counts_raters(tie_breaker):
    rows = pd.concat([tie_breaker[0]] * 2, ignore_index=True)
    rows.loc[:20, "y"] = 1 - rows["y"]
    with pytest.warns(CPMWarning, match="keep only each item's first 2 raters"):
        reliability_report(rows["y"], items=rows["item"], raters=rows["rater"])


def test_one_first_rating_is_named_as_the_reason_for_no_pairs():
    for call in reliability_report, true_collision_probability:
        with pytest.raises(ValueError, match="first_ratings=1 leaves no pair"):
            call([[0, 1], [1, 1]], first_ratings=1)


def test_a_metric_notices_a_third_rater_for_wide_disagreements_alone():
    rng = np.random.default_rng(0)
    y = rng.binomial(4, rng.random((600, 1)), (600, 3)) * 1.0
    y[abs(y[:, 0] - y[:, 1]) < 2, 2] = np.nan
    with pytest.warns(CPMWarning, match="first_ratings=2"):
        true_collision_probability(y)
    expected = np.mean(y[:, 0] == y[:, 1])
    assert true_collision_probability(y, first_ratings=2) == approx(expected)
