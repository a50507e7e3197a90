"""What each slot of a GSP auction would cost each sponsor."""

import numpy as np

from auctionlab.common.arrays import Array, kernel
from auctionlab.mechanisms.auctions import Auctions
from auctionlab.mechanisms.position import PositionAuction


def slot_prices(mechanism: PositionAuction, auctions: Auctions, bids: Array, truthful: Array) -> Array:
    """Slots × advertisers, as multiples of the truthful bid, over the auctions where a slot is affordable."""
    prepared = mechanism.prepare(auctions)
    order, scores = mechanism.ranked(prepared, bids)
    advertisers = len(auctions.catalog.names)
    prices, worth = _sums(
        order, scores, bids, truthful, prepared.weights, prepared.reserves, auctions.sponsors, advertisers
    )
    return np.divide(prices, worth, out=np.full(prices.shape, np.inf), where=worth > 0)


@kernel
def _sums(
    order: Array,
    scores: Array,
    bids: Array,
    truthful: Array,
    weights: Array,
    reserves: Array,
    sponsors: Array,
    advertisers: int,
) -> tuple[Array, Array]:
    slots = len(order) - 1
    prices, worth = np.zeros((slots, advertisers)), np.zeros(advertisers)
    own_prices = np.empty(slots)
    for side in range(len(bids)):
        for ad in range(bids.shape[1]):
            for r in range(bids.shape[2]):
                weight, value = np.float64(weights[ad, r]), np.float64(truthful[side, ad, r])
                if weight * value == 0:
                    continue
                partner = bids[1 - side, ad, r] if len(bids) == 2 else 0.0
                place = 0
                for slot in range(slots):
                    place += order[place, r] == ad
                    own_prices[slot] = (
                        max(scores[place, r] / weight, reserves[ad, min(r, reserves.shape[1] - 1)]) - partner
                    )
                    place += 1
                if own_prices[-1] < value:
                    sponsor = sponsors[side, ad, min(r, sponsors.shape[2] - 1)]
                    worth[sponsor] += weight * value
                    for slot in range(slots):
                        prices[slot, sponsor] += weight * max(own_prices[slot], 0.0)
    return prices, worth
