"""The market: a Mesa model that advances one round a step."""

from collections.abc import Iterator
from copy import deepcopy
from typing import TYPE_CHECKING

import mesa

from auctionlab.agents.population import Population
from auctionlab.agents.team import RESULTS, Moment
from auctionlab.common.arrays import Array
from auctionlab.common.keys import key
from auctionlab.scenarios.schedule import on_day, scheduled_days
from auctionlab.scenarios.schema import Scenario
from auctionlab.simulator.calendar import Calendar, Phase
from auctionlab.simulator.exchange import Exchange, Observer, Round
from auctionlab.simulator.fatigue import Wear
from auctionlab.simulator.force import Force
from auctionlab.simulator.forecasts import Forecasts
from auctionlab.simulator.ledger import SPEND, VALUE, Day
from auctionlab.simulator.live_log import ModelRetraining
from auctionlab.simulator.logged_requests import traffic_of
from auctionlab.simulator.partnering import Partnering
from auctionlab.simulator.policy import Policy
from auctionlab.simulator.retraining import MechanismRetraining
from auctionlab.simulator.traffic import Audience, Requests

if TYPE_CHECKING:
    from auctionlab.simulator.splits import Split

FORCES: tuple[type[Force], ...] = (Wear, ModelRetraining, MechanismRetraining, Partnering)


