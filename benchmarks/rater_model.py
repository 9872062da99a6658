"""RaterModel beside crowd-kit's Dawid-Skene, and the CPM paper's Dataset-SIM refitted.

    python benchmarks/rater_model.py [--data FOLDER] [--part NAME] [--repeats N]

Prints Markdown tables in about four CPU minutes. The model's priors were chosen on seeds
from 100 up, which are not used here. Without the real data, it runs the simulations alone.

The Brier score is on five folds of ratings. The default fits each kind up to six times.
"""

import argparse
import multiprocessing
import resource
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import crowds
import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from tables import add_data_option, load_faces, show

from skcpm import RaterModel, RatingEncoder
from skcpm._stats.mixture import Mixture
from skcpm.metrics import cpm_report
from skcpm.model_selection import ItemKFold

KINDS = ("auto", "graded", "confusion")
SEED = 10
# The numbers are classes, items, raters and ratings an item.
SIMULATED = {
    "graded, 5 points, sparse": lambda s: crowds.graded(s, 5, 1000, 400, 3),
    "graded, 5 points, 20 an item": lambda s: crowds.graded(s, 5, 300, 30, 20),
    "graded, 2 points": lambda s: crowds.graded(s, 2, 1000, 40, 5),
    "true points, 5, sparse": lambda s: crowds.ordinal(s, 5, 1000, 200, 3),
    "2 classes": lambda s: crowds.unordered(s, 2, 1000, 100, 3),
    "4 classes, sparse": lambda s: crowds.unordered(s, 4, 1000, 1000, 3),
    "10 classes": lambda s: crowds.unordered(s, 10, 1000, 50, 3),
    "4 classes, misleading items": lambda s: crowds.unordered(
        s, 4, 500, 100, 10, hard=1
    ),
    "2 classes, leaning, 30 an item": lambda s: crowds.leaning(s, 200, 40, 30),
    "2 classes, leaning": lambda s: crowds.leaning(s, 1000, 40, 3),
}


class CrowdKit:
    """crowd-kit's Dawid-Skene, with its defaults, behind the interface of RaterModel."""

    n_iter = 100

    def fit(self, X, y):
        from crowdkit.aggregation import DawidSkene

        self.classes_ = np.unique(y)
        table = {"worker": X["rater"], "task": X["item"], "label": y}
        with warnings.catch_warnings(
            action="ignore"
        ):  # Its use of pandas is deprecated.
            self.model = DawidSkene(self.n_iter).fit(pd.DataFrame(table))
        proba = self.model.probas_
        traits = {"consensus": self.model.labels_, "certainty": proba.max(axis=1)}
        self.item_traits_ = pd.DataFrame(traits)
        return self

    def predict_proba(self, X):
        """Sum over the true class; a new item gets the prior, a new rater the mean matrix."""
        classes, n = list(self.classes_), len(self.classes_)
        workers = self.model.errors_.index.unique("worker")
        rows = pd.MultiIndex.from_product([workers, classes])
        errors = self.model.errors_.reindex(rows, fill_value=0)[classes]
        errors = errors.to_numpy().reshape(-1, n, n)
        errors = np.r_[errors, errors.mean(axis=0)[None]][
            workers.get_indexer(X["rater"])
        ]
        truth = self.model.probas_.reindex(X["item"]).fillna(self.model.priors_)[
            classes
        ]
        return np.einsum("nat,nt->na", errors, truth.to_numpy())


def models(y):
    """Yield each model that suits the ratings: words of three classes have no order."""
    yield "crowd-kit", CrowdKit()
    for kind in KINDS:
        if kind != "graded" or y.dtype.kind in "if" or y.nunique() == 2:
            yield kind, RaterModel(kind)


def split(crowd):
    table = crowd.ratings.reset_index(drop=True)
    return table[["rater", "item"]], table["rating"]


