"""DNA's monotone function: the least, over groups, of the greatest of a group's rising lines.

`slopes` are groups × lines, and so is each ad's `intercepts`. The inverse of min-max is max-min.
"""

from typing import Any

import numpy as np

from auctionlab.common.arrays import Array, inline, kernel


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
