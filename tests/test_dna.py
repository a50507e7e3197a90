"""DNA and its tuned baselines, and through them what all learned mechanisms share."""

import numpy as np
import pytest
import torch
from markets import adapting, arms, mixed, run, textbook, uniform
from safetensors.numpy import load_file, save_file

import auctionlab
from auctionlab.mechanisms.dna import Dna
from auctionlab.mechanisms.dna_network import neural_sort
from auctionlab.mechanisms.min_max import corners, level_at, x_reaching
from auctionlab.scenarios.changes import with_changes
from auctionlab.simulator.policy import Policy
from auctionlab.studies.frontiers import gain_at_equal_revenue

QUICK = {"type": "dna", "steps": 40}
UNEQUAL = {name: {"bidder": "truthful", "value": uniform(high)} for name, high in (("a", 1), ("b", 2))}


def policy_of(scenario):
    return Policy.founding(auctionlab.load_scenario(scenario))


def cleared(policy, requests=500):
    auctions, bids = policy.pilot().draw(requests, -1)
    return policy.mechanism.clear(auctions, bids)


@pytest.mark.parametrize(("changes", "optimum"), [({}, 5 / 12), ({"advertisers": UNEQUAL}, 31 / 48)])
def test_dna_earns_the_optimal_revenue(changes, optimum):
    revenue = arms(textbook(changes | {"mechanism": {"type": "dna", "steps": 300}}))["baseline"]["metrics"]
    assert 0.98 < revenue["revenue"]["mean"] / optimum < 1.005


@pytest.mark.parametrize("mechanism", ["ugsp", "squashed_gsp", {"type": "dna", "steps": 300}])
def test_a_weight_on_clicks_lowers_the_reserve_as_theory_says(mechanism):
    """With w a click the best reserve is (1 − w) / 2, and a sale fails with its square as the chance."""
    outcome = cleared(policy_of(textbook({"mechanism": mechanism, "objective.clicks": 0.4})), 20_000)
    assert (outcome.winners < 0).mean() ** 0.5 == pytest.approx(0.3, abs=0.04)


def test_ugsp_with_given_weights_by_hand():
    """Scores are 0.5 × bid + 2 × 0.5 + 4 × 0.25 for bids of 10, 4 and 2: the last is under the reserve."""
    changes = {
        "users.response": {"type": "constant", "ctr": 0.5, "cvr": 0.25},
        "page.slots": [1, 0.5, 0.2],
        "advertisers.bidders": {"count": 3, "bidder": "truthful", "value": [40, 16, 8]},
        "mechanism": {"type": "ugsp", "reserve": 3, "pctr_weight": 2, "pcvr_weight": 4},
    }
    outcome = cleared(policy_of(textbook(changes)), 1)
    assert (outcome.winners[:, 0].tolist(), outcome.prices[0, :, 0].tolist()) == ([0, 1, -1], [4, 3, 0])


def test_max_min_inverts_min_max():
    draws = np.random.default_rng(0)
    for _ in range(200):
        slopes = np.exp(draws.normal(size=(5, 20))).astype(np.float32)
        intercepts, x = draws.normal(size=(5, 20)).astype(np.float32), np.float32(draws.uniform(0, 3))
        level, line = level_at(slopes, intercepts, x)
        assert level == (slopes * x + intercepts).max(axis=1).min()
        assert x_reaching(slopes, intercepts, np.float32(level)) == (pytest.approx(x, abs=1e-5), line)


@pytest.mark.parametrize("shape", [(1, 1), (1, 6), (6, 1), (5, 20)])
def test_corners_trace_the_min_max_wherever_it_is_above_0(shape):
    """Rounded draws give parallel lines, and several that cross in one point."""
    draws, bids = np.random.default_rng(0), np.linspace(0, 30, 601)
    slopes = (draws.integers(1, 9, shape) / 4).astype(np.float32)
    intercepts = draws.normal(-2, 2, (1, 200, *shape)).astype(np.float32)
    intercepts[:, :100] = intercepts[:, :100].round()
    knots, starts = corners(slopes, intercepts, np.full((1, 200), 0.5), np.full((1, 200), 3.0))
    for own, curve in zip(intercepts[0], np.split(knots, starts[0, 1:-1]), strict=True):
        levels = 3 * (slopes * 0.5 * bids[:, None, None] + own).max(axis=2).min(axis=1)
        assert np.interp(bids, *curve.T).clip(min=0) == pytest.approx(levels.clip(min=0), abs=1e-4)


