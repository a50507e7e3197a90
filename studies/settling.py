"""Whether an arm settled, still drifts or cycles. docs/long-run.md states the rules."""

from collections.abc import Sequence
from typing import Literal, TypedDict

import numpy as np

from auctionlab.common.arrays import Array
from auctionlab.scenarios.schema import Scenario
from auctionlab.studies.estimates import half_width, ratio
from auctionlab.studies.records import ArmRun

DRIFT_TOLERANCE = 0.02
CYCLE_TOLERANCE = 0.01
_FEWEST_ROUNDS = 4
_CYCLING_SHARE = 0.2


class Settling(TypedDict):
    state: Literal["settled", "drifting", "cycling", "too_short"]
    after_days: int | None
    detail: str


def settling(scenario: Scenario, runs: Sequence[ArmRun]) -> Settling:
    per_day = scenario.rounds_per_day
    first = scenario.first_long_run_day * per_day
    multipliers = np.stack([run.rounds.multipliers for run in runs], axis=1).astype(float)
    bids = np.log(multipliers.clip(min=1e-9))  # rounds × replications × panel
    weights = _weights(scenario, runs)
    if len(bids) - first < _FEWEST_ROUNDS:
        if all(group.rule.implementation().sees == "nothing" for group in scenario.advertisers.values()):
            return {"state": "settled", "after_days": 0, "detail": ""}
        return {
            "state": "too_short",
            "after_days": None,
            "detail": f"the long run has under {_FEWEST_ROUNDS} rounds",
        }

    if cycle := _cycle(scenario, bids[first:], weights):
        return {"state": "cycling", "after_days": None, "detail": cycle}

    series: dict[str, Array] = {}
    groups = runs[0].groups[runs[0].rounds.panel]
    for group in dict.fromkeys(groups.tolist()):
        own = weights * (groups == group)
        if own.sum() > 0.01:
            series[f"the bids of {group}"] = bids @ own / own.sum()
    revenue = np.stack([run.rounds.revenue for run in runs], axis=1)
    series["revenue"] = ratio(revenue, revenue[first:].mean(), 0)
    for name, levels in series.items():
        change, beyond_noise = _change(scenario, levels)
        if beyond_noise > DRIFT_TOLERANCE:
            detail = f"{name} {'rose' if change > 0 else 'fell'} by {abs(change):.1%} during the long run"
            return {"state": "drifting", "after_days": None, "detail": detail}
    change, beyond_noise = _change(scenario, bids)
    if beyond_noise @ weights > DRIFT_TOLERANCE:
        detail = f"advertisers' bids moved by {np.abs(change) @ weights:.1%} on average during the long run"
        return {"state": "drifting", "after_days": None, "detail": detail}
    return {
        "state": "settled",
        "after_days": max(_days_to_settle(scenario, s) for s in series.values()),
        "detail": "",
    }


def _weights(scenario: Scenario, runs: Sequence[ArmRun]) -> Array:
    """Each panel member's share of the long run's value and spend."""
    windows = [(run.days.since(scenario.first_long_run_day), run.rounds.panel) for run in runs]
    stakes = np.sum([(days["spend"] + days["value"]).sum(axis=0)[panel] for days, panel in windows], axis=0)
    return ratio(stakes, stakes.sum(), 1 / max(1, len(stakes)))


def _change(scenario: Scenario, levels: Array) -> tuple[Array, Array]:
    """The trend over the long run, and how much of it lies beyond its 95% interval.

    Each round is compared with an earlier one at the same hour and weekday, so shapes cancel.
    """
    per_day = scenario.rounds_per_day
    window = len(levels) - scenario.first_long_run_day * per_day
    periods = [7 * per_day] * bool(scenario.traffic.weekly) + [per_day, 1]
    period = next(period for period in periods if period < len(levels))
    lag = max(1, window // 2 // period) * period
    compared = min(max(window - lag, per_day), len(levels) - lag)
    steps = (levels[-compared:] - levels[-compared - lag : -lag]) * (window / lag)
    change = steps.mean(axis=(0, 1))
    # A few replications can agree by chance, so stretches of time within them get a say too.
    stretches = np.concatenate([part.mean(axis=0) for part in np.array_split(steps, min(4, compared))])
    widths = [half_width(samples) for samples in (stretches, steps.mean(axis=0)) if len(samples) > 2]
    return change, (np.abs(change) - (np.max(widths, axis=0) if widths else 0)).clip(min=0)


def _cycle(scenario: Scenario, bids: Array, weights: Array) -> str | None:
    per_day, rounds = scenario.rounds_per_day, len(bids)
    swings = bids - bids.mean(axis=0)
    zigzag = np.zeros(bids.shape[1:])
    paced = any(group.daily_budget is not None for group in scenario.advertisers.values())
    if paced or scenario.traffic.profile != "flat":
        # A cycle that divides the day hides in the daily shape. It shows there as a zigzag.
        by_day = swings.reshape(rounds // per_day, per_day, *bids.shape[1:])
        shape = by_day.mean(axis=0)
        swings = (by_day - shape).reshape(bids.shape)
        if per_day >= 6:
            bends = np.diff(shape, 2, axis=0) / 4
            zigzag = np.median(np.abs(bends), axis=0) * (np.mean(bends[1:] * bends[:-1] < 0, axis=0) > 0.9)
            zigzag *= zigzag > swings.std(axis=0)
    time = np.arange(rounds) - (rounds - 1) / 2
    swings = swings - np.multiply.outer(time, np.tensordot(time, swings, 1) / (time @ time))

    longest = max(2, min(rounds // 4, 5 * per_day if scenario.traffic.weekly else rounds))
    power = np.abs(np.fft.rfft(swings, 2 * rounds, axis=0)) ** 2
    covariance = np.fft.irfft(power, axis=0)[: longest + 1] / (rounds - np.arange(longest + 1))[:, None, None]
    correlation = ratio(covariance, covariance[0], 0)
    returns = correlation * (np.minimum.accumulate(correlation) < -0.25)
    returning = (returns.max(axis=0) > max(0.6, min(0.9, 4 / np.sqrt(rounds)))) & (
        covariance[0] > CYCLE_TOLERANCE**2
    )
    cycling = returning | (zigzag > CYCLE_TOLERANCE)
    if cycling.mean(axis=0) @ weights < _CYCLING_SHARE:
        return None
    periods = np.where(returning, (returns >= 0.9 * returns.max(axis=0)).argmax(axis=0), 2)
    size = np.where(returning, swings.std(axis=0), zigzag)[cycling].mean()
    return f"bids swing by about {size:.1%} every {np.median(periods[cycling]):.0f} rounds"


def _days_to_settle(scenario: Scenario, levels: Array) -> int:
    """The first day from which the daily mean stays within tolerance and noise of its long-run level."""
    daily = levels.mean(axis=1).reshape(-1, scenario.rounds_per_day).mean(axis=1)
    before, long_run = np.split(daily, [scenario.first_long_run_day])
    away = np.abs(before - long_run.mean()) > DRIFT_TOLERANCE + 3 * long_run.std()
    return int(np.flatnonzero(away).max(initial=-1) + 1)
