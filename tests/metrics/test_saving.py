"""Reports in files: whole, and with people's text kept as text."""

import json
import pickle
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from skcpm import metrics

NAMES = ["=1+1", "007", "<b>x</b>", "Zoë 山田", "@sum", "a\x07b"]


@pytest.fixture(params=["cpm", "reliability", "comparison"])
def report(request, study):
    ids = study.ids | {"raters": np.array(NAMES + list("uvwxyz"))[study.ids["raters"]]}
    if request.param == "reliability":
        return metrics.reliability_report(study.target, **ids, weights="linear")
    if request.param == "cpm":
        return metrics.cpm_report(study.target, study.proba, **ids, weights=np.eye(5))
    models = dict.fromkeys(NAMES, study.proba)
    return metrics.compare_predictions(study.target, models, **ids)


def names_table(report):
    return "models" if "models" in report.tables else "raters"


def test_a_report_loads_back_whole(report, tmp_path):
    report = report.with_notes("Features: größe")
    report.save(tmp_path / "r.JSON")
    loaded = metrics.load_report(tmp_path / "r.JSON")
    assert loaded == report == pickle.loads(pickle.dumps(report))
    assert (str(loaded), loaded.methods()) == (str(report), report.methods())


def test_the_json_has_the_reports_attributes(study):
    report = metrics.cpm_report(study.target, study.proba, **study.ids)
    stored = json.loads(report.to_json())
    assert stored["format_version"] == 3
    for name in [
        "true_cp",
        "between_rater_cp",
        "gap",
        "epsilon",
        "epsilon_shared",
        "explained",
    ]:
        assert stored[name] == getattr(report, name)
    assert stored["epsilon_interval"] == list(
        report.to_frame().loc["epsilon", ["low", "high"]]
    )
    assert stored["accuracy_ceiling"] == list(report.accuracy_ceiling)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"format_version": 99}', "upgrade"),
        ("{}", "lacks 'format_version'"),
        ("[1", "not a"),
    ],
)
def test_other_json_is_refused(text, message):
    with pytest.raises(ValueError, match=message):
        metrics.CPMReport.from_json(text)


def test_names_stay_text_in_a_workbook(report, tmp_path):
    report.save(tmp_path / "r.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "r.xlsx")[names_table(report)]["A"]
    assert {cell.data_type for cell in cells} == {"s"}
    assert set(NAMES[:-1]) <= {cell.value for cell in cells}


def test_no_name_is_a_formula_in_csv(report, tmp_path):
    report.save(tmp_path / "r.csv", table=names_table(report))
    names = set(pd.read_csv(tmp_path / "r.csv", dtype=str).iloc[:, 0])
    assert {"'=1+1", "'@sum", "007", "Zoë 山田"} <= names


def test_names_stay_text_in_a_notebook(report):
    html = report.with_notes("<script>")._repr_html_()
    assert "<script>" not in html
    assert "<b>x" not in html


DATA = pd.DataFrame({"item": ["a", "b"], "rating": [1, 2]})


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("r.csv", DATA.to_csv),
        ("r.csv", lambda path: DATA.to_csv(path, encoding="utf-8-sig", quoting=1)),
        ("r.csv", lambda path: DATA.to_csv(path, sep="\t", encoding="utf-16")),
        ("r.json", DATA.to_json),
        ("paper.tex", lambda path: path.write_text("The paper.")),
        ("README.md", lambda path: path.write_text("# The study")),
        ("r.xlsx", lambda path: DATA.to_excel(path, sheet_name="results")),
    ],
)
@pytest.mark.parametrize("report", ["reliability"], indirect=True)
def test_no_report_replaces_another_file_unasked(report, tmp_path, name, write):
    write(path := tmp_path / name)
    before = path.read_bytes()
    with pytest.raises(ValueError, match=r"would overwrite.*overwrite=True"):
        report.save(path)
    assert path.read_bytes() == before
    report.save(path, overwrite=True)
    assert path.read_bytes() != before


@pytest.mark.parametrize("suffix", [".json", ".xlsx", ".tex", ".md"])
@pytest.mark.parametrize("report", ["reliability"], indirect=True)
def test_a_report_replaces_an_earlier_one_until_it_is_edited(report, tmp_path, suffix):
    (path := tmp_path / f"r{suffix}").touch()
    report.with_notes("skcpm-sha256:" + "0" * 64).save(path, table="raters")
    first = path.read_bytes()
    report.save(path)
    saved = path.read_bytes()
    assert saved != first
    for edited in (saved + b"Mine.", b" " + saved, saved[:99] + b"~" + saved[100:]):
        path.write_bytes(edited)
        with pytest.raises(ValueError, match="was edited"):
            report.save(path)
        assert path.read_bytes() == edited


@pytest.mark.parametrize("report", ["reliability"], indirect=True)
def test_a_sheet_added_to_a_saved_report_survives(report, tmp_path):
    report.save(path := tmp_path / "r.xlsx")
    book = openpyxl.load_workbook(path)
    book.create_sheet("mine")
    book.save(path)
    with pytest.raises(ValueError, match="was edited"):
        report.save(path)


@pytest.mark.parametrize("report", ["reliability"], indirect=True)
def test_a_csv_file_is_replaced_only_by_the_same_table(report, tmp_path):
    for _ in range(2):
        report.save(path := tmp_path / "r.csv")
    with pytest.raises(ValueError, match="A CSV file cannot show"):
        report.save(path, table="raters")


def test_a_failed_write_leaves_the_old_file_alone(report, tmp_path, monkeypatch):
    def fill_the_disk(path, content):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    (tmp_path / "r.json").write_text("old")
    monkeypatch.setattr(Path, "write_bytes", fill_the_disk)
    with pytest.raises(OSError, match=r"No space.*r\.json"):
        report.save(tmp_path / "r.json", overwrite=True)
    assert [p.read_text() for p in tmp_path.iterdir()] == ["old"]
