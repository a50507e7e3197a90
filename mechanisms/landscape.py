"""Bid landscapes: counterfactuals summed by sponsor."""

from dataclasses import dataclass

import numpy as np

from auctionlab.common.arrays import Array, kernel
from auctionlab.mechanisms.counterfactual import Counterfactual, Gains


@dataclass(frozen=True)
class Landscape(Gains):
    """Gains per request of a sample, tries × sponsors, had each sponsor alone scaled its bids."""

    factors: Array
    requests: int
    """The size of the sample."""


def landscape(sample: Counterfactual, sponsors: Array, factors: Array, segments: int = 1) -> Landscape:
    """The landscape of `sponsors` at `factors`, which is tries × sponsors.

    With several `segments`, each sponsor has that many columns in a row, in `factors` too.
    """
    catalog = sample.auctions.catalog
    column_of = np.full(len(catalog.names) + 1, -1)
    column_of[sponsors] = np.arange(len(sponsors)) * segments
    entrants = sample.entrants(column_of >= 0)
    columns = column_of[entrants.sponsors]
    if segments > 1:
        columns += catalog.segments[sample.auctions.profiles[entrants.requests]]
    if sample.bids.shape[1] > 2 * len(catalog.slots):
        # Most entrants lose even at their highest bid, and need no other try.
        hopeful = sample.at(entrants, factors.max(axis=0)[None, columns]).impressions[0] > 0
        entrants, columns = entrants[hopeful], columns[hopeful]
    *amounts, dearest = vars(sample.at(entrants, factors[:, columns])).values()
    requests = len(sample.auctions)
    sums = [_by_column(amount, columns, factors.shape[1], False) / requests for amount in amounts]
    sums.append(_by_column(dearest, columns, factors.shape[1], True))
    return Landscape(**vars(Gains(*sums)), factors=factors, requests=requests)


@kernel
def _by_column(amounts: Array, columns: Array, width: int, greatest: bool) -> Array:
    totals = np.zeros((len(amounts), width))
    for attempt in range(len(amounts)):
        total = totals[attempt]
        for i, column in enumerate(columns):
            amount = amounts[attempt, i]
            total[column] = max(total[column], amount) if greatest else total[column] + amount
    return totals
