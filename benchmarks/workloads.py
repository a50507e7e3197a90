"""The markets that `speed.py` times: a plain one at any size, and each choice and force put into it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from joint_auctions import SETTINGS

from auctionlab.scenarios import registry
from auctionlab.scenarios.changes import with_changes
from auctionlab.scenarios.options.feeds import FeedOptions
from auctionlab.scenarios.options.joint import JRegNetOptions

Changes = dict[str, Any]
VALUE = {"dist": "lognormal", "mean": 20, "sd": 6}
GROUP = "advertisers.all."
_SPEND_PER_SLOT = 0.03
"""About what a request earns for each unit of slot factors, where no budget binds."""
_TRAINING_STEPS = 200
"""Enough to time a learned mechanism in the market. `learned_mechanisms` trains them in full."""


@dataclass(frozen=True)
class Size:
    advertisers: int
    per_round: int
    slots: int
    budgets: float
    """Over what advertisers would spend without them."""
    seed: int = 1

    def __str__(self) -> str:
        return (
            f"{self.advertisers:,} advertisers, {self.per_round:,} a round, {self.slots} slots, "
            f"budgets × {self.budgets:.2g}"
        )

    @classmethod
    def drawn(cls, draws: np.random.Generator) -> "Size":
        advertisers, per_round, budgets = np.exp(draws.uniform(*np.log([(2, 100, 0.02), (1e4, 1e6, 20)])))
        slots, seed = draws.integers(1, (11, 2**31)).tolist()
        return cls(round(advertisers), round(per_round), slots, budgets, seed)

    def market(self, changes: Changes | None = None) -> dict[str, Any]:
        """A scenario of paced autobidders under GSP, with at most 30 candidates in a request."""
        slots, daily = [0.8**slot for slot in range(self.slots)], 24 * self.per_round
        budget = self.budgets * _SPEND_PER_SLOT * sum(slots) * daily / self.advertisers
        plain = {
            "seed": self.seed,
            "warmup_days": 0,
            "days": 2,
            "replications": 1,
            "traffic": {"requests_per_day": daily, "candidates": 30},
            "page": {"slots": slots},
            "users": {"response": "structural"},
            "prediction": "oracle",
            "advertisers": {
                "all": {
                    "count": self.advertisers,
                    "objective": "value",
                    "value": VALUE,
                    "daily_budget": {"dist": "uniform", "low": 0.5 * budget, "high": 1.5 * budget},
                }
            },
            "mechanism": {"type": "gsp", "reserve": 0.05},
        }
        return dict(with_changes(plain, changes or {}))


SIZES = {
    "small": Size(2, 100, 1, budgets=20),
    "medium": Size(30, 10_000, 3, budgets=0.7),
    "large": Size(10_000, 30_000, 10, budgets=0.05),
}


def mechanisms(size: Size) -> dict[str, Changes]:
    levers = {"type": "gsp", "squashing": 0.7, "segment_reserves": {1: 0.3}, "boosts": {"all-1": 1.2}}
    cases: dict[str, Changes] = {"gsp with levers": {"mechanism": levers}}
    for name, entry in registry.entries("mechanism").items():
        choice: Changes = {"type": name}
        if "steps" in entry.options.model_fields:
            choice["steps"] = _TRAINING_STEPS
        if issubclass(entry.options, FeedOptions):
            cases[f"feed: {name}"] = _feed(size) | {"mechanism": choice}
            continue
        if not issubclass(entry.options, JRegNetOptions):
            cases[name] = {"mechanism": choice}
        if issubclass(entry.options, JRegNetOptions) or name in ("gsp", "vcg", "myerson"):
            cases[f"bundles: {name}"] = _bundles(size, {"type": "bernoulli", "p": 0.5}) | {
                "mechanism": choice
            }
    return cases


def _feed(size: Size) -> Changes:
    """Every list is tabulated, which limits positions and profiles."""
    slots = [0.8**slot for slot in range(min(size.slots + 1, 6))]
    return {"page": {"slots": slots, "feed": {"organic_gmv": 1}}, "users.profiles": 2048}


def _bundles(size: Size, bundles: Changes) -> Changes:
    """Every pair is a possible ad, so there are as many bundles as the plain market has advertisers."""
    side = {"count": math.ceil(math.sqrt(size.advertisers))}
    group = Size(2 * side["count"], size.per_round, size.slots, size.budgets).market()["advertisers"]["all"]
    groups = {f"{role}s": group | side | {"role": role} for role in ("retailer", "brand")}
    return {"advertisers": groups, "bundles": bundles}


def bidders(size: Size) -> dict[str, Changes]:
    needs = {"fixed": {"multiplier": 0.9}, "frozen": {"multipliers": [0.9] * size.advertisers}}
    cases: dict[str, Changes] = {
        name: {
            GROUP + "bidder": {"type": name, **needs.get(name, {})},
            GROUP + "objective": getattr(entry.options, "objective", None),
        }
        for name, entry in registry.entries("bidder").items()
    }
    group, count = size.market()["advertisers"]["all"], min(size.advertisers, 200)
    for objective in ("value", "utility"):
        part = group | {"count": size.advertisers // count, "objective": objective}
        cases[f"many {objective} groups"] = {"advertisers": {f"group{n}": part for n in range(count)}}
    return cases | {
        "dual per segment": {GROUP + "multipliers": "per_segment"},
        "dual with noisy values": {GROUP + "value_noise": 0.1},
    }


def models(size: Size) -> dict[str, Changes]:
    """What a fitted market alone can name is timed with calibration."""
    predictions = {name: {"prediction": name} for name in registry.entries("prediction") if name != "logged"}
    responses = {
        f"{name} response": {"users.response": name}
        for name in registry.entries("response")
        if name != "fitted"
    }
    return predictions | responses


def forces(size: Size) -> dict[str, Changes]:
    turnover = 0.02
    return {
        "shapes and shocks": {
            "traffic.profile": "daily",
            "traffic.weekly": [1, 1, 1, 1, 1, 0.8, 0.8],
            "traffic.shock": {"sd": 0.1},
            "users.conversion_shock": {"sd": 0.1},
        },
        "conversion delay": {"users.conversion_delay": {"mean_days": 2}},
        "fatigue": {"users.fatigue": {"clicks": 0.002, "visits": 0.002}},
        "entry and exit": {
            GROUP + "entry": {"per_day": turnover * size.advertisers},
            GROUP + "exit": {"daily_chance": turnover},
        },
        "budget response": {GROUP + "budget_response": {"elasticity": 0.5}},
        "a change every day": {
            "schedule": [{"day": day, "set": {"mechanism.reserve": day / 1000}} for day in range(100)],
            "days": 100,
        },
        "values drawn per request": {GROUP + "value.per": "request"},
        "partners formed": _bundles(size, {"type": "formed", "solo": True}),
        "esmm retrained daily": {"prediction": {"type": "esmm", "retrain": {"every_days": 1}}},
        "dna retrained daily": {
            "mechanism": {"type": "dna", "steps": _TRAINING_STEPS, "retrain_every_days": 1}
        },
    }


def studies(size: Size) -> dict[str, tuple[str, Changes]]:
    """Each study's command, and the keys that ask for it."""
    asked = {"variants": {"reserve": {"mechanism.reserve": 0.2}}, "warmup_days": 1, "replications": 2}
    reserves = {"low": 0.1, "high": 0.5}
    return {
        "variant": ("run", asked),
        "sweep": ("run", asked | {"sweep": {"mechanism.reserve": reserves | {"steps": 4}}}),
        "search": ("run", asked | {"search": {"over": {"mechanism.reserve": reserves}, "evaluations": 4}}),
        "robustness": ("run", asked | {"robustness": {"market_draws": 1, "value_shares": []}}),
        "precision": ("run", asked | {"precision": {"half_width": 1e-6, "max_replications": 4}}),
        "audit": ("audit", asked),
        "plan": ("plan", asked | {"experiment": {"days": [2], "trials": 4}}),
    }


