"""What the platform tells advertisers about other bids, from a fresh sample of its traffic."""

import numpy as np

from auctionlab.common.arrays import Array
from auctionlab.common.keys import derive_all, key
from auctionlab.mechanisms.counterfactual import Counterfactual
from auctionlab.mechanisms.landscape import Landscape, landscape
from auctionlab.mechanisms.position import PositionAuction
from auctionlab.mechanisms.slot_prices import slot_prices
from auctionlab.simulator.bids import Bids
from auctionlab.simulator.exchange import Exchange
from auctionlab.simulator.traffic import UserBase

_FEWEST_ENTRANTS = 6144
_ENTRANTS_PER_ADVERTISER = 192
_MOST_ENTRIES = 2**22


class Forecasts:
    """Samples at today's bids and budgets. Their size is bounded, however much traffic there is."""

    def __init__(
        self,
        exchange: Exchange,
        users: UserBase,
        multipliers: Array,
        participation: Array,
        *purpose: int | str,
    ) -> None:
        self._exchange = exchange
        self._users = users
        self._multipliers = multipliers
        self._participation = participation
        self._purpose = purpose

    def landscape(self, sponsors: Array, factors: Array, segments: int = 1, effort: float = 1) -> Landscape:
        return landscape(self._sample(len(sponsors), effort), sponsors, factors, segments)

    def slot_prices(self, sponsors: Array) -> tuple[Array, Array]:
        """The slots' factors, and what each would cost each sponsor as a multiple of its truthful bid."""
        sample = self._sample(len(sponsors), 1 / 8)
        assert isinstance(sample.mechanism, PositionAuction)
        return sample.auctions.slots.astype(float), slot_prices(
            sample.mechanism, sample.auctions, sample.bids, sample.truthful
        )[:, sponsors]

    def _sample(self, askers: int, effort: float) -> Counterfactual:
        policy, ledger = self._exchange.policy, self._exchange.ledger
        sides, candidates, _ = policy.catalog.sponsors.shape
        entrants = max(_FEWEST_ENTRANTS, _ENTRANTS_PER_ADVERTISER * askers) * effort / policy.mechanism.cost
        askers_per_request = askers * min(1, max(1, sides * candidates) / len(policy.roster))
        size = max(16, min(entrants / askers_per_request, _MOST_ENTRIES / max(1, sides * candidates)))
        requests = self._users.requests(derive_all(key(*self._purpose), np.arange(int(size))))
        participation = self._participation if self._participation.min() < 1 else None
        auctions, truthful = policy.offer(requests, participation)
        bids = Bids.place(
            auctions, truthful, self._multipliers, ledger.remaining, np.zeros_like(ledger.round)
        )
        return Counterfactual(policy.mechanism, auctions, bids.placed, bids.truthful)
