import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import NotFittedError

from skcpm import CPMClassifier
from skcpm.exceptions import CPMWarning


def read_only(X):
    X = X.to_numpy(copy=True)
    X.flags.writeable = False
    return X


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: X.to_numpy(),
        lambda X: X.to_numpy(np.float32),
        lambda X: X.to_numpy(np.int64),
        lambda X: X.to_numpy(object),
        lambda X: X.to_numpy().tolist(),
        lambda X: X.convert_dtypes(),
        lambda X: X.set_axis(X.index[::-1]),
        lambda X: sparse.csr_array(X.to_numpy()),
        lambda X: sparse.coo_matrix(X.to_numpy()),
        lambda X: torch.tensor(X.to_numpy()),
        lambda X: pl.DataFrame(X.to_dict("list")),
        read_only,
    ],
)
def test_every_container_gives_the_same_model(convert, study, plain):
    X, y = study[0].round(), study[1]
    model = plain(rater_column=0, item_column=1)
    expected = model.fit(X, y).predict_proba(X)
    assert_allclose(model.fit(convert(X), y).predict_proba(convert(X)), expected)


@pytest.mark.parametrize(
    ("labels", "wrap"),
    [
        ([1, 2, 3], np.array),
        ([-7, 10, 10**12], pd.Series),
        ([1.0, 2.0, 3.0], np.array),
        ([1, 2, 3], lambda y: pd.Series(y, dtype="Int64")),
        (["NA", "None", "null"], list),
        (["a", "b", "c"], pd.Categorical),
        (["a", "b", "c"], pl.Series),
        ([False, True, True], np.array),
    ],
)
def test_labels_of_any_type_give_the_same_numbers(labels, wrap, study, quick):
    X, y = study
    classes, codes = np.unique(np.array(labels)[y], return_inverse=True)
    expected = quick().fit(X, codes).predict_proba(X)
    model = quick().fit(X, wrap(classes[codes].tolist()))
    assert_array_equal(model.predict_proba(X), expected)
    assert_array_equal(model.predict(X), classes[expected.argmax(axis=1)])


@pytest.mark.parametrize("missing", [np.nan, None, pd.NA])
@pytest.mark.parametrize("label", [1, "a"])
def test_a_missing_rating_is_never_a_class(missing, label, plain):
    with pytest.raises(ValueError, match=r"missing .* row 1, .* not a class"):
        plain().fit([[0], [1], [2]], [label, missing, label])


def test_one_hot_ratings_are_refused(study, quick):
    with pytest.raises(ValueError, match="one-hot ratings as labels"):
        quick().fit(study[0], np.eye(3)[study[1]])


def test_a_class_absent_from_training_has_no_column(study, quick):
    X, y = study
    model = quick().fit(X[y != 1], y[y != 1])
    assert model.classes_.tolist() == [0, 2]
    assert model.predict_proba(X).shape == (len(X), 2)


def test_one_class_is_certain(study, quick):
    X, y = study
    assert_array_equal(quick().fit(X, 0 * y).predict_proba(X), np.ones((len(X), 1)))


@pytest.mark.parametrize("respell", [lambda ids: ids + 2**62, "id{:03}".format])
def test_long_and_text_ids_stay_distinct(respell, study, quick):
    X, y = study
    other = X.assign(rater=X["rater"].map(respell), item=X["item"].map(respell))
    expected = quick().fit(X, y).predict_proba(X)
    assert_array_equal(quick().fit(other, y).predict_proba(other), expected)


def test_ids_as_arrays_equal_ids_as_columns(study, plain, quick):
    X, y = study
    features = X.drop(columns=["rater", "item"])
    model = plain().fit(features, y, raters=X["rater"], items=X["item"])
    assert_array_equal(
        model.predict_proba(features, raters=X["rater"]),
        quick().fit(X, y).predict_proba(X),
    )
    with pytest.warns(CPMWarning, match="fitted with raters but got none"):
        model.predict(features)


def test_scaled_ids_are_refused_with_the_fix(study, quick):
    X, y = study
    with pytest.raises(ValueError, match=r"not a whole number.*set_output"):
        quick().fit(X.assign(rater=X["rater"] / 7), y)


def test_a_position_that_points_at_a_one_hot_column_is_warned_of(study, plain):
    X, y = study
    with pytest.warns(CPMWarning, match="0s and 1s"):
        plain(rater_column=0).fit(X.assign(rater=X["rater"] % 2).to_numpy(), y)


def test_the_item_is_not_a_feature(study, quick):
    X, y = study
    model = quick().fit(X, y)
    assert_array_equal(model.predict_proba(X.assign(item=-1)), model.predict_proba(X))


