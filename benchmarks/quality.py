"""The default CPMClassifier against its peers, on the same folds by item.

Prints a Markdown table for each data set, and then one of the targets. A whole run takes
about 20 minutes on one core, most of it for the peers; see --help for less.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Memory, Parallel, delayed
from scipy import stats
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from tables import load_faces, show

from skcpm import CPMClassifier, CPMTemperatureCalibrator, RatingEncoder
from skcpm.datasets import make_ratings
from skcpm.exceptions import CPMWarning
from skcpm.metrics import compare_predictions
from skcpm.model_selection import ItemKFold

OURS, MATCHED = "CPMClassifier", " + calibrator"
IDS = {"rater_column": "rater", "item_column": "item"}


def peers(seed, *, rated):
    regularised = {
        "learning_rate": 0.05,
        "max_iter": 200,
        "max_depth": 4,
        "min_samples_leaf": 30,
        "l2_regularization": 5,
        "max_features": 0.3,
        "early_stopping": False,
    }
    return {
        "logistic regression": LogisticRegression(max_iter=1000),
        # Stopping early helps on noisy ratings, and harms on small clean tables.
        "MLP": MLPClassifier(early_stopping=rated, random_state=seed),
        "random forest": RandomForestClassifier(min_samples_leaf=5, random_state=seed),
        "boosting": HistGradientBoostingClassifier(random_state=seed),
        "regularised boosting": HistGradientBoostingClassifier(
            **regularised, random_state=seed
        ),
    }


def faces(folder):
    X, ratings = load_faces(folder and folder / "feed_faces")
    return X, ratings["rating"].to_numpy()


def some_faces(folder, seed):
    X, y = faces(folder)
    items = np.random.default_rng(seed).choice(np.unique(X["item"]), 150, replace=False)
    return X[X["item"].isin(items)], y[X["item"].isin(items)]


def sounds(folder):
    if folder is None:
        raise FileNotFoundError("it needs --data")
    table = pd.read_csv(folder / "vot_categorisation" / "ratings.csv")
    return table[["rater", "item", "vot", "word", "b_mean_vot"]], table[
        "rating"
    ].to_numpy()


def simulated(seed):
    study = make_ratings(random_state=seed)
    return study.data, study.target


def studies(folder, seed):
    """Return how to load each sample of each data set."""
    return {
        "feed_faces": lambda: [faces(folder)],
        "150_faces": lambda: [some_faces(folder, seed + k) for k in range(3)],
        "vot_categorisation": lambda: [sounds(folder)],
        "make_ratings": lambda: [simulated(seed)],
        "digits": lambda: [load_digits(return_X_y=True)],
        "breast_cancer": lambda: [load_breast_cancer(return_X_y=True)],
    }


def predict_fold(model, X, y, train, test):
    """Return a model's predictions; for a calibrator, those of its classifier too."""
    X_train, X_test = (X.iloc[r] if hasattr(X, "iloc") else X[r] for r in (train, test))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        model.fit(X_train, y[train])
    if isinstance(model, CPMTemperatureCalibrator):
        plain = model.estimator_.predict_proba(X_test)
        return {"": plain, MATCHED: model.predict_proba(X_test)}
    return {"": model.predict_proba(X_test)}


def held_out(model, X, y, folds, n_jobs):
    parts = Parallel(n_jobs)(
        delayed(predict_fold)(model, X, y, *fold) for fold in folds
    )
    order = np.argsort(np.concatenate([test for _, test in folds]))
    return {key: np.concatenate([p[key] for p in parts])[order] for key in parts[0]}


def predict_all(X, y, args):
    """Return every model's held-out probabilities."""
    ids = IDS if hasattr(X, "columns") else {}
    shuffled = {"shuffle": True, "random_state": args.seed}
    cv = ItemKFold(5, **ids, **shuffled) if ids else StratifiedKFold(5, **shuffled)
    folds, found = list(cv.split(X, y)), {}
    cached = Memory(args.cache, verbose=0).cache(held_out, ignore=["n_jobs"])
    for name, peer in peers(args.seed, rated=bool(ids)).items():
        pipeline = make_pipeline(RatingEncoder(**ids), peer)
        model = CPMTemperatureCalibrator(pipeline, **ids, cv=args.inner_folds)
        found |= {
            name + k: q for k, q in cached(model, X, y, folds, args.n_jobs).items()
        }
    ours = CPMClassifier(**ids, random_state=args.seed)
    return {OURS: held_out(ours, X, y, folds, args.n_jobs)[""], **found}


