"""Throw damaged files and odd arguments at `read_ratings` and the command.

Each case must end in a result or in one of skcpm's own messages: never a traceback, a
hang, a stray warning, or an error that leaks from a library.

    python benchmarks/fuzz.py [--cases 5000] [--seed 0]

A case is fixed by its seed, so ``--seed N --cases 1`` repeats the find numbered N.
"""

import argparse
import contextlib
import faulthandler
import gzip
import io
import json
import linecache
import random
import shutil
import sys
import tempfile
import traceback
import warnings
from collections import Counter
from functools import partial
from pathlib import Path

import pandas as pd
import pyreadstat

import skcpm
from skcpm._cli import main, run
from skcpm._messages import Refusal
from skcpm.datasets import read_ratings
from skcpm.exceptions import CPMWarning

SECONDS_TO_HANG = 60
CELLS = [
    *(
        "",
        " ",
        "NA",
        "None",
        "nan",
        "inf",
        "-inf",
        "-99",
        "0",
        "1",
        "1.0",
        "01",
        "-1",
        "2.5",
    ),
    *(
        "1,5",
        "1,234",
        "1.234,5",
        "1e308",
        "1e-320",
        "1e999",
        "9" * 30,
        "1.2E+17",
        "３",
        "²",
    ),
    *(
        "yes",
        "Yes",
        "no",
        "a",
        "TRUE",
        "Total",
        "item",
        "rater",
        "rating",
        "p_1",
        "#REF!",
    ),
    *(
        '"',
        '""',
        '"a\nb"',
        ",",
        ";",
        "\t",
        "\r",
        "\0",
        "\\",
        "*",
        "[",
        "{item}",
        "%s",
        "é😀",
    ),
    *("2024-01-02", "01/02/2024", "9999-12-31", "t2", "=1+1", "labels=['", "x" * 300),
    *(
        "[]",
        "{}",
        "['1']",
        "[1, 2]",
        "[[",
        '{"a": 1}',
        '[{"a": [1]}, 2]',
        "1|2",
        "1.10",
    ),
]
NAMES = [
    "rater",
    "item",
    "rating",
    "day",
    "site",
    "t1",
    "t2",
    "t*",
    "*",
    "p_*",
    "x",
    "",
    "[",
    *("file", "sheet", "key", "rating.*", "rating.a", "all.rater", "all.*"),
]
NUMBERS = ["0", "1", "2", "3", "5", "-1", "0.5", "100", "1e9", "nan", "inf"]
FLAGS = {
    **dict.fromkeys(["--rater", "--group", "--order"], (NAMES, 1)),
    **dict.fromkeys(["--item", "--rating", "--ignore"], (NAMES, 2)),
    **dict.fromkeys(["--labels", "--missing"], (CELLS, 3)),
    **dict.fromkeys(["--bins", "--bin-range", "--skip-rows"], (NUMBERS, 3)),
    **dict.fromkeys(["--confidence-level"], (NUMBERS, 1)),
    "--header-row": (NUMBERS[:6], 2),
    **dict.fromkeys(["--sep", "--sheet"], (CELLS, 1)),
    "--layout": (["long", "raters", "items", "counts", "lists", "crosstab"], 1),
    "--pattern": (
        ["{item}", "{rater}{order}", "{item}_t{order}", "t{item}", "{", "(("],
        1,
    ),
    "--where": (["day=1", "day=", "item=i1", "rater=r0", "=", "rating=1", "x=1"], 2),
    "--encoding": (
        ["utf-16", "ascii", "latin-1", "rot13", "idna", "shift_jis", ""],
        1,
    ),
    "--decimal": ([",", "."], 1),
    "--match-ids": (["exact", "loose"], 1),
    "--weights": (["linear", "quadratic"], 1),
    "--cluster": (["both"], 1),
    **dict.fromkeys(["--no-rater", "--number-columns", "--continuous"], ([], 0)),
    "--first-ratings": (NUMBERS, 1),
}
ESTIMAND = {"--cells": (["repeated"], 1), "--agreement": (["between_raters"], 1)}
OWN_FLAGS = {
    "reliability": {},
    "score": ESTIMAND
    | dict.fromkeys(
        ["--predictions-item", "--predictions-rater", "--predictions-order"], (NAMES, 1)
    ),
    "evaluate": ESTIMAND | {"--features": (NAMES, 2), "--folds": (NUMBERS, 1)},
}


