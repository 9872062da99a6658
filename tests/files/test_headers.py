"""No header, a header of two rows, merged cells, and two raters' table of counts."""

import krippendorff
import numpy as np
import openpyxl
import pandas as pd
import pytest

from skcpm.datasets import read_ratings
from skcpm.metrics import reliability_report

RNG = np.random.default_rng(0)
VOTES = pd.DataFrame(RNG.integers(1, 4, (30, 1)) + RNG.integers(0, 3, (30, 4)))
IDS = [f"q{i}" for i in range(30)]
BARE = {
    "numbers": (VOTES, {}),
    "words": (VOTES.map("abcdef".__getitem__), {}),
    "sparse": (VOTES.mask(np.tile(np.eye(4, dtype=bool), (8, 1))[:30]), {}),
    "slider": ((VOTES * 10 + RNG.random((30, 4))).round(3), {"continuous": True}),
}


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize("has_ids", [False, True])
@pytest.mark.parametrize(("table", "options"), BARE.values(), ids=BARE)
def test_a_first_row_of_data_is_refused_and_then_kept(
    tmp_path, table, options, has_ids, suffix
):
    path, options = tmp_path / f"r.{suffix}", options | {"layout": "raters"}
    save = (
        table.set_axis(IDS).to_csv if suffix == "csv" else table.set_axis(IDS).to_excel
    )
    save(path, header=False, index=has_ids)
    with pytest.raises(ValueError, match="looks like ratings.*header_row=0"):
        read_ratings(path, **options)
    ratings = read_ratings(path, header_row=0, item="1" if has_ids else None, **options)
    assert ratings.y.tolist() == table.stack().dropna().tolist()


@pytest.mark.parametrize("first", ["NA", "maybe"])
def test_a_first_row_with_a_rare_value_is_data_too(write, first):
    with pytest.raises(ValueError, match="header_row=0"):
        read_ratings(
            write(f"{first},yes,no\n" + "no,no,no\nyes,yes,no\n" * 4), layout="raters"
        )


def test_names_that_look_like_ratings_can_be_confirmed(write):
    text = VOTES.set_axis([1, 2, 3, 4], axis=1)
    ratings = read_ratings(
        write(text.to_csv(index=False)), layout="raters", header_row=1
    )
    assert ratings.y.tolist() == VOTES.stack().tolist()
    assert (
        len(read_ratings(write(text.to_csv(index_label="item")), layout="raters").y)
        == 120
    )


def test_a_long_table_with_no_header(write):
    path = write("ann,q1,2\nbob,q1,3\nann,q2,2\nbob,q2,3\n")
    for options in ({}, {"rater": "ann", "item": "q1", "rating": "2"}):
        with pytest.raises(ValueError, match="header_row="):
            read_ratings(path, **options)
    ratings = read_ratings(path, header_row=0, rater="1", item="2", rating="3")
    assert ratings.y.tolist() == [2, 3, 2, 3]


def blocks(path, first, lower):
    """Save two raters' blocks under a title, in a workbook with merged cells or as CSV."""
    rows = [[first[0], "Dr Ann", None, "Dr Bob", None], [first[1], *lower * 2]]
    rows += VOTES.set_axis(IDS).reset_index().to_numpy().tolist()
    if path.suffix == ".csv":
        pd.DataFrame(rows).to_csv(path, header=False, index=False)
        return path
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for span in ["B1:C1", "D1:E1", *(["A1:A2"] if first[0] else [])]:
        book.active.merge_cells(span)
    book.save(path)
    return path


@pytest.mark.parametrize("name", ["r.csv", "r.xlsx"])
@pytest.mark.parametrize("first", [("item", None), (None, "item")])
@pytest.mark.parametrize("lower", [["day 1", "day 2"], [1, 2]])
def test_two_rows_of_a_header_are_asked_about_and_joined(tmp_path, name, first, lower):
    path, options = blocks(tmp_path / name, first, lower), {"layout": "raters"}
    with pytest.raises(ValueError, match=r"header_row=\[1, 2\]"):
        read_ratings(path, **options)
    options["header_row"] = [1, 2]
    with pytest.raises(ValueError, match=r"pattern='\{rater\} \{order\}'"):
        read_ratings(path, **options)
    ratings = read_ratings(path, pattern="{rater} {order}", **options)
    assert ratings.y.tolist() == VOTES.stack().tolist()
    assert ratings.raters[:4].tolist() == ["Dr Ann", "Dr Ann", "Dr Bob", "Dr Bob"]
    assert ratings.order[:4].tolist() == [1, 2, 1, 2]
    assert len({*read_ratings(path, pattern="{rater}", **options).raters}) == 4


