"""Which bundles exist, how sponsors form them, and what must hold in every joint market."""

import numpy as np
import pytest
from joint_markets import lively, paper, policy_of
from markets import arms, assert_sampled, run, uniform

import auctionlab
from auctionlab.common.errors import InputError
from auctionlab.reports.run_report import run_report
from auctionlab.simulator.ledger import AUCTIONS, BLOCKED, CLICKS, SPEND

CHURN = {"advertisers.shops.entry": {"per_day": 1}, "advertisers.autos.exit": {"daily_chance": 0.2}}
ONE_RETAILER = {"advertisers.retailers.value": 3, "advertisers.brands.value": 2, "bundles": "all"}


def on_offer(changes, requests=20_000):
    """The sponsors of each ad, and whether it is in each request."""
    auctions, bids = policy_of(paper(2, 3, changes=changes)).pilot().draw(requests, 0)
    return auctions.sponsors[..., 0], bids.sum(axis=0) > 0


def market_after(scenario, days, block_size=None):
    market = auctionlab.Market(auctionlab.load_scenario(scenario))
    market.block_size = block_size
    market.run_until(days)
    return market


def test_the_count_of_bundles_is_uniform_and_so_is_their_choice():
    _, offered = on_offer({})
    counts = offered.sum(axis=0)
    assert np.bincount(counts) / len(counts) == pytest.approx([1 / 7] * 7, abs=0.01)
    choices = np.unique(offered[:, counts == 2], axis=1, return_counts=True)[1]
    assert choices / choices.sum() == pytest.approx([1 / 15] * 15, abs=0.02)


def test_pairs_are_drawn_apart_and_a_retailer_with_none_runs_alone():
    sponsors, offered = on_offer({"bundles": {"type": "bernoulli", "p": 0.3, "solo": True}})
    is_bundle = sponsors[1] >= 0
    assert np.cov(offered[is_bundle]) == pytest.approx(0.21 * np.eye(6), abs=0.007)
    for retailer in (0, 1):
        own = sponsors[0] == retailer
        assert np.array_equal(offered[own & ~is_bundle][0], ~offered[own & is_bundle].any(axis=0))


def test_listed_bundles_leave_the_unlisted_retailer_alone_beside_ordinary_advertisers():
    listed = {"type": "listed", "pairs": [["retailers-2", "brands-3"]], "solo": True}
    sponsors, offered = on_offer({"bundles": listed, "advertisers.shop": {"value": 1}}, 10)
    assert sponsors.T.tolist() == [[0, -1], [1, 4], [5, -1]]
    assert offered.all()


def test_retailers_alone_hold_an_ordinary_auction():
    assert_sampled(arms(paper(3, 5, [1], {"bundles": "none"}))["baseline"]["metrics"]["revenue"], 1 / 2)


def test_a_sponsor_has_one_value_in_all_its_bundles():
    auctions, bids = policy_of(paper(changes={"bundles": "all"})).pilot().draw(10, 0)
    assert len(np.unique(bids)) == 8 * 10
    assert np.ptp(bids[1, auctions.sponsors[1, :, 0] == 4], axis=0).max() == 0


def test_a_budget_must_cover_every_slot_and_takes_the_partners_out_with_it():
    """Two bids of 3 need 6. Each page costs the retailer 6, so 20 buys three pages."""
    changes = ONE_RETAILER | {"advertisers.retailers.daily_budget": 20, "mechanism": "first_price"}
    day = market_after(paper(1, 3, [1, 1], changes | {"traffic.requests_per_day": 100}), 1).days[0]
    assert day.books[0, [AUCTIONS, BLOCKED, CLICKS, SPEND]].tolist() == [3, day.requests - 3, 6, 18]
    assert day.books[1:, [AUCTIONS, BLOCKED, CLICKS, SPEND]].sum(axis=0).tolist() == [9, 0, 6, 12]


@pytest.mark.parametrize(
    "changes",
    [
        CHURN,
        {"mechanism.type": "vcg", "bundles": "uniform_count", "advertisers.autos.bidder": "throttling"},
        {"mechanism.type": "myerson", "bundles": "all", "traffic.candidates": 7},
        {"mechanism": {"type": "jregnet", "steps": 5, "width": 16}, "advertisers.autos.bidder": "truthful"},
    ],
)
def test_block_size_changes_nothing_and_budgets_hold(changes):
    tight = {"traffic.requests_per_day": 400, "advertisers.shops.daily_budget": 6, "rounds_per_day": 2}
    scenario = lively(changes | tight | {"advertisers.shops.bidder": "truthful"})
    whole, single = (market_after(scenario, 2, size).days for size in (None, 1))
    np.testing.assert_equal([day.books for day in whole], [day.books for day in single])
    assert all((day.books[:, SPEND] <= day.budget).all() for day in whole)
    assert whole[-1].books[:, BLOCKED].sum() > 0


