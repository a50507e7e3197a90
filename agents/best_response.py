"""Best response on a bid landscape: the most value less spend, within a budget."""

import numpy as np

from auctionlab.agents.bidder import Bidder, Feedback
from auctionlab.agents.budget import BudgetPacer
from auctionlab.agents.control import Descent
from auctionlab.agents.trust import Trust
from auctionlab.common.arrays import Array, kernel
from auctionlab.scenarios.options.bidders import ShadingOptions

_FAR_BELOW, _BELOW, _HERE, _ABOVE, _FAR_ABOVE = range(5)
_FAR_REACHES = (0.15, 0.7, 0.3, 0.1, 0.45)
_NARROWEST, _WIDEST = 0.004, 0.2
_FLIPS_WANTED = 20.0
_CALM_ROUNDS, _BUDGET_BOUND_ROUNDS = 6, 24
# Columns of what an advertiser remembers of its slope.
_WIDTH, _SCALE, _MEAN, _MEAN_SQUARE = range(4)


class BestResponse(Bidder):
    """Follows the landscape's slope near its bid, and jumps when a distant bid is clearly better.

    The slope is read over a width that narrows as evidence allows, since a wide one is biased.
    """

    Options = ShadingOptions
    sees = "landscape"
    serves_many_groups = True

    def start(self) -> None:
        self.multiplier[:] = self.options.start
        self.best = np.log(self.multiplier)
        self.memory = np.tile([0.05, 0.0, 0.0, 0.0], (len(self.goals), 1))
        self.budget = BudgetPacer(self.best, Descent(len(self.goals), self.options.speed))
        self.trust = Trust(len(self.goals))
        self.rounds_between_looks = 1
        self.next_look: int | None = None

    def probes(self, round: int) -> Array | None:
        if self.next_look is not None and round < self.next_look:
            return None
        width = self.memory[:, _WIDTH]
        far = np.maximum(_FAR_REACHES[round // self.rounds_between_looks % len(_FAR_REACHES)], 2 * width)
        return np.exp([-far, -width, 0 * width, width, far])

    def update(self, feedback: Feedback) -> None:
        trust = self.trust.update(feedback)
        if (view := feedback.landscape) is not None:
            level = np.log(self.multiplier)
            wins = view.impressions * view.requests
            urgency = _respond(
                self.best,
                level,
                self.memory,
                view.factors,
                view.value * trust,
                view.spend,
                view.clicks,
                wins,
                self.options.speed,
            )
            budget_bound = self.budget.slack.max() < -0.1
            gap = 1 if urgency > 0.3 else _BUDGET_BOUND_ROUNDS if budget_bound else _CALM_ROUNDS
            # Looks fall on multiples of the gap, so that paired arms look at the same samples.
            self.rounds_between_looks, self.next_look = gap, (feedback.round // gap + 1) * gap
        self.multiplier = np.exp(self.budget.limit(self.best, feedback))

    def restart_accounts(self) -> None:
        self.trust.restart()


@kernel
def _respond(
    best: Array,
    level: Array,
    memory: Array,
    factors: Array,
    value: Array,
    spend: Array,
    clicks: Array,
    wins: Array,
    speed: float,
) -> float:
    """Move each best log multiplier. Returns the share of value whose owners are still on the move."""
    moving, total = 0.0, 0.0
    for i in range(len(best)):
        width, scale, mean, mean_square = memory[i]
        total += value[_HERE, i]
        if wins[_FAR_ABOVE, i] == 0:
            # Nothing is won or learned here, and a bid up to the value risks nothing.
            best[i] = max(best[i], min(best[i] + 0.1 * speed, 0.0))
            continue
        more_value, more_spend = value[_ABOVE, i] - value[_BELOW, i], spend[_ABOVE, i] - spend[_BELOW, i]
        turnover = (abs(more_value) + abs(more_spend)) / (2 * width)
        scale = scale or turnover
        slope = (more_value - more_spend) / width / max(scale, turnover / 4) if turnover > 0 else 0.0
        persistence = mean**2 / mean_square if mean_square > 0 else 0.0
        gain = speed * (0.06 + 0.5 * max(0.0, persistence - 0.4))
        step = min(max(gain * slope, -width), width)
        if more_value == 0 and more_spend > 0 and wins[_HERE, i] > 15 * _FLIPS_WANTED:
            step = -width / 2  # the same clicks for less

        utility = value[:, i] - spend[:, i]
        far = _FAR_ABOVE if utility[_FAR_ABOVE] > utility[_FAR_BELOW] else _FAR_BELOW
        stake = max(value[far, i], value[_HERE, i], spend[_HERE, i])
        doubt = stake * (0.01 + 2.5 / np.sqrt(1 + max(wins[far, i], wins[_HERE, i])))
        jumps = utility[far] - utility[_HERE] > doubt
        if jumps:
            step = np.log(factors[far, i]) * min(1.0, speed * (0.5 if wins[_HERE, i] else 1.0))
        # Below its best bid, held by the budget, an advertiser can only learn whether that is too high.
        held = level[i] < best[i]
        best[i] += min(step, 0.0) if held and best[i] - level[i] > 0.25 else step
        moving += value[_HERE, i] * ((jumps or persistence > 0.6) and not (held and step > 0))

        flips = (clicks[_ABOVE, i] - clicks[_BELOW, i]) / clicks[_FAR_ABOVE, i] * wins[_FAR_ABOVE, i]
        widen = (persistence > 0.6 and not held) or flips < _FLIPS_WANTED
        memory[i, _WIDTH] = min(max(width * (1.2 if widen else 0.75), _NARROWEST), _WIDEST)
        memory[i, _SCALE] = scale + 0.25 * (turnover - scale)
        memory[i, _MEAN] = mean + 0.25 * (slope - mean)
        memory[i, _MEAN_SQUARE] = mean_square + 0.25 * (slope**2 - mean_square)
    return moving / total if total > 0 else 0.0
