"""Learned mechanisms that follow the market: trained on the bids that it logs, and again on a schedule."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from auctionlab.common.arrays import Array
from auctionlab.common.keys import key
from auctionlab.mechanisms.auctions import Auctions
from auctionlab.mechanisms.learned import LearnedMechanism
from auctionlab.mechanisms.mechanism import Pilot
from auctionlab.scenarios.options.learned import LearnedOptions
from auctionlab.scenarios.schema import Scenario
from auctionlab.simulator.bids import Bids
from auctionlab.simulator.force import Force
from auctionlab.simulator.policy import Policy

if TYPE_CHECKING:
    from auctionlab.simulator.market import Market


class MechanismRetraining(Force):
    @staticmethod
    def is_named(scenario: Scenario) -> bool:
        return isinstance(scenario.mechanism, LearnedOptions) and scenario.mechanism.follows_market

    def start_day(self) -> None:
        market = self.market
        mechanism = market.policy.mechanism
        every = mechanism.options.retrain_every_days
        if every and market.day % every == 0 and market.day > -market.plan.warmup_days:
            market.take_on(_retrained(market.policy, market))
        elif market.day >= 0 and (policy := caught_up(market.policy, market)) is not market.policy:
            market.take_on(policy)


def caught_up(policy: Policy, market: "Market") -> Policy:
    """`policy`, with its mechanism trained on the market's bids if it asks for those and has met none."""
    mechanism = policy.mechanism
    waiting = (
        isinstance(mechanism, LearnedMechanism)
        and mechanism.options.on_logged_bids
        and not mechanism.retrainings
    )
    return _retrained(policy, market) if waiting else policy


def _retrained(policy: Policy, market: "Market") -> Policy:
    mechanism = policy.mechanism
    assert isinstance(mechanism, LearnedMechanism)
    # A copy of the catalog, so that the retired mechanism's tables can be freed.
    policy = replace(policy, catalog=replace(policy.catalog))
    pilot = _logged(policy.pilot(), market) if mechanism.options.on_logged_bids else policy.pilot()
    return replace(policy, mechanism=mechanism.retrained(pilot))


def _logged(pilot: Pilot, market: "Market") -> Pilot:
    """Fresh pilot auctions, with the bids that the market's advertisers now place."""
    multipliers, remaining = market.population.multipliers.copy(), market.exchange.ledger.remaining.copy()
    unread_books = np.zeros_like(market.exchange.ledger.round)

    def draw(requests: int, batch: int) -> tuple[Auctions, Array]:
        auctions, truthful = pilot.draw(requests, key("logged", market.day, batch))
        return auctions, Bids.place(auctions, truthful, multipliers, remaining, unread_books).placed

    return replace(pilot, draw=draw, bidding=(multipliers, remaining))
