"""A real cluster of worker processes on loopback gives the serial results."""

import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV, cross_val_score

from skcpm import CarveOutSplit, CPMClassifier, cross_val_report, make_cpm_scorer
from skcpm.datasets import make_carve_out_toy
from skcpm.exceptions import SplitError
from skcpm.model_selection import CarveOutSearchCV, ItemKFold, evaluate_uncertainty
from skcpm.uncertainty import UncertaintyEstimator


def run_everything(study, n_jobs):
    X, y, ids = study.data, study.target, study.columns
    model = CPMClassifier(
        max_epochs=5, n_members=2, random_state=0, dtype="float64", **ids
    )
    report = cross_val_report(model, X, y, **ids, cv=2, n_jobs=n_jobs, verbose=True)
    search = GridSearchCV(
        model,
        {"w": [0, 100]},
        cv=ItemKFold(2, **ids),
        scoring=make_cpm_scorer("neg_epsilon", **ids),
        refit=False,
        n_jobs=n_jobs,
    ).fit(X, y)
    X, y = make_carve_out_toy(3000, random_state=0)
    forest = UncertaintyEstimator(
        RandomForestClassifier(5, random_state=0), random_state=0
    )
    options = {"cv": CarveOutSplit(2, random_state=0), "n_jobs": n_jobs}
    carved = evaluate_uncertainty({"forest": forest}, X, y, **options)
    tuned = CarveOutSearchCV(
        forest, {"measure": ["entropy", "variance"]}, **options
    ).fit(X, y)
    return [
        report.to_frame(),
        search.cv_results_["mean_test_score"],
        carved.predictions[["gain", "uncertainty"]],
        pd.DataFrame(tuned.cv_results_).filter(like="mean_test"),
    ]


@pytest.mark.filterwarnings("ignore:.*shows no signal")  # The forests are tiny.
def test_a_dask_cluster_gives_the_serial_results(study):
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=2, **options) as cluster,
        Client(cluster) as client,
        joblib.parallel_config(backend="dask"),
    ):
        on_cluster = run_everything(study, n_jobs=-1)
        scoring, model = make_cpm_scorer("neg_brier"), CPMClassifier(max_epochs=1)
        with pytest.raises(SplitError, match="ItemKFold"):
            cross_val_score(model, study.data, study.target, scoring=scoring, n_jobs=-1)
        executed = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert sum(executed.values()) >= 4
    for found, expected in zip(
        on_cluster, run_everything(study, n_jobs=None), strict=True
    ):
        assert np.asarray(found) == pytest.approx(np.asarray(expected), rel=1e-9)
