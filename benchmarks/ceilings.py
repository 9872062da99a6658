"""Errors and ranges of the ceilings, errors of soft labels, and the time that they take.

Each study draws a few votes on items whose true probabilities are known. For DICES-350
they are drawn from each item's 123 real votes, and the truth is that of all 123.
"""

import argparse
import time
import warnings
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import entr, softmax
from sklearn.metrics import roc_auc_score
from tables import add_data_option, show

from skcpm._analysis.study import Options, read_study
from skcpm._stats.class_agreement import ClassAgreement
from skcpm.exceptions import CPMWarning
from skcpm.metrics import cpm_report, reliability_report, soft_labels

MEASURES = ["accuracy", "roc_auc", "f1", "log_loss"]
N_ITEMS, N_VOTES = 300, (2, 3, 5)


def binary(p):
    return np.column_stack([1 - p, p])


def mostly_easy(rng, n, n_classes=10):
    peak = rng.choice([3, 9], (n, 1), p=[0.25, 0.75])
    logits = peak * np.eye(n_classes)[rng.integers(n_classes, size=n)]
    return softmax(logits + rng.normal(size=logits.shape), axis=1)


SHAPES = {
    "Dirichlet, 3 classes": lambda rng, n: rng.dirichlet([0.5] * 3, n),
    "Logit-normal, 5": lambda rng, n: softmax(2 * rng.normal(size=(n, 5)), axis=1),
    "Mostly easy, 10": mostly_easy,
    "A class of 4%": lambda rng, n: binary(rng.beta(0.05, 1.2, n)),
    "Two points": lambda rng, n: binary(rng.choice([0.2, 0.8], n)),
    "Easy or a coin toss": lambda rng, n: binary(rng.choice([0.02, 0.5, 0.98], n)),
    "No signal": lambda rng, n: binary(np.full(n, 0.3)),
}


def auc(p, code):
    y, weight = np.repeat([1, 0], len(p)), np.r_[p[:, code], 1 - p[:, code]]
    return roc_auc_score(y, np.tile(p[:, code], 2), sample_weight=weight)


def f1(p, choice):
    hits = np.bincount(choice, p[np.arange(len(p)), choice], p.shape[1])
    return np.mean(2 * hits / (p.sum(axis=0) + np.bincount(choice, None, p.shape[1])))


def best_f1(p, rng):
    """Search at random over the classes' offsets and scales, with ties broken by chance."""
    shaken = p + 0.003 * rng.normal(size=p.shape)

    def score(rule):
        return f1(p, ((shaken + rule[0]) * np.exp(rule[1])).argmax(axis=1))

    rule = max((np.outer([-k, 0], p.mean(axis=0)) for k in (0, 1)), key=score)
    best = score(rule)
    for step in np.geomspace(0.5, 0.0005, 300):
        tried = rule + step * rng.normal(size=rule.shape)
        found = score(tried)
        if found > best:
            rule, best = tried, found
    # Guessing by the class shares scores exactly this, which a search only approaches.
    return max(best, 1 / p.shape[1])


def truth_of(p, rng):
    """Return the best scores, and the F1 of predicting p itself."""
    macro = np.mean([auc(p, code) for code in range(p.shape[1])])
    best = [p.max(axis=1).mean(), macro, best_f1(p, rng), entr(p).sum(axis=1).mean()]
    return pd.Series(best, MEASURES), f1(p, p.argmax(axis=1))


def plain_auc_width(votes):
    """Return the width of 2σ² ≤ E|p − p′| ≤ 2σ/√3, with the same allowance for chance."""

    def most(share, kappa):
        return np.minimum(0.5 + np.sqrt(kappa / (12 * share * (1 - share))), 1)

    table = read_study(votes, {}, {"from_counts": True}, Options()).table
    pairs = ClassAgreement(table)
    low = table.estimate(pairs.bound(lambda _, kappa: (1 + kappa) / 2, np.minimum)).low
    return min(table.estimate(pairs.bound(most, np.maximum)).high, 1) - max(low, 0.5)


def one_study(votes, p, best, own_f1):
    """Score the true probabilities as a model, so that its intervals have a truth too."""
    report = cpm_report(votes, p, from_counts=True, measures=MEASURES)
    found = report.tables["ceilings"].set_index("measure").astype(float)
    own = best.mask(best.index == "f1", own_f1)
    soft = soft_labels(votes, from_counts=True).to_numpy()
    shares = votes / votes.sum(axis=1, keepdims=True)
    columns = {
        "error": found["best"] - best,
        "holds": best.between(found["best_low"] - 1e-9, found["best_high"] + 1e-9),
        "width": found["best_high"] - found["best_low"],
        "model": own.between(found["model_low"] - 1e-9, found["model_high"] + 1e-9),
    }
    row = {(k, name): float(v[name]) for k, v in columns.items() for name in MEASURES}
    return row | {
        ("width", "plain roc_auc"): plain_auc_width(votes),
        ("squared", "soft"): np.square(soft - p).sum(axis=1).mean(),
        ("squared", "shares"): np.square(shares - p).sum(axis=1).mean(),
    }


