"""Balanced bidding for GSP (Cary et al., EC 2007)."""

import numpy as np

from auctionlab.agents.bidder import Bidder, Feedback
from auctionlab.agents.budget import BudgetPacer
from auctionlab.agents.control import Descent
from auctionlab.scenarios.options.bidders import BalancedOptions


class Balanced(Bidder):
    """Picks the slot with the most utility at today's prices, then bids so high that it would just as
    soon have the slot above at its own bid. With no slot worth having, it bids its value."""

    Options = BalancedOptions
    sees = "slot_prices"
    serves_many_groups = True

    def start(self) -> None:
        self.takes_turns = self.options.moves == "one"
        self.balanced = np.ones(len(self.goals))
        self.budget = BudgetPacer(np.zeros(len(self.goals)), Descent(len(self.goals), 1.0))

    def update(self, feedback: Feedback) -> None:
        prices, slots = feedback.slot_prices, feedback.slots
        assert prices is not None and slots is not None
        utility = slots[:, None] * (1 - prices)
        above = np.append(2 * slots[0], slots[:-1])
        bids = 1 - utility.max(axis=0).clip(min=0) / above[utility.argmax(axis=0)]
        movers = feedback.has_turn if self.takes_turns else slice(None)
        self.balanced[movers] = bids[movers].clip(min=1e-6)
        self.multiplier = np.exp(self.budget.limit(np.log(self.balanced), feedback))
