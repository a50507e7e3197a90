"""Users' own rules and mechanisms, the public checks, and what a bidder may know."""

import re
from pathlib import Path

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from markets import adapting, arms, mixed, textbook, uniform

import auctionlab
from auctionlab.gym import AdvertiserEnv
from auctionlab.scenarios import registry

EXTENDING = (Path(__file__).parent.parent / "docs" / "extending.md").read_text(encoding="utf-8")
BUILT_IN_BIDDERS = [
    name for name, entry in registry.entries("bidder").items() if isinstance(entry.target, str)
]


@pytest.mark.parametrize("name", BUILT_IN_BIDDERS)
def test_every_built_in_bidder_passes_the_check(name):
    needs = {"fixed": {"multiplier": 1.2}, "frozen": {"multipliers": [0.5, 1, 1, 2, 3]}}
    auctionlab.check_bidder(name, needs.get(name))


@pytest.mark.parametrize("name", ["gsp", "vcg", "first_price"])
def test_position_auctions_pass_the_check_with_every_lever(name):
    levers = {
        "reserve": 0.2,
        "squashing": 0.5,
        "boosts": {"rivals-2": 1.5},
        "quality_floor": 0.03,
        "segment_reserves": {1: 0.6},
    }
    auctionlab.check_mechanism(name)
    auctionlab.check_mechanism(name, levers)


def posted_price(price):
    class Faulty(auctionlab.Mechanism):
        def clear(self, auctions, bids):
            winners, _ = auctionlab.rank(auctions, bids[0], len(auctions.slots))
            return auctionlab.Outcome(winners, price(auctionlab.winning_bids(winners, bids)))

    return Faulty


@pytest.mark.parametrize(
    ("price", "fault"),
    [
        (lambda bids: bids * 1.01, "above its bid"),
        (lambda bids: bids - 1, "negative"),
        (lambda bids: bids[0], "shaped"),
        (lambda bids: bids * np.nan, "not a number"),
        (lambda bids: np.minimum(bids, bids.mean()), "depends on the others"),
        (lambda bids: bids * np.random.default_rng().random(), "two results"),
    ],
)
def test_the_mechanism_check_names_the_fault(price, fault):
    with pytest.raises(AssertionError, match=fault):
        auctionlab.check_mechanism(posted_price(price))


def test_a_market_refuses_a_mechanism_that_overcharges():
    auctionlab.register("overcharging")(posted_price(lambda bids: 2 * bids))
    with pytest.raises(auctionlab.InputError, match="overcharging broke a rule: a price is above its bid"):
        arms(textbook({"mechanism": "overcharging"}))


@pytest.mark.parametrize(
    ("multiplier", "fault"),
    [
        (lambda feedback: feedback.expected_value / feedback.spend, "divide"),
        (lambda feedback: 1 + feedback.spend / 100, "unit of money"),
        (lambda feedback: np.random.default_rng().random(len(feedback.spend)), "two results"),
        (lambda feedback: -np.ones(len(feedback.spend)), "multiplier of -1"),
    ],
)
def test_the_bidder_check_names_the_fault(multiplier, fault):
    class Faulty(auctionlab.Bidder):
        def update(self, feedback):
            self.multiplier = multiplier(feedback)

    with pytest.raises(AssertionError, match=fault):
        auctionlab.check_bidder(Faulty)


def test_the_manuals_plugins_pass_the_checks_and_run_in_workers(tmp_path):
    plugin = tmp_path / "mine.py"
    examples = re.findall(r"```python\n(.*?)```", EXTENDING, re.DOTALL)
    plugin.write_text(
        "\n".join(code for code in examples if "@auctionlab.register" in code), encoding="utf-8"
    )
    auctionlab.load_plugins([plugin])
    auctionlab.check_bidder("nudge")
    auctionlab.check_mechanism("discounted")
    market = {
        "mechanism": {"type": "discounted", "share": 0.5},
        "advertisers.bidders.objective": "value",
        "advertisers.bidders.bidder": "nudge",
    }
    baseline = auctionlab.run(adapting(market), jobs=2).summary["arms"]["baseline"]
    assert baseline["metrics"]["bid_ratio"]["mean"] == pytest.approx(2, rel=0.03)