def score_ratings(X, y, predictions):
    """Return each model's ε and gap, and its paired difference from ours."""
    with warnings.catch_warnings():  # About the studies, not about these differences.
        warnings.simplefilter("ignore", CPMWarning)
        found = compare_predictions(y, predictions, raters=X["rater"], items=X["item"])
    return found.to_frame()[["epsilon", "brier", "gap"]].join(
        found.differences(reference=OURS)
    )


def score_rows(y, predictions):
    """Return each model's log loss and gap, and its paired difference from ours."""
    hits = {name: q[np.arange(len(y)), y] for name, q in predictions.items()}
    losses = pd.DataFrame(hits).clip(lower=1e-15).map(lambda hit: -np.log(hit))
    behind = losses.drop(columns=OURS).sub(losses[OURS], axis=0)
    margin = stats.t.ppf(0.975, len(y) - 1) * behind.sem()
    gaps = {
        name: np.mean(hits[name] - (q * q).sum(1)) for name, q in predictions.items()
    }
    ends = {"low": behind.mean() - margin, "high": behind.mean() + margin}
    columns = {
        "log loss": losses.mean(),
        "gap": gaps,
        "estimate": behind.mean(),
        **ends,
    }
    return pd.DataFrame(columns)


def difference(row):
    return f"{row['estimate']:+.3f} ({row['low']:+.3f} to {row['high']:+.3f})"


def measure_of(table):
    return "epsilon" if "epsilon" in table else "log loss"


def peer_rows(table):
    measure = measure_of(table)

    def cells(name):
        row = table.loc[name]
        behind = "" if name == OURS else difference(row)
        return [f"{row[measure]:.3f}", f"{row['gap']:+.3f}", behind]

    head = [measure.replace("epsilon", "ε"), "gap", "minus ours"]
    rows = [
        [name, *cells(name), *cells(name + MATCHED)] for name in peers(0, rated=True)
    ]
    columns = ["Model", *head, *(f"calibrated: {name}" for name in head)]
    return pd.DataFrame([[OURS, *cells(OURS), "", "", ""], *rows], columns=columns)


def summary_row(name, table):
    measure = measure_of(table)
    ours, best = table.loc[OURS], table.loc[table[measure].drop(OURS).idxmin()]
    return [
        name,
        measure.replace("epsilon", "ε"),
        f"{ours[measure]:.4f}",
        f"{ours['gap']:+.3f}",
        f"{best[measure]:.4f}, {best.name}",
        difference(best),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    option = parser.add_argument
    option("--only", nargs="+", choices=studies(None, 0), help="data sets")
    option(
        "--data", type=Path, help="a folder with feed_faces/ and vot_categorisation/"
    )
    option("--seed", type=int, default=7000, help="of the samples, folds and models")
    option("--inner-folds", type=int, default=3, help="of the calibrator")
    option("--n-jobs", type=int, help="folds to fit at once")
    option("--cache", help="a folder in which to keep the peers' predictions")
    args, summary = parser.parse_args(), []
    loaders = studies(args.data, args.seed)
    for name in args.only or loaders:
        try:
            samples = loaders[name]()
        except OSError as error:
            print(f"\nSkipped {name}: {error}")
            continue
        for k, (X, y) in enumerate(samples, 1):
            title = name if len(samples) == 1 else f"{name}, sample {k}"
            found, rated = predict_all(X, y, args), hasattr(X, "columns")
            table = score_ratings(X, y, found) if rated else score_rows(y, found)
            show(title, peer_rows(table))
            summary.append(summary_row(title, table))
    columns = ["Data", "Measure", "Ours", "Our gap", "Best peer", "Peer minus ours"]
    show("Against the best peer", pd.DataFrame(summary, columns=columns))


if __name__ == "__main__":
    main()
