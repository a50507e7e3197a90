"""The world's hidden causes and neighbours, and a platform that learns, calibrates and retrains in it."""

import numpy as np
import pytest
from markets import mixed, run, textbook
from pandas.testing import assert_frame_equal
from scipy.stats import multivariate_normal, norm

import auctionlab
from auctionlab.simulator.ledger import CONVERSIONS, IMPRESSIONS, TRUE_CONVERSIONS
from auctionlab.simulator.live_log import ModelRetraining
from auctionlab.simulator.policy import Policy
from auctionlab.simulator.responses import cvr_of_clicks

QUICK = {"type": "esmm", "steps": 90, "batch_size": 256, "learning_rate": 0.03}


def founded(scenario):
    return Policy.founding(auctionlab.load_scenario(scenario))


def learning(prediction=None, changes=None):
    """Three truthful groups with no budgets, and a model that retrains daily."""
    group = {"count": 2, "bidder": "truthful", "value": 4}
    market = {
        "advertisers": {"old": group, "other": group, "poor": group | {"value": 0.1}},
        "traffic.requests_per_day": 40_000,
        "mechanism.reserve": 0,
        "warmup_days": 0,
        "days": 3,
        "replications": 1,
        "prediction": QUICK | {"retrain": {"every_days": 1, "window_days": 1}} | (prediction or {}),
    }
    return auctionlab.load_scenario(mixed(market), changes or {})


def over_truth(policy, table, ads=slice(None)):
    return getattr(policy.catalog, f"p{table}")[ads].sum() / getattr(policy.world, table)[ads].sum()


@pytest.mark.parametrize("strength", [-0.5, 0.3, 0.9])
def test_a_hidden_cause_follows_the_bivariate_normal(strength):
    ctr, cvr = np.array([0.03, 0.5]), np.array([0.05, 0.2])
    pair = multivariate_normal(cov=[[1, strength], [strength, 1]], seed=0, abseps=1e-9)
    assert cvr_of_clicks(ctr, cvr, strength) == pytest.approx(
        pair.cdf(norm.ppf([ctr, cvr]).T) / ctr, rel=1e-3
    )


def test_clicks_convert_more_than_the_unclicked_would_under_a_hidden_cause():
    # With both chances at a half, both happen with the chance 1/4 + arcsin(1/2) / 2π = 1/3.
    response = {"type": "constant", "ctr": 0.5, "cvr": 0.5, "hidden_cause": 0.5}
    results = run(textbook({"users.response": response, "prediction.cvr_bias": 0.75, "replications": 1}))
    assert results.summary["arms"]["baseline"]["metrics"]["conversions"]["mean"] == pytest.approx(
        1 / 3, abs=0.01
    )
    ratios = results.models.query("pages == 'served' and target == 'cvr'").predicted_over_actual
    assert ratios.tolist() == pytest.approx([0.75, 1.5, 1], rel=1e-4)


def test_neighbours_take_clicks_and_the_oracle_allows_for_them():
    response = {"type": "constant", "ctr": 0.2, "neighbours": 0.5}
    policy = founded(textbook({"users.response": response, "page.slots": [1, 0.5]}))
    rates = policy.world.click_rates(np.zeros(2, np.int32), np.array([[0, 0], [1, -1]], np.int32))
    assert rates == pytest.approx(np.array([[0.2 / 1.25, 0.2], [0.1 / 1.5, 0]]))
    assert policy.catalog.pctr == pytest.approx(rates[:, 0].sum() / 1.5, rel=0.005)


def test_injected_bias_and_noise_are_as_named():
    noisy = {"type": "oracle", "ctr_noise": 0.3, "cvr_bias": 0.8, "calibrate": False}
    policy = founded(mixed({"prediction": noisy, "users.profiles": 500, "users.response.ctr": 0.01}))
    errors = policy.catalog.pctr / policy.world.ctr
    assert (errors.mean(), np.log(errors).std()) == pytest.approx((1, 0.3), abs=0.015)
    assert policy.catalog.pcvr == pytest.approx(0.8 * policy.world.cvr)


