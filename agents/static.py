"""Rules that never adapt."""

from auctionlab.agents.bidder import Bidder
from auctionlab.scenarios.options.bidders import FixedOptions, TruthfulOptions


class Truthful(Bidder):
    Options = TruthfulOptions
    sees = "nothing"


class Fixed(Bidder):
    Options = FixedOptions
    sees = "nothing"

    def start(self) -> None:
        self.multiplier[:] = self.options.multiplier
