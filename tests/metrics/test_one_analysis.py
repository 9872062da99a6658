"""Every report comes from one table of measures and one list of checks."""

import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from skcpm import metrics
from skcpm._analysis.checks import CHECKS
from skcpm._reports.model import CPMReport
from skcpm._stats.cells import _CONDITIONS, _KINDS
from skcpm._stats.measures import MEASURES, Measure, measures_for
from skcpm.datasets import make_ratings
from skcpm.exceptions import CPMWarning

# Programs match these, so add to them, and never rename one.
CODES = """
added_ratings answers_off_the_scale below_guessing clipped_log_loss copied_repeats
distances_from_votes duplicated_rows few_answers few_items few_raters
few_raters_did_most flagged_raters heavy_tails invalid_answers items_are_missing
items_are_positions items_with_one_rater joint_intervals lag_matters lags_cut_short
later_ratings low_bar missing_answers negative_epsilon no_noise no_pairs
noise_above_variance one_class one_label pooled_raters predictions_vary
raters_matter raters_not_compared
respelt_answers sampled_model shifted_repeats slider_as_classes
small_subgroups stray_predictions stray_repeats stray_values subgroups_divide_pairs
subgroups_divide_raters swapped_answers swapped_columns unmeasured_subgroups
unnamed_raters unnamed_subgroup unpaired_raters unrated_rows untypical_repeats
weights_unused wrong_scale
"""


def codes(report):
    return [finding.code for finding in report.findings]


def test_each_check_has_its_own_stable_code():
    assert sorted(check.code for check in CHECKS) == sorted(set(CODES.split()))


def test_the_json_has_each_findings_code_outcome_and_text():
    with pytest.warns(CPMWarning, match="only 12 items") as caught:
        report = metrics.cpm_report([[0, 0], [1, 1], [0, 1]] * 4, [0.5] * 12)
    assert json.loads(report.with_notes("Mine.").to_json())["findings"] == [
        {"code": "few_items", "outcome": "warning", "text": str(caught[0].message)},
        {"code": "added", "outcome": "note", "text": "Mine."},
    ]


def test_every_need_is_known():
    needs = " ".join(row.needs for row in (*MEASURES.values(), *CHECKS))
    assert set(needs.replace("|", " ").split()) <= {*_KINDS, *_CONDITIONS}


def test_a_new_measure_takes_one_row(study, monkeypatch, request, tmp_path):
    row = Measure(
        "miss_rate",
        "The first choice is wrong",
        "classes model",
        lambda means: 1 - means.table.mean(means.model.accuracy),
        is_error=True,
        roles="option pairs subgroups",
    )
    monkeypatch.setitem(MEASURES, row.name, row)
    measures_for.cache_clear()
    request.addfinalizer(measures_for.cache_clear)

    class Later(CPMReport):  # A class gets its attributes when it is defined.
        _kind = "later"

    del Later._kinds["later"]
    y, options = study.target, {**study.ids, "measures": ["miss_rate"]}
    report = metrics.cpm_report(y, study.proba, **options, by=study.ids["items"] % 2)
    low, high = report.interval("accuracy")
    expected = [1 - report.accuracy, 1 - high, 1 - low]
    assert report.to_frame().loc["miss_rate"].tolist() == approx(expected)
    assert Later.miss_rate.fget(report) == approx(expected[0])
    assert json.loads(report.to_json())["miss_rate"] == approx(expected[0])
    by = report.tables["by"]
    assert by["miss_rate"].tolist() == approx(1 - by["accuracy"])
    assert "miss_rate" in str(report)
    assert row.meaning in report.details()
    for name in ("r.md", "r.tex"):
        report.save(tmp_path / name)
        assert "Miss rate" in (tmp_path / name).read_text(encoding="utf-8")

    models = {"truth": study.proba, "flat": np.full_like(study.proba, 0.2)}
    comparison = metrics.compare_predictions(y, models, **options)
    assert comparison.to_frame().loc["truth", "miss_rate"] == approx(expected[0])
    misses, hits = (comparison.differences(measure=k) for k in (row.name, "accuracy"))
    assert misses["low"].tolist() == approx(-hits["high"])