def simulated(names, n_studies, rng):
    for name in names:
        shape = SHAPES[name]
        truth = truth_of(shape(rng, 20_000), rng)
        for n_votes, _ in product(N_VOTES, range(n_studies)):
            p = shape(rng, N_ITEMS)
            yield (name, n_votes), one_study(rng.multinomial(n_votes, p), p, *truth)


def with_tie_breaker(n_studies, rng):
    shape = SHAPES["Dirichlet, 3 classes"]
    truth = truth_of(shape(rng, 20_000), rng)
    for _ in range(n_studies):
        p = shape(rng, N_ITEMS)
        votes = rng.multinomial(2, p)
        votes += rng.multinomial(1 * (votes.max(axis=1) < 2), p)
        yield ("Dirichlet, with a tie-breaker", 2), one_study(votes, p, *truth)


def dices(folder, n_studies, rng):
    every = pd.read_csv(folder / "votes.csv")[["No", "Yes", "Unsure"]].to_numpy()
    p = every / every.sum(axis=1, keepdims=True)
    truth = truth_of(p, rng)
    for n_votes, _ in product(N_VOTES, range(n_studies)):
        votes = np.array([rng.multivariate_hypergeometric(v, n_votes) for v in every])
        is_no = np.column_stack([n_votes - votes[:, 0], votes[:, 0]])
        of_no = reliability_report(is_no, from_counts=True, measures=["roc_auc"])
        error = of_no.tables["ceilings"]["best"].item() - auc(p, 0)
        row = one_study(votes, p, *truth) | {("error", "AUC for No"): error}
        yield ("DICES-350", n_votes), row


def seconds(function, *args, **kwargs):
    start = time.process_time()
    function(*args, **kwargs)
    return time.process_time() - start


def speed(rng):
    sizes = [(1_000, 3, 5), (333_334, 3, 2), (333_334, 3, 5), (10_000, 100, 10)]
    for n_items, n_votes, n_classes in [*sizes, (20_000, 5, 100)]:
        p = mostly_easy(rng, n_items, n_classes).repeat(n_votes, axis=0)
        y = (rng.random((len(p), 1)) > p.cumsum(axis=1)[:, :-1]).sum(axis=1)
        items, raters = np.divmod(np.arange(len(y)), n_votes)
        ids = {"items": items, "raters": raters}
        plain = min(seconds(cpm_report, y, p, **ids) for _ in range(2))
        row = {"Ratings": len(y), "Classes": n_classes, "Plain report": plain}
        for name in MEASURES:
            row[f"+ {name}"] = seconds(cpm_report, y, p, measures=[name], **ids) - plain
        yield row | {"soft_labels": seconds(soft_labels, y, **ids)}


def accuracy(arguments, rng):
    studies = [*simulated(arguments.shapes or SHAPES, arguments.studies, rng)]
    if not arguments.shapes:
        studies += with_tie_breaker(3 * arguments.studies, rng)
    if arguments.data and not arguments.shapes:
        studies += dices(arguments.data / "dices_votes", arguments.studies, rng)
    keys, rows = zip(*studies, strict=True)
    index = pd.MultiIndex.from_tuples(keys, names=["Items", "Votes"])
    found = pd.DataFrame(rows, index, pd.MultiIndex.from_tuples(rows[-1]))
    means = found.groupby(["Items", "Votes"], sort=False).mean()
    show("Mean signed error of the estimate", means["error"].reset_index())
    holds = found["holds"].groupby("Items", sort=False).mean()
    show("Share of ranges that hold the truth", holds.reset_index())
    show("Mean width of the range", means["width"].reset_index())
    ratio = means["squared", "soft"] / means["squared", "shares"]
    show("Squared error of soft labels / vote shares", ratio.unstack().reset_index())
    models = found["model"].groupby("Items", sort=False).mean()
    show("Share of a model's intervals that hold its score", models.reset_index())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=20, help="for each row")
    parser.add_argument("--seed", type=int, default=2024)
    parser.add_argument("--only", choices=["accuracy", "speed"])
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, help="these alone")
    add_data_option(parser)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", CPMWarning)
    if arguments.only != "speed":
        accuracy(arguments, np.random.default_rng(arguments.seed))
    if arguments.only != "accuracy":
        show("CPU seconds", speed(np.random.default_rng(arguments.seed)), digits=2)


if __name__ == "__main__":
    main()