def large_market(advertisers: int) -> dict[str, Any]:
    """100 million requests from a million users, with the default models and both kinds of advertiser."""
    budget = {"dist": "lognormal", "mean": 1e6 / advertisers, "sd": 5e5 / advertisers}
    group = {"count": advertisers // 2, "value": VALUE, "daily_budget": budget}
    autobidders = group | {"objective": "value", "target_roas": 1.5}
    return SIZES["medium"].market(
        {
            "days": 10,
            "traffic": {"requests_per_day": 1e7, "candidates": 30, "profile": "daily"},
            "page.slots": [1, 0.6, 0.3],
            "users": {"count": 1_000_000},
            "prediction": "esmm",
            "advertisers": {"shops": group, "autobidders": autobidders},
        }
    )


_TWENTY_CANDIDATES = {"traffic.candidates": "all", "traffic.requests_per_day": 500_000}
LEARNED_MECHANISMS: dict[str, tuple[str, Changes]] = {
    "dna, 20 candidates": ("paper-dna", _TWENTY_CANDIDATES | {"mechanism": "dna"}),
    "miaa, its paper's setting": ("paper-miaa", {"mechanism": "miaa"}),
    "jregnet, setting B": ("joint", SETTINGS["B"] | {"mechanism": "jregnet"}),
    "jregnet, 10 × 10 with 5 slots": ("joint", SETTINGS["large"] | {"mechanism": "jregnet"}),
}
CHOICES: dict[str, Callable[[Size], dict[str, Changes]]] = {
    kind.__name__: kind for kind in (mechanisms, bidders, models, forces)
}
