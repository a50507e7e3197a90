"""What a mechanism decides."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from auctionlab.common.arrays import Array, kernel
from auctionlab.mechanisms.auctions import Auctions


@dataclass
class Expectation:
    """The places that ads may get, each × requests, with what the platform expects of them."""

    candidates: Array
    """Which candidate holds each place, or −1."""
    clicks: Array
    """Predicted clicks, times the chance of the place if that is random."""
    prices: Array
    """Per click, sides × places × requests."""


class Allocation(Protocol):
    """Pages for certain (`Outcome`), or chances of pages."""

    def pages(self, auctions: Auctions) -> "Outcome":
        """The pages that are shown, drawn by the requests' keys if they are random."""

    def expected(self, auctions: Auctions) -> Expectation:
        """Clicks and prices, averaged over any randomness."""


@dataclass
class Outcome:
    winners: Array
    """The candidate in each slot, slots × requests, or −1 where the slot stays empty."""
    prices: Array
    """Per click, sides × slots × requests."""
    deciders: Array | None = None
    """Optionally the candidates (× requests) without which the page or its prices would differ.

    When another candidate runs out of budget, the request need not be cleared again.
    """
    clicks: Array | None = None
    """Predicted clicks, slots × requests, where they are not pCTR × the slot's factor."""

    def __post_init__(self) -> None:
        self.winners = np.ascontiguousarray(self.winners, np.int32)
        self.prices = np.ascontiguousarray(self.prices, np.float32)

    def pages(self, auctions: Auctions) -> "Outcome":
        return self

    def expected(self, auctions: Auctions) -> Expectation:
        return Expectation(self.winners, self.predicted_clicks(auctions), self.prices)

    def predicted_clicks(self, auctions: Auctions) -> Array:
        if self.clicks is None:
            self.clicks = _separable_clicks(self.winners, auctions.pctr, auctions.slots)
        return self.clicks

    def put(self, requests: Array, other: "Outcome") -> None:
        """Replace the outcome of some requests."""
        for name, part in vars(self).items():
            if part is not None:
                part[..., requests] = getattr(other, name)


@kernel
def _separable_clicks(winners: Array, pctr: Array, slots: Array) -> Array:
    clicks = np.zeros(winners.shape, np.float32)
    for slot in range(min(len(winners), len(slots))):
        for request in range(winners.shape[1]):
            winner = winners[slot, request]
            if 0 <= winner < len(pctr):
                clicks[slot, request] = pctr[np.uint32(winner), request] * slots[slot]
    return clicks
