"""Reports by subgroup."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx
from scipy import stats
from sklearn.dummy import DummyClassifier

from skcpm.exceptions import CPMWarning
from skcpm.metrics import (
    compare_predictions,
    cpm_report,
    epistemic_error,
    reliability_report,
)
from skcpm.model_selection import compare_models, cross_val_report

pytestmark = pytest.mark.filterwarnings("ignore::skcpm.exceptions.CPMWarning")


def words(report):
    return " ".join(str(report).split())


def by_table(report):
    return report.tables["by"].set_index("subgroup")


def alone(function, study, rows, *arrays, **options):
    ids = {name: values[rows] for name, values in study.ids.items()}
    arrays = (values[rows] for values in (study.target, *arrays))
    return function(*arrays, **ids, labels=range(5), **options)


@pytest.fixture(scope="module")
def votes():
    """Three subgroups of 100 items; the model is wrong only in "c"."""
    rng = np.random.default_rng(0)
    p = rng.dirichlet(np.ones(3), 300)
    by = np.repeat(list("abc"), 100)
    return rng.multinomial(5, p), np.where(by[:, None] == "c", p[:, ::-1], p), by


@pytest.mark.parametrize("unit", ["item", "rater"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"weights": "linear"},
        {"average": "rater", "cluster": "both"},
        {"agreement": "between_raters", "cells": "repeated"},
    ],
)
def test_a_row_is_the_report_on_that_subgroup_alone(study, unit, options):
    by = study.data[unit].to_numpy() % 2
    report = cpm_report(study.target, study.proba, **study.ids, by=by, **options)
    for name, row in by_table(report).iterrows():
        own = alone(cpm_report, study, by == name, study.proba, **options)
        for measure in ("epsilon", "brier", "noise", "gap", "accuracy"):
            low, high = own.interval(measure)
            assert row[measure] == approx(getattr(own, measure))
            assert row[f"{measure}_low"] < low < high < row[f"{measure}_high"]
        assert row["n_ratings"] == (by == name).sum()


def test_a_difference_between_raters_of_the_same_items_is_paired(study):
    by, item = study.data["rater"].to_numpy() % 2, study.data["item"].to_numpy()

    def difference(rows):
        first, second = (
            alone(epistemic_error, study, rows & (by == j), study.proba) for j in (0, 1)
        )
        return first - second

    left_out = np.array([difference(item != i) for i in range(80)])
    half = stats.t.ppf(0.975, 79) * np.sqrt(79 * left_out.var())
    row = by_table(cpm_report(study.target, study.proba, **study.ids, by=by)).loc[0]
    assert row["difference"] == approx(difference(item >= 0))
    sides = abs(row[["difference_low", "difference_high"]] - row["difference"])
    assert sides.min() == approx(half, rel=0.01)  # Skewness lengthens only the other.


def test_the_subgroup_that_is_served_worse_is_named(votes):
    y, q, by = votes
    report = cpm_report(y, q, from_counts=True, by=by)
    table = by_table(report)
    rest = table["epsilon"][["a", "b"]].mean()
    assert table["difference"]["c"] == approx(table["epsilon"]["c"] - rest)
    assert "this subgroup, where epsilon is higher than in the rest: 'c'" in words(
        report
    )
    assert "Bonferroni" in report.methods()
    assert str(type(report).from_json(report.to_json())) == str(report)
    same = cpm_report(y[:200], q[:200], from_counts=True, by=by[:200])
    assert "In no subgroup" in words(same)


def test_missing_values_categories_and_crossed_columns(votes):
    y, q, by = votes

    def names(values):
        return list(by_table(cpm_report(y, q, from_counts=True, by=values)).index)

    categories = pd.Categorical(by).set_categories(["c", "unused", "a"])
    assert names(categories) == ["c", "a", "(missing)"]
    assert names(np.repeat([10, 9, np.nan], 100)) == [9, 10, "(missing)"]
    crossed = pl.DataFrame({"x": by == "a", "y": np.arange(300) % 2})
    assert names(crossed) == ["False / 0", "False / 1", "True / 0", "True / 1"]


def test_rows_with_no_rating_or_no_weight_stay_aligned(votes):
    y, q, by = votes
    y, weight = y * (np.arange(300) % 7 > 0)[:, None], np.arange(300) % 3
    table = by_table(cpm_report(y, q, from_counts=True, by=by, sample_weight=weight))
    own = epistemic_error(
        y[200:], q[200:], from_counts=True, labels=range(3), sample_weight=weight[200:]
    )
    assert table["epsilon"]["c"] == approx(own)


def test_with_no_retests_raters_are_compared_by_the_brier_score(study):
    rows = ~study.data.duplicated(["rater", "item"]).to_numpy()
    by = study.data["rater"][rows] % 2
    report = alone(cpm_report, study, rows, study.proba, by=by)
    assert report.settings["by"] == "brier"
    assert "epsilon" not in report.tables["by"]


def test_a_tiny_subgroup_gets_a_warning_and_no_verdict(votes):
    y, q, _ = votes
    with pytest.warns(CPMWarning, match="Merge small subgroups"):
        report = cpm_report(y, q, from_counts=True, by=np.arange(300) == 299)
    assert "too little data" in words(report)


def test_reliability_by_subgroup(study):
    by = study.data["rater"].to_numpy() % 2
    report = reliability_report(study.target, **study.ids, by=by, weights="linear")
    own = alone(reliability_report, study, by == 1, weights="linear")
    for name in ("true_cp", "kappa", "between_rater_kappa", "weighted_kappa"):
        assert by_table(report)[name][1] == approx(getattr(own, name))


def test_a_comparison_pairs_the_models_within_each_subgroup(votes):
    y, q, by = votes
    models = {"flat": np.full_like(q, 1 / 3), "model": q}
    report = compare_predictions(y, models, from_counts=True, by=by)
    table = report.tables["by"].set_index(["subgroup", "model"])
    flat, model = (
        epistemic_error(y[200:], m[200:], from_counts=True, labels=range(3))
        for m in models.values()
    )
    assert report.best == "model"
    assert table["minus_best"]["c", "flat"] == approx(flat - model)
    assert (
        table["minus_best_high"]["c", "flat"] < 0 < table["minus_best_low"]["a", "flat"]
    )


def test_cross_validation_takes_a_column_or_an_array(study):
    X = study.data.assign(half=study.data["item"] % 2)
    arguments, model = (X, study.target), DummyClassifier()
    named = cross_val_report(model, *arguments, **study.columns, by_column="half")
    given = cross_val_report(model, *arguments, **study.columns, by=X["half"])
    pd.testing.assert_frame_equal(named.tables["by"], given.tables["by"])
    models = {"a": model, "b": DummyClassifier(strategy="uniform")}
    both = compare_models(models, *arguments, **study.columns, by_column=["half"])
    assert len(both.tables["by"]) == 4


def test_a_wrong_by_is_explained(votes):
    y, q, by = votes
    with pytest.raises(TypeError, match="pass the column itself"):
        cpm_report(y, q, from_counts=True, by="topic")
    with pytest.raises(ValueError, match="100 values for 300 rows"):
        cpm_report(y, q, from_counts=True, by=by[:100])
    with pytest.raises(ValueError, match="same index in a different order"):
        cpm_report(pd.DataFrame(y), q, from_counts=True, by=pd.Series(by)[::-1])
