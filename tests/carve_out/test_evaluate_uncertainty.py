import pickle

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from scipy import stats
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, KFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from skcpm import RatingEncoder
from skcpm.datasets import make_carve_out_toy
from skcpm.exceptions import CPMWarning
from skcpm.metrics import load_report
from skcpm.model_selection import CarveOutSearchCV, CarveOutSplit, evaluate_uncertainty
from skcpm.plot import CarveOutDisplay, GainDisplay, save_html
from skcpm.uncertainty import UncertaintyCalibrator, UncertaintyEstimator

X, Y = make_carve_out_toy(1500, wavelength=2, random_state=0)
CV = CarveOutSplit(2, n_balls=4, keep=0.02, random_state=0)
TREES = UncertaintyEstimator(ExtraTreesClassifier(4), random_state=0)

# Eight balls are too few to show a signal; test_verdict.py tests that warning.
pytestmark = pytest.mark.filterwarnings("ignore:The best of .* shows no signal")


class Nearest(ClassifierMixin, BaseEstimator):
    """The nearest row's label, doubted by `sign` times the distance to it."""

    fits = None  # A test may put a list here, to see the rows of every fit.

    def __init__(self, sign=1):
        self.sign = sign

    def fit(self, X, y):
        if self.sign is None:
            raise RuntimeError("no sign")
        self.X_, self.y_, self.classes_ = np.asarray(X), np.asarray(y), np.unique(y)
        if self.fits is not None:
            self.fits.append(self.X_)
        return self

    def _distances(self, X):
        return np.linalg.norm(np.asarray(X)[:, None] - self.X_, axis=2)

    def predict(self, X):
        return self.y_[self._distances(X).argmin(axis=1)]

    def predict_uncertainty(self, X):
        return self.sign * self._distances(X).min(axis=1)


@pytest.fixture(scope="module")
def report():
    return evaluate_uncertainty({"near": Nearest(), "trees": TREES}, X, Y, cv=CV)


def test_scores_match_the_protocol_done_by_hand(report):
    parts = []
    for train, test, aug in CV.split_with_aug(X):
        before, after = (Nearest().fit(X[rows], Y[rows]) for rows in (train, aug))
        right = [1.0 * (m.predict(X[test]) == Y[test]) for m in (before, after)]
        parts.append(
            [right[0], right[1] - right[0], before.predict_uncertainty(X[test])]
        )
    right, gain, u = np.hstack(parts)
    expected = {
        "accuracy": right.mean(),
        "mean_gain": gain.mean(),
        "correlation": stats.pearsonr(gain, u)[0],
        "spearman": stats.spearmanr(gain, u)[0],
        "constant_squared_error": gain.var(),
        "skill": 1 - np.mean((u - gain) ** 2) / gain.var(),
    }
    assert report.scores.loc["near", [*expected]].to_dict() == pytest.approx(expected)
    assert report.splits.loc[("near", 1), "mean_gain"] == pytest.approx(
        parts[1][1].mean()
    )
    assert report.to_frame().loc[("near", "accuracy"), "value"] == right.mean()
    assert f"{gain.mean():.3f} [" in pickle.loads(pickle.dumps(report)).details()


def test_with_equal_balls_the_interval_is_students_t_on_their_means():
    cv = CarveOutSplit(2, n_balls=5, keep=0, test_size=0.5, random_state=0)
    report = evaluate_uncertainty(Nearest(), X, Y, cv=cv, confidence_level=0.9)
    means = report.predictions.groupby("ball")["gain"].mean()
    assert len(means) == 10
    expected = stats.t.interval(0.9, 9, means.mean(), stats.sem(means))
    ends = report.to_frame().loc[("Nearest", "mean_gain"), ["low", "high"]]
    assert ends.tolist() == pytest.approx(expected)


def test_a_ball_that_is_carved_again_counts_once():
    cv = CarveOutSplit(3, centers=[[1, 2]], radius=1.5, keep=0, random_state=0)
    report = evaluate_uncertainty(Nearest(), X, Y, cv=cv)
    assert report.low.isna().all(axis=None)
    assert "[" not in str(report)


