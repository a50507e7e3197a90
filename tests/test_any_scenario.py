"""Whole scenarios drawn at random: each is refused by name, or keeps what is always true.

AUCTIONLAB_TEST_SCENARIOS=500 draws more of them.
"""

import os
from itertools import product

import numpy as np
import pandas as pd
import pytest
from drawn_scenarios import built_ins, drawn
from pandas.testing import assert_frame_equal

import auctionlab
from auctionlab.mechanisms import tuned
from auctionlab.scenarios import bundles

MONEY_COLUMNS = ["spend", "value", "budget", "realized_value", "gmv"]


def test_the_draws_reach_every_mechanism_with_every_bidder_page_and_force():
    forces = {
        "traffic": {"profile", "weekly", "shock", "candidates"},
        "users": {"conversion_delay", "conversion_shock", "fatigue"},
        "prediction": {"retrain"},
        "group": {"entry", "exit", "budget_response", "value_noise", "reacts_every", "multipliers"},
    }
    met = set()
    for scenario in map(drawn, range(20_000)):
        parts = scenario | {"group": scenario["advertisers"]["a"]}
        names = [key for part, keys in forces.items() for key in keys & parts[part].keys()]
        names += [*scenario, *scenario["page"], parts["group"]["bidder"]["type"]]
        met |= set(product([scenario["mechanism"]["type"]], names))
        met |= {(part, scenario[part]["type"]) for part in ("bundles", "prediction") if part in scenario}
    every = set().union(*forces.values(), built_ins("bidder"), ["schedule", "bundles", "feed"])
    assert met >= set(product(built_ins("mechanism"), every))
    assert met >= set(product(["bundles"], bundles.TYPES))
    assert met >= set(product(["prediction"], built_ins("prediction", "logged")))


@pytest.mark.parametrize("seed", range(int(os.environ.get("AUCTIONLAB_TEST_SCENARIOS", 24))))
def test_a_drawn_scenario_keeps_what_is_always_true(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(tuned, "_MOST_REQUESTS", 1000)
    monkeypatch.setattr(tuned, "_GENERATIONS", 3)
    try:
        scenario = auctionlab.load_scenario(drawn(seed), {"variants": {"same": {}}})
    except auctionlab.InputError as refusal:
        assert str(refusal).startswith(
            ("mechanism", "page.feed", "advertisers.a.bidder", "advertisers.b.bidder")
        )
        assert drawn(seed)["mechanism"]["type"] in str(refusal)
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
    designs = auctionlab.plan(scenario, experiment, jobs=1).summary["designs"]
    needs_slot_prices = any(group.rule.type == "balanced" for group in scenario.advertisers.values())
    assert bool(designs["user_split"]["by_days"]) != needs_slot_prices
    assert designs["budget_split"]["by_days"]
    assert all(bool(design["by_days"]) != bool(design.get("cannot_run")) for design in designs.values())
