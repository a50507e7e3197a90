"""The books: what each advertiser got and paid, by round and by day."""

import math
from dataclasses import dataclass

import numpy as np

from auctionlab.agents.team import RESULTS
from auctionlab.common.arrays import Array
from auctionlab.scenarios.forces import ConversionDelay

COLUMNS = (
    *RESULTS,
    "value",  # the clicks' true expected value
    "true_conversions",  # the clicks' true expected conversions
    "realized_value",
    "gmv",
    "ad_clicks",  # booked to an ad's first sponsor alone, so that they add up over a market
    "ad_conversions",
    "bids",
    "truthful_bids",
)
(
    AUCTIONS,
    BLOCKED,
    IMPRESSIONS,
    TOP_IMPRESSIONS,
    EXPECTED_CLICKS,
    EXPECTED_SPEND,
    EXPECTED_CONVERSIONS,
    EXPECTED_VALUE,
    CLICKS,
    SPEND,
    CONVERSIONS,
    CONVERSIONS_DUE,
    EVEN_SPEND,
    VALUE,
    TRUE_CONVERSIONS,
    REALIZED_VALUE,
    GMV,
    AD_CLICKS,
    AD_CONVERSIONS,
    BIDS,
    TRUTHFUL_BIDS,
) = range(len(COLUMNS))
LATE_COLUMNS = np.array([CONVERSIONS_DUE, CONVERSIONS, REALIZED_VALUE, GMV, AD_CONVERSIONS])
"""What is booked only when a conversion comes in."""
SLOT_COLUMNS = ("impressions", "clicks", "bids", "truthful_bids", "spend")
"""Kept by objective and slot. The sums of money are over clicks."""
MOST_SLOTS = 100


@dataclass(frozen=True)
class Day:
    """A finished day."""

    number: int
    requests: int
    books: Array
    """Advertisers × `COLUMNS`."""
    budget: Array
    allowance: Array
    """The most that each advertiser's target let it pay for what it truly got."""
    present: Array
    by_slot: Array
    """Objectives (utility, value) × slots × `SLOT_COLUMNS`."""
    organic_gmv: float
    """What a feed's organic items are expected to sell, on the pages that were shown."""


class Ledger:
    def __init__(self) -> None:
        self.round = np.zeros((0, len(COLUMNS)))
        self.today = self.round.copy()
        self.budget = np.zeros(0)
        self.remaining = np.zeros(0)
        self.pending = np.zeros((1, 0, len(LATE_COLUMNS)))
        """Conversions on their way, in a ring of rounds whose present place is `now`."""
        self.now = 0
        self.delay = (0.0, 1.0, 0)
        """The Weibull scale in rounds, one over its shape, and the longest wait in rounds."""
        self.by_slot = np.zeros((2, MOST_SLOTS, len(SLOT_COLUMNS)))
        self.requests = 0
        self.round_requests = 0
        self.organic_gmv = 0.0

    def set_terms(self, budget: Array, delay: ConversionDelay | None, rounds_per_day: int) -> None:
        """Take on today's budgets, with any new advertisers, and the delay of conversions to come."""
        if delay is None:
            self.delay = (0.0, 1.0, 0)
        else:
            scale = delay.mean_days * rounds_per_day / math.gamma(1 + 1 / delay.shape)
            self.delay = (scale, 1 / delay.shape, math.ceil(delay.max_days * rounds_per_day))
        entrants, rounds = len(budget) - len(self.round), max(0, self.delay[2] + 1 - len(self.pending))
        if entrants or rounds:
            self.round, self.today = (
                np.pad(books, [(0, entrants), (0, 0)]) for books in (self.round, self.today)
            )
            self.pending = np.pad(
                np.roll(self.pending, -self.now, axis=0), [(0, rounds), (0, entrants), (0, 0)]
            )
            self.now = 0
        self.budget = budget
        self.remaining = np.maximum(budget - self.today[:, SPEND], 0)

    def open_round(self, share_of_rest: float) -> None:
        """`share_of_rest` is this round's expected share of the traffic that is left today."""
        self.round[:] = self.round_requests = 0
        if share_of_rest:
            self.round[:, EVEN_SPEND] = self.remaining * share_of_rest

    def close_round(self) -> None:
        """Book the conversions that come in now."""
        self.round[:, LATE_COLUMNS] = self.pending[self.now]
        self.pending[self.now] = 0
        self.now = (self.now + 1) % len(self.pending)
        self.today += self.round
        self.requests += self.round_requests

    def close_day(self, number: int, allowed: tuple[Array, Array, Array], present: Array) -> Day:
        """`allowed` is what each advertiser may pay per unit of value, per conversion and per click."""
        books = self.today
        allowance = (
            allowed[0] * books[:, VALUE]
            + allowed[1] * books[:, TRUE_CONVERSIONS]
            + allowed[2] * books[:, CLICKS]
        )
        used = np.flatnonzero(self.by_slot.any(axis=(0, 2)))
        by_slot = self.by_slot[:, : used.max(initial=0) + 1].copy()
        day = Day(number, self.requests, books, self.budget, allowance, present, by_slot, self.organic_gmv)
        self.today = np.zeros_like(books)
        self.by_slot[:] = 0
        self.requests, self.organic_gmv = 0, 0.0
        return day
