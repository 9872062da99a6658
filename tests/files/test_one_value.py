"""A table gives the same ids, numbers and scale in every format, however it is nested."""

import datetime
import io
import json
import tracemalloc

import pandas as pd
import pyreadstat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skcpm._io.table import LIMITS
from skcpm.datasets import read_ratings
from skcpm.metrics import true_collision_probability

IDS = [
    [7, 12, 10**14 + 1],
    ["007", "08", "1"],
    ["1.1", "1.10", "1e5"],
    [str(2**64), str(2**64 + 1), "3"],
    ["slide_x1024_y2048", "tile_x0010_y", "1_000"],
    ["Zoë", "山田", 'a, "b"'],
    [datetime.date(2024, 1, day) for day in (1, 2, 3)],
]
CLASSES = [
    [1, 2, 10],
    [-0.5, 0.5, 1.5],
    ["18_24", "25_34", "35_44"],
    [True, False, True],
]
FEATURES = [[0.1, 1e-7, -3e20], [1, 2, 3], ["18_24", "25_34", "1_0"], [0.5, None, 2]]


def in_every_format(table):
    book = io.BytesIO()
    table.to_excel(book, index=False)
    records = table.astype(object).where(table.notna(), None).to_dict("records")
    text = table.to_csv(index=False), json.dumps(records, default=str)
    return [*map(str.encode, text), book.getvalue(), table.to_parquet()]


@settings(max_examples=30, deadline=None)
@given(*map(st.sampled_from, (IDS, IDS, CLASSES, FEATURES)))
def test_a_table_is_the_same_in_every_format(
    tmp_path_factory, raters, items, classes, x
):
    table = pd.DataFrame({"rater": raters, "item": items, "rating": classes, "x": x})
    path, sources = (
        tmp_path_factory.getbasetemp() / "table",
        [table, *in_every_format(table)],
    )
    for source in sources:
        if isinstance(source, bytes):
            path.write_bytes(source)
            source = path
        # Ids must also match between two formats.
        frame = read_ratings(source).with_features(table, features="x").to_frame()
        for column, values in (("rater", raters), ("item", items), ("rating", classes)):
            assert list(map(str, frame[column])) == list(map(str, values))
        own = read_ratings(source).with_features(features="x").features["x"]
        pd.testing.assert_series_equal(own, table["x"], check_dtype=False)


SCALE = ["low", "mid", "high", "top"]
CODES = pd.DataFrame({"item": [1.0, 1, 2, 2, 2], "rating": [1.0, 2, 1, 3, 9]})
LABELS = {"rating": dict(enumerate(SCALE, 1)) | {9: "Refused"}}


def labelled(path, table=CODES, labels=LABELS):
    if path.suffix == ".sav":
        gaps = {name: [9] for name in labels}
        pyreadstat.write_sav(
            table, path, variable_value_labels=labels, missing_ranges=gaps
        )
        return path
    labels = {
        n: {"a" if k == 9 else k: v for k, v in own.items()}
        for n, own in labels.items()
    }
    gaps = {name: ["a"] for name in labels}
    table = table.assign(
        **{
            k: table[k]
            .astype(object)
            .map(lambda v: "a" if v == 9 else v)
            .astype(object)
            for k in labels
        }
    )
    pyreadstat.write_dta(
        table, path, variable_value_labels=labels, missing_user_values=gaps
    )
    return path


@pytest.mark.filterwarnings("ignore:Left out row 5 with no rating")
@pytest.mark.parametrize("name", ["r.sav", "r.dta", "r.parquet"])
def test_a_scale_keeps_its_order_and_its_unused_points(tmp_path, name):
    if name == "r.parquet":
        scale = pd.Categorical.from_codes([0, 1, 0, 2, -1], SCALE, ordered=True)
        CODES.assign(rating=scale).to_parquet(tmp_path / name)
    else:
        labelled(tmp_path / name)
    ratings = read_ratings(tmp_path / name)
    assert ratings.y.tolist() == ["low", "mid", "low", "high"]
    # One step and two steps of three.
    assert true_collision_probability(**ratings, weights="linear") == pytest.approx(0.5)


