"""What a release stored must open in every later one.

These are the files at the top of ``stored/``, which this file wrote. Never replace one.
Most pickles, and the reports in format 1, are from skcpm 0.1.0. Later releases have
folders of their own.
"""

import json
import pickle
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import ensemble
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import skcpm
from skcpm import metrics, model_selection, uncertainty
from skcpm.datasets import RatingTable, make_carve_out_toy, make_ratings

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


def small_net(**params):
    return skcpm.CPMClassifier(
        n_members=2, module__hidden=4, module__rank=2, max_epochs=5, random_state=0
    ).set_params(**params)


def encoded(**ids):
    return make_pipeline(skcpm.RatingEncoder(**ids), LogisticRegression())


def searches():
    cv = model_selection.ItemKFold(2, **IDS, shuffle=True, random_state=0)
    grid = {"logisticregression__C": [0.01, 1.0]}
    scorer = skcpm.make_cpm_scorer("neg_epsilon", **IDS)
    scorers = metrics.cpm_scorers(**IDS)
    return {
        "search": GridSearchCV(small_net(**IDS), {"w": [0, 1]}, scoring=scorer, cv=cv),
        "search_of_many_scores": GridSearchCV(
            encoded(**IDS), grid, scoring=scorers, refit="neg_brier", cv=cv
        ),
    }


def rating_ensembles():
    def wrap(model, **params):
        return uncertainty.UncertaintyEstimator(
            model, n_samples=2, random_state=0, **IDS, **params
        )

    net = small_net(**IDS)
    voters = [("net", net), ("linear", encoded(**IDS))]
    return {
        "members_of_net": wrap(net, source="members"),
        "members_by_dropout": wrap(net, source="dropout"),
        "members_resampled_nets": wrap(net, source="bootstrap"),
        "members_resampled_pipelines": wrap(encoded(**IDS)),
        "members_of_voting": wrap(ensemble.VotingClassifier(voters, voting="soft")),
    }


def toy_ensembles():
    tree = DecisionTreeClassifier(max_depth=3)
    models = {
        "members_of_forest": ensemble.RandomForestClassifier(2, max_depth=3),
        "members_of_extra_trees": ensemble.ExtraTreesClassifier(2, max_depth=3),
        "members_of_bagging": ensemble.BaggingClassifier(tree, 2, max_features=1),
        "members_that_vote": RidgeClassifier(),
        "members_of_posterior": uncertainty.SparseGPClassifier(
            n_inducing=8, max_iter=5
        ),
    }
    return {
        name: uncertainty.UncertaintyEstimator(model, n_samples=3, random_state=0)
        for name, model in models.items()
    }


def feature_models(kind):
    ids = IDS if kind == "categories" else {"rater_column": 0, "item_column": 1}
    return {
        f"classifier_of_{kind}": small_net(**ids),
        f"encoder_of_{kind}": encoded(**ids),
    }


def with_categories(X):
    """Text, a category of numbers, a missing level, and sentences taken as levels."""
    item = X["item"]
    return X.iloc[:, :4].assign(
        font=np.array(["serif", "mono", None])[item % 3],
        dose=pd.Categorical(10 * (item % 4)),
        post=[f"this is the post with number {i}" for i in item],
    )


ESTIMATORS = [
    *rating_models(),
    *searches(),
    *rating_ensembles(),
    *feature_models("categories"),
    *feature_models("sparse"),
    *toy_models(),
    *toy_ensembles(),
    "classifier_of_text",
]
NETS = [name for name in ESTIMATORS if "classifier" in name]
# One of cpm_scorers rightly warns about these uncalibrated models.
UNMATCHED = pytest.mark.filterwarnings("ignore:.*Pred-CP:skcpm.exceptions.CPMWarning")


def make_study():
    return make_ratings(n_raters=4, n_items=60, retest_fraction=0.5, random_state=0)


