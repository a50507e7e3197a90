"""The same question in other markets: does the conclusion hold, and if not, where does it flip?"""

from collections.abc import Mapping
from typing import Any

from auctionlab.common.keys import key
from auctionlab.scenarios.changes import changed, changed_live, market_only, written
from auctionlab.scenarios.groups import TARGETS
from auctionlab.scenarios.problems import ScenarioError
from auctionlab.scenarios.schema import BASELINE, Scenario
from auctionlab.scenarios.studies import Changes, Robustness
from auctionlab.studies.arm_runs import run_arms
from auctionlab.studies.estimates import direction
from auctionlab.studies.runner import Runner
from auctionlab.studies.settling import settling
from auctionlab.studies.summary import long_run_effects

_OTHER_RULES = {"best_response": "no_regret", "dual": "pid"}
_OTHER_OBJECTIVE = {"utility": "value", "value": "utility"}


def cases(scenario: Scenario, plan: Robustness) -> dict[str, Changes]:
    """Each other market, as changes to the whole scenario, warm-up included."""
    groups = scenario.advertisers
    adaptive = [name for name, group in groups.items() if group.rule.implementation().sees != "nothing"]
    found = {
        f"market draw {draw}": {"seed": key(scenario.seed, "market draw", draw) % 10**6}
        for draw in range(1, plan.market_draws + 1)
    }
    others: dict[str, Changes] = {
        f"{share:.0%} value maximizers": _mix(scenario, share) for share in plan.value_shares
    }
    for factor in plan.slowdowns:
        others[f"reacting {factor} times less often"] = {
            f"advertisers.{name}.reacts_every": groups[name].reacts_every * factor for name in adaptive
        }
    if plan.other_rules:
        others["other bidding rules"] = {
            f"advertisers.{name}.bidder": _OTHER_RULES[group.rule.type]
            for name, group in groups.items()
            if group.rule.type in _OTHER_RULES
        }
    return {name: changes for name, changes in (found | others).items() if changes} | plan.cases


def _mix(scenario: Scenario, share: float) -> Changes:
    """Turn part of each group to the other objective, until value maximizers are `share` of all."""
    total = scenario.advertiser_count
    by_value = sum(group.count for group in scenario.advertisers.values() if group.objective == "value")
    wanted = round(share * total)
    turning, pool = ("utility", total - by_value) if wanted > by_value else ("value", by_value)
    changes: Changes = {}
    seen = turned = 0
    for name, group in scenario.advertisers.items():
        if group.objective != turning or not pool:
            continue
        seen += group.count
        count = round(abs(wanted - by_value) * seen / pool) - turned
        turned += count
        if count:
            data = written(scenario)["advertisers"][name]
            lists = {trait: numbers for trait, numbers in data.items() if isinstance(numbers, list)}
            kept = group.count - count
            converts = {k: v for k, v in data.items() if k not in (*TARGETS, "bidder")}
            converts |= {trait: numbers[kept:] for trait, numbers in lists.items() if trait not in TARGETS}
            other = _OTHER_OBJECTIVE[turning]
            changes[f"advertisers.{name} by {other}"] = converts | {"count": count, "objective": other}
            changes[f"advertisers.{name}"] = (
                data | {t: n[:kept] or n[0] for t, n in lists.items()} | {"count": kept}
            )
    return changes


def robustness(
    runner: Runner,
    scenario: Scenario,
    plan: Robustness,
    variants: Mapping[str, Changes],
    found: Mapping[str, Any],
) -> dict[str, Any]:
    """`found` is each variant's effect in the scenario's own market."""
    effects: dict[str, dict[str, Any]] = {name: {} for name in variants}
    markets, skipped = cases(scenario, plan), {}
    for case, changes in markets.items():
        try:
            base = changed(market_only(scenario), changes)
            arms = {BASELINE: base} | {
                name: changed_live(base, _for_converts_too(keys, base)) for name, keys in variants.items()
            }
        except ScenarioError as error:
            skipped[case] = str(error)
            continue
        runs = run_arms(runner, arms, range(base.replications), f"Robustness: {case}")
        settled = {name: settling(arm, runs[name])["state"] == "settled" for name, arm in arms.items()}
        for name in variants:
            effect = long_run_effects(base, runs[BASELINE], runs[name]).get(plan.metric)
            effects[name][case] = {"effect": effect, "settled": settled[BASELINE] and settled[name]}
    return {
        "metric": plan.metric,
        "cases": markets,
        "skipped": skipped,
        "variants": {name: _verdict(found[name], effects[name]) for name in variants},
    }


def _for_converts_too(changes: Changes, base: Scenario) -> Changes:
    """A variant's changes to a group also reach the part of it that was turned, unless tied to its aim."""
    widened = dict(changes)
    for dotted, value in changes.items():
        section, group, *rest = [*dotted.split("."), ""]
        if (
            section == "advertisers"
            and rest
            and rest[0] not in ("", "count", "objective", "bidder", *TARGETS)
        ):
            for objective in _OTHER_OBJECTIVE:
                if f"{group} by {objective}" in base.advertisers:
                    widened[".".join([section, f"{group} by {objective}", *rest[:-1]])] = value
    return widened


def _verdict(found: Any, cases: Mapping[str, Any]) -> dict[str, Any]:
    own = direction(found)
    signs = {case: direction(result["effect"]) for case, result in cases.items()}
    flips = [case for case, sign in signs.items() if sign and sign != own]
    unclear = [case for case, sign in signs.items() if not sign and (own or not cases[case]["effect"])]
    return {
        "effect": found,
        "holds": bool(found and cases) and not (flips or unclear),
        "flips_in": flips,
        "unclear_in": unclear,
        "cases": cases,
    }
