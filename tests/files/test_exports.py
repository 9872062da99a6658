"""One study, as tools export it. Each refusal's advice, obeyed, gives the right value."""

import gzip
import json
import re
import shlex
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from skcpm._cli import inputs
from skcpm._cli.flags import as_flags
from skcpm._cli.parser import build_parser
from skcpm._io.table import LIMITS
from skcpm._messages import message_of
from skcpm.datasets import read_ratings
from skcpm.exceptions import CPMWarning
from skcpm.metrics import true_collision_probability

WORDS = np.array(["angry", "sad", "calm", "glad"])
STUDY = pd.MultiIndex.from_product(
    [[1, 2], ["ann", "bob", "cy"], [f"i{i}" for i in range(12)]],
    names=["day", "rater", "item"],
).to_frame(index=False)
_rng = np.random.default_rng(0)
CODES = np.where(_rng.random(72) < 0.7, np.arange(72) % 4, _rng.integers(0, 4, 72))
STUDY["rating"] = WORDS[CODES]
RETEST = np.mean(CODES[:36] == CODES[36:])
# With the raters ignored, each item has six ratings.
POOLED = np.mean([a == b for a, b in combinations(CODES.reshape(6, 12), 2)])
RECORDS = STUDY.to_dict("records")
BY_ITEM = STUDY.groupby("item", as_index=False).agg(list)
VOTES = pd.crosstab(STUDY["item"], STUDY["rating"]).reset_index()
WIDE = STUDY.pivot(index=["rater", "day"], columns="item", values="rating")
STAMPED = STUDY.assign(id=range(500, 572))


def csv(table=STUDY, sep=",", **columns):
    return table.assign(**columns).to_csv(index=False, sep=sep)


def lines(records):
    return "\n".join(map(json.dumps, records))


def each(column, write, suffix=".csv"):
    parts = STUDY.groupby(column)
    return {f"{key}{suffix}": write(part.drop(columns=column)) for key, part in parts}


def with_first(answer, ratings=STUDY["rating"]):
    """Add a rating by a further rater, which no retest counts."""
    return csv(rating=ratings) + f'1,dan,i0,"{answer}"\n'


def label_studio(*questions):
    def annotation(rater, rating):
        answers = {"mood": rating, "sharp": "yes"}
        result = [
            {"from_name": q, "value": {"choices": [answers[q]]}} for q in questions
        ]
        return {"completed_by": rater, "result": result}

    skipped = {"completed_by": "dan", "result": []}
    tasks = [
        {"id": item, "annotations": [*map(annotation, raters, ratings), skipped]}
        for item, _, raters, ratings in BY_ITEM.to_numpy()
    ]
    return json.dumps(tasks, indent=1)


def qualtrics(table):
    names = [f"{item}_t{day}" for item, day in table]
    ids = [f'"{{""ImportId"":""QID{j}""}}"' for j in range(len(names) + 1)]
    head = ["ResponseId", *names], ["Response ID", *["Mood?"] * len(names)], ids
    return "".join(",".join(row) + "\n" for row in head) + table.to_csv(header=False)


LABEL_STUDIO = (
    "--item id --rater annotations.completed_by "
    "--rating annotations.result.value.choices"
)


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Read as the command does. Return True-CP and the warnings, or else the error."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()

    def run(files, flags):
        path = "data" if isinstance(files, dict) else "data/export"
        for name, text in (files if path == "data" else {"export": files}).items():
            data = text if isinstance(text, bytes) else text.encode()
            (tmp_path / "data" / name).write_bytes(data)
        args = build_parser().parse_args(["reliability", path, *shlex.split(flags)])
        try:
            ratings = inputs.read_files(args)
        except ValueError as error:
            return None, as_flags(message_of(error), args)
        doubts = " ".join(as_flags(doubt, args) for doubt in ratings.warnings)
        if args.layout == "raters":  # Which has no retests here.
            return None, doubts
        return true_collision_probability(**ratings), doubts

    return run


