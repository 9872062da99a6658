import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from skcpm.model_selection import CarveOutSearchCV, CarveOutSplit
from skcpm.uncertainty import (
    EpistemicErrorEstimator,
    SparseGPClassifier,
    UncertaintyCalibrator,
    UncertaintyEstimator,
)


class PairedRows(EpistemicErrorEstimator):
    """scikit-learn's checks give no ids, so call each two rows one item."""

    def _check_training_data(self, X, y, **ids):
        given, data = super()._check_training_data(X, y, **ids)
        given.ids["items"] = np.arange(len(given.y)) // 2
        return given, data


# The checks fit on as few as ten rows, which twelve balls would use up.
CV = CarveOutSplit(1, n_balls=1, max_neighbors=4, test_size=0.5)
PAIR = UncertaintyEstimator(
    VotingClassifier(
        [("a", DecisionTreeClassifier()), ("b", GaussianNB())], voting="soft"
    )
)


@parametrize_with_checks(
    [
        SparseGPClassifier(n_inducing=10, max_iter=2),
        UncertaintyEstimator(ExtraTreesClassifier(2)),
        UncertaintyEstimator(DecisionTreeClassifier(), n_samples=5),
        UncertaintyCalibrator(PAIR, cv=CV),
        CarveOutSearchCV(PAIR, {"measure": ["entropy"]}, cv=CV, scoring="neg_eece"),
        PairedRows(LogisticRegression(), regressor=Ridge(), cv=2),
    ]
)
@pytest.mark.filterwarnings("ignore::skcpm.exceptions.CPMWarning")  # Of the tiny data.
def test_follows_sklearn_contract(estimator, check):
    check(estimator)
