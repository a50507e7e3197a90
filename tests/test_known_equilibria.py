"""Markets whose bidders adapt, and the equilibria that theory gives for them."""

import numpy as np
import pytest
from markets import adapting, arms, run, uniform
from pytest import approx

import auctionlab

GROUP = "advertisers.bidders."
DAILY = 12_000
MONEY_SCALES = (0.01, 1, 3000)


def long_run(changes, money=1):
    arm = arms(adapting({GROUP + "value": uniform(money)} | changes))["baseline"]
    assert arm["settled"], arm["settling"]
    assert arm["distance_from_equilibrium"]["mean"] < 0.01
    group = {name: estimate["mean"] for name, estimate in arm["groups"]["bidders"].items()}
    return group["bid_ratio"], group["spend"] / money, group["value"] / money


@pytest.mark.parametrize(("bidders", "money"), [(2, 1), (3, 0.01), (6, 3000), (16, 1)])
def test_utility_maximizers_shade_under_first_price(bidders, money):
    multiplier, revenue, _ = long_run({"mechanism": "first_price", GROUP + "count": bidders}, money)
    assert multiplier == approx((bidders - 1) / bidders, rel=0.01)
    assert revenue == approx((bidders - 1) / (bidders + 1), rel=0.01)


@pytest.mark.parametrize(
    ("bidders", "slots", "start", "money"),
    [(2, [1], 0.3, 1), (4, [1, 0.5], 2.5, 0.01), (7, [1, 0.7, 0.2], 0.5, 3000)],
)
def test_utility_maximizers_learn_to_bid_their_value_under_vcg(bidders, slots, start, money):
    market = {GROUP + "count": bidders, GROUP + "bidder.start": start, "page.slots": slots}
    assert long_run(market, money)[0] == approx(1, rel=0.005)


@pytest.mark.parametrize("money", MONEY_SCALES)
def test_balanced_bidding_reaches_the_vcg_outcome(money):
    market = {
        "mechanism": "gsp",
        "page.slots": [1, 0.6, 0.3],
        GROUP + "count": 4,
        GROUP + "value": [money * value for value in (10, 8, 5, 2)],
        GROUP + "bidder": {"type": "balanced", "moves": "one"},
        "days": 10,
    }
    results = run(adapting(market))
    advertisers = results.advertisers
    bids = (advertisers.bids / advertisers.auctions / money).to_numpy().reshape(3, 4)
    assert bids == approx(np.tile([7.65, 5.3, 3.5, 2], (3, 1)), rel=1e-4)
    assert results.summary["arms"]["baseline"]["metrics"]["revenue"]["mean"] == approx(8 * money, rel=0.003)
    assert results.summary["arms"]["baseline"]["settled"]


@pytest.mark.parametrize(("money", "profile"), [(1, "flat"), (0.01, "daily"), (3000, "flat")])
def test_balanced_bidders_who_move_at_once_cycle(money, profile):
    market = {
        "mechanism": "gsp",
        "page.slots": [1, 2 / 3, 1 / 3],
        "traffic": {"requests_per_day": 240_000, "profile": profile},
        GROUP + "count": 4,
        GROUP + "value": [money * value for value in (161, 160, 159, 100)],
        GROUP + "bidder": {"type": "balanced", "moves": "all"},
        "days": 4,
    }
    results = run(adapting(market))
    late = results.rounds[results.rounds.day >= 2]
    by_parity = late.groupby(late["round"] % 2).sum()
    assert sorted(by_parity.spend / by_parity.requests / money) == approx([249.67, 275.08], rel=0.002)
    arm = results.summary["arms"]["baseline"]
    assert (arm["settled"], arm["settling"]["state"]) == (False, "cycling")
    assert "every 2 rounds" in arm["settling"]["detail"]


def test_balanced_bidders_in_groups_of_their_own_still_move_one_at_a_time():
    groups = {f"g{value}": {"value": value, "bidder": "balanced"} for value in (161, 160, 159, 100)}
    market = auctionlab.Market(
        auctionlab.load_scenario(
            adapting({"mechanism": "gsp", "page.slots": [1, 2 / 3, 1 / 3], "advertisers": groups})
        )
    )
    played = []
    for _ in range(100):
        market.step()
        played.append(market.population.multipliers[:, 0].copy())
    assert (np.diff(played, axis=0) != 0).sum(axis=1).max() == 1


@pytest.mark.parametrize(("bidders", "money"), [(2, 1), (3, 0.01), (5, 3000)])
@pytest.mark.parametrize("mechanism", ["vcg", "first_price"])
def test_roi_bidders_pay_all_their_value(mechanism, bidders, money):
    market = {
        "mechanism": mechanism,
        GROUP + "objective": "value",
        GROUP + "count": bidders,
        GROUP + "bidder.start": 0.6,
    }
    multiplier, revenue, _ = long_run(market, money)
    assert multiplier == approx(bidders / (bidders - 1) if mechanism == "vcg" else 1, rel=0.01)
    assert revenue == approx(bidders / (bidders + 1), rel=0.01)


