"""Judges, raters' worth and the accuracy ceiling, against known truth.

A population is 200,000 items with known distributions, and a study samples from it.
"""

import argparse
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import ndtr, softmax
from tables import add_data_option, load_faces, show
from unplanned_designs import SIZE, covers, draw, percent

from skcpm._analysis.study import Options, read_study
from skcpm._analysis.verdicts import PASSING, Panel, Standing, decide
from skcpm._stats.cells import Task
from skcpm.exceptions import CPMWarning
from skcpm.metrics import accuracy_ceiling, cpm_report, judge_report, reliability_report

MARGIN, KAPPA = 0.15, 0.4


class Crowd(NamedTuple):
    """Each item's distribution of ratings, and the weights that they are scored by."""

    p: np.ndarray
    weights: str | None = None

    @property
    def credit(self):
        points = np.linspace(0, 1, self.p.shape[1])
        distance = np.abs(points[:, None] - points)
        return 1 - (distance**2 if self.weights else distance > 0)

    def kappa(self, answers):
        """Return the true kappa of a judge with these distributions of answers."""
        agreement = (answers @ self.credit * self.p).sum(axis=1).mean()
        chance = answers.mean(axis=0) @ self.credit @ self.p.mean(axis=0)
        return (agreement - chance) / (1 - chance)

    @property
    def best(self):
        """The judge that agrees most, of all that never see the ratings."""
        return np.eye(self.p.shape[1])[(self.p @ self.credit).argmax(axis=1)]

    def at_the_margin(self, answers):
        """Mix `answers` with guesses from their own shares, which scales their kappa."""
        share = (1 - MARGIN) * self.kappa(self.p) / self.kappa(answers)
        return share * answers + (1 - share) * answers.mean(axis=0)


def five_points(rng, weights):
    """Round a noisy reading of a normal trait, with the noise that gives `KAPPA`."""
    trait, cuts = rng.normal(3.2, 1, (SIZE, 1)), np.arange(1.5, 5)

    def crowd(noise, n=SIZE):
        return Crowd(
            np.diff(ndtr((cuts - trait[:n]) / noise), prepend=0, append=1), weights
        )

    def excess(noise):
        return crowd(noise, 20_000).kappa(crowd(noise, 20_000).p) - KAPPA

    return crowd(brentq(excess, 0.1, 3, xtol=1e-3))


def crowds(rng):
    """Yield populations whose raters have a kappa of `KAPPA`."""
    for share in (0.02, 0.1, 0.5):
        alpha = np.array([1 - share, share]) * (1 / KAPPA - 1)
        yield f"{share:.0%} positive", Crowd(rng.dirichlet(alpha, SIZE))
    yield "five points", five_points(rng, None)
    yield "five points, quadratic", five_points(rng, "quadratic")


def judged(y, answers, cluster="item", **layout):
    """Return each judge's verdict and interval, as `judge_report` does, with no tables."""
    study = read_study(y, answers, layout, Options(Task.JUDGING, cluster=cluster))
    panel, rows = Panel(study.table), []
    for name, judge in study.models.items():
        found = Standing.of(study.table.with_model(judge), MARGIN)
        verdict, *_ = decide(panel, judge, found, MARGIN)
        is_accused = verdict == "not testable" and found.rater_kappa.is_positive()
        rows.append(
            (name, verdict, verdict in PASSING, is_accused, *found.kappa_advantage)
        )
    return rows


def by_judge(rows):
    columns = ["judge", "verdict", "passes", "is_accused", "value", "low", "high"]
    return dict(list(pd.DataFrame(rows, columns=columns).groupby("judge")))


def coverage(found, truth):
    return ((found["low"] <= truth) & (truth <= found["high"])).mean()


