"""JRegNet: its pages, its contract, and that a short training already earns much at little regret."""

import numpy as np
import pytest
from joint_markets import lively, paper, policy_of
from markets import arms, textbook

from auctionlab.common.errors import InputError
from auctionlab.common.keys import derive_all
from auctionlab.mechanisms.chances import draw_matchings
from auctionlab.scenarios.loader import load_scenario
from auctionlab.studies.audit import audit_policy
from auctionlab.studies.checks import check_mechanism

BRIEF = {"type": "jregnet", "steps": 5, "width": 16}


def cleared(policy, requests=2000):
    auctions, bids = policy.pilot().draw(requests, -1)
    return auctions, bids, policy.mechanism.clear(policy.mechanism.prepare(auctions), bids)


def expected(policy):
    auctions, _, allocation = cleared(policy)
    return allocation.expected(auctions)


@pytest.mark.parametrize("seed", range(4))
def test_drawn_pages_give_each_ad_its_chance_of_each_slot(seed):
    draws, requests = np.random.default_rng(seed), 40_000
    chances = draws.random((5, 3)) ** 3 * (draws.random((5, 3)) < 0.8)
    chances /= max(chances.sum(axis=0).max(), chances.sum(axis=1).max())
    same = np.tile(chances.astype(np.float32), (requests, 1, 1))
    drawn = draw_matchings(same, derive_all(seed, np.arange(requests)))
    held = drawn == np.arange(5)[:, None, None]
    assert held.sum(axis=1).max() == 1
    assert (abs(held.mean(axis=2) - chances) <= 4 * np.sqrt(chances * (1 - chances) / requests)).all()


def test_drawn_pages_keep_the_expected_payments():
    auctions, _, allocation = cleared(policy_of(paper(changes={"mechanism": BRIEF})), 20_000)
    drawn, mean = allocation.pages(auctions).expected(auctions), allocation.expected(auctions)
    gap = (drawn.clicks * drawn.prices).sum(axis=1) - (mean.clicks * mean.prices).sum(axis=1)
    assert gap.std() > 0.01
    assert (abs(gap.mean(axis=1)) < 4 * gap.std(axis=1) / np.sqrt(len(auctions))).all()


def test_only_bundles_on_offer_have_a_chance():
    _, bids, allocation = cleared(policy_of(paper(changes={"mechanism": BRIEF})))
    has_chance = allocation.chances.sum(axis=2).T > 0
    assert np.array_equal(has_chance, allocation.candidates >= 0)
    assert (np.take_along_axis(bids[0], allocation.candidates, 0)[has_chance] > 0).all()
    assert max(allocation.chances.sum(axis=axis).max() for axis in (1, 2)) <= 1 + 1e-6


@pytest.mark.parametrize(
    ("name", "market"),
    [
        ("jregnet", lively({"traffic.candidates": 9})),
        ("regretnet", None),
        ("iregnet", paper()),
    ],
)
def test_it_keeps_the_contract(name, market):
    check_mechanism(name, BRIEF | {"type": name}, market)


@pytest.mark.parametrize(("name", "ads"), [("jregnet", 15), ("regretnet", 3), ("iregnet", 8)])
def test_the_baselines_set_the_bundles_aside(name, ads):
    sponsors = policy_of(paper(changes={"mechanism": BRIEF | {"type": name}})).catalog.sponsors
    assert sponsors.shape[1] == ads
    assert ((sponsors >= 0).sum(axis=0) == (2 if name == "jregnet" else 1)).all()


def test_the_unit_of_money_scales_prices_and_nothing_else():
    def at(money):
        changes = {f"advertisers.{group}.value.high": money for group in ("retailers", "brands")}
        return expected(policy_of(paper(changes=changes | {"mechanism": BRIEF})))

    small, large = at(1), at(1024)
    assert np.array_equal(small.clicks, large.clicks)
    assert np.array_equal(1024 * small.prices, large.prices)


def test_a_short_training_beats_vcg_at_the_papers_regret():
    """The optimum of this setting is 0.557, and VCG earns 0.521."""
    mechanism = {"type": "jregnet", "steps": 700, "width": 32}
    figures, _ = audit_policy(policy_of(paper(3, 4, [0.7], {"mechanism": mechanism})), 200)
    assert figures["revenue"] > 0.97 * 0.557
    assert 0 < figures["regret"] < 0.001
    assert figures["ir_violation_rate"] == figures["negative_payment_rate"] == 0


def test_a_saved_one_serves_a_larger_market(tmp_path):
    path = str(tmp_path / "net.safetensors")
    trained = policy_of(paper(changes={"mechanism": BRIEF}))
    trained.mechanism.save(path)
    load = {"mechanism": {"type": "jregnet", "load": path}}
    assert np.array_equal(expected(trained).prices, expected(policy_of(paper(changes=load))).prices)
    auctions, _, allocation = cleared(policy_of(paper(6, 8, changes=load)))
    assert allocation.pages(auctions).winners.max() == 6 * 8 - 1


@pytest.mark.parametrize(
    "changes", [{"bundles": {"type": "bernoulli", "p": 0}}, {"advertisers.brands.count": 0}]
)
def test_a_market_with_no_bundles_earns_nothing(changes):
    market = paper(changes=changes | {"mechanism": BRIEF, "replications": 1, "traffic.requests_per_day": 100})
    assert arms(market)["baseline"]["metrics"]["revenue"]["mean"] == 0


def test_too_many_slots_are_refused():
    with pytest.raises(InputError, match="jregnet fills at most 10 slots"):
        load_scenario(textbook({"mechanism": "jregnet", "page.slots": [1] * 11}))
