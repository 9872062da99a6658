"""Time and memory of one split of 27,000 and of 270,000 points in 784 dimensions.

It carves 16 balls, each the best of 500 candidates. The peer is scikit-learn's radius
search of the same candidates among the same rows. About three minutes on one core.
``--sparse`` instead measures splits of 12,000 sparse rows of 50,000 columns, as of texts.

The points are float32. Memory is what `tracemalloc` sees above the data, the benchmark's
own records included. A few counts differ from the peer's, since points within rounding
error of a ball's surface are outside for us.
"""

import argparse
import time
import tracemalloc
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.neighbors import NearestNeighbors

from skcpm._split.space import Space
from skcpm.model_selection import CarveOutSplit

RADIUS = 2.2


def make_points(n_rows):
    """Like images, the points lie near a few dimensions, and vary in density."""
    rng = np.random.default_rng(0)
    basis = rng.standard_normal((12, 784), dtype=np.float32) / 28
    X = np.empty((n_rows, 784), np.float32)
    for block in np.array_split(X, n_rows // 1000):
        block[:] = rng.standard_normal((len(block), 12), dtype=np.float32) @ basis
        block += 0.05 * rng.random(block.shape, dtype=np.float32)
    return X


def clocks():
    return np.array([time.perf_counter(), time.process_time()])


def measure(n_rows):
    X, searches, count = make_points(n_rows), [], Space.count

    def recorded(space, centers, radius, rows):
        counts = count(space, centers, radius, rows)
        searches.append((centers.astype(np.float32), rows.astype(np.int32), counts))
        return counts

    most = n_rows * 2400 // 270_000  # The supplement's L for Kuzushiji-49.
    cv = CarveOutSplit(1, n_balls=16, radius=RADIUS, max_neighbors=most, random_state=0)
    tracemalloc.start()
    with patch.object(Space, "count", recorded):
        start = clocks()
        train, _ = next(cv.split(X))
        ours = clocks() - start
    peak = tracemalloc.get_traced_memory()[1]  # With the 40 MB of records above.
    tracemalloc.stop()

    peer, differences = np.zeros(2), 0
    for centers, rows, counts in searches:
        free = X[rows]  # The peer is not charged for this copy.
        start = clocks()
        search = NearestNeighbors(radius=RADIUS, algorithm="brute").fit(free)
        found = search.radius_neighbors(centers, return_distance=False)
        peer += clocks() - start
        differences += np.abs(counts - [len(near) for near in found]).sum()
        del free, search
    return {
        "data MB": X.nbytes / 1e6,
        "peak MB above it": peak / 1e6,
        "rows removed": n_rows - len(train),
        "split s": ours[0],
        "peer s": peer[0],
        "split CPU s": ours[1],
        "peer CPU s": peer[1],
        "neighbours counted": sum(counts.sum() for *_, counts in searches),
        "counted differently": differences,
    }


def make_texts(n_rows=12_000, n_words=50_000, length=200):
    """Return the TF-IDF of texts whose words follow Zipf's law."""
    rng, odds = np.random.default_rng(0), 1 / np.arange(1, n_words + 1)
    words = rng.choice(n_words, n_rows * length, p=odds / odds.sum())
    entries = np.ones(len(words)), (np.repeat(np.arange(n_rows), length), words)
    counts = sparse.csr_matrix(entries, shape=(n_rows, n_words))
    return TfidfTransformer().fit_transform(counts)


def measure_sparse():
    X = make_texts()
    y, items = np.arange(X.shape[0]) % 3, np.arange(X.shape[0]) // 3
    cases = {
        "defaults": ({}, {}),
        "radius and max_neighbors": ({"radius": 1.3, "max_neighbors": 200}, {}),
        "three rows an item": ({}, {"items": items}),
        "ambiguous": ({"ambiguous": True}, {}),
    }
    for name, (settings, ids) in cases.items():
        tracemalloc.start()
        start = time.process_time()
        train, _ = next(CarveOutSplit(1, random_state=0, **settings).split(X, y, **ids))
        yield {
            "split": name,
            "data MB": (X.data.nbytes + X.indices.nbytes + X.indptr.nbytes) / 1e6,
            "peak MB above it": tracemalloc.get_traced_memory()[1] / 1e6,
            "CPU s": time.process_time() - start,
            "training rows": len(train),
        }
        tracemalloc.stop()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=270_000)
    parser.add_argument("--sparse", action="store_true")
    options = parser.parse_args()
    if options.sparse:
        print(pd.DataFrame(measure_sparse()).round(1).to_string(index=False))
        return
    n_rows = options.rows
    table = pd.DataFrame({n: measure(n) for n in (n_rows // 10, n_rows)})
    table["growth"] = (table.iloc[:, 1] / table.iloc[:, 0]).iloc[:7]
    print(table.to_string(float_format="{:,.1f}".format, na_rep=""))
    for kind in ("s", "CPU s"):
        ratio = table.loc[f"split {kind}", n_rows] / table.loc[f"peer {kind}", n_rows]
        print(f"split / peer, in {kind}: {ratio:.2f}")


if __name__ == "__main__":
    main()
