"""Calibration recovers what a log hides, and says so when it cannot."""

import shutil

import numpy as np
import pandas as pd
import pytest
from foreign_log import RESERVE, SLOTS, foreign_log

import auctionlab
from auctionlab import InputError
from auctionlab.simulator.ledger import SPEND
from auctionlab.studies.calibration.traffic import day_shock

FEATURES = ["device", "topic_id"]
HOSTILE = "<script>x</script>\n$a$.b"
QUICK = {"days": 4, "warmup_days": 3, "replications": 1}


def long_run(results, arm="baseline"):
    return results.summary["arms"][arm]["metrics"]["revenue"]["mean"]


def paid(log):
    return (log.price * log.clicked).sum() / log.request_id.nunique()


@pytest.fixture(scope="module")
def log():
    log = foreign_log(daily_requests=5000, budgeted=4)
    names = log.advertiser_id.cat.rename_categories({"00002": HOSTILE})
    return log.assign(
        advertiser_id=names, account="a" + log.user_id.astype(str), cost=log.price * log.clicked
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory, log):
    folder = tmp_path_factory.mktemp("fit")
    auctionlab.calibrate(log, out=folder, replay=True)
    return folder


@pytest.fixture(scope="module")
def fit(folder):
    return auctionlab.load_results(folder)


def test_the_simulators_hidden_parameters_are_recovered(tmp_path):
    hidden = {
        "days": 10,
        "warmup_days": 6,
        "replications": 1,
        "traffic": {"requests_per_day": 8000, "profile": "daily", "candidates": 5},
        "page": {"slots": [1, 0.5]},
        "users": {"count": 5000, "response": {"type": "structural", "ctr": 0.25, "cvr": 0.2}},
        "prediction": "oracle",
        "advertisers": {"shops": {"count": 8, "value": [8, 9, 10, 11, 12, 13, 14, 15]}},
        "mechanism": {"type": "gsp", "reserve": 0.3},
    }
    what_if = {"variants": {"reserve": {"mechanism.reserve": 2.2}}}
    truth = auctionlab.run(hidden | what_if, out=tmp_path / "truth", log=True, jobs=1)
    features = ["ad_id", "segment", *(f"user_feature_{index}" for index in range(6))]
    unseen = [*features, "conversion_value"]
    fit = auctionlab.calibrate(tmp_path / "truth/logs/baseline.parquet", out=tmp_path / "fit", ignore=unseen)
    fitted = auctionlab.run(tmp_path / "fit/scenario.yaml", what_if | {"days": 10, "replications": 1}, jobs=1)

    assert fit.summary["verdict"] == "good"
    assert long_run(fitted) == pytest.approx(long_run(truth), rel=0.03)
    assert fit.scenario["page"]["slots"] == pytest.approx([1, 0.5], rel=0.05)
    true_effect, effect = (r.summary["arms"]["reserve"]["effect"]["revenue"] for r in (truth, fitted))
    assert effect["long_run"]["mean"] == pytest.approx(true_effect["long_run"]["mean"], rel=0.25)
    assert true_effect["frozen_bids"]["mean"] != pytest.approx(true_effect["long_run"]["mean"], rel=0.25)
    assert fit.advertisers.value.tolist() == pytest.approx(range(8, 16), rel=0.12)
    assert fit.advertisers.value.mean() > 1.1 * fit.advertisers.bid_per_conversion.mean()
    assert fit.advertisers.get("daily_budget") is None
    assert fit.scenario["mechanism"]["reserve"] == 0.3
    assert fit.scenario["users"]["count"] == pytest.approx(5000, rel=0.03)
    assert fit.scenario["users"]["activity_ratio"] == pytest.approx(10, rel=0.3)
    profile = fit.scenario["traffic"]["profile"]
    assert profile[20] / profile[3] == pytest.approx(17 / 2, rel=0.15)


