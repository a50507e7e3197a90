"""DNA, the Deep Neural Auction (Liu et al., KDD 2021): GSP on a learned, monotone rank score."""

from typing import ClassVar, NamedTuple

import numpy as np

from auctionlab.common.arrays import Array, kernel
from auctionlab.common.cache import Arrays
from auctionlab.mechanisms.ad_networks import over_profiles, restored
from auctionlab.mechanisms.auctions import Auctions, Catalog
from auctionlab.mechanisms.dna_network import RankNetwork, terms, trained
from auctionlab.mechanisms.mechanism import Pilot
from auctionlab.mechanisms.min_max import corners
from auctionlab.mechanisms.next_score import NextScoreAuction
from auctionlab.mechanisms.piecewise import BACKWARD, FORWARD, read
from auctionlab.scenarios.options.mechanisms import MechanismOptions
from auctionlab.scenarios.options.rank_scores import DnaOptions


class RankScores(NamedTuple):
    """Each ad's score as a curve over its bid."""

    knots: Array
    starts: Array
    """Profiles × (candidates + 1): where each curve starts in `knots`, and the one before it stops."""


class Dna(NextScoreAuction):
    Options: ClassVar[type[MechanismOptions]] = DnaOptions
    cost: ClassVar[float] = 10
    options: DnaOptions

    def learn(self, pilot: Pilot, start: Arrays | None) -> Arrays:
        return trained(self.options, pilot, start)

    def use(self, weights: Arrays, catalog: Catalog) -> None:
        self.network = restored(lambda: RankNetwork(self.options, weights, catalog), weights)

    def scores(self, auctions: Auctions, bids: Array) -> Array:
        table = self.tables(auctions.catalog, self._rank_scores)
        return _scores(bids, *table, auctions.catalog_rows, auctions.profiles)

    def bids_reaching(self, auctions: Auctions, ads: Array, scores: Array) -> Array:
        table = self.tables(auctions.catalog, self._rank_scores)
        return _bids(ads, scores, *table, auctions.catalog_rows, auctions.profiles)

    def _rank_scores(self, catalog: Catalog) -> RankScores:
        ads, slopes = terms(catalog, self.weights), self.network.slopes().detach().numpy()
        outputs = over_profiles(self.network, ads.inputs, len(catalog.ads))
        intercepts = outputs[..., 1:].reshape(*ads.gain.shape, *slopes.shape)
        return RankScores(*corners(slopes, intercepts, ads.gain, ads.weight * outputs[..., 0]))


@kernel
def _scores(bids: Array, knots: Array, starts: Array, rows: Array, profiles: Array) -> Array:
    scores = np.zeros(bids.shape, np.float32)
    stride = int(rows.shape[1] > 1)
    for r, profile in enumerate(profiles):
        for ad in range(len(bids)):
            if bids[ad, r] > 0:
                row = rows[ad, r * stride]
                start, stop = starts[profile, row], starts[profile, row + 1]
                scores[ad, r] = read(knots, FORWARD, start, stop, bids[ad, r], 0.0)
    return scores


@kernel
def _bids(ads: Array, scores: Array, knots: Array, starts: Array, rows: Array, profiles: Array) -> Array:
    bids = np.zeros(ads.shape, np.float32)
    stride = int(rows.shape[1] > 1)
    for r, profile in enumerate(profiles):
        for slot in range(len(ads)):
            if ads[slot, r] >= 0:
                row = rows[ads[slot, r], r * stride]
                start, stop = starts[profile, row], starts[profile, row + 1]
                bids[slot, r] = read(knots, BACKWARD, start, stop, scores[slot, r], 0.0)
    return bids
