"""Running a study's units of work: here, on all cores or on a cluster, and only those not yet done."""

import time
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from types import TracebackType

from auctionlab.common import progress
from auctionlab.common.cache import Arrays
from auctionlab.scenarios.schema import Scenario
from auctionlab.simulator.market import Market
from auctionlab.studies.cluster import Cluster
from auctionlab.studies.units import Units
from auctionlab.studies.workers import Work, run_tasks, worker_count

_LONG_SECONDS = 20
_PROBE_SECONDS = 0.4


@dataclass(frozen=True)
class Task:
    work: Work[dict[str, Arrays]]
    """Returns units by key."""
    steps: int
    """How often the work reports progress: in a simulation, once a day."""
    writes_files: bool = False


class Runner:
    """Holds a study's finished units until its `with` block ends without an error."""

    def __init__(self, jobs: int | None = None, cluster: str | None = None) -> None:
        self.units = Units()
        self.workers = worker_count(jobs, 0)
        self._jobs = jobs
        self._cluster = Cluster(cluster) if cluster else None

    def __enter__(self) -> "Runner":
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if self._cluster:
            self._cluster.close()
        if kind is None:
            self.units.discard()

    def choose_workers(self, seconds: float) -> None:
        """`seconds` is about how long the work would take on one core."""
        self.workers = max(1, self._cluster.workers) if self._cluster else worker_count(self._jobs, seconds)

    def expect(self, scenario: Scenario, days: float) -> None:
        """Choose the workers for about `days` simulated days, and say how long a long study will take."""
        seconds = days * _guessed_seconds_per_day(scenario)
        self.choose_workers(seconds)
        if seconds / self.workers > _LONG_SECONDS and progress.is_shown():
            seconds = days * _measured_seconds_per_day(scenario) / self.workers
            workers = f"{self.workers} worker{'s' * (self.workers > 1)}"
            progress.note(f"Estimated time: about {_spoken(seconds)} on {workers}. A stopped study resumes.")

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


def _guessed_seconds_per_day(scenario: Scenario) -> float:
    per_request = (40 + 2.5 * scenario.candidate_count) * 1e-9 * scenario.mechanism.implementation().cost
    return float(scenario.traffic.requests_per_day * per_request + scenario.rounds_per_day * 3e-4)


def _measured_seconds_per_day(scenario: Scenario) -> float:
    market = Market(scenario)
    for _ in range(3):  # these load the compiled kernels
        market.step()
    first, start = market.round, time.perf_counter()
    while time.perf_counter() - start < _PROBE_SECONDS:
        market.step()
    return (time.perf_counter() - start) / (market.round - first) * scenario.rounds_per_day


def _spoken(seconds: float) -> str:
    if seconds < 100:
        return f"{max(10, round(seconds, -1)):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} hours"
