"""Studies that were not designed for skcpm, and the advice that they draw."""

import ast
import re
import tracemalloc

import krippendorff
import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from skcpm import RatingEncoder, cross_val_report, metrics
from skcpm.exceptions import CPMWarning
from skcpm.metrics import (
    compare_predictions,
    cpm_report,
    epistemic_error,
    reliability_report,
)


def words(report):
    return " ".join(f"{report} {report.details()}".split())


def test_no_disagreement_gives_the_rule_of_three():
    with pytest.warns(CPMWarning, match="Every pair of ratings agrees"):
        report = reliability_report([[0, 0], [1, 1]] * 50)
    assert report.interval("true_cp") == approx((0.97, 1), abs=5e-4)
    assert report.interval("kappa") == approx((0.94, 1), abs=1e-3)
    assert "as if one more item had" in report.methods()


@pytest.mark.filterwarnings("ignore:Every pair", "ignore:Every row")
@pytest.mark.parametrize("n_items", [50, 100, 200])
def test_exact_coverage_at_98_percent_agreement(n_items):
    # Toss-ups are rare, and the model is fairly sure of every item.
    truths = {"true_cp": 0.98, "epsilon": 0.98 * 0.02 - 0.02 * 0.18}
    coverage = dict.fromkeys(truths, 0)
    for n in range(14):
        report = cpm_report(
            [[0, 1]] * n + [[1, 1]] * (n_items - n), [0.9] * n_items, labels=[0, 1]
        )
        for name, truth in truths.items():
            low, high = report.interval(name)
            coverage[name] += (low <= truth <= high) * stats.binom.pmf(n, n_items, 0.02)
    assert min(coverage.values()) > 0.95


