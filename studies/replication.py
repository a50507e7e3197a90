"""One replication: warm a market up, then run each arm from that state."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

import numpy as np

from auctionlab.agents.roster import founders
from auctionlab.common.arrays import Array
from auctionlab.scenarios.schema import BASELINE, Scenario
from auctionlab.simulator.ledger import BIDS, SPEND, TRUTHFUL_BIDS
from auctionlab.simulator.market import Market
from auctionlab.simulator.replay import Replay
from auctionlab.studies.bundles import BundleGauge
from auctionlab.studies.equilibrium import Deviations
from auctionlab.studies.gauge import Gauge
from auctionlab.studies.model_quality import ModelQuality
from auctionlab.studies.records import ArmRun, Days, Rounds
from auctionlab.studies.request_log import LogOptions, RequestLog

GAUGES: tuple[type[Gauge], ...] = (
    ModelQuality,
    BundleGauge,
)
_PANEL_SIZE = 64
Gauges = Sequence[type[Gauge]] | None
"""None where only an arm's levels are read: it then gets no survey of gains, and no replay of frozen bids."""
Logs = Mapping[str, tuple[Path, LogOptions]]


def warmed_up(scenario: Scenario, replication: int, day_done: Callable[[], None]) -> Market:
    market = Market(scenario, replication)
    while market.day < 0:
        market.run_until(market.day + 1)
        day_done()
    return market


def run_replication(
    arms: Mapping[str, Scenario],
    replication: int,
    gauges: Gauges,
    logs: Logs,
    day_done: Callable[[], None],
) -> dict[str, ArmRun]:
    """`arms` holds the baseline and any variants."""
    warm = warmed_up(arms[BASELINE], replication, day_done)
    variants = {name: scenario for name, scenario in arms.items() if name != BASELINE}
    runs, replayed = {}, [] if gauges is None else list(variants.values())
    market = warm.fork() if variants else warm
    runs[BASELINE], replays = _run_arm(market, replayed, gauges, logs.get(BASELINE), day_done)
    for (name, scenario), frozen in zip_longest(variants.items(), replays):
        market = warm.fork()
        market.follow(scenario)
        runs[name] = replace(_run_arm(market, [], gauges, logs.get(name), day_done)[0], frozen=frozen)
    return runs


def _run_arm(
    market: Market,
    replayed: Sequence[Scenario],
    kinds: Gauges,
    log: tuple[Path, LogOptions] | None,
    day_done: Callable[[], None],
) -> tuple[ArmRun, list[Days]]:
    scenario = market.plan
    rounds, first_long_run = (
        days * market.rounds_per_day for days in (scenario.days, scenario.first_long_run_day)
    )
    deviations = Deviations(scenario)
    panel = _panel(market)
    totals, multipliers = np.zeros((4, rounds)), np.zeros((rounds, len(panel)), np.float32)
    replays: list[Replay] = []
    ledger = market.exchange.ledger
    gauges = [kind(market) for kind in kinds or ()]
    market.observers.extend(gauges)
    with ExitStack() as stack:
        if log:
            stack.enter_context(RequestLog(market, *log))
        for round in range(rounds):
            market.open_round()
            if round == first_long_run:
                replays = [Replay(market, variant) for variant in replayed]
            for replay in replays:
                replay.serve_round()
            if kinds is not None:
                deviations.look(market)
            multipliers[round] = market.population.multipliers[panel, 0]
            market.step()
            totals[:, round] = ledger.round_requests, *ledger.round.sum(axis=0)[[SPEND, BIDS, TRUTHFUL_BIDS]]
            if market.round % market.rounds_per_day == 0:
                for gauge in gauges:
                    gauge.end_day()
                day_done()
    days = Days.of(market.days)
    roster, advertisers = market.population.roster, days.budget.shape[1]
    run = ArmRun(
        names=np.array([member.name for member in roster.members[:advertisers]], str),
        groups=np.array([member.group for member in roster.members[:advertisers]], str),
        objectives=np.where(roster.maximizes_value[:advertisers], "value", "utility"),
        values=roster.value[:advertisers],
        gains=deviations.gains(roster, days.since(scenario.first_long_run_day)),
        days=days,
        rounds=Rounds(totals[0], totals[1], totals[2], totals[3], panel, multipliers),
        frozen=None,
        readings={name: table for gauge in gauges for name, table in gauge.readings().items()},
    )
    return run, [Days.of(replay.days) for replay in replays]


def _panel(market: Market) -> Array:
    """An even sample of the advertisers that the arm starts with, who are the same in every replication."""
    ids = {member: index for index, member in enumerate(market.population.roster.members)}
    known = np.array([ids[member] for member in founders(market.policy.scenario)], int)
    return known[np.linspace(0, len(known) - 1, min(len(known), _PANEL_SIZE)).astype(int)]
