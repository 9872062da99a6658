import numpy as np
import pytest
from matplotlib.figure import Figure
from pytest import approx
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from skcpm import CPMClassifier, make_cpm_scorer, metrics, plot
from skcpm.model_selection import ItemKFold


@pytest.fixture
def ax():
    figure = Figure()
    yield figure.gca()
    figure.draw_without_rendering()


def row_names(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def test_the_brier_bars_stack_up_to_the_score(study, ax):
    uniform = np.full_like(study.proba, 0.2)
    report = metrics.cpm_report(study.target, uniform, **study.ids)
    bars = plot.BrierSplitDisplay.from_report({r"$\frac{": report}, ax=ax).bars_
    ends = [bar[0].get_x() + bar[0].get_width() for bar in bars.values()]
    assert ends == approx([1 - report.true_cp, 1 - report.between_rater_cp, 0.8])
    assert row_names(ax) == [r"$\frac{"]


def test_a_negative_part_is_drawn_and_not_clipped(ax):
    y = [[0, 0], [1, 1]] * 10 + [[0, 1], [1, 0]] * 10 + [[0, 1]] * 2
    display = plot.BrierSplitDisplay.from_predictions(y, [0.5] * 42, ax=ax)
    (bar,) = display.bars_["model_error"]
    assert bar.get_width() == approx(20 / 42 - 0.5)
    assert bar.get_hatch()


def test_the_curves_cross_at_the_matched_temperature(ax):
    logits, y = 3 * np.log([[0.8, 0.2]] * 10), [0] * 8 + [1] * 2
    display = plot.TemperatureDisplay.from_logits(logits, y, items=[0] * 10, ax=ax)
    assert display.temperature == approx(3)
    for name in ("cross_cp", "pred_cp"):
        assert np.interp(3, *display.lines_[name].get_data()) == approx(0.68)
    assert display.true_cp == approx(58 / 90)


def test_training_curves_show_the_history(study, ax):
    model = make_pipeline(CPMClassifier(max_epochs=4, **study.columns))
    model.fit(study.data, study.target)
    lines = plot.TrainingCurveDisplay.from_estimator(model, true_cp=0.5, ax=ax).lines_
    assert list(lines["pred_cp"].get_ydata()) == [
        e["pred_cp"] for e in model[0].history_
    ]
    with pytest.raises(TypeError, match="no history_"):
        plot.TrainingCurveDisplay.from_estimator(DummyClassifier().fit([[0]], [0]))


def test_raters_are_drawn_most_reliable_first(ax):
    y = [[0, 0], [1, 1], [0, 1]] * 10 + [[0, 0], [1, 1]] * 15
    ids = {"raters": ["b"] * 30 + ["a"] * 30, "items": range(60)}
    for report in (
        metrics.reliability_report(y, **ids),
        metrics.cpm_report(y, [0.5] * 60, **ids),
    ):
        display = plot.RaterDisplay.from_report(report, ax=ax)
        assert row_names(ax) == ["a", "b"]
        assert list(display.artists_["true_cp"].get_xdata()) == approx([1, 2 / 3])
    with pytest.raises(ValueError, match="no table of raters"):
        plot.RaterDisplay.from_report(metrics.reliability_report(y))


def test_a_search_shows_each_weight_at_its_best(study, ax):
    search = GridSearchCV(
        CPMClassifier(random_state=0, **study.columns),
        {"w": [100, 0], "max_epochs": [1, 10]},
        cv=ItemKFold(2, item_column="item"),
        scoring=make_cpm_scorer("neg_epsilon", **study.columns),
        refit=False,
    ).fit(study.data, study.target)
    display = plot.WeightSearchDisplay.from_search(search, ax=ax)
    best = search.cv_results_["mean_test_score"].reshape(2, 2).max(axis=0)
    assert list(display.line_.get_ydata()) == approx(-best[::-1])
    assert ax.get_ylabel() == "Held-out epsilon"


def test_a_comparison_is_drawn_from_its_reference(ax):
    models = {"coin": [0.5] * 40, "oracle": [0, 1] * 20}
    report = metrics.compare_predictions([0, 1] * 20, models)
    display = plot.ComparisonDisplay.from_report(report, reference="coin", ax=ax)
    assert row_names(ax) == ["coin", "oracle"]
    assert list(display.errorbar_[0].get_xdata()) == [0, -0.5]
    assert ax.get_xlabel().startswith("Brier score")
