"""Do small fits slow each other down when there is one on each core?

Prints a Markdown table in about a minute. The times are by the clock, so run it on an
idle machine.
"""

import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import torch
from joblib import cpu_count
from tables import show

from skcpm import CPMClassifier
from skcpm.datasets import make_ratings


def fit(n_threads):
    """Return the seconds of a fit, in a process where torch may use `n_threads`."""
    torch.set_num_threads(n_threads)
    study = make_ratings(n_raters=10, n_items=80, random_state=0)
    start = time.perf_counter()
    CPMClassifier(random_state=0).fit(study.data, study.target)
    return time.perf_counter() - start


def main():
    n = cpu_count()
    with ProcessPoolExecutor(n, get_context("spawn")) as pool:
        # The first round pays for the imports.
        _, *rounds = [max(pool.map(fit, [k] * n)) for k in (1, 1, n, 1, n)]
    one, every = min(rounds[::2]), min(rounds[1::2])
    row = {"One thread each, s": one, "No limit, s": every, "Ratio": every / one}
    show(f"{n} small fits at once", [row], digits=2)


if __name__ == "__main__":
    main()
