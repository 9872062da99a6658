"""Where a file could mean two things, the message names an option that settles it."""

import numpy as np
import pytest

from skcpm.datasets import read_ratings
from skcpm.exceptions import CPMWarning


@pytest.fixture
def read(write):
    """Read the given ratings of one item, or the given values of another column."""

    def read(ratings, *, column=None, values=(), **options):
        ratings = ratings.split(";")
        table = {"item": ["a"] * len(ratings), "rating": ratings}
        table |= {column: values} if column else {}
        lines = [table, *zip(*table.values(), strict=True)]
        return read_ratings(write("\n".join(map("\t".join, lines))), **options)

    return read


@pytest.mark.parametrize(
    "word", ["None", "NA", "null", "N/A", "nan", "#N/A", "-", "#REF!"]
)
def test_a_class_spelt_like_a_missing_value_is_asked_about(read, word):
    ratings = f"mild;{word};severe"
    with pytest.raises(ValueError, match=r"row 3, column 'rating'.*missing=.*labels="):
        read(ratings)
    assert read(ratings, labels=[word, "mild", "severe"]).y[1] == word
    assert read(ratings, missing=[]).y[1] == word
    with pytest.warns(CPMWarning, match="Left out row 3 with no rating"):
        assert read(ratings, missing=word).y.tolist() == ["mild", "severe"]


def test_lower_case_none_is_a_class(read):
    assert read("fear;none").labels == ["fear", "none"]


@pytest.mark.parametrize("word", ["", "NA", "NaN", "n/a", "#N/A", ".", "NULL", "<NA>"])
def test_a_missing_number_is_never_a_class(read, word):
    with pytest.warns(CPMWarning, match="Left out row 3"):
        ratings = read(f"1;{word};2")
    assert (ratings.y.tolist(), ratings.labels) == ([1, 2], [1, 2])
    assert ratings.warnings == ("Left out row 3 with no rating.",)


@pytest.mark.parametrize("odd", ["-99", "999", "don't know", "None", "3?", "inf"])
def test_an_odd_value_on_a_numeric_scale_is_asked_about(read, odd):
    with pytest.raises(ValueError, match=r"row 4.*missing=.*labels="):
        read(f"1;2;{odd};2")
    with pytest.warns(CPMWarning, match="row 4"):
        assert read(f"1;2;{odd};2", missing=[odd]).labels == [1, 2]
    assert str(read(f"1;2;{odd};2.0", labels=[1, 2, odd]).y[2]) == odd


@pytest.mark.parametrize("other", ["yes", "YES", "Yes.", "Ｙｅｓ"])
def test_two_spellings_of_a_class_are_asked_about(read, other):
    ratings = f"Yes;No;{other};Yes"
    with pytest.raises(ValueError, match=r"one class or two.*labels=\['No', 'Yes'\]"):
        read(ratings)
    assert read(ratings, labels=["No", "Yes"]).y.tolist() == ["Yes", "No", "Yes", "Yes"]
    assert read(ratings, labels=["No", "Yes", other]).y[2] == other


def test_labels_keep_their_order_and_refuse_a_stranger(read):
    assert read("high;low", labels=["low", "mid", "high"])["labels"] == [
        "low",
        "mid",
        "high",
    ]
    with pytest.raises(ValueError, match=r"'hihg' in row 2.*not one of the classes"):
        read("hihg;low", labels=["low", "high"])
    with pytest.raises(ValueError, match="each class once"):
        read("1;2", labels=[1, "1.0", 2])


@pytest.mark.parametrize(
    "ratings", ["joy;fear;joy,fear", "joy;fear;['joy', 'fear']", "1;3;1,3"]
)
def test_several_answers_in_a_cell_are_refused(read, ratings):
    with pytest.raises(ValueError, match=r"row 4.*several answers"):
        read(ratings)


def test_a_comma_before_three_digits_is_asked_about(read):
    with pytest.raises(ValueError, match=r"'1,250' in row 2.*decimal=','"):
        read("1,250;7")
    assert read("1,250;7", decimal=",").labels == [1.25, 7]
    assert read("1,250;7", decimal=".").labels == [7, 1250]
    assert read("1,250;0,5").labels == [0.5, 1.25]


def test_a_continuous_rating_needs_bins(read):
    ratings = "-1;-0.6;−0.21;0.2;0.199;0.6;1"
    with pytest.raises(ValueError, match=r"look continuous.*bins=5"):
        read(ratings)
    assert read(ratings, bins=5, bin_range=(-1, 1)).y.tolist() == [1, 2, 2, 4, 3, 5, 5]
    assert read(ratings, bins=[-1, 0, 1]).y.tolist() == [1, 1, 1, 2, 2, 2, 2]
    with pytest.raises(ValueError, match=r"-1 in row 2.* from 0 to 1"):
        read(ratings, bins=2, bin_range=(0, 1))


