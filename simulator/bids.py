"""A block's bids, and keeping them within budgets."""

from dataclasses import dataclass

import numpy as np

from auctionlab.common.arrays import Array, entry, kernel
from auctionlab.mechanisms.auctions import Auctions
from auctionlab.simulator.ledger import BLOCKED

NO_DECIDERS = np.empty((0, 0), np.int32)
ANYONE = -1


@dataclass
class Bids:
    """Arrays are sides × candidates × requests. An ad that is out has 0 in all of them."""

    truthful: Array
    placed: Array
    cover: Array
    """What must be left of the sponsor's budget: its bids on all the slots that it could win."""
    most_cover: Array
    """By advertiser: at least its largest `cover` in the block."""

    @classmethod
    def place(
        cls, auctions: Auctions, truthful: Array, multipliers: Array, remaining: Array, books: Array
    ) -> "Bids":
        """Bid each sponsor's multiplier, and withdraw the bids that its budget cannot cover."""
        sponsors = auctions.sponsors
        placed, most = _multiplied(
            truthful, sponsors, multipliers, auctions.catalog.segments, auctions.profiles
        )
        cover = placed
        if len(placed) > 1 and np.isfinite(remaining).any():
            cover, most = _joint_cover(placed, sponsors, len(auctions.slots), len(multipliers))
        withdraw(truthful, placed, cover, most, sponsors, remaining, books, ANYONE, 0, NO_DECIDERS, _NO_FLAGS)
        return cls(truthful, placed, cover, most)


_NO_FLAGS = np.empty(0, np.bool_)


@kernel
def _multiplied(
    truthful: Array, sponsors: Array, multipliers: Array, segments: Array, profiles: Array
) -> tuple[Array, Array]:
    placed = np.empty_like(truthful)
    # Floats of one sign order as their bits do, and a maximum of integers vectorizes.
    placed_bits, most_bits = placed.view(np.int32), np.zeros(len(multipliers), np.int32)
    by_segment = multipliers.shape[1] > 1
    for side in range(len(truthful)):
        for candidate in range(truthful.shape[1]):
            owners, worth = sponsors[side, candidate], truthful[side, candidate]
            row, bits = placed[side, candidate], placed_bits[side, candidate]
            if len(owners) == 1 and not by_segment:
                multiplier, most = multipliers[owners[0], 0], most_bits[owners[0]]
                for r in range(len(row)):
                    row[r] = worth[r] * multiplier
                for r in range(len(row)):
                    most = max(most, bits[r])
                most_bits[owners[0]] = most
            else:
                for r in range(len(row)):
                    owner = entry(owners, r)
                    row[r] = worth[r] * multipliers[owner, segments[profiles[r]] if by_segment else 0]
                    most_bits[owner] = max(most_bits[owner], bits[r])
    return placed, most_bits.view(np.float32)


@kernel
def _joint_cover(placed: Array, sponsors: Array, slots: int, advertisers: int) -> tuple[Array, Array]:
    """The sum of each sponsor's highest bids in a request, one for each slot. It stands at its first ad."""
    cover, most = np.zeros_like(placed), np.zeros(advertisers, np.float32)
    highest, seen_in = np.zeros((advertisers, slots), np.float32), np.full(advertisers, -1)
    first_ads = np.empty((advertisers, 2), np.uint32)
    for r in range(placed.shape[2]):
        column, count = min(r, sponsors.shape[2] - 1), 0
        for side in range(len(placed)):
            for candidate in range(placed.shape[1]):
                owner, bid = np.uint32(sponsors[side, candidate, column]), placed[side, candidate, r]
                if bid > 0:
                    if seen_in[owner] != r:
                        seen_in[owner], first_ads[count, 0], first_ads[count, 1] = r, side, candidate
                        count += 1
                    for slot in range(slots):
                        held = highest[owner, slot]
                        highest[owner, slot], bid = max(held, bid), min(held, bid)
        for i in range(count):
            side, candidate = first_ads[i, 0], first_ads[i, 1]
            owner, total = sponsors[side, candidate, column], 0.0
            for slot in range(slots):
                total += highest[owner, slot]
                highest[owner, slot] = 0
            cover[side, candidate, r] = total * (1 + 2.0**-23)
            most[owner] = max(most[owner], cover[side, candidate, r])
    return cover, most


