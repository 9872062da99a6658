import os
import re
import shutil
import subprocess
from base64 import b64decode
from html import unescape

import numpy as np
import pytest
from matplotlib.figure import Figure

from skcpm import metrics
from skcpm._reports.figures.diagnosis import diagnosis_figures
from skcpm._reports.render.document import Panel
from skcpm._reports.render.svg import image_source
from skcpm.plot import save_html

MARKUP = "<img src=x onerror=alert(1)>"
# Asks the browser, from a frame around the page, what it has drawn.
PROBE = """<iframe src="report.html" onload="
  const page = this.contentDocument;
  for (const part of page.querySelectorAll('details')) part.open = true;
  document.body.textContent = 'widths:' + [...page.images].map(i => i.naturalWidth)
    + ';' + page.body.innerText"></iframe>"""


@pytest.fixture(scope="module")
def chromium():
    found = next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None
    )
    if found is None and not os.environ.get("CI"):
        pytest.skip("Chromium is not on PATH")
    return found or "chromium"


def render(chromium, folder):
    (folder / "probe.html").write_text(PROBE)
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-sync",
        "--disable-background-networking",
        "--disable-component-update",
        "--allow-file-access-from-files",
        "--dump-dom",
    ]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [chromium, *flags, f"--user-data-dir={folder / 'profile'}"]
    page = (folder / "probe.html").as_uri()
    done = subprocess.run(
        [*command, page], capture_output=True, timeout=120, check=True
    )
    widths, text = re.search(
        "widths:(.*?);(.*)", done.stdout.decode(), re.DOTALL
    ).groups()
    return [int(width) for width in widths.split(",")], unescape(text)


@pytest.mark.parametrize(
    ("kind", "n_plots"), [("cpm", 2), ("reliability", 1), ("compare", 2)]
)
def test_a_browser_shows_numbers_plots_and_names_as_text(
    chromium, study, tmp_path, kind, n_plots
):
    names = np.array([MARKUP, "山田", r"$\frac{", "a\x07b", *"stuvwxyz"])
    ids = study.ids | {"raters": names[study.ids["raters"]]}
    report = {
        "cpm": lambda: metrics.cpm_report(study.target, study.proba, **ids).with_notes(
            MARKUP
        ),
        "reliability": lambda: metrics.reliability_report(study.target, **ids),
        "compare": lambda: metrics.compare_predictions(
            study.target, dict.fromkeys(names[:4].tolist(), study.proba), **ids
        ),
    }[kind]()
    save_html(report, tmp_path / "report.html")
    widths, text = render(chromium, tmp_path)
    assert len(widths) == n_plots
    assert min(widths) > 0
    for shown in (MARKUP, f"{report.true_cp:.3f}", "Methods", "jackknife"):
        assert shown in text


def test_the_page_holds_its_warnings_and_needs_no_other_file(tmp_path):
    with pytest.warns(match="only 3 items"):
        report = metrics.cpm_report([[0, 0], [1, 1], [0, 1]], [0.5] * 3)
    save_html(report, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "only 3 items" in page
    assert set(re.findall(r'(?:src|srcset|href)="(\w+)', page)) == {"data"}
    (data := tmp_path / "ratings.csv").write_text("item,rating\na,1\n")
    with pytest.raises(ValueError, match="would overwrite"):
        save_html(report, data)


@pytest.mark.filterwarnings("ignore::skcpm.exceptions.CPMWarning")
@pytest.mark.parametrize("n_classes", [2, 3, 40])
def test_a_diagnosis_draws_calibration_subgroups_and_classes(n_classes):
    rng = np.random.default_rng(0)
    q = rng.dirichlet(np.ones(n_classes), 60)
    labels = [f"_$x^{j}" for j in range(n_classes)]
    options = {"from_counts": True, "labels": labels, "by": np.arange(60) % 2}
    report = metrics.cpm_report(rng.multinomial(9, q), q, **options, diagnose=True)
    axes = []
    for panel in diagnosis_figures(report):
        axes.append(Figure().gca())
        panel.draw(ax=axes[-1])
    calibration, subgroups, classes = axes
    names = [text.get_text() for text in calibration.get_legend().get_texts()]
    assert names == {2: labels[1:], 3: labels, 40: ["All classes"]}[n_classes]
    drawn = subgroups.containers[0].lines[0].get_xdata()
    assert list(drawn) == list(report.tables["by"]["epsilon"])
    assert len(classes.get_yticklabels()) == min(n_classes, 30)


@pytest.mark.parametrize("most", [0.02, 0.2, 1])
@pytest.mark.parametrize("name", ["a", "a long name of a class"])
def test_tick_labels_stay_apart_on_a_phone(most, name):
    panel = Panel(lambda ax: ax.plot([0, most], [name, "b"]), "")
    svg = b64decode(image_source(panel, 3.7).partition(",")[2]).decode()
    ticks = re.findall(r' x="([\d.]+)"[^>]*>([\d.]+)</text>', svg)
    # At nine points, a digit is under six points wide.
    assert min(np.diff([float(x) for x, _ in ticks])) > 6 * len(ticks[0][1])
