"""Every command takes several questions."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import skcpm as package

ECG = {"1dAVb": 0.6636, "RBBB": 0.8828, "LBBB": 0.9119, "SB": 0.8346, "AF": 0.6412}
ECG |= {"ST": 0.8274}


def column(report, name):
    table = report["tables"]["questions"]
    return dict(zip(table["question"], table[name], strict=True))


@pytest.fixture
def files(monkeypatch):
    """Items 0 to 39 are rated twice: "high" follows x, "low" opposes it."""
    quick = partial(package.CPMClassifier, max_epochs=25, n_members=1)
    monkeypatch.setitem(vars(package), "CPMClassifier", quick)
    x = np.linspace(-1, 1, 44)
    ratings = pd.DataFrame({"item": np.arange(80) // 2, "rater": ["a", "b"] * 40})
    high = (x[ratings["item"]] + 0.1 * (np.arange(80) % 2) > 0) * 1
    ratings = ratings.assign(high=high, low=1 - high, never=0)
    items = pd.DataFrame({"item": range(44), "x": x, "half": np.arange(44) % 2})
    return {"r": ratings.to_csv(index=False), "i": items.to_csv(index=False)}


def test_predict_writes_a_row_for_each_item_and_question(skcpm, files):
    line = "predict r.csv --layout questions --item-features i.csv --features x --out p.csv"
    assert skcpm(line, **files).status == 0
    written = pd.read_csv("p.csv")
    assert list(written) == ["question", "item", "p_0", "p_1"]
    assert written["item"].tolist() == [40, 41, 42, 43] * 3
    yes = written.groupby("question").p_1.mean()
    assert yes["high"] > 0.5 > yes["low"] > yes["never"] == 0


def test_saved_predictions_score_as_they_were_evaluated(skcpm, files):
    line = "r.csv --layout questions --json"
    model = (
        "--item-features i.csv --features x --folds 2 --jobs 1 --save-predictions p.csv"
    )
    evaluated = skcpm(f"evaluate {line} {model} --by half", **files).json()
    scored = skcpm(f"score r.csv p.csv {line[5:]}").json()
    assert column(scored, "brier") == approx(column(evaluated, "brier"))
    assert column(evaluated, "reason")["never"].startswith("Every rating is 0")
    assert evaluated["reports"][0]["tables"]["by"]["subgroup"] == [0, 1]


def test_agreement_on_each_ecg_finding(skcpm, real_data):
    path = real_data / "ecg_findings" / "ratings.csv"
    report = skcpm("reliability --layout questions --json", path).json()
    assert column(report, "between_rater_kappa") == approx(ECG, abs=5.1e-5)
    long = pd.read_csv(path).melt(
        ["rater", "item"], var_name="finding", value_name="rating"
    )
    status, _, err = skcpm("reliability r.csv", r=long.to_csv(index=False))
    assert status == 1
    assert "--question finding" in err
    assert "--order finding" in err


def test_five_judges_on_six_criteria(skcpm, real_data):
    paths = [
        real_data / "hanna_stories" / f"{name}.csv" for name in ("ratings", "answers")
    ]
    assert "--question criterion" in skcpm("reliability", paths[0]).err
    flags = "--question criterion --group prompt --weights quadratic --json"
    table = pd.DataFrame(skcpm(f"judge {flags}", *paths).json()["tables"]["questions"])
    assert len(table) == 30
    own = table[table.judge == "ChatGPT"]
    assert own.offset.tolist() == approx(
        [-0.8, -1.68, -0.82, -0.64, -1.3, -0.94], abs=0.006
    )


def test_the_table_for_a_paper_has_each_questions_ceiling(skcpm, files):
    line = "reliability r.csv --layout questions --table"
    printed = skcpm(line, "t.tex", **files).out
    table = Path("t.tex").read_text()
    assert "Best accuracy" in printed
    assert "Best accuracy & Best ROC AUC" in table
    assert "never (not analysed) &" in table
    assert "must end in one of '.tex'" in skcpm(line, "t.pdf").err
    assert "which the command reads" in skcpm(line, "r.csv", "--force").err


@pytest.mark.parametrize("flags", ["", "--answers {question}"])
def test_probabilities_given_as_answers_are_sent_to_score(skcpm, flags):
    cat, dog = np.random.default_rng(0).integers(2, size=(2, 80))
    rated = {
        "item": np.arange(80) // 2,
        "rater": ["a", "b"] * 40,
        "cat": cat,
        "dog": dog,
    }
    model = pd.DataFrame({"item": range(40), "cat": 0.6, "dog": 0.2})
    files = {
        "r": pd.DataFrame(rated).to_csv(index=False),
        "m": model.to_csv(index=False),
    }
    error = skcpm(f"judge r.csv m.csv --layout questions {flags}", **files).err
    assert "`skcpm score`" in error
    outcome = skcpm("score r.csv m.csv --layout questions")
    assert outcome.status == 0
    assert "{question}" not in error + outcome.out