@pytest.mark.parametrize(
    "rule", ["best_response", "no_regret", "balanced", "dual", "pid", "throttling", "per_auction"]
)
def test_a_bidder_acts_the_same_whatever_it_may_not_see(rule):
    objective = registry.entries("bidder")[rule].options.objective

    def actions(rival):
        groups = {
            "own": {
                "count": 2,
                "objective": objective,
                "bidder": rule,
                "value": uniform(),
                "daily_budget": 1500,
            },
            "rival": rival,
        }
        market = auctionlab.Market(
            auctionlab.load_scenario(adapting({"advertisers": groups, "mechanism": "gsp"}))
        )
        played = []
        for _ in range(48):
            market.step()
            played.append(
                [market.population.multipliers[:2, 0].copy(), market.population.participation[:2].copy()]
            )
        return np.array(played)

    seen = actions({"value": uniform(), "bidder": "truthful"})
    # The same bids, from a rival with other values, another objective, a budget and other orders.
    hidden = {"value": uniform(4), "objective": "value", "daily_budget": 1e9, "order_value": 7}
    assert np.array_equal(seen, actions(hidden | {"bidder": {"type": "fixed", "multiplier": 0.25}}))
    assert not np.array_equal(seen, actions(hidden | {"bidder": {"type": "fixed", "multiplier": 0.1}}))


@pytest.mark.parametrize("rule", ["best_response", "no_regret", "dual"])
def test_a_bidder_learns_nothing_of_true_conversion_rates_before_conversions_come_in(rule):
    def actions(sd):
        users = {
            "conversion_shock": {"sd": sd},
            "conversion_delay": {"mean_days": 90, "shape": 10, "max_days": 90},
        }
        market = {f"users.{key}": value for key, value in users.items()} | {"advertisers.autos": None}
        market |= {"advertisers.shops.objective": registry.entries("bidder")[rule].options.objective}
        simulated = auctionlab.Market(
            auctionlab.load_scenario(mixed(market | {"advertisers.shops.bidder": rule}))
        )
        simulated.run_until(2)
        return simulated.population.multipliers, simulated.days[-1].books

    (calm, calm_books), (shaken, shaken_books) = actions(0), actions(1)
    assert np.array_equal(calm, shaken)
    assert not np.array_equal(calm_books, shaken_books)


def test_a_rule_gets_only_the_feedback_that_it_declares():
    received = []

    @auctionlab.register("nosy")
    class Nosy(auctionlab.Bidder):
        def probes(self, round):
            return np.ones((1, len(self.goals)))

        def update(self, feedback):
            received.append(feedback)

    arms(mixed({"advertisers.shops.bidder": "nosy"}))
    assert received
    assert all(f.landscape is None and f.slot_prices is None and len(f.spend) == 4 for f in received)


@pytest.mark.parametrize("seat", ["shops-1", "autos-2"])
def test_the_environment_passes_gymnasiums_checker(seat):
    check_env(AdvertiserEnv(mixed(), seat), skip_render_check=True)


def test_an_outside_policy_earns_what_theory_says():
    """Under first price against a truthful rival, a multiplier m earns m(1 − m)/3 per request."""
    env = AdvertiserEnv(textbook({"mechanism": "first_price"}), "bidders-1")
    for multiplier in (0.5, 0.8):
        env.reset(seed=1)
        steps = [env.step(np.float32([np.log2(multiplier) / 3])) for _ in range(4)]
        assert [step[3] for step in steps] == [False, False, False, True]
        earned = 0.5 * sum(step[1] for step in steps) / 80_000
        assert earned == pytest.approx(multiplier * (1 - multiplier) / 3, rel=0.02)
