"""Totals of impressions, clicks and spend, from a log or from the fitted market's simulated days."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from auctionlab.common import progress
from auctionlab.common.arrays import Array
from auctionlab.scenarios.changes import changed
from auctionlab.scenarios.schema import Scenario
from auctionlab.simulator.exchange import Served
from auctionlab.simulator.ledger import SPEND
from auctionlab.simulator.market import Market

_SIMULATED_DAYS = 14
_MOST_DAILY_REQUESTS = 200_000
MOST_SCORED = 2_000_000
SHARES = np.arange(1, 200) / 200


@dataclass
class Tally:
    """Impressions, with their clicks or their chances of one."""

    advertiser_count: int
    slot_count: int
    requests: int = 0
    prices: list[Array] = field(default_factory=list)
    price_clicks: list[Array] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.spend, self.squares = np.zeros((2, self.advertiser_count))
        self.impressions, self.clicks = np.zeros((2, self.slot_count))

    def add(self, requests: int, slots: Array, advertisers: Array, prices: Array, clicks: Array) -> None:
        self.requests += requests
        self.impressions += np.bincount(slots, minlength=self.slot_count)
        self.clicks += np.bincount(slots, clicks, self.slot_count)
        known = np.isfinite(prices)
        advertisers, prices, clicks = advertisers[known], prices[known].astype(float), clicks[known]
        self.spend += np.bincount(advertisers, clicks * prices, self.advertiser_count)
        self.squares += np.bincount(advertisers, clicks * prices**2, self.advertiser_count)
        self.prices.append(prices.astype(np.float32))
        self.price_clicks.append(clicks.astype(np.float32))

    def see(self, served: Served) -> None:
        winners = served.outcome.winners
        slots, requests = np.nonzero(winners >= 0)
        sponsors = np.broadcast_to(served.auctions.sponsors[0], served.bids.placed.shape[1:])
        chances = served.policy.world.click_rates(served.auctions.profiles, winners)[slots, requests]
        prices = served.outcome.prices[0, slots, requests]
        self.add(len(served.auctions), slots, sponsors[winners[slots, requests], requests], prices, chances)

    def price_quantiles(self, by_clicks: bool) -> Array:
        prices, clicks = np.concatenate(self.prices), np.concatenate(self.price_clicks)
        if not (clicks.any() if by_clicks else len(prices)):
            return np.full(len(SHARES), np.nan)
        step = len(prices) // MOST_SCORED + 1
        weights = clicks[::step].astype(float) if by_clicks else None
        return np.quantile(prices[::step].astype(float), SHARES, method="inverted_cdf", weights=weights)


def simulate(scenario: Scenario, names: list[str]) -> tuple[Tally, Array, float]:
    """The tally, each day's revenue, and the share to which heavy traffic and budgets were thinned."""
    thinning = min(1, max(_MOST_DAILY_REQUESTS, 200 * len(names)) / scenario.traffic.requests_per_day)
    changes: dict[str, Any] = {"traffic.requests_per_day": scenario.traffic.requests_per_day * thinning}
    for name, group in scenario.advertisers.items():
        if isinstance(group.daily_budget, list):
            changes[f"advertisers.{name}.daily_budget"] = [budget * thinning for budget in group.daily_budget]
    market, tally = Market(changed(scenario, changes)), Tally(len(names), len(scenario.page.slots))
    with progress.task("Simulating the fitted market", scenario.warmup_days + _SIMULATED_DAYS) as advance:
        while market.day < _SIMULATED_DAYS:
            market.observers = [tally] if market.day >= 0 else []
            market.run_until(market.day + 1)
            advance(1)
    order = pd.Index([member.name for member in market.population.roster.members]).get_indexer(names)
    tally.spend, tally.squares, tally.requests = (
        tally.spend[order],
        tally.squares[order],
        max(tally.requests, 1),
    )
    return tally, np.array([day.books[:, SPEND].sum() for day in market.days]), thinning
