"""A no-regret learner: gradient ascent on utility, with the gradient found by experiment."""

import numpy as np

from auctionlab.agents.bidder import Bidder, Feedback
from auctionlab.agents.budget import HEADROOM, BudgetPacer
from auctionlab.agents.control import Descent
from auctionlab.agents.trust import Trust
from auctionlab.common.arrays import Array
from auctionlab.common.keys import derive_all
from auctionlab.scenarios.options.bidders import ShadingOptions

_WIDEST, _NARROWEST = 0.15, 0.02


class NoRegret(Bidder):
    """Bids above and below its centre in a pair of rounds, in random order, and steps towards the better.

    Steps shrink as one over the root of their number, down to a floor that lets it follow a market
    that changes. The experiment is as narrow as the advertiser's volume allows.
    """

    Options = ShadingOptions
    serves_many_groups = True

    def start(self) -> None:
        count = len(self.goals)
        self.multiplier[:] = self.options.start
        self.centre = np.log(self.multiplier)
        self.budget = BudgetPacer(self.centre, Descent(count, self.options.speed))
        self.trust = Trust(count)
        self.offset = np.zeros(count)
        self.first_utility = np.zeros(count)
        self.typical_value = np.zeros(count)
        self.typical_wins = np.zeros(count)
        self.steps = np.zeros(count)
        self.second_of_pair = False

    def update(self, feedback: Feedback) -> None:
        chances = np.maximum(feedback.auctions, 1)
        value = feedback.expected_value * self.trust.update(feedback) / chances
        utility = value - feedback.expected_spend / chances
        self.second_of_pair = not self.second_of_pair and bool(self.offset.any())
        if self.second_of_pair:
            self.first_utility, self.offset = utility, -self.offset
        else:
            self._step(utility - self.first_utility, feedback)
        memory = 1 / np.minimum(self.steps + 1, 10)
        self.typical_value += memory * (value - self.typical_value)
        self.typical_wins += memory * (feedback.impressions - self.typical_wins)
        paced = self.budget.limit(self.centre, feedback)
        # While the budget binds, the best bid is the one that it allows, and experiments only waste it.
        self.multiplier = np.exp(paced + self.offset * (self.budget.slack > -HEADROOM / 2))
        self.centre = np.minimum(self.centre, paced + 2 * HEADROOM)

    def _step(self, difference: Array, feedback: Feedback) -> None:
        known = (self.typical_value > 0) & (self.offset != 0) & (feedback.blocked == 0)
        slope = np.divide(difference, 2 * self.offset * self.typical_value, out=0 * difference, where=known)
        width = np.clip(0.3 / (1 + self.typical_wins) ** 0.25, _NARROWEST, _WIDEST)
        self.steps += 1
        rate = self.options.speed * np.maximum(0.25 / np.sqrt(self.steps), 0.005)
        rate *= np.clip(width * np.sqrt(self.typical_wins), 0.5, 1)
        self.centre += np.clip(rate * slope, -0.1, 0.1)
        # Nothing is won or learned down here, and a bid up to the value risks nothing.
        self.centre += 0.05 * ((self.typical_wins < 0.02) & (self.centre < -0.05) & (feedback.auctions > 0))
        self.offset = width * np.where(derive_all(feedback.key, np.arange(len(width))) < 0, -1, 1)

    def restart_accounts(self) -> None:
        self.trust.restart()
