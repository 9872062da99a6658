import numpy as np
import pytest

from skcpm.datasets import make_ratings
from skcpm.model_selection import ItemKFold


def items_by_fold(cv, X, **ids):
    return [set(X["item"].iloc[test]) for _, test in cv.split(X, **ids)]


def test_each_row_is_tested_once_and_no_item_is_on_both_sides(study):
    folds, item = (
        list(ItemKFold(item_column="item").split(study.data)),
        study.data["item"],
    )
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(len(item)))
    assert not any(set(item[train]) & set(item[test]) for train, test in folds)


def test_repeated_items_are_spread_evenly():
    items = np.r_[0:100, 0:50:5]
    for _, test in ItemKFold().split(items, items=items):
        assert (len(test), len(set(items[test]))) == (22, 20)


def test_raters_tell_repeats_from_a_larger_panel():
    # Every item has two rows, but only the first five have them from one rater.
    items, raters = np.repeat(range(50), 2), np.r_[[0] * 10, [0, 1] * 45]
    folds = ItemKFold().split(items, items=items, raters=raters)
    assert [(items[test] < 5).sum() for _, test in folds] == [2] * 5


def test_groups_stay_whole(study):
    groups = study.data["item"] // 8
    for train, test in ItemKFold(item_column="item").split(study.data, groups=groups):
        assert not set(groups[train]) & set(groups[test])


def test_folds_depend_on_the_seed_and_not_on_row_order(study):
    X, cv = study.data, ItemKFold(item_column="item")
    assert items_by_fold(cv, X) == items_by_fold(cv, X.sample(frac=1, random_state=0))
    seeded = [
        items_by_fold(ItemKFold(item_column="item", shuffle=True, random_state=s), X)
        for s in (1, 1, 2)
    ]
    assert seeded[0] == seeded[1] != seeded[2]


def test_items_are_never_guessed():
    with pytest.raises(ValueError, match="set item_column"):
        next(ItemKFold().split(np.zeros((10, 2))))


def test_too_few_items_are_refused():
    with pytest.raises(ValueError, match="5 folds of 3 items"):
        next(ItemKFold().split(np.zeros(9), items=[1, 2, 3] * 3))


@pytest.mark.parametrize(
    ("column", "error", "message"),
    [
        ("Item", ValueError, "not a column of X, which has 'rater', 'item'"),
        (99, ValueError, "only 37 columns"),
        (["item"], TypeError, "one column's name or position"),
    ],
)
def test_a_wrong_column_is_named(study, column, error, message):
    with pytest.raises(error, match=message):
        next(ItemKFold(item_column=column).split(study.data))


def test_a_simulated_study_is_as_described():
    study = make_ratings(random_state=1)
    sizes = study.data.groupby(["rater", "item"]).size()
    assert (sizes == 2).groupby("rater").sum().eq(30).all()
    assert np.square(study.proba).sum(axis=1).mean() == pytest.approx(0.55, abs=0.04)
    shares = np.bincount(study.target) / len(study.target)
    assert shares == pytest.approx(study.proba.mean(axis=0), abs=0.015)
    assert np.array_equal(study.target, make_ratings(random_state=1).target)
    sparse = make_ratings(20, 1000, retest_fraction=0, items_per_rater=7).data
    assert sparse.groupby("rater")["item"].nunique().eq(7).all()
