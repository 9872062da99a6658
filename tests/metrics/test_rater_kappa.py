"""The table of raters, in a study with no retests."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.metrics import cohen_kappa_score

from skcpm.metrics import continuous_report, reliability_report
from skcpm.plot import RaterDisplay

pytestmark = pytest.mark.filterwarnings("ignore::skcpm.exceptions.CPMWarning")


def panel(care, n_items=100, shares=(0.5, 0.3, 0.2)):
    """Each rater gives the true class with their `care`, and otherwise guesses."""
    rng = np.random.default_rng(0)
    truth = rng.choice(len(shares), (n_items, 1), p=shares)
    guess = rng.choice(len(shares), (n_items, len(care)), p=shares)
    y = np.where(rng.random(guess.shape) < care, truth, guess)
    return (
        pd.DataFrame(y).rename_axis(index="item", columns="rater").stack().reset_index()
    )


def report_on(rows, **options):
    return reliability_report(
        rows[0], items=rows["item"], raters=rows["rater"], **options
    )


@pytest.mark.parametrize("weights", [None, "quadratic"])
def test_a_raters_kappa_is_cohens_with_the_others_of_their_items(weights):
    rows = panel([0.9, 0.8, 0.6, 0.5]).sample(frac=0.7, random_state=0)
    table = report_on(rows, weights=weights).tables["raters"].set_index("rater")
    pairs = rows.merge(rows, on="item").query("rater_x != rater_y")
    for rater, own in pairs.groupby("rater_x"):
        each = 1 / own.groupby("item")["item"].transform("size")
        kappa = cohen_kappa_score(
            own["0_x"], own["0_y"], weights=weights, sample_weight=each
        )
        assert table.loc[rater, "kappa_with_others"] == approx(kappa)
    shares = pd.crosstab(rows["rater"], rows[0], normalize="index")
    assert table.filter(like="share").to_numpy() == approx(shares.to_numpy())


def test_a_spammer_and_a_rater_who_never_varies_are_named_and_kept():
    rows = panel([0.8] * 6 + [0.6, 0, 0])
    rows.loc[rows["rater"] == 8, 0] = 0
    report = report_on(rows)
    assert report.tables["raters"].query("flagged")["rater"].tolist() == [7, 8]
    assert "median rater's: 7, 8." in " ".join(str(report).split())
    assert report.design["n_ratings"] == 900
    artists = RaterDisplay.from_report(report).artists_
    assert np.isfinite(artists["flagged"].get_xdata()).sum() == 2
    plt.close("all")


def test_a_rater_who_met_no_rare_class_is_not_flagged():
    rows = panel([0.85] * 300, n_items=600, shares=(0.98, 0.02))
    table = report_on(rows.sample(frac=0.1, random_state=0)).tables["raters"]
    unlucky = table[table["share[1]"] == 0]
    assert len(unlucky) > 30
    assert (unlucky["kappa_with_others_high"].dropna() > 0.3).all()
    assert not table["flagged"].any()


def test_on_a_slider_it_is_lins_concordance():
    rng = np.random.default_rng(0)
    y = rng.normal(50, 15, (100, 1)) + rng.normal(0, 8, (100, 5))
    y[:, 4] = rng.uniform(0, 100, 100)
    items, raters = np.divmod(np.arange(500), 5)
    report = continuous_report(y.ravel(), items=items, raters=raters)
    table, own, others = report.tables["raters"], y[:, :1], y[:, 1:]
    expected = 1 - np.mean((own - others) ** 2) / np.mean((own - others.ravel()) ** 2)
    assert table["kappa_with_others"][0] == approx(expected)
    assert table["flagged"].tolist() == [False] * 4 + [True]
    assert "Flagged 1 rater" in str(report)


def test_classes_named_low_and_high_are_no_interval():
    rows = panel([0.8] * 3)
    rows[0] = np.array(["low", "medium", "high"])[rows[0]]
    assert "Share[low]" in report_on(rows).details()
