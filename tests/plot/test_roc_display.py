"""The ROC curves of a model and of the best model, with the raters as points."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from sklearn.metrics import auc, recall_score, roc_auc_score

from skcpm.metrics import CPMReport, cpm_report
from skcpm.plot import CeilingROCDisplay, save_html

rng = np.random.default_rng(0)
ITEMS, RATERS = np.divmod(np.arange(1200), 2)
IDS = {"items": ITEMS, "raters": RATERS}
P = rng.random(600)[ITEMS]
Y = (rng.random(1200) < P).astype(int)
Q = (P + rng.random(600)[ITEMS]) / 2


def test_the_curves_enclose_the_areas_of_the_table():
    report = CPMReport.from_json(cpm_report(Y, Q, measures="auto", **IDS).to_json())
    drawn = CeilingROCDisplay.from_report(report, ax=Figure().gca()).artists_
    best = report.tables["ceilings"]["best"][1]
    assert auc(*drawn["model"].get_data()) == pytest.approx(
        roc_auc_score(Y, Q), abs=2e-3
    )
    assert auc(*drawn["best"].get_data()) == pytest.approx(best, abs=2e-3)


def test_each_rater_is_scored_against_the_other():
    display = CeilingROCDisplay.from_predictions(Y, Q, ax=Figure().gca(), **IDS)
    recalls = [recall_score(Y[1 - k :: 2], Y[k::2], average=None) for k in (0, 1)]
    expected = [(1 - specificity, sensitivity) for specificity, sensitivity in recalls]
    assert_allclose(display.artists_["raters"].get_xydata(), expected)


def test_one_class_of_several_must_be_named():
    y = np.array(list("abc"))[Y + (ITEMS % 2) * Y]
    with pytest.raises(ValueError, match="pos_label must be one of"):
        CeilingROCDisplay.from_predictions(y, **IDS)
    display = CeilingROCDisplay.from_predictions(
        y, pos_label="a", ax=Figure().gca(), **IDS
    )
    assert "model" not in display.artists_
    assert auc(*display.artists_["best"].get_data()) == pytest.approx(5 / 6, abs=0.04)


def test_a_report_without_auc_says_what_to_ask_for():
    with pytest.raises(ValueError, match='measures=\\["roc_auc"\\]'):
        CeilingROCDisplay.from_report(cpm_report(Y, Q, **IDS))


def test_the_page_has_the_table_and_the_figure(tmp_path):
    save_html(cpm_report(Y, Q, measures="auto", **IDS), tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "Best possible (about)" in page
    assert "How well single ratings" in page


@pytest.mark.parametrize(("share", "n_insets"), [(0.02, 1), (0.5, 0)])
def test_raters_of_a_rare_class_are_shown_enlarged(share, n_insets):
    rng = np.random.default_rng(0)
    p = rng.beta(share / 3, (1 - share) / 3, 2000).repeat(3)
    items, raters = np.divmod(np.arange(6000), 3)
    ids = {"items": items, "raters": raters}
    report = cpm_report(
        rng.binomial(1, p), np.c_[1 - p, p], **ids, measures=["roc_auc"]
    )
    display = CeilingROCDisplay.from_report(report, ax=Figure().subplots())
    assert len(display.ax_.child_axes) == n_insets
    for inset in display.ax_.child_axes:
        assert max(display.artists_["raters"].get_xdata()) < inset.get_xlim()[1] < 0.1