def draw_study(rng):
    """Return a clean table of ratings, the flags that read it, and its classes."""
    classes = rng.choice(
        [["1", "2", "3"], ["no", "yes"], ["0", "1"], ["0.5", "1", "1.5"]]
    )
    draw = partial(rng.choices, classes)
    items, raters = range(rng.choice([1, 2, 6])), range(rng.choice([1, 3]))
    cells = [(f"r{r}", f"i{i}") for r in raters for i in items]
    long = [[r, i, *draw(), str(day), i[1], "7"] for r, i in cells for day in (1, 2)]
    votes = [[f"i{i}", *rng.choices("0123", k=len(classes))] for i in items]
    retests = [f"i{i}_t{day}" for i in items for day in (1, 2)]
    layouts = [
        (["rater", "item", "rating", "day", "site", "x"], long, ""),
        (
            ["rater", "item", "rating", "day", "site", "x"],
            long,
            "--order day --group site",
        ),
        (
            ["rater", "item", "t1", "t2"],
            [[*c, *draw(k=2)] for c in cells],
            "--rating t*",
        ),
        (["item", "r0", "r1"], [[i, *draw(k=2)] for _, i in cells], "--layout raters"),
        (["item", *classes], votes, "--layout counts --rating *"),
        (
            retests,
            [draw(k=len(retests)) for _ in raters],
            "--layout items --pattern {item}_t{order}",
        ),
    ]
    lists = [[f"i{i}", "r0|r1|r2", "|".join(draw(k=3))] for i in items]
    layouts.append((["item", "rater", "rating"], lists, "--layout lists"))
    crossed = [[label, *rng.choices("0159", k=len(classes))] for label in classes]
    layouts.append((["first", *classes], crossed, "--layout crosstab"))
    marked = [[*row[:3], rng.choice(["accept", "ignore"])] for row in long]
    layouts.append((["rater", "item", "rating", "answer"], marked, ""))
    header, rows, flags = rng.choice(layouts)
    return [header, *rows], flags.split(), classes


def draw_second_file(rng, command, classes):
    """Return a clean table of features or predictions, and the flags that read it."""
    n = len(classes)
    if command == "evaluate":
        return [
            ["item", "x", "kind"],
            *([f"i{i}", str(i / 3), "ab"[i % 2]] for i in range(6)),
        ], []
    pairs = [{"token": token, "logprob": -1.5} for token in ["a", *classes]]
    tokens = json.dumps(rng.choice([pairs, dict.fromkeys(["a", *classes], -1.5)]))
    flag, draw = rng.choice(
        [
            ("", lambda: rng.sample(["1", *"0" * (n - 1)], n)),
            ("--proba p_*", lambda: [str(1 / n)] * n),
            ("--logits p_*", lambda: rng.choices(NUMBERS[:8], k=n)),
            (f"--logits p_{classes[0]}", lambda: rng.choices(NUMBERS[:8], k=n)),
            ("--log-proba p_*", lambda: rng.choices(["-0.1", "-3", "", "-inf"], k=n)),
            (f"--log-proba p_{classes[0]}", lambda: rng.choices(["-0.1", tokens], k=n)),
            (
                f"--log-proba p_{classes[0]} --answer-map a={classes[0]}",
                lambda: [tokens] * n,
            ),
            ("--sample-counts p_*", lambda: rng.choices("123", k=n)),
            ("--samples p_*", lambda: rng.choices(classes, k=n)),
        ]
    )
    header = ["item", *(f"p_{label}" for label in classes)]
    return [header, *([f"i{i}", *draw()] for i in range(6))], flag.split()


