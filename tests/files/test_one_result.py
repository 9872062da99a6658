"""A file, a frame and arrays that hold the same study give one result."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from skcpm.datasets import read_ratings
from skcpm.exceptions import CPMWarning
from skcpm.metrics import (
    epistemic_error,
    reliability_report,
    true_collision_probability,
)

SCALES = [["yes", "no"], ["low", "mid", "high"], [2, 1], [-1, 0, 1], [0.5, 1.0, 1.5]]
SESSIONS = [(1, 2), ("day 2", "day 10"), ("2024-01-30", "2024-02-02")]
FRAMES = [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas]


def by_hand(y, proba):
    """Epsilon of cells that are rated twice: y is (n_cells, 2), of class numbers."""
    cross = np.take_along_axis(proba, y, axis=1).mean()
    return (y[:, 0] == y[:, 1]).mean() - 2 * cross + np.square(proba).sum(1).mean()


@settings(max_examples=25)
@given(
    seed=st.integers(0, 2**16),
    classes=st.sampled_from(SCALES),
    sessions=st.sampled_from(SESSIONS),
    name=st.sampled_from(["{}", "p_{}", "{}_prob", "P({})"]),
)
def test_files_frames_and_arrays_agree(tmp_path_factory, seed, classes, sessions, name):
    rng, k = np.random.default_rng(seed), len(classes)
    codes = rng.permutation(np.r_[np.tile(range(k), 2), rng.integers(0, k, 24 - 2 * k)])
    proba, cell = rng.dirichlet(np.ones(k), 12), np.arange(24) // 2
    names = [name.format(label) for label in classes]
    table = pd.DataFrame(proba[cell], columns=names).assign(
        rater=np.array(["ann", "bob"])[cell % 2],
        item=2**55 + cell // 2,
        when=sessions * 12,
        rating=np.array(classes)[codes],
    )
    table = table.sample(frac=1, random_state=seed).reset_index(drop=True)
    folder = tmp_path_factory.mktemp("study")
    table.to_csv(folder / "r.csv", index=False)
    table.to_parquet(folder / "r.parquet")
    frames = [convert(table) for convert in FRAMES]
    studies = [
        read_ratings(source, order="when").with_predictions(proba=names)
        for source in (folder / "r.csv", folder / "r.parquet", *frames)
    ]
    keys = {"y": "rating", "raters": "rater", "items": "item", "order": "when"}
    for convert, frame in zip(FRAMES, frames, strict=True):
        columns = {key: frame[column] for key, column in keys.items()}
        studies.append(columns | {"y_proba": convert(table[names])})
    arrays = {key: table[column].to_numpy() for key, column in keys.items()}
    studies.append(arrays | {"y_proba": table[names].to_numpy(), "labels": classes})
    lags = set()
    for study in studies:
        assert epistemic_error(**study) == approx(by_hand(codes.reshape(-1, 2), proba))
        layout = {key: study[key] for key in keys}
        with pytest.warns(CPMWarning):  # So few items.
            lags.add(reliability_report(**layout).tables["lags"].to_csv())
    assert len(lags) == 1


SCALE = ["low", "mid", "high", "top"]
ORDERED = pd.Categorical(["low", "mid", "low", "high"], SCALE, ordered=True)
ITEMS = [0, 0, 1, 1]


@pytest.mark.parametrize(
    "y",
    [
        ORDERED,
        pd.Series(ORDERED),
        pl.Series(list(ORDERED), dtype=pl.Enum(SCALE)),
        pa.chunked_array([pa.array(ORDERED)]),
    ],
)
def test_ordered_ratings_give_the_scale_with_its_unused_points(y):
    # One step and two steps of three.
    assert true_collision_probability(y, items=ITEMS, weights="linear") == approx(0.5)


def as_enums(table):
    ordered = table.select_dtypes("category").items()
    enums = {name: pl.Enum(column.cat.categories.tolist()) for name, column in ordered}
    return pl.from_pandas(table).cast(enums)


@pytest.mark.parametrize("convert", [pd.DataFrame, as_enums, pa.Table.from_pandas])
def test_the_reader_keeps_an_ordered_scale_and_ordered_sessions(convert):
    when = pd.Categorical(["post", "pre"] * 2, ["pre", "post"], ordered=True)
    table = pd.DataFrame({"item": ITEMS, "when": when, "rating": ORDERED})
    ratings = read_ratings(convert(table), order="when")
    assert ratings.order.tolist() == [2, 1, 2, 1]
    assert true_collision_probability(**ratings, weights="linear") == approx(0.5)
    assert list(ratings.to_frame()["rating"].cat.categories) == SCALE
    wide = convert(pd.DataFrame({"t1": ORDERED[::2], "t2": ORDERED[1::2]}))
    for study in (read_ratings(wide, rating="t*"), {"y": wide}):
        assert true_collision_probability(**study, weights="linear") == approx(0.5)


def test_an_array_beside_ordered_ratings_stays_in_the_order_of_predict_proba():
    always_high = np.tile([1, 0, 0], (4, 1))  # high, low, mid
    assert epistemic_error(ORDERED, always_high, items=ITEMS) == 0 - 2 * 0.25 + 1


def test_a_lone_column_named_for_the_first_class_is_not_read_for_the_second():
    y, p_no = ["no", "no", "yes", "yes"], pd.Series([1, 1, 0, 0], name="p_no")
    with pytest.raises(ValueError, match=r"'p_no'.*labels=\['yes', 'no'\]"):
        epistemic_error(y, p_no, items=ITEMS)
    assert epistemic_error(y, p_no, items=ITEMS, labels=["yes", "no"]) == 0


def test_series_in_another_order_are_pointed_out():
    table = pd.DataFrame({"item": list("abab"), "rating": [1, 2, 1, 2]})
    y = table.sort_values("item")["rating"]
    with pytest.raises(ValueError, match="same index in a different order"):
        true_collision_probability(y, items=table["item"])
