"""No output replaces data, and a stopped command leaves no worker behind."""

import os
import signal
import stat
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import matplotlib.font_manager  # noqa: F401  Before a test moves the home folder.
import pytest

import skcpm as package

RATINGS = "rater,item,rating\n" + "".join(
    f"{r},i{i},{i % 2}\n" for r in "aabb" for i in range(6)
)
ITEMS = "item,x\n" + "".join(f"i{i},{i % 2}\n" for i in range(8))
PREDICT = "predict s2.csv --item-features i.csv"
EVALUATE = "evaluate s2.csv --item-features i.csv --folds 2 --jobs 1"
posix = pytest.mark.skipif(os.name != "posix", reason="Needs POSIX files and signals.")


@pytest.fixture
def run(skcpm, monkeypatch, tmp_path):
    for name in ("CPMClassifier", "CPMRegressor"):
        quick = partial(getattr(package, name), max_epochs=1, n_members=1)
        monkeypatch.setitem(vars(package), name, quick)
    for home in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(home, str(tmp_path))
    for name, text in {"s1.csv": RATINGS, "s2.csv": RATINGS, "i.csv": ITEMS}.items():
        Path(name).write_text(text)
    Path("both.csv").write_text("item,rating,p_0,p_1\ni0,0,1,0\n")
    Path("model.csv").write_text("item,p_0,p_1\ni0,1,0\n")
    Path("export").write_text(RATINGS)
    return skcpm


@pytest.mark.parametrize(
    "line",
    [
        "reliability --html s1.csv s2.csv",
        "reliability --html export s2.csv",
        "reliability ~/s1.csv --html s1.csv",
        "reliability s1.csv --html ~/s1.csv",
        "demo --html s1.csv",
        "score s2.csv model.csv --html model.csv",
        f"{PREDICT} --out s1.csv",
        f"{PREDICT} --out both.csv",
        f"{EVALUATE} --save-predictions s1.csv",
        f"{EVALUATE} --item-features ~/model.csv --save-predictions model.csv",
        f"{EVALUATE} --item-features mod* --save-predictions model.csv",
        f"{EVALUATE} --item-features . --save-predictions model.csv",
    ],
)
def test_no_output_replaces_an_input_or_other_data(run, line):
    before = {path: path.read_bytes() for path in Path().glob("[!.]*")}
    outcome = run(line)
    assert (outcome.status, outcome.out) == (1, "")
    assert "would overwrite" in outcome.err
    if "--force" not in outcome.err:  # It is an input.
        assert run(line, "--force") == outcome
    assert {path: path.read_bytes() for path in Path().glob("[!.]*")} == before


def test_an_input_is_not_replaced_though_skcpm_wrote_it(run):
    assert run(f"{EVALUATE} --save-predictions p.parquet").status == 0
    line = "evaluate s2.csv --item-features p.parquet --save-predictions p.parquet"
    assert "which the command reads" in run(line, "--force").err


@pytest.mark.parametrize(
    "line", ["reliability s2.csv --html model.csv", f"{PREDICT} --out model.csv"]
)
def test_another_file_is_refused_before_any_work_and_replaced_by_force(run, line):
    assert "pass --force" in run(line.replace("s2.csv", "absent.csv")).err
    assert run(line, "--force").status == 0
    assert "i0,1,0" not in Path("model.csv").read_text(encoding="utf-8")


def test_two_outputs_do_not_share_a_file(run):
    assert "same file" in run(f"{EVALUATE} --save-predictions p.csv --html p.csv").err


@posix
@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("reliability s1.csv --html", "page"),
        (f"{PREDICT} --out", "p.xlsx"),
        (f"{PREDICT} --continuous --out", "p.parquet"),
    ],
)
def test_an_earlier_output_keeps_its_permissions_unless_read_only(run, line, name):
    path = Path(name)
    assert run(line, f"~/{name}").status == 0
    path.chmod(0o600)
    os.utime(path, (0, 0))
    assert run(line, name).status == 0
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert path.stat().st_mtime > 0
    path.chmod(0o400)
    assert run(line, name) == (1, "", f"skcpm: error: {name}: The file is read-only.\n")


# The real command and real workers, with a task that says who runs it and then waits.
WAITING = """
import os, sys, time
from skcpm._cli import main, run
from joblib import Parallel, delayed

def wait():
    os.write(1, b"%d\\n" % os.getpid())
    time.sleep(200)

run._run = lambda args: Parallel(2)(delayed(wait)() for _ in range(4))
sys.exit(main(["demo"]))
"""


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(")")[-1].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.mark.skipif(sys.platform != "linux", reason="Looks for the workers in /proc.")
@pytest.mark.parametrize(
    ("whom", "status", "message"),
    [("command", 143, "terminated"), ("worker", 1, "fewer --jobs")],
)
def test_a_signal_ends_every_worker_with_one_line(whom, status, message):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", WAITING], **pipes) as command:
        workers = [int(command.stdout.readline()) for _ in range(2)]
        if whom == "worker":
            os.kill(workers[0], signal.SIGKILL)
        else:
            command.terminate()
        assert command.wait(60) == status
        deadline = time.monotonic() + 30
        while any(map(is_running, workers)) and time.monotonic() < deadline:
            time.sleep(0.05)
        assert not any(map(is_running, workers))
        (line,) = command.stderr.readlines()
    assert message in line
