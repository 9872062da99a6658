"""Tables for a paper: compiled by LaTeX, and rendered as Markdown."""

import os
import re
import shutil
import subprocess
from html import unescape

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt

from skcpm import metrics
from skcpm._analysis.results import Finding
from skcpm._reports.render.columns import text_columns
from skcpm.exceptions import CPMWarning

NAMES = [
    "R&D 50% #1 $x_2$",
    r"\input{nowhere} ^^M ~",
    "[a](b) *c* `d` |e|",
    '* <b>x</b> &amp; "q"',
    "gpt--4 ,,a'' !`",
    "Zoë Þór ąę",
    "山田 🙂",
    "two\nlines\x07",
]
# An answer of 0.75 to ratings that are all 1 has a Brier score of 2 * 0.25**2.
Y, PROBA = [[1, 1]] * 40 + [[0, 0]] * 40, [0.75] * 40 + [0.25] * 40


@pytest.fixture(scope="module")
def comparison(study):
    shares = np.linspace(1, 0.3, len(NAMES))
    models = [share * study.proba + (1 - share) / 5 for share in shares]
    models = dict(zip(NAMES, models, strict=True))
    return metrics.compare_predictions(study.target, models, **study.ids)


def typeset(report, folder, preamble="", **options):
    """Return the text of the PDF, and LaTeX's log."""
    if not all(map(shutil.which, ("pdflatex", "pdftotext"))) and not os.getenv("CI"):
        pytest.skip("pdflatex or pdftotext is not on PATH")
    report.save(folder / "table.tex", **options)
    body = r"\begin{document}\input{table}\end{document}"
    (folder / "paper.tex").write_text(r"\documentclass{article}" + preamble + body)
    run = {"cwd": folder, "capture_output": True, "timeout": 120}
    done = subprocess.run(["pdflatex", "-interaction=nonstopmode", "paper"], **run)
    log = done.stdout.decode(errors="replace")
    assert done.returncode == 0, log
    text = subprocess.run(["pdftotext", "-layout", "paper.pdf", "-"], **run).stdout
    return text.decode(), log


def rendered(report, folder, **options):
    """Return the HTML of the Markdown file, and the text in its table's rows."""
    report.save(folder / "table.md", **options)
    html = MarkdownIt().enable(["table", "strikethrough"])
    html = html.render((folder / "table.md").read_text(encoding="utf-8"))
    rows = re.findall("<tr>(.*?)</tr>", html, re.DOTALL)
    return html, [[*map(unescape, re.findall(">(.*)</t[hd]>", row))] for row in rows]


@pytest.mark.parametrize("preamble", ["", r"\usepackage{booktabs}"])
def test_latex_prints_any_name_and_fits_the_page(comparison, tmp_path, preamble):
    text, log = typeset(comparison, tmp_path, preamble)
    for part in ["R&D 50% #1 $x", r"\input{nowhere}", "[a](b) *c*", "<b>x</b> &amp;"]:
        assert part in text
    for part in ["gpt--4 ,,a", "|e|", "[U+5C71][U+7530]", "two lines"]:
        assert part in text
    value, low, high = comparison.to_frame().iloc[-1, :3]
    assert f"{value:.3f}" in text
    assert f"[{low:.3f}, {high:.3f}]" in text
    assert "Overfull" not in log


def test_latex_has_a_row_per_measure_and_keeps_the_warnings(tmp_path):
    with pytest.warns(CPMWarning):
        report = metrics.cpm_report(Y[38:43], PROBA[38:43])
    text, _ = typeset(report, tmp_path)
    assert re.search(r"Brier score +0\.125", text)
    assert f"Warning: {report.warnings[0][:20]}" in text


def test_many_warnings_in_latex_go_on_to_the_next_page(tmp_path):
    doubts = [Finding("added", "warning", "a doubt " * 30)] * 30
    report = metrics.reliability_report([[0, 0], [1, 1], [0, 1]] * 20)
    text, log = typeset(report._with_findings(doubts), tmp_path)
    assert text.count("Warning: a doubt") == 30
    assert "Float too large" not in log


def test_a_long_latex_table_loses_no_row(tmp_path):
    y = np.random.default_rng(0).integers(2, size=(4800, 1)) ^ [[0, 0]]
    y[::3, 0] ^= 1
    raters, items = np.divmod(np.arange(4800), 40)
    report = metrics.reliability_report(y, raters=2000 + raters, items=items)
    text, log = typeset(report, tmp_path, table="raters")
    assert "Float too large" not in log
    assert set(re.findall(r"(?m)^\s*(2\d{3}) ", text)) == set(
        map(str, range(2000, 2120))
    )


def test_markdown_prints_any_name_as_text(comparison, tmp_path):
    html, rows = rendered(comparison, tmp_path)
    assert [row[0] for row in rows] == ["Model", *NAMES[:-1], "two lines"]
    tags = {"p", "table", "thead", "tbody", "tr", "th", "td"}
    assert set(re.findall(r"<(\w+)", html)) == tags
    assert "95% confidence intervals" in html


def test_markdown_has_a_row_per_measure_and_the_warnings(tmp_path):
    with pytest.warns(CPMWarning):
        report = metrics.cpm_report(Y[38:43], PROBA[38:43])
    html, rows = rendered(report, tmp_path)
    assert dict(rows)["Brier score"].startswith("0.125")
    assert "only 5 items" in html


@pytest.mark.parametrize(
    ("numbers", "text"),
    [
        ((0.1234, -0.01, 0.2), "0.123 [−0.010, 0.200]"),
        ((-0.0001, -0.02, 0.02), "0.000 [−0.020, 0.020]"),
        ((0.00012, 0.00008, 0.00016), "0.00012 [0.00008, 0.00016]"),
        ((412.34, 300, 500), "412.3 [300.0, 500.0]"),
        ((4.2, 3.1, "inf"), "4.200 [3.100, ∞]"),
        ((0.5, None, None), "0.500"),
        ((None, None, None), ""),
    ],
)
def test_an_estimate_is_printed_with_its_interval(numbers, text):
    columns = ["rater", "n_items", "gap", "gap_low", "gap_high"]
    table = pd.DataFrame([(1.5, 2019, *numbers)], columns=columns, dtype=object)
    printed = {
        column.title: column.values for column in text_columns(table.to_dict("list"))
    }
    assert printed == {"Rater": ["1.5"], "Items": ["2019"], "Gap": [text]}
