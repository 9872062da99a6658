import json
import warnings
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats
from sklearn.metrics import cohen_kappa_score

from skcpm.exceptions import CPMWarning
from skcpm.metrics import judge_report, load_report

BY_HAND = [["a", "a", "b"], ["a", "a", "a"], ["b", "b", "a"]]
KAPPAS = ["kappa", "rater_kappa", "kappa_advantage"]
ENDS = ["advantage", "advantage_low", "advantage_high"]


def quietly(*args, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", CPMWarning)
        return judge_report(*args, **options)


def row_of(y, answers, **options):
    return quietly(y, {"judge": answers}, **options).to_frame().loc["judge"]


def draw(rng, p, k):
    return (rng.random((len(p), k, 1)) > p.cumsum(axis=1)[:, None, :-1]).sum(axis=2)


@pytest.fixture(scope="module")
def crowd():
    """Four votes on each of 600 items, and judges of known quality."""
    rng = np.random.default_rng(0)
    p = rng.dirichlet([0.5] * 3, 600)
    judges = {
        "person": draw(rng, p, 1)[:, 0],
        "mode": p.argmax(axis=1),
        "random": rng.integers(0, 3, 600),
    }
    return draw(rng, p, 4), judges


@pytest.fixture(scope="module")
def uneven():
    """Six raters who skip and repeat items, and a judge that skips and garbles some."""
    rng = np.random.default_rng(1)
    p = rng.dirichlet([0.5] * 3, 60)
    rows = pd.DataFrame(
        {"item": rng.integers(0, 60, 240), "rater": rng.integers(0, 6, 240)}
    )
    rows["y"] = draw(rng, p[rows["item"]], 1)[:, 0]
    answers = p.argmax(axis=1).astype(object)
    answers[:5], answers[5:9] = None, "refused"
    return rows.assign(judge=answers[rows["item"]])


def held_out(rows, credit):
    """Leave each rater out in turn, with plain loops."""
    found = []
    for item, own in rows.dropna().groupby("item"):
        votes = {rater: v["y"].tolist() for rater, v in own.groupby("rater")}
        for rater, mine in votes.items() if len(votes) > 1 else ():
            others = [v for k, v in votes.items() if k != rater]

            def agreement(answer, others=others):
                return np.mean(
                    [np.mean([credit(answer, b) for b in v]) for v in others]
                )

            judge = agreement(own["judge"].iloc[0])
            found.append((item, rater, judge, np.mean([agreement(a) for a in mine])))
    return pd.DataFrame(found, columns=["item", "rater", "judge", "person"])


def test_the_advantage_worked_by_hand():
    row = row_of(BY_HAND, ["a"] * 3)
    assert (row["advantage"], row["agreement"]) == approx((1 / 9, 2 / 3))
    assert row[KAPPAS].tolist() == approx([0, 0, 0])
    row = row_of(BY_HAND, ["a", "a", "b"])
    assert row[["agreement", *KAPPAS]].tolist() == approx([7 / 9, 1 / 2, 0, 1 / 2])


@pytest.mark.parametrize("weights", [None, "linear", "quadratic"])
def test_kappa_is_cohens_over_all_pairs(crowd, weights):
    y, answers = crowd[0], crowd[1]["person"]
    first, second = y[:, list(permutations(range(4), 2))].reshape(-1, 2).T
    own = cohen_kappa_score(answers.repeat(4), y.ravel(), weights=weights)
    theirs = cohen_kappa_score(first, second, weights=weights)
    row = row_of(y, answers, weights=weights)
    assert row[KAPPAS].tolist() == approx([own, theirs, own - theirs])


def test_the_interval_of_the_kappa_advantage_is_the_jackknifes_with_one_end_moved_out(
    crowd,
):
    y, answers = crowd[0][:150], crowd[1]["person"][:150]

    def lead(rows):
        votes, judge = np.eye(3)[y[rows]].sum(axis=1), np.eye(3)[answers[rows]]
        shares = votes.mean(axis=0) / 4
        own = 1 - (1 - (votes * judge).sum(1).mean() / 4) / (1 - judge.mean(0) @ shares)
        between = (votes * (votes - 1)).sum(axis=1).mean() / 12
        return own - 1 + (1 - between) / (1 - shares @ shares)

    error = np.std([lead(np.arange(150) != i) for i in range(150)]) * 149**0.5
    ends = stats.t.interval(0.9, 149, lead(slice(None)), error)
    row = row_of(y, answers, confidence_level=0.9)
    added = [
        ends[0] - row["kappa_advantage_low"],
        row["kappa_advantage_high"] - ends[1],
    ]
    assert min(added) == approx(0, abs=5e-4)
    assert 0 < max(added) < error / 2


@pytest.mark.parametrize("weights", [None, "linear"])
def test_the_advantage_is_that_of_leaving_each_rater_out(uneven, weights):
    def credit(a, b):
        return 0 if a == "refused" else 1 - abs(a - b) / 2 if weights else 1 * (a == b)

    ids = {"items": uneven["item"], "raters": uneven["rater"], "weights": weights}
    report = quietly(uneven["y"], uneven[["judge"]], **ids)
    loops = held_out(uneven, credit)
    by_item, row = loops.groupby("item").mean(), report.to_frame().loc["judge"]
    assert row["advantage"] == approx((by_item["judge"] - by_item["person"]).mean())
    assert row["n_items"] == len(by_item)
    by_rater, table = loops.groupby("rater"), report.tables["raters"].set_index("rater")
    assert table["agreement"].to_dict() == approx(by_rater["judge"].mean().to_dict())
    assert table["rater_agreement"].to_dict() == approx(
        by_rater["person"].mean().to_dict()
    )
    assert table["n_items"].to_dict() == by_rater.size().to_dict()


def test_the_classes_add_up_to_the_advantage(uneven):
    ids = {"items": uneven["item"], "raters": uneven["rater"]}
    report = quietly(uneven["y"], uneven[["judge"]], **ids)
    rows = uneven.dropna()
    rows = rows[rows.groupby("item")["rater"].transform("nunique") > 1]
    n_raters = rows.groupby("item")["rater"].transform("nunique")
    mass = 1 / n_raters / rows.groupby(["item", "rater"])["y"].transform("size")
    shares = mass.groupby(rows["y"]).sum() / mass.sum()
    expected = report.to_frame().loc["judge", "advantage"]
    assert report.tables["classes"]["advantage"] @ shares.to_numpy() == approx(expected)


def test_the_classes_worked_by_hand():
    table = quietly(BY_HAND, {"judge": ["a", "a", "b"]}).tables["classes"]
    assert table["class"].tolist() == ["a", "b"]
    assert table["n_ratings"].tolist() == [6, 3]
    assert table["agreement"].tolist() == approx([5 / 6, 2 / 3])
    assert table["rater_agreement"].tolist() == approx([(0.5 * 2 + 3) / 6, 1 / 3])


def test_the_intervals_are_those_of_a_paired_t_test(crowd):
    y, judges = crowd
    report = judge_report(y, judges, confidence_level=0.9)
    match = {k: (y == v[:, None]).mean(axis=1) for k, v in judges.items()}
    between = ((y[:, :, None] == y[:, None]).sum(axis=(1, 2)) - 4) / 12
    ends = stats.ttest_rel(match["person"], between).confidence_interval(0.9)
    assert report.to_frame().loc["person", ENDS[1:]].tolist() == approx(list(ends))
    kappa = report.to_frame()["kappa"]
    gap = report.differences().loc["person"]
    assert gap["low"] < gap["estimate"] == approx(kappa["person"] - kappa["mode"])
    assert report.differences(reference="random").index.tolist() == ["mode", "person"]


def test_every_form_of_ratings_gives_one_result(crowd):
    y, judges = crowd
    answers, (items, raters) = judges["mode"], np.divmod(np.arange(y.size), 4)
    counts = (y[..., None] == np.arange(3)).sum(axis=1)
    first_row_only = np.where(raters == 0, answers[items], np.nan)
    wide = quietly(y, {"judge": answers})
    for report in [
        quietly(counts, {"judge": answers}, from_counts=True),
        quietly(y.ravel(), {"judge": answers[items]}, items=items),
        quietly(y.ravel(), {"judge": answers[items]}, items=items, raters=raters),
        quietly(y.ravel(), {"judge": first_row_only}, items=items, raters=raters),
        quietly(np.c_[y, y[:, 0]], {"judge": answers.astype(str)}, first_ratings=4),
    ]:
        pd.testing.assert_frame_equal(report.to_frame(), wide.to_frame())
        pd.testing.assert_frame_equal(report.tables["classes"], wide.tables["classes"])


def test_the_verdicts(crowd):
    report = judge_report(*crowd)
    verdicts = {"mode": "better", "person": "as good", "random": "worse"}
    assert list(report.to_frame()["verdict"].items()) == list(verdicts.items())
    assert "person is as good as a rater" in " ".join(str(report).split())
    assert report.to_frame()["n_items_needed"].isna().all()


def test_the_margin_is_a_share_of_the_raters_kappa(crowd):
    y, judges = crowd
    answers = np.where(np.arange(600) % 3, judges["person"], judges["random"])
    strict, loose = (row_of(y, answers, margin=margin) for margin in (0.3, 0.6))
    assert strict["kappa_advantage_low"] > -0.3
    assert (strict["verdict"], loose["verdict"]) == ("worse", "as good")
    assert row_of(y, judges["random"], margin=0.99)["verdict"] == "worse"


def test_a_verdict_follows_the_confidence_level(crowd):
    y, judges = crowd
    found = [
        row_of(y[:100], judges["mode"][:100], confidence_level=level)["verdict"]
        for level in (0.95, 1 - 1e-15)
    ]
    assert found == ["better", "not testable"]
    assert (
        row_of(y, judges["person"], confidence_level=1 - 1e-9)["verdict"] == "undecided"
    )


def test_an_undecided_judge_is_decided_by_the_items_that_the_report_asks_for(crowd):
    y, answers = crowd[0][:60], crowd[1]["person"][:60]
    report = quietly(y, {"judge": answers}, margin=0.0)
    needed = report.to_frame().loc["judge", "n_items_needed"]
    assert f"about {needed:,} items" in " ".join(str(report).split())
    for n_items, is_decided in [(0.6 * needed, False), (1.2 * needed, True)]:
        times = round(n_items / 60)
        row = row_of(np.tile(y, (times, 1)), np.tile(answers, times), margin=0.0)
        assert (row["verdict"] != "undecided") == is_decided


def test_a_few_items_with_no_disagreement_prove_nothing():
    answers = np.arange(40) % 2
    row = row_of(np.c_[answers, answers, answers], answers)
    assert row["verdict"] == "undecided"
    assert row["advantage_low"] == approx(-3 / 40, abs=0.005)  # The rule of three.


def test_with_weights_the_baseline_is_the_best_single_answer():
    y = [[1, 1]] * 8 + [[3, 3]] * 7 + [[2, 2]] * 5
    report = quietly(y, {"judge": [1] * 20}, weights="quadratic")
    assert report.tables["baseline"]["judge"][0] == "Always 2"


def test_an_invalid_answer_disagrees_and_a_missing_one_is_left_out():
    y = [*BY_HAND, ["a", "a", "a"], ["a", "b", "b"], ["b", "b", "b"]]
    report = quietly(y, {"judge": ["a", " A.", "a", "I cannot say", None, ""]})
    row = report.to_frame().loc["judge"]
    assert row["advantage"] == approx((1 / 3 - 1) / 4)
    assert row[["n_items", "n_missing", "n_invalid"]].tolist() == [4, 2, 1]
    assert "'I cannot say'" in str(report.warnings)
    assert "' A.'" in str(report.notes)


def test_judges_are_paired_on_the_items_that_both_answered():
    judges = {
        "one": ["a", "a", "b", None],
        "other": [None, "b", "a", "b"],
        "third": [None, None, None, "b"],
    }
    y = [["a", "b"], ["a", "a"], ["b", "b"], ["b", "a"]]
    found = quietly(y, judges).differences(reference="one")["estimate"]
    assert found["other"] == approx(-2)
    assert np.isnan(found["third"])


def test_a_point_of_the_scale_that_no_rater_chose_counts_by_its_distance(crowd):
    y, answers = crowd[0], np.r_[3, 3, 3, crowd[1]["mode"][3:]]
    expected = cohen_kappa_score(answers.repeat(4), y.ravel(), weights="linear")
    report = judge_report(y, {"judge": answers}, weights="linear")
    assert report.to_frame().loc["judge", "kappa"] == approx(expected)
    assert "3 items outside 0 to 2" in str(report.notes)
    row = row_of(y, answers, weights="linear", labels=range(4))
    assert row["kappa"] == approx(expected)
    assert row["agreement"] == approx(np.mean(1 - np.abs(y - answers[:, None]) / 3))
    assert row_of(y, np.r_[99, answers[1:]], weights="linear")["n_invalid"] == 1


def test_answers_in_another_order_than_the_ratings_are_refused(crowd):
    y, judges = crowd
    with pytest.raises(ValueError, match="different answers in different rows"):
        judge_report(
            y.ravel(), {"j": np.tile(judges["mode"], 4)}, items=np.arange(2400) // 4
        )


def test_a_subgroup_is_measured_on_its_own_items(crowd):
    (y, judges), by = crowd, np.arange(600) % 2
    answers = np.where(by, judges["random"], judges["mode"])
    report = judge_report(y, {"judge": answers, "mode": judges["mode"]}, by=by)
    table = report.tables["by"].set_index(["judge", "subgroup"])
    alone = row_of(y[by == 1], answers[by == 1])
    assert table.loc[("judge", 1), KAPPAS].tolist() == approx(alone[KAPPAS].tolist())
    assert report.settings["by"] == "kappa_advantage"
    assert table.loc[("judge", 1), "difference_high"] < 0


@pytest.mark.parametrize(
    ("answers", "options", "message"),
    [
        (["a", "a", "b"], {}, "must name each judge"),
        ({}, {}, "must name each judge"),
        ({"j": ["a"]}, {}, "1 answers, but y has 3 rows"),
        ({"j": np.eye(3)}, {}, "use cpm_report"),
        ({"j": [0, 1, 1]}, {}, "no answer that is one of the classes .* gives 1, 0"),
        ({"j": [None] * 3}, {}, "no answer that is one of the classes"),
        ({"j": ["a"] * 3}, {"margin": 5}, "margin is a share"),
        ({"j": ["a"] * 3}, {"margin": -0.05}, "margin is a share"),
    ],
)
def test_bad_input_is_refused(answers, options, message):
    with pytest.raises(ValueError, match=message):
        judge_report(BY_HAND, answers, **options)


def test_a_report_survives_json_and_makes_a_table(crowd, tmp_path):
    report = judge_report(crowd[0], {"a_1 & 50%": crowd[1]["person"]})
    for name in ("r.json", "r.tex", "r.md"):
        report.save(tmp_path / name)
    assert load_report(tmp_path / "r.json") == report
    assert json.loads(report.to_json())["kind"] == "judge"
    assert report.differences().empty
    latex = (tmp_path / "r.tex").read_text()
    assert r"a\_1 \& 50\% & 600" in latex
    assert "Kappa advantage" in latex
    assert "The margin is 15" in latex
    assert "as good" in latex
    assert "Cohen's kappa" in report.methods()


def test_each_rater_as_the_judge_of_the_others_averages_to_zero(real_data):
    faces = pd.read_csv(real_data / "feed_faces" / "ratings.csv").query("session == 1")
    wide = faces.pivot(index="item", columns="rater", values="rating")
    found = [row_of(wide.drop(columns=r), wide[r])["advantage"] for r in wide]
    assert np.mean(found) == approx(0, abs=1e-12)
    assert np.std(found) > 0.01


def test_a_judge_that_codes_the_classes_otherwise_is_refused(crowd):
    y, judges = crowd
    judges = {"flip": 2 - judges["person"], **judges}
    with pytest.raises(ValueError, match=r"^flip .* 2, 0 fit 0, 2.*swapped_answers"):
        judge_report(y, judges)
    report = quietly(y, judges, allow=["swapped_answers"])
    assert report.to_frame().loc["flip", "verdict"] == "worse"
    assert any("recode" in note for note in report.notes)


def test_answers_in_another_order_than_the_items_are_noticed(crowd):
    y, judges = crowd
    answers = {"judge": pd.Series(judges["person"])[::-1]}
    with pytest.raises(ValueError, match="same index in a different order"):
        judge_report(y, answers, items=pd.Series(range(len(y))))


def test_a_saved_table_states_the_weights_and_the_ratings_kept(crowd, tmp_path):
    quietly(*crowd, weights="linear", first_ratings=2).save(tmp_path / "table.md")
    text = (tmp_path / "table.md").read_text(encoding="utf-8")
    assert "linear weights" in text
    assert "first 2 ratings" in text
