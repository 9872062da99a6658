"""The table of terms, averaged within subgroups."""

import numpy as np
import pytest
from pytest import approx

from skcpm._analysis.arguments import read_inputs
from skcpm._data.ids import factorize
from skcpm._stats.cells import CellTable
from skcpm._stats.measures import MEASURES
from skcpm._stats.measuring import Measured
from skcpm.metrics import cpm_report


@pytest.mark.parametrize("average", ["cell", "rater"])
@pytest.mark.parametrize("cluster", ["item", "both"])
@pytest.mark.parametrize("split", ["items", "raters"])
@pytest.mark.filterwarnings("ignore:The intervals rest on only")
def test_each_subgroup_gets_the_report_of_its_own_rows(study, average, cluster, split):
    q, subgroup = (
        0.1 * study.proba + [0.1, 0.1, 0.5, 0.1, 0.1],
        study.ids[split].to_numpy() % 2,
    )
    options = {"average": average, "cluster": cluster}
    model = read_inputs(study.target, q, None, study.ids)
    by = factorize(subgroup[model.ratings.example])
    table = CellTable(model.ratings, model, by=by, **options)
    # Pairs of raters may span subgroups, so one table cannot average them.
    names = [k for k, row in MEASURES.items() if not row.needs_any("shared_items")]
    names = [k for k in names if k[0] != "_" and not MEASURES[k].is_for("option")]
    statistics = Measured(table, names).statistics
    for number in (0, 1):
        rows = subgroup == number
        ids = {name: values[rows] for name, values in study.ids.items()}
        alone = cpm_report(study.target[rows], q[rows], **ids, **options).to_frame()
        for name, (replicates, weight, bounds, *_) in statistics.items():
            n_clusters = table.jackknife.n_clusters(weight)
            found = table.jackknife.estimates(replicates, n_clusters, bounds=bounds)
            assert found[number] == approx(np.array(alone.loc[name])), name
