"""summary.json: each arm's long-run figures, and each variant's effects."""

from collections.abc import Mapping, Sequence
from importlib.metadata import version
from itertools import chain
from typing import Any

import numpy as np

from auctionlab.common.arrays import Array
from auctionlab.scenarios.resolved import differences
from auctionlab.scenarios.schema import BASELINE, Scenario
from auctionlab.studies.estimates import Estimate, estimate, ratio, relative_effect
from auctionlab.studies.metrics import group_metrics, market_metrics
from auctionlab.studies.records import ArmRun
from auctionlab.studies.settling import settling

FORMAT = 1
Runs = dict[str, list[ArmRun]]
"""Each arm's replications, in order."""


def heading(scenario: Scenario) -> dict[str, Any]:
    """What every saved result opens with."""
    return {"format": FORMAT, "version": version("auctionlab"), "name": scenario.name, "seed": scenario.seed}


def long_run_levels(
    base: Scenario, baseline: Sequence[ArmRun], runs: Sequence[ArmRun], frozen: bool = False
) -> dict[str, Array]:
    """Each metric by replication: the market's, and each group's under a name such as ``shops.value``."""
    first, rows = base.first_long_run_day, []
    groups = list(dict.fromkeys(chain(base.advertisers, *(run.groups.tolist() for run in runs))))
    for run, reference in zip(runs, baseline, strict=True):
        days, requests = (
            run.frozen if frozen and run.frozen else run.days.since(first),
            reference.days.since(first).requests,
        )
        row = market_metrics(days, requests, objective=base.objective)
        if not frozen:
            row |= group_metrics(days, run.groups, groups, requests)
        rows.append(row)
    return _columns(rows)


def long_run_effects(
    base: Scenario, baseline: Sequence[ArmRun], runs: Sequence[ArmRun]
) -> dict[str, Estimate | None]:
    before, after = (long_run_levels(base, baseline, arm) for arm in (baseline, runs))
    return {metric: relative_effect(after[metric], before[metric]) for metric in before}


def summarize(arms: Mapping[str, Scenario], runs: Runs) -> dict[str, Any]:
    base = arms[BASELINE]
    first = base.first_long_run_day
    baseline = long_run_levels(base, runs[BASELINE], runs[BASELINE])
    summaries: dict[str, dict[str, Any]] = {}
    for name, scenario in arms.items():
        levels = long_run_levels(base, runs[BASELINE], runs[name])
        metrics: dict[str, Estimate] = {}
        groups: dict[str, dict[str, Estimate]] = {}
        for path, samples in levels.items():
            group, _, metric = path.rpartition(".")
            (groups.setdefault(group, {}) if group else metrics)[metric] = estimate(samples)
        spends = [run.days.since(first)["spend"].sum(axis=0) for run in runs[name]]
        distances = [
            ratio(run.gains @ own, own.sum(), 0) for run, own in zip(runs[name], spends, strict=True)
        ]
        verdict = settling(scenario, runs[name])
        summaries[name] = {
            "settled": verdict["state"] == "settled",
            "settling": verdict,
            "distance_from_equilibrium": estimate(distances),
            "metrics": metrics,
            "groups": groups,
        }
        if name != BASELINE:
            frozen = long_run_levels(base, runs[BASELINE], runs[name], frozen=True)
            changes = differences(base, scenario).items()
            summaries[name]["changes"] = {
                key: {"baseline": old, "variant": new} for key, (old, new) in changes
            }
            summaries[name]["effect"] = {
                metric: {
                    "long_run": relative_effect(levels[metric], baseline[metric]),
                    "frozen_bids": relative_effect(frozen[metric], baseline[metric]),
                }
                for metric in metrics
            }
    extent = {"replications": len(runs[BASELINE]), "long_run_days": [first, base.days - 1]}
    return heading(base) | extent | {"arms": summaries}


def effect_settled(arms: Mapping[str, Any], name: str, horizon: str) -> bool:
    """An effect rests on the baseline's bids, and in the long run on the variant's too."""
    return bool(arms[BASELINE]["settled"] and (horizon == "frozen_bids" or arms[name]["settled"]))


def _columns(rows: Sequence[Mapping[str, Array]]) -> dict[str, Array]:
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}