def test_blocks_of_questions_are_read_apart(tmp_path):
    path = blocks(tmp_path / "r.xlsx", (None, "item"), ["word order", "tone"])
    options = {
        "layout": "raters",
        "header_row": [1, 2],
        "pattern": "{rater} {question}",
    }
    frame = read_ratings(path, **options).to_frame()
    assert {*frame["rater"]} == {"Dr Ann", "Dr Bob"}
    assert (
        frame.query("question == 'tone'")["rating"].tolist()
        == VOTES[[1, 3]].stack().tolist()
    )


def test_a_column_before_the_first_block_is_not_lost(write):
    path = write(",,ann,,bob,\nitem,2,1,2,1,2\na,5,1,2,3,4\n")
    options = {"layout": "raters", "header_row": [1, 2], "pattern": "{rater} {order}"}
    with pytest.raises(ValueError, match=r"'2' has nothing above it.*ignore="):
        read_ratings(path, **options)
    assert read_ratings(path, ignore="2", **options).y.tolist() == [1, 2, 3, 4]


def test_a_column_after_the_last_block_is_not_its_raters(write):
    path = write(",ann,,bob,,\nitem,1,2,1,2,Remarks\na,1,2,3,4,seen\n")
    ratings = read_ratings(
        path, layout="raters", header_row=[1, 2], pattern="{rater} {order}"
    )
    assert ratings.y.tolist() == [1, 2, 3, 4]


def test_a_frame_with_two_levels_of_columns_is_read_as_its_file():
    columns = pd.MultiIndex.from_product([["ann", "bob"], [1, 2]])
    frame = VOTES.set_axis(columns, axis=1)
    ratings = read_ratings(frame, layout="raters", pattern="{rater} {order}")
    assert ratings.raters[:4].tolist() == ["ann", "ann", "bob", "bob"]


def test_merged_cells_hold_for_all_their_rows_but_a_title_stays_one(tmp_path):
    index = pd.MultiIndex.from_product([IDS[:15], [1, 2]], names=["who", "day"])
    VOTES.set_axis(index).add_prefix("q").to_excel(
        path := tmp_path / "r.xlsx", startrow=1
    )
    book = openpyxl.load_workbook(path)
    book.active["A1"] = "A study"
    book.active.merge_cells("A1:F1")
    book.save(path)
    ratings = read_ratings(path, layout="items", rater="who", order="day")
    assert ratings.raters.tolist() == np.repeat(IDS[:15], 8).tolist()
    assert len(read_ratings(path, layout="items", ignore=["who", "day"]).y) == 120


@pytest.mark.parametrize("words", [False, True])
@pytest.mark.parametrize("margins", [False, True])
@pytest.mark.parametrize("corner", ["first", ""])
def test_a_cross_table_gives_the_alpha_of_its_items(write, words, margins, corner):
    pair = VOTES[[0, 1]].map("abcdef".__getitem__) if words else VOTES[[0, 1]]
    table = pd.crosstab(pair[0], pair[1], margins=margins).iloc[:, ::-1]
    path = write(table.to_csv(index_label=corner))
    classes = [str(name) for name in table if name != "All"]
    with pytest.raises(ValueError, match="layout='crosstab'"):
        read_ratings(path, layout="counts", rating=classes)
    alpha = krippendorff.alpha(VOTES[[0, 1]].T, level_of_measurement="nominal")
    for rating in (None, classes):
        ratings = read_ratings(path, layout="crosstab", rating=rating)
        assert reliability_report(**ratings).alpha == pytest.approx(alpha)


def test_votes_on_items_that_are_named_as_classes(write):
    path = write("heard,ba,pa\nba,9,1\npa,2,8\n")
    with pytest.raises(ValueError, match=r"ignore=\['heard'\]"):
        read_ratings(path, layout="counts", item="heard", rating="*")
    ratings = read_ratings(path, layout="counts", rating="*", ignore=["heard"])
    assert ratings.y.to_numpy().tolist() == [[9, 1], [2, 8]]


def test_a_cross_table_of_zeros_is_refused(write):
    with pytest.raises(ValueError, match="Every count is 0"):
        read_ratings(write(",no,yes\nno,0,0\nyes,0,0\n"), layout="crosstab")


def test_a_cross_table_may_capitalise_its_header(write):
    ratings = read_ratings(write(",No,Yes\nno,1,0\nyes,1,0\n"), layout="crosstab")
    assert ratings.y.tolist() == ["no", "no", "yes", "no"]


def test_a_cross_table_needs_its_classes_down_the_side(write):
    path = write("n,first,a,b,note\n1,a,3,1,x\n2,b,0,2,y\n")
    with pytest.raises(ValueError, match="rating="):
        read_ratings(path, layout="crosstab", item="first")
    with pytest.raises(ValueError, match="item="):
        read_ratings(path, layout="crosstab", rating=["a", "b"])
    ratings = read_ratings(path, layout="crosstab", rating=["a", "b"], item="first")
    assert "".join(ratings.y) == "aaaaaaabbbbb"
