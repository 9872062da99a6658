"""What the digest of training items adds to a default fit, and to its pickle.

Prints a Markdown table in about a minute. The digest is timed by itself, as the shortest
of five CPU times, since two fits differ by more than it costs.
"""

import pickle
import time

import numpy as np
import pandas as pd
from tables import load_faces, show

from skcpm import CPMClassifier
from skcpm.datasets import make_ratings


def studies():
    X, ratings = load_faces()
    yield "feed_faces", X, ratings["rating"]
    study = make_ratings(10, 80, random_state=0)
    yield "small", study.data, study.target
    study = make_ratings(5, 100, random_state=0)
    ids = study.data[["rater", "item"]]
    vectors = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 768)))
    yield "embeddings", ids.join(vectors.add_prefix("x"), on="item"), study.target


def seconds(function, *arguments):
    start = time.process_time()
    function(*arguments)
    return time.process_time() - start


def measure(name, X, y):
    model = CPMClassifier(random_state=0)
    fit = seconds(model.fit, X, y)
    digest = min(seconds(model._digest_of, X, None, np.ones(len(X))) for _ in range(5))
    size, n_items = len(pickle.dumps(model)), X["item"].nunique()
    del model._digest
    added = size - len(pickle.dumps(model))
    return {
        "Study": name,
        "Ratings": f"{len(X):,}",
        "Items": f"{n_items:,}",
        "Fit, s": fit,
        "Digest, % of it": 100 * digest / fit,
        "Bytes an item": added / n_items,
    }


def main():
    study = make_ratings(3, 20, random_state=0)
    CPMClassifier(max_epochs=1).fit(study.data, study.target)  # Imports are not timed.
    show("The cost of the digest", [measure(*study) for study in studies()], digits=2)


if __name__ == "__main__":
    main()
