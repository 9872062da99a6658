"""The ways in which files hold several questions, and questions that pose as retests."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from skcpm.datasets import read_ratings
from skcpm.exceptions import CPMWarning
from skcpm.metrics import cpm_report, reliability_report, true_collision_probability

pytestmark = pytest.mark.filterwarnings("ignore::skcpm.exceptions.CPMWarning")
KEYS = ["question", "item", "rater"]


def study(shares, n_items=60, n_raters=3, seed=0, column="label"):
    """Return unrelated yes-or-no questions in long form, and each item's probability."""
    rng = np.random.default_rng(seed)
    parts = []
    for question, share in shares.items():
        p = rng.beta(share / 2, (1 - share) / 2, n_items).round(3).repeat(n_raters)
        item, rater = np.divmod(np.arange(len(p)), n_raters)
        ids = {"item": [f"i{i}" for i in item], "rater": [f"r{r}" for r in rater]}
        parts.append(
            pd.DataFrame(
                {column: question, **ids, "rating": rng.binomial(1, p), "p": p}
            )
        )
    return pd.concat(parts, ignore_index=True)


LONG = study({"fear": 0.3, "joy": 0.5, "joy_mild": 0.4})
WIDE = LONG.pivot(index=["item", "rater"], columns="label", values="rating")
SETS = (
    WIDE.apply(lambda row: list(row.index[row == 1]), axis=1)
    .rename("rating")
    .reset_index()
)
ITEMS = LONG.drop_duplicates(["label", "item"])[["label", "item", "p"]]
SCORES = ITEMS.pivot(index="item", columns="label", values="p")
DECISIONS = (SCORES > 0.5).astype(int)


def spread(index, columns, name):
    table = LONG.pivot(index=index, columns=columns, values="rating")
    return table.set_axis([name.format(*c) for c in table], axis=1).reset_index()


def joined(sign):
    return SETS.assign(rating=SETS.rating.map(sign.join)).to_csv(index=False)


FILES = {
    "column": (LONG.to_csv(index=False), {"question": "label"}),
    "column beside raters": (
        LONG.pivot(index=["label", "item"], columns="rater", values="rating").to_csv(),
        {"question": "label", "layout": "raters"},
    ),
    "columns": (WIDE.to_csv(), {"layout": "questions"}),
    "columns with a prefix": (
        WIDE.add_prefix("has ").assign(seconds=1.5).to_csv(),
        {"pattern": "has {question}"},
    ),
    "rater first": (
        spread("item", ["rater", "label"], "{}_{}").to_csv(index=False),
        {"layout": "raters", "pattern": "{rater}_{question}"},
    ),
    "item last": (
        spread("rater", ["label", "item"], "{}_{}").to_csv(index=False),
        {"layout": "items", "pattern": "{question}_{item}"},
    ),
    "json lists": (SETS.to_json(orient="records"), {"layout": "multilabel"}),
    "python lists": (SETS.to_csv(index=False), {"layout": "multilabel"}),
    **{
        f"joined by {s!r}": (joined(s), {"layout": "multilabel"})
        for s in (",", "; ", " ")
    },
}


@pytest.mark.parametrize(("text", "options"), FILES.values(), ids=FILES)
def test_every_layout_gives_the_same_ratings(write, text, options):
    ratings = read_ratings(write(text), **options)
    found = ratings.to_frame().set_index(KEYS).rating.to_dict()
    expected = LONG.rename(columns={"label": "question"}).set_index(KEYS).rating
    assert found == expected.to_dict()
    assert ratings.warnings == ()
    assert "3 questions" in repr(pickle.loads(pickle.dumps(ratings)))


PREDICTIONS = {
    "rows": (ITEMS, {"proba": "p"}),
    "rows under another name": (
        ITEMS.rename(columns={"label": "emotion"}),
        {"proba": "p"},
    ),
    "columns": (SCORES, {}),
    "columns with a prefix": (SCORES.add_prefix("p_"), {}),
    "named": (SCORES.add_prefix("p_").join(DECISIONS), {"proba": "p_{question}"}),
    "starred": (SCORES.add_prefix("p_").join(DECISIONS), {"proba": "p_*"}),
    "listed": (SCORES, {"proba": list(SCORES)}),
    "by class": (SCORES.add_suffix(":1").join((1 - SCORES).add_suffix(":0")), {}),
    "mapping": (
        pd.DataFrame({"scores": SCORES.to_dict("index")}).rename_axis("item"),
        {},
    ),
}


