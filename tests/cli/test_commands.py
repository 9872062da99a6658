import json
import os
import re
import shlex
import subprocess
import sys
from functools import partial

import pytest

import skcpm as package
from skcpm._cli import commands, model
from skcpm._cli.parser import build_parser
from skcpm.datasets import make_ratings
from skcpm.metrics import load_report
from skcpm.model_selection._validation_run import CrossValidation

# The cells [1, 1], [1, 2] and [2]: True-CP is 0.5, and with P, epsilon is 0.8 / 3.
R = "item,rating\na,1\na,1\nb,1\nb,2\nc,2\n"
P = "item,p1,p2\nc,.7,.3\na,.5,.5\nb,.9,.1\n"


def run_apart(*arguments, cwd, **environment):
    return subprocess.run(
        [sys.executable, *arguments],
        cwd=cwd,
        env=os.environ | environment,
        capture_output=True,
    )


def test_reliability_prints_true_cp_and_its_warnings_once(skcpm):
    status, out, err = skcpm("reliability r.csv", r=R + "c,\n")
    assert (status, err) == (0, "")
    assert "agree in 50.0% of cases" in out
    assert out.count("Left out row 7 with no rating.") == 1


def test_json_stands_alone_and_loads_back(skcpm, tmp_path):
    outcome = skcpm("score r.csv p.csv --json", r=R, p=P)
    assert outcome.json()["epsilon"] == pytest.approx(0.8 / 3)
    (tmp_path / "report.json").write_text(outcome.out)
    assert load_report(tmp_path / "report.json").true_cp == 0.5


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ("x;first;again\na;1;1\nb;1;2\nc;2;\n", "--item x --rating first again"),
        ("first,again\n1,1\n1,2\n2,\n", "--rating first --rating again"),
        ("item,1,2\na,2,0\nb,1,1\nc,0,1\n", "--layout counts --rating *"),
        ("a_1,a_2,b_1,b_2\n1,1,1,2\n", "--layout items --pattern {item}_{order}"),
        ("x,y,rating\n1,1,a\n1,1,a\n1,2,a\n1,2,b\n", "--item x y"),
        ("rater,item,rating\nr,a,1\ns,a,1\nr,b,1\ns,b,2\n", "--no-rater"),
        ("item,rating\na,-.9\na,-.1\nb,-.1\nb,.1\n", "--bins -1 0 1"),
        ("item,rating\na,-.9\na,-.1\nb,-.1\nb,.1\n", "--bins 2 --bin-range -1 1"),
        (R + "d,1\nd,1\n", "--where item=a item=b"),
        (R.replace(",", "\t") + "c\t-99\n", "--sep tab --missing -99"),
    ],
)
def test_each_layout_has_its_flags(skcpm, text, flags):
    assert skcpm(f"reliability r.csv --json {flags}", r=text).json()["true_cp"] == 0.5


@pytest.mark.parametrize("labels", ["low mid high", "low,mid,high"])
def test_a_near_miss_earns_credit_in_the_order_of_the_labels(skcpm, labels):
    # Cells [low, mid] and [high, high]; the model always says mid.
    ratings = "item,rating,low,mid,high\na,low,0,1,0\na,mid,0,1,0\nb,high,0,1,0\nb,high,0,1,0\n"
    report = skcpm(
        f"score r.csv --json --weights linear --labels {labels}", r=ratings
    ).json()
    assert (report["true_cp"], report["cross_cp"], report["epsilon"]) == (
        0.75,
        0.625,
        0.5,
    )


def test_sampled_answers_pair_only_with_each_other(skcpm):
    samples = "id,s1,s2\na,1,1\nb,1,2\nc,1,2\n"
    line = "score r.csv p.csv --samples s1 s2 --predictions-item id --json"
    assert skcpm(line, r=R, p=samples).json()["pred_cp"] == pytest.approx(1 / 3)


def test_unmatched_rows_are_counted_and_named_in_the_report(skcpm):
    report = skcpm("score r.csv p.csv --json", r=R, p=P.replace("c,", "z,")).json()
    assert re.match(r"p.csv: Left out 1 of 5 rows.*'c'", report["warnings"][0])
    assert any(re.search("1 of its 3 rows.*'z'", note) for note in report["notes"])
    assert report["epsilon"] == pytest.approx(0.16)


