import numpy as np
import pandas as pd
import pytest
import sklearn
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    ExtraTreesClassifier,
    RandomForestClassifier,
    VotingClassifier,
)
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import KFold
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from skcpm import CPMClassifier, RatingEncoder
from skcpm.datasets import make_carve_out_toy, make_ratings
from skcpm.exceptions import CPMWarning
from skcpm.model_selection import CarveOutSplit
from skcpm.uncertainty import (
    EpistemicErrorEstimator,
    UncertaintyCalibrator,
    UncertaintyEstimator,
)

X, Y = make_carve_out_toy(300, wavelength=4, random_state=0)
IDS = {"rater_column": "rater", "item_column": "item"}


class FixedDraws(DummyClassifier):
    def sample_proba(self, X, *, n_samples, random_state):
        return np.tile([[[1.0, 0.0]], [[0.25, 0.75]]], (1, len(X), 1))


class Recorder(ClassifierMixin, BaseEstimator):
    """Keeps what it was fitted on, and answers by who rates."""

    def fit(self, X, y, raters=None):
        self.X_, self.raters_, self.classes_ = X, raters, np.unique(y)
        return self

    def predict(self, X, raters=None):
        return np.zeros(len(X), int) if raters is None else np.asarray(raters) % 2


def entropy(*p):
    return -sum(share * np.log(share) for share in p)


@pytest.mark.parametrize(
    ("measure", "expected"),
    [
        ("expected_gain", (1 + 0.75) / 2 - 0.625),
        ("entropy", entropy(0.625, 0.375)),
        ("mutual_information", entropy(0.625, 0.375) - entropy(0.25, 0.75) / 2),
        ("variance", (1 + 0.25**2 + 0.75**2) / 2 - 0.625**2 - 0.375**2),
    ],
)
def test_measures_by_hand(measure, expected):
    model = UncertaintyEstimator(FixedDraws(), measure=measure).fit(X, Y)
    rows = np.zeros((5000, 2))  # Several chunks.
    assert model.predict_uncertainty(rows) == pytest.approx(np.full(5000, expected))


@pytest.mark.parametrize(
    "ensemble",
    [
        RandomForestClassifier(5, min_samples_leaf=3),
        ExtraTreesClassifier(5),
        BaggingClassifier(KNeighborsClassifier(2), max_samples=8, max_features=1),
        BaggingClassifier(RidgeClassifier(), 5),
        VotingClassifier(
            [("a", GaussianNB()), ("b", LogisticRegression())], voting="soft"
        ),
        make_pipeline(StandardScaler(), make_pipeline(RandomForestClassifier(5))),
    ],
)
def test_members_average_to_the_ensembles_own_prediction(ensemble):
    frame = pd.DataFrame(X, columns=["a", "b"])
    y = np.array(["z", "m", "a"])[Y + (X[:, 0] > 3)]
    model = UncertaintyEstimator(ensemble, measure="entropy", random_state=0).fit(
        frame, y
    )
    proba = model.estimator_.predict_proba(frame)
    expected = [entropy(*row[row > 0]) for row in proba]
    assert model.predict_uncertainty(frame) == pytest.approx(expected)
    assert np.array_equal(model.predict(frame), model.estimator_.predict(frame))


def test_a_frozen_forest_is_used_as_it_is():
    forest = RandomForestClassifier(5, random_state=0).fit(X, Y)
    model = UncertaintyEstimator(FrozenEstimator(forest), measure="variance").fit(
        X[:9], Y[:9]
    )
    votes = np.array([tree.predict(X) for tree in forest.estimators_])
    assert model.predict_uncertainty(X) == pytest.approx(2 * votes.var(axis=0))


@pytest.mark.parametrize("source", ["members", "dropout"])
def test_cpm_classifier_gives_members_and_dropout(source):
    study = make_ratings(4, 30, random_state=0)
    inner = CPMClassifier(**IDS, max_epochs=5, n_members=2, module__dropout=0.3)
    model = UncertaintyEstimator(inner, source=source, measure="variance", n_samples=6)
    spread = model.set_params(random_state=0).fit(study.data, study.target)
    spread = model.predict_uncertainty(study.data)
    assert (spread > 0).all()
    assert np.array_equal(spread, model.predict_uncertainty(study.data))
    if source == "members":
        first, second = model.estimator_.sample_proba(study.data)
        assert spread == pytest.approx(
            np.square(first - second).sum(axis=1) / 4, rel=1e-4
        )


@pytest.mark.parametrize("per_item", [1, 10])
def test_bootstrap_of_a_share_has_its_sampling_variance_by_item(per_item):
    items = np.repeat(np.arange(50), per_item)
    model = UncertaintyEstimator(DummyClassifier(), measure="variance", n_samples=300)
    model.set_params(random_state=0).fit(items[:, None], items % 2, items=items)
    assert model.predict_uncertainty([[0]]) == pytest.approx(2 * 0.25 / 50, rel=0.2)


