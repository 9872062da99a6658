"""One study, laid out in every way, gives the agreement worked out by hand."""

import pytest

from skcpm.datasets import read_ratings
from skcpm.exceptions import CPMWarning
from skcpm.metrics import true_collision_probability

# Ann rates a as 1, 1 and b as 1, 2. Bob rates a as 2, 2, and b once, as 1.
STUDY = {
    ("ann", "a", 1, 1), ("ann", "a", 2, 1), ("ann", "b", 1, 1), ("ann", "b", 2, 2),
    ("bob", "a", 1, 2), ("bob", "a", 2, 2), ("bob", "b", 1, 1),
}  # fmt: skip
LAYOUTS = {
    "long": (
        "who,what,day,score\n"
        + "".join(f"{r},{i},{d},{y}\n" for r, i, d, y in sorted(STUDY)),
        {"rater": "who", "item": "what", "order": "day", "rating": "score"},
    ),
    "repeats": (
        "rater,item,t1,t2\nann,a,1,1\nann,b,1,2\nbob,a,2,2.0\nbob,b,1,\n",
        {"rating": ["t1", "t2"]},
    ),
    "raters": (
        ",item,day,ann,bob\n0,a,1,1,2\n1,b,1,1,1\n2,a,2,1,2\n3,b,2,2,NA\n",
        {"layout": "raters", "order": "day"},
    ),
    "items": (
        "rater,day,age,a,b\nann,1,30,1,1\nbob,1,41,2,1\nann,2,30,1,2\nbob,2,41,2\n",
        {"layout": "items", "order": "day", "ignore": "age"},
    ),
    "items with repeats": (
        "rater,age,a_t1,b_t1,a_t2,b_t2\nann,30,1,1,1,2\nbob,41,2,1,2,\n",
        {"layout": "items", "pattern": "{item}_t{order}"},
    ),
    "raters with repeats": (
        "item,ann pre,ann post,bob pre,bob post\na,1,1,2,2\nb,1,2,1,\n",
        {"layout": "raters", "pattern": "{rater} {order}"},
    ),
}


@pytest.mark.parametrize(("text", "options"), LAYOUTS.values(), ids=LAYOUTS)
def test_every_layout_gives_the_same_study(write, text, options):
    ratings = read_ratings(write(text), **options)
    frame = ratings.to_frame()
    assert list(frame) == ["rater", "item", "order", "rating"]
    assert sorted(frame.itertuples(index=False, name=None)) == sorted(STUDY)
    assert frame["rating"].dtype.kind == "i"
    assert true_collision_probability(**ratings) == pytest.approx(2 / 3)
    assert repr(ratings) == "<RatingTable: 7 ratings, 2 raters, 2 items; classes 1, 2>"


@pytest.mark.parametrize(
    ("header", "labels", "classes"),
    [
        ("no,yes", None, ["no", "yes"]),
        ("n_1,n_2", None, [1, 2]),
        ("-1,-2", None, [-1, -2]),
        ("10,20", None, [10, 20]),
        ("x,y", ["no", "yes"], ["no", "yes"]),
        ("votes_no,votes_yes", ["yes", "maybe", "no"], ["no", "yes"]),
    ],
)
def test_counts_are_read_by_class(write, header, labels, classes):
    path = write(f"item,{header}\na,3,\nb,1,1.0\n")
    ratings = read_ratings(path, layout="counts", rating="*", labels=labels)
    low, high = classes
    assert ratings.y[classes].to_numpy().tolist() == [[3, 0], [1, 1]]
    assert sorted(ratings.to_frame()["rating"]) == sorted([low] * 4 + [high])
    assert true_collision_probability(**ratings) == 0.5


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("item,no,yes\na,0.25,0.75\n", "0.25 in row 2, column 'no'.*Multiply shares"),
        ("item,no,yes\na,1,-1\n", "-1 in row 2, column 'yes'"),
        ("item,no,yes\na,1,many\n", "'many' in row 2, column 'yes' is not a number"),
        ("item,no,yes,total\na,1,2,3\n", "'total' is the sum"),
        ("item;no;yes\na;1.000;2\nb;998;4\n", "thousands separator"),
        ("item,no,yes\na,1,2000000000\n", "limit"),
    ],
)
def test_what_is_not_a_count_is_refused(write, text, message):
    with pytest.raises(ValueError, match=message):
        read_ratings(write(text), layout="counts", rating="*")


def test_an_item_with_no_votes_is_named(write):
    with pytest.warns(CPMWarning, match="row 3 with no rating"):
        read_ratings(write("item,no,yes\na,1,2\nb,0,0\n"), layout="counts", rating="*")


