"""Several questions in one call: each gets its ordinary report, with joint intervals."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GroupKFold

from skcpm import cross_val_report
from skcpm._stats.jackknife import QuestionLevel
from skcpm.exceptions import CPMWarning
from skcpm.metrics import (
    QuestionsReport,
    compare_predictions,
    continuous_report,
    cpm_report,
    judge_report,
    load_report,
    reliability_report,
)
from skcpm.model_selection import compare_models, rating_learning_curve
from skcpm.plot import JudgeDisplay, QuestionsDisplay, save_html

pytestmark = pytest.mark.filterwarnings("ignore::skcpm.exceptions.CPMWarning")
SHARES = {"rare": 0.15, "even": 0.5, "common": 0.85}


@pytest.fixture(scope="module")
def rows():
    """Three yes-or-no questions on 90 items by 3 raters, shuffled."""
    rng = np.random.default_rng(0)
    parts = []
    for question, share in SHARES.items():
        p = rng.beta(share, 1 - share, 90).repeat(3)
        ids = {"item": np.arange(270) // 3, "rater": np.arange(270) % 3}
        parts.append(
            pd.DataFrame({"q": question, **ids, "p": p, "y": rng.binomial(1, p)})
        )
    frame = pd.concat(parts, ignore_index=True)
    return frame.iloc[[0, 270, 540, *rng.permutation(np.r_[1:270, 271:540, 541:810])]]


def ids(rows):
    return {"raters": rows.rater, "items": rows["item"]}


CALLS = {
    "reliability": lambda r, **k: reliability_report(r.y, **ids(r), **k),
    "cpm": lambda r, **k: cpm_report(
        r.y, np.c_[1 - r.p, r.p], diagnose=True, **ids(r), **k
    ),
    "slider": lambda r, **k: continuous_report(
        r.y, r.p, by=r["item"] % 2, **ids(r), **k
    ),
    "models": lambda r, **k: compare_predictions(
        r.y, {"true": r.p, "timid": r.p / 2 + 0.25}, **ids(r), **k
    ),
    "judges": lambda r, **k: judge_report(
        r.y, pd.DataFrame({"a": (r.p > 0.5) * 1, "b": (r.p > 0.1) * 1}), **ids(r), **k
    ),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_a_question_gets_the_report_on_its_rows_at_the_joint_level(rows, call):
    report = call(rows, questions=rows.q, confidence_level=0.94)
    assert list(report) == list(SHARES)
    for question in SHARES:
        alone = call(rows[rows.q == question], confidence_level=QuestionLevel(0.98))
        assert type(report[question]) is type(alone)
        pd.testing.assert_frame_equal(report[question].to_frame(), alone.to_frame())
        for name, table in alone.tables.items():
            stacked = report.tables[name]
            assert (stacked.question == question).sum() == len(table)


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_it_is_stored_and_saved_whole(rows, call, tmp_path):
    rows = rows.assign(y=rows.y.where(rows.q != "rare", 0))
    report = call(rows, questions=rows.q)
    report.save(tmp_path / "r.json")
    assert load_report(tmp_path / "r.json") == report
    assert pickle.loads(pickle.dumps(report)) == report
    for ending in ("tex", "md", "csv"):
        report.save(tmp_path / f"r.{ending}")
        assert all(q in (tmp_path / f"r.{ending}").read_text() for q in SHARES)
    assert str(report).isascii()
    assert "Question even" in report.details()
    assert "Bonferroni's correction for 3 questions" in report.methods()


def test_the_frame_has_each_questions_measures_and_intervals(rows):
    report = CALLS["cpm"](rows, questions=rows.q)
    frame = report.to_frame()
    assert frame.index.tolist() == list(SHARES)
    own = rows[rows.q == "even"]
    assert frame.loc["even", "brier"] == approx(2 * ((own.y - own.p) ** 2).mean())
    low, high = CALLS["cpm"](own).epsilon_interval
    assert (
        frame.loc["even", "epsilon_low"]
        < low
        < high
        < frame.loc["even", "epsilon_high"]
    )
    judged = CALLS["judges"](rows, questions=rows.q).to_frame()
    assert judged.index.names == ["question", "judge"]
    assert len(judged) == 6


def test_a_fixed_answer_for_each_question_is_not_better_than_a_rater(rows):
    fixed = {"fixed": (rows.q == "common") * 1}
    frame = judge_report(rows.y, fixed, questions=rows.q, **ids(rows)).to_frame()
    assert not frame.verdict.isin(["better", "as good"]).any()


def test_a_question_that_cannot_be_analysed_keeps_its_row(rows):
    rows = rows.assign(y=rows.y.where(rows.q != "rare", 0))
    rows = rows.assign(p=rows.p.where(rows.q != "common", 7.0))
    with pytest.warns(CPMWarning, match="Not analysed: common"):
        report = cpm_report(rows.y, rows.p, questions=rows.q, **ids(rows))
    frame = report.to_frame()
    assert frame.epsilon.notna().tolist() == [False, True, False]
    assert frame.reason["rare"].startswith("Every rating is 0")
    assert "rare (not analysed)" in str(report)
    with pytest.raises(KeyError, match="could not be analysed. Every rating"):
        report["rare"]
    with pytest.raises(KeyError, match="no question 'odd'"):
        report["odd"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"questions": ["a", "b"]}, "questions has 2 values for 810 rows"),
        ({"questions": [None] * 810}, "questions is missing"),
        ({"items": [1, 2]}, "items has 2 rows"),
        ({"cluster": "rater"}, "^cluster must be one of"),
        ({"labels": {"odd": [0, 1]}}, "no row has the question 'odd'"),
        ({"confidence_level": 95}, "confidence_level must lie"),
    ],
)
def test_a_fault_of_the_whole_call_is_an_error(rows, change, message):
    with pytest.raises(ValueError, match=message):
        reliability_report(rows.y, **ids(rows) | {"questions": rows.q} | change)


def test_rows_in_another_order_are_noticed(rows):
    with pytest.raises(ValueError, match="same index in a different order"):
        reliability_report(rows.y, questions=rows.q.sort_index(), **ids(rows))


def test_each_question_has_its_own_scale():
    y = [["no", "no"], ["yes", "yes"], ["no", "yes"]] * 12
    y += [["low", "mid"], ["mid", "high"], ["high", "high"]] * 12
    questions = ["safe"] * 36 + ["quality"] * 36
    options = {
        "labels": {"quality": ["low", "mid", "high"]},
        "weights": {"quality": "linear"},
    }
    report = reliability_report(y, questions=questions, **options)
    assert report["safe"].design["labels"] == ["no", "yes"]
    assert report["safe"].weighted_true_cp is None
    assert report["quality"].weighted_true_cp == approx(2 / 3)

    nan, third = np.nan, 1 / 3
    padded = [[0.5, 0.5, nan]] * 36 + [[third] * 3] * 36
    # The sorted classes of all questions are high, low, mid, no and yes.
    spread = [[0, 0, 0, 0.5, 0.5]] * 36 + [[third] * 3 + [0, 0]] * 36
    named = pd.DataFrame(spread, columns=["high", "low", "mid", "no", "yes"]).iloc[
        :, ::-1
    ]
    for proba in (padded, spread, named):
        frame = cpm_report(y, proba, questions=questions).to_frame()
        assert frame.brier.tolist() == approx([1 / 2, 2 / 3])


def test_counts_and_categories_of_questions():
    votes = [[2, 0], [1, 1], [0, 2], [2, 0]] * 10 + [[2, 0]] * 5
    questions = pd.Categorical([1] * 40 + [2] * 5, categories=[3, 2, 1])
    frame = reliability_report(votes, from_counts=True, questions=questions).to_frame()
    assert frame.index.tolist() == [2, 1]
    assert frame.true_cp.tolist() == approx([np.nan, 0.75], nan_ok=True)


def test_a_warning_of_every_question_is_given_once(rows):
    few = rows[rows["item"] < 12]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        report = reliability_report(few.y, questions=few.q, **ids(few))
    assert [str(w.message) for w in caught] == list(report.warnings)
    assert [f.code for f in report.findings].count("few_items") == 1


def test_the_forest_plot_and_the_page(rows, tmp_path):
    report = CALLS["judges"](rows, questions=rows.q.replace("rare", "<b>$x"))
    display = QuestionsDisplay.from_report(report, measure="agreement")
    drawn = display.errorbars_["b"].lines[0].get_xdata()
    assert list(drawn) == approx(report.to_frame().xs("b", level=1).agreement.tolist())
    with pytest.raises(TypeError, match="cannot show a JudgeReport"):
        QuestionsDisplay.from_report(report["even"])
    with pytest.raises(TypeError, match="pass report.question."):
        JudgeDisplay.from_report(report)
    save_html(report, tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert "<figure>" in page
    assert "<b>" not in page


@pytest.mark.parametrize("model", [LogisticRegression(), LinearRegression()])
def test_cross_validation_fits_a_model_for_each_question(rows, model):
    X = rows[["q", "rater", "item", "p"]]
    report = cross_val_report(model, X, rows.y, question_column="q")
    assert isinstance(report, QuestionsReport)
    own = rows[rows.q == "rare"]
    alone = cross_val_report(model, own[["rater", "item", "p"]], own.y)
    assert report["rare"].epsilon == approx(alone.epsilon)
    as_array = cross_val_report(model, X.drop(columns="q"), rows.y, questions=rows.q)
    pd.testing.assert_frame_equal(as_array.to_frame(), report.to_frame())


def test_a_learning_curve_for_each_question(rows):
    X, options = (
        rows[["q", "item", "p"]],
        {"axes": ["items"], "fractions": [0.5], "cv": 2},
    )
    report = rating_learning_curve(
        DummyClassifier(), X, rows.y, question_column="q", **options
    )
    assert report.tables["curve"].question.unique().tolist() == list(SHARES)
    assert "What to collect\n  - rare: " in str(report)
    assert QuestionsReport.from_json(report.to_json()) == report


class Spy(ClassifierMixin, BaseEstimator):
    tested = []  # noqa: RUF012

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X):
        self.tested.append(set(X["name"]))
        return np.full((len(X), len(self.classes_)), 1 / len(self.classes_))


@pytest.mark.parametrize("cv", [3, GroupKFold(3)])
def test_all_questions_share_the_folds_of_items(rows, cv):
    rows = rows[(rows.q != "rare") | (rows["item"] % 4 > 0)]  # An uneven design.
    y = rows.y.astype(object).where(rows.q != "even", rows.y.map({0: "no", 1: "yes"}))
    X = rows[["q", "rater", "item"]].assign(name=rows["item"])
    Spy.tested.clear()
    models = {"spy": Spy(), "shares": DummyClassifier()}
    report = compare_models(models, X, y, question_column="q", cv=cv)
    assert report.to_frame().index.names == ["question", "model"]
    even, common, rare = (Spy.tested[k : k + 3] for k in (0, 3, 6))
    assert even == common
    assert rare == [{item for item in fold if item % 4} for fold in even]


def test_joint_intervals_reach_further_on_the_side_of_a_long_tail(rows):
    frame = CALLS["cpm"](rows, questions=rows.q).to_frame()
    own = CALLS["cpm"](rows[rows.q == "even"])
    assert np.mean(own.interval("brier")) == approx(own.brier)
    even = frame.loc["even"]
    assert (even.brier_low + even.brier_high) / 2 > even.brier + 1e-4


def test_raters_at_chance_come_before_any_warning():
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=400)
    y = truth[:, None] ^ (rng.random((400, 3)) < 0.1)
    y[200:] = rng.integers(2, size=(200, 3))
    answers = {"judge": np.where(np.arange(400) % 4, truth, np.nan)}
    with pytest.warns(CPMWarning, match="no answer"):
        report = judge_report(y, answers, questions=np.repeat(["a", "b"], 200))
    for text in str(report), report._repr_html_(), str(report["b"]):
        assert text.index("raters are not shown") < text.index("Warnings")
    assert str(report["a"]).index("Warnings") < str(report["a"]).index("judge is")


def test_a_question_with_untypical_repeats_says_so_in_the_verdict_and_caption(tmp_path):
    rng = np.random.default_rng(0)
    p, is_hard = rng.random(2000), np.arange(2000) < 1000
    y = 1.0 * (rng.random((2000, 2)) < p[:, None])
    y[is_hard & (abs(p - 0.5) > 0.3), 1] = np.nan
    report = cpm_report(y, p, questions=np.where(is_hard, "hard", "all"))
    assert "On hard, the estimates are only about" in " ".join(str(report).split())
    report.save(tmp_path / "table.tex")
    assert "On hard: The estimates are about" in (tmp_path / "table.tex").read_text()


def test_the_forest_plot_shades_each_questions_margin(rows):
    report = CALLS["judges"](rows, questions=rows.q)
    bars = QuestionsDisplay.from_report(report).ax_.containers[-1]
    expected = [-0.15 * report[question].rater_kappa for question in report]
    assert [bar.get_width() for bar in bars] == approx(expected)


def test_a_question_with_no_estimate_is_not_passed_over():
    rng = np.random.default_rng(0)
    signal, noise = rng.normal(size=(200, 1)), rng.normal(size=(200, 2))
    y = np.r_[3 * signal + noise, signal + noise, signal * [1, -1] + noise]
    with pytest.warns(CPMWarning, match="differ more than"):
        report = continuous_report(y, questions=np.repeat([*"abc"], 200))
    assert report._verdict().startswith(
        "There is no estimate for c. Of the others, agreement is highest on a"
    )


def test_the_verdict_names_the_questions_to_recalibrate():
    rng = np.random.default_rng(0)
    p = rng.uniform(size=1000)
    y, q = rng.binomial(1, p[:, None], (1000, 3)), np.r_[p[:500], p[500:] / 3]
    questions = np.repeat(["fair", "low"], 500)
    report = cpm_report(y, np.c_[1 - q, q], questions=questions, diagnose=True)
    assert "Recalibrating would help on low:" in report._verdict()
