"""Whole scenarios drawn at random, from every mechanism, bidder, model, page and force."""

import random

from auctionlab.scenarios import bundles, registry


def built_ins(kind, *but):
    entries = registry.entries(kind)
    return sorted(
        name for name, entry in entries.items() if isinstance(entry.target, str) and name not in but
    )


def options_of(kind, name):
    return registry.entries(kind)[name].options


def quick(kind, name, **options):
    """A choice that trains for a moment only, with those of `options` that it takes."""
    options |= {"steps": 12, "pilot_requests": 2000, "calibration_requests": 2000}
    fields = options_of(kind, name).model_fields
    return {"type": name} | {key: value for key, value in options.items() if key in fields}


class Draw(random.Random):
    def some(self, chance, **options):
        return {key: value for key, value in options.items() if self.random() < chance}


def drawn(seed, money=1):
    """Mechanisms take turns, so that a few seeds meet them all. A few scenarios are ones to refuse."""
    draw, mechanisms = Draw(seed), built_ins("mechanism")
    name = mechanisms[seed % len(mechanisms)]
    fitting = ["feed"] if getattr(options_of("mechanism", name), "fills_feeds", False) else ["slots", "joint"]
    page = draw.choice(fitting * 15 + ["slots", "joint", "feed"])
    scenario = {
        "seed": seed,
        "warmup_days": draw.randint(0, 1),
        "days": 2,
        "rounds_per_day": draw.choice([1, 3]),
        "replications": 1,
        "traffic": {"requests_per_day": 200}
        | draw.some(0.3, profile="daily", weekly=[1, 2, 1, 1, 1, 0, 1], shock={"sd": 0.2}, candidates=3),
        "page": {"slots": [1, 0.7, 0.4, 0.2][: draw.randint(1 + (page == "feed"), 4)]},
        "users": _users(draw, page),
        "prediction": _prediction(draw, page),
        "advertisers": {group: _group(draw, money, name) for group in "ab"},
        "mechanism": _mechanism(draw, money, name),
    }
    changes = [{"advertisers.a.count": 4}, {"page.slots.0": 0.8}, {"advertisers.b.value": 3 * money}]
    if scenario["advertisers"]["a"]["bidder"]["type"] == "frozen":  # it lists a multiplier for each member
        del changes[0]
    scenario |= draw.some(0.3, schedule=[{"day": 1, "set": draw.choice(changes)}])
    if page == "feed":
        scenario["page"]["feed"] = {"organic_gmv": money}
    if page == "joint":
        scenario["advertisers"]["a"]["role"], scenario["advertisers"]["b"]["role"] = "retailer", "brand"
        kind = draw.choice(list(bundles.TYPES))
        needs = {"listed": {"pairs": [["a-1", "b"]]}, "bernoulli": {"p": 0.5}}
        scenario["bundles"] = {"type": kind} | needs.get(kind, {}) | draw.some(0.4, solo=True)
    return scenario


def _group(draw, money, mechanism):
    rule = draw.choice(built_ins("bidder", "balanced") * 8 + ["balanced"] * (40 if mechanism == "gsp" else 1))
    objective = options_of("bidder", rule).objective or draw.choice(["utility", "value"])
    count = draw.randint(1, 3)
    uniform = {"dist": "uniform", "low": 0, "high": 4 * money}
    lognormal = {"dist": "lognormal", "mean": 2 * money, "sd": money}
    value = draw.choice([2 * money, uniform, lognormal])
    if isinstance(value, dict):
        value |= draw.some(0.5, per="request")
    group = {"count": count, "objective": objective, "value": value}
    group["bidder"] = quick("bidder", rule, multiplier=0.75, multipliers=[0.5, 1, 1.5][:count])
    if objective == "value":
        group |= draw.choice([{}, {"target_roas": 1.5}, {"target_cpa": money}, {"target_cpc": 0.25 * money}])
    group |= draw.some(0.7, daily_budget=draw.choice([1, 4, 40]) * money)
    group |= draw.some(0.15, reacts_every=2, value_noise=0.2, quality=0.5, required_return=1.5)
    sensitivity = draw.some(0.5, sensitivity=1)
    group |= draw.some(0.15, entry={"per_day": 1} | sensitivity, exit={"daily_chance": 0.3} | sensitivity)
    group |= draw.some(0.2 * ("daily_budget" in group), budget_response={"elasticity": 1})
    return group | draw.some(0.15 * (rule not in ("fixed", "truthful")), multipliers="per_segment")


def _users(draw, page):
    response = {"type": draw.choice(["constant", "structural"] * 15 + ["learned"]), "ctr": 0.3, "cvr": 0.3}
    response |= draw.some(0.15, hidden_cause=0.5) | draw.some(0.15 * (page != "feed"), neighbours=1)
    return {"count": 50, "profiles": 8, "response": response} | draw.some(
        0.25,
        conversion_delay={"mean_days": 0.5, "max_days": 2},
        conversion_shock={"sd": 0.2},
        fatigue={"clicks": 0.05, "visits": 0.02},
    )


def _prediction(draw, page):
    model = draw.choice(["oracle"] * 24 + built_ins("prediction", "logged"))
    errors = draw.some(0.2, cvr_bias=1.25) | draw.some(0.2 * (page != "feed"), ctr_noise=0.3)
    return quick("prediction", model, **errors, **draw.some(0.3, retrain={"every_days": 1}, history=3))


def _mechanism(draw, money, name):
    levers = draw.some(0.3, reserve=0.125 * money, squashing=0.5, boosts={"a": 1.5}, retrain_every_days=1)
    levers |= draw.some(
        0.15,
        segment_reserves={1: 0.25 * money},
        advertiser_reserves={"b": 0.25 * money},
        quality_floor=0.2,
        bids="logged",
        prior="bids",
    )
    return quick("mechanism", name, **levers)
