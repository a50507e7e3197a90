"""The truth: how each user profile really responds to each of its candidate ads, on a page."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from auctionlab.agents.roster import Roster
from auctionlab.common.arrays import Array, kernel
from auctionlab.common.cache import remembered
from auctionlab.scenarios.schema import Scenario
from auctionlab.simulator.inventory import Inventory
from auctionlab.simulator.responses import cvr_of_clicks


@dataclass(frozen=True, eq=False)
class World:
    """Tables are float32, candidates × profiles. Only an oracle may read them."""

    inventory: Inventory
    ctr: Array
    cvr: Array
    """Given a click."""
    exposure: Array
    """Each slot's factor, slots × profiles, with one column where every profile sees the same page."""
    neighbours: float = field(default=0.0, kw_only=True)
    """An ad's chance is divided by 1 + this × the other ads' chances, each taken as if it stood alone."""
    latent_cvr: Array | None = field(default=None, kw_only=True)
    """Over all impressions, had each been clicked. None where that is `cvr`."""

    def __deepcopy__(self, memo: Any) -> "World":
        return self

    @classmethod
    def build(cls, scenario: Scenario, roster: Roster, present: Array) -> "World":
        users = scenario.users
        layout = Inventory.layout(scenario, roster, present)
        inventory = remembered(("inventory", layout), lambda: Inventory.build(scenario, roster, present))

        def respond() -> World:
            response = users.response.implementation()(users.response)
            ctr, cvr = np.empty((2, *inventory.shape), np.float32)
            quality = np.append(roster.quality, 1)[inventory.ad_sponsors].prod(axis=0)
            for piece, profiles, ads in inventory.pairs():
                clicking, buying = response.rates(inventory.user_traits[profiles], inventory.ad_traits[ads])
                ctr.reshape(-1)[piece] = np.minimum(clicking * quality[ads], 1)
                cvr.reshape(-1)[piece] = buying
            exposure = np.array(scenario.page.slots, np.float32)[:, None].copy()
            hidden, usual_ctr = users.response.hidden_cause, users.response.ctr
            return cls(
                inventory,
                ctr,
                cvr_of_clicks(ctr, cvr, hidden) if hidden else cvr,
                exposure,
                neighbours=users.response.neighbours / usual_ctr if usual_ctr else 0.0,
                latent_cvr=cvr if hidden else None,
            )

        return remembered(("world", layout, users.response, roster.quality, scenario.page), respond)

    def click_rates(self, profiles: Array, winners: Array) -> Array:
        """The true chance of a click in each slot of finished pages, slots × requests."""
        rates = _click_rates(self.ctr, self.exposure, profiles, winners)
        if self.neighbours:
            _share_attention(rates, self.neighbours)
        return rates

    def lay_out(self, ranking: Array, draws: np.random.Generator) -> Array:
        """A pilot's pages, slots × pages, from candidates in their order of merit."""
        return ranking[: len(self.exposure)]

    def ads_at(self, profiles: Array, winners: Array) -> Array:
        """The ad ids on finished pages, with −1 for an empty slot."""
        ads = np.broadcast_to(self.inventory.candidates, self.ctr.shape)[winners, profiles]
        return np.where(winners < 0, -1, ads)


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


@kernel
def _share_attention(rates: Array, strength: float) -> None:
    totals = np.zeros(rates.shape[1])
    for rate in rates:
        totals += rate
    for rate in rates:
        for r in range(len(totals)):
            rate[r] /= 1 + strength * (totals[r] - rate[r])
