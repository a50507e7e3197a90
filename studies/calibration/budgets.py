"""Daily budgets, from spend that stops: at one amount day after day, or in the middle of a day."""

from dataclasses import dataclass

import numpy as np
from scipy.special import bdtrc, ndtr

from auctionlab.common.arrays import Array
from auctionlab.studies.calibration.log import Log
from auctionlab.studies.calibration.traffic import Periods

_CHANCE = 0.002
_MISSED_ROWS = 12
"""An advertiser has stopped once it misses the stretch of a day in which this many of its rows were due."""
_BINDING_SHARE = 0.93


@dataclass(frozen=True)
class Budgets:
    amounts: Array
    """By advertiser, and NaN where the log shows none."""
    mean_spend: Array

    def bind(self, amounts: Array) -> Array:
        """Whether each advertiser spent about all of such a budget."""
        return self.mean_spend >= _BINDING_SHARE * amounts


def find_budgets(log: Log, periods: Periods, count: int) -> Budgets:
    days = periods.fitted_days
    amounts = np.full(count, np.nan)
    if not ("price" in log and "clicked" in log and len(days)):
        return Budgets(amounts, np.zeros(count))
    rows = log.shown(0, periods.cut)
    rows = rows[log["clicked"][rows]]
    length = int(periods.day[-1]) + 1
    cells = log.advertiser[rows] * length + periods.day[log.request[rows]]
    price = log["price"][rows].astype(float)
    bid = log["bid"][rows] if "bid" in log else 1.5 * price
    clicks, spend, squares, bids = (
        np.bincount(cells, part, count * length).reshape(count, length)[:, days]
        for part in (None, price, price**2, bid)
    )
    if len(days) < 2:
        return Budgets(amounts, spend.mean(axis=1))
    typical_bid = bids.sum(axis=1) / clicks.sum(axis=1).clip(min=1)
    most, stopped = spend.max(axis=1), _stopped(log, periods, count)
    # A budget stops an advertiser within a bid or two of one amount. A schedule stops it at any amount.
    at_the_top = spend >= (0.99 * most - 2 * typical_bid)[:, None]
    stops, capped = stopped.sum(axis=1), (stopped & at_the_top).sum(axis=1)
    found = (capped >= 2) & (capped >= 0.75 * stops) & (most > 3 * typical_bid)
    # Clicks are Poisson, so the squares of their prices add up to the variance of an unchecked day's spend.
    noise = np.sqrt(squares.mean(axis=1))
    tested = np.flatnonzero((noise > 0) & (clicks.mean(axis=1) >= 5))
    found[tested] |= _chance_of_plateau(spend[tested], noise[tested], typical_bid[tested] / 4) < _CHANCE
    amounts[found] = (most + typical_bid / 2)[found]
    return Budgets(amounts, spend.mean(axis=1))


def _stopped(log: Log, periods: Periods, count: int) -> Array:
    """Advertisers × fitted days: whether its rows end too early for chance."""
    stopped = np.zeros((count, len(periods.fitted_days)), np.bool_)
    for column, day in enumerate(periods.fitted_days):
        first, end = np.searchsorted(periods.day, [day, day + 1])
        rows = slice(log.starts[first], log.starts[end])
        last = np.full(count, first)
        np.maximum.at(last, log.advertiser[rows], log.request[rows])
        rate = (np.bincount(log.advertiser[rows], minlength=count) - 1) / (last - first + 1)
        stopped[:, column] = rate * (end - 1 - last) > _MISSED_ROWS
    return stopped


def _chance_of_plateau(spend: Array, noise: Array, least_range: Array) -> Array:
    """The chance that normal noise would leave the highest days as close together as they are."""
    days = spend.shape[1]
    falling = -np.sort(-spend, axis=1)
    top = np.linspace(-3, 5, 81)
    weights = np.exp(-(top**2) / 2) * ndtr(top) ** (days - 1)
    sizes = {max(2, round(days * share)) for share in (1, 0.75, 0.5, 0.25)}
    chances = []
    for size in sizes:
        width = np.maximum(falling[:, 0] - falling[:, size - 1], least_range) / noise
        within = 1 - ndtr(top - width[:, None]) / ndtr(top)
        chances.append(bdtrc(size - 2, days - 1, within) @ weights / weights.sum())
    return len(sizes) * np.min(chances, axis=0)
