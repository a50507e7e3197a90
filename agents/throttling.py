"""Throttling: bid for the target, and meet the budget by sitting out auctions at random."""

import numpy as np

from auctionlab.agents.bidder import Feedback
from auctionlab.agents.budget import BudgetPacer
from auctionlab.agents.dual import Dual


class Throttling(Dual):
    def start(self) -> None:
        super().start()
        self.budget = BudgetPacer(np.zeros(len(self.goals)), self.controller())

    def update(self, feedback: Feedback) -> None:
        self.multiplier = np.exp(self.target.update(self.goals, self.multiplier, feedback))
        self.participation = np.exp(self.budget.limit(np.zeros(len(self.goals)), feedback))
