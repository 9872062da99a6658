"""What a checkpoint must say of its training, so that a later fit can resume it.

skorch stores the history beside the weights, so the record goes in each epoch's row.
"""

from pathlib import Path
from typing import Any, NamedTuple

from skorch import NeuralNet
from skorch.callbacks import Freezer, LoadInitState, TrainEndCheckpoint
from skorch.history import History


class Origin(NamedTuple):
    """The choices of a fit that its weights depend on."""

    seed: int  # Draws the validation folds.
    folds: str  # A hash of which member leaves out which item.
    strength: str | None
    doublings: int = 0  # Of the length; see `length`.


def origin_to_resume(net: NeuralNet, *, seeded: bool) -> Origin | None:
    """Return the origin of the checkpoint that `net` will load, if there is one.

    One from before 0.3.0 does not record it, and must be resumed with the seed that made it.
    """
    for _, callback in net.callbacks_:
        if not isinstance(callback, LoadInitState):
            continue
        saved = callback.checkpoint
        if isinstance(saved, TrainEndCheckpoint):
            saved = saved.checkpoint_
        if saved.f_history_ is None or not Path(saved.f_history_).exists():
            continue
        last = History.from_file(saved.f_history_)[-1]
        if "origin" in last:
            return Origin(**last["origin"])
        if not seeded:
            raise ValueError(
                "The checkpoint does not record which items were left out, so a new draw "
                "would validate on items that it has learned. Set random_state to the "
                "integer that it was trained with, or set validation_fraction=0."
            )
    return None


def check_same_folds(origin: Origin, folds: str) -> None:
    """Refuse to validate on items that the checkpoint may have been trained on."""
    if origin.folds != folds:
        raise ValueError(
            "The checkpoint was trained on other items or left out other ones, so this fit "
            "could validate on items that it has learned. Give the same items, groups, "
            "n_members and validation_fraction, or set validation_fraction=0. To train a "
            "fitted model on new data and keep its temperature, use warm_start=True."
        )


def frozen_names(net: NeuralNet) -> list[str]:
    """Return the names of the parameters that do not train."""
    return [name for name, p in net.get_all_learnable_params() if not p.requires_grad]


def freeze_again(net: NeuralNet, epoch: dict[str, Any]) -> None:
    """Redo what a `Freezer` had done by `epoch`. It acts only once, in an earlier one."""
    frozen = epoch.get("frozen", [])
    named = [pair for pair in net.get_all_learnable_params() if pair[0] in frozen]
    for _, callback in net.callbacks_:
        if isinstance(callback, Freezer):
            for _, parameter in callback.filter_parameters(callback.patterns, named):
                parameter.requires_grad_(False)
