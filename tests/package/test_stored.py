"""What a release stored must open in every later one.

Run this file to store each kind that has no file yet. Never replace one that has.
"""

import json
import pickle
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import skcpm
from skcpm import metrics, model_selection, uncertainty
from skcpm.datasets import make_carve_out_toy, make_ratings

STORED = Path(__file__).with_name("stored")
REPORTS = ["cpm", "reliability", "comparison"]
DEPENDENCIES = [
    "gpytorch",
    "numpy",
    "pandas",
    "scikit-learn",
    "scipy",
    "skorch",
    "torch",
]
IDS = {"rater_column": "rater", "item_column": "item"}


def rating_models():
    small = {"max_epochs": 5, "random_state": 0, **IDS}
    aware = make_pipeline(skcpm.RatingEncoder(**IDS), LogisticRegression())
    regressor = DecisionTreeRegressor(max_depth=2, random_state=0)
    return {
        "classifier": skcpm.CPMClassifier(n_members=2, module__hidden=8, **small),
        "paper_classifier": skcpm.CPMClassifier.from_paper(module__hidden=16, **small),
        "calibrator_and_encoder": skcpm.CPMTemperatureCalibrator(aware, **IDS),
        "epistemic_error": uncertainty.EpistemicErrorEstimator(
            aware, regressor=regressor, random_state=0, **IDS
        ),
    }


def toy_models():
    tree = DecisionTreeClassifier(max_depth=5, random_state=0)
    bagged = uncertainty.UncertaintyEstimator(tree, n_samples=3, random_state=0)
    cv = skcpm.CarveOutSplit(2, random_state=0)
    return {
        "uncertainty": bagged,
        "uncertainty_calibrator": uncertainty.UncertaintyCalibrator(bagged, cv=cv),
        "gp": uncertainty.SparseGPClassifier(n_inducing=8, max_iter=5, random_state=0),
        "carve_out_search": model_selection.CarveOutSearchCV(
            bagged, {"measure": ["entropy", "variance"]}, cv=cv
        ),
    }


def installed_versions():
    return "".join(
        f"{name}=={version(name).partition('+')[0]}\n" for name in DEPENDENCIES
    )


def responses(model, X):
    methods = ("predict", "predict_proba", "predict_uncertainty")
    return {name: getattr(model, name)(X) for name in methods if hasattr(model, name)}


def unpickle(name):
    if installed_versions() != (STORED / "versions.txt").read_text():
        pytest.skip("pickles hold only under the dependencies in stored/versions.txt")
    return pickle.loads((STORED / f"{name}.pickle").read_bytes())


@pytest.mark.parametrize("name", [*rating_models(), *toy_models()])
def test_a_stored_estimator_predicts_as_it_did(name):
    model, X, _, expected = unpickle(name)
    for method, values in expected.items():
        np.testing.assert_allclose(getattr(model, method)(X), values, atol=1e-5)
    assert clone(model).get_params().keys() == model.get_params().keys()


@pytest.mark.parametrize("name", ["classifier", "paper_classifier"])
def test_a_stored_classifier_goes_on_learning(name):
    model, X, y, expected = unpickle(name)
    assert not np.allclose(
        model.partial_fit(X, y).predict_proba(X), expected["predict_proba"]
    )


@pytest.mark.parametrize("name", REPORTS)
def test_a_stored_report_opens_whole(name):
    path = STORED / f"{name}-1.json"
    report, stored = metrics.load_report(path), json.loads(path.read_text())
    again = json.loads(report.to_json())
    assert {key: again[key] for key in stored} == stored | {
        "format_version": again["format_version"]
    }
    assert f"{stored['true_cp']:.4f}" in str(report)
    assert "jackknife" in report.methods()


def store_what_is_missing():
    STORED.mkdir(exist_ok=True)
    if not (STORED / "versions.txt").exists():
        (STORED / "versions.txt").write_text(installed_versions())
    study = make_ratings(n_raters=4, n_items=60, retest_fraction=0.5, random_state=0)
    X, y = study.data.iloc[:, :8], study.target
    for models, data in [
        (rating_models(), (X, y)),
        (toy_models(), make_carve_out_toy(3000, random_state=0)),
    ]:
        for name, model in models.items():
            if not (path := STORED / f"{name}.pickle").exists():
                rows = [part[:20].copy() for part in data]
                path.write_bytes(
                    pickle.dumps((model.fit(*data), *rows, responses(model, rows[0])))
                )
    ids = {
        "raters": X["rater"],
        "items": X["item"],
        "order": 1 + X.duplicated(["rater", "item"]),
    }
    models = {"uniform": np.full_like(study.proba, 0.2), "truth": study.proba}
    reports = [
        metrics.cpm_report(y, models["uniform"], **ids).with_notes("A note."),
        metrics.reliability_report(y, **ids, weights="linear"),
        metrics.compare_predictions(y, models, **ids),
    ]
    for name, report in zip(REPORTS, reports, strict=True):
        if not (path := STORED / f"{name}-1.json").exists():
            report.save(path)


if __name__ == "__main__":
    store_what_is_missing()
