"""Subgroups, the diagnosis and its advice, on known truth.

python benchmarks/diagnosis.py [--studies 1000] [--seed 0] [PART ...]

A study draws new items from a population whose true distributions are known.

The two designs have three votes on one cell an item, or ten raters who repeat 30% of
their items.
"""

import argparse
import time
import warnings
from functools import partial

import numpy as np
from metric_speed import study as large_study
from scipy.special import softmax
from tables import show
from unplanned_designs import covers, percent

from skcpm.exceptions import CPMWarning
from skcpm.metrics import cpm_report

N_CLASSES = 4
# Each maps calibrated probabilities one to one, so recalibrating could undo it entirely.
MODELS = {
    "calibrated": lambda q: q,
    "over-confident": lambda q: softmax(2 * np.log(q), axis=-1),
    "shifted": lambda q: softmax(np.log(q) + np.eye(N_CLASSES)[0], axis=-1),
}
ONE_CELL, RATERS = "one cell an item", "ten raters an item"
PANELS = "ten panels of four raters, on the same items"
LOGITS = "one cell an item, errors in the logits"


def dirichlet(rng, alpha):
    draws = rng.gamma(alpha) + 1e-300
    return draws / draws.sum(axis=-1, keepdims=True)


def population(rng, design, n_items):
    """Return true distributions, and calibrated predictions, by item, rater and class.

    The truth scatters round the prediction: for the item, and then for each rater. With
    raters, the model knows part of each one's taste.
    """
    q = dirichlet(rng, np.ones((n_items, 1, N_CLASSES)))
    if design == ONE_CELL:
        return dirichlet(rng, 8 * q), q
    if design == LOGITS:  # Not the Dirichlet that the items' shrinkage assumes.
        return softmax(np.log(q) + rng.normal(0, 1, q.shape), axis=-1), q
    taste = np.random.default_rng(0).normal(0, 0.5, (10, N_CLASSES))
    if design == PANELS:
        taste = np.tile(taste[:4], (10, 1))
    q = softmax(np.log(q) + taste, axis=-1)
    shared = 0.25 * dirichlet(rng, 0.5 * (mean := q.mean(axis=1, keepdims=True)))
    centre = 0.75 * q + shared
    return dirichlet(rng, 10 * centre), 0.75 * q + 0.25 * mean


def report_on(rng, p, q, by=None, **options):
    """Give a lone cell three votes, and a rater one rating, or two in three cells of ten."""
    n_raters = p.shape[1]
    if n_raters == 1:
        counts = rng.multinomial(3, p[:, 0])
        by = by if by is None else by[:, 0]
        return cpm_report(counts, q[:, 0], from_counts=True, by=by, **options)
    cells = np.repeat(np.arange(p[..., 0].size), 1 + (rng.random(p[..., 0].size) < 0.3))
    rows = np.divmod(cells, n_raters)
    y = rng.multinomial(1, p[rows]).argmax(axis=1)
    ids = {"items": rows[0], "raters": rows[1], "labels": range(N_CLASSES)}
    return cpm_report(y, q[rows], by=by if by is None else by[rows], **ids, **options)


def distance(p, q):
    return np.square(p - q).sum(axis=-1)


def calibration(rng, n):
    rows = []
    for design, n_items in [(ONE_CELL, 100), (ONE_CELL, 500), (RATERS, 100)]:
        true, many = population(rng, design, 200_000)
        remaining = distance(true, many).mean()
        for name, model in MODELS.items():
            truth, results = distance(many, model(many)).mean(), []
            for _ in range(n):
                p, q = population(rng, design, n_items)
                report = report_on(rng, p, model(q), diagnose=True)
                results.append(
                    (
                        report.epsilon_calibration - truth,
                        covers(report, "epsilon_calibration", truth),
                        covers(report, "epsilon_remaining", remaining),
                        "Recalibrate the model" in str(report),
                        "intercept=True" in str(report),
                    )
                )
            error, covered, rest_covered, advised, offsets = np.transpose(results)
            rows.append(
                {"design": design, "items": n_items, "model": name, "truth": truth}
                | {"bias": f"{error.mean():+.4f}", "coverage": percent(covered)}
                | {"coverage of the rest": percent(rest_covered)}
                | {
                    "told to recalibrate": percent(advised),
                    "with offsets": percent(offsets),
                }
            )
    show("The part that recalibrating could remove", rows)


