"""Each force has the effect that its parameters state."""

import numpy as np
import pytest
from markets import adapting, arms, mixed, run, textbook, uniform
from pytest import approx

import auctionlab
from auctionlab.scenarios.schedule import on_day

GROUP = "advertisers.bidders."


def daily(changes, column):
    """Replications × days."""
    results = run(textbook({"traffic.requests_per_day": 10_000, "replications": 1} | changes))
    table = results.rounds if column == "requests" else results.advertiser_days
    return table.groupby(["replication", "day"])[column].sum().unstack().to_numpy()


def test_arrivals_are_poisson_and_follow_the_daily_shape():
    market = {"traffic": {"requests_per_day": 400, "profile": [1, 3]}, "rounds_per_day": 4, "days": 100}
    counts = run(textbook(market)).rounds.requests.to_numpy().reshape(-1, 4)
    assert counts.mean(axis=0) == approx([50, 50, 150, 150], rel=0.02)
    assert counts.var(axis=0) == approx([50, 50, 150, 150], rel=0.2)


def test_the_weekly_shape_keeps_the_mean():
    requests = daily({"traffic.weekly": [2, 2, 2, 2, 2, 3, 1], "days": 14}, "requests")[0]
    assert requests == approx([10_000] * 5 + [15_000, 5000] + [10_000] * 5 + [15_000, 5000], rel=0.06)


@pytest.mark.parametrize(
    ("key", "column"), [("traffic.shock", "requests"), ("users.conversion_shock", "true_conversions")]
)
def test_shocks_have_their_size_and_persistence(key, column):
    market = {
        key: {"sd": 0.3, "persistence": 0.6},
        "users.response.cvr": 0.1,
        "days": 600,
        "rounds_per_day": 1,
    }
    levels = np.log(daily(market | {"traffic.requests_per_day": 2000}, column)[0])
    assert levels.std() == approx(0.3, rel=0.15)
    assert np.corrcoef(levels[1:], levels[:-1])[0, 1] == approx(0.6, abs=0.12)


def test_late_conversions_come_in_as_their_distribution_says():
    market = {"users.conversion_delay": {"mean_days": 2}, "days": 6, "rounds_per_day": 12}
    days = np.arange(6)
    arrived = 1 - 2 * (np.exp(-days / 2) - np.exp(-(days + 1) / 2))
    assert daily(market, "conversions")[0] / 10_000 == approx(arrived, abs=0.03)


def test_fatigue_settles_where_new_ads_balance_fading():
    """Each user sees 10 ads a day, which with a half-life of a day leaves a level of 10 / ln 2."""
    users = {
        "response": "constant",
        "count": 1000,
        "activity_ratio": 1,
        "fatigue": {"clicks": 0.05, "half_life_days": 1},
    }
    clicks = daily({"users": users, "days": 12, "rounds_per_day": 24}, "clicks")[0]
    assert clicks[0] > 7800
    assert clicks[-4:].mean() == approx(10_000 / (1 + 0.05 * 10 / np.log(2)), rel=0.025)


def test_lost_visits_count_against_an_arm_but_not_in_its_replay():
    market = {"users.count": 2000, "days": 4, "variants": {"tiring": {"users.fatigue": {"visits": 0.02}}}}
    effect = arms(textbook(market | {"replications": 3}))["tiring"]["effect"]
    assert effect["requests"]["long_run"]["high"] < -0.2
    assert effect["revenue"]["long_run"]["mean"] == approx(effect["requests"]["long_run"]["mean"], abs=0.01)
    assert effect["revenue"]["frozen_bids"]["mean"] == 0


def test_entry_and_exit_balance_at_their_ratio():
    churn = {
        GROUP + "entry": {"per_day": 3},
        GROUP + "exit": {"daily_chance": 0.25},
        "traffic.requests_per_day": 50,
    }
    days = run(textbook(churn | {"days": 80, "replications": 2, "users.profiles": 8})).advertiser_days
    assert days[days.day >= 20].groupby(["replication", "day"]).size().mean() == approx(12, rel=0.2)
    assert days.advertiser.str.startswith("bidders-new-").any()


def test_advertisers_who_earn_too_little_leave_sooner():
    leaving = {GROUP + "count": 40, GROUP + "exit": {"daily_chance": 0.03, "sensitivity": 2}, "days": 6}
    stayed = [
        (
            run(
                textbook(leaving | {GROUP + "required_return": required, "traffic.requests_per_day": 1000})
            ).advertiser_days.day
            == 5
        ).sum()
        for required in (1, 4)
    ]
    assert stayed[0] > 250 > 100 > stayed[1]


def test_budgets_follow_returns():
    """Value is twice spend, so an elasticity of 1 doubles the budget."""
    moving = {
        GROUP + "daily_budget": 1e6,
        GROUP + "budget_response": {"elasticity": 1, "half_life_days": 1},
        "days": 15,
    }
    budgets = daily(moving, "budget")[0] / 2
    assert (budgets[0], budgets[-1]) == approx((1e6, 2e6), rel=0.02)


def test_scheduled_changes_begin_and_end_on_their_days():
    schedule = [
        {"day": 1, "until": 3, "set": {"mechanism.reserve": 6}},
        {"day": 2, "set": {"advertisers.entrant": {"bidder": "truthful", "value": 8}}},
        {"day": 4, "set": {"advertisers.entrant": None}},
    ]
    market = {GROUP + "value": [10, 4], "schedule": schedule, "days": 5}
    assert (daily(market, "spend") / daily(market, "clicks"))[0].tolist() == [4, 6, 8, 8, 4]