def test_groups_and_order_reach_the_report(skcpm):
    rows = (f"r,{i},{i // 2},{day},{i % 2 * day}\n" for i in range(6) for day in (1, 2))
    text = "rater,item,patient,day,rating\n" + "".join(rows)
    report = skcpm(
        "reliability r.csv --group patient --order day --json", r=text
    ).json()
    assert report["design"]["n_groups"] == 3
    assert "lags" in report["tables"]


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        (
            R.replace("1", "Not sure").replace("b,Not", "b,not").replace("2", "No"),
            '--labels No "Not sure"',
        ),
        (R + "c,-99\n", "--missing -99"),
        (R + "Total,7\n", "--skip-rows 7"),
        (R + ",2\n", "--skip-rows 7"),
        (R.replace("b,2", 'b,"1,250"'), '--decimal ","'),
    ],
)
def test_the_advice_in_an_error_can_be_pasted(skcpm, text, advice):
    status, out, err = skcpm("reliability r.csv", r=text)
    assert (status, out) == (1, "")
    assert advice in err
    assert (
        skcpm("reliability r.csv --json", *shlex.split(advice)).json()["true_cp"] == 0.5
    )


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("", 2, "required: COMMAND"),
        ("reliability absent.csv", 1, "absent.csv: "),
        ("reliability absent*.csv", 1, r"absent\*.csv: "),
        (
            "reliability r.csv --rater who",
            1,
            "r.csv: There is no column 'who'.* --rater",
        ),
        ("reliability r.csv --where task", 2, "COL=VALUE"),
        ("reliability r.csv --where item!=a", 2, "COL=VALUE"),
        ("reliability r.csv --where item=c", 1, "rated twice"),
        ("reliability r.csv --bins 5", 1, "--bins 5 with --bin-range 0 100"),
        ("reliability r.csv --confidence-level 95", 2, "between 0 and 1"),
        ("reliability r.csv --cluster both", 1, "--cluster both .* pass --rater"),
        ("reliability r.csv --labels 1 2 --weights cubic", 2, "invalid choice"),
        ("reliability r.csv --html absent/page.html", 1, "folder that exists"),
        ("reliability r.csv --html r.csv", 1, "would overwrite"),
        (
            "score r.csv",
            1,
            "--proba, --logits, --log-proba, --samples or --sample-counts",
        ),
        ("score r.csv p.csv --proba p1 --logits p2", 2, "not allowed with"),
        (
            "score r.csv p.csv --predictions-item id",
            1,
            "--predictions-item.*--predictions-header-row",
        ),
        (
            "score r.csv --predictions-sep ;",
            1,
            "--predictions-sep describes a second file",
        ),
        ("evaluate r.csv", 1, "--item-features"),
        ("evaluate r.csv --features rating", 1, "must not be given"),
        (
            "evaluate r.csv --item-features p.csv",
            1,
            "5 folds of 3 items.*Lower --folds",
        ),
        ("evaluate r.csv --item-features p.csv --where item=a", 1, "nothing to learn"),
        ("evaluate r.csv --folds 1", 2, "expected 2 to"),
    ],
)
def test_bad_input_gets_a_message_and_no_output(skcpm, line, status, message):
    if "--html" in line:
        pytest.importorskip("matplotlib")
    outcome = skcpm(line, r=R, p=P)
    assert (outcome.status, outcome.out) == (status, "")
    assert re.search(f"error: .*{message}", outcome.err)


def test_plain_words_are_not_taken_for_flags(skcpm):
    _, _, err = skcpm("reliability r.csv --weights linear", r=R + "c,4\n")
    assert "Pass --labels with every point of the scale in order" in err


def test_a_class_that_reads_like_an_option_is_printed_unchanged(skcpm):
    text = "item,rating\na,low group=1\na,low group=1\nb,pass labels\nb,low group=1\n"
    notes = skcpm("reliability r.csv --json", r=text).json()["notes"]
    assert notes[0] == "The classes are 'low group=1', 'pass labels'."
    err = skcpm("reliability r.csv --labels a b").err
    assert "'low group=1' in row 2" in err
    assert '--missing "low group=1"' in err


def test_advice_on_predictions_beside_the_ratings_names_flags_that_apply(skcpm):
    err = skcpm(
        "score r.csv --samples a b", r="item,rating,a,b\nx,1,1,?\nx,2,1,2\n"
    ).err
    assert re.search('--predictions-missing "\\?".* --labels 1 2', err)
    err = skcpm("score r.csv --proba p", r="item,rating,p\nx,0,?\nx,1,1\n").err
    assert " --skip-rows 2" in err


def test_a_warning_that_may_explain_an_error_is_shown(skcpm):
    status, _, err = skcpm("reliability r.csv", r="item,rating\nA,1\na,2\n")
    assert status == 1
    assert "--match-ids loose" in err


def test_ctrl_c_ends_without_a_traceback(skcpm, monkeypatch):
    def interrupt(*args):
        raise KeyboardInterrupt

    monkeypatch.setattr(commands, "reliability", interrupt)
    assert skcpm("reliability r.csv", r=R) == (130, "", "skcpm: error: interrupted.\n")


