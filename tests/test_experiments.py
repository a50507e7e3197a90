"""A/B-test plans, against known answers and textbook statistics."""

import numpy as np
import pandas as pd
import pytest
from markets import adapting, mixed, textbook
from pytest import approx
from scipy import stats

import auctionlab
from auctionlab.studies.analysis import EVENTS, Reading, compare, covariates

GROUP = "advertisers.bidders."


def plan(scenario, treatment, **experiment):
    return auctionlab.plan(
        scenario | {"variants": {"treated": treatment}, "experiment": experiment}, jobs=1
    ).summary


def found(summary, design):
    return list(summary["designs"][design]["by_days"].values())[-1]


def test_shared_budgets_fool_a_user_split_but_not_a_budget_split():
    market = adapting({GROUP + "daily_budget": 1000, "warmup_days": 4, "days": 12, "users.count": 10_000})
    designs = ["user_split", "budget_split"]
    summary = plan(
        market, {"mechanism.reserve": 0.25}, designs=designs, days=[10], trials=8, guardrails=["welfare"]
    )
    assert summary["truth"]["mean"] == approx(0, abs=0.003)
    assert summary["guardrail_truths"]["welfare"]["mean"] == approx(0.518 / 0.667 - 1, abs=0.007)
    shared, split = found(summary, "user_split"), found(summary, "budget_split")
    assert shared["estimate"] == approx(0.238, abs=0.008)
    assert shared["interference_bias"] == approx(0.238, abs=0.01)
    assert shared["coverage"] == 0
    assert split["estimate"] == approx(0, abs=0.007)
    assert summary["recommended"] != "user_split"


@pytest.mark.parametrize(
    ("market", "cuped"),
    [
        (
            adapting({GROUP + "daily_budget": 200, "users.count": 2000, "traffic.requests_per_day": 2400}),
            False,
        ),
        (mixed({"users.count": 100, "traffic.requests_per_day": 10_000}), True),
        (mixed({"users.count": 100, "traffic.requests_per_day": 10_000}), False),
    ],
    ids=["requests vary", "users differ", "no adjustment"],
)
def test_a_budget_split_of_nothing_allows_for_spend_that_budgets_fix(market, cuped):
    """With the variance between users alone, the first two reject too often and the last is far too wide."""
    market |= {"warmup_days": 6, "days": 2, "rounds_per_day": 6, "replications": 1}
    experiment = {"designs": ["budget_split"], "days": [2], "trials": 60, "guardrails": ["clicks"]}
    figures = found(plan(market, {}, cuped=cuped, **experiment), "budget_split")
    assert max(figures["false_positive_rate"], figures["guardrails"]["clicks"]["false_positive_rate"]) < 0.1
    assert figures["detectable_effect"] < 8 * figures["sd"]


def test_an_advertiser_split_triples_the_effect_of_higher_bids():
    raised = {GROUP + "bidder": {"type": "fixed", "multiplier": 1.1}}
    summary = plan(textbook({"users.count": 1000}), raised, days=[2], trials=10)
    assert summary["truth"]["mean"] == approx(0.1, abs=1e-5)
    assert found(summary, "advertiser_split")["estimate"] == approx(0.3, abs=0.015)
    assert found(summary, "advertiser_split")["power"] == 0
    assert summary["recommended"] == "budget_split"
    for design in ("user_split", "switchback"):
        assert "advertisers.bidders.bidder" in summary["designs"][design]["cannot_run"]


def test_an_advertiser_split_gives_each_arm_its_own_reserve():
    """Only the treated bidder must reach 0.5 to take part, and pays at least that."""
    summary = plan(
        textbook({"users.count": 100}),
        {"mechanism.reserve": 0.5},
        designs=["advertiser_split"],
        days=[2],
        trials=6,
    )
    own, rival = np.meshgrid(*[(np.arange(1000) + 0.5) / 1000] * 2)
    treated = np.mean((own > np.maximum(rival, 0.5)) * np.maximum(rival, 0.5))
    control = np.mean((rival > own) * (own > 0.5) * own)
    assert found(summary, "advertiser_split")["estimate"] == approx(treated / control - 1, rel=0.03)


