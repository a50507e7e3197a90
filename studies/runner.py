"""Running a study's units of work: here, on all cores or on a cluster, and only those not yet done."""

from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from types import TracebackType

import joblib

from auctionlab.common import progress
from auctionlab.common.cache import Arrays
from auctionlab.common.errors import InputError
from auctionlab.scenarios.limits import workers_that_fit
from auctionlab.scenarios.schema import Scenario
from auctionlab.studies.cluster import Cluster
from auctionlab.studies.durations import guessed_seconds_per_day, measured_seconds_per_day, spoken
from auctionlab.studies.units import Units
from auctionlab.studies.workers import Work, one_blas_thread, run_tasks

_LONG_SECONDS = 20
_WORTH_WORKERS_SECONDS = 5


@dataclass(frozen=True)
class Task:
    work: Work[dict[str, Arrays]]
    """Returns units by key."""
    steps: int
    """How often the work reports progress: in a simulation, once a day."""
    writes_files: bool = False


class Runner:
    """Holds a study's finished units until its `with` block ends without an error."""

    def __init__(self, scenario: Scenario, jobs: int | None = None, cluster: str | None = None) -> None:
        if jobs is not None and jobs < 1:
            raise InputError(f"--jobs: must be 1 or more, not {jobs}.")
        self.units = Units()
        self.workers = jobs or 1
        self._jobs = jobs
        self._room = workers_that_fit(scenario)
        self._cluster = Cluster(cluster) if cluster else None

    def __enter__(self) -> "Runner":
        self._held = ExitStack()
        self._held.enter_context(one_blas_thread())
        if self._cluster:
            self._held.callback(self._cluster.close)
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._held.close()
        if kind is None:
            self.units.discard()

    def choose_workers(self, seconds: float) -> None:
        """`seconds` is about how long the work would take on one core."""
        if self._cluster:
            self.workers = max(1, self._cluster.workers)
        elif self._jobs is None and seconds > _WORTH_WORKERS_SECONDS:
            self.workers = max(1, int(min(joblib.cpu_count(), self._room)))

    def expect(self, scenario: Scenario, days: float) -> None:
        """Choose the workers for about `days` simulated days, and say how long a long study will take."""
        seconds = days * guessed_seconds_per_day(scenario)
        self.choose_workers(seconds)
        if seconds / self.workers > _LONG_SECONDS and progress.is_shown():
            seconds = days * measured_seconds_per_day(scenario) / self.workers
            workers = f"{self.workers} worker{'s' * (self.workers > 1)}"
            progress.note(f"Estimated time: about {spoken(seconds)} on {workers}. A stopped study resumes.")

    def run(self, tasks: Sequence[Task], title: str) -> dict[str, Arrays]:
        """The tasks' units, each of which is saved as it arrives."""
        finished: dict[str, Arrays] = {}
        with closing(self._finish(tasks, title)) as arrivals:
            for units in arrivals:
                for key, arrays in units.items():
                    self.units.save(key, arrays)
                finished |= units
        return finished

    def _finish(self, tasks: Sequence[Task], title: str) -> Generator[dict[str, Arrays]]:
        if not tasks:
            return
        with progress.task(title, sum(task.steps for task in tasks)) as advance:
            if self._cluster is None:
                yield from run_tasks([task.work for task in tasks], self.workers, advance)
                return
            remote = [task for task in tasks if not task.writes_files]
            for index, units in self._cluster.run([task.work for task in remote]):
                advance(remote[index].steps)
                yield units
            yield from run_tasks([task.work for task in tasks if task.writes_files], 1, advance)