BY_RATER = {r: part.to_dict("records") for r, part in STUDY.groupby("rater")}
READ = {
    "JSON": (json.dumps(RECORDS), ""),
    "JSON in UTF-16": (json.dumps(RECORDS).encode("utf-16"), ""),
    "JSON Lines": (lines(RECORDS) + "\r\n\r\n", ""),
    "JSON by column": (STUDY.to_json(), ""),
    "JSON by row number": (STUDY.to_json(orient="index"), ""),
    "JSON with records in a field": (json.dumps({"trials": RECORDS}), ""),
    "JSON by rater": (json.dumps(BY_RATER), "--rater key"),
    "gzip of CSV": (gzip.compress(csv().encode()), ""),
    "gzip of JSON": (gzip.compress(lines(RECORDS).encode()), ""),
    "nested fields": (
        lines({"m": {"rater": r["rater"]}, "item": r["item"], "a": r} for r in RECORDS),
        "--rater m.rater --rating 'a.*ing'",
    ),
    "a file each": (each("rater", csv), "--rater file"),
    "a JSON file each": (
        each("rater", lambda part: part.to_json(orient="records"), ".json"),
        "--rater file",
    ),
    "files with columns in other orders": (
        {"a.csv": csv(STUDY[:30]), "b.tsv": csv(STUDY.iloc[30:, ::-1], "\t").title()},
        "--match-ids loose --labels angry sad calm glad",
    ),
    "a second header": (csv(STUDY[:30]) + csv(STUDY.iloc[30:, ::-1]), ""),
    "a second header in capitals": (
        csv(STUDY[:30]) + csv(STUDY[30:].rename(columns=str.upper)),
        "",
    ),
    "a second header over items": (
        WIDE[:3].to_csv() + WIDE.iloc[3:, ::-1].assign(new=None).to_csv(),
        "--layout items --order day --rating i*",
    ),
    "an id cut inside an emoji": (lines(RECORDS).replace('"i0"', '"i0\\ud83d"'), ""),
    "bare beside listed": (
        csv(rating=[[w] if k % 2 else w for k, w in enumerate(STUDY["rating"])]),
        "",
    ),
    "one value in a mapping": (csv(rating='{"Q0": "' + STUDY["rating"] + '"}'), ""),
    "a recoded answer": (csv(mood=np.where(CODES < 2, "bad", "good")), ""),
    "stray quotes in TSV": (
        csv(sep="\t", text=["`so", "fine", "5` wide"] * 24).replace("`", '"'),
        "",
    ),
    "stray quotes in one row of TSV": (
        csv(STUDY.assign(a="`so", b="then`").iloc[:, ::-1], "\t").replace("`", '"'),
        "",
    ),
    "a long field": (csv(text=["x, " * 50_000, *[""] * 71]), ""),
    "lists with their raters": (csv(BY_ITEM), "--layout lists --order day"),
    "typed lists": (BY_ITEM.to_parquet(), "--layout lists"),
    "Label Studio": (label_studio("mood"), LABEL_STUDIO),
    "Prodigy": (
        lines(
            {"_input_hash": i, "_annotator_id": r, "accept": [y], "answer": "accept"}
            for _, r, i, y in STUDY.to_numpy()
        ),
        "--item _input_hash --rater _annotator_id --rating accept --where answer=accept",
    ),
    "MTurk": (
        csv(STUDY.set_axis(["day", "WorkerId", "Input.url", "Answer.mood"], axis=1)),
        "--rater WorkerId --item Input.url --rating Answer.mood",
    ),
    "PsychoPy": (
        "\ufeffblock,participant,image,key_resp.keys,\n,ann,,,\n1,ann,i0,None,\n"
        + csv(end="").partition("\n")[2],
        "--rater participant --item image --rating key_resp.keys --missing None",
    ),
    "jsPsych": (
        each("rater", lambda t: csv(t, response='{"Q0":"' + t.pop("rating") + '"}')),
        "--rater file --rating response.Q0",
    ),
}


@pytest.mark.parametrize(("files", "flags"), READ.values(), ids=READ)
def test_an_export_gives_the_agreement_that_was_counted_by_hand(run, files, flags):
    value, doubts = run(files, flags)
    assert value == pytest.approx(RETEST), doubts
    assert not doubts or "with no rating" in doubts


