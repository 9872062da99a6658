"""The three meanings of a scorer's sample_weight."""

import numpy as np
import pytest
from pytest import approx
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.class_weight import compute_sample_weight

from skcpm import RatingEncoder, make_cpm_scorer
from skcpm.datasets import make_ratings
from skcpm.exceptions import SplitError
from skcpm.metrics import cpm_scorers, epistemic_error
from skcpm.model_selection import ItemKFold

pytestmark = pytest.mark.filterwarnings("ignore:Cross-CP and Pred-CP are not matched")

STUDY = make_ratings(n_raters=6, n_items=50, retest_fraction=0.8, random_state=0)
X, y = STUDY.data, STUDY.target
MODEL = make_pipeline(RatingEncoder(), LogisticRegression(C=0.01)).fit(X, y)
VOTES = np.random.default_rng(0).integers(0, 5, len(y))
ROWS = np.repeat(np.arange(len(y)), VOTES)
BRIER, EPSILON = (
    make_cpm_scorer(f"neg_{name}", allow_seen_items=True)
    for name in ("brier", "epsilon")
)


@pytest.mark.parametrize(
    "options",
    [{}, {"agreement": "between_raters"}, {"average": "rater"}, {"weights": "linear"}],
)
@pytest.mark.filterwarnings("ignore::skcpm.exceptions.CPMWarning")
def test_counts_of_votes_score_as_a_row_for_each_vote_does(options):
    for scorer in cpm_scorers(allow_seen_items=True, **options).values():
        expected = scorer(MODEL, X.iloc[ROWS], y[ROWS])
        assert scorer(MODEL, X, y, sample_weight=VOTES) == approx(expected), scorer.name


@pytest.mark.filterwarnings("ignore::skcpm.exceptions.CPMWarning")
def test_a_regressors_scorer_takes_votes_too():
    model = make_pipeline(RatingEncoder(), Ridge()).fit(X, y)
    expected = EPSILON(model, X.iloc[ROWS], y[ROWS])
    assert EPSILON(model, X, y, sample_weight=VOTES) == approx(expected)


def test_weights_that_are_equal_within_cells_are_importances():
    weight = 0.5 + X["rater"]
    ids = {"raters": X["rater"], "items": X["item"], "sample_weight": weight}
    expected = epistemic_error(y, MODEL.predict_proba(X), **ids)
    assert EPSILON(MODEL, X, y, sample_weight=weight) == approx(-expected)


@pytest.mark.parametrize("repeats", [True, False])
def test_class_weights_are_left_out(repeats):
    rows = repeats | ~X.duplicated(["rater", "item"])
    weight = compute_sample_weight("balanced", y[rows])
    weighted = BRIER(MODEL, X[rows], y[rows], sample_weight=weight)
    assert weighted == BRIER(MODEL, X[rows], y[rows])


def test_fractions_of_votes_are_refused_only_where_pairs_are_needed():
    expected = BRIER(MODEL, X.iloc[ROWS], y[ROWS])
    assert BRIER(MODEL, X, y, sample_weight=VOTES / 7) == approx(expected)
    with pytest.raises(ValueError, match='fractions of a vote.*"neg_brier"'):
        EPSILON(MODEL, X, y, sample_weight=VOTES / 7)


def test_a_search_stops_on_fractions_of_votes():
    def scorer(model, X, y):
        return EPSILON(model, X, y, sample_weight=VOTES[X.index] / 7)

    with pytest.raises(SplitError, match="fractions of a vote"):
        GridSearchCV(MODEL, {}, cv=ItemKFold(2), scoring=scorer).fit(X, y)
