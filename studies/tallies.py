"""A test's events, totalled by unit of randomization."""

from collections.abc import Sequence

import numpy as np

from auctionlab.common.arrays import Array, kernel
from auctionlab.simulator.exchange import Served
from auctionlab.simulator.ledger import COLUMNS, SPEND, Day
from auctionlab.simulator.market import Market
from auctionlab.simulator.settlement import CONVERTED, IGNORED, rounds_late
from auctionlab.studies.analysis import EVENTS
from auctionlab.studies.estimates import ratio

_REQUESTS, _IMPRESSIONS, _CLICKS, _REVENUE, _CONVERSIONS, _WELFARE, _GMV = range(len(EVENTS))
_BY_USER, UNMEASURED = -1, -2
_BOOKED = [
    COLUMNS.index(column)
    for column in ("impressions", "clicks", "spend", "conversions", "realized_value", "gmv")
]
"""The ledger's columns for the `EVENTS` after requests."""


class Tally:
    """Totals by user, or by the unit that each round belongs to. A conversion counts once it is in."""

    def __init__(self, units: int, read_at: Sequence[int], unit_of_round: Array | None = None) -> None:
        """`read_at` are the rounds before which it will be read, in order."""
        self.totals = np.zeros((units, len(EVENTS)))
        self._read_at = np.array(read_at)
        self._late = np.zeros((0, units, len(EVENTS) - _CONVERSIONS))
        self._unit_of_round = unit_of_round
        self._reads = 0

    def watch(self, market: Market) -> None:
        market.observers.append(_Watcher(self, market))

    def read(self) -> Array:
        """Units × `EVENTS`, at the next of the rounds that were announced."""
        if len(self._late):
            self.totals[:, _CONVERSIONS:] += self._late[self._reads]
        self._reads += 1
        return self.totals

    def add(self, served: Served, market: Market) -> None:
        of_round = self._unit_of_round
        unit = _BY_USER if of_round is None else of_round[market.round % len(of_round)]
        if unit == UNMEASURED:
            return
        delay, auctions, outcome = market.exchange.ledger.delay, served.auctions, served.outcome
        if delay[2] and not len(self._late):
            self._late = np.zeros((len(self._read_at), *self._late.shape[1:]))
        pages = (outcome.winners, outcome.prices, served.actions, served.bids.truthful, auctions.sponsors)
        worth = (auctions.catalog.pcvr, auctions.profiles, auctions.catalog.order_values)
        _add(
            self.totals,
            self._late,
            unit,
            served.requests.users,
            *pages,
            *worth,
            auctions.keys,
            self._read_at - market.round,
            delay,
        )


class _Watcher:
    def __init__(self, tally: Tally, market: Market) -> None:
        self.tally = tally
        self.market = market

    def see(self, served: Served) -> None:
        self.tally.add(served, self.market)


def advertiser_totals(days: Sequence[Day], advertisers: Array) -> Array:
    """Advertisers × `EVENTS`. Each counts as one request, so that metrics are per advertiser."""
    books = np.zeros((advertisers.max(initial=-1) + 1, len(COLUMNS)))
    for day in days:  # a day's books end at the last advertiser who had entered by then
        books[: len(day.books)] += day.books[: len(books)]
    return np.column_stack([np.ones(len(advertisers)), books[advertisers][:, _BOOKED]])


def capped_share(days: Sequence[Day], used: float) -> float:
    """The share of spend that came from advertisers on days when they `used` so much of their budgets."""
    spend = np.concatenate([day.books[:, SPEND] for day in days])
    budget = np.concatenate([day.budget for day in days])
    return float(ratio(spend[spend >= used * budget].sum(), spend.sum(), 0))


@kernel
def _add(
    totals: Array,
    late: Array,
    shared_unit: int,
    users: Array,
    winners: Array,
    prices: Array,
    actions: Array,
    truthful: Array,
    sponsors: Array,
    pcvr: Array,
    profiles: Array,
    order_values: Array,
    keys: Array,
    rounds_to_reads: Array,
    delay: tuple[float, float, int],
) -> None:
    for r in range(len(users)):
        unit = users[r] if shared_unit == _BY_USER else shared_unit
        totals[unit, _REQUESTS] += 1
        for slot in range(len(winners)):
            ad = winners[slot, r]
            totals[unit, _IMPRESSIONS] += ad >= 0
            if actions[slot, r] == IGNORED:
                continue
            totals[unit, _CLICKS] += 1
            value, gmv = 0.0, 0.0
            for side in range(len(prices) - 1, -1, -1):  # the first sponsor's order value counts
                sponsor = sponsors[side, ad, min(r, sponsors.shape[2] - 1)]
                if sponsor >= 0:
                    totals[unit, _REVENUE] += prices[side, slot, r]
                    value += np.float64(truthful[side, ad, r]) / pcvr[ad, profiles[r]]
                    gmv = order_values[sponsor]
            if actions[slot, r] != CONVERTED:
                continue
            if not len(late):
                totals[unit, _CONVERSIONS] += 1
                totals[unit, _WELFARE] += value
                totals[unit, _GMV] += gmv
                continue
            read = np.sum(rounds_to_reads <= rounds_late(keys[r], slot, delay))
            if read < len(late):
                late[read, unit, 0] += 1
                late[read, unit, 1] += value
                late[read, unit, 2] += gmv