def damage_table(rng, table):
    for _ in range(rng.choice([0, 0, 1, 1, 2, 5])):
        row = rng.choice(table)
        column, value = rng.randrange(len(row) or 1), rng.choice(CELLS)
        match rng.randrange(8):
            case 0:
                table.insert(rng.randrange(len(table) + 1), list(row))
            case 1:
                table.insert(rng.randrange(len(table) + 1), [value] * rng.randint(1, 7))
            case 2:
                row[column : column + 1] = rng.choice([[], [value, value]])
            case 3:
                for other in table[1:]:
                    other[column : column + 1] = [value]
            case 4:
                del table[rng.randint(1, len(table)) :]
            case _:
                row[column : column + 1] = [value]
    return table


def as_json(rng, table):
    """Return `table` as records, JSON Lines, a mapping or a nested list."""

    def typed(text):
        with contextlib.suppress(ValueError):
            return json.loads(text) if rng.random() < 0.8 else text
        return text.split("|") if "|" in text else text or None

    rows = [dict(zip(table[0], map(typed, row), strict=False)) for row in table[1:]]
    if rng.random() < 0.4:
        return "\n".join(map(json.dumps, rows))
    nested = [row | {"all": rows[:2]} for row in rows]
    if rng.random() < 0.05:  # Enough rare keys to share a column.
        rows = [row | {f"w{k}": row.get("r0")} for k, row in enumerate(rows * 150)]
    return json.dumps(rng.choice([rows, dict(enumerate(rows)), {"all": rows}, nested]))


def save_in_parts(rng, table, folder):
    """Write `table` as one file, or now and then as a folder of them."""
    if rng.random() < 0.8:
        return save(rng, table, folder / "ratings")
    shutil.rmtree(folder := folder / "parts", ignore_errors=True)
    folder.mkdir()
    for k in range(n_parts := rng.randint(1, 3)):
        save(rng, [table[0], *table[1 + k :: n_parts]], folder / f"r{k}.csv")
    return str(folder)


def save(rng, table, path):
    """Write `table` in some format, and now and then damage the bytes."""
    buffer, kind = io.BytesIO(), rng.random()
    with contextlib.suppress(Exception), warnings.catch_warnings(action="ignore"):
        if kind < 0.05:
            with pd.ExcelWriter(buffer, engine="openpyxl") as book:
                for name in rng.choice([["1"], ["1", "t2"]]):
                    frame = pd.DataFrame(table)
                    frame.to_excel(book, sheet_name=name, header=False, index=False)
                    if rng.random() < 0.3:
                        book.sheets[name].merge_cells(
                            rng.choice(["B1:C1", "A2:A3", "C2:K9"])
                        )
        elif kind < 0.1:
            pd.DataFrame(json.loads(as_json(rng, table))).to_parquet(buffer)
        elif kind < 0.15:
            pd.read_csv(io.StringIO("\n".join(map(",".join, table)))).to_parquet(buffer)
        elif kind < 0.25:
            frame = pd.read_csv(io.StringIO("\n".join(map(",".join, table))))
            write = pyreadstat.write_sav if kind < 0.2 else pyreadstat.write_dta
            labels = {code: rng.choice(CELLS) for code in rng.sample(range(4), 3)}
            numeric = dict.fromkeys(frame.select_dtypes("number"), labels)
            write(frame, path, variable_value_labels=numeric)
            buffer.write(path.read_bytes())
    text = rng.choice(["\n", "\r\n", "\r"]).join(
        map(rng.choice(",,,;\t| ").join, table)
    )
    text = as_json(rng, table) if kind > 0.7 else text
    encoding = rng.choice(["utf-8", "utf-8", "utf-8-sig", "utf-16", "cp1252"])
    data = buffer.getvalue() or text.encode(encoding, "replace")
    data = bytearray(gzip.compress(data, mtime=0) if rng.random() < 0.1 else data)
    for _ in range(rng.choice([0] * 12 + [1, 4])):
        start = rng.randrange(len(data) or 1)
        data[start : start + rng.choice([0, 1, 9999])] = rng.randbytes(rng.randrange(3))
    path.write_bytes(data)
    return str(path)


