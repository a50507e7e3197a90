"""The incentive audit, against theory and against mechanisms with a known fault."""

import json

import numpy as np
import pytest
from markets import adapting, arms, mixed, textbook, uniform
from typer.testing import CliRunner

import auctionlab
from auctionlab.cli import app
from auctionlab.mechanisms.position import FirstPrice, Gsp

FAULTS = ("ir_violation_rate", "negative_payment_rate", "monotonicity_violation_rate")


def audited(scenario, auctions=2000):
    return auctionlab.audit(scenario, auctions=auctions, jobs=1).summary["arms"]["baseline"]


def three_bidders(mechanism, values=(10, 8, 2)):
    bidders = {"count": 3, "bidder": "truthful", "value": list(values)}
    return textbook({"page.slots": [1, 0.5], "advertisers.bidders": bidders, "mechanism": mechanism})


def test_second_price_is_clean():
    found = audited(textbook({"mechanism.reserve": 0.5}))
    assert found["revenue"] == pytest.approx(5 / 12, abs=0.0015)
    assert [found[name] for name in ("regret", "max_regret", "psi_value", "psi_price", *FAULTS)] == [0] * 7
    assert found["worst_cases"] == {}


def test_first_price_regret_is_the_gap_between_the_two_values():
    """The winner could have bid the loser's value: 1/3 an auction, shared over two sponsors."""
    found = audited(textbook({"mechanism": "first_price"}), 8000)
    error = (found["regret_estimate"]["high"] - found["regret"]) / 1.96
    assert error < 0.002
    assert found["regret"] == pytest.approx(1 / 6, abs=4 * error)
    assert found["psi_price"] == pytest.approx(1 / 2, abs=0.02)
    assert found["ru"] is None


def test_under_gsp_no_value_maximizer_gains_but_a_utility_maximizer_does():
    """The first bidder earns 10 − 8 on top, and (10 − 2) / 2 below."""
    found = audited(three_bidders("gsp"), 5)
    assert (found["psi_value"], found["psi_price"]) == (0, 0)
    assert (found["max_regret"], found["regret"], found["ru"]) == pytest.approx((2, 2 / 3, 2 / 5))
    case = found["worst_cases"]["regret"]
    assert (case["sponsor"], case["before"]["utility"], case["after"]["utility"]) == ("bidders-1", 2, 4)


def test_under_vcg_the_second_value_maximizer_overbids_and_pays_six():
    found = audited(three_bidders("vcg"), 5)
    assert found["regret"] == 0
    assert found["psi_value"] == pytest.approx(0.5 / 1.5)
    case = found["worst_cases"]["extra_clicks"]
    assert (case["sponsor"], case["after"]["clicks"], case["after"]["spend"]) == ("bidders-2", 1, 6)
    assert case["after"]["bid"] >= 10


@pytest.mark.parametrize(("mechanism", "clicks", "price"), [("gsp", 0.5, 2), ("vcg", 1, 6)])
def test_a_per_auction_bidder_finds_that_overbid_in_the_market(mechanism, clicks, price):
    groups = {
        "rivals": {"count": 2, "bidder": "truthful", "value": [10, 2]},
        "second": {"objective": "value", "bidder": "per_auction", "value": 8},
    }
    changes = {"advertisers": groups, "page.slots": [1, 0.5], "mechanism": mechanism, "days": 2}
    second = arms(adapting(changes))["baseline"]["groups"]["second"]
    assert second["value"]["mean"] == pytest.approx(8 * clicks, rel=0.02)
    assert second["spend"]["mean"] / second["value"]["mean"] == pytest.approx(price / 8)


@auctionlab.register("surcharge")
class Surcharge(FirstPrice):
    def clear(self, prepared, bids):
        outcome = super().clear(prepared, bids)
        outcome.prices[outcome.prices > 0.5] *= 1.1
        return outcome


@auctionlab.register("rebate")
class Rebate(Gsp):
    def clear(self, prepared, bids):
        outcome = super().clear(prepared, bids)
        outcome.prices -= 0.5
        return outcome


@auctionlab.register("capped")
class Capped(Gsp):
    def clear(self, prepared, bids):
        return super().clear(prepared, bids * (bids < 1.5))


@auctionlab.register("far_discount")
class FarDiscount(Gsp):
    def clear(self, prepared, bids):
        outcome = super().clear(prepared, bids)
        outcome.prices[auctionlab.winning_bids(outcome.winners, bids) > 1.5] = 0
        return outcome


@auctionlab.register("two_of_a_kind")
class TwoOfAKind(Gsp):
    def clear(self, prepared, bids):
        return auctionlab.Outcome(np.full((1, bids.shape[2]), 7), np.zeros((1, 1, bids.shape[2])))


@pytest.mark.parametrize(
    ("mechanism", "rates"), [("surcharge", (0.75, 0, 0)), ("rebate", (0, 0.75, 0)), ("capped", (0, 0, 1))]
)
def test_a_users_faulty_mechanism_is_measured_and_not_refused(mechanism, rates):
    found = audited(textbook({"mechanism": mechanism}))
    assert [found[name] for name in FAULTS] == pytest.approx(rates, abs=0.05)


def test_the_search_reaches_far_above_a_low_value():
    """Any bid over 1.5 wins for free, so each bidder's regret is 1/2 less its utility of 1/6."""
    assert audited(textbook({"mechanism": "far_discount"}))["regret"] == pytest.approx(1 / 3, abs=0.015)


def test_a_malformed_outcome_is_refused_by_name():
    with pytest.raises(auctionlab.InputError, match="two_of_a_kind broke a rule: a winner is neither"):
        audited(textbook({"mechanism": "two_of_a_kind"}))


def test_both_sides_of_a_bundle_are_audited():
    groups = {
        role: {"count": 2, "role": role, "bidder": "truthful", "value": uniform()}
        for role in ("retailer", "brand")
    }
    scenario = textbook(
        {"advertisers": groups, "bundles": "uniform_count", "variants.gsp": {"mechanism": "gsp"}}
    )
    regret = auctionlab.audit(scenario, auctions=1000, jobs=1).groups.set_index(["arm", "group"]).regret
    assert regret["baseline"].tolist() == [0, 0]
    assert regret["gsp"].min() > 0.01
    assert regret["gsp", "retailer"] == pytest.approx(regret["gsp", "brand"], rel=0.25)


def test_scaling_all_money_scales_regret_and_nothing_else():
    small, large = (
        audited(textbook({"mechanism": "first_price", "advertisers.bidders.value": uniform(high)}), 200)
        for high in (1, 1024)
    )
    assert (large["regret"], large["psi_price"]) == (1024 * small["regret"], small["psi_price"])


def test_the_command_writes_a_report_that_escapes_names_and_loads_again(tmp_path):
    scenario = mixed({"variants": {"<b>vcg</b>": {"mechanism.type": "vcg"}}})
    (tmp_path / "market.yaml").write_text(json.dumps(scenario))
    arguments = ["audit", str(tmp_path / "market.yaml"), "--auctions", "50", "--out", str(tmp_path / "out")]
    result = CliRunner().invoke(app, [*arguments, "--jobs", "1"])
    assert "No misreport helped a utility maximizer" in " ".join(result.stdout.split())
    page = (tmp_path / "out" / "report.html").read_text()
    assert "&lt;b&gt;vcg" in page
    assert "<b>vcg" not in page
    saved = json.loads((tmp_path / "out" / "audit.json").read_text())["arms"]
    assert saved["baseline"]["regret"] > 0 == saved["<b>vcg</b>"]["regret"]
    assert auctionlab.load_results(tmp_path / "out").summary["arms"] == saved