def test_both_fits_share_their_seeds():
    class Guess(Nearest):
        def __init__(self, random_state=None):
            self.sign, self.random_state = 1, random_state

        def predict(self, X):
            return np.random.default_rng(self.random_state).integers(2, size=len(X))

    with pytest.warns(CPMWarning, match="'Guess' is NaN: the gain is the same"):
        assert not evaluate_uncertainty(Guess(), X, Y, cv=2).predictions["gain"].any()


@pytest.mark.parametrize("backend", ["threading", "loky"])
@pytest.mark.filterwarnings("ignore:The gain does not rise")
def test_a_seed_gives_the_same_result_on_any_backend(backend):
    bootstrap = UncertaintyEstimator(
        DecisionTreeClassifier(max_features=1), n_samples=3
    )
    cv = CarveOutSplit(2, n_balls=4, keep=0)

    def run(n_jobs):
        raw = clone(bootstrap).set_params(n_jobs=n_jobs)
        model = UncertaintyCalibrator(raw, cv=cv, n_jobs=n_jobs, random_state=0)
        options = {"cv": cv, "n_jobs": n_jobs, "random_state": 3}
        search = CarveOutSearchCV(raw, {"n_samples": [2, 3]}, **options).fit(X, Y)
        rows = evaluate_uncertainty(raw, X, Y, **options).predictions
        calibrated = model.fit(X, Y).predict_uncertainty(X)
        return rows, [*search.cv_results_["mean_test_score"], *calibrated]

    serial = run(None)
    with joblib.parallel_config(backend):
        parallel = run(2)
    pd.testing.assert_frame_equal(serial[0], parallel[0])
    assert np.array_equal(serial[1], parallel[1])


def test_calibrating_changes_no_gain_even_where_only_the_calibrator_is_seeded():
    calibrated = UncertaintyCalibrator(
        UncertaintyEstimator(ExtraTreesClassifier(4)), cv=CV
    )
    calibrated.set_params(random_state=0, estimator__random_state=None)
    models = {"short cut": calibrated, "in full": make_pipeline(calibrated)}
    rows = evaluate_uncertainty(models, X, Y, cv=CV, random_state=0).predictions
    first, second = (part["gain"].tolist() for _, part in rows.groupby("model"))
    assert first == second


@pytest.fixture
def rated():
    frame = pd.DataFrame(np.tile(X[:500], (2, 1)), columns=["a", "b"])
    frame["item"] = [f"item {j:03}" for j in range(500)] * 2
    frame["rater"] = np.repeat(["ann", "bo"], 500)
    return frame, np.tile(Y[:500], 2)


@pytest.mark.parametrize("form", [pd.DataFrame, pl.from_pandas])
def test_ids_named_by_one_model_keep_items_whole_and_stay_from_the_others(rated, form):
    frame, y = rated
    aware = make_pipeline(RatingEncoder("rater", "item"), TREES)
    report = evaluate_uncertainty(
        {"aware": aware, "blind": Nearest()}, form(frame), y, cv=CV
    )
    assert report.dropped_columns == {"aware": [], "blind": ["item", "rater"]}
    assert "blind did not get the id columns 'item', 'rater'" in str(report)
    alone = evaluate_uncertainty({"blind": Nearest()}, X[:500], Y[:500], cv=CV)
    assert (
        report.scores.loc["blind", "mean_gain"]
        == alone.scores.loc["blind", "mean_gain"]
    )


@pytest.mark.parametrize("where", ["outside", "in the inner cv"])
@pytest.mark.filterwarnings("ignore:The gain does not rise|The correlation of")
def test_inner_carving_keeps_items_whole_wherever_they_are_named(
    rated, where, monkeypatch
):
    monkeypatch.setattr(Nearest, "fits", [])
    ids = {"rater_column": "rater", "item_column": "item"}
    model = UncertaintyCalibrator(
        Nearest(), cv=CarveOutSplit(1, **({} if where == "outside" else ids))
    )
    outer = ids if where == "outside" else {}
    evaluate_uncertainty(make_pipeline(model), *rated, cv=1, random_state=0, **outer)
    assert len(Nearest.fits) == 6
    for rows in Nearest.fits:
        assert set(np.unique(rows, axis=0, return_counts=True)[1]) == {2}


