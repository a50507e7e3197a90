"""Frontiers: revenue against clicks, orders or GMV, over arms that differ in their objective's weights."""

from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from auctionlab.common.arrays import Array
from auctionlab.scenarios.schema import BASELINE, Scenario
from auctionlab.studies.estimates import estimate, ratio
from auctionlab.studies.metrics import market_metrics
from auctionlab.studies.summary import Runs

METRIC_OF_WEIGHT = {"clicks": "clicks", "orders": "conversions", "gmv": "gmv"}
_KEPT = ("revenue", "ctr", *METRIC_OF_WEIGHT.values())
_REVENUES_COMPARED = 33


def frontier_tables(scenario: Scenario, runs: Runs, summary: Mapping[str, Any]) -> dict[str, pd.DataFrame]:
    """`frontier` and `frontier_gains`, if the arms' weights differ.

    Arms that differ only in their weights form a line. Lines that differ only in their mechanism share a
    world. The baseline's world is number 0.
    """
    changes = {
        name: {key: change["variant"] for key, change in arm.get("changes", {}).items()}
        for name, arm in summary["arms"].items()
    }
    if not any(_under("objective", own) for own in changes.values()):
        return {}
    points = pd.DataFrame(_points(scenario, runs, changes))
    weights = points[[f"{name}_weight" for name in METRIC_OF_WEIGHT]]
    moved = (weights.nunique() > 1) | (weights.any() & (points.revenue_weight.nunique() > 1))
    gains = [
        {"world": world, "horizon": horizon, "metric": metric, **row}
        for metric, is_traded in zip(METRIC_OF_WEIGHT.values(), moved, strict=True)
        for (world, horizon), own in points.groupby(["world", "horizon"], sort=False)
        for row in (_gains(own, metric) if is_traded else ())
    ]
    columns = ["world", "horizon", "metric", "mechanism", "against", "figure", "mean", "low", "high"]
    table = pd.DataFrame(gains, columns=columns).astype(dict.fromkeys(columns[-3:], float))
    return {"frontier": points, "frontier_gains": table}


def _under(section: str, changes: Mapping[str, Any]) -> dict[str, Any]:
    return {key.partition(".")[2]: value for key, value in changes.items() if key.startswith(f"{section}.")}


def _points(
    scenario: Scenario, runs: Runs, changes: Mapping[str, dict[str, Any]]
) -> Iterator[dict[str, Any]]:
    worlds: list[dict[str, Any]] = []
    lines: dict[str, dict[str, Any]] = {}
    first = scenario.first_long_run_day
    for name, own in changes.items():
        world = {key: v for key, v in own.items() if not key.startswith(("objective.", "mechanism."))}
        options = _under("mechanism", own)
        kind = options.get("type", scenario.mechanism.type)
        if world not in worlds:
            worlds.append(world)
        # A line takes its mechanism's name or, where other options took that, the name of its first arm.
        line = next((line for line in lines if lines[line] == options), name if kind in lines else kind)
        lines[line] = options
        weights = scenario.objective.model_dump() | _under("objective", own)
        for replication, (run, base) in enumerate(zip(runs[name], runs[BASELINE], strict=True)):
            windows = {"long_run": run.days.since(first)}
            if not world:  # the baseline's bids mean nothing in another world
                windows["frozen_bids"] = run.frozen or run.days.since(first)
            for horizon, days in windows.items():
                levels = market_metrics(days, base.days.since(first).requests)
                yield {
                    "arm": name,
                    "replication": replication,
                    "horizon": horizon,
                    "world": worlds.index(world),
                    "mechanism": line,
                    **{f"{weight}_weight": size for weight, size in weights.items()},
                    **{metric: float(levels[metric]) for metric in _KEPT},
                }


def _gains(points: pd.DataFrame, metric: str) -> Iterator[dict[str, Any]]:
    """Each line of several arms against each line before it, paired by replication."""
    figures = [metric, "ctr"] if metric == "clicks" else [metric]
    for (against, old), (mechanism, new) in combinations(points.groupby("mechanism", sort=False), 2):
        if new.arm.nunique() == 1:
            continue
        by_replication = [
            gain_at_equal_revenue(
                *(line[line.replication == r][["revenue", *figures]].to_numpy() for line in (new, old))
            )
            for r in new.replication.unique()
        ]
        for figure, samples in zip(figures, np.transpose(by_replication), strict=True):
            yield {"mechanism": mechanism, "against": against, "figure": figure, **estimate(samples)}


def gain_at_equal_revenue(new: Array, old: Array) -> Array:
    """The relative gain in each figure, averaged over the revenues on `old`'s frontier that `new` can earn.

    Rows are arms. Columns are revenue, the figure that is traded against it, and any that come along.
    Between arms a frontier is straight, as a mix of the two would be. Where `new` earns more than is asked
    in every arm, its nearest arm stands in, which understates its gain.
    """
    new, old = _undominated(new), _undominated(old)
    lowest, highest = old[0, 0], min(old[-1, 0], new[-1, 0])
    if highest < lowest:
        return np.full(new.shape[1] - 1, np.nan)
    revenues = np.linspace(lowest, highest, _REVENUES_COMPARED)
    gained, base = ([np.interp(revenues, line[:, 0], y).mean() for y in line.T[1:]] for line in (new, old))
    return ratio(gained, base) - 1


def _undominated(points: Array) -> Array:
    """In order of rising revenue."""
    falling = points[np.lexsort((-points[:, 1], -points[:, 0]))]
    best_so_far = np.maximum.accumulate(falling[:, 1])
    return falling[np.diff(best_so_far, prepend=-np.inf) > 0][::-1]