def training_data(name):
    if name in toy_models() | toy_ensembles():
        return make_carve_out_toy(3000, random_state=0)
    study = make_study()
    X, y = study.data.iloc[:, :8], study.target
    if name.endswith("sparse"):
        return sparse.csr_array(X.clip(lower=0).to_numpy()), y
    if name.endswith("text"):
        posts = [f"a {['kind', 'rude'][i % 2]} post {i % 30}" for i in X["item"]]
        return X.assign(post=posts, x0=X["x0"].where(X["item"] % 7 > 0)), y
    return with_categories(X) if name.endswith("categories") else X, y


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


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_stored_estimator_predicts_as_it_did(name):
    model, X, y, expected = unpickle(name)
    for method, values in expected.items():
        np.testing.assert_allclose(getattr(model, method)(X), values, atol=1e-5)
    if "search" not in name:
        assert model.score(X, y) == np.mean(expected["predict"] == y)
    assert clone(model).get_params().keys() == model.get_params().keys()


@pytest.mark.parametrize("name", NETS)
def test_a_stored_classifier_goes_on_learning(name):
    model, X, y, expected = unpickle(name)
    assert not np.allclose(
        model.partial_fit(X, y).predict_proba(X), expected["predict_proba"]
    )


@pytest.mark.parametrize(
    "name", ["classifier", "paper_classifier", "classifier_of_text"]
)
def test_a_stored_classifier_adapts_and_its_net_predicts(name):
    model, X, y, expected = unpickle(name)
    assert model.adapt(X.assign(rater=99), y).raters_[-1] == 99
    np.testing.assert_allclose(
        model.predict_proba(X), expected["predict_proba"], atol=1e-5
    )
    assert model.net_.predict_proba(X).shape == expected["predict_proba"].shape


@pytest.mark.parametrize("name", NETS)
def test_a_stored_classifier_takes_a_warm_start(name):
    model, _, _, _ = unpickle(name)
    before = model.n_iter_
    assert model.set_params(warm_start=True).fit(*training_data(name)).n_iter_ > before


@UNMATCHED
@pytest.mark.parametrize("name", [*searches(), *rating_ensembles(), *toy_ensembles()])
def test_a_stored_search_or_ensemble_and_its_clone_fit_again(name):
    model, X, _, expected = unpickle(name)
    data = training_data(name)
    again, cloned = model.fit(*data), clone(model).fit(*data)
    assert again.predict_proba(X).shape == expected["predict_proba"].shape
    np.testing.assert_allclose(again.predict_proba(X), cloned.predict_proba(X))


@UNMATCHED
def test_a_stored_splitter_and_scorers_give_the_stored_scores():
    search, *_ = unpickle("search_of_many_scores")
    stored = search.cv_results_
    again = clone(search).fit(*training_data("search_of_many_scores")).cv_results_
    for name in search.scoring:
        key = f"split0_test_{name}"
        np.testing.assert_allclose(again[key], stored[key], atol=1e-6)


def test_a_stored_search_scores_with_its_own_scorer():
    search, *_ = unpickle("search")
    X, y = training_data("search")
    ids = {"raters": X["rater"], "items": X["item"]}
    epsilon = metrics.epistemic_error(y, search.predict_proba(X), **ids)
    assert search.score(X, y) == pytest.approx(-epsilon)


def test_a_stored_encoder_names_its_columns():
    pipeline, *_ = unpickle("encoder_of_categories")
    names = pipeline[0].get_feature_names_out().tolist()
    assert names[2:5] == ["font_mono", "font_serif", "dose_0"]
    assert len(names) == pipeline[1].n_features_in_


@pytest.mark.parametrize("version", [1, 2])
def test_the_remarks_of_an_old_format_become_findings(version):
    name = "cpm-1" if version == 1 else "diagnosis-2"
    stored = json.loads((STORED / f"{name}.json").read_text())
    assert stored["format_version"] == version
    stored |= {"warnings": ["Weak."], "notes": ["One.", "Two."]}
    report = metrics.CPMReport.from_json(json.dumps(stored))
    assert (report.warnings, report.notes) == (("Weak.",), ("One.", "Two."))
    again = json.loads(report.to_json())
    assert again["format_version"] == 3
    assert again["findings"] == [
        {"code": "uncoded", "outcome": "warning", "text": "Weak."},
        {"code": "uncoded", "outcome": "note", "text": "One."},
        {"code": "uncoded", "outcome": "note", "text": "Two."},
    ]


def test_stored_findings_keep_their_codes():
    path = STORED / "findings-3.json"
    report, stored = metrics.load_report(path), json.loads(path.read_text())
    assert stored["format_version"] == 3
    assert [finding._asdict() for finding in report.findings] == stored["findings"]
    assert {"small_subgroups", "added"} <= {f.code for f in report.findings}
    again = json.loads(report.to_json())
    assert again | stored | {"format_version": again["format_version"]} == again


