"""Trials: whole experiments, each forked from a warmed-up market with fresh traffic and assignment."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from auctionlab.common.arrays import Array
from auctionlab.common.cache import Arrays
from auctionlab.common.keys import key
from auctionlab.scenarios.experiment import Design, Experiment
from auctionlab.scenarios.schema import Scenario
from auctionlab.simulator.ledger import SPEND
from auctionlab.simulator.market import Market
from auctionlab.simulator.splits import Switchback, UserSplit, treated_blocks
from auctionlab.simulator.traffic import Audience
from auctionlab.studies.analysis import OwnBudgets, compare, covariates
from auctionlab.studies.designs import chosen_advertisers, treat_advertisers
from auctionlab.studies.tallies import UNMEASURED, Tally, advertiser_totals, capped_share

_DAYS_BEFORE = 7
"""How much of the warm-up CUPED reads."""
_BUDGET_USED = 0.9, 0.99
"""Where a budget counts as pacing its bidder, and as spent."""


@dataclass(frozen=True)
class Setup:
    base: Scenario
    treatment: Scenario
    experiment: Experiment
    designs: Sequence[Design]

    @property
    def draws(self) -> int:
        """How often a trial runs each test: scaling to the real traffic needs a repeat."""
        return 2 if self.experiment.real_requests_per_day else 1

    def days_per_trial(self) -> int:
        """The market-days that one trial simulates, A/A tests and any repeat included."""
        budget_splits = sum(design.type == "budget_split" for design in self.designs)
        tests, placebos = len(self.designs) + budget_splits, 1 + budget_splits
        return (tests * self.draws + placebos) * self.experiment.lengths[-1]


@dataclass
class _Test:
    """One design's test in progress, or its A/A twin."""

    markets: list[Market]
    """The one market or, where budgets are split, the control's and the treatment's."""
    totals: Callable[[], Array]
    treated: Array
    before: Array | None
    units_by: Callable[[int], slice] = field(default=lambda days: slice(None))


def run_trials(setup: Setup, replication: int, trials: Sequence[int], day_done: Callable[[], None]) -> Arrays:
    """Readings are trials × designs × lengths × metrics × 5, and revenue is trials × designs × lengths.

    "placebo" is each test with nothing treated. "repeat" is the same days and assignment of periods
    or advertisers, with other requests: it differs from the test by sampling noise alone.
    """
    bench = _Bench(setup, replication, day_done)
    results = [bench.trial(trial) for trial in trials]
    return {name: np.stack([result[name] for result in results]) for name in results[0]}


