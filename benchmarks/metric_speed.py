"""CPU time and memory of the metrics on shuffled ratings, beside brier_score_loss.

python benchmarks/metric_speed.py
python benchmarks/metric_speed.py --against 77dcf49   # Beside an earlier commit.
"""

import argparse
import io
import os
import subprocess
import sys
import tarfile
import tempfile
import time
import tracemalloc
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.metrics import brier_score_loss
from tables import show

from skcpm.exceptions import CPMWarning
from skcpm.metrics import cpm_report, epistemic_error

DESIGNS = {
    "50 raters × 120 items": (7_500, 50, 120),
    "50 raters × 1,200 items": (75_000, 50, 1_200),
    "100 raters × 8,000 items": (10**6, 100, 8_000),
    "5,000 raters, 100,000 items, sparse": (10**6, 5_000, 100_000),
    "5,000 raters, 1,000,000 items, sparse": (10**7, 5_000, 1_000_000),
}


def study(n_rows, n_raters, n_items, n_classes=5):
    """Return shuffled rows, a fifth of which repeat another."""
    rng = np.random.default_rng(0)
    n_cells = n_rows * 4 // 5
    cells = rng.choice(n_raters * n_items, n_cells, replace=False)
    rows = rng.permutation(np.r_[:n_cells, : n_rows - n_cells])
    proba = rng.dirichlet(np.ones(n_classes), n_cells)[rows]
    y = (rng.random((n_rows, 1)) > proba.cumsum(axis=1)[:, :-1]).sum(axis=1)
    return (
        y,
        proba,
        dict(zip(("raters", "items"), np.divmod(cells[rows], n_items), strict=True)),
    )


def best_seconds(calls, repeats):
    """Take turns, so that a slow spell of the machine hits every call alike."""
    times = {name: [] for name in calls}
    for _ in range(repeats):
        for name, call in calls.items():
            start = time.process_time()
            call()
            times[name].append(time.process_time() - start)
    return {name: min(seconds) for name, seconds in times.items()}


def peak_gigabytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e9


def measure(design, y, proba, ids):
    calls = {
        f.__name__: partial(f, y, proba, **({} if f is brier_score_loss else ids))
        for f in (brier_score_loss, epistemic_error, cpm_report)
    }
    seconds = best_seconds(calls, 7 if len(y) <= 10**6 else 2)
    held = sum(a.nbytes for a in (y, proba, *ids.values())) / 1e9
    return [
        {
            "rows": f"{len(y):,}",
            "design": design,
            "function": name,
            "ms": f"{1000 * seconds[name]:,.1f}",
            "× Brier": f"{seconds[name] / seconds['brier_score_loss']:.2f}",
            "peak GB, with the input": f"{held + peak_gigabytes(call):.3f}",
        }
        for name, call in calls.items()
    ]


def print_seconds(design):
    y, proba, ids = study(*DESIGNS[design])
    calls = {f: partial(f, y, proba, **ids) for f in (epistemic_error, cpm_report)}
    print(*best_seconds(calls, 40 if len(y) < 10**6 else 4).values())


def seconds_with(checkout, design):
    """Time the package of a checkout, in a process of its own."""
    command = [sys.executable, __file__, "--seconds", design]
    printed = subprocess.check_output(
        command, env=os.environ | {"PYTHONPATH": checkout}
    )
    return np.array(printed.split(), float)


def against(commit):
    root, rows = Path(__file__).parents[1], []
    archive = subprocess.check_output(["git", "archive", commit, "skcpm"], cwd=root)
    with tempfile.TemporaryDirectory() as old:
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(old, filter="data")
        for design in list(DESIGNS)[:-1]:
            turns = [
                [seconds_with(c, design) for c in (str(root), old)] for _ in range(2)
            ]
            error, report = np.divide(*np.min(turns, axis=0))
            rows.append(
                {"design": design, "epistemic_error": error, "cpm_report": report}
            )
    show(f"Time as a multiple of that of {commit}", rows, digits=2)


def beside_brier():
    rows = []
    for design, size in DESIGNS.items():
        rows += measure(design, *study(*size))
    y, proba, ids = study(10**6, 5_000, 100_000)
    text = {
        name: np.char.add("id", v.astype(str)).astype(object) for name, v in ids.items()
    }
    show("Metrics", rows + measure("sparse, with text ids", y, proba, text))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", metavar="COMMIT")
    parser.add_argument("--seconds", choices=DESIGNS, help=argparse.SUPPRESS)
    args = parser.parse_args()
    warnings.simplefilter("ignore", CPMWarning)
    if args.seconds:
        print_seconds(args.seconds)
    elif args.against:
        against(args.against)
    else:
        beside_brier()


if __name__ == "__main__":
    main()
