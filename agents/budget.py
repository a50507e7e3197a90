"""Pacing a daily budget from an advertiser's own results."""

import numpy as np

from auctionlab.agents.bidder import Feedback
from auctionlab.agents.control import Controller
from auctionlab.common.arrays import Array, kernel

HEADROOM = 0.25
"""How far, in log multiplier, a constraint that does not bind may rise above the one that does."""
_LOWEST_LEVEL = -20.0
_CATCH_UP, _MOST_CATCH_UP = 0.5, 0.3
_PRIOR_CLICKS, _CLICK_MEMORY_DAYS = 30.0, 4.0


class BudgetPacer:
    """Learns the level that spends the budget over a day, and nudges it to catch up within the day."""

    def __init__(self, level: Array, controller: Controller) -> None:
        self.level = level.copy()
        self.controller = controller
        self.clicks = np.zeros((len(level), 2))
        self.slack = np.zeros(len(level))

    def limit(self, wanted: Array, feedback: Feedback) -> Array:
        """The log multipliers to use, given those that would be wanted with no budget."""
        f = feedback
        error = _errors(
            f.budget,
            f.even_spend,
            f.expected_spend,
            f.auctions,
            f.blocked,
            f.clicks,
            f.expected_clicks,
            self.clicks,
            f.days,
        )
        return _paced(
            wanted, self.level, self.controller.step(error), self.slack, f.budget, f.budget_left, f.day_left
        )


@kernel
def _errors(
    budget: Array,
    even_spend: Array,
    expected_spend: Array,
    auctions: Array,
    blocked: Array,
    clicks: Array,
    expected_clicks: Array,
    recent_clicks: Array,
    days: float,
) -> Array:
    """Underspend as a share of the period's budget. Expected spend is far steadier than clicks are."""
    errors = np.zeros(len(budget))
    keep = np.exp(-days / _CLICK_MEMORY_DAYS)
    for i in range(len(budget)):
        if budget[i] < np.inf and budget[i] * days > 0 and auctions[i] + blocked[i] > 0:
            real_per_expected = (recent_clicks[i, 0] + _PRIOR_CLICKS) / (recent_clicks[i, 1] + _PRIOR_CLICKS)
            reach = auctions[i] / (auctions[i] + blocked[i])
            planned = budget[i] * days
            wanted = min(even_spend[i], 3 * planned) * reach
            # Time spent shut out is a sign of bidding too high, though nothing is spent in it.
            errors[i] = (wanted - expected_spend[i] * real_per_expected) / planned - 0.2 * (1 - reach)
        recent_clicks[i, 0] = keep * recent_clicks[i, 0] + clicks[i]
        recent_clicks[i, 1] = keep * recent_clicks[i, 1] + expected_clicks[i]
    return errors


@kernel
def _paced(
    wanted: Array, level: Array, step: Array, slack: Array, budget: Array, left: Array, day_left: float
) -> Array:
    paced = wanted.copy()
    for i in range(len(level)):
        if budget[i] == np.inf:
            slack[i] = 0
            continue
        level[i] = min(max(level[i] + step[i], _LOWEST_LEVEL), wanted[i] + HEADROOM)
        slack[i] = level[i] - wanted[i]
        ahead = np.log(left[i] / (budget[i] * day_left)) if left[i] > 0 and day_left > 0 else 0.0
        paced[i] = min(wanted[i], level[i] + min(max(_CATCH_UP * ahead, -_MOST_CATCH_UP), _MOST_CATCH_UP))
    return paced
