"""`audit`: the incentives of each arm's mechanism."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

from auctionlab.common.progress import showing
from auctionlab.scenarios.loader import ScenarioSource, load_scenario
from auctionlab.studies.audit import Audit, incentive_audit
from auctionlab.studies.runner import Runner


def audit(
    scenario: ScenarioSource,
    changes: Mapping[str, Any] | None = None,
    *,
    out: str | PathLike[str] | None = None,
    auctions: int | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
    progress: bool = False,
) -> Audit:
    """Search each arm's mechanism for profitable misreports, at truthful bids on fresh requests.

    `auctions` is how many requests are searched. The other arguments are as for `run`.
    """
    checked = load_scenario(scenario, changes)
    with showing(progress), Runner(checked, jobs, cluster) as runner:
        if out is None:
            return incentive_audit(runner, checked, auctions)
        from auctionlab.folders import publish

        return publish(Audit, out, lambda _: incentive_audit(runner, checked, auctions))
