"""`run`: a scenario's baseline and variants."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

from auctionlab.common.errors import InputError
from auctionlab.common.progress import showing
from auctionlab.scenarios.loader import ScenarioSource, load_scenario
from auctionlab.studies.request_log import LogOptions
from auctionlab.studies.results import Results
from auctionlab.studies.runner import Runner
from auctionlab.studies.what_if import what_if


def run(
    scenario: ScenarioSource,
    changes: Mapping[str, Any] | None = None,
    *,
    out: str | PathLike[str] | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
    log: bool | LogOptions = False,
    progress: bool = False,
) -> Results:
    """Run every arm of a scenario: a path, a bundled name, a mapping or a `Scenario`.

    `changes` replaces dotted keys first. With `out`, the results and their report are saved there,
    and `log` adds request-level logs. `jobs` is the number of cores, and `cluster` the address of a
    Dask scheduler to use instead. Neither changes a result.
    """
    checked = load_scenario(scenario, changes)
    if log and out is None:
        raise InputError("a request-level log is written to a folder. Pass out= too.")
    with showing(progress), Runner(checked, jobs, cluster) as runner:
        if out is None:
            return what_if(runner, checked)
        from auctionlab.folders import publish

        if not log:
            return publish(Results, out, lambda _: what_if(runner, checked))
        options = log if isinstance(log, LogOptions) else LogOptions()
        return publish(
            Results, out, lambda draft: what_if(runner, checked, (draft / "logs", options)), "logs"
        )
