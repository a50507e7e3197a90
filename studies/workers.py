"""Running a study's tasks on the machine's cores, with progress."""

import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Thread
from typing import TypeVar

import cloudpickle
import joblib

from auctionlab.common import progress
from auctionlab.common.errors import InputError
from auctionlab.scenarios.plugins import Registrations

Result = TypeVar("Result")
Task = Callable[[Callable[[], None]], Result]
"""Work that calls its argument after each of its steps."""
_WORTH_WORKERS_SECONDS = 5.0


def worker_count(jobs: int | None, seconds: float) -> int:
    """As asked, or every core unless the work would be over before workers had started."""
    if jobs is None:
        return joblib.cpu_count() if seconds > _WORTH_WORKERS_SECONDS else 1
    if jobs < 1:
        raise InputError(f"--jobs: must be 1 or more, not {jobs}.")
    return jobs


def run_tasks(
    tasks: Sequence[Task[Result]], workers: int, title: str, steps: int
) -> Iterator[tuple[int, Result]]:
    """Yield each task's index and result as it finishes. `steps` is the total over all tasks."""
    with progress.task(title, steps) as advance:
        if min(workers, len(tasks)) <= 1:
            yield from enumerate(task(partial(advance, 1)) for task in tasks)
            return
        with _step_counter(advance) as counter, warnings.catch_warnings():
            # joblib renews a worker that has grown, as one does by compiling kernels. No work is lost.
            warnings.filterwarnings("ignore", "A worker stopped while some jobs")
            setting = (Registrations(), os.environ.get("AUCTIONLAB_CACHE"), counter)
            # Pickled apart, since a task can be opened only once its plugins are loaded.
            calls = (
                joblib.delayed(_work)(i, cloudpickle.dumps(task), *setting) for i, task in enumerate(tasks)
            )
            yield from joblib.Parallel(
                min(workers, len(tasks)), return_as="generator_unordered", batch_size=1
            )(calls)


def _work(
    index: int, task: bytes, registrations: Registrations, cache: str | None, counter: Path
) -> tuple[int, object]:
    os.environ["AUCTIONLAB_CACHE"] = cache or ""
    registrations.install()
    with counter.open("ab", buffering=0) as file:
        return index, cloudpickle.loads(task)(partial(file.write, b"."))


@contextmanager
def _step_counter(advance: Callable[[float], None]) -> Iterator[Path]:
    """A file to which workers add a byte for each step, and whose growth moves the bar."""
    finished = Event()

    def watch(counter: Path) -> None:
        shown = 0
        while not finished.wait(0.2):
            steps = counter.stat().st_size
            advance(steps - shown)
            shown = steps

    with TemporaryDirectory(prefix="auctionlab-") as folder:
        counter = Path(folder) / "steps"
        counter.touch()
        watcher = Thread(target=watch, args=(counter,), daemon=True)
        watcher.start()
        try:
            yield counter
        finally:
            finished.set()
            watcher.join()
