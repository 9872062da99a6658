"""The default CPMClassifier against its peers, on the same folds by item.

Prints a Markdown table for each data set, and then one of the targets. A whole run takes
about half an hour on one core, nearly all of it for the peers; see --help for less.
"""

import argparse
import os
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

from skcpm import CPMClassifier, CPMTemperatureCalibrator, RatingEncoder
from skcpm.datasets import make_ratings
from skcpm.exceptions import CPMWarning
from skcpm.metrics import compare_predictions
from skcpm.model_selection import ItemKFold

OURS, MATCHED = "CPMClassifier", " + calibrator"
IDS = {"rater_column": "rater", "item_column": "item"}
DATA = os.environ.get("SKCPM_REAL_DATA", Path(__file__).parents[2] / "shared" / "data")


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
    folder = Path(folder) / "feed_faces"
    table = pd.read_csv(folder / "ratings.csv").merge(pd.read_csv(folder / "items.csv"))
    return table[["rater", "item", *table.filter(like="AU")]], table[
        "rating"
    ].to_numpy()


def some_faces(folder, seed):
    X, y = faces(folder)
    items = np.random.default_rng(seed).choice(np.unique(X["item"]), 150, replace=False)
    return X[X["item"].isin(items)], y[X["item"].isin(items)]


def sounds(folder):
    table = pd.read_csv(Path(folder) / "vot_categorisation" / "ratings.csv")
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
        "150_faces": lambda: [some_faces(folder, seed + k) for k in range(4)],
        "vot_categorisation": lambda: [sounds(folder)],
        "make_ratings": lambda: [simulated(seed + k) for k in range(2)],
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


def print_table(rows):
    rows = [rows[0], ["---"] * len(rows[0]), *rows[1:]]
    print(*("| " + " | ".join(row) + " |" for row in rows), "", sep="\n", flush=True)


def difference(row):
    return f"{row['estimate']:+.3f} ({row['low']:+.3f} to {row['high']:+.3f})"


def measure_of(table):
    return "epsilon" if "epsilon" in table else "log loss"


def print_peers(table):
    measure = measure_of(table)
    head = [measure.replace("epsilon", "ε"), "gap", "minus ours"]
    rows = [["Model", *head, *(f"with calibrator: {head[0]}", *head[1:])]]

    def cells(row):
        return [f"{row[measure]:.3f}", f"{row['gap']:+.3f}"]

    rows.append([f"**{OURS}**", *cells(table.loc[OURS]), "", "", "", ""])
    for name in peers(0, rated=True):
        pair = table.loc[name], table.loc[name + MATCHED]
        rows.append(
            [name, *(c for row in pair for c in (*cells(row), difference(row)))]
        )
    print_table(rows)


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
    parser.add_argument("--only", nargs="+", choices=studies(DATA, 0), help="data sets")
    parser.add_argument("--data", default=DATA, help="the folder of the real ratings")
    parser.add_argument(
        "--seed", type=int, default=7000, help="of samples, folds and models"
    )
    parser.add_argument("--inner-folds", type=int, default=3, help="of the calibrator")
    parser.add_argument("--n-jobs", type=int, help="folds to fit at once")
    parser.add_argument(
        "--cache", help="a folder in which to keep the peers' predictions"
    )
    args = parser.parse_args()
    summary = [["Data", "Measure", "Ours", "Our gap", "Best peer", "Peer minus ours"]]
    for name, load in studies(args.data, args.seed).items():
        if args.only and name not in args.only:
            continue
        try:
            samples = load()
        except FileNotFoundError as error:
            print(f"Skipped {name}: there is no {error.filename}; see --data.\n")
            continue
        for k, (X, y) in enumerate(samples, 1):
            title = name if len(samples) == 1 else f"{name}, sample {k}"
            found = predict_all(X, y, args)
            rated = hasattr(X, "columns")
            table = score_ratings(X, y, found) if rated else score_rows(y, found)
            print(f"### {title}\n")
            print_peers(table)
            summary.append(summary_row(title, table))
    print("### Against the best peer\n")
    print_table(summary)


if __name__ == "__main__":
    main()
