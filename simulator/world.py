"""The truth: how each user profile really responds to each of its candidate ads, on a page."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from auctionlab.agents.roster import Roster
from auctionlab.common.arrays import Array, kernel
from auctionlab.common.cache import remembered
from auctionlab.scenarios.schema import Scenario
from auctionlab.simulator.inventory import Inventory


@dataclass(frozen=True, eq=False)
class World:
    """Tables are float32, candidates × profiles. Only an oracle may read them."""

    inventory: Inventory
    ctr: Array
    cvr: Array
    exposure: Array
    """Each slot's factor, slots × profiles, with one column where every profile sees the same page."""

    def __deepcopy__(self, memo: Any) -> "World":
        return self

    @classmethod
    def build(cls, scenario: Scenario, roster: Roster, present: Array) -> "World":
        users = scenario.users
        layout = (
            scenario.seed,
            scenario.profile_count,
            users.segments,
            scenario.traffic.candidates,
            roster.keys,
            present,
        )
        inventory = remembered(("inventory", layout), lambda: Inventory.build(scenario, roster, present))

        def respond() -> World:
            response = users.response.implementation()(users.response)
            ctr, cvr = np.empty((2, *inventory.shape), np.float32)
            for piece, profiles, ads in inventory.pairs():
                clicking, buying = response.rates(inventory.user_traits[profiles], inventory.ad_traits[ads])
                ctr.reshape(-1)[piece] = np.minimum(
                    clicking * roster.quality[inventory.ad_sponsors[0, ads]], 1
                )
                cvr.reshape(-1)[piece] = buying
            return cls(inventory, ctr, cvr, np.array(scenario.page.slots, np.float32)[:, None].copy())

        return remembered(("world", layout, users.response, roster.quality, scenario.page), respond)

    def click_rates(self, profiles: Array, winners: Array) -> Array:
        """The true chance of a click in each slot of finished pages, slots × requests."""
        return _click_rates(self.ctr, self.exposure, profiles, winners)


@kernel
def _click_rates(ctr: Array, exposure: Array, profiles: Array, winners: Array) -> Array:
    rates = np.zeros(winners.shape, np.float32)
    stride = int(exposure.shape[1] > 1)
    for slot in range(len(winners)):
        for r in range(len(profiles)):
            winner, profile = winners[slot, r], np.uint32(profiles[r])
            if 0 <= winner < len(ctr):
                rates[slot, r] = ctr[np.uint32(winner), profile] * exposure[slot, np.uint32(profile * stride)]
    return rates
