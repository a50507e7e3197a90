"""A run's answer in words."""

from collections.abc import Mapping
from typing import Any

from auctionlab.reports.formats import count, percent
from auctionlab.scenarios.schema import BASELINE
from auctionlab.studies.estimates import NEGLIGIBLE, bounds, direction


def named_arms(summary: Mapping[str, Any]) -> dict[str, Any]:
    """The baseline and the variants. A sweep's points are shown together instead."""
    return {name: arm for name, arm in summary["arms"].items() if name not in summary.get("sweep", ())}


def headline(arms: Mapping[str, Any], name: str) -> str:
    """What a variant does to revenue, and whether a log replay would have misled."""
    revenue = arms[name]["effect"]["revenue"]
    long_run, frozen = revenue["long_run"], revenue["frozen_bids"]
    if long_run is None:
        return "The baseline earns nothing, so there is no relative effect on revenue."
    settled = arms[name]["settled"] and arms[BASELINE]["settled"]
    sentence = f"Revenue {_moves(long_run)} {'in the long run' if settled else 'so far'}."
    if long_run["low"] is None:
        return sentence  # one replication cannot tell a gap from luck
    if direction(long_run) * direction(frozen) < 0:
        return f"{sentence} A replay of frozen bids gets the sign wrong, at {percent(frozen['mean'])}."
    if frozen["low"] > long_run["high"] + 1e-3 or frozen["high"] < long_run["low"] - 1e-3:
        return f"{sentence} A replay of frozen bids would say {percent(frozen['mean'])}."
    return sentence


def _moves(effect: Mapping[str, Any]) -> str:
    if sign := direction(effect):
        return f"{'rises' if sign > 0 else 'falls'} by {percent(abs(effect['mean']), signed=False)}"
    return "does not change" if max(map(abs, bounds(effect))) < NEGLIGIBLE else "shows no clear change"


def settling_words(arm: Mapping[str, Any]) -> str:
    verdict = arm["settling"]
    if arm["settled"]:
        return (
            f"Settled after {count(verdict['after_days'], 'day')}"
            if verdict["after_days"]
            else "Settled from the start"
        )
    state = {"drifting": "Still drifting", "cycling": "Cycling", "too_short": "Too short to tell"}[
        verdict["state"]
    ]
    return f"{state}: {verdict['detail']}"