@pytest.mark.parametrize(("table", "options"), PREDICTIONS.values(), ids=PREDICTIONS)
def test_predictions_are_joined_by_question(table, options):
    ratings = read_ratings(WIDE, layout="questions")
    report = cpm_report(**ratings.with_predictions(table.iloc[::-1], **options))
    brier = (2 * (LONG.rating - LONG.p) ** 2).groupby(LONG.label).mean()
    assert report.to_frame().brier.to_dict() == approx(brier.to_dict())


def test_a_questions_own_column_is_the_probability_of_yes():
    ratings = read_ratings(WIDE.map(["no", "yes"].__getitem__), layout="questions")
    assert ratings.with_predictions(SCORES).y_proba["yes"].sum() == approx(LONG.p.sum())


def test_predictions_in_the_ratings_own_file():
    ratings = read_ratings(LONG, question="label").with_predictions(proba="p")
    assert ratings.y_proba[1].tolist() == approx(LONG.p.tolist())
    table = WIDE.join(SCORES.add_prefix("p_"))
    ratings = read_ratings(table, layout="questions", ignore="p_*")
    ratings = ratings.with_predictions(proba="p_{question}")
    assert ratings.y_proba[1].sum() == approx(LONG.p.sum())


LISTS = DECISIONS.apply(lambda row: list(row.index[row == 1]), axis=1)
ANSWERS = {
    "rows": ITEMS.assign(gpt=(ITEMS.p > 0.5) * 1)
    .drop(columns="p")
    .rename(columns={"label": "question"}),
    "columns": DECISIONS.add_prefix("gpt_").assign(retries=np.arange(60) % 2),
    "words": DECISIONS.add_prefix("gpt_").map(["No", "Yes"].__getitem__),
    "lists": LISTS.to_frame("gpt").assign(reason="it reads so"),
    "joined": LISTS.map(",".join).to_frame("gpt"),
}


@pytest.mark.parametrize("table", ANSWERS.values(), ids=ANSWERS)
def test_answers_are_joined_by_question(table):
    ratings = read_ratings(SETS, layout="multilabel").with_answers(table)
    assert list(ratings.answers) == ["gpt"]
    expected = DECISIONS.stack()[
        list(zip(ratings.items, ratings.questions, strict=True))
    ]
    assert ratings.answers.gpt.astype(int).tolist() == expected.tolist()


def test_a_second_file_must_say_which_question_it_is_for():
    ratings = read_ratings(WIDE, layout="questions")
    with pytest.raises(ValueError, match="does not say which of the questions"):
        ratings.with_predictions(SCORES[["joy"]].set_axis(["p"], axis=1), proba="p")
    with pytest.warns(CPMWarning, match="nothing for 'fear'"):
        ratings = ratings.with_predictions(SCORES.drop(columns="fear"))
    assert cpm_report(**ratings).to_frame().reason.notna().tolist() == [
        True,
        False,
        False,
    ]


def test_a_question_with_no_yes_keeps_its_row():
    ratings = read_ratings(WIDE.assign(awe=0), layout="questions")
    frame = cpm_report(**ratings.with_predictions(SCORES.assign(awe=0.1))).to_frame()
    assert frame.reason["awe"].startswith("Every rating is 0")
    ratings = read_ratings(SETS, layout="multilabel", labels=["awe", *WIDE])
    assert reliability_report(**ratings).to_frame().reason.notna().sum() == 1


