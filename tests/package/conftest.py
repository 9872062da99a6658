import pickle
from importlib.metadata import version
from pathlib import Path

import pytest

STORED = Path(__file__).with_name("stored")


def pytest_generate_tests(metafunc):
    """Run a test on each release's files that match a pattern in its `stored` mark."""
    if mark := metafunc.definition.get_closest_marker("stored"):
        paths = sorted(p for pattern in mark.args for p in STORED.glob(f"*/{pattern}"))
        assert paths, f"no stored file matches {mark.args}"
        names = [f"{path.parts[-3]}-{path.stem}" for path in paths]
        metafunc.parametrize("path", paths, ids=names)


@pytest.fixture
def stored(path):
    """The contents of the pickle that goes with `path`."""
    for line in (STORED / "versions.txt").read_text().split():
        name, _, wanted = line.partition("==")
        if version(name).partition("+")[0] != wanted:
            pytest.skip(
                "pickles hold only under the dependencies in stored/versions.txt"
            )
    return pickle.loads(path.with_suffix(".pickle").read_bytes())
