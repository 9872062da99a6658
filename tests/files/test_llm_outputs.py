"""Log-probabilities, top tokens and words, as language models return them."""

import json
from math import log

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skcpm.datasets import read_ratings
from skcpm.exceptions import CPMWarning

YES = [0.9, 0.2, 0.6, 0.45]
ITEMS = pd.DataFrame({"item": range(4)})


def ratings(classes=("Yes", "No")):
    return read_ratings(ITEMS.assign(rating=np.resize(classes, 4)))


def top(p):
    """A tenth of the probability goes to another word, and Yes has two spellings."""
    shares = {"Yes": 0.6 * p, " yes": 0.3 * p, "▁No": 0.9 * (1 - p), "The": 0.1}
    return {token: log(share) for token, share in shares.items()}


def listed(p):
    return [{"token": token, "logprob": value} for token, value in top(p).items()]


def reply(p):
    """The answer is the second of four tokens, and the last is a class too."""
    said = "Yes" if p > 0.5 else "No"
    other = [{"token": t, "logprob": v} for t, v in [("**", -0.01), ("No", -9)]]
    places = [("**", -0.01, other), (said, log(max(p, 1 - p)), listed(p))]
    places += [("**", -0.01, other), (" no", -0.1, listed(0.01))]
    keys = ("token", "logprob", "top_logprobs")
    return {"content": [dict(zip(keys, place, strict=True)) for place in places]}


FORMS = {
    "one class": (lambda p: {"logprob_No": log(1 - p)}, "logprob_No"),
    "each class": (lambda p: {"lp_no": log(1 - p) - 1, "lp_yes": log(p) - 1}, "lp_*"),
    "the chosen class": (
        lambda p: {
            "gold": "No",
            "answer": "Yes" if p > 0.4 else "No",
            "logprob": log(p if p > 0.4 else 1 - p),
        },
        "logprob",
    ),
    "a mapping": (lambda p: {"top": top(p)}, "top"),
    "a mapping's keys": (lambda p: {"top": top(p)}, "top.*"),
    "a column for each token": (
        lambda p: {f"t.{k}": v for k, v in top(p).items()},
        "t.*",
    ),
    "a list": (lambda p: {"top": listed(p)}, "top"),
    "a list's field": (lambda p: {"top": listed(p)}, "top.logprob"),
    "by token id": (
        lambda p: {"top": dict(zip("1234", listed(p), strict=True))},
        "top",
    ),
    "by place": (lambda p: {"top": [{"\n": -0.1, "A": -3.0}, top(p)]}, "top"),
    "two lists": (lambda p: {"tokens": [*top(p)], "lp": [*top(p).values()]}, "lp"),
    "one token": (lambda p: {"top": [{"token": "Yes", "logprob": log(p)}]}, "top"),
    "a whole reply": (reply, "content"),
    "a reply": (reply, "content.top_logprobs"),
    "a reply's chosen tokens": (reply, "content.logprob"),
}


@pytest.mark.parametrize("kind", ["json", "csv", "parquet"])
@pytest.mark.parametrize(("form", "name"), FORMS.values(), ids=FORMS)
def test_every_form_gives_the_probability_that_it_was_made_from(
    write, form, name, kind
):
    records = [{"item": k} | form(p) for k, p in enumerate(YES)]
    table = pd.DataFrame(records)
    saved = {
        "json": lambda: json.dumps(records),
        "csv": table.to_csv,
        "parquet": table.to_parquet,
    }
    scored = ratings().with_predictions(write(saved[kind]()), log_proba=name)
    assert_allclose(scored.y_proba["Yes"], YES)


def test_a_class_that_is_not_among_the_top_tokens_gets_nothing():
    file = ITEMS.assign(top=[{"Yes": -0.1, "So": -3}, {"No": -0.01}] * 2)
    scored = ratings().with_predictions(file, log_proba="top")
    assert scored.y_proba["Yes"].tolist() == [1, 0, 1, 0]


@pytest.mark.parametrize("value", [np.inf, "high"])
def test_a_tokens_value_that_is_no_number_is_not_passed_over(value):
    with pytest.raises(ValueError, match="row 1 is no log-probability"):
        ratings().with_predictions(
            ITEMS.assign(t=[{"Yes": value, "No": -1}] * 4), log_proba="t"
        )


def test_the_tokens_of_a_reply_are_no_alternatives():
    file = ITEMS.assign(tokens=[["Yes", "."]] * 4, token_logprobs=[[-0.2, -0.01]] * 4)
    file["top"] = list(map(top, YES))
    with pytest.raises(ValueError, match=r"more than 1.*log_proba="):
        ratings().with_predictions(file, log_proba="token_logprobs")
    assert_allclose(
        ratings().with_predictions(file, log_proba="top").y_proba["Yes"], YES
    )


def test_a_lone_log_probability_is_not_read_as_log_odds():
    file = ITEMS.assign(p_Yes=np.log(YES))
    with pytest.raises(ValueError, match="log_proba='p_Yes'.*'logit_Yes'"):
        ratings().with_predictions(file, logits="p_Yes")
    assert_allclose(
        ratings().with_predictions(file, log_proba="p_Yes").y_proba["Yes"], YES
    )
    odds = ratings().with_predictions(
        ITEMS.assign(logit_Yes=log(1 / 3)), logits="logit_Yes"
    )
    assert_allclose(odds.y_proba["Yes"], 0.25)


