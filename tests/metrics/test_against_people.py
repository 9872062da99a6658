import json
import warnings

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats
from scipy.spatial.distance import jensenshannon
from sklearn.metrics import log_loss

from skcpm.exceptions import CPMWarning
from skcpm.metrics import (
    accuracy_ceiling,
    compare_predictions,
    cpm_report,
    load_report,
    reliability_report,
)

FIELD = ["log_loss", "majority_accuracy", "total_variation", "jensen_shannon"]


def quietly(function, *args, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", CPMWarning)
        return function(*args, **options)


def text_of(report):
    return " ".join(f"{report} {report.details()}".split())


def long_form(counts):
    """Give each vote a row, and a rater."""
    items, y = np.divmod(
        np.repeat(np.arange(counts.size), counts.ravel()), counts.shape[1]
    )
    return y, {"items": items, "raters": pd.Series(items).groupby(items).cumcount()}


@pytest.fixture(scope="module")
def crowd():
    """Counts of six votes, and models that are the posterior means of 1 and 4 others."""
    rng = np.random.default_rng(0)
    p = rng.dirichlet([0.5] * 3, 3000)
    models = {f"{k} votes": (rng.multinomial(k, p) + 0.5) / (k + 1.5) for k in (1, 4)}
    return rng.multinomial(6, p), models


def test_the_class_shares_are_worth_no_rater_by_hand():
    counts = [[3, 0], [2, 1], [1, 2], [0, 3]]
    report = quietly(cpm_report, counts, np.full((4, 2), 0.5), from_counts=True)
    assert (report.noise, report.epsilon, report.raters_worth) == approx(
        (1 / 3, 1 / 6, 0)
    )


def test_a_model_made_of_k_votes_is_worth_k_raters(crowd):
    counts, models = crowd
    table = compare_predictions(counts, models, from_counts=True).to_frame()
    for k in (1, 4):
        low, high = table.loc[f"{k} votes", ["raters_worth_low", "raters_worth_high"]]
        assert 0.8 * k < low < k < high < 1.25 * k
    y, ids = long_form(counts)
    report = cpm_report(y, models["4 votes"][ids["items"]], **ids)
    assert report.raters_worth == approx(table.loc["4 votes", "raters_worth"])
    assert f"pooled votes of {report.raters_worth:.1f} raters (" in text_of(report)


def test_a_model_worse_than_the_class_shares_has_a_negative_worth(crowd):
    report = cpm_report(
        crowd[0], np.tile([0.9, 0.05, 0.05], (3000, 1)), from_counts=True
    )
    signal = report.epsilon / (1 - report.explained)
    assert report.raters_worth == approx(
        report.noise * (1 / report.epsilon - 1 / signal)
    )
    low, high = report.interval("raters_worth")
    assert low < report.raters_worth < high < 0
    assert "pooled votes" not in text_of(report)


def test_a_worth_with_no_upper_end_reads_at_least_and_is_stored(tmp_path):
    counts = np.array([[3, 0], [3, 0], [2, 1], [1, 2], [0, 3], [0, 3]] * 10)
    proba = 0.1 + 0.8 * counts / 3
    models = {"close": 0.5 + 0.8 * (proba - 0.5), "flat": 0 * proba + 0.5}
    one = cpm_report(counts, models["close"], from_counts=True)
    low, high = one.interval("raters_worth")
    assert high == one.raters_worth == np.inf
    for report in (one, compare_predictions(counts, models, from_counts=True)):
        assert f"at least {low:.1f} raters" in text_of(report)
        for name in ("r.json", "r.md", "r.xlsx"):
            report.save(tmp_path / name)
        assert load_report(tmp_path / "r.json") == report
        assert "∞]" in (tmp_path / "r.md").read_text(encoding="utf-8")
        assert np.isinf(pd.read_excel(tmp_path / "r.xlsx").select_dtypes("number")).any(
            axis=None
        )
    assert json.loads(one.to_json())["raters_worth"] == "inf"


def test_only_a_model_that_ignores_the_rater_has_a_worth(study):
    blind = pd.DataFrame(study.proba).groupby(study.data["item"]).transform("mean")
    once = ~study.data.duplicated(["rater", "item"]).to_numpy()
    for rows in (slice(None), once):
        ids = {name: values[rows] for name, values in study.ids.items()}
        y, models = (
            study.target[rows],
            {"blind": blind[rows], "aware": study.proba[rows]},
        )
        worth = quietly(compare_predictions, y, models, **ids).to_frame()[
            "raters_worth"
        ]
        between = quietly(cpm_report, y, blind[rows], agreement="between_raters", **ids)
        assert worth["blind"] == approx(between.raters_worth)
        assert np.isnan(worth["aware"])


def test_one_more_person_is_sent_to_the_judge_report():
    rng = np.random.default_rng(0)
    p = rng.dirichlet([1] * 3, 1000)
    counts, person = rng.multinomial(4, p), rng.multinomial(1, p)
    report = cpm_report(counts, person, from_counts=True)
    text = text_of(report)
    assert "judge_report" in text
    assert report.raters_worth is None
    assert not any(word in text for word in ("temperature", "class shares", "calibrat"))
    models = {"person": person, "truth": p}
    assert "judge_report" in str(compare_predictions(counts, models, from_counts=True))
    assert "judge_report" not in str(cpm_report(counts, p, from_counts=True))


def test_the_field_measures_are_those_of_other_libraries(crowd):
    counts, q = crowd[0][:200], crowd[1]["4 votes"][:200]
    (y, ids), shares = long_form(counts), counts / 6
    tops = [np.flatnonzero(row == row.max()) for row in counts]
    expected = {
        "log_loss": log_loss(y, q[ids["items"]]),
        "majority_accuracy": np.mean(
            [np.mean(t == c) for t, c in zip(tops, q.argmax(axis=1), strict=True)]
        ),
        "total_variation": np.maximum(shares - q, 0).sum(axis=1).mean(),
        "jensen_shannon": jensenshannon(shares, q, axis=1).mean(),
    }
    for report in [
        cpm_report(counts, q, from_counts=True, measures=FIELD),
        cpm_report(y, q[ids["items"]], measures=FIELD, **ids),
    ]:
        assert {name: getattr(report, name) for name in FIELD} == approx(expected)
        assert "reward overconfidence" in text_of(report)
    assert cpm_report(counts, q, from_counts=True).log_loss is None


def test_pooled_measures_count_each_item_once_and_each_of_its_raters():
    rows = {"items": [0, 0, 0, 0, 0, 1, 1], "raters": [0, 0, 0, 1, 2, 0, 1]}
    y, proba = [1, 1, 1, 0, 0, 0, 1], np.tile([0.75, 0.25], (7, 1))
    report = quietly(cpm_report, y, proba, measures=FIELD, **rows)
    assert report.majority_accuracy == approx((1 + 0.5) / 2)
    assert report.total_variation == approx((0.75 - 2 / 3 + 0.25) / 2)


def test_differences_in_the_field_measures_are_paired(crowd):
    counts, models = crowd
    comparison = compare_predictions(counts, models, from_counts=True, measures=FIELD)
    distances = [jensenshannon(counts, q, axis=1) for q in models.values()]
    ends = stats.ttest_rel(*distances).confidence_interval()
    found = comparison.differences(measure="jensen_shannon").loc["1 votes"]
    assert [found["low"], found["high"]] == approx(list(ends))
    assert f"[{ends.low:.3f}, {ends.high:.3f}]" in str(comparison)
    assert comparison.to_frame().loc["1 votes", "jensen_shannon"] == approx(
        distances[0].mean()
    )


def test_a_log_loss_that_rests_on_clipping_is_flagged_and_a_wrong_name_refused(crowd):
    counts, one_hot = crowd[0], np.eye(3)[crowd[0].argmax(axis=1)]
    with pytest.warns(CPMWarning, match="really infinite"):
        cpm_report(counts, one_hot, from_counts=True, measures="log_loss")
    with pytest.raises(ValueError, match="'jensen_shannon'; got 'kl'"):
        cpm_report(counts, one_hot, from_counts=True, measures=["kl"])


def test_the_ceiling_from_votes_by_hand():
    counts = np.array([[2, 1], [0, 3], [3, 0]])
    report = quietly(reliability_report, counts, from_counts=True)
    # The votes give 7/9 to 8/9, and True-CP's upper bound is the lower of the two here.
    assert report.accuracy_ceiling == approx((7 / 9, accuracy_ceiling(7 / 9, 2)[1]))
    counts = np.array([[3, 1, 1], [5, 0, 0], [2, 2, 1], [4, 1, 0], [0, 0, 5]])
    y, ids = long_form(counts)
    for report in [
        quietly(reliability_report, counts, from_counts=True),
        quietly(reliability_report, y, **ids),
        quietly(cpm_report, y, np.full((25, 3), 1 / 3), weights="linear", **ids),
    ]:
        assert report.accuracy_ceiling == approx((17 / 25, 19 / 25))


def test_the_ceiling_from_votes_is_narrower_and_holds_the_truth():
    rng = np.random.default_rng(0)
    p = rng.dirichlet([0.1] * 10, 2000)
    counts = rng.multinomial(5, p)
    report = reliability_report(counts, from_counts=True)
    (lower, upper), loose = (
        report.accuracy_ceiling,
        accuracy_ceiling(report.true_cp, 10),
    )
    assert loose[0] + 0.05 < lower < p.max(axis=1).mean() < upper < loose[1]
    y, ids = long_form(counts)
    twice = {name: np.tile(values, 2) for name, values in ids.items()}
    proba = p[twice["items"]]
    between = quietly(
        cpm_report, np.tile(y, 2), proba, agreement="between_raters", **twice
    )
    assert between.accuracy_ceiling == approx((lower, upper))


@pytest.mark.filterwarnings("ignore::skcpm.exceptions.CPMWarning")
def test_a_model_is_not_surely_worth_more_than_its_epsilon_allows():
    # With hardly any signal, the worth N/ε − N/S is still less than N/ε.
    rng = np.random.default_rng(0)
    for _ in range(40):
        p = rng.uniform(0.3, 0.7, 1000)
        report = cpm_report(1 * (rng.random((1000, 2)) < p[:, None]), p)
        most_epsilon = report.epsilon_interval[1]
        if report.raters_worth is not None and most_epsilon > 0:
            least = (report.interval("raters_worth") or [0])[0]
            assert least <= report.noise / most_epsilon + 1e-9
