"""What JRegNet's networks read: a request's best ads in order, and each sponsor's stake in them.

A stake is a sponsor's bid × pCTR on one ad, in units of the request's typical stake. An ad's score is
its summed stake less a handicap that no bid moves, and an ad with no score is out. Reading ads by
rank rather than by identity lets one small network serve any number of retailers and brands.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from auctionlab.common.arrays import Array, kernel
from auctionlab.mechanisms.auctions import Auctions, Catalog
from auctionlab.mechanisms.position import total_bids
from auctionlab.mechanisms.ranking import rank

AD_FEATURES = 9
"""Presence and score; each side's stake, typical stake and spread; and the score against the spreads."""
PRESENT, SCORE, _STAKE, _TYPICAL, _SPREAD, _SURPRISE = 0, 1, 2, 4, 6, 8
_HANDICAP = 0.6
"""Times each sponsor's spread, or its mean if that is less. A good reserve is higher, and is learned."""


def shortlist_length(slots: int) -> int:
    """How many ads have a chance at the page."""
    return slots + 2


def payer_features(slots: int) -> int:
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
    """By profile: the mean typical stake over the candidates. No bid of the request moves it."""
    handicaps: Array
    """Candidates × profiles, per conversion."""

    @classmethod
    def of(cls, values: Array, catalog: Catalog) -> "Priors":
        means, spreads = (
            np.append(own, 0)[catalog.sponsors].sum(axis=0) for own in (values[:, 0], values.min(axis=1))
        )
        units = (means * catalog.pctr * catalog.pcvr).sum(axis=0) / max(1, len(means))
        return cls(values, np.where(units > 0, units, 1), (_HANDICAP * spreads).astype(np.float32))


class Payers(NamedTuple):
    """Sponsors with an ad on the shortlist: one item for each sponsor in each request."""

    requests: Array
    features: Array
    at: Array
    """Which payer stands at each of requests × sides × places, or −1."""


class Ranking:
    """Below the shortlist stand the ads that would move up if a sponsor of several left."""

    def __init__(self, auctions: Auctions, bids: Array, priors: Priors) -> None:
        self.slots = len(auctions.slots)
        self.length = shortlist_length(self.slots)
        scores = (total_bids(bids) - auctions.lookup(priors.handicaps) * auctions.pcvr) * auctions.pctr
        self.order, scores = rank(auctions, scores, self.length + (self.slots + 3) * (len(bids) - 1))
        rates, units = (auctions.pctr, auctions.pcvr), priors.units[auctions.profiles]
        self._ads, self.sponsors = _ads(
            self.order, scores, bids, *rates, auctions.sponsors, priors.values, units
        )
        """`sponsors` is requests × sides × places."""
        self.shortlist = self._ads[:, : self.length]
        """Requests × places × `AD_FEATURES`."""

    def payers(self, wanted: Array) -> Payers:
        """The sponsors at the `wanted` places, a mask that broadcasts to requests × sides × shortlist."""
        wanted = wanted & (self.sponsors[..., : self.length] >= 0)
        return Payers(*_payers(self._ads, self.sponsors, wanted, self.slots, payer_features(self.slots)))


@kernel
def _ads(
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
            for side in range(len(bids)):
                sponsor = owners[r, side, place] = sponsors[side, ad, min(r, sponsors.shape[2] - 1)]
                if sponsor >= 0:
                    own[_STAKE + side] = bids[side, ad, r] * per_bid
                    own[_TYPICAL + side] = values[sponsor, 0] * pcvr[ad, r] * per_bid
                    own[_SPREAD + side] = values[sponsor, 1] * pcvr[ad, r] * per_bid
            own[PRESENT], own[SCORE] = 1, scores[place, r] / units[r]
            own[_SURPRISE] = own[SCORE] / (own[SCORE] + own[_SPREAD] + own[_SPREAD + 1])
    return ads, owners


@kernel
def _payers(ads: Array, owners: Array, wanted: Array, slots: int, width: int) -> tuple[Array, Array, Array]:
    count, most, (requests, sides, length) = 0, wanted.sum(), wanted.shape
    payer_requests, features = np.empty(most, np.int64), np.zeros((most, width), np.float32)
    payer_at = np.full(wanted.shape, -1, np.int32)
    without = np.empty(slots, np.float32)
    for r in range(requests):
        for side in range(sides):
            for asked in range(length):
                if not wanted[r, side, asked] or payer_at[r, side, asked] >= 0:
                    continue
                sponsor, best = owners[r, side, asked], asked
                without[:] = 0
                for place in range(owners.shape[2]):
                    score = ads[r, place, SCORE]
                    if score <= without[slots - 1] and place >= length:
                        break
                    if owners[r, side, place] == sponsor:
                        best = min(best, place)
                        score -= ads[r, place, _STAKE + side]
                        if place < length:
                            features[count, place] = ads[r, place, _STAKE + side]
                            payer_at[r, side, place] = count
                    for slot in range(slots):
                        without[slot], score = max(without[slot], score), min(without[slot], score)
                per_stake = 1 / (ads[r, best, _STAKE + side] + 1e-6)
                handicap = _HANDICAP * (ads[r, best, _SPREAD] + ads[r, best, _SPREAD + 1])
                for slot in range(slots):
                    score, at = ads[r, slot, SCORE], length + 4 * slot
                    features[count, at] = without[slot]
                    features[count, at + 1] = min((score - without[slot]) * per_stake, 2)
                    features[count, at + 2] = min(max(score - handicap, 0) * per_stake, 2)
                    features[count, at + 3] = payer_at[r, side, slot] == count
                own = (_STAKE + side, _STAKE + 1 - side, _TYPICAL + side, _SPREAD + side)
                for index, feature in enumerate(own):
                    features[count, width - 5 + index] = ads[r, best, feature]
                features[count, width - 1], payer_requests[count] = side, r
                count += 1
    return payer_requests[:count], features[:count], payer_at
