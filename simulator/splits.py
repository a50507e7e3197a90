"""Two policies in one market, as in an A/B test: they share budgets, and advertisers bid the same in both."""

from dataclasses import replace

import numpy as np

from auctionlab.common.arrays import Array
from auctionlab.common.keys import key, uniforms
from auctionlab.scenarios.schedule import on_day
from auctionlab.scenarios.schema import Scenario
from auctionlab.simulator.calendar import Phase
from auctionlab.simulator.joined_policy import JoinedPolicy
from auctionlab.simulator.market import Market
from auctionlab.simulator.policy import Policy
from auctionlab.simulator.retraining import caught_up
from auctionlab.simulator.traffic import Audience


class Split:
    """Chooses, before each round, what a market's exchange serves. It is copied with the market."""

    def __init__(self, market: Market, treatment: Scenario, share: float) -> None:
        self.market = market
        self.treatment = treatment
        self.share = share
        self.key = 0
        """The assignment's key."""
        self._control: Policy | None = None
        self.treated = market.policy
        self._keep_up()
        market.calendar.add(market.round, Phase.TESTS_SWITCH, self._switch, every=1)

    def serving(self) -> Policy:
        raise NotImplementedError

    def _switch(self) -> None:
        self._keep_up()
        self.market.exchange.policy = self.serving()

    def _keep_up(self) -> None:
        """Rebuild the treatment whenever the market has changed, as when an advertiser enters."""
        market, control = self.market, self.market.policy
        if control is not self._control:
            scenario = on_day(self.treatment, market.day)
            built = Policy.build(scenario, control.roster, market.population.present, control)
            self._control, self.treated = control, caught_up(built, market)
            self._rebuilt()

    def _rebuilt(self) -> None:
        pass


class Switchback(Split):
    """Each block of rounds is treated or not by a draw of its own."""

    def __init__(self, market: Market, treatment: Scenario, share: float, block_rounds: int) -> None:
        self.block_rounds = block_rounds
        super().__init__(market, treatment, share)

    def serving(self) -> Policy:
        block = self.market.round // self.block_rounds
        return (
            self.treated if treated_blocks(self.key, self.share, np.array([block]))[0] else self.market.policy
        )


def treated_blocks(assignment: int, share: float, blocks: Array) -> Array:
    return uniforms(assignment, blocks * key("block")) < share


class UserSplit(Split):
    """Each user's requests all meet the same policy."""

    def _rebuilt(self) -> None:
        self._joined = JoinedPolicy.of(self.market.policy, self.treated)

    def serving(self) -> Policy:
        audience = Audience(self.key, self.share)
        if self._joined.audience != audience:
            self._joined = replace(self._joined, audience=audience)
        return self._joined