def test_sponsors_keep_the_partner_that_pays_and_drop_the_rest():
    """Only the last brand lifts a bundle over the reserve."""
    changes = {
        "advertisers.retailers.value": uniform(2, 1),
        "advertisers.brands.value": [0.1, 0.1, 0.1, 5],
        "mechanism.reserve": 3,
        "bundles": {"type": "formed", "first_partners": 0, "memory_days": 1000},
        "traffic.requests_per_day": 100,
    }
    market = market_after(paper(2, 4, [1], changes), 40)
    assert market.policy.roster.partners.tolist() == [[0, 5], [1, 5]]
    assert [type(agent).__name__ for agent in market.agents] == ["Retailer"] * 2 + ["Brand"] * 4
    assert all(set(retailer.shunned_until) == {2, 3, 4} for retailer in market.population.agents[:2])


@pytest.mark.parametrize(("upkeep", "kept"), [(150, True), (250, False)])
def test_a_partnership_ends_when_either_side_gains_less_than_its_upkeep(upkeep, kept):
    """With no rival nobody pays, so 100 requests bring the retailer 300 and the brand 200."""
    formed = {"type": "formed", "upkeep": upkeep}
    market = market_after(
        paper(1, 1, [1], ONE_RETAILER | {"bundles": formed, "traffic.requests_per_day": 100}), 5
    )
    assert len(market.policy.roster.partners) == kept


@pytest.fixture(scope="module")
def results():
    variants = {"same": {"mechanism.quality_floor": 1e-12}, "alone": {"bundles": "none"}}
    return run(lively(CHURN | {"days": 4, "rounds_per_day": 3, "variants": variants}))


def test_a_variant_that_changes_nothing_has_no_effect_while_partners_change(results):
    nothing = {"mean": 0, "low": 0, "high": 0}
    assert results.partnerships.begun.sum() > 0 < results.partnerships.ended.sum()
    assert results.summary["arms"]["same"]["effect"]["revenue"] == {
        "long_run": nothing,
        "frozen_bids": nothing,
    }


def test_the_books_by_bundle_add_up_to_each_sponsors(results):
    booked = results.advertiser_days.set_index(["arm", "replication", "day", "advertiser"])
    for role, group in (("retailer", "shops"), ("brand", "autos")):
        own = booked[booked.group == group]
        summed = (
            results.bundles.groupby(["arm", "replication", "day", role])
            .sum(numeric_only=True)
            .reindex(own.index, fill_value=0)
        )
        for amount in ("spend", "value"):
            assert summed[f"{role}_{amount}"].to_numpy() == pytest.approx(own[amount].to_numpy())


def test_the_report_has_its_joint_parts(results):
    page = run_report(results)
    for part in ("Who pays what", "Free-riding", "Partnerships over time", "retailer-only", "Against alone"):
        assert part in page


def test_under_first_price_a_partner_learns_to_ride_free():
    """A lone bundle need only reach the reserve, which the brand's truthful bid does by itself."""
    changes = {"mechanism": {"type": "first_price", "reserve": 1}, "advertisers.retailers.bidder": None}
    days = {"days": 6, "rounds_per_day": 12, "replications": 1, "traffic.requests_per_day": 600}
    groups = arms(paper(1, 1, [1], ONE_RETAILER | changes | days))["baseline"]["groups"]
    assert groups["retailers"]["bid_ratio"]["mean"] < 0.1
    assert groups["retailers"]["value"]["mean"] == pytest.approx(3)


def test_a_variant_can_turn_ordinary_advertisers_into_partners():
    roles = {"advertisers.shops.role": "retailer", "advertisers.autos.role": "brand", "bundles": "formed"}
    table = run(lively(dict.fromkeys(roles) | {"variants": {"joint": roles}, "replications": 1})).bundles
    assert set(table.arm) == {"joint"}
    assert table.brand_spend.sum() > 0


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"bundles": None}, "needs the key bundles"),
        ({"advertisers.brands.role": None}, "no group has role: brand"),
        ({"bundles": "bernouli"}, "Did you mean 'bernoulli'"),
        ({"bundles": [["retailers", "brands"]]}, "type: listed"),
        (
            {"bundles": {"type": "listed", "pairs": [["brands-1", "retailers-1"]]}},
            "brands-1 is not a retailer",
        ),
        ({"bundles": {"type": "listed", "pairs": [["retailers", "brands-6"]]}}, "no group or advertiser"),
        ({"bundles": {"type": "formed", "first_partners": 4}}, "above most_partners"),
        ({"advertisers.brands.count": 90_000, "traffic.candidates": 9}, "over 250,000"),
    ],
)
def test_bad_bundles_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        auctionlab.load_scenario(paper(changes=changes))
