"""--by, and the diagnosis that the command always makes."""

import pytest

LONG = "rater,item,rating,topic\n" + "".join(
    f"{rater},{item},{rating},{topic}\n"
    for item, topic, ratings in [("i1", 10, "aa"), ("i2", 9, "ab"), ("i3", "", "bb")]
    for rater, rating in zip("xy", ratings, strict=True)
)
PREDICTIONS = "item,p_a,p_b,source\ni1,1,0,web\ni2,0.5,0.5,web\ni3,0.9,0.1,book\n"


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        (LONG, ""),
        ("item,topic,x,y\ni1,10,a,a\ni2,9,a,b\ni3,,b,b\n", "--layout raters"),
        (
            "item,Topic,a,b\ni1,10,2,0\ni2,9,1,1\ni3,,0,2\n",
            "--layout counts --rating *",
        ),
    ],
)
def test_every_layout_gives_the_same_subgroups(skcpm, text, flags):
    report = skcpm(f"reliability r.csv --json --by topic {flags}", r=text).json()
    table = report["tables"]["by"]
    assert table["subgroup"] == [9, 10, "(missing)"]
    assert table[report["settings"]["by"]] == [0, 1, 1]


def test_versions_that_are_equal_as_numbers_stay_apart(skcpm):
    text = LONG.replace(",10\n", ",1.10\n").replace(",9\n", ",1.1\n")
    table = skcpm("reliability r.csv --json --by topic", r=text).json()["tables"]["by"]
    assert table["subgroup"] == ["1.1", "1.10", "(missing)"]


def test_the_column_may_be_in_the_second_file(skcpm):
    report = skcpm("score r.csv p.csv --json --by source", r=LONG, p=PREDICTIONS).json()
    table = report["tables"]["by"]
    assert table["subgroup"] == ["book", "web"]
    assert table["brier"] == pytest.approx([2 * 0.9**2, 0.25])
    assert report["tables"]["items"]["item"][0] == "i3"


def test_raters_named_in_the_header_can_be_subgroups(skcpm):
    wide = "item,x,y\ni1,a,a\ni2,a,b\ni3,b,b\n"
    line = "score r.csv p.csv --json --layout raters --by rater source"
    names = skcpm(line, r=wide, p=PREDICTIONS).json()["tables"]["by"]["subgroup"]
    assert names == ["x / book", "x / web", "y / book", "y / web"]


@pytest.mark.parametrize(
    ("name", "message"), [("topik", "did you mean 'topic'"), ("rating", "mislead")]
)
def test_a_wrong_column_is_explained(skcpm, name, message):
    outcome = skcpm(f"score r.csv p.csv --by {name}", r=LONG, p=PREDICTIONS)
    assert outcome.status == 1
    assert message in outcome.err
    assert "--by" in outcome.err


def test_judges_are_reported_by_subgroup(skcpm):
    answers = "item,llm,source\ni1,a,web\ni2,a,web\ni3,a,book\n"
    line = "judge r.csv a.csv --json --answers llm --by source"
    table = skcpm(line, r=LONG, a=answers).json()["tables"]["by"]
    rows = zip(table["judge"], table["subgroup"], table["agreement"], strict=True)
    assert {name: value for judge, name, value in rows if judge == "llm"} == {
        "book": 0,
        "web": 0.75,
    }


def test_items_with_no_id_are_named_by_their_row_in_the_file(skcpm):
    votes = "task,a,b,p_a,p_b\nx,2,0,1,0\ny,2,0,0.9,0.1\ny,0,2,0.9,0.1\n"
    line = "score r.csv --json --layout counts --rating a b --proba p_* --where task=y"
    assert skcpm(line, r=votes).json()["tables"]["items"]["item"] == ["row 4", "row 3"]
