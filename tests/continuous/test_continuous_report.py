import tracemalloc
import warnings
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from skcpm.exceptions import CPMWarning
from skcpm.metrics import compare_predictions, continuous_report, load_report
from skcpm.plot import BrierSplitDisplay, RaterDisplay, save_html


def report(study, model=None, **options):
    ids = {"raters": study["rater"], "items": study["item"]}
    return continuous_report(study["y"], model and study[model], **ids, **options)


def by_hand(study, model):
    cells = study.assign(error=(study["y"] - study[model]) ** 2).groupby(
        ["item", "rater"]
    )
    noise, mse = cells["y"].var().mean(), cells["error"].mean().mean()
    signal = cells["y"].mean().var() - noise * (1 / cells.size()).mean()
    return {
        "noise": noise,
        "mse": mse,
        "epsilon": mse - noise,
        "r2_ceiling": signal / (signal + noise),
        "r2": 1 - mse / (signal + noise),
        "explained": 1 - (mse - noise) / signal,
    }


def mean_squares(wide):
    """Those of the rows, within rows, of the columns, and of the two-way residuals."""
    n, k = wide.shape
    rows, columns = k * wide.mean(1).var(ddof=1), n * wide.mean(0).var(ddof=1)
    within = wide.var(1, ddof=1).mean()
    return rows, within, columns, (n * within - columns) / (n - 1)


def test_the_worked_example():
    with pytest.warns(CPMWarning, match="only 1 item"):
        found = continuous_report([[1, 3]], [5])
    assert (found.mse, found.noise, found.epsilon, found.r2) == (10, 2, 8, None)


def test_an_uneven_design_follows_the_formulas(sliders):
    study = sliders.sample(frac=0.7, random_state=0)
    found, expected = report(study, "shared"), by_hand(study, "shared")
    assert {k: getattr(found, k) for k in expected} == pytest.approx(expected)
    assert found.rater_differences + found.epsilon_shared == pytest.approx(
        found.epsilon
    )


@pytest.mark.parametrize("measure", ["epsilon", "r2_ceiling", "explained"])
def test_an_interval_is_that_of_leaving_out_each_item(sliders, measure):
    study = sliders.query("item < 32 and rater < 3")
    left = [by_hand(study[study["item"] != i], "shared")[measure] for i in range(32)]
    half = stats.t.ppf(0.975, 31) * np.sqrt(31 * np.var(left))
    low, high = report(study, "shared").interval(measure)
    assert (high - low) / 2 == pytest.approx(half, rel=1e-3)


def test_the_ceiling_is_the_one_way_icc(sliders):
    wide = sliders["y"].to_numpy().reshape(80, 12)
    rows, within, *_ = mean_squares(wide)
    icc = (rows - within) / (rows + 11 * within)
    assert continuous_report(wide).r2_ceiling == pytest.approx(icc)


def test_the_ceiling_between_crossed_raters_allows_for_their_offsets(sliders):
    once = sliders.query("session == 0")
    wide = once["y"].to_numpy().reshape(80, 6)
    rows, _, columns, rest = mean_squares(wide)
    found = report(once)
    assert found.settings["agreement"] == "between_raters"
    assert found.signal == pytest.approx(np.cov(wide.T)[np.triu_indices(6, 1)].mean())
    icc = (rows - rest) / (rows + 5 * rest + 6 * (columns - rest) / 80)
    assert found.r2_ceiling == pytest.approx(icc)


def test_the_noise_between_raters_is_half_their_squared_difference(sliders):
    cells = sliders["y"].to_numpy().reshape(80, 6, 2)
    squares = [
        (cells[:, a, :, None] - cells[:, b, None]) ** 2
        for a, b in combinations(range(6), 2)
    ]
    between = report(sliders, agreement="between_raters")
    assert between.noise == pytest.approx(np.mean(squares) / 2)
    assert report(sliders).between_rater_noise == pytest.approx(between.noise)


def test_a_note_gives_the_interval_for_new_raters_if_it_is_wider(sliders):
    once = sliders.query("session == 0")
    with pytest.warns(CPMWarning, match="only 6 raters"):
        low, high = report(once, "shared", cluster="both").epsilon_interval
    assert f"epsilon is {low:.1f} to {high:.1f}" in report(once, "shared").notes[0]
    assert not report(sliders, "shared").notes


def test_every_layout_gives_one_result(sliders):
    study = sliders.drop(index=range(1, 300, 2))
    wide = study.pivot_table("y", ["item", "rater", "shared"], "session").reset_index()
    options = {"y_pred": wide["shared"], "items": wide["item"], "raters": wide["rater"]}
    expected = report(study, "shared").to_frame()
    for found in (
        continuous_report(wide[[0, 1]], **options),
        continuous_report(wide[0], y_retest=wide[1].astype("Float64"), **options),
    ):
        pd.testing.assert_frame_equal(found.to_frame(), expected)