class Market(mesa.Model):
    """One replication of a scenario. It starts at the warm-up's first round; round 0 opens day 0."""

    def __init__(self, scenario: Scenario, replication: int = 0) -> None:
        super().__init__(seed=0)  # Mesa's generators go unused: every draw is keyed
        self.__dict__.pop("step", None)  # Mesa's wrapper would add a line to the user's log each round
        self.plan = scenario
        """The scenario being followed, with its schedule."""
        self.luck = key(scenario.seed, "replication", replication)
        self.request_luck = 0
        """Changing it redraws the requests alone: day-level shocks, entry and exit stay as they are."""
        self.split: Split | None = None
        """The A/B test that runs in it, if any."""
        self.audience: Audience | None = None
        """The only users that it serves, with their share of each budget, where it is half of a split."""
        self.rounds_per_day = scenario.rounds_per_day
        self.round = -scenario.warmup_days * self.rounds_per_day
        self.block_size: int | None = None
        """Requests cleared at once. It changes the speed, and never a result."""
        self.observers: list[Observer] = []
        self.days: list[Day] = []
        """The finished days since the warm-up."""
        self.traffic = traffic_of(scenario)
        self.forces: dict[type[Force], Force] = {}
        self.population = Population(self, scenario)
        self.exchange = Exchange(Policy.build(scenario, self.population.roster, self.population.present))
        self.policy: Policy = self.exchange.policy
        self._last_round_share = 0.0
        self.take_on(self.exchange.policy)

        self.calendar = Calendar()
        first, day = self.round, self.rounds_per_day
        self.calendar.add(0, Phase.POLICY_CHANGES, self._restart_accounts)
        self.calendar.add(0, Phase.POLICY_CHANGES, self._keep_schedule, every=day)
        self.calendar.add(first, Phase.DAY_STARTS, self._start_day, every=day)
        self.calendar.add(first, Phase.FORCES_ACT, self._let_forces_act, every=day)
        self.calendar.add(first + 1, Phase.ADVERTISERS_ADAPT, self._adapt, every=1)
        self.calendar.add(first, Phase.REQUESTS_ARRIVE, self._serve, every=1)
        self.calendar.add(first + day - 1, Phase.DAY_ENDS, self._end_day, every=day)

    @property
    def day(self) -> int:
        return self.round // self.rounds_per_day

    def step(self) -> None:
        self.calendar.run(self.round)
        self.round += 1
        self.steps += 1

    def open_round(self) -> None:
        """Run the coming round up to the moment when its bids are set. `step` runs the rest."""
        self.calendar.run(self.round, Phase.ADVERTISERS_ADAPT)

    def run_until(self, day: int) -> None:
        """Step to the start of `day`. Day 0 follows the warm-up."""
        while self.day < day:
            self.step()

    def fork(self) -> "Market":
        """An independent market in the same state, which meets the same users and the same luck."""
        memo = {id(self.observers): [], id(self.days): list(self.days)}
        return deepcopy(self, memo)

    def follow(self, scenario: Scenario) -> None:
        """Switch to another scenario, as from `changed_live`. What it leaves alone carries on."""
        self.plan = scenario
        self._apply(on_day(scenario, self.day))

    def coming_round(self) -> Round:
        """The open round's requests and bids. Another exchange can serve them too."""
        hour = self.round % self.rounds_per_day
        left = self.traffic.shares_left[hour]
        return Round(
            self._blocks(hour),
            self.population.multipliers,
            self.population.participation,
            self.traffic.shares[hour] / left if left > 0 else 0.0,
            self.traffic.conversion_factor,
        )

    def _blocks(self, hour: int) -> Iterator[tuple[Requests, Array | None]]:
        wear = self.forces.get(Wear)
        for requests in self.traffic.blocks(hour, self.block_size or self.exchange.block_size()):
            if self.audience:
                requests = requests[self.audience.holds(requests.users).nonzero()[0]]
            yield wear.visitors(requests) if isinstance(wear, Wear) else (requests, None)

    def _apply(self, scenario: Scenario) -> None:
        if scenario != self.policy.scenario:
            self.population.enrol(scenario)
            self.rebuild(scenario)

    def rebuild(self, scenario: Scenario) -> None:
        """Bring the policy up to date with a scenario and with who is in the market."""
        self.take_on(Policy.build(scenario, self.population.roster, self.population.present, self.policy))

    def take_on(self, policy: Policy) -> None:
        """Serve another policy over the same advertisers from now on."""
        self.policy = self.exchange.policy = policy
        self.population.form_teams(policy.typical_pcvr())
        self.forces = {
            kind: self.forces.get(kind) or kind(self) for kind in FORCES if kind.is_named(policy.scenario)
        }
        self._start_day()

    def _restart_accounts(self) -> None:
        for team in self.population.teams:
            team.rule.restart_accounts()

    def _keep_schedule(self) -> None:
        if self.day in scheduled_days(self.plan):
            self._apply(on_day(self.plan, self.day))

    def _start_day(self) -> None:
        """Also safe in mid-day: what has been spent stays spent, and keyed draws repeat."""
        scenario = self.policy.scenario
        self.traffic.plan_day(scenario, self.luck, self.request_luck, self.day)
        self.exchange.ledger.set_terms(
            self.population.budget * (self.audience.budget_share if self.audience else 1),
            scenario.users.conversion_delay,
            self.rounds_per_day,
        )
        self.population.start_day(self.luck, self.day)

    def _let_forces_act(self) -> None:
        for force in list(self.forces.values()):
            force.start_day()

    def _adapt(self) -> None:
        ledger = self.exchange.ledger
        self.population.react(
            Moment(
                round=self.round,
                luck=self.luck,
                results=ledger.round.T[: len(RESULTS)],
                days=self._last_round_share,
                budget=ledger.budget,
                budget_left=ledger.remaining,
                day_left=self.traffic.shares_left[self.round % self.rounds_per_day],
                forecasts=Forecasts(self, "landscape"),
            )
        )

    def _serve(self) -> None:
        self.exchange.serve(self.coming_round(), [*self.observers, *self.forces.values()])
        self._last_round_share = self.traffic.shares[self.round % self.rounds_per_day]
        for force in self.forces.values():
            force.end_round()

    def _end_day(self) -> None:
        day = self.last_day = self.exchange.close_day(self.day, self.population.present)
        if self.day >= 0:
            self.days.append(day)
        for force in list(self.forces.values()):
            force.end_day(day)
        if self.population.review_day(self.luck, self.day, day.books[:, VALUE], day.books[:, SPEND]):
            self.rebuild(self.policy.scenario)