@pytest.mark.parametrize("money", MONEY_SCALES)
def test_a_reserve_loses_revenue_among_roi_bidders(money):
    market = {GROUP + "objective": "value", GROUP + "value": uniform(money), "warmup_days": 4}
    reserve = arms(adapting(market | {"variants": {"reserve": {"mechanism.reserve": 0.5 * money}}}))[
        "reserve"
    ]
    assert reserve["metrics"]["bid_ratio"]["mean"] == approx(1.678, rel=0.01)
    assert reserve["metrics"]["revenue"]["mean"] == approx(0.6490 * money, rel=0.005)
    assert (
        reserve["effect"]["revenue"]["long_run"]["high"]
        < 0
        < reserve["effect"]["revenue"]["frozen_bids"]["low"]
    )


def against_a_truthful_rival(money=1):
    rival = {"bidder": "truthful", "value": uniform(4 * money)}
    return {GROUP + "objective": "value", GROUP + "count": 1, "advertisers.rival": rival}


@pytest.mark.parametrize(("rule", "money"), [("dual", 1), ("dual", 0.01), ("dual", 3000), ("pid", 1)])
def test_one_roi_bidder_with_and_without_a_budget(rule, money):
    market = against_a_truthful_rival(money) | {GROUP + "bidder": rule}
    assert long_run(market, money) == approx((2, 1 / 6, 1 / 6), rel=0.01)
    budget = {GROUP + "daily_budget": 3 / 32 * DAILY * money}
    assert long_run(market | budget, money) == approx((1.5, 3 / 32, 1 / 8), rel=0.01)


def test_throttling_keeps_its_bid_and_so_buys_less_with_the_same_budget():
    market = against_a_truthful_rival() | {
        GROUP + "bidder": "throttling",
        GROUP + "daily_budget": 3 / 32 * DAILY,
    }
    arm = arms(adapting(market))["baseline"]["groups"]["bidders"]
    assert [arm[name]["mean"] for name in ("bid_ratio", "spend", "value")] == approx(
        [2, 3 / 32, 3 / 32], rel=0.015
    )


@pytest.mark.parametrize(("bidders", "money"), [(2, 1), (3, 0.01), (4, 3000)])
@pytest.mark.parametrize("mechanism", ["vcg", "first_price"])
def test_utility_maximizers_pace_their_budgets(mechanism, bidders, money):
    market = {"mechanism": mechanism, GROUP + "count": bidders, GROUP + "daily_budget": DAILY * money / 12}
    multiplier, revenue, _ = long_run(market, money)
    revenue_at_value = (bidders - (mechanism == "vcg")) / (bidders + 1)
    assert revenue == approx(bidders / 12, rel=0.01)
    assert multiplier == approx(bidders / 12 / revenue_at_value, rel=0.01)


@pytest.mark.parametrize(("mechanism", "multiplier"), [("first_price", 0.5), ("vcg", 1)])
def test_a_no_regret_learner_finds_its_best_bid(mechanism, multiplier):
    rival = {"bidder": {"type": "fixed", "multiplier": 1}, "value": uniform(2)}
    learner = {
        GROUP + "count": 1,
        GROUP + "bidder": {"type": "no_regret", "start": 0.75},
        "advertisers.rival": rival,
    }
    market = learner | {"mechanism": mechanism, "traffic.requests_per_day": 48_000, "days": 40}
    learned = arms(adapting(market))["baseline"]["groups"]["bidders"]["bid_ratio"]["mean"]
    assert learned == approx(multiplier, rel=0.05)


@pytest.mark.parametrize(
    ("target", "multiplier"),
    [({"target_roas": 2}, 1), ({"target_cpa": 0.25}, 0.75), ({"target_cpc": 0.25}, 0.75)],
)
def test_each_kind_of_target_is_met(target, multiplier):
    market = {GROUP + key: value for key, value in target.items()} | {GROUP + "objective": "value"}
    assert long_run(market)[0] == approx(multiplier, rel=0.01)


@pytest.mark.parametrize("requests_per_round", [100, 100_000])
def test_defaults_converge_with_sparse_and_late_conversions(requests_per_round):
    market = {
        GROUP + "objective": "value",
        "users": {
            "response": {"type": "constant", "ctr": 0.05, "cvr": 0.02},
            "conversion_delay": {"mean_days": 3},
        },
        "traffic.requests_per_day": 24 * requests_per_round,
        "days": 30 if requests_per_round == 100 else 6,
        "replications": 4 if requests_per_round == 100 else 1,
    }
    assert long_run(market)[0] == approx(2, rel=0.015)


def test_one_multiplier_per_segment_follows_each_segments_reserve():
    """Alone under first price, with a reserve r, the best multiplier maximizes (1 − m)(1 − r²/m²)."""
    reserves = {0: 0.1, 1: 0.4}
    market = {
        "mechanism": {"type": "first_price", "segment_reserves": reserves},
        "users.segments": 2,
        GROUP + "count": 1,
        GROUP + "multipliers": "per_segment",
    }
    simulated = auctionlab.Market(auctionlab.load_scenario(adapting(market)))
    simulated.run_until(10)
    played = []
    for day in range(11, 31):
        simulated.run_until(day)
        played.append(simulated.population.multipliers[0].copy())
    grid = np.linspace(0.05, 1, 2000)
    best = [grid[np.argmax((1 - grid) * (1 - (reserve / grid) ** 2))] for reserve in reserves.values()]
    assert np.mean(played, axis=0) == approx(best, rel=0.04)