@pytest.mark.parametrize(("factor", "shift"), [(1e-4, 0), (1e5, 0), (-1, 1e8)])
def test_the_unit_changes_nothing_else(sliders, factor, shift):
    columns = ["y", "own"]
    moved = sliders.assign(**{k: sliders[k] * factor + shift for k in columns})
    first, second = report(sliders, "own"), report(moved, "own")
    assert second.epsilon == pytest.approx(first.epsilon * factor**2, rel=1e-5)
    assert second.interval("r2_ceiling") == pytest.approx(first.interval("r2_ceiling"))
    assert second.rater_differences is None
    assert "of 0.000." not in str(second)


def test_without_retests_a_model_that_knows_the_rater_gets_bounds(sliders):
    once = sliders.query("session == 0")
    found, disagreement = report(once, "own"), once.groupby("item")["y"].var().mean()
    mse = ((once["y"] - once["own"]) ** 2).mean()
    assert (found.epsilon, found.noise) == (None, None)
    assert found.epsilon_bounds == pytest.approx((0, mse))
    assert found.personalisation_gain == pytest.approx(disagreement - mse)


def test_with_no_pairs_there_is_a_score_but_no_ceiling(sliders):
    with pytest.raises(ValueError, match="No rating is repeated.*per repeat.$"):
        continuous_report(sliders["y"])
    with pytest.warns(CPMWarning, match="No rating is repeated"):
        found = continuous_report(sliders["y"], sliders["own"])
    assert found.r2 == pytest.approx(1 - found.mse / sliders["y"].var())


def test_each_subgroup_and_rater_is_measured_on_its_own_rows(sliders):
    found = report(sliders, "shared", by=sliders["x"] > 0)
    expected = by_hand(sliders[sliders["x"] > 0], "shared")
    row = found.tables["by"].set_index("subgroup").loc[True]
    assert row[["epsilon", "r2"]].tolist() == pytest.approx(
        [expected["epsilon"], expected["r2"]]
    )
    third = by_hand(sliders.query("rater == 3"), "shared")
    row = found.tables["raters"].loc[3, ["noise", "epsilon"]]
    assert row.tolist() == pytest.approx([third["noise"], third["epsilon"]])


def test_drift_shows_in_the_noise_by_lag():
    y = np.random.default_rng(0).normal(size=(200, 3)).cumsum(axis=1)
    with pytest.warns(CPMWarning, match="closest repeats is 0.[0-9]+ lower"):
        found = continuous_report(y, items=range(200), raters=["a"] * 200)
    far = np.mean((y[:, 2] - y[:, 0]) ** 2) / 2
    assert found.tables["lags"]["noise"][1] == pytest.approx(far)


def test_duplicated_rows_are_not_taken_for_perfect_raters(sliders):
    once = sliders[sliders["session"] == 0].round()
    twice = report(pd.concat([once, once], ignore_index=True))
    assert twice.noise == pytest.approx(once.groupby("item")["y"].var().mean())
    assert "duplicated_rows" in [finding.code for finding in twice.findings]


def test_equal_repeats_at_an_end_or_on_a_coarse_scale_are_no_copies(sliders):
    for y in (sliders["y"].clip(lower=55), (sliders["y"] / 25).round()):
        with warnings.catch_warnings(action="ignore"):
            assert "exactly equal" not in str(report(sliders.assign(y=y)).warnings)


def test_a_shift_between_sessions_is_noticed(sliders):
    y = sliders["y"] - 10 * sliders["session"]
    shift = -y.groupby(sliders["session"]).mean().diff()[1]
    words = f"{shift:.3g} lower on average.* adds about {shift**2 / 2:.1f} to the noise"
    with pytest.warns(CPMWarning, match=words):
        report(sliders.assign(y=y), order=sliders["session"])


def test_heavy_tails_are_noticed():
    rng = np.random.default_rng(0)
    y = rng.normal(0, 9, (300, 1)) + rng.standard_t(3, (300, 2))
    with pytest.warns(CPMWarning, match="heavy tails"):
        continuous_report(y)


@pytest.mark.filterwarnings("ignore:The noise has heavy tails")
@pytest.mark.parametrize("codes", [[-99], [998, 999], [-99, 999]])
def test_a_code_for_no_answer_is_noticed(sliders, codes):
    study = sliders.copy()
    study.loc[: len(codes) - 1, "y"] = codes
    with pytest.raises(ValueError, match=f"except for {', '.join(map(str, codes))}\\."):
        report(study)


