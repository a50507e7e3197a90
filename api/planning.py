"""`plan`: the A/B test that would show a treatment's effect."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

from auctionlab.common.progress import showing
from auctionlab.scenarios.loader import ScenarioSource, load_experiment
from auctionlab.studies import plan as study
from auctionlab.studies.runner import Runner


def plan(
    scenario: ScenarioSource,
    changes: Mapping[str, Any] | None = None,
    *,
    out: str | PathLike[str] | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
    progress: bool = False,
) -> study.Plan:
    """Simulate the scenario's `experiment` many times under each design. The arguments are as for `run`."""
    checked = load_experiment(scenario, changes)
    experiment = checked.experiment
    assert experiment is not None
    with showing(progress), Runner(checked, jobs, cluster) as runner:
        if out is None:
            return study.plan(runner, checked, experiment)
        from auctionlab.folders import publish

        return publish(study.Plan, out, lambda _: study.plan(runner, checked, experiment))
