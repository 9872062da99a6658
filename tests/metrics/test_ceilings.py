"""Ceilings in the user's own measure, and the model's score in that measure."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.optimize import linprog
from scipy.special import entr
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, roc_auc_score

from skcpm import cross_val_report
from skcpm._cli import main
from skcpm._stats import ceilings as bounds
from skcpm.datasets import make_ratings
from skcpm.exceptions import CPMWarning
from skcpm.metrics import (
    compare_predictions,
    cpm_report,
    reliability_report,
)

pytestmark = pytest.mark.filterwarnings("ignore::skcpm.exceptions.CPMWarning")
MEASURES = ["accuracy", "roc_auc", "f1", "log_loss"]
# Three votes on a uniform p give each count equally often. Its best accuracy and F1 are
# 3/4, its best AUC is 5/6, and its mean entropy is 1/2.
UNIFORM = np.tile([[3, 0], [2, 1], [1, 2], [0, 3]], (250, 1))
OF_UNIFORM = [3 / 4, 5 / 6, 3 / 4, 1 / 2]


def ceilings(y, y_proba=None, measures=MEASURES, **options):
    if y_proba is None:
        report = reliability_report(y, measures=measures, **options)
    else:
        report = cpm_report(y, y_proba, measures=measures, **options)
    return report.tables["ceilings"].set_index("measure").astype(float)


def crowd(n_classes=3, n_items=300, n_raters=3, seed=0):
    """Return long ratings, each row's true distribution, and the ids."""
    rng = np.random.default_rng(seed)
    p = rng.dirichlet(np.full(n_classes, 0.5), n_items).repeat(n_raters, axis=0)
    items, raters = np.divmod(np.arange(len(p)), n_raters)
    return rng.multinomial(1, p).argmax(axis=1), p, {"items": items, "raters": raters}


def test_a_uniform_p_gives_the_ceilings_worked_by_hand():
    found = ceilings(UNIFORM, from_counts=True)
    assert list(found) == ["best", "best_low", "best_high", "rater"]
    assert_allclose(found["best"], OF_UNIFORM, atol=0.01)
    assert (found["best_low"] < OF_UNIFORM).all()
    assert (found["best_high"] > OF_UNIFORM).all()
    assert_allclose(found["rater"], [2 / 3, 2 / 3, 2 / 3, np.nan])


