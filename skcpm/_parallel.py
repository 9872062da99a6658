"""Run tasks through joblib, with a progress bar if asked."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from sklearn.utils.parallel import Parallel, delayed
from tqdm.auto import tqdm

T = TypeVar("T")


def run_tasks(
    function: Callable[..., T],
    tasks: Sequence[tuple[Any, ...]],
    *,
    n_jobs: int | None,
    progress: str | None = None,
) -> list[T]:
    """Return ``function(*task)`` for each task, under a bar titled `progress`."""
    calls = (delayed(function)(*task) for task in tasks)
    if progress is None:
        return Parallel(n_jobs)(calls)
    try:
        parallel = Parallel(n_jobs, return_as="generator")
    except ValueError:  # A backend that hands back all of its results at once.
        parallel = Parallel(n_jobs)
    return list(tqdm(parallel(calls), progress, total=len(tasks), leave=False))