@pytest.mark.parametrize(
    "labels", [["no", "yes", "low", "mid", "high"], {"grade": ["low", "mid", "high"]}]
)
def test_each_question_is_read_on_its_own_scale(labels):
    table = pd.DataFrame({"item": np.arange(72) // 2, "safe": ["no", "no", "yes"] * 24})
    table["grade"] = ["low", "mid", "mid", "high", "high", "high"] * 12
    ratings = read_ratings(table, layout="questions", labels=labels)
    report = reliability_report(**ratings, weights={"grade": "linear"})
    assert report["safe"].design["labels"] == ["no", "yes"]
    assert report["grade"].weighted_true_cp == approx(2 / 3)


def test_an_empty_list_is_no_and_a_null_is_no_answer(write):
    def read(*fields, **options):
        records = [{"item": 1, "rater": k, "rating": v} for k, v in enumerate(fields)]
        return read_ratings(
            write(json.dumps(records)), layout="multilabel", **options
        ).y

    assert read(["a"], [], None).tolist() == [1, 0]
    with pytest.raises(
        ValueError, match="no label, and no empty list either, in row 2"
    ):
        read(["a"], None)
    assert read(["a"], None, missing=[]).tolist() == [1, 0]
    assert read(["a"], None, missing=[""]).tolist() == [1]
    assert read("a", "", missing=[""]).tolist() == [1]
    assert read("a, b", "c", labels=["a, b", "c"]).tolist() == [1, 0, 0, 1]


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (
            SETS.assign(rating="joy,fear"),
            {"layout": "multilabel", "labels": ["joy"]},
            "has 'fear'",
        ),
        (
            SETS.assign(rating=["joy", "Joy"] * 90),
            {"layout": "multilabel"},
            "one label or two",
        ),
        (SETS, {}, "layout='multilabel'"),
        (WIDE, {"layout": "questions", "question": "joy"}, "leave out question="),
        (
            WIDE.assign(topic=np.arange(180) // 3 % 4),
            {"layout": "questions"},
            "ignore=.'topic'",
        ),
        (WIDE.assign(session=1), {"layout": "questions"}, "'session' has the name of"),
        (WIDE.assign(ms=range(180)), {"layout": "questions"}, "'ms' has 180 different"),
        (
            SETS.assign(a="joy", b=""),
            {"layout": "multilabel", "rating": ["a", "b"]},
            "no label",
        ),
        (LONG, {"question": "lable"}, "did you mean 'label'"),
        (LONG, {"question": "item", "item": "item"}, "two roles"),
        (
            WIDE.assign(fear=["x", 1, 0, 0] * 45),
            {"layout": "questions"},
            "question 'fear'",
        ),
    ],
)
def test_a_doubt_is_refused_with_its_cause(table, options, message):
    with pytest.raises(ValueError, match=message):
        read_ratings(table, **options)


def test_two_spellings_of_a_question_are_merged_only_on_request():
    table = LONG.assign(label=LONG.label.mask(LONG.index == 0, "Fear"))
    with pytest.raises(ValueError, match="'Fear', 'fear'.*match_ids"):
        read_ratings(table, question="label")
    ratings = read_ratings(table, question="label", match_ids="loose")
    assert list(ratings.questions).count("fear") == 180


def test_a_single_measure_does_not_pool_questions():
    with pytest.raises(TypeError, match="one question"):
        true_collision_probability(**read_ratings(WIDE, layout="questions"))


UNLIKE = study({"a": 0.2, "b": 0.7}).drop(columns="p")
UNRELATED = study({"a": 0.5, "b": 0.5}, n_items=100).drop(columns="p")
VOTES = pd.crosstab([UNLIKE.label, UNLIKE["item"]], UNLIKE.rating).add_prefix("n_")


@pytest.mark.parametrize(
    ("table", "options", "cause"),
    [
        (UNLIKE, {}, "class shares differ"),
        (UNLIKE.drop(columns="rater"), {}, "class shares differ"),
        (
            UNLIKE.pivot(index=["label", "item"], columns="rater", values="rating"),
            {"layout": "raters"},
            "class shares differ",
        ),
        (VOTES, {"layout": "counts", "rating": "n_*"}, "class shares differ"),
        (
            UNLIKE.assign(rating=UNLIKE.rating + np.arange(360) / 999),
            {"continuous": True},
            "class shares differ",
        ),
        (UNRELATED, {}, "agree with themselves far less"),
        (UNRELATED.drop(columns="rater"), {}, "agree far less"),
    ],
)
def test_questions_are_not_taken_for_retests(table, options, cause):
    with pytest.raises(
        ValueError, match=f"{cause}.*question='label'.*sessions after all"
    ):
        read_ratings(table, **options)
    assert set(read_ratings(table, question="label", **options).questions) == {"a", "b"}


def test_sessions_that_differ_are_read_once_they_are_named():
    table = UNLIKE.assign(label=UNLIKE.label.map({"a": 1, "b": 2}))
    with pytest.raises(ValueError, match="order='label'"):
        read_ratings(table)
    assert len(read_ratings(table, order="label").y) == 360


@pytest.mark.parametrize("seed", range(5))
def test_sessions_and_what_follows_from_an_answer_are_not_refused(seed):
    rng, first = (
        np.random.default_rng(seed),
        study({1: 0.5}, seed=seed, column="session"),
    )
    second = first.assign(session=2, rating=rng.binomial(1, first.p))
    table = pd.concat([first, second], ignore_index=True).drop(columns="p")
    table["sure"] = rng.binomial(2, 0.2 + 0.6 * table.rating)
    table["trial"] = pd.factorize(table["item"])[0] + 60 * table.session
    assert "'session'" in read_ratings(table).notes[-1]
    read_ratings(table.drop(columns="rater"))
