"""A log in time order, as the parts of a calibration read it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from auctionlab.common.arrays import Array

_REQUESTS_AT_ONCE = 50_000


@dataclass(frozen=True)
class Log:
    """Rows by request, and within a request by position, with those that lost last."""

    columns: dict[str, Array]
    """Those of bid, pctr, pcvr, price, clicked, converted and conversion_value that the log has."""
    request: Array
    advertiser: Array
    position: Array
    """From 1, and 0 for a candidate that lost."""
    features: dict[str, Any]
    names: list[str]
    has_names: bool
    starts: Array
    """By request, as are the next two: its first row. The number of rows comes last."""
    seconds: Array | None
    """Since the first day began."""
    users: Array | None
    """Numbered from the most active."""
    first_day: np.datetime64
    pctr_is_inferred: bool = False
    """Whether pctr was read from prices, which tell only its ratios within a page."""

    def __contains__(self, column: str) -> bool:
        return column in self.columns

    def __getitem__(self, column: str) -> Array:
        return self.columns[column]

    @property
    def requests(self) -> int:
        return len(self.starts) - 1

    def pieces(self) -> list[Array]:
        """The requests, in runs small enough to lay out as tables."""
        return np.array_split(np.arange(self.requests), self.requests // _REQUESTS_AT_ONCE + 1)

    def shown(self, first: int, end: int) -> Array:
        """The rows of the impressions in a stretch of requests."""
        return np.flatnonzero(self.position[self.starts[first] : self.starts[end]]) + self.starts[first]


def ranks(groups: Array) -> Array:
    """Each item's place within its run of equal `groups`."""
    places = np.arange(len(groups))
    return places - np.maximum.accumulate(places * (np.diff(groups, prepend=-1) != 0))