def test_an_item_can_be_keyed_by_several_columns(write):
    path = write("doc,line,rating\n1,11,a\n1,11,a\n11,1,a\n11,1,b\n")
    ratings = read_ratings(path, item=["doc", "line"], group="doc")
    assert true_collision_probability(**ratings) == 0.5
    assert ratings.to_frame()["item"].tolist() == ["(1, 11)"] * 2 + ["(11, 1)"] * 2
    assert ratings.groups.tolist() == [1, 1, 11, 11]


def test_the_raters_can_be_ignored(write):
    ratings = read_ratings(
        write("rater,item,rating\nr,a,1\nr,a,1\ns,a,2\n"), rater=False
    )
    assert true_collision_probability(**ratings) == pytest.approx(1 / 3)


def test_weights_never_take_the_alphabet_for_the_scale(write):
    path = write("item,rating\na,low\na,mid\nb,high\nb,high\n")
    with pytest.raises(ValueError, match="labels"):
        true_collision_probability(**read_ratings(path), weights="linear")
    ratings = read_ratings(path, labels=["low", "mid", "high"])
    assert true_collision_probability(**ratings, weights="linear") == 0.75


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (
            "rater,age,a,b\nr,30,1,2\ns,41,2,1\n",
            {"layout": "items"},
            "'age' .*ignore=.'age'",
        ),
        ("name,ann,bob\nx,1,2\ny,2,1\n", {"layout": "raters"}, "'name' .* item="),
        ("rater,Wave,a,b\nr,1,1,2\nr,2,2,1\n", {"layout": "items"}, "'Wave' .* order="),
        ("1,2\n2,1\n1,1\n", {"layout": "raters"}, "looks like ratings.*header_row="),
        (
            "rater,a,a\nr,1,1\n",
            {"layout": "items"},
            "Several columns are called 'a'.*pattern=",
        ),
        ("rater,face,t1,t2\nr,a,1,1\n", {"rating": "t*"}, "no column 'item'"),
        ("item,t1,t2\na,1,1\n", {"rating": ["t1", "T1"]}, "'t1' twice"),
        (
            "item,t1,t2,day\na,1,1,1\n",
            {"rating": "t*", "order": "day"},
            "leave out order=",
        ),
        ("item,no,yes\na,1,1\n", {"layout": "counts"}, "rating=.*'no', 'yes'"),
        ("item,rating\na,1\n", {"rater": "item"}, "two roles"),
        ("item,rating\na,1\n", {"item": "rating"}, "two roles"),
        ("item,rating\na,\n", {}, "hold no rating"),
        ("item,rating\na,1\n", {"pattern": "{item}"}, "needs layout="),
        (
            "rater,a1\nr,1\n",
            {"layout": "items", "pattern": "{item}{order}"},
            "between them",
        ),
    ],
)
def test_a_wrong_layout_is_refused(write, text, options, message):
    with pytest.raises(ValueError, match=message):
        read_ratings(write(text), **options)


def test_remarks_and_empty_columns_in_a_wide_table_are_named(write):
    path = write("item,ann,bob,cy,Remarks\na,1,1,,checked\nb,1,2,,\n")
    with pytest.warns(CPMWarning, match=r"column 'Remarks'|columns 'cy'") as caught:
        ratings = read_ratings(path, layout="raters")
    assert len(caught) == 2
    assert ratings.y.tolist() == [1, 1, 1, 2]


def test_a_numeric_column_off_the_scale_is_asked_about(write):
    rows = "".join(f"r{i},{170 + i},{i % 2},{i % 3}\n" for i in range(8))
    with pytest.raises(ValueError, match=r"'height'.*ignore="):
        read_ratings(write(f"rater,height,a,b\n{rows}"), layout="items")


def test_two_raters_who_never_agree_are_still_raters(write):
    assert len(read_ratings(write("item,ann,bob\na,yes,no\n"), layout="raters").y) == 2


def test_a_header_with_an_unnamed_index_is_still_the_header(write):
    ratings = read_ratings(write(",ann,bob\n0,1,2\n1,2,2\n2,1,1\n"), layout="raters")
    assert ratings.y.tolist() == [1, 2, 2, 2, 1, 1]


def test_ratings_under_no_name_are_not_lost_in_silence(write):
    path = write("item,ann,,cy,\na,1,2,1,\n")
    with pytest.raises(ValueError, match=r"3 have no name.*ignore=\['Unnamed: 2'\]"):
        read_ratings(path, layout="raters")
    assert len(read_ratings(path, layout="raters", ignore=["Unnamed: 2"]).y) == 2
    with pytest.warns(CPMWarning, match="3 have no name. They were left out"):
        read_ratings(write("item,ann,,cy,\na,1,seen,1,\n"), layout="raters")


def test_rows_of_data_above_a_supposed_header_are_not_lost_in_silence(write):
    path = write("x,y\na,1\na,2\nitem,rating\na,1\n")
    with pytest.raises(ValueError, match=r"data lie above it.*header_row=4"):
        read_ratings(path)
    assert read_ratings(path, header_row=4).y.tolist() == [1]
