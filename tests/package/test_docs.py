"""Every Python block of the README and the manual runs, and prints what it shows."""

import doctest
import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[2]
FENCE = re.compile(r"^```(?:python|pycon)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
TEXTS = {
    path.name: path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}


def run_page(page, text):
    """Run the blocks in one namespace; those with ``>>>`` lines go through doctest."""
    namespace = {"__name__": "__main__"}
    for block in FENCE.finditer(text):
        line = text[: block.start(1)].count("\n")
        if re.search(r"^>>> ", block[1], re.MULTILINE):
            check_output(block[1], namespace, page, line)
        else:
            # Blank lines keep a traceback's line numbers those of the page.
            exec(compile("\n" * line + block[1], page, "exec"), namespace)


def check_output(source, namespace, page, line):
    # A page shows an empty line of output as one, and doctest needs it marked.
    source = re.sub(r"^(?=\n+(?!>>> )[^\n])", "<BLANKLINE>", source, flags=re.MULTILINE)
    test = doctest.DocTestParser().get_doctest(source, {}, page, page, line)
    test.globs = namespace
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    differences = []
    runner = doctest.DocTestRunner(verbose=False, optionflags=flags)
    if runner.run(test, out=differences.append, clear_globs=False).failed:
        raise AssertionError("".join(differences))


@pytest.mark.parametrize("page", [name for name in TEXTS if FENCE.search(TEXTS[name])])
def test_a_page_runs_from_top_to_bottom(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    try:
        run_page(page, TEXTS[page])
    finally:
        plt.close("all")


def test_shown_output_is_compared_with_the_real_one():
    page = (
        "```python\nx = 2\n```\n```pycon\n>>> print(x, '\\n\\nend')\n{}\n\nend\n```\n"
    )
    run_page("right.md", page.format(2))
    with pytest.raises(AssertionError, match="Expected"):
        run_page("wrong.md", page.format(3))
