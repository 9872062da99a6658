"""Every Python block of the README and the manual runs."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[2]
FENCE = re.compile(r"^```python\n(.*?)^```$", re.MULTILINE | re.DOTALL)
TEXTS = {
    path.name: path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}


@pytest.mark.parametrize("page", [name for name in TEXTS if FENCE.search(TEXTS[name])])
def test_a_page_runs_from_top_to_bottom(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    try:
        for block in FENCE.finditer(TEXTS[page]):
            # Blank lines keep a traceback's line numbers those of the page.
            above = "\n" * TEXTS[page][: block.start(1)].count("\n")
            exec(compile(above + block[1], page, "exec"), namespace)
    finally:
        plt.close("all")