def test_html_is_written_beside_the_json(skcpm, tmp_path):
    pytest.importorskip("matplotlib")
    status, out, err = skcpm("score r.csv p.csv --json --html page.html", r=R, p=P)
    assert (status, err) == (0, "Wrote page.html\n")
    assert json.loads(out)["true_cp"] == 0.5
    assert "0.267 [" in (tmp_path / "page.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("console", ["ascii", "cp1252"])
def test_any_console_will_do_and_torch_stays_unloaded(tmp_path, console):
    (tmp_path / "r.csv").write_text(
        "rater,item,rating,да,нет\n李,a,да,1,0\n李,a,нет,1,0\n", "utf-8"
    )
    code = (
        "import sys; from skcpm._cli import main\n"
        "assert main(['reliability', 'r.csv']) == main(['score', 'r.csv']) == 0\n"
        "assert main(['reliability', 'r.csv', '--labels', 'a', 'b']) == 1\n"
        "assert not {'torch', 'matplotlib'} & set(sys.modules)"
    )
    done = run_apart("-c", code, cwd=tmp_path, PYTHONIOENCODING=console)
    assert done.returncode == 0, done.stderr
    assert rb"\u0434\u0430" in done.stdout


def test_help_needs_no_heavy_import(tmp_path):
    done = run_apart(
        "-X", "importtime", "-m", "skcpm", "evaluate", "--help", cwd=tmp_path
    )
    assert done.returncode == 0
    assert b"--item-features" in done.stdout
    assert done.stdout.isascii()
    assert b"numpy" not in done.stderr


@pytest.mark.parametrize(
    "name", ["demo", "reliability", "label", "score", "judge", "evaluate", "predict"]
)
def test_help_opens_with_a_screen_of_common_flags_and_ends_with_an_example(
    name, capsys, monkeypatch
):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("NO_COLOR", "1")
    with pytest.raises(SystemExit):
        build_parser().parse_args([name, "--help"])
    text = capsys.readouterr().out
    first_screen = text[: text.index("\n\n", text.index("common options:"))]
    assert len(first_screen.splitlines()) <= 36
    example = text.split("example:\n")[1].split()
    assert build_parser().parse_args(example[1:]).command == name


def test_the_demo_brackets_the_truth_that_it_states(skcpm):
    report = skcpm("demo --json").json()
    truth = float(re.search(r"epsilon is (0\.\d+)", report["notes"][0])[1])
    low, high = report["epsilon_interval"]
    assert low < truth < high
    assert report["explained"] > 0.2


@pytest.fixture
def evaluate(skcpm, monkeypatch):
    """Evaluate a briefly trained default model on a small study with half points."""
    quick = partial(package.CPMClassifier, max_epochs=5, n_members=1)
    monkeypatch.setitem(vars(package), "CPMClassifier", quick)
    study = make_ratings(n_raters=4, n_items=30, retest_fraction=0.5, random_state=0)
    ratings = study.data[["rater", "item"]].assign(
        rating=study.target / 2, leak=study.target
    )
    ratings["site"] = ratings["item"] // 3
    ratings["day"] = ratings.duplicated(["rater", "item"]) + 1
    items = (
        study.data[["item", "x0", "x1"]].drop_duplicates().assign(kind=["a", "b"] * 15)
    )
    files = {"r": ratings.to_csv(index=False), "i": items.to_csv(index=False)}
    line = "evaluate r.csv --item-features i.csv --folds 2 --json "
    return lambda flags: skcpm(line + flags, **files).json()


def test_evaluate_is_seeded_and_says_which_features_it_used(evaluate):
    report = evaluate("--jobs 1")
    assert "Features used (2): x0, x1." in report["notes"]
    assert report == evaluate("--jobs 1")
    assert report["epsilon"] != evaluate("--jobs 1 --seed 1")["epsilon"]


def test_evaluate_takes_categories_groups_order_and_weights(evaluate):
    report = evaluate(
        "--jobs 1 --features kind x1 --group site --order day --weights linear"
    )
    assert "Features used (2): kind, x1. Taken as categories: kind." in report["notes"]
    assert "each group whole" in report["settings"]["cv"]
    assert report["design"]["labels"] == [0, 0.5, 1, 1.5, 2]
    assert (report["settings"]["weights"], "lags" in report["tables"]) == (
        "linear",
        True,
    )


def test_evaluate_is_blind_to_raters_under_their_shared_ceiling(evaluate):
    report = evaluate("--jobs 1 --agreement between_raters")
    remarks = " ".join(report["warnings"] + report["notes"])
    assert "not given these id columns: 'rater'" in remarks
    assert not re.search("differ between the raters|RatingEncoder", remarks)


def test_evaluate_fits_a_fold_on_each_core_by_default(evaluate, monkeypatch):
    asked, real = [], CrossValidation.predict

    def in_series(run, n_jobs, verbose):
        asked.append(n_jobs)
        return real(run, None, verbose)

    monkeypatch.setattr(CrossValidation, "predict", in_series)
    monkeypatch.setattr(model, "cpu_count", lambda: 3)
    evaluate("--folds 4")
    assert asked == [3]


def test_the_demo_fits_a_screen(skcpm):
    assert 10 < len(skcpm("demo").out.splitlines()) <= 35


def test_details_are_printed_after_the_short_report_if_asked_for(skcpm):
    rows = (
        f"{i},{r},{'ab'[i % 2 and i % 5 != r]}" for i in range(40) for r in range(3)
    )
    short = skcpm("reliability r.csv", r="item,rater,rating\n" + "\n".join(rows)).out
    long = skcpm("reliability r.csv --details").out
    assert "Methods, to adapt" in long.removeprefix(short)
    assert long.startswith(short)
    assert "Methods" not in short
    assert skcpm("reliability r.csv --details --json").json()["kind"] == "reliability"
