"""DNA's monotone function: the least, over groups, of the greatest of a group's rising lines.

`slopes` are groups × lines, and so is each ad's `intercepts`. The inverse of min-max is max-min.
"""

from typing import Any

import numpy as np

from auctionlab.common.arrays import Array, inline, kernel

_FAR = 2.0**40
"""Where a curve's last knot stands. A typical bid is at 1 or below."""


@inline
def level_at(slopes: Array, intercepts: Array, x: Any) -> tuple[Any, int]:
    """The function's value, and the flat index of the line that gives it."""
    least, active = np.float32(np.inf), 0
    for group in range(len(slopes)):
        greatest, top = np.float32(-np.inf), 0
        for line in range(slopes.shape[1]):
            level = slopes[group, line] * x + intercepts[group, line]
            greatest, top = max(level, greatest), line if level > greatest else top
        least, active = min(greatest, least), group * slopes.shape[1] + top if greatest < least else active
    return least, active


@inline
def x_reaching(slopes: Array, intercepts: Array, level: Any) -> tuple[Any, int]:
    """Where the function has the value `level`, and the flat index of the line that gives it."""
    greatest, active = np.float32(-np.inf), 0
    for group in range(len(slopes)):
        least, first = np.float32(np.inf), 0
        for line in range(slopes.shape[1]):
            x = (level - intercepts[group, line]) / slopes[group, line]
            least, first = min(x, least), line if x < least else first
        greatest, active = (
            max(least, greatest),
            group * slopes.shape[1] + first if least > greatest else active,
        )
    return greatest, active


@kernel
def active_lines(slopes: Array, intercepts: Array, ads: Array, at: Array, inverse: bool) -> Array:
    """For training: where in all of `intercepts`, flattened, lies the line that decides each entry."""
    lines = np.empty(len(ads), np.int64)
    for i, ad in enumerate(ads):
        own = intercepts[ad]
        found = x_reaching(slopes, own, at[i]) if inverse else level_at(slopes, own, at[i])
        lines[i] = ad * slopes.size + found[1]
    return lines


@kernel
def corners(slopes: Array, intercepts: Array, gains: Array, weights: Array) -> tuple[Array, Array]:
    """Each ad's weight × its function at gain × bid, as knots over the bid. Few of its lines ever count.

    Ads are profiles × candidates. Returns the knots, and where each curve starts. A curve begins at its
    last knot that is not above 0.
    """
    profiles, candidates = gains.shape
    knots, starts = np.empty((gains.size, 2), np.float32), np.empty((profiles, candidates + 1), np.int64)
    own = np.empty((slopes.size * (len(slopes) + 1) + 2, 2))
    tops, count = np.empty((len(slopes), 5)), 0
    for profile in range(profiles):
        starts[profile, 0] = count
        for ad in range(candidates):
            found = _walk(slopes, intercepts[profile, ad], tops, own)
            while count + found > len(knots):
                knots = np.concatenate((knots, knots))
            for knot in range(found):
                knots[count + knot, 0] = own[knot, 0] / gains[profile, ad]
                knots[count + knot, 1] = own[knot, 1] * weights[profile, ad]
            count += found
            starts[profile, ad + 1] = count
    return knots[:count].copy(), starts


# What the walk keeps of each group: its greatest line, where that ends, and the line that takes over.
_SLOPE, _INTERCEPT, _END, _NEXT_SLOPE, _NEXT_INTERCEPT = range(5)


@inline
def _walk(slopes: Array, intercepts: Array, tops: Array, knots: Array) -> int:
    """Go up one function from 0, write its corners to `knots`, and count them."""
    least = 0
    for group in range(len(slopes)):
        line = intercepts[group].argmax()
        _take_over(slopes, intercepts, tops, group, slopes[group, line], intercepts[group, line])
        least = group if tops[group, _INTERCEPT] < tops[least, _INTERCEPT] else least
    knots[0, 0], knots[0, 1], count, x = 0.0, tops[least, _INTERCEPT], 1, 0.0
    while x < _FAR:
        slope, intercept = tops[least, _SLOPE], tops[least, _INTERCEPT]
        soonest, mover, dips = _FAR, least, False
        for group in range(len(slopes)):
            if tops[group, _END] < soonest:
                soonest, mover, dips = tops[group, _END], group, False
            if tops[group, _SLOPE] < slope:
                crossing = (tops[group, _INTERCEPT] - intercept) / (slope - tops[group, _SLOPE])
                if crossing < soonest:
                    soonest, mover, dips = crossing, group, True
        x = max(x, soonest)
        if dips or mover == least:
            level = max(slope * x + intercept, knots[count - 1, 1])
            count -= level <= 0
            knots[count, 0], knots[count, 1] = x, level
            count += 1
        if dips:
            least = mover
        else:
            _take_over(
                slopes, intercepts, tops, mover, tops[mover, _NEXT_SLOPE], tops[mover, _NEXT_INTERCEPT]
            )
    return count


@inline
def _take_over(
    slopes: Array, intercepts: Array, tops: Array, group: int, slope: float, intercept: float
) -> None:
    """Make a line its group's greatest, and find the first to overtake it."""
    end, successor = np.inf, 0
    for line in range(slopes.shape[1]):
        steeper = np.float64(slopes[group, line]) - slope
        crossing = (np.float64(intercept) - intercepts[group, line]) / steeper if steeper > 0 else np.inf
        end, successor = min(crossing, end), line if crossing < end else successor
    tops[group, _SLOPE], tops[group, _INTERCEPT], tops[group, _END] = slope, intercept, end
    tops[group, _NEXT_SLOPE], tops[group, _NEXT_INTERCEPT] = (
        slopes[group, successor],
        intercepts[group, successor],
    )
