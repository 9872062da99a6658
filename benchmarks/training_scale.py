"""How the default fit grows with the data, up to a million ratings from 5,000 raters.

Prints a Markdown table in about five minutes. Each study is fitted in a new process,
whose peak memory includes Python, torch and the data. Needs Linux or macOS.
"""

import argparse
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd
from quality import IDS
from tables import show

from skcpm import CPMClassifier
from skcpm.datasets import make_ratings

# Raters, items, and items for each rater, who rates a quarter of them again.
DESIGNS = [
    (50, 120, 120),
    (500, 120, 120),
    (50, 1200, 1200),
    (500, 2000, 160),
    (5000, 20000, 160),
]


def fit(n_raters, n_items, n_rated):
    study = make_ratings(n_raters, n_items, random_state=0, items_per_rater=n_rated)
    start = time.process_time()
    model = CPMClassifier(**IDS, random_state=0).fit(study.data, study.target)
    seconds = time.process_time() - start
    error = np.square(model.predict_proba(study.data) - study.proba).sum(axis=1).mean()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    gigabytes = peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024)
    sizes = (f"{n:,}" for n in (len(study.target), n_raters, n_items))
    filled = f"{n_rated / n_items:.0%}"
    return [
        *sizes,
        filled,
        model.n_iter_,
        f"{seconds:.1f}",
        f"{gigabytes:.2f}",
        f"{error:.3f}",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--last", type=int, default=len(DESIGNS), help="designs to run")
    designs = DESIGNS[-parser.parse_args().last :]
    head = [
        "Ratings",
        "Raters",
        "Items",
        "Filled",
        "Epochs",
        "CPU seconds",
        "Peak GB",
        "True ε, same items",
    ]
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        rows = list(pool.map(fit, *zip(*designs, strict=True)))
    show("The default fit at scale", pd.DataFrame(rows, columns=head))


if __name__ == "__main__":
    main()