def test_noisy_value_estimates_spread_bids_around_the_truth():
    market = {GROUP + "value_noise": 0.2, "days": 150, "traffic.requests_per_day": 100, "replications": 2}
    ratios = run(textbook(market)).advertiser_days.bid_ratio
    assert (ratios.mean(), np.log(ratios).std()) == approx((1, 0.2), abs=0.03)


def test_a_group_reacts_only_as_often_as_it_says():
    market = {
        GROUP + "objective": "value",
        GROUP + "count": 1,
        GROUP + "reacts_every": 6,
        "days": 1,
        "replications": 1,
    }
    rounds = run(adapting(market | {"mechanism.reserve": 0.5})).rounds
    assert np.flatnonzero(np.abs(np.diff(rounds.bid_ratio)) > 1e-5).tolist() == [5, 11, 17]


def test_a_slow_market_is_reported_as_drifting_and_far_from_equilibrium():
    slow = {GROUP + "objective": "value", GROUP + "bidder.speed": 0.02, "days": 8}
    results = run(adapting(slow))
    arm = results.summary["arms"]["baseline"]
    assert (arm["settled"], arm["settling"]["state"]) == (False, "drifting")
    assert arm["distance_from_equilibrium"]["mean"] > 0.1
    assert not results.metrics.settled.any()


def test_the_distance_from_equilibrium_of_truthful_first_price_bidders():
    """Against a truthful rival, shading to 1/2 earns 1/12 per request, and bidding 1 gets a value of 1/3."""
    arm = arms(textbook({"mechanism": "first_price", "rounds_per_day": 12}))["baseline"]
    assert arm["distance_from_equilibrium"]["mean"] == approx(1 / 4, rel=0.03)


def test_shapes_and_shocks_are_not_mistaken_for_drift_or_cycles():
    shaped = {
        "traffic.weekly": [1, 1, 1, 1, 1, 0.6, 0.6],
        "traffic.shock": {"sd": 0.1},
        "traffic.requests_per_day": 6000,
    }
    arm = arms(mixed(shaped | {"rounds_per_day": 24, "warmup_days": 14, "days": 28, "replications": 4}))[
        "baseline"
    ]
    assert arm["settled"], arm["settling"]


def test_a_budget_that_comes_after_the_first_advertiser_has_left_is_paced():
    """Against each other, two value maximizers spend 1/12 a request each at a multiplier of 1/2."""
    autobidders = {GROUP + "objective": "value", GROUP + "count": 3}
    market = auctionlab.Market(auctionlab.load_scenario(adapting(autobidders)))
    market.population.agents[0].has_left = True
    market.follow(auctionlab.load_scenario(adapting(autobidders | {GROUP + "target_roas": 1})))
    market.run_until(2)
    market.follow(auctionlab.load_scenario(adapting(autobidders | {GROUP + "daily_budget": 1000})))
    market.run_until(8)
    market.step()
    market.open_round()
    assert market.population.multipliers[1:, 0] == approx([0.5, 0.5], rel=0.1)


@pytest.mark.parametrize("bidder", ["dual", "best_response"])
def test_groups_that_bid_alike_learn_as_one_group_does(bidder):
    def multipliers(*values):
        objective = "value" if bidder == "dual" else "utility"
        groups = {
            f"g{n}": {"count": len(own), "value": own, "objective": objective, "daily_budget": 40}
            for n, own in enumerate(values)
        }
        scenario = mixed({"advertisers": groups, "users.response": {"type": "constant", "ctr": 0.1}})
        market = auctionlab.Market(auctionlab.load_scenario(scenario))
        market.run_until(2)
        return market.population.multipliers.tolist()

    assert multipliers([1.0], [0.7, 0.4], [0.9]) == multipliers([1.0, 0.7, 0.4, 0.9]) != [[1.0]] * 4


def test_a_group_that_leaves_its_team_takes_along_what_it_has_learned():
    group = {"objective": "value", "value": uniform()}
    together = adapting({"advertisers": {"a": group, "b": group}})
    market = auctionlab.Market(auctionlab.load_scenario(together))
    market.run_until(4)
    learned = market.population.multipliers.copy()
    for changes, teams in (({"advertisers.b.reacts_every": 2}, 2), ({}, 1)):
        market.follow(auctionlab.load_scenario(together, changes))
        assert len(market.population.teams) == teams
        assert market.population.multipliers.tolist() == learned.tolist()
    assert learned.min() > 1.8


def test_a_scheduled_change_can_edit_what_an_earlier_one_wrote_in_short():
    schedule = [{"day": day, "set": {"mechanism.reserve": day / 100}} for day in range(2, 100)]
    schedule.append({"day": 1, "until": 50, "set": {"mechanism": "first_price"}})
    scenario = auctionlab.load_scenario(textbook({"days": 100, "schedule": schedule}))
    mechanisms = [on_day(scenario, day).mechanism for day in (1, 49, 50)]
    assert [(m.type, m.reserve) for m in mechanisms] == [
        ("first_price", 0),
        ("first_price", 0.49),
        ("vcg", 0.5),
    ]
