"""MIAA (Li et al., SIGIR 2024): a learned affine maximizer picks a feed's ad, its position and its price."""

from typing import ClassVar

import numpy as np

from auctionlab.common.arrays import Array
from auctionlab.common.cache import Arrays
from auctionlab.mechanisms import feed
from auctionlab.mechanisms.ad_networks import over_profiles, restored
from auctionlab.mechanisms.auctions import Auctions, Catalog
from auctionlab.mechanisms.feed import ABSENT, Menu, lists_of, of_winners
from auctionlab.mechanisms.learned import LearnedMechanism
from auctionlab.mechanisms.mechanism import Pilot
from auctionlab.mechanisms.miaa_network import AuctionNetwork, terms, trained
from auctionlab.mechanisms.outcome import Outcome
from auctionlab.scenarios.options.feeds import MiaaOptions
from auctionlab.scenarios.options.mechanisms import MechanismOptions


class Miaa(LearnedMechanism):
    """A list is worth ``mu × bid × pCTR + lambda``. The pivot keeps the winner's lists, at a bid of 0."""

    Options: ClassVar[type[MechanismOptions]] = MiaaOptions
    cost: ClassVar[float] = 3
    options: MiaaOptions

    def learn(self, pilot: Pilot, start: Arrays | None) -> Arrays:
        return trained(self.options, pilot, start)

    def use(self, weights: Arrays, catalog: Catalog) -> None:
        self.network = restored(lambda: AuctionNetwork(self.options, weights, catalog), weights)

    def rivals(self, auctions: Auctions, bids: Array) -> Array:
        return feed.choose(auctions, *self._terms(auctions, bids)[1:]).order

    def clear(self, auctions: Auctions, bids: Array) -> Outcome:
        mu, menu, scores = self._terms(auctions, bids)
        choice = feed.choose(auctions, menu, scores)
        levels, shares = feed.steps(auctions, menu, scores, choice)
        prices = sum(np.maximum(levels, 0) * shares) / of_winners(mu, choice.order)
        return feed.page(auctions, choice.order, of_winners(choice.positions, choice.order), prices, bids)

    def _terms(self, auctions: Auctions, bids: Array) -> tuple[Array, Menu, Array]:
        table, menu = self.tables(auctions.catalog, self._parameters)
        mu = auctions.lookup(table)
        return mu, menu, np.where(bids[0] > 0, mu * bids[0], np.float32(ABSENT))

    def _parameters(self, catalog: Catalog) -> tuple[Array, Menu]:
        own = terms(catalog, self.weights)
        outputs = over_profiles(self.network, own.inputs, len(catalog.ads) * len(catalog.slots)).T
        boosts = np.ascontiguousarray(outputs[1:] * own.unit, np.float32)
        return np.ascontiguousarray(outputs[0]), Menu(lists_of(catalog).ad_pctr, boosts)
