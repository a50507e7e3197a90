"""What must hold in every market."""

import numpy as np
import pandas as pd
import pytest
from markets import arms, mixed, run, textbook, uniform
from pandas.testing import assert_frame_equal

import auctionlab
from auctionlab.scenarios.changes import with_changes
from auctionlab.studies.runner import Runner
from auctionlab.studies.what_if import what_if

MECHANISMS = ("gsp", "vcg", "first_price")
EVERY_FORCE = {
    "traffic.weekly": [1, 1, 1, 1, 1, 0.7, 0.6],
    "traffic.shock": {"sd": 0.2, "persistence": 0.5},
    "users.conversion_shock": {"sd": 0.2},
    "users.conversion_delay": {"mean_days": 0.5},
    "users.fatigue": {"clicks": 0.01, "visits": 0.01},
    "advertisers.shops.entry": {"per_day": 1},
    "advertisers.shops.exit": {"daily_chance": 0.2},
    "advertisers.shops.multipliers": "per_segment",
    "advertisers.shops.value.per": "request",
    "advertisers.autos.bidder": "throttling",
    "advertisers.autos.value_noise": 0.1,
    "advertisers.autos.budget_response": {"elasticity": 1},
}
WORLDS = {
    "plain": {},
    "unpaced": {"advertisers.shops.bidder": "truthful", "advertisers.autos.daily_budget": 6},
    "retrieved": {"traffic.candidates": 5, "advertisers.shops.bidder": "truthful"},
    "every force": EVERY_FORCE,
}
every_market = pytest.mark.parametrize(
    "scenario",
    [
        pytest.param(mixed(world | {"mechanism.type": m}), id=f"{name}-{m}")
        for name, world in WORLDS.items()
        for m in MECHANISMS
    ],
)


@every_market
def test_the_log_the_tables_and_the_summary_agree(scenario, tmp_path):
    once = auctionlab.load_scenario(scenario, {"replications": 1})
    results = what_if(Runner(once, 1), once, (tmp_path, auctionlab.LogOptions()))
    log, days = pd.read_parquet(tmp_path / "baseline.parquet"), results.advertiser_days
    log = log.assign(
        paid=log.price.fillna(0) * log.clicked, day=(log.timestamp - pd.Timestamp("2024-01-01")).dt.days
    )
    logged = log.groupby(["day", log.advertiser_id.astype(str)])[["paid", "clicked"]].sum()
    booked = days.set_index(["day", "advertiser"])
    logged = logged.reindex(booked.index, fill_value=0)
    assert logged.paid.sum() > 0
    assert logged.paid.to_numpy() == pytest.approx(booked.spend.to_numpy(), rel=1e-12)
    assert (logged.clicked == booked.clicks).all()
    assert (days.spend <= days.budget).all()

    shown = log[log.position.notna()]
    assert (shown.price <= shown.bid).all()
    assert (shown.price >= np.float32(0.05) * (1 - 1e-6)).all()
    assert not log.clicked[log.position.isna()].any()
    assert log.timestamp.is_monotonic_increasing

    requests = results.rounds.requests[results.rounds.day == 1].sum()
    revenue = results.summary["arms"]["baseline"]["metrics"]["revenue"]["mean"]
    assert revenue == pytest.approx(log.paid[log.day == 1].sum() / requests, rel=1e-12)


@every_market
def test_blocks_of_one_request_give_the_same_ledger(scenario):
    def books(block_size):
        market = auctionlab.Market(auctionlab.load_scenario(scenario, {"traffic.requests_per_day": 900}))
        market.block_size = block_size
        market.run_until(2)
        return [(day.books, day.by_slot) for day in market.days]

    one_by_one = books(1)
    for size in (7, None):
        np.testing.assert_equal(books(size), one_by_one)


def test_a_sponsor_stays_in_while_its_budget_covers_its_bid():
    """At a price of 4 and a bid of 10, a budget of 25 buys four clicks: 9 is then left."""
    groups = {
        "high": {"bidder": "truthful", "value": 10, "daily_budget": 25},
        "low": {"bidder": "truthful", "value": 4},
    }
    days = run(textbook({"advertisers": groups, "replications": 1})).advertiser_days
    assert days[days.group == "high"][["clicks", "spend"]].to_numpy().tolist() == [[4, 16], [4, 16]]


@every_market
def test_a_variant_equal_to_the_baseline_has_no_effect(scenario):
    same = {"same": {"mechanism.reserve": 0.05}, "idle_lever": {"mechanism.quality_floor": 1e-12}}
    for name, arm in list(arms(scenario | {"variants": same, "days": 4}).items())[1:]:
        for metric, effect in arm["effect"].items():
            nothing = {"mean": 0, "low": 0, "high": 0}
            assert effect == {"long_run": nothing, "frozen_bids": nothing}, (name, metric)


@every_market
def test_scaling_all_money_scales_the_money_and_nothing_else(scenario):
    scaled = {"mechanism.reserve": 0.05 * 1024}
    for name, group in scenario["advertisers"].items():
        for key in ("value", "daily_budget"):
            quantity = group[key]
            times = lambda number: number * 1024 if isinstance(number, int | float) else number  # noqa: E731
            scaled[f"advertisers.{name}.{key}"] = (
                {part: times(number) for part, number in quantity.items()}
                if isinstance(quantity, dict)
                else times(quantity)
            )
    expected = run(scenario).advertiser_days
    expected[["spend", "value", "budget", "realized_value", "gmv"]] *= 1024
    assert_frame_equal(run(with_changes(scenario, scaled)).advertiser_days, expected, check_exact=True)


@pytest.mark.parametrize("names", [("a", "b", "c"), ("z", "m", "a")])
@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_ties_favour_no_name_or_place(names, mechanism):
    groups = {name: {"bidder": "truthful", "value": 1} for name in names}
    clicks = (
        run(textbook({"advertisers": groups, "mechanism": mechanism}))
        .advertisers.groupby("group")
        .clicks.sum()
    )
    assert (clicks / clicks.sum()).to_numpy() == pytest.approx(1 / 3, abs=4 * np.sqrt(2 / 9 / clicks.sum()))


def test_reordering_groups_keeps_each_advertisers_draws():
    groups = {
        "a": {"count": 2, "bidder": "truthful", "value": uniform()},
        "b": {"bidder": "truthful", "value": uniform(2)},
    }
    forward, backward = (
        run(textbook({"advertisers": dict(order), "replications": 1}))
        .advertisers.set_index("advertiser")
        .spend
        for order in (groups.items(), reversed(groups.items()))
    )
    assert backward[forward.index].to_numpy() == pytest.approx(forward.to_numpy(), rel=1e-4)


def test_adding_a_bidder_leaves_arrivals_and_the_other_advertisers_unchanged():
    few, more = run(mixed()), run(mixed({"advertisers.shops.count": 5}))
    assert few.rounds.requests.tolist() == more.rounds.requests.tolist()
    both = few.advertisers.merge(more.advertisers, on=["replication", "advertiser"])
    assert len(both) == 16
    assert (both.value_per_conversion_x == both.value_per_conversion_y).all()


def test_the_number_of_workers_never_changes_a_result():
    scenario = mixed(EVERY_FORCE | {"variants": {"vcg": {"mechanism.type": "vcg"}}, "replications": 3})
    alone, together = auctionlab.run(scenario, jobs=1), auctionlab.run(scenario, jobs=2)
    assert alone.summary == together.summary
    assert_frame_equal(alone.advertiser_days, together.advertiser_days, check_exact=True)
    assert alone.summary["arms"] != auctionlab.run(scenario, {"seed": 2}, jobs=1).summary["arms"]
