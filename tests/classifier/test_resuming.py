"""Checkpoints, frozen parameters and pickles lose nothing, and leak nothing."""

import json
import pickle

import pytest
import torch
from numpy.testing import assert_array_equal
from skorch.callbacks import Checkpoint, Freezer, LoadInitState, TrainEndCheckpoint
from skorch.exceptions import DeviceWarning


def resuming(folder, **options):
    saved = TrainEndCheckpoint(dirname=folder, **options)
    return [saved, LoadInitState(saved)]


def test_resuming_keeps_the_left_out_items_and_the_strength(study, quick, tmp_path):
    X, y = study
    callbacks = resuming(tmp_path, f_optimizer=None)
    first = quick(callbacks=callbacks, regularization="medium", max_epochs=40).fit(X, y)
    # With no learning, the same folds must give the same temperature.
    again = quick(callbacks=callbacks, random_state=None, lr=0, max_epochs=1)
    again.fit(X[::-1], y[::-1])
    assert 0.25 < first.temperature_ < 20
    assert again.temperature_ == pytest.approx(first.temperature_, rel=1e-4)
    assert (again.regularization_, again.n_iter_) == ("medium", 41)


def test_resuming_on_other_items_is_refused_until_none_are_left_out(
    study, quick, tmp_path
):
    X, y = study
    model, some = quick(callbacks=resuming(tmp_path)).fit(X, y), X["item"] > 2
    with pytest.raises(ValueError, match="trained on other items"):
        model.fit(X[some], y[some])
    assert model.set_params(validation_fraction=0).fit(X[some], y[some]).n_iter_ == 16


def test_an_earlier_releases_checkpoint_needs_its_seed(study, quick, tmp_path):
    model = quick(callbacks=resuming(tmp_path)).fit(*study)
    path = tmp_path / "train_end_history.json"
    path.write_text(path.read_text().replace('"origin"', '"other"'))
    with pytest.raises(ValueError, match="Set random_state"):
        model.set_params(random_state=None).fit(*study)
    assert model.set_params(random_state=0).fit(*study).n_iter_ == 16


def test_resuming_keeps_a_better_checkpoint(study, quick, tmp_path):
    saved = Checkpoint(dirname=tmp_path)
    history = quick(callbacks=[saved]).fit(*study).history_
    saved = Checkpoint(dirname=tmp_path, f_optimizer=None)
    worse = quick(callbacks=[saved, LoadInitState(saved)], max_epochs=1, lr=5)
    best = min(row["valid_loss"] for row in history)
    assert worse.fit(*study).history_[-1]["valid_loss"] > best
    assert json.loads((tmp_path / "history.json").read_text())[-1]["valid_loss"] == best


def test_frozen_raters_stay_frozen_when_one_is_added(study, quick):
    X, y = study
    model, old = quick(callbacks=[Freezer("rater_*")], warm_start=True), X["rater"] < 4
    before = model.fit(X[old], y[old]).net_.module_.rater_weight.clone()
    assert torch.equal(model.fit(X, y).net_.module_.rater_weight[:4], before)


def test_frozen_weights_stay_frozen_after_a_checkpoint(study, quick, tmp_path):
    model = quick(callbacks=[Freezer("weight1"), *resuming(tmp_path)])
    first, second = (model.fit(*study).net_.module_ for _ in range(2))
    assert torch.equal(first.weight1, second.weight1)
    assert not torch.equal(first.weight2, second.weight2)


def test_a_pickle_opens_on_its_device(study, quick):
    model = quick().fit(*study)
    model.net_.device = "meta"  # It stands for a GPU.
    module = pickle.loads(pickle.dumps(model)).net_.module_
    assert (module.weight1.device.type, module.generator.device.type) == ("meta", "cpu")


def test_a_pickle_opens_and_trains_on_without_its_device(study, quick):
    X, y = study
    model, stayed = quick().fit(X, y), quick().fit(X, y)
    model.device = model.net_.device = "cuda:99"
    with pytest.warns(DeviceWarning, match="opens on the CPU"):
        opened = pickle.loads(pickle.dumps(model))
    assert_array_equal(
        opened.partial_fit(X, y).predict_proba(X),
        stayed.partial_fit(X, y).predict_proba(X),
    )