@kernel
def _drop_uncovered(
    truthful: Array, bids: Array, sponsors: Array, most: Array, remaining: Array, books: Array
) -> None:
    """`withdraw` for single sponsors in a new block, without a branch: spent budgets block many bids."""
    blocked = np.zeros(len(remaining), np.int32)
    for candidate in range(len(bids)):
        owners, worth, row = sponsors[candidate], truthful[candidate], bids[candidate]
        if len(owners) > 1:
            for r, owner in enumerate(owners):
                over = row[r] > remaining[owner]
                blocked[owner] += over
                row[r], worth[r] = row[r] * np.float32(not over), worth[r] * np.float32(not over)
        elif remaining[owners[0]] < most[owners[0]]:
            left, count = remaining[owners[0]], 0
            for r in range(len(row)):
                over = row[r] > left
                count += over
                row[r], worth[r] = row[r] * np.float32(not over), worth[r] * np.float32(not over)
            blocked[owners[0]] += count
    for owner in np.flatnonzero(blocked):
        books[owner, BLOCKED] += blocked[owner]


@kernel
def withdraw(
    truthful: Array,
    placed: Array,
    cover: Array,
    most_cover: Array,
    sponsors: Array,
    remaining: Array,
    books: Array,
    sponsor: int,
    start: int,
    deciders: Array,
    stale: Array,
) -> None:
    """From request `start` on, take out the ads that `sponsor` (or `ANYONE`) can no longer cover.

    Flags as `stale` each request that was cleared with such an ad among its `deciders`.
    """
    if sponsor == ANYONE and not np.any(remaining < most_cover):
        return
    if sponsor == ANYONE and len(placed) == 1:
        _drop_uncovered(truthful[0], placed[0], sponsors[0], most_cover, remaining, books)
        return
    for side in range(len(placed)):
        for candidate in range(placed.shape[1]):
            owners, needed = sponsors[side, candidate], cover[side, candidate]
            if len(owners) == 1 and remaining[owners[0]] >= most_cover[owners[0]]:
                continue
            if sponsor != ANYONE:
                appearances = 0
                for owner in owners:
                    appearances += owner == sponsor
                if not appearances:
                    continue
            first_ad, last_ad = (candidate, candidate) if len(placed) == 1 else (0, placed.shape[1] - 1)
            for r in range(start, len(needed)):
                owner = entry(owners, r)
                if (sponsor == ANYONE or owner == sponsor) and needed[r] > remaining[owner]:
                    books[owner, BLOCKED] += 1
                    for ad in range(first_ad, last_ad + 1):
                        if sponsors[side, ad, r if len(owners) > 1 else 0] != owner:
                            continue
                        if len(stale) and placed[0, ad, r] + placed[-1, ad, r] > 0:
                            decided = len(deciders) == 0
                            for place in range(len(deciders)):
                                decided |= deciders[place, r] == ad
                            stale[r] |= decided
                        for each_side in range(len(placed)):
                            truthful[each_side, ad, r] = placed[each_side, ad, r] = 0
                    needed[r] = 0  # last, since with one side `cover` is `placed` itself


@kernel
def _count_entries(truthful: Array, sponsors: Array, tallies: Array) -> None:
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
                tallies[owner, 0] += entered.sum()
        return
    seen_in = np.full(len(tallies), -1)
    for r in range(truthful.shape[2]):
        for side in range(len(truthful)):
            for candidate in range(truthful.shape[1]):
                owner = sponsors[side, candidate, r]
                if truthful[side, candidate, r] > 0 and seen_in[owner] != r:
                    tallies[owner, 0] += 1
                    seen_in[owner] = r


@kernel
def tally(truthful: Array, placed: Array, sponsors: Array, units: Array, tallies: Array) -> None:
    """Add up auctions entered, bids and truthful bids, in whole `units` so that their order cannot matter."""
    one_ad_each = len(placed) == 1
    if not one_ad_each:
        _count_entries(truthful, sponsors, tallies)
    for side in range(len(placed)):
        for candidate in range(placed.shape[1]):
            owners, worth, bid = sponsors[side, candidate], truthful[side, candidate], placed[side, candidate]
            if len(owners) == 1:
                scale, entered, bids, truths = units[owners[0]], 0, np.int64(0), np.int64(0)
                for r in range(len(bid)):
                    entered += worth[r] > 0
                    bids += np.int64(bid[r] * scale)
                    truths += np.int64(worth[r] * scale)
                tallies[owners[0], 0] += entered * one_ad_each
                tallies[owners[0], 1] += bids
                tallies[owners[0], 2] += truths
            else:
                for r, owner in enumerate(owners):
                    tallies[owner, 0] += (worth[r] > 0) & one_ad_each
                    tallies[owner, 1] += np.int64(bid[r] * units[owner])
                    tallies[owner, 2] += np.int64(worth[r] * units[owner])
