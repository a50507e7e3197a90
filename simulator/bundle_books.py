"""Books by bundle, where the ledger keeps them by advertiser."""

import numpy as np

from auctionlab.common.arrays import Array, kernel
from auctionlab.simulator.exchange import Served
from auctionlab.simulator.settlement import IGNORED

COLUMNS = (
    "impressions",
    "clicks",
    "spend",
    "value",
    "bids",
    "truthful_bids",
    "expected_spend",
    "expected_value",
)
"""Bids are summed over clicks. What is expected follows the platform's predictions."""
IMPRESSIONS, CLICKS, SPEND, VALUE, BIDS, TRUTHFUL_BIDS, EXPECTED_SPEND, EXPECTED_VALUE = range(len(COLUMNS))


class BundleBooks:
    """What each sponsor of each ad got and paid today."""

    def __init__(self) -> None:
        self._books = np.zeros((0, 2, len(COLUMNS)))
        self._sponsors = np.zeros((2, 0), np.int32)

    def see(self, served: Served, conversion_factor: float) -> None:
        auctions, outcome, world = served.auctions, served.outcome, served.policy.world
        self._sponsors = world.inventory.ad_sponsors
        if len(self._books) != self._sponsors.shape[1]:
            self._books = np.zeros((self._sponsors.shape[1], 2, len(COLUMNS)))
        _book(
            self._books,
            auctions.ads,
            auctions.profiles,
            outcome.winners,
            outcome.prices,
            outcome.predicted_clicks(auctions),
            served.actions,
            served.bids.placed,
            served.bids.truthful,
            auctions.catalog.pcvr,
            world.cvr,
            conversion_factor,
        )

    def close_day(self) -> tuple[Array, Array]:
        """For each ad that was shown, its sponsors (ads × sides) and books (ads × sides × `COLUMNS`)."""
        shown = self._books[:, 0, IMPRESSIONS] > 0
        books = self._books[shown]
        self._books[:] = 0
        return np.pad(self._sponsors, [(0, 2 - len(self._sponsors)), (0, 0)], constant_values=-1).T[
            shown
        ], books


@kernel
def _book(
    books: Array,
    ads: Array,
    profiles: Array,
    winners: Array,
    prices: Array,
    predicted_clicks: Array,
    actions: Array,
    placed: Array,
    truthful: Array,
    pcvr: Array,
    cvr: Array,
    conversion_factor: float,
) -> None:
    for r, profile in enumerate(profiles):
        for slot in range(len(winners)):
            row = winners[slot, r]
            for side in range(len(prices) if row >= 0 else 0):
                own = books[ads[row, min(r, ads.shape[1] - 1)], side]
                price, worth = np.float64(prices[side, slot, r]), np.float64(truthful[side, row, r])
                own[IMPRESSIONS] += 1
                own[EXPECTED_SPEND] += predicted_clicks[slot, r] * price
                own[EXPECTED_VALUE] += predicted_clicks[slot, r] * worth
                if actions[slot, r] != IGNORED:
                    own[CLICKS] += 1
                    own[SPEND] += price
                    own[VALUE] += worth * min(cvr[row, profile] * conversion_factor, 1.0) / pcvr[row, profile]
                    own[BIDS] += placed[side, row, r]
                    own[TRUTHFUL_BIDS] += worth