@pytest.mark.parametrize("inner", [LogisticRegression(), RidgeClassifier()])
def test_resamples_that_lack_classes_are_aligned_by_label(inner):
    x, y = [[0], [1], [10], [20]], ["b", "b", "c", "a"]
    model = UncertaintyEstimator(inner, random_state=0).fit(x, y)
    assert {len(member.classes_) for member in model.estimators_} == {1, 2, 3}
    assert model.predict_proba(x).sum(axis=1) == pytest.approx(1)
    assert model.predict(x)[[0, 3]].tolist() == ["b", "a"]


def test_members_that_agree_have_exactly_no_uncertainty():
    model = UncertaintyEstimator(DummyClassifier(strategy="uniform"), n_samples=7)
    model.fit(X, np.arange(300) % 3)
    for measure in ("expected_gain", "mutual_information", "variance"):
        assert not model.set_params(measure=measure).predict_uncertainty(X).any()


@pytest.mark.parametrize(
    ("pass_ids", "columns"), [("auto", ["x"]), (True, ["x", "item"])]
)
def test_id_columns_are_withheld_from_an_estimator_that_names_none(pass_ids, columns):
    frame = pd.DataFrame({"x": X[:, 0], "item": [f"i{j // 2}" for j in range(300)]})
    model = UncertaintyEstimator(Recorder(), n_samples=2, item_column="item")
    model.set_params(pass_ids=pass_ids).fit(frame, Y)
    assert list(model.estimators_[0].X_.columns) == columns


@pytest.mark.parametrize("routing", [False, True])
def test_raters_given_as_an_array_reach_the_last_step(routing):
    raters = np.arange(300)
    with sklearn.config_context(enable_metadata_routing=routing):
        inner = Recorder().set_fit_request(raters=True) if routing else Recorder()
        model = UncertaintyEstimator(make_pipeline("passthrough", inner), n_samples=2)
        last = model.fit(X, Y, raters=raters).estimators_[0][-1]
        assert np.array_equal(last.X_, X[last.raters_])
        assert np.array_equal(model.predict(X, raters=raters), raters % 2)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (UncertaintyEstimator(AdaBoostClassifier(), source="members"), "bootstrap"),
        (UncertaintyEstimator(RandomForestClassifier(), source="dropout"), "offers no"),
        (UncertaintyEstimator(RandomForestClassifier(1)), "the model has one"),
        (UncertaintyEstimator(GaussianNB(), measure="doubt"), "measure must be one of"),
        (UncertaintyEstimator(FrozenEstimator(GaussianNB().fit(X, Y))), "Frozen"),
        (UncertaintyCalibrator(GaussianNB()), "Wrap it in .*UncertaintyEstimator"),
        (
            UncertaintyCalibrator(UncertaintyEstimator(GaussianNB()), cv=KFold()),
            "CarveOutSplit",
        ),
        (EpistemicErrorEstimator(GaussianNB()), "set item_column"),
        (EpistemicErrorEstimator(RidgeClassifier()), "no predict_proba"),
    ],
)
def test_bad_settings_name_the_fix(model, message):
    with pytest.raises((TypeError, ValueError), match=message):
        model.fit(X, Y).predict_uncertainty(X)


@settings(max_examples=12)
@given(
    seed=st.integers(0, 10**6),
    labels=st.sampled_from([[0, 1], [7, 3], ["yes", "no"], [True, False]]),
    inner=st.sampled_from([ExtraTreesClassifier(3), DecisionTreeClassifier()]),
    measure=st.sampled_from(
        ["expected_gain", "entropy", "mutual_information", "variance"]
    ),
)
@pytest.mark.filterwarnings("ignore:The gain does not rise")
def test_calibration_never_changes_predict_or_the_order(seed, labels, inner, measure):
    x, codes = make_carve_out_toy(400, random_state=seed)
    y = np.array(labels)[codes]
    raw = UncertaintyEstimator(inner, measure=measure, n_samples=3, random_state=seed)
    calibrated = UncertaintyCalibrator(raw, cv=1, random_state=seed).fit(x, y)
    raw.fit(x, y)
    assert np.array_equal(calibrated.predict(X), raw.predict(X))
    assert np.array_equal(calibrated.predict_proba(X), raw.predict_proba(X))
    order = raw.predict_uncertainty(X).argsort()
    assert (np.diff(calibrated.predict_uncertainty(X)[order]) >= -1e-15).all()


class Memory(ClassifierMixin, BaseEstimator):
    """Right where it has seen a feature value; its uncertainty is that value squared."""

    def fit(self, X, y):
        self.seen_, self.classes_ = np.unique(X[:, 0]), np.unique(y)
        return self

    def predict(self, X):
        return np.isin(X[:, 0], self.seen_).astype(int)

    def predict_uncertainty(self, X):
        return X[:, 0] ** 2


