"""How often do evaluate_uncertainty's 95% intervals hold the value over all carvings?

One data set is carved again and again. The target is the score of all runs' rows pooled.
The peer treats the rows as independent. About half a minute.

The data are 6,000 toy points, carved into 12 balls for a forest of eight trees.
"""

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.ensemble import ExtraTreesClassifier

from skcpm.datasets import make_carve_out_toy
from skcpm.model_selection import CarveOutSplit, evaluate_uncertainty
from skcpm.uncertainty import UncertaintyEstimator

N_RUNS = 200


def by_row(rows):
    gain, uncertainty = rows["gain"], rows["uncertainty"]
    return {
        "mean_gain": stats.ttest_1samp(gain, 0).confidence_interval(),
        "correlation": stats.pearsonr(gain, uncertainty).confidence_interval(),
    }


def main():
    X, y = make_carve_out_toy(6000, random_state=0)
    model = UncertaintyEstimator(ExtraTreesClassifier(8))
    cv = CarveOutSplit(1, keep=0.03, test_size=0.5)
    reports = [
        evaluate_uncertainty(model, X, y, cv=cv, random_state=s) for s in range(N_RUNS)
    ]
    rows = pd.concat(report.predictions for report in reports)
    targets = {
        "mean_gain": rows["gain"].mean(),
        "correlation": rows["gain"].corr(rows["uncertainty"]),
    }
    print(f"{N_RUNS} runs of 12 balls and {len(rows) // N_RUNS} test rows")
    for score, target in targets.items():
        intervals = {
            "by ball": [(r.low[score].item(), r.high[score].item()) for r in reports],
            "by row": [by_row(r.predictions)[score] for r in reports],
        }
        for method, ends in intervals.items():
            covered = np.mean([low <= target <= high for low, high in ends])
            print(f"{score} = {target:.3f}, {method}: covered {covered:.3f}")


if __name__ == "__main__":
    main()
