"""The tables that set a model and a rater against the best possible scores."""

import numpy as np
import pandas as pd

from skcpm._analysis.study import ONLY, Study
from skcpm._stats.ceilings import Ceilings
from skcpm._stats.jackknife import with_ends
from skcpm._stats.measures import measures_for
from skcpm._stats.measuring import Measured
from skcpm._stats.roc_curves import roc_tables


def ceiling_tables(study: Study, overall: Measured) -> dict[str, pd.DataFrame]:
    """Return the ceilings of the measures asked for and, with two classes, the ROC curves."""
    asked = study.options.further_measures
    names = [name for name in asked if name in measures_for("ceiling")]
    if not names:
        return {}
    ceilings, with_model = Ceilings(overall), ONLY in study.models
    frame = ceilings.frame(names)
    if with_model:
        unknown = np.full(3, np.nan)
        scores = [with_ends({"model": overall.reported.get(k, unknown)}) for k in names]
        frame = frame.join(pd.DataFrame(scores))
    tables = {"ceilings": frame}
    has_auc = "roc_auc" in frame.set_index("measure").dropna(how="all").index
    if has_auc and len(study.table.ratings.labels) == 2:
        tables |= roc_tables(ceilings, 1, with_model=with_model)
    return tables
