"""Numbers and names as the reader sees them."""

import math
from collections.abc import Mapping
from typing import Any

from auctionlab.scenarios.studies import as_typed

METRIC_LABELS = {
    "revenue": "Revenue",
    "welfare": "Welfare",
    "liquid_welfare": "Liquid welfare",
    "surplus": "Advertisers' surplus",
    "impressions": "Impressions",
    "clicks": "Clicks",
    "conversions": "Conversions",
    "gmv": "GMV",
    "requests": "Requests",
    "bid_ratio": "Bid ÷ value",
    "ctr": "CTR",
    "rpm": "RPM",
}
OBJECTIVE_LABELS = {"utility": "Utility maximizers", "value": "Value maximizers"}
MISSING = "n/a"
UNSETTLED = "†"
Estimate = Mapping[str, Any] | None
Summary = Mapping[str, Any]
setting = as_typed


def metric_label(metric: str) -> str:
    group, _, own = metric.rpartition(".")
    if group:
        return f"{metric_label(own)} of {group}"
    return METRIC_LABELS.get(metric, metric.replace("_", " ").capitalize())


def number(value: float | None, digits: int = 4) -> str:
    if value is None or not math.isfinite(value):
        return MISSING
    text = f"{value:,.0f}" if abs(value) >= 10 ** (digits - 1) else f"{value:#.{digits}g}" if value else "0"
    return text.replace("-", "−")


def percent(share: float | None, signed: bool = True) -> str:
    if share is None or not math.isfinite(share):
        return MISSING
    places = 2 if 0 < abs(share) < 0.001 else 1
    sign = "+" if signed and round(100 * share, places) else ""
    return f"{share:{sign}z,.{places}%}".replace("-", "−")


def mean(estimate: Estimate, as_effect: bool = True) -> str:
    return (percent if as_effect else number)(estimate["mean"] if estimate else None)


def interval(estimate: Estimate, as_effect: bool = True) -> str:
    if not estimate or estimate["low"] is None:
        return ""
    show = percent if as_effect else number
    return f"{show(estimate['low'])} to {show(estimate['high'])}"


def told(effect: Estimate, settled: bool) -> str:
    """An effect and its interval, for a sentence."""
    if not effect:
        return MISSING
    return (
        mean(effect) + ("" if settled else UNSETTLED) + (f" ({interval(effect)})" if interval(effect) else "")
    )


def count(amount: float, noun: str) -> str:
    return f"{amount:,.0f} {noun}{'' if amount == 1 else 's'}"