def test_a_log_from_another_generator_is_fitted(log, fit):
    assert fit.summary["verdict"] == "good"
    assert fit.summary["held_out"]["revenue"]["simulated"] == pytest.approx(paid(log), rel=0.03)
    assert fit.scenario["page"]["slots"] == pytest.approx(SLOTS, rel=0.05)
    assert fit.scenario["mechanism"]["reserve"] == RESERVE
    budgets = fit.advertisers.set_index("advertiser").daily_budget.dropna().to_dict()
    assert budgets == pytest.approx(log.attrs["budgets"], rel=0.02)
    assert fit.summary["log"]["prices_reproduced"] > 0.999
    assert fit.summary["held_out"]["signal"]["ctr"]["found"]


def test_the_held_out_days_never_touch_the_fit(log):
    late = log.timestamp >= "2025-03-16"
    dearer = log.assign(bid=log.bid * (1 + late), price=log.price * (1 + late))
    plain, moved = (auctionlab.calibrate(each, ignore=FEATURES) for each in (log, dearer))
    assert moved.scenario == plain.scenario
    assert moved.files["market.safetensors"] == plain.files["market.safetensors"]
    assert (plain.summary["verdict"], moved.summary["verdict"]) == ("good", "poor")
    assert moved.summary["held_out"]["revenue"]["error"] == pytest.approx(-0.5, abs=0.03)


@pytest.mark.parametrize(
    ("winners", "ignored", "assumed"),
    [
        (True, [], "competition"),
        (True, ["bid"], "bids"),
        (True, ["advertiser_id", "user_id", "account"], "advertisers"),
        (False, ["pctr", "converted", "conversion_value"], "CVR"),
        (False, ["timestamp", "position"], "traffic"),
    ],
)
def test_a_partial_log_is_fitted_and_says_what_was_assumed(log, fit, winners, ignored, assumed):
    partial = auctionlab.calibrate(
        log[log.position.notna()] if winners else log, ignore=[*FEATURES, *ignored]
    )
    assert partial.summary["held_out"]["revenue"]["simulated"] == pytest.approx(paid(log), rel=0.03)
    assert partial.scenario["page"]["slots"] == pytest.approx(SLOTS, rel=0.05)
    assert assumed in partial.summary["assumed"].keys() - fit.summary["assumed"].keys()
    assert f"- {assumed}:" in partial.files["scenario.yaml"].decode().partition("# Assumed:")[2]


