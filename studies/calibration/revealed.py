"""The pCTRs and bids that a log lacks, as far as its order and its prices reveal them."""

import numpy as np

from auctionlab.common.arrays import Array
from auctionlab.scenarios.options.mechanisms import PositionOptions
from auctionlab.studies.calibration.grid import JUST_ABOVE, Grid
from auctionlab.studies.calibration.response import LEAST_RATE
from auctionlab.studies.calibration.rivals import ASSUMED_GAP, top_gap

_ASSUMED_BID_SD = 0.3


def revealed_pctrs(grid: Grid, mechanism: PositionOptions, has_bids: bool) -> Array:
    """Each pCTR over the one above it is capped by the order, and fixed by a second price."""
    # Without bids, prices stand in for them: they too fall down the page once weighed by pCTR.
    bids = grid.bid if has_bids else grid.price
    above, below = bids[:, :-1].astype(float), bids[:, 1:].clip(min=1e-30)
    price, shown = grid.price[:, :-1], grid.shown
    ratios = grid.pctr[:, 1:] / grid.pctr[:, :-1]
    competes = shown[:, :-1] & (below >= mechanism.reserve)
    ratios = np.where(competes, np.fmin(ratios, above / below / JUST_ABOVE), ratios)
    if mechanism.type != "first_price" and has_bids:
        sets_price = competes & ((mechanism.type == "gsp") | ~shown[:, 1:])
        exact = price > mechanism.reserve * JUST_ABOVE
        ratios = np.where(sets_price, np.fmin(np.where(exact, np.inf, ratios), price / below), ratios)
    logs = np.log(np.hstack([np.ones((len(ratios), 1)), ratios.clip(1e-6, 1e6)])).cumsum(axis=1)
    level = np.where(shown, np.log(grid.ctr) - logs, 0).sum(axis=1) / shown.sum(axis=1).clip(min=1)
    return np.exp(logs + level[:, None]).clip(LEAST_RATE, 1).astype(np.float32)


def revealed_bids(grid: Grid, mechanism: PositionOptions, slots: Array, draws: np.random.Generator) -> Array:
    weights, depth = grid.weights(mechanism.squashing), grid.bid.shape[1]
    price = grid.price.astype(float)
    if not np.isfinite(price).any():
        gaps = draws.exponential(ASSUMED_GAP, price.shape) / np.arange(depth).clip(min=1)
        top = weights[:, :1] * draws.lognormal(0, _ASSUMED_BID_SD, (len(price), 1))
        return (top * np.exp(gaps[:, :1] - gaps.cumsum(axis=1)) / weights).astype(np.float32)
    unknown = grid.shown & np.isnan(price)
    price[unknown] = draws.choice(price[np.isfinite(price)], unknown.sum())
    if mechanism.type == "first_price":
        return price.astype(np.float32)
    following = price * weights
    if mechanism.type == "vcg":
        # A payment less the next one is the following score times the gap between the two slots.
        slots = np.pad(slots, (0, depth))[: depth + 1]
        paid = np.pad(np.nan_to_num(following) * slots[:-1], [(0, 0), (0, 1)])
        steps = slots[:-1] - slots[1:] * np.pad(grid.shown[:, 1:], [(0, 0), (0, 1)])
        following = np.fmax(following, -np.diff(paid) / np.where(steps > 0.02 * slots[:-1], steps, np.nan))
    following = np.fmax.accumulate(following[:, ::-1], axis=1)[:, ::-1]
    top = following[:, :1] * np.exp(draws.exponential(top_gap(following), (len(price), 1)))
    return (np.hstack([top, following[:, :-1]]) / weights * JUST_ABOVE).astype(np.float32)
