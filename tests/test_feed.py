"""Feed pages, the list model, MIAA and its baselines."""

import numpy as np
import pytest
from markets import arms, assert_sampled, mixed, run, textbook, uniform

import auctionlab
from auctionlab.mechanisms.counterfactual import Counterfactual
from auctionlab.prediction import list_model
from auctionlab.simulator.feed import Pages
from auctionlab.simulator.policy import Policy
from auctionlab.simulator.traits import CLICKINESS, PRODUCT
from auctionlab.studies.list_scores import list_model_tables

MIAA = {"type": "miaa", "steps": 250}
TRUTHFUL = ["score_weighted_vcg", "ias", "optimal", MIAA]
MECHANISMS = ["fixed_position", "dynamic_position", *TRUTHFUL]
NO_CONTEXT = {"organic_gmv": 4, "similarity": 0, "contrast": 0, "ad_drag": 0}
SMALL = {"prediction": "oracle", "users.profiles": 128, "variants": {}, "traffic.requests_per_day": 4000}


def paper(changes=None):
    return auctionlab.load_scenario("paper-miaa", SMALL | (changes or {}))


def by_name(mechanism):
    return mechanism if isinstance(mechanism, str) else mechanism["type"]


def sample(mechanism, changes=None, requests=400):
    policy = Policy.founding(paper({"mechanism": mechanism} | (changes or {})))
    return policy, *policy.pilot().draw(requests, -1)


def test_an_items_true_ctr_by_hand():
    world = Policy.founding(paper()).world
    rates = world.page_rates(Pages(np.array([5]), np.array([1]), np.array([1])))[0]
    organic = world.organic_traits[:, 5]
    items = [organic[0], world.candidate_traits[1, 5], *organic[1:]]
    own = [world.organic_ctr[0, 5], world.ctr[1, 5], *world.organic_ctr[1:, 5]]
    for i, (slot, drag) in enumerate([(1, 1), (0.8, 1), (0.65, 0.95), (0.55, 0.95)]):
        pull = sum(
            0.5 ** (abs(i - j) - 1)
            * (0.3 * other[PRODUCT] @ items[i][PRODUCT] + 0.15 * (other - items[i])[CLICKINESS])
            for j, other in enumerate(items)
            if j != i
        )
        assert rates[i] == pytest.approx(own[i] * slot * drag * np.exp(-pull), rel=1e-5)
    assert world.ad_rates[1, 1, 5] == pytest.approx(rates[1])


def test_organic_gmv_counts_in_the_long_run_and_in_replays():
    """The one organic item keeps its whole CTR, or half of it below the ad. The ad sells nothing."""
    changes = {
        "page": {"slots": [1, 0.5], "feed": NO_CONTEXT},
        "users": {"response": "constant", "profiles": 1},
        "advertisers.bidders.order_value": 0,
        "mechanism": "fixed_position",
        "variants": {"top": {"mechanism.position": 1}, "no_ad": {"mechanism.reserve": 9}},
    }
    ctr = Policy.founding(auctionlab.load_scenario(textbook(changes))).world.organic_ctr.item()
    found = arms(textbook(changes))
    assert found["baseline"]["metrics"]["gmv"]["mean"] == pytest.approx(4 * ctr)
    assert_sampled(found["baseline"]["metrics"]["revenue"], 1 / 6)
    for arm, effect in (("top", -0.5), ("no_ad", 0)):
        for horizon in ("long_run", "frozen_bids"):
            assert found[arm]["effect"]["gmv"][horizon]["mean"] == pytest.approx(effect, abs=1e-6)


@pytest.mark.parametrize("mechanism", TRUTHFUL, ids=by_name)
def test_with_no_context_and_no_gmv_each_truthful_mechanism_is_myersons(mechanism):
    changes = {"page": {"slots": [1, 0.5], "feed": NO_CONTEXT}, "mechanism": mechanism, "users.profiles": 8}
    revenue = arms(textbook(changes))["baseline"]["metrics"]["revenue"]["mean"]
    assert revenue == pytest.approx(5 / 12, rel=0.01)


def test_tied_bidders_with_one_known_value_pay_it():
    changes = {"page": {"slots": [1, 0.5], "feed": NO_CONTEXT}, "advertisers.bidders.value": 3}
    results = run(textbook(changes | {"mechanism": "optimal", "replications": 1}))
    assert results.summary["arms"]["baseline"]["metrics"]["revenue"]["mean"] == pytest.approx(3)
    assert results.advertisers.spend.min() / results.advertisers.spend.max() > 0.95


def test_the_optimum_picks_the_list_with_the_most_virtual_value_and_gmv():
    policy, auctions, bids = sample("optimal")
    world, profiles = policy.world, auctions.profiles
    per_click = 2 * bids[0] - 1 + 0.5 * policy.catalog.order_values[auctions.sponsors[0]]
    worth = world.ad_rates[..., profiles] * per_click + 0.5 * world.page_gmv[..., profiles]
    best = np.maximum(worth.max(axis=(0, 1)), 0.5 * world.gmv_without_ad[profiles])
    winners = policy.mechanism.clear(auctions, bids).winners
    taken = (worth * (winners[:, None] == np.arange(2)[:, None])).sum(axis=(0, 1))
    assert np.where(taken, taken, 0.5 * world.gmv_without_ad[profiles]) == pytest.approx(best, rel=1e-3)