def test_a_cold_neural_sort_is_the_descending_sort():
    chances = neural_sort(torch.tensor([3.0, -1, 4, -5, 2]), 3, 0.01).exp()
    assert chances.round().tolist() == np.eye(5)[[2, 0, 4]].tolist()


@pytest.mark.parametrize("mechanism", [QUICK, {"type": "ugsp", "reserve": 0.1, "pcvr_weight": 0.02}])
def test_the_contract_holds_and_no_value_maximizer_gains(mechanism):
    scenario = mixed({"mechanism": mechanism, "objective": {"clicks": 0.2, "orders": 1, "gmv": 0.1}})
    auctionlab.check_mechanism(mechanism["type"], mechanism, scenario)
    found = auctionlab.audit(scenario, auctions=200, jobs=1).summary["arms"]["baseline"]
    faults = ("psi_price", "psi_value", "ir_violation_rate", "monotonicity_violation_rate")
    assert [found[name] for name in faults] == [0] * 4
    assert found["regret"] > 0


def test_scaling_all_money_scales_dnas_prices_and_nothing_else():
    def outcome(money):
        changes = {"advertisers.bidders.value": uniform(money), "objective.clicks": money / 4}
        return cleared(policy_of(textbook(changes | {"mechanism": QUICK})))

    small, large = outcome(1), outcome(1024)
    assert np.array_equal(small.winners, large.winners)
    assert np.array_equal(1024 * small.prices, large.prices)


def test_training_is_cached_by_content(monkeypatch):
    trainings, learn = [], Dna.learn
    monkeypatch.setattr(Dna, "learn", lambda *given: trainings.append(1) or learn(*given))
    scenario = textbook({"mechanism": {"type": "dna", "steps": 3}})
    for changes, so_far in [
        ({}, 1),
        ({"name": "renamed", "days": 9}, 1),
        ({"advertisers.bidders.value.high": 3}, 2),
        ({"objective.gmv": 1}, 3),
    ]:
        policy_of(with_changes(scenario, changes))
        assert len(trainings) == so_far


def test_a_saved_mechanism_clears_alike_and_serves_strangers(tmp_path):
    path = tmp_path / "dna.safetensors"
    first = run(mixed({"mechanism": QUICK | {"lines": 7, "save": str(path)}}))
    loading = mixed({"mechanism": {"type": "dna", "load": str(path)}})
    assert run(loading).summary["arms"] == first.summary["arms"]
    strangers = with_changes(loading, {"advertisers.late": {"count": 2, "value": 9}, "seed": 5})
    assert run(strangers).advertisers.query("group == 'late'").spend.min() > 0


def test_a_wrong_file_is_refused_before_any_work(tmp_path):
    path, foreign = str(tmp_path / "dna.safetensors"), str(tmp_path / "other.safetensors")
    policy_of(textbook({"mechanism": QUICK})).mechanism.save(path)
    save_file(load_file(path), foreign)
    for changes, words in [
        ({"mechanism": {"type": "ugsp", "load": path}}, "trained with type: dna"),
        ({"mechanism": {"type": "dna", "load": path, "lines": 3}}, "trained with lines: 20"),
        ({"mechanism": {"type": "dna", "load": path}, "page.slots": [1, 1]}, "fills 1 slots"),
        ({"mechanism": {"type": "dna", "load": foreign}}, "is not a saved mechanism"),
        ({"mechanism": {"type": "dna", "load": path + "x"}}, "does not exist"),
        ({"mechanism": {"type": "dna", "save": foreign}}, "would be overwritten"),
        ({"mechanism": QUICK | {"save": path}, "variants.b": {"objective.gmv": 1}}, "would both write"),
    ]:
        with pytest.raises(auctionlab.InputError, match=words):
            run(textbook(changes))


