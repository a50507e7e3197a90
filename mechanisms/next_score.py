"""Auctions that rank by a score which rises with the bid, and charge the lowest bid that keeps the slot."""

from typing import Any

import numpy as np

from auctionlab.common.arrays import Array
from auctionlab.mechanisms.auctions import Auctions, Catalog
from auctionlab.mechanisms.learned import LearnedMechanism
from auctionlab.mechanisms.outcome import Outcome
from auctionlab.mechanisms.position import winning_bids
from auctionlab.mechanisms.ranking import rank
from auctionlab.scenarios.objective import Objective


class NextScoreAuction(LearnedMechanism):
    """No value maximizer gains by misreporting. With one slot, no utility maximizer does either."""

    def scores(self, auctions: Auctions, bids: Array) -> Array:
        """Candidates × requests, as `bids` are here. An ad whose score is 0 or less is not shown."""
        raise NotImplementedError

    def bids_reaching(self, auctions: Auctions, ads: Array, scores: Array) -> Array:
        """The lowest bid at which each of `ads` (slots × requests, or −1) takes part with a score."""
        raise NotImplementedError

    def rivals(self, auctions: Auctions, bids: Array) -> Array:
        return rank(auctions, self.scores(auctions, bids[0]), len(auctions.slots) + 1)[0]

    def clear(self, auctions: Auctions, bids: Array) -> Outcome:
        order, scores = rank(auctions, self.scores(auctions, bids[0]), len(auctions.slots) + 1)
        winners = order[:-1].copy()
        prices = self.bids_reaching(auctions, winners, scores[1:])
        # A threshold can round above the bid.
        return Outcome(winners, np.minimum(np.maximum(prices, 0), winning_bids(winners, bids)), order)


def click_bonus(catalog: Catalog, objective: Objective) -> Any:
    """What a click on each ad adds to the objective besides its price, candidates × profiles."""
    return objective.of(0, 1, catalog.pcvr, catalog.pcvr * catalog.order_values[catalog.sponsors[0]])
