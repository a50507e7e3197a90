"""Auctions of ads with two sponsors, against hand-worked cases, brute force and known revenues."""

import numpy as np
import pytest
from joint_markets import lively, paper, policy_of
from markets import arms, assert_sampled

from auctionlab.mechanisms.counterfactual import Counterfactual
from auctionlab.mechanisms.slot_prices import slot_prices
from auctionlab.studies.checks import check_mechanism

# Retailers worth 6 and 1, and brands worth 4 and 2, in bundles that bid 10, 8 and 3.
BY_HAND = {
    "advertisers.retailers.value": [6, 1],
    "advertisers.brands.value": [4, 2],
    "bundles": {"type": "listed", "pairs": [["retailers-1", "brands"], ["retailers-2", "brands-2"]]},
}
UNEVEN = {
    "advertisers.retailers.value": {"dist": "lognormal", "mean": 5, "sd": 4, "per": "request"},
    "advertisers.brands.value": {"dist": "quantiles", "values": [1, 2, 3, 4, 12], "per": "request"},
    "bundles.solo": True,
}
VARIED_USERS = {"users.response": {"type": "structural", "ctr": 0.1, "cvr": 0.2}, "users.profiles": 32}


@pytest.mark.parametrize(
    ("mechanism", "retailers", "brands"),
    [
        ("first_price", 6 + 3, 4 + 1),
        ("gsp", 8 * 0.6 + 1.5 * 0.75, 8 * 0.4 + 1.5 * 0.25),
        # With its bid at 0, the first retailer's bundles bid 4 and 2: the others would get 5.5, not 5.
        # The first brand moves the page from 8 and 6 to 10 and 8, which leaves the others 10, not 11.
        ("vcg", 0.5, 1),
        # The reserve is on the sum. Each sponsor's thresholds: 3 and 5, 2 and 3, and 1.
        ({"type": "vcg", "reserve": 7}, 3 + 0.5 * 5, 0.5 * 1 + 0.5 * 2 + 0.5 * 1),
    ],
)
def test_two_slots_and_three_bundles(mechanism, retailers, brands):
    groups = arms(paper(2, 2, [1, 0.5], BY_HAND | {"mechanism": mechanism}))["baseline"]["groups"]
    assert_sampled(groups["retailers"]["spend"], retailers)
    assert_sampled(groups["brands"]["spend"], brands)
    assert_sampled(groups["retailers"]["value"], 9)
    assert_sampled(groups["brands"]["value"], 5)


def test_slot_prices_are_what_the_partner_leaves_to_pay():
    policy = policy_of(paper(2, 2, [1, 0.5], BY_HAND | {"mechanism": "gsp"}))
    auctions, bids = policy.pilot().draw(4, 0)
    assert slot_prices(policy.mechanism, auctions, bids, bids)[:, 2] == pytest.approx([(8 - 6) / 4, 0])


@pytest.mark.parametrize(
    ("setting", "vcg", "optimum"),
    [
        ((3, 4, [0.7]), 0.521, 0.557),
        ((3, 5, [0.5, 0.3, 0.15]), 0.598, 0.659),
        ((3, 5, [0.5, 0.3, 0.15, 0.1, 0.03]), 0.608, 0.689),
        ((4, 5, [0.5, 0.3, 0.15]), 0.716, 0.762),
    ],
)
def test_the_papers_settings(setting, vcg, optimum):
    for mechanism, revenue in (("vcg", vcg), ("myerson", optimum)):
        market = paper(
            *setting, {"mechanism": mechanism, "traffic.requests_per_day": 15_000, "rounds_per_day": 1}
        )
        assert_sampled(arms(market)["baseline"]["metrics"]["revenue"], revenue)


def test_vcg_charges_the_welfare_that_a_sponsors_bid_takes_from_the_others():
    policy = policy_of(paper(changes=UNEVEN | VARIED_USERS))
    auctions, bids = policy.pilot().draw(300, 0)
    sample = Counterfactual(policy.mechanism, auctions, bids, bids)
    entrants = sample.entrants(np.append(np.ones(8, bool), False))
    gains = sample.at(entrants, np.ones((1, 1)))

    def welfare(bids):
        scores = bids.sum(axis=0, dtype=float) * auctions.pctr[:, entrants.requests]
        return auctions.slots @ -np.sort(-scores, axis=0)[:3]

    own = bids[..., entrants.requests]
    added = welfare(own) - welfare(own * (auctions.sponsors != entrants.sponsors))
    assert (gains.value - gains.spend)[0] == pytest.approx(added, abs=2e-6)


@pytest.mark.parametrize(
    ("mechanism", "users"),
    [
        ({"type": "vcg", "reserve": 7, "boosts": {"brands-1": 1.5}}, {}),
        ({"type": "myerson", "reserve": 7}, {}),
        ({"type": "myerson"}, {}),
        ({"type": "myerson"}, VARIED_USERS),
    ],
)
def test_payments_are_the_integral_that_makes_truth_best(mechanism, users):
    policy = policy_of(paper(changes=UNEVEN | users | {"mechanism": mechanism}))
    auctions, bids = policy.pilot().draw(50, 0)
    sample = Counterfactual(policy.mechanism, auctions, bids, bids)
    factors = np.append((np.arange(400) + 0.5) / 400, [1.2, 2, 5, 1])
    gains = sample.at(sample.entrants(np.append(np.ones(8, bool), False)), factors[:, None])
    utility = gains.value - gains.spend
    assert gains.spend[-1].sum() > 0
    assert (abs(utility[-1] - gains.value[:400].mean(axis=0)) <= gains.value[-1] / 799).all()
    assert (utility - utility[-1]).max() < 1e-5 * gains.value.max()


@pytest.mark.parametrize("mechanism", ["gsp", "first_price", "vcg", "myerson"])
def test_the_contract_holds_with_two_sponsors(mechanism):
    check_mechanism(mechanism, {"reserve": 0.3}, lively())
