"""A refusal names the option that settles it, and obeying gives what the file was made from.

Other refusals are obeyed beside their subject, and those about exports in test_exports.py.
"""

import pandas as pd
import pytest

from skcpm._messages import Option, message_of, replace_options
from skcpm.datasets import read_ratings

pytestmark = pytest.mark.filterwarnings("ignore:Left out")
LONG = "rater,item,rating\nann,a,1\nbob,a,2\nann,b,3\nbob,b,3\n"
WIDE = "item,ann,bob\na,1,2\nb,3,3\n"
REPEATS = "item,t1,t2,day\na,1,2,x\nb,3,3,y\n"
RATERS = {"layout": "raters"}
ENDS = {"bins": 3, "bin_range": (1, 3)}


def with_column(text, name, values):
    lines = zip(text.splitlines(), [name, *values], strict=True)
    return "".join(f"{line},{value}\n" for line, value in lines)


def obey(read, wrong, change):
    """Check that the refusal names each option to change, and return the second reading."""
    with pytest.raises(ValueError, match=r"\w") as caught:
        read(**wrong)
    named = []
    replace_options(
        message_of(caught.value), lambda option: named.append(option) or option
    )
    assert change.keys() <= {
        option.name for option in named if isinstance(option, Option)
    }
    return read(**wrong | change)


# The file, the options that are refused, and what to change. None leaves an option out.
RATINGS = {
    "no such column": (LONG.replace("rating", "score"), {}, {"rating": "score"}),
    "another layout": (WIDE, {}, RATERS),
    "another separator": (LONG.replace(",", ":"), {}, {"sep": ":"}),
    "no separator": (LONG, {"sep": ",,"}, {"sep": ","}),
    "not JSON": ("{}," + LONG.replace("\n", "\n0,")[:-2], {}, {"sep": ","}),
    "another encoding": (
        LONG.replace("ann", "、あ").encode("shift_jis"),
        {},
        {"encoding": "shift_jis"},
    ),
    "a wrong encoding": (LONG, {"encoding": "utf-32"}, {"encoding": "utf-8"}),
    "a sheet of text": (LONG, {"sheet": "a"}, {"sheet": None}),
    "an empty header": ("\n" + LONG, {"header_row": 1}, {"header_row": 2}),
    "no row number": (LONG, {"header_row": "a"}, {"header_row": 1}),
    "a row past the end": (LONG, {"skip_rows": [9]}, {"skip_rows": None}),
    "two roles": (LONG, {"rater": "item"}, {"rater": "rater"}),
    "a column twice": (LONG, {"rating": ["rating"] * 2}, {"rating": "rating"}),
    "a class twice": (LONG, {"labels": [1, 2, 3, 3]}, {"labels": [1, 2, 3]}),
    "bins with no range": (LONG, {"bins": 3}, ENDS),
    "labels and bins": (LONG, ENDS | {"labels": [1, 2, 3]}, {"labels": None}),
    "past the bins": (LONG + "cy,b,9\n", ENDS, {"missing": [9]}),
    "a word on a slider": (
        LONG + "cy,b,?\n",
        {"continuous": True, "missing": []},
        {"missing": ["?"]},
    ),
    "no such value": (
        with_column(LONG, "k", "xxxx"),
        {"where": {"k": "y"}},
        {"where": {"k": "x"}},
    ),
    "no order": (with_column(LONG, "k", "pqrs"), {"order": "k"}, {"order": None}),
    "order beside repeats": (
        REPEATS,
        {"rating": "t*", "order": "day"},
        {"order": None},
    ),
    "a pattern and no layout": (WIDE, {"pattern": "{rater}"}, RATERS),
    "a pattern with no rater": (
        WIDE,
        RATERS | {"pattern": "{item}"},
        {"pattern": "{rater}"},
    ),
    "a pattern that fits none": (
        WIDE,
        RATERS | {"rating": "*", "pattern": "x{rater}"},
        {"pattern": "{rater}"},
    ),
    "no raters in a table of them": (WIDE, RATERS | {"rater": False}, {"rater": None}),
    "raters twice": (
        with_column(WIDE, "k", "xy"),
        RATERS | {"rater": "k", "rating": ["ann", "bob"]},
        {"rater": None},
    ),
    "a column of ids": (WIDE.replace("item", "name"), RATERS, {"item": "name"}),
    "a column of days": (with_column(WIDE, "day", "12"), RATERS, {"order": "day"}),
    "a rater called Day": (
        WIDE.replace("bob", "Day"),
        RATERS,
        {"rating": ["ann", "Day"]},
    ),
    "counts with no columns": (
        "item,1,2,3\na,1,1,0\nb,0,0,2\n",
        {"layout": "counts"},
        {"rating": "*"},
    ),
    "counts on a slider": (
        "item,1,2,3\na,1,1,0\nb,0,0,2\n",
        {"layout": "counts", "rating": "*", "continuous": True},
        {"continuous": False},
    ),
    "uneven lists": (
        REPEATS,
        {"layout": "lists", "rating": ["t1", "day"]},
        {"rating": "t*"},
    ),
    "a cross table's order": (
        "first,2,3\n1,1,0\n3,0,1\n",
        {"layout": "crosstab", "order": "first"},
        {"order": None},
    ),
}


