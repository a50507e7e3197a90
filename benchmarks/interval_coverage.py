"""How often the 95% intervals hold a known answer, over 300 seeds."""

from collections import Counter
from typing import Any

import auctionlab

SEEDS = 300
BIDDERS = {"count": 2, "value": {"dist": "uniform", "low": 0, "high": 1, "per": "request"}}
MARKET: dict[str, Any] = {
    "replications": 4,
    "traffic": {"requests_per_day": 2400},
    "users": {"response": "constant", "profiles": 4},
    "prediction": "oracle",
    "mechanism": "vcg",
    "variants": {"reserve": {"mechanism.reserve": 0.5}},
}
TRUTHFUL = {
    "warmup_days": 0,
    "days": 2,
    "rounds_per_day": 1,
    "advertisers": {"all": BIDDERS | {"bidder": "truthful"}},
}
ADAPTING = {"warmup_days": 3, "days": 8, "advertisers": {"all": BIDDERS | {"objective": "value"}}}


def autobidders(reserve: float = 0.5) -> tuple[float, float]:
    """The multiplier at which two ROI bidders' spend equals their value, and the revenue there."""
    low, high = 1.0, 2.0
    for _ in range(60):
        multiplier = (low + high) / 2
        cut = reserve / multiplier
        value, spend = 2 / 3 * (1 - cut**3), multiplier * (1 / 3 + cut**2 - 4 / 3 * cut**3)
        low, high = (multiplier, high) if spend < value else (low, multiplier)
    return multiplier, value


def main() -> None:
    multiplier, revenue = autobidders()
    markets = {
        "truthful": (TRUTHFUL, 1 / 3, 5 / 12, None),
        "autobidders": (ADAPTING, 2 / 3, revenue, multiplier),
    }
    held: Counter[str] = Counter()
    for seed in range(SEEDS):
        for name, (keys, before, after, bid_ratio) in markets.items():
            arms = auctionlab.run(MARKET | keys | {"seed": seed}, jobs=1).summary["arms"]
            known = {
                "revenue": (arms["baseline"]["metrics"]["revenue"], before),
                "welfare": (arms["baseline"]["metrics"]["welfare"], 2 / 3),
                "effect of a reserve": (arms["reserve"]["effect"]["revenue"]["long_run"], after / before - 1),
                "bid ratio with a reserve": (arms["reserve"]["metrics"]["bid_ratio"], bid_ratio),
            }
            for figure, (estimate, answer) in known.items():
                if answer is not None:
                    held[f"{name}: {figure}"] += estimate["low"] <= answer <= estimate["high"]
    for figure, count in held.items():
        print(f"{figure:42} {count / SEEDS:.1%}")


if __name__ == "__main__":
    main()
