from functools import partial

import pytest

from skcpm import CPMClassifier
from skcpm.datasets import make_ratings


@pytest.fixture
def study():
    """A small study: X has the columns rater, item, x0, x1 and x2."""
    study = make_ratings(n_raters=6, n_items=30, n_classes=3, random_state=0)
    return study.data.iloc[:, :5], study.target


@pytest.fixture
def plain():
    """Make a classifier that fits in a moment."""
    return partial(CPMClassifier, max_epochs=8, module__hidden=16, random_state=0)


@pytest.fixture
def quick(plain):
    """The same, for the columns of `study`."""
    return partial(plain, rater_column="rater", item_column="item")
