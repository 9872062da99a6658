import re
import subprocess
import sys
from pathlib import Path

import pytest

import skcpm
from skcpm import plot


def test_measuring_loads_neither_torch_nor_matplotlib():
    code = (
        "import sys, skcpm.metrics, skcpm.model_selection, skcpm.datasets, skcpm.plot;"
        "from skcpm import CPMTemperatureCalibrator, RaterModel, RatingEncoder;"
        "print(sorted({'torch', 'matplotlib', 'numba'} & set(sys.modules)))"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
    )


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match=r'pip install ".\[plot\]"'):
        plot.RaterDisplay(None).plot()


def test_no_private_name_of_scikit_learn_is_imported():
    private = re.compile(r"from sklearn\S*\._|from sklearn\S* import .*\b_\w")
    sources = Path(skcpm.__file__).parent.rglob("*.py")
    assert [
        p.name for p in sources if private.search(p.read_text(encoding="utf-8"))
    ] == []
