"""The command gives the figures that were measured, without skcpm, on real studies."""

import pandas as pd
import pytest

MEASURES = ("true_cp", "between_rater_cp", "chance")
BINS = "--bins 5 --bin-range -1 1"


@pytest.fixture
def report(skcpm, real_data):
    def report(command, study, flags="", **files):
        path = real_data / study / "ratings.csv"
        return skcpm(f"{command} --json", path, *flags.split(), **files).json()

    return report


@pytest.mark.parametrize(
    ("study", "flags", "figures"),
    [
        ("feed_faces", "", (0.5387, 0.393, 0.1469)),
        ("feed_faces", "--where session=1 session=2", (0.5197,)),
        ("feed_faces", "--where session=2 session=3", (0.5616,)),
        ("feed_faces", "--where session=1 session=3", (0.5347,)),
        ("feed_faces", f"--rating valence {BINS}", (0.5018,)),
        ("feed_faces", f"--rating arousal {BINS}", (0.4157,)),
        ("hwu_consistency", "--where task=anaphora", (0.805, 0.7535, 0.6391)),
        ("hwu_consistency", "--where task=entailment", (0.7788, 0.677, 0.4104)),
        ("hwu_consistency", "--where task=offensive", (0.7438, 0.6642, 0.6231)),
        ("hwu_consistency", "--where task=sentiment", (0.7262, 0.6142, 0.3663)),
        ("vot_categorisation", "--order trial", (0.8348, 0.8623, 0.5022)),
        ("vot_categorisation", "--item word vot", (0.8348, 0.8623, 0.5022)),
    ],
)
def test_reliability_gives_the_measured_figures(report, study, flags, figures):
    found = report("reliability", study, flags)
    assert [found[m] for m in MEASURES[: len(figures)]] == pytest.approx(
        figures, abs=5.1e-5
    )


def test_four_tasks_in_one_file_are_not_pooled(skcpm, real_data):
    status, _, err = skcpm("reliability", real_data / "hwu_consistency" / "ratings.csv")
    assert status == 1
    assert "--where task=anaphora" in err


def test_the_one_missing_valence_is_named(report):
    found = report("reliability", "feed_faces", f"--rating valence {BINS}")
    assert found["design"]["n_ratings"] == 15935
    assert "with no rating" in found["warnings"][0]


def test_a_uniform_model_is_true_cp_less_a_seventh_from_the_ceiling(report, real_data):
    items = pd.read_csv(real_data / "feed_faces" / "items.csv")[["item"]]
    emotions = ["anger", "disgust", "fear", "happiness", "none", "sadness", "surprise"]
    logits = items.assign(**dict.fromkeys(emotions, 0.0)).to_csv(index=False)
    found = report("score", "feed_faces", "p.csv --logits *", p=logits)
    assert found["epsilon"] == pytest.approx(0.5387 - 1 / 7, abs=5e-5)


def test_the_faces_laid_out_by_rater_give_the_same_figures(skcpm, real_data):
    ratings = pd.read_csv(real_data / "feed_faces" / "ratings.csv")
    wide = ratings.pivot(index=["item", "session"], columns="rater", values="rating")
    line = "reliability r.csv --layout raters --order session --json"
    found = skcpm(line, r=wide.to_csv(sep=";")).json()
    assert [found[m] for m in MEASURES] == pytest.approx(
        [0.5387, 0.393, 0.1469], abs=5e-5
    )


def test_the_reliability_of_the_faces_fits_a_screen(skcpm, real_data):
    text = skcpm("reliability", real_data / "feed_faces" / "ratings.csv").out
    assert len(text.splitlines()) <= 30
    assert text.count("53.9%") == 1
