"""Users who click less, and come back less, after many or poor ads."""

from typing import TYPE_CHECKING, cast

import numpy as np

from auctionlab.common.arrays import Array, kernel
from auctionlab.common.keys import key, uniforms
from auctionlab.scenarios.forces import Fatigue
from auctionlab.scenarios.schema import Scenario
from auctionlab.simulator.exchange import Served
from auctionlab.simulator.force import Force
from auctionlab.simulator.traffic import Requests

if TYPE_CHECKING:
    from auctionlab.simulator.market import Market

_RETURNS = key("returns")


class Wear(Force):
    """Each user's fatigue. It changes only when a round ends, so the block size cannot matter."""

    def __init__(self, market: "Market") -> None:
        super().__init__(market)
        ctr = market.policy.world.ctr
        self.typical_ctr = float(ctr.mean()) if ctr.size else 0.0
        self.level, self.this_round = np.zeros((2, market.policy.scenario.users.count), np.float32)

    @staticmethod
    def is_named(scenario: Scenario) -> bool:
        return scenario.users.fatigue is not None

    @property
    def options(self) -> Fatigue:
        return cast(Fatigue, self.market.policy.scenario.users.fatigue)

    def visitors(self, requests: Requests) -> tuple[Requests, Array]:
        """The requests that tired users still make, and the factor on their CTR."""
        level = self.level[requests.users]
        if self.options.visits:
            comes = (uniforms(_RETURNS, requests.keys) * (1 + self.options.visits * level) < 1).nonzero()[0]
            requests, level = requests[comes], level[comes]
        return requests, 1 / (1 + np.float32(self.options.clicks) * level)

    def see(self, served: Served) -> None:
        requests, ctr = served.requests, served.policy.world.ctr
        _tire(
            self.this_round,
            requests.users,
            served.auctions.profiles,
            served.outcome.winners,
            ctr,
            self.typical_ctr,
            self.options.poor_ad_weight,
        )

    def end_round(self) -> None:
        _fade(
            self.level,
            self.this_round,
            np.float32(0.5 ** (1 / (self.options.half_life_days * self.market.rounds_per_day))),
        )


@kernel
def _tire(
    fatigue: Array,
    users: Array,
    profiles: Array,
    winners: Array,
    ctr: Array,
    typical: float,
    poor_weight: float,
) -> None:
    for r in range(len(users)):
        for slot in range(len(winners)):
            if winners[slot, r] >= 0:
                shortfall = 1 - ctr[winners[slot, r], profiles[r]] / typical if typical > 0 else 0.0
                fatigue[users[r]] += 1 + poor_weight * max(shortfall, 0.0)


@kernel
def _fade(level: Array, added: Array, keep: np.float32) -> None:
    for user in range(len(level)):
        level[user] = level[user] * keep + added[user]
        added[user] = 0