CODEBOOK = np.array(["1.1", "1.10", "1.2", "1.20"])[CODES]
TASKS = pd.concat([STUDY.assign(task="mood"), STUDY.assign(task="x", rating=CODEBOOK)])
TASKS["rating"] = TASKS["rating"].str.replace("1.", "class ")
# Other raters did the second task, on half of the items. Nobody rated twice.
OWN_RATERS = TASKS.assign(rater=TASKS["rater"] + TASKS["task"] + TASKS["day"].map(str))
OWN_RATERS = OWN_RATERS[(TASKS["task"] == "mood") | (TASKS["item"] < "i4")]
# As in an MTurk task of three items. A worker meets an item in another task each day.
TRIPLES = STUDY.sample(frac=1, random_state=0).sort_values(["rater", "day"])
TRIPLES = TRIPLES.assign(task=np.arange(72) // 3, slot=np.arange(72) % 3 + 1)
TRIPLES = TRIPLES.pivot(
    index=["task", "rater"], columns="slot", values=["item", "rating"]
)
TRIPLES = TRIPLES.set_axis([f"{name}{slot}" for name, slot in TRIPLES], axis=1)
TRIPLES = TRIPLES.reset_index()
SAME_NAME = csv(WIDE.set_axis(["Mood?"] * 12, axis=1).reset_index("rater"))
# The export, the flags that were tried, and the advice that the message must give.
ADVICE = {
    "extra headers": (
        qualtrics(WIDE.unstack()),
        "--rater ResponseId --layout items --pattern {item}_t{order}",
        "--skip-rows 2 3",
    ),
    "a row of totals": (csv() + "Total,,,72\n", "", "--skip-rows 74"),
    "a field too many": (csv() + "1,dan,i0,sad,so\n", "", "--skip-rows 74"),
    "a row with no id": (csv() + "1,dan,,sad\n", "", "--skip-rows 74"),
    "a word among numbers": (with_first("?", CODES), "", '--missing "?"'),
    "a code for no answer": (with_first(-99, CODES), "", "--missing -99"),
    "NA among words": (with_first("NA"), "", "--missing NA"),
    "an unlisted class": (
        with_first("eh"),
        "--labels angry sad calm glad",
        "--missing eh",
    ),
    "two spellings": (
        csv().replace("sad", "Sad", 2),
        "",
        "--labels angry calm glad sad",
    ),
    "codes": (csv(rating=CODEBOOK), "", "--labels 1.1 1.10 1.2 1.20"),
    "padded codes": (
        csv(rating=np.array(["1", "01", "2", "02"])[CODES]),
        "",
        "--labels 01 02 1 2",
    ),
    "a decimal comma": (
        csv(rating=np.array(["1,250", "1", "2", "3"])[CODES]),
        "",
        '--decimal ","',
    ),
    "tasks": (csv(TASKS), "", "--where task=mood"),
    "consent rows": (
        csv(type="picture") + "1,ann,,ok,consent\n1,bob,,ok,consent\n",
        "",
        "--where type=picture",
    ),
    "one heading for all items": (SAME_NAME, "--layout items", "--number-columns"),
    "a column of sessions": (csv(WIDE.reset_index()), "--layout items", "--ignore day"),
    "a file each": (each("rater", csv), "", "--rater file"),
    "a file each, which name files": (
        each("rater", lambda part: csv(part.rename(columns={"item": "file"}))),
        "--item file",
        '--rater "source file"',
    ),
    "lists": (csv(BY_ITEM), "", "--layout lists"),
    "lists of items": (
        csv(STUDY.groupby("rater", as_index=False).agg(list)),
        "",
        "--layout lists",
    ),
    "a mapping": (
        csv(rating='{"answer": "' + STUDY["rating"] + '", "ms": 5}'),
        "",
        "--rating rating.answer",
    ),
    "codes as JSON numbers": (
        re.sub(r'"(1\.\d+)"', r"\1", STUDY.assign(rating=CODEBOOK).to_json()),
        "",
        "--labels 1.1 1.10 1.2 1.20",
    ),
    "instructions with a picture": (
        csv(type="picture")
        + "1,ann,,ok,consent\n1,bob,,ok,consent\n1,cy,logo,ok,intro\n",
        "",
        "--where type=picture",
    ),
    "a second question among the items": (
        csv(
            WIDE.reset_index("rater"),
            i_sure=["yes", "no"] * 3,
            i_seen=["no", "yes"] * 3,
        ),
        "--layout items --rating i*",
        "--ignore i_sure i_seen",
    ),
    "UTF-16 with no mark": (csv().encode("utf-16-le"), "", "--encoding utf-16-le"),
}


@pytest.mark.parametrize(("files", "flags", "advice"), ADVICE.values(), ids=ADVICE)
def test_obeying_the_advice_gives_the_right_value(run, files, flags, advice):
    assert advice in run(files, flags)[1]
    value, doubts = run(files, f"{flags} {advice}")
    assert value == pytest.approx(RETEST), doubts


def test_several_items_in_a_row_are_not_repeats_in_silence(run):
    doubts = run(csv(TRIPLES), "--item task --rating rating*")[1]
    assert '--layout lists and --rating "rating*", with --item "item*"' in doubts
    flags = "--layout lists --rating rating* --item item* --order task"
    assert run(csv(TRIPLES), flags) == (pytest.approx(RETEST), "")
    assert "cannot form a list" in run(csv(TRIPLES.drop(columns="item3")), flags)[1]


def test_numbered_columns_of_raters_are_not_one_rater_each_in_silence(run):
    order = STUDY.sample(frac=1, random_state=0).groupby(["item", "day"]).agg(list)
    table = order.index.to_frame(index=False)
    for k in range(3):
        table[f"worker{k}"] = order["rater"].str[k].to_numpy()
        table[f"label{k}"] = order["rating"].str[k].to_numpy()
    assert '--rater "worker*"' in run(csv(table), "--layout raters --rating label*")[1]
    flags = "--layout lists --rating label* --rater worker* --order day"
    assert run(csv(table), flags) == (pytest.approx(RETEST), "")


def test_ticked_boxes_are_not_counts_of_votes(run):
    ticks = (VOTES[WORDS] > 0).astype(int).assign(item=VOTES["item"])
    flags = f"--layout counts --rating {' '.join(WORDS)}"
    assert "--layout questions" in run(csv(ticks), flags)[1]
    assert run(csv(ticks), f"{flags} --labels {' '.join(WORDS)}")[0] == 0


def test_tasks_may_be_subgroups_with_a_warning(run):
    assert "Pooling inflates kappa" in run(csv(TASKS), "--by task")[1]


def test_two_questions_of_one_annotation_are_not_retests_in_silence(run):
    export, name = label_studio("mood", "sharp"), "annotations.result.from_name"
    assert re.search(f"'{name}'.*--question", run(export, LABEL_STUDIO)[1])
    chosen = run(export, f"{LABEL_STUDIO} --where {name}=mood")
    assert chosen[0] == pytest.approx(RETEST)


SPARSE = [
    {"item": row.pop("item"), "rating": {c: n for c, n in row.items() if n}}
    for row in VOTES.to_dict("records")
]


@pytest.mark.parametrize(
    ("files", "flags", "advice"),
    [
        (
            csv(VOTES),
            "--layout raters",
            "--layout counts --rating " + " ".join(VOTES.columns[1:]),
        ),
        (lines(SPARSE), "", '--layout counts --rating "rating.*"'),
        (csv(BY_ITEM[["item", "rating"]]), "", "--layout lists"),
        (
            csv(BY_ITEM[["item"]], rating=BY_ITEM["rating"].str.join("|")),
            "",
            "--layout lists",
        ),
    ],
    ids=["counts", "counts with absent fields", "lists", "joined lists"],
)
def test_votes_are_not_taken_for_ratings(run, files, flags, advice):
    message = run(files, flags)[1]
    assert all(f"--{part}".strip() in message for part in advice.split("--"))
    assert run(files, advice) == (pytest.approx(POOLED), "")


def test_a_list_of_counts_is_not_taken_for_votes(run):
    export = csv(VOTES[["item"]], rating=VOTES[WORDS].to_numpy().tolist())
    assert '--layout counts and --rating "rating.*"' in run(export, "--layout lists")[1]
    assert run(export, "--layout counts --rating rating.*")[0] == pytest.approx(POOLED)


def test_copies_are_found_where_one_person_rated(write):
    table = (
        STUDY[:12].drop(columns="rater").assign(at=[f"9:{m}" for m in range(10, 22)])
    )
    with pytest.warns(CPMWarning, match="down to its 'at'. These copies were left out"):
        assert len(read_ratings(write(csv(pd.concat([table, table[:2]])))).y) == 12


def test_ranks_and_sparse_designs_are_not_taken_for_votes():
    rng = np.random.default_rng(0)
    ranks = pd.DataFrame(rng.permuted(np.tile([1, 2, 3], (200, 1)), axis=1))
    assert not read_ratings(ranks, layout="items").warnings
    rated = rng.permuted(np.tile(np.arange(20) < 3, (500, 1)), axis=1)
    sparse = pd.DataFrame(rng.integers(0, 3, rated.shape)).where(rated)
    assert not read_ratings(sparse, layout="raters").warnings


@pytest.mark.parametrize(
    "join",
    [
        "{},{}",
        "{}; {}",
        "{}|{}",
        "{} {}",
        "{}/{}",
        "['{}', '{}']",
        "['{}' '{}']",
        "c('{}', '{}')",
    ],
)
def test_several_answers_are_refused_unless_they_are_a_listed_class(run, join):
    ratings = STUDY["rating"].replace("glad", join.format("sad", "calm"))
    assert "several answers" in run(csv(rating=ratings), "")[1]
    labels = shlex.join(["--labels", *ratings.unique()])
    assert run(csv(rating=ratings), labels) == (pytest.approx(RETEST), "")


def test_a_listed_set_of_answers_is_one_class_in_any_order(write):
    path = write("item,rating\na,x;y\na,y;x\na,\"['y', 'x']\"\na,x\n")
    assert read_ratings(path, labels=["x", "x;y"]).y.tolist() == ["x;y"] * 3 + ["x"]


@pytest.mark.parametrize("empty", ["[]", "{}", "['']", '{""choices"": []}', "[null]"])
def test_an_empty_structure_is_no_answer(run, empty):
    doubt = "Left out row 74 with no rating."
    assert run(with_first(empty), "") == (pytest.approx(RETEST), doubt)


def test_a_reaction_time_that_recurs_by_chance_is_no_sign_of_a_copy(run):
    times = np.r_[300, 301, 301, 303:336, 300, 337:372]
    assert CODES[0] == CODES[36]
    assert run(csv(ms=times), "") == (pytest.approx(RETEST), "")


def test_a_copy_of_a_file_is_left_out(run):
    value, doubts = run({"a.csv": csv(), "z.csv": csv()}, "")
    assert (value, doubts) == (
        pytest.approx(RETEST),
        "Left out z.csv, a copy of a.csv.",
    )


def test_copies_are_not_retests(run):
    for files in (
        csv(pd.concat([STAMPED, STAMPED[:20]])),
        {"old.csv": csv(STAMPED[:50]), "new.csv": csv(STAMPED[30:])},
    ):
        value, doubts = run(files, "")
        assert value == pytest.approx(RETEST)
        assert "20 rows" in doubts


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (csv(pd.concat([STUDY, STUDY[:30]])), "recurs in 30 rows"),
        (csv(STAMPED, saved="May") + csv(STAMPED[:5], saved="June"), "its 'id'"),
        ({"a.csv": csv(), "b.csv": "item,size\ni0,1\n"}, "'b.csv': There is no column"),
        (
            {"a.csv": csv(), "b.csv": "", "c.xls": ""},
            "'b.csv': No rows.*not read 'c.xls'",
        ),
        ({"a.csv": csv(), "b.csv": csv() + "1,,i0,sad\n"}, "empty in row 74 of b"),
        ({}, "holds no file"),
        (csv(OWN_RATERS), "--where task=mood"),
        (csv(rating=["a, b", "b, a", "a, c"] * 24), "several answers"),
        ("// May\n" + lines(RECORDS), "cannot be read as JSON.*line 1"),
        (csv(rating=[f"i0:{k};i1:{k}" for k in range(72)]), "packed in one field"),
        (csv(BY_ITEM, rater=BY_ITEM["rater"].str[1:]), "several answers"),
        (lines(RECORDS)[:-5], "cannot be read as JSON.*line 72"),
        ('[{"item": 1, "rating": 1, "rating": 2}]', "key 'rating' twice"),
        ("[" * 100_000, "32 levels of nesting"),
        ('{"a":' * 40 + "1" + "}" * 40, "32 levels of nesting"),
    ],
    ids=lambda value: value if len(str(value)) < 50 else "",
)
def test_a_fault_is_told(run, files, message):
    assert re.search(message, run(files, "")[1])