@pytest.mark.parametrize(
    ("bins", "bin_range"),
    [
        (5, None),
        (None, (0, 1)),
        (1, (0, 1)),
        (10**9, (0, 1)),
        (3, (1, 0)),
        ([0, 1], None),
        (2, (0, np.inf)),
        ([0, np.nan, 2], None),
    ],
)
def test_impossible_bins_are_refused(read, bins, bin_range):
    with pytest.raises(ValueError, match="bins="):
        read("1;1", bins=bins, bin_range=bin_range)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (["3", "3.0", "1e+05"], [3, 3, 100000]),
        (["12", "１２", "7"], [12, 12, 7]),
        (["1.1", "1.10", "1e5"], ["1.1", "1.10", "1e5"]),
        (["001", "002", "100"], ["001", "002", "100"]),
        ([str(2**70), str(2**70 + 1), "1"], [str(2**70), str(2**70 + 1), "1"]),
        ([str(2**55), str(2**55 + 1), "1.0"], [2**55, 2**55 + 1, 1]),
    ],
)
def test_ids_stay_distinct(read, written, expected):
    assert read("1;2;3", column="item", values=written).items.tolist() == expected


@pytest.mark.parametrize("ids", [["007", "7"], ["R1", "r1"]])
def test_ids_that_look_alike_are_asked_about(read, ids):
    options = {"column": "rater", "values": ids}
    with pytest.raises(ValueError, match="match_ids='loose'"):
        read("1;2", **options)
    assert read("1;2", match_ids="exact", **options).raters.tolist() == ids
    assert len(set(read("1;2", match_ids="loose", **options).raters)) == 1


@pytest.mark.parametrize(
    ("id_", "message"),
    [("", r"empty in row 3.*skip_rows=\[3\]"), ("1.23457E+17", "rounded")],
)
def test_a_lost_id_is_refused(read, id_, message):
    with pytest.raises(ValueError, match=message):
        read("1;2", column="item", values=["a", id_])


@pytest.mark.parametrize(
    "times",
    [
        ["10", "2", "9.5"],
        ["day 10", "Day 2", "day 9"],
        ["2024-02-01", "2023-12-31T10:00", "2024-01-05"],
        ["01/02/2024", "31/12/2023", "05/01/2024"],
        ["2/1/2024 9:00", "12/31/2023 9:00", "1/5/2024 9:00"],
    ],
)
def test_order_follows_time_and_not_the_alphabet(read, times):
    order = read("1;2;3", column="when", values=times, order="when").order
    assert order.argsort().tolist() == [1, 2, 0]


@pytest.mark.parametrize(
    "times",
    [
        ["01/02/2024", "02/01/2024", "03/03/2024"],
        ["pre", "post", "later"],
        ["1", "1", "about 2"],
    ],
)
def test_an_unsure_order_is_refused(read, times):
    with pytest.raises(ValueError, match="no sure place"):
        read("1;2;3", column="when", values=times, order="when")


@pytest.mark.parametrize("answers", [("1", "2"), ("agree", "disagree")])
def test_a_qualtrics_export_names_its_extra_header_rows(write, answers):
    a, b = answers
    path = write(
        f"id,Q1,Q2\nResponse,Good?,Bad?\n{{rid}},{{q1}},{{q2}}\np,{a},{b}\nq,{b},{a}\n"
    )
    with pytest.raises(ValueError, match=r"extra header row.*skip_rows=\[2, 3\]"):
        read_ratings(path, layout="items", rater="id")
    ratings = read_ratings(path, layout="items", rater="id", skip_rows=[2, 3])
    assert list(map(str, ratings.y)) == [a, b, b, a]
    assert "Left out 2 rows (2, 3), as asked." in ratings.notes


def test_a_row_of_totals_is_asked_about(write):
    path = write("item,t1,t2\nkind,1,2\ncruel,2,2\nmean,1,2\n")
    with pytest.raises(ValueError, match=r"summary.*skip_rows=\[4\].*skip_rows=\[\]"):
        read_ratings(path, rating="t*")
    assert len(read_ratings(path, rating="t*", skip_rows=[4]).y) == 2
    assert len(read_ratings(path, rating="t*", skip_rows=[]).y) == 3


TASKS = "item,rating,task\n" + "a,yes,logic\na,no,logic\nb,happy,mood\nb,sad,mood\n" * 4


def test_tasks_with_their_own_classes_are_not_pooled(write):
    with pytest.raises(ValueError, match=r"'task' divides.*where=\{'task': 'logic'\}"):
        read_ratings(write(TASKS))
    ratings = read_ratings(write(TASKS), where={"Task": "Mood"})
    assert ratings.labels == ["happy", "sad"]
    assert ratings.notes[0] == "Kept the 8 of 16 rows in which task is Mood."
    assert len(read_ratings(write(TASKS), labels=["yes", "no", "happy", "sad"]).y) == 16