def test_a_first_price_bidder_is_found_to_shade_and_a_wrong_mechanism_is_noticed():
    """With two bids uniform on (0, 1/2) each bidder shades by half, so its mean value is 1/2."""
    bids = np.random.default_rng(1).uniform(0, 0.5, (20_000, 2))
    wins = (bids == bids.max(axis=1, keepdims=True)).ravel()
    log = pd.DataFrame(
        {"request_id": np.arange(40_000) // 2, "advertiser_id": ["a", "b"] * 20_000, "bid": bids.ravel()}
    )
    log = log.assign(position=np.where(wins, 1, np.nan), price=log.bid.where(wins))
    fit = auctionlab.calibrate(log, mechanism="first_price")
    assert fit.advertisers.value.tolist() == pytest.approx([0.5, 0.5], rel=0.06)
    assert "--mechanism first_price gives 100%" in " ".join(auctionlab.calibrate(log).summary["warnings"])


def test_winners_that_hide_how_close_the_losers_came_are_never_a_good_fit():
    """Close and distant losers leave one log of winners, and imply different shading."""
    log = foreign_log(4, 4000, 12, mechanism="first_price").drop(columns=FEATURES)
    won = log.position.notna()
    close, distant, winners = (
        auctionlab.calibrate(each, mechanism="first_price")
        for each in (log, log.assign(bid=log.bid.where(won, log.bid / 2)), log[won])
    )
    low, high = (
        (fit.advertisers.value / fit.advertisers.bid_per_conversion).mean() for fit in (close, distant)
    )
    assert high > 1.15 * low
    assert winners.summary["held_out"]["revenue"]["fit"] == "good"
    assert (close.summary["verdict"], winners.summary["verdict"]) == ("good", "unidentified")
    assert auctionlab.calibrate(log[won], ignore=["price"]).summary["verdict"] == "unidentified"


def test_a_table_sets_terms_and_a_value_maximizer_gets_the_target_that_it_met(log):
    table = pd.DataFrame(
        {"name": ["00003", "00004", "gone"], "value": [None, 7.25, 1], "budget": [None, 55, 1]}
    )
    table["objective"] = [None, "utility", None]
    fit = auctionlab.calibrate(log, advertisers=table, objective="value", ignore=FEATURES)
    terms = fit.advertisers.set_index("advertiser")
    free = terms[terms.daily_budget.isna()]
    totals = (
        log[log.timestamp < "2025-03-16"]
        .groupby("advertiser_id")[["cost", "conversion_value"]]
        .sum()
        .loc[free.index]
    )
    assert terms.loc["00004", ["objective", "value", "daily_budget"]].tolist() == ["utility", 7.25, 55]
    assert (free.target_roas * totals.cost).sum() == pytest.approx(totals.conversion_value.sum(), rel=0.05)
    assert "'gone'" in " ".join(fit.summary["warnings"])


def test_random_clicks_are_no_signal():
    draws = np.random.default_rng(2)
    log = pd.DataFrame({"advertiser_id": draws.integers(30, size=6000), "clicked": draws.random(6000) < 0.01})
    assert auctionlab.calibrate(log).summary["verdict"] == "no signal"


def test_day_level_noise_is_what_poisson_leaves():
    draws, expected = np.random.default_rng(3), np.full(600, 400.0)
    assert day_shock(draws.poisson(expected), expected) is None
    assert day_shock(draws.poisson(expected * draws.lognormal(0, 0.05, 600)), expected) == {
        "sd": pytest.approx(0.05, rel=0.15)
    }


def test_no_user_id_or_outcome_is_used_and_names_stay_text(log, folder, fit):
    remarks = " ".join(fit.summary["remarks"])
    assert "'account' is not used as a feature: it identifies users" in remarks
    assert "'cost' is not used as a feature: it varies only after a click" in remarks
    commonest = int(log.user_id.mode()[0])
    for path in (path for path in folder.rglob("*") if path.is_file()):
        assert b"8123456789000" not in path.read_bytes()
        assert commonest.to_bytes(8, "little") not in path.read_bytes()
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert "<script>" not in page and "&lt;script&gt;" in page


def test_the_scenario_runs_from_anywhere_with_its_advertisers_by_name(log, folder, tmp_path):
    moved = shutil.copytree(folder, tmp_path / "moved")
    variants = {
        "same": {"mechanism.reserve": RESERVE},
        "barred": {"mechanism.advertiser_reserves": {HOSTILE: 1000}},
        "entry": {"advertisers.new": {"count": 6, "value": 40}},
    }
    results = auctionlab.run(
        moved / "scenario.yaml", QUICK | {"variants": variants}, out=tmp_path / "out", jobs=1
    )
    days = results.advertiser_days
    spend = days.groupby(["arm", "advertiser"], observed=True).spend.sum()
    assert set(spend["baseline"].index) == set(log.advertiser_id)
    assert long_run(results, "same") == long_run(results)
    assert spend["barred", HOSTILE] == 0 < spend["baseline", HOSTILE]
    assert spend["entry", "new-1"] > 0 and long_run(results, "entry") > 1.1 * long_run(results)
    assert not (days.spend > days.budget).any()


class Pages(list):
    def see(self, served):
        winners, requests = served.outcome.winners, np.arange(len(served.auctions))
        owners = served.auctions.sponsors[0][winners, requests]
        shown = (winners >= 0).T
        names = np.array(served.auctions.catalog.names)[owners.T[shown]]
        self.append(pd.DataFrame({"name": names, "price": served.outcome.prices[0].T[shown]}))


@pytest.mark.parametrize("mechanism", ["gsp", "first_price"])
def test_frozen_bids_replay_the_logs_own_pages_under_any_mechanism(log, folder, mechanism):
    changes = {"mechanism.type": mechanism, "advertisers.utility_budgeted.daily_budget": None}
    market = auctionlab.Market(auctionlab.load_scenario(folder / "replay-frozen.yaml", changes))
    market.observers.append(pages := Pages())
    market.run_until(2)
    replayed = pd.concat(pages)
    logged = log[log.position.notna() & (log.timestamp < "2025-03-12")].sort_values(
        ["request_id", "position"]
    )
    assert replayed.name.tolist() == logged.advertiser_id.tolist()
    assert replayed.price.to_numpy() == pytest.approx(
        logged.price if mechanism == "gsp" else logged.bid, abs=1e-4
    )


def test_bids_adapt_in_the_other_replay(log, folder):
    first_price = QUICK | {"variants": {"first": {"mechanism.type": "first_price"}}}
    results = auctionlab.run(folder / "replay.yaml", first_price, jobs=1)
    effect = results.summary["arms"]["first"]["effect"]["revenue"]
    assert effect["long_run"]["mean"] < effect["frozen_bids"]["mean"] - 0.1


@pytest.mark.parametrize("name", ["scenario.yaml", "replay.yaml"])
def test_block_size_never_changes_a_fitted_market(folder, name):
    spend = []
    for size in (7, None):
        market = auctionlab.Market(auctionlab.load_scenario(folder / name, {"warmup_days": 0}))
        market.block_size = size
        market.run_until(1)
        spend.append(market.days[0].books[:, SPEND].tolist())
    assert spend[0] == spend[1] and sum(spend[0]) > 0


@pytest.mark.parametrize(
    ("name", "changes", "cause"),
    [
        ("scenario.yaml", {"prediction": "esmm"}, "prediction: logged"),
        ("scenario.yaml", {"traffic.candidates": 3}, "settle traffic.candidates"),
        ("scenario.yaml", {"users.response.ctr": 0.5}, "whole from its file"),
        ("scenario.yaml", {"users.response.file": "lost.safetensors"}, "is missing"),
        ("scenario.yaml", {"users.response.file": "report.html"}, "not a whole file"),
        ("scenario.yaml", {"advertisers.utility.names.0": "typo"}, "no advertiser 'typo'"),
        ("replay.yaml", {"traffic.requests_per_day": 5}, "settle traffic.requests_per_day"),
    ],
)
def test_what_a_fitted_market_cannot_do_is_refused_by_name(folder, name, changes, cause):
    with pytest.raises(InputError, match=cause):
        auctionlab.load_scenario(folder / name, changes)


def test_a_scenario_that_calibrate_did_not_write_is_not_overwritten(log, tmp_path):
    (tmp_path / "scenario.yaml").write_text("mine")
    with pytest.raises(InputError, match="would be overwritten"):
        auctionlab.calibrate(log, out=tmp_path)


def test_a_low_position_on_a_strong_page_is_not_taken_for_a_good_position():
    """Keen users lift every ad's CTR, so at one noisy pCTR an ad lower down has the keener user."""
    draws, pages = np.random.default_rng(4), 300_000
    ctr = 0.15 * draws.lognormal(0, 0.5, (pages, 1)) * np.ones(2)
    pctr = -np.sort(-(ctr * draws.lognormal(0, 0.3, ctr.shape)).clip(max=1))
    clicked = draws.random(ctr.shape) < ctr * [1, 0.5]
    log = {"request_id": np.arange(2 * pages) // 2, "position": [1, 2] * pages}
    fit = auctionlab.calibrate(pd.DataFrame(log | {"pctr": pctr.ravel(), "clicked": clicked.ravel()}))
    assert fit.scenario["page"]["slots"] == pytest.approx([1, 0.5], rel=0.05)
