"""The rules that every page must keep, whichever mechanism filled it."""

import numpy as np

from auctionlab.common.arrays import Array
from auctionlab.mechanisms.auctions import Auctions
from auctionlab.mechanisms.outcome import Outcome
from auctionlab.mechanisms.position import total_bids, winning_bids


def broken_rule(auctions: Auctions, bids: Array, outcome: Outcome) -> str | None:
    """What is wrong with an outcome, if anything. The ledger relies on these."""
    if problem := malformed(auctions, bids, outcome):
        return problem
    if ((outcome.winners >= 0) & (outcome.prices > winning_bids(outcome.winners, bids))).any():
        return "a price is above its bid"
    return None


def malformed(auctions: Auctions, bids: Array, outcome: Outcome) -> str | None:
    """Why an outcome is not a page with prices at all, if it is not."""
    winners, prices = outcome.winners, outcome.prices
    shape = (len(auctions.slots), len(auctions))
    if winners.shape != shape:
        return f"its winners are shaped {winners.shape}, not slots × requests, {shape}"
    if prices.shape != (len(bids), *shape):
        return f"its prices are shaped {prices.shape}, not sides × slots × requests, {(len(bids), *shape)}"
    if winners.min(initial=-1) < -1 or winners.max(initial=-1) >= bids.shape[1]:
        return "a winner is neither a candidate nor -1"
    shown, own = winners >= 0, winning_bids(winners, bids)
    if (shown & (total_bids(own) == 0)).any():
        return "it showed an ad that did not bid"
    if auctions.catalog.lists and (shown.sum(axis=0) > 1).any():
        return "it put two ads into one feed"
    ordered = np.sort(winners, axis=0)
    if ((ordered[1:] == ordered[:-1]) & (ordered[1:] >= 0)).any():
        return "it showed one ad in two slots"
    if (shown & ~np.isfinite(prices)).any():
        return "a price is not a number"
    return None