def test_a_filter_that_matches_nothing_lists_the_values(write):
    with pytest.raises(ValueError, match=r"'mod' in column 'task'.*'logic', 'mood'"):
        read_ratings(write(TASKS), where={"task": ["logic", "mod"]})
    with pytest.raises(ValueError, match="no row in which task is logic and item is b"):
        read_ratings(write(TASKS), where={"task": "logic", "item": "b"})


def test_a_filter_does_not_lose_another_spelling_in_silence(write):
    with pytest.warns(CPMWarning, match="has 'Logic', 'logic'"):
        read_ratings(write(TASKS.replace("logic", "Logic", 1)), where={"task": "logic"})


def test_repeats_that_may_be_different_questions_are_pointed_out(write):
    path = write("rater,item,rating,scale,day\nr,a,1,warmth,1\nr,a,5,skill,1\n")
    assert "differ in column 'scale'" in read_ratings(path).notes[0]
    with pytest.warns(CPMWarning, match="recur in row 3"):
        read_ratings(path, order="day")


@pytest.mark.parametrize(
    "dates",
    [
        ["2024-01-02", "2024-02-01", "2024-03-04"],
        ["02.01.2024", "01.02.2024", "04.03.2024"],
        ["2 Jan 2024", "1 Feb 2024", "4 Mar 2024"],
    ],
)
def test_dates_count_days(read, dates):
    assert read("1;2;3", column="when", values=dates, order="when").order.tolist() == [
        0,
        30,
        62,
    ]


def test_a_missing_session_is_no_session_of_its_own(read):
    with pytest.raises(ValueError, match="'when' is empty in row 3"):
        read("1;2", column="when", values=["pre", "NA"], order="when")


@pytest.mark.parametrize("id_", ["NA", "#REF!"])
def test_an_id_that_may_mean_unknown_is_pointed_out(read, id_):
    with pytest.raises(ValueError, match="If it means unknown.*match_ids='exact'"):
        read("1;2", column="rater", values=["ann", id_])
    obeyed = read("1;2", column="rater", values=["ann", id_], match_ids="exact")
    assert obeyed.raters.tolist() == ["ann", id_]


def test_a_class_used_once_among_many_ratings_is_pointed_out(read):
    ratings = "joy;fear;" * 20 + "<b>joy</b>"
    with pytest.warns(CPMWarning, match="'<b>joy</b>' in row 42.* only once"):
        read(ratings)
    assert not read(ratings, labels=["joy", "fear", "<b>joy</b>"]).warnings
    assert not read("joy;fear;" * 20 + "pride").warnings


def test_a_rater_column_under_another_name_is_not_ignored_in_silence(read):
    assert "rater=" in read("1;2", column="annotator", values=["a", "b"]).notes[0]


def test_two_questions_in_two_sessions_are_pointed_out(write):
    rows = (f"r,a,1,{day},{scale}\n" for day in "12" for scale in ("warmth", "skill"))
    path = write("rater,item,rating,day,scale\n" + "".join(rows))
    assert "differ in column 'day', 'scale'" in read_ratings(path).notes[0]


def test_extra_headers_are_named_though_the_classes_are_given(write):
    path = write("rater,q1,q2\nWho?,Calm?,Busy?\nr,lo,mid\ns,hi,hi\nt,hi,hi\n")
    options = {"layout": "items", "labels": ["lo", "mid", "hi"]}
    with pytest.raises(ValueError, match=r"extra header.*skip_rows=\[2\]"):
        read_ratings(path, **options)
    assert len(read_ratings(path, skip_rows=[2], **options).y) == 6


@pytest.mark.parametrize(
    "times",
    [
        "2024/03/13 1:00:00 PM GMT+1;2024/03/11 1:00:00 AM GMT+1;2024/03/12 1:00:00 AM GMT+1",
        "Wed Mar 13 13:00:00 PDT 2024;Mon Mar 11 01:00:00 PDT 2024;"
        "Tue Mar 12 01:00:00 PDT 2024",
    ],
    ids=["Google Forms", "Mechanical Turk"],
)
def test_the_time_stamps_of_survey_tools_give_the_order(read, times):
    ratings = read("1;2;1", column="when", values=times.split(";"), order="when")
    assert ratings.order.tolist() == [2.5, 0, 1]


def test_float_noise_makes_no_class(read):
    assert read(f"0.3;{0.1 + 0.2};{1 / 3}").labels == [0.3, 1 / 3]


def test_minus_one_on_a_positive_scale_is_pointed_out(read):
    with pytest.raises(ValueError, match=r"missing=\[-1\].*labels=\[-1, 1, 2, 5\]"):
        read("1;2;-1;5")
    assert read("1;2;-1;5", labels=[-1, 1, 2, 5]).y.tolist() == [1, 2, -1, 5]
    assert not read("-1;0;1;2").warnings


def test_lists_of_slider_ratings_are_named_as_lists(read):
    with pytest.raises(ValueError, match="layout='lists'"):
        read("[70.5, 61, 80]", continuous=True)
    assert read("[70.5, 61]", continuous=True, layout="lists").y.tolist() == [70.5, 61]
