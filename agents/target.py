"""Meeting a ROAS, CPA or CPC target from an advertiser's own results."""

import numpy as np

from auctionlab.agents.bidder import Feedback, Goals
from auctionlab.agents.budget import HEADROOM
from auctionlab.agents.control import Controller
from auctionlab.agents.trust import Trust
from auctionlab.common.arrays import Array, kernel

MOST_OVER_BREAK_EVEN = 20.0
"""A bidder that wins nearly everything within its target would otherwise raise its bid for ever."""
_SCALE_MEMORY = 0.1
_CONVINCING_AUCTIONS = 30


class TargetKeeper:
    """Learns the level at which spend equals the allowance for what the spend bought."""

    def __init__(self, level: Array, controller: Controller) -> None:
        self.level = level.copy()
        self.controller = controller
        self.trust = Trust(len(level))
        self.scale = np.zeros(len(level))
        self.balance = np.zeros(len(level))
        self.idle_days = np.zeros(len(level))

    def update(self, goals: Goals, multiplier: Array, feedback: Feedback) -> Array:
        """The log multipliers that meet the target."""
        f, trust = feedback, self.trust.update(feedback)
        allowance = goals.allowance(
            f.expected_value * trust, f.expected_conversions * trust, f.expected_clicks
        )
        error = _errors(
            allowance, f.expected_spend, f.auctions, self.scale, self.balance, self.idle_days, f.days
        )
        # With the top slot in every auction, a higher bid buys nothing.
        error[(f.top_impressions >= f.auctions) & (error > 0) & (f.auctions >= _CONVINCING_AUCTIONS)] = 0
        _move(
            self.level,
            self.controller.step(error),
            multiplier,
            goals.break_even,
            goals.allowed_per_click,
            trust,
        )
        return self.level

    def restart(self) -> None:
        self.balance[:] = 0
        self.trust.restart()


@kernel
def _errors(
    allowance: Array, spend: Array, auctions: Array, scale: Array, balance: Array, idle: Array, days: float
) -> Array:
    """Unused allowance, as a share of a typical period's turnover."""
    errors = np.zeros(len(spend))
    for i in range(len(spend)):
        if auctions[i] == 0:
            continue
        turnover = (allowance[i] + spend[i]) / 2
        idle[i] = 0.0 if turnover > 0 else idle[i] + days
        balance[i] += allowance[i] - spend[i]
        if turnover > 0:
            scale[i] = scale[i] or turnover
            errors[i] = (allowance[i] - spend[i]) / max(scale[i], turnover / 8)
        elif scale[i] == 0 or idle[i] > 0.5:
            # Winning nothing: try higher, unless that has only brought losses.
            errors[i] = 0.5 if balance[i] >= 0 else -0.5
        scale[i] += _SCALE_MEMORY * (turnover - scale[i])
    return errors


@kernel
def _move(
    level: Array, step: Array, multiplier: Array, break_even: Array, per_click: Array, trust: Array
) -> None:
    for i in range(len(level)):
        # No price exceeds its bid, so a target per value or conversion is safe at break-even.
        safe = np.log(break_even[i] * trust[i]) if per_click[i] == 0 else -20.0
        ceiling = min(
            np.log(break_even[i] * MOST_OVER_BREAK_EVEN), max(level[i], np.log(multiplier[i]) + HEADROOM)
        )
        level[i] = max(min(level[i] + step[i], ceiling), min(safe, level[i] + max(step[i], 0.0)))
