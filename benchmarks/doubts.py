"""Count how often each of the reader's doubts fires on clean files.

    python benchmarks/doubts.py [--files 1000] [--seed 0]

A file is a simulated study of 20 to 300 items and 2 to 12 raters of unequal skill, on one
of eight scales, in one of six layouts, with gaps, retests and the further columns that
exports have. A doubt should fire on at most 1% of the files that it applies to.
"""

import argparse
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from skcpm._io import doubts
from skcpm.datasets import read_ratings

LIKERT = ["strongly disagree", "disagree", "neutral", "agree", "strongly agree"]
EMOTIONS = ["anger", "disgust", "fear", "joy", "sadness", "surprise", "contempt"]
SCALES = [
    [0, 1],
    ["no", "yes"],
    LIKERT,
    EMOTIONS,
    range(1, 6),
    range(-3, 4),
    range(11),
    None,
]
LAYOUTS = ["long", "repeats", "raters", "items", "counts", "lists"]


def draw_ratings(rng, scale, n_sessions):
    """Return a long table. With no `scale`, the ratings are on a slider."""
    n_items, n_raters = int(20 * 15 ** rng.random()), rng.integers(2, 13)
    item, rater, session = np.indices((n_items, n_raters, n_sessions)).reshape(3, -1)
    noise = rng.uniform(0.3, 1.2) * rng.lognormal(0, 0.4, n_raters)[rater]
    felt = rng.normal(rng.normal(0, 0.5), 1, n_items)[item] + noise * rng.normal(
        size=len(item)
    )
    felt += rng.normal(0, 0.25, n_raters)[rater]
    place = np.clip(felt / 5 + 0.5, 0, 0.999)
    if scale is None:
        rating = (100 * place).round(rng.integers(2))
    else:
        rating = np.array(scale)[(place * len(scale)).astype(int)]
    table = pd.DataFrame({"item": item, "rater": rater, "session": session + 1})
    table = table.assign(item="img" + table["item"].astype(str), rating=rating)
    table["rater"] = "r" + table["rater"].astype(str)
    is_rated = rng.random((n_items, n_raters)) < rng.choice([1, 0.9, 0.6])
    return table[is_rated[item, rater] | (rater == item % n_raters)]


def draw_file(rng):
    """Return a table, and the options that read it."""
    scale, layout = SCALES[rng.integers(len(SCALES))], rng.choice(LAYOUTS)
    layout = "raters" if scale is None and layout == "counts" else str(layout)
    is_retested = layout == "repeats" or (layout == "long" and rng.random() < 0.5)
    table = draw_ratings(rng, scale, 1 + is_retested)
    options = {"layout": layout, "continuous": scale is None}
    if layout == "long":
        more = {
            "rt": rng.lognormal(7, 0.5, len(table)).astype(int),
            "time": pd.Timestamp("2024")
            + pd.to_timedelta(np.arange(len(table)), "min"),
            "confidence": rng.integers(1, 4, len(table)),
            "topic": table["item"].str[-1].map(lambda digit: "abc"[int(digit) % 3]),
        }
        return table.assign(
            **{k: v for k, v in more.items() if rng.random() < 0.5}
        ), options
    if layout == "lists":
        return table.groupby("item", as_index=False)[["rater", "rating"]].agg(
            list
        ), options
    if layout == "counts":
        votes = pd.crosstab(table["item"], table["rating"]).reindex(
            columns=scale, fill_value=0
        )
        return votes.reset_index(), options | {"rating": "*"}
    index, columns = {
        "repeats": (["rater", "item"], "session"),
        "raters": ("item", "rater"),
        "items": ("rater", "item"),
    }[layout]
    wide = table.pivot(index=index, columns=columns, values="rating")
    if layout == "repeats":
        return wide.add_prefix("t").reset_index(), options | {
            "layout": "long",
            "rating": "t*",
        }
    return wide.reset_index(), options


def counting(doubt, tried, fired):
    """Return `doubt` in a form that only counts, so that the later ones run too."""
    name = f"{doubt.__module__.rpartition('.')[2]}.{doubt.__name__}"

    def run(reading):
        tried[name] += 1
        before = len(reading.table.warnings)
        try:
            doubt(reading)
        except ValueError as error:
            fired.setdefault(name, []).append(str(error))
        for text in reading.table.warnings[before:][:1]:
            fired.setdefault(name, []).append(text)
        del reading.table.warnings[before:]

    return run


def main(seeds):
    tried, fired = Counter(), {}
    doubts.DOUBTS[:] = [
        (counting(d, tried, fired), *rest) for d, *rest in doubts.DOUBTS
    ]
    with (
        tempfile.TemporaryDirectory() as folder,
        warnings.catch_warnings(action="ignore"),
    ):
        for seed in seeds:
            table, options = draw_file(np.random.default_rng(seed))
            table.to_csv(path := Path(folder, "ratings.csv"), index=False)
            tried["any other check"] += 1
            try:
                remarks = read_ratings(path, **options).warnings
            except ValueError as error:
                remarks = [str(error)]
            for text in remarks[:1]:
                fired.setdefault("any other check", []).append(text)
    print("| Doubt | Files | Fired | First |\n|---|---|---|---|")
    for name, count in tried.items():
        texts = fired.get(name, [])
        print(
            f"| {name} | {count} | {len(texts) / count:.1%} | {''.join(texts[:1])[:110]} |"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--files", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    main(range(args.seed, args.seed + args.files))