@pytest.mark.filterwarnings("ignore:The gain does not rise|The correlation of")
def test_inner_carving_keeps_items_whole_after_an_encoder_drops_them(
    rated, monkeypatch
):
    monkeypatch.setattr(Nearest, "fits", [])
    model = make_pipeline(
        RatingEncoder("rater", "item"), UncertaintyCalibrator(Nearest(), cv=1)
    )
    evaluate_uncertainty(model, *rated, cv=1, random_state=0)
    for rows in Nearest.fits:
        assert set(np.unique(rows[:, :2], axis=0, return_counts=True)[1]) == {2}


@pytest.mark.parametrize("dtype", ["string", "category", object])
def test_a_missing_label_is_never_a_class(dtype):
    y = pd.Series(np.array(["a", "b"])[Y], dtype=dtype).mask(np.arange(len(Y)) == 7)
    with pytest.raises(ValueError, match=r"y is missing .* row 7"):
        evaluate_uncertainty(Nearest(), X, y)


@pytest.mark.parametrize(
    ("estimators", "options", "message"),
    [
        (DecisionTreeClassifier(), {}, "has no predict_uncertainty"),
        ([Nearest()], {}, "dict from names"),
        (FrozenEstimator(Nearest().fit(X, Y)), {}, "FrozenEstimator"),
        (Nearest(), {"cv": KFold()}, "cv must be a CarveOutSplit"),
        (
            Nearest(),
            {"cv": CarveOutSplit(test_size=1)},
            "no gain to measure. Lower test_size",
        ),
        (
            Nearest(),
            {"cv": CarveOutSplit(item_column=0), "item_column": 1},
            "give only one",
        ),
        (Nearest(np.nan), {"cv": 1}, "uncertainty must hold finite"),
    ],
)
def test_bad_input_names_the_fix(estimators, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        evaluate_uncertainty(estimators, X, Y, **options)


def test_search_picks_by_gain_and_agrees_with_the_report(report):
    search = CarveOutSearchCV(Nearest(), {"sign": [-1, 1]}, cv=CV).fit(X, Y)
    by_split = report.splits.loc["near", "correlation"]
    results = pd.DataFrame(search.cv_results_)
    assert search.best_params_ == {"sign": 1}
    assert search.best_score_ == pytest.approx(by_split.mean())
    assert results["rank_test_score"].tolist() == [2, 1]
    assert results["split1_test_score"].tolist() == pytest.approx(
        [-by_split[1], by_split[1]]
    )
    assert results["low_test_score"][1] == report.low.loc["near", "correlation"]
    assert len(search.best_estimator_.X_) == len(X)
    assert not hasattr(search, "predict_proba")


def test_search_has_what_grid_search_has_and_reaches_into_pipelines():
    model = make_pipeline(StandardScaler(), TREES)
    grid = [{"uncertaintyestimator__measure": ["entropy"]}, {"standardscaler": [None]}]
    ours = CarveOutSearchCV(model, grid, cv=CV, scoring="accuracy").fit(X, Y)
    stock = GridSearchCV(model, grid, cv=CV, error_score="raise").fit(X, Y)
    assert set(stock.cv_results_) <= set(ours.cv_results_)
    for key in ("params", "param_standardscaler", "mean_test_score", "std_test_score"):
        assert list(map(str, ours.cv_results_[key])) == list(
            map(str, stock.cv_results_[key])
        )
    assert (ours.best_index_, ours.n_splits_) == (stock.best_index_, stock.n_splits_)
    assert np.array_equal(ours.predict_proba(X), stock.predict_proba(X))
    assert ours.predict_uncertainty(X).shape == Y.shape


@pytest.mark.parametrize(
    "scoring", ["neg_eece", "neg_squared_error", "skill", lambda g, u: -u.max()]
)
def test_every_scoring_takes_higher_as_better(scoring):
    search = CarveOutSearchCV(Nearest(), {"sign": [50, 1]}, cv=CV, scoring=scoring)
    assert search.fit(X, Y).best_params_ == {"sign": 1}


@pytest.mark.filterwarnings("ignore:The gain does not rise")
def test_nested_searches_and_calibrators_fit_only_on_the_rows_handed_in(monkeypatch):
    monkeypatch.setattr(Nearest, "fits", [])
    model = UncertaintyCalibrator(Nearest(), cv=CV)
    search = CarveOutSearchCV(model, {"n_bins": [2]}, cv=CV, scoring="neg_eece")
    outer = [(np.arange(1200), np.arange(1200, 1500))]
    cross_validate(search, X, Y, cv=outer, error_score="raise")
    assert set(np.concatenate(Nearest.fits)[:, 0]) == set(X[:1200, 0])


def test_failures_raise_unless_asked_not_to_and_never_win():
    search = CarveOutSearchCV(Nearest(), {"sign": [None, 0, -1]}, cv=CV)
    with pytest.raises(RuntimeError, match="no sign"):
        search.fit(X, Y)
    search.set_params(error_score=np.nan)
    with (
        pytest.warns(CPMWarning, match="rank last"),
        pytest.warns(CPMWarning, match="no sign"),
    ):
        assert search.fit(X, Y).best_params_ == {"sign": -1}
    with pytest.raises(ValueError, match="1 of 1 candidates have a NaN score"):
        search.set_params(param_grid={"sign": [0]}).fit(X, Y)


def test_refit_may_choose_or_be_skipped():
    search = CarveOutSearchCV(
        Nearest(), {"sign": [-1, 1]}, cv=CV, refit=lambda results: 0
    )
    assert search.fit(X, Y).best_estimator_.sign == -1
    with pytest.raises(NotFittedError, match="refit=True"):
        search.set_params(refit=False).fit(X, Y).predict(X)


def test_gain_display_draws_the_bins_of_the_eece(report):
    ax = Figure().gca()
    display = GainDisplay.from_report(report, name="near", n_bins=2, ax=ax)
    rows = report.predictions.query("model == 'near'")
    halves = rows.groupby(rows["uncertainty"] > rows["uncertainty"].median())
    expected = halves[["uncertainty", "gain"]].mean().to_numpy()
    assert display.line_.get_xydata() == pytest.approx(expected)
    assert (display.interval[:, 0] < display.gain).all()
    assert (
        GainDisplay.from_report(report, name="trees", ax=ax).reference_
        is display.reference_
    )
    by_bin = display.plot(x="bin", ax=Figure().gca())
    assert by_bin.reference_.get_ydata() == pytest.approx(expected[:, 0])
    with pytest.raises(ValueError, match="'near', 'trees'"):
        GainDisplay.from_report(report, ax=ax)


@pytest.mark.parametrize("n_features", [1, 2, 4])
def test_carve_out_display_draws_the_split_and_no_circles_in_a_projection(n_features):
    x = np.hstack([X, X**2])[:, :n_features]
    display = CarveOutDisplay.from_splitter(CV, x, Y, split=1, ax=Figure().gca())
    display.figure_.draw_without_rendering()
    carving = list(CV.carve(x))[1]
    assert sum(len(dots.get_offsets()) for dots in display.train_) == len(carving.train)
    if n_features > 2:
        assert not display.ax_.patches
    else:
        assert np.array_equal(
            display.test_.get_offsets()[:, :n_features], x[carving.test]
        )
        assert [circle.radius for circle in display.balls_] == carving.radii.tolist()


@pytest.mark.parametrize("names", [["a", "=b"], [7, ("b", 0.5)]])
def test_a_saved_report_opens_whole(names, tmp_path):
    models = dict(zip(names, [Nearest(), Nearest(sign=0)], strict=True))
    with pytest.warns(CPMWarning, match="uncertainty is the same"):
        report = evaluate_uncertainty(models, X, Y, cv=CV, n_bins=np.int64(4))
    report.save(tmp_path / "report.json")
    loaded = load_report(tmp_path / "report.json")
    assert loaded == report
    assert "uncertainty is the same" in loaded.warnings[0]
    assert loaded.scores.index.tolist() == [*loaded.dropped_columns] == names
    assert loaded.predictions["model"].unique().tolist() == names
    assert loaded.predictions["correct"].dtype == bool
    assert np.isnan(loaded.scores["correlation"].iloc[1])
    assert loaded.interval("correlation", names[1]) is None
    assert "4 quantile bins" in loaded.methods()


def test_a_report_has_tables_and_a_page(report, tmp_path):
    report.save(tmp_path / "scores.csv")
    table = pd.read_csv(tmp_path / "scores.csv", index_col=["model", "score"])
    pd.testing.assert_frame_equal(table, report.to_frame())
    low, high = report.interval("mean_gain", "near")
    save_html(report, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert page.count("<img") == 2
    assert f"[{low:.3f}, {high:.3f}]" in page
