"""Position auctions: rank by weighted bid, then price by GSP, VCG or the bid itself."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from auctionlab.common.arrays import Array, entry, kernel
from auctionlab.mechanisms.auctions import Auctions, Catalog, widened
from auctionlab.mechanisms.mechanism import Mechanism
from auctionlab.mechanisms.outcome import Outcome
from auctionlab.mechanisms.ranking import rank
from auctionlab.mechanisms.thresholds import Virtual, threshold_prices
from auctionlab.scenarios.options.mechanisms import MechanismOptions, PositionOptions


@dataclass
class Weighted:
    """Auctions with each ad's weight (its score per unit of bid) and reserve."""

    auctions: Auctions
    weights: Array
    reserves: Array


class PositionAuction(Mechanism):
    Options: ClassVar[type[MechanismOptions]] = PositionOptions
    options: PositionOptions

    def prepare(self, auctions: Auctions) -> Weighted:
        weights, reserves = self.tables(auctions.catalog, self._levers)
        own_weights = auctions.pctr if weights is None else widened(auctions.lookup(weights), len(auctions))
        return Weighted(auctions, own_weights, auctions.lookup(reserves))

    def rivals(self, prepared: Weighted, bids: Array) -> Array | None:
        return self.ranked(prepared, bids)[0] if len(bids) == 1 else None

    def ranked(self, prepared: Weighted, bids: Array, depth: int | None = None) -> tuple[Array, Array]:
        return rank(prepared.auctions, self.scores(prepared, bids), depth or len(prepared.auctions.slots) + 1)

    def scores(self, prepared: Weighted, bids: Array) -> Array:
        """Candidates × requests, and 0 for an ad that is out."""
        return _scores(total_bids(bids), prepared.weights, prepared.reserves)

    def _levers(self, catalog: Catalog) -> tuple[Array | None, Array]:
        """Tables of weights (None where they are the pCTRs) and of reserves."""
        options = self.options
        reserves = _by_sponsor(catalog, options.advertiser_reserves, 0).max(axis=0).clip(min=options.reserve)
        if options.segment_reserves:
            floors = [options.segment_reserves.get(segment, 0) for segment in catalog.segments.tolist()]
            reserves = np.maximum(reserves, floors)
        elif not options.advertiser_reserves:
            reserves = reserves[:, :1]
        reserves = reserves.astype(np.float32)
        if options.squashing == 1 and not options.boosts and not options.quality_floor:
            return None, reserves
        weights = catalog.pctr**options.squashing * _by_sponsor(catalog, options.boosts, 1).prod(axis=0)
        allowed = (catalog.pctr >= np.float32(options.quality_floor)) & (catalog.pctr > 0)
        return (weights * allowed).astype(np.float32), reserves


class Gsp(PositionAuction):
    def clear(self, prepared: Weighted, bids: Array) -> Outcome:
        order, scores = self.ranked(prepared, bids)
        prices = _next_prices(order, scores, total_bids(bids), prepared.weights, prepared.reserves)
        winners = order[:-1].copy()
        return Outcome(winners, split_by_bid(prices, winners, bids), order)


class FirstPrice(PositionAuction):
    def clear(self, prepared: Weighted, bids: Array) -> Outcome:
        winners, _ = self.ranked(prepared, bids, len(prepared.auctions.slots))
        return Outcome(winners, winning_bids(winners, bids), winners)


class Vcg(PositionAuction):
    """Charges each sponsor its threshold payment: the VCG payment, and still truthful with any lever."""

    def clear(self, prepared: Weighted, bids: Array) -> Outcome:
        auctions, slots = prepared.auctions, len(prepared.auctions.slots)
        # A sponsor can lose its slots to rivals that stand below all of its own ads.
        depth = slots + (1 if len(bids) == 1 else self.tables(auctions.catalog, _most_ads_of_a_sponsor))
        order, scores = self.ranked(prepared, bids, depth)
        prices = threshold_prices(
            order,
            scores,
            bids,
            prepared.weights,
            prepared.reserves,
            auctions.pctr,
            auctions.sponsors,
            auctions.slots,
            self.virtual(prepared, order),
        )
        return Outcome(order[:slots].copy(), prices, order)

    def virtual(self, prepared: Weighted, order: Array) -> Virtual | None:
        """How scores depend on bids, where they are not in proportion."""
        return None


def total_bids(bids: Array) -> Array:
    """Each ad's bid, summed over its sponsors."""
    return bids[0] if len(bids) == 1 else bids.sum(axis=0)


def split_by_bid(prices: Array, winners: Array, bids: Array) -> Array:
    """Share each slot's price among its ad's sponsors in proportion to their bids."""
    if len(bids) == 1:
        return prices[None]
    own = winning_bids(winners, bids)
    total = own.sum(axis=0)
    return own * np.divide(prices, total, out=np.zeros_like(prices), where=total > 0)


def _most_ads_of_a_sponsor(catalog: Catalog) -> int:
    """Among the candidates of any one profile."""
    in_order = np.sort(catalog.sponsors, axis=1)
    places = np.arange(in_order.shape[1])[:, None]
    starts_run = (np.diff(in_order, axis=1, prepend=-1) != 0) | (in_order < 0)
    return int((places - np.maximum.accumulate(places * starts_run, axis=1)).max(initial=0)) + 1


def _by_sponsor(catalog: Catalog, numbers: Mapping[str, float], default: float) -> Array:
    """A table of numbers given by advertiser or, failing that, by group."""
    own = [
        numbers.get(n, numbers.get(g, default)) for n, g in zip(catalog.names, catalog.groups, strict=True)
    ]
    return np.array([*own, default], float)[catalog.sponsors]


@kernel
def winning_bids(winners: Array, bids: Array) -> Array:
    """The bids of the ad in each slot, sides × slots × requests."""
    own = np.zeros((len(bids), *winners.shape), np.float32)
    for side in range(len(bids)):
        for slot in range(len(winners)):
            for r in range(winners.shape[1]):
                if winners[slot, r] >= 0:
                    own[side, slot, r] = bids[side, np.uint32(winners[slot, r]), r]
    return own


@kernel
def _scores(bids: Array, weights: Array, reserves: Array) -> Array:
    scores = np.empty(bids.shape, np.float32)
    for candidate in range(len(bids)):
        bid, weight, reserve, score = (
            bids[candidate],
            weights[candidate],
            reserves[candidate],
            scores[candidate],
        )
        for r in range(len(bid)):
            score[r] = bid[r] * weight[r] * np.float32(bid[r] >= entry(reserve, r))
    return scores


@kernel
def _next_prices(order: Array, scores: Array, bids: Array, weights: Array, reserves: Array) -> Array:
    prices = np.zeros((len(order) - 1, order.shape[1]), np.float32)
    stride = int(reserves.shape[1] > 1)
    for slot in range(len(prices)):
        for r in range(order.shape[1]):
            if order[slot, r] >= 0:
                ad = np.uint32(order[slot, r])
                price = max(scores[slot + 1, r] / weights[ad, r], reserves[ad, r * stride])
                prices[slot, r] = min(price, bids[ad, r])  # a tie's quotient can round above the bid
    return prices
