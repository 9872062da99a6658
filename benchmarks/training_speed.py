"""How long training takes, beside plain PyTorch, boosting and logistic regression.

Prints three Markdown tables in about five minutes. Everything runs on one thread, and
each time is the shortest CPU time of two runs, or of five for the default fit.
"""

import argparse
import time

import numpy as np
import pandas as pd
import torch
from quality import IDS, faces, peers, tf_idf, with_items
from scipy.sparse import csr_array
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from tables import add_data_option, show
from threadpoolctl import threadpool_limits
from torch import nn

from skcpm import CPMClassifier, RatingEncoder
from skcpm.datasets import make_ratings
from skcpm.nn import CPMLoss


def seconds(function, *args, repeats=2):
    def once():
        start = time.process_time()
        function(*args)
        return time.process_time() - start

    return min(once() for _ in range(repeats))


def plain_recipe(study, start):
    """Return the paper's recipe as a function that trains, and its first gradients."""
    features = study.data[study.feature_names].to_numpy()
    raters, y = torch.tensor(study.data["rater"].to_numpy()), torch.tensor(study.target)
    X = torch.tensor(np.c_[features, np.eye(50)[raters]], dtype=torch.float32)
    net = nn.Sequential(nn.Linear(85, 4608), nn.ReLU(inplace=True), nn.Linear(4608, 5))
    net.load_state_dict(dict(zip(net.state_dict(), start, strict=True)))
    loss, optimizer = CPMLoss(100), torch.optim.Adam(net.parameters(), lr=2e-4)

    def train(n_epochs):
        for _ in range(n_epochs):
            optimizer.zero_grad()
            loss(net(X), y, raters).backward()
            optimizer.step()

    train(1)
    return train, [weight.grad.clone() for weight in net.parameters()]


def as_two_layers(weights):
    features, raters, *rest = (weight.detach() for weight in weights)
    return [torch.cat([features, raters.T], dim=1), *rest]


def paper_epochs(_folder):
    study = make_ratings(retest_fraction=0, random_state=0)

    def recipe(**params):
        model = CPMClassifier.from_paper(**IDS, scale=False, random_state=0, **params)
        return lambda: model.fit(study.data, study.target)

    # With no learning the weights stay as they began, and Adam holds 0.1 of the gradient.
    net = recipe(max_epochs=1, lr=0)().net_
    train, expected = plain_recipe(study, as_two_layers(net.module_.parameters()))
    ours = as_two_layers(10 * s["exp_avg"] for s in net.optimizer_.state.values())
    error = max((a - b).norm() / b.norm() for a, b in zip(ours, expected, strict=True))
    plain = seconds(train, 10) / 10
    times = {
        "plain PyTorch": plain,
        "`from_paper()`": seconds(recipe(max_epochs=200)) / 200,
        "`from_paper()` without numba": seconds(
            recipe(max_epochs=10, module__fused=False)
        )
        / 10,
    }
    rows = [[name, f"{1000 * t:.0f}", f"{plain / t:.1f}"] for name, t in times.items()]
    columns = ["An epoch on 50 raters × 120 items", "ms", "Times as fast"]
    show("The paper's recipe", pd.DataFrame(rows, columns=columns))
    print(
        f"\nThe kernel's gradients differ from plain PyTorch's by {error:.0e} of their size."
    )


def default_fits(folder):
    try:
        name, (X, y) = "feed_faces", faces(folder)
    except OSError:
        study = make_ratings(12, 752, 7, retest_fraction=0.766, random_state=0)
        name, X, y = "a simulated study of feed_faces' size", study.data, study.target
    sparse = make_ratings(500, 1000, 7, 0.25, random_state=0, items_per_rater=26)
    ours, others = CPMClassifier(**IDS, random_state=0), peers(0, rated=True)
    others["boosting"] = HistGradientBoostingClassifier(random_state=0)
    fits = {
        f"{peer}, {name}": (make_pipeline(RatingEncoder(**IDS), others[peer]).fit, X, y)
        for peer in ("boosting", "regularised boosting")
    }
    fits[f"`CPMClassifier`, {name}"] = ours.fit, X, y
    title = "`CPMClassifier`, 500 raters × 1,000 items, 3% filled"
    fits[title] = ours.fit, sparse.data, sparse.target
    # In turn, so that a busy spell of the machine slows all of them alike.
    rounds = [[seconds(*fit, repeats=1) for fit in fits.values()] for _ in range(5)]
    times = dict(zip(fits, np.min(rounds, axis=0), strict=True))
    boosting = times[f"boosting, {name}"]
    rows = [[key, f"{t:.1f}", f"{t / boosting:.1f}"] for key, t in times.items()]
    columns = ["A fit on 16,000 ratings", "Seconds", "Times boosting's"]
    show("The default fit", pd.DataFrame(rows, columns=columns))


def simulated_posts(n_items=4000, n_words=20_000, length=40):
    """Return the TF-IDF of posts whose words follow Zipf's law, each rated three times."""
    rng = np.random.default_rng(0)
    frequency = 1 / np.arange(10, n_words + 10)
    words = rng.choice(n_words, n_items * length, p=frequency / frequency.sum())
    places = np.arange(n_items).repeat(length), words
    counts = csr_array((np.ones(len(words)), places), shape=(n_items, n_words))
    X = TfidfTransformer().fit_transform(counts)[np.arange(n_items).repeat(3)]
    value = 2 * X @ rng.normal(size=n_words) + rng.logistic(size=3 * n_items)
    return X, np.digitize(value, [-3, -1, 1, 3])


def sparse_fits(folder):
    sets, rows = {"simulated posts": simulated_posts()}, []
    if folder:
        X, y = with_items(folder, "convabuse")
        vectorizer = tf_idf().set_params(max_features=20_000)
        sets["convabuse's TF-IDF"] = vectorizer.fit_transform(X["text"]), y
    for name, (X, y) in sets.items():
        peer = seconds(LogisticRegression(max_iter=1000).fit, X, y)
        ours = seconds(CPMClassifier(random_state=0).fit, X, y)
        rows.append([name, "{:,} × {:,}".format(*X.shape), peer, ours, ours / peer])
    columns = ["Data", "Shape", "`LogisticRegression`, s", "Ours, s", "Ratio"]
    show("Sparse features", pd.DataFrame(rows, columns=columns), digits=1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_data_option(parser)
    parts = {"paper": paper_epochs, "default": default_fits, "sparse": sparse_fits}
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    args = parser.parse_args()
    torch.set_num_threads(1)
    with threadpool_limits(1):
        for name in args.only:
            parts[name](args.data)


if __name__ == "__main__":
    main()
