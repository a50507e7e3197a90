"""A Gymnasium environment that puts an outside policy in one advertiser's seat. Needs the `gym` extra."""

from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np

from auctionlab.agents.team import RESULTS
from auctionlab.common.arrays import Array
from auctionlab.common.errors import InputError
from auctionlab.scenarios.changes import arm as arm_of
from auctionlab.scenarios.loader import ScenarioSource, load_scenario
from auctionlab.scenarios.schema import BASELINE
from auctionlab.scenarios.section import suggest
from auctionlab.simulator.calendar import Phase
from auctionlab.simulator.market import Market

OBSERVED = ("day_left", "budget_left", "win_rate", "top_rate", "blocked_rate", "spend_share", "debt_share")
"""The observation's items, each from 0 to 1. docs/extending.md explains them."""
_MOST_DOUBLINGS = 3


class AdvertiserEnv(gymnasium.Env[Array, Array]):
    """One step is one round, and an episode is the scenario's days, from a warmed-up market.

    The action, from −1 to 1, sets the multiplier from 1/8 to 8 times break-even. The reward is the
    advertiser's expected objective in units of its value per conversion. A value maximizer loses
    `penalty` times any spend that its target does not allow, and earns it back by making it good.
    """

    def __init__(
        self,
        scenario: ScenarioSource,
        advertiser: str,
        changes: Mapping[str, Any] | None = None,
        *,
        arm: str = BASELINE,
        penalty: float = 5.0,
    ) -> None:
        self.scenario = load_scenario(scenario, changes)
        self.penalty = penalty
        arms = [BASELINE, *self.scenario.variants]
        if arm not in arms:
            raise InputError(f"the scenario has no arm '{arm}'. {suggest(arm, arms)}")
        self._followed = arm_of(self.scenario, arm)
        self._warm = Market(self.scenario)
        names = self._warm.policy.catalog.names
        if advertiser not in names:
            raise InputError(
                f"the scenario has no advertiser '{advertiser}'. {suggest(advertiser, names[:20])}"
            )
        self._seat = names.index(advertiser)
        self._warm.run_until(0)
        self.action_space = gymnasium.spaces.Box(-1, 1, (1,), np.float32)
        self.observation_space = gymnasium.spaces.Box(0, 1, (len(OBSERVED),), np.float32)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self.market = self._warm.fork()
        self.market.luck = int(self.np_random.integers(2**63))
        self.market.follow(self._followed)
        self._spend = self._allowance = 0.0
        self.market.calendar.run(self.market.round, Phase.FORCES_ACT)
        return self._observe(dict.fromkeys(RESULTS, 0.0), 0.0), {}

    def step(self, action: Array) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        market, seat = self.market, self._seat
        goals = market.policy.roster.goals(slice(seat, seat + 1), market.policy.typical_pcvr())
        multiplier = float(goals.break_even[0] * 2 ** (_MOST_DOUBLINGS * np.clip(action, -1, 1).item()))
        market.open_round()
        self._bid(multiplier)
        market.step()
        own = dict(zip(RESULTS, market.exchange.ledger.round[seat].tolist(), strict=False))
        market.calendar.run(market.round, Phase.FORCES_ACT)
        self._bid(multiplier)  # rivals are about to adapt, to this bid and not to the group's rule

        value, spend = own["expected_value"], own["expected_spend"]
        gained = (
            np.array([own[name]]) for name in ("expected_value", "expected_conversions", "expected_clicks")
        )
        allowance = goals.allowance(*gained).item()
        debt_before = max(0.0, self._spend - self._allowance)
        self._spend += spend
        self._allowance += allowance
        new_debt = max(0.0, self._spend - self._allowance) - debt_before
        roster = market.policy.roster
        reward = value - (self.penalty * new_debt if roster.maximizes_value[seat] else spend)
        has_left = not market.population.present[seat]
        out_of_time = market.day >= self.scenario.days
        info = own | {"multiplier": multiplier}
        return (
            self._observe(own, allowance),
            float(reward / (roster.value[seat] or 1)),
            has_left,
            out_of_time,
            info,
        )

    def _bid(self, multiplier: float) -> None:
        self.market.population.multipliers[self._seat] = multiplier
        self.market.population.participation[self._seat] = 1

    def _observe(self, own: Mapping[str, float], allowance: float) -> Array:
        market, ledger = self.market, self.market.exchange.ledger
        budget = ledger.budget[self._seat]
        shares = [
            (market.traffic.shares_left[market.round % market.rounds_per_day], 1),
            (ledger.remaining[self._seat], budget) if np.isfinite(budget) else (1, 1),
            (own["impressions"], own["auctions"]),
            (own["top_impressions"], own["auctions"]),
            (own["blocked"], own["auctions"] + own["blocked"]),
            (own["expected_spend"], own["expected_spend"] + allowance),
            (self._spend, self._spend + self._allowance),
        ]
        return np.array([part / whole if whole else 0 for part, whole in shares], np.float32).clip(0, 1)