def test_calibration_recovers_a_known_curve():
    # Ball j loses all its training rows, and a share j/4 of its labels is learnable.
    x = np.repeat(np.arange(6.0), 2000)[:, None]
    y = (np.tile(np.arange(2000) % 4, 6) < x[:, 0]).astype(int)
    cv = CarveOutSplit(
        2, centers=[[0], [1], [2], [3], [4]], radius=0.5, keep=0, test_size=0.9
    )
    model = UncertaintyCalibrator(Memory(), cv=cv, random_state=0).fit(x, y)
    expected = [-1, -0.5, 0, 0.5, 1, 1]  # The answer turns from 0 to 1; flat beyond.
    assert model.predict_uncertainty(x[::2000]) == pytest.approx(expected, abs=0.02)


def test_constant_uncertainty_calibrates_to_a_constant_with_a_warning():
    model = UncertaintyCalibrator(UncertaintyEstimator(FixedDraws()), random_state=0)
    with pytest.warns(CPMWarning, match="does not rise"):
        model.fit(X, Y)
    assert np.ptp(model.predict_uncertainty(X)) == 0


def two_regions():
    """Rated twice, in every combination: p is (.5, .5) on the left and (1, 0) on the right."""
    pairs = np.array([[0, 0], [0, 1], [1, 0], [1, 1]] * 50 + [[0, 0]] * 200)
    item = np.repeat(np.arange(400), 2)
    frame = pd.DataFrame({"side": np.where(item < 200, "left", "right"), "item": item})
    return frame, pairs.ravel()


def test_epistemic_error_is_exact_where_the_ratings_show_p_exactly():
    frame, y = two_regions()
    model = EpistemicErrorEstimator(
        DummyClassifier(strategy="uniform"), item_column="item"
    )
    model.fit(frame, y)
    assert model.predict_uncertainty(frame.iloc[[0, -1]]) == pytest.approx([0, 0.5])
    assert model.epsilon_ == pytest.approx(0.25)


def test_epistemic_error_is_out_of_fold_and_tracks_known_p():
    x, _, p = make_carve_out_toy(3000, wavelength=4, return_proba=True, random_state=0)
    items = np.tile(np.arange(2000), 2)
    y = (np.random.default_rng(0).random(4000) < p[items, 1]).astype(int)
    for inner, least in [(KNeighborsClassifier(1), 0), (GaussianNB(), 0.5)]:
        model = EpistemicErrorEstimator(inner, random_state=0).fit(
            x[items], y, items=items
        )
        truth = np.square(model.predict_proba(x[2000:]) - p[2000:]).sum(axis=1)
        predicted = model.predict_uncertainty(x[2000:])
        assert predicted.mean() == pytest.approx(truth.mean(), abs=0.03)
        assert np.corrcoef(predicted, truth)[0, 1] > least


def test_epistemic_error_is_the_same_for_ids_in_columns_and_in_arrays():
    study = make_ratings(8, 50, retest_fraction=0.5, random_state=0)
    frame, y = study.data, study.target + 1
    model = EpistemicErrorEstimator(RandomForestClassifier(2), random_state=0)
    model.set_params(regressor=Ridge(solver="lsqr", tol=1e-12))
    expected = clone(model).set_params(**IDS).fit(frame, y).predict_uncertainty(frame)
    features, raters = frame[study.feature_names], frame["rater"].astype(str)
    model.fit(features, y, raters=raters, items=frame["item"])
    assert model.predict_uncertainty(features, raters=raters) == pytest.approx(expected)
    with pytest.raises(ValueError, match="needs them"):
        model.predict_uncertainty(features)
    matrix = sparse.csr_array(features)
    model.fit(matrix, y, raters=raters, items=frame["item"])
    assert model.predict_uncertainty(matrix, raters=raters) == pytest.approx(
        expected, abs=1e-4
    )


def test_epistemic_error_warns_of_few_repeats_and_of_unnamed_raters():
    study = make_ratings(5, 40, random_state=0)
    aware = make_pipeline(RatingEncoder(**IDS), GaussianNB())
    model = EpistemicErrorEstimator(aware, regressor=DummyRegressor())
    with pytest.warns(CPMWarning, match="Only 50 cells"):
        model.fit(study.data, study.target)
    with pytest.raises(ValueError, match="No cell is rated twice"):
        model.fit(study.data[:200], study.target[:200])
    model.set_params(estimator=GaussianNB(), rater_column=False)
    with (
        pytest.warns(CPMWarning, match="Only 40"),
        pytest.warns(CPMWarning, match="vary"),
    ):
        model.fit(study.data, study.target)


def test_a_network_of_one_member_is_bootstrapped():
    X, y = make_carve_out_toy(100, random_state=0)
    network = CPMClassifier(n_members=1, max_epochs=2)
    model = UncertaintyEstimator(
        network, measure="variance", n_samples=2, random_state=0
    )
    assert model.fit(X, y).predict_uncertainty(X).min() > 0
