"""Frames, tensors and ids are read alike, whichever library holds them."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch

from skcpm import RatingEncoder
from skcpm._data.ids import encode_ids, find_ids
from skcpm._data.table import (
    as_pandas,
    as_table,
    as_vector,
    check_same_index,
    count_rows,
    drop_columns,
    frame_columns,
    from_tensors,
    is_frame,
    take_rows,
)
from skcpm.exceptions import CPMWarning

SCALE = ["low", "mid", "high"]
LONG = 2**60
FRAME = pd.DataFrame(
    {
        "level": pd.Categorical(["high", None, "low"], SCALE, ordered=True),
        "dose": pd.Categorical(["1.5", "0.5", None]),
        "id": pd.array([LONG, None, LONG + 1]),
        "flag": pd.array([True, None, False]),
        "x": [0.5, 1.5, 2.5],
    }
)
POLARS = pl.DataFrame(
    {
        "level": pl.Series(["high", None, "low"], dtype=pl.Enum(SCALE)),
        "dose": pl.Series(["1.5", "0.5", None], dtype=pl.Categorical),
        "id": [LONG, None, LONG + 1],
        "flag": [True, None, False],
        "x": [0.5, 1.5, 2.5],
    }
)
ARROW = pa.Table.from_pandas(FRAME).replace_schema_metadata()
frames = pytest.mark.parametrize(
    "frame", [FRAME, POLARS, ARROW], ids=["pandas", "polars", "arrow"]
)


@frames
def test_frames_keep_categories_orders_and_nullable_integers(frame):
    pd.testing.assert_frame_equal(as_pandas(frame), FRAME)
    for name in ["level", "dose", "id", "flag"]:
        pd.testing.assert_extension_array_equal(
            as_vector(frame[name], name), FRAME[name].array
        )


@frames
def test_rows_and_columns_of_any_frame(frame):
    assert frame_columns(frame) == list(FRAME)
    part = take_rows(drop_columns(frame, [0, 1, 3]), np.array([2, 0]))
    assert list(find_ids(part, "item", "id").values()) == [LONG + 1, LONG]
    assert drop_columns(frame, range(5)).shape == (3, 0)


def test_an_arrow_array_is_a_vector():
    assert list(as_vector(pa.array([LONG + 1, None]), "ids").dropna()) == [LONG + 1]


@pytest.mark.parametrize("read", [as_table, as_pandas, count_rows, is_frame])
def test_a_lazy_frame_is_told_to_collect(read):
    with pytest.raises(TypeError, match="collect"):
        read(POLARS.lazy())


@pytest.mark.parametrize(
    "change", [torch.Tensor.bfloat16, torch.Tensor.half, torch.Tensor.requires_grad_]
)
def test_tensors_become_arrays(change):
    assert from_tensors(change(torch.tensor([[0.25, 0.75]]))).tolist() == [[0.25, 0.75]]


@pytest.mark.parametrize(
    "hold",
    [list, tuple, lambda t: pd.Series(list(t)), lambda t: list(zip(t, t, strict=True))],
)
def test_equal_tensors_are_one_id(hold):
    assert list(encode_ids(hold(torch.tensor([5, 3, 5])), "items").codes) == [1, 0, 1]


@pytest.mark.parametrize("pair", [[7, "7"], [7.0, "7"], ["007", 7], [LONG, str(LONG)]])
def test_one_id_in_two_types_is_refused(pair):
    with pytest.raises(ValueError, match="items holds both .* one type"):
        encode_ids([*pair, "a"], "items")


def test_different_ids_may_have_different_types():
    assert len(encode_ids([LONG, str(LONG + 1), "07", "7", 8], "items").names) == 5


def test_the_same_index_in_another_order_is_reported():
    y = pd.Series([1, 2, 3])
    with pytest.raises(ValueError, match=r"pass items.loc\[y.index\]"):
        check_same_index(y=y, raters=[1, 2, 3], items=y[::-1])
    check_same_index(y=y, items=y[::-1].loc[y.index], X=y.set_axis([5, 1, 0]))


@pytest.mark.parametrize("convert", [lambda table: table, pl.from_arrow])
def test_the_index_that_pandas_stores_in_arrow_is_pointed_out(convert):
    X = pd.DataFrame({"size": [3.0, 1.0, 3.0, 1.0]}, index=[7, 0, 9, 2])
    stored = convert(pa.Table.from_pandas(X))
    assert frame_columns(stored) == ["size", "__index_level_0__"]
    with pytest.warns(CPMWarning, match="'__index_level_0__'.*drop that column"):
        RatingEncoder().fit(stored)
    obeyed = stored.select(["size"])
    assert RatingEncoder().fit_transform(obeyed).tolist() == [[1], [-1], [1], [-1]]
