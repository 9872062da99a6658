"""Run the supplement's protocol for real data on images of 28 × 28 pixels.

Balls are carved among the pixels by Algorithm 3. The GP is scaled down: it sees 50
principal components, and has 128 inducing points and 80 steps of 2,048 rows, for 2,000
and 250 epochs. EMNIST and Kuzushiji-49 are downloaded from OpenML; Fashion-MNIST is read
from the files of Debian's dataset-fashion-mnist.

On Fashion-MNIST, sixteen balls of radius 6 each hold at most 585 images, and each is the
best of 500 candidates (1,000 for calibration). That leaves about 61,700 training and 1,870
test rows. About 11 minutes on one core.
"""

import argparse
import gzip
from pathlib import Path

import numpy as np
import pandas as pd
from carve_out_protocol import (
    MEMORY,
    SETS,
    RememberedGP,
    RememberedSplit,
    over_seeds,
    run,
    summarise,
)
from sklearn.datasets import fetch_openml
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline

FASHION_FOLDER = Path("/usr/share/datasets/fashion-mnist")
OPENML_NAMES = {"emnist": "EMNIST_Balanced", "k49": "Kuzushiji-49"}

# From Table 3. The supplement has no Fashion-MNIST: it gets EMNIST's shares, and balls
# that hold the same share of the data.
SETTINGS = {
    "emnist": {"radius": 6.5, "max_neighbors": 1100, "keep": [0.04, 0.08, 0.12, 0.16]},
    "k49": {"radius": 6.0, "max_neighbors": 2400, "keep": [0.1, 0.2, 0.3, 0.4]},
    "fashion": {"radius": 6.0, "max_neighbors": 585, "keep": [0.04, 0.08, 0.12, 0.16]},
}
TABLE_4 = {
    "emnist": [116834, 100584, 3329, 3312, 128269, 111964],
    "k49": [244175, 217309, 6023, 6052, 264890, 238123],
}


def load_fashion(folder=FASHION_FOLDER):
    """Return all 70,000 images, with pixels from 0 to 1, and their labels."""

    def read(kind, header):
        files = [folder / f"{part}-{kind}-ubyte.gz" for part in ("train", "t10k")]
        contents = [gzip.decompress(file.read_bytes())[header:] for file in files]
        return np.frombuffer(b"".join(contents), np.uint8)

    images = read("images-idx3", 16).reshape(-1, 784)
    return images / np.float32(255), read("labels-idx1", 8)


def load_openml(name):
    """Return EMNIST or Kuzushiji-49, with pixels from 0 to 1, and the labels."""
    X, y = fetch_openml(OPENML_NAMES[name], version=1, return_X_y=True, as_frame=False)
    return X.astype(np.float32) / np.float32(X.max()), y


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", choices=SETTINGS, default="fashion")
    parser.add_argument("--folder", type=Path, default=FASHION_FOLDER)
    parser.add_argument("--seeds", type=int, default=6)
    parser.add_argument("--inducing", type=int, default=128)
    parser.add_argument("--steps", type=int, default=80)
    args = parser.parse_args()

    X, y = (
        load_fashion(args.folder) if args.data == "fashion" else load_openml(args.data)
    )
    settings = SETTINGS[args.data] | {"keep": np.repeat(SETTINGS[args.data]["keep"], 4)}
    scores, sizes = [], []
    for seed in range(args.seeds):
        MEMORY.clear()
        classifier = make_pipeline(
            PCA(50, random_state=seed),
            RememberedGP(
                n_inducing=args.inducing, max_iter=args.steps, random_state=seed
            ),
        )
        cvs = [
            RememberedSplit(
                1, n_balls=16, n_candidates=k, random_state=seed, **settings
            )
            for k in (500, 1000)
        ]
        report, size = run(classifier, X, y, *cvs, seed)
        scores.append(summarise(report))
        sizes.append(pd.DataFrame(size, index=["ours"]))
        print(f"seed {seed}\n{scores[-1].round(4).to_string()}", flush=True)

    size = over_seeds(sizes, 0)
    if args.data in TABLE_4:
        size.loc["Table 4"] = dict(zip(SETS, map(str, TABLE_4[args.data]), strict=True))
    print(f"\n{args.data}, {args.seeds} seeds\n{over_seeds(scores, 4).to_string()}")
    print(size.to_string())


if __name__ == "__main__":
    main()