@pytest.mark.parametrize(
    ("wrong", "right", "convert"),
    [
        ("log_proba", "proba", np.array),
        ("logits", "proba", np.array),
        ("proba", "log_proba", np.log),
        ("log_proba", "logits", lambda p: np.log(p) + 5),
    ],
)
@pytest.mark.parametrize("as_mapping", [False, True])
def test_the_wrong_kind_of_number_is_refused(wrong, right, convert, as_mapping):
    columns = pd.DataFrame({"Yes": convert(YES), "No": convert(1 - np.array(YES))})
    file = (
        ITEMS.assign(p=columns.to_dict("records"))
        if as_mapping
        else ITEMS.join(columns)
    )
    with pytest.raises(ValueError, match=f" {right}="):
        ratings().with_predictions(file, **{wrong: "*"})
    assert_allclose(
        ratings().with_predictions(file, **{right: "*"}).y_proba["Yes"], YES
    )


def test_the_chosen_class_alone_is_not_enough_for_three():
    file = ITEMS.assign(token=list("abca"), logprob=-0.1)
    with pytest.raises(ValueError, match="chosen class alone"):
        ratings(list("abc")).with_predictions(file, log_proba="logprob")


@pytest.mark.parametrize("words", [("pos", "neg"), ("A", "B")])
def test_tokens_that_are_no_class_need_a_map(words):
    tops = [dict(zip(words, np.log([p, 1 - p]), strict=True)) for p in YES]
    table, file = ratings(["positive", "negative"]), ITEMS.assign(top=tops)
    with pytest.raises(ValueError, match="answer_map="):
        table.with_predictions(file, log_proba="top")
    meanings = dict(zip(words, ["positive", "negative"], strict=True))
    scored = table.with_predictions(file, log_proba="top", answer_map=meanings)
    assert_allclose(scored.y_proba["positive"], YES)


def test_a_token_that_only_starts_like_a_class_can_be_mapped_to_nothing():
    file = ITEMS.assign(top=[{"N": log(0.4), "Yes": log(0.3), "No": log(0.3)}] * 4)
    with pytest.raises(ValueError, match="map them to nothing"):
        ratings().with_predictions(file, log_proba="top")
    scored = ratings().with_predictions(file, log_proba="top", answer_map={"N": None})
    assert_allclose(scored.y_proba, 0.5)


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"p_Yes": [0.9, None, 0.6, 0.4], "p_No": [0.1, None, 0.4, 0.6]}, {}),
        ({"Yes": [1, "NA", 2, 3]}, {"logits": "Yes"}),
        (
            {"top": [top(0.5), {"Sorry": -0.1}, top(0.5), top(0.5)]},
            {"log_proba": "top"},
        ),
        ({"top": [top(0.5), None, top(0.5), top(0.5)]}, {"log_proba": "top"}),
        ({"s": [["Yes", "No"], [], ["Yes"] * 2, ["No"] * 2]}, {"samples": "s"}),
    ],
)
def test_a_blank_prediction_leaves_its_item_out_by_name(columns, options):
    file = ITEMS.assign(**columns)
    own = read_ratings(file.assign(rating=["Yes", "No"] * 2))
    for table, source in ((ratings(), file), (own, None)):
        with pytest.warns(CPMWarning, match="item '1' .*no prediction"):
            scored = table.with_predictions(source, **options)
        assert scored.items.tolist() == [0, 2, 3]


@pytest.mark.parametrize(
    ("classes", "answers"),
    [
        ([1, 0], [True, False]),
        (["yes", "no"], ["TRUE", "false"]),
        ([True, False], [1, 0]),
        ([True, False], ["Yes", "No"]),
        (["yes", "no"], ["**Yes**", '"no".']),
    ],
)
def test_a_judges_spelling_is_matched_to_the_classes(classes, answers):
    table = ratings(classes)
    found = table.with_answers(ITEMS.assign(gpt=answers * 2)).answers["gpt"]
    assert found.tolist() == list(map(str, table.y))


@pytest.mark.parametrize(
    "words", [["PASS", "FAIL"], ["Verdict: yes", "Verdict: no"], [1, 0]]
)
def test_a_column_of_other_words_is_never_dropped_with_only_a_note(words):
    file = ITEMS.assign(gpt="Yes", other=words * 2)
    with pytest.warns(CPMWarning, match="no answers from 'other'.*answer_map="):
        ratings().with_answers(file)
    for options in ({}, {"answers": "other"}):
        with pytest.raises(ValueError, match="answer_map="):
            ratings().with_answers(file.drop(columns="gpt"), **options)
    meanings = dict(zip(words, ["yes", "no"], strict=True))
    found = ratings().with_answers(file, answer_map=meanings).answers["other"]
    assert found.tolist() == ["Yes", "No"] * 2


def test_a_map_leads_to_classes_or_to_no_answer():
    file = ITEMS.assign(gpt=["ok", "unsure"] * 2)
    with pytest.raises(ValueError, match="'good' is not one of the classes"):
        ratings().with_answers(file, answer_map={"ok": "good"})
    found = (
        ratings().with_answers(file, answer_map={"ok": "Yes", "unsure": None}).answers
    )
    assert found["gpt"].fillna("").tolist() == ["Yes", ""] * 2


def test_two_records_of_one_row_are_told_apart(write):
    runs = [{"id": 0, "epoch": 1, "say": "Yes"}, {"id": 0, "epoch": 2, "say": "No"}]
    path, names = (
        write(json.dumps({"runs": runs})),
        {"item": "runs.id", "answers": "runs.say"},
    )
    with pytest.raises(
        ValueError, match=r"\(record 1\) and 1 \(record 2\).*'runs.epoch'"
    ):
        read_ratings(ITEMS[:1].assign(rating="Yes")).with_answers(path, **names)
    found = read_ratings(ITEMS[:1].assign(rating="Yes")).with_answers(
        path, judge="runs.epoch", **names
    )
    assert found.answers.to_numpy().tolist() == [["Yes", "No"]]
