"""The search for the best setting that keeps a scenario's guardrails."""

import math
from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np

from auctionlab.common.arrays import Array
from auctionlab.common.errors import InputError
from auctionlab.common.keys import generator
from auctionlab.scenarios.changes import changed_live, market_only
from auctionlab.scenarios.problems import ScenarioError
from auctionlab.scenarios.resolved import value_at
from auctionlab.scenarios.schema import BASELINE, Scenario
from auctionlab.scenarios.studies import Changes, Guardrail, Range, Search, arm_name
from auctionlab.studies.arm_runs import run_arms
from auctionlab.studies.estimates import NO_EFFECT, Estimate, bounds, estimate, relative_effect
from auctionlab.studies.runner import Runner
from auctionlab.studies.settling import settling
from auctionlab.studies.summary import long_run_levels

WINNER = "search winner"
_OWN_REPLICATIONS = 1_000_000
"""The search's replications are numbered from here, so the run's own are fresh for its winner."""
_ZOOMS = 3


def search(runner: Runner, scenario: Scenario, aim: Search) -> dict[str, Any]:
    """Spread half the evaluations over all settings, then close in on the best. All share their traffic."""
    base, space = market_only(scenario), _Space(aim, scenario)
    replications = range(_OWN_REPLICATIONS, _OWN_REPLICATIONS + scenario.replications)
    tried: dict[str, dict[str, Any]] = {}
    places: dict[str, Array] = {}
    gains: dict[str, float] = {}  # not relative, so that a baseline of 0 can be beaten
    refusals: list[ScenarioError] = []

    def evaluate(points: Array, title: str) -> None:
        arms = {BASELINE: base}
        for point in points:
            setting = space.setting(point)
            if arm_name(setting) not in places:
                places[arm_name(setting)] = point
                try:
                    arms[arm_name(setting)] = changed_live(base, setting)
                except ScenarioError as error:
                    refusals.append(error)
        if len(arms) == 1:
            return
        runs = run_arms(runner, arms, replications, title)
        before = long_run_levels(base, runs[BASELINE], runs[BASELINE])
        for name in list(arms)[1:]:
            after = long_run_levels(base, runs[BASELINE], runs[name])
            effects = {m: relative_effect(after[m], before[m]) for m in (aim.metric, *aim.guardrails)}
            change = estimate(after[aim.metric] - before[aim.metric])["mean"] or 0
            gains[name] = -change if aim.minimize else change
            tried[name] = {
                "setting": space.setting(places[name]),
                "effects": effects,
                "keeps_guardrails": keeps_guardrails(aim, effects),
                "settled": settling(arms[name], runs[name])["state"] == "settled",
            }

    def merit(name: str) -> tuple[bool, float]:
        """Within the guardrails by the aim, and outside them by how far."""
        point = tried[name]
        if not point["keeps_guardrails"]:
            return False, -sum(
                _breach(rail, point["effects"][metric]) for metric, rail in aim.guardrails.items()
            )
        return True, gains[name]

    opening = space.opening(aim.evaluations)
    evaluate(opening, "Searching")
    if not tried:
        raise InputError(f"search.over: no setting that was tried is valid: {refusals[0]}")
    left = aim.evaluations - len(opening) if space.has_ranges else 0
    reach = 1 / max(1.0, len(opening) ** (1 / len(aim.over)) - 1)
    for zoom in range(_ZOOMS):
        count = math.ceil(left / (_ZOOMS - zoom))
        if count:
            evaluate(
                space.around(places[max(tried, key=merit)], reach, count, zoom), f"Closing in ({zoom + 1})"
            )
            left, reach = left - count, reach * min(0.6, 2 / (count ** (1 / len(aim.over)) + 1))
    best = max(tried, key=merit)
    allowed, gain = merit(best)
    baseline_is_allowed = keeps_guardrails(aim, dict.fromkeys(aim.guardrails, NO_EFFECT))
    return {
        "metric": aim.metric,
        "aim": "minimize" if aim.minimize else "maximize",
        "guardrails": {metric: rail.model_dump() for metric, rail in aim.guardrails.items()},
        "points": list(tried.values()),
        "invalid_settings": len(refusals),
        "best": tried[best] if allowed and (gain > 0 or not baseline_is_allowed) else None,
    }


def keeps_guardrails(aim: Search, effects: Mapping[str, Estimate | None]) -> bool:
    """Whether each effect's whole interval lies within its guardrail."""
    return not any(_breach(rail, effects[metric]) for metric, rail in aim.guardrails.items())


def _breach(rail: Guardrail, effect: Estimate | None) -> float:
    if effect is None or effect["mean"] is None:
        return 0.0
    low, high = bounds(effect)
    return max(0.0, 0 if rail.min is None else rail.min - low, 0 if rail.max is None else high - rail.max)


class _Space:
    """Settings as points of the unit cube."""

    def __init__(self, aim: Search, scenario: Scenario) -> None:
        self.axes = aim.over
        self.is_range = np.array([isinstance(axis, Range) for axis in aim.over.values()])
        self.has_ranges = bool(self.is_range.any())
        self.seed = scenario.seed
        self._whole = {key for key in aim.over if _takes_whole_numbers(scenario, key, aim.over[key])}

    def setting(self, point: Array) -> Changes:
        setting = {}
        for (key, axis), along in zip(self.axes.items(), point.tolist(), strict=True):
            value = (
                axis.at(along, 3)
                if isinstance(axis, Range)
                else axis[min(int(along * len(axis)), len(axis) - 1)]
            )
            setting[key] = round(value) if key in self._whole else value
        return setting

    def opening(self, evaluations: int) -> Array:
        sizes = [len(axis) for axis in self.axes.values() if isinstance(axis, list)]
        if not self.has_ranges and math.prod(sizes) <= evaluations:
            return np.array(list(product(*((np.arange(size) + 0.5) / size for size in sizes))))
        count = max(2, evaluations // 2) if self.has_ranges else evaluations
        return np.linspace(0, 1, count)[:, None] if len(self.axes) == 1 else self._spread(count, 0)

    def around(self, centre: Array, reach: float, count: int, zoom: int) -> Array:
        low, high = (centre - reach).clip(0, 1), (centre + reach).clip(0, 1)
        spread = (
            np.linspace(0, 1, count + 2)[1:-1, None] if len(self.axes) == 1 else self._spread(count, zoom + 1)
        )
        if len(self.axes) == 1 and count % 2:
            spread += 0.25 / (count + 1)  # the middle one would be the centre again
        return np.where(self.is_range, low + (high - low) * spread, centre)

    def _spread(self, count: int, batch: int) -> Array:
        from scipy.stats.qmc import LatinHypercube

        return np.asarray(
            LatinHypercube(len(self.axes), seed=generator(self.seed, "search", batch)).random(count)
        )


def _takes_whole_numbers(scenario: Scenario, key: str, axis: Any) -> bool:
    if not isinstance(axis, Range):
        return False
    try:
        return isinstance(value_at(changed_live(market_only(scenario), {key: axis.low}), key), int)
    except ScenarioError:
        return False
