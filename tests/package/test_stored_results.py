"""The reports and tables of ratings that ``stored/write.py`` stored open whole.

A later release may add to a report, and word it otherwise, but may not lose or change a result.
"""

import json
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from skcpm.datasets import RatingTable
from skcpm.metrics import load_report


def assert_holds(actual, expected):
    """Check that `actual` has all of `expected`, and perhaps more keys, rows or columns."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_holds(actual[key], value)
    elif isinstance(expected, pd.DataFrame):
        kept = actual.loc[actual.index.isin(expected.index), expected.columns]
        pd.testing.assert_frame_equal(kept, expected, rtol=0, atol=1e-12)
    elif isinstance(expected, pd.Series):
        pd.testing.assert_series_equal(actual, expected, rtol=0, atol=1e-12)
    elif isinstance(expected, str | tuple):
        assert actual == expected
    else:
        np.testing.assert_equal(actual, expected)


def assert_has_the_results(report, stored):
    assert type(report).__name__ == stored["class"]
    for name, expected in stored["results"].items():
        value = getattr(report, name)
        assert_holds(value() if callable(value) else value, expected)
    assert f"skcpm {stored['results']['skcpm_version']}" in report.methods()


@pytest.mark.stored("reports/*.pickle")
@pytest.mark.parametrize("state", ["fresh", "used"])
def test_a_pickled_report_opens_whole(stored, state, path):
    report = pickle.loads(stored[state])
    assert_has_the_results(report, stored)
    assert str(report) == str(load_report(path.with_suffix(".json")))
    assert_has_the_results(pickle.loads(pickle.dumps(report)), stored)


@pytest.mark.stored("reports/*.json")
def test_a_report_in_json_has_the_results_that_it_had(stored, path):
    assert_has_the_results(load_report(path), stored)


@pytest.mark.stored("reports/*.json")
def test_a_report_in_json_is_written_again_whole(path):
    expected = json.loads(path.read_text(encoding="utf-8"))
    del expected["format_version"]
    assert_holds(json.loads(load_report(path).to_json()), expected)


@pytest.mark.stored("reports/cpm.pickle")
@pytest.mark.usefixtures("stored")
def test_a_pickled_report_opens_before_skcpm_is_imported(path):
    code = (
        "import pickle, sys; stored = pickle.load(open(sys.argv[1], 'rb'));"
        "assert pickle.loads(stored['fresh']).epsilon == stored['results']['epsilon']"
    )
    subprocess.run([sys.executable, "-c", code, path], check=True)


@pytest.mark.stored("rating_tables/*.pickle")
def test_a_table_of_ratings_opens_whole_and_takes_more_columns(stored):
    ratings, frame = stored["ratings"], stored["frame"]
    assert type(ratings) is RatingTable
    pd.testing.assert_frame_equal(ratings.to_frame(), frame)
    assert ratings.keys() == list(stored["arguments"])
    assert_holds(dict(**ratings), stored["arguments"])
    assert_holds(ratings.features, stored["features"])
    items = pd.DataFrame({"item": range(60), "twice": range(0, 120, 2)})
    joined = ratings.with_features(items).to_frame()
    assert joined["twice"].tolist() == [2 * int(item) for item in frame["item"]]