def test_rare_disagreements_give_one_interval_in_any_form_or_order():
    wide = np.array([[0, 1, 1]] * 2 + [[1, 1, 1]] * 50 + [[0, 0, 0]] * 8)
    q, rows = np.linspace(0.95, 0.3, 60), np.random.default_rng(0).permutation(180)
    counts = np.column_stack([3 - wide.sum(axis=1), wide.sum(axis=1)])
    expected = cpm_report(wide, q).to_frame()
    for report in (
        cpm_report(counts, q, from_counts=True),
        cpm_report(wide.ravel()[rows], q[rows // 3], items=rows // 3),
    ):
        pd.testing.assert_frame_equal(report.to_frame(), expected)


@pytest.fixture
def crowd():
    """Six raters of 300 items with no retests, and their disagreement by counting."""
    rng = np.random.default_rng(0)
    size = rng.normal(size=(300, 1))
    p = expit(size + np.linspace(-2, 2, 6))
    y = (rng.random(p.shape) < p) * 1
    items, raters = np.indices(p.shape).reshape(2, -1)
    rows = pd.DataFrame({"item": items, "rater": raters, "size": size[items, 0]})
    rows = rows.assign(y=y.ravel(), aware=p.ravel(), blind=p.mean(axis=1)[items])
    return rows, np.mean(2 * y.sum(axis=1) * (6 - y.sum(axis=1)) / 30)


def ids_of(rows):
    return {"items": rows["item"], "raters": rows["rater"]}


def brier(rows, model):
    return 2 * np.mean((rows[model] - rows["y"]) ** 2)


def test_with_no_retests_a_blind_model_gets_the_ceiling_between_raters(crowd):
    rows, disagreement = crowd
    report = cpm_report(rows["y"], rows["blind"], **ids_of(rows))
    assert report.epsilon == approx(brier(rows, "blind") - disagreement)
    assert (report.settings["agreement"], report.epsilon_bounds) == (
        "between_raters",
        None,
    )
    assert "about this panel alone" in words(report)  # It has six raters.
    assert "population" not in words(report)


@pytest.mark.parametrize("cells", ["all", "repeated"])
@pytest.mark.parametrize("shift", [0, 0.99])
def test_with_no_retests_an_aware_model_gets_bounds(crowd, tmp_path, shift, cells):
    rows, disagreement = crowd
    rows["aware"] = rows["aware"] * (1 - shift) + shift / 2
    report = cpm_report(rows["y"], rows["aware"], **ids_of(rows), cells=cells)
    gain = disagreement - brier(rows, "aware")
    assert (gain > 0) == (shift == 0)
    assert report.personalisation_gain == approx(gain)
    assert report.epsilon_bounds == approx((max(0, -gain), brier(rows, "aware")))
    assert report.epsilon is report.noise is report.accuracy_ceiling is None
    assert ("is behind" if shift else "beats") + " the best possible" in words(report)
    report.save(tmp_path / "r.json")
    assert metrics.load_report(tmp_path / "r.json") == report


def test_a_model_that_memorised_a_whole_panel_is_still_flagged(crowd):
    rows, _ = crowd
    with pytest.warns(CPMWarning, match="below 0 .* score held-out items.$"):
        cpm_report(
            rows["y"], rows.groupby("item")["y"].transform("mean"), **ids_of(rows)
        )


def test_advice_without_retests_does_not_go_in_a_circle(crowd):
    rows, _ = crowd
    with pytest.raises(ValueError, match='agreement="between_raters"'):
        epistemic_error(rows["y"], rows["blind"], **ids_of(rows))
    with pytest.raises(ValueError, match="epsilon_bounds in cpm_report"):
        epistemic_error(rows["y"], rows["aware"], **ids_of(rows))
    with pytest.warns(CPMWarning, match="epsilon_bounds in cpm_report"):
        epistemic_error(
            rows["y"], rows["aware"], **ids_of(rows), agreement="between_raters"
        )


def test_cross_validation_and_comparisons_need_no_retests(crowd):
    rows, disagreement = crowd
    X, ids = (
        rows[["rater", "item", "size"]],
        {"rater_column": "rater", "item_column": "item"},
    )
    blind = cross_val_report(LogisticRegression(), X, rows["y"], **ids)
    aware = make_pipeline(RatingEncoder(**ids), LogisticRegression())
    assert blind.noise == approx(disagreement)
    assert cross_val_report(aware, X, rows["y"], **ids).personalisation_gain > 0.1
    models = {"blind": rows["blind"], "coin": rows["blind"] * 0 + 0.5}
    table = compare_predictions(rows["y"], models, **ids_of(rows)).to_frame()
    assert table.loc["coin", "epsilon"] == approx(0.5 - disagreement)
    models["aware"] = rows["aware"]
    table = compare_predictions(rows["y"], models, **ids_of(rows)).to_frame()
    assert "epsilon" not in table
    assert table.loc["coin", "personalisation_gain"] == approx(disagreement - 0.5)


def test_single_ratings_get_a_brier_score_and_its_bounds():
    with pytest.warns(CPMWarning, match="No item is rated twice"):
        report = cpm_report([0, 1] * 20, [0.5] * 40, items=range(40))
    assert (report.epsilon, report.epsilon_bounds) == (None, (0, 0.5))


@pytest.mark.parametrize("n_copies", [1, 20])
def test_stray_duplicates_set_no_ceiling(crowd, n_copies):
    clean, disagreement = crowd
    rows = pd.concat([clean, clean[: 7 * n_copies : 7]], ignore_index=True)
    model = cpm_report(rows["y"], rows["blind"], **ids_of(rows))
    alone = reliability_report(rows["y"], **ids_of(rows))
    assert model.noise == approx(disagreement) == 1 - alone.between_rater_cp
    for report in (model, alone):
        assert "100.0%" not in str(report)
        assert "duplicated rows" in words(report)
    with pytest.raises(ValueError, match='perhaps by mistake.*"between_raters"'):
        epistemic_error(rows["y"], rows["blind"], **ids_of(rows))


def test_a_stray_duplicate_among_single_ratings_sets_no_ceiling():
    y, items = [0, 1] * 50 + [0], [*range(100), 0]
    with pytest.raises(ValueError, match="perhaps by mistake"):
        reliability_report(y, items=items)
    with pytest.warns(CPMWarning, match="perhaps by mistake"):
        report = cpm_report(y, [0.5] * 101, items=items)
    assert (report.accuracy_ceiling, report.epsilon) == (None, None)


def test_a_few_busy_raters_are_warned_of_unless_the_intervals_allow_for_them():
    rng = np.random.default_rng(0)
    raters = np.column_stack(
        [rng.integers(3, size=400), 3 + rng.integers(200, size=400)]
    )
    study = {"items": np.arange(800) // 2, "raters": raters.ravel()}
    y = rng.random(800) < rng.random(400).repeat(2)
    with pytest.warns(CPMWarning, match='3 of the .* did 50% .*cluster="both"'):
        reliability_report(y, **study, cluster="item")
    assert not reliability_report(y, **study).warnings


def test_the_verdict_allows_for_the_number_of_models():
    # The difference is 2.5 standard errors: enough for one pair, but not for ten.
    n = 400
    y, wobble = np.zeros(n, int), np.tile([-1, 1], n // 2) + 2.5 / np.sqrt(n)
    best, other = np.full(n, 0.3), np.sqrt(0.09 + 0.01 * wobble)
    options = {"labels": [0, 1]}
    two = compare_predictions(y, {"best": best, "other": other}, **options)
    models = {
        "best": best,
        "other": other,
        "c": best + 0.1,
        "d": best + 0.2,
        "e": best + 0.15,
    }
    five = compare_predictions(y, models, **options)
    assert "Every other model is behind" in words(two)
    assert "cannot tell it from other." in words(five)
    assert five.differences().loc["other", "low"] > 0
    assert "not on their methods" in words(five)


@pytest.mark.parametrize("order", [[0, 2, 1, 3], [1, 2, 3, 0]])
def test_obeying_the_refusal_of_swapped_columns_restores_epsilon(order):
    rng = np.random.default_rng(0)
    p = rng.dirichlet([0.5] * 4, 300)
    votes, swapped = rng.multinomial(4, p), p[:, order]
    with pytest.raises(ValueError, match="seem to be in another order") as caught:
        cpm_report(votes, swapped, from_counts=True)
    advice = ast.literal_eval(re.search(r"\[.*?\]", str(caught.value))[0])
    np.testing.assert_array_equal(swapped[:, advice], p)
    with pytest.raises(ValueError, match="seem to be in another order"):
        epistemic_error(votes, swapped, from_counts=True)
    with pytest.raises(ValueError, match="^nli: The columns"):
        compare_predictions(votes, {"nli": swapped, "true": p}, from_counts=True)


def test_a_model_that_knows_nothing_is_not_called_swapped():
    rng = np.random.default_rng(0)
    y = rng.integers(20, size=(200, 2))
    y[:100, 1] = y[:100, 0]
    assert not cpm_report(y, rng.dirichlet([0.05] * 20, 200), labels=range(20)).warnings
    assert not cpm_report([[0, 0], [0, 1]] * 100, [0.75] * 200).warnings


def test_a_slider_is_refused_but_many_coded_classes_are_not():
    rng = np.random.default_rng(0)
    slider = (
        (rng.normal(50, 15, (400, 1)) + rng.normal(0, 10, (400, 2)))
        .round()
        .clip(0, 100)
    )
    with pytest.raises(ValueError, match="slider"):
        reliability_report(slider)
    assert (
        reliability_report(
            slider, weights="quadratic", labels=range(101)
        ).weighted_kappa
        > 0.6
    )
    truth = rng.integers(100, size=(400, 1))
    codes = np.where(
        rng.random((400, 2)) < 0.8, truth, rng.integers(100, size=(400, 2))
    )
    assert not reliability_report(codes).warnings


@pytest.mark.parametrize("form", ["long", "wide", "words"])
def test_alpha_is_the_krippendorff_packages(form):
    rng = np.random.default_rng(0)
    scale = np.array([1, 2, 3, 4] if form == "words" else [1, 2, 5, 10])
    places = np.clip(rng.integers(4, size=(80, 1)) + rng.integers(-1, 2, (80, 4)), 0, 3)
    table = np.where(rng.random((80, 4)) < 0.3, np.nan, scale[places])
    items, raters = np.indices(table.shape).reshape(2, -1)
    if form == "wide":
        report = reliability_report(table)
    elif form == "words":
        codes = np.nan_to_num(table.ravel()).astype(int) - 1
        y = pd.Categorical.from_codes(
            codes, ["none", "low", "mid", "high"], ordered=True
        )
        report = reliability_report(pd.Series(y), items=items, raters=raters)
    else:  # Retests come first in the rows, but later in time.
        y = np.r_[np.where(rng.random(320) < 0.2, 1, table.ravel()), table.ravel()]
        y[:320][np.isnan(table.ravel())] = np.nan
        ids = {"items": np.tile(items, 2), "raters": np.tile(raters, 2)}
        report = reliability_report(y, **ids, order=np.repeat([2, 1], 320))
    found = report.tables["alpha"].set_index("level")
    for level in ("nominal", "ordinal", "interval"):
        expected = krippendorff.alpha(table.T, level_of_measurement=level)
        assert found.loc[level, "alpha"] == approx(expected)
        assert found.loc[level, "low"] < expected < found.loc[level, "high"]
    assert report.alpha == found.loc["nominal", "alpha"]


def test_unordered_classes_have_only_the_nominal_alpha():
    report = reliability_report([["a", "a"], ["b", "b"], ["a", "b"]] * 20)
    assert report.alpha == approx(1 - (1 / 3) / (0.5 * 120 / 119))
    assert "alpha" not in report.tables


def test_long_series_of_repeats_take_little_memory_and_say_where_lags_stop():
    items, order = np.indices((500, 200)).reshape(2, -1)
    y = np.random.default_rng(0).random(len(items)) < items / 500
    tracemalloc.start()
    report = reliability_report(y, items=items, order=order)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 400 * len(y)
    assert report.tables["lags"]["n_pairs"].sum() == 500 * sum(range(180, 200))
    assert "stops at a lag of 20" in words(report)


def test_a_stray_duplicate_leaves_the_intervals_as_they_are():
    rng = np.random.default_rng(0)
    items, raters = np.divmod(np.arange(900), 3)
    p = rng.random(300)[items]
    y = (rng.random(900) < p) * 1
    clean, doubled = (
        cpm_report(y[r], p[r], items=items[r], raters=raters[r]).epsilon_interval
        for r in (np.arange(900), np.r_[np.arange(900), 0])
    )
    assert doubled == approx(clean)


def test_a_slider_held_as_text_is_noticed():
    rng = np.random.default_rng(0)
    y = rng.integers(10, 90, (200, 1)) + rng.integers(-9, 9, (200, 2))
    with pytest.raises(ValueError, match="slider"):
        reliability_report(y.astype(str))


def test_every_model_of_a_comparison_has_its_index_checked():
    y, p = pd.DataFrame([[0, 0], [0, 1], [1, 1]] * 20), pd.Series([0.5] * 60)
    with pytest.raises(ValueError, match=r"predictions\['b'\].loc\[y.index\]"):
        compare_predictions(y, {"a": p, "b": p[::-1]})


@pytest.mark.parametrize("labels", [[1, 2, 3], ["a", "b", "c"]])
def test_labels_in_place_of_probabilities_are_sent_to_judge_report(labels):
    with pytest.raises(ValueError, match="use judge_report"):
        cpm_report(labels, labels)
