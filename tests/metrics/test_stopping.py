"""Ratings that were added because of earlier answers."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import cross_val_score

from skcpm import cross_val_report, make_cpm_scorer, metrics
from skcpm._cli import main
from skcpm.exceptions import SplitError
from skcpm.metrics import (
    compare_predictions,
    continuous_report,
    cpm_report,
    epistemic_error,
    judge_report,
    reliability_report,
    true_collision_probability,
)
from skcpm.model_selection import ItemKFold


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


def test_uneven_numbers_of_nearly_unanimous_ratings_raise_no_alarm():
    y = [[0, 0, 0]] * 15 + [[0, 1, None]] * 9 + [[0, 0, None], [1, 1, None]] * 90
    assert not reliability_report(y).warnings


def test_one_first_rating_is_named_as_the_reason_for_no_pairs():
    for call in reliability_report, true_collision_probability:
        with pytest.raises(ValueError, match="first_ratings=1 leaves no pair"):
            call([[0, 1], [1, 1]], first_ratings=1)


def until_three_agree(y):
    alike = np.cumsum(y[..., None] == np.arange(3), axis=1).max(axis=2)
    return 1 + (alike < 3).sum(axis=1)


# The number of ratings that each rule takes, and the most that it may.
RULES = {
    "tie-breaker": (lambda y: 2 + (y[:, 0] != y[:, 1]), 3),
    "until 3 agreed": (until_three_agree, 5),
    "first 3 answers differed": (lambda y: 3 + 2 * (np.ptp(y[:, :3], axis=1) > 0), 5),
    "first answer was one of 1, 2": (lambda y: 1 + (y[:, 0] > 0), 2),
    "first 2 answers included 2": (lambda y: 2 + (y[:, :2] == 2).any(axis=1), 3),
    "at least 2 points apart": (lambda y: 2 + (abs(y[:, 0] - y[:, 1]) > 1), 3),
}


def census(length):
    """Return every sequence of answers exactly as often as two kinds of item give it."""
    urns = [0, 0, 1, 2], [1, 2, 2, 2]
    y = np.array([row for urn in urns for row in product(urn, repeat=length)])
    y = np.tile(y, (4 ** max(4 - length, 0), 1))
    kind = np.tile(np.repeat([0, 1], 4**length), len(y) // 4**length // 2)
    return y, np.array([[0.5, 0.25, 0.25], [0, 0.25, 0.75]])[kind], kind


def as_given(y, n, form, **by_item):
    """Keep `n` ratings of each item, in a form that hides their order."""
    item, turn = np.nonzero(np.arange(y.shape[1]) < n[:, None])
    if form == "counts":
        counts = pd.crosstab(item, y[item, turn]).to_numpy()
        return {"y": counts, "from_counts": True, **by_item}
    rng = np.random.default_rng(0)
    item, turn = rng.permutation(np.c_[item, turn]).T
    study = {"y": y[item, turn], "items": item}
    study |= {name: values[item] for name, values in by_item.items()}
    if form == "crowd":
        study["raters"] = (rng.integers(50, size=len(y))[item] + turn) % 50
    if form == "retests":
        cell = rng.permutation(len(y))[item]
        study |= {"items": cell // 2, "raters": cell % 2}
    return study


@pytest.mark.parametrize("form", ["counts", "rows", "crowd", "retests"])
@pytest.mark.parametrize("rule", RULES)
def test_a_census_under_any_rule_gives_the_exact_values(rule, form):
    n_ratings, length = RULES[rule]
    y, p, kind = census(length)
    q = 0.5 * p + [0.3, 0.1, 0.1]
    study = as_given(y, n_ratings(y), form, y_proba=q, by=kind)
    report = cpm_report(**study, diagnose=True, measures=["log_loss"])
    assert rule in " ".join(report.notes)
    assert report.noise == approx(1 - np.square(p).sum(axis=1).mean())
    assert report.epsilon == approx(np.square(p - q).sum(axis=1).mean())
    assert report.log_loss == approx(-(p * np.log(q)).sum(axis=1).mean())
    by_class = report.tables["classes"]["epsilon"]
    assert by_class.tolist() == approx(np.square(p - q).mean(axis=0))
    by_kind = [np.square(p - q)[kind == k].sum(axis=1).mean() for k in (0, 1)]
    assert report.tables["by"]["epsilon"].tolist() == approx(by_kind)


@pytest.mark.parametrize("form", ["counts", "crowd"])
@pytest.mark.parametrize("rule", ["tie-breaker", "first answer was one of 1, 2"])
def test_agreement_beyond_chance_is_that_of_the_first_two_ratings(rule, form):
    y, _, _ = census(3)
    options = {"weights": "linear", "labels": [0, 1, 2]}
    found = reliability_report(**as_given(y, RULES[rule][0](y), form), **options)
    planned = reliability_report(**as_given(y, np.full(len(y), 2), form), **options)
    assert {"alpha", "gwet_ac1", "chance"} < set(planned.to_frame().index)
    for name in planned.to_frame().index:
        assert getattr(found, name) == approx(getattr(planned, name)), name
    assert found.tables["alpha"]["alpha"].tolist() == approx(
        planned.tables["alpha"]["alpha"].tolist()
    )


@pytest.mark.filterwarnings("ignore:The raters agree only slightly")
@pytest.mark.parametrize("form", ["counts", "crowd"])
@pytest.mark.parametrize("rule", ["tie-breaker", "first answer was one of 1, 2"])
def test_a_judge_is_set_against_the_first_two_raters(rule, form):
    y, _, kind = census(3)
    found = []
    for n in RULES[rule][0](y), np.full(len(y), 2):
        study = as_given(y, n, form, answers=2 * kind)
        report = judge_report(answers={"judge": study.pop("answers")}, **study)
        whole = report.to_frame()[["kappa", "kappa_advantage", "advantage"]]
        by_class = report.tables["classes"][["agreement", "rater_agreement"]]
        found.append(np.r_[whole.iloc[0], by_class.to_numpy(float).ravel()])
    if rule != "tie-breaker":  # No rater is known to agree with a lone first answer.
        found[1][4::2] = np.nan
    assert found[0] == approx(found[1], nan_ok=True)


@pytest.mark.parametrize(("copies", "stopping"), [(1, "answers"), (20, "auto")])
def test_only_one_site_may_have_had_a_tie_breaker(copies, stopping):
    y, p, _ = census(3)
    site = np.repeat(["broke ties", "planned"], [len(y), copies * len(y)])
    y, p = np.tile(y, (copies + 1, 1)), np.tile(p, (copies + 1, 1))
    n = np.where(site == "planned", 3, RULES["tie-breaker"][0](y))
    report = cpm_report(
        **as_given(y, n, "counts", y_proba=p, by=site), stopping=stopping
    )
    assert report.tables["by"]["epsilon"].tolist() == approx([0, 0])
    assert "got more ratings" in words(report)


def test_a_tie_breaker_does_not_make_an_honest_judge_look_like_a_copy():
    # With so few disputes, the truth may well side with every majority.
    y = [[2, 0], [0, 2]] * 90 + [[2, 1], [1, 2]] * 10
    frame = judge_report(y, {"truth": [0, 1] * 100}, from_counts=True).to_frame()
    assert frame["verdict"].item() == "better"


def test_a_plan_that_looks_like_a_tie_breaker_is_asked_about_if_the_model_shows_it():
    y = [[2, 0, 0], [0, 2, 0]] * 100 + [[1, 1, 1], [2, 1, 0], [0, 1, 2], [1, 0, 2]] * 20
    q = [[1, 0, 0], [0, 1, 0]] * 100 + [[0.4, 0.3, 0.3]] * 80
    for call in cpm_report, epistemic_error:
        with pytest.raises(ValueError, match='finds hard .* pass stopping="planned"'):
            call(y, q, from_counts=True)
    assert epistemic_error(y, q, from_counts=True, stopping="answers") < 0


@pytest.mark.parametrize("same_items", [True, False])
def test_more_retests_of_the_harder_items_are_no_rule(same_items):
    rng = np.random.default_rng(0)
    item, rater = np.divmod(np.arange(2000), 100)
    y = (rng.random((2000, 4)) < np.linspace(0, 0.5, 20)[item, None]) * 1.0
    y[item < 10, 2:] = np.nan
    with pytest.raises(ValueError, match="stopping="):
        true_collision_probability(y)
    if not same_items:  # Every rater has as many hard items, but not the same ones.
        item = (item + rater) % 20
    ids = {"items": item, "raters": rater}
    planned = true_collision_probability(y, **ids, stopping="planned")
    assert true_collision_probability(y, **ids) == planned


def test_a_model_can_show_that_hard_items_were_chosen_beforehand():
    rng = np.random.default_rng(0)
    p = rng.beta(0.5, 3, 3000)
    y = (rng.random((3000, 2)) < p[:, None]) * 1.0
    y[p < 0.2, 1] = np.nan
    with pytest.raises(ValueError, match='stopping="planned"'):
        reliability_report(y)
    assert cpm_report(y, p).epsilon == cpm_report(y, p, stopping="planned").epsilon


def test_subgroups_of_raters_are_paired_as_the_rule_paired_them():
    y, _, _ = census(3)
    teams = np.array([*product("ab", repeat=3)]).repeat(len(y), axis=0)
    y = np.tile(y, (8, 1))
    item, turn = np.nonzero(np.arange(3) < RULES["tie-breaker"][0](y)[:, None])
    ids = {"items": item, "raters": (item + turn) % 7, "by": teams[item, turn]}
    table = reliability_report(y[item, turn], **ids).tables["by"]
    assert table["between_rater_cp"].tolist() == approx([0.5, 0.5])


@pytest.mark.parametrize("shown_by", ["order", "raters"])
def test_an_expert_who_can_be_told_apart_is_left_out(shown_by):
    y, p, _ = census(3)
    y[:, 2] = p.argmax(axis=1)
    item, turn = np.nonzero(np.arange(3) < RULES["tie-breaker"][0](y)[:, None])
    item, turn = item[::-1], turn[::-1]
    ids = {"items": item, shown_by: 5 - turn if shown_by == "raters" else turn}
    report = cpm_report(y[item, turn], p[item], **ids)
    assert report.epsilon == approx(0)
    assert "256 added ratings" in words(report)


def test_an_order_that_is_not_the_rules_is_not_taken_for_it(tie_breaker):
    rows, epsilon, _ = tie_breaker
    ids = {"items": rows["item"], "order": np.arange(len(rows))}
    assert epistemic_error(rows["y"], rows["p"], **ids) == approx(epsilon)
    with pytest.raises(ValueError, match="not their first ratings. Leave first_rat"):
        epistemic_error(rows["y"], rows["p"], **ids, first_ratings=2)
    epistemic_error(rows["y"], rows["p"], **ids, first_ratings=2, stopping="planned")


def test_planned_takes_the_ratings_as_they_are():
    y = [[2, 0], [0, 2], [2, 1], [1, 2]] * 30
    assert true_collision_probability(y, from_counts=True) == 0.5
    planned = true_collision_probability(y, from_counts=True, stopping="planned")
    assert planned == approx(2 / 3)
    with pytest.raises(ValueError, match="stopping must be one of"):
        true_collision_probability(y, from_counts=True, stopping="rule")


def test_a_few_items_that_everyone_rated_do_not_hide_the_rule():
    y = [[2, 0], [0, 2], [2, 1], [1, 2]] * 30 + [[100, 0]] * 5
    assert true_collision_probability(y, from_counts=True) == approx(65 / 125)


def test_a_rater_may_be_both_retested_and_called_in(tie_breaker):
    rows, _, agreement = tie_breaker
    rows = pd.concat([rows, rows[:100]], ignore_index=True)
    ids = {"items": rows["item"], "raters": (rows["item"] + rows["rater"]) % 9}
    found = true_collision_probability(rows["y"], **ids, agreement="between_raters")
    assert found == approx(agreement)


def test_rare_disputes_widen_the_interval_as_they_do_with_no_rule():
    found, planned = (
        reliability_report([[2, 0], [0, 2]] * 100 + [dispute] * 4, from_counts=True)
        for dispute in ([2, 1], [1, 1])
    )
    assert found.interval("true_cp") == approx(planned.interval("true_cp"))


@pytest.fixture
def loose():
    """A census under a tie-breaker that does the opposite one time in four."""
    y, p, _ = census(3)
    y, p, slip = np.tile(y, (4, 1)), np.tile(p, (4, 1)), np.arange(4 * len(y)) < len(y)
    return as_given(y, 2 + ((y[:, 0] != y[:, 1]) ^ slip), "rows", y_proba=p)


def test_a_loose_rule_is_asked_about_and_each_answer_gives_its_number(loose):
    planned = epistemic_error(**loose, stopping="planned")
    assert epistemic_error(**loose, stopping="answers") == approx(0, abs=1e-3)
    question = rf'75% .* 25% .*0\.000: pass stopping="answers".* {planned:.3f}: pass'
    for call in epistemic_error, cpm_report:
        with pytest.raises(ValueError, match=question):
            call(**loose)
    y, p, items = loose["y"], loose["y_proba"], loose["items"]
    for call in (
        lambda: reliability_report(y, items=items),
        lambda: judge_report(y, {"judge": p.argmax(axis=1)}, items=items),
        lambda: compare_predictions(y, {"a": p, "b": p}, items=items),
    ):
        with pytest.raises(ValueError, match='stopping="answers"'):
            call()
    metrics.machine_accuracy(**loose)  # Both readings give much the same.


class Unfittable(DummyClassifier):
    def fit(self, X, y):
        raise AssertionError("The question comes before any fit.")


def test_a_question_stops_a_search_and_precedes_any_fit(loose):
    X, y = pd.DataFrame({"item": loose["items"]}), loose["y"]

    def scores(**options):
        scorer = make_cpm_scorer("true_cp", **options)
        return cross_val_score(DummyClassifier(), X, y, scoring=scorer, cv=ItemKFold(2))

    with pytest.raises(SplitError, match='stopping="answers"'):
        scores()
    assert scores(stopping="answers").mean() == approx(0.5, abs=0.005)
    with pytest.raises(ValueError, match='stopping="answers"'):
        cross_val_report(Unfittable(), X, y)
    report = cross_val_report(DummyClassifier(), X, y, stopping="answers")
    assert report.true_cp == approx(0.5, abs=1e-3)
    assert "75% of cases" in report.methods()


def test_the_command_asks_for_its_flag(loose, tmp_path, capsys):
    path = tmp_path / "ratings.csv"
    pd.DataFrame({"item": loose["items"], "rating": loose["y"]}).to_csv(
        path, index=False
    )
    assert main(["reliability", str(path)]) != 0
    assert "--stopping answers" in " ".join(capsys.readouterr().err.split())
    assert main(["reliability", str(path), "--stopping", "answers"]) == 0
    assert "50.0%" in capsys.readouterr().out


def test_disputes_that_the_rule_hides_are_refused():
    y, p, _ = census(2)
    study = as_given(y, 1 + (y[:, 0] == 2), "rows", y_proba=p)
    with pytest.raises(ValueError, match="between the answers 0, 1 .* merge those"):
        cpm_report(**study)
    assert metrics.cross_collision_probability(**study) == approx(0.5)
    merged = {"y": study["y"] == 2, "y_proba": study["y_proba"][:, 2]}
    assert epistemic_error(**study | merged) == approx(0)


def test_trained_on_cannot_split_a_cell_that_a_rule_filled():
    y, p, _ = census(2)
    y = np.where(y[:, :1] > [-1, 0], y, np.nan)
    with pytest.raises(ValueError, match="no fair sample"):
        epistemic_error(y, p, trained_on=np.tile([True, False], (len(y), 1)))


@pytest.mark.parametrize("named", [False, True])
def test_a_careless_rater_of_half_the_items_is_no_rule(named):
    rng = np.random.default_rng(0)
    truth = rng.random((2000, 1)) < 0.5
    y = (truth ^ (rng.random((2000, 3)) < [0.05, 0.05, 0.35])) * 1.0
    y[::2, 2] = np.nan
    item, rater = np.nonzero(~np.isnan(y))
    study = {"y": y}
    if named:
        study = {"y": y[item, rater], "items": item, "raters": rater}
        study["agreement"] = "between_raters"
    planned = true_collision_probability(**study, stopping="planned")
    assert true_collision_probability(**study) == planned


@pytest.mark.parametrize("form", ["rows", "crowd"])
def test_a_slider_is_corrected_for_a_third_rating_beyond_a_tolerance(form):
    urn = [0.5, 1.25, 3.0, 7.5]
    mean = np.repeat(np.arange(4) / 3, 64)
    y = np.tile([*product(urn, repeat=3)], (4, 1)) + mean[:, None]
    study = as_given(y, 2 + (abs(y[:, 0] - y[:, 1]) > 3), form, y_pred=mean + 3)
    report = continuous_report(**study)
    assert "more than 2.5 apart" in words(report)
    assert report.noise == approx(np.var(urn))
    assert report.epsilon == approx((np.mean(urn) - 3) ** 2)
    assert report.signal == approx(np.var(mean), abs=0.04)


@pytest.mark.parametrize(
    "name",
    [
        "convabuse",
        "feed_faces",
        "hwu_consistency",
        "risky_choice",
        "vot_categorisation",
    ],
)
def test_real_studies_show_no_rule(real_data, name):
    rows = pd.read_csv(real_data / name / "ratings.csv")
    study = {"items": rows["item"], "raters": rows["rater"]}
    for agreement in "within_rater", "between_raters":
        found, planned = (
            true_collision_probability(
                rows["rating"], **study, agreement=agreement, stopping=s
            )
            for s in ("auto", "planned")
        )
        assert found == planned
