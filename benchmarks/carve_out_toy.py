"""Run the supplement's toy experiments, and print ours beside its Tables 1 and 4.

The data has its full size. The GP is scaled down: 256 inducing points for 2,500, and 100
steps of 2,048 rows for 150 epochs in batches of 17,264. About 12 minutes on one core.

The supplement gives no generator, and its table of settings is partly illegible. These
settings fit its legible entries and the set sizes of its Table 4, so agreement in size is
no independent check. It gives no figures for the regular experiment.

- Data: a new maze for each seed, of 141,588 points, and eight times that in Mod. 2.
- Balls: two grids of 4 × 3, 1.2 apart, of radius 0.55. `keep` is 0.08, 0.12 and 0.24 for
  four balls each, and `test_size` 0.225.
- Mod. 1: three calibration balls of radius 1.0. The printed 1.7 would remove more than
  the small balls do, and the text says that it removes less.
- Mod. 2: `keep` is 0.06 for six balls, and 0.65 for the six ambiguous ones. Our maze gives
  twice as many test rows.
- The step sizes and the starting kernel are `SparseGPClassifier`'s defaults. EECE uses ten
  quantile bins.

The supplement's kernel lacks a minus sign and prints l for l², so we use the standard one.
It says that natural gradients move the inducing points. In GPyTorch, which it used, they
count among the hyperparameters, and we leave them to Adam.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from carve_out_protocol import (
    MEASURES,
    MEMORY,
    SETS,
    RememberedGP,
    RememberedSplit,
    over_seeds,
    run,
    summarise,
)

from skcpm.datasets import make_carve_out_toy
from skcpm.plot import CarveOutDisplay, GainDisplay

N_SAMPLES = 141_588  # Table 4's aug plus test.

# Table 2 is garbled. These readings fit its legible entries and the sizes in Table 4.
LOWER = [(a, b) for b in (-1, 0.2, 1.4) for a in (-1, 0.2, 1.4, 2.6)]
UPPER = [(a, b + 3.6) for a, b in LOWER]
SMALL = {"radius": 0.55, "keep": np.repeat([0.08, 0.12, 0.24], 4)}
HALVES = {"radius": 0.55, "keep": np.repeat([0.06, 0.65], 6)}
# Circles of the printed radius, 1.7, would take twice what the small ones do, not less.
LARGE = {"centers": [(-0.6, 3.8), (1.4, 3.8), (3.4, 3.8)], "radius": 1.0}
EXPERIMENTS = {
    "Regular": ({"centers": LOWER, **SMALL}, {"centers": UPPER, **SMALL}),
    "Mod. 1": ({"centers": LOWER, **SMALL}, {**LARGE, "keep": [0.08, 0.12, 0.24]}),
    "Mod. 2": (
        {"centers": LOWER, **HALVES, "ambiguous": np.repeat([False, True], 6)},
        {"centers": UPPER, **HALVES},
    ),
}

# Correlation, EECE and calibrated EECE. The regular experiment's are in the main paper.
TABLE_1 = {
    "Mod. 1": [
        ["0.098 ± 0.013", "0.0271 ± 0.005", "0.0180 ± 0.004"],
        ["0.122 ± 0.024", "0.391 ± 0.006", "0.0154 ± 0.0027"],
    ],
    "Mod. 2": [
        ["0.064 ± 0.01", "0.0214 ± 0.003", "0.0114 ± 0.0017"],
        ["0.034 ± 0.011", "0.56 ± 0.011", "0.0234 ± 0.003"],
    ],
}
TABLE_4 = {
    "Regular": [112557, 83565, 6538, 6528, 135050, 106028],
    "Mod. 1": [112578, 90984, 6533, 4860, 135055, 107717],
    "Mod. 2": [121441, 100134, 8952, 6320, 138423, 117152],
}


def draw(runs, path):
    """Draw each experiment's two carvings and its bins, as the supplement's figures do."""
    import matplotlib.pyplot as plt

    size = {"figsize": (15, 3.4 * len(runs)), "layout": "constrained"}
    figure, grid = plt.subplots(len(runs), 4, squeeze=False, **size)
    for axes, (name, (X, y, outer, inner, report)) in zip(
        grid, runs.items(), strict=True
    ):
        train, _ = next(outer.split(X, y))
        CarveOutDisplay.from_splitter(outer, X, y, ax=axes[0])
        CarveOutDisplay.from_splitter(inner, X[train], y[train], ax=axes[1])
        axes[0].get_legend().remove()
        for ax, measure in zip(axes[2:], MEASURES, strict=True):
            for model in (measure, f"{measure}, calibrated"):
                GainDisplay.from_report(report, name=model, ax=ax)
        for ax, title in zip(
            axes, ("evaluation", "calibration", *MEASURES), strict=True
        ):
            ax.set_title(f"{name}: {title}")
    figure.savefig(path, dpi=70)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=6)
    parser.add_argument("--inducing", type=int, default=256)
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--figure", type=Path, help="save a picture of the first seed")
    args = parser.parse_args()

    scores, sizes = {n: [] for n in EXPERIMENTS}, {n: [] for n in EXPERIMENTS}
    for seed in range(args.seeds):
        MEMORY.clear()
        gp = RememberedGP(
            n_inducing=args.inducing, max_iter=args.steps, random_state=seed
        )
        runs = {}
        for name, settings in EXPERIMENTS.items():
            n_samples = N_SAMPLES * (8 if "ambiguous" in settings[0] else 1)
            X, y = make_carve_out_toy(n_samples, random_state=seed)
            cvs = [RememberedSplit(1, **s, random_state=seed) for s in settings]
            report, size = run(gp, X, y, *cvs, seed)
            scores[name].append(summarise(report))
            sizes[name].append(pd.DataFrame(size, index=["ours"]))
            runs[name] = X, y, *cvs, report
            print(
                f"seed {seed}, {name}\n{scores[name][-1].round(4).to_string()}",
                flush=True,
            )
        if seed == 0 and args.figure:
            draw(runs, args.figure)

    for name in EXPERIMENTS:
        table = over_seeds(scores[name], 4)
        for measure, values in zip(MEASURES, TABLE_1.get(name, []), strict=False):
            table.loc[f"{measure} (Table 1)"] = [*values, "", "", ""]
        size = over_seeds(sizes[name], 0)
        size.loc["Table 4"] = dict(zip(SETS, map(str, TABLE_4[name]), strict=True))
        entropy = pd.DataFrame([frame.loc["entropy"] for frame in scores[name]])
        cuts = entropy["EECE"] / entropy["calibrated EECE"]
        print(f"\n{name}, {args.seeds} seeds\n{table.to_string()}\n{size.to_string()}")
        print(
            f"Calibration cuts the mean EECE of entropy "
            f"{entropy['EECE'].mean() / entropy['calibrated EECE'].mean():.1f}-fold "
            f"({cuts.min():.1f} to {cuts.max():.1f} by seed)."
        )


if __name__ == "__main__":
    main()
