import json
from pathlib import Path

import pytest
from pytest import approx

# Items rated aab, aaa and bba. By hand, "fixed" has an advantage of 1/9, and "sharp" 2/9.
VOTES = {"x": "aab", "y": "aaa", "z": "bba"}
RATINGS = "rater,item,rating\n" + "".join(
    f"r{k},{item},{vote}\n"
    for item, votes in VOTES.items()
    for k, vote in enumerate(votes)
)
LONG = (
    "item,{},answer\nz,fixed,a\nx,fixed,a\ny,fixed,a\nx,sharp,a\ny,sharp,a\nz,sharp,b\n"
)
BOTH = {"fixed": 1 / 9, "sharp": 2 / 9}


def column(outcome, name="advantage"):
    table = outcome.json()["tables"]["judges"]
    return dict(zip(table["judge"], table[name], strict=True))


@pytest.mark.parametrize(
    ("answers", "flags"),
    [
        ("item,fixed,sharp\nz,a,b\nx,a,a\ny,a,a\n", ""),
        ("Item;fixed;sharp;why\nz;A;b.;long\nx;a; a;short\ny;a;a;none\nw;a;a;\n", ""),
        (
            "id,gold,fixed,sharp\nz,b,a,b\nx,a,a,a\ny,a,a,a\n",
            "--answers fixed sharp --answers-item id",
        ),
        (
            "item,model,answer,fixed,sharp\nz,m,Paris,a,b\nx,n,Rome,a,a\ny,n,Oslo,a,a\n",
            "",
        ),
        (LONG.format("judge"), ""),
        (LONG.format("model") + "z,sharp,b\nz,sharp,\n", ""),
        (LONG.format("rater"), "--judge rater"),
    ],
)
def test_each_layout_of_answers_gives_the_advantages_by_hand(skcpm, answers, flags):
    outcome = skcpm(f"judge r.csv a.csv --json {flags}", r=RATINGS, a=answers)
    assert column(outcome) == approx(BOTH)


def test_json_lines_of_vote_lists_and_a_folder_of_judges(skcpm):
    def write(name, records):
        Path(name).write_text("\n".join(map(json.dumps, records)))

    write(
        "h.jsonl",
        ({"item": k, "rating": [c == "a" for c in v]} for k, v in VOTES.items()),
    )
    Path("runs").mkdir()
    for name, answers in {"fixed": "aaa", "sharp": "aab"}.items():
        pairs = zip(VOTES, answers, strict=True)
        write(
            f"runs/{name}.jsonl",
            ({"item": k, "out": {"ok": c == "a"}} for k, c in pairs),
        )
    line = "judge h.jsonl runs --layout lists --json"
    assert "--judge file" in skcpm(line).err
    found = column(skcpm(f"{line} --judge file"))
    assert found == approx(BOTH)


def test_two_answers_to_one_item_are_refused_with_the_fix(skcpm):
    outcome = skcpm("judge r.csv a.csv", r=RATINGS, a=LONG.format("llm"))
    assert outcome.status == 1
    assert "Rows 2 and 7" in outcome.err
    assert "--judge llm" in outcome.err


def test_missing_and_invalid_answers_are_counted(skcpm):
    answers = "item,gaps,refusals\nx,a,a\ny,NA,Sorry\n"
    line = "judge r.csv a.csv --json"
    outcome = skcpm(line, r=RATINGS, a=answers)
    assert column(outcome) == approx({"gaps": 1 / 3, "refusals": (1 / 3 - 1) / 2})
    assert column(outcome, "n_missing") == {"gaps": 2, "refusals": 1}
    assert column(outcome, "n_invalid") == {"gaps": 0, "refusals": 1}
    assert "--answers-missing" in " ".join(outcome.json()["warnings"])
    assert column(skcpm(f"{line} --answers-missing NA Sorry"))["refusals"] == approx(
        1 / 3
    )


def test_answers_are_cut_into_the_bins_of_the_ratings(skcpm):
    ratings = RATINGS.replace(",a\n", ",0.2\n").replace(",b\n", ",0.9\n")
    line = "judge r.csv a.csv --json --bins 2 --bin-range 0 1 --answers sharp"
    outcome = skcpm(line, r=ratings, a="item,sharp\nx,0.4\ny,0\nz,1\n")
    assert column(outcome) == approx({"sharp": 2 / 9})


