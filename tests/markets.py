"""Small markets, and comparisons with known answers."""

import pytest
from scipy.stats import t as student

import auctionlab
from auctionlab.scenarios.changes import with_changes


def uniform(high=1.0, low=0.0):
    return {"dist": "uniform", "low": low, "high": high, "per": "request"}


def textbook(changes=None):
    """One slot, second price, CTR = CVR = 1, and two truthful bidders with values U[0, 1] per request."""
    scenario = {
        "warmup_days": 0,
        "days": 2,
        "rounds_per_day": 2,
        "replications": 8,
        "traffic": {"requests_per_day": 40_000},
        "users": {"response": "constant"},
        "prediction": "oracle",
        "advertisers": {"bidders": {"count": 2, "bidder": "truthful", "value": uniform()}},
        "mechanism": "vcg",
    }
    return with_changes(scenario, changes or {})


def adapting(changes=None):
    """The textbook market with the default bidders, and time for them to learn."""
    learning = {
        "days": 20,
        "rounds_per_day": 24,
        "replications": 3,
        "traffic.requests_per_day": 12_000,
        "advertisers.bidders.bidder": None,
    }
    return with_changes(textbook(learning), changes or {})


def mixed(changes=None):
    """A small market with both kinds of advertiser, budgets that bind, and users who differ."""
    budget = {"dist": "uniform", "low": 20, "high": 120}
    value = {"dist": "lognormal", "mean": 4, "sd": 1.5}
    scenario = {
        "warmup_days": 1,
        "days": 2,
        "rounds_per_day": 6,
        "replications": 2,
        "traffic": {"requests_per_day": 3000, "profile": "daily"},
        "page": {"slots": [1, 0.6, 0.3]},
        "users": {"count": 500, "profiles": 64, "response": {"type": "structural", "ctr": 0.1, "cvr": 0.2}},
        "prediction": "oracle",
        "advertisers": {
            "shops": {"count": 4, "value": value, "daily_budget": budget},
            "autos": {
                "count": 4,
                "objective": "value",
                "value": value,
                "target_roas": 1.5,
                "daily_budget": budget,
            },
        },
        "mechanism": {"type": "gsp", "reserve": 0.05},
    }
    return with_changes(scenario, changes or {})


def run(scenario):
    return auctionlab.run(scenario, jobs=1)


def arms(scenario):
    return run(scenario).summary["arms"]


def assert_sampled(estimate, expected, replications=8):
    """Within four standard errors, which must be small enough for a wrong market to miss."""
    error = (estimate["high"] - estimate["mean"]) / student.ppf(0.975, replications - 1)
    assert error < 0.01 * abs(expected)
    assert estimate["mean"] == pytest.approx(expected, abs=4 * error + 5e-5 * abs(expected))