def subgroups(rng, n):
    rows = []
    for design, size in [(ONE_CELL, 100), (RATERS, 100), (PANELS, 100), (ONE_CELL, 30)]:
        truth, results = distance(*population(rng, design, 100_000)).mean(), []
        for _ in range(max(n // 2, 1)):
            p, q = population(rng, design, size if design == PANELS else 10 * size)
            item, rater = np.indices(p.shape[:2])
            by = rater // 4 if design == PANELS else item // size
            report = report_on(rng, p, q, by=by)
            table = report.tables["by"]
            inside = (table["epsilon_low"] <= truth) & (truth <= table["epsilon_high"])
            results.append((inside.all(), "Look at th" in str(report)))
        covered, advised = np.transpose(results)
        rows.append(
            {"design": design, "items a subgroup": size}
            | {"joint coverage": percent(covered), "told to look": percent(advised)}
        )
    show("Ten subgroups that do not differ", rows)


def worst_items(rng, n):
    rows = []
    for design in (ONE_CELL, LOGITS, RATERS):
        for name in ("calibrated", "over-confident"):
            results = []
            for _ in range(max(n // 20, 1)):
                p, q = population(rng, design, 1000)
                truth = distance(p, q := MODELS[name](q)).mean(axis=1)
                worst = report_on(rng, p, q, diagnose=True).tables["items"].head(50)
                read, true = worst["epsilon"].mean(), truth[worst["item"]].mean()
                results.append((truth.mean(), true, read))
            model = (
                "nearly calibrated"
                if (design, name) == (LOGITS, "calibrated")
                else name
            )
            columns = "all items, true", "worst 5%, true", "worst 5%, reported"
            means = zip(columns, np.mean(results, axis=0), strict=True)
            rows.append({"design": design, "model": model} | dict(means))
    show("The ε of the worst of 1,000 items", rows)


def raters_and_classes(rng, n):
    p, q = population(rng, RATERS, 200_000)
    squares = np.square(p - MODELS["shifted"](q))
    truths = {
        "raters": squares.sum(axis=2).mean(axis=0),
        "classes": squares.mean((0, 1)),
    }
    rows = []
    for n_items in (30, 100):
        covered = {name: [] for name in truths}
        for _ in range(max(n // 4, 1)):
            p, q = population(rng, RATERS, n_items)
            tables = report_on(rng, p, MODELS["shifted"](q), diagnose=True).tables
            for name, truth in truths.items():
                low, high = (tables[name][f"epsilon_{end}"] for end in ("low", "high"))
                covered[name] += list(~((truth < low) | (high < truth))[low.notna()])
        rows.append({"items": n_items} | {k: percent(v) for k, v in covered.items()})
    show("Coverage of each rater's and each class's ε", rows)


def speed(rng, n):
    rows, allow = [], ["slider_as_classes"]  # The 100 classes are numbered.
    for design, size in {
        "100 raters × 8,000 items, 5 classes": (10**6, 100, 8_000),
        "5,000 raters, 100,000 items, 5 classes": (10**6, 5_000, 100_000),
        "the same, 10 classes": (10**6, 5_000, 100_000, 10),
        "50 raters × 1,000 items, 100 classes": (50_000, 50, 1_000, 100),
    }.items():
        y, proba, ids = large_study(*size)
        report = partial(cpm_report, y, proba, **ids, allow=allow)
        rows.append(time_both(design, report, len(y)))
    p, q = population(rng, ONE_CELL, 10**6)
    votes = partial(cpm_report, rng.multinomial(3, p[:, 0]), q[:, 0], from_counts=True)
    rows.append(time_both("counts, one row an item, 4 classes", votes, len(p)))
    show("CPU seconds, the best of three", rows, digits=2)


def time_both(design, call, n_rows):
    seconds = np.empty((3, 2))
    for turn, diagnose in np.ndindex(seconds.shape):
        start = time.process_time()
        call(diagnose=bool(diagnose))
        seconds[turn, diagnose] = time.process_time() - start
    plain, diagnosed = seconds.min(axis=0)
    times = {"plain": plain, "diagnose=True": diagnosed, "ratio": diagnosed / plain}
    return {"design": design, "rows": f"{n_rows:,}"} | times


PARTS = [calibration, subgroups, worst_items, raters_and_classes, speed]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(f.__name__ for f in PARTS))
    parser.add_argument("--studies", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    warnings.simplefilter("ignore", CPMWarning)
    for number, part in enumerate(PARTS):
        if part.__name__ in args.parts or not args.parts:
            part(np.random.default_rng([args.seed, number]), args.studies)


if __name__ == "__main__":
    main()