class _Bench:
    """A warmed-up market, made ready for each design."""

    def __init__(self, setup: Setup, replication: int, day_done: Callable[[], None]) -> None:
        self.setup, self.day_done = setup, day_done
        base, experiment = setup.base, setup.experiment
        self.per_day = base.rounds_per_day
        self.read_at = [days * self.per_day for days in experiment.lengths]
        self.warm = Market(base, replication)
        self.warm.run_until(-min(base.warmup_days, _DAYS_BEFORE))
        by_user, by_hour = Tally(base.users.count, [0]), Tally(self.per_day, [0], np.arange(self.per_day))
        if experiment.cuped:
            by_user.watch(self.warm)
            by_hour.watch(self.warm)
        earlier = []
        while self.warm.day < 0:
            self.warm.run_until(self.warm.day + 1)
            earlier.append(self.warm.last_day)
        self.advertisers = np.flatnonzero(self.warm.population.present)
        self.users, self.activity = np.arange(base.users.count, dtype=np.int32), self.warm.traffic.activity()
        self.hours_before = by_hour.read()
        self.users_before = self._covariates(by_user.read())
        self.advertisers_before = self._covariates(advertiser_totals(earlier, self.advertisers))
        self.starts = {design.label: self._start(design) for design in setup.designs}

    def _covariates(self, totals: Array) -> Array | None:
        experiment = self.setup.experiment
        return covariates(totals, experiment.metrics) if experiment.cuped else None

    def _start(self, design: Design) -> Market:
        market, treatment, share = self.warm.fork(), self.setup.treatment, self.setup.experiment.share
        if design.type == "user_split":
            market.split = UserSplit(market, treatment, share)
        elif design.type == "switchback":
            market.split = Switchback(market, treatment, share, design.block_rounds(self.per_day))
        elif design.type == "budget_split":
            market.follow(treatment)
        return market

    def trial(self, number: int) -> Arrays:
        luck = key(self.setup.base.seed, "trial", number)
        untreated = self._fork(self.warm, luck, 0)
        pairs = [self._tests(design, luck, 0, untreated) for design in self.setup.designs]
        tests, placebos = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
        readings = self._run([*tests, *placebos], untreated)
        baseline_revenue = self._revenue([untreated])
        results = {
            "test": readings[: len(tests)],
            "placebo": readings[len(tests) :],
            "revenue": np.array([self._revenue(test.markets) for test in tests]),
            "baseline_revenue": baseline_revenue,
        }
        if self.setup.draws > 1:
            results["repeat"] = self._run(
                [self._tests(design, luck, 1, None)[0] for design in self.setup.designs]
            )
        return results

    def _tests(self, design: Design, luck: int, draw: int, untreated: Market | None) -> list[_Test]:
        """A design's test and, given an `untreated` market to watch, the same test of no treatment."""
        share = self.setup.experiment.share
        assignment = key(luck, "assignment", draw if design.splits_users else 0)
        market = self._fork(self.starts[design.label], luck, draw)
        if market.split:
            market.split.key = assignment
        sets = [[market]] if untreated is None else [[market], [untreated]]
        if design.type == "advertiser_split":
            treated = chosen_advertisers(market, self.advertisers, share, assignment)
            treat_advertisers(market, self.advertisers[treated], self.setup.treatment)
            return [self._by_advertiser(markets[0], treated) for markets in sets]
        if design.type == "switchback":
            return [self._by_block(markets[0], design, assignment) for markets in sets]
        audience = Audience(assignment, share)
        if design.type == "budget_split":
            # The halves are markets of their own, so the test and its placebo can share their control.
            control = self._fork(self.warm, luck, draw)
            traffic = float(self.activity[audience.holds(self.users)].sum())
            control.audience = Audience(assignment, share, False, 1 - traffic)
            halves = [market] if untreated is None else [market, self._fork(self.warm, luck, draw)]
            for half in halves:
                half.audience = Audience(assignment, share, True, traffic)
            sets = [[control, half] for half in halves]
        return [self._by_user(markets, audience) for markets in sets]

    def _by_user(self, markets: list[Market], audience: Audience) -> _Test:
        tally = Tally(len(self.users), self.read_at)
        for market in markets:
            tally.watch(market)
        return _Test(markets, tally.read, audience.holds(self.users), self.users_before)

    def _by_advertiser(self, market: Market, treated: Array) -> _Test:
        def totals() -> Array:
            return advertiser_totals(market.days, self.advertisers)

        return _Test([market], totals, treated, self.advertisers_before)

    def _by_block(self, market: Market, design: Design, assignment: int) -> _Test:
        size, rounds = design.block_rounds(self.per_day), np.arange(self.read_at[-1])
        measured = rounds % size >= design.washout_rounds(self.per_day)
        blocks = -(-len(rounds) // size)
        tally = Tally(blocks, self.read_at, np.where(measured, rounds // size, UNMEASURED))
        tally.watch(market)
        same_hours = np.zeros_like(tally.totals)
        np.add.at(same_hours, rounds[measured] // size, self.hours_before[rounds[measured] % self.per_day])
        treated = treated_blocks(assignment, self.setup.experiment.share, np.arange(blocks))
        return _Test(
            [market],
            tally.read,
            treated,
            self._covariates(same_hours),
            lambda days: slice(-(-days * self.per_day // size)),
        )

    def _run(self, tests: list[_Test], *others: Market) -> Array:
        experiment = self.setup.experiment
        markets = list({id(m): m for m in [*others, *(m for test in tests for m in test.markets)]}.values())
        readings = []
        for days in experiment.lengths:
            for market in markets:
                while market.day < days:
                    market.run_until(market.day + 1)
                    self.day_done()
            for test in tests:
                units = test.units_by(days)
                before = None if test.before is None else test.before[units]
                totals, treated = test.totals()[units], test.treated[units]
                readings.append(compare(totals, treated, experiment.metrics, before, self._own_budgets(test)))
        for market in markets:
            market.observers.clear()  # a market is a cycle of references, and would keep its tallies for long
        return np.reshape(readings, (len(experiment.lengths), len(tests), -1, 5)).swapaxes(0, 1)

    def _own_budgets(self, test: _Test) -> OwnBudgets | None:
        if len(test.markets) == 1:
            return None
        paced, spent = np.array([[capped_share(m.days, used) for m in test.markets] for used in _BUDGET_USED])
        return OwnBudgets(paced, spent, self.activity) if paced.any() else None

    def _revenue(self, markets: list[Market]) -> Array:
        daily = np.sum([[day.books[:, SPEND].sum() for day in market.days] for market in markets], axis=0)
        return np.asarray(daily.cumsum()[np.array(self.setup.experiment.lengths) - 1])

    @staticmethod
    def _fork(start: Market, luck: int, draw: int) -> Market:
        market = start.fork()
        market.luck, market.request_luck = luck, draw
        return market
