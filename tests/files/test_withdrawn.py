"""An answer that its tool marks as withdrawn is no rating. Other columns mark nothing."""

import json

import pandas as pd
import pytest

from skcpm.datasets import read_ratings

TABLE = pd.DataFrame(
    {"rater": list("aabb"), "item": [1, 2] * 2, "rating": [1, 2, 3, 4]}
)
MARKED = {
    "Label Studio": {"was_cancelled": [False, True, False, True]},
    "Argilla": {"status": ["submitted", "draft", "submitted", "discarded"]},
    "Argilla drafts": {"status": ["submitted", "draft"] * 2, "user_id": 1},
    "Prodigy": {"answer": ["accept", "ignore", "accept", "reject"]},
    "Prodigy rejects": {"answer": ["accept", "reject"] * 2, "_view_id": "choice"},
    "MTurk": {"AssignmentStatus": ["Approved", "Rejected", "Submitted", "Rejected"]},
    "MTurk retyped": {"assignment status": ["Paid", "rejected.", "", "REJECTED"]},
    "Appen": {"_tainted": ["false", "true", "", "true"]},
    "Qualtrics": {"Status": ["IP Address", "Survey Preview", "Imported", "Spam"]},
    "Qualtrics codes": {"Status": [0, 1, 16, 2], "ResponseId": list("wxyz")},
    "Qualtrics channel": {"DistributionChannel": ["anonymous", "preview"] * 2},
}


@pytest.mark.parametrize("name", MARKED)
def test_a_marker_leaves_rows_out_unless_it_is_named_in_where(name):
    table, (column, values) = (
        TABLE.assign(**MARKED[name]),
        next(iter(MARKED[name].items())),
    )
    ratings = read_ratings(table)
    assert ratings.y.tolist() == [1, 3]
    assert f"Left out 2 rows (2, 4), whose {column!r}" in ratings.notes[0]
    assert name.split()[0] in ratings.notes[0]
    assert read_ratings(table, where={column: values}).y.tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize(
    "column",
    [
        {"status": ["draft", "published", "discarded", "draft"]},
        {"status": ["draft", "submitted"] * 2},
        {"Status": [0, 1, 0, 1]},
        {"answer": ["accept", "reject"] * 2},
        {"tainted": [True, False] * 2},
        {"decision": ["Approved", "Rejected"] * 2},
        {"meta": [{"was_cancelled": True}] * 4},
    ],
)
def test_a_marker_needs_the_tools_own_name_and_values(column):
    assert read_ratings(TABLE.assign(**column)).y.tolist() == [1, 2, 3, 4]


def test_in_the_rating_itself_only_the_skip_is_a_marker():
    table = TABLE.assign(answer=["accept", "reject", "ignore", "reject"], _view_id="x")
    assert read_ratings(table, rating="answer").y.tolist() == [
        "accept",
        *["reject"] * 2,
    ]
    labels = ["accept", "reject", "ignore"]
    assert len(read_ratings(table, rating="answer", labels=labels).y) == 4


def test_a_file_of_nothing_but_previews_is_refused():
    table = TABLE.assign(Status="Survey Preview")
    with pytest.raises(ValueError, match=r"where=\{'Status': \['Survey Preview'\]\}"):
        read_ratings(table)
    assert len(read_ratings(table, where={"Status": ["Survey Preview"]}).y) == 4


def test_a_nested_marker_speaks_for_its_own_answer(write):
    def said(value, status):
        return {"value": value, "status": status, "user_id": "u"}

    records = [
        {"item": 1, "t1": said("x", "submitted"), "t2": said("y", "discarded")},
        {"item": 2, "t1": said("y", "draft"), "t2": said("x", "submitted")},
    ]
    ratings = read_ratings(write(json.dumps(records)), rating=["t1.value", "t2.value"])
    assert ratings.y.tolist() == [["x", None], [None, "x"]]


def test_each_vote_in_a_list_has_its_own_marker():
    table = pd.DataFrame(
        {
            "tone.responses": [["x", "y"], ["y", "x"]],
            "tone.responses.users": [["u", "v"], ["u", "v"]],
            "tone.responses.status": [
                ["submitted", "draft"],
                ["discarded", "submitted"],
            ],
        }
    )
    names = {"rating": "tone.responses", "rater": "tone.responses.users"}
    ratings = read_ratings(table, layout="lists", **names)
    assert (ratings.y.tolist(), ratings.raters.tolist()) == (["x", "x"], ["u", "v"])


@pytest.mark.parametrize("rating", ["Q*", None])
def test_a_surveys_own_columns_are_no_items(rating):
    table = pd.DataFrame(
        {"ResponseId": list("abc"), "Status": [1, 0, 0], "Q1": [1, 2, 3]}
    )
    table = table.assign(Q1_DO_1=[2, 1, 2], Q2=[3, 2, 1], Q2_4_TEXT="so")
    ratings = read_ratings(table, layout="items", rater="ResponseId", rating=rating)
    assert ratings.y.tolist() == [2, 2, 3, 1]


def test_a_person_in_two_prodigy_data_sets_is_one_rater():
    ids = ["study-ann", "study-bob", "study-2-ann", "study-2-bob"]
    table, names = TABLE.assign(_annotator_id=ids), {"rater": "_annotator_id"}
    assert read_ratings(table, **names).raters.tolist() == ["ann", "bob"] * 2
    assert read_ratings(table, **names, match_ids="exact").raters.tolist() == ids
    times = ["2024-01-01_10-00-30", "2024-01-02_11-15-30"] * 2
    assert (
        read_ratings(TABLE.assign(_annotator_id=times), **names).raters.tolist()
        == times
    )
