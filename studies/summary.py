"""summary.json: each arm's long-run figures, and each variant's effects."""

from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Any

import numpy as np

from auctionlab.common.arrays import Array
from auctionlab.scenarios.changes import differences
from auctionlab.scenarios.schema import BASELINE, Scenario
from auctionlab.studies.estimates import estimate, ratio, relative_effect
from auctionlab.studies.metrics import group_metrics, market_metrics
from auctionlab.studies.records import ArmRun, Days
from auctionlab.studies.settling import settling

FORMAT = 1
Runs = Mapping[str, Sequence[ArmRun]]
"""Each arm's replications, in order."""


def heading(scenario: Scenario) -> dict[str, Any]:
    """What every saved result opens with."""
    return {"format": FORMAT, "version": version("auctionlab"), "name": scenario.name, "seed": scenario.seed}


def summarize(arms: Mapping[str, Scenario], runs: Runs) -> dict[str, Any]:
    base = arms[BASELINE]
    first = base.first_long_run_day
    requests = [run.days.since(first).requests for run in runs[BASELINE]]

    def by_replication(windows: Sequence[Days | None]) -> dict[str, Array]:
        each = zip(windows, requests, strict=True)
        return _columns([market_metrics(days, n, objective=base.objective) for days, n in each if days])

    baseline = by_replication([run.days.since(first) for run in runs[BASELINE]])
    summaries: dict[str, dict[str, Any]] = {}
    for name, scenario in arms.items():
        windows = [run.days.since(first) for run in runs[name]]
        metrics = by_replication(windows)
        verdict = settling(scenario, runs[name])
        groups = {}
        for group in dict.fromkeys(
            [*base.advertisers, *scenario.advertisers, *runs[name][0].groups.tolist()]
        ):
            each = zip(windows, runs[name], requests, strict=True)
            samples = _columns([group_metrics(days, run.groups == group, n) for days, run, n in each])
            groups[group] = {metric: estimate(numbers) for metric, numbers in samples.items()}
        spends = [days["spend"].sum(axis=0) for days in windows]
        distances = [
            ratio(run.gains @ spend, spend.sum(), 0) for run, spend in zip(runs[name], spends, strict=True)
        ]
        summaries[name] = {
            "settled": verdict["state"] == "settled",
            "settling": verdict,
            "distance_from_equilibrium": estimate(distances),
            "metrics": {metric: estimate(numbers) for metric, numbers in metrics.items()},
            "groups": groups,
        }
        if name != BASELINE:
            frozen = by_replication([run.frozen for run in runs[name]])
            summaries[name]["changes"] = {
                key: {"baseline": old, "variant": new}
                for key, (old, new) in differences(base, scenario).items()
            }
            summaries[name]["effect"] = {
                metric: {
                    "long_run": relative_effect(metrics[metric], baseline[metric]),
                    "frozen_bids": relative_effect(frozen[metric], baseline[metric]),
                }
                for metric in metrics
            }
    return heading(base) | {
        "replications": len(runs[BASELINE]),
        "long_run_days": [first, base.days - 1],
        "arms": summaries,
    }


def _columns(rows: Sequence[Mapping[str, Array]]) -> dict[str, Array]:
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}
