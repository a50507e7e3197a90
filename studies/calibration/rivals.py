"""The losers that are drawn for a log of winners alone, from the gaps between the scores that it shows."""

import numpy as np

from auctionlab.common.arrays import Array
from auctionlab.scenarios.options.mechanisms import PositionOptions
from auctionlab.studies.calibration.grid import JUST_ABOVE, Grid

RIVALS = 4
"""The losers that are drawn for a page."""
ASSUMED_GAP = 0.4
_DONORS = 12


def with_rivals(
    grid: Grid, mechanism: PositionOptions, slot_count: int, named: int, draws: np.random.Generator
) -> Grid:
    """Advertisers from the number `named` on are rivals that the log never names."""
    count, weights = len(grid.bid), grid.weights(mechanism.squashing)
    filled = grid.shown.sum(axis=1)
    last = np.arange(count), (filled - 1).clip(min=0)
    scores = grid.bid * weights
    lowest, price = scores[last], grid.price[last] * (np.nan if mechanism.type == "first_price" else 1)
    contested = (filled >= slot_count) & ~(price <= mechanism.reserve * JUST_ABOVE)
    runner_up = np.where(contested, price * weights[last], np.nan)
    below = filled.clip(min=1)[:, None] + np.arange(RIVALS)
    falls = draws.exponential(_gaps_below(below, np.column_stack([scores, runner_up])))
    falls[np.isfinite(runner_up), 0] = 0
    wanted = np.fmin(runner_up, lowest / JUST_ABOVE)[:, None] * np.exp(-falls.cumsum(axis=1))

    # Donors are last on a page with about the runner-up's score. Unnamed rivals come after them.
    if not filled.any():
        return grid
    pool = np.flatnonzero(filled)[np.argsort(lowest[filled > 0], stable=True)]
    reach = max(20, len(pool) // 20)
    near = np.searchsorted(lowest[pool], wanted[:, :1]).clip(reach, max(reach, len(pool) - reach))
    donors = pool[(near + draws.integers(-reach, reach, (count, _DONORS + RIVALS))) % len(pool)]
    who = grid.advertiser[last][donors]
    who[:, _DONORS:] = named + np.arange(RIVALS)
    taken = np.hstack([grid.advertiser, who])
    depth = grid.advertiser.shape[1]
    repeats = np.stack(
        [(taken[:, : depth + i] == who[:, i, None]).any(axis=1) for i in range(who.shape[1])], 1
    )
    chosen = np.argsort(repeats, axis=1, stable=True)[:, :RIVALS]
    donors, who = np.take_along_axis(donors, chosen, 1), np.take_along_axis(who, chosen, 1)
    # Strangers stand in only as the runner-up, which the price proves to exist.
    absent = ~contested[:, None] | ((who >= named) & (np.arange(RIVALS) > 0))
    pctr, ctr, cvr = (part[last][donors] for part in (grid.pctr, grid.ctr, grid.cvr))
    bid = wanted / weights[last][donors]
    if mechanism.squashing:
        raised = np.maximum(bid[:, 0], mechanism.reserve * JUST_ABOVE)
        shrink = np.divide(bid[:, 0], raised, out=np.ones(count), where=raised > 0) ** (
            1 / mechanism.squashing
        )
        pctr[:, 0], ctr[:, 0], bid[:, 0] = pctr[:, 0] * shrink, ctr[:, 0] * shrink, raised
    rivals = Grid(
        np.full_like(who, -1),
        np.where(absent, -1, who),
        bid,
        pctr,
        ctr,
        cvr,
        bid * np.nan,
        np.zeros_like(absent),
    )
    pairs = zip(grid.parts(), rivals.parts(), strict=True)
    return Grid(*(np.hstack([own, more.astype(own.dtype)]) for own, more in pairs))


def _scaled_gaps(scores: Array, first_rank: int) -> tuple[Array, Array]:
    """Each known log gap below a k-th score, times k, and those k. In a Pareto tail all have one mean."""
    gaps = -np.diff(np.log(np.where(scores > 0, scores, np.nan)))
    known = gaps >= 0
    places = first_rank + np.nonzero(known)[1]
    return gaps[known] * places, places


def top_gap(following: Array) -> float:
    gaps, _ = _scaled_gaps(following, 2)
    return float(np.clip(gaps.mean(), 0.01, 2)) if len(gaps) else ASSUMED_GAP


def _gaps_below(wanted: Array, scores: Array) -> Array:
    """The mean log gap below each `wanted` rank.

    Among few candidates the scaled gaps grow down the page, and that trend is carried on.
    """
    gaps, places = _scaled_gaps(scores, 1)
    if not len(gaps):
        return ASSUMED_GAP / wanted
    trend = max(np.polyfit(places, gaps, 1)[0], 0) if np.ptp(places) else 0
    return ((gaps.mean() + trend * (wanted - places.mean())) / wanted).clip(0.01 / wanted, 2)
