"""A run's answer in words."""

from collections.abc import Mapping, Sequence
from typing import Any

from auctionlab.reports.formats import MISSING, UNSETTLED, count, metric_label, number, percent, told
from auctionlab.scenarios.schema import BASELINE
from auctionlab.studies.estimates import NEGLIGIBLE, bounds, direction
from auctionlab.studies.summary import effect_settled

_SLIGHT_GAP = 1e-3
_SUBJECTS = {"revenue": "revenue", "objective": "the objective"}
_UNSETTLED_STATES = {"drifting": "Still drifting", "cycling": "Cycling", "too_short": "Too short to tell"}


def named_arms(summary: Mapping[str, Any]) -> dict[str, Any]:
    """The baseline and the variants. A sweep's points are shown together instead."""
    return {name: arm for name, arm in summary["arms"].items() if name not in summary.get("sweep", ())}


def headline(arms: Mapping[str, Any], name: str, metrics: Sequence[str]) -> str:
    """What a variant does to `metrics`, and whether a log replay would have misled about the first."""
    effects = {metric: effect for metric in metrics if (effect := arms[name]["effect"][metric])["long_run"]}
    if not effects:
        return f"{metric_label(metrics[0])} is {level_from_nothing(arms[name], metrics[0])}."
    moves = " and ".join(f"{_SUBJECTS[metric]} {_moves(e['long_run'])}" for metric, e in effects.items())
    when = "in the long run" if effect_settled(arms, name, "long_run") else "so far"
    sentence = f"{moves.capitalize()} {when}."
    first = next(iter(effects))
    long_run, frozen = effects[first]["long_run"], effects[first]["frozen_bids"]
    said = percent(frozen["mean"]) + (f" for {_SUBJECTS[first]}" if len(effects) > 1 else "")
    if long_run["low"] is None:
        return sentence  # one replication cannot tell a gap from luck
    if direction(long_run) * direction(frozen) < 0:
        return f"{sentence} A replay of frozen bids gets the sign wrong, at {said}."
    if frozen["low"] > long_run["high"] + _SLIGHT_GAP or frozen["high"] < long_run["low"] - _SLIGHT_GAP:
        return f"{sentence} A replay of frozen bids would say {said}."
    return sentence


def leader(arms: Mapping[str, Any], metric: str) -> str:
    """Which of many variants raises `metric` most, and how many clearly raise it."""
    effects = {name: arm["effect"][metric]["long_run"] for name, arm in arms.items() if name != BASELINE}
    if not any(effects.values()):
        return highest_from_nothing(arms, list(effects), metric)
    rising = [name for name, effect in effects.items() if direction(effect) > 0]
    if not rising:
        return f"None of the {len(effects)} clearly raises {_SUBJECTS[metric]}."
    best = max(rising, key=lambda name: effects[name]["mean"])
    gain = told(effects[best], effect_settled(arms, best, "long_run"))
    return (
        f"{_SUBJECTS[metric].capitalize()} rises in {len(rising)} of {len(effects)}, most in {best}: {gain}."
    )


def highest_from_nothing(arms: Mapping[str, Any], names: Sequence[str], metric: str) -> str:
    """The best of some arms where the baseline is 0."""
    best = max(names, key=lambda name: arms[name]["metrics"][metric]["mean"])
    if not arms[best]["metrics"][metric]["mean"]:
        return f"{metric_label(metric)} is 0 in every arm."
    return f"{metric_label(metric)} is highest at {best}: {level_from_nothing(arms[best], metric)}."


def level_from_nothing(arm: Mapping[str, Any], metric: str) -> str:
    """An arm's level, which stands in for an effect where the baseline is 0."""
    group, _, own = metric.rpartition(".")
    level = (arm["groups"][group] if group else arm["metrics"])[own]["mean"]
    if not level:
        return "0, as in the baseline" if level == 0 else MISSING
    return f"{number(level)}{'' if arm['settled'] else UNSETTLED}, where the baseline has none"


def nothing_to_compare(metric: str) -> str:
    return f"{metric_label(metric)} is 0 in the baseline, so it has no relative effect."


def _moves(effect: Mapping[str, Any]) -> str:
    if sign := direction(effect):
        return f"{'rises' if sign > 0 else 'falls'} by {percent(abs(effect['mean']), signed=False)}"
    return "does not change" if max(map(abs, bounds(effect))) < NEGLIGIBLE else "shows no clear change"


def settling_words(verdict: Mapping[str, Any]) -> str:
    if verdict["state"] != "settled":
        return f"{_UNSETTLED_STATES[verdict['state']]}: {verdict['detail']}"
    days = verdict["after_days"]
    return f"Settled after {count(days, 'day')}" if days else "Settled from the start"
