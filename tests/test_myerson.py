"""The optimal auction against the revenues that theory gives, and its virtual values."""

import numpy as np
import pytest
from markets import arms, assert_sampled, mixed, textbook, uniform
from scipy.stats import lognorm

from auctionlab.mechanisms.counterfactual import Counterfactual
from auctionlab.mechanisms.virtual_values import curve_of
from auctionlab.scenarios.distributions import Lognormal, Quantiles
from auctionlab.scenarios.loader import load_scenario
from auctionlab.simulator.policy import Policy
from auctionlab.studies.checks import check_mechanism

TWO_HUMPS = {"dist": "quantiles", "values": [0, 1 / 3, 2 / 3, 1, 4], "per": "request"}


def metrics(changes):
    return arms(textbook({"mechanism": "myerson"} | changes))["baseline"]["metrics"]


@pytest.mark.parametrize("prior", ["scenario", "bids"])
def test_two_uniform_bidders(prior):
    result = metrics({"mechanism.prior": prior})
    assert_sampled(result["revenue"], 5 / 12)
    if prior == "scenario":
        assert_sampled(result["welfare"], 7 / 12)


def test_a_weak_bidder_against_a_strong_one():
    strong = {"bidder": "truthful", "value": uniform(2)}
    assert_sampled(
        metrics({"advertisers.bidders.count": 1, "advertisers.strong": strong})["revenue"], 31 / 48
    )


def test_with_like_bidders_it_is_vcg_with_the_best_reserve():
    market = {
        "page.slots": [0.7**slot for slot in range(6)],
        "advertisers.bidders.count": 6,
        "advertisers.bidders.value": {"dist": "lognormal", "mean": 0.5, "sd": 0.5, "per": "request"},
    }
    assert_sampled(metrics(market)["revenue"], 0.9072)


def test_a_known_value_is_charged_in_full():
    market = {"advertisers.bidders.value": 0.3, "users.response.cvr": 0.7}
    assert metrics(market)["revenue"]["mean"] == pytest.approx(0.21, rel=1e-5)


def test_lognormal_virtual_values_follow_the_formula():
    values, levels = curve_of(Lognormal(dist="lognormal", mean=0.5, sd=0.5))
    law = lognorm(np.sqrt(np.log(2)), scale=0.5 / np.sqrt(2))
    at = np.array([0.2, 0.3698, 1, 3, 10])
    assert np.interp(at, values, levels) == pytest.approx(at - law.sf(at) / law.pdf(at), rel=3e-3, abs=2e-4)


def test_ironing_flattens_the_dip_and_earns_the_ironed_virtual_surplus():
    """Revenue is q(4 − 12q) up to q = 1/4, then 4q(1 − q)/3. Both peak at 1/3, so the chord is level."""
    values, levels = curve_of(Quantiles(**TWO_HUMPS))
    assert np.interp([0.5, 0.8, 1.5, 1.9, 3], values, levels) == pytest.approx([-1 / 3, 0, 0, 0, 2], abs=5e-3)
    # The best of two ironed virtual values is the integral of 2(1 − q)(4 − 24q) up to q = 1/6.
    assert_sampled(metrics({"advertisers.bidders.value": TWO_HUMPS})["revenue"], 17 / 27)


def test_two_types_earn_the_optimum_although_ties_are_common():
    """Values 2 or 3, each half the time, have virtual values 1 and 3."""
    halves = {"dist": "quantiles", "values": [2] * 2000 + [3] * 2000, "per": "request"}
    # Draws come from a table of quantiles, which spreads 1 in 256 of them over the gap. VCG earns 2.25.
    revenue = metrics({"advertisers.bidders.value": halves})["revenue"]["mean"]
    assert revenue == pytest.approx(0.75 * 3 + 0.25 * 1, abs=0.008)


@pytest.mark.parametrize("reserve", [0, 1.3])
def test_no_misreport_gains_where_values_are_ironed(reserve):
    ironed = {"dist": "quantiles", "values": [1, 1.1, 1.2, 1.3, 1.4, 1.5, 2.6], "per": "request"}
    market = {
        "mechanism": {"type": "myerson", "reserve": reserve},
        "page.slots": [1, 0.5],
        "advertisers.bidders.count": 5,
        "advertisers.bidders.value": ironed,
    }
    policy = Policy.founding(load_scenario(textbook(market)))
    auctions, bids = policy.pilot().draw(500, 0)
    sample = Counterfactual(policy.mechanism, auctions, bids, bids)
    gains = sample.at(sample.entrants(np.ones(6, bool)), np.append(1, np.linspace(0.4, 2, 50))[:, None])
    utility = gains.value - gains.spend
    assert utility[0].sum() > 0
    assert (utility - utility[0]).max() < 1e-5


def test_it_earns_more_than_vcg_when_clicks_and_conversions_vary():
    value = {"dist": "lognormal", "mean": 4, "sd": 4, "per": "request"}
    market = {
        "advertisers": {"shops": {"count": 4, "bidder": "truthful", "value": value}},
        "mechanism": "vcg",
        "variants": {"optimal": {"mechanism": "myerson"}},
    }
    assert arms(mixed(market))["optimal"]["effect"]["revenue"]["long_run"]["mean"] > 0.1


@pytest.mark.parametrize("options", [{}, {"prior": "bids", "reserve": 0.2}])
def test_it_keeps_the_contract(options):
    check_mechanism("myerson", options)
