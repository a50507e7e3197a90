"""The what-if study: every arm of a scenario, over its replications."""

from functools import partial
from pathlib import Path

from auctionlab.scenarios.changes import arms as arms_of
from auctionlab.scenarios.changes import resolved
from auctionlab.scenarios.schema import Scenario
from auctionlab.studies.opening import opening_policies
from auctionlab.studies.replication import run_replication, simulated_days
from auctionlab.studies.request_log import LogOptions, log_names
from auctionlab.studies.results import Results
from auctionlab.studies.summary import summarize
from auctionlab.studies.tables import tabulate
from auctionlab.studies.workers import run_tasks, worker_count


def what_if(
    scenario: Scenario, jobs: int | None = None, log: tuple[Path, LogOptions] | None = None
) -> Results:
    """`log` is the folder for request-level logs, and what they hold."""
    arms = arms_of(scenario)
    days = simulated_days(scenario, len(scenario.variants)) * scenario.replications
    workers = worker_count(jobs, days * seconds_per_day(scenario))
    fit_models(arms)
    logs = {arm: (log[0] / name, log[1]) for arm, name in log_names(list(arms)).items()} if log else {}
    tasks = [
        partial(run_replication, arms, index, {} if index else logs) for index in range(scenario.replications)
    ]
    finished = dict(run_tasks(tasks, workers, "Simulating", days))
    runs = {arm: [finished[index][arm] for index in range(len(tasks))] for arm in arms}
    summary = summarize(arms, runs)
    return Results(summary, resolved(scenario), tabulate(scenario, runs, summary))


def fit_models(arms: dict[str, Scenario]) -> None:
    """Fit what the arms will learn from pilots now, in view, so that workers find it in the cache."""
    opening_policies(arms)


def seconds_per_day(scenario: Scenario) -> float:
    """A rough cost of one simulated day on one core."""
    per_request = (40 + 2.5 * scenario.candidate_count) * 1e-9 * scenario.mechanism.implementation().cost
    return float(scenario.traffic.requests_per_day * per_request + scenario.rounds_per_day * 3e-4)
