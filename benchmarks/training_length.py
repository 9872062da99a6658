"""Does the default train long enough on a large study?

The study has 15 votes on each of 12,000 choices between gambles of nearly equal value.
Prints the true ε on 3,000 new choices, for the default, for fixed numbers of epochs and
for a tuned LightGBM. A seed takes about five minutes. Needs the "bench" extra.
"""

import argparse
import time

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor, early_stopping
from scipy.special import expit
from tables import show

from skcpm import CPMClassifier

N_OLD, N_NEW, N_VOTES = 12_000, 3000, 15


def gambles(seed):
    """Return the old choices with their votes, and new ones with their true shares."""
    rng, n = np.random.default_rng(seed), N_OLD + N_NEW
    value, gap = rng.uniform(-10, 30, n), rng.normal(0, 3, n)
    X = pd.DataFrame()
    for name, mean in ("a", value), ("b", value + gap):
        chance, spread = rng.uniform(0.05, 0.95, n), rng.exponential(30, n)
        X[f"chance_{name}"] = chance
        X[f"high_{name}"] = mean + (1 - chance) * spread
        X[f"low_{name}"] = mean - chance * spread
    p = expit(gap / 2 + (X["low_b"] - X["low_a"]).to_numpy() / 40)
    return X[:N_OLD], rng.binomial(N_VOTES, p)[:N_OLD], X[N_OLD:], p[N_OLD:]


def fit_ours(X, votes, **params):
    return CPMClassifier(**params).fit(
        pd.concat([X, X]),
        np.repeat([1, 0], len(X)),
        sample_weight=np.r_[votes, N_VOTES - votes],
        items=np.tile(np.arange(len(X)), 2),
    )


def fit_lightgbm(X, votes, seed):
    """Choose the leaves and the trees on a fifth of the items, and refit on all."""
    shares, n = votes / N_VOTES, len(X) // 5
    fixed = {"objective": "cross_entropy", "learning_rate": 0.1, "n_jobs": 1}
    fixed |= {
        "subsample": 0.7,
        "subsample_freq": 1,
        "verbose": -1,
        "random_state": seed,
    }
    models = [
        LGBMRegressor(**fixed, num_leaves=leaves, n_estimators=4000).fit(
            X[n:],
            shares[n:],
            eval_X=X[:n],
            eval_y=shares[:n],
            callbacks=[early_stopping(100, verbose=False)],
        )
        for leaves in (8, 24, 72)
    ]
    best = min(models, key=lambda m: np.square(m.predict(X[:n]) - shares[:n]).mean())
    return best.set_params(n_estimators=best.best_iteration_).fit(X, shares)


def one_seed(seed, lengths):
    X, votes, new, p = gambles(seed)

    def epsilon(shares):
        return float(2 * np.square(shares - p).mean())

    start = time.process_time()
    model = fit_ours(X, votes, random_state=seed)
    row = {
        "Seed": seed,
        "Epochs": model.n_iter_,
        "Seconds": round(time.process_time() - start),
        "Default": epsilon(model.predict_proba(new)[:, 1]),
        "LightGBM": epsilon(fit_lightgbm(X, votes, seed).predict(new)),
    }
    same = {"regularization": model.regularization_, "random_state": seed}
    for n in lengths:
        fixed = fit_ours(X, votes, max_epochs=n, **same)
        row[f"{n} epochs"] = epsilon(fixed.predict_proba(new)[:, 1])
    if lengths:
        best = min(row[f"{n} epochs"] for n in lengths)
        row["Default ÷ best"] = f"{row['Default'] / best:.2f}"
    print(row, flush=True)
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    option = parser.add_argument
    option("--seeds", type=int, nargs="+", default=range(9101, 9106))
    option("--epochs", type=int, nargs="*", default=[13, 26, 52, 104, 208])
    args = parser.parse_args()
    rows = [one_seed(seed, args.epochs) for seed in args.seeds]
    show("True ε on new gambles", rows, digits=5)


if __name__ == "__main__":
    main()