def held_out_brier(crowd):
    """Hold out each fifth of the ratings in turn."""
    X, y = split(crowd)
    errors = pd.DataFrame(np.nan, y.index, ["crowd-kit", *KINDS])
    for train, test in KFold(5, shuffle=True, random_state=SEED).split(X):
        for name, model in models(y):
            proba = model.fit(X.loc[train], y[train]).predict_proba(X.loc[test])
            hits = y[test].to_numpy()[:, None] == model.classes_
            errors.loc[test, name] = np.square(proba - hits).sum(axis=1)
    gain = (errors["crowd-kit"] - errors["auto"]).groupby(X["item"]).sum()
    return {**errors.mean(), "SE of auto's gain": gain.sem() * len(gain) / len(y)}


def judged(crowd):
    """Yield each model's certainty in each item, and whether its consensus is right."""
    X, y = split(crowd)
    for name, model in models(y):
        traits = model.fit(X, y).item_traits_.reindex(crowd.truth.index).dropna()
        right = traits["consensus"] == crowd.truth[traits.index]
        yield pd.DataFrame(
            {"model": name, "certainty": traits["certainty"], "right": right}
        )


def calibration_error(items):
    """Return the mean distance between certainty and accuracy, in five equal groups."""
    fifth = pd.qcut(items["certainty"].rank(method="first"), 5, labels=False)
    return (items["certainty"] - items["right"]).groupby(fifth).mean().abs().mean()


def by_crowd(title, rows, digits=3):
    show(title, pd.DataFrame(rows).T.rename_axis("Crowd").reset_index(), digits)


def real(args):
    return dict(crowds.real_crowds(args.data)) if args.data else {}


def brier(args):
    sparse = {name: make(SEED) for name, make in SIMULATED.items() if "sparse" in name}
    rows = {
        name: held_out_brier(crowd) for name, crowd in (real(args) | sparse).items()
    }
    by_crowd("Held-out Brier score, over five folds", rows, 4)


def consensus(args):
    makers, seeds = dict(SIMULATED), range(SEED, SEED + args.repeats)
    for name, crowd in real(args).items():
        if crowd.truth is not None:
            makers[name] = lambda _, c=crowd: c
        if name != "convabuse":  # Its items have too few raters to spare any.
            makers[f"{name}, 3 an item"] = partial(crowds.three_raters, crowd)
    accuracy, excess, error = {}, {}, {}
    for name, make in makers.items():
        drawn = seeds[:1] if make(0) is make(1) else seeds
        items = pd.concat(part for s in drawn for part in judged(make(s)))
        each = items.reset_index(drop=True).groupby("model")[["certainty", "right"]]
        accuracy[name] = each.mean()["right"]
        excess[name] = each.mean()["certainty"] - accuracy[name]
        error[name] = each.apply(calibration_error)
    by_crowd(f"Accuracy of the consensus, over {args.repeats} studies", accuracy)
    by_crowd("Mean certainty, less the accuracy", excess)
    by_crowd("Calibration error of the certainty", error)


