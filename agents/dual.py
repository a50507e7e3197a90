"""Dual pacing: the most value within a budget and a target."""

from typing import ClassVar

import numpy as np

from auctionlab.agents.bidder import Bidder, Feedback
from auctionlab.agents.budget import BudgetPacer
from auctionlab.agents.control import Controller, Descent
from auctionlab.agents.target import TargetKeeper
from auctionlab.scenarios.options.bidders import BidderOptions, PacingOptions


class Dual(Bidder):
    """Each constraint has a dual variable, kept as the multiplier that it allows. The lower one is bid."""

    Options: ClassVar[type[BidderOptions]] = PacingOptions
    serves_many_groups = True

    def start(self) -> None:
        self.multiplier[:] = self.options.start or self.goals.break_even
        self.target = TargetKeeper(np.log(self.multiplier), self.controller())
        self.budget = BudgetPacer(np.log(self.multiplier), self.controller())

    def controller(self) -> Controller:
        return Descent(len(self.goals), self.options.speed)

    def update(self, feedback: Feedback) -> None:
        wanted = self.target.update(self.goals, self.multiplier, feedback)
        self.multiplier = np.exp(self.budget.limit(wanted, feedback))

    def restart_accounts(self) -> None:
        self.target.restart()
