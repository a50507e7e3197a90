"""Whole scenarios drawn at random: each is refused by name, or keeps what is always true.

AUCTIONLAB_TEST_SCENARIOS=500 draws more of them.
"""

import os
import random

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import auctionlab
from auctionlab.scenarios import registry

MONEY_COLUMNS = ["spend", "value", "budget", "realized_value", "gmv"]
FEED_MECHANISMS = ["fixed_position", "dynamic_position", "score_weighted_vcg", "ias", "optimal", "miaa"]


def built_ins(kind, *but):
    return sorted(
        n for n, entry in registry.entries(kind).items() if isinstance(entry.target, str) and n not in but
    )


def quick(kind, name):
    """A choice that trains for a moment only."""
    fields = registry.entries(kind)[name].options.model_fields
    brief = {"steps": 12, "pilot_requests": 2000, "calibration_requests": 2000}
    return {"type": name} | {key: value for key, value in brief.items() if key in fields}


def drawn(seed, money=1):
    draw = random.Random(seed)

    def some(chance, **options):
        return {key: value for key, value in options.items() if draw.random() < chance}

    def group():
        rule = draw.choice(built_ins("bidder", "frozen", "balanced") * 3 + ["balanced"])
        objective = getattr(registry.entries("bidder")[rule].options, "objective", None) or draw.choice(
            ["utility", "value"]
        )
        value = draw.choice(
            [
                2 * money,
                {"dist": "uniform", "low": 0, "high": 4 * money},
                {"dist": "lognormal", "mean": 2 * money, "sd": money},
            ]
        )
        if isinstance(value, dict):
            value |= some(0.5, per="request")
        target = draw.choice([{}, {"target_roas": 1.5}, {"target_cpa": money}, {"target_cpc": 0.25 * money}])
        spec = {"count": draw.randint(1, 3), "objective": objective, "value": value}
        spec |= {"bidder": {"type": rule, "multiplier": 0.75} if rule == "fixed" else rule}
        spec |= (target if objective == "value" else {}) | some(
            0.7, daily_budget=draw.choice([1, 4, 40]) * money
        )
        spec |= some(
            0.15,
            reacts_every=2,
            value_noise=0.2,
            entry={"per_day": 1},
            exit={"daily_chance": 0.3},
            quality=0.5,
        )
        spec |= some(0.2 * ("daily_budget" in spec), budget_response={"elasticity": 1})
        return spec | some(0.15 * (rule not in ("fixed", "truthful")), multipliers="per_segment")

    kind = draw.choice(["slots", "slots", "joint", "feed"])
    slot_mechanisms = built_ins("mechanism", *FEED_MECHANISMS)
    name = draw.choice((FEED_MECHANISMS if kind == "feed" else slot_mechanisms) * 5 + built_ins("mechanism"))
    mechanism = quick("mechanism", name)
    fields = registry.entries("mechanism")[name].options.model_fields
    levers = some(0.3, reserve=0.125 * money, squashing=0.5, boosts={"a": 1.5}, retrain_every_days=1)
    model = draw.choice(["oracle"] * 24 + built_ins("prediction", "logged"))
    scenario = {
        "seed": seed,
        "warmup_days": draw.randint(0, 1),
        "days": 2,
        "rounds_per_day": draw.choice([1, 3]),
        "replications": 1,
        "traffic": {"requests_per_day": 200}
        | some(0.3, profile="daily", weekly=[1, 2, 1, 1, 1, 0, 1], shock={"sd": 0.2}, candidates=3),
        "page": {"slots": [1, 0.7, 0.4, 0.2][: draw.randint(1 + (kind == "feed"), 4)]},
        "users": {
            "count": 50,
            "profiles": 8,
            "response": {"type": draw.choice(["constant", "structural"]), "ctr": 0.3, "cvr": 0.3},
        }
        | some(
            0.25,
            conversion_delay={"mean_days": 0.5, "max_days": 2},
            conversion_shock={"sd": 0.2},
            fatigue={"clicks": 0.05, "visits": 0.02},
        ),
        "prediction": quick("prediction", model)
        | some(0.2, cvr_bias=1.25)
        | some(0.3 * (model != "oracle"), retrain={"every_days": 1}),
        "advertisers": {"a": group(), "b": group()},
        "mechanism": mechanism | {key: value for key, value in levers.items() if key in fields},
    } | some(0.2, schedule=[{"day": 1, "set": {"advertisers.a.count": 4}}])
    if kind == "feed":
        scenario["page"]["feed"] = {"organic_gmv": money}
    if kind == "joint":
        scenario["advertisers"]["a"]["role"], scenario["advertisers"]["b"]["role"] = "retailer", "brand"
        scenario["bundles"] = {"type": draw.choice(["all", "uniform_count", "formed"])} | some(0.4, solo=True)
    return scenario


@pytest.mark.parametrize("seed", range(int(os.environ.get("AUCTIONLAB_TEST_SCENARIOS", 24))))
def test_a_drawn_scenario_keeps_what_is_always_true(seed, tmp_path):
    try:
        scenario = auctionlab.load_scenario(drawn(seed), {"variants": {"same": {}}})
    except auctionlab.InputError as refusal:
        assert str(refusal).startswith(
            ("mechanism", "page.feed", "advertisers.a.bidder", "advertisers.b.bidder")
        )
        return

    results = auctionlab.run(scenario, out=tmp_path, log=True, jobs=1)
    days = results.advertiser_days.query("arm == 'baseline'")
    log = pd.read_parquet(tmp_path / "logs" / "baseline.parquet")
    shown = log[log.position.notna()]
    assert (shown.price * shown.clicked).sum() == pytest.approx(days.spend.sum(), rel=1e-12)
    assert log.clicked.sum() == shown.clicked.sum() == days.clicks.sum()
    assert shown.price.between(0, shown.bid).all()
    assert not (days.spend > days.budget).any()
    assert (results.effects["mean"].fillna(0) == 0).all(), results.effects

    def books(block_size):
        market = auctionlab.Market(scenario)
        market.block_size = block_size
        market.run_until(2)
        return [(day.books, day.organic_gmv) for day in market.days]

    np.testing.assert_equal(books(1), books(None))

    scaled = auctionlab.run(drawn(seed, 1024), jobs=1).advertiser_days
    scaled[MONEY_COLUMNS] /= 1024
    assert_frame_equal(scaled, days, rtol=1e-12)

    experiment = {"variants": {"v": {"page.slots.0": 0.9}}, "experiment": {"days": [1], "trials": 2}}
    assert auctionlab.plan(scenario, experiment, jobs=1).summary["designs"]["user_split"]["by_days"]
