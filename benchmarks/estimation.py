"""Bias, error and coverage of epsilon, on simulated studies whose truth is known.

    python benchmarks/estimation.py [--parts planned unplanned stopping cells raters]

The other designs are in `unplanned_designs.py` and `default_choices.py`. For the planned
ones, one large population of items and raters is simulated, and a logistic regression is
trained on other items. Each study samples from that population, and draws its own ratings
and retests.

That population has 300 raters and 3,000 items. The model knows the rater, and is matched
by temperature ("fair"), then made under-confident (T × 2) or over-confident (T / 2). A
stopping rule is played as counts, or as a crowd's shuffled rows.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from default_choices import check_cells, check_raters
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from tables import show
from unplanned_designs import check_stopping, check_unplanned

from skcpm import RatingEncoder, fit_cpm_temperature
from skcpm.datasets import make_ratings
from skcpm.exceptions import CPMWarning
from skcpm.metrics import cpm_report, plan_retests, reliability_report

N_RATERS, N_ITEMS, N_TRAINING, GROUP_SIZE = 300, 3000, 120, 5
MODELS = {"under-confident": 2, "fair": 1, "over-confident": 0.5}
LINEAR = 1 - np.abs(np.subtract.outer(range(5), range(5))) / 4


def population(seed):
    """Return the true p and the logits of a fair model, as (rater, item, class)."""
    study = make_ratings(
        N_RATERS, N_ITEMS + N_TRAINING, retest_fraction=0, random_state=seed
    )
    X, y, train = study.data, study.target, (study.data["item"] >= N_ITEMS).to_numpy()
    model = make_pipeline(
        RatingEncoder("rater", "item"), LogisticRegression(max_iter=500)
    )
    model.fit(X[train], y[train])
    parts = np.array_split(np.flatnonzero(~train), 20)
    logits = np.vstack([model.decision_function(X.iloc[rows]) for rows in parts])
    logits /= fit_cpm_temperature(logits, y[~train]).temperature_
    shape = (N_RATERS, N_ITEMS, -1)
    return study.proba[~train].reshape(shape), logits.reshape(shape)


def draw(rng, p):
    return (rng.random((*p.shape[:-1], 1)) > p.cumsum(axis=-1)[..., :-1]).sum(axis=-1)


def rate(rng, p, n_retests, axis=1):
    """Return a test and a retest column; `n_retests` cells along `axis` are retested."""
    retested = rng.random(p.shape[:2]).argsort(axis=axis) < n_retests
    y = np.stack([draw(rng, p), np.where(retested, draw(rng, p), np.nan)], axis=-1)
    rater, item = np.indices(p.shape[:2]).reshape(2, -1)
    return y.reshape(-1, 2), {"raters": rater, "items": item, "labels": range(5)}


def trials(
    rng, p, q, n, *, n_items=120, n_raters=50, new_raters=False, nested=False, **options
):
    """Report on `n` studies, and compare with the truth of the population and of each."""
    similarity = LINEAR if "weights" in options else np.eye(5)
    error = (((p - q) @ similarity) * (p - q)).sum(axis=-1)
    truth = error.mean() if new_raters else error[:n_raters].mean()
    # Items that the model finds equally hard share a group, as a patient's scans might.
    groups = np.argsort(error[:n_raters].mean(axis=0)).reshape(-1, GROUP_SIZE)
    rows = []
    for _ in range(n):
        raters = rng.choice(N_RATERS, n_raters) if new_raters else np.arange(n_raters)
        items = (
            rng.choice(groups, n_items // GROUP_SIZE).ravel()
            if nested
            else rng.choice(N_ITEMS, n_items)
        )
        cells = np.ix_(raters, items)
        y, ids = rate(rng, p[cells], n_items // 4)
        ids["groups"] = ids["items"] // GROUP_SIZE if nested == "named" else None
        report = cpm_report(y, q[cells].reshape(-1, 5), **ids, **options)
        warned = bool(report.warnings)
        rows.append(
            (report.epsilon, *report.epsilon_interval, error[cells].mean(), warned)
        )
    estimate, low, high, own, warned = np.transpose(rows)
    return {
        "true ε": truth,
        "bias": f"{np.mean(estimate - own):+.4f}",
        "RMSE, study": np.sqrt(np.mean((estimate - own) ** 2)),
        "RMSE, population": np.sqrt(np.mean((estimate - truth) ** 2)),
        "coverage": f"{np.mean((low <= truth) & (truth <= high)):.1%}",
        "width": np.mean(high - low),
        "warned": f"{warned.mean():.1%}",
    }


def check_plans(rng, p, n):
    """Run the studies that the planner asks for, and measure their intervals."""

    def study(n_items, retests_per_item):
        return rate(rng, p[:20, rng.choice(N_ITEMS, n_items)], retests_per_item, axis=0)

    truth, rows = np.square(p[:20]).sum(axis=-1).mean(), []
    for source in ("assumed 0.55", "pilot of 60 items × 5"):
        for m in (1, 5, 20):
            for _ in range(n):
                y, ids = study(60, 5)
                basis = {"true_cp": 0.55} if "assumed" in source else {"y": y, **ids}
                n_items = plan_retests(width=0.06, retests_per_item=m, **basis)[
                    "n_items"
                ].item()
                y, ids = study(n_items, m)
                low, high = reliability_report(y, **ids).interval("true_cp")
                rows.append((source, m, n_items, high - low, low <= truth <= high))
    table = pd.DataFrame(
        rows, columns=["plan from", "retests an item", "items", "width", "covers"]
    )
    return table.groupby(["plan from", "retests an item"], as_index=False).agg(
        **{
            "median items": ("items", lambda items: int(items.median())),
            "median width": ("width", "median"),
            "9 in 10 widths": (
                "width",
                lambda w: "{:.3f} to {:.3f}".format(*w.quantile([0.05, 0.95])),
            ),
            "coverage": ("covers", lambda covers: f"{covers.mean():.1%}"),
        }
    )


def check_floor(p, n, seed):
    """Control variates can do no better than with the true distributions as the model."""
    rng = np.random.default_rng(seed + 1)
    rows = [
        {"control variates": "yes" if controlled else "no"}
        | trials(rng, p, p, n, control_variates=controlled)
        for controlled in (False, True)
    ]
    show(f"A perfect model, {n} studies a row", rows, 4)


def check_planned(n, seed):
    rng = np.random.default_rng(seed)
    p, logits = population(seed)
    q = {name: softmax(logits / t, axis=-1) for name, t in MODELS.items()}
    rows = [
        {"model": name, "control variates": "yes" if controlled else "no"}
        | trials(rng, p, q[name], n, control_variates=controlled)
        for controlled in (False, True)
        for name in MODELS
    ]
    show(f"50 raters × 120 items, a quarter retested, {n} studies a row", rows, 4)
    new = {"n_raters": 12, "new_raters": True}
    designs = {
        "20 items": {"n_items": 20},
        "20 items, control variates": {"n_items": 20, "control_variates": True},
        "8 items": {"n_items": 8},
        '12 new raters, cluster="both"': new | {"cluster": "both"},
        '50 new raters, cluster="both"': {"new_raters": True, "cluster": "both"},
        "50 new raters, cluster left at its default": {"new_raters": True},
        "24 groups of 5 items": {"nested": "named"},
        "the same, groups not given": {"nested": True},
        'weights="linear"': {"weights": "linear"},
        'average="rater"': {"average": "rater"},
        'cells="repeated"': {"cells": "repeated"},
    }
    rows = [
        {"design": k} | trials(rng, p, q["fair"], n // 2, **v)
        for k, v in designs.items()
    ]
    show(f"Other designs, fair model, {n // 2} studies a row", rows, 4)
    show(
        f"Plans for a width of 0.06, {n // 10} studies a row",
        check_plans(rng, p, n // 10),
    )
    check_floor(p, n // 2, seed)


def main():
    parts = {
        "planned": check_planned,
        "unplanned": check_unplanned,
        "stopping": check_stopping,
        "cells": check_cells,
        "raters": check_raters,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=2026)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", CPMWarning)  # The reports keep them, to be counted.
    for name in arguments.parts:
        parts[name](arguments.studies, arguments.seed)


if __name__ == "__main__":
    main()