def coins(args):
    """Give the certainty that is claimed for ratings that mean nothing."""
    rng = np.random.default_rng(SEED)
    X = pd.DataFrame(
        {"item": np.arange(3000) // 3, "rater": rng.integers(40, size=3000)}
    )
    traits = RaterModel().fit(X, rng.integers(2, size=3000)).item_traits_
    show("Three coin tosses an item", [{"Mean certainty": traits["certainty"].mean()}])


def votes(args):
    """Judge the certainty of `skcpm label` where there are no rater ids."""
    rng, rows = np.random.default_rng(0), []
    shapes = {
        "3 classes, clear items": lambda: rng.dirichlet([0.5] * 3, 1000),
        "5 classes, alike items": lambda: rng.dirichlet([6] * 5, 1000),
    }
    if args.data:
        real = pd.read_csv(args.data / "dices_votes/votes.csv")[["No", "Yes", "Unsure"]]
        shapes["dices_votes"] = lambda: real.div(real.sum(axis=1), axis=0).to_numpy()
    for name, shape in shapes.items():
        parts = []
        for _ in range(3 * args.repeats):
            p = shape()
            counts = csr_array(rng.multinomial(3, p).astype(float))
            label, certainty = Mixture(counts, np.ones(len(p))).commonest(counts)
            right = label == p.argmax(axis=1)
            parts.append(pd.DataFrame({"certainty": certainty, "right": right}))
        items = pd.concat(parts, ignore_index=True)
        rows.append({"Votes": name, **items.mean(), "error": calibration_error(items)})
    show(f"Certainty from three votes with no raters, over {len(parts)} studies", rows)


def seconds(model, X, y):
    start = time.process_time()
    model.fit(X, y)
    return time.process_time() - start


def speed(args):
    CrowdKit().fit(*split(crowds.leaning(0, 10, 5, 3)))  # Its import is not timed.
    rows = {}
    for name, crowd in (
        {k: make(0) for k, make in SIMULATED.items()} | real(args)
    ).items():
        X, y = split(crowd)
        times = {key: seconds(model, X, y) for key, model in models(y)}
        rows[name] = pd.Series(times) / times["crowd-kit"]
    by_crowd("CPU time of a fit, as a multiple of crowd-kit's", rows, 2)


def fit_a_million(name):
    X, y = split(crowds.graded(0, 5, 200_000, 20_000, 5))
    model = dict(models(y))[name]
    if name == "crowd-kit":  # Stopped early, so its time is a lower bound.
        model.n_iter = 15
    model.fit(X[:1000], y[:1000])
    taken = seconds(model, X, y)
    peak = (
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    )  # Linux counts kB.
    return {"Model": name, "CPU seconds": taken, "Peak GB of the process": peak}


def million(args):
    context = multiprocessing.get_context("forkserver")  # Inherits none of our memory.
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        rows = list(pool.map(fit_a_million, ["crowd-kit", *KINDS]))
    show("A million ratings on 5 points, by 20,000 raters", rows, 2)


def epsilon(args):
    """Fit the faces' valence, simulate that study again, and estimate known errors."""
    if not args.data:
        return
    X, ratings = load_faces(args.data / "feed_faces")
    y = crowds.five_bins(ratings["valence"])
    X, y = X[y.notna()], y.dropna().astype(int)
    first = ~X.duplicated(["rater", "item"]).to_numpy()
    source = RaterModel("graded").fit(X[first], y[first])
    p, ids = source.predict_proba(X), {"raters": X["rater"], "items": X["item"]}
    show("The raters of valence", source.rater_traits_.describe().reset_index(), 2)
    logistic = make_pipeline(RatingEncoder(), LogisticRegression(max_iter=500))
    # Each is fitted once, on a study of its own, and scored on all the later ones.
    y_train = source.sample(X, random_state=0)
    fit = partial(
        cross_val_predict, X=X, y=y_train, cv=ItemKFold(), method="predict_proba"
    )
    q = fit(logistic)
    predictions = {
        "The truth": p,
        "Logistic regression": q,
        "The same, overconfident": q**3 / (q**3).sum(axis=1, keepdims=True),
        "Class shares": fit(DummyClassifier()),
    }
    rows, n_studies = [], 70 * args.repeats
    studies = [source.sample(X, random_state=1 + s) for s in range(n_studies)]
    for name, q in predictions.items():
        truth = np.square(p - q)[first].sum(axis=1).mean()
        reports = [cpm_report(study, q, **ids) for study in studies]
        errors = np.array([report.epsilon for report in reports]) - truth
        low, high = np.transpose([report.interval("epsilon") for report in reports])
        matched = np.mean([report.true_cp - report.pred_cp for report in reports])
        rows.append(
            {"Model": name, "True ε": truth, "Bias": errors.mean(), "SD": errors.std()}
            | {"Coverage": np.mean((low <= truth) & (truth <= high))}
            | {"Bias, matched": matched - truth}
        )
    show(f"ε on the simulated valence, over {n_studies} studies", rows, 4)
    true_cp = {"Real": cpm_report(y, p, **ids).true_cp}
    true_cp["Simulated"] = np.square(p[first]).sum(axis=1).mean()
    show(f"True-CP, of {len(y):,} ratings", [true_cp])


PARTS = {
    part.__name__: part
    for part in (brier, consensus, coins, votes, speed, million, epsilon)
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_data_option(parser)
    parser.add_argument("--part", choices=PARTS, nargs="+", default=list(PARTS))
    parser.add_argument("--repeats", type=int, default=3, help="studies of each kind")
    args = parser.parse_args()
    for name in args.part:
        PARTS[name](args)


if __name__ == "__main__":
    main()
