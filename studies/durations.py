"""How long a simulated day takes: guessed from the scenario, or measured."""

import time

from auctionlab.scenarios.schema import Scenario
from auctionlab.simulator.market import Market

_PROBE_SECONDS = 0.4


def guessed_seconds_per_day(scenario: Scenario) -> float:
    per_request = (40 + 2.5 * scenario.candidate_count) * 1e-9 * scenario.mechanism.implementation().cost
    return float(scenario.traffic.requests_per_day * per_request + scenario.rounds_per_day * 3e-4)


def measured_seconds_per_day(scenario: Scenario) -> float:
    market = Market(scenario)
    for _ in range(3):  # these load the compiled kernels
        market.step()
    first, start = market.round, time.perf_counter()
    while time.perf_counter() - start < _PROBE_SECONDS:
        market.step()
    return (time.perf_counter() - start) / (market.round - first) * scenario.rounds_per_day


def spoken(seconds: float) -> str:
    if seconds < 100:
        return f"{max(10, round(seconds, -1)):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} hours"
