"""Reproduce the CPM paper (Narimatsu, Ozawa and Kumano, AISTATS 2023).

    python benchmarks/paper.py [--feed-faces FOLDER] [--part retests]

The paper's own data are not public. This uses simulated studies of the same size, and
the FEED faces: downloaded, or read from a folder with ratings.csv and items.csv.

A simulated study has 50 raters × 120 items, a quarter retested, and 240 more items are
held out. Of the faces, a fifth are held out; valence and arousal are cut into five equal
bins. The network trains on first ratings, for 3,000 epochs and with w = 100 unless stated.
Measures are means over raters, as in the paper, which says that it evaluated on the data
that it trained on. The unbiased estimate takes `trained_on` on training rows and retests.

A temperature on training rows is the paper's method, with one for each rater. A rater
whose rows are all memorised has no root, and keeps the pooled temperature, which is 1 if
nobody has one. The held-out temperature scales each half of the held-out items by
temperatures from the other half.
"""

import argparse
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from matplotlib.figure import Figure
from tables import load_faces, show

from skcpm import CPMClassifier, fit_cpm_temperature, metrics
from skcpm.datasets import make_ratings
from skcpm.exceptions import CPMWarning
from skcpm.model_selection import ItemKFold
from skcpm.plot import TrainingCurveDisplay

IDS = {"rater_column": "rater", "item_column": "item"}
EARLY, FULL = 100, 3000
SIZES = (15, 30, 60, 120)
OUTPUT = Path(__file__).parent / "output"

MEASURES = ["True-CP", "Cross-CP", "Pred-CP", "MA", "MC", "matched"]
# The paper's Table 2, and its supplement's Tables 1 and 2: all on training rows.
PAPER = {
    "table 2": {
        ("paper, valence", "CE only"): (0.61, 0.61, 0.94, 0.62, 0.96, -0.33),
        ("paper, valence", "CE+CPM"): (0.61, 0.47, 0.47, 0.60, 0.59, 0.14),
        ("paper, arousal", "CE only"): (0.53, 0.55, 0.90, 0.54, 0.93, -0.37),
        ("paper, arousal", "CE+CPM"): (0.50, 0.39, 0.39, 0.50, 0.50, 0.11),
    },
    "B": {
        ("paper, simulated", "w = 10"): (0.56, 0.49, 0.52, 0.47, 0.52, 0.05, 0.13),
        ("paper, simulated", "w = 10,000"): (0.56, 0.37, 0.37, 0.36, 0.37, 0.19, 0.19),
    },
    "C": {
        ("paper, valence", "CE, then T"): (0.61, 0.41, 0.41, 0.62, 0.61, 0.20),
        ("paper, arousal", "CE, then T"): (0.53, 0.35, 0.35, 0.54, 0.53, 0.20),
        ("paper, simulated valence", "CE, then T"): (*[None] * 5, 0.058, 0.039),
        ("paper, simulated arousal", "CE, then T"): (*[None] * 5, 0.020, 0.039),
    },
}


class Part(NamedTuple):
    X: pd.DataFrame
    y: np.ndarray
    p: np.ndarray | None = None

    def take(self, rows):
        return Part(
            self.X[rows], self.y[rows], None if self.p is None else self.p[rows]
        )

    @property
    def first(self):
        return ~self.X.duplicated(["rater", "item"]).to_numpy()

    @property
    def ids(self):
        return {"raters": self.X["rater"], "items": self.X["item"]}


def simulated(seed, n_items=120):
    """Return a study of `n_items`, and 240 more items from the same raters."""
    study = make_ratings(n_items=360, random_state=seed)
    whole, item = Part(study.data, study.target, study.proba), study.data["item"]
    return whole.take((item < n_items).to_numpy()), whole.take((item >= 120).to_numpy())


def faces(folder):
    X, ratings = load_faces(folder)
    targets = {"emotion": ratings["rating"]}
    for name in ("valence", "arousal"):
        edges = np.linspace(-1, 1, 6)
        targets[name] = pd.cut(ratings[name], edges, labels=False, include_lowest=True)
    _, test = next(ItemKFold(5, **IDS).split(X))
    held_out = np.isin(np.arange(len(X)), test)
    for name, y in targets.items():
        whole, rated = Part(X, y.to_numpy()), y.notna().to_numpy()
        yield (
            f"faces, {name}",
            (whole.take(rated & ~held_out), whole.take(rated & held_out)),
        )


