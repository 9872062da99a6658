"""What a scorer must know of the tool that calls it, which its arguments do not say."""

import inspect
from collections.abc import Iterator
from types import FrameType

from skcpm.exceptions import SplitError


class OrdinarySplitError(SplitError, ValueError):
    """A `SplitError` that no tool would hide, and that ``except Exception`` may catch."""


def stop_run(message: str) -> SplitError:
    """Return the error that reaches the user, whatever `error_score` is.

    It bypasses ``except Exception`` only where it must, since that hangs a
    ``multiprocessing.Pool`` and passes by the user's own handlers.
    """
    for frame in _calling_frames():
        has_option = "error_score" in frame.f_code.co_varnames
        if has_option and frame.f_locals.get("error_score", "raise") != "raise":
            return SplitError(message)
    return OrdinarySplitError(message)


def columns_get_shuffled() -> bool:
    """Tell whether the caller is ``permutation_importance``.

    No score shows it: shuffled ids look like a study of another design. The tool's first
    call, for the baseline, is never in a worker.
    """
    names = (frame.f_code.co_name for frame in _calling_frames())
    return "permutation_importance" in names


def _calling_frames() -> Iterator[FrameType]:
    frame = inspect.currentframe()
    while frame is not None:
        yield frame
        frame = frame.f_back
