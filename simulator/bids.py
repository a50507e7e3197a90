"""A block's bids, and keeping them within budgets."""

from dataclasses import dataclass

import numpy as np

from auctionlab.common.arrays import Array, kernel
from auctionlab.mechanisms.auctions import Auctions
from auctionlab.simulator.ledger import BLOCKED

NO_DECIDERS = np.empty((0, 0), np.int32)
_UNLINKED, _LAST = -2, -1


@dataclass
class Bids:
    """Arrays are sides × candidates × requests. An ad that is out has 0 in all of them."""

    truthful: Array
    placed: Array
    cover: Array
    """What must be left of the sponsor's budget: its bids on all the slots that it could win."""
    most_cover: Array
    """By advertiser: at least its largest `cover` in the block."""
    links: Array
    """Where `withdraw` keeps its lists of each sponsor's ads, once it needs them."""

    @classmethod
    def place(
        cls, auctions: Auctions, truthful: Array, multipliers: Array, remaining: Array, books: Array
    ) -> "Bids":
        """Bid each sponsor's multiplier, and withdraw the bids that its budget cannot cover."""
        sponsors, is_joint = auctions.sponsors, len(truthful) > 1
        limits = np.full_like(remaining, np.inf) if is_joint else remaining
        segments = auctions.catalog.segments[auctions.profiles if multipliers.shape[1] > 1 else slice(0)]
        placed, most_bits = np.empty_like(truthful), np.zeros(len(multipliers), np.int32)
        _multiply(truthful, sponsors, multipliers, segments, limits, placed, most_bits, books)
        cover, most = placed, most_bits.view(np.float32)
        links = np.empty(sponsors.size + len(multipliers) + 1, np.int32)
        links[-1] = _UNLINKED
        if is_joint and np.isfinite(remaining).any():
            cover, most = _joint_cover(placed, sponsors, len(auctions.slots), len(multipliers))
            _withdraw_all(truthful, placed, cover, most, links, sponsors, remaining, books)
        return cls(truthful, placed, cover, most, links)


@kernel
def _multiply(
    truthful: Array,
    sponsors: Array,
    multipliers: Array,
    segments: Array,
    limits: Array,
    placed: Array,
    most_bits: Array,
    books: Array,
) -> None:
    """Place bids, and drop those over their sponsor's limit without a branch: spent budgets block many."""
    # Floats of one sign order as their bits do, and a maximum of integers vectorizes.
    placed_bits = placed.view(np.int32)
    for side in range(len(truthful)):
        for candidate in range(truthful.shape[1]):
            owners, worth = sponsors[side, candidate], truthful[side, candidate]
            row, bits = placed[side, candidate], placed_bits[side, candidate]
            if len(owners) > 1:
                _multiply_each(worth, owners, multipliers, segments, limits, row, most_bits, books)
                continue
            own, most, limit = multipliers[owners[0]], np.int32(0), limits[owners[0]]
            if len(segments):
                for r in range(len(row)):
                    row[r] = worth[r] * own[np.uint32(segments[r])]
            else:
                multiplier = own[0]
                for r in range(len(row)):
                    row[r] = worth[r] * multiplier
            for r in range(len(row)):
                most = max(most, bits[r])
            most_bits[owners[0]] = max(most_bits[owners[0]], most)
            if np.int32(most).view(np.float32) > limit:
                count = 0
                for r in range(len(row)):
                    over = row[r] > limit
                    count += over
                    row[r], worth[r] = row[r] * np.float32(not over), worth[r] * np.float32(not over)
                books[owners[0], BLOCKED] += count


@kernel
def _multiply_each(
    worth: Array,
    owners: Array,
    multipliers: Array,
    segments: Array,
    limits: Array,
    row: Array,
    most_bits: Array,
    books: Array,
) -> None:
    """One row of candidates whose sponsors vary by request. An absent sponsor bids 0."""
    blocked, count = np.empty(len(row), np.uint32), 0
    for r in range(len(row)):
        owner = np.uint32(max(owners[r], 0))
        row[r] = worth[r] * multipliers[owner, np.uint32(segments[r] if len(segments) else 0)]
        blocked[np.uint32(count)] = r
        count += row[r] > limits[owner]
    for r in blocked[:count]:
        books[np.uint32(owners[r]), BLOCKED] += 1
        row[r] = worth[r] = 0
    bits = row.view(np.int32)
    for r in range(len(row)):
        owner = np.uint32(max(owners[r], 0))
        most_bits[owner] = max(most_bits[owner], bits[r])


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
def _link(sponsors: Array, links: Array) -> None:
    """Chain each sponsor's places in the flattened `sponsors`. The heads of the chains follow, by id."""
    owners, heads = sponsors.ravel(), links[sponsors.size :]
    heads[:] = _LAST
    for place in range(len(owners)):
        links[place], heads[owners[place]] = heads[owners[place]], place


@kernel
def withdraw(
    truthful: Array,
    placed: Array,
    cover: Array,
    most_cover: Array,
    links: Array,
    sponsors: Array,
    remaining: Array,
    books: Array,
    sponsor: int,
    start: int,
    deciders: Array,
    stale: Array,
) -> None:
    """From request `start` on, take out the ads that `sponsor` can no longer cover.

    Flags as `stale` each request that was cleared with such an ad among its `deciders`.
    """
    if links[-1] == _UNLINKED:
        _link(sponsors, links)
    sides, candidates, columns = sponsors.shape
    left, most, place = remaining[sponsor], np.float32(0), links[sponsors.size + sponsor]
    while place != _LAST:
        row, column = divmod(place, columns)
        side, candidate = divmod(row, candidates)
        first_ad, last_ad = (candidate, candidate) if sides == 1 else (0, candidates - 1)
        for r in range(max(start, column), column + 1 if columns > 1 else placed.shape[2]):
            if cover[side, candidate, r] <= left:
                most = max(most, cover[side, candidate, r])
                continue
            books[sponsor, BLOCKED] += 1
            for ad in range(first_ad, last_ad + 1):
                if sponsors[side, ad, column] != sponsor:
                    continue
                if len(stale) and placed[0, ad, r] + placed[-1, ad, r] > 0:
                    decided = len(deciders) == 0
                    for rank in range(len(deciders)):
                        decided |= deciders[rank, r] == ad
                    stale[r] |= decided
                for each_side in range(sides):
                    truthful[each_side, ad, r] = placed[each_side, ad, r] = 0
            cover[side, candidate, r] = 0  # last, since with one side `cover` is `placed` itself
        place = links[place]
    most_cover[sponsor] = most


@kernel
def _withdraw_all(
    truthful: Array,
    placed: Array,
    cover: Array,
    most_cover: Array,
    links: Array,
    sponsors: Array,
    remaining: Array,
    books: Array,
) -> None:
    none, no_flags = np.empty((0, 0), np.int32), np.empty(0, np.bool_)
    for short in np.flatnonzero(remaining < most_cover):
        sponsor = int(short)
        withdraw(
            truthful, placed, cover, most_cover, links, sponsors, remaining, books, sponsor, 0, none, no_flags
        )