@pytest.mark.parametrize(("text", "wrong", "change"), RATINGS.values(), ids=RATINGS)
def test_advice_on_the_ratings(write, text, wrong, change):
    ratings = obey(
        lambda **options: read_ratings(write(text), **options), wrong, change
    )
    assert ratings.to_frame()["rating"].tolist() == [1, 2, 3, 3]


def test_advice_on_what_the_values_are():
    def read(values, **columns):
        table = pd.DataFrame({"item": 1, "rating": values, **columns})
        return lambda **options: read_ratings(table, **options).y.tolist()

    assert obey(read(["1", "3", "1,3"]), {}, {"decimal": ","}) == [1, 3, 1.3]
    slider = [k / 7 for k in range(7)]
    assert obey(read(slider), {}, {"continuous": True}) == slider
    assert obey(read(slider), {}, {"labels": slider}) == slider
    assert obey(read(list("abcdefghi"), y=1), {}, {"rating": "y"}) == [1] * 9
    assert obey(read(list("abcdefghi")), {}, {"labels": list("abcdefghi")}) == list(
        "abcdefghi"
    )
    recoded = read(list("abcd") * 4, item=range(16), kind=list("xxyy") * 4)
    assert obey(recoded, {}, {"ignore": ["kind"]}) == list("abcd") * 4


def test_files_may_hold_repeats_and_not_raters(write):
    paths = [write(f"item,rating\na,{k}\n", f"{k}.csv") for k in (1, 2)]
    ratings = obey(
        lambda **options: read_ratings(paths, **options), {}, {"rater": False}
    )
    assert (ratings.y.tolist(), ratings.raters) == ([1, 2], None)


TABLE = pd.DataFrame({"rater": list("rs"), "item": list("ab"), "rating": ["no", "yes"]})
P = "a,.2,.8\nb,.9,.1\n"
BOTH = "item,no,yes,who\na,.2,.8,r\nb,.9,.1,s\na,1,0,s\n"
PREDICTIONS = {
    "no such item column": (f"id,no,yes\n{P}", {}, {"item": "id"}),
    "other ids": ("item,id,no,yes\n1,a,.2,.8\n2,b,.9,.1\n", {}, {"item": "id"}),
    "two item columns": (
        f"item,no,yes\n{P}",
        {"item": ["item", "no"]},
        {"item": "item"},
    ),
    "two rows of an item": (BOTH, {}, {"rater": "who"}),
    "two models": (
        BOTH.replace(",r\n", ",m\n").replace("1,s", "1,m"),
        {},
        {"where": {"who": "m"}},
    ),
    "an order that the ratings lack": (
        f"item,no,yes\n{P}",
        {"order": "no"},
        {"order": None},
    ),
    "two sets of columns": (
        "item,p_no,p_yes,q_no,q_yes\na,.2,.8,1,0\nb,.9,.1,1,0\n",
        {},
        {"proba": "p_*"},
    ),
    "two kinds": (f"item,no,yes\n{P}", {"proba": "*", "logits": "*"}, {"logits": None}),
    "a slider's option": (
        f"item,no,yes\n{P}",
        {"predicted": "no"},
        {"predicted": None},
    ),
    "a further class": (
        "item,no,yes,maybe\na,.1,.8,.1\nb,.9,.1,0\n",
        {"proba": ["no", "yes"]},
        {"proba": "*"},
    ),
    "counts": ("item,no,yes\na,2,8\nb,9,1\n", {}, {"sample_counts": "*"}),
    "samples that are no answers": (
        "item,s\n" + "a,no\n" + "a,yes\n" * 4 + "b,no\n" * 9 + "b,yes\nb,eh\n",
        {"samples": "s"},
        {"missing": ["eh"]},
    ),
}


@pytest.mark.parametrize(
    ("text", "wrong", "change"), PREDICTIONS.values(), ids=PREDICTIONS
)
def test_advice_on_predictions(write, text, wrong, change):
    ratings, path = read_ratings(TABLE), write(text)
    scored = obey(
        lambda **options: ratings.with_predictions(path, **options), wrong, change
    )
    found = scored.y_pred_counts if scored.y_proba is None else scored.y_proba
    assert (found["yes"] / found.sum(axis=1)).tolist() == pytest.approx([0.8, 0.1])


def test_advice_on_a_sliders_predictions():
    ratings = read_ratings(
        TABLE.assign(rating=[0.5, 2], x=[1, 3], z=0), continuous=True
    )
    scored = obey(ratings.with_predictions, {}, {"predicted": "x"})
    assert scored.y_pred["predicted"].tolist() == [1, 3]


@pytest.mark.parametrize(
    "other", [{"rating": 1}, {"z": ["inf", 1]}, {"stim_id": [7, 9]}, {}]
)
def test_advice_on_features(other):
    items = TABLE[["item"]].assign(x=[5, 6] if other else ["u", "v"], **other)
    joined = obey(
        lambda **o: read_ratings(TABLE).with_features(items, **o), {}, {"features": "x"}
    )
    assert joined.features["x"].tolist() == items["x"].tolist()
