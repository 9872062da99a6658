import json
from typing import NamedTuple

import pytest

from skcpm._cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    def json(self):
        assert (self.status, self.err) == (0, "")
        return json.loads(self.out)


@pytest.fixture
def skcpm(capsys, tmp_path, monkeypatch):
    """Run the command in an empty folder, after writing the files given by keyword."""
    monkeypatch.chdir(tmp_path)

    def run(line, *more, **files):
        for name, text in files.items():
            (tmp_path / f"{name}.csv").write_text(text, encoding="utf-8")
        try:
            status = main([*line.split(), *map(str, more)])
        except SystemExit as stop:
            status = stop.code
        return Outcome(status, *capsys.readouterr())

    return run