def test_miaas_price_is_the_affine_maximizers_with_the_winners_bid_at_zero():
    policy, auctions, bids = sample(MIAA)
    mu, menu = policy.mechanism._parameters(policy.catalog)
    outcome = policy.mechanism.clear(auctions, bids)
    for position, request in zip(*(outcome.winners >= 0).nonzero(), strict=True):
        ad, profile = outcome.winners[position, request], auctions.profiles[request]
        rates, boosts, others = menu.rates[..., profile], menu.boosts[..., profile], np.arange(2) != ad
        pivot = max(0, (mu[:, profile] * bids[0, :, request] * others * rates + boosts).max())
        price = (pivot - boosts[position, ad]) / (mu[ad, profile] * rates[position, ad])
        assert outcome.prices[0, position, request] == pytest.approx(price, abs=1e-4)


def test_miaa_beats_its_baselines_and_nears_the_optimum():
    variants = {by_name(mechanism): {"mechanism": mechanism} for mechanism in MECHANISMS[1:]}
    found = arms(paper({"variants": variants, "traffic.requests_per_day": 200_000, "replications": 1}))
    gains = {name: found[name]["effect"]["objective"]["long_run"]["mean"] for name in variants}
    assert sorted(gains, key=gains.get)[-2:] in (["miaa", "optimal"], ["optimal", "miaa"])
    assert gains["miaa"] == pytest.approx(gains["optimal"], rel=0.1)
    assert min(gains.values()) > 0


@pytest.mark.parametrize("mechanism", MECHANISMS, ids=by_name)
def test_the_contract_and_the_incentives(mechanism):
    options = {} if isinstance(mechanism, str) else mechanism
    auctionlab.check_mechanism(by_name(mechanism), options, paper())
    # IAS is truthful only where CTRs are as separable as it takes them to be.
    scenario = paper({"mechanism": mechanism} | ({"page.feed": NO_CONTEXT} if mechanism == "ias" else {}))
    found = auctionlab.audit(scenario, auctions=500, jobs=1).summary["arms"]
    faults = ("max_regret", "negative_payment_rate", "ir_violation_rate", "monotonicity_violation_rate")
    assert [found["baseline"][name] for name in faults] == [0] * 4


@pytest.mark.parametrize("mechanism", ["dynamic_position", "ias", MIAA | {"steps": 5}], ids=by_name)
def test_clearing_against_the_rivals_alone_changes_no_counterfactual(mechanism):
    policy, auctions, bids = sample(mechanism, {"traffic.candidates": 7})
    short, full = (Counterfactual(policy.mechanism, auctions, bids, bids, own) for own in (True, False))
    entrants, factors = full.entrants(np.ones(41, bool)), np.array([[0.7], [1.3]])
    np.testing.assert_equal(vars(short.at(entrants, factors)), vars(full.at(entrants, factors)))


def test_the_block_size_changes_nothing_with_budgets_and_fatigue():
    changes = {
        "page.feed": {"organic_gmv": uniform(5) | {"per": "advertiser"}},
        "users.fatigue": {"clicks": 0.02},
        "mechanism": MIAA | {"steps": 5},
        "objective.gmv": 0.2,
        "traffic.requests_per_day": 600,
        "advertisers.shops": {"count": 4, "value": 5, "bidder": "truthful", "daily_budget": 3},
    }

    def books(block_size):
        market = auctionlab.Market(auctionlab.load_scenario(mixed(changes)))
        market.block_size = block_size
        market.run_until(1)
        return [(day.books, day.organic_gmv) for day in market.days]

    np.testing.assert_equal(books(1), books(None))


def test_the_list_model_beats_the_pointwise_one(monkeypatch):
    monkeypatch.setattr(list_model, "_STEPS", 400)
    scores = list_model_tables(paper({"prediction": "esmm"}))["list_model"].set_index("model")
    assert scores.auc["truth"] > scores.auc["list"] > scores.auc["pointwise"]
    assert scores.pcoc_error["list"] < 0.6 * scores.pcoc_error["pointwise"]


def test_a_thin_log_does_not_leave_the_list_model_overfitted():
    policy, auctions, bids = sample(
        "dynamic_position", {"prediction": {"type": "esmm", "pilot_requests": 3000}}
    )
    outcome = policy.mechanism.clear(policy.mechanism.prepare(auctions), bids)
    true = policy.world.click_rates(auctions.profiles, outcome.winners)
    assert outcome.clicks.sum() == pytest.approx(true.sum(), rel=0.4)


def test_the_report_shows_where_the_ad_stands(tmp_path):
    auctionlab.run(paper({"replications": 2}), jobs=1, out=tmp_path)
    positions = (
        (tmp_path / "report.html").read_text().partition("Where ads stand")[2].partition("</table>")[0]
    )
    assert [cell.partition("<")[0] for cell in positions.split("<b>")[1:]] == [
        "0.0%",
        "100.0%",
        *["0.0%"] * 3,
    ]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"mechanism": "gsp"}, "gsp fills ad slots"),
        ({"mechanism": "dna"}, "dna fills ad slots"),
        ({"page.feed": None}, "Describe them in page.feed"),
        ({"mechanism.position": 5}, "positions 1 to 4"),
        ({"page.slots": [1]}, "2 to 12 positions"),
        ({"page.feed.organic_gmv.per": "request"}, "drawn once"),
        ({"objective": {"revenue": 0}}, "at least one weight"),
    ],
)
def test_what_cannot_work_is_refused_by_name(changes, words):
    with pytest.raises(auctionlab.InputError, match=words):
        paper(changes)
