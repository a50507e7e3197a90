"""Markets at truthful bids whose answer theory gives."""

import pytest
from markets import arms, assert_sampled, textbook, uniform


@pytest.mark.parametrize("bidders", [2, 3, 7])
def test_second_price_earns_the_second_value(bidders):
    metrics = arms(textbook({"advertisers.bidders.count": bidders}))["baseline"]["metrics"]
    assert_sampled(metrics["revenue"], (bidders - 1) / (bidders + 1))
    assert_sampled(metrics["welfare"], bidders / (bidders + 1))


def test_myersons_reserve_earns_most():
    reserves = {str(reserve): {"mechanism.reserve": reserve} for reserve in (0.4, 0.5, 0.6)}
    result = arms(textbook({"variants": reserves}))
    assert_sampled(result["0.5"]["metrics"]["revenue"], 5 / 12)
    assert_sampled(result["0.5"]["metrics"]["welfare"], 7 / 12)
    assert_sampled(result["0.5"]["effect"]["revenue"]["frozen_bids"], 1 / 4)
    assert max(result, key=lambda arm: result[arm]["metrics"]["revenue"]["mean"]) == "0.5"


@pytest.mark.parametrize(("mechanism", "revenue"), [("gsp", 5), ("vcg", 4), ("first_price", 12)])
def test_two_slots_and_three_values(mechanism, revenue):
    market = {"page.slots": [1, 0.5], "advertisers.bidders.count": 3, "advertisers.bidders.value": [10, 4, 2]}
    metrics = arms(textbook(market | {"mechanism": mechanism}))["baseline"]["metrics"]
    assert_sampled(metrics["revenue"], revenue)
    assert_sampled(metrics["welfare"], 12)


@pytest.mark.parametrize(("bidders", "plain", "with_reserve"), [(2, 0.0834, 0.3422), (6, 0.6793, 0.9072)])
def test_vcg_with_lognormal_values_and_as_many_slots_as_bidders(bidders, plain, with_reserve):
    market = {
        "page.slots": [0.7**slot for slot in range(bidders)],
        "advertisers.bidders.count": bidders,
        "advertisers.bidders.value": {"dist": "lognormal", "mean": 0.5, "sd": 0.5, "per": "request"},
        "variants": {"reserve": {"mechanism.reserve": 0.3698}},
    }
    result = arms(textbook(market))
    assert_sampled(result["baseline"]["metrics"]["revenue"], plain)
    assert_sampled(result["reserve"]["metrics"]["revenue"], with_reserve)


def test_second_price_between_unequal_bidders():
    strong = {"bidder": "truthful", "value": uniform(2)}
    result = arms(textbook({"advertisers.bidders.count": 1, "advertisers.strong": strong}))
    assert_sampled(result["baseline"]["metrics"]["revenue"], 5 / 12)


@pytest.mark.parametrize(("mechanism", "price"), [("gsp", 0.25), ("vcg", 0.25), ("first_price", 3)])
def test_a_lone_bidder_wins_and_pays_at_least_the_reserve(mechanism, price):
    market = {"advertisers.bidders.count": 1, "advertisers.bidders.value": 3}
    metrics = arms(textbook(market | {"mechanism": {"type": mechanism, "reserve": 0.25}}))["baseline"][
        "metrics"
    ]
    assert metrics["clicks"]["mean"] == 1
    assert metrics["revenue"]["mean"] == price


def test_a_bid_exactly_at_the_reserve_takes_part():
    metrics = arms(textbook({"advertisers.bidders.value": 0.3, "mechanism.reserve": 0.3}))["baseline"][
        "metrics"
    ]
    assert metrics["revenue"]["mean"] == pytest.approx(0.3)
