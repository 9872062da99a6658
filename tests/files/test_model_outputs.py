"""Predictions, answers and features in the shapes that models write them."""

import json

import numpy as np
import pandas as pd
import pytest

from skcpm.datasets import read_ratings
from skcpm.exceptions import CPMWarning

CLASSES = np.array(["neg", "neu", "pos"])
PROBA = np.random.default_rng(0).dirichlet([1, 1, 1], 12)
ITEMS = pd.DataFrame({"item": range(12)})


def ratings(classes=CLASSES, **options):
    return read_ratings(ITEMS.assign(rating=np.resize(classes, 12)), **options)


@pytest.fixture(params=["json", "csv", "parquet"])
def saved(request, write):
    def saved(**columns):
        table = ITEMS.assign(**columns)
        if request.param == "json":
            return write("\n".join(map(json.dumps, table.to_dict("records"))))
        is_csv = request.param == "csv"
        return write(table.to_csv(index=False) if is_csv else table.to_parquet())

    return saved


def test_a_list_follows_the_labels_even_if_they_are_its_places(saved):
    table = ratings([0, 1, 2], labels=[2, 1, 0])
    scored = table.with_predictions(saved(p=PROBA.tolist()), proba="p")
    np.testing.assert_allclose(scored.y_proba[[2, 1, 0]], PROBA)


def test_a_mapping_is_read_by_its_keys(saved):
    by_class = pd.DataFrame(PROBA, columns=CLASSES).iloc[:, ::-1].to_dict("records")
    scored = ratings().with_predictions(saved(p=by_class), proba="p")
    np.testing.assert_allclose(scored.y_proba, PROBA)


def test_scores_that_are_sorted_are_paired_with_their_labels(saved):
    order = np.argsort(-PROBA)
    scores = np.take_along_axis(PROBA, order, axis=1).tolist()
    path = saved(labels=CLASSES[order].tolist(), scores=scores)
    scored = ratings().with_predictions(path, proba="scores")
    np.testing.assert_allclose(scored.y_proba, PROBA)


def test_a_score_beside_a_label_is_the_confidence_in_that_label(saved):
    p = PROBA[:, 0]
    label = np.where(p > 0.5, "NO", "YES")
    path = saved(label=label, score=np.maximum(p, 1 - p))
    scored = ratings(["no", "yes"]).with_predictions(path, proba="score")
    assert "never below 0.5" in scored.notes[-1]
    np.testing.assert_allclose(scored.y_proba["no"], p)
    table = ratings(["no", "yes"], labels=["yes", "no"])
    scored = table.with_predictions(saved(label=label, score=p), proba="score")
    np.testing.assert_allclose(scored.y_proba["no"], p)


def test_a_list_of_samples_is_counted(saved):
    path = saved(said=[["pos", "neg", "pos"], ["neu", "neu"]] * 6)
    counts = ratings().with_predictions(path, samples="said").y_pred_counts
    assert counts.to_numpy().tolist() == [[1, 0, 2], [0, 2, 0]] * 6


def test_an_embedding_gives_a_feature_for_each_number(saved):
    path = saved(embedding=PROBA.tolist(), size=np.arange(12) ** 2)
    assert "name it in features=" in ratings().with_features(path).notes[-1]
    features = ratings().with_features(path, features="embedding").features
    np.testing.assert_allclose(features, PROBA)


def test_lists_in_the_ratings_own_file_can_be_read_again(saved):
    table = read_ratings(saved(rating=[0, 1, 2] * 4, p=PROBA.tolist()))
    for _ in range(2):
        np.testing.assert_allclose(table.with_predictions(proba="p").y_proba, PROBA)
        np.testing.assert_allclose(table.with_features(features="p").features, PROBA)


def test_a_judges_whole_reply_gives_its_answer(saved):
    replies = [{"verdict": str(word), "why": "It reads so."} for word in [*CLASSES] * 4]
    answers = ratings().with_answers(saved(reply=replies), answers="reply").answers
    assert answers.to_numpy().ravel().tolist() == [*CLASSES] * 4


def test_a_class_that_looks_missing_is_one_in_any_case():
    table = ratings(["yes", "N/A"], labels=["yes", "N/A"])
    assert table.with_answers(ITEMS.assign(gpt="n/a")).answers["gpt"].notna().all()


def test_a_setting_is_no_judge_and_one_that_refuses_is_named():
    shy = [1] + ["I cannot."] * 11
    file = ITEMS.assign(gpt=[1, 2, 3] * 4, temperature=1.0, shy=shy)
    with pytest.warns(CPMWarning, match="no answers from 'temperature', 'shy'"):
        assert list(ratings([1, 2, 3]).with_answers(file).answers) == ["gpt"]
