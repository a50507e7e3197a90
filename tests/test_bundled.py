"""The bundled scenarios show what they say, in fewer replications."""

import pytest
from markets import assert_sampled

import auctionlab


def run(name, **changes):
    return auctionlab.run(name, {"replications": 2} | changes, jobs=1)


def test_quickstart_reaches_an_equilibrium_and_meets_its_targets():
    results = run("quickstart")
    for arm in results.summary["arms"].values():
        assert arm["settled"]
        assert arm["distance_from_equilibrium"]["mean"] < 0.01
    busy = results.advertisers.query("objective == 'value' and conversions >= 200")
    bound_by_target = busy[busy.spend < 0.97 * busy.budget]
    assert len(bound_by_target) >= 8
    assert (bound_by_target.spend / bound_by_target.allowance).between(0.95, 1.05).all()
    assert (busy.spend <= 1.05 * busy.allowance).all()


@pytest.mark.parametrize(
    ("name", "variant", "most"),
    [
        ("reserve-backfires", "higher_reserve", 0),
        ("ad-load", "six_slots", 0),
        ("second-to-first-price", "first_price", 0.1),
    ],
)
def test_a_replay_overstates_the_long_run(name, variant, most):
    revenue = run(name, replications=1).summary["arms"][variant]["effect"]["revenue"]
    assert revenue["long_run"]["mean"] < most < revenue["frozen_bids"]["mean"]


def test_second_price():
    assert_sampled(
        run("second-price", replications=8).summary["arms"]["reserve"]["metrics"]["revenue"], 5 / 12
    )


def test_throughputs_autobidders_spend_their_budgets():
    days = run("throughput", replications=1, days=4).advertiser_days.query("day == 3")
    assert (days.spend <= days.budget).all()
    assert (days.spend > 0.98 * days.budget).mean() > 0.8