def test_logged_bids_and_retraining_follow_the_bids():
    """Bids are 2 × U[0, 1] until day 2, and then 4 × U[0, 1]. The best reserve is half of their top."""
    tuned = {"type": "squashed_gsp", "squashing": 1}
    changes = {
        "advertisers.bidders.bidder": {"type": "fixed", "multiplier": 2},
        "schedule": [{"day": 2, "set": {"advertisers.bidders.bidder.multiplier": 4}}],
        "days": 6,
        "replications": 1,
        "mechanism": tuned,
        "variants": {"logged": {"mechanism.bids": "logged"}, "often": {"mechanism.retrain_every_days": 3}},
    }
    results = run(textbook(changes))
    unsold = 1 - results.days.set_index(["arm", "day"]).impressions
    reserves = unsold**0.5 * np.tile([2, 2, 4, 4, 4, 4], 3)
    expected = [0.5] * 6 + [1] * 6 + [1, 1, 1, 2, 2, 2]
    assert reserves.tolist() == pytest.approx(expected, rel=0.1)
    replayed = results.summary["arms"]["often"]["effect"]["revenue"]
    assert replayed["frozen_bids"]["mean"] == pytest.approx(replayed["long_run"]["mean"], abs=0.01)


def test_retraining_dna_as_advertisers_come_and_go_leaves_equal_arms_equal():
    changes = {
        "mechanism": {"type": "dna", "steps": 8, "retrain_every_days": 1},
        "advertisers.shops.entry": {"per_day": 2},
        "advertisers.shops.exit": {"daily_chance": 0.2},
        "replications": 1,
        "variants.same": {},
    }
    effect = arms(mixed(changes))["same"]["effect"]["revenue"]
    assert effect["long_run"]["mean"] == effect["frozen_bids"]["mean"] == 0


def test_utility_maximizers_learn_to_bid_their_values_in_dnas_one_slot():
    changes = {"mechanism": {"type": "dna", "steps": 300}, "days": 4, "replications": 1}
    assert arms(adapting(changes))["baseline"]["metrics"]["bid_ratio"]["mean"] == pytest.approx(1, abs=0.03)


def test_the_gain_at_equal_revenue_by_hand():
    old = np.array([[1, 3.0], [2, 1], [1, 0.5]])
    assert gain_at_equal_revenue(np.array([[1, 4.0], [3, 2]]), old) == pytest.approx([3.5 / 2 - 1])
    assert gain_at_equal_revenue(np.array([[5, 3.0]]), old) == pytest.approx([0.5])
    assert np.isnan(gain_at_equal_revenue(np.array([[0.5, 9]]), old)).all()


def test_a_sweep_of_weights_draws_a_frontier_and_scores_all_arms_alike(tmp_path):
    changes = {
        "mechanism": {"type": "squashed_gsp", "squashing": 1},
        "objective.clicks": 0.1,
        "sweep": {"objective.clicks": [0.5, 1]},
        "variants.plain": {"mechanism": "gsp"},
        "replications": 2,
    }
    results = auctionlab.run(textbook(changes), jobs=1, out=tmp_path)
    line = results.frontier.query("mechanism == 'squashed_gsp'").groupby(["horizon", "clicks_weight"])
    assert line.clicks.mean().tolist() == pytest.approx([1 - 0.45**2, 1 - 0.25**2, 1] * 2, abs=0.03)
    for arm in results.summary["arms"].values():
        revenue, clicks, objective = (arm["metrics"][m]["mean"] for m in ("revenue", "clicks", "objective"))
        assert objective == pytest.approx(revenue + 0.1 * clicks)
    assert "Frontiers" in (tmp_path / "report.html").read_text()
