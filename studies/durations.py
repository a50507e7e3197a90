"""How long a simulated day takes: guessed from the scenario, or measured."""

import time

from auctionlab.scenarios.bundles import bundles_in
from auctionlab.scenarios.schema import Scenario
from auctionlab.simulator.market import Market

_PROBE_SECONDS = 0.4


def guessed_seconds_per_day(scenario: Scenario) -> float:
    per_entry = 25e-9 if bundles_in(scenario) else 2.5e-9
    per_request = 40e-9 + per_entry * scenario.candidate_count
    askers = sum(
        g.count for g in scenario.advertisers.values() if g.rule.implementation().sees == "landscape"
    )
    # An asker's samples cost about as much as 40 requests a round, and a few askers as much as 32.
    per_round = 2e-4 + 1e-7 * scenario.advertiser_count + per_request * 40 * (askers and max(askers, 32))
    daily = scenario.traffic.requests_per_day * per_request * scenario.mechanism.implementation().cost
    return float(daily + scenario.rounds_per_day * per_round)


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
