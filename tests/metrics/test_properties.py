"""What must hold for any study at all."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from skcpm import metrics

# Tiny random studies rightly draw every warning there is.
tiny = pytest.mark.filterwarnings("ignore::skcpm.exceptions.CPMWarning")
options = st.fixed_dictionaries(
    {
        "weights": st.sampled_from([None, "linear", "quadratic"]),
        "cells": st.sampled_from(["all", "repeated"]),
        "average": st.sampled_from(["cell", "rater"]),
    }
)


@st.composite
def studies(draw, blind=False):
    rng = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    shape = draw(st.tuples(st.integers(2, 4), st.integers(3, 7), st.integers(2, 5)))
    rows = rng.integers(shape, size=(draw(st.integers(30, 60)), 3))
    raters, items, y = rows.T
    q = rng.dirichlet(np.ones(shape[2]), shape[:2])[0 if blind else raters, items]
    return {
        "y": y,
        "y_proba": q,
        "raters": raters,
        "items": items,
        "labels": range(shape[2]),
    }


def assert_same_report(first, second, **options):
    one, other = (
        metrics.cpm_report(**s, **options).to_frame() for s in (first, second)
    )
    pd.testing.assert_frame_equal(one, other, atol=1e-9)


@tiny
@given(studies(), options, st.sampled_from(["item", "both"]), st.booleans())
def test_row_order_changes_nothing(study, options, cluster, controlled):
    order = np.random.default_rng(0).permutation(len(study["y"]))
    shuffled = {k: v if k == "labels" else v[order] for k, v in study.items()}
    assert_same_report(
        study, shuffled, **options, cluster=cluster, control_variates=controlled
    )


@tiny
@given(studies(), options, st.permutations(list("abcdefg")))
def test_the_names_of_labels_and_ids_change_nothing(study, options, names):
    renamed = {k: v if k == "y_proba" else np.array(names)[v] for k, v in study.items()}
    assert_same_report(study, renamed, **options)


@tiny
@given(studies(), options)
def test_the_input_form_changes_nothing(study, options):
    long = pd.DataFrame({k: study[k] for k in ("raters", "items", "y")})
    long["repeat"] = long.groupby(["raters", "items"]).cumcount()
    wide = long.pivot(index=["raters", "items"], columns="repeat", values="y")
    first = long[long["repeat"] == 0].sort_values(["raters", "items"]).index
    cells = {k: v if k == "labels" else v[first] for k, v in study.items()}
    counts = np.transpose([(wide == c).sum(axis=1) for c in study["labels"]])
    assert_same_report(study, cells | {"y": wide}, **options)
    assert_same_report(study, cells | {"y": counts, "from_counts": True}, **options)
    twice = {k: v if k == "labels" else v[long["repeat"] < 2] for k, v in study.items()}
    assert_same_report(twice, cells | {"y": wide[0], "y_retest": wide[1]}, **options)


@tiny
@given(studies(), options)
def test_matched_epsilon_is_epsilon_plus_twice_the_gap(study, options):
    options["average"] = "cell"
    matched = metrics.epistemic_error(**study, **options, method="matched")
    epsilon = metrics.epistemic_error(**study, **options)
    assert matched == approx(epsilon + 2 * metrics.collision_gap(**study, **options))


@tiny
@given(
    studies(),
    options,
    st.booleans(),
    st.sampled_from(["within_rater", "between_raters"]),
)
def test_a_report_agrees_with_the_metric(study, options, controlled, agreement):
    options |= {"control_variates": controlled, "agreement": agreement}
    report = metrics.cpm_report(**study, **options)
    assert report.epsilon == approx(metrics.epistemic_error(**study, **options))


@tiny
@given(studies(blind=True), st.booleans())
def test_the_parts_of_the_brier_score_add_up(study, controlled):
    report = metrics.cpm_report(**study, control_variates=controlled)
    one_hot = np.eye(len(study["labels"]))[study["y"]]
    errors = pd.Series(np.square(one_hot - study["y_proba"]).sum(axis=1))
    brier = errors.groupby([study["raters"], study["items"]]).mean().mean()
    assert report.noise + report.rater_differences + report.epsilon_shared == approx(
        brier
    )


@tiny
@given(studies(), options)
def test_any_report_loads_back_whole(study, options):
    report = metrics.cpm_report(**study, **options, order=np.arange(len(study["y"])))
    assert metrics.CPMReport.from_json(report.to_json()) == report
