"""Users meet finished pages, in order: clicks, conversions and charges."""

from typing import Any

import numpy as np

from auctionlab.common.arrays import Array, inline, kernel
from auctionlab.common.keys import derive, key, unit
from auctionlab.simulator import ledger as col
from auctionlab.simulator.bids import withdraw

IGNORED, CLICKED, CONVERTED = range(3)
_CLICK, _CONVERSION, _DELAY, _MOMENT = key("click"), key("conversion"), key("delay"), key("moment")


@kernel
def draw_clicks(keys: Array, rates: Array) -> Array:
    """`CLICKED` or `IGNORED`, slots × requests. Luck belongs to the slot, so arms share it."""
    actions = np.empty(rates.shape, np.int8)
    for slot in range(len(rates)):
        rate, action = rates[slot], actions[slot]
        for r in range(len(keys)):
            action[r] = unit(derive(keys[r], _CLICK + slot)) < rate[r]
    return actions


@inline
def rounds_late(request_key: Any, slot: int, delay: tuple[float, float, int]) -> int:
    """In how many rounds a click's conversion comes in, if there is one."""
    scale, inverse_shape, longest = delay
    if longest == 0:
        return 0
    wait = scale * (-np.log(unit(derive(request_key, _DELAY + slot)))) ** inverse_shape
    return int(min(wait + unit(derive(request_key, _MOMENT)), longest))


@kernel
def settle(
    start: int,
    keys: Array,
    profiles: Array,
    sponsors: Array,
    truthful: Array,
    placed: Array,
    offered: Array,
    most_cover: Array,
    links: Array,
    winners: Array,
    prices: Array,
    deciders: Array,
    stale: Array,
    actions: Array,
    pcvr_table: Array,
    cvr_table: Array,
    conversion_factor: float,
    order_value: Array,
    maximizes_value: Array,
    remaining: Array,
    books: Array,
    by_slot: Array,
    pending: Array,
    now: int,
    delay: tuple[float, float, int],
) -> int:
    """Book the clicks of requests from `start` up to the first that is `stale`, whose index is returned."""
    stride = int(sponsors.shape[2] > 1)
    clicked = np.zeros(len(keys) - start, np.int8)
    for slot in range(len(winners)):
        action = actions[slot, start:]
        for r in range(len(clicked)):
            clicked[r] |= action[r]
    r = start - 1
    while True:
        r += 1
        while r < len(keys) and not (clicked[np.uint32(r - start)] | stale[np.uint32(r)]):
            r += 1
        if r == len(keys) or stale[r]:
            return r
        short_of_budget = False
        for slot in range(len(winners)):
            if actions[slot, r] == IGNORED or winners[slot, r] < 0:
                continue
            ad, profile = np.uint32(winners[slot, r]), np.uint32(profiles[r])
            pcvr = np.float64(pcvr_table[ad, profile])
            for side in range(len(prices)):
                if sponsors[side, ad, r * stride] < 0:
                    continue
                sponsor = np.uint32(sponsors[side, ad, r * stride])
                price, worth = np.float64(prices[side, slot, r]), np.float64(truthful[side, ad, r])
                objective = np.uint32(maximizes_value[sponsor])
                leads = side == 0 or sponsors[0, ad, r * stride] < 0
                cvr = min(cvr_table[ad, profile] * conversion_factor, 1.0)
                remaining[sponsor] -= price
                short_of_budget |= remaining[sponsor] < most_cover[sponsor]
                books[sponsor, col.CLICKS] += 1
                books[sponsor, col.SPEND] += price
                books[sponsor, col.VALUE] += worth * (cvr / pcvr)
                books[sponsor, col.TRUE_CONVERSIONS] += cvr
                books[sponsor, col.AD_CLICKS] += leads
                by_slot[objective, slot, 1] += leads
                by_slot[objective, slot, 2] += placed[side, ad, r]
                by_slot[objective, slot, 3] += worth
                by_slot[objective, slot, 4] += price

                due = now + rounds_late(keys[r], slot, delay)
                due -= len(pending) * (due >= len(pending))
                converts = unit(derive(keys[r], _CONVERSION + slot)) < cvr
                actions[slot, r] = CLICKED + converts
                pending[due, sponsor, 0] += pcvr
                pending[due, sponsor, 1] += converts
                pending[due, sponsor, 2] += converts * worth / pcvr
                pending[due, sponsor, 3] += (converts & leads) * order_value[sponsor]
                pending[due, sponsor, 4] += converts & leads
        if short_of_budget:
            for slot in range(len(winners)):
                for side in range(len(prices) if actions[slot, r] else 0):
                    payer = sponsors[side, winners[slot, r], r * stride]
                    if payer >= 0 and remaining[payer] < most_cover[payer]:
                        withdraw(
                            truthful,
                            placed,
                            offered,
                            most_cover,
                            links,
                            sponsors,
                            len(winners),
                            remaining,
                            books,
                            payer,
                            r + 1,
                            deciders,
                            stale,
                        )


@kernel
def book_impressions(
    profiles: Array,
    sponsors: Array,
    truthful: Array,
    winners: Array,
    prices: Array,
    predicted_clicks: Array,
    pcvr_table: Array,
    maximizes_value: Array,
    books: Array,
    by_slot: Array,
) -> None:
    """Book what the platform expects of a settled block's pages."""
    stride, shown = np.uint64(sponsors.shape[2] > 1), np.zeros((len(winners), 2), np.int64)
    for side in range(len(prices)):
        for r in range(np.uint64(len(profiles))):
            profile, column = np.uint32(profiles[r]), r * stride
            for slot in range(np.uint64(len(winners))):
                ad = np.uint32(winners[slot, r])
                if winners[slot, r] < 0 or sponsors[side, ad, column] < 0:
                    continue
                sponsor, clicks = np.uint32(sponsors[side, ad, column]), np.float64(predicted_clicks[slot, r])
                price, pcvr, worth = prices[side, slot, r], pcvr_table[ad, profile], truthful[side, ad, r]
                shown[slot, np.uint32(maximizes_value[sponsor])] += side == 0 or sponsors[0, ad, column] < 0
                books[sponsor, col.IMPRESSIONS] += 1
                books[sponsor, col.TOP_IMPRESSIONS] += slot == 0
                books[sponsor, col.EXPECTED_CLICKS] += clicks
                books[sponsor, col.EXPECTED_SPEND] += clicks * price
                books[sponsor, col.EXPECTED_CONVERSIONS] += clicks * pcvr
                books[sponsor, col.EXPECTED_VALUE] += clicks * worth
    for slot in range(len(winners)):
        for objective in range(2):
            by_slot[objective, slot, 0] += shown[slot, objective]