@pytest.mark.parametrize("continuous", [False, True])
@pytest.mark.parametrize("n_models", [1, 2])
def test_no_report_takes_duplicated_rows_for_retests(continuous, n_models):
    once = make_ratings(n_raters=8, n_items=100, retest_fraction=0, random_state=0)

    def report(copies):
        y = np.tile(once.target, copies)
        ids = {f"{k}s": np.tile(once.data[k], copies) for k in ("rater", "item")}
        flat = np.full(len(y), 2.1) if continuous else np.full((len(y), 5), 0.2)
        if n_models == 2:
            models = {"flat": flat, "twin": flat}
            return metrics.compare_predictions(y, models, continuous=continuous, **ids)
        make = metrics.continuous_report if continuous else metrics.cpm_report
        return make(y, flat, **ids)

    twice = report(2)
    assert twice.noise == approx(report(1).noise)
    assert twice.noise > 0.3
    assert "duplicated_rows" in codes(twice)


def test_control_variates_are_refused_on_a_slider(study):
    mean = study.proba @ np.arange(5)
    options = {"continuous": True, "control_variates": True, **study.ids}
    with pytest.raises((TypeError, ValueError), match="control_variates"):
        metrics.compare_predictions(study.target, {"a": mean, "b": -mean}, **options)


def test_subgroups_are_compared_beyond_chance():
    """Raters agree on 82% of the common finding, and by chance on 94% of the rare one."""
    rng = np.random.default_rng(0)
    common = (rng.random((1000, 1)) < 0.5) ^ (rng.random((1000, 3)) < 0.1)
    y = np.vstack([common, rng.random((1000, 3)) < 0.03]).astype(int)
    report = metrics.reliability_report(y, by=np.repeat(["common", "rare"], 1000))
    table = report.tables["by"].set_index("subgroup")
    assert table["kappa"].tolist() == approx([0.64, 0], abs=0.05)
    assert table.loc["rare", "difference_high"] < 0
    assert "kappa is lower than in the rest: 'rare'" in " ".join(str(report).split())


def test_a_comparison_needs_no_repeats_and_says_what_they_would_add():
    models = {"coin": [0.5] * 40, "oracle": [0, 1] * 20}
    report = metrics.compare_predictions([0, 1] * 20, models)
    assert "no_pairs" in codes(report)
    assert report.warnings == ()


@pytest.mark.filterwarnings("ignore:On the same items")
def test_the_details_name_the_best_and_the_worst_of_a_crowd():
    rows = pd.MultiIndex.from_product(
        [range(60), range(40), range(2)], names=["rater", "item", "turn"]
    ).to_frame(index=False)
    slips = np.full(60, 10)
    slips[[30, 31]] = 0, 35
    y = rows["item"] % 2 ^ (rows["turn"] & (rows["item"] < slips[rows["rater"]]))
    raters = "r" + rows["rater"].astype(str)
    report = metrics.reliability_report(
        y, raters=raters, items=rows["item"], allow="items_are_positions"
    )
    lines = report.details().split("agreement and class shares\n")[1].splitlines()
    assert (lines[1].split()[0], lines[10].split()[0]) == ("r30", "r31")
    assert "r30" not in str(report)


def test_the_details_give_each_pair_of_models_once():
    models = {"far": [0.9] * 40, "near": [0.5] * 40}
    report = metrics.compare_predictions([[0, 1], [0, 0], [1, 1], [1, 0]] * 10, models)
    rows = [line.split()[:5] for line in report.details().splitlines()]
    assert ["far", "near", "Brier", "score", "0.320"] in rows
    assert not any(row[:2] == ["near", "far"] for row in rows)
