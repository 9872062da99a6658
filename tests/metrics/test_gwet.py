"""Gwet's AC1 and AC2, against the values of the irrCAC package."""

import numpy as np
import pytest
from pytest import approx

from skcpm.metrics import reliability_report

pytestmark = pytest.mark.filterwarnings("ignore:The intervals rest on only")
# Krippendorff's example of four raters and twelve items, with 0 for no rating.
TABLE = np.array(
    [
        [*map(int, row)]
        for row in [
            "1101",
            "2232",
            "3333",
            "3333",
            "2222",
            "1234",
            "4444",
            "1121",
            "2222",
            "0555",
            "0011",
            "0030",
        ]
    ]
)


@pytest.mark.parametrize(
    ("weights", "expected"), [(None, 0.77544), ("quadratic", 0.914)]
)
@pytest.mark.parametrize("has_raters", [False, True])
def test_ac1_is_that_of_irrcac(weights, expected, has_raters):
    item, rater = np.nonzero(TABLE)
    raters = rater if has_raters else None
    report = reliability_report(
        TABLE[item, rater], items=item, raters=raters, weights=weights
    )
    assert report.gwet_ac1 == approx(expected, abs=1e-5)


def test_a_rare_class_lowers_kappa_but_not_ac1():
    report = reliability_report([[0, 0]] * 180 + [[0, 1]] * 20)
    chance = 2 * 0.05 * 0.95
    assert report.gwet_ac1 == approx((0.9 - chance) / (1 - chance))
    low, high = report.interval("gwet_ac1")
    assert report.kappa < 0 < low < report.gwet_ac1 < high < 1