@pytest.mark.parametrize(
    ("counts", "truth"),
    [
        # p is 1/4 or 3/4.
        ([28, 36, 36, 28], [3 / 4, 3 / 4, 3 / 4, entr([1 / 4, 3 / 4]).sum()]),
        # p is 0, 1/2 or 1, in the proportions 1, 2, 1.
        ([5, 3, 3, 5], [3 / 4, 7 / 8, 3 / 4, np.log(2) / 2]),
        # p is always 1/2, and then always 0 or 1.
        ([1, 3, 3, 1], [1 / 2, 1 / 2, 1 / 2, np.log(2)]),
        ([1, 0, 0, 1], [1, 1, 1, 0]),
    ],
)
def test_the_range_holds_for_shapes_that_the_mixture_lacks(counts, truth):
    votes = np.repeat(UNIFORM[:4], np.multiply(counts, 2000 // sum(counts)), axis=0)
    found = ceilings(votes, from_counts=True)
    assert (found["best_low"] <= np.add(truth, 1e-9)).all()
    assert (found["best_high"] >= np.subtract(truth, 1e-9)).all()
    assert found["best"].between(found["best_low"], found["best_high"]).all()
    assert (found["best_high"] - found["best_low"] < 0.33).all()


@pytest.mark.parametrize(("share", "kappa"), [(0.5, 0.1), (0.1, 0.3), (0.7, 0.8)])
def test_the_bounds_are_the_extremes_over_all_distributions(share, kappa):
    p = np.linspace(0, 1, 401)
    moments = [1, share, share**2 + kappa * share * (1 - share)]

    def most(values):
        return -linprog(-values, A_eq=[p**0, p, p**2], b_eq=moments).fun

    given = np.array([share]), np.array([kappa])
    assert bounds._most_entropy(*given) == pytest.approx(most(entr(p)), abs=1e-3)
    assert bounds._least_entropy(*given) == pytest.approx(-most(-entr(p)), abs=1e-3)
    half = bounds._most_f1(*given).item() / 2  # F1 = F solves E(p − F/2)₊ = μF/2.
    assert most(np.maximum(p - half, 0)) == pytest.approx(share * half, abs=1e-4)


@pytest.mark.parametrize(("start", "end"), [(0.2, 0.5), (-3, 0.6), (0.3, 1.5), (-4, 3)])
def test_the_most_auc_is_that_of_a_clipped_uniform(start, end):
    p = np.linspace(start, end, 5001).clip(0, 1)
    y, weight = np.repeat([1, 0], len(p)), np.r_[p, 1 - p]
    auc = roc_auc_score(y, np.r_[p, p], sample_weight=weight)
    share = p.mean(keepdims=True)
    most = bounds._most_auc(share, p.var() / (share * (1 - share)))
    assert most == pytest.approx(auc, abs=1e-4)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_the_models_scores_are_scikit_learns(n_classes):
    y, p, ids = crowd(n_classes)
    p = p.round(1) + 0.01  # Ties.
    p /= p.sum(axis=1, keepdims=True)
    weight = 1.0 + ids["items"] % 3
    report = cpm_report(y, p, measures=MEASURES, sample_weight=weight, **ids)
    score = p[:, 1] if n_classes == 2 else p
    auc = roc_auc_score(y, score, multi_class="ovr", sample_weight=weight)
    f1 = f1_score(y, p.argmax(axis=1), average="macro", sample_weight=weight)
    assert (report.roc_auc, report.f1) == pytest.approx((auc, f1))
    row = report.tables["ceilings"].set_index("measure").loc["f1"]
    assert (row["model_low"], row["model_high"]) == report.interval("f1")


def test_their_intervals_are_those_of_leaving_out_each_item():
    y, p, ids = crowd(n_items=80)
    report = cpm_report(y, p, measures=MEASURES, **ids)
    rests = [ids["items"] != item for item in range(80)]
    refitted = {
        "roc_auc": [roc_auc_score(y[k], p[k], multi_class="ovr") for k in rests],
        "f1": [f1_score(y[k], p[k].argmax(axis=1), average="macro") for k in rests],
    }
    for name, values in refitted.items():
        width = 2 * 1.99 * np.sqrt(79 * np.var(values))
        assert np.ptp(report.interval(name)) == pytest.approx(width, rel=0.04)


def test_a_raters_scores_are_those_of_one_rating_against_another():
    y, _, ids = crowd(n_raters=2)
    one, other = np.r_[y[::2], y[1::2]], np.r_[y[1::2], y[::2]]
    auc = roc_auc_score(one, np.eye(3)[other], multi_class="ovr")
    expected = np.mean(one == other), auc, f1_score(one, other, average="macro")
    assert_allclose(ceilings(y, **ids)["rater"][:3], expected)


def test_every_layout_and_report_gives_the_same_ceilings():
    y, p, ids = crowd()
    wide, expected = y.reshape(-1, 3), ceilings(y, **ids)
    counts = np.eye(3)[wide].sum(axis=1)
    of_rivals = compare_predictions(y, {"a": p, "b": p[::-1]}, measures=MEASURES, **ids)
    for found in (
        ceilings(wide),
        ceilings(counts, from_counts=True),
        ceilings(y, items=ids["items"], raters=np.zeros_like(y)),  # As retests.
        ceilings(y, p, **ids)[expected.columns],
        of_rivals.tables["ceilings"].set_index("measure").astype(float),
    ):
        assert_frame_equal(found, expected, atol=1e-6)


def test_knowing_the_rater_raises_the_ceiling():
    study = make_ratings(n_raters=12, n_items=200, retest_fraction=0.5, random_state=0)
    ids = {"raters": study.data["rater"], "items": study.data["item"]}
    by_item = (
        pd.DataFrame(study.proba).groupby(ids["items"].to_numpy()).transform("mean")
    )
    for p, agreement in (study.proba, "within_rater"), (by_item, "between_raters"):
        found = ceilings(study.target, p, agreement=agreement, **ids)
        assert_allclose(found["best"][:3], found["model"][:3], atol=0.05)


def test_weights_choose_the_items():
    votes = np.r_[UNIFORM, np.tile([[3, 0], [0, 3]], (500, 1))]
    found = ceilings(votes, from_counts=True, sample_weight=np.repeat([1, 1e-9], 1000))
    assert_frame_equal(found, ceilings(UNIFORM, from_counts=True), atol=0.003)


def test_a_class_that_nobody_chose_changes_nothing():
    y, p, ids = crowd()
    found = ceilings(y, np.c_[p, 0 * y], labels=range(4), **ids)
    assert_frame_equal(found[1:], ceilings(y, p, **ids)[1:], atol=0.003)


def test_many_votes_give_the_scores_of_the_vote_shares():
    votes = np.random.default_rng(0).multinomial(1000, [[0.8, 0.2], [0.2, 0.8]] * 100)
    found = ceilings(votes, from_counts=True)
    assert_allclose(found["best"], [0.8, 0.8, 0.8, entr([0.2, 0.8]).sum()], atol=0.01)
    assert (found["best_high"] - found["best_low"] < 0.11).all()


def test_the_best_majority_accuracy():
    # Of three votes, the majority has the class of p > 1/2 with chance 3p² − 2p³.
    found = ceilings(UNIFORM, from_counts=True, measures=["majority_accuracy"]).iloc[0]
    assert found["best"] == pytest.approx(13 / 16, abs=0.01)
    assert found["best_low"] < 13 / 16 < found["best_high"]


def test_with_no_ceiling_the_models_scores_remain():
    y, p, ids = crowd()
    for options in {}, ids:  # No pairs; a model that tells raters apart.
        found = ceilings(y, np.roll(p, 1, axis=0), **options)
        assert found["best"].isna().all()
        assert found["model"].notna().all()


def test_one_class_has_no_auc():
    report = cpm_report([[0, 0]] * 40, [0.2] * 40, labels=[0, 1], measures="auto")
    assert report.roc_auc is None
    assert "roc" not in report.tables
    assert "Accuracy" in str(report)


def test_models_differ_in_pairs():
    y, p, ids = crowd()
    models = {"truth": p, "blurred": (p + np.roll(p, 3, axis=0)) / 2}
    found = compare_predictions(y, models, measures=["roc_auc", "f1"], **ids)
    auc = {k: roc_auc_score(y, q, multi_class="ovr") for k, q in models.items()}
    behind = found.differences(measure="roc_auc").loc["blurred"]
    assert behind["estimate"] == pytest.approx(auc["blurred"] - auc["truth"])
    assert behind["high"] < 0
    assert found.differences(measure="f1")["high"].item() < 0


def test_the_short_report_gives_each_number_once():
    y, p, ids = crowd(n_raters=2)
    for measures in (), "auto":
        report = cpm_report(y, p, measures=measures, **ids)
        text, rate = str(report), report.true_cp
        assert text.count(f"{rate:.1%}") + text.count(f"{rate:.3f}") == 1


def test_a_paper_gets_the_table(tmp_path):
    report = reliability_report(UNIFORM, from_counts=True, measures="auto")
    report.save(tmp_path / "all.tex")
    best = report.tables["ceilings"].iloc[1]
    row = f"ROC AUC & 0.667 & {best['best']:.3f} [{best['best_low']:.3f}, "
    assert row in (tmp_path / "all.tex").read_text()


@pytest.mark.parametrize(
    ("n_classes", "expected"), [(2, ["accuracy", "roc_auc"]), (3, ["accuracy"])]
)
def test_cross_validation_asks_for_accuracy_and_binary_auc(n_classes, expected):
    y, p, ids = crowd(n_classes, n_items=60)
    report = cross_val_report(LogisticRegression(), p, y, cv=2, **ids)
    assert report.tables["ceilings"]["measure"].tolist() == expected


def test_a_distance_needs_a_model():
    with pytest.raises(ValueError, match="measures must be .*roc_auc"):
        reliability_report(UNIFORM, from_counts=True, measures=["total_variation"])


@pytest.mark.parametrize("layout", ["counts", "raters"])
@pytest.mark.parametrize(
    ("votes", "n_items"),
    [
        # A third vote where two differ.
        ([[2, 0], [0, 2], [2, 1], [1, 2]], [400, 400, 200, 200]),
        # A second opinion on each positive.
        ([[1, 0], [1, 1], [0, 2]], [600, 200, 400]),
    ],
)
def test_a_stopping_rule_is_allowed_for(votes, n_items, layout):
    votes = np.repeat(votes, n_items, axis=0)  # As a uniform p gives them.
    options = {"y": votes, "from_counts": True}
    if layout == "raters":
        items, y = np.divmod(np.arange(votes.size).repeat(votes.ravel()), 2)
        raters = np.random.default_rng(0).permutation(len(y))
        options = {"y": y, "items": items, "raters": raters}
    found = ceilings(**options)
    assert_allclose(found["rater"][:3], 2 / 3, atol=0.005)
    assert_allclose(found["best"], OF_UNIFORM, atol=0.02)
    assert (found["best_low"] < OF_UNIFORM).all()
    assert (found["best_high"] > OF_UNIFORM).all()


@pytest.mark.parametrize(
    ("flags", "expected"),
    [([], ["accuracy", "roc_auc"]), (["--measures", "f1"], ["f1"])],
)
def test_the_command_gives_ceilings(flags, expected, tmp_path, capsys):
    y, _, ids = crowd(2, n_items=60)
    rows = pd.DataFrame({"item": ids["items"], "rater": ids["raters"], "rating": y})
    rows.to_csv(tmp_path / "ratings.csv", index=False)
    main(["reliability", str(tmp_path / "ratings.csv"), "--json", *flags])
    assert (
        json.loads(capsys.readouterr().out)["tables"]["ceilings"]["measure"] == expected
    )


def test_ratings_that_agree_less_than_guesses_set_no_ceiling():
    # Always answering 0 scores 1/2, above the 1/3 that the agreement would allow.
    y = [[0, 1], [0, 2]] * 100
    measures = ["accuracy", "roc_auc", "f1", "log_loss", "majority_accuracy"]
    with pytest.warns(CPMWarning, match="set no ceiling"):
        report = reliability_report(y, measures=measures)
    assert report.accuracy_ceiling is None
    assert report.tables["ceilings"]["best"].isna().all()
    assert "Too few" not in str(report)