def test_lists_that_cannot_be_paired_are_refused(run):
    uneven = csv(BY_ITEM, rater=BY_ITEM["rater"].str[1:])
    assert "row 2, column 'rater' is not as long" in run(uneven, "--layout lists")[1]
    record = {"item": 1, "a": [{"who": 1}, {"who": 2}], "b": [{"y": 1}, {"y": 2}]}
    assert "separate lists" in run(lines([record]), "--rater a.who --rating b.y")[1]


def test_files_can_be_listed_or_matched_and_give_the_order(write, tmp_path):
    names = {"1.csv": "day2.csv", "2.csv": "day10.csv"}
    paths = [write(text, names[name]) for name, text in each("day", csv).items()]
    for source in (paths, [*paths, paths[0]], tmp_path / "day*.csv"):
        frame = read_ratings(source, order="file").to_frame()
        days = frame.sort_values("order", kind="stable")
        assert days["rating"].tolist() == STUDY["rating"].tolist()


def test_sheets_are_joined_and_escapes_are_undone(run, tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        for day, part in STUDY.groupby("day"):
            part = part.assign(rating=part["rating"] + "_x000D_" * (day - 1))
            part.to_excel(book, sheet_name=f"Round {day}", index=False)
    data, advice = (
        (tmp_path / "book.xlsx").read_bytes(),
        '--sheet "Round 1" --sheet "Round 2"',
    )
    assert advice in run(data, "")[1]
    for flags in (advice, "--sheet Round* --order sheet"):
        assert run(data, flags) == (pytest.approx(RETEST), "")


def test_a_float32_on_an_edge_goes_to_the_bin_above(write):
    table = pd.DataFrame({"item": 1, "rating": np.float32([0.7, 0.69])})
    for source in (table, write(table.to_parquet())):
        assert read_ratings(source, bins=[0, 0.7, 1]).y.tolist() == [2, 1]
    assert read_ratings(table).labels == [0.69, 0.7]


def test_the_limit_is_on_what_gzip_unpacks_to(write, monkeypatch):
    monkeypatch.setitem(LIMITS, "bytes", 1000)
    with pytest.raises(ValueError, match="limit of 1,000 bytes"):
        read_ratings(write(gzip.compress(csv().encode())))


def test_warnings_about_a_folder_are_raised_in_python(write, tmp_path):
    write(csv(), "a.csv"), write("", "b.csv")
    with pytest.warns(CPMWarning, match="'b.csv': No rows"):
        read_ratings(tmp_path)


JOINED = BY_ITEM.drop(columns="day").assign(rater=BY_ITEM["rater"].str.join(";"))
IN_BRACES = ["{" + ",".join(map(str, votes)) + "}" for votes in CODES.reshape(6, 12).T]


@pytest.mark.parametrize(
    "export",
    [
        csv(JOINED, rating=JOINED["rating"].str.join(",")),
        lines(JOINED.to_dict("records")),
        csv(JOINED, rating=IN_BRACES),
        csv(
            JOINED, item="so, " + JOINED["item"], rating=JOINED["rating"].str.join(",")
        ),
    ],
    ids=["two signs", "typed beside joined", "SQL arrays", "items with commas"],
)
def test_each_column_of_lists_may_be_written_its_own_way(run, export):
    assert run(export, "--layout lists") == (pytest.approx(RETEST), "")


def test_a_name_with_a_comma_is_not_split_in_silence(run):
    pairs = STUDY.groupby(["rater", "item"], as_index=False).agg(list)
    export = csv(pairs, rater=pairs["rater"] + ", J.")
    assert "'ann, J.' was read as two ids" in run(export, "--layout lists")[1]


def test_extra_headers_are_found_in_files_joined_end_to_end(run):
    wide = WIDE.unstack()
    export = qualtrics(wide[:2]) + qualtrics(wide[2:])
    flags = "--rater ResponseId --layout items --pattern {item}_t{order}"
    assert "--skip-rows 2 3 7 8;" in run(export, flags)[1]
    assert run(export, flags + " --skip-rows 2 3 7 8") == (pytest.approx(RETEST), "")


def test_one_question_over_many_items_is_an_extra_header(run):
    header, rows = csv(WIDE.reset_index("rater")).split("\n", 1)
    export = f"{header}\nWho{',Mood?' * 12}\n{rows}"
    assert "--skip-rows 2;" in run(export, "--layout items")[1]


def uneven_votes():
    rng = np.random.default_rng(0)
    return rng.multinomial(rng.integers(3, 40, 50), rng.dirichlet([0.6] * 4, 50))


@pytest.mark.parametrize(
    "votes",
    [
        pd.DataFrame(uneven_votes()),
        pd.DataFrame(uneven_votes() * np.tile([[1], [10]], (25, 1))),
        pd.DataFrame([[4, None, None, None], [1, 3, None, None], [2, None, 1, 1]] * 4),
        VOTES[WORDS] / 6,
        pd.get_dummies(STUDY["rating"]),
    ],
    ids=[
        "uneven totals",
        "very uneven totals",
        "no zeros",
        "shares",
        "true or false for each class",
    ],
)
def test_other_forms_of_votes_are_not_taken_for_raters(votes):
    votes = votes.add_prefix("c")
    with pytest.raises(ValueError, match="layout='counts'.*continuous=True"):
        read_ratings(votes, layout="raters", rating=list(votes))
    obeyed = read_ratings(votes, layout="raters", rating=list(votes), continuous=True)
    assert obeyed.y.sum() == pytest.approx(votes.sum().sum())


def test_raters_who_agree_on_a_long_scale_are_not_taken_for_votes():
    rng = np.random.default_rng(0)
    ratings = rng.integers(0, 60, (50, 1)) + rng.integers(0, 40, (50, 4))
    assert not read_ratings(pd.DataFrame(ratings), layout="raters").warnings


def test_classes_with_idle_zeros_name_their_columns():
    table = pd.DataFrame({"item": [1, 1, 2], "rating": [1, 0.5, -1]})
    proba = {
        "item": [1, 2],
        "p_1.0": [0.7, 0],
        "p_-1.0": [0, 0.9],
        "p_0.50": [0.3, 0.1],
    }
    scored = read_ratings(table).with_predictions(pd.DataFrame(proba))
    assert scored["y_proba"][[-1, 0.5, 1]].iloc[0].tolist() == [0, 0.3, 0.7]


def test_false_is_not_merged_with_a_rating_of_zero(run):
    skipped = {"rater": "ann", "item": "i0", "rating": False}
    export = lines([*STUDY.assign(rating=CODES).to_dict("records"), skipped])
    assert "--missing False" in run(export, "")[1]
    assert run(export, "--missing False")[0] == pytest.approx(RETEST)


def test_a_sheet_with_a_renamed_column_is_not_lost_in_silence(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        for rater, part in STUDY.groupby("rater"):
            names = ["item", "label" if rater == "cy" else "rating"]
            part[["item", "rating"]].to_excel(book, sheet_name=rater, header=names)
    with pytest.warns(CPMWarning, match="sheets 'cy' lack some of the columns"):
        read_ratings(path, rater="sheet")