def score(part, q, *, trained, rows=None):
    """Score `rows` (the first ratings by default) as the paper does, and without bias."""
    rows = part.first if rows is None else rows
    scored, options = part.take(rows), {"average": "rater"}
    on_rows = {"y": scored.y, "y_proba": q[rows], **scored.ids, **options}
    true_cp = metrics.true_collision_probability(part.y, **part.ids, **options)
    cross = metrics.cross_collision_probability(**on_rows)
    pred = cross - metrics.collision_gap(**on_rows)
    ma, mc = (
        metrics.machine_accuracy(**on_rows),
        metrics.machine_confidence(**on_rows),
    )
    seen = part.first if trained else None
    unbiased = metrics.epistemic_error(
        part.y, q, **part.ids, **options, trained_on=seen
    )
    truth = None if part.p is None else np.square(part.p - q)[rows].sum(axis=1).mean()
    row = dict(
        zip(MEASURES, (true_cp, cross, pred, ma, mc, true_cp - pred), strict=True)
    )
    return row | {"unbiased": unbiased, "truth": truth}


def score_both(parts, predict):
    kinds = zip(("training", "held out"), parts, (True, False), strict=True)
    return [{"rows": k} | score(part, predict(part), trained=t) for k, part, t in kinds]


def temperature_rows(model, parts):
    """Match on the training rows, as the paper does, and on ratings never seen."""

    def logits(part):
        return np.log(np.maximum(model.predict_proba(part.X), 1e-300))

    def matched_on(part, shrinkage):
        raters, labels = part.X["rater"], model.classes_
        fit = fit_cpm_temperature(
            logits(part), part.y, raters, labels=labels, shrinkage=shrinkage
        )
        return lambda part: fit.predict_proba(logits(part), part.X["rater"])

    train, test = parts
    rows = [
        {"fit": "CE, then T"} | r
        for r in score_both(parts, matched_on(train.take(train.first), 0))
    ]
    # Each half of the held-out items is scaled by temperatures found on the other.
    half, q = (
        pd.factorize(test.X["item"], sort=True)[0] % 2 == 0,
        np.empty_like(logits(test)),
    )
    for mask in (half, ~half):
        q[mask] = matched_on(test.take(~mask), 100)(test.take(mask))
    return [
        *rows,
        {"fit": "CE, then held-out T", "rows": "held out"}
        | score(test, q, trained=False),
    ]


def run(parts, w, scale=True, **tags):
    """Train the paper's network, and score it early on and at the end."""
    model, rows = (
        CPMClassifier.from_paper(
            w=w, scale=scale, warm_start=True, random_state=0, **IDS
        ),
        [],
    )
    with warnings.catch_warnings():
        # Memorising makes raters rootless, and few items leave some with no retest.
        warnings.simplefilter("ignore", CPMWarning)
        for epochs in (EARLY, FULL - EARLY):
            model.set_params(max_epochs=epochs).fit(parts[0].X, parts[0].y)
            scored = score_both(parts, lambda part: model.predict_proba(part.X))
            scored += temperature_rows(model, parts) if w == 0 else []
            rows += [{"w": w, "epochs": model.n_iter_, **tags} | row for row in scored]
    return rows, pd.DataFrame(model.history_).set_index("epoch")


def retest_rows(part, w, name):
    """Train on the first ratings, and score the retests of the same cells."""
    retests = ~part.first
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", CPMWarning)
        model = CPMClassifier.from_paper(w=w, max_epochs=FULL, random_state=0, **IDS)
        q = model.fit(part.X, part.y).predict_proba(part.X)
        fits = {"CE+CPM" if w else "CE only": q}
        if not w:
            logits, raters = np.log(np.maximum(q, 1e-300)), part.X["rater"]
            matched = fit_cpm_temperature(
                logits[retests],
                part.y[retests],
                raters[retests],
                labels=model.classes_,
                shrinkage=0,
            )
            fits["CE, then T"] = matched.predict_proba(logits, raters)
        return [
            {"data": name, "fit": fit, "rows": "retests"}
            | score(part, q, trained=True, rows=retests)
            for fit, q in fits.items()
        ]


def on_retests(studies, parallel):
    """Show the reading of Table 2 and part C in which the retests were scored."""
    names = ("simulated", "faces, valence", "faces, arousal")
    done = parallel(
        delayed(retest_rows)(studies[name][0], w, name)
        for name in names
        for w in (0, 100)
    )
    ours = pd.DataFrame([row for rows in done for row in rows])
    scaled = ours["fit"] == "CE, then T"
    show("Table 2, scored on the retests", beside_paper("table 2", ours[~scaled]))
    show("Part C, matched and scored on the retests", beside_paper("C", ours[scaled]))


