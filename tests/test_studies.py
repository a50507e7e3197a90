"""Sweeps, searches, robustness checks, precision, and the policy levers that they move."""

import numpy as np
import pytest
from markets import adapting, arms, mixed, run, textbook
from pytest import approx

GROUP = "advertisers.bidders."


def revenue_with_reserve(reserve):
    return 1 / 3 + reserve**2 - 4 / 3 * reserve**3


def test_a_sweep_traces_the_revenue_curve():
    results = run(textbook({"sweep": {"mechanism.reserve": {"low": 0.1, "high": 0.9, "steps": 5}}}))
    curve = results.sweep.query("metric == 'revenue' and horizon == 'long_run'")
    reserves = curve["mechanism.reserve"].to_numpy()
    assert reserves.tolist() == [0.1, 0.3, 0.5, 0.7, 0.9]
    assert curve["mean"].to_numpy() == approx(3 * revenue_with_reserve(reserves) - 1, abs=0.006)


def test_grids_and_lists_give_the_same_arms_as_variants():
    point = {"mechanism.type": "vcg", "page.slots": [1, 0.5]}
    grid = arms(mixed({"sweep": {"mechanism.type": ["gsp", "vcg"], "page.slots": [[1], [1, 0.5]]}}))
    name = "mechanism.type=vcg, page.slots=[1, 0.5]"
    assert len(grid) == 5
    assert grid[name] == arms(mixed({"sweep": [point]}))[name] == arms(mixed({"variants": {"v": point}}))["v"]


def searching(market=None, **search):
    search["over"] = {"mechanism.reserve": {"low": 0, "high": 0.93}}
    return run(textbook({"search": search} | (market or {}))).summary


def test_a_search_finds_myersons_reserve_and_measures_it_again():
    summary = searching()
    search = summary["search"]
    assert search["best"]["setting"]["mechanism.reserve"] == approx(0.5, abs=0.03)
    again = search["confirmation"]["effects"]["revenue"]
    assert again == summary["arms"][search["arm"]]["effect"]["revenue"]["long_run"]
    assert again["mean"] == approx(0.25, abs=0.005)
    assert again != search["best"]["effects"]["revenue"]


def test_a_search_stops_at_its_guardrail():
    """Welfare falls by the cube of the reserve, so a fall of 1% allows 0.215."""
    search = searching(guardrails={"bidders.value": {"min": -0.01}})["search"]
    assert 0.2 <= search["best"]["setting"]["mechanism.reserve"] <= 0.01 ** (1 / 3)


def test_a_search_can_find_that_nothing_beats_the_baseline():
    summary = searching(maximize="welfare", evaluations=4)
    assert (summary["search"]["best"], list(summary["arms"])) == (None, ["baseline"])


def test_a_search_beats_a_baseline_that_earns_nothing():
    search = searching(evaluations=10, market={"mechanism.reserve": 2})["search"]
    assert search["best"]["setting"]["mechanism.reserve"] == approx(0.5, abs=0.05)


def test_a_search_over_several_keys_and_whole_numbers():
    over = {
        "mechanism.reserve": {"low": 0, "high": 1},
        GROUP + "count": {"low": 1, "high": 4},
        "mechanism.type": ["gsp", "first_price"],
    }
    best = run(textbook({"search": {"over": over, "evaluations": 24}, "replications": 2})).summary["search"][
        "best"
    ]
    assert (best["setting"][GROUP + "count"], best["setting"]["mechanism.type"]) == (4, "first_price")


def test_robustness_finds_where_a_reserve_stops_paying():
    market = {
        "variants": {"reserve": {"mechanism.reserve": 0.5}},
        "robustness": {
            "market_draws": 1,
            "value_shares": [1],
            "slowdowns": [2],
            "other_rules": False,
            "cases": {"crowd": {GROUP + "count": 3}},
        },
        "days": 10,
    }
    verdict = run(adapting(market)).summary["robustness"]["variants"]["reserve"]
    assert len(verdict["cases"]) == 4
    assert (verdict["holds"], verdict["flips_in"], verdict["unclear_in"]) == (
        False,
        ["100% value maximizers"],
        [],
    )
    assert verdict["cases"]["100% value maximizers"]["effect"]["mean"] == approx(0.649 * 1.5 - 1, abs=0.006)


def test_replications_are_added_until_the_interval_is_narrow():
    market = {
        "variants": {"reserve": {"mechanism.reserve": 0.5}},
        "replications": 1,
        "traffic.requests_per_day": 4000,
    }
    summary = run(textbook(market | {"precision": {"half_width": 0.005}})).summary
    effect = summary["arms"]["reserve"]["effect"]["revenue"]["long_run"]
    assert 0.003 < effect["high"] - effect["mean"] <= 0.005
    assert summary["arms"] == arms(textbook(market | {"replications": summary["replications"]}))
    capped = run(textbook(market | {"precision": {"half_width": 1e-5, "max_replications": 6}})).summary
    assert capped["replications"] == 6
    assert capped["precision"]["reached"] > 1e-5


@pytest.mark.parametrize(
    ("lever", "winner", "price"),
    [
        ({}, "bidders-2", 2.5),  # scores are 10 × 0.25 and 4 × 1
        ({"squashing": 0}, "bidders-1", 4),
        ({"squashing": 0.5}, "bidders-1", 8),
        ({"boosts": {"bidders-1": 2}}, "bidders-1", 8),
        ({"advertiser_reserves": {"bidders-2": 3}}, "bidders-2", 3),
        ({"advertiser_reserves": {"bidders": 5}}, "bidders-1", 5),
        ({"quality_floor": 0.5, "reserve": 1}, "bidders-2", 1),
    ],
)
@pytest.mark.parametrize("mechanism", ["gsp", "vcg"])
def test_each_lever_by_hand(mechanism, lever, winner, price):
    market = {
        GROUP + "value": [10, 4],
        GROUP + "quality": [0.25, 1],
        "mechanism": {"type": mechanism} | lever,
    }
    totals = run(textbook(market | {"replications": 1})).advertisers.set_index("advertiser")
    assert totals.index[totals.impressions > 0].tolist() == [winner]
    assert totals.spend[winner] / totals.clicks[winner] == approx(price)


def test_a_reserve_for_one_segment_reaches_only_its_share_of_requests():
    market = {GROUP + "value": [10, 4], "mechanism.segment_reserves": {3: 8}}
    assert arms(textbook(market))["baseline"]["metrics"]["revenue"]["mean"] == approx(
        np.mean([4, 4, 4, 8]), rel=0.01
    )