@pytest.mark.parametrize(("slope", "word"), [(0.01, "another"), (-1, "a reversed")])
def test_predictions_on_another_scale_are_noticed(sliders, slope, word):
    with pytest.raises(ValueError, match=f"on {word} scale"):
        report(
            sliders.assign(own=50 + slope * (sliders["own"] - 50) - 49 * (slope > 0)),
            "own",
        )


def test_a_model_that_saw_the_ratings_is_noticed(sliders):
    seen = sliders.groupby(["item", "rater"])["y"].transform("mean")
    with pytest.warns(CPMWarning, match="Epsilon is below 0"):
        report(sliders.assign(seen=seen), "seen")


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([["low", 1], [2, 3]], {}, "numbers on a continuous scale, but has 'low'"),
        ([[np.inf, 1], [2, 3]], {}, "infinity"),
        ([[1, 2], [3]], {}, "numbers on a continuous scale"),
        (pd.to_datetime(["2020", "2021"]), {}, "numbers on a continuous scale"),
        ([[None, np.nan]], {}, "no ratings"),
        ([[1, 2], [2, 3]], {"y_pred": [1]}, "1 values, but y has 2"),
        ([[1, 2], [2, 3]], {"y_pred": [1, None]}, "missing in row 1"),
        ([[1, 2], [2, 3]], {"y_pred": np.eye(2)}, "one value per row"),
        ([[1, 2], [2, 3]], {"weights": "linear"}, "weights is for classes"),
        ([[1, 2], [2, 3]], {"from_counts": True}, "from_counts is for classes"),
    ],
)
def test_bad_input_is_refused(y, options, message):
    with pytest.raises(ValueError, match=message):
        continuous_report(y, **options)


def test_constant_ratings_have_no_ceiling():
    with pytest.warns(CPMWarning, match="no noise at all"):
        found = continuous_report(np.full((40, 2), 0.1), np.zeros(40))
    with pytest.warns(CPMWarning, match="no noise at all"):
        alone = continuous_report(np.full((40, 2), 0.1))
    assert (found.noise, found.r2_ceiling, found.mse) == (0, None, pytest.approx(0.01))
    assert "all alike" in str(alone)


def test_memory_does_not_grow_with_the_number_of_distinct_values():
    y = np.random.default_rng(0).normal(size=20_000)
    tracemalloc.start()
    continuous_report(y, items=np.arange(20_000) // 4, raters=np.arange(20_000) % 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 * y.nbytes


def compare(study, **options):
    models = {name: study[name] for name in ("shared", "own")}
    ids = {"raters": study["rater"], "items": study["item"]}
    return compare_predictions(study["y"], models, continuous=True, **ids, **options)


def test_regressors_are_compared_in_pairs(sliders):
    found = compare(sliders, by=sliders["rater"] < 3)
    shared, own = by_hand(sliders, "shared"), by_hand(sliders, "own")
    assert found.best == "own"
    assert found.noise == pytest.approx(own["noise"])
    assert found.to_frame().loc["shared", "epsilon"] == pytest.approx(shared["epsilon"])
    lead = shared["mse"] - own["mse"]
    assert found.differences().loc["shared", "estimate"] == pytest.approx(lead)
    assert found.tables["by"]["minus_best"].mean() == pytest.approx(lead)


@pytest.mark.parametrize("sessions", [1, 2])
@pytest.mark.parametrize("make", [report, lambda study: report(study, "own"), compare])
def test_a_report_is_saved_and_shown_whole(sliders, tmp_path, make, sessions):
    found = make(sliders[sliders["session"] < sessions])
    for suffix in ("json", "md", "tex", "csv"):
        found.save(tmp_path / f"report.{suffix}")
    assert load_report(tmp_path / "report.json") == found
    text = str(found) + found.methods()
    assert not any(word in text for word in ("Brier", "True-CP", "class", "None"))
    assert text.isascii()


def test_the_figures_hold_the_reports_numbers(sliders, tmp_path):
    from matplotlib.figure import Figure

    found, alone = report(sliders, "shared"), report(sliders)
    parts = BrierSplitDisplay.from_report(found, ax=Figure().gca()).parts
    assert parts.sum(axis=1).item() == pytest.approx(by_hand(sliders, "shared")["mse"])
    display = BrierSplitDisplay.from_report(alone, ax=Figure().gca())
    assert display.parts["signal"].item() == alone.signal
    table = RaterDisplay.from_report(found, ax=Figure().gca()).table
    assert table["noise"].is_monotonic_increasing
    save_html(compare(sliders), tmp_path / "page.html")
    assert "The mean squared error, split" in (tmp_path / "page.html").read_text()


def test_the_noise_of_the_faces(real_data):
    faces = pd.read_csv(real_data / "feed_faces" / "ratings.csv")
    for name, noise in (("valence", 0.05686), ("arousal", 0.09592)):
        assert report(faces.assign(y=faces[name])).noise == pytest.approx(
            noise, abs=5e-6
        )
