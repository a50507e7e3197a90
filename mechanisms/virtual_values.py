"""Myerson's virtual values, ironed: what serving a bidder adds to a truthful auction's revenue.

A curve is two rows of knots, values and their virtual values, neither decreasing. It is linear
between knots, and may be flat (ironed) or jump (at a value that has a chance of its own).
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from auctionlab.common.arrays import Array, entry, inline, kernel
from auctionlab.mechanisms.auctions import Auctions, Catalog
from auctionlab.mechanisms.mechanism import Pilot
from auctionlab.scenarios.distributions import Distribution, Quantity

NEVER = -1e30
"""The virtual value of a bid below every value that the prior allows."""
_ROUNDING = 1 - 2.0**-21
"""Knots stand this much lower, so that a value which float32 rounded down still reaches its knot."""
_TAIL = 2.0 ** np.arange(-24, -5, 0.125)
_SOLD = np.concatenate([_TAIL, np.arange(8, 249) / 256, 1 - _TAIL[::-4]])
"""The chances of a sale at which the revenue curve is read."""
_SAMPLE_ENTRIES = 2**21


def ironed(quantile: Callable[[Array], Array]) -> Array:
    """The curve of a distribution: the slope of the least concave function above its revenue curve."""
    from scipy.optimize import isotonic_regression

    sold = _SOLD[::-1]
    values = quantile(1 - sold)
    fit = isotonic_regression(np.diff(sold * values) / np.diff(sold), weights=-np.diff(sold))
    first, last = fit.blocks[:-1], fit.blocks[1:]
    # An ironed stretch is flat from end to end. Any other slope belongs to the middle of its step.
    ends = np.stack([values[first], values[last]], axis=1)
    knots = np.where((last - first > 1)[:, None], ends, ends.mean(axis=1, keepdims=True)).ravel()
    knots[0] = quantile(np.array([2.0**-60]))[0]
    top = values[-1]
    levels = np.minimum(np.repeat(fit.x[first], 2), top)
    return np.stack([np.append(knots, top) * _ROUNDING, np.append(levels, top)])


def curve_of(value: Quantity) -> Array:
    """The curve of a value as a scenario states it. A list counts as equally likely values."""
    if isinstance(value, Distribution):
        return ironed(value.quantile)
    return fitted_curve(np.atleast_1d(np.array(value, float)))


def fitted_curve(sample: Array) -> Array:
    """The curve of a sample's own distribution."""
    return ironed(lambda share: np.quantile(sample, share, method="inverted_cdf"))


class Curves(NamedTuple):
    """Curves as kernels read them."""

    knots: Array
    """2 × all the curves' knots."""
    spans: Array
    """By advertiser id: where its curve starts and stops in `knots`."""


class VirtualValues:
    """A prior for each group, over its value per conversion."""

    def __init__(self, by_group: Mapping[str, Array]) -> None:
        self.by_group = dict(by_group)

    @classmethod
    def stated(cls, values: Mapping[str, Quantity]) -> "VirtualValues":
        """From `Pilot.values`."""
        return cls({group: curve_of(value) for group, value in values.items()})

    @classmethod
    def fitted(cls, pilot: Pilot) -> "VirtualValues":
        """From the pilot's bids, read as values."""
        sides, candidates, _ = pilot.catalog.sponsors.shape
        auctions, bids = pilot.draw(min(2**17, _SAMPLE_ENTRIES // max(1, sides * candidates)), 0)
        entered = bids > 0
        values = bids[entered] / np.broadcast_to(auctions.pcvr, bids.shape)[entered].astype(float)
        names, group_of = np.unique(pilot.catalog.groups, return_inverse=True)
        groups = group_of[np.broadcast_to(auctions.sponsors, bids.shape)[entered]]
        return cls({str(names[group]): fitted_curve(values[groups == group]) for group in np.unique(groups)})

    def curves(self, catalog: Catalog) -> Curves:
        """A group without a prior is taken at its bid. `Mechanism.tables` can keep the result."""
        parts = [np.zeros((2, 1)), *self.by_group.values()]
        edges = np.cumsum([0, *(part.shape[1] for part in parts)])
        index = {group: place for place, group in enumerate(self.by_group, 1)}
        own = np.array([index.get(group, 0) for group in catalog.groups], np.int64)
        return Curves(np.hstack(parts), np.stack([edges[own], edges[own + 1]], axis=1))


def virtual_bids(curves: Curves, auctions: Auctions, bids: Array) -> Array:
    """Each ad's virtual value per click, summed over its sponsors: candidates × requests."""
    return _virtual_bids(curves, bids, auctions.pcvr, auctions.sponsors)


@inline
def _read(known: Array, wanted: Array, start: int, stop: int, at: float) -> Any:
    """Interpolate from the last knot at or below `at`. Past the last knot, both rows rise alike."""
    size = stop - start
    while size > 1:
        half = size >> 1
        start += half * (known[np.uint32(start + half)] <= at)
        size -= half
    if start + 1 == stop:
        return wanted[start] + (at - known[start])
    along = (at - known[start]) / (known[start + 1] - known[start])
    return wanted[start] + along * (wanted[start + 1] - wanted[start])


@inline
def virtual_value(curves: Curves, sponsor: int, value: float) -> Any:
    start, stop = curves.spans[sponsor, 0], curves.spans[sponsor, 1]
    if value < curves.knots[0, start]:
        return NEVER
    return _read(curves.knots[0], curves.knots[1], start, stop, value)


@inline
def value_reaching(curves: Curves, sponsor: int, level: float) -> Any:
    """The value from which a sponsor's virtual value is above `level`."""
    start, stop = curves.spans[sponsor, 0], curves.spans[sponsor, 1]
    if level < curves.knots[1, start]:
        return curves.knots[0, start]
    return _read(curves.knots[1], curves.knots[0], start, stop, level)


@kernel
def _virtual_bids(curves: Curves, bids: Array, pcvr: Array, sponsors: Array) -> Array:
    totals = np.zeros(bids.shape[1:], np.float32)
    for ad in range(bids.shape[1]):
        for r in range(bids.shape[2]):
            if bids[0, ad, r] + bids[-1, ad, r] > 0:
                total, rate = 0.0, np.float64(pcvr[ad, r])
                for side in range(len(bids)):
                    sponsor = entry(sponsors[side, ad], r)
                    if sponsor >= 0:
                        total += virtual_value(curves, sponsor, bids[side, ad, r] / rate)
                totals[ad, r] = total * rate
    return totals
