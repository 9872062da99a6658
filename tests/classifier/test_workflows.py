import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skcpm import CPMClassifier
from skcpm._classifier.layout import lay_out
from skcpm._split.item import ItemKFold

CV = ItemKFold(3, item_column="item")


def test_a_pipeline_passes_id_columns_through(study, quick):
    X, y = study
    scaler = make_column_transformer(
        (StandardScaler(), ["x0", "x1", "x2"]),
        remainder="passthrough",
        verbose_feature_names_out=False,
    ).set_output(transform="pandas")
    pipeline = make_pipeline(scaler, quick(dtype="float64")).fit(X, y)
    expected = quick(dtype="float64").fit(X, y).predict_proba(X)
    assert_allclose(pipeline.predict_proba(X), expected, atol=1e-6)


def test_routing_brings_ids_to_fit_predict_and_score_unasked(study, plain, quick):
    X, y = study
    features, raters = X[["x0", "x1", "x2"]], X["rater"]
    ids = {"raters": raters, "items": X["item"]}
    with config_context(enable_metadata_routing=True):
        pipeline = make_pipeline("passthrough", plain())
        proba = pipeline.fit(features, y, **ids).predict_proba(features, raters=raters)
        scores = cross_val_score(plain(), features, y, cv=[*CV.split(X)], params=ids)
    assert_array_equal(proba, quick().fit(X, y).predict_proba(X))
    assert_array_equal(scores, cross_val_score(quick(), X, y, cv=CV))


def test_a_search_sets_nested_parameters_on_copies(study, quick):
    model, grid = quick(), {"module__rank": [2], "optimizer__eps": [0.1], "w": [0, 10]}
    search = GridSearchCV(model, grid, cv=CV, error_score="raise").fit(*study)
    net = search.best_estimator_.net_
    assert (net.module_.rank, net.optimizer_.defaults["eps"]) == (2, 0.1)
    assert "module__rank" not in model.get_params()
    assert "module__rank=2" in repr(clone(search.best_estimator_))
    with pytest.raises(ValueError, match="Invalid parameter 'rank'"):
        model.set_params(rank=2)


def test_worker_processes_give_the_serial_models(study, quick):
    X, y = study
    paper = CPMClassifier.from_paper(rater_column=0, item_column=1, random_state=0)
    for model in quick(), paper.set_params(max_epochs=3):
        serial, parallel = (
            cross_validate(model, X, y, cv=CV, n_jobs=n_jobs, return_estimator=True)
            for n_jobs in (1, 2)
        )
        for one, other in zip(serial["estimator"], parallel["estimator"], strict=True):
            assert_allclose(one.predict_proba(X), other.predict_proba(X), atol=1e-5)


def test_a_sparse_uneven_design_takes_space_in_step_with_its_ratings():
    rng = np.random.default_rng(0)
    rows = np.r_[np.zeros(5000, int), rng.integers(1, 5000, 10000)]
    raters = np.r_[np.arange(5000), rng.integers(0, 5000, 10000)]
    layout = lay_out(rows, raters, share=True)
    assert layout.raters.size < 4 * len(rows)
    assert_array_equal(layout.raters[layout.unit, layout.slot], raters)
    assert_array_equal(layout.per_unit(rows)[layout.unit], rows)