def test_served_models_are_calibrated_on_winners_and_compared_in_the_report(tmp_path):
    noisy = {"type": "oracle", "ctr_noise": 0.6, "cvr_noise": 0.6}
    variants = {
        "focal": {"prediction.focal": {}},
        "short pilot": {"prediction.pilot_requests": 3000},
        "pal": {"prediction.type": "pal"},
        "noisy": {"prediction": noisy},
        "cursed": {"prediction": noisy | {"calibrate": False}},
        "biased": {"prediction.ctr_bias": 1.2},
        "oracle": {"prediction": "oracle"},
    }
    world = {"users.response.neighbours": 0.1, "users.response.hidden_cause": 0.1, "replications": 1}
    # With few profiles, which of them an ad happens to win would outweigh any calibration.
    world |= {"users.profiles": 1024, "users.count": 50_000, "days": 4}
    scenario = mixed(world | {"prediction": QUICK, "variants": variants})
    results = auctionlab.run(scenario, jobs=1, out=tmp_path)
    served = results.models.query("pages == 'served' and impressions == 'all' and target != 'cvr'")
    ratios = served.pivot(index="arm", columns="target", values="predicted_over_actual")
    assert ratios.drop(["cursed", "biased"]).to_numpy() == pytest.approx(1, abs=0.03)
    assert ratios.loc["biased"].to_numpy() == pytest.approx(1.2, abs=0.03)
    assert ratios.ctcvr["cursed"] > 1.3
    auc = results.models.query("pages == 'random' and impressions == 'clicked'").set_index("arm").auc
    assert auc["oracle"] > auc["baseline"] > auc["short pilot"]
    assert "What each model is worth" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_the_default_model_is_calibrated_for_each_ad_in_a_learned_world_that_varies():
    policy = founded({"page": {"slots": [1, 0.5]}, "advertisers": {"shops": {"count": 6, "value": 1}}})
    world, catalog = policy.world, policy.catalog
    assert min(np.log(world.ctr).std(), np.log(world.cvr).std()) > 0.5
    scores = catalog.pctr * catalog.pcvr
    wins = scores >= np.sort(scores, axis=0)[-2]
    ratios = (scores * wins).sum(axis=1) / (world.ctr * world.cvr * wins).sum(axis=1)
    assert np.average(abs(ratios - 1), weights=wins.sum(axis=1)) < 0.02


def test_a_platform_that_retrains_learns_of_a_change_only_from_its_log():
    market = auctionlab.Market(
        learning(changes={"schedule": [{"day": 0, "set": {"advertisers.old.quality": 1.5}}]})
    )
    market.run_until(1)
    assert over_truth(market.policy, "ctr", [0, 1]) == pytest.approx(1 / 1.5, abs=0.04)
    market.run_until(3)
    assert over_truth(market.policy, "ctr", [0, 1]) == pytest.approx(1, abs=0.06)
    # This ad did not change. It has about 1,600 clicks a day, so four standard errors are 10%.
    assert over_truth(market.policy, "ctr", [3]) == pytest.approx(1, abs=0.1)


def test_a_new_ad_starts_from_its_traits_and_is_then_learned():
    new = {"count": 1, "bidder": "truthful", "value": 20, "quality": 0.5}
    market = auctionlab.Market(learning(changes={"schedule": [{"day": 0, "set": {"advertisers.new": new}}]}))
    market.run_until(1)
    assert over_truth(market.policy, "ctr", [6]) > 1.3
    market.run_until(3)
    assert over_truth(market.policy, "ctr", [6]) == pytest.approx(1, abs=0.08)