def test_an_unseen_rater_gets_the_mean_of_the_known_ones(study, quick):
    X, y = study
    model = quick().fit(X, y)
    each = [model.predict_proba(X.assign(rater=rater)) for rater in range(6)]
    mixed = model.predict_proba(X.assign(rater=np.where(X["rater"] == 2, 2, 99)))
    known = (X["rater"] == 2).to_numpy()[:, None]
    assert_allclose(mixed, np.where(known, each[2], np.mean(each, axis=0)))


def test_raters_that_changed_type_are_warned_of(study, quick):
    X, y = study
    with pytest.warns(CPMWarning, match="have another type"):
        quick().fit(X, y).predict(X.astype({"rater": str}))


def test_with_only_ids_each_rater_gets_their_base_rates():
    X = pd.DataFrame({"rater": np.repeat(["a", "b"], 400), "item": [*range(400)] * 2})
    y = np.repeat([0, 1, 0, 1], [320, 80, 120, 280])
    model = CPMClassifier(rater_column="rater", item_column="item", max_epochs=100)
    proba = model.set_params(random_state=0).fit(X, y).predict_proba(X.iloc[[0, -1]])
    assert_allclose(proba[:, 1], [0.2, 0.7], atol=0.02)


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: X,
        lambda X: X.astype({"word": "category"}),
        lambda X: X.to_numpy(),
        lambda X: pl.DataFrame(X.to_dict("list")),
    ],
)
def test_text_columns_are_features_and_a_new_level_is_neither(convert, plain):
    X = pd.DataFrame({"word": ["bees", "peas"] * 30, "size": 1.0})
    model = plain(max_epochs=40).fit(convert(X), [0, 1] * 30)
    new = pd.DataFrame({"word": ["peas", "keys", "bees"], "size": 1.0})
    peas, keys, bees = model.predict_proba(convert(new))[:, 1]
    assert bees < keys < peas
    assert bees < 0.1 < 0.9 < peas


def test_a_text_column_whose_levels_changed_type_is_refused(plain):
    model = plain().fit(pd.DataFrame({"kind": ["0", "1"]}), [0, 1])
    with pytest.raises(ValueError, match="'kind' holds none of the levels"):
        model.predict(pd.DataFrame({"kind": [0, 1]}))


def test_the_units_of_a_feature_do_not_matter(study, quick):
    X, y = study
    other = X.assign(x0=X["x0"] * 1e-9, x1=X["x1"] + 1e6)
    expected = quick(dtype="float64").fit(X, y).predict_proba(X)
    actual = quick(dtype=np.float64).fit(other, y).predict_proba(other)
    assert_allclose(actual, expected, atol=1e-6)


def test_zero_and_minus_zero_are_one_cell(plain):
    with pytest.raises(ValueError, match="1 of 3 rows of X equal an earlier one"):
        plain(repeats="first").fit([[0.0], [-0.0], [1.0]], [0, 1, 1])


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (["0.5", "1.5"], "'x0' holds numbers as text"),
        ([0.5, "n/a"], "'x0' should hold only numbers, or only text"),
        (pd.to_datetime(["2020-01-01", "2021-01-01"]), "'x0' has type datetime"),
    ],
)
def test_a_bad_feature_is_named(column, message, plain):
    with pytest.raises(ValueError, match=message):
        plain().fit(pd.DataFrame({"x0": column}), [0, 1])


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"w": -1}, 'w must be "auto" or a number from 0'),
        ({"w": np.nan}, 'w must be "auto" or a number from 0'),
        ({"max_epochs": 2.5}, "max_epochs must be .* an integer"),
        ({"batch_size": 0}, "batch_size must be"),
        ({"repeats": "last"}, "repeats must be one of"),
        ({"dtype": "int8"}, "dtype must be one of"),
        ({"validation_fraction": 0.5}, "at most 1 / n_members"),
        ({"hidden": 3}, "no parameter 'hidden'.*module__hidden"),
        ({"module__hiden": 3}, "hiden"),
        ({"module": "mlp"}, "module must be a torch.nn.Module"),
        ({"rater_column": "who"}, "'who' is not a column"),
    ],
)
def test_a_bad_parameter_is_named_and_leaves_no_model(params, message, study, quick):
    model = quick(**params)
    with pytest.raises((ValueError, TypeError), match=message):
        model.fit(*study)
    with pytest.raises(NotFittedError):
        model.predict(study[0])


def test_a_rater_leans_along_an_ordered_scale_and_not_along_the_alphabet(study, quick):
    X, y = study
    scale = ["low", "medium", "high"]
    model = quick().fit(X, pd.Categorical.from_codes(y, scale, ordered=True))
    before = model.sample_proba(X)
    model.net_.module_.rater_weight.data[..., -2] += 1  # Everyone leans upwards.
    high, low, medium = np.log(model.sample_proba(X) / before).T
    assert model.classes_.tolist() == ["high", "low", "medium"]
    assert (low < medium).all()
    assert_allclose(high - medium, medium - low, atol=1e-5)
