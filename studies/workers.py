"""Running a study's tasks on the machine's cores, with progress."""

import os
import signal
import time
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from functools import partial
from multiprocessing import resource_tracker
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Thread
from typing import TypeVar

import cloudpickle
import joblib
from joblib.externals.loky.backend import resource_tracker as loky_tracker
from joblib.externals.loky.process_executor import TerminatedWorkerError
from threadpoolctl import threadpool_limits

from auctionlab.scenarios.plugins import Registrations

Result = TypeVar("Result")
Work = Callable[[Callable[[], None]], Result]
"""It calls its argument after each of its steps."""


def one_blas_thread() -> AbstractContextManager[object]:
    """A sum that BLAS splits among threads rounds differently for each number of them."""
    return threadpool_limits(1, "blas")


def run_tasks(
    tasks: Sequence[Work[Result]], workers: int, advance: Callable[[float], None]
) -> Generator[Result]:
    """Yield each task's result as it finishes, and `advance` by the steps that are done."""
    workers = min(workers, len(tasks))
    if workers <= 1:
        yield from (task(partial(advance, 1)) for task in tasks)
        return
    with _step_counter(advance) as counter, warnings.catch_warnings():
        # joblib renews a worker that has grown, as one does by compiling kernels. No work is lost.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs")
        # It also remarks on the tasks that an error or Ctrl-C has cut short.
        warnings.filterwarnings("ignore", r"\d+ tasks ")
        setting = (Registrations(), os.environ.get("AUCTIONLAB_CACHE"), counter)
        # Pickled apart, since a task can be opened only once its plugins are loaded.
        calls = (joblib.delayed(_work)(cloudpickle.dumps(task), *setting) for task in tasks)
        parallel = joblib.Parallel(
            workers,
            backend="loky",
            return_as="generator_unordered",
            batch_size=1,
            initializer=_follow_parent,
            initargs=(os.getpid(),),
        )
        try:
            with _children_deaf_to_ctrl_c():
                results = parallel(calls)
            with closing(results):
                yield from results
        except TerminatedWorkerError:
            raise ChildProcessError(
                "a worker was killed, perhaps for lack of memory. Run this again, with fewer --jobs: "
                "it goes on from the work that was finished."
            ) from None


@contextmanager
def _children_deaf_to_ctrl_c() -> Iterator[None]:
    """A terminal interrupts workers too, even as they start. It is for their parent to end them."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    for tracker in (resource_tracker, loky_tracker):
        tracker.ensure_running()  # now, since starting one lifts the block
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _follow_parent(parent: int) -> None:
    """End this worker when its parent is gone: one that is killed cannot see to that."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    if os.name == "posix":  # elsewhere an orphan keeps its parent's id
        Thread(target=watch, daemon=True).start()


def _work(task: bytes, registrations: Registrations, cache: str | None, counter: Path) -> object:
    def step_done() -> None:
        with suppress(OSError):  # no study should end because its bar cannot move
            file.write(b".")

    os.environ["AUCTIONLAB_CACHE"] = cache or ""
    registrations.install()
    with counter.open("ab", buffering=0) as file, one_blas_thread():
        return cloudpickle.loads(task)(step_done)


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
