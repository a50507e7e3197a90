"""A block's bids, and keeping them within budgets."""

from dataclasses import dataclass

import numpy as np

from auctionlab.common.arrays import Array, inline, kernel
from auctionlab.mechanisms.auctions import Auctions
from auctionlab.simulator.ledger import BLOCKED

NO_DECIDERS = np.empty((0, 0), np.int32)
_NOT_CLEARED = np.empty(0, np.bool_)
_UNLINKED, _LAST = -2, -1


@dataclass
class Bids:
    """Bids are sides × candidates × requests. An ad that is out has 0 in `truthful` and `placed`."""

    truthful: Array
    placed: Array
    offered: Array
    """As `placed`, but a bid stays when only its partner has withdrawn."""
    most_cover: Array
    """By advertiser: at least the most that its budget must cover in any request of the block."""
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
        offered = placed = np.empty_like(truthful)
        highest = _multiply(truthful, sponsors, multipliers, segments, limits, placed, books)
        most = np.full(len(multipliers), highest * (len(auctions.slots) if is_joint else 1))
        links = np.empty(sponsors.size + len(multipliers) + 1, np.int32)
        links[-1] = _UNLINKED
        if is_joint and np.isfinite(remaining).any():
            offered = placed.copy()
            terms = truthful, placed, offered, most, links, sponsors, len(auctions.slots), remaining, books
            for sponsor in np.flatnonzero(remaining < most).tolist():
                withdraw(*terms, sponsor, 0, NO_DECIDERS, _NOT_CLEARED)
        return cls(truthful, placed, offered, most, links)


@kernel
def _multiply(
    truthful: Array,
    sponsors: Array,
    multipliers: Array,
    segments: Array,
    limits: Array,
    placed: Array,
    books: Array,
) -> float:
    """Place bids, and drop those over their sponsor's limit. No bid is above what this returns."""
    highest = 0.0
    for side in range(len(truthful)):
        for candidate in range(truthful.shape[1]):
            terms = truthful[side, candidate], sponsors[side, candidate], multipliers, segments, limits
            if sponsors.shape[2] > 1:
                highest = max(highest, _multiply_many(*terms, placed[side, candidate], books))
            else:
                highest = max(highest, _multiply_one(*terms, placed[side, candidate], books))
    return highest


@inline
def _multiply_one(
    worth: Array, owners: Array, multipliers: Array, segments: Array, limits: Array, row: Array, books: Array
) -> float:
    """A candidate that has the same sponsor in every request."""
    own, limit = multipliers[owners[0]], limits[owners[0]]
    if len(segments):
        for r in range(len(row)):
            row[r] = worth[r] * own[np.uint32(segments[r])]
    else:
        multiplier = own[0]
        for r in range(len(row)):
            row[r] = worth[r] * multiplier
    highest, count = _highest(row), 0
    if highest > limit:
        for r in range(len(row)):
            over = row[r] > limit
            count += over
            row[r], worth[r] = row[r] * np.float32(not over), worth[r] * np.float32(not over)
        books[owners[0], BLOCKED] += count
    return highest


@inline
def _multiply_many(
    worth: Array, owners: Array, multipliers: Array, segments: Array, limits: Array, row: Array, books: Array
) -> float:
    """A candidate whose sponsor varies by request. Spent budgets block too many bids for a branch."""
    blocked, count = np.empty(len(row), np.uint32), 0
    for r in range(len(row)):
        owner = np.uint32(max(owners[r], 0))  # an absent sponsor bids 0
        row[r] = worth[r] * multipliers[owner, np.uint32(segments[r] if len(segments) else 0)]
        blocked[np.uint32(count)] = r
        count += row[r] > limits[owner]
    for r in blocked[:count]:
        books[np.uint32(owners[r]), BLOCKED] += 1
        row[r] = worth[r] = 0
    return _highest(row)


@inline
def _highest(bids: Array) -> float:
    # Floats of one sign order as their bits do, and a maximum of integers vectorizes.
    bits, most = bids.view(np.int32), np.int32(0)
    for r in range(len(bits)):
        most = max(most, bits[r])
    return float(np.int32(most).view(np.float32))


@kernel
def _link(sponsors: Array, links: Array) -> None:
    """Chain each sponsor's ads, request by request. The heads of the chains follow, by id."""
    owners, heads = sponsors.reshape(-1, sponsors.shape[2]), links[sponsors.size :]
    heads[:] = _LAST
    for column in range(owners.shape[1]):
        for row in range(len(owners)):
            place, owner = column * len(owners) + row, owners[row, column]
            links[place], heads[owner] = heads[owner], place


@inline
def _cover(offered: Array, ads: Array, count: int, r: int, highest: Array) -> float:
    """What must be left of a budget: the sum of its sponsor's highest bids, one for each slot."""
    if count == 1:
        return float(offered[ads[0], r])
    for slot in range(len(highest)):
        highest[slot] = 0
    for i in range(count):
        bid = offered[ads[i], r]
        for slot in range(min(i + 1, len(highest))):
            highest[slot], bid = max(highest[slot], bid), min(highest[slot], bid)
    total = 0.0
    for slot in range(len(highest)):
        total += highest[slot]
    return total


@kernel
def withdraw(
    truthful: Array,
    placed: Array,
    offered: Array,
    most_cover: Array,
    links: Array,
    sponsors: Array,
    slots: int,
    remaining: Array,
    books: Array,
    sponsor: int,
    start: int,
    deciders: Array,
    stale: Array,
) -> None:
    """From request `start` on, take out the ads of `sponsor` wherever its budget no longer covers them.

    Flags as `stale` each request that was cleared with such an ad among its `deciders`.
    """
    if links[-1] == _UNLINKED:
        _link(sponsors, links)
    sides, candidates, columns = sponsors.shape
    left, most, place, rows = remaining[sponsor], 0.0, links[sponsors.size + sponsor], sides * candidates
    own = offered[max(place, 0) % rows // candidates]  # a sponsor keeps to one side
    ads, highest = np.empty(candidates, np.uint32), np.empty(slots, np.float32)
    while place >= (start * rows if columns > 1 else 0):
        column, count = int(np.uint32(place) // np.uint32(rows)), 0
        while place >= column * rows:
            row = place - column * rows
            ads[count], count, place = row - candidates * (row >= candidates), count + 1, links[place]
        for r in range(max(start, column), column + 1 if columns > 1 else placed.shape[2]):
            cover = _cover(own, ads, count, r, highest)
            if cover <= left:
                most = max(most, cover)
                continue
            books[sponsor, BLOCKED] += 1
            for i in range(count):
                ad = ads[i]
                if len(stale) and placed[0, ad, r] + placed[sides - 1, ad, r] > 0:
                    decided = len(deciders) == 0
                    for rank in range(len(deciders)):
                        decided |= deciders[rank, r] == ad
                    stale[r] |= decided
                own[ad, r] = 0
                for side in range(sides):
                    truthful[side, ad, r] = placed[side, ad, r] = 0
    most_cover[sponsor] = most