def test_tests_of_nothing_reject_one_time_in_twenty():
    market = mixed(
        {
            "advertisers": {
                "all": {
                    "count": 40,
                    "bidder": "truthful",
                    "value": {"dist": "uniform", "low": 0, "high": 4, "per": "request"},
                }
            }
        }
    )
    market |= {
        "warmup_days": 0,
        "days": 1,
        "rounds_per_day": 1,
        "replications": 1,
        "traffic": {"requests_per_day": 2000, "candidates": 3},
    }
    designs = ["user_split", "budget_split", "advertiser_split"]
    summaries = dict.fromkeys(designs, plan(market, {}, designs=designs, days=[1], trials=1000))
    by_time = market | {"rounds_per_day": 40}
    summaries["switchback"] = plan(
        by_time, {}, designs=[{"type": "switchback", "block_hours": 0.6}], days=[1], trials=1000
    )
    for design, summary in summaries.items():
        assert 0.022 <= found(summary, design)["false_positive_rate"] <= 0.078, design
        assert 0.922 <= found(summary, design)["coverage"] <= 0.978, design
        assert (found(summary, design)["power"], summary["recommended"]) == (None, None)


def test_treating_one_users_requests_as_independent_rejects_far_too_often(tmp_path):
    market = mixed({"users.count": 60, "traffic.requests_per_day": 10_000, "replications": 1})
    auctionlab.run(
        market,
        {"advertisers.shops.daily_budget": None},
        out=tmp_path,
        log=auctionlab.LogOptions(None, True),
        jobs=1,
    )
    log = pd.read_parquet(tmp_path / "logs" / "baseline.parquet")
    requests = (
        log.assign(revenue=log.price * log.clicked)
        .groupby(["request_id", "user_id"])
        .revenue.sum()
        .reset_index()
    )
    by_request = np.zeros((len(requests), len(EVENTS)))
    by_request[:, 0], by_request[:, EVENTS.index("revenue")] = 1, requests.revenue
    by_user = np.zeros((60, len(EVENTS)))
    np.add.at(by_user, requests.user_id, by_request)
    assignments = np.random.default_rng(0).random((1000, 60)) < 0.5

    def rejected(totals, unit_of):
        readings = np.array([compare(totals, treated[unit_of], ["revenue"])[0] for treated in assignments])
        return np.mean(Reading(*readings.T).significant_sign() != 0)

    assert 0.022 <= rejected(by_user, np.arange(60)) <= 0.078
    assert rejected(by_request, requests.user_id.to_numpy()) > 0.3


def reserve_of_a_quarter():
    """The reserve's gain in revenue per request, and the two arms' variances together."""
    first, second = np.meshgrid(*[(np.arange(2000) + 0.5) / 2000] * 2)
    plain = np.minimum(first, second)
    reserved = (np.maximum(first, second) >= 0.25) * np.maximum(plain, 0.25)
    return reserved.mean() - plain.mean(), reserved.var() + plain.var()


def test_power_matches_the_textbook_without_interference():
    market = textbook(
        {
            "traffic.requests_per_day": 250,
            "rounds_per_day": 1,
            "users.count": 2000,
            "days": 8,
            "replications": 30,
        }
    )
    experiment = {"designs": ["user_split"], "days": [1, 2, 8], "trials": 600, "real_requests_per_day": 1000}
    summary = plan(market, {"mechanism.reserve": 0.25}, **experiment)
    gain, variance = reserve_of_a_quarter()
    for at, daily in ((summary, 250), (summary["at_real_traffic"], 1000)):
        for days, figures in at["designs"]["user_split"]["by_days"].items():
            error = np.sqrt(variance / (daily * int(days) / 2))
            assert figures["power"] == approx(stats.norm.cdf(gain / error - 1.96), abs=0.07)
            assert figures["detectable_effect"] == approx(2.8 * error * 3, rel=0.12)
    assert (
        summary["designs"]["user_split"]["days_needed"],
        summary["at_real_traffic"]["designs"]["user_split"]["days_needed"],
    ) == (8, 1)