@pytest.mark.filterwarnings("ignore:Left out row 5 with no rating")
@pytest.mark.parametrize("name", ["r.sav", "r.dta"])
def test_codes_are_read_where_numbers_are_wanted_or_labels_are_lacking(tmp_path, name):
    path = labelled(tmp_path / name)
    for options in ({"continuous": True}, {"labels": ["1", "2", "3"]}):
        assert read_ratings(path, **options).y.tolist() == [1, 2, 1, 3]
    assert read_ratings(path, bins=[0, 2, 4]).y.tolist() == [1, 2, 1, 2]
    labelled(path, labels={"rating": {1: "low", 4: "top"}})
    assert read_ratings(path).y.tolist() == [1, 2, 1, 3]
    labelled(path, CODES[:4].assign(t2=[2.0, 2, 1, 1]))
    assert read_ratings(path, rating=["rating", "t2"]).y.tolist() == [
        [1, 2],
        [2, 2],
        [1, 1],
        [3, 1],
    ]


@pytest.mark.parametrize("name", ["r.sav", "r.dta"])
def test_a_damaged_labelled_file_is_refused(tmp_path, name):
    path = labelled(tmp_path / name)
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(ValueError, match="not a readable"):
        read_ratings(path)


def test_binary_ids_stay_distinct(write):
    ids = [b"\0a", b"\0b", b"a", b" a", b"\xff", b"\\xff"]
    path = write(pd.DataFrame({"item": ids, "rating": 1}).to_parquet())
    assert len({*read_ratings(path).items}) == 6


VOTES = [
    {f"w{(7 * i + j) % 900}": "abc"[i * j % 3] for j in range(3)} for i in range(3000)
]
LONG = {(w, i, y) for i, votes in enumerate(VOTES) for w, y in votes.items()}
SPARSE = {
    "nested": (lambda i, v: {"item": i, "votes": v}, {"rating": "votes.*"}),
    "top level": (lambda i, v: {"item": i} | v, {}),
    "named by a star": (
        lambda i, v: {"item": i, "n": 3, f"x{i}": 1} | v,
        {"rating": "w*"},
    ),
    "with more fields": (
        lambda i, v: {"item": i, "votes": {w: {"y": y, "ms": i} for w, y in v.items()}},
        {"rating": "votes.*.y", "pattern": "{rater}.y"},
    ),
}


@pytest.mark.parametrize(("record", "options"), SPARSE.values(), ids=SPARSE)
def test_a_sparse_crowd_takes_memory_in_step_with_its_file(write, record, options):
    path = write("\n".join(json.dumps(record(i, v)) for i, v in enumerate(VOTES)))
    tracemalloc.start()
    ratings = read_ratings(path, layout="raters", **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert {*ratings.to_frame().itertuples(index=False, name=None)} == LONG
    assert peak < 50 * path.stat().st_size


def test_a_busy_rater_and_a_stray_field_beside_a_sparse_crowd(write):
    path = write(
        json.dumps({i: v | {"lead": "a", "site": "x"} for i, v in enumerate(VOTES)})
    )
    with pytest.raises(ValueError, match=r"ignore=\['site'\]"):
        read_ratings(path, layout="raters", item="key")
    frame = read_ratings(path, layout="raters", item="key", ignore=["site"]).to_frame()
    assert {*frame.itertuples(index=False, name=None)} == LONG | {
        ("lead", i, "a") for i in range(3000)
    }


def test_commas_in_text_do_not_count_towards_a_limit(write, monkeypatch):
    table = pd.DataFrame(
        {"item": [1, 2], "rating": [1, 2], "text": 'a, [b] "{c},' * 50}
    )
    for unit in ("fields", "JSON values"):
        monkeypatch.setitem(LIMITS, unit, 20)
    for text in (table.to_csv(index=False), table.to_json(orient="records")):
        assert read_ratings(write(text)).y.tolist() == [1, 2]
    with pytest.raises(ValueError, match="limit of 20 JSON values"):
        read_ratings(write(json.dumps([{"item": 1, "rating": [1] * 20}])))
