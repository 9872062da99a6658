"""Judges that must not pass, judges that give scores, and raters who spoil the bar."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.metrics import confusion_matrix

from skcpm.metrics import judge_report, load_report
from skcpm.plot import save_html

pytestmark = pytest.mark.filterwarnings("ignore::skcpm.exceptions.CPMWarning")
PASS = ("better", "as good")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def row_of(y, answers, **options):
    return judge_report(y, {"judge": answers}, **options).to_frame().loc["judge"]


def printed(report):
    return " ".join(str(report).split())


def reads(rng, ill, sensitivity, specificity, n_readers):
    chance = np.where(ill, sensitivity, 1 - specificity)[:, None]
    return (rng.random((len(ill), n_readers)) < chance).astype(int)


def likert(rng, truth, noise, n_raters=3):
    scores = truth[:, None] + rng.normal(0, noise, (len(truth), n_raters))
    return np.clip(np.rint(scores), 1, 5).astype(int)


def long_form(y):
    items, raters = np.divmod(np.arange(y.size), y.shape[1])
    return y.ravel(), {"items": items, "raters": raters}


@pytest.mark.parametrize("sensitivity", [0, 0.15])
def test_missing_most_disease_is_worse_despite_more_agreement(rng, sensitivity):
    ill = rng.random(2000) < 0.1
    row = row_of(
        reads(rng, ill, 0.7, 0.88, 5), reads(rng, ill, sensitivity, 1, 1)[:, 0]
    )
    assert row["advantage_low"] > 0
    assert row["verdict"] == "worse"
    assert "too seldom" in row["reason"]


def test_a_more_sensitive_model_is_not_worse(rng):
    ill = rng.random(2000) < 0.06
    row = row_of(reads(rng, ill, 0.53, 0.92, 8), reads(rng, ill, 0.83, 0.83, 1)[:, 0])
    assert row["advantage_high"] < 0
    assert row["verdict"] != "worse"


@pytest.mark.parametrize(("noise", "weights"), [(1.2, None), (0.4, "quadratic")])
def test_a_coin_does_not_pass(rng, noise, weights):
    y = likert(rng, rng.normal(3.4, 0.7, 1000), noise)
    assert row_of(y, rng.choice([3, 4], 1000), weights=weights)["verdict"] not in PASS


@pytest.mark.parametrize("is_named", [True, False])
def test_spammers_do_not_lower_the_bar(rng, is_named):
    truth = rng.integers(3, size=(600, 1))
    care = np.array([0.9] * 7 + [0] * 3 + [0.7, 1])
    said = np.where(
        rng.random((600, 12)) < care, truth, rng.integers(3, size=(600, 12))
    )
    y, ids, answers = (
        said[:, :10],
        {},
        pd.DataFrame(said[:, 10:], columns=["poor", "good"]),
    )
    if is_named:
        y, ids = long_form(y)
        answers = answers.take(ids["items"])
    report = judge_report(y, answers, **ids)
    poor = report.to_frame().loc["poor"]
    assert poor["kappa_advantage_low"] > 0
    assert report.to_frame()["verdict"].to_dict() == {
        "good": "better",
        "poor": "undecided",
    }
    assert ("raters 7, 8, 9" if is_named else "number 8, 9, 10") in poor["reason"]
    assert ("Flagged 3 raters" in printed(report)) == is_named
    assert report.design["n_ratings"] == 6000


def test_spammers_are_found_in_a_matrix_with_gaps(rng):
    truth = rng.integers(3, size=(600, 1))
    care = np.array([0.9] * 7 + [0] * 3 + [0.7])
    said = np.where(
        rng.random((600, 11)) < care, truth, rng.integers(3, size=(600, 11))
    )
    y = np.where(rng.random((600, 10)) < 0.5, said[:, :10], np.nan)
    assert "number 8, 9, 10" in row_of(y, said[:, 10])["reason"]


def test_sorted_votes_are_not_taken_for_raters(rng):
    p = rng.beta(1, 1, 600)
    y = np.sort(rng.random((600, 12)) < p[:, None], axis=1)
    person = rng.random(600) < p
    assert row_of(y, person, margin=0.3)["verdict"] in PASS


def test_skipping_half_the_items_earns_no_pass(rng):
    truth, easy = rng.integers(2, size=1000), rng.random(1000) < 0.5
    y = truth[:, None] ^ (rng.random((1000, 3)) < 0.1)
    row = row_of(y, np.where(easy, truth, np.nan))
    assert row["kappa_advantage_low"] > 0
    assert row["verdict"] == "undecided"
    assert "missing answers counted as disagreements" in row["reason"]
    assert (
        row_of(y, np.where(np.arange(1000) % 50, truth, np.nan))["verdict"] == "better"
    )


def test_answering_only_where_raters_disagree_is_not_testable():
    y = [[0, 0], [1, 1], [0, 1], [1, 0]] * 20 + [[0, 0], [1, 1]] * 40
    row = row_of(y, [0, 1, 0, 1] * 20 + [None] * 80)
    assert (row["rater_kappa"], row["verdict"]) == (approx(0), "not testable")
    assert row["reason"].startswith("On the items that it answered")


def test_skipping_most_of_a_rare_class_earns_no_pass(rng):
    ill = rng.random(6000) < 0.05
    is_skipped = ill & (rng.random(6000) < 0.7)
    row = row_of(reads(rng, ill, 0.8, 0.995, 3), np.where(is_skipped, np.nan, ill))
    assert row["n_missing"] < 0.05 * 6000
    assert row["kappa_advantage_low"] > 0
    assert row["verdict"] == "undecided"


def test_raters_at_chance_set_no_bar_and_the_report_says_so_first(rng):
    y = rng.permuted(np.tile([1, 2, 3, 4, 5], (500, 1)), axis=1)[:, :3]
    report = judge_report(y, {"judge": rng.integers(1, 6, 500)})
    assert report.to_frame().loc["judge", "verdict"] == "not testable"
    assert str(report).split("\n\n")[1].startswith("The raters are not shown to agree")


def test_a_question_where_raters_are_at_chance_comes_first(rng):
    y = likert(rng, rng.normal(3, 1, 400), 0.5, 4)
    y[200:] = rng.permuted(np.tile([1, 2, 3, 4, 5], (200, 1)), axis=1)[:, :4]
    report = judge_report(
        y[:, :3], {"j": y[:, 3]}, questions=np.repeat(["a", "b"], 200)
    )
    assert "On b, the raters are not shown to agree" in str(report).split("j is")[0]


@pytest.mark.parametrize(
    "options", [{}, {"raters": [0, 1] * 20}, {"by": [0] * 20 + [1] * 20}]
)
def test_with_one_rater_an_item_a_judge_still_gets_its_kappa(options, tmp_path):
    answers = {"judge": [0, 1, 1, 1] * 10, "exact": [0, 0, 1, 1] * 10}
    report = judge_report([0, 0, 1, 1] * 10, answers, **options)
    assert report.to_frame()["kappa"].tolist() == approx([1, 0.5])
    assert set(report.to_frame()["verdict"]) == {"not testable"}
    assert "No judged item was rated by two people" in printed(report)
    save_html(report, tmp_path / "page.html")


@pytest.mark.parametrize("options", [{}, {"weights": "linear"}, {"continuous": True}])
def test_ratings_that_are_all_alike_are_not_testable(options):
    report = judge_report([[1, 1]] * 40, {"judge": [1] * 40}, **options)
    assert "not testable" in printed(report)


@pytest.mark.parametrize(
    ("alpha", "n_votes"), [([1, 1], 3), ([0.5] * 3, 5), ([0.3] * 7, 4)]
)
def test_the_raters_own_majority_is_not_testable(rng, alpha, n_votes):
    p = rng.dirichlet(alpha, 400)
    votes = rng.multinomial(n_votes, p)
    judges = {"vote": votes.argmax(axis=1), "best": p.argmax(axis=1)}
    found = judge_report(votes, judges, from_counts=True).to_frame()
    assert found["verdict"].to_dict() == {"vote": "not testable", "best": "better"}
    assert "majority vote" in found.loc["vote", "reason"]
    assert found.loc["vote", "kappa"] > found.loc["best", "kappa"]


def tie_broken(rng, truth, error):
    y = truth[:, None] ^ (rng.random((len(truth), 3)) < error)
    votes = np.eye(2)[y]
    votes[y[:, 0] == y[:, 1], 2] = 0
    return votes.sum(axis=1)


def test_under_a_tie_breaker_kappa_is_that_of_the_first_ratings():
    # Items with (2, 1) votes began with a disagreement, so half of them with each class.
    votes = np.repeat([[2, 0], [0, 2], [2, 1], [1, 2]], [60, 60, 30, 10], axis=0)
    answers = np.repeat([0, 1, 0, 0], [60, 60, 30, 10])
    report = judge_report(votes, {"judge": answers}, from_counts=True)
    assert report.to_frame()[["kappa", "rater_kappa"]].iloc[0].tolist() == approx(
        [0.75, 0.5]
    )
    assert report.tables["classes"]["rater_agreement"].tolist() == approx([0.75, 0.75])
    assert report.tables["classes"]["agreement"].tolist() == approx([1, 0.75])


def test_under_a_tie_breaker_a_rater_is_compared_with_the_second_rating():
    # Each of three raters is in each place equally often.
    first = np.repeat(
        [[0, 0, -1], [1, 1, -1], [0, 0, 1], [0, 1, 1]], [30, 30, 10, 10], axis=0
    )
    y = np.vstack([first[:, list(order)] for order in permutations(range(3))])
    ratings, ids = long_form(np.where(y < 0, np.nan, y))
    report = judge_report(ratings, {"judge": y.max(axis=1)[ids["items"]]}, **ids)
    table = report.tables["raters"]
    assert table["kappa_with_others"].tolist() == approx([0.5] * 3)
    assert table["kappa"].tolist() == approx([0.75] * 3)


def test_a_label_that_a_tie_breaker_settled_is_not_testable(rng):
    votes = tie_broken(rng, rng.integers(2, size=500), 0.2)
    assert "majority" in row_of(votes, votes.argmax(axis=1), from_counts=True)["reason"]
    # Raters this good would hardly ever outvote the true label.
    votes = tie_broken(rng, rng.integers(2, size=300), 0.02)
    assert row_of(votes, votes.argmax(axis=1), from_counts=True)["verdict"] in PASS


def test_a_true_label_is_not_accused_where_only_one_rater_errs(rng):
    truth = rng.integers(2, size=1000)
    y = truth[:, None] ^ (rng.random((1000, 3)) < [0.002, 0.002, 0.3])
    y = y[(y != truth[:, None]).sum(axis=1) < 2]
    assert row_of(y, np.median(y, axis=1))["verdict"] == "better"


@pytest.mark.parametrize("options", [{"weights": "quadratic"}, {"continuous": True}])
def test_the_raters_own_mean_or_median_is_not_testable(rng, options):
    truth = rng.normal(3, 0.9, 400)
    y = likert(rng, truth, 0.8, 5)
    judges = {
        "mean": y.mean(axis=1).round(2),
        "median": np.median(y, axis=1),
        "true": truth,
    }
    if "weights" in options:
        judges["rounded"] = y.mean(axis=1).round()
    verdicts = judge_report(y, judges, **options).to_frame()["verdict"]
    assert verdicts.pop("true") == "better"
    assert set(verdicts) == {"not testable"}


def test_a_judge_that_is_one_of_the_raters_is_not_testable(rng):
    y = likert(rng, rng.normal(3, 0.9, 200), 0.7, 4)
    assert "rating number 2 of each item" in row_of(y, y[:, 1])["reason"]
    ratings, ids = long_form(y)
    row = row_of(ratings, y[ids["items"], 1], **ids)
    assert row["verdict"] == "not testable"
    assert "the answers of rater 1" in row["reason"]


@pytest.mark.parametrize(("weights", "power"), [("linear", 1), ("quadratic", 2)])
@pytest.mark.parametrize("step", [1, 25])
def test_a_fraction_earns_the_credit_of_its_distance(rng, weights, power, step):
    truth = rng.normal(3, 0.9, 300)
    y, mean = likert(rng, truth, 0.7), likert(rng, truth, 0.4).mean(axis=1)
    row = row_of(step * y, step * mean, weights=weights)
    miss = np.mean(np.abs(mean[:, None] - y) ** power)
    shuffled = np.mean(np.abs(mean[:, None] - y.ravel()) ** power)
    assert row["agreement"] == approx(1 - miss / 4**power)
    assert row["kappa"] == approx(1 - miss / shuffled)
    assert row["n_invalid"] == 0


def test_a_fraction_lies_between_two_rows_of_a_matrix_of_weights():
    weights = [[1, 0.8, 0], [0.8, 1, 0.4], [0, 0.4, 1]]
    row = row_of([[1, 1], [2, 3]], [1.25, 2.5], weights=weights)
    assert row["agreement"] == approx((0.95 + 0.7) / 2)


def test_a_fraction_without_weights_is_refused():
    with pytest.raises(ValueError, match='such as 1.5.*weights="quadratic"'):
        row_of([[1, 1], [2, 3]], [1.5, 3])


def test_retests_of_unnamed_raters_are_refused():
    with pytest.raises(ValueError, match="pass raters and items"):
        row_of([1, 2], [1, 2], y_retest=[1, 2])


@pytest.mark.parametrize(("origin", "unit"), [(0, 1), (1e6, 1e-3)])
def test_on_a_slider_kappa_is_lins_concordance(rng, origin, unit, tmp_path):
    truth = rng.normal(50, 15, 200)
    y, x = truth[:, None] + rng.normal(0, 8, (200, 3)), truth + rng.normal(3, 3, 200)
    (own, shared), (_, theirs) = np.cov(x.repeat(3), y.ravel(), bias=True)
    ratings, ids = long_form(origin + unit * y)
    answers = {
        "judge": origin + unit * x.repeat(3),
        "mean": np.full(600, origin + 50 * unit),
    }
    report = judge_report(ratings, answers, continuous=True, by=ids["items"] % 2, **ids)
    row = report.to_frame().loc["judge"]
    assert row["kappa"] == approx(
        2 * shared / (own + theirs + (x.mean() - y.mean()) ** 2)
    )
    assert row["rater_kappa"] == approx(1 - y.var(axis=1, ddof=1).mean() / y.var())
    assert row["correlation"] == approx(np.corrcoef(x, y.mean(axis=1))[0, 1])
    assert report.to_frame()["verdict"].tolist() == ["better", "worse"]
    report.save(tmp_path / "report.json")
    assert str(load_report(tmp_path / "report.json")) == str(report)
    save_html(report, tmp_path / "page.html")


def test_on_a_slider_a_reply_that_is_no_number_misses_by_the_range():
    y = [[0, 0], [10, 10], [0, 0], [10, 10], [5, 5]]
    row = row_of(y, [0, "10", 0, "Sorry", None], continuous=True)
    assert row[["n_invalid", "n_missing"]].tolist() == [1, 1]
    assert row["kappa"] == approx(1 - 100 / (3 * 50 + 100))


@pytest.mark.parametrize("weights", [None, "quadratic"])
def test_a_harsh_judge_reads_as_harsh(rng, weights):
    truth = rng.normal(3.3, 0.9, 1000)
    y, harsh = likert(rng, truth, 0.7), likert(rng, truth - 1.3, 0.6, 1)[:, 0]
    report = judge_report(y, {"judge": harsh}, weights=weights)
    row = report.to_frame().loc["judge"]
    assert row["offset"] == approx(harsh.mean() - y.mean())
    assert row["correlation"] == approx(np.corrcoef(harsh, y.mean(axis=1))[0, 1])
    assert "scores them lower" in printed(report)
    assert "recode" not in printed(report)


def test_classes_with_no_order_have_no_offset():
    assert "offset" not in row_of([["a", "b"], ["c", "c"]], ["a", "c"])


def test_the_confusion_table_counts_ratings_by_answer(rng):
    y = likert(rng, rng.normal(3, 1, 100), 0.7, 4)
    table = judge_report(y[:, :3], {"judge": y[:, 3]}).tables["confusion"]
    found = table.pivot(index="answer", columns="rating", values="n_ratings").fillna(0)
    assert (found == confusion_matrix(y[:, 3].repeat(3), y[:, :3].ravel())).all(
        axis=None
    )


def test_real_stories_get_no_verdict_where_raters_agree_by_chance(real_data):
    folder = real_data / "hanna_stories"
    rows = pd.read_csv(folder / "ratings.csv").merge(
        pd.read_csv(folder / "answers.csv")
    )
    found = {
        name: row_of(
            own["rating"], own["ChatGPT"], items=own["item"], weights="quadratic"
        )
        for name, own in rows.groupby("criterion")
        if name in ("CH", "CX")
    }
    measures = ["rater_kappa", "offset", "correlation"]
    assert found["CH"][measures].tolist() == approx([-0.055, -1.68, 0.56], abs=0.005)
    assert found["CH"]["verdict"] == "not testable"
    assert "scores them lower" in found["CX"]["reason"]


def test_a_judge_that_keeps_to_the_middle_is_not_told_to_lower_a_threshold():
    rng = np.random.default_rng(0)
    y = np.clip(np.rint(rng.normal(rng.normal(3, 0.6, (500, 1)), 1, (500, 3))), 1, 5)
    report = judge_report(y, {"j": rng.normal(3, 0.2, 500)}, weights="quadratic")
    assert "near the typical rating" in report.to_frame().loc["j", "reason"]


def test_the_majority_of_three_then_five_does_not_pass(rng):
    p = rng.dirichlet([0.5] * 3, 400)
    votes = rng.multinomial(3, p)
    votes += rng.multinomial(2 * (votes.max(axis=1) < 3), p)
    assert row_of(votes, p.argmax(axis=1), from_counts=True)["verdict"] == "better"
    assert "majority" in row_of(votes, votes.argmax(axis=1), from_counts=True)["reason"]


def test_a_copy_of_the_first_column_does_not_pass_under_a_tie_breaker(rng):
    y = 1.0 * (rng.random((300, 3)) < rng.random((300, 1)))
    y[y[:, 0] == y[:, 1], 2] = np.nan
    assert "answers of rating number 1 of" in row_of(y, y[:, 0])["reason"]
