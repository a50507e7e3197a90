"""A dense search for what each sponsor in each auction could gain by misreporting."""

from dataclasses import dataclass

import numpy as np

from auctionlab.common.arrays import Array
from auctionlab.mechanisms.counterfactual import Counterfactual, Entrants, Gains

ROUNDING = 1e-5
"""Prices are float32. Relative differences below this are not findings."""
NEAR = np.linspace(0, 2, 129)
"""Misreports as multiples of the value, which the psi metrics range over."""
_FAR_TRIES = 24
_ZOOMS, _ZOOM = 4, np.array([-3, -2, -1, 1, 2, 3])[:, None] / 4
_TRUTH = len(NEAR) // 2


@dataclass(frozen=True)
class Findings:
    """One number for each entrant. Each ``…_at`` is the multiple of its value that shows the finding."""

    clicks: Array
    """At the truthful bid, as are `spend` and `utility`."""
    spend: Array
    utility: Array
    regret: Array
    regret_at: Array
    extra_clicks: Array
    """The most that can be gained with every price below the value."""
    extra_clicks_at: Array
    saving: Array
    """The most that can be saved with no click lost."""
    saving_at: Array
    lost_by_raising: Array
    """The largest fall in the value won, from some bid to a higher one."""
    lost_by_raising_at: Array


def search(sample: Counterfactual, entrants: Entrants, highest_bid: float) -> Findings:
    """Try a grid up to twice the value, a coarser one up to twice `highest_bid`, and zoom in on the best."""
    own = (sample.auctions.sponsors.take(entrants.requests, 2, mode="clip") == entrants.sponsors) * (
        sample.truthful.take(entrants.requests, 2)
    )
    reach = np.maximum(2 * highest_bid / own.max(axis=(0, 1)), 4)
    far = 2 * (reach / 2) ** (np.arange(1, _FAR_TRIES + 1)[:, None] / _FAR_TRIES)
    factors = np.vstack([np.broadcast_to(NEAR[:, None], (len(NEAR), len(entrants))), far])
    gains = sample.at(entrants, factors)
    clicks, spend, value = gains.clicks[_TRUTH], gains.spend[_TRUTH], gains.value[_TRUTH]
    near = slice(len(NEAR))
    extra = (gains.clicks[near] - clicks) * (gains.dearest[near] < 1 - ROUNDING)
    saving = (spend - gains.spend[near]) * (gains.clicks[near] >= clicks * (1 - ROUNDING))
    lost = np.maximum.accumulate(gains.value) - gains.value
    best, best_at = _best_utility(sample, entrants, factors, gains)
    regret = best - (value - spend)
    return Findings(
        clicks,
        spend,
        value - spend,
        regret * (regret > ROUNDING * gains.value.max(axis=0)),
        best_at,
        *_largest(extra, factors, clicks),
        *_largest(saving, factors, spend),
        *_largest(lost, factors, gains.value.max(axis=0)),
    )


def _largest(amounts: Array, factors: Array, scale: Array) -> tuple[Array, Array]:
    """Each column's largest amount, 0 if that is mere rounding, and the factor nearest 1 that reaches it."""
    most = amounts.max(axis=0)
    where = _nearest_truth(amounts >= most - ROUNDING * abs(scale), factors[: len(amounts)])
    return most * (most > ROUNDING * abs(scale)), _pick(factors, where)


def _best_utility(
    sample: Counterfactual, entrants: Entrants, factors: Array, gains: Gains
) -> tuple[Array, Array]:
    utility = gains.value - gains.spend
    best = utility.max(axis=0)
    where = _nearest_truth(utility >= best - ROUNDING * abs(best), factors)
    centre = _pick(factors, where)
    width = centre - _pick(factors, np.maximum(where - 1, 0)) + NEAR[1] * (where == 0)
    for _ in range(_ZOOMS):
        tried = (centre + width * _ZOOM).clip(min=0)
        closer = sample.at(entrants, tried)
        utility = closer.value - closer.spend
        better = utility.max(axis=0) > best + ROUNDING * abs(best)
        centre = np.where(better, _pick(tried, utility.argmax(axis=0)), centre)
        best, width = np.where(better, utility.max(axis=0), best), width / 4
    return best, centre


def _nearest_truth(allowed: Array, factors: Array) -> Array:
    return np.asarray(np.where(allowed, abs(factors - 1), np.inf).argmin(axis=0))


def _pick(table: Array, rows: Array) -> Array:
    return np.asarray(np.take_along_axis(table, rows[None], 0)[0])
