"""The default CPMClassifier against its peers, on the same folds by item.

Prints a Markdown table for each data set, and then a summary. Each takes a few minutes,
mostly for the peers; see --help for less. Needs the "bench" and "text" extras.

To compare with an earlier release, run that one first, with ``--as-release`` and a
``--cache``. Later runs with that cache then show the difference.

The peers are logistic regression, an early-stopped MLP, regularised boosting, and an MLP
and LightGBM tuned on two inner folds. They follow a `RatingEncoder`, and get text as an
SVD. A tuned logistic regression gets the whole TF-IDF; with MiniLM it gets the embedding,
and is the only peer.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import stats
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.decomposition import TruncatedSVD
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder
from tables import add_data_option, load_faces, show

from skcpm import CPMClassifier, CPMTemperatureCalibrator, RatingEncoder
from skcpm._features.text import embed
from skcpm.datasets import make_ratings
from skcpm.exceptions import CPMWarning
from skcpm.metrics import compare_predictions
from skcpm.model_selection import ItemKFold

OURS, RELEASE, MATCHED = "CPMClassifier", "release", " + calibrator"
IDS = {"rater_column": "rater", "item_column": "item"}
TEXT_PEER, EMBEDDING_PEER = "tuned TF-IDF logistic", "tuned logistic"
TEXT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
GRIDS = {
    "tuned MLP": {"alpha": [0.003, 0.03, 0.3, 3]},
    "tuned LightGBM": {"num_leaves": [4, 16], "n_estimators": [80, 240]},
    TEXT_PEER: {"C": [1, 4, 16]},
    EMBEDDING_PEER: {"C": [1, 4, 16]},
}


def peers(seed, *, rated):
    from lightgbm import LGBMClassifier  # The other scripts run without it.

    regularised = {
        "learning_rate": 0.05,
        "max_iter": 200,
        "max_depth": 4,
        "min_samples_leaf": 30,
        "l2_regularization": 5,
        "max_features": 0.3,
        "early_stopping": False,
    }
    light = {"learning_rate": 0.08, "colsample_bytree": 0.5, "reg_lambda": 5}
    small = {"learning_rate_init": 0.003, "max_iter": 60}
    return {
        "tuned MLP": MLPClassifier((64,), **small, random_state=seed),
        "tuned LightGBM": LGBMClassifier(
            **light, n_jobs=1, verbose=-1, random_state=seed
        ),
        "logistic regression": LogisticRegression(max_iter=1000),
        # Stopping early helps on noisy ratings, and harms on small clean tables.
        "MLP": MLPClassifier(early_stopping=rated, random_state=seed),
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


def read(folder, name, file="ratings"):
    if folder is None:
        raise FileNotFoundError("it needs --data")
    return pd.read_csv(folder / name / f"{file}.csv", keep_default_na=False)


def sounds(folder):
    table = read(folder, "vot_categorisation")
    X = table[["rater", "item", "vot", "word", "b_mean_vot"]]
    return X, table["rating"].to_numpy()


def with_items(folder, name):
    ratings, items = read(folder, name), read(folder, name, "items").set_index("item")
    X = ratings[["rater", "item"]].join(items, on="item")
    return X, ratings["rating"].to_numpy()


def embedded(X, y):
    """Add the columns that `skcpm evaluate --text-model` adds."""
    return X.join(embed([X["text"]], TEXT_MODEL, progress=False)), y


def simulated(seed):
    study = make_ratings(random_state=seed)
    return study.data, study.target


def products(seed):
    """Return 30 raters' choices on 240 items, whose log-odds sum four products."""
    rng = np.random.default_rng(seed)
    features = rng.uniform(-1, 1, (240, 8))
    log_odds = 4 * (features[:, ::2] * features[:, 1::2]) @ [1, 1, -1, -1]
    raters, items = np.divmod(np.arange(7200), 240)
    X = pd.DataFrame(features[items]).add_prefix("x").assign(rater=raters, item=items)
    return X, (rng.logistic(size=7200) < log_odds[items]).astype(int)


