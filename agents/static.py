"""Rules that never adapt."""

from auctionlab.agents.bidder import Bidder
from auctionlab.scenarios.options.bidders import FixedOptions, TruthfulOptions


class Truthful(Bidder):
    Options = TruthfulOptions
    sees = "nothing"
    serves_many_groups = True


class Fixed(Bidder):
    Options = FixedOptions
    sees = "nothing"
    serves_many_groups = True

    def start(self) -> None:
        self.multiplier[:] = self.options.multiplier
