import matplotlib.pyplot as plt
import pytest
from pytest import approx

from skcpm.metrics import judge_report
from skcpm.plot import JudgeDisplay, save_html

pytestmark = pytest.mark.filterwarnings("ignore::skcpm.exceptions.CPMWarning")


@pytest.fixture(scope="module")
def report():
    y = [list(row) for row in ("aab", "aaa", "bba", "aba", "aaa", "abb")] * 10
    yield judge_report(
        y, {"<b>$x$": ["a", "a", "b"] * 20, "contrary": ["b", "b", "a"] * 20}
    )
    plt.close("all")


def drawn(display):
    names = [label.get_text() for label in display.ax_.get_yticklabels()]
    return dict(zip(names, display.errorbar_.lines[0].get_xdata(), strict=True))


def test_the_judges_are_drawn_by_their_kappa_advantage(report):
    # The raters' kappa is 0. The judges agree 7/9 and 2/9, and by chance 5/9 and 4/9.
    expected = {"<b>$x$": 1 / 2, "contrary": -2 / 5}
    assert drawn(JudgeDisplay.from_report(report)) == approx(expected)


def test_the_shaded_margin_is_a_share_of_the_raters_kappa():
    y = [["a", "a"], ["b", "b"]] * 3 + [["a", "b"], ["b", "a"]]  # Kappa is 1/2.
    report = judge_report(y, {"judge": list("abababaa")}, margin=0.2)
    assert JudgeDisplay.from_report(report).margin == approx(0.1)


def test_the_classes_of_one_judge_are_drawn(report):
    display = JudgeDisplay.from_report(report, table="classes", judge="contrary")
    assert drawn(display) == approx({"a": 1 / 6 - 2 / 3, "b": 0})
    with pytest.raises(ValueError, match="table must be one of 'judges', 'classes';"):
        JudgeDisplay.from_report(report, table="raters")


def test_the_page_has_figures_and_keeps_a_name_as_text(report, tmp_path):
    save_html(report, tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "&lt;b&gt;$x$" in page
    assert "<b>$x$" not in page
    assert page.count("<figure>") == 2
