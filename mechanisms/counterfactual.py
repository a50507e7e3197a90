"""What a sponsor would have won and paid at another bid, all else equal."""

from dataclasses import dataclass

import numpy as np

from auctionlab.common.arrays import Array, entry, kernel
from auctionlab.mechanisms.auctions import Auctions
from auctionlab.mechanisms.mechanism import Mechanism

_ENTRIES_AT_ONCE = 2**15


@dataclass(frozen=True)
class Entrants:
    """Sponsors in auctions: one item for each sponsor in each request."""

    requests: Array
    sponsors: Array
    rows: Array
    """A candidate that the sponsor backs in that request."""

    def __len__(self) -> int:
        return len(self.requests)

    def __getitem__(self, which: Array | slice) -> "Entrants":
        return Entrants(self.requests[which], self.sponsors[which], self.rows[which])


@dataclass(frozen=True)
class Gains:
    """What the platform's predictions expect, one row for each factor that was tried."""

    clicks: Array
    spend: Array
    value: Array
    conversions: Array
    impressions: Array
    dearest: Array
    """The highest price paid, as a multiple of the truthful bid."""


class Counterfactual:
    """Auctions that can be cleared again with one sponsor's bids scaled, and its rivals' held fixed."""

    def __init__(
        self, mechanism: Mechanism, auctions: Auctions, bids: Array, truthful: Array, shortlists: bool = True
    ) -> None:
        self.mechanism = mechanism
        self.auctions = auctions
        self.bids = bids
        self.truthful = truthful
        self._rivals = mechanism.rivals(mechanism.prepare(auctions), bids) if shortlists else None

    def entrants(self, wanted: Array) -> Entrants:
        """Everyone who takes part, among the sponsors for whose id `wanted` is true."""
        return Entrants(*_entrants(self.truthful, self.auctions.sponsors, wanted))

    def at(self, entrants: Entrants, factors: Array) -> Gains:
        """Each entrant's gains when it alone multiplies its bids. `factors` is tries × entrants."""
        gains = np.zeros((6, len(factors), len(entrants)))
        factors = np.broadcast_to(factors, gains.shape[1:]).astype(np.float32, order="C")
        candidates = self.bids.shape[1] if self._rivals is None else len(self._rivals) + 1
        size = max(256, _ENTRIES_AT_ONCE // max(1, candidates))
        for start in range(0, len(entrants), size):
            part = slice(start, start + size)
            some = entrants[part]
            auctions, bids, truthful = self._one_auction_each(some)
            prepared = self.mechanism.prepare(auctions)
            for attempt, factor in enumerate(factors[:, part]):
                tried = _scaled(bids, auctions.sponsors, some.sponsors, factor)
                places = self.mechanism.clear(prepared, tried).expected(auctions)
                gains[:, attempt, part] = _own_gains(
                    places.candidates,
                    places.clicks,
                    places.prices,
                    truthful,
                    auctions.pcvr,
                    auctions.sponsors,
                    some.sponsors,
                )
        return Gains(*gains)

    def _one_auction_each(self, entrants: Entrants) -> tuple[Auctions, Array, Array]:
        requests = entrants.requests
        if self._rivals is None or len(self._rivals) + 1 >= self.bids.shape[1]:
            return self.auctions.take(requests), self.bids.take(requests, 2), self.truthful.take(requests, 2)
        rows, bids, truthful = _shortlists(self._rivals, self.bids, self.truthful, requests, entrants.rows)
        return self.auctions.take(requests, rows), bids, truthful


@kernel
def _entrants(truthful: Array, sponsors: Array, wanted: Array) -> tuple[Array, Array, Array]:
    found = np.empty((3, truthful.size), np.int32)
    last_seen_in = np.full(len(wanted), -1, np.int32)
    count = 0
    for r in range(truthful.shape[2]):
        column = min(r, sponsors.shape[2] - 1)
        for side in range(len(truthful)):
            for row in range(truthful.shape[1]):
                sponsor = sponsors[side, row, column]
                if wanted[sponsor] and truthful[side, row, r] > 0 and last_seen_in[sponsor] != r:
                    last_seen_in[sponsor] = r
                    found[0, count], found[1, count], found[2, count] = r, sponsor, row
                    count += 1
    return found[0, :count].copy(), found[1, :count].copy(), found[2, :count].copy()


@kernel
def _shortlists(
    rivals: Array, bids: Array, truthful: Array, requests: Array, own: Array
) -> tuple[Array, Array, Array]:
    """Each entrant's own ad, then its rivals. A missing or repeated one bids 0."""
    rows = np.empty((len(rivals) + 1, len(requests)), np.int32)
    short_bids = np.zeros((1, *rows.shape), np.float32)
    short_truthful = np.zeros_like(short_bids)
    for i in range(len(requests)):
        r = np.uint32(requests[i])
        rows[0, i] = own[i]
        short_bids[0, 0, i], short_truthful[0, 0, i] = bids[0, own[i], r], truthful[0, own[i], r]
        for place in range(len(rivals)):
            row = rivals[place, r]
            rows[place + 1, i] = max(row, 0)
            short_bids[0, place + 1, i] = bids[0, np.uint32(max(row, 0)), r] * ((row >= 0) & (row != own[i]))
    return rows, short_bids, short_truthful


@kernel
def _scaled(bids: Array, sponsors: Array, entrants: Array, factors: Array) -> Array:
    scaled = np.empty_like(bids)
    for side in range(len(bids)):
        for row in range(bids.shape[1]):
            owner, bid, target = sponsors[side, row], bids[side, row], scaled[side, row]
            for i in range(len(entrants)):
                target[i] = bid[i] * (factors[i] if entry(owner, i) == entrants[i] else np.float32(1))
    return scaled


@kernel
def _own_gains(
    candidates: Array,
    clicks: Array,
    prices: Array,
    truthful: Array,
    pcvr: Array,
    sponsors: Array,
    entrants: Array,
) -> Array:
    gains, holders = np.zeros((6, len(entrants))), np.empty(len(entrants), np.uint32)
    stride = np.uint32(sponsors.shape[2] > 1)
    for side in range(len(prices)):
        for place in range(len(candidates)):
            count = 0
            for i in range(len(entrants)):
                sponsor = sponsors[side, np.uint32(max(candidates[place, i], 0)), np.uint32(i) * stride]
                holders[np.uint32(count)] = i
                count += (candidates[place, i] >= 0) & (sponsor == entrants[i]) & (clicks[place, i] > 0)
            for i in holders[:count]:
                row, won, price = np.uint32(candidates[place, i]), clicks[place, i], prices[side, place, i]
                gains[0, i] += won
                gains[1, i] += np.float64(won) * price
                gains[2, i] += np.float64(won) * truthful[side, row, i]
                gains[3, i] += np.float64(won) * pcvr[row, i]
                gains[4, i] += 1
                gains[5, i] = max(gains[5, i], price / truthful[side, row, i] if price > 0 else 0.0)
    return gains
