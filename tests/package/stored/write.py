"""Store one object of each public kind, with what the installed skcpm makes of it.

Run this at a release. It adds the files that are missing to a folder named for the version,
and never replaces one. Each pickle holds its own data, so that the tests need nothing else.
"""

import pickle
import tempfile
import warnings
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import skcpm
from skcpm import datasets, metrics, model_selection, uncertainty

FOLDER = Path(__file__).with_name(skcpm.__version__)
IDS = {"rater_column": "rater", "item_column": "item"}
METHODS = ("predict", "predict_proba", "predict_uncertainty", "transform")
SMALL = {"n_members": 1, "max_epochs": 3, "module__hidden": 4, "random_state": 0}

STUDY = datasets.make_ratings(4, 60, 3, retest_fraction=0.5, random_state=0)
X, y = STUDY.data.iloc[:, :4], np.asarray(STUDY.target)
HELD_OUT = (X["item"] % 3 == 0).to_numpy()
TRAIN, TEST = (X[~HELD_OUT], y[~HELD_OUT]), (X[HELD_OUT], y[HELD_OUT])
TOY = datasets.make_carve_out_toy(400, wavelength=3, random_state=0)


def encoded(**ids):
    return make_pipeline(skcpm.RatingEncoder(**ids), LogisticRegression(max_iter=1000))


def bagged_tree():
    tree = DecisionTreeClassifier(max_depth=5, random_state=0)
    return uncertainty.UncertaintyEstimator(tree, n_samples=3, random_state=0)


def rating_models(**ids):
    tree = DecisionTreeRegressor(max_depth=2, random_state=0)
    cv = model_selection.ItemKFold(2, **IDS)
    scorer = skcpm.make_cpm_scorer("neg_epsilon", **ids)
    grid = {"logisticregression__C": [0.01, 1.0]}
    return {
        "classifier": skcpm.CPMClassifier(**SMALL, **ids),
        "regressor": skcpm.CPMRegressor(**SMALL, **ids),
        "encoder": skcpm.RatingEncoder(**ids),
        "pipeline": encoded(**ids),
        "calibrator": skcpm.CPMTemperatureCalibrator(encoded(**ids), **ids),
        "search": GridSearchCV(encoded(**ids), grid, scoring=scorer, cv=cv),
        "members": uncertainty.UncertaintyEstimator(
            encoded(**ids), n_samples=2, random_state=0, **ids
        ),
        "epistemic_error": uncertainty.EpistemicErrorEstimator(
            encoded(**ids),
            regressor=tree,
            random_state=0,
            **ids | {"item_column": "item"},
        ),
    }


def toy_models():
    cv = skcpm.CarveOutSplit(2, random_state=0)
    return {
        "uncertainty": bagged_tree(),
        "uncertainty_calibrator": uncertainty.UncertaintyCalibrator(
            bagged_tree(), cv=cv
        ),
        "gp": uncertainty.SparseGPClassifier(n_inducing=8, max_iter=5, random_state=0),
        "carve_out_search": model_selection.CarveOutSearchCV(
            bagged_tree(),
            {"measure": ["entropy", "variance"]},
            scoring="neg_eece",
            cv=cv,
        ),
    }


def fitted(model, train, test):
    model.fit(*train)
    methods = [name for name in METHODS if hasattr(model, name)]
    return {
        "model": model,
        "train": train,
        "test": test,
        "responses": {name: getattr(model, name)(test[0]) for name in methods},
        "score": model.score(*test) if hasattr(model, "score") else None,
    }


def estimators():
    models = rating_models(**IDS)
    # X has columns called rater and item, which the call does not name.
    models |= {f"{name}_unnamed_ids": m for name, m in rating_models().items()}
    models["classifier_unnamed_rater"] = skcpm.CPMClassifier(
        **SMALL, item_column="item"
    )
    models["pipeline_unnamed_rater"] = encoded(item_column="item")
    models["paper_classifier"] = skcpm.CPMClassifier.from_paper(
        max_epochs=3, module__hidden=4, random_state=0, **IDS
    )
    for name, model in models.items():
        yield name, fitted(model, TRAIN, TEST)
    for name, model in toy_models().items():
        yield name, fitted(model, TOY, [part[:20].copy() for part in TOY])


def scorers():
    options = {
        "named_ids": IDS,
        "unnamed_ids": {},
        "unnamed_rater": {"item_column": "item"},
        "between_raters": IDS | {"agreement": "between_raters", "weights": "linear"},
    }
    for name, chosen in options.items():
        model = encoded(**{key: chosen.get(key) for key in IDS}).fit(*TRAIN)
        scoring = metrics.cpm_scorers(**chosen)
        scores = {key: scorer(model, *TEST) for key, scorer in scoring.items()}
        yield name, {"scorers": scoring, "model": model, "test": TEST, "scores": scores}