def test_the_page_never_replaces_the_answers(skcpm):
    outcome = skcpm("judge r.csv a.csv --html a.csv", r=RATINGS, a=LONG.format("judge"))
    assert "would overwrite" in outcome.err


def test_score_sends_labels_to_judge_and_adds_measures(skcpm):
    assert "skcpm judge" in skcpm("score r.csv a.csv", r=RATINGS, a="item,m\nx,a\n").err
    proba = "item,p_a,p_b\nx,0.6,0.4\ny,0.6,0.4\nz,0.6,0.4\n"
    outcome = skcpm("score r.csv p.csv --json --measures majority_accuracy", p=proba)
    assert outcome.json()["majority_accuracy"] == approx(2 / 3)


def test_obeying_the_refusal_of_several_runs_tells_judges_and_runs_apart(skcpm):
    runs = {"m,1": "aaa", "m,2": "aab", "n,1": "aab"}
    answers = "model,run,item,answer\n" + "".join(
        f"{run},{item},{answer}\n"
        for run, given in runs.items()
        for item, answer in zip(VOTES, given, strict=True)
    )
    line = "judge r.csv a.csv --json"
    assert "--judge model run" in skcpm(line, r=RATINGS, a=answers).err
    found = column(skcpm(f"{line} --judge model run"))
    assert found == approx({"m / 1": 1 / 9, "m / 2": 2 / 9, "n / 1": 2 / 9})


def test_in_one_file_the_ratings_are_not_taken_for_judges(skcpm):
    both = "item,A,B,C,fixed\nx,a,a,b,a\ny,a,a,a,a\nz,b,b,a,a\n"
    outcome = skcpm("judge r.csv r.csv --json --rating A B C", r=both)
    assert column(outcome) == approx({"fixed": 1 / 9})


def test_subgroups_come_from_a_file_of_answers_that_lacks_an_item(skcpm):
    answers = "item,fixed,topic\nx,a,1\ny,a,2\n"
    outcome = skcpm("judge r.csv a.csv --json --by topic", r=RATINGS, a=answers)
    by = outcome.json()["tables"]["by"]
    assert by["subgroup"][:2] == [1, 2]
    assert by["advantage"][:2] == approx([1 / 3, 0])


def test_fractions_are_found_in_a_file_and_need_weights(skcpm):
    ratings = "item,A,B\nx,1,2\ny,3,3\nz,2,3\n"
    answers = "item,mean,tokens\nx,1.5,120\ny,2.5,95\nz,2.25,300\n"
    line = "judge r.csv a.csv --json --rating A B"
    assert "--weights quadratic" in skcpm(line, r=ratings, a=answers).err
    found = column(skcpm(f"{line} --weights linear"), "agreement")
    assert found == approx({"mean": 1 - (0.5 + 0.5 + 0.5) / 3 / 2})


def test_a_slider_is_judged_by_concordance(skcpm):
    ratings = "item,A,B\nx,10,20\ny,40.5,49.5\nz,70,80\n"
    answers = "item,llm,why\nx,5,dull\ny,35,fine\nz,65,good\n"
    line = "judge r.csv a.csv --json --rating A B --continuous"
    outcome = skcpm(line, r=ratings, a=answers)
    assert column(outcome, "offset") == approx({"llm": -10})
    noise = (25 + 4.5**2 + 25) / 3
    assert column(outcome, "kappa") == approx({"llm": 1200 / (1200 + noise + 100)})


def test_words_are_mapped_to_classes_and_log_probabilities_are_scored(skcpm):
    files = {"r": "item,ann,bob\na,1,1\nb,0,0\n", "j": "item,gpt\na,PASS\nb,FAIL\n"}
    line = "judge r.csv j.csv --layout raters --json --answer-map pass=1 fail=0"
    assert skcpm(line, **files).json()["tables"]["judges"]["agreement"] == [1]
    line = "score r.csv p.csv --layout raters --json --log-proba logprob_1"
    report = skcpm(line, p="item,logprob_1\na,-0.693147\nb,-0.693147\n").json()
    assert report["brier"] == pytest.approx(0.5)
