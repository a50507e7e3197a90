"""Threshold payments, for sponsors with one ad in an auction or several.

Shrink all of a sponsor's bids together, from their full size to 0. Its ads sink through the ranking,
and drop out at the reserve. For each click that it loses on the way, it pays the bid at which it lost it.
"""

from typing import Any, NamedTuple

import numpy as np

from auctionlab.common.arrays import Array, inline, kernel
from auctionlab.mechanisms.virtual_values import Curves, value_reaching, virtual_value

# What the sweep tracks of each ad in a sponsor's list. Bids are shrunk by a share between 0 and 1.
_SCORE, _FALL, _EXIT, _BID_CLICKS, _PRIORITY = range(5)
_TIE = 2.0**-21
"""Scores this close, in proportion, are equal but for float32's rounding."""


class Virtual(NamedTuple):
    """Scores that are linear in each sponsor's virtual value, rather than in its bid."""

    curves: Curves
    pcvr: Array
    priorities: Array
    """For each place in the order: of two ads with one score, the higher priority ranks first."""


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
    virtual: Virtual | None,
) -> Array:
    """Prices per click, sides × slots × requests. A sponsor pays the same share of its bid in each slot."""
    sides, shown = len(bids), len(slots)
    prices = np.zeros((sides, shown, order.shape[1]), np.float32)
    ads = np.zeros((len(order), 5))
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
                value = level = 0.0
                if virtual is not None:
                    value = bids[side, order[first, r], r] / np.float64(virtual.pcvr[order[first, r], r])
                    level = virtual_value(virtual.curves, sponsor, value)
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
                    if virtual is not None:
                        ads[count, _PRIORITY] = virtual.priorities[place, r]
                        if own > 0:
                            ads[count, _FALL] = np.float64(virtual.pcvr[ad, r]) * weights[ad, r]
                            to_zero = ads[count, _SCORE] / ads[count, _FALL] * (1 - _TIE)
                            at_zero = _shrinkage(virtual, sponsor, value, level, to_zero)
                            ads[count, _EXIT] = min(ads[count, _EXIT], at_zero)
                    bid_clicks += ads[count, _BID_CLICKS] * factors[place]
                    count += 1
                due = _sweep(ads, count, factors, first, virtual, sponsor, value, level)
                share = min(max(due / bid_clicks, 0.0), 1.0) if bid_clicks > 0 else 0.0
                for slot in range(first, shown):
                    if order[slot, r] >= 0 and sponsors[side, order[slot, r], column] == sponsor:
                        prices[side, slot, r] = share * bids[side, order[slot, r], r]
    return prices


@inline
def _shrinkage(virtual: Virtual, sponsor: int, value: float, level: float, drop: float) -> Any:
    """By what share a sponsor's `value` shrinks before its virtual value is `drop` below `level`."""
    return max(1 - value_reaching(virtual.curves, sponsor, level - drop) / value, 0.0)


@inline
def _sweep(
    ads: Array,
    count: int,
    factors: Array,
    first: int,
    virtual: Virtual | None,
    sponsor: int,
    value: float,
    level: float,
) -> float:
    """The payment for a ranked list of `count` ads whose top stands in slot `first`."""
    due, top, bottom = 0.0, 0, count - 1
    while True:
        while top <= bottom and ads[top, _FALL] <= 0:  # only the sponsor's own ads move
            top += 1
        while top <= bottom and ads[bottom, _FALL] <= 0:
            bottom -= 1
        shrunk, mover, leaves = 1.0, -1, False
        for i in range(top, bottom + 1):
            if ads[i, _FALL] > 0:
                if ads[i, _EXIT] < shrunk:
                    shrunk, mover, leaves = ads[i, _EXIT], i, True
                if i + 1 < count and ads[i, _FALL] > ads[i + 1, _FALL]:
                    lead, closing = ads[i, _SCORE] - ads[i + 1, _SCORE], ads[i, _FALL] - ads[i + 1, _FALL]
                    crossing = lead / closing
                    if virtual is not None:
                        # Ironing makes ties last: the ad that wins them keeps its place to the stretch's end.
                        margin = _TIE * ads[i, _SCORE] * np.sign(ads[i, _PRIORITY] - ads[i + 1, _PRIORITY])
                        crossing = _shrinkage(virtual, sponsor, value, level, (lead + margin) / closing)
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
            for column in range(5):
                ads[i, column], ads[i + 1, column] = ads[i + 1, column], ads[i, column]
        if leaves:
            lost += ads[last, _BID_CLICKS] * factors[first + last]
            count -= 1
        bottom = min(bottom + 1, count - 1)
        due += lost * (1 - shrunk)
