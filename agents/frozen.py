"""Bids that stay where a log found them."""

import numpy as np

from auctionlab.agents.bidder import Bidder
from auctionlab.scenarios.options.fitted import FrozenOptions


class Frozen(Bidder):
    Options = FrozenOptions
    sees = "nothing"

    def start(self) -> None:
        self.multiplier[:] = np.resize(self.options.multipliers, len(self.multiplier))