@pytest.mark.parametrize("name", REPORTS)
def test_a_stored_report_opens_whole(name):
    path = STORED / f"{name}-1.json"
    report, stored = metrics.load_report(path), json.loads(path.read_text())
    again = json.loads(report.to_json())
    assert {key: again[key] for key in stored} == stored | {
        "format_version": again["format_version"]
    }
    assert f"{stored['true_cp']:.3f} [" in report.details()
    assert "jackknife" in report.methods()


def test_a_stored_uncertainty_report_opens_whole():
    path = STORED / "uncertainty-2.json"
    report, stored = metrics.load_report(path), json.loads(path.read_text())
    assert json.loads(report.to_json())["tables"] == stored["tables"]
    gain = report.predictions["gain"].mean()
    assert report.scores.loc["tree", "mean_gain"] == pytest.approx(gain)
    assert f"{gain:.3f} [" in report.details()


def test_a_stored_judge_report_opens_whole():
    path = STORED / "judge-2.json"
    report, stored = metrics.load_report(path), json.loads(path.read_text())
    assert json.loads(report.to_json())["tables"] == stored["tables"]
    advantage = report.to_frame().loc["truth", "advantage"]
    assert f"{advantage:.3f} [" in str(report)
    assert report.differences().index.tolist() == ["first"]
    assert "truth is better than a rater" in str(report)
    assert "earlier rule, on raw agreement" in " ".join(str(report).split())
    assert "above -0.05" in report.methods()


def test_a_stored_diagnosis_opens_whole():
    path = STORED / "diagnosis-2.json"
    report, stored = metrics.load_report(path), json.loads(path.read_text())
    assert json.loads(report.to_json())["tables"] == stored["tables"]
    assert f"{stored['epsilon_remaining']:.3f} [" in report.details()
    assert f"{stored['tables']['by']['difference'][0]:.3f} [" in str(report)


@pytest.mark.parametrize("name", ["continuous", "continuous_comparison"])
def test_a_stored_report_of_a_slider_opens_whole(name):
    path = STORED / f"{name}-2.json"
    report, stored = metrics.load_report(path), json.loads(path.read_text())
    again = json.loads(report.to_json())
    assert again | stored | {"format_version": again["format_version"]} == again
    assert f"{stored['r2_ceiling']:.3f}" in report.details()
    assert "jackknife" in report.methods()


@pytest.mark.parametrize("name", ["learning_curve", "continuous_learning_curve"])
def test_a_stored_learning_curve_opens_whole(name):
    path = STORED / f"{name}-2.json"
    report, stored = metrics.load_report(path), json.loads(path.read_text())
    again = json.loads(report.to_json())
    assert again | stored | {"format_version": again["format_version"]} == again
    assert report.payoff["estimate"].tolist() == stored["tables"]["payoff"]["estimate"]
    assert "Learning curve" in report.details()


def test_a_stored_regressor_predicts_as_it_did():
    model, X, _, expected = unpickle("regressor")
    np.testing.assert_allclose(model.predict(X), expected["predict"], atol=1e-5)
    assert clone(model).fit(*training_data("regressor")).n_iter_ == model.n_iter_


def test_a_pickled_uncertainty_report_opens_whole(tmp_path):
    report, expected = unpickle("uncertainty_report")
    for name in ("scores", "low", "high", "splits", "predictions"):
        frame = getattr(report, name)
        pd.testing.assert_frame_equal(frame, expected[name], check_index_type=False)
    assert report.dropped_columns == {"tree": ["item"], "entropy": ["item"]}
    assert expected["text"].splitlines()[0] in str(report)
    assert report.methods().endswith("whole balls. The analysis used skcpm 0.1.0.")
    report.save(tmp_path / "report.json")
    assert metrics.load_report(tmp_path / "report.json") == report
    assert pickle.loads(pickle.dumps(report)) == report


