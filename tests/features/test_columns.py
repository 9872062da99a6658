"""`CPMClassifier` and `RatingEncoder` read a column alike, in any container."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from skcpm import CPMClassifier, RatingEncoder
from skcpm.exceptions import CPMWarning

y = np.arange(60) % 2


@pytest.fixture(params=["classifier", "encoder"])
def fit(request):
    """Fit either estimator, and return the method that applies it."""

    def fit(X, **ids):
        if request.param == "encoder":
            return RatingEncoder(**ids).fit(X).transform
        return (
            CPMClassifier(max_epochs=5, random_state=0, **ids).fit(X, y).predict_proba
        )

    return fit


@pytest.mark.parametrize("levels", [[3, 1], [0.1, 0.5], [True, False]])
@pytest.mark.parametrize(
    "convert", [np.float64, np.float32, sparse.csr_array, lambda X: X.tolist()]
)
def test_a_category_means_the_same_in_an_array(fit, levels, convert):
    frame = pd.DataFrame({0: pd.Categorical(np.take(levels, y)), 1: np.arange(60.0)})
    apply = fit(frame)
    assert_allclose(apply(convert(frame.to_numpy(float))), apply(frame))


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
@pytest.mark.parametrize("features", [[], ["dose"], ["dose", "font", "size"]])
def test_every_library_of_frames_gives_one_result(fit, convert, features):
    frame = pd.DataFrame(
        {
            "rater": np.arange(60) % 3,
            "item": np.arange(60) // 3,
            "dose": pd.Categorical(np.take(["0.5", "1.5"], y)),
            "font": ["serif", "mono", None] * 20,
            "size": np.arange(60.0),
        }
    )[["rater", "item", *features]]
    ids = {"rater_column": "rater", "item_column": "item"}
    assert_allclose(
        fit(convert(frame), **ids)(convert(frame)), fit(frame, **ids)(frame)
    )


@pytest.mark.parametrize("values", [["Serif "], [1]])
def test_a_column_of_respelled_levels_is_refused(fit, values):
    apply = fit(pd.DataFrame({"font": np.take(["serif", "1"], y)}))
    with pytest.raises(ValueError, match="only in type, case or spacing"):
        apply(pd.DataFrame({"font": values}))


def test_a_column_of_new_levels_draws_a_warning(fit):
    values = ["gothic", "sans"]
    apply = fit(pd.DataFrame({"font": np.take(["serif", "1"], y)}))
    with pytest.warns(CPMWarning, match="'font' holds none of the levels"):
        apply(pd.DataFrame({"font": values}))


def test_one_new_level_is_encoded_like_a_missing_one(fit):
    apply = fit(pd.DataFrame({"font": np.take(["serif", "mono"], y)}))
    new, missing = (pd.DataFrame({"font": [value]}) for value in ("gothic", None))
    assert_allclose(apply(new), apply(missing))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (pd.to_timedelta(y, "D"), "'x' has type timedelta"),
        ([0.5, "n/a"] * 30, "'x' should hold only numbers, or only text"),
        (["0.5", "1.5"] * 30, "'x' holds numbers as text"),
        ([0.5, np.inf] * 30, "infinity"),
    ],
)
def test_a_column_that_would_be_misread_is_refused(fit, values, message):
    with pytest.raises(ValueError, match=message):
        fit(pd.DataFrame({"x": values}))
