"""Raters and subgroups under a stopping rule, where who rates goes with the turn."""

import numpy as np
import pytest
from pytest import approx

from skcpm.metrics import cpm_report, reliability_report

N = 1500


def tie_broken(panel):
    """Twelve like raters, whose kappa is 1/3, and a perfect model."""
    rng = np.random.default_rng(0)
    p, keenness = rng.random(N), rng.random((N, 12))
    y, who = rng.random((N, 3)) < p[:, None], keenness.argsort(axis=1)[:, :3]
    if panel == "seniors break the ties":
        np.put_along_axis(keenness, who[:, :2], 9, axis=1)
        who[:, 2] = keenness[:, :3].argmin(axis=1)
    elif panel == "two teams":  # One of each, and then anyone else.
        who = np.c_[rng.integers(2, size=N), rng.integers(4, 8, N), who[:, 2]]
        taken = (who[:, :2, None] == np.arange(8)).any(axis=1)
        who[:, 2] = (keenness[:, :8] + taken + np.isin(range(8), [2, 3])).argmin(axis=1)
    is_given = np.c_[np.ones((N, 2), bool), y[:, 0] != y[:, 1]]
    item, turn = rng.permutation(np.argwhere(is_given)).T
    return y[item, turn] * 1, p[item], {"items": item, "raters": who[item, turn]}, turn


@pytest.mark.parametrize("panel", ["seniors break the ties", "two teams"])
def test_subgroups_that_go_with_the_turn_need_the_order(panel):
    y, p, ids, turn = tie_broken(panel)
    by = ids["raters"] < 4
    with pytest.raises(ValueError, match="none has a fair sample.* order"):
        cpm_report(y, p, by=by, **ids)
    table = cpm_report(y, p, by=by, order=turn, **ids).tables["by"]
    assert table["brier"].tolist() == approx([1 / 3] * 2, abs=0.03)


def test_subgroups_of_raters_who_take_any_turn_are_measured():
    y, p, ids, _ = tie_broken("crowd")
    table = cpm_report(y, p, by=ids["raters"] < 6, **ids).tables["by"]
    assert table["epsilon"].tolist() == approx([0, 0], abs=0.05)


def test_a_session_of_added_retests_is_no_subgroup():
    y, p, ids, turn = tie_broken("crowd")
    with pytest.raises(ValueError, match="none has a fair sample"):
        cpm_report(y, p, items=ids["items"], by=turn)


def test_those_who_break_the_ties_are_not_flagged_for_it():
    y, _, ids, turn = tie_broken("seniors break the ties")
    report = reliability_report(y, **ids)
    assert report.tables["raters"]["kappa_with_others"].isna().all()
    assert not report.tables["raters"]["flagged"].any()
    assert any("none can be flagged" in note for note in report.notes)
    table = reliability_report(y, order=turn, **ids).tables["raters"]
    assert table["kappa_with_others"][:3].mean() == approx(1 / 3, abs=0.08)
