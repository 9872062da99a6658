"""Time `read_ratings` against `pandas.read_csv`, and measure its memory.

    python benchmarks/reading.py [--rows 1000000] [--only long]

Each measure is taken in a fresh process. Times are CPU seconds, the median of three. Memory
is the rise in the peak resident size, on Linux.
"""

import argparse
import gzip
import json
import re
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from skcpm.datasets import read_ratings
from skcpm.metrics import reliability_report

WORDS = np.array(["anger", "disgust", "fear", "joy", "sadness"])


def tables(n):
    """Yield a name, a table of `n` rows, and the options that read it."""
    rng = np.random.default_rng(0)
    rater, item = rng.integers(0, 500, n), rng.integers(0, n // 10, n)
    numbers = pd.DataFrame(
        {"rater": rater, "item": item, "rating": rng.integers(1, 6, n)}
    )
    yield "long, numbers", numbers, {}
    words = pd.DataFrame(
        {
            "rater": [f"r{r}" for r in rater],
            "item": [f"img_{i}.png" for i in item],
            "rating": rng.choice(WORDS, n),
        }
    )
    yield "long, words", words, {}
    twice = pd.concat([words[: n // 2].assign(session=day) for day in (1, 2)])
    yield "long, words, all retested", twice.assign(rating=rng.choice(WORDS, n)), {}
    stamps = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(n), "s")
    export = words.assign(id=np.arange(n), time=stamps, rt=rng.random(n).round(6))
    yield "long, with id, time and a measure", export, {}
    slider = numbers.assign(rating=rng.random(n).round(6))
    yield "long, continuous", slider, {"bins": 5, "bin_range": (0, 1)}
    for name, width, classes in (
        ("numbers", 5, range(1, 6)),
        ("words", 10, [*WORDS, ""]),
    ):
        wide = pd.DataFrame(rng.choice(classes, (n, width))).add_prefix("r")
        wide.insert(0, "item", [f"i{i}" for i in range(n)])
        yield f"wide, {width} raters, {name}", wide, {"layout": "raters"}
    survey = pd.DataFrame(rng.integers(1, 6, (n // 100, 500))).add_prefix("q")
    yield f"wide, {len(survey):,} rows of 500 items", survey, {"layout": "items"}


def sparse_crowds(folder):
    """Yield a name, and JSON Lines in which each item maps three raters to their votes."""
    for n_items in (7_000, 70_000):
        n_raters, path = n_items // 2, folder / "crowd.jsonl"
        votes = (
            {f"w{(7 * i + j) % n_raters}": "abc"[i * j % 3] for j in range(3)}
            for i in range(n_items)
        )
        lines = (json.dumps({"item": i, "votes": own}) for i, own in enumerate(votes))
        path.write_text("\n".join(lines))
        yield f"{n_items:,} items, {n_raters:,} raters", path


def past_the_limits(folder):
    """Yield a name and a small file that would unfold past a limit."""
    for name, start, block, n_blocks in (
        ("2 GiB, gzipped", b"item,rating\n", b"a,1\n" * 2**22, 128),
        ("250 million fields", b"item,rating\n", b"a,1\n" * 2**22, 30),
        ("100 million JSON values", b"[", b"[]," * 2**22, 25),
        ("JSON nested 4 million deep", b"", b"[" * 2**22, 1),
    ):
        path = folder / "large.gz"
        path.write_bytes(gzip.compress(start) + gzip.compress(block, 1) * n_blocks)
        yield name, path


def resident(kind):
    return 1024 * int(
        re.search(rf"{kind}:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    )


def forget_peak():
    Path("/proc/self/clear_refs").write_text("5")
    return resident("VmRSS")


def seconds(call):
    start = time.process_time()
    call()
    return time.process_time() - start


def measure(path, options):
    """Print the rise in memory, and the times of the reader and of pandas."""
    warnings.simplefilter("ignore")
    before, start = forget_peak(), time.process_time()
    try:
        read_ratings(path, **options)
    except ValueError as error:
        found = [resident("VmHWM"), time.process_time() - start, str(error)]
    else:
        found = [resident("VmHWM") - before]
        calls = [lambda: read_ratings(path, **options), lambda: pd.read_csv(path)]
        calls = calls if path.endswith(".csv") else calls[:1]
        found += np.median([list(map(seconds, calls)) for _ in range(3)], 0).tolist()
    print(json.dumps(found))


def measure_lags(n_cells=1000, n_repeats=200):
    """Print the rise in memory for a report by lag, and what it says of the lags."""
    row = np.arange(n_cells * n_repeats)
    y = np.random.default_rng(0).choice(3, len(row), p=[0.6, 0.3, 0.1])
    ids = {"raters": row % 10, "items": row % n_cells // 10, "order": row // n_cells}
    before = forget_peak()
    notes = reliability_report(y, **ids).notes
    print(json.dumps([resident("VmHWM") - before, [n for n in notes if "lag" in n]]))


def apart(path, options):
    command = [sys.executable, __file__, "--measure", path, json.dumps(options)]
    return json.loads(subprocess.check_output(command))


def main(n_rows, only):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "ratings.csv")
        print(
            f"| {n_rows:,} rows | Seconds | × read_csv | Bytes a field |\n|---|---|---|---|"
        )
        for name, table, options in tables(n_rows):
            if only not in name:
                continue
            table.to_csv(path, index=False)
            memory, ours, theirs = apart(path, options)
            if isinstance(theirs, str):
                print(f"| {name} | refused: {theirs} | | |")
                continue
            print(
                f"| {name} | {ours:.2f} | {ours / theirs:.1f} | {memory / table.size:.0f} |"
            )
        print(
            "\n| Sparse JSON | MB | Seconds | Memory, × the file |\n|---|---|---|---|"
        )
        for name, path in sparse_crowds(Path(folder)):
            memory, spent = apart(path, {"layout": "raters", "rating": "votes.*"})
            size = path.stat().st_size
            print(f"| {name} | {size / 1e6:.1f} | {spent:.2f} | {memory / size:.0f} |")
        print("\n| Refused | Seconds | Peak GB |\n|---|---|---|")
        for name, path in past_the_limits(Path(folder)):
            memory, spent, message = apart(path, {})
            assert "exceeds the limit" in message, message
            print(f"| {name} | {spent:.1f} | {memory / 1e9:.2f} |")
    memory, notes = apart("lags", {})
    print(f"\n1,000 cells of 200 repeats, with order=: {memory / 1e6:.0f} MB.", *notes)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument(
        "--only", default="", help="time the tables with this in their name"
    )
    parser.add_argument("--measure", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.measure and args.measure[0] == "lags":
        measure_lags()
    elif args.measure:
        measure(args.measure[0], json.loads(args.measure[1]))
    else:
        main(args.rows, args.only)