@pytest.mark.parametrize("layout", ["long", "wide", "counts"])
def test_a_pickled_table_of_ratings_opens_and_takes_more_columns(layout):
    ratings, frame, true_cp = unpickle("rating_tables")[layout]
    assert type(ratings) is RatingTable
    pd.testing.assert_frame_equal(ratings.to_frame(), frame)
    assert metrics.reliability_report(**ratings).true_cp == pytest.approx(true_cp)
    items = pd.DataFrame({"item": range(60), "twice": range(0, 120, 2)})
    joined = ratings.with_features(items).to_frame()
    assert joined["twice"].tolist() == [2 * int(item) for item in frame["item"]]


def store_sliders(y, models, ids):
    means = {name: proba @ np.arange(5) for name, proba in models.items()}
    reports = {
        "continuous": metrics.continuous_report(y, means["uniform"], **ids),
        "continuous_comparison": metrics.compare_predictions(
            y, means, continuous=True, **ids
        ),
    }
    for name, report in reports.items():
        if not (path := STORED / f"{name}-2.json").exists():
            report.save(path)


def store_curves(X, y):
    models = {
        "learning_curve": LogisticRegression(),
        "continuous_learning_curve": Ridge(),
    }
    for name, model in models.items():
        if not (path := STORED / f"{name}-2.json").exists():
            curve = model_selection.rating_learning_curve
            curve(model, X, y, **IDS, fractions=[0.5], random_state=0).save(path)


def store_what_is_missing():
    STORED.mkdir(exist_ok=True)
    if not (STORED / "versions.txt").exists():
        (STORED / "versions.txt").write_text(installed_versions())
    models = rating_models() | searches() | rating_ensembles()
    models |= feature_models("categories") | feature_models("sparse")
    small = {"n_members": 1, "max_epochs": 5, "module__hidden": 8, "random_state": 0}
    models["classifier_of_text"] = small_net(**IDS)
    models["regressor"] = skcpm.CPMRegressor(**IDS, **small)
    for name, model in (models | toy_models() | toy_ensembles()).items():
        if not (path := STORED / f"{name}.pickle").exists():
            data = training_data(name)
            rows = [part[:20].copy() for part in data]
            path.write_bytes(
                pickle.dumps((model.fit(*data), *rows, responses(model, rows[0])))
            )
    study = make_study()
    X, y = study.data, study.target
    ids = {
        "raters": X["rater"],
        "items": X["item"],
        "order": 1 + X.duplicated(["rater", "item"]),
    }
    models = {"uniform": np.full_like(study.proba, 0.2), "truth": study.proba}
    store_sliders(y, models, ids)
    store_curves(X, y)
    reports = [
        metrics.cpm_report(y, models["uniform"], **ids).with_notes("A note."),
        metrics.reliability_report(y, **ids, weights="linear"),
        metrics.compare_predictions(y, models, **ids),
    ]
    for name, report in zip(REPORTS, reports, strict=True):
        if not (path := STORED / f"{name}-1.json").exists():
            report.save(path)
    if not (path := STORED / "diagnosis-2.json").exists():
        options = {"diagnose": True, "by": X["item"] % 2}
        metrics.cpm_report(y, models["uniform"], **ids, **options).save(path)
    if not (path := STORED / "findings-3.json").exists():
        report = metrics.cpm_report(y, models["uniform"], **ids, by=X["item"] % 3)
        report.with_notes("A note.").save(path)
    if not (path := STORED / "judge-2.json").exists():
        shared = pd.DataFrame(study.proba).groupby(X["item"]).transform("mean")
        best = np.unique(y)[shared.to_numpy().argmax(axis=1)]
        judges = {"truth": best, "first": np.full(len(y), y.min())}
        metrics.judge_report(y, judges, **ids).save(path)
    if not (path := STORED / "uncertainty-2.json").exists():
        models = {"tree": toy_models()["uncertainty"]}
        data = make_carve_out_toy(300, wavelength=3, random_state=0)
        model_selection.evaluate_uncertainty(models, *data, cv=2, random_state=0).save(
            path
        )


if __name__ == "__main__":
    store_what_is_missing()


def test_every_kind_of_report_opens_in_a_process_that_has_made_none():
    script = "import sys; from skcpm.metrics import load_report as load\n"
    script += "print(*{load(path)._kind for path in sys.argv[1:]})"
    paths = list(STORED.glob("*.json"))
    printed = subprocess.check_output([sys.executable, "-c", script, *paths], text=True)
    assert {*printed.split()} == {json.loads(p.read_bytes())["kind"] for p in paths}
