"""Bid landscapes: counterfactuals summed by sponsor."""

from dataclasses import dataclass, fields

import numpy as np

from auctionlab.common.arrays import Array, kernel
from auctionlab.mechanisms.counterfactual import Counterfactual, Gains

_ENTRANTS_AT_ONCE = 2**13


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
    highest, requests = factors.max(axis=0), len(sample.auctions)
    totals = {kind.name: np.zeros(factors.shape) for kind in fields(Gains)}
    for start in range(0, len(entrants), _ENTRANTS_AT_ONCE):
        part = slice(start, start + _ENTRANTS_AT_ONCE)
        some, own = entrants[part], columns[part]
        if sample.bids.shape[1] > 2 * len(catalog.slots):
            # Most entrants lose even at their highest bid, and need no other try.
            hopeful = sample.at(some, highest[None, own]).impressions[0].nonzero()[0]
            some, own = some[hopeful], own[hopeful]
        for kind, gains in vars(sample.at(some, factors.take(own, axis=1))).items():
            _add(totals[kind], own, gains, kind == "dearest")
    per_request = {kind: total if kind == "dearest" else total / requests for kind, total in totals.items()}
    return Landscape(**per_request, factors=factors, requests=requests)


@kernel
def _add(totals: Array, columns: Array, gains: Array, keeps_greatest: bool) -> None:
    for attempt in range(len(totals)):
        total, gain = totals[attempt], gains[attempt]
        for i in range(len(columns)):
            column = np.uint32(columns[i])
            total[column] = max(total[column], gain[i]) if keeps_greatest else total[column] + gain[i]
