"""What JRegNet's networks read: a request's best ads in order, and each sponsor's stake in them.

A stake is a sponsor's bid × pCTR on one ad, in units of the request's typical stake. An ad's score is
its summed stake less a handicap that no bid moves, and an ad with no score is out. Reading ads by
rank rather than by identity lets one small network serve any number of retailers and brands.
"""

from dataclasses import dataclass

import numpy as np

from auctionlab.common.arrays import Array, kernel
from auctionlab.mechanisms.auctions import Auctions, Catalog
from auctionlab.mechanisms.position import total_bids
from auctionlab.mechanisms.ranking import rank

EVERYONE = np.empty(0, np.int32)
AD_FEATURES = 9
"""Presence and score; each side's stake, typical stake and spread; and the score against the spreads."""
_PRESENT, _SCORE, _STAKE, _TYPICAL, _SPREAD, _SURPRISE = 0, 1, 2, 4, 6, 8
_HANDICAP = 0.6
"""Times each sponsor's spread, or its mean if that is less. A good reserve is higher, and is learned."""


def shortlist_length(slots: int) -> int:
    """How many ads have a chance at the page."""
    return slots + 3


def sponsor_features(slots: int) -> int:
    """A payer's stake in each shortlisted ad. For each slot: the score there if it bid 0, the score's lead
    over that and over a second handicap, and whether the ad is its own. Five numbers on its best ad.
    """
    return shortlist_length(slots) + 4 * slots + 5


@dataclass(frozen=True)
class Priors:
    """What the pilot's bids showed, as tables for one catalog."""

    values: Array
    """Advertisers × (the mean and the standard deviation of bid ÷ pCVR)."""
    units: Array
    """1 × profiles: the mean typical stake over the candidates. No bid of the request moves it."""
    handicaps: Array
    """Candidates × profiles: what is taken off an ad's summed bid before ads are put in order."""

    @classmethod
    def of(cls, values: Array, catalog: Catalog) -> "Priors":
        means = np.append(values[:, 0], 0)[catalog.sponsors].sum(axis=0)
        units = (means * catalog.pctr * catalog.pcvr).sum(axis=0, keepdims=True) / max(1, len(means))
        spreads = np.append(values.min(axis=1), 0)[catalog.sponsors].sum(axis=0)
        return cls(
            values, np.where(units > 0, units, 1), (_HANDICAP * spreads * catalog.pcvr).astype(np.float32)
        )


@dataclass(frozen=True)
class Inputs:
    order: Array
    """The best ads by score, depth × requests. The first few are the shortlist."""
    ads: Array
    """Requests × shortlist × `AD_FEATURES`."""
    requests: Array
    """The request of each payer: a sponsor with an ad on the shortlist."""
    payers: Array
    """Payers × `sponsor_features`."""
    payer_of: Array
    """Sides × shortlist × requests, or −1."""

    def scores(self) -> Array:
        """The shortlist's scores, requests × places."""
        return self.ads[..., _SCORE]


def read(auctions: Auctions, bids: Array, priors: Priors, only: Array = EVERYONE) -> Inputs:
    """`only` may name one sponsor for each request, and then no other becomes a payer."""
    slots = len(auctions.slots)
    # Below the shortlist stand the ads that would move up if a sponsor of several left.
    depth = shortlist_length(slots) + 2 * slots * (len(bids) - 1)
    scores = (total_bids(bids) - auctions.lookup(priors.handicaps)) * auctions.pctr
    order, scores = rank(auctions, scores, depth)
    units = priors.units[0, auctions.profiles]
    ads, sponsors = _ad_features(
        order, scores, bids, auctions.pctr, auctions.pcvr, auctions.sponsors, priors.values, units
    )
    length = shortlist_length(slots)
    return Inputs(
        order, ads[:, :length], *_payers(ads, sponsors, only, slots, length, sponsor_features(slots))
    )


@kernel
def _ad_features(
    order: Array,
    scores: Array,
    bids: Array,
    pctr: Array,
    pcvr: Array,
    sponsors: Array,
    values: Array,
    units: Array,
) -> tuple[Array, Array]:
    depth, requests = order.shape
    ads = np.zeros((requests, depth, AD_FEATURES), np.float32)
    owners = np.full((requests, len(bids), depth), -1, np.int32)
    for r in range(requests):
        for place in range(depth):
            if order[place, r] < 0:
                break
            ad, own = np.uint32(order[place, r]), ads[r, place]
            per_bid = pctr[ad, r] / units[r]
            own[_PRESENT] = 1
            for side in range(len(bids)):
                sponsor = owners[r, side, place] = sponsors[side, ad, min(r, sponsors.shape[2] - 1)]
                if sponsor >= 0:
                    own[_STAKE + side] = bids[side, ad, r] * per_bid
                    own[_TYPICAL + side] = values[sponsor, 0] * pcvr[ad, r] * per_bid
                    own[_SPREAD + side] = values[sponsor, 1] * pcvr[ad, r] * per_bid
            own[_SCORE] = scores[place, r] / units[r]
            own[_SURPRISE] = own[_SCORE] / (own[_SCORE] + own[_SPREAD] + own[_SPREAD + 1])
    return ads, owners


@kernel
def _payers(
    ads: Array, owners: Array, only: Array, slots: int, length: int, width: int
) -> tuple[Array, Array, Array]:
    count, (requests, sides, depth) = 0, owners.shape
    most = requests * (sides if len(only) else sides * length)
    payer_requests, payers = np.empty(most, np.int64), np.empty((most, width), np.float32)
    payer_of = np.full((sides, length, requests), -1, np.int32)
    for r in range(requests):
        for side in range(sides):
            for first in range(length):
                sponsor = owners[r, side, first]
                if sponsor < 0 or payer_of[side, first, r] >= 0 or (len(only) and sponsor != only[r]):
                    continue
                row, best = payers[count], ads[r, first]
                row[:] = 0
                # The page's scores as they would be if this sponsor bid 0.
                without = row[length : length + slots]
                for place in range(depth):
                    stake = ads[r, place, _STAKE + side] * np.float32(owners[r, side, place] == sponsor)
                    if place < length and owners[r, side, place] == sponsor:
                        row[place], payer_of[side, place, r] = stake, count
                    score = ads[r, place, _SCORE] - stake
                    for slot in range(slots if score > without[slots - 1] else 0):
                        without[slot], score = max(without[slot], score), min(without[slot], score)
                per_stake = np.float32(1) / (best[_STAKE + side] + np.float32(1e-6))
                at, spread = length + slots, _HANDICAP * (best[_SPREAD] + best[_SPREAD + 1])
                for slot in range(slots):
                    score = ads[r, slot, _SCORE]
                    row[at + slot] = min((score - without[slot]) * per_stake, 2)
                    row[at + slots + slot] = min(max(score - spread, 0) * per_stake, 2)
                    row[at + 2 * slots + slot] = row[slot] > 0
                at += 3 * slots
                row[at], row[at + 1] = best[_STAKE + side], best[_STAKE + 1 - side]
                row[at + 2], row[at + 3], row[at + 4] = best[_TYPICAL + side], best[_SPREAD + side], side
                payer_requests[count] = r
                count += 1
    return payer_requests[:count], payers[:count], payer_of