def studies(folder, seed):
    """Return how to load each sample of each data set."""
    return {
        "risky_choice": lambda: [with_items(folder, "risky_choice")],
        "products": lambda: [products(seed)],
        "feed_faces": lambda: [faces(folder)],
        "150_faces": lambda: [some_faces(folder, seed + k) for k in range(3)],
        "make_ratings": lambda: [simulated(seed)],
        "digits": lambda: [load_digits(return_X_y=True)],
        "breast_cancer": lambda: [load_breast_cancer(return_X_y=True)],
        "vot_categorisation": lambda: [sounds(folder)],
        "convabuse": lambda: [with_items(folder, "convabuse")],
        "convabuse_minilm": lambda: [embedded(*with_items(folder, "convabuse"))],
    }


def tf_idf():
    return TfidfVectorizer(
        analyzer="char_wb", ngram_range=(2, 5), min_df=2, sublinear_tf=True
    )


def text_as_numbers(X):
    """Replace the text by an SVD of its TF-IDF, for the peers that need dense input."""
    codes, texts = pd.factorize(X["text"])
    values = TruncatedSVD(64, random_state=0).fit_transform(
        tf_idf().fit_transform(texts)
    )
    return X.drop(columns="text").join(pd.DataFrame(values[codes]).add_prefix("svd"))


def logistic(transformer, columns):
    levels = OneHotEncoder(handle_unknown="ignore"), ["rater", "bot"]
    encoder = make_column_transformer((transformer, columns), levels)
    return Pipeline([("encoder", encoder), ("peer", LogisticRegression(max_iter=1000))])


def pipelines(X, seed):
    """Yield each peer's name, its pipeline and the `X` that it takes."""
    ids = IDS if hasattr(X, "columns") else {}
    if ids and "text" in X:
        if embedding := [*X.select_dtypes("floating")]:
            yield EMBEDDING_PEER, logistic("passthrough", embedding), X
            return
        yield TEXT_PEER, logistic(tf_idf(), "text"), X
        X = text_as_numbers(X)
    for name, peer in peers(seed, rated=bool(ids)).items():
        yield name, Pipeline([("encoder", RatingEncoder(**ids)), ("peer", peer)]), X


def splitter(X, n_splits, seed):
    shuffled = {"shuffle": True, "random_state": seed}
    if hasattr(X, "columns"):
        return ItemKFold(n_splits, **IDS, **shuffled)
    return StratifiedKFold(n_splits, **shuffled)


def negative_brier(model, X, y):
    return -np.square(model.predict_proba(X) - (y[:, None] == model.classes_)).mean()


def rows(X, positions):
    return X.iloc[positions] if hasattr(X, "iloc") else X[positions]


