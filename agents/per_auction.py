"""The value maximizer of the DNA paper: the most clicks, with each price within its willingness to pay."""

import numpy as np

from auctionlab.agents.bidder import Bidder, Feedback
from auctionlab.agents.budget import BudgetPacer
from auctionlab.agents.control import Descent
from auctionlab.common.arrays import Array
from auctionlab.scenarios.options.bidders import PerAuctionOptions

_OVERBIDS = np.array([1, 1.02, 1.05, 1.1, 1.2, 1.35, 1.6, 2, 3])
_ROUNDS_BETWEEN_LOOKS = 6
_FEWEST_NEW_WINS = 20


class PerAuction(Bidder):
    """Bids its willingness to pay, or more where the landscape shows more clicks and no price above it."""

    Options = PerAuctionOptions
    sees = "landscape"
    serves_many_groups = True

    def start(self) -> None:
        self.multiplier[:] = self.goals.break_even
        self.overbid = np.ones(len(self.goals))
        self.budget = BudgetPacer(np.log(self.multiplier), Descent(len(self.goals), 1.0))
        self.next_look: int | None = None

    def probes(self, round: int) -> Array | None:
        if self.next_look is not None and round < self.next_look:
            return None
        return _OVERBIDS[:, None] * self.goals.break_even / self.multiplier

    def update(self, feedback: Feedback) -> None:
        if (view := feedback.landscape) is not None:
            affordable = view.dearest <= self.goals.break_even * (1 + 1e-6)
            # A few cheap extra wins in a sample do not show that every extra win would be cheap.
            per_win = view.clicks[-1] / np.maximum(view.impressions[-1] * view.requests, 1)
            proven = view.clicks - view.clicks[0] >= _FEWEST_NEW_WINS * per_win
            self.overbid = _OVERBIDS[np.where(affordable & proven, view.clicks, 0).argmax(axis=0)]
            self.next_look = (feedback.round // _ROUNDS_BETWEEN_LOOKS + 1) * _ROUNDS_BETWEEN_LOOKS
        self.multiplier = np.exp(self.budget.limit(np.log(self.overbid * self.goals.break_even), feedback))