def test_late_conversions_are_unseen_and_allowed_for():
    market = auctionlab.Market(learning(changes={"users.conversion_delay": {"mean_days": 2}}))
    market.run_until(1)
    shown, books = market.forces[ModelRetraining].shown(), market.days[0].books
    assert shown.impressions.sum() == books[:, IMPRESSIONS].sum()
    assert shown.conversions.sum() == books[:, CONVERSIONS].sum()
    assert shown.conversions.sum() < 0.3 * books[:, TRUE_CONVERSIONS].sum()
    market.run_until(2)
    assert over_truth(market.policy, "cvr", slice(4)) == pytest.approx(1, abs=0.06)


def test_exploration_shows_ads_that_would_never_win():
    def poor_impressions(share):
        market = auctionlab.Market(learning(changes={"prediction.retrain.explore": share}))
        market.run_until(1)
        return market.days[0].books[4:, IMPRESSIONS].sum() / market.days[0].requests

    # Each of 6 ads stays with the chance 1/2, and the first 3 that stay are shown.
    assert poor_impressions(0) < 0.002
    assert poor_impressions(0.1) == pytest.approx(0.1 * (11 / 16 + 1 / 2) / 2, rel=0.1)


def test_retraining_keeps_equal_arms_equal_at_any_block_size():
    small = {"traffic.requests_per_day": 2000, "days": 2}
    drift = {"schedule": [{"day": 0, "set": {"advertisers.old.quality": 2}}]}
    scenario = learning(
        {"type": "ukd", "history": 3, "steps": 30}, small | drift | {"variants": {"same": {}}}
    )
    results = run(scenario)
    assert results.summary["arms"]["same"]["effect"]["revenue"]["long_run"]["mean"] == 0
    arms = [own.drop(columns="arm").reset_index(drop=True) for _, own in results.models.groupby("arm")]
    assert_frame_equal(*arms, check_exact=True)
    markets = [auctionlab.Market(scenario) for _ in range(2)]
    markets[1].block_size = 37
    for market in markets:
        market.run_until(2)
    assert markets[0].policy.beliefs.launched is not None
    assert np.array_equal(markets[0].days[1].books, markets[1].days[1].books)


@pytest.mark.parametrize("name", ["paper-esmm", "paper-ukd", "paper-clid"])
def test_the_papers_scenarios_run_in_miniature(name):
    small = {"prediction.steps": 8, "replications": 1, "days": 1, "traffic.requests_per_day": 1000}
    scenario = auctionlab.load_scenario(name, small | {"users.profiles": 64})
    kept = {arm: scenario.variants[arm] for arm in (name.removeprefix("paper-"), "oracle")}
    models = run(scenario.model_copy(update={"variants": kept})).models
    assert models.query("arm == 'oracle' and impressions == 'clicked'").error.max() < 1e-3
    assert models.query("arm != 'oracle'").error.min() > 0.05


@pytest.mark.parametrize("key", ["prediction.ctr_bias", "prediction.ctr_noise", "users.response.neighbours"])
def test_a_feed_refuses_what_it_would_ignore(key):
    with pytest.raises(auctionlab.InputError, match=key):
        auctionlab.load_scenario("paper-miaa", {key: 0.5})


def test_a_model_of_your_own_is_calibrated_retrained_and_checked():
    @auctionlab.register("one_rate")
    class OneRate(auctionlab.Predictor):
        factor = 3

        def fit(self, log, seed):
            self.ctr = log.clicks.sum() / (log.impressions @ log.exposure)

        def predict(self, features):
            return np.full(len(features), self.factor * self.ctr), np.full(len(features), 0.5)

    own = {"type": "one_rate", "retrain": {"every_days": 1}}
    served = run(learning(changes={"prediction": own})).models.query("pages == 'served'")
    assert served.predicted_over_actual.iloc[:2].tolist() == pytest.approx([1, 1], abs=0.05)
    OneRate.factor = np.nan
    with pytest.raises(auctionlab.InputError, match="one_rate must predict"):
        run(learning(changes={"prediction": own, "seed": 2}))