def predict_peer(name, pipeline, X, y, train, test):
    """Tune a peer on inner folds, and return its predictions with and without calibration."""
    X_train, ids = rows(X, train), IDS if hasattr(X, "columns") else {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.simplefilter("ignore", CPMWarning)  # Of raters with no temperature.
        if name in GRIDS:
            grid = {f"peer__{key}": values for key, values in GRIDS[name].items()}
            search = GridSearchCV(
                pipeline,
                grid,
                scoring=negative_brier,
                refit=False,
                cv=splitter(X, 2, 0),
            )
            best = search.fit(X_train, y[train]).best_params_
            pipeline = clone(pipeline).set_params(**best)
        model = CPMTemperatureCalibrator(pipeline, **ids, cv=3, pass_ids=True)
        model.fit(X_train, y[train])
    return {
        name: model.estimator_.predict_proba(rows(X, test)),
        name + MATCHED: model.predict_proba(rows(X, test)),
    }


def predict_ours(seed, X, y, train, test):
    ids = IDS if hasattr(X, "columns") else {}
    model = CPMClassifier(**ids, random_state=seed).fit(rows(X, train), y[train])
    print(f"{model.regularization_}, {model.n_iter_} epochs", flush=True)
    return {OURS: model.predict_proba(rows(X, test))}


def predict_all(title, X, y, args):
    """Return every model's held-out probabilities."""
    n_folds = args.folds or (5 if title == "feed_faces" else 3)
    folds = list(splitter(X, n_folds, args.seed).split(X, y))
    order = np.argsort(np.concatenate([test for _, test in folds]))

    def held_out(predict, *given):
        parts = Parallel(args.n_jobs)(delayed(predict)(*given, y, *f) for f in folds)
        return {k: np.concatenate([p[k] for p in parts])[order] for k in parts[0]}

    def cached(name):
        file = f"{title}, {name}, {n_folds}, {args.seed}.npz"
        return args.cache and args.cache / file

    found = {}
    for name, pipeline, inputs in [] if args.no_peers else pipelines(X, args.seed):
        path = cached(name)
        if path and path.exists():
            found |= np.load(path)
            continue
        found |= (new := held_out(predict_peer, name, pipeline, inputs))
        if path:
            np.savez(path, **new)
    ours = held_out(predict_ours, args.seed, X)
    if args.as_release:
        np.savez(cached(RELEASE), **{RELEASE: ours[OURS]})
    if args.cache and cached(RELEASE).exists():
        found |= np.load(cached(RELEASE))
    return ours | found


def score_ratings(X, y, predictions):
    """Return each model's scores, and its paired difference from ours."""
    with warnings.catch_warnings():  # About the studies, not about these differences.
        warnings.simplefilter("ignore", CPMWarning)
        ids = {"raters": X["rater"], "items": X["item"]}
        found = compare_predictions(y, predictions, **ids, cells="all")
    scores = found.to_frame().reindex(columns=["brier", "epsilon", "gap"])
    return scores.join(found.differences(reference=OURS))


def score_rows(y, predictions):
    """Return the same for a table with no raters, and so with no ε."""
    errors = {k: np.eye(q.shape[1])[y] - q for k, q in predictions.items()}
    losses = pd.DataFrame({k: np.square(e).sum(axis=1) for k, e in errors.items()})
    gaps = {k: (e * predictions[k]).sum(axis=1).mean() for k, e in errors.items()}
    behind = losses.drop(columns=OURS).sub(losses[OURS], axis=0)
    estimate, margin = behind.mean(), stats.t.ppf(0.975, len(y) - 1) * behind.sem()
    ends = {"estimate": estimate, "low": estimate - margin, "high": estimate + margin}
    return pd.DataFrame(
        {"brier": losses.mean(), "epsilon": np.nan, "gap": gaps, **ends}
    )


def difference(row):
    if row.name == OURS:
        return ""
    return f"{row['estimate']:+.3f} ({row['low']:+.3f} to {row['high']:+.3f})"


def model_rows(table):
    table = table.sort_values("brier")
    scores = {"Brier": table["brier"], "ε": table["epsilon"], "Gap": table["gap"]}
    behind = table.apply(difference, axis=1)
    return pd.DataFrame({"Model": table.index, **scores, "Minus ours": behind})


def summary_row(name, table):
    ours, others = table.loc[OURS], table.drop([OURS, RELEASE], errors="ignore")
    row = {
        "Data": name,
        "Our Brier": ours["brier"],
        "Our ε": ours["epsilon"],
        "Our gap": ours["gap"],
    }
    if RELEASE in table.index:
        row["Ours minus the release"] = ours["brier"] - table.loc[RELEASE, "brier"]
    if len(others):
        best = others.loc[others["brier"].idxmin()]
        row |= {"Best peer": best.name, "Peer minus ours": difference(best)}
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    option = parser.add_argument
    option("--only", nargs="+", choices=studies(None, 0), help="data sets")
    add_data_option(parser)
    option("--seed", type=int, default=7000, help="of the samples, folds and models")
    option("--folds", type=int, help="by default 5 for feed_faces, and otherwise 3")
    option("--n-jobs", type=int, help="folds to fit at once")
    option(
        "--cache", type=Path, help="a folder in which to keep the peers' predictions"
    )
    option("--no-peers", action="store_true")
    option("--as-release", action="store_true", help="keep our predictions there too")
    args, summary = parser.parse_args(), []
    if args.cache:
        args.cache.mkdir(parents=True, exist_ok=True)
    elif args.as_release:
        parser.error("--as-release needs a --cache")
    loaders = studies(args.data, args.seed)
    for name in args.only or loaders:
        try:
            samples = loaders[name]()
        except OSError as error:
            print(f"\nSkipped {name}: {error}")
            continue
        for k, (X, y) in enumerate(samples, 1):
            title = name if len(samples) == 1 else f"{name}, sample {k}"
            found, rated = predict_all(title, X, y, args), hasattr(X, "columns")
            if len(found) == 1:  # A comparison needs two.
                found["our mean prediction"] = np.tile(
                    found[OURS].mean(axis=0), (len(y), 1)
                )
            table = score_ratings(X, y, found) if rated else score_rows(y, found)
            show(title, model_rows(table), digits=4)
            summary.append(summary_row(title, table))
    show("Summary", summary, digits=4)


if __name__ == "__main__":
    main()
