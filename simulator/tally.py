"""Counting the auctions that advertisers enter, and adding up their bids."""

import numpy as np

from auctionlab.common.arrays import Array, kernel
from auctionlab.simulator.ledger import AUCTIONS, BIDS, TRUTHFUL_BIDS


class Tally:
    """One round's sums, kept in whole units so that their order cannot matter."""

    def __init__(self, typical_bid: Array, multipliers: Array) -> None:
        self.units = _units(typical_bid, multipliers)
        self.sums = np.zeros((len(self.units), 3), np.int64)

    def add(self, truthful: Array, placed: Array, sponsors: Array) -> None:
        _add(truthful, placed, sponsors, self.units, self.sums)

    def book(self, books: Array) -> None:
        _book(self.sums, self.units, books)


@kernel
def _units(typical_bid: Array, multipliers: Array) -> Array:
    """Units per coin: a power of two that makes each advertiser's typical bid about 2 ** 30."""
    units = np.empty(len(typical_bid), np.float32)
    bits = units.view(np.int32)
    for i in range(len(units)):
        usual = np.float64(typical_bid[i] * max(multipliers[i, 0], 1.0))
        exponent = (np.float64(usual).view(np.int64) >> 52) - 1022 if usual > 0 else 0
        bits[i] = (127 + min(30 - exponent, 120)) << 23
    return units


@kernel
def _book(sums: Array, units: Array, books: Array) -> None:
    for i in range(len(sums)):
        books[i, AUCTIONS] = sums[i, 0]
        books[i, BIDS], books[i, TRUTHFUL_BIDS] = sums[i, 1] / units[i], sums[i, 2] / units[i]


@kernel
def _count_entries(truthful: Array, sponsors: Array, sums: Array) -> None:
    """A sponsor enters an auction once, with however many ads."""
    if sponsors.shape[2] == 1:
        entered = np.empty(truthful.shape[2], np.bool_)
        for side in range(len(truthful)):
            owners = sponsors[side, :, 0]
            for owner in np.unique(owners):
                entered[:] = False
                for own in np.flatnonzero(owners == owner):
                    worth = truthful[side, own]
                    for r in range(len(entered)):
                        entered[r] |= worth[r] > 0
                sums[owner, 0] += entered.sum()
        return
    seen_in = np.zeros(len(sums), np.int64)
    for r in range(truthful.shape[2]):
        for side in range(len(truthful)):
            for candidate in range(truthful.shape[1]):
                owner = np.uint32(max(sponsors[side, candidate, r], 0))  # an absent sponsor bids 0
                latest = max(seen_in[owner], (r + 1) * (truthful[side, candidate, r] > 0))
                sums[owner, 0] += latest > seen_in[owner]
                seen_in[owner] = latest


@kernel
def _add(truthful: Array, placed: Array, sponsors: Array, units: Array, sums: Array) -> None:
    one_ad_each = len(placed) == 1
    if not one_ad_each:
        _count_entries(truthful, sponsors, sums)
    for side in range(len(placed)):
        for candidate in range(placed.shape[1]):
            owners, worth, bid = sponsors[side, candidate], truthful[side, candidate], placed[side, candidate]
            if len(owners) == 1:
                scale, entered, bids, truths = units[owners[0]], 0, np.int64(0), np.int64(0)
                for r in range(len(bid)):
                    entered += worth[r] > 0
                    bids += np.int64(bid[r] * scale)
                    truths += np.int64(worth[r] * scale)
                sums[owners[0], 0] += entered * one_ad_each
                sums[owners[0], 1] += bids
                sums[owners[0], 2] += truths
            else:
                for r in range(len(bid)):
                    owner = np.uint32(max(owners[r], 0))  # an absent sponsor bids 0
                    sums[owner, 0] += (worth[r] > 0) & one_ad_each
                    sums[owner, 1] += np.int64(bid[r] * units[owner])
                    sums[owner, 2] += np.int64(worth[r] * units[owner])
