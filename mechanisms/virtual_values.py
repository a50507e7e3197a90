"""Myerson's virtual values, ironed: what serving a bidder adds to a truthful auction's revenue.

A curve is two rows of knots, values and their virtual values, neither decreasing. It is linear
between knots, and may be flat (ironed) or jump (at a value that has a chance of its own).
"""

from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

from auctionlab.common.arrays import Array, inline, kernel
from auctionlab.mechanisms.auctions import Auctions, Catalog, bids_per_conversion
from auctionlab.mechanisms.mechanism import Pilot
from auctionlab.mechanisms.piecewise import BACKWARD, FORWARD, knot_before, read, read_from
from auctionlab.scenarios.distributions import Distribution, Quantity

NEVER = -1e30
"""The virtual value of a bid below every value that the prior allows."""
_ROUNDING = 1 - 2.0**-21
"""Knots stand this much lower, so that a value which float32 rounded down still reaches its knot."""
_TAIL = 2.0 ** np.arange(-24, -5, 0.125)
_SOLD = np.concatenate([_TAIL, np.arange(8, 249) / 256, 1 - _TAIL[::-4]])
"""The chances of a sale at which the revenue curve is read."""
_SAMPLE_ENTRIES = 2**21
_BUCKETS, _BUCKET_SHIFT = 2048, 52 - 7
"""A value's bucket is its float's exponent and first 7 bits. They cover 16 octaves below a curve's top."""
_START, _STOP, _FIRST_BUCKET, _GUIDE = range(4)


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
    return _without_idle_knots(np.stack([np.append(knots, top) * _ROUNDING, np.append(levels, top)]))


def _without_idle_knots(curve: Array) -> Array:
    """Drop the knots that repeat or stand on a straight line, so that searching the rest is quick."""
    curve = curve[:, np.append(True, np.diff(curve).any(axis=0))]
    run, rise = np.diff(curve)
    bends = np.ones(curve.shape[1], np.bool_)
    bends[1:-1] = ~np.isclose(rise[1:] * run[:-1], rise[:-1] * run[1:], rtol=1e-4, atol=0)
    return curve[:, bends]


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
    spans: Array
    """By advertiser id: where its curve starts and stops, its first bucket, and where its guide starts."""
    guides: Array
    """For each curve and bucket of values, the knot at the bucket's lower edge: a search starts there."""


class VirtualValues:
    """A prior for each group, over its value per conversion."""

    def __init__(self, by_group: Mapping[str, Array]) -> None:
        self.by_group = dict(by_group)

    @classmethod
    def of(cls, pilot: Pilot, prior: Literal["scenario", "bids"]) -> "VirtualValues":
        """As the scenario states them, or from the pilot's bids, read as values."""
        if prior == "scenario":
            return cls({group: curve_of(value) for group, value in pilot.values.items()})
        sides, candidates, _ = pilot.catalog.sponsors.shape
        requests = min(2**17, _SAMPLE_ENTRIES // max(1, sides * candidates))
        sponsors, values = bids_per_conversion(*pilot.draw(requests, 0))
        names, group_of = np.unique(pilot.catalog.groups, return_inverse=True)
        groups = group_of[sponsors]
        return cls({str(names[group]): fitted_curve(values[groups == group]) for group in np.unique(groups)})

    def curves(self, catalog: Catalog) -> Curves:
        """A group without a prior is taken at its bid. `Mechanism.tables` can keep the result."""
        parts = [np.zeros((2, 1)), *self.by_group.values()]
        edges = np.cumsum([0, *(part.shape[1] for part in parts)])
        index = {group: place for place, group in enumerate(self.by_group, 1)}
        first_buckets, guides = map(np.array, zip(*map(_guide, parts), strict=True))
        spans = np.stack(
            [edges[:-1], edges[1:], first_buckets, np.arange(len(parts)) * (_BUCKETS + 1)], axis=1
        )
        own = spans[[index.get(group, 0) for group in catalog.groups]]
        return Curves(np.hstack(parts).T.copy(), own, (guides + edges[:-1, None]).astype(np.int32).ravel())


def virtual_bids(curves: Curves, auctions: Auctions, bids: Array) -> Array:
    """Each ad's virtual value per click, summed over its sponsors: candidates × requests."""
    return _virtual_bids(*curves, bids, auctions.pcvr, auctions.sponsors)


def _guide(curve: Array) -> tuple[int, Array]:
    """The curve's first bucket, and the knot from which to search in each."""
    first = max(0, int(curve[0, -1].view(np.int64) >> _BUCKET_SHIFT) - _BUCKETS + 1)
    edges = ((first + np.arange(1, _BUCKETS)) << _BUCKET_SHIFT).view(float)
    return first, np.r_[0, np.searchsorted(curve[0], edges, "right").clip(min=1) - 1, curve.shape[1] - 1]


@inline
def _level(knots: Array, spans: Array, guides: Array, sponsor: int, value: float) -> Any:
    bucket = (np.float64(value).view(np.int64) >> _BUCKET_SHIFT) - spans[sponsor, _FIRST_BUCKET]
    place = np.uint64(spans[sponsor, _GUIDE] + min(max(bucket, 0), _BUCKETS - 1))
    low = knot_before(knots, FORWARD, guides[place], guides[place + np.uint64(1)] + 1, value)
    return read_from(knots, FORWARD, low, spans[sponsor, _STOP], value, NEVER)


@inline
def virtual_value(curves: Curves, sponsor: int, value: float) -> Any:
    return _level(curves.knots, curves.spans, curves.guides, sponsor, value)


@inline
def value_reaching(curves: Curves, sponsor: int, level: float) -> Any:
    """The value from which a sponsor's virtual value is above `level`."""
    start, stop = curves.spans[sponsor, _START], curves.spans[sponsor, _STOP]
    return read(curves.knots, BACKWARD, start, stop, level, curves.knots[start, 0])


@kernel
def _virtual_bids(
    knots: Array, spans: Array, guides: Array, bids: Array, pcvr: Array, sponsors: Array
) -> Array:
    totals = np.empty(bids.shape[1:], np.float32)
    row, values = np.empty(bids.shape[2]), np.empty(bids.shape[2])
    stride = int(sponsors.shape[2] > 1)
    for ad in range(bids.shape[1]):
        row[:] = 0
        for side in range(len(bids)):
            for r in range(len(row)):
                values[r] = bids[side, ad, r] / np.float64(pcvr[ad, r])
            for r in range(len(row)):
                sponsor = sponsors[side, ad, np.uint32(r * stride)]
                if sponsor >= 0:
                    row[r] += _level(knots, spans, guides, sponsor, values[r])
        for r in range(len(row)):
            totals[ad, r] = row[r] * pcvr[ad, r] if bids[0, ad, r] + bids[-1, ad, r] > 0 else 0.0
    return totals
