"""One multiplier per traffic segment, on top of any rule."""

import numpy as np

from auctionlab.common.arrays import Array
from auctionlab.mechanisms.landscape import Landscape

_WIDTH = 0.05
_ROUNDS_BETWEEN_LOOKS = 6


class SegmentTilts:
    """Moves bids between segments until more value costs the same in each. The rule sets their level.

    That is the best split for either objective: a constraint prices spend alike wherever it falls.
    """

    def __init__(self, count: int, segments: int) -> None:
        self.log_tilt = np.zeros((count, segments))
        self.turnover = np.zeros((count, segments))
        self.next_look: int | None = None

    def probes(self, round: int) -> Array | None:
        if self.next_look is not None and round < self.next_look:
            return None
        self.next_look = (round // _ROUNDS_BETWEEN_LOOKS + 1) * _ROUNDS_BETWEEN_LOOKS
        return np.exp([[-_WIDTH], [_WIDTH]]).repeat(self.log_tilt.size, axis=1)

    def update(self, view: Landscape) -> None:
        more_value = (view.value[1] - view.value[0]).reshape(self.log_tilt.shape)
        more_spend = (view.spend[1] - view.spend[0]).reshape(self.log_tilt.shape)
        worth = more_value * _ratio(more_spend.sum(axis=1), more_value.sum(axis=1))[:, None]
        turnover = (np.abs(worth) + np.abs(more_spend)) / 2
        self.turnover += 0.2 * (turnover - self.turnover) + 0.8 * turnover * (self.turnover == 0)
        informed = worth.any(axis=1, keepdims=True)
        self.log_tilt += 0.1 * informed * _ratio(worth - more_spend, self.turnover).clip(-2, 2)
        centre = _ratio((self.log_tilt * self.turnover).sum(axis=1), self.turnover.sum(axis=1))
        self.log_tilt = (self.log_tilt - centre[:, None]).clip(-2, 2)


def _ratio(top: Array, bottom: Array) -> Array:
    return np.divide(top, bottom, out=np.zeros_like(top), where=bottom > 0)