def draw_arguments(rng, folder):
    command = rng.choices(list(OWN_FLAGS), [10, 10, 1])[0]
    table, flags, classes = draw_study(rng)
    files = [save_in_parts(rng, damage_table(rng, table), folder)]
    if command != "reliability":
        table, more = draw_second_file(rng, command, classes)
        files += ["--item-features"] * (command == "evaluate")
        files += [save(rng, damage_table(rng, table), folder / "second")]
        flags += more + ["--folds", "2", "--jobs", "1"] * (command == "evaluate")
    choices = list((FLAGS | OWN_FLAGS[command]).items())
    for flag, (values, most) in rng.sample(choices, rng.choice([0, 0, 1, 1, 2])):
        flags += [flag, *rng.choices(values, k=rng.randint(min(most, 1), most))]
    flags += ["--labels", *classes] * (rng.random() < 0.15) + [
        "--json"
    ] * rng.randrange(2)
    return [command, *files, *(flag.replace("\0", "") for flag in flags)]


def check_is_ours(error):
    """Fail unless the error began at a `raise` in skcpm, or skcpm put it in words."""
    chain = [error]
    while chain[-1].__context__ is not None:
        chain.append(chain[-1].__context__)
    for inner, outer in zip(chain[::-1], [*chain[-2::-1], None], strict=True):
        frame = traceback.extract_tb(inner.__traceback__)[-1]
        line = linecache.getline(frame.filename, frame.lineno).strip()
        ours = Path(skcpm.__file__).parent in Path(frame.filename).parents
        if isinstance(inner, Refusal) or (ours and line.startswith("raise")):
            return
        # Naming the file is not explaining the fault.
        if outer is None or str(outer).endswith(str(inner)):
            raise AssertionError(
                f"leaked {inner!r} at {Path(frame.filename).name}:{frame.lineno}"
            )


def try_command(arguments):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            status = main(arguments)
        except SystemExit as stop:
            status = stop.code
    if status:
        assert not out.getvalue()
        assert "error: " in err.getvalue()
        return "usage error" if status == 2 else "clear error"
    assert not err.getvalue(), err.getvalue()
    if "--json" in arguments:
        json.loads(out.getvalue())
    return "result"


def try_function(path):
    with warnings.catch_warnings(action="ignore", category=CPMWarning):
        try:
            ratings = read_ratings(path)
        except ValueError as error:
            check_is_ours(error)
        else:
            assert f"{len(ratings.to_frame()):,} ratings" in repr(ratings)


def fuzz(seeds):
    fail = run._fail

    def checked_fail(message, status=1):
        check_is_ours(sys.exception())
        return fail(message, status)

    run._fail = checked_fail
    # The arguments are under test, not the training.
    skcpm.CPMClassifier = partial(skcpm.CPMClassifier, max_epochs=2, n_members=1)
    outcomes, finds = Counter(), {}
    with (
        tempfile.TemporaryDirectory() as folder,
        warnings.catch_warnings(action="error"),
    ):
        for seed in seeds:
            arguments = draw_arguments(random.Random(seed), Path(folder))
            faulthandler.dump_traceback_later(SECONDS_TO_HANG, exit=True)
            try:
                try_function(arguments[1])
                outcomes[try_command(arguments)] += 1
            except Exception as error:
                outcomes["FAULT"] += 1
                frames = traceback.extract_tb(error.__traceback__)
                place = next(
                    f for f in frames[::-1] if "site-packages" not in f.filename
                )
                key = f"{Path(place.filename).name}:{place.lineno} {error!r:.200}"
                finds.setdefault(
                    key, (seed, [a.replace(folder, ".") for a in arguments])
                )
    faulthandler.cancel_dump_traceback_later()
    return outcomes, finds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cases", type=int, default=5000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    outcomes, finds = fuzz(range(options.seed, options.seed + options.cases))
    for fault, (seed, arguments) in finds.items():
        print(f"seed {seed}: {fault!a}\n    {arguments!a:.300}")
    print(", ".join(f"{name}: {count}" for name, count in sorted(outcomes.items())))
    sys.exit(bool(finds))