def check_verdicts(rng, n):
    rows = []
    for name, crowd in crowds(rng):
        p, n_classes = crowd.p, crowd.p.shape[1]
        judges = {
            "person": p,
            "noisy": crowd.at_the_margin(p),
            "sharp": crowd.at_the_margin(crowd.best),
        }
        truths = {k: crowd.kappa(own) - crowd.kappa(p) for k, own in judges.items()}
        designs = [(200, 3), (1000, 3)]
        if name == "50% positive":
            designs.append((1000, 5))
        for n_items, n_votes in designs:
            studies = []
            for study in range(n):
                items = rng.integers(0, SIZE, n_items)
                answers = {
                    k: draw(rng, own[items], 1)[:, 0] for k, own in judges.items()
                }
                # Coins of every weight, and each constant in turn.
                coin = rng.dirichlet([0.5] * n_classes)
                if study % 4 == 0:
                    coin = np.eye(n_classes)[study // 4 % n_classes]
                answers["coin"] = rng.choice(n_classes, n_items, p=coin)
                layout = {"labels": range(n_classes), "weights": crowd.weights}
                studies += judged(draw(rng, p[items], n_votes), answers, **layout)
            found = by_judge(studies)
            covered = [coverage(found[k], truth) for k, truth in truths.items()]
            at_margin = max(found[k]["passes"].mean() for k in ("noisy", "sharp"))
            rows.append(
                {
                    "ratings": name,
                    "items × raters": f"{n_items:,} × {n_votes}",
                    "a coin passes": percent(found["coin"]["passes"]),
                    "at the margin passes": f"{at_margin:.1%}",
                    "a person passes": percent(found["person"]["passes"]),
                    "is worse": percent(found["person"]["verdict"] == "worse"),
                    "coverage": f"{min(covered):.1%} to {max(covered):.1%}",
                }
            )
    show(f"Verdicts, in {n} studies a row", rows)


def check_leaks(rng, n):
    """The raters' own majority should not pass, and the best honest judge not be accused."""
    rows = []
    for name, crowd in crowds(rng):
        n_classes, best, row = (
            crowd.p.shape[1],
            crowd.best.argmax(axis=1),
            {"ratings": name},
        )
        for n_votes in (3, 5):
            studies = []
            for items in rng.integers(0, SIZE, (n // 2, 300)):
                y = draw(rng, crowd.p[items], n_votes)
                answers = {
                    "vote": np.eye(n_classes)[y].sum(1).argmax(1),
                    "best": best[items],
                }
                studies += judged(
                    y, answers, labels=range(n_classes), weights=crowd.weights
                )
            found = by_judge(studies)
            row[f"majority of {n_votes} passes"] = percent(found["vote"]["passes"])
            row[f"best accused, {n_votes}"] = percent(found["best"]["is_accused"])
        rows.append(row)
    show(f"The raters' own majority, on 300 items, in {n // 2} studies a row", rows)


def check_unequal_raters(rng, n):
    """The judge gives the true one of two classes, and each rater errs at their own rate."""
    rows = []
    for errors in ([2, 30], [10, 10, 10], [5, 15, 25], [1, 1, 30], [2, 2, 10, 30, 30]):
        row = {"raters' errors, %": ", ".join(map(str, errors))}
        for form in ("columns", "counts"):
            studies = []
            for truth in rng.integers(0, 2, (n // 2, 300)):
                y = truth[:, None] ^ (100 * rng.random((300, len(errors))) < errors)
                y = np.eye(2)[y].sum(axis=1) if form == "counts" else y
                studies += judged(y, {"true": truth}, from_counts=form == "counts")
            row[f"as {form}"] = percent(by_judge(studies)["true"]["is_accused"])
        rows.append(row)
    show(f"The true label is accused, on 300 items, in {n // 2} studies a row", rows)


def check_flags(rng, n):
    """Ten raters, five to an item, give about 100 ratings each. Half the panels are clean."""
    rows = []
    for name, crowd in crowds(rng):
        n_classes, clean, caught = crowd.p.shape[1], [], []
        for study, items in enumerate(rng.integers(0, SIZE, (n, 200))):
            raters = rng.random((200, 10)).argsort()[:, :5].ravel()
            y = draw(rng, crowd.p[items], 5).ravel()
            if study % 2:
                y = np.where(raters == 0, rng.integers(0, n_classes, len(y)), y)
            ids = {"raters": raters, "items": np.arange(len(y)) // 5}
            layout = ids | {"labels": range(n_classes), "weights": crowd.weights}
            table = read_study(y, {}, layout, Options(Task.RELIABILITY)).table
            flagged = Panel(table).flagged
            if study % 2:
                caught.append(0 in flagged)
            else:
                clean.append(len(flagged) > 0)
        rows.append(
            {
                "ratings": name,
                "a clean panel has a flag": percent(clean),
                "a spammer is flagged": percent(caught),
            }
        )
    show(f"Flagged raters, in {n // 2} studies each", rows)


def check_new_raters(rng, n):
    """Raters differ in their leanings and their care, and each study has a new panel."""
    logits = np.log(rng.dirichlet([0.5] * 3, 2000) + 0.02)
    leanings = rng.normal(0, 0.7, (1000, 1, 3))
    careless = rng.beta(1, 6, (1000, 1, 1))
    p = (1 - careless) * softmax(logits + leanings, axis=2) + careless / 3
    crowd, answers = Crowd(p.mean(axis=0)), logits.argmax(axis=1)
    truth = crowd.kappa(np.eye(3)[answers]) - crowd.kappa(crowd.p)
    rows = []
    for n_raters, n_votes in [(10, 2), (10, 5), (40, 3)]:
        studies = []
        for _ in range(n // 2):
            panel = rng.integers(0, len(p), n_raters)
            raters = rng.random((200, n_raters)).argsort()[:, :n_votes].ravel()
            ids = {"raters": raters, "items": np.repeat(np.arange(200), n_votes)}
            items = rng.integers(0, 2000, 200)[ids["items"]]
            y = draw(rng, p[panel[raters], items], 1)[:, 0]
            for cluster in ("item", "both"):
                studies += judged(y, {cluster: answers[items]}, cluster, **ids)
        found = {
            k: f"{coverage(own, truth):.1%}" for k, own in by_judge(studies).items()
        }
        rows.append({"raters": n_raters, "an item": n_votes} | found)
    show(
        f"Coverage over new raters by cluster, on 200 items, in {n // 2} studies", rows
    )


def check_worth(rng, n):
    rows = []
    for alpha, n_votes, k in [([1] * 2, 3, 1), ([0.5] * 3, 3, 4), ([0.3] * 7, 5, 10)]:
        p = rng.dirichlet(alpha, SIZE)
        # The posterior mean of k votes is their shares, shrunk: it is worth exactly k.
        q = (rng.multinomial(k, p) + alpha) / (k + sum(alpha))
        row = {"classes": len(alpha), "votes": n_votes, "true worth": k}
        for n_items in (200, 1000):
            reports = [
                cpm_report(rng.multinomial(n_votes, p[i]), q[i], from_counts=True)
                for i in rng.integers(0, SIZE, (2 * n, n_items))
            ]
            median = np.median([report.raters_worth for report in reports])
            row[f"median, {n_items} items"] = f"{median:.2f}"
            row[f"coverage, {n_items}"] = percent(
                [covers(r, "raters_worth", k) for r in reports]
            )
        rows.append(row)
    show("Raters' worth", rows)


def check_ceiling(rng, n):
    p, rows = rng.dirichlet([0.05] * 10, 40 * n), []
    for n_votes in (2, 3, 5, 20):
        report = reliability_report(rng.multinomial(n_votes, p), from_counts=True)
        bounds = accuracy_ceiling(report.true_cp, 10), report.accuracy_ceiling
        rows.append([n_votes, *(f"{low:.3f} to {high:.3f}" for low, high in bounds)])
    columns = ["votes", "from True-CP", "with the plurality"]
    table = [dict(zip(columns, row, strict=True)) for row in rows]
    show(f"Bounds on a best accuracy of {p.max(axis=1).mean():.3f}", table)


def check_faces(folder):
    first = load_faces(folder)[1].query("session == 1")
    rows = []
    for rater, own in first.groupby("rater"):
        others = first[first["rater"] != rater]
        answers = others["item"].map(own.set_index("item")["rating"])
        ids = {"raters": others["rater"], "items": others["item"]}
        found = judge_report(others["rating"], {rater: answers}, **ids).to_frame()
        rows.append(
            {"rater": rater, **found.loc[rater, ["kappa_advantage", "verdict"]]}
        )
    mean = np.mean([row["kappa_advantage"] for row in rows])
    show(f"FEED faces: each rater judges the rest; the mean is {mean:.4f}", rows)


def main():
    parts = {
        "verdicts": check_verdicts,
        "leaks": check_leaks,
        "unequal": check_unequal_raters,
        "flags": check_flags,
        "raters": check_new_raters,
        "worth": check_worth,
        "ceiling": check_ceiling,
    }
    names = [*parts, "faces"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1)
    add_data_option(parser)
    parser.add_argument("--parts", nargs="+", choices=names, default=names)
    args = parser.parse_args()
    warnings.simplefilter("ignore", CPMWarning)
    for name in args.parts:
        if name == "faces":
            check_faces(args.data and args.data / "feed_faces")
        else:
            parts[name](np.random.default_rng(args.seed), args.studies)


if __name__ == "__main__":
    main()
