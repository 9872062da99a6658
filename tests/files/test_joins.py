"""Features and predictions reach the ratings by id, whatever the order of the rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skcpm.datasets import read_ratings
from skcpm.exceptions import CPMWarning
from skcpm.metrics import epistemic_error

# The cells [no, no], [no, yes] and [yes].
RATINGS = "item,rating,size\n1,no,5\n1,no,5\n2,no,6\n2,yes,6\n3,yes,7\n"
NO = [0.5, 0.5, 0.9, 0.9, 0.7]
LOG = np.log


@pytest.fixture
def ratings(write):
    return read_ratings(write(RATINGS))


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("item,no,yes\n3,.7,.3\n1,.5,.5\n2,.9,.1\n", {}),
        ("Item;P_Yes;P_No\n3.0;0,3;0,7\n1.0;0,5;0,5\n2.0;0,1;0,9\n", {}),
        (
            "id,yes_prob,no_prob\n3,.3,.7\n1,.5,.5\n2,.1,.9\n",
            {"item": "id", "proba": "*_prob"},
        ),
        ("item,p(no)\n3,.7\n1,.5\n2,.9\n2,.9\n", {"proba": "p(no)"}),
        (
            f"item,z_yes,z_no\n1,8,8\n2,0,{LOG(9)}\n3,{LOG(3)},{LOG(7)}\n",
            {"logits": "z*"},
        ),
        (f"item,no\n1,0\n2,{LOG(9)}\n3,{LOG(7 / 3)}\n", {"logits": "no"}),
        (
            "item,model,no,yes\n1,x,1,0\n1,y,.5,.5\n2,y,.9,.1\n3,y,.7,.3\n",
            {"where": {"model": "y"}},
        ),
    ],
)
def test_stored_predictions_give_the_error_worked_out_by_hand(
    write, ratings, text, options
):
    scored = ratings.with_predictions(write(text, "p.csv"), **options)
    assert_allclose(scored.y_proba["no"], NO)
    assert epistemic_error(**scored) == pytest.approx(0.5 - 2 * 1.3 / 3 + 1.9 / 3)


def test_predictions_can_lie_beside_the_ratings(write):
    path = write("t1,t2,p1,p2\n1,1,.5,.5\n1,2,.9,.1\n2,,.7,.3\n")
    scored = read_ratings(path, rating="t*").with_predictions()
    assert epistemic_error(**scored) == pytest.approx(0.8 / 3)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (
            "item,s1,s2,s3\n1,no,No,yes\n2,yes,yes,\n3,no,yes,pass\n",
            {"samples": "s*", "missing": ["pass"]},
        ),
        (
            "item,say\n1,no\n2,yes\n3,no\n1,no\n2,yes\n3,yes\n1,yes\n",
            {"samples": "say"},
        ),
        ("item,n_yes,n_no\n1,1,2\n2,2,\n3,1,1\n", {"sample_counts": "n_*"}),
        (
            "item,a,b,c\n1,no,no,yes\n1,no,no,yes\n2,yes,yes,\n3,no,yes,\n",
            {"samples": "*"},
        ),
    ],
)
def test_sampled_answers_are_counted_by_id(write, ratings, text, options):
    counts = ratings.with_predictions(write(text, "p.csv"), **options)["y_pred_counts"]
    assert counts.to_dict("list") == {"no": [2, 2, 0, 0, 1], "yes": [1, 1, 2, 2, 1]}


def test_predictions_are_matched_by_rater_and_by_date_where_they_have_them(write):
    path = write(
        "rater,item,day,rating\nr,a,2024-01-01,0\nr,a,2024-02-01,1\ns,a,2024-02-01,1\n"
    )
    ratings = read_ratings(path, order="day")
    by_rater = write("rater,item,p\ns,a,.2\nr,a,.1\n", "p.csv")
    assert ratings.with_predictions(by_rater, proba="p").y_proba[1].tolist() == [
        0.1,
        0.1,
        0.2,
    ]
    text = "rater,item,day,p\nr,a,2023-01-01,1\ns,a,2024-02-01,.3\n"
    text += "r,a,2024-02-01,.2\nr,a,2024-01-01,.1\n"
    by_day = ratings.with_predictions(write(text, "p.csv"), proba="p")
    assert by_day.y_proba[1].tolist() == [0.1, 0.2, 0.3]


def test_a_class_that_no_rater_chose_keeps_its_probability(write, ratings):
    text = "item,p_yes,p_maybe,p_no\n1,0,1,0\n2,0,1,0\n3,0,1,0\n"
    scored = ratings.with_predictions(write(text, "p.csv"))
    assert scored.labels == ["maybe", "no", "yes"]
    assert epistemic_error(**scored) == pytest.approx(0.5 - 0 + 1)


def test_columns_counted_from_zero_are_not_taken_for_classes_from_one(write):
    path = write("item,rating,p0,p1,p2\na,1,.1,.2,.7\na,2,.1,.2,.7\na,3,.1,.2,.7\n")
    with pytest.raises(ValueError, match=r"do not show which.*labels="):
        read_ratings(path).with_predictions(proba="p*")
    scored = read_ratings(path, labels=[1, 2, 3]).with_predictions(proba="p*")
    assert_allclose(scored.y_proba.loc[0, [1, 2, 3]], [0.1, 0.2, 0.7])


def test_one_column_for_a_negated_class_is_not_turned_round(write):
    path = write("item,rating,p_not_toxic\na,toxic,.9\na,not toxic,.9\n")
    scored = read_ratings(path).with_predictions(proba="p_not_toxic")
    assert scored.y_proba["not toxic"].tolist() == [0.9, 0.9]


def test_rounded_probabilities_are_rescaled_and_that_is_said(write):
    path = write("item,rating,a,b,c\nx,a,.33,.33,.33\nx,b,.33,.33,.33\n")
    scored = read_ratings(path).with_predictions(proba=["a", "b", "c"])
    assert_allclose(scored.y_proba, 1 / 3)
    assert "Rescaled" in scored.notes[-1]


def test_unmatched_rows_are_counted_and_named(write, ratings):
    path = write("item,no,yes\n1,.5,.5\n3,.7,.3\n9,1,0\n", "p.csv")
    with pytest.warns(CPMWarning, match=r"Left out 2 of 5 rows of ratings.*'2'"):
        scored = ratings.with_predictions(path)
    assert (scored.items.tolist(), scored.y.tolist()) == (
        [1, 1, 3],
        ["no", "no", "yes"],
    )
    assert scored.y_proba["no"].tolist() == [0.5, 0.5, 0.7]
    assert "p.csv: No rating matches 1 of its 3 rows, by item: '9'." in scored.notes
    assert len(ratings.y) == 5


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("no,yes\n2,-1", {}, "2 in row 2, column 'no'.*logits="),
        ("no,yes\n.5,", {}, "no value in row 2, column 'yes'"),
        ("no,yes\n.5,.2", {}, "row 2 add up to 0.7"),
        ("no,yes\n50%,50%", {}, "'50%' in row 2.* not a number"),
        ("no,yes\n-inf,-inf", {"logits": "*"}, "a logit is a number"),
        ("a,b\n.5,.5", {}, "No columns are named for the classes"),
        ("a,b\n.5,.5", {"proba": "*"}, "do not show which"),
        ("p_no,p_yes,q_no,q_yes\n1,0,0,1", {}, "Several sets"),
        ("p\n.5", {"proba": "p"}, "either of 'no', 'yes'"),
        ("no,yes\n1,0", {"item": "*"}, "one column for each of 'item'"),
        ("say\nno", {"samples": "say"}, "fewer than two samples.*row 2"),
        ("a,b\nno,perhaps", {"samples": "*"}, "'perhaps' in row 2.*missing="),
    ],
)
def test_doubtful_predictions_are_refused_with_their_row(
    write, ratings, text, options, message
):
    header, row = text.split("\n")
    path = write(
        f"item,{header}\n" + "".join(f"{i},{row}\n" for i in (1, 2, 3)), "p.csv"
    )
    with pytest.raises(ValueError, match=f"^p.csv: .*{message}"):
        ratings.with_predictions(path, **options)


def test_ids_that_lost_their_zeros_are_asked_about(write):
    path, items = (
        write("item,rating\n07,1\n07,2\n10,1\n"),
        write("item,x\n7,1\n10,2\n", "i.csv"),
    )
    with pytest.raises(
        ValueError, match=r"'7' where the ratings have '07'.*match_ids="
    ):
        read_ratings(path).with_features(items)
    ratings = read_ratings(path, match_ids="loose").with_features(items)
    assert ratings.features["x"].tolist() == [1, 1, 2]


def test_features_are_the_numeric_columns_of_the_item_file_alone(write, ratings):
    path = write(
        ",item,name,x,odd\n0,3,c,0.3,TRUE\n1,2,b,0.2,FALSE\n2,1,a,0.1,TRUE\n", "i.csv"
    )
    joined = ratings.with_features(path)
    assert joined.features.to_dict("list") == {
        "x": [0.1, 0.1, 0.2, 0.2, 0.3],
        "odd": [1, 1, 0, 0, 1],
    }
    assert "i.csv: Not used, since they hold text or lists: 'name'." in joined.notes[-1]


def test_named_features_come_from_either_file(write, ratings):
    path = write("item,name,order,x\n3,c,1,0\n2,b,2,0\n1,a,3,0\n", "i.csv")
    frame = ratings.with_features(path, features=["name", "size", "order"]).to_frame()
    assert list(frame) == ["item", "rating", "name", "order_feature", "size"]
    assert frame.iloc[-1].tolist() == [3, "yes", "c", 1, 7]


def test_the_answer_cannot_be_a_feature(ratings):
    with pytest.raises(ValueError, match="must not be given"):
        ratings.with_features(features="rating")


def test_a_filter_applies_to_the_item_file_too(write):
    ratings = read_ratings(
        write("item,task,rating\n1,a,1\n1,b,2\n"), where={"task": "b"}
    )
    joined = ratings.with_features(write("item,task,x\n1,a,10\n1,b,20\n", "i.csv"))
    assert joined.features["x"].tolist() == [20]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("item,x\n1,1\n2,ca. 2\n3,3\n", "'ca. 2' in row 3, column 'x' is not a number"),
        ("item,x\n1,1\n2,inf\n3,3\n", "inf in row 3, column 'x'"),
        ("item,x\n1,1\n2,2\n3,3\n2,4\n", "Rows 3 and 5 have the same item"),
        ("item,x\na,1\nb,2\n", "No row matches"),
        ("id,x\n1,1\n", "no column 'item'"),
        ("item,x\n1,a\n2,b\n3,c\n", "no numeric column"),
    ],
)
def test_a_faulty_item_file_is_refused(write, ratings, text, message):
    with pytest.raises(ValueError, match=f"^i.csv: .*{message}"):
        ratings.with_features(write(text, "i.csv"))


@pytest.mark.parametrize(
    "large", ["1 234,5", "1\u202f234,5", "1.234,5", "1,234.5", "1'234.5"]
)
def test_a_feature_may_group_its_thousands(write, ratings, large):
    path = write(f"item;x\n1;{large}\n2;{large}\n3;7\n", "i.csv")
    assert ratings.with_features(path).features["x"].tolist() == [1234.5] * 4 + [7]


@pytest.mark.parametrize(
    ("classes", "column", "own"),
    [
        ((-1, 1), "p_-1", -1),
        ((0, 1), "p0", 0),
        ((0, 1), ".pred_0", 0),
        ((0, 1), "prob_class_0", 0),
        ((0, 1), "model_7", 1),
        ((0.5, 5), "p_0.5", 0.5),
    ],
)
def test_one_column_is_for_the_class_that_it_names(write, classes, column, own):
    path = write(f"item,rating,{column}\n" + "".join(f"a,{c},.9\n" for c in classes))
    assert read_ratings(path).with_predictions(proba=column).y_proba[own][0] == 0.9


def test_one_column_that_only_ends_in_a_class_is_asked_about(write):
    path = write("item,rating,p_not_toxic\na,toxic,.9\na,safe,.9\n")
    with pytest.raises(ValueError, match="could be for either"):
        read_ratings(path).with_predictions(proba="p_not_toxic")


def test_the_ratings_file_given_as_the_item_file_leaks_no_answer(write):
    path = write("rater,item,rating,x\nr,a,1,5\ns,a,2,5\n")
    with pytest.raises(ValueError, match="'rating' holds ratings"):
        read_ratings(path).with_features(path)


def test_samples_of_several_models_are_not_pooled_in_silence(write):
    ratings = read_ratings(write("item,rating\na,1\na,2\n"))
    path = write("item,model,say\na,x,1\na,y,2\n", "p.csv")
    assert (
        "whatever their 'model'"
        in ratings.with_predictions(path, samples="say").notes[-1]
    )


@pytest.mark.parametrize("columns", ["cnn_prob_no", "p_not_yes", "cnn_yes,neg"])
def test_a_column_is_not_placed_against_what_its_name_says(write, columns):
    names = columns.split(",")
    path = write(f"item,rating,{columns}\n" + f"a,no{',.5' * len(names)}\n")
    with pytest.raises(ValueError, match="Rename"):
        read_ratings(path, labels=["no", "yes"]).with_predictions(proba=names)


def test_a_0_in_the_name_of_a_lone_column_is_settled_by_labels(write):
    path = write("item,rating,model_0\na,0,.9\na,1,.9\n")
    with pytest.raises(ValueError, match="could be for either"):
        read_ratings(path).with_predictions(proba="model_0")
    scored = read_ratings(path, labels=[0, 1]).with_predictions(proba="model_0")
    assert scored.y_proba[1][0] == 0.9


def test_columns_counted_from_zero_do_not_add_a_class_0(write):
    # The scale may as well be 1 to 3, with 3 unused.
    path = write("item,rating,p0,p1,p2\na,1,.1,.2,.7\na,2,.1,.2,.7\n")
    with pytest.raises(ValueError, match=r"do not show which.*labels="):
        read_ratings(path).with_predictions(proba="p*")
    scored = read_ratings(path, labels=[1, 2, 3]).with_predictions(proba="p*")
    assert scored.y_proba[1][0] == 0.1


@pytest.mark.parametrize(
    ("header", "more"),
    [
        (".pred_no,.pred_yes,.pred_class", ",no"),
        ("p_no,p_yes,p_max", ",.9"),
        ("no_prob,yes_prob", ""),
        ("P(no),P(yes)", ""),
    ],
)
def test_columns_named_for_the_classes_are_found_unasked(write, ratings, header, more):
    rows = (f"{row}{more}\n" for row in ("1,.5,.5", "2,.9,.1", "3,.7,.3"))
    scored = ratings.with_predictions(write(f"item,{header}\n{''.join(rows)}", "p.csv"))
    assert scored.labels == ["no", "yes"]
    assert_allclose(scored.y_proba["no"], NO)


def test_ids_and_row_numbers_are_not_features_in_silence(write):
    rows = (f"{i},1,{i + 1},{7 * i},{i % 3},{i % 2}\n" for i in range(20))
    ratings = read_ratings(
        write("item,rating\n" + "".join(f"{i},1\n" for i in range(20)))
    )
    path = write("item,valid,X,stim_id,faceID,grid\n" + "".join(rows), "i.csv")
    with pytest.raises(ValueError, match=r"'X', 'stim_id', 'faceID'.*'valid', 'grid'"):
        ratings.with_features(path)
    assert not ratings.with_features(path, features="X").warnings


def test_a_feature_may_be_missing_in_every_copy_of_a_row():
    ratings = read_ratings(pd.DataFrame({"item": [1, 2], "rating": 0, "z": [5, 6]}))
    items = pd.DataFrame({"item": [1, 2, 2], "x": ["3", "NA", ""]})
    joined = ratings.with_features(items, features=["x", "z"])
    np.testing.assert_array_equal(joined.features, [[3, 5], [np.nan, 6]])
    assert "missing values: 'x'" in joined.notes[-1]
