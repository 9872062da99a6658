import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from skorch.callbacks import EarlyStopping

from skcpm import CPMClassifier, RatingEncoder

IDS = {"rater_column": "rater", "item_column": "item"}
ITEMS = np.arange(120) // 3
y = (ITEMS % 2) ^ (np.arange(120) % 12 == 0)
X = pd.DataFrame({"rater": np.arange(120) % 3, "item": ITEMS, "size": ITEMS * 1.0})
WORDS = [f"{['kind', 'rude'][item % 2]} w{item}" for item in ITEMS]


def net(preprocessor=None, **params):
    return CPMClassifier(
        **IDS, preprocessor=preprocessor, max_epochs=40, random_state=0, **params
    )


@pytest.mark.parametrize("model", [net(), RatingEncoder(**IDS)])
def test_it_sees_each_distinct_row_once_and_no_id(model):
    seen = []
    spy = FunctionTransformer(lambda rows: seen.append(rows) or rows)
    model.set_params(preprocessor=spy).fit(X, y)
    assert [(len(rows), list(rows)) for rows in seen] == [(40, ["size"])]
    assert model.preprocessor_ is not spy


def test_it_gives_the_model_that_its_output_would():
    logs = X.assign(size=np.log1p(X["size"]))
    model = net(FunctionTransformer(np.log1p)).fit(X, y)
    assert_allclose(model.predict_proba(X), net().fit(logs, y).predict_proba(logs))


def test_a_supervised_one_gets_the_most_frequent_ratings():
    table = X.assign(signal=ITEMS % 2 + ITEMS / 100)
    encoder = RatingEncoder(**IDS, preprocessor=SelectKBest(k=1)).fit(table, y)
    assert encoder.get_feature_names_out()[0] == "signal"


@pytest.mark.parametrize(
    ("table", "preprocessor"),
    [
        (X.assign(size=WORDS), TfidfVectorizer()),
        (
            X.assign(words=WORDS),
            make_column_transformer(
                (TfidfVectorizer(), "words"), remainder="passthrough"
            ),
        ),
        (
            X.assign(size=[np.array([item % 2, item]) for item in ITEMS]),
            FunctionTransformer(lambda rows: np.stack(rows["size"])),
        ),
    ],
    ids=["a vectoriser", "one of two columns", "a column of arrays"],
)
def test_it_may_read_what_the_model_cannot(table, preprocessor):
    model = net(preprocessor).fit(table[:90], ITEMS[:90] % 2)
    assert model.score(table[90:], ITEMS[90:] % 2) == 1


@pytest.mark.parametrize(
    ("preprocessor", "message"),
    [
        (np.log, "Wrap a function in FunctionTransformer"),
        (StandardScaler, "such as StandardScaler\\(\\)"),
        (TfidfVectorizer(), "a row for each of the 40.*ColumnTransformer"),
    ],
)
def test_a_bad_one_is_explained(preprocessor, message):
    with pytest.raises((TypeError, ValueError), match=message):
        net(preprocessor).fit(X.assign(words=WORDS), y)


def test_further_training_keeps_the_fitted_one():
    model = net(StandardScaler(), warm_start=True).fit(X, y)
    model.fit(X.assign(size=X["size"] + 1), y)
    assert model.preprocessor_.mean_ == [19.5]
    with pytest.raises(ValueError, match="preprocessor cannot change"):
        model.set_params(preprocessor=None).fit(X, y)


class Remembering(TransformerMixin, BaseEstimator):
    """Gives away the rating of each row that it was fitted on, and sets no tag."""

    def fit(self, X, y=None):
        self.ratings_ = dict(zip(X["size"], 2 * y - 1, strict=True))
        return self

    def transform(self, X):
        return np.array([[self.ratings_.get(size, 0)] for size in X["size"]])


class Centring(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.mean_ = X["size"].mean()
        return self

    def transform(self, X):
        return X - self.mean_


@pytest.mark.parametrize("wrap", [lambda step: step, make_pipeline])
def test_a_supervised_one_sees_no_left_out_item(wrap):
    model = net(wrap(Remembering()), callbacks=[EarlyStopping(patience=99)])
    model.set_params(regularization="light", warm_start=True)
    for _ in range(2):
        last = model.fit(X, ITEMS % 2).history_[-1]
        assert last["accuracy"] > 0.75
        assert last["valid_loss"] > 0.6  # Chance is 0.69, and a leak gives about 0.


def test_noise_that_was_selected_by_the_ratings_gives_no_confidence():
    rng, item = np.random.default_rng(1), np.repeat(np.arange(400), 2)
    table = pd.DataFrame(rng.normal(size=(400, 500))[item]).add_prefix("f")
    table = table.assign(rater=np.tile([0, 1], 400), item=item)
    rating, old = rng.integers(2, size=400)[item], item < 200
    model = net(SelectKBest(k=20), regularization="light").fit(table[old], rating[old])
    assert np.square(model.predict_proba(table[~old]) - 0.5).sum(axis=1).mean() < 0.03


def test_an_unsupervised_one_of_the_users_own_sees_every_item():
    assert net(Centring()).fit(X, y).preprocessor_.mean_ == 19.5


@pytest.mark.parametrize("output", ["default", "pandas"])
def test_the_left_out_rows_return_to_their_places(output):
    table = X.assign(signal=ITEMS % 2 + ITEMS / 100)
    model = net(SelectKBest(k=1).set_output(transform=output)).fit(table, ITEMS % 2)
    assert model.score(table, ITEMS % 2) == 1
