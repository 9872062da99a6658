import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.pipeline import make_pipeline

from skcpm import CPMClassifier


@pytest.mark.parametrize("ids", [["rater", "item"], ["item"], []])
@pytest.mark.parametrize("batch_size", ["auto", 16])
def test_a_weight_is_a_number_of_ratings(ids, batch_size, study, plain):
    X, y = study[0][[*ids, "x0", "x1", "x2"]], study[1]
    weights = np.random.default_rng(0).integers(0, 4, len(y))
    rows = np.arange(len(y)).repeat(weights)
    columns = {f"{name}_column": name for name in ids}
    weighted, spread = (
        plain(**columns, batch_size=batch_size, max_epochs=3, dtype="float64").fit(
            *data
        )
        for data in [(X, y, weights), (X.iloc[rows], y[rows])]
    )
    assert weighted.temperature_ == pytest.approx(spread.temperature_)
    assert weighted.history_ == [pytest.approx(row) for row in spread.history_]
    assert_allclose(weighted.predict_proba(X), spread.predict_proba(X), atol=1e-7)


@pytest.mark.parametrize("items", [None, np.tile(np.arange(60), 2)])
def test_the_temperature_counts_every_vote(items):
    shares = np.linspace(0.02, 0.98, 60)
    X, votes = np.tile(shares, 2)[:, None], 100 * np.r_[shares, 1 - shares]
    model = CPMClassifier(max_epochs=50, module__hidden=16, random_state=0)
    model.fit(X, np.repeat([1, 0], 60), sample_weight=votes, items=items)
    assert_allclose(model.predict_proba(X[:60])[:, 1], shares, atol=0.08)


def test_votes_on_a_few_kinds_of_item_give_their_shares():
    shares = np.linspace(0.1, 0.9, 12)
    X = pd.DataFrame({"x": np.tile(shares, 2)})
    model = CPMClassifier(max_epochs=150, random_state=0)
    model.fit(X, np.repeat([1, 0], 12), sample_weight=1000 * np.r_[shares, 1 - shares])
    assert_allclose(model.predict_proba(X[:12])[:, 1], shares, atol=0.04)


def test_a_row_of_weight_0_leaves_no_trace(study, quick):
    X, y = study
    kept = (X["rater"] > 0).to_numpy()
    model = quick().fit(X.assign(x0=X["x0"].where(kept, 1e9)), y, kept)
    assert model.raters_.tolist() == [1, 2, 3, 4, 5]
    expected = quick().fit(X[kept], y[kept]).predict_proba(X)
    assert_array_equal(model.predict_proba(X), expected)


def test_weights_that_sum_to_1_do_not_count_as_one_rating(study, quick):
    X, y = study
    model = quick().fit(X, y, np.full(len(y), 1 / len(y)))
    assert_array_equal(model.predict_proba(X), quick().fit(X, y).predict_proba(X))


def test_partial_fit_and_routing_take_weights(study, quick):
    X, y = study
    weights = np.where(y == 2, 50, 1)
    stream = quick(lr=0.1)
    for _ in range(20):
        stream.partial_fit(X, y, [0, 1, 2], sample_weight=weights)
    assert stream.predict_proba(X)[:, 2].mean() > 0.8
    with config_context(enable_metadata_routing=True):
        routed = make_pipeline(quick().set_fit_request(sample_weight=True))
        proba = routed.fit(X, y, sample_weight=weights).predict_proba(X)
    assert_array_equal(proba, quick().fit(X, y, weights).predict_proba(X))


def test_weights_whose_index_is_in_another_order_draw_a_warning(study, quick):
    weights = pd.Series(1.0, study[0].index[::-1])
    with pytest.raises(ValueError, match="X and sample_weight have the same index"):
        quick().fit(*study, weights)


@pytest.mark.parametrize("weights", [[1, -1], [1, np.nan], [1], [0, 0]])
def test_bad_weights_are_refused(weights, plain):
    with pytest.raises(ValueError, match="sample_weight"):
        plain().fit([[0], [1]], [0, 1], weights)