def beside_paper(key, ours):
    columns = [*MEASURES, "truth"]
    theirs = [
        {"data": data, "fit": fit, "rows": "training"}
        | dict(zip(columns, row, strict=False))
        for (data, fit), row in PAPER[key].items()
    ]
    table = pd.concat([pd.DataFrame(theirs), ours])
    return table[["data", "fit", "rows", *MEASURES, "unbiased", "truth"]]


def figure_1(histories, results):
    figure = Figure((10, 6.5), layout="constrained")
    for ax, (name, history) in zip(
        figure.subplots(2, 2).flat, histories.items(), strict=True
    ):
        true_cp = results.query("data == @name and rows == 'training'")["True-CP"].iloc[
            0
        ]
        TrainingCurveDisplay(history, true_cp=true_cp).plot(ax=ax)
        ax.set(title=name, ylim=(0.1, 1))
    figure.savefig(OUTPUT / "paper-figure-1.png", dpi=80)


def figure_2(trials):
    errors = trials.assign(
        **{k: (trials[k] - trials["truth"]).abs() for k in ("matched", "unbiased")}
    )
    table = errors.pivot_table(["matched", "unbiased"], "items", ["rows", "epochs"])
    table = table.reorder_levels([1, 2, 0], axis=1).sort_index(axis=1)[
        ["training", "held out"]
    ]
    table.columns = [
        f"{rows}, {epochs}: {name}" for rows, epochs, name in table.columns
    ]
    show(
        "Figure 2: mean absolute error of epsilon, by rows and epochs",
        table.reset_index(),
    )
    figure = Figure((10, 4), layout="constrained")
    for ax, rows in zip(
        figure.subplots(1, 2, sharey=True), ("training", "held out"), strict=True
    ):
        table.filter(like=rows).plot(
            ax=ax, marker="o", logy=True, style=["--", "--", "-", "-"]
        )
        ax.set(xlabel="Training items", ylabel="Mean absolute error of ε")
    figure.savefig(OUTPUT / "paper-figure-2.png", dpi=80)


def check_scaling(parts):
    """The paper names no scaling, so see whether ours is what makes it memorise."""
    rows = pd.DataFrame(run(parts, 100, scale=False)[0])
    show(
        "Valence, CE+CPM, unscaled features",
        rows[["epochs", "rows", *MEASURES, "unbiased"]],
    )


def as_described(studies, parallel, n_trials):
    """Show every table and figure, scored on first ratings as the paper describes."""
    OUTPUT.mkdir(exist_ok=True)
    fits = [(name, w) for name in studies for w in (0, 100)]
    fits += [("simulated", 10), ("simulated", 10_000)]
    done = parallel(delayed(run)(studies[name], w, data=name) for name, w in fits)
    results = pd.DataFrame([row for rows, _ in done for row in rows])
    figure_1(
        {name: h for (name, w), (_, h) in zip(fits, done, strict=True) if w == 100},
        results,
    )

    scaled, plain = results.dropna(subset="fit"), results[results["fit"].isna()]
    names = {0: "CE only", 100: "CE+CPM", 10: "w = 10", 10_000: "w = 10,000"}
    plain = plain.assign(fit=plain["w"].map(names))
    final, in_table_2 = plain["epochs"] == FULL, plain["w"].isin([0, 100])
    show("Table 2", beside_paper("table 2", plain[final & in_table_2]))
    early = beside_paper("table 2", plain[~final & in_table_2])[len(PAPER["table 2"]) :]
    show(f"The same after {EARLY} epochs", early)
    show("Part B", beside_paper("B", plain[final & ~in_table_2]))
    show("Part C", beside_paper("C", scaled[scaled["epochs"] == FULL]))

    check_scaling(studies["faces, valence"])

    seeds = range(1, n_trials + 1)
    trials = parallel(
        delayed(run)(simulated(s, n), 100, items=n) for n in SIZES for s in seeds
    )
    figure_2(pd.DataFrame([row for rows, _ in trials for row in rows]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--feed-faces", type=Path)
    parser.add_argument(
        "--part", choices=["all", "described", "retests"], default="all"
    )
    parser.add_argument("--trials", type=int, default=3)
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    studies = {"simulated": simulated(0), **dict(faces(options.feed_faces))}
    if options.part != "retests":
        as_described(studies, Parallel(options.jobs), options.trials)
    if options.part != "described":
        on_retests(studies, Parallel(options.jobs))


if __name__ == "__main__":
    main()
