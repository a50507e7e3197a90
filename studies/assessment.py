"""Judging each design by its trials, and choosing one."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from auctionlab.common.arrays import Array
from auctionlab.common.cache import Arrays
from auctionlab.scenarios.experiment import Design
from auctionlab.studies import power
from auctionlab.studies.analysis import Reading
from auctionlab.studies.estimates import NO_EFFECT, Estimate
from auctionlab.studies.trials import Setup


@dataclass(frozen=True)
class Truth:
    """A full launch's effects by metric, from paired runs."""

    long_run: dict[str, Estimate | None]
    so_far: dict[int, dict[str, Estimate | None]]
    """Over each test length's days."""


def assess(
    setup: Setup, trials: Arrays, truth: Truth, refused: dict[str, str], times: float
) -> dict[str, Any]:
    """Every design's figures at `times` the scenario's traffic, and the design to use."""
    experiment = setup.experiment
    designs: dict[str, Any] = {d.label: {"days_needed": None, "by_days": {}} for d in experiment.designs}
    for label, why in refused.items():
        designs[label]["cannot_run"] = why
    costs = {}
    for index, design in enumerate(setup.designs):
        for length, days in enumerate(experiment.lengths):
            own = {
                kind: part[:, index, length] for kind, part in trials.items() if kind != "baseline_revenue"
            }
            by_metric = _by_metric(setup, design, own, truth, days, times)
            money = _revenue(design, own["revenue"], trials["baseline_revenue"][:, length], times)
            found: power.Figures = by_metric.pop(experiment.metric) | money | {"guardrails": by_metric}
            designs[design.label]["by_days"][str(days)] = found
            suffices = all(power.reaches(found, rate, experiment.trials) for rate in power.WANTED)
            if suffices and design.label not in costs:
                designs[design.label]["days_needed"] = days
                costs[design.label] = days, abs(found["bias"] or 0)
    return {"recommended": min(costs, key=costs.__getitem__, default=None), "designs": designs}


def _by_metric(
    setup: Setup, design: Design, trials: Arrays, truth: Truth, days: int, times: float
) -> dict[str, power.Figures]:
    """`trials` are of one design at one length."""
    figures, by_users = {}, design.splits_users
    for index, metric in enumerate(setup.experiment.metrics):
        test, placebo = (Reading(*trials[kind][:, index].T) for kind in ("test", "placebo"))
        so_far = truth.so_far[days][metric]
        if times > 1:
            calm = by_users and not _has_day_level_noise(setup)
            lasting = 0 if calm else power.lasting_share(test, Reading(*trials["repeat"][:, index].T))
            test = power.with_more_traffic(test, lasting, times, by_users, so_far)
            placebo = power.with_more_traffic(placebo, 0 if by_users else lasting, times, by_users, NO_EFFECT)
        figures[metric] = power.figures(test, placebo, truth.long_run[metric], so_far)
    return figures


def _revenue(design: Design, tested: Array, untreated: Array, times: float) -> dict[str, float]:
    change = tested - untreated
    # Luck that the test and its untreated twin do not share averages out with more traffic.
    bad_luck = (np.quantile(change, 0.05) - change.mean()) / (np.sqrt(times) if design.splits_users else 1)
    return {
        "baseline_revenue": times * float(untreated.mean()),
        "revenue_change": times * float(change.mean()),
        "revenue_at_risk": times * max(0.0, -float(change.mean() + bad_luck)),
    }


def _has_day_level_noise(setup: Setup) -> bool:
    return any(
        scenario.traffic.shock
        or scenario.users.conversion_shock
        or scenario.bundles
        or any(group.entry or group.exit or group.value_noise for group in scenario.advertisers.values())
        for scenario in (setup.base, setup.treatment)
    )