def test_more_traffic_does_not_shrink_day_level_noise():
    market = textbook({"users.response.cvr": 0.2, "users.conversion_shock": {"sd": 0.3}, "rounds_per_day": 1})
    market |= {"traffic": {"requests_per_day": 5000}, "users": market["users"] | {"count": 500}}
    designs = ["user_split", {"type": "switchback", "block_hours": 24}]
    summary = plan(
        market, {}, metric="conversions", designs=designs, days=[16], trials=60, real_requests_per_day=500_000
    )
    shrinkage = {
        d: found(summary["at_real_traffic"], d)["sd"] / found(summary, d)["sd"] for d in summary["designs"]
    }
    assert shrinkage["switchback"] > 0.95
    assert shrinkage["user_split"] < 0.55


def test_a_short_test_is_biased_by_its_horizon():
    """Under first price, revenue doubles at first and returns as bidders learn to shade."""
    market = adapting({"traffic.requests_per_day": 2400, "users.count": 1000, "days": 12})
    summary = plan(market, {"mechanism": "first_price"}, designs=["budget_split"], days=[1, 12], trials=6)
    short, long = summary["designs"]["budget_split"]["by_days"].values()
    assert short["horizon_bias"] > 0.2 > 4 * abs(short["interference_bias"])
    assert long["horizon_bias"] < short["horizon_bias"] / 4
    assert short["bias"] == approx(short["horizon_bias"] + short["interference_bias"])


def test_cuped_removes_lasting_differences_between_units():
    market = mixed(
        {"warmup_days": 7, "advertisers.shops.count": 16, "traffic.candidates": 4, "users.count": 100}
    )
    spreads = [
        {design: found(summary, design)["sd"] for design in summary["designs"]}
        for summary in (
            plan(market, {}, designs=["user_split", "advertiser_split"], days=[4], trials=30, cuped=cuped)
            for cuped in (False, True)
        )
    ]
    assert all(spreads[1][design] < 0.7 * spreads[0][design] for design in spreads[0])


def test_the_analysis_is_welchs_test_when_each_unit_counts_once():
    draws = np.random.default_rng(1)
    totals, treated = np.ones((30, len(EVENTS))), np.arange(30) < 12
    totals[:, EVENTS.index("clicks")] = clicks = draws.gamma(3, size=30) * (1 + treated)
    reading = Reading(*compare(totals, treated, ["clicks"])[0])
    welch = stats.ttest_ind(clicks[treated], clicks[~treated], equal_var=False)
    assert reading.degrees_of_freedom == approx(welch.df)
    low, high = welch.confidence_interval()
    assert reading.margin * reading.control == approx((high - low) / 2)
    explained = Reading(*compare(totals, treated, ["clicks"], covariates(totals, ["clicks"]))[0])
    assert (explained.lift, explained.control_variance) == approx((0, 0), abs=1e-9)


def test_a_test_counts_only_the_conversions_that_are_in():
    market = textbook(
        {
            "users.conversion_delay": {"mean_days": 2},
            "rounds_per_day": 12,
            "users.count": 100,
            "replications": 2,
        }
    )
    quicker = {"users.conversion_delay": None}
    summary = plan(market, quicker, metric="conversions", designs=["budget_split"], days=[1, 4], trials=3)
    for days, figures in summary["designs"]["budget_split"]["by_days"].items():
        arrived = 1 - 2 / int(days) * (1 - np.exp(-int(days) / 2))
        assert figures["estimate"] == approx(1 / arrived - 1, rel=0.04)


@pytest.mark.parametrize(
    ("treatment", "effect"),
    [({"page.slots": [1, 0.5]}, 0.5), ({"users.response.ctr": 0.4}, -0.5), ({"mechanism.reserve": 2}, -1)],
)
def test_users_and_periods_can_differ_in_page_response_and_mechanism(treatment, effect):
    market = textbook(
        {"users.response.ctr": 0.8, "rounds_per_day": 24, "users.count": 1000, "replications": 2}
    )
    summary = plan(
        market, treatment, metric="clicks", designs=["user_split", "switchback"], days=[6], trials=2
    )
    assert [found(summary, design)["estimate"] for design in summary["designs"]] == approx(
        [effect] * 2, abs=0.01
    )