def splitters():
    items = model_selection.ItemKFold(3, **IDS, shuffle=True, random_state=0)
    carve_out = skcpm.CarveOutSplit(2, random_state=0)
    for name, cv, data in [("item", items, TRAIN), ("carve_out", carve_out, TOY)]:
        yield name, {"cv": cv, "data": data, "splits": list(cv.split(*data))}


def temperatures():
    logits, raters = 2 * np.log(STUDY.proba), X["rater"].to_numpy()
    found = skcpm.fit_cpm_temperature(logits, y, raters)
    inputs = logits[::20].copy(), raters[::20].copy()
    proba = found.predict_proba(*inputs)
    yield "by_rater", {"temperature": found, "inputs": inputs, "proba": proba}


def rating_tables():
    long = X[["rater", "item"]].assign(rating=y)
    first = long.drop_duplicates(["rater", "item"])
    wide = first.pivot(index="item", columns="rater", values="rating").add_prefix("r")
    counts = pd.crosstab(long["item"], long["rating"])
    items = X.drop(columns="rater").drop_duplicates("item")
    models = pd.DataFrame({"item": range(60), "0": 0.2, "1": 0.3, "2": 0.5, "said": 1})
    ids = {"rater": "rater", "item": "item", "rating": "rating"}
    table = datasets.read_ratings(long, **ids)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        long.to_csv("ratings.csv", index=False)
        from_file = datasets.read_ratings("ratings.csv", **ids)
    tables = {
        "long": table,
        "file": from_file,
        "wide": datasets.read_ratings(wide.reset_index(), item="item", layout="raters"),
        "counts": datasets.read_ratings(
            counts.reset_index(), item="item", layout="counts", rating=["0", "1", "2"]
        ),
        "slider": datasets.read_ratings(long, **ids, continuous=True),
        "features": table.with_features(items),
        "predictions": table.with_predictions(models, proba=["0", "1", "2"]),
        "answers": table.with_answers(models, answers="said"),
    }
    for name, ratings in tables.items():
        # Reading the features also fills their cache, which the pickle then holds.
        stored = {"frame": ratings.to_frame(), "features": ratings.features}
        yield name, stored | {"ratings": ratings, "arguments": dict(**ratings)}


def make_reports():
    ids = {"raters": X["rater"], "items": X["item"]}
    full = ids | {"order": 1 + X.duplicated(["rater", "item"]), "by": X["item"] % 2}
    shared = pd.DataFrame(STUDY.proba).groupby(X["item"]).transform("mean").to_numpy()
    models = {"shared": shared, "truth": STUDY.proba}
    means = {name: proba @ np.unique(y) for name, proba in models.items()}
    judges = {"best": np.unique(y)[shared.argmax(axis=1)], "first": y * 0 + y.min()}
    once = ~X.duplicated(["rater", "item"])
    curve = {"fractions": [0.5], "random_state": 0, **IDS}
    more = {"diagnose": True, "measures": ["log_loss", "majority_accuracy"]}
    learning_curve = model_selection.rating_learning_curve
    return {
        "cpm": metrics.cpm_report(y, shared, **ids).with_notes("A note."),
        "cpm_without_retests": metrics.cpm_report(
            y[once], shared[once], raters=X["rater"][once], items=X["item"][once]
        ),
        "diagnosis": metrics.cpm_report(y, shared, **full, **more),
        "reliability": metrics.reliability_report(y, **full, weights="linear"),
        "comparison": metrics.compare_predictions(y, models, **full, **more),
        "continuous": metrics.continuous_report(y, means["shared"], **full),
        "continuous_without_model": metrics.continuous_report(y, **ids),
        "continuous_comparison": metrics.compare_predictions(
            y, means, continuous=True, **full
        ),
        "judge": metrics.judge_report(y, judges, **full),
        "cross_val": skcpm.cross_val_report(encoded(**IDS), X, y, **IDS),
        "learning_curve": learning_curve(LogisticRegression(), X, y, **curve),
        "continuous_learning_curve": learning_curve(Ridge(), X, y, **curve),
        "uncertainty": model_selection.evaluate_uncertainty(
            {"tree": bagged_tree()}, *TOY, cv=2, random_state=0
        ),
    }


def reports():
    for name, report in make_reports().items():
        fresh = pickle.dumps(report)
        # Printing and reading fill the caches, which the second pickle then holds.
        str(report)
        public = {key: getattr(report, key) for key in dir(report) if key[0] != "_"}
        results = {key: value for key, value in public.items() if not callable(value)}
        methods = [key for key in ("to_frame", "differences") if key in public]
        results |= {key: public[key]() for key in methods}
        write(FOLDER / "reports" / f"{name}.json", report.to_json().encode())
        pickles = {"fresh": fresh, "used": pickle.dumps(report)}
        yield name, pickles | {"class": type(report).__name__, "results": results}


def write(path, content):
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for kind in (estimators, scorers, splitters, temperatures, rating_tables, reports):
        for name, stored in kind():
            write(FOLDER / kind.__name__ / f"{name}.pickle", pickle.dumps(stored))
