"""Frozen bids: another policy serves a market's own requests at that market's own bids."""

from copy import deepcopy
from dataclasses import replace

import numpy as np

from auctionlab.agents.roster import Roster
from auctionlab.scenarios.schedule import on_day
from auctionlab.scenarios.schema import Scenario
from auctionlab.simulator.ledger import Day
from auctionlab.simulator.market import Market
from auctionlab.simulator.policy import Policy
from auctionlab.simulator.retraining import caught_up


class Replay:
    """Keeps step with a market from the start of a day, with its own budgets and books."""

    def __init__(self, market: Market, scenario: Scenario) -> None:
        self.market = market
        self.plan = scenario
        self.exchange = deepcopy(market.exchange)
        self.days: list[Day] = []
        self._built_from: tuple[Policy, Scenario] | None = None

    def serve_round(self) -> None:
        """Call between the market's `open_round` and `step`."""
        market = self.market
        hour = market.round % market.rounds_per_day
        if hour == 0:
            self._start_day()
        round = market.coming_round()
        round.multipliers = round.multipliers * self._same_bids[:, None]
        self.exchange.serve(round)
        if hour == market.rounds_per_day - 1:
            self.days.append(self.exchange.close_day(market.day, self._present))

    def _start_day(self) -> None:
        market, population = self.market, self.market.population
        scenario = on_day(self.plan, market.day)
        if self._built_from != (market.policy, scenario):
            self._built_from = (market.policy, scenario)
            # Advertisers that only the variant holds have no bids to replay.
            self._present = population.present & population.presence(scenario)
            roster = Roster.draw(
                scenario.seed, {**population.roster.specs, **scenario.advertisers}, population.roster.members
            )
            roster = replace(roster, partners=population.roster.partners)
            self.exchange.policy = caught_up(
                Policy.build(scenario, roster, self._present, market.policy), market
            )
            old, new = population.roster.value, roster.value
            self._same_bids = np.divide(old, new, out=np.ones_like(old), where=new > 0).astype(np.float32)
        budgets = population.budgets(self.exchange.policy.roster, self._present)
        self.exchange.ledger.set_terms(budgets, scenario.users.conversion_delay, market.rounds_per_day)
