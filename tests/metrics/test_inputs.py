"""Every way of passing ratings gives one answer, or an error that names the fix."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from pytest import approx
from scipy import sparse

from skcpm.metrics import (
    epistemic_error,
    predictive_collision_probability,
    true_collision_probability,
)

Q = np.array([[0.5, 0.5], [0.9, 0.1], [0.7, 0.3]])
CODES, ITEMS = np.array([0, 0, 0, 1, 1]), np.array([0, 0, 1, 1, 2])
BY_HAND = approx(0.8 / 3)


@pytest.mark.parametrize(
    "y",
    [
        CODES + 1,
        np.array([-5, 10**15])[CODES],
        np.array([0.5, 3.5])[CODES],
        np.array(["no", "yes"])[CODES],
        CODES.astype(bool),
        CODES.astype(np.uint8),
        CODES.tolist(),
        CODES[:, None],
        pd.Series(CODES, dtype="Int64", index=[9, 8, 7, 6, 5]),
        pd.Categorical(np.array(["a", "b"])[CODES], categories=["unused", "b", "a"]),
        pl.Series(np.array(["a", "b"])[CODES]).cast(pl.Categorical),
    ],
)
def test_labels_of_any_type_give_the_same_number(y):
    assert epistemic_error(y, Q[ITEMS], items=ITEMS) == BY_HAND


@pytest.mark.parametrize(
    "y",
    [
        [[1, 1], [1, 2], [2, None]],
        [[1, 1], [1, 2], [np.nan, 2]],
        [["a", "a"], ["a", "b"], ["b", np.nan]],
        [["a", "a"], ["a", "b"], ["b", pd.NA]],
        [["a", "a"], ["a", "b"], ["b", " "]],
        [[False, False], [False, True], [True, pd.NaT]],
        np.array([["a", "a"], ["a", "b"], ["b", np.nan]]),
        np.ma.masked_equal([[1, 1], [1, 2], [2, -9]], -9),
        pd.DataFrame({"test": [1, 1, 2], "retest": pd.array([1, 2, None], "Int8")}),
        pl.DataFrame({"test": [1, 1, 2], "retest": [1, 2, None]}),
        pl.DataFrame({"test": ["a", "a", "b"], "retest": ["a", "b", None]}),
    ],
)
def test_a_missing_repeat_however_spelt_is_never_a_class(y):
    assert epistemic_error(y, Q) == BY_HAND


def test_retest_columns_and_counts_give_the_same_number():
    assert epistemic_error([1, 1, 2], Q, y_retest=[1.0, 2.0, np.nan]) == BY_HAND
    assert epistemic_error([[2, 0], [1, 1], [0, 1]], Q, from_counts=True) == BY_HAND
    assert epistemic_error([1, 1, 2], Q[:, 1], y_retest=[1, 2, None]) == BY_HAND


def test_rows_with_no_rating_are_left_out():
    q = [[0, 1], *Q[ITEMS]]
    assert epistemic_error([None, *CODES], q, items=[7, *ITEMS]) == BY_HAND
    votes = [[0, 0], [2, 0], [1, 1], [0, 1]]
    assert epistemic_error(votes, [[0, 1], *Q], from_counts=True) == BY_HAND


def test_named_columns_are_matched_by_name():
    y = [["a", "a"], ["a", "b"], ["b", None]]
    swapped = pd.DataFrame(Q[:, ::-1], columns=["b", "a"])
    votes = pd.DataFrame({"a": [2, 1, 0], "b": [0, 1, 1]})
    assert epistemic_error(y, swapped) == BY_HAND
    assert epistemic_error(y, swapped, labels=["a", "b"]) == BY_HAND
    assert epistemic_error(votes, pl.from_pandas(swapped), from_counts=True) == BY_HAND
    as_headers = swapped.set_axis(["1", "0"], axis=1)
    assert epistemic_error(CODES, as_headers.iloc[ITEMS], items=ITEMS) == BY_HAND
    assert predictive_collision_probability(swapped) == approx(1.9 / 3)


def test_a_class_that_nobody_chose_needs_labels():
    q = np.c_[Q, [0, 0, 0]][ITEMS]
    assert epistemic_error(CODES, q, items=ITEMS, labels=[0, 1, 2]) == BY_HAND
    with pytest.raises(ValueError, match="3 columns.*2 labels.*Pass labels"):
        epistemic_error(CODES, q, items=ITEMS)


@pytest.mark.parametrize(
    "items",
    [
        2**62 + ITEMS,
        (2**63 + ITEMS.astype(np.uint64)),
        [10**30 + int(i) for i in ITEMS],
        np.array(["7", "07", "007"])[ITEMS],
        ITEMS.astype(float),
        [("a", int(i)) for i in ITEMS],
        pd.DataFrame({"set": [1, 1, 1, 1, 2], "name": list("aabba")}),
    ],
)
def test_ids_stay_distinct(items):
    assert epistemic_error(CODES, Q[ITEMS], items=items) == BY_HAND


def test_a_sparse_design_finds_the_same_cells():
    ids = np.repeat(np.arange(50), 2)
    y = np.r_[[0, 0] * 20, [0, 1] * 30]
    assert true_collision_probability(y[::-1], items=ids[::-1], raters=ids[::-1]) == 0.4


@pytest.mark.parametrize(
    ("items", "message"),
    [
        (ITEMS / 3, "not a whole number.*set_output.*verbose_feature_names_out=False"),
        (2.0**60 + ITEMS, "too long for float64"),
        (np.float32(2**25) + ITEMS.astype(np.float32), "too long for float32"),
        ([0, 0, None, 1, 2], "missing in row 2"),
        ([0, 1], "2 values for 5 rows"),
    ],
)
def test_damaged_ids_are_refused(items, message):
    with pytest.raises(ValueError, match=message):
        true_collision_probability(CODES, items=items)


def test_an_item_in_two_groups_is_refused():
    with pytest.raises(ValueError, match="Item 1 lies in more than one group"):
        true_collision_probability(CODES, items=ITEMS, groups=[0, 0, 0, 1, 1])


@pytest.mark.parametrize("y", [np.eye(3)[[0, 1, 2, 0]], [[3, 0], [2, 1], [0, 3]] * 4])
def test_one_hot_rows_and_votes_are_not_taken_for_repeats_in_silence(y):
    with pytest.raises(ValueError, match="from_counts=True"):
        true_collision_probability(y)


def test_a_class_called_none_stays_a_class():
    y = [["None", "None"], ["None", "Mild"]]
    assert true_collision_probability(y, labels=["None", "Mild"]) == 0.5
    with pytest.raises(ValueError, match="holds 'None'.*labels"):
        true_collision_probability(y)


def test_pooling_the_retests_of_unnamed_raters_is_refused():
    with pytest.raises(ValueError, match="pass raters"):
        true_collision_probability([0, 1], y_retest=[0, 1], items=[5, 5])


@pytest.mark.parametrize(
    ("row", "message"),
    [([2.0, -1.0], "row 1 .* softmax"), ([0.6, 0.6], "row 1"), ([np.nan, 1], "row 1")],
)
def test_logits_are_refused_naming_the_row(row, message):
    with pytest.raises(ValueError, match=message):
        epistemic_error([[0, 1], [1, 1]], [[0.5, 0.5], row])


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([[0, 1], [1]], {}, "multi-label"),
        ([{0, 1}, {1}], {}, "multi-label"),
        (sparse.eye(3), {}, "multi-label"),
        ([], {}, "no ratings"),
        ([None, np.nan], {}, "no ratings"),
        ([0, 1], {}, "pass items"),
        ([0, 1], {"items": [1, 2]}, "No item is rated twice"),
        ([0, 1], {"items": [1, 1], "raters": [1, 2]}, "between_raters"),
        ([[3, "3"]], {}, "number and as text"),
        (np.linspace(0, 1, 80).reshape(-1, 2), {}, "continuous"),
        ([[0, -1]], {"labels": [0, 1]}, "holds -1.*make them NaN"),
        ([[0, 1]], {"labels": [0, 1, 1]}, "each class once"),
        ([[0.5, 0.5]], {"from_counts": True}, "multiply shares"),
        ([0, 1], {"y_retest": [0]}, "NaN where there was no retest"),
        ([[0, 1]], {"sample_weight": [-1]}, "non-negative"),
        ([[0, 1]], {"sample_weight": [0]}, "0 for every rating"),
        ([[0, 1]], {"average": "macro"}, "average must be one of"),
    ],
)
def test_bad_ratings_are_refused_with_the_cause(y, options, message):
    with pytest.raises(ValueError, match=message):
        true_collision_probability(y, **options)


def test_a_misspelt_keyword_is_refused():
    with pytest.raises(TypeError, match="'rater'.*raters"):
        true_collision_probability([[0, 1]], rater=[1])


@pytest.mark.parametrize(
    "columns", [["B", "A"], ["p_b", "p_a"], ["Prob: B", "Prob: A"]]
)
def test_columns_named_loosely_are_matched_too(columns):
    y = [["a", "a"], ["a", "b"], ["b", None]]
    assert epistemic_error(y, pd.DataFrame(Q[:, ::-1], columns=columns)) == BY_HAND


@pytest.mark.parametrize("columns", [range(2, 0, -1), ["p2", "p1"]])
def test_numbered_columns_are_matched_by_their_numbers(columns):
    frame = pd.DataFrame(Q[ITEMS, ::-1], columns=columns)
    assert epistemic_error(CODES + 1, frame, items=ITEMS) == BY_HAND


def test_default_headers_are_positions():
    for frame in (pd.DataFrame(Q[ITEMS], columns=["0", "1"]), pl.DataFrame(Q[ITEMS])):
        assert epistemic_error(CODES + 1, frame, items=ITEMS) == BY_HAND
    wider = pd.DataFrame(np.c_[Q, [0, 0, 0]][ITEMS], columns=["0", "1", "2"])
    with pytest.raises(ValueError, match="Pass labels"):
        epistemic_error(CODES + 1, wider, items=ITEMS)


def test_columns_that_half_match_the_labels_are_refused():
    with pytest.raises(ValueError, match="name some of the labels"):
        epistemic_error(
            [["no", "yes"]], pd.DataFrame([[0.2, 0.8]], columns=["yes", "nope"])
        )


def test_an_array_beside_unsorted_vote_columns_is_refused():
    votes = pd.DataFrame({"yes": [2, 1, 0], "no": [0, 1, 1]})
    assert epistemic_error(votes, Q, from_counts=True, labels=["yes", "no"]) == BY_HAND
    with pytest.raises(ValueError, match="labels=.'yes', 'no'.*labels=.'no', 'yes'"):
        epistemic_error(votes, Q, from_counts=True)


@pytest.mark.parametrize("change", ["bfloat16", "half", "requires_grad_"])
def test_probabilities_may_come_straight_from_a_network(change):
    rng = np.random.default_rng(0)
    logits, y = torch.tensor(rng.normal(size=(300, 3))), rng.integers(0, 3, (300, 2))
    expected = epistemic_error(y, logits.softmax(1).numpy())
    found = epistemic_error(y, getattr(logits.clone(), change)().softmax(1))
    assert found == pytest.approx(expected, abs=0.002)


def test_predictions_indexed_in_another_order_are_refused():
    y = pd.DataFrame([[0, 0], [1, 1]] * 20)
    with pytest.raises(ValueError, match=r"y_proba.loc\[y.index\]"):
        epistemic_error(y, y[0][::-1] * 1.0)
    assert epistemic_error(y, (y[0][::-1] * 1.0).loc[y.index]) == 0
