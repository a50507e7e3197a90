"""Curves that are linear between knots and never fall, read in either direction.

`knots` has a row for each knot: where it stands, and the curve's level there. One array holds many curves.
"""

from typing import Any

import numpy as np

from auctionlab.common.arrays import Array, inline

FORWARD, BACKWARD = range(2)
"""Which column of `knots` is known."""


@inline
def knot_before(knots: Array, known: int, start: int, stop: int, at: Any) -> Any:
    """Among the knots from `start` to `stop`, the last one at or below `at`, or else the first."""
    low, size = np.uint32(start), np.uint32(stop - start)
    while size > 1:
        half = np.uint32(size >> 1)
        low = np.uint32(low + half * (knots[np.uint32(low + half), known] <= at))
        size = np.uint32(size - half)
    return low


@inline
def read_from(knots: Array, known: int, low: Any, stop: int, at: Any, before: float) -> Any:
    """The other column at `at`, from the knot before it. Past a curve's end, both rise alike."""
    high = np.uint32(low + (low + 1 < stop))
    here, level = np.float64(knots[low, known]), np.float64(knots[low, 1 - known])
    slope = (knots[high, 1 - known] - level) / (knots[high, known] - here) if high > low else 1.0
    return level + (at - here) * slope if at >= here else before


@inline
def read(knots: Array, known: int, start: int, stop: int, at: Any, before: float) -> Any:
    """The curve from `start` to `stop` at `at`, or `before` where that is below its first knot."""
    return read_from(knots, known, knot_before(knots, known, start, stop, at), stop, at, before)
