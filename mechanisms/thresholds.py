"""Threshold payments, for sponsors with one ad in an auction or several.

Shrink all of a sponsor's bids together, from their full size to 0. Its ads sink through the ranking,
and drop out at the reserve. For each click that it loses on the way, it pays the bid at which it lost it.
"""

import numpy as np

from auctionlab.common.arrays import Array, inline, kernel

# What the sweep tracks of each ad in a sponsor's list. Bids are shrunk by a share between 0 and 1.
_SCORE, _FALL, _EXIT, _BID_CLICKS = range(4)


@kernel
def threshold_prices(
    order: Array,
    scores: Array,
    bids: Array,
    weights: Array,
    reserves: Array,
    pctr: Array,
    sponsors: Array,
    slots: Array,
) -> Array:
    """Prices per click, sides × slots × requests. A sponsor pays the same share of its bid in each slot."""
    sides, shown = len(bids), len(slots)
    prices = np.zeros((sides, shown, order.shape[1]), np.float32)
    ads = np.empty((len(order), 4))
    factors = np.zeros(len(order) + 1)
    factors[:shown] = slots
    for r in range(order.shape[1]):
        column, reserve_column = min(r, sponsors.shape[2] - 1), min(r, reserves.shape[1] - 1)
        for side in range(sides):
            for first in range(shown):
                if order[first, r] < 0:
                    break
                sponsor = sponsors[side, order[first, r], column]
                seen = False
                for above in range(first):
                    seen |= sponsors[side, order[above, r], column] == sponsor
                if seen or sponsor < 0:
                    continue
                # Its own ads, and as many rivals as can fill the slots that those hold or could hold.
                count, rivals, bid_clicks = 0, 0, 0.0
                for place in range(first, len(order)):
                    if order[place, r] < 0:
                        break
                    ad = np.uint32(order[place, r])
                    own = bids[side, ad, r] if sponsors[side, ad, column] == sponsor else 0.0
                    if own > 0:
                        partner = bids[1 - side, ad, r] if sides == 2 else 0.0
                        ads[count, _EXIT] = (own + partner - reserves[ad, reserve_column]) / own
                    elif rivals == shown - first:
                        continue
                    rivals += own == 0
                    ads[count, _SCORE] = scores[place, r]
                    ads[count, _FALL] = own * weights[ad, r]
                    ads[count, _BID_CLICKS] = own * pctr[ad, r]
                    bid_clicks += ads[count, _BID_CLICKS] * factors[place]
                    count += 1
                due = _sweep(ads, count, factors, first)
                share = min(max(due / bid_clicks, 0.0), 1.0) if bid_clicks > 0 else 0.0
                for slot in range(first, shown):
                    if order[slot, r] >= 0 and sponsors[side, order[slot, r], column] == sponsor:
                        prices[side, slot, r] = share * bids[side, order[slot, r], r]
    return prices


@inline
def _sweep(ads: Array, count: int, factors: Array, first: int) -> float:
    """The payment for a ranked list of `count` ads whose top stands in slot `first`."""
    due = 0.0
    while True:
        shrunk, mover, leaves = 1.0, -1, False
        for i in range(count):
            if ads[i, _FALL] > 0:
                if ads[i, _EXIT] < shrunk:
                    shrunk, mover, leaves = ads[i, _EXIT], i, True
                if i + 1 < count and ads[i, _FALL] > ads[i + 1, _FALL]:
                    crossing = (ads[i, _SCORE] - ads[i + 1, _SCORE]) / (ads[i, _FALL] - ads[i + 1, _FALL])
                    if crossing < shrunk:
                        shrunk, mover, leaves = crossing, i, False
        if mover < 0:
            return due
        last = count - 1 if leaves else mover + 1
        lost = 0.0
        for i in range(mover, last):
            lost += (ads[i, _BID_CLICKS] - ads[i + 1, _BID_CLICKS]) * (
                factors[first + i] - factors[first + i + 1]
            )
            for column in range(4):
                ads[i, column], ads[i + 1, column] = ads[i + 1, column], ads[i, column]
        if leaves:
            lost += ads[last, _BID_CLICKS] * factors[first + last]
            count -= 1
        due += lost * (1 - shrunk)
