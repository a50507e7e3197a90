"""Numbers and names as the reader sees them."""

import json
import math
from collections.abc import Mapping
from typing import Any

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


def metric_label(metric: str) -> str:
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


def direction(estimate: Estimate) -> int:
    """+1 or −1 where an effect's interval excludes 0, and otherwise 0."""
    if not estimate or estimate["low"] is None or abs(estimate["mean"]) < 5e-5:
        return 0
    return int(estimate["low"] > 0) - int(estimate["high"] < 0)


def setting(value: Any) -> str:
    """A scenario's value, as it would be typed."""
    if value is None:
        return "none"
    if isinstance(value, float):
        return f"{value:.12g}"
    if isinstance(value, Mapping):
        return (
            "{"
            + ", ".join(f"{key}: {setting(item)}" for key, item in value.items() if item is not None)
            + "}"
        )
    if isinstance(value, list):
        return f"[{', '.join(map(setting, value))}]"
    return value if isinstance(value, str) else json.dumps(value)


def count(amount: float, noun: str) -> str:
    return f"{amount:,.0f} {noun}{'' if amount == 1 else 's'}"
